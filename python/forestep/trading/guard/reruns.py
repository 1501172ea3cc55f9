"""Spends a budget of work on rerunning a strategy with other futures."""

import contextlib
import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from forestep.trading.data.universe import Universe
from forestep.trading.execution.engine import Progress
from forestep.trading.execution.market import Market
from forestep.trading.execution.settings import Settings
from forestep.trading.guard import cuts
from forestep.trading.guard.altered_bars import INVENTED, INVENTED_STEPS, Probe, rows_before
from forestep.trading.guard.comparison import Comparison
from forestep.trading.guard.evidence import Evidence, fill_evidence, observe_arrays, replay
from forestep.trading.guard.status import Coverage, LookAheadError
from forestep.trading.strategy.base import Strategy

# Work is counted in bars of array code. A symbol costs as much as 1,500, and `on_bar` ten a bar.
_WORK_PER_PROBE, _WORK_PER_SYMBOL, _WORK_PER_CALLBACK = 40_000, 1_500, 10
_TURNED_BARS = (1, 6)
_EXCERPT_STEPS, _EXCERPT_SYMBOLS, _CHEAP_SYMBOLS = 3_000, 8, 100


def _at_full_length(probe: Probe) -> Probe:
    """A replay needs a value of each track for each of the market's bars."""
    return Probe(probe.cut, "flat" if probe.future == "none" else probe.future, full_length=True)


