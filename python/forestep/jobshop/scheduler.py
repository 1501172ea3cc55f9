"""The base class of scheduler plugins, and the function that runs one."""

import inspect
import time
from dataclasses import replace

import numpy as np

from forestep import registry
from forestep.errors import PluginError, blame
from forestep.jobshop.checker import require_valid
from forestep.jobshop.plan import Plan
from forestep.jobshop.run import Progress, Run
from forestep.jobshop.running import Running
from forestep.jobshop.shop import Shop
from forestep.params import Configurable

# Handing a plan back and checking it counts towards the time limit.
_CHECK_SECONDS_PER_OPERATION = 1e-5


class Scheduler(Configurable):
    """Turns a shop into a plan. Annotated attributes are its parameters."""

    def plan(self, shop: Shop, run: Run) -> Plan:
        """Plan the whole shop, with every order known from the start."""
        raise NotImplementedError(f"{type(self).__name__} must define plan(shop, run)")

    def plan_online(self, shop: Shop, run: Run) -> Plan:
        """Plan with each order unknown until its release.

        By default `plan` replans at every release, on a shop of the released work that has not
        started. The calls share `run.seconds`.
        """
        running, interrupted = Running(shop), False
        releases = np.unique(shop.release).tolist()
        deadline = None if run.seconds is None else time.monotonic() + run.seconds
        for done, now in enumerate(releases):
            known = (shop.release[shop.order_of] <= now) & ~running.started(now)
            part = running.remaining(known, now)
            seconds = 0.0 if interrupted else None
            if deadline is not None and not interrupted:
                seconds = max(deadline - time.monotonic(), 0) / (len(releases) - done)
            previous = running.previous(known, None) if done else None
            plan = _own(
                self.plan(part, replace(run, seconds=seconds, previous=previous, progress=None)),
                part,
                self,
            )
            running.adopt(known, plan)
            interrupted |= plan.interrupted
            if run.progress:
                run.progress(done + 1, len(releases))
        return running.plan(interrupted)


def _own(plan: object, shop: Shop, scheduler: Scheduler) -> Plan:
    if not isinstance(plan, Plan) or plan.shop is not shop:
        raise PluginError(
            f"{type(scheduler).__name__} must return a Plan of the shop that it was given."
        )
    return plan


def call(
    agent: str | Scheduler, shop: Shop, run: Run, online: bool = False, began: float | None = None
) -> Plan:
    """The unchecked plan of a scheduler or its name, with time left over to check it.

    The time limit counts from `began`, on the monotonic clock, or else from now.
    """
    began = began or time.monotonic()
    scheduler: Scheduler = registry.create("scheduler", agent) if isinstance(agent, str) else agent
    if run.seconds is not None:
        spent = time.monotonic() - began + _CHECK_SECONDS_PER_OPERATION * shop.operations
        run = replace(run, seconds=max(run.seconds - spent, run.seconds / 2))
    method = scheduler.plan_online if online else scheduler.plan
    with blame(type(scheduler).__name__, inspect.getfile(scheduler.plan)):
        return _own(method(shop, run), shop, scheduler)


def schedule(
    shop: Shop,
    agent: str | Scheduler = "search",
    *,
    seconds: float | None = None,
    online: bool = False,
    seed: int = 0,
    workers: int | None = None,
    progress: Progress | None = None,
) -> Plan:
    """Plan a shop with a scheduler or its name. The plan has passed the checker."""
    plan = call(agent, shop, Run(seconds, seed, workers, None, progress), online)
    return require_valid(plan, "The scheduler's plan")
