"""Why an order ends when it does: where all the time from its release to its end goes."""

import enum
from collections import defaultdict
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from forestep.errors import ForestepError, unknown
from forestep.jobshop.model import graph
from forestep.jobshop.model.arrays import Floats, Indices
from forestep.jobshop.model.history import SAME
from forestep.jobshop.model.open_time import Closed
from forestep.jobshop.model.plan import Plan, in_turn
from forestep.jobshop.solve.past import regular_time
from forestep.time import Timescale


class Cause(enum.StrEnum):
    """What a stretch of an order's time went to."""

    WORK = "work"
    OUTSIDE = "outside work"
    WAIT = "wait in the routing"
    HELD = "earliest or pinned start"
    CLOSED = "machine closed"
    DOWN = "machine down"
    MACHINE = "machine busy"
    CHANGEOVER = "changeover"
    WORKER_OFF = "worker off"
    WORKER = "worker busy"
    KEPT_FREE = "kept free for other work"
    NO_ROOM = "no time to finish unbroken"
    NOT_STARTED = "not started"


class Delay(NamedTuple):
    """The time that one operation spent on one cause. It may be in pieces, from `start` to `end`."""

    order: str
    operation: str
    cause: Cause
    resource: str
    """The machine or worker, if the cause has one."""
    behind: str
    """The order that had it, if one did."""
    start: float
    end: float
    length: float


@dataclass(frozen=True)
class Explanation:
    """The `delays` add up to the time from `begins` to `ends`.

    They follow the chain of operations that decides the order's end. That may lead back through an
    order that it needs, and then `begins` is that order's release.
    """

    order: str
    begins: float
    due: float
    ends: float
    lateness: float
    soonest: float
    """The order could not end before this, even if the rest of the shop made way for it."""
    delays: list[Delay]
    clock: Timescale

    def totals(self) -> list[tuple[Cause, str, float]]:
        """The time by cause and by machine or worker, the longest first."""
        sums: dict[tuple[Cause, str], float] = defaultdict(float)
        for delay in self.delays:
            whose = "" if delay.cause in (Cause.WORK, Cause.CLOSED) else delay.resource
            sums[delay.cause, whose] += delay.length
        return sorted(((*key, length) for key, length in sums.items()), key=lambda row: -row[2])

    def reason(self) -> str:
        """Where most of the time goes, in a sentence or two."""
        length, totals = self.clock.length_text, self.totals()
        given = (Cause.WORK, Cause.OUTSIDE, Cause.WAIT, Cause.CLOSED)
        fixed = ", ".join(f"{length(time)} {cause}" for cause, _, time in totals if cause in given)
        waits = [
            f"{length(time)} {cause}{f' ({who})' * bool(who)}"
            for cause, who, time in totals
            if cause not in given
        ]
        queues = (
            f"Longest waits: {', '.join(waits[:3])}." if waits else "It never waits for other work."
        )
        if self.soonest > self.due + SAME:
            return f"Even alone in the shop it would end at {self.clock.text(self.soonest)}. It spends {fixed}. {queues}"
        return f"{queues} Besides: {fixed}." if fixed else queues

    def __str__(self) -> str:
        clock = self.clock
        state = f"is {clock.length_text(self.lateness)} late" if self.lateness else "is not late"
        due = f", and is due {clock.due_text(self.due)}" * bool(np.isfinite(self.due))
        return f"{self.order} {state}: it ends at {clock.text(self.ends)}{due}. {self.reason()}"


class _Layer(NamedTuple):
    """Stretches of time, in order, that have one cause. `holders` are their operations, if any."""

    cause: Cause
    resource: str
    start: Floats
    end: Floats
    holders: Indices | None = None


def _closed(cause: Cause, resource: str, closed: Closed) -> _Layer:
    return _Layer(cause, resource, closed.start, closed.end)


