"""Replanning a running shop after new orders or downtime."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from forestep._core import jobshop as core
from forestep.errors import ForestepError
from forestep.jobshop.checker import check_plan, require_valid
from forestep.jobshop.model.plan import Plan
from forestep.jobshop.model.shop import Shop
from forestep.jobshop.solve.run import Progress, Run
from forestep.jobshop.solve.running_shop import Running
from forestep.jobshop.solve.scheduler import Agent, call, require_shop

_SAME = 2e-6


class Move(NamedTuple):
    """One operation that a replan has moved, by names."""

    order: str
    operation: str
    old_machine: str
    machine: str
    old_start: float
    start: float


@dataclass(frozen=True)
class Replan:
    """A new plan beside the one that it replaces. The lists number operations or orders."""

    plan: Plan
    before: Running
    now: float
    started: NDArray[np.bool_]
    """By operation: whether it had begun, and so stayed."""

    @property
    def moved(self) -> NDArray[np.intp]:
        """The operations that have another machine or another start."""
        old, new = self.before, self.plan
        changed = (old.machine != new.machine) | (abs(old.start - new.start) > _SAME)
        return np.flatnonzero(changed & (old.machine >= 0))

    def moves(self) -> list[Move]:
        """The moved operations, the soonest first."""
        shop, old, new, moved = self.plan.shop, self.before, self.plan, self.moved
        moved = moved[np.argsort(np.minimum(old.start, new.start)[moved], kind="stable")]
        named = (
            (shop.order_names, shop.order_of[moved]),
            (shop.operation_names, moved),
            (shop.machine_names, old.machine[moved]),
            (shop.machine_names, new.machine[moved]),
        )
        columns = [[names[at] for at in places.tolist()] for names, places in named]
        return list(map(Move, *columns, old.start[moved].tolist(), new.start[moved].tolist()))

    @property
    def new_orders(self) -> NDArray[np.intp]:
        """The orders that the old plan did not have."""
        return np.flatnonzero(self.before.machine[self.plan.shop.first_operation[:-1]] < 0)

    @property
    def turned_late(self) -> NDArray[np.intp]:
        """The orders that are late and were not before, new ones included."""
        was_late = self.before.plan().lateness > 0
        was_late[self.new_orders] = False
        return np.flatnonzero((self.plan.lateness > 0) & ~was_late)

    def __repr__(self) -> str:
        shop = self.plan.shop
        return (
            f"<Replan of {shop.name} at {shop.clock.text(self.now)}: {shop.objective} "
            f"{self.plan.value:.12g}, {len(self.moved)} moved, {len(self.turned_late)} turned late>"
        )


def _full_names(shop: Shop) -> list[str]:
    names = zip(shop.order_of.tolist(), shop.operation_names, strict=True)
    return [f"{shop.order_names[order]}\0{name}" for order, name in names]


def _places(names: Sequence[str], among: Sequence[str]) -> NDArray[np.intp]:
    places = {name: place for place, name in enumerate(among)}
    return np.array([places.get(name, -1) for name in names])


def _carried_over(plan: Plan, shop: Shop) -> Running:
    """A plan of an earlier version of the shop, matched by names."""
    running, old = Running(shop), plan.shop
    shift, origins = 0.0, (old.clock.origin, shop.clock.origin)
    if (
        old.clock.unit != shop.clock.unit
        or len({origin and not origin.tzinfo for origin in origins}) > 1
    ):
        raise ForestepError("The plan's shop counts time in another way than this shop.")
    if origins[0] and origins[1]:
        shift = (origins[0] - origins[1]).total_seconds() / shop.clock.seconds
    operations = _places(_full_names(old), _full_names(shop))
    machines = _places(old.machine_names, shop.machine_names)[plan.machine]
    if (lost := (operations < 0) | (machines < 0)).any():
        at = int(lost.argmax())
        what = (
            old.label(at)
            if operations[at] < 0
            else f"machine {old.machine_names[plan.machine[at]]}"
        )
        raise ForestepError(f"The shop has no {what}. Is this the plan of another shop?")
    running.machine[operations] = machines
    running.start[operations], running.end[operations] = plan.start + shift, plan.end + shift
    return running


def _as_it_stands(before: Running, now: float, where: Callable[[int], str]) -> Running:
    """The old plan as it runs under today's closed periods: work pauses, and what follows waits."""
    shop, planned = before.shop, before.machine >= 0
    steps = np.bincount(shop.order_of[planned], minlength=shop.orders)[shop.order_of]
    if (gaps := ~planned & (steps > 0)).any():
        raise ForestepError(
            f"The plan has no row for {shop.label(int(gaps.argmax()))}, though it has the rest of that "
            "order. Is it cut short, or the plan of another shop?"
        )
    operations, started = np.flatnonzero(planned), before.started(now)
    part = shop.select(planned)
    arrays = before.machine[planned], before.start[planned], before.end[planned]
    # The old plan cannot know of new downtime, and what has not started may have changed since.
    for fault in check_plan(Plan(part.replace(closed=()), *arrays)):
        operation = int(operations[fault.operation])
        machine, span = (
            int(before.machine[operation]),
            (before.start[operation], before.end[operation]),
        )
        if fault.rule == "duration":
            needed = shop.options(operation)[machine]
            if core.open_time(shop.core, machine, *span) - _SAME <= needed <= span[1] - span[0]:
                continue
        if started[operation] or fault.rule in ("machine", "time"):
            raise ForestepError(
                f"{where(operation)}: {fault.message}. Is this the plan of another shop?"
            )
    later = core.shift_right(part.core, core.Plan(*arrays))
    shifted = Plan(part, later.machine, later.start, later.end)
    standing = Running(shop)
    standing.adopt(planned, shifted)
    for new, old in ((standing.start, before.start), (standing.end, before.end)):
        np.copyto(new, old, where=abs(new - old) <= _SAME)
    return standing


def reschedule(
    shop: Shop,
    plan: Any,
    now: float,
    agent: Agent = "search",
    *,
    seconds: float | None = None,
    change_cost: float = 0.0,
    seed: int = 0,
    workers: int | None = None,
    progress: Progress | None = None,
) -> Replan:
    """Keep what `plan` started before `now`, and plan the rest of the shop anew.

    `shop` holds the old and the new orders, and all closed periods. `plan` is a `Plan`, a file or a
    frame. Among plans of equal value, one with few moves is preferred; with `change_cost`, every
    move also counts as about that much of the objective.
    """
    began = time.monotonic()
    require_shop(shop)
    if not (0 <= now <= core.MAX_TIME and 0 <= change_cost < math.inf):
        raise ForestepError("now must not be before the plan's start, nor change_cost negative.")
    where: Callable[[int], str]
    if isinstance(plan, Plan):
        before, where = _carried_over(plan, shop), lambda _: "The running plan"
    else:
        from forestep.jobshop.io.sheets import plans
        from forestep.tables import ReadOptions, Table

        table = plan if isinstance(plan, Table) else plans.plan_table(plan, ReadOptions())
        before, where = plans.read_rows(table, shop)
    running = _as_it_stands(before, now, where)
    started, interrupted = running.started(now), False
    if not started.all():
        run = Run(seconds, seed, workers, before.previous(~started, change_cost), progress)
        part = call(agent, running.remaining(~started, now), run, began=began)
        running.adopt(~started, part)
        interrupted = part.interrupted
    return Replan(require_valid(running.plan(interrupted), "The new plan"), before, now, started)
