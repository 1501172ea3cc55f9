"""The look-ahead guard: what a strategy decides at a bar must not change with the bars after it."""

import contextlib
import sys
import threading
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TextIO

import numpy as np

from forestep.errors import ForestepError
from forestep.time import stamp_text
from forestep.trading.data.universe import Universe
from forestep.trading.execution.engine import Progress
from forestep.trading.execution.market import Market
from forestep.trading.guard.altered_bars import INVENTED, Future, Probe, jittered
from forestep.trading.guard.cuts import quick_probes, thorough_probes
from forestep.trading.guard.evidence import (
    ORDERS,
    Difference,
    Evidence,
    observe_arrays,
    observe_orders,
)
from forestep.trading.strategy.base import Strategy
from forestep.trading.strategy.signals import Decisions, decide, has_callbacks, overrides
from forestep.trading.tracing.proof import is_proven
from forestep.trading.tracing.state import same_state

_ARRAY_FUTURES: tuple[Future, ...] = ("none", "up", "down")
_ORDER_FUTURES: tuple[Future, ...] = ("flat", "up", "down")
_FEW_SYMBOLS = 6
_REPLAYED_STEPS = 1_000
_BARS_CHEAP_TO_RERUN = 100_000
_LEAST_PROBES = 3
# When the further probes are dropped, and when even the needed ones are.
_PATIENCE_SECONDS, _LONGEST_SECONDS = 1, 30
_SWITCH = "guard=False (--no-guard)"
_CHANGES = {
    "none": "are cut off",
    "up": "are replaced by a rally",
    "down": "are replaced by a crash",
    "flat": "stand still",
}


class LookAheadError(ForestepError):
    """A strategy's decision at some bar depends on later bars."""


class UnrepeatableError(ForestepError):
    """A strategy decides differently each time that it runs on the same bars."""


@dataclass
class Coverage:
    """What a check that found nothing has looked at."""

    arrays: set[str] = field(default_factory=set)
    cuts: set[int] = field(default_factory=set)
    reruns: int = 0
    failed_reruns: int = 0
    """Reruns in which the strategy raised, and which therefore show nothing."""
    cut_short: bool = False
    proven: bool = False
    """Whether tracing the code showed it to be causal, so that no rerun was needed."""

    @property
    def notes(self) -> list[str]:
        """A warning where no rerun could be compared, or where there was time for only a few."""
        if self.cut_short and self.cuts:
            return [
                "This strategy is slow to rerun, so the look-ahead guard stopped early: see forestep check-lookahead."
            ]
        unchecked = "The look-ahead guard could not check this strategy: it fails on altered bars."
        return [unchecked] * bool(self.failed_reruns and not self.cuts)