class Explainer:
    """Explains any number of one plan's orders."""

    def __init__(self, plan: Plan) -> None:
        self.plan, self.shop = plan, plan.shop
        self._predecessors = graph.lists(plan.shop.arcs, plan.shop.operations)
        self._regular, self._changeover = regular_time(plan.shop), plan.changeover_start()
        self._by_machine = in_turn(plan.machine, plan.start, plan.end)[0]
        self._by_worker = in_turn(plan.worker, plan.start, plan.end)[0]
        self._started = plan.started
        self._work = (
            plan.history.durations(plan.shop) if plan.history else plan.shop.option_duration
        )
        self._soonest: dict[int, float] = {}

    def _layers(self, operation: int, waiting: bool) -> list[_Layer]:
        """What can hold an operation up. Where several do at once, the first counts."""
        plan, shop, forever = self.plan, self.shop, (np.array([-np.inf]), np.array([np.inf]))
        machine, worker = int(plan.machine[operation]), int(plan.worker[operation])
        name, who = shop.machine_names[machine], shop.worker_names[worker] if worker >= 0 else ""
        held = np.nanmax([shop.earliest[operation] or -np.inf, shop.pinned_start[operation]])
        layers = [_Layer(Cause.HELD, "", forever[0], np.array([held]))] * waiting
        if shop.outside[machine]:
            return [*layers, _Layer(Cause.NOT_STARTED if waiting else Cause.OUTSIDE, "", *forever)]
        layers += [
            _closed(Cause.CLOSED, name, self._regular.closed(machine)),
            _closed(Cause.DOWN, name, shop.open_time.closed(machine)),
        ]
        off = _closed(Cause.WORKER_OFF, who, shop.open_time.closed(-1, worker))
        if not waiting:
            return [*layers, off, _Layer(Cause.WORK, name, *forever)]
        queue = self._by_machine[plan.machine[self._by_machine] == machine]
        jobs = self._by_worker[plan.worker[self._by_worker] == worker]
        layers += [
            _Layer(Cause.MACHINE, name, plan.start[queue], plan.end[queue], queue),
            _Layer(Cause.CHANGEOVER, name, self._changeover[queue], plan.start[queue]),
            off,
            _Layer(Cause.WORKER, who, plan.start[jobs], plan.end[jobs], jobs),
            _Layer(
                Cause.NOT_STARTED,
                "",
                forever[0],
                np.array([plan.history.now if plan.history else -np.inf]),
            ),
        ]
        for resource, own in ((name, queue), (who, jobs)):
            ahead = own[plan.start[own] < plan.start[operation]]
            after = np.append(-np.inf, plan.end[ahead])[:-1]
            layers.append(_Layer(Cause.KEPT_FREE, resource, after, plan.start[ahead], ahead))
        last = Cause.NOT_STARTED if shop.may_pause[operation] else Cause.NO_ROOM
        return [*layers, _Layer(last, name, *forever)]

    def _split(self, operation: int, start: float, end: float, waiting: bool) -> list[Delay]:
        if end - start <= SAME:
            return []
        shop, layers = (
            self.shop,
            [own for own in self._layers(operation, waiting) if len(own.start)],
        )
        edges = np.concatenate(
            [[start, end], *(edge for own in layers for edge in (own.start, own.end))]
        )
        edges = np.unique(edges[(edges >= start) & (edges <= end)])
        middle = edges[:-1] / 2 + edges[1:] / 2
        free, pieces = np.diff(edges) > SAME, []
        for layer in layers:
            at = np.searchsorted(layer.start, middle, "right") - 1
            inside = np.flatnonzero(free & (at >= 0) & (middle < layer.end[at]))
            free[inside] = False
            behind = (
                np.full(len(inside), -1)
                if layer.holders is None
                else shop.order_of[layer.holders[at[inside]]]
            )
            for order in np.unique(behind).tolist():
                own = inside[behind == order]
                span = (
                    float(edges[own[0]]),
                    float(edges[own[-1] + 1]),
                    float((edges[own + 1] - edges[own]).sum()),
                )
                own_order, step = self._names(operation)
                holder: str = shop.order_names[order] if order >= 0 else ""
                pieces.append(Delay(own_order, step, layer.cause, layer.resource, holder, *span))
        return sorted(pieces, key=lambda delay: delay.start)

    def _names(self, operation: int) -> tuple[str, str]:
        return self.shop.order_names[self.shop.order_of[operation]], self.shop.operation_names[
            operation
        ]

    def _soonest_end(self, last: int) -> float:
        """An operation's end if it and all before it had any machine and worker at once."""
        plan, shop, known, waiting = self.plan, self.shop, self._soonest, [last]
        while waiting:
            operation = waiting[-1]
            if missing := [own for own in self._predecessors[operation] if own not in known]:
                waiting += missing
                continue
            arrival = max(
                shop.release[shop.order_of[operation]],
                shop.earliest[operation],
                plan.history.now if plan.history else 0,
                *(known[own] + shop.wait[own] for own in self._predecessors[operation]),
            )
            options = np.arange(*shop.first_option[operation : operation + 2])
            where = shop.option_machine[options], shop.option_worker[options]
            ends = shop.open_time.finish(
                *where, np.full(len(options), arrival), self._work[options]
            )
            known[waiting.pop()] = float(
                plan.end[operation] if self._started[operation] else ends.min()
            )
        return known[last]

    def explain(self, order: int) -> Explanation:
        """The explanation of one order, by its number."""
        plan, shop = self.plan, self.shop
        own = range(*shop.first_operation[order : order + 2])
        operation: int | None = max(reversed(own), key=plan.end.__getitem__)
        stages: list[list[Delay]] = []
        while operation is not None:
            start, end = plan.start[operation], plan.end[operation]
            begins = min(shop.release[shop.order_of[operation]], start)
            earlier = [
                own for own in self._predecessors[operation] if plan.end[own] <= start + 1e-3
            ]
            before = max(earlier, key=lambda own: plan.end[own] + shop.wait[own], default=None)
            if before is not None and plan.end[before] + shop.wait[before] <= begins:
                before = None
            arrival = begins if before is None else min(plan.end[before] + shop.wait[before], start)
            stages.append(
                self._split(operation, arrival, start, True)
                + self._split(operation, start, end, False)
            )
            if before is not None and (wait := float(arrival - plan.end[before])) > SAME:
                stages.append(
                    [
                        Delay(
                            *self._names(before),
                            Cause.WAIT,
                            "",
                            "",
                            float(plan.end[before]),
                            float(arrival),
                            wait,
                        )
                    ]
                )
            operation = before
        return Explanation(
            shop.order_names[order],
            float(begins),
            float(shop.due[order]),
            float(plan.completion[order]),
            float(plan.lateness[order]),
            max(map(self._soonest_end, own)),
            [delay for stage in reversed(stages) for delay in stage],
            shop.clock,
        )


def why_late(plan: Plan, order: str) -> Explanation:
    """Where an order's time goes: for each wait, the machine, worker, calendar or order behind it."""
    names = plan.shop.order_names
    found = [at for at, name in enumerate(names) if name.lower() == str(order).lower()]
    if not found:
        raise ForestepError(unknown("order", order, names))
    return Explainer(plan).explain(names.index(order) if order in names else found[0])
