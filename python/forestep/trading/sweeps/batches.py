"""Runs the trials of a traceable strategy in batches, with no Python for each."""

import contextlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from forestep._core import trading as core
from forestep.params import Configurable
from forestep.trading.execution.engine import Engine
from forestep.trading.execution.market import Market
from forestep.trading.guard.lookahead import labels_of
from forestep.trading.guard.outside_data import has_side_effects, outside_data
from forestep.trading.guard.silence import silence
from forestep.trading.results.records import Totals
from forestep.trading.results.result import Result
from forestep.trading.results.statistics import buy_and_hold_figures, figures, risk_free_step
from forestep.trading.strategy.signals import has_callbacks, overrides
from forestep.trading.sweeps.grid import Choices
from forestep.trading.sweeps.overfitting import sampled_steps
from forestep.trading.sweeps.program import Program, Trials, Values
from forestep.trading.sweeps.recipe import Recipe
from forestep.trading.sweeps.tally import STATUSES, Batch
from forestep.trading.tracing.proof import is_proven

_LEAST_TRIALS, _MOST_VAIN_RECORDINGS = 3, 12
# A block's series must fit in memory together, and its work must repay the call.
_MOST_BARS, _LEAST_BARS, _MOST_BLOCKS_EACH = 8_000_000, 200_000, 12


class Block(NamedTuple):
    """Trials that the recording of one trial covers."""

    recorded: int
    trials: Trials


class _Measured(NamedTuple):
    """A market as the core takes it."""

    native: core.Market
    floor: float
    sampled_steps: NDArray[np.intp]


def _measured(market: Market) -> _Measured:
    floor = risk_free_step(market.periods_per_year, market.settings.risk_free)
    return _Measured(market.native, floor, sampled_steps(len(market.time)))


@dataclass
class BatchRunner:
    """The job that goes to each worker once. Its items are blocks."""

    recipe: Recipe
    choices: Choices
    whole: Market
    """The bars that the signals are worked out on."""
    markets: Sequence[Market]
    """Where each trial trades: the same market, or some whose bars are the first of those."""
    guard: bool
    _programs: dict[int, Program | None] = field(default_factory=dict)

    def __getstate__(self) -> dict[str, Any]:
        """A worker makes its own recordings."""
        return {name: getattr(self, name) for name in self.__dataclass_fields__} | {"_programs": {}}

    @cached_property
    def _values(self) -> Values:
        return Values(self.choices)

    def _suits(self) -> bool:
        kind, universe = self.recipe.kind, self.whole.universe
        plain = kind.__init__ is Configurable.__init__ and not overrides(kind, "__setattr__")
        by_rules = overrides(kind, "rules") and not has_callbacks(kind)
        if not plain or not by_rules or self.recipe.engine != "forestep" or self.whole.deposits:
            return False
        if overrides(kind, "metrics") or (overrides(kind, "setup") and not universe.single):
            return False
        if has_side_effects(kind):  # Its log would be given stand-ins in place of numbers.
            return False
        return all(map(len, universe.values())) and not (self.guard and labels_of(self.whole))

    def _program(self, trial: int) -> Program | None:
        if trial not in self._programs:
            twin, program = self.recipe.make(self.choices[trial]), None
            with contextlib.suppress(Exception), silence():
                program = Program.record(
                    twin, self.whole.universe, self.choices, self._values, trial
                )
            self._programs[trial] = program
        return self._programs[trial]

    def _covered(self, due: Trials) -> Trials:
        """The trials that can go with the first, once it is proven and equals its own backtest."""
        trial, whole = int(due[0]), self.whole
        with contextlib.suppress(Exception), silence():  # Its own run will say what is wrong.
            program, blueprint = self._program(trial), self.recipe.make(self.choices[trial])
            if program and len(trials := program.covered(due)) >= _LEAST_TRIALS:
                real = Engine().run(blueprint.clone(), whole)
                (batch,) = self._run(program, due[:1], [whole])
                if (
                    _same(batch.row(0).stats, real)
                    and is_proven(blueprint, whole.universe, real.decisions)
                    and not (self.guard and outside_data(blueprint, len(whole.universe.time)))
                ):
                    return trials
        return due[:0]

    def blocks(self, due: Trials, workers: int) -> Iterator[Block]:
        """As many of the trials as recordings cover."""
        bars = sum(map(len, self.whole.universe.values()))
        least = max(len(due) // (_MOST_BLOCKS_EACH * workers), _LEAST_BARS // bars)
        most = _MOST_BARS // bars
        vain = 0
        suits = self._suits()
        while suits and len(due) >= _LEAST_TRIALS and vain < _MOST_VAIN_RECORDINGS:
            trials = self._covered(due)
            start = 0
            while start < len(trials):
                # Large blocks share most, and small ones at the end let the workers finish together.
                size = min(max((len(due) - start) // (2 * workers - 1), least), most) + 1
                yield Block(int(due[0]), trials[start : start + size])
                start += size
            if len(trials):
                due = np.setdiff1d(due, trials, assume_unique=True)
            else:
                # The next trial is likely to fail alike, so try one that lies far from it.
                self._programs.pop(int(due[0]), None)
                due, vain = np.roll(due[1:], len(due) * 3 // 8), vain + 1

    def _run(self, program: Program, trials: Trials, markets: Sequence[Market]) -> list[Batch]:
        measured = list(map(_measured, markets))
        outcomes = program.run(measured, trials)
        ended = np.logical_and.reduce([outcome["ended"] for outcome in outcomes])
        count, batches = np.count_nonzero(ended), []
        guards = np.full(count, STATUSES.index("proven" if self.guard else "off"), np.int8)
        for market, own, outcome in zip(markets, measured, outcomes, strict=True):
            totals = Totals(*_columns(outcome["totals"][ended]))
            curves = _columns(outcome["curves"][ended])
            stats = figures(totals, curves, len(market.time), market.periods_per_year, own.floor)
            stats |= buy_and_hold_figures(market.buy_and_hold_statistics)
            columns = {
                name: one if np.ndim(one) else np.full(count, one) for name, one in stats.items()
            }
            batches.append(Batch(trials[ended], columns, outcome["blocks"][ended], guards, {}))
        return batches

    def __call__(self, blocks: Iterable[Block]) -> list[list[Batch]]:
        """For each block, a batch for each market. A trial that failed is in none of them."""
        programs = ((self._program(recorded), trials) for recorded, trials in blocks)
        return [self._run(one, trials, self.markets) for one, trials in programs if one]


def _columns(records: NDArray[np.void]) -> Any:
    return [records[name] for name in records.dtype.names or ()]


def _same(stats: Any, real: Result) -> bool:
    theirs = real.measure()
    return list(stats) == list(theirs) and np.array_equal(
        list(stats.values()), list(theirs.values()), equal_nan=True
    )
