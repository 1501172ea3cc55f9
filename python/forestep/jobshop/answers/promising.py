"""When new orders can be promised, without making any other order late, or later than it is."""

from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

import numpy as np

from forestep._core import jobshop as core
from forestep.errors import ForestepError
from forestep.jobshop.model.arrays import Flags
from forestep.jobshop.model.plan import Plan
from forestep.jobshop.model.shop import Shop
from forestep.jobshop.solve.continuation import continued
from forestep.jobshop.solve.optimise import search
from forestep.jobshop.solve.replanning import Replan, old_plan, priced
from forestep.jobshop.solve.run import Previous, Run
from forestep.jobshop.solve.running_shop import Running
from forestep.jobshop.solve.scheduler import Agent, call, checked, time_now
from forestep.time import When

_NO_MOVES = 1e12


@dataclass(frozen=True)
class Promise:
    """The soonest ends that were found for the new orders, and the replan that keeps them."""

    replan: Replan

    @property
    def ends(self) -> dict[str, datetime | float]:
        """By each new order's name: a date-time where the shop has them, and otherwise a number."""
        plan, shop = self.replan.plan, self.replan.plan.shop
        return {
            shop.order_names[at]: shop.clock.moment(float(plan.completion[at]))
            for at in self.replan.new_orders
        }

    def __str__(self) -> str:
        plan, shop, lines = self.replan.plan, self.replan.plan.shop, []
        for order in self.replan.new_orders:
            line = f"{shop.order_names[order]} can be promised for {shop.clock.text(plan.completion[order])}"
            if np.isfinite(shop.due[order]):
                late = plan.lateness[order]
                line += f", {shop.clock.length_text(late)} after" if late else ", which meets"
                line += f" its due time of {shop.clock.due_text(shop.due[order])}"
            lines.append(f"{line}.")
        return "\n".join(lines)


def _as_it_stands(rest: Shop, previous: Previous, old: Flags) -> Plan:
    """The old orders' plan today: delayed where it must be, and with no move that is not forced."""
    shop, machine, start = rest.select(old), previous.machine[old], previous.start[old].clip(0)
    worker = (
        np.full(len(machine), -1, np.int32) if previous.worker is None else previous.worker[old]
    )
    if (shop.chosen(machine, worker) < 0).any():
        return search(shop, Run(previous=Previous(machine, start, _NO_MOVES, worker)), iterations=0)
    return Plan.from_core(
        shop, core.shift_right(shop.core, core.Plan(machine, start, start, worker))
    )


def _fit_in(rest: Shop, previous: Previous, new: Flags, now: float, agent: Agent, run: Run) -> Plan:
    """A plan of the work that is left, in which the `new` orders end soon and harm no other."""
    old = ~new[rest.order_of]
    hurried = rest.replace(
        due=np.where(new, now, np.inf),
        weight=np.where(new & (rest.weight > 0), rest.weight, 1),
        rush=False,
        objective="tardiness",
    )
    if not old.any():
        return call(agent, hurried, run)
    standing = Running(hurried)
    standing.adopt(old, _as_it_stands(rest, previous, old))
    limit = np.where(
        new, np.inf, np.maximum(np.minimum(rest.due, rest.deadline), standing.completion)
    )
    guarded, everything = hurried.replace(deadline=limit), np.ones(rest.operations, bool)
    plan = call(agent, guarded, replace(run, previous=priced(standing.previous(everything), None)))
    if len(plan.missed_deadlines):
        # Behind all other work the new orders harm nothing, so a search from there stays harmless.
        standing.adopt(~old, search(standing.remaining(~old, now, old), Run(), iterations=0))
        plan = call(agent, guarded, replace(run, previous=standing.previous(everything)))
    return standing.plan() if len(plan.missed_deadlines) else plan


def promise(
    shop: Shop,
    plan: Any,
    now: float | When,
    agent: Agent = "search",
    *,
    seconds: float | None = None,
    seed: int = 0,
    workers: int | None = None,
) -> Promise:
    """The soonest ends for the orders that `shop` has and `plan` has not.

    Other orders may move and use up their slack. None that is on time turns late, and none that is
    late gets later. The arguments are those of `reschedule`.
    """
    before = old_plan(plan, shop)
    moment = time_now(now, shop, before)
    new = np.isinf(before.completion)
    if not new.any():
        raise ForestepError(
            "The plan has every order of the shop already. Add the new order to the shop first."
        )
    if (new[shop.needs[:, 1]] & ~new[shop.needs[:, 0]]).any():
        raise ForestepError(
            "A planned order needs a new one, so it may have to wait. Use reschedule."
        )
    names = {shop.order_names[order] for order in np.flatnonzero(new)}

    def solve(rest: Shop, previous: Previous) -> Plan:
        marked = np.array([name in names for name in rest.order_names])
        found = _fit_in(rest, previous, marked, moment, agent, Run(seconds, seed, workers))
        return Plan(
            rest, found.machine, found.start, found.end, found.worker, interrupted=found.interrupted
        )

    return Promise(Replan(checked(continued(before, moment, solve), agent), before, moment))
