"""A shop in operation: what has started stays, and the rest is a smaller shop to plan."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from forestep._core import jobshop as core
from forestep.errors import ForestepError
from forestep.jobshop.model.arrays import Flags, Floats, Indices, Ints
from forestep.jobshop.model.history import History
from forestep.jobshop.model.plan import Plan
from forestep.jobshop.model.shop import Shop
from forestep.jobshop.solve.run import Previous


class Move(NamedTuple):
    """An operation that has another machine or worker, or another place in its queue, by names."""

    order: str
    operation: str
    old_machine: str
    machine: str
    old_start: float
    start: float


def _places(names: Sequence[Any], among: Sequence[Any]) -> Indices:
    places = {name: place for place, name in enumerate(among)}
    return np.array([places.get(name, -1) for name in names], int)


def _operations_in(shop: Shop, old: Shop) -> Indices:
    """For each operation of an `old` shop, the one with its order's name and its own; or -1."""
    labels = list(dict.fromkeys(shop.operation_names))
    known = shop.order_of.astype(int) * len(labels) + _places(shop.operation_names, labels)
    order = _places(old.order_names, shop.order_names)[old.order_of]
    label = _places(old.operation_names, labels)
    wanted, by_key = np.where(label < 0, -1, order * len(labels) + label), np.argsort(known)
    found = by_key[np.searchsorted(known[by_key], wanted).clip(max=len(known) - 1)]
    return np.where(known[found] == wanted, found, -1)


