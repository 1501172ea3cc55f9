"""A plan: where and when every operation of a shop runs."""

import functools
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from forestep._core import jobshop as core
from forestep.jobshop.model.arrays import Flags, Floats, Indices, Ints, frozen
from forestep.jobshop.model.history import History
from forestep.jobshop.model.shop import Shop


def _over(times: Floats, limits: Floats) -> Floats:
    over = times - limits
    return np.where(over > 1e-9 + 1e-14 * times, over, 0.0)


def in_turn(owner: Ints, start: Floats, end: Floats) -> tuple[Indices, Indices]:
    """The operations that have a machine or worker, by owner and time; and each one's forerunner.

    The forerunners are by operation, with -1 for the first in a queue.
    """
    queue = np.lexsort((start / 2 + end / 2, owner))
    queue = queue[owner[queue] >= 0]
    follows = np.flatnonzero(owner[queue[1:]] == owner[queue[:-1]])
    forerunner = np.full(len(owner), -1)
    forerunner[queue[follows + 1]] = queue[follows]
    return queue, forerunner


class Plan:
    """The `machine`, `worker` (-1 for none), `start` and `end` of every operation, as arrays.

    No plan has a `value` below `bound`, where the scheduler knows one. `interrupted` says that
    Ctrl-C ended the search early. `by_rule` counts the operations that `mwkr` or `atc` planned in
    the scheduler's place, because its time had run out. A replan has the `history` that it continues.
    """

    def __init__(
        self,
        shop: Shop,
        machine: ArrayLike,
        start: ArrayLike,
        end: ArrayLike,
        worker: ArrayLike = -1,
        *,
        bound: float | None = None,
        interrupted: bool = False,
        by_rule: int = 0,
        history: History | None = None,
    ) -> None:
        self.shop = shop
        self.machine: Ints = frozen("machine", machine, np.int32, shop.operations)
        self.start: Floats = frozen("start", start, float, shop.operations)
        self.end: Floats = frozen("end", end, float, shop.operations)
        self.worker: Ints = frozen("worker", worker, np.int32, shop.operations)
        self.bound = bound
        self.interrupted = interrupted
        self.by_rule = by_rule
        self.history = history
        self.assumptions: list[str] = []

    @classmethod
    def from_core(
        cls, shop: Shop, found: core.Plan, *, bound: float | None = None, interrupted: bool = False
    ) -> "Plan":
        """The plan that the compiled core has made."""
        arrays = found.machine, found.start, found.end, found.worker
        return cls(shop, *arrays, bound=bound, interrupted=interrupted)

    def to_core(self) -> core.Plan:
        """The plan as the compiled core takes it."""
        return core.Plan(self.machine, self.start, self.end, self.worker)

    @property
    def notes(self) -> list[str]:
        """What cut the scheduler short, what was assumed of the past, and which deadlines are missed."""
        shop, missed = self.shop, self.missed_deadlines
        ruled = f"Time ran out, so a priority rule planned the last {self.by_rule:,} operations."
        stopped = "Interrupted: this is the best plan so far."
        notes = [stopped] * self.interrupted + [ruled] * bool(self.by_rule and not self.interrupted)
        notes += self.assumptions[:10]
        notes += [
            f"Order {shop.order_names[order]} misses its deadline of "
            f"{shop.clock.due_text(shop.deadline[order])} by "
            f"{shop.clock.length_text(self.completion[order] - shop.deadline[order])}."
            for order in missed[:10]
        ]
        return notes + [f"{len(missed) - 10:,} more orders miss theirs."] * (len(missed) > 10)

    @functools.cached_property
    def completion(self) -> Floats:
        """When each order ends."""
        return np.maximum.reduceat(self.end, self.shop.first_operation[:-1])

    @property
    def lateness(self) -> Floats:
        """By how much each order misses its due time, or 0."""
        return _over(self.completion, self.shop.due)

    @property
    def makespan(self) -> float:
        """When the last operation ends."""
        return float(self.end.max())

    @property
    def tardiness(self) -> float:
        """The sum over orders of weight times lateness."""
        return float((self.shop.weight * self.lateness).sum())

    @property
    def value(self) -> float:
        """The shop's objective."""
        return self.makespan if self.shop.objective == "makespan" else self.tardiness

    @property
    def optimal(self) -> bool:
        """Whether no plan has a lower `value`, by proof."""
        return self.bound is not None and self.value <= self.bound * (1 + 1e-11) + 1e-9

    @property
    def most_to_gain(self) -> float | None:
        """By how much any other plan could lower `value` at most, where a bound is known."""
        return None if self.bound is None else 0.0 if self.optimal else self.value - self.bound

    def gain_text(self) -> str:
        """`most_to_gain` in words, or nothing where no bound is known."""
        if not (gain := self.most_to_gain):
            return "" if gain is None else "nothing: it is the least possible"
        if not self.bound:
            return "at most all of it"
        shown = round(gain, 2) if gain > 1 else gain
        return f"at most {self.shop.clock.length_text(shown)} ({gain / self.value:.1%})"

    @property
    def late_orders(self) -> Indices:
        """The orders that are late, the costliest first."""
        lateness = self.lateness
        late = np.flatnonzero(lateness)
        return late[np.argsort(-(self.shop.weight * lateness)[late], kind="stable")]

    @property
    def missed_deadlines(self) -> Indices:
        """The orders that end after their deadline."""
        return np.flatnonzero(_over(self.completion, self.shop.deadline))

    @property
    def started(self) -> Flags:
        """In a replan, the operations that had begun and have stayed where they were."""
        if self.history is None:
            return np.zeros(self.shop.operations, bool)
        return self.history.kept(self.machine, self.worker, self.start)

    @functools.cached_property
    def changeover(self) -> Floats:
        """The changeover time before each operation."""
        shop = self.shop
        if not len(shop.changeovers):
            return np.zeros(shop.operations)
        forerunner = in_turn(self.machine, self.start, self.end)[1]
        old = np.where(forerunner >= 0, shop.family[forerunner], shop.initial_family[self.machine])
        if self.history and self.started.any():
            resumes = ~self.started & ((forerunner < 0) | self.started[forerunner])
            old = np.where(resumes, self.history.families(shop)[self.machine], old)
        times = shop.changeovers[self.machine * (len(shop.changeovers) > 1), old, shop.family]
        return np.where((old >= 0) & ~shop.outside[self.machine], times, 0.0)

    def changeover_start(self) -> Floats:
        """When each operation's changeover must begin: its own start, where it needs none."""
        return self.shop.open_time.begin(self.machine, self.start, self.changeover)

    def summary(self) -> dict[str, Any]:
        """The plan's figures, as plain values."""
        shop = self.shop
        return {
            "shop": shop.name,
            "orders": shop.orders,
            "machines": int((~shop.outside).sum()),
            "workers": shop.workers,
            "operation_count": shop.operations,
            "unit": shop.clock.unit,
            "objective": shop.objective,
            "value": round(self.value, 9),
            "makespan": round(self.makespan, 9),
            "weighted_tardiness": round(self.tardiness, 9),
            "late_orders": [shop.order_names[order] for order in self.late_orders],
            "missed_deadlines": [shop.order_names[order] for order in self.missed_deadlines],
            "changeovers": int(np.count_nonzero(self.changeover)),
            "changeover_time": round(float(self.changeover.sum()), 9),
            "lower_bound": self.bound,
            "most_to_gain": self.most_to_gain,
            "optimal": self.optimal,
            "interrupted": self.interrupted,
            "by_rule": self.by_rule,
        }

    def __repr__(self) -> str:
        return f"<Plan of {self.shop.name}: {self.shop.objective} {self.value:.12g}>"
