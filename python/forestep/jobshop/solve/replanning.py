"""Replanning a running shop after feedback from the floor, new orders or downtime."""

import functools
import math
import time
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from forestep._core import jobshop as core
from forestep.errors import ForestepError
from forestep.jobshop.model.arrays import Flags, Indices
from forestep.jobshop.model.history import SAME
from forestep.jobshop.model.plan import Plan
from forestep.jobshop.model.shop import Shop
from forestep.jobshop.solve.continuation import continued
from forestep.jobshop.solve.run import Previous, Progress, Run
from forestep.jobshop.solve.running_shop import Move, Running
from forestep.jobshop.solve.scheduler import Agent, call, checked, require_shop, time_now
from forestep.time import When


@dataclass(frozen=True)
class Replan:
    """A new plan beside the one that it replaces. The arrays number operations or orders."""

    plan: Plan
    before: Running
    now: float

    @property
    def started(self) -> Flags:
        """By operation: whether it had begun, and so stayed."""
        return self.plan.started

    @property
    def waiting(self) -> Flags:
        """By operation: whether the old plan had it, and it was still free to move."""
        return np.asarray((self.before.machine >= 0) & ~self.started)

    @functools.cached_property
    def moved(self) -> Indices:
        """The operations that have another machine or worker, or another place in their queue."""
        return self.before.moved(self.plan)

    @property
    def retimed(self) -> Indices:
        """The operations that have not moved, but start sooner or later."""
        shifted = self.waiting & (abs(self.before.start - self.plan.start) > 100 * SAME)
        return np.setdiff1d(np.flatnonzero(shifted), self.moved)

    def moves(self) -> list[Move]:
        """The moved operations, the soonest first."""
        return self.before.moves(self.plan, self.moved)

    @property
    def new_orders(self) -> Indices:
        """The orders that the old plan did not have."""
        return np.flatnonzero(np.isinf(self.before.completion))

    @property
    def turned_late(self) -> Indices:
        """The orders that are late and were not before, new ones included."""
        was_late = self.before.completion > self.plan.shop.due + SAME
        return np.flatnonzero((self.plan.lateness > 0) & ~was_late)

    @property
    def notes(self) -> list[str]:
        """The plan's notes, and how the shop differs from the old plan's."""
        shop, old, notes = self.plan.shop, self.before, list(self.plan.notes)
        if old.dropped:
            order, operation = old.dropped[0]
            notes.append(
                f"{len(old.dropped):,} operation(s) of the old plan have left the shop, as done or cancelled, "
                f"such as operation {operation} of order {order}. An order that came with --add needs it again."
            )
        added = np.flatnonzero((old.machine < 0) & np.isfinite(old.completion)[shop.order_of])
        if len(added):
            notes.append(
                f"{len(added):,} operation(s) are new in their orders, such as {shop.label(added[0])}."
            )
        lapsed = np.flatnonzero(~self.started & (shop.pinned_start < self.now))
        return notes + [
            f"The pinned start of {shop.label(at)} has passed, so it is free." for at in lapsed[:10]
        ]

    def __repr__(self) -> str:
        shop = self.plan.shop
        return (
            f"<Replan of {shop.name} at {shop.clock.text(self.now)}: {shop.objective} "
            f"{self.plan.value:.12g}, {len(self.moved)} moved, {len(self.turned_late)} turned late>"
        )


def old_plan(plan: Any, shop: Shop) -> Running:
    """A `Plan`, a file or a frame, on a shop that may have changed since."""
    if isinstance(plan, Plan):
        return Running.carried_over(plan, require_shop(shop))
    from forestep.jobshop.io.sheets import plans

    return plans.read_old_plan(plans.plan_table(plan), require_shop(shop))


def priced(previous: Previous, change_cost: float | None) -> Previous:
    """The old plan with the price of a move: `change_cost`, or by default a share of the objective."""
    if change_cost is None:
        return replace(previous, change_cost=0.0, change_share=core.CHANGE_SHARE)
    return replace(previous, change_cost=change_cost)


def reschedule(
    shop: Shop,
    plan: Any,
    now: float | When,
    agent: Agent = "search",
    *,
    seconds: float | None = None,
    change_cost: float | None = None,
    freeze: float = 0.0,
    seed: int = 0,
    workers: int | None = None,
    progress: Progress | None = None,
) -> Replan:
    """Keep the past, and plan the rest of the shop anew, with few moves.

    Parameters
    ----------
    shop
        The shop as it is now: with new orders and without cancelled ones, with all closed periods,
        and with what the floor has reported, as `read_shop(..., progress=table)` gives it.
    plan
        The old plan: a `Plan`, a file or a frame. Where the floor is silent, what it started before
        `now` is taken to have run as planned.
    now
        A number, or a date-time where the shop has them.
    change_cost
        How much of the objective it is worth to leave one operation in its place. By default that is
        a small share of the objective. At 0, few moves only decide between equal plans.
    freeze
        What the old plan starts within this time from now keeps its machine, its worker and its turn.
    progress
        Called with the work done and the total, as the search goes on.
    """
    began = time.monotonic()
    if not (0 <= (change_cost or 0) < math.inf and 0 <= freeze < math.inf):
        raise ForestepError("change_cost and freeze must not be negative.")
    before = old_plan(plan, shop)
    moment = time_now(now, shop, before)

    def solve(rest: Shop, previous: Previous) -> Plan:
        run = Run(seconds, seed, workers, priced(previous, change_cost), progress)
        return call(agent, rest, run, began=began)

    return Replan(checked(continued(before, moment, solve, freeze), agent), before, moment)
