"""The look-ahead guard: what a strategy decides at a bar must not change with the bars after it."""

import contextlib
import math
import operator
import weakref
from dataclasses import dataclass
from functools import cached_property

from forestep.trading.execution.engine import Progress
from forestep.trading.execution.market import Market
from forestep.trading.guard.altered_bars import shuffled, with_column_reversed
from forestep.trading.guard.comparison import Comparison
from forestep.trading.guard.evidence import Evidence, observe_arrays, replay
from forestep.trading.guard.foresight import BEYOND_CHANCE, foresight, label_columns
from forestep.trading.guard.outside_data import outside_data
from forestep.trading.guard.reruns import Reruns
from forestep.trading.guard.silence import silence
from forestep.trading.guard.single_run import trust
from forestep.trading.guard.split_sizes import refuse_sizes_from_prices
from forestep.trading.guard.status import SWITCH, Coverage, LookAheadError
from forestep.trading.results.result import Result
from forestep.trading.strategy.base import Strategy
from forestep.trading.strategy.signals import has_callbacks, overrides
from forestep.trading.tracing.proof import is_proven

_AIMED, _AIMED_LIGHTLY, _MOST_EFFORT = 6, 1, 8
_ORDINARY_MERIT = 2.0
_columns_of = operator.attrgetter("columns")
_LABELS: weakref.WeakKeyDictionary[Market, dict[str, int]] = weakref.WeakKeyDictionary()


def _has_array_code(kind: type) -> bool:
    return overrides(kind, "setup") or not overrides(kind, "on_bar")


def labels_of(market: Market) -> dict[str, int]:
    """The market's `label_columns`, which all the runs on it share."""
    if not any(map(_columns_of, market.universe.values())):
        return {}
    if (labels := _LABELS.get(market)) is None:
        labels = _LABELS[market] = label_columns(market.universe)
    return labels


