"""Why an order ends when it does: where all the time from its release to its end goes."""

import enum
import functools
import math
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from forestep._core import jobshop as core
from forestep.errors import ForestepError, unknown
from forestep.jobshop.model.arrays import Floats, offsets
from forestep.jobshop.model.history import SAME
from forestep.jobshop.model.plan import Plan
from forestep.jobshop.solve.past import regular_time
from forestep.jobshop.solve.running_shop import Running
from forestep.time import Timescale

_Span = tuple[float, float]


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
    """Stretches of time, in order, that have one cause. `holders` name their orders, if any."""

    cause: Cause
    resource: str
    start: Sequence[float] = (-math.inf,)
    end: Sequence[float] = (math.inf,)
    holders: Sequence[str] = ()
    until: float | None = None
    """If given, only the stretches that end before this count."""

    def claim(self, spans: list[_Span]) -> tuple[dict[str, list[_Span]], list[_Span]]:
        """The parts of some spans that this layer covers, by their holder, and all other parts."""
        claimed: dict[str, list[_Span]] = {}
        rest = []
        for start, end in spans:
            first, last = bisect_right(self.start, start) - 1, bisect_left(self.start, end)
            for at in range(max(first, 0), last):
                low, high = max(start, self.start[at]), min(end, self.end[at])
                if high - low > SAME and (self.until is None or self.end[at] < self.until):
                    holder = self.holders[at] if self.holders else ""
                    claimed.setdefault(holder, []).append((low, high))
                    rest.append((start, low))
                    start = high
            rest.append((start, end))
        return claimed, [span for span in rest if span[1] - span[0] > SAME]


class _Timetable(NamedTuple):
    """What a machine or a worker is doing at any time."""

    off: _Layer
    busy: _Layer
    changing_over: _Layer
    kept_free: _Layer


def _soonest_ends(plan: Plan) -> Floats:
    """Each operation's end if it, and all before it, had any machine and worker at once."""
    if plan.history is None:
        return core.soonest_ends(plan.shop.core)
    ends, waiting, now = plan.end.copy(), ~plan.started, plan.history.now
    if waiting.any():
        rest = Running.of(plan).remaining(waiting, now, ~waiting, plan.history)
        ends[waiting] = core.soonest_ends(rest.replace(ready=now, worker_ready=now).core)
    return ends


