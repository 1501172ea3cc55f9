"""Verifies a plan from the rules alone, sharing no logic with the core."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from forestep.errors import ForestepError
from forestep.jobshop.model.plan import Plan
from forestep.jobshop.model.shop import Floats, Ints


@dataclass(frozen=True)
class Violation:
    """One broken rule: machine, time, duration, release, order, overlap or changeover."""

    operation: int
    rule: str
    message: str


def _on(machine: Ints | Floats, time: Floats) -> NDArray[np.complex128]:
    """Moments on machines, as complex numbers: NumPy orders them by machine, and then by time."""
    return np.asarray(machine + 1j * time)


class _Closed:
    """The closed periods up to `latest`, in order, each cut so as not to overlap an earlier one."""

    def __init__(self, periods: Floats, latest: float) -> None:
        begin, end = (_on(periods[:, 0], periods[:, side].clip(max=latest)) for side in (1, 2))
        order = np.argsort(begin, kind="stable")
        self.begin, self.end = begin[order], np.maximum.accumulate(end[order])
        self.begin[1:] = np.maximum(self.begin[1:], self.end[:-1])
        self.lengths = np.append((self.end - self.begin).imag, 0)

    def open_time(self, machine: Ints, start: Floats, end: Floats) -> Floats:
        first = np.searchsorted(self.end, _on(machine, start), "right")
        stop = np.searchsorted(self.begin, _on(machine, end))
        total, met = end - start, np.flatnonzero(first < stop)
        first, stop = first[met], stop[met]
        whole = np.add.reduceat(self.lengths, np.column_stack([first, stop]).ravel())[::2]
        before, after = start[met] - self.begin[first].imag, self.end[stop - 1].imag - end[met]
        total[met] -= whole - before.clip(0) - after.clip(0)
        return total


class _Checker:
    """`queue` holds the operations that have times and a machine, by machine and by time."""

    def __init__(self, plan: Plan) -> None:
        self.plan, self.shop, self.when = plan, plan.shop, plan.shop.clock.text
        shop = plan.shop
        owner = np.arange(shop.operations).repeat(np.diff(shop.first_option))
        chosen = shop.option_machine == plan.machine[owner]
        self.duration = np.full(shop.operations, np.nan)
        self.duration[owner[chosen]] = shop.option_duration[chosen]
        self.timed = np.isfinite(plan.start) & np.isfinite(plan.end)
        placed = np.flatnonzero(self.timed & ~np.isnan(self.duration))
        middle = _on(plan.machine[placed], plan.start[placed] / 2 + plan.end[placed] / 2)
        order = np.argsort(middle, kind="stable")
        self.queue, self.middle = placed[order], middle[order]
        self.machine = plan.machine[self.queue]
        self.start, self.end = plan.start[self.queue], plan.end[self.queue]
        latest = self.end.max(initial=0)
        self.slack = 2e-6 + 1e-13 * latest
        self.closed = _Closed(shop.closed, self.start.max(initial=latest))

    def fault(self, operation: int | np.integer, rule: str, text: str) -> Violation:
        return Violation(int(operation), rule, f"{self.shop.label(int(operation))} {text}")

    def violations(self) -> Iterator[Violation]:
        yield from self.unplaced()
        yield from self.durations()
        yield from self.orders()
        # When each operation's machine is done with all that comes before it.
        free = _on(self.machine, self.shop.ready[self.machine])
        free[1:] = np.maximum(free[1:], np.maximum.accumulate(_on(self.machine, self.end))[:-1])
        if len(self.shop.changeovers) and len(self.queue):
            yield from self.changeovers(free.imag)
        yield from self.overlaps(free.imag)

    def unplaced(self) -> Iterator[Violation]:
        shop = self.shop
        for operation in np.flatnonzero(~self.timed):
            yield self.fault(operation, "time", "has no finite start and end")
        for operation in np.flatnonzero(self.timed & np.isnan(self.duration)):
            machine = self.plan.machine[operation]
            name = shop.machine_names[machine] if 0 <= machine < shop.machines else machine
            yield self.fault(operation, "machine", f"cannot run on machine {name}")
        for operation in self.queue[self.end > shop.horizon]:
            yield self.fault(operation, "time", "ends past the repeats of the closed periods")

    def durations(self) -> Iterator[Violation]:
        needed = self.duration[self.queue]
        given = self.closed.open_time(self.machine, self.start, self.end)
        for at in np.flatnonzero(abs(given - needed) > self.slack):
            text = f"gets {given[at]:.12g} of open machine time, but takes {needed[at]:.12g}"
            yield self.fault(self.queue[at], "duration", text)

    def orders(self) -> Iterator[Violation]:
        shop, previous = self.shop, np.roll(self.plan.end, 1)
        previous[shop.first_operation[:-1]] = -np.inf
        for rule, what, earliest in (
            ("release", "its release", shop.release[shop.order_of[self.queue]]),
            ("order", "the previous operation ends", previous[self.queue]),
        ):
            for at in np.flatnonzero(self.start < earliest - self.slack):
                text = f"starts at {self.when(self.start[at])}, before {what} at "
                yield self.fault(self.queue[at], rule, text + self.when(earliest[at]))

    def changeovers(self, free: Floats) -> Iterator[Violation]:
        shop, family = self.shop, self.shop.family[self.queue]
        # Operations of no length at one instant may have run in any order, so they form a group.
        heads = np.flatnonzero(np.append(True, self.middle[1:] != self.middle[:-1]))
        sizes, machine = np.diff(heads, append=len(family)), self.machine[heads]
        follows = np.append(False, machine[1:] == machine[:-1])
        old = np.where(follows, family[heads - 1], shop.initial_family[machine])
        table = machine if len(shop.changeovers) > 1 else np.zeros_like(machine)
        needed = shop.changeovers[table, old, family[heads]]
        for at in np.flatnonzero((sizes > 1) | (follows & (np.roll(sizes, 1) > 1))):
            olds = family[heads[at - 1] : heads[at]] if follows[at] else old[at]
            news = family[heads[at] : heads[at] + sizes[at]]
            needed[at] = shop.changeovers[
                table[at], np.unique(olds)[:, None], np.unique(news)
            ].min()
        start, free = self.start[heads], free[heads]
        given = self.closed.open_time(machine, free, start)
        short = (old >= 0) & (start >= free - self.slack) & (given < needed - self.slack)
        for at in np.flatnonzero(short):
            text = f"leaves {given[at]:.12g} for a changeover of {needed[at]:.12g} on machine "
            yield self.fault(
                self.queue[heads[at]], "changeover", text + shop.machine_names[machine[at]]
            )

    def overlaps(self, free: Floats) -> Iterator[Violation]:
        shop, places = self.shop, np.arange(len(free))
        latest = np.maximum.accumulate(np.append(-1, np.where(self.end >= free, places, -1)))
        for at in np.flatnonzero(self.start < free - self.slack):
            other = "its ready time"
            if latest[at] >= 0 and self.machine[latest[at]] == self.machine[at]:
                other = f"the end of {shop.label(self.queue[latest[at]])}"
            text = f"starts on machine {shop.machine_names[self.machine[at]]} at "
            text += f"{self.when(self.start[at])}, before {other} at {self.when(free[at])}"
            yield self.fault(self.queue[at], "overlap", text)


def check_plan(plan: Plan) -> list[Violation]:
    """Every rule of its shop that the plan breaks: none for a valid plan."""
    with np.errstate(over="ignore"):
        return sorted(_Checker(plan).violations(), key=lambda violation: violation.operation)


def require_valid(plan: Plan, what: str = "The plan") -> Plan:
    """The plan itself, or an error that lists its first faults."""
    if violations := check_plan(plan):
        lines = [f"  {violation.message}" for violation in violations[:5]]
        more = [f"  and {len(violations) - 5} more"] * (len(violations) > 5)
        raise ForestepError("\n".join([f"{what} is not valid:", *lines, *more]))
    return plan
