"""Strategies that act on a policy's choices, as its environment does."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from forestep.errors import ForestepError
from forestep.trading.data.bars import Bars, Floats
from forestep.trading.data.universe import Universe
from forestep.trading.learning.portfolio import FEATURES as PORTFOLIO_FEATURES
from forestep.trading.learning.portfolio import Limits, PortfolioStates
from forestep.trading.learning.state import FEATURES, Scaler, Singles, States
from forestep.trading.rewards import BUY, FLAT, SELL, SIDES
from forestep.trading.strategy.base import Strategy
from forestep.trading.strategy.context import Context


def action_held(ctx: Context) -> int:
    """The action that the position stands for."""
    position = ctx.position
    return BUY if position > 0 else SELL if position < 0 else FLAT


def change_side(ctx: Context, action: int, sizing: Mapping[str, Any]) -> None:
    """Close the position, and open the one that `action` asks for."""
    if ctx.position:
        ctx.close_position()
    if action != FLAT:
        (ctx.buy if action == BUY else ctx.sell)(**sizing)


def as_action(action: object) -> int:
    """One of the three actions, from any kind of whole number."""
    given = np.asarray(action)
    if given.dtype.kind not in "iu" or given.size != 1 or not 0 <= given.item() < len(SIDES):
        raise ForestepError(f"An action is 0 (buy), 1 (sell) or 2 (flat), not {action!r}.")
    return int(given.item())


def as_weights(actions: object, shape: tuple[int, ...]) -> Floats:
    """A copy of a portfolio's actions, checked."""
    given = np.asarray(actions)
    if given.dtype.kind not in "iuf" or given.shape != shape or not np.isfinite(given).all():
        raise ForestepError(f"An action is a finite number for each of the {shape[-1]} symbols.")
    return given.astype(float)


def track_added(strategy: Strategy, states: States) -> None:
    """Show the added features to the look-ahead guard: a user's indicator may look ahead."""
    for column, name in enumerate(states.schema[len(FEATURES) :], start=len(FEATURES)):
        strategy.track(states.values[:, column], f"{name} (scaled)")


class Rebalancer:
    """Turns a run's steps into observations, and actions into its orders."""

    def __init__(
        self,
        strategy: Strategy,
        bars: Bars | Universe,
        scaler: Scaler,
        features: Sequence[str],
        limits: Limits,
    ) -> None:
        self.states, self._limits = PortfolioStates(Universe(bars), scaler, features), limits
        for place in range(len(PORTFOLIO_FEATURES), len(self.states.schema)):
            # One line for all symbols is enough for the guard, which compares every value of it.
            strategy.track(
                self.states.values[..., place].sum(1), f"{self.states.schema[place]} (sum)"
            )

    def act(self, ctx: Context, policy: Callable[[Singles, Any], object]) -> None:
        """`policy` takes the observation [symbols, features] and the symbols that can be traded."""
        symbols = [ctx[symbol] for symbol in ctx.symbols]
        held, tradable = np.array([one.weight for one in symbols]), self.states.tradable[ctx.index]
        if not (tradable.any() or held.any()):
            return
        seen = self.states.at(np.array([ctx.index]), held[None])[0]
        targets = self._limits.targets(
            as_weights(policy(seen, tradable), held.shape), held, tradable
        )
        for place in np.flatnonzero(~np.isnan(targets)).tolist():
            symbols[place].target(weight=targets[place])


class _OutsidePolicy(Strategy):
    """A policy that was trained in an environment, which saw the bars up to `seen`."""

    _shared = ("_policy",)

    def __init__(
        self, policy: Any, seen: np.datetime64, scaler: Scaler, features: Sequence[str]
    ) -> None:
        super().__init__()
        if not (hasattr(policy, "predict") or callable(policy)):
            raise ForestepError(
                "A policy is a function of an observation, or has a method predict."
            )
        self._policy, self._seen, self._scaler, self._features = policy, seen, scaler, features

    def _act(self, observation: Singles) -> object:
        if hasattr(self._policy, "predict"):
            return self._policy.predict(observation, deterministic=True)[0]
        return self._policy(observation)

    def seen_until(self, bars: Universe) -> np.datetime64:
        return self._seen


class SidePolicy(_OutsidePolicy):
    """Long, short or flat, as an outside policy says."""

    def sees(self, history: int, shows_side: bool, sizing: Mapping[str, float]) -> "SidePolicy":
        self._history, self._shows_side, self._sizing = history, shows_side, sizing
        return self

    def setup(self, bars: Bars) -> None:
        if not isinstance(bars, Bars):
            raise ForestepError("This policy trades one symbol: give it one Bars.")
        self._states = States(bars, self._scaler, self._history, self._features)
        self._has_state = np.isin(np.arange(len(bars)), self._states.rows())
        track_added(self, self._states)

    def on_bar(self, ctx: Context) -> None:
        held, action = action_held(ctx), FLAT
        if self._has_state[ctx.index]:
            seen = self._states.at(np.array([ctx.index]))[0]
            action = as_action(
                self._act(np.append(seen, SIDES[held]) if self._shows_side else seen)
            )
        if action != held:
            change_side(ctx, action, self._sizing)


class WeightPolicy(_OutsidePolicy):
    """Holds the weights that an outside policy asks for."""

    def sees(self, symbols: Sequence[str], limits: Limits) -> "WeightPolicy":
        self._symbols, self._limits = tuple(symbols), limits
        return self

    def setup(self, bars: Bars | Universe) -> None:
        if (symbols := Universe(bars).symbols) != self._symbols:
            raise ForestepError(
                f"This policy was trained on {', '.join(self._symbols)}, in that order, and not on "
                f"{', '.join(symbols)}."
            )
        self._rebalancer = Rebalancer(self, bars, self._scaler, self._features, self._limits)

    def on_bar(self, ctx: Context) -> None:
        self._rebalancer.act(ctx, lambda seen, _: self._act(seen.ravel()))