class Explainer:
    """Explains any number of one plan's orders, and goes through the whole plan only once."""

    def __init__(self, plan: Plan) -> None:
        self.plan, self.shop = plan, plan.shop
        self._arcs = plan.shop.arcs[np.argsort(plan.shop.arcs[:, 0], kind="stable")]
        self._first_arc = offsets(np.bincount(self._arcs[:, 0], minlength=plan.shop.operations))
        self._regular, self._changeover = regular_time(plan.shop), plan.changeover_start()
        self._soonest, self._lateness = _soonest_ends(plan), plan.lateness
        self._machine = functools.cache(functools.partial(self._timetable, is_worker=False))
        self._worker = functools.cache(functools.partial(self._timetable, is_worker=True))
        self._outside_hours = functools.cache(self._closed_layer)
        numbered = list(enumerate(plan.shop.order_names))
        self._numbers = {name: at for at, name in numbered}
        self._caseless_numbers = {name.lower(): at for at, name in reversed(numbered)}

    def _closed_layer(self, machine: int) -> _Layer:
        start, end, _ = self._regular.closed(machine)
        return _Layer(Cause.CLOSED, self.shop.machine_names[machine], start.tolist(), end.tolist())

    def _timetable(self, owner: int, is_worker: bool) -> _Timetable:
        plan, shop = self.plan, self.shop
        if is_worker:
            name, closed = shop.worker_names[owner], shop.open_time.closed(worker=owner)
            off, busy, queue = Cause.WORKER_OFF, Cause.WORKER, np.flatnonzero(plan.worker == owner)
        else:
            name, closed = shop.machine_names[owner], shop.open_time.closed(owner)
            off, busy, queue = Cause.DOWN, Cause.MACHINE, np.flatnonzero(plan.machine == owner)
        queue = queue[np.lexsort((plan.end[queue], plan.start[queue]))]
        start, end = plan.start[queue].tolist(), plan.end[queue].tolist()
        orders = [shop.order_names[order] for order in shop.order_of[queue].tolist()]
        return _Timetable(
            _Layer(off, name, closed.start.tolist(), closed.end.tolist()),
            _Layer(busy, name, start, end, orders),
            _Layer(Cause.CHANGEOVER, name, self._changeover[queue].tolist(), start),
            _Layer(Cause.KEPT_FREE, name, [-math.inf, *end[:-1]], start, orders),
        )

    def _layers(self, operation: int, waiting: bool) -> list[_Layer]:
        """What can hold an operation up. Where several do at once, the first counts."""
        plan, shop = self.plan, self.shop
        place, worker = int(plan.machine[operation]), int(plan.worker[operation])
        held = np.fmax(shop.earliest[operation] or -math.inf, shop.pinned_start[operation])
        layers = [_Layer(Cause.HELD, "", end=[float(held)])] * waiting
        if shop.outside[place]:
            return [*layers, _Layer(Cause.NOT_STARTED if waiting else Cause.OUTSIDE, "")]
        machine, name = self._machine(place), shop.machine_names[place]
        workers = [self._worker(worker)] if worker >= 0 else []
        layers += [self._outside_hours(place), machine.off]
        if not waiting:
            return [*layers, *(own.off for own in workers), _Layer(Cause.WORK, name)]
        start = float(plan.start[operation])
        return [
            *layers,
            machine.busy,
            machine.changing_over,
            *(layer for own in workers for layer in (own.off, own.busy)),
            _Layer(Cause.NOT_STARTED, "", end=[plan.history.now if plan.history else -math.inf]),
            *(own.kept_free._replace(until=start) for own in (machine, *workers)),
            _Layer(Cause.NOT_STARTED if shop.may_pause[operation] else Cause.NO_ROOM, name),
        ]

    def _delay(self, operation: int, layer: _Layer, holder: str, spans: list[_Span]) -> Delay:
        shop, length = self.shop, sum(end - start for start, end in spans)
        order, step = shop.order_names[shop.order_of[operation]], shop.operation_names[operation]
        start, end = spans[0][0], spans[-1][1]
        return Delay(order, step, layer.cause, layer.resource, holder, start, end, length)

    def _split(self, operation: int, start: float, end: float, waiting: bool) -> list[Delay]:
        """The delays of a time in which an operation waits, or in which it runs."""
        if end - start <= SAME:
            return []
        spans, delays = [(start, end)], []
        for layer in self._layers(operation, waiting):
            claimed, spans = layer.claim(spans)
            delays += [self._delay(operation, layer, *claim) for claim in claimed.items()]
            if not spans:
                break
        return sorted(delays, key=lambda delay: delay.start)

    def _arrival(self, before: int) -> float:
        return float(self.plan.end[before] + self.shop.wait[before])

    def explain(self, order: int) -> Explanation:
        """The explanation of one order, by its number."""
        plan, shop = self.plan, self.shop
        steps = range(*shop.first_operation[order : order + 2])
        operation: int | None = max(reversed(steps), key=plan.end.__getitem__)
        backwards: list[Delay] = []
        while operation is not None:
            start, end = float(plan.start[operation]), float(plan.end[operation])
            begins = min(float(shop.release[shop.order_of[operation]]), start)
            arcs = self._arcs[self._first_arc[operation] : self._first_arc[operation + 1]]
            earlier = [at for at in arcs[:, 1].tolist() if plan.end[at] <= start + 1e-3]
            before = max(earlier, key=self._arrival, default=None)
            if before is not None and self._arrival(before) <= begins:
                before = None
            arrival = begins if before is None else min(self._arrival(before), start)
            backwards += reversed(self._split(operation, start, end, waiting=False))
            backwards += reversed(self._split(operation, arrival, start, waiting=True))
            if before is not None and arrival - plan.end[before] > SAME:
                wait = float(plan.end[before]), arrival
                backwards.append(self._delay(before, _Layer(Cause.WAIT, ""), "", [wait]))
            operation = before
        return Explanation(
            shop.order_names[order],
            begins,
            float(shop.due[order]),
            float(plan.completion[order]),
            float(self._lateness[order]),
            float(self._soonest[steps.start : steps.stop].max()),
            backwards[::-1],
            shop.clock,
        )

    def why_late(self, order: str) -> Explanation:
        """The explanation of one order, by its name."""
        number = self._numbers.get(order, self._caseless_numbers.get(str(order).lower()))
        if number is None:
            raise ForestepError(unknown("order", order, self.shop.order_names))
        return self.explain(number)


def why_late(plan: Plan, order: str) -> Explanation:
    """Where an order's time goes: for each wait, the machine, worker, calendar or order behind it."""
    return Explainer(plan).why_late(order)
