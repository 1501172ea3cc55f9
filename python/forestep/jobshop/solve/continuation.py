"""Continues a plan from now: the past stays, and a scheduler plans the rest as a smaller shop."""

import copy
from collections.abc import Callable

import numpy as np

from forestep._core import jobshop as core
from forestep.errors import ForestepError
from forestep.jobshop.model.arrays import Flags
from forestep.jobshop.model.history import SAME, History
from forestep.jobshop.model.plan import Plan
from forestep.jobshop.model.shop import Shop
from forestep.jobshop.solve.past import history_at, regular_time
from forestep.jobshop.solve.run import Previous
from forestep.jobshop.solve.running_shop import Running

Solve = Callable[[Shop, Previous], Plan]
_EXTENSIONS = 4
_ROUNDING = 1e-3  # More than a saved plan loses of a time.


def within_horizon(shop: Shop, make: Callable[[Shop], Plan]) -> Plan:
    """A plan, made again on longer calendars for as long as it runs past their end."""
    for _ in range(_EXTENSIONS):
        plan = make(shop)
        if plan.interrupted or not plan.shop.horizon < plan.makespan < np.inf:
            return plan
        if (shop := plan.shop.until(2 * plan.makespan)) is plan.shop:
            return plan
    raise ForestepError(
        f"{shop.name}: {plan.shop.label(int(plan.end.argmax()))} cannot end by "
        f"{shop.clock.text(plan.shop.horizon)}. Does a holiday or a closed period end far too late?"
    )


def _stopped(running: Running, now: float, until: float = np.inf) -> Flags:
    """The operations that a machine or worker holds up from now on, by being down in regular hours."""
    shop, span = running.shop, (running.start.clip(now), running.end.clip(max=until))
    where = running.machine.clip(0), running.worker
    return np.asarray(
        regular_time(shop).between(*where, *span) > shop.open_time.between(*where, *span) + SAME
    )


def _interrupted(new: Running, old: Running, stayed: Flags, waiting: Flags) -> bool:
    """Whether running work that stays in its place has been put aside for other work."""
    for operation in np.flatnonzero(stayed):
        rivals = new.machine == new.machine[operation]
        rivals |= (new.worker == new.worker[operation]) & (new.worker >= 0)
        first = (new.start[rivals & waiting] < old.end[operation] - SAME).sum() <= 1
        if not first or abs(new.end[operation] - old.end[operation]) > SAME:
            return True
    return False


def _frozen(part: Running, until: float, now: float) -> Flags:
    """The operations that were to start by `until`, and still can as planned, if later."""
    shop = part.shop
    option = shop.chosen(part.machine, part.worker)
    room = shop.open_time.between(part.machine.clip(0), part.worker, part.start, part.end)
    hit = _stopped(part, now) & (room < shop.option_duration[option] - _ROUNDING)
    frozen = (option >= 0) & (part.start < until) & ~hit
    frozen &= np.isnan(shop.pinned_start) | (abs(shop.pinned_start - part.start) <= SAME)
    later, earlier = shop.arcs.T
    while (thawed := frozen[later] & ~frozen[earlier]).any():
        frozen[later[thawed]] = False
    return frozen


def _plan_rest(part: Running, now: float, freeze: float, solve: Solve) -> Plan:
    """`part` holds the work that is left, and its old plan."""
    frozen = _frozen(part, now + freeze, now) if freeze else np.zeros(part.shop.operations, bool)
    if not frozen.any():
        return solve(part.shop, part.previous(~frozen))
    near = part.shop.select(frozen)
    old = Plan(
        near,
        *(own[frozen] for own in (part.machine, part.start.clip(0), part.end.clip(0), part.worker)),
    )
    whole = Running(part.shop)
    whole.adopt(frozen, Plan.from_core(near, core.shift_right(near.core, old.to_core())))
    if frozen.all():
        return whole.plan()
    rest = solve(whole.remaining(~frozen, now, frozen), part.previous(~frozen))
    whole.adopt(~frozen, rest)
    return whole.plan(rest.interrupted)


def _with_past(before: Running, history: History) -> Running:
    """The old plan with the real past in it, and running work ending where it will if it stays."""
    running, begun = Running(before.shop), history.begun
    touched, going = history.machine >= 0, begun & ~history.done
    running.machine = np.where(touched, history.machine, before.machine)
    running.worker = np.where(touched, history.worker, before.worker)
    running.start = np.where(begun, history.start, before.start)
    running.end = np.where(begun, history.end, before.end)
    where = history.machine[going], history.worker[going]
    running.end[going] = before.shop.open_time.finish(
        *where, np.full(going.sum(), history.now), history.remaining[going]
    )
    return running


def _bound(plan: Plan, part: Plan, waiting: Flags) -> float | None:
    """The rest's bound, and what the past has made certain."""
    shop = plan.shop
    if part.bound is None or shop.objective == "makespan":
        return part.bound and max(part.bound, float(plan.end[~waiting].max(initial=0)))
    over = np.bincount(shop.order_of, waiting) == 0
    return part.bound + float((shop.weight * plan.lateness)[over].sum())


def _continued(before: Running, now: float, solve: Solve, freeze: float) -> Plan:
    shop = before.shop
    history, notes = history_at(now, before)
    old = _with_past(before, history)
    # Running work may leave a machine or a worker that is down, if it has anywhere to go.
    movable = history.begun & ~history.done & (np.diff(shop.first_option) > 1)
    if movable.any():
        is_news = (old.end > before.end + _ROUNDING) | _stopped(old, now, now + _ROUNDING)
        movable &= _stopped(old, now) & is_news
    while True:
        new, waiting = _with_past(before, history), ~history.begun | movable
        if not waiting.any():
            plan = new.plan(history=history)
            break
        part = old.part(waiting, old.remaining(waiting, now, ~waiting, history))
        new.adopt(waiting, rest := _plan_rest(part, now, freeze, solve))
        stayed = movable & (new.machine == old.machine) & (new.worker == old.worker)
        if not _interrupted(new, old, stayed, waiting):
            new.start[stayed] = old.start[stayed]
            plan = new.plan(rest.interrupted, history)
            plan.bound, plan.by_rule = _bound(plan, rest, waiting), rest.by_rule
            break
        movable &= ~stayed  # It is not broken off for nothing: the rest is planned around it.
    plan.assumptions = notes
    return plan


def continued(before: Running, now: float, solve: Solve, freeze: float = 0.0) -> Plan:
    """An unchecked plan of the whole shop, with its history. The next `freeze` of the old plan stays."""

    def make(shop: Shop) -> Plan:
        old = copy.copy(before)
        old.shop = shop
        return _continued(old, now, solve, freeze)

    shop = before.shop
    return within_horizon(shop.until(shop.horizon + now) if now > shop.horizon / 4 else shop, make)
