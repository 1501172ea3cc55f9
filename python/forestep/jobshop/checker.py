"""Verifies a plan from the rules alone: plain on purpose, and sharing no logic with the core."""

import math
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby

from forestep.errors import ForestepError
from forestep.jobshop.plan import Plan


@dataclass(frozen=True)
class Violation:
    """One broken rule: machine, time, duration, release, order, overlap or changeover."""

    operation: int
    rule: str
    message: str


class _Checker:
    def __init__(self, plan: Plan) -> None:
        self.shop = shop = plan.shop
        self.machine: list[int] = plan.machine.tolist()
        self.start: list[float] = plan.start.tolist()
        self.end: list[float] = plan.end.tolist()
        self.when = shop.clock.text
        latest = max((time for time in self.end if math.isfinite(time)), default=0)
        self.slack = 2e-6 + 1e-13 * abs(latest)
        self.closed: dict[int, list[list[float]]] = defaultdict(list)
        for machine, start, end in sorted(shop.closed.tolist()):
            periods = self.closed[int(machine)]
            if periods and start <= periods[-1][1]:
                periods[-1][1] = max(periods[-1][1], end)
            else:
                periods.append([start, end])

    def open_time(self, machine: int, start: float, end: float) -> float:
        periods = self.closed[machine]
        total = end - start
        place = bisect_right(periods, start, key=lambda period: period[1])
        while place < len(periods) and periods[place][0] < end:
            total -= min(periods[place][1], end) - max(periods[place][0], start)
            place += 1
        return total

    def fault(self, operation: int, rule: str, text: str) -> Violation:
        return Violation(operation, rule, f"{self.shop.label(operation)} {text}")

    def violations(self) -> Iterator[Violation]:
        shop = self.shop
        queues: dict[int, list[int]] = defaultdict(list)
        first, release = shop.first_operation.tolist(), shop.release.tolist()
        bounds, machines = shop.first_option.tolist(), shop.option_machine.tolist()
        for order in range(shop.orders):
            for operation in range(first[order], first[order + 1]):
                machine, start, end = (
                    self.machine[operation],
                    self.start[operation],
                    self.end[operation],
                )
                if not (math.isfinite(start) and math.isfinite(end)):
                    yield self.fault(operation, "time", "has no finite start and end")
                    continue
                try:
                    option = machines.index(machine, bounds[operation], bounds[operation + 1])
                except ValueError:
                    name = shop.machine_names[machine] if 0 <= machine < shop.machines else machine
                    yield self.fault(operation, "machine", f"cannot run on machine {name}")
                    continue
                if end > shop.horizon:
                    yield self.fault(
                        operation, "time", "ends past the repeats of the closed periods"
                    )
                queues[machine].append(operation)
                needed, given = shop.option_duration[option], self.open_time(machine, start, end)
                if abs(given - needed) > self.slack:
                    text = f"gets {given:.12g} of open machine time, but takes {needed:.12g}"
                    yield self.fault(operation, "duration", text)
                if start < release[order] - self.slack:
                    text = f"starts at {self.when(start)}, before its release at "
                    yield self.fault(operation, "release", text + self.when(release[order]))
                if operation > first[order] and start < self.end[operation - 1] - self.slack:
                    text = f"starts at {self.when(start)}, before the previous operation ends at "
                    yield self.fault(operation, "order", text + self.when(self.end[operation - 1]))
        family = shop.family.tolist()
        for machine, queue in queues.items():
            yield from self.machine_violations(machine, queue, family)

    def machine_violations(
        self, machine: int, queue: list[int], family: list[int]
    ) -> Iterator[Violation]:
        shop, name = self.shop, self.shop.machine_names[machine]
        tables = shop.changeovers
        free, last = float(shop.ready[machine]), None
        set_up = [int(shop.initial_family[machine])]

        def middle(operation: int) -> float:
            return self.start[operation] + self.end[operation]

        # Operations of no length at one instant may have run in any order, so they form a group.
        for _, members in groupby(sorted(queue, key=middle), key=middle):
            group = list(members)
            families = [family[operation] for operation in group]
            head = group[0]
            if len(tables) and set_up != [-1] and self.start[head] >= free - self.slack:
                table = tables[machine if len(tables) > 1 else 0]
                needed = min(table[old, new] for old in set(set_up) for new in set(families))
                given = self.open_time(machine, free, self.start[head])
                if given < needed - self.slack:
                    text = (
                        f"leaves {given:.12g} for a changeover of {needed:.12g} on machine {name}"
                    )
                    yield self.fault(head, "changeover", text)
            for operation in group:
                if self.start[operation] < free - self.slack:
                    other = (
                        "its ready time" if last is None else f"the end of {self.shop.label(last)}"
                    )
                    text = f"starts on machine {name} at {self.when(self.start[operation])}, "
                    yield self.fault(
                        operation, "overlap", f"{text}before {other} at {self.when(free)}"
                    )
                if self.end[operation] >= free:
                    free, last = self.end[operation], operation
            set_up = families


def check_plan(plan: Plan) -> list[Violation]:
    """Every rule of its shop that the plan breaks: none for a valid plan."""
    return sorted(_Checker(plan).violations(), key=lambda violation: violation.operation)


def require_valid(plan: Plan, what: str = "The plan") -> Plan:
    """The plan itself, or an error that lists its first faults."""
    if violations := check_plan(plan):
        lines = [f"  {violation.message}" for violation in violations[:5]]
        more = [f"  and {len(violations) - 5} more"] * (len(violations) > 5)
        raise ForestepError("\n".join([f"{what} is not valid:", *lines, *more]))
    return plan
