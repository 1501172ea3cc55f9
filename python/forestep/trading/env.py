"""Gymnasium environments on the backtester's own broker. They need the extra `rl`."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, Unpack

import numpy as np
from numpy.typing import NDArray

from forestep import _core, registry
from forestep.errors import ForestepError, require_within
from forestep.time import moment, stamp_text
from forestep.trading.data.bars import Bars, Floats
from forestep.trading.execution.keywords import SettingKeywords, takes_settings
from forestep.trading.execution.market import Market
from forestep.trading.execution.settings import Settings
from forestep.trading.learning.accounts import all_rewards, open_accounts, sizing_of
from forestep.trading.learning.episodes import (
    AccountEnv,
    AccountsEnv,
    Info,
    Outcome,
    episode_bounds,
)
from forestep.trading.learning.policies import SidePolicy, WeightPolicy, as_action, as_weights
from forestep.trading.learning.portfolio import (
    Limits,
    Portfolios,
    PortfolioStates,
    usual_move,
    utility,
)
from forestep.trading.learning.state import MAX_DEVIATIONS, Rows, Scaler, Singles, States
from forestep.trading.rewards import SIDES, CandleBody, Net, Reward, Steps
from forestep.trading.strategy.base import Strategy

# isort: split
import gymnasium as gym  # After `episodes`, which says what to install where it is missing.
from gymnasium.vector import AutoresetMode

_REWARDS_MEASURED = 512
_ONE_ACCOUNT: dict[str, Any] = {"num_envs": 1, "autoreset_mode": AutoresetMode.DISABLED}


def _market(bars: Bars | Mapping[str, Bars], settings: Mapping[str, Any]) -> Market:
    market = Market(bars, Settings.of(**settings))
    if market.deposits:
        raise ForestepError("An environment takes no deposits: they would count as rewards.")
    return market


def _checked_unit(reward_unit: float) -> float:
    if not 0 < reward_unit < math.inf:
        raise ForestepError(f"reward_unit must be above 0, not {reward_unit}.")
    return reward_unit


def _last_seen(market: Market, seen_until: object) -> np.datetime64:
    universe = market.universe
    last: np.datetime64 = universe.time[-1]
    if seen_until is None:
        return last
    return max(last, moment(seen_until, "seen_until", last=True) + (last - universe.local_time[-1]))


class VectorTradingEnv(AccountsEnv):
    """`num_envs` accounts on one symbol's bars, all stepped in one call to C++.

    Actions are 0 (buy), 1 (sell) and 2 (flat), and fill at the next open. An observation is the
    last `history` bars' scaled features and, if the reward uses the account, the side held.
    An episode is truncated at the last bar or, with `episode_bars`, after that many steps from a
    random start. It terminates when the equity is gone. The `settings` are those of `backtest`.

    Rewards are divided by `reward_unit`, by default their mean size, so that they are about 1.
    Without a `scaler`, one is fitted on the bars up to `end`, which makes this an environment to
    train in. Give its `scaler` to the environment in which you score the agent.
    """

    @takes_settings
    def __init__(
        self,
        bars: Bars,
        num_envs: int,
        *,
        reward: Reward | type[Reward] | str = "candle-body",
        reward_unit: float | None = None,
        history: int = 20,
        features: Sequence[str] = (),
        scaler: Scaler | None = None,
        episode_bars: int | None = None,
        weight: float = 1.0,
        qty: float | None = None,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        render_mode: None = None,
        **settings: Unpack[SettingKeywords],
    ) -> None:
        self._arguments = _arguments(locals())
        self._market, self._sizing = _market(bars, settings), sizing_of(weight, qty)
        accounts = open_accounts(self._market, num_envs, self._sizing)
        (self._bars,) = self._market.universe.values()
        self._reward: Reward = registry.instance("reward", reward)
        self._states = states = States(self._bars, scaler or len(self._bars), history, features)
        stop = max(len(self._bars) - self._reward.reach + 1, 0)
        usable = states.rows(self._market.first_step, stop, with_next=True)
        if not len(usable):
            raise ForestepError(
                f"{len(self._bars):,} bars are too few for an episode: the indicators, a history "
                f"of {history} and the reward use them all up."
            )
        if reward_unit is None:
            some = usable[:: -(-len(usable) // _REWARDS_MEASURED)]
            # A reward is measured from the bar before, on which the account must be open.
            some = some[some > self._market.first_step]
            sizes = np.abs(all_rewards(self._reward, self._market, some, self._sizing))
            reward_unit = float(sizes.mean()) if sizes.any() else 1.0
        self.scaler, self.reward_unit = states.scaler, _checked_unit(reward_unit)
        seen = gym.spaces.Box(
            -MAX_DEVIATIONS, MAX_DEVIATIONS, (states.size + self._reward.uses_account,)
        )
        spaces = seen, gym.spaces.Discrete(len(SIDES))
        if episode_bars is None and len(gaps := np.flatnonzero(np.diff(usable) > 1)):
            raise ForestepError(
                f"A feature has no value at {stamp_text(self._bars.local_time[usable[gaps[0]] + 2])}, "
                "so no episode can run over all bars. Fill it in, or give episode_bars."
            )
        bounds = episode_bounds(usable, episode_bars)
        super().__init__(num_envs, spaces, bounds, autoreset_mode, render_mode)
        # C++ applies the built-in rewards. Any other, a subclass too, is called after each step.
        candle = self._reward.rule if type(self._reward) is CandleBody else None
        self._calls_reward = type(self._reward) not in (CandleBody, Net)
        unit = 1.0 if self._calls_reward else reward_unit
        self._episodes = _core.learning.Episodes(
            accounts, states.values, history, self._reward.uses_account, candle, unit
        )

    def _open(self, accounts: Rows, firsts: Rows, lasts: Rows) -> None:
        self._episodes.restart(accounts, firsts, lasts)

    def _standing(self) -> tuple[Singles, Info]:
        return self._episodes.observe()

    def _ended(self) -> Rows:
        return self._episodes.ended()

    def _checked(self, actions: NDArray[Any]) -> NDArray[Any]:
        if actions.dtype.kind not in "iu" or actions.shape != (self.num_envs,):
            raise ForestepError(
                f"Expected {self.num_envs} whole number(s) as actions, not {actions.dtype} of "
                f"shape {actions.shape}."
            )
        as_action(actions.min())
        as_action(actions.max())
        return actions.astype(np.int8)

    def _advance(self, actions: NDArray[Any]) -> Outcome:
        if not self._calls_reward:
            return self._episodes.step(actions)
        index, held = self._episodes.standing()
        observations, changes, terminated, truncated, info = self._episodes.step(actions)
        rewards = self._reward(Steps(self._bars, index, SIDES.take(actions), held, changes))
        # An account that has only just begun still stands at its first bar, and has earned nothing.
        rewards = np.where(info["index"] == index, 0, rewards / self.reward_unit)
        return observations, rewards, terminated, truncated, info

    def strategy(self, policy: Any, seen_until: object = None) -> Strategy:
        """A policy that was trained here, as a strategy for `backtest`.

        `policy` maps an observation to an action, or has stable-baselines3's `predict`. The
        strategy trades only after this environment's last bar, or after `seen_until` if later bars
        helped to choose the policy.
        """
        seen, features = _last_seen(self._market, seen_until), self._arguments["features"]
        return SidePolicy(policy, seen, self.scaler, features).sees(
            self._states.history, self._reward.uses_account, self._sizing
        )


class VectorPortfolioEnv(AccountsEnv):
    """`num_envs` accounts that each hold a portfolio of the same symbols.

    An action is a number from -1 to 1 for each symbol. Times `max_weight` it is that symbol's target
    share of equity, which is traded at the next open. Targets are scaled down to a `gross` exposure,
    and one within `band` of the holding is not traded. An observation has, for each symbol in turn,
    its scaled features and the weight held. The reward is the return after all costs, less
    `risk_aversion` times half its square, in units of `reward_unit`. The rest is as in
    `VectorTradingEnv`.
    """

    @takes_settings
    def __init__(
        self,
        bars: Bars | Mapping[str, Bars],
        num_envs: int,
        *,
        features: Sequence[str] = (),
        scaler: Scaler | None = None,
        episode_bars: int | None = None,
        max_weight: float = 1.0,
        gross: float = 1.0,
        long_only: bool = False,
        band: float = 0.01,
        risk_aversion: float = 1.0,
        reward_unit: float | None = None,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        render_mode: None = None,
        **settings: Unpack[SettingKeywords],
    ) -> None:
        self._arguments = _arguments(locals())
        require_within(0, 1e6, risk_aversion=risk_aversion)
        self._market, self._risk_aversion = _market(bars, settings), risk_aversion
        universe = self._market.universe
        self._sizes = Limits(max_weight, gross, long_only, band)
        self._portfolios = Portfolios(self._market, num_envs)
        self._states = states = PortfolioStates(universe, scaler or len(universe.time), features)
        usable = states.steps(self._market.first_step, len(universe.time) - 1)
        if not len(usable):
            raise ForestepError(f"{len(universe.time):,} bars are too few for an episode.")
        if reward_unit is None:
            invested = min(gross, max_weight * len(universe))
            reward_unit = usual_move(universe, usable) * invested / len(universe) ** 0.5
        self.scaler, self.reward_unit = states.scaler, _checked_unit(reward_unit)
        self.symbols = universe.symbols
        seen = len(universe) * (len(states.schema) + 1)
        spaces = (
            gym.spaces.Box(-MAX_DEVIATIONS, MAX_DEVIATIONS, (seen,)),
            gym.spaces.Box(0 if long_only else -1, 1, (len(universe),)),
        )
        bounds = episode_bounds(usable, episode_bars)
        super().__init__(num_envs, spaces, bounds, autoreset_mode, render_mode)
        self._lasts = np.zeros(num_envs, np.int64)
        self._moving, self._over = np.ones(num_envs, bool), np.ones(num_envs, bool)

    def _open(self, accounts: Rows, firsts: Rows, lasts: Rows) -> None:
        self._portfolios.open(firsts, accounts)
        self._lasts[accounts], self._moving[accounts], self._over[accounts] = lasts, False, False

    def _standing(self) -> tuple[Singles, Info]:
        self._now = now = self._portfolios.standing()
        self._moving[:] = True
        info = {
            "index": now.steps.copy(),
            "equity": now.equity.copy(),
            "weights": now.weights.copy(),
        }
        return self._states.at(now.steps, now.weights).reshape(self.num_envs, -1), info

    def _ended(self) -> Rows:
        return np.flatnonzero(self._over)

    def _checked(self, actions: NDArray[Any]) -> Floats:
        return as_weights(actions, (self.num_envs, len(self.symbols)))

    def _advance(self, actions: Floats) -> Outcome:
        before, moved = self._now, self._moving.copy()
        targets = self._sizes.targets(actions, before.weights, self._states.tradable[before.steps])
        self._portfolios.step(targets, moved)
        observations, info = self._standing()
        now = self._now
        growth = np.divide(now.equity, before.equity, out=np.ones(self.num_envs), where=moved) - 1
        terminated, truncated = now.equity <= 0, now.steps >= self._lasts
        self._over = terminated | truncated
        rewards = utility(growth, self._risk_aversion) / self.reward_unit
        return observations, rewards, terminated, truncated, info

    def strategy(self, policy: Any, seen_until: object = None) -> Strategy:
        """A policy that was trained here, as a strategy: see `VectorTradingEnv.strategy`."""
        seen, features = _last_seen(self._market, seen_until), self._arguments["features"]
        return WeightPolicy(policy, seen, self.scaler, features).sees(self.symbols, self._sizes)


class TradingEnv(AccountEnv):
    """One account, which behaves as a row of `VectorTradingEnv`. That explains the keywords."""

    _vector: VectorTradingEnv

    @takes_settings
    def __init__(
        self,
        bars: Bars,
        *,
        reward: Reward | type[Reward] | str = "candle-body",
        reward_unit: float | None = None,
        history: int = 20,
        features: Sequence[str] = (),
        scaler: Scaler | None = None,
        episode_bars: int | None = None,
        weight: float = 1.0,
        qty: float | None = None,
        render_mode: None = None,
        **settings: Unpack[SettingKeywords],
    ) -> None:
        vector = VectorTradingEnv(**_arguments(locals()), **_ONE_ACCOUNT)
        super().__init__(vector)
        self.scaler, self.reward_unit = vector.scaler, vector.reward_unit

    def step(self, action: Any) -> tuple[Singles, float, bool, bool, Info]:
        vector = self._vector
        number = action if type(action) in (int, np.int64) else as_action(action)
        if vector._calls_reward:
            return super().step(as_action(number))
        outcome = vector._episodes.step_one(number)
        vector._actions.append(number)
        return outcome

    def strategy(self, policy: Any, seen_until: object = None) -> Strategy:
        """A policy that was trained here, as a strategy: see `VectorTradingEnv.strategy`."""
        return self._vector.strategy(policy, seen_until)


class PortfolioEnv(AccountEnv):
    """One portfolio, which behaves as a row of `VectorPortfolioEnv`. That explains the keywords."""

    _vector: VectorPortfolioEnv

    @takes_settings
    def __init__(
        self,
        bars: Bars | Mapping[str, Bars],
        *,
        features: Sequence[str] = (),
        scaler: Scaler | None = None,
        episode_bars: int | None = None,
        max_weight: float = 1.0,
        gross: float = 1.0,
        long_only: bool = False,
        band: float = 0.01,
        risk_aversion: float = 1.0,
        reward_unit: float | None = None,
        render_mode: None = None,
        **settings: Unpack[SettingKeywords],
    ) -> None:
        vector = VectorPortfolioEnv(**_arguments(locals()), **_ONE_ACCOUNT)
        super().__init__(vector)
        self.scaler, self.reward_unit = vector.scaler, vector.reward_unit
        self.symbols = vector.symbols

    def strategy(self, policy: Any, seen_until: object = None) -> Strategy:
        """A policy that was trained here, as a strategy: see `VectorTradingEnv.strategy`."""
        return self._vector.strategy(policy, seen_until)


def _arguments(scope: Mapping[str, Any]) -> dict[str, Any]:
    """The keywords of a constructor, from its local names as it begins."""
    named = {name: scope[name] for name in scope.keys() - {"self", "settings", "__class__"}}
    return named | dict(scope["settings"])


for _name in ("Trading", "Portfolio"):
    gym.register(
        f"forestep/{_name}-v0",
        f"{__name__}:{_name}Env",
        vector_entry_point=f"{__name__}:Vector{_name}Env",
    )
