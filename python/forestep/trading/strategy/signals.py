"""Runs a strategy's array code: everything that sees whole series before the first bar trades."""

import functools
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any

from forestep._core import trading as core
from forestep.errors import ForestepError, blame
from forestep.trading.data.bars import Floats
from forestep.trading.data.universe import Universe
from forestep.trading.results.tracked import Tracked
from forestep.trading.strategy.base import Strategy, Track
from forestep.trading.strategy.rules import CheckedRules, Rules, check_rules
from forestep.trading.strategy.weights import check_weights

_STYLES = ("rules", "weights", "on_bar")


def overrides(strategy: type, method: str) -> bool:
    """Whether a strategy class defines one of the base class's methods."""
    return getattr(strategy, method) is not getattr(Strategy, method)


def has_callbacks(strategy: type) -> bool:
    """Whether any of a strategy's code runs while it trades."""
    return overrides(strategy, "on_bar") or overrides(strategy, "on_fill")


@functools.lru_cache(maxsize=64)
def style_of(strategy: type) -> str:
    """Which of "rules", "weights" and "on_bar" a strategy class defines."""
    styles = [style for style in _STYLES if overrides(strategy, style)]
    if len(styles) != 1:
        found = f"defines {' and '.join(styles)}" if styles else "defines none"
        raise ForestepError(
            f"A strategy defines one of rules, weights and on_bar, but {strategy.__name__} {found}."
        )
    return styles[0]


def blame_strategy(strategy: Strategy) -> AbstractContextManager[None]:
    """Report what is raised inside as the strategy's, at its author's line."""
    return blame(type(strategy).__name__)


@dataclass(slots=True)
class Decisions:
    """What the array code produced."""

    rules: dict[str, CheckedRules]
    weights: Floats | None
    tracks: list[tuple[Track, Tracked]]

    def arrays(self) -> dict[tuple[str, str | None], Any]:
        """Each array or number by (name, symbol); without a symbol it has a row per time step."""
        found: dict[tuple[str, str | None], Any] = {
            (name, symbol): value
            for symbol, rules in self.rules.items()
            for name, value in rules.named().items()
        }
        if self.weights is not None:
            found["weights", None] = self.weights
        for _, tracked in self.tracks:
            found[f"track {tracked.name}", tracked.symbol] = tracked.values
        return found

    def tracked(self) -> list[Tracked]:
        """The values of the tracks."""
        return [tracked for _, tracked in self.tracks] if self.tracks else []

    def load(self, run: core.Run, universe: Universe) -> None:
        """Hand the arrays to a run, and tie the tracks to its clock."""
        for rules in self.rules.values():
            run.add_rules(rules)
        if self.weights is not None:
            run.set_weights(self.weights)
        if self.tracks:
            places = {symbol: place for place, symbol in enumerate(universe.symbols)}
            for track, tracked in self.tracks:
                symbol = -1 if tracked.symbol is None else places[tracked.symbol]
                core.attach_series(track, run, symbol, tracked.values)


def name_tracks(strategy: Strategy, tracks: list[tuple[Track, Tracked]]) -> None:
    """An unnamed track takes the name of the attribute that holds it, or else its number."""
    holders = {id(value): name for name, value in vars(strategy).items()}
    taken: set[tuple[str, str | None]] = set()
    for number, (track, tracked) in enumerate(tracks, start=1):
        name = str(tracked.name or holders.get(id(track), f"#{number}"))
        tracked.name = f"{name} #{number}" if (name, tracked.symbol) in taken else name
        taken.add((tracked.name, tracked.symbol))


def decide(strategy: Strategy, universe: Universe) -> Decisions:
    """Run `setup`, then `rules` for each symbol or `weights`."""
    style = style_of(type(strategy))  # type: ignore[arg-type]
    decisions = Decisions({}, None, [])
    only = universe.symbols[0] if len(universe) == 1 else None
    try:
        with blame_strategy(strategy):
            strategy._scope = (universe, only, decisions.tracks)
            strategy.setup(universe[universe.symbols[0]] if universe.single else universe)
            if style == "weights":
                decisions.weights = check_weights(strategy.weights(universe), universe)
            for symbol in universe.symbols if style == "rules" else ():
                bars = universe[symbol]
                strategy._scope = (universe, symbol, decisions.tracks)
                rules = strategy.rules(bars) if len(bars) else Rules()
                decisions.rules[symbol] = check_rules(rules, len(bars), 1 / len(universe))
    finally:
        del strategy._scope
    if decisions.tracks:
        name_tracks(strategy, decisions.tracks)
    return decisions
