"""Verifies a plan from the shop's rules alone, sharing no logic with the core."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from forestep.errors import ForestepError
from forestep.jobshop.model.arrays import Floats, Indices, Ints
from forestep.jobshop.model.plan import Plan, in_turn

Rule = Literal[
    "time",
    "machine",
    "worker",
    "duration",
    "pause",
    "release",
    "earliest",
    "pin",
    "order",
    "wait",
    "overlap",
    "changeover",
    "past",
]


@dataclass(frozen=True)
class Violation:
    """One rule that an operation breaks."""

    operation: int
    rule: Rule
    message: str


def _on(owner: Ints, time: Floats) -> NDArray[np.complex128]:
    """Moments on machines, as complex numbers: NumPy orders them by machine, and then by time."""
    return np.asarray(owner + 1j * time)


class _Checker:
    """What had begun before a replan is a fact. The rules hold for the rest, the `planned` work."""

    def __init__(self, plan: Plan) -> None:
        self.plan, self.shop, self.when = plan, plan.shop, plan.shop.clock.text
        shop, history = plan.shop, plan.history
        self.timed = np.isfinite(plan.start) & np.isfinite(plan.end)
        self.facts = plan.started & self.timed
        self.option = shop.chosen(plan.machine, plan.worker)
        self.planned = self.timed & ~self.facts & (self.option >= 0)
        self.duration = (history.durations(shop) if history else shop.option_duration)[self.option]
        self.slack = 2e-6 + 1e-13 * plan.end[self.planned].max(initial=0)
        if shop.clock.origin:  # A spreadsheet keeps date-times to the millisecond.
            self.slack += 2e-3 / shop.clock.seconds

    def fault(self, operation: int | np.integer, rule: Rule, text: str) -> Violation:
        return Violation(int(operation), rule, f"{self.shop.label(int(operation))} {text}")

    def violations(self) -> Iterator[Violation]:
        plan, shop = self.plan, self.shop
        yield from self.unplaced()
        yield from self.past()
        yield from self.durations()
        yield from self.starts()
        yield from self.predecessors()
        machine = np.where(shop.outside.take(plan.machine, mode="clip"), -1, plan.machine)
        queue, free = self.queues(machine, shop.ready)
        if len(shop.changeovers) and len(queue):
            yield from self.changeovers(queue, free)
        yield from self.overlaps(machine, queue, free, "on machine", shop.machine_names)
        if shop.workers:
            queue, free = self.queues(plan.worker, shop.worker_ready)
            yield from self.overlaps(plan.worker, queue, free, "with worker", shop.worker_names)

    def unplaced(self) -> Iterator[Violation]:
        plan, shop = self.plan, self.shop
        for operation in np.flatnonzero(~self.timed).tolist():
            yield self.fault(operation, "time", "has no finite start and end")
        for operation in np.flatnonzero(self.timed & ~self.facts & (self.option < 0)).tolist():
            machine, worker = plan.machine[operation], plan.worker[operation]
            name = shop.machine_names[machine] if 0 <= machine < shop.machines else machine
            if machine not in shop.options(operation):
                yield self.fault(operation, "machine", f"cannot run on machine {name}")
            elif worker < 0:
                yield self.fault(operation, "worker", f"needs a worker on machine {name}")
            else:
                who = shop.worker_names[worker] if worker < shop.workers else worker
                yield self.fault(operation, "worker", f"cannot be done by {who} on machine {name}")
        for operation in np.flatnonzero(self.planned & (plan.end > shop.horizon)).tolist():
            text = f"ends after {self.when(shop.horizon)}, past the repeats of the closed periods"
            yield self.fault(operation, "time", text)

    def past(self) -> Iterator[Violation]:
        plan, history = self.plan, self.plan.history
        if history is None:
            return
        same_end = abs(plan.end - history.end) <= self.slack
        for operation in np.flatnonzero(history.done & ~(self.facts & same_end)):
            span = f"{self.when(history.start[operation])} to {self.when(history.end[operation])}"
            name = self.shop.machine_names[history.machine[operation]]
            yield self.fault(operation, "past", f"was done on machine {name} from {span}")
        early = self.planned & ~history.done & (plan.start < history.now - self.slack)
        for operation in np.flatnonzero(early):
            text = f"starts at {self.when(plan.start[operation])}, but had not started there by "
            yield self.fault(operation, "past", text + self.when(history.now))
        running = np.flatnonzero(self.facts & ~history.done)
        yield from self.work(
            running, np.full(len(running), history.now), history.remaining[running]
        )

    def work(self, operations: Indices, start: Floats, needed: Floats) -> Iterator[Violation]:
        plan = self.plan
        where = plan.machine[operations], plan.worker[operations]
        given = self.shop.open_time.between(*where, start, plan.end[operations])
        wrong = (abs(given - needed) > self.slack) | (plan.end[operations] < start - self.slack)
        for at in np.flatnonzero(wrong):
            whose = "time with machine and worker" if where[1][at] >= 0 else "open machine time"
            text = f"gets {given[at]:.12g} of {whose}, but takes {needed[at]:.12g}"
            yield self.fault(operations[at], "duration", text)

    def durations(self) -> Iterator[Violation]:
        plan, planned = self.plan, np.flatnonzero(self.planned)
        yield from self.work(planned, plan.start[planned], self.duration[planned])
        unbroken = planned[~self.shop.may_pause[planned]]
        span = plan.end[unbroken] - plan.start[unbroken]
        for operation in unbroken[span > self.duration[unbroken] + self.slack]:
            yield self.fault(operation, "pause", "pauses, though it may not")

    def too_soon(
        self, operation: int | np.integer, rule: Rule, what: str, time: float
    ) -> Violation:
        start = self.when(self.plan.start[operation])
        return self.fault(operation, rule, f"starts at {start}, before {what} at {self.when(time)}")

    def starts(self) -> Iterator[Violation]:
        plan, shop = self.plan, self.shop
        limits: list[tuple[Rule, str, Floats]] = [
            ("release", "its release", shop.release[shop.order_of]),
            ("earliest", "its earliest start", shop.earliest),
        ]
        for rule, what, limit in limits:
            for operation in np.flatnonzero(self.planned & (plan.start < limit - self.slack)):
                yield self.too_soon(operation, rule, what, limit[operation])
        pinned = self.planned & (shop.pinned_start >= (plan.history.now if plan.history else 0))
        for operation in np.flatnonzero(
            pinned & (abs(plan.start - shop.pinned_start) > self.slack)
        ):
            text = f"is pinned to {self.when(shop.pinned_start[operation])}, but starts at "
            yield self.fault(operation, "pin", text + self.when(plan.start[operation]))

    def predecessors(self) -> Iterator[Violation]:
        plan, shop = self.plan, self.shop
        later, earlier = shop.arcs.T
        arrival = plan.end[earlier] + shop.wait[earlier]
        for at in np.flatnonzero(self.planned[later] & (plan.start[later] < arrival - self.slack)):
            other, end = shop.label(earlier[at]), plan.end[earlier[at]]
            if plan.start[later[at]] < end - self.slack:
                yield self.too_soon(later[at], "order", f"the end of {other}", end)
            else:
                yield self.too_soon(later[at], "wait", f"the wait after {other} ends", arrival[at])

    def queues(self, owner: Ints, ready: Floats) -> tuple[Indices, Floats]:
        """Planned work by owner and time, and when the owner is done with all that comes before."""
        plan, ready = self.plan, ready.copy()
        held = self.facts & (owner >= 0)
        np.maximum.at(ready, owner[held], plan.end[held])
        queue = in_turn(np.where(self.planned, owner, -1), plan.start, plan.end)[0]
        free = _on(owner[queue], ready[owner[queue]])
        free[1:] = np.maximum(free[1:], np.maximum.accumulate(_on(owner, plan.end)[queue])[:-1])
        return queue, free.imag

    def changeovers(self, queue: Indices, free: Floats) -> Iterator[Violation]:
        plan, shop, family = self.plan, self.shop, self.shop.family[queue]
        initial = plan.history.families(shop) if plan.history else shop.initial_family
        # Operations of no length at one instant may have run in any order, so they form a group.
        middle = _on(plan.machine, plan.start / 2 + plan.end / 2)[queue]
        heads = np.flatnonzero(np.append(True, middle[1:] != middle[:-1]))
        sizes, machine = np.diff(heads, append=len(family)), plan.machine[queue[heads]]
        follows = np.append(False, machine[1:] == machine[:-1])
        old = np.where(follows, family[heads - 1], initial[machine])
        table = machine if len(shop.changeovers) > 1 else np.zeros_like(machine)
        needed = shop.changeovers[table, old, family[heads]]
        for at in np.flatnonzero((sizes > 1) | (follows & (np.roll(sizes, 1) > 1))):
            olds = family[heads[at - 1] : heads[at]] if follows[at] else old[at]
            news = family[heads[at] : heads[at] + sizes[at]]
            needed[at] = shop.changeovers[
                table[at], np.unique(olds)[:, None], np.unique(news)
            ].min()
        start, free = plan.start[queue[heads]], free[heads]
        given = shop.open_time.between(machine, -1, free, start)
        short = (old >= 0) & (start >= free - self.slack) & (given < needed - self.slack)
        for at in np.flatnonzero(short):
            text = f"leaves {given[at]:.12g} for a changeover of {needed[at]:.12g} on machine "
            yield self.fault(queue[heads[at]], "changeover", text + shop.machine_names[machine[at]])

    def overlaps(
        self, owner: Ints, queue: Indices, free: Floats, where: str, names: Sequence[str]
    ) -> Iterator[Violation]:
        plan, shop = self.plan, self.shop
        clashes = np.flatnonzero(plan.start[queue] < free - self.slack)
        ends = zip(owner.tolist(), plan.end.tolist(), strict=True) if len(clashes) else ()
        ending = {end: operation for operation, end in enumerate(ends)}
        for at, operation in zip(clashes, queue[clashes], strict=True):
            holder = ending.get((owner[operation], free[at]))
            other = "its ready time" if holder is None else f"the end of {shop.label(holder)}"
            text = f"starts {where} {names[owner[operation]]} at {self.when(plan.start[operation])}"
            yield self.fault(
                operation, "overlap", f"{text}, before {other} at {self.when(free[at])}"
            )


def check_plan(plan: Plan) -> list[Violation]:
    """Every rule of its shop that the plan breaks: none for a valid plan.

    A missed deadline breaks no rule: `plan.missed_deadlines` lists those.
    """
    with np.errstate(over="ignore", invalid="ignore"):
        return sorted(_Checker(plan).violations(), key=lambda violation: violation.operation)


def refusal(heading: str, violations: Sequence[Violation]) -> ForestepError:
    """An error that lists the first faults of a plan."""
    lines = [f"  {violation.message}" for violation in violations[:5]]
    more = [f"  and {len(violations) - 5} more"] * (len(violations) > 5)
    return ForestepError("\n".join([heading, *lines, *more]))


def require_valid(plan: Plan, what: str = "The plan") -> Plan:
    """The plan itself, or an error that lists its first faults."""
    if violations := check_plan(plan):
        raise refusal(f"{what} is not valid:", violations)
    return plan