@dataclass
class _Check:
    blueprint: Strategy
    result: Result
    light: bool
    cuts: int
    progress: Progress | None
    coverage: Coverage

    @cached_property
    def merit(self) -> float:
        """By how many standard errors the run's mean return, before fees, lies above zero."""
        result, curve = self.result, self.result.growth
        returns = (curve[1:] - curve[:-1] + result.records.totals.fees / len(curve)) / curve[:-1]
        merit = returns.sum() / (math.sqrt(returns @ returns) or 1.0)
        return float(merit) if math.isfinite(merit) else 0.0

    @cached_property
    def reruns(self) -> Reruns:
        effort = min(max(self.merit / _ORDINARY_MERIT, 1), _MOST_EFFORT)
        aimed = round(_AIMED_LIGHTLY * effort**2 if self.light else _AIMED * effort)
        market, fills = self.result.market, self.result.records.fills
        return Reruns(
            self.blueprint,
            market,
            fills,
            self.coverage,
            aimed,
            self.light,
            self.cuts,
            self.progress,
        )

    @cached_property
    def arrays(self) -> Comparison:
        market, decisions = self.result.market, self.result.decisions
        assert decisions is not None
        if has_callbacks(type(self.blueprint)):  # Those have changed its attributes since.
            real = observe_arrays(self.blueprint, market.universe)
        else:
            real = Evidence(market.universe, decisions.arrays(), {})
        return self.reruns.of_arrays(real, market.first_step)

    @cached_property
    def orders(self) -> Comparison:
        fills = self.result.records.fills if self.result.engine == "forestep" else None
        return self.reruns.of_orders(self.result.market, fills)

    def run(self, outside: str | None) -> None:
        """All that a proof leaves to do. `outside` names any data from outside the bars."""
        kind = type(self.blueprint)
        if not self.coverage.proven and _has_array_code(kind):
            outside = self._rerun(outside)
        if kind.engine == "forestep":
            self._refuse_labels()
        if outside:
            self._judge_outside_data(outside)

    def _rerun(self, outside: str | None) -> str | None:
        """Raise at a leak. Returns what is known by now of data from outside the bars."""
        coverage, compared = self.coverage, [self.arrays]
        self.reruns.examine(self.arrays)
        if has_callbacks(type(self.blueprint)) and (self.arrays.keeps_data or outside):
            compared.append(self.orders)
            self.reruns.examine(self.orders, orders=True)
        missed, tried = len(coverage.missed_cuts), len(coverage.cuts | coverage.missed_cuts)
        if missed > (0 if self.cuts else tried / 3):
            coverage.notes.append(
                "The look-ahead guard could not check this strategy: it fails on altered bars, at "
                f"{missed:,} of the {tried:,} places tried."
            )
        elif not outside and not self.light and self.reruns.depends_on_dates(compared):
            outside = "particular dates, or a table that it looks them up in"
        elif not outside and self.merit > BEYOND_CHANCE and self._foresight_without_bars():
            coverage.notes.append(
                "The look-ahead guard cannot vouch for this run: the signal foretells the returns "
                "even when the strategy is shown other prices."
            )
        return outside

    def _foresight_without_bars(self) -> float:
        """The foresight of the strategy on prices that foretell nothing, if it is beyond chance."""
        market = self.result.market
        universe, first = market.universe, market.first_step
        found = foresight(universe, self.result.records.fills, first)
        if found > BEYOND_CHANCE:
            with contextlib.suppress(Exception):  # Where it cannot be run so, the real run stands.
                fills = replay(self.blueprint, market, shuffled(universe), len(universe.time))
                blind = foresight(universe, fills, first)
                return found if blind > min(found / 2, BEYOND_CHANCE) else 0.0
        return found if found > BEYOND_CHANCE else 0.0

    def _judge_outside_data(self, source: str) -> None:
        name = type(self.blueprint).__name__
        if found := self._foresight_without_bars():
            raise LookAheadError(
                f"Look-ahead in {name}: it reads {source}, apart from its bars, and its positions "
                f"foretell the next return by {found:.0f} standard errors, which is beyond all "
                "chance.\nLook for a shift the wrong way where that data was made. Compute signals "
                "from the bars that the strategy is given, and bring in other data as columns or "
                f"with data=. To run it regardless, use {SWITCH}."
            )
        self.coverage.notes.append(
            f"The look-ahead guard cannot vouch for this run: {name} reads {source}, apart from "
            "its bars. Bring such data in as columns of the bars, or with data=."
        )

    def _refuse_labels(self) -> None:
        market = self.result.market
        for column, horizon in labels_of(market).items():
            run = self.orders if has_callbacks(type(self.blueprint)) else self.arrays
            if run.changes_with(with_column_reversed(market.universe, column)):
                raise LookAheadError(
                    f"Look-ahead in {run.name}: its signals rest on the column {column!r}, which "
                    f"tells the return of the next {horizon} bar(s) too well to have been known. "
                    "It is a label, or it is stamped too early: leave it out of the signals, or "
                    f"give it a lag with fs.Data. To run it regardless, use {SWITCH}."
                )


def is_settled_by_proof(blueprint: Strategy, market: Market) -> bool:
    """Whether a proven run leaves `check` nothing to do."""
    steps = len(market.universe.time)
    return not (market.hides_splits or labels_of(market) or outside_data(blueprint, steps))


def check(
    blueprint: Strategy,
    result: Result,
    *,
    light: bool = False,
    cuts: int = 0,
    progress: Progress | None = None,
    proven: bool = False,
) -> Coverage:
    """Check the result of a copy of `blueprint`, and write the outcome into it.

    It raises `LookAheadError` or `UnrepeatableError` where reruns disagree with the result.
    A `light` check suits code that has had a whole one with other parameters. With `cuts` it is
    thorough: that many cuts over all the bars, with several futures at each. A run is `proven` already
    where it came from `decide_once`.
    """
    kind, universe = type(blueprint), result.market.universe
    outside, coverage = outside_data(blueprint, len(universe.time)), Coverage(proven)
    with silence():
        if not _has_array_code(kind):
            # Our context shows no later bar. Another framework is left to its engine's own watch.
            coverage.proven = kind.engine == "forestep"
        elif not proven:
            if traced := not cuts and is_proven(blueprint, universe, result.decisions):
                trust(blueprint)
            coverage.proven = traced or len(result.time) < 2
        if not coverage.proven or outside or labels_of(result.market):
            _Check(blueprint, result, light, cuts, progress, coverage).run(outside)
        if result.market.hides_splits:
            refuse_sizes_from_prices(blueprint, result)
    result.guard = coverage.status
    result.notes += coverage.notes
    return coverage
