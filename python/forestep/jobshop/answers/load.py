"""How busy each machine and worker is, and how long work waits for them."""

from typing import NamedTuple

import numpy as np

from forestep.jobshop.model.arrays import Floats
from forestep.jobshop.model.plan import Plan, in_turn


class Load(NamedTuple):
    """One machine or worker, from the plan's start, or a replan's now, to its last end."""

    name: str
    is_worker: bool
    operations: int
    work: float
    changeover: float
    open: float
    load: float
    """Work and changeovers, as a share of the open time."""
    waiting: float
    """The open time for which operations were ready, and waited for it."""
    late_waiting: float
    """The part of that which late orders waited."""


def _waits(plan: Plan, now: float) -> tuple[Floats, Floats]:
    """By operation, its wait for the machine and for the worker: for whichever was free last."""
    shop, (later, earlier) = plan.shop, plan.shop.arcs.T
    ready = np.fmax(np.maximum(shop.release[shop.order_of], shop.earliest), shop.pinned_start).clip(
        now
    )
    np.maximum.at(ready, later, plan.end[earlier] + shop.wait[earlier])
    waited = shop.open_time.between(plan.machine, plan.worker, ready, np.maximum(plan.start, ready))
    ends = np.append(plan.end, -np.inf)
    machine_free, worker_free = (
        ends[in_turn(own, plan.start, plan.end)[1]] for own in (plan.machine, plan.worker)
    )
    by_worker = worker_free > np.maximum(machine_free, ready)
    return waited * ~by_worker, waited * by_worker


def loads(plan: Plan) -> list[Load]:
    """Every machine but that of outside work, and then every worker, in the shop's order."""
    shop, end = plan.shop, plan.makespan
    now = min(plan.history.now if plan.history else float(plan.start.min()), end)
    work = shop.open_time.between(
        plan.machine, plan.worker, plan.start.clip(now), plan.end.clip(now)
    )
    late, found = plan.lateness[shop.order_of] > 0, []
    sides = ((shop.machine_names, plan.machine), (shop.worker_names, plan.worker))
    for is_worker, (names, owner), waited in zip(
        (False, True), sides, _waits(plan, now), strict=True
    ):
        changeover = plan.changeover * ~plan.started * (not is_worker)
        count, busy, changing, waiting, late_waiting = (
            np.bincount(owner + 1, values, len(names) + 1)[1:].tolist()
            for values in (plan.end > now, work, changeover, waited, waited * late)
        )
        places = np.arange(len(names))
        nobody = np.full(len(names), -1)
        machine, worker = (nobody, places) if is_worker else (places, nobody)
        opened = shop.open_time.between(machine, worker, now, end).tolist()
        for at in places[slice(None) if is_worker else ~shop.outside].tolist():
            share = (busy[at] + changing[at]) / opened[at] if opened[at] > 0 else 0.0
            times = busy[at], changing[at], opened[at], share, waiting[at], late_waiting[at]
            found.append(Load(names[at], is_worker, int(count[at]), *times))
    return found


def bottlenecks(plan: Plan) -> list[Load]:
    """All machines and workers, the most loaded first."""
    return sorted(loads(plan), key=lambda own: (-round(own.load, 9), -own.waiting))
