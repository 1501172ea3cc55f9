"""A shop in operation: what has started stays, and the rest is a smaller shop to plan."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from forestep._core import jobshop as core
from forestep.jobshop.model.plan import Plan
from forestep.jobshop.model.shop import Floats, Ints, Shop
from forestep.jobshop.solve.run import Previous


class Running:
    """A plan that grows and changes. An operation with the machine -1 is not planned yet."""

    def __init__(self, shop: Shop) -> None:
        self.shop = shop
        self.machine = np.full(shop.operations, -1, np.int32)
        self.start = np.zeros(shop.operations)
        self.end = np.zeros(shop.operations)

    def adopt(self, operations: NDArray[np.bool_], plan: Plan) -> None:
        """Take over the plan of a shop that consists of these operations."""
        self.machine[operations] = plan.machine
        self.start[operations] = plan.start
        self.end[operations] = plan.end

    def started(self, now: float) -> NDArray[np.bool_]:
        """The operations that began before `now`."""
        begun: NDArray[np.bool_] = (self.machine >= 0) & (self.start < now - 1e-9)
        return begun

    def previous(self, operations: NDArray[np.bool_], change_cost: float | None) -> Previous:
        """Where these operations are planned so far."""
        return Previous(self.machine[operations], self.start[operations], change_cost)

    def remaining(self, operations: NDArray[np.bool_], now: float) -> Shop:
        """The shop of `operations`, none of which has started, as the started ones leave it."""
        shop, started = self.shop, self.started(now)
        release, ready = np.maximum(shop.release, now), np.maximum(shop.ready, now)
        np.maximum.at(release, shop.order_of[started], self.end[started])
        np.maximum.at(ready, self.machine[started], self.end[started])
        setups = self._setups(started, now) if len(shop.changeovers) else {}
        closed = shop.closed[shop.closed[:, 2] > now]
        return shop.select(operations, release=release, ready=ready, closed=closed, **setups)

    def window(self, operations: NDArray[np.bool_], now: float) -> "Running":
        """The `remaining` shop of these operations, with their plan so far."""
        part = Running(self.remaining(operations, now))
        part.machine = self.machine[operations]
        part.start, part.end = self.start[operations], self.end[operations]
        return part

    def _first_by_machine(self, operations: NDArray[np.bool_], way: int) -> Ints:
        """Each machine's earliest (way 1) or latest (way -1) of these operations, or -1."""
        among = np.flatnonzero(operations)
        among = among[np.argsort(self.start[among] + self.end[among], kind="stable")[::way]]
        machines, places = np.unique(self.machine[among], return_index=True)
        first = np.full(self.shop.machines, -1, np.int32)
        first[machines] = among[places]
        return first

    def _setups(self, started: NDArray[np.bool_], now: float) -> dict[str, Any]:
        """What each machine is set up for. A changeover that is under way keeps its progress."""
        shop = self.shop
        last = self._first_by_machine(started, -1)
        upcoming = self._first_by_machine((self.machine >= 0) & ~started, 1)
        state = np.where(last >= 0, shop.family[last], shop.initial_family)
        rows: list[Floats] = []
        for machine in np.flatnonzero((state >= 0) & (upcoming >= 0)).tolist():
            row = shop.changeover_table(machine)[state[machine]].copy()
            family = shop.family[upcoming[machine]]
            left = max(core.open_time(shop.core, machine, now, self.start[upcoming[machine]]), 0)
            if left < row[family]:
                row[family] = left
                state[machine] = shop.changeovers.shape[1] + len(rows)
                rows.append(row)
        tables, _, families = shop.changeovers.shape
        added = np.broadcast_to(np.reshape(rows, (-1, families)), (tables, len(rows), families))
        return {"initial_family": state, "changeovers": np.hstack([shop.changeovers, added])}

    def plan(self, interrupted: bool = False) -> Plan:
        """The whole plan."""
        return Plan(self.shop, self.machine, self.start, self.end, interrupted=interrupted)