class Running:
    """A plan that grows and changes. An operation with the machine -1 is not planned yet."""

    def __init__(self, shop: Shop) -> None:
        self.shop = shop
        self.machine = np.full(shop.operations, -1, np.int32)
        self.worker = np.full(shop.operations, -1, np.int32)
        self.start = np.zeros(shop.operations)
        self.end = np.zeros(shop.operations)
        self.work = np.full(shop.operations, np.nan)
        """The working time between start and end as it was planned, where that is known."""
        self.remaining_work = np.full(shop.operations, np.nan)
        """Where a row stands for the rest of an operation that was broken off, that rest."""
        self.had_begun = np.zeros(shop.operations, bool)
        self.was_done = np.zeros(shop.operations, bool)
        """In a replan, the starts and the ends that were history already."""
        self.from_reports = False
        self.dropped: list[tuple[str, str]] = []
        """The orders and operations that the plan had, and the shop has not."""

    @classmethod
    def of(cls, plan: Plan) -> "Running":
        """A plan on its own shop."""
        running, shop = cls(plan.shop), plan.shop
        running.adopt(np.ones(shop.operations, bool), plan)
        if history := plan.history:
            running.had_begun, running.was_done = plan.started, history.done
            running.from_reports = history.from_reports
            resumed = np.isfinite(history.remaining) & ~plan.started
            rests = history.durations(shop)[shop.chosen(plan.machine, plan.worker)]
            running.remaining_work[resumed] = rests[resumed]
        return running

    @classmethod
    def carried_over(cls, plan: Plan, shop: Shop) -> "Running":
        """The plan of an earlier state of the shop, matched by names."""
        old, own = plan.shop, cls.of(plan)
        shift, origins = 0.0, (old.clock.origin, shop.clock.origin)
        if old.clock.unit != shop.clock.unit or len({at and not at.tzinfo for at in origins}) > 1:
            raise ForestepError("The plan's shop counts time in another way than this shop.")
        if origins[0]:
            shift = shop.clock.time(origins[0])
        operation = _operations_in(shop, old)
        if not (kept := operation >= 0).any():
            raise ForestepError(
                f"The shop has no {old.label(0)}. Is this the plan of another shop?"
            )
        sides = (
            (old.machine_names, plan.machine, shop.machine_names),
            (old.worker_names, plan.worker, shop.worker_names),
        )
        gone = (
            [names[at] for at in np.unique(used[kept]) if at >= 0 and names[at] not in known]
            for names, used, known in sides
        )
        running, places = cls(shop := shop.with_resources(*gone)), operation[kept]
        running.machine[places] = _places(old.machine_names, shop.machine_names)[plan.machine[kept]]
        running.worker[places] = np.append(_places(old.worker_names, shop.worker_names), -1)[
            plan.worker[kept]
        ]
        running.start[places], running.end[places] = (
            plan.start[kept] + shift,
            plan.end[kept] + shift,
        )
        running.work[places] = old.open_time.between(
            plan.machine, plan.worker, plan.start, plan.end
        )[kept]
        running.remaining_work[places] = own.remaining_work[kept]
        running.had_begun[places], running.was_done[places] = (
            own.had_begun[kept],
            own.was_done[kept],
        )
        running.from_reports = own.from_reports
        running.dropped = [
            (old.order_names[old.order_of[at]], old.operation_names[at])
            for at in np.flatnonzero(~kept)
        ]
        return running

    def adopt(self, operations: Flags, plan: Plan) -> None:
        """Take over the plan of a shop that consists of these operations."""
        self.machine[operations] = plan.machine
        self.worker[operations] = plan.worker
        self.start[operations] = plan.start
        self.end[operations] = plan.end

    def started(self, now: float) -> Flags:
        """The operations that began before `now`."""
        begun: Flags = (self.machine >= 0) & (self.start < now - 1e-9)
        return begun

    @property
    def completion(self) -> Floats:
        """When each order ends, as far as it is planned: at minus infinity if not at all."""
        ends = np.where(self.machine >= 0, self.end, -np.inf)
        return np.maximum.reduceat(ends, self.shop.first_operation[:-1])

    def previous(self, operations: Flags) -> Previous:
        """Where these operations are planned so far."""
        machine, start = self.machine[operations], self.start[operations]
        return Previous(machine, start, worker=self.worker[operations])

    def moved(self, plan: Plan) -> Indices:
        """The waiting operations to which a plan gives another machine, worker or place in the queue."""
        waiting = ~plan.started & (self.machine >= 0)
        if not waiting.any():
            return np.zeros(0, int)
        rows = plan.machine[waiting], plan.start[waiting], plan.end[waiting], plan.worker[waiting]
        old = self.previous(waiting)
        moved = core.moved(
            self.shop.select(waiting).core,
            core.Previous(old.machine, old.start, old.worker),
            core.Plan(*rows),
        )
        return np.flatnonzero(waiting)[moved]

    def moves(self, plan: Plan, moved: Indices) -> list[Move]:
        """Some operations' places here and in another plan, the soonest first."""
        shop = self.shop
        moved = moved[np.argsort(np.minimum(self.start, plan.start)[moved], kind="stable")]
        named = (
            (shop.order_names, shop.order_of[moved]),
            (shop.operation_names, moved),
            (shop.machine_names, self.machine[moved]),
            (shop.machine_names, plan.machine[moved]),
        )
        columns = [[names[at] for at in places.tolist()] for names, places in named]
        return list(map(Move, *columns, self.start[moved].tolist(), plan.start[moved].tolist()))

    def remaining(
        self,
        operations: Flags,
        now: float,
        fixed: Flags | None = None,
        history: History | None = None,
    ) -> Shop:
        """The shop of `operations`, as the `fixed` ones leave it: by default, those that have started."""
        shop, fixed = self.shop, self.started(now) if fixed is None else fixed
        changes: dict[str, Any] = {
            "release": np.maximum(shop.release, now),
            "earliest": shop.earliest.copy(),
            "ready": np.maximum(shop.ready, now),
            "worker_ready": np.maximum(shop.worker_ready, now),
            "pinned_start": np.where(shop.pinned_start < now, np.nan, shop.pinned_start),
            "closed": shop.closed[shop.closed[:, 2] > now],
            "worker_closed": shop.worker_closed[shop.worker_closed[:, 2] > now],
            "feedback": None,
        }
        later, earlier = shop.arcs[fixed[shop.arcs[:, 1]]].T
        np.maximum.at(changes["earliest"], later, self.end[earlier] + shop.wait[earlier])
        # Where all that is left of an order waits for its past, that is the order's release.
        heads, (later, earlier) = operations.copy(), shop.arcs.T
        heads[later[operations[earlier] & (shop.order_of[later] == shop.order_of[earlier])]] = False
        soonest = np.minimum.reduceat(
            np.where(heads, changes["earliest"], np.inf), shop.first_operation[:-1]
        )
        changes["release"] = np.maximum(changes["release"], soonest)
        np.maximum.at(changes["ready"], self.machine[fixed], self.end[fixed])
        manned = fixed & (self.worker >= 0)
        np.maximum.at(changes["worker_ready"], self.worker[manned], self.end[manned])
        if history:
            changes["option_duration"] = history.durations(shop)
        if len(shop.changeovers):
            changes |= self._setups(fixed, now, history)
        return shop.select(operations, **changes)

    def part(self, operations: Flags, shop: Shop) -> "Running":
        """The plan so far of these operations, on a shop that consists of them."""
        part = Running(shop)
        part.machine, part.worker = self.machine[operations], self.worker[operations]
        part.start, part.end = self.start[operations], self.end[operations]
        return part

    def _first_by_machine(self, operations: Flags, way: int) -> Ints:
        """Each machine's earliest (way 1) or latest (way -1) of these operations, or -1."""
        among = np.flatnonzero(operations)
        among = among[np.argsort(self.start[among] + self.end[among], kind="stable")[::way]]
        machines, places = np.unique(self.machine[among], return_index=True)
        first = np.full(self.shop.machines, -1, np.int32)
        first[machines] = among[places]
        return first

    def _setups(self, fixed: Flags, now: float, history: History | None) -> dict[str, Any]:
        """What each machine is set up for. A changeover that is under way keeps its progress."""
        shop = self.shop
        last = self._first_by_machine(fixed, -1)
        upcoming = self._first_by_machine((self.machine >= 0) & ~fixed, 1)
        state = (
            history.families(shop)
            if history
            else np.where(last >= 0, shop.family[last], shop.initial_family)
        )
        free = shop.ready.copy()
        np.maximum.at(free, self.machine[fixed], self.end[fixed])
        idle = (state >= 0) & (upcoming >= 0) & (free < now) & (self.start[upcoming] >= now - 1e-9)
        machines = np.flatnonzero(idle & ~shop.outside)
        ahead = shop.open_time.between(machines, -1, now, self.start[upcoming[machines]])
        behind = shop.open_time.between(machines, -1, free[machines], now)
        rows: list[Floats] = []
        for machine, room, spent in zip(machines.tolist(), ahead, behind, strict=True):
            row = shop.changeover_table(machine)[state[machine]].copy()
            family = shop.family[upcoming[machine]]
            left = max(room, row[family] - spent, 0)
            if left < row[family]:
                row[family] = left
                state[machine] = shop.changeovers.shape[1] + len(rows)
                rows.append(row)
        tables, _, families = shop.changeovers.shape
        added = np.broadcast_to(np.reshape(rows, (-1, families)), (tables, len(rows), families))
        return {"initial_family": state, "changeovers": np.hstack([shop.changeovers, added])}

    def plan(self, interrupted: bool = False, history: History | None = None) -> Plan:
        """The whole plan."""
        arrays = self.machine, self.start, self.end, self.worker
        return Plan(self.shop, *arrays, interrupted=interrupted, history=history)
