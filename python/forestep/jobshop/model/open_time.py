"""Arithmetic on open time: when a machine and a worker are both at work."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from forestep.jobshop.model.arrays import Floats, Indices


class Closed(NamedTuple):
    """Closed periods in order and apart. `before` is the closed time before each, and in all."""

    start: Floats
    end: Floats
    before: Floats

    @classmethod
    def of(cls, spans: Floats) -> "Closed":
        """From rows of (start, end), in any order."""
        spans = spans[spans[:, 0] < spans[:, 1]]
        spans = spans[np.argsort(spans[:, 0], kind="stable")]
        start, end = spans[:, 0], np.maximum.accumulate(spans[:, 1])
        begins = np.ones(len(start), bool)
        begins[1:] = start[1:] > end[:-1]
        start, end = start[begins], end[np.roll(begins, -1)]
        return cls(start, end, np.append(0, (end - start).cumsum()))

    def until(self, time: Floats) -> Floats:
        """The closed time before each moment."""
        if not len(self.start):
            return np.zeros(np.shape(time))
        last = np.searchsorted(self.start[1:], time, "right")
        closed: Floats = self.before[last] + (
            np.minimum(time, self.end[last]) - self.start[last]
        ).clip(0)
        return closed

    def finish(self, start: Floats, work: Floats) -> Floats:
        """When work that may pause ends, if it begins at `start`."""
        goal = start - self.until(start) + work
        passed = np.searchsorted(self.start - self.before[:-1], goal - 1e-9 - 1e-14 * abs(goal))
        return np.asarray(np.maximum(goal + self.before[passed], start))

    def begin(self, end: Floats, work: Floats) -> Floats:
        """The latest start of work that is to be done by `end`."""
        goal = end - self.until(end) - work
        passed = np.searchsorted(self.start - self.before[:-1], goal + 1e-9 + 1e-14 * abs(goal))
        return np.asarray(np.minimum(goal + self.before[passed], end))


class OpenTime:
    """The calendars of a shop's machines and workers, from rows of (owner, start, end).

    Methods take arrays or single values. A machine or a worker of -1 is always open.
    """

    def __init__(self, machine_closed: Floats, worker_closed: Floats) -> None:
        # Most machines and workers share a calendar with others, so each is worked on once.
        self._spans: list[Floats] = [np.zeros((0, 2))]
        self._numbers: dict[bytes, int] = {}
        self._machine, self._worker = self._number(machine_closed), self._number(worker_closed)
        self._joint: dict[tuple[int, int], Closed] = {}

    def _number(self, rows: Floats) -> Indices:
        rows = rows[np.argsort(rows[:, 0], kind="stable")]
        owners, firsts = np.unique(rows[:, 0].astype(int), return_index=True)
        numbers = np.zeros(owners.max(initial=-1) + 2, int)
        for owner, spans in zip(owners, np.split(rows[:, 1:], firsts[1:]), strict=False):
            numbers[owner] = self._numbers.setdefault(spans.tobytes(), len(self._spans))
            if numbers[owner] == len(self._spans):
                self._spans.append(spans)
        return numbers

    def _pair(self, machine: Indices | int, worker: Indices | int) -> tuple[Indices, Indices]:
        return (
            self._machine[np.minimum(machine, len(self._machine) - 1)],
            self._worker[np.minimum(worker, len(self._worker) - 1)],
        )

    def _closed(self, one: int, other: int) -> Closed:
        if (one, other) not in self._joint:
            self._joint[one, other] = Closed.of(np.vstack([self._spans[one], self._spans[other]]))
        return self._joint[one, other]

    def closed(self, machine: int = -1, worker: int = -1) -> Closed:
        """When the machine, the worker or both are off."""
        return self._closed(*map(int, self._pair(machine, worker)))

    def groups(self, machine: Indices, worker: Indices) -> Iterator[tuple[Closed, Indices]]:
        """Each different calendar of these pairs, with the places that have it."""
        one, other = self._pair(machine, worker)
        pairs = one * len(self._spans) + other
        order = np.argsort(pairs, kind="stable")
        found, firsts = np.unique(pairs[order], return_index=True)
        for pair, places in zip(found.tolist(), np.split(order, firsts[1:]), strict=False):
            yield self._closed(*divmod(pair, len(self._spans))), places

    def between(
        self, machine: ArrayLike, worker: ArrayLike, start: ArrayLike, end: ArrayLike
    ) -> Floats:
        """How long both are open from `start` to `end`."""
        machines, workers, starts, ends = np.broadcast_arrays(
            *np.atleast_1d(machine, worker, start, end)
        )
        total = np.array(ends - starts, float)
        for closed, places in self.groups(machines, workers):
            total[places] -= closed.until(ends[places]) - closed.until(starts[places])
        return total

    def finish(self, machine: Indices, worker: Indices, start: Floats, work: Floats) -> Floats:
        """When each piece of work ends."""
        end = np.empty(len(start))
        for closed, places in self.groups(machine, worker):
            end[places] = closed.finish(start[places], work[places])
        return end

    def begin(self, machine: Indices, end: Floats, work: Floats) -> Floats:
        """The latest start of work that needs the machine alone, such as a changeover."""
        start = np.empty(len(end))
        for closed, places in self.groups(machine, np.full(len(machine), -1)):
            start[places] = closed.begin(end[places], work[places])
        return start
