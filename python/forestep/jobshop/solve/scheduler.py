"""The base class of scheduler plugins, and the function that runs one."""

import inspect
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import ClassVar

import numpy as np

from forestep import registry
from forestep._core import jobshop as core
from forestep.errors import ForestepError, PluginError, blame
from forestep.jobshop.checker import Rule, check_plan, refusal
from forestep.jobshop.model.arrays import Floats
from forestep.jobshop.model.plan import Plan
from forestep.jobshop.model.shop import Feature, Shop
from forestep.jobshop.solve.continuation import continued, within_horizon
from forestep.jobshop.solve.run import Progress, Run
from forestep.jobshop.solve.running_shop import Running
from forestep.params import Configurable
from forestep.time import When

# Handing a plan back and checking it count towards the time limit.
_SECONDS_PER_OPERATION, _SECONDS_PER_PERIOD = 1.5e-6, 6e-7
# Online, a replan sifts only the work of so many releases, and not that of the whole shop.
_RELEASES_PER_WINDOW = 256
_FEATURE_OF: dict[Rule, Feature] = {
    "order": Feature.ASSEMBLIES,
    "wait": Feature.WAITS,
    "earliest": Feature.EARLIEST_STARTS,
    "worker": Feature.WORKERS,
    "pause": Feature.UNBROKEN_WORK,
    "pin": Feature.PINS,
}


class Scheduler(Configurable):
    """Turns a shop into a plan. Annotated attributes are its parameters."""

    cannot_plan: ClassVar[tuple[Feature, ...]] = ()
    """A shop that has one of these is refused by its name, before `plan` is called."""

    def plan(self, shop: Shop, run: Run) -> Plan:
        """Plan the whole shop, with every order known from the start."""
        raise NotImplementedError(f"{type(self).__name__} must define plan(shop, run)")

    def plan_online(self, shop: Shop, run: Run) -> Plan:
        """Plan with each order unknown until its release.

        By default `plan` replans at every release, on a shop of the released work that has not
        started. The calls share `run.seconds`.
        """
        return replan_at_releases(self, shop, run)


Agent = str | Scheduler | type[Scheduler]


def _known_at(shop: Shop) -> Floats:
    """When each order can first be planned: once it and all that it needs are released."""
    known, (order, needed) = shop.release.copy(), shop.needs.T
    while (known[needed] > known[order]).any():
        np.maximum.at(known, order, known[needed])
    return known


def replan_at_releases(
    scheduler: Scheduler, shop: Shop, run: Run, finish: Callable[[Shop], Plan] | None = None
) -> Plan:
    """An online plan. If `run.seconds` are spent early, `finish` plans all the rest, online."""
    whole, interrupted = Running(shop), False
    if Feature.PINS in shop.features:
        raise ForestepError(
            "Online, no time can be kept free for an unknown order, so pinned starts cannot be planned."
        )
    release = _known_at(shop)[shop.order_of]
    releases = np.unique(release).tolist()
    deadline = time.monotonic() + run.limit
    for first in range(0, len(releases), _RELEASES_PER_WINDOW):
        moments = releases[first : first + _RELEASES_PER_WINDOW]
        inside = ~whole.started(moments[0]) & (release <= moments[-1])
        window = whole.part(inside, whole.remaining(inside, moments[0]))
        arrival = release[inside]
        for done, now in enumerate(moments, first):
            left = deadline - time.monotonic()
            if finish and (interrupted or left <= 0):
                whole.adopt(inside, window.plan())
                waiting = ~whole.started(now)
                whole.adopt(waiting, finish(whole.remaining(waiting, now)))
                plan = whole.plan(interrupted)
                plan.by_rule = int(waiting.sum())
                return plan
            known = ~window.started(now) & (arrival <= now)
            part = window.remaining(known, now)
            share = None if run.seconds is None else max(left, 0) / (len(releases) - done)
            previous = window.previous(known) if done else None
            own = Run(0.0 if interrupted else share, run.seed, run.workers, previous)
            plan = _own(scheduler.plan(part, own), part, scheduler)
            window.adopt(known, plan)
            interrupted |= plan.interrupted
            if run.progress:
                run.progress(done + 1, len(releases))
        whole.adopt(inside, window.plan())
    return whole.plan(interrupted)


def require_shop(shop: object) -> Shop:
    """The shop itself, or an error for what is none."""
    if not isinstance(shop, Shop):
        raise ForestepError(
            f"A shop must be a Shop, not {type(shop).__name__}. read_shop reads one from a file."
        )
    return shop


