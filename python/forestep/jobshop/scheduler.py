"""The base class of scheduler plugins, and the function that runs one."""

import inspect
import math
from collections.abc import Callable
from dataclasses import dataclass

from forestep import registry
from forestep.errors import ForestepError, PluginError, blame
from forestep.jobshop.checker import require_valid
from forestep.jobshop.plan import Plan
from forestep.jobshop.shop import Shop
from forestep.params import Configurable


@dataclass(frozen=True)
class Run:
    """What one call of a scheduler may use."""

    seconds: float | None = None
    """The time limit; None leaves it to the scheduler."""
    seed: int = 0
    workers: int | None = None
    """Threads; None is every core."""
    start: Plan | None = None
    """A valid plan to improve on, which a scheduler may ignore."""
    progress: Callable[[float, float], None] | None = None

    def __post_init__(self) -> None:
        if self.seconds is not None and not 0 <= self.seconds < math.inf:
            raise ForestepError(f"seconds must be 0 or more, not {self.seconds}.")
        if not 0 <= self.seed < 2**63:
            raise ForestepError(f"seed must be from 0 to 2**63 - 1, not {self.seed}.")
        if self.workers is not None and not 1 <= self.workers <= 1024:
            raise ForestepError(f"workers must be from 1 to 1024, not {self.workers}.")


class Scheduler(Configurable):
    """Turns a shop into a plan. Annotated attributes are its parameters."""

    def plan(self, shop: Shop, run: Run) -> Plan:
        """Plan the whole shop, with every order known from the start."""
        raise NotImplementedError

    def plan_online(self, shop: Shop, run: Run) -> Plan:
        """Plan with each order unknown until its release."""
        raise NotImplementedError


def schedule(
    shop: Shop,
    agent: str | Scheduler = "search",
    *,
    seconds: float | None = None,
    online: bool = False,
    seed: int = 0,
    workers: int | None = None,
    progress: Callable[[float, float], None] | None = None,
) -> Plan:
    """Plan a shop with a scheduler or its name. The plan has passed the checker."""
    run = Run(seconds, seed, workers, None, progress)
    scheduler = registry.create("scheduler", agent) if isinstance(agent, str) else agent
    name = type(scheduler).__name__
    method = scheduler.plan_online if online else scheduler.plan
    with blame(name, inspect.getsourcefile(scheduler.plan)):
        plan = method(shop, run)
    if not isinstance(plan, Plan) or plan.shop is not shop:
        raise PluginError(f"{name} must return a Plan of the shop that it was given.")
    return require_valid(plan, f"The plan of {name}")
