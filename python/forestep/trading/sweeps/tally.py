"""The figures of finished trials, as columns."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, get_args

import numpy as np
from numpy.typing import NDArray

from forestep.trading.data.bars import Floats
from forestep.trading.guard.status import Status
from forestep.trading.sweeps.overfitting import BLOCKS

STATUSES: tuple[Status, ...] = get_args(Status)


class Row(NamedTuple):
    """A trial that ran."""

    trial: int
    stats: Mapping[str, float]
    moments: Floats
    """Its `block_moments`."""
    guard: Status


class Batch(NamedTuple):
    """Finished trials: the columns of those that ran, and the messages of those that failed."""

    trials: NDArray[np.intp]
    stats: Mapping[str, NDArray[Any]]
    moments: Floats
    guards: NDArray[np.int8]
    """Places in `STATUSES`."""
    errors: Mapping[int, str]

    @classmethod
    def of(cls, rows: Sequence[Row], errors: Mapping[int, str]) -> "Batch":
        # Only a strategy's own figures can make some trials' names differ from the others'.
        names = dict.fromkeys(name for row in rows for name in row.stats)
        return cls(
            np.array([row.trial for row in rows], np.intp),
            {name: _column([row.stats.get(name, math.nan) for row in rows]) for name in names},
            np.reshape([row.moments for row in rows], (len(rows), 2, BLOCKS)),
            np.array([STATUSES.index(row.guard) for row in rows], np.int8),
            errors,
        )

    def row(self, place: int) -> Row:
        stats = {name: column.item(place) for name, column in self.stats.items()}
        return Row(
            self.trials.item(place), stats, self.moments[place], STATUSES[self.guards[place]]
        )


def _column(values: list[float]) -> NDArray[Any]:
    return np.array(values, np.int64 if set(map(type, values)) == {int} else float)


class Tally:
    """All the trials of a sweep so far."""

    def __init__(self, count: int) -> None:
        self.stats: dict[str, Floats] = {}
        self.fractional: set[str] = set()
        """The columns that hold more than whole numbers."""
        self.moments = np.zeros((count, 2, BLOCKS))
        self.guards = np.zeros(count, np.int8)
        self.ran = np.zeros(count, dtype=bool)
        self.errors: dict[int, str] = {}
        self.done = 0

    def add(self, batch: Batch) -> None:
        self.errors |= batch.errors
        self.done += len(batch.trials) + len(batch.errors)
        trials = batch.trials
        self.ran[trials], self.moments[trials], self.guards[trials] = (
            True,
            batch.moments,
            batch.guards,
        )
        for name, values in batch.stats.items():
            if name not in self.stats:
                self.stats[name] = np.full(len(self.ran), np.nan)
            if values.dtype.kind == "f":
                self.fractional.add(name)
            self.stats[name][trials] = values

    def due(self) -> NDArray[np.intp]:
        """The trials that have neither run nor failed."""
        finished = self.ran.copy()
        finished[list(self.errors)] = True
        return np.flatnonzero(~finished)