def require_one_objective(shops: Sequence[Shop]) -> None:
    """Refuse shops whose values cannot be averaged."""
    for shop in map(require_shop, shops):
        if shop.objective != shops[0].objective:
            raise ForestepError(
                f"The shops need one objective, but {shops[0].name} has {shops[0].objective} and "
                f"{shop.name} has {shop.objective}. Take each kind alone, or pass --objective makespan."
            )


def _own(plan: object, shop: Shop, scheduler: Scheduler) -> Plan:
    if not isinstance(plan, Plan) or plan.shop is not shop:
        raise PluginError(
            f"{type(scheduler).__name__} must return a Plan of the shop that it was given."
        )
    return plan


def call(
    agent: Agent, shop: Shop, run: Run, online: bool = False, began: float | None = None
) -> Plan:
    """The unchecked plan of a scheduler or its name, with time left over to check it.

    The time limit counts from `began`, on the monotonic clock, or else from now.
    """
    began = began or time.monotonic()
    scheduler: Scheduler = registry.instance("scheduler", agent)
    if refused := [own for own in scheduler.cannot_plan if own in shop.features]:
        raise ForestepError(
            f"{type(scheduler).__name__} cannot plan {' or '.join(refused)}, which {shop.name} has. "
            "The scheduler search can."
        )
    if run.seconds is not None:
        spent = time.monotonic() - began
        spent += _SECONDS_PER_OPERATION * shop.operations + _SECONDS_PER_PERIOD * len(shop.closed)
        run = replace(run, seconds=max(run.seconds - spent, run.seconds / 4))
    method = scheduler.plan_online if online else scheduler.plan
    with blame(type(scheduler).__name__, inspect.getfile(scheduler.plan)):
        return _own(method(shop, run), shop, scheduler)


def checked(plan: Plan, agent: Agent) -> Plan:
    """A scheduler's plan if it is valid. Otherwise an error names what was not honoured."""
    if not (faults := check_plan(plan)):
        return plan
    name = agent if isinstance(agent, str) else getattr(agent, "__name__", type(agent).__name__)
    broken = {_FEATURE_OF.get(fault.rule) for fault in faults}
    if all(fault.rule == "pin" for fault in faults):
        raise refusal(
            f"{name} found no plan that keeps the pinned starts. Move or remove these pins:", faults
        )
    if ignored := [feature for feature in plan.shop.features if feature in broken]:
        raise refusal(
            f"The plan of {name} is not valid, as it does not honour {' or '.join(ignored)}:",
            faults,
        )
    raise refusal("The scheduler's plan is not valid:", faults)


def time_now(now: float | When, shop: Shop, old: Running | None = None) -> float:
    """The moment of a replan as a number. A date-time before the shop's start is that start."""
    moment = shop.clock.time(now, "now")
    if old and shop.clock.origin and (old.started(0) & ~old.started(moment)).any():
        raise ForestepError(
            "The old plan has work between now and the shop's start. Read the shop with start=now."
        )
    moment = max(moment, 0.0) if shop.clock.origin else moment
    if not 0 <= moment <= core.MAX_TIME:
        raise ForestepError(f"now must not be negative, nor past {core.MAX_TIME:g}.")
    return moment


def schedule(
    shop: Shop,
    agent: Agent = "search",
    *,
    seconds: float | None = None,
    online: bool = False,
    now: float | When | None = None,
    seed: int = 0,
    workers: int | None = None,
    progress: Progress | None = None,
) -> Plan:
    """Plan a shop with a scheduler or its name. The plan has passed the checker.

    Parameters
    ----------
    seconds
        The time limit. By default `search` takes a second.
    online
        Keep each order unknown until its release.
    now
        Nothing is planned before this time. In a shop with reported progress, it is by default the
        last moment that was reported.
    progress
        Called with the work done and the total, as the scheduler goes on.
    """
    run, shop = Run(seconds, seed, workers, None, progress), require_shop(shop)
    if now is None and shop.feedback is None:
        return checked(within_horizon(shop, lambda own: call(agent, own, run, online)), agent)
    moment = shop.feedback.latest if now is None and shop.feedback else time_now(now or 0, shop)
    return checked(
        continued(Running(shop), moment, lambda rest, _: call(agent, rest, run, online)), agent
    )