@dataclass
class Reruns:
    """Checks one run of `blueprint` on `market`, which made these `fills`."""

    blueprint: Strategy
    market: Market
    fills: NDArray[np.void]
    coverage: Coverage
    aimed: int
    """How many probes to aim at the decisions that earned most."""
    light: bool = False
    """Whether to leave it at those, because a run of the same code has had a whole check."""
    thorough_cuts: int = 0
    progress: Progress | None = None
    _excerpts: dict[tuple[bool, int, int], Comparison | None] = field(default_factory=dict)

    def of_arrays(self, real: Evidence, first: int) -> Comparison:
        """Compares what the array code gives."""
        name = type(self.blueprint).__name__
        return Comparison(
            name, lambda shown, _: observe_arrays(self.blueprint, shown), real, first, self.coverage
        )

    def of_orders(self, market: Market, fills: NDArray[np.void] | None = None) -> Comparison:
        """Compares what trades, when the strategy is shown other bars and the market stays as it is."""
        universe = market.universe

        def observe(shown: Universe, steps: int) -> Evidence:
            return fill_evidence(universe, replay(self.blueprint, market, shown, steps))

        whole = len(universe.time)
        real = observe(universe, whole) if fills is None else fill_evidence(universe, fills)
        name = type(self.blueprint).__name__
        return Comparison(name, observe, real, market.first_step, self.coverage)

    def _suspects(self, whole: Comparison, aimed: Sequence[Probe], orders: bool) -> list[int]:
        """Search the bars, or those around the best decision, for a leak that seldom acts."""
        universe, searched = whole.real.universe, whole
        if len(universe) * (len(universe.time) + _WORK_PER_SYMBOL) > _WORK_PER_PROBE * self.aimed:
            searched = self._excerpt(aimed[0].cut, orders)[0] or whole
        lengths = _TURNED_BARS[: 1 if self.light else None]
        found = [
            cut for bars in lengths for cut in searched.suspects(bars, self.aimed // 3 + 1, bars)
        ]
        times = searched.real.universe.time[np.array(found, int) - 1]
        return universe.time.searchsorted(times, "right").tolist()  # type: ignore[no-any-return]

    def _probes(self, whole: Comparison, orders: bool) -> dict[Probe, bool]:
        """Each probe, and whether it must run on all the bars whatever that costs."""
        real, first, last = whole.real, whole.first, whole.last
        probes = aimed = cuts.aimed_probes(real, self.fills, first, last, self.aimed)
        if not self.light:
            listings = cuts.listing_probes(real.universe, self.fills, first, last)
            probes = [*cuts.opening_probes(real, first, last), *aimed[:2], *listings, *aimed[2:]]
        probes = [*probes, *(Probe(cut, "mirror") for cut in self._suspects(whole, aimed, orders))]
        if self.thorough_cuts:
            futures = INVENTED if orders else ("none", "up", "down")
            probes = [
                *cuts.thorough_probes(real, first, last, futures, self.thorough_cuts),
                *probes,
            ]
        # An excerpt can hide a leak that ranks many symbols, or that needs a long history.
        small = len(real.universe) * len(real.universe.time) <= _WORK_PER_PROBE
        needed = aimed[:1] if small else [min(aimed)._replace(future="none")]
        needed += aimed[1:2] if 1 < len(real.universe) <= _CHEAP_SYMBOLS else []
        probes = [*probes, *needed]
        return {_at_full_length(one) if orders else one: one in needed for one in probes}

    def examine(self, whole: Comparison, *, orders: bool = False) -> None:
        """Raise if a probe shows look-ahead. Those past the budget are tried on an excerpt first."""
        if whole.last <= whole.first:
            return
        self.coverage.arrays.update(name for name, _ in whole.real.arrays)
        probes, universe = self._probes(whole, orders), whole.real.universe
        budget = np.inf if self.thorough_cuts else _WORK_PER_PROBE * len(probes)
        for done, (probe, needed) in enumerate(probes.items()):
            steps = min(probe.cut + INVENTED_STEPS, whole.last)
            work = len(universe) * (steps + _WORK_PER_SYMBOL) + orders * _WORK_PER_CALLBACK * steps
            is_small = steps <= _EXCERPT_STEPS and len(universe) <= 2 * _EXCERPT_SYMBOLS
            if needed or work <= budget or is_small or self._suspect(probe, orders):
                budget -= work
                whole.test(probe)
            if self.progress:
                self.progress(done + 1, len(probes))

    def depends_on_dates(self, compared: Sequence[Comparison]) -> bool:
        """Whether the arrays, or else the orders, rest on the very dates of the bars."""
        universe, orders = self.market.universe, len(compared) > 1
        if any(bars.session for bars in universe.values()):
            return False  # Other years have other holidays.
        if len(universe) * len(universe.time) > 2 * _WORK_PER_PROBE:
            middle = (compared[-1].first + compared[-1].last) // 2 + 1
            compared = [self._excerpt(middle, orders)[0] or compared[-1]]
        return any(one.depends_on_dates() for one in compared)

    @functools.cached_property
    def _busiest(self) -> Sequence[str]:
        return cuts.busiest_symbols(self.market.universe, self.fills, _EXCERPT_SYMBOLS)

    def _excerpt(self, cut: int, orders: bool) -> tuple[Comparison | None, int]:
        """A run on the busiest symbols and the bars around a cut, and where the cut lies in it."""
        universe, half = self.market.universe, _EXCERPT_STEPS // 2
        start = max(cut // half - 1, 0) * half
        end = start + _EXCERPT_STEPS + INVENTED_STEPS
        before: Callable[..., int] = functools.partial(rows_before, universe)
        if (key := (orders, start, end)) not in self._excerpts:
            parts = {s: universe[s][before(s, start) : before(s, end)] for s in self._busiest}
            self._excerpts[key] = None
            with contextlib.suppress(Exception):  # It may need the other symbols or bars.
                part = Universe(parts[universe.symbols[0]] if universe.single else parts)
                self._excerpts[key] = (
                    self.of_orders(Market(part, Settings(cash=self.market.settings.cash)))
                    if orders
                    else self.of_arrays(observe_arrays(self.blueprint, part), 0)
                )
        if (found := self._excerpts[key]) is None:
            return None, 0
        found.first = int(found.real.universe.time.searchsorted(self.market.time[0]))
        return found, int(found.real.universe.time.searchsorted(universe.time[cut - 1], "right"))

    def _suspect(self, probe: Probe, orders: bool) -> bool:
        """Whether the probe is worth a rerun on all the bars, judging by an excerpt."""
        part, cut = self._excerpt(probe.cut, orders)
        if part is None or not part.first < cut <= part.last:
            return part is None
        try:
            part.test(probe._replace(cut=cut))
        except LookAheadError:
            return True
        return False
