"""Keeps a strategy's array code up to date as bars arrive, and notices when its past changes."""

import itertools
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from forestep.trading.data.universe import Universe
from forestep.trading.live.growing import GrowingArray
from forestep.trading.live.running_indicators import RunningIndicators
from forestep.trading.live.setup_state import snapshot, update_members
from forestep.trading.results.tracked import Tracked
from forestep.trading.strategy.base import Strategy, Track
from forestep.trading.strategy.isolation import isolated
from forestep.trading.strategy.signals import Decisions, decide, has_callbacks, overrides
from forestep.trading.tracing.proof import is_proven, reach

LONG_HISTORY = 20_000
"""On fewer bars, computing everything again is as quick as extending it."""
_WINDOW = 256


class Change(NamedTuple):
    """A past value of one of the strategy's arrays that a later bar has changed."""

    array: str
    symbol: str | None
    place: int


def _changes(old: Decisions, new: Decisions) -> Iterator[Change]:
    now = new.arrays()
    for (name, symbol), before in old.arrays().items():
        after = now.get((name, symbol), before)
        if np.ndim(before) and np.ndim(after):
            after = after[: len(before)]
            if before.tobytes() == after.tobytes():
                continue
        elif np.ndim(before) or np.ndim(after) or before == after:
            continue
        if not (same := np.isclose(before, after, 1e-9, 1e-12, equal_nan=True)).all():
            yield Change(name, symbol, int(np.argwhere(~np.atleast_1d(same))[0, 0]))


def _arrays_in(value: Any) -> Iterator[Any]:
    if isinstance(value, dict | list | tuple):
        for part in value.values() if isinstance(value, dict) else value:
            yield from _arrays_in(part)
    elif isinstance(value, np.ndarray):
        yield value


def _with_arrays(value: Any, arrays: Iterator[Any]) -> Any:
    """`value` with each array that `_arrays_in` finds replaced by the next of `arrays`."""
    if isinstance(value, dict):
        return type(value)({name: _with_arrays(part, arrays) for name, part in value.items()})
    if isinstance(value, list | tuple):
        parts = [_with_arrays(part, arrays) for part in value]
        return value._make(parts) if hasattr(value, "_make") else type(value)(parts)
    return next(arrays) if isinstance(value, np.ndarray) else value


def _parts(decisions: Decisions) -> tuple[Any, ...]:
    return tuple(decisions.rules.values()), tuple(one.values for _, one in decisions.tracks)


class _Window:
    """Runs proven code on the latest bars alone, and appends what it decides for the new ones."""

    def __init__(self, blueprint: Strategy, universe: Universe, bars_back: int) -> None:
        self._blueprint, self._least = blueprint, bars_back + _WINDOW
        self.indicators = RunningIndicators()
        self._starts = dict.fromkeys(universe, 0)
        self._arrays = [GrowingArray(array) for array in self._run(universe)]
        self._move(universe)

    def _run(self, universe: Universe, *, moving: bool = False) -> list[Any]:
        recent = {symbol: bars[self._starts[symbol] :] for symbol, bars in universe.items()}
        twin = self._blueprint.clone()
        with isolated(twin), self.indicators.round(moving=moving):
            return list(_arrays_in(_parts(decide(twin, universe.with_bars(recent)))))

    def _move(self, universe: Universe) -> None:
        self._starts = {name: max(len(bars) - self._least, 0) for name, bars in universe.items()}
        self._lengths = [len(array) for array in self._run(universe, moving=True)]

    def extended(self, decisions: Decisions, universe: Universe) -> Decisions:
        recent = self._run(universe)
        whole = [
            stored.extend(array[length:])
            for stored, array, length in zip(self._arrays, recent, self._lengths, strict=True)
        ]
        self._lengths = [len(array) for array in recent]
        if max(self._lengths, default=0) > 4 * self._least:
            self._move(universe)
        rules, tracked = _with_arrays(_parts(decisions), iter(whole))
        tracks = [
            (track, Tracked(values, old.symbol, old.name))
            for (track, old), values in zip(decisions.tracks, tracked, strict=True)
        ]
        return Decisions(dict(zip(decisions.rules, rules, strict=True)), None, tracks)


class Signals:
    """The decisions of a running strategy's array code on the bars so far."""

    def __init__(self, blueprint: Strategy, strategy: Strategy, universe: Universe) -> None:
        self._blueprint, self._strategy = blueprint, strategy
        kind = type(strategy)
        with isolated(strategy):
            self.decisions = decide(strategy, universe)
        self._has_none = overrides(kind, "on_bar") and not overrides(kind, "setup")
        self.proven = self._has_none or is_proven(blueprint, universe, self.decisions)
        """Whether the code was shown to read no later bar, so that its past cannot change."""
        self._keeps_data = has_callbacks(kind) and not self.proven
        self._stored = snapshot(vars(strategy)) if self._keeps_data else None
        self._window: _Window | None = None
        self._may_slide = self.proven and not self._has_none and self.decisions.weights is None
        self._try_a_window(universe)

    def _try_a_window(self, universe: Universe) -> None:
        if not self._may_slide or max(map(len, universe.values())) < LONG_HISTORY:
            return
        if min(map(len, universe.values())) < _WINDOW:
            return
        self._may_slide = False
        if (bars_back := reach(self._blueprint, universe)) is not None:
            window = _Window(self._blueprint, universe, bars_back)
            self._window = window if window.indicators.are_all_ours else None

    def update(self, universe: Universe) -> list[Change]:
        """Decide on bars that begin with the last ones. Returns the past values that changed."""
        if self._has_none:
            return []
        if self._window:
            self.decisions = self._window.extended(self.decisions, universe)
            return []
        old, self.decisions = self.decisions, self._decide_again(universe)
        self._try_a_window(universe)
        return [] if self.proven else list(_changes(old, self.decisions))

    def _decide_again(self, universe: Universe) -> Decisions:
        """Run the array code from a fresh start, and keep the tracks that the callbacks hold."""
        held = self.decisions.tracks
        if self._keeps_data:
            new = self._set_up_again(universe, [track for track, _ in held])
        else:
            twin = self._blueprint.clone()
            with isolated(twin):
                new = decide(twin, universe)
        for place, (track, old) in enumerate(held[: len(new.tracks)]):
            tracked = new.tracks[place][1]
            tracked.name = old.name if len(held) == len(new.tracks) else tracked.name
            new.tracks[place] = track, tracked
        return new

    def _set_up_again(self, universe: Universe, tracks: list[Track]) -> Decisions:
        # The running strategy itself is used, so that what `setup` makes may refer to it.
        strategy, numbers = self._strategy, itertools.count()
        state, running = vars(strategy), dict(vars(strategy))

        def track(*args: Any, **named: Any) -> Track:
            made, number = type(strategy).track(strategy, *args, **named), next(numbers)
            return tracks[number] if number < len(tracks) else made

        state.clear()
        state.update(vars(self._blueprint.clone()), track=track)
        try:
            with isolated(strategy):
                decisions = decide(strategy, universe)
            del state["track"]
            stored = snapshot(state)
            update_members(running, self._stored, dict(state), stored)
            self._stored = stored
        finally:
            state.clear()
            state.update(running)
        return decisions
