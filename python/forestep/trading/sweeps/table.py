"""What a sweep returns: a polars frame that also knows its winner, and how far to trust it."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from forestep.errors import ForestepError
from forestep.trading.data.bars import Floats
from forestep.trading.execution.market import Market
from forestep.trading.guard.status import Status
from forestep.trading.results.result import Result
from forestep.trading.sweeps import overfitting
from forestep.trading.sweeps.grid import Choices
from forestep.trading.sweeps.overfitting import Halves, Overfitting
from forestep.trading.sweeps.recipe import Objective
from forestep.trading.sweeps.tally import STATUSES, Tally


@dataclass
class Study:
    """All that is kept of a sweep."""

    choices: Choices
    tally: Tally
    market: Market
    objective: Objective
    winner: int | None
    winning_result: Result | None
    trials: int
    """How many were tried on these bars, with those of earlier grids in the same store."""
    notes: list[str]

    @property
    def result(self) -> Result:
        if self.winning_result is None:
            failure = next(iter(self.tally.errors.values()), "")
            raise ForestepError(
                f"No trial traded and has a {self.objective.name}, so none is best.\n{failure}".strip()
            )
        return self.winning_result

    @property
    def guard(self) -> Status:
        return STATUSES[self.tally.guards.max()] if self.tally.ran.any() else "unchecked"

    @cached_property
    def contenders(self) -> Any:
        """The trials that could have won."""
        return np.flatnonzero(~np.isnan(self.objective.scores(self.tally.stats)))

    @property
    def _sampled_returns(self) -> int:
        return len(overfitting.sampled_steps(len(self.market.time))) - 1

    def _annualised(self, sharpes: Floats) -> Floats:
        years = (len(self.market.time) - 1) / self.market.periods_per_year
        return sharpes * math.sqrt(self._sampled_returns / years)

    @cached_property
    def halves(self) -> Halves | None:
        """The cross-validation, annualised, where there are trials and bars enough for one."""
        if len(self.contenders) < 2 or self._sampled_returns < 2 * overfitting.BLOCKS:
            return None
        moments = self.tally.moments[self.contenders]
        inside, outside, rank = overfitting.cross_validate(moments, self._sampled_returns)
        return Halves(self._annualised(inside), self._annualised(outside), rank)

    def half_sharpes(self) -> tuple[Floats, Floats]:
        """Each contender's Sharpe ratio in the first and in the second half of the bars."""
        moments = self.tally.moments[self.contenders]
        first, second = overfitting.half_sharpes(moments, self._sampled_returns)
        return self._annualised(first), self._annualised(second)

    @cached_property
    def overfitting(self) -> Overfitting:
        return overfitting.judge(self.result, self.trials, self.tally.stats["sharpe"], self.halves)


def parameter_column(name: str, values: Sequence[Any], taken: Iterable[str]) -> pl.Series:
    """Numbers, flags and text as they are, and anything else as text. A figure keeps its name."""
    label = f"param_{name}" if name in (*taken, "guard", "error") else name
    kinds = set(map(type, values)) - {type(None)}
    if kinds <= {int, float} or kinds in ({bool}, {str}):
        return pl.Series(label, values, dtype=pl.Float64 if float in kinds else None, strict=False)
    if all(issubclass(kind, np.number) for kind in kinds):
        return pl.Series(
            label, [None if value is None else value.item() for value in values], strict=False
        )
    return pl.Series(label, [None if v is None else str(getattr(v, "__name__", v)) for v in values])


def _whole(values: Floats) -> Any:
    """Whole numbers, with nulls for NaN. A cast in polars takes as long as a short trial."""
    if np.isnan(values).any():
        return pl.Series(values).cast(int, strict=False)
    return values.astype(np.int64)


class SweepTable(pl.DataFrame):
    """A row per trial, in the grid's order: its parameters, its figures, `guard` and `error`."""

    _study: Study | None = None

    @classmethod
    def of(cls, study: Study) -> "SweepTable":
        tally, choices = study.tally, study.choices
        columns = [
            parameter_column(name, [row[place] for row in choices.rows], tally.stats)
            for place, name in enumerate(choices.names)
        ]
        figures = [
            pl.Series(name, values if name in tally.fractional else _whole(values))
            for name, values in tally.stats.items()
        ]
        if figures:
            figures.append(
                pl.Series("guard", list(map(STATUSES.__getitem__, tally.guards.tolist())))
            )
        errors = pl.Series("error", [None] * len(choices), pl.String)
        if failed := sorted(tally.errors):
            figures = [column.scatter(failed, None) for column in figures]
            errors = errors.scatter(failed, [tally.errors[trial] for trial in failed])
        table = cls([*columns, *figures, errors])
        table._study = study
        return table

    def __getstate__(self) -> Any:
        return super().__getstate__(), self._study

    def __setstate__(self, state: Any) -> None:
        frame, self._study = state
        super().__setstate__(frame)

    @property
    def study(self) -> Study:
        if self._study is None:
            raise ForestepError(
                "This frame was made from a sweep's table: ask the table that sweep returned."
            )
        return self._study

    @property
    def result(self) -> Result:
        """The backtest of the best trial."""
        return self.study.result

    @property
    def best(self) -> dict[str, Any]:
        """The best trial's parameters."""
        return dict(self.study.result.params) | self.study.choices[self.study.winner or 0]

    @property
    def guard(self) -> Status:
        """The weakest of its rows' statuses: "proven", "sampled", "unchecked" or "off"."""
        return self.study.guard

    @property
    def overfitting(self) -> Overfitting:
        """How much of the best trial's result is luck."""
        return self.study.overfitting