@dataclass
class _Examination:
    """Compares one run with reruns on other futures."""

    name: str
    observe: Callable[[Universe, int], Evidence]
    """Runs the strategy on these bars, at least up to this time step."""
    real: Evidence
    first: int
    last: int
    coverage: Coverage
    keeps_data: bool = False
    """Whether the strategy's attributes, tracks aside, were seen to depend on the bars."""
    compared: int = 0
    full_length_cuts: set[int] = field(default_factory=set)

    def _rerun(self, universe: Universe, steps: int) -> Evidence | None:
        self.coverage.reruns += 1
        try:
            return self.observe(universe, steps)
        except Exception:  # Code may need more bars, or saner ones. That is no look-ahead.
            self.coverage.failed_reruns += 1
            return None

    @cached_property
    def _jittered(self) -> Evidence | None:
        return self._rerun(jittered(self.real.universe), self.last)

    @cached_property
    def _repeated(self) -> Evidence | None:
        return self._rerun(self.real.universe, self.last)

    def _compare(self, probe: Probe) -> Difference | bool:
        """The first difference that rounding does not explain; or else whether the rerun worked."""
        other = self._rerun(probe.apply(self.real.universe), probe.cut)
        if other is None:
            return False
        self.compared += 1
        self.coverage.cuts.add(probe.cut)
        self.keeps_data = self.keeps_data or not same_state(self.real.state, other.state)
        found = list(self.real.differences(other, self.first, probe.cut))
        if not found:
            return True
        self._require_repeatable()
        moved = self._jittered
        other = moved and self._rerun(probe.apply(moved.universe), probe.cut)
        if not moved or not other:
            return found[0]
        again = {d.key: d.rows for d in moved.differences(other, self.first, probe.cut)}
        return next((d for d in found if np.isin(d.rows, again.get(d.key, ())).any()), True)

    def test(self, probe: Probe, most_full_length_cuts: float) -> None:
        """Raise if the probe shows look-ahead."""
        outcome = self._compare(probe)
        if outcome is True:
            return
        if outcome and not outcome.blank and not self._dealt_by_length(outcome):
            raise self._leak(outcome, probe)
        # Fewer bars upset the code for some innocent reason, so keep their number.
        tried = self.full_length_cuts
        if probe.cut not in tried and (outcome or len(tried) < most_full_length_cuts):
            tried.add(probe.cut)
            for future in INVENTED:
                whole = Probe(probe.cut, future, full_length=True)
                if isinstance(found := self._compare(whole), Difference):
                    raise self._leak(found, whole)

    def _dealt_by_length(self, found: Difference) -> bool:
        """Whether one bar fewer changes early values outright, as it does seeded random draws."""
        universe = self.real.universe
        shorter = self._rerun(universe.head(len(universe.time) - 1), self.last)
        early = (self.first + self.last) // 2
        changes = self.real.differences(shorter, self.first, early, 0.01) if shorter else ()
        return any(change.key == found.key and len(change.rows) > 1 for change in changes)

    def _require_repeatable(self) -> None:
        again = self._repeated
        for found in self.real.differences(again, self.first, self.last) if again else ():
            raise UnrepeatableError(
                f"{self.name} is not repeatable: on the very same bars, {self._place(found)} "
                "differs from run to run. It draws random numbers without a seed, or keeps state "
                "outside itself. Make the generator inside the strategy, as in "
                f"np.random.default_rng(0), or run it unchecked with {_SWITCH}."
            )

    def _place(self, found: Difference) -> str:
        (name, symbol), row, universe = found.key, int(found.rows[0]), self.real.universe
        clock = universe if symbol is None else universe[symbol]
        what = "what it orders" if found.key == ORDERS else f"`{name}`"
        whose = f" of {symbol}" if symbol and len(universe) > 1 else ""
        return f"{what}{whose} at bar {row} ({stamp_text(clock.local_time[row])})"

    def _leak(self, found: Difference, probe: Probe) -> LookAheadError:
        real, other = (f"{v:.8g}" if isinstance(v, float) else v for v in found.values)
        change, cause = (
            f"changes from {real} to {other}",
            (
                "a shift or roll the wrong way, a centred window, a backward fill, a mean, maximum or "
                "fit of the whole series, the length of the series, or a longer timeframe that was "
                "not made with bars.timeframe"
            ),
        )
        if found.key == ORDERS:
            change, cause = (
                "changes",
                (
                    "what setup keeps without self.track: an array read past ctx.index, one computed "
                    "from later bars, or a figure of the whole series"
                ),
            )
        kept = stamp_text(self.real.universe.local_time[probe.cut - 1])
        return LookAheadError(
            f"Look-ahead in {self.name}: {self._place(found)} {change} when the bars after "
            f"{kept} {_CHANGES[probe.future]}.\nLook for {cause}. To run it regardless, use "
            f"{_SWITCH}."
        )


class _Muted:
    """A stream that drops what the main thread prints."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def write(self, text: str) -> int:
        muted = threading.current_thread() is threading.main_thread()
        return len(text) if muted else self._stream.write(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


class _Hush:
    """Keeps the reruns' prints and warnings from the user. Only one thread may swap those hooks."""

    def __enter__(self) -> None:
        self._blocks: list[Any] = [np.errstate(all="ignore")]
        if threading.current_thread() is threading.main_thread():
            muted = contextlib.redirect_stdout(_Muted(sys.stdout))
            self._blocks += warnings.catch_warnings(action="ignore"), muted
        for block in self._blocks:
            block.__enter__()

    def __exit__(self, *raised: object) -> None:
        for block in reversed(self._blocks):
            block.__exit__(*raised)


class Guard:
    """Checks the runs of `blueprint`, which is itself never run.

    With `cuts` the check is thorough: that many cuts over all the bars, with every future at each.
    A `brief` one takes only the first few probes.
    """

    def __init__(
        self,
        blueprint: Strategy,
        market: Market,
        cuts: int | None = None,
        progress: Progress | None = None,
        brief: bool = False,
    ) -> None:
        self.coverage = Coverage()
        self._blueprint, self._market = blueprint, market
        self._cuts, self._progress = cuts, progress
        self._brief, self._began = brief, 0.0

    def decide(self, strategy: Strategy, universe: Universe) -> Decisions:
        """What `strategy`, a copy of the blueprint, decides on the market's bars.

        It raises `LookAheadError` or `UnrepeatableError` where the reruns disagree with that.
        """
        kind = type(strategy)
        if len(self._market.time) < 2 or (
            overrides(kind, "on_bar") and not overrides(kind, "setup")
        ):
            return decide(strategy, universe)
        if not has_callbacks(kind):
            decisions = decide(strategy, universe)
            with _Hush():
                self._inspect(strategy, decisions)
            return decisions
        # Callbacks may read what `setup` stored in its class or module, so the real run goes last.
        with _Hush():
            twin = self._blueprint.clone()
            try:
                decisions = decide(twin, universe)
            except ForestepError:  # The real run is about to raise it too.
                pass
            else:
                self._inspect(twin, decisions)
        return decide(strategy, universe)

    def _inspect(self, running: Strategy, decisions: Decisions) -> None:
        universe = self._market.universe
        if not self._cuts and is_proven(self._blueprint, running, universe, decisions):
            self.coverage.proven = True
            return
        self._began = time.monotonic()
        arrays = self._arrays(Evidence.of(running, universe, decisions))
        wide = self._cuts is None and len(universe) > 2 * _FEW_SYMBOLS
        self._examine(arrays, _ARRAY_FUTURES, once=wide and self._examine_few_symbols())
        if arrays.keeps_data and has_callbacks(type(running)):
            self._examine_orders()

    def _examination(
        self, real: Evidence, observe: Callable[[Universe, int], Evidence], steps: int
    ) -> _Examination:
        first = int(real.universe.time.searchsorted(self._market.time[0]))
        last = min(steps, len(real.universe.time) - 1)
        self.coverage.arrays.update(name for name, _ in real.arrays)
        name = type(self._blueprint).__name__
        return _Examination(name, observe, real, first, last, self.coverage)

    def _arrays(self, real: Evidence) -> _Examination:
        return self._examination(
            real, lambda bars, _: observe_arrays(self._blueprint, bars), len(real.universe.time)
        )

    def _examine_few_symbols(self) -> bool:
        """A leak lies in the code, so a few symbols show it as well as hundreds. True if they did."""
        universe = self._market.universe
        longest = sorted(universe, key=lambda symbol: -len(universe[symbol]))[:_FEW_SYMBOLS]
        try:
            real = observe_arrays(self._blueprint, Universe({s: universe[s] for s in longest}))
        except Exception:  # It needs the others.
            return False
        few = self._arrays(real)
        self._examine(few, _ARRAY_FUTURES)
        keys = real.deciding_keys()
        return bool(few.compared) and any(len(real.firings(k, few.first, few.last)) for k in keys)

    def _examine_orders(self) -> None:
        """`setup` kept data that no track shows, so only the orders can tell how it is read."""
        market = self._market

        def observe(bars: Universe, steps: int, least_calls: int = 0) -> Evidence:
            return observe_orders(self._blueprint, bars, market.settings, steps, least_calls)

        steps = len(market.time) if self._cuts else _REPLAYED_STEPS
        try:
            real = observe(market.universe, market.first_step + steps, least_calls=2)
        except Exception:  # The real run is about to raise it too, and to say where.
            return
        self._examine(self._examination(real, observe, len(real.arrays[ORDERS])), _ORDER_FUTURES)

    def _examine(self, exam: _Examination, futures: tuple[Future, ...], once: bool = False) -> None:
        if exam.last <= exam.first:
            return
        if self._cuts:
            probes = thorough_probes(exam.real, exam.first, exam.last, futures, self._cuts)
            for done, probe in enumerate(probes, start=1):
                exam.test(probe, most_full_length_cuts=np.inf)
                if self._progress:
                    self._progress(done, len(probes))
            return
        needed, further = quick_probes(exam.real, exam.first, exam.last, futures)
        if once:
            exam.test(max(needed, key=lambda probe: (probe.future == futures[0], probe.cut)), 1)
            return
        for done, probe in enumerate([*needed, *further]):
            spent = time.monotonic() - self._began
            enough = _LEAST_PROBES if self._brief else len(needed)
            if done >= enough and (self._brief or spent > _PATIENCE_SECONDS):
                return
            if done >= _LEAST_PROBES and spent > _LONGEST_SECONDS:
                self.coverage.cut_short = True
                return
            exam.test(probe, 3 if exam.real.universe.time.size <= _BARS_CHEAP_TO_RERUN else 1)
