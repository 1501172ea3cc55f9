"""The schedulers that search: `search` and `ga`."""

import time
from collections.abc import Callable
from dataclasses import replace

from forestep import registry
from forestep.jobshop import Plan, Previous, Run, Scheduler, Shop
from forestep.jobshop.dispatch.rules import USUAL_RULE, by_rule
from forestep.jobshop.solve.optimise import SEARCH_SECONDS, evolve, search
from forestep.jobshop.solve.scheduler import replan_at_releases

_LARGE = 1_000
_SECONDS_PER_OPTION = 3e-5  # A few times what dqn takes, so that most of the time is left.


def _wants_dqn(shop: Shop, run: Run) -> bool:
    """In a large shop the start matters, and on tardiness dqn is the best dispatcher."""
    return (
        shop.objective == "tardiness"
        and run.previous is None
        and shop.operations >= _LARGE
        and len(shop.option_machine) * _SECONDS_PER_OPTION <= run.limit
        and "dqn" in registry.installed().names("scheduler")
    )


def _finish(run: Run) -> Callable[[Shop], Plan] | None:
    """Online, what keeps a limit that the user set when there are too many releases to replan at."""
    if run.seconds is None:
        return None
    return lambda rest: by_rule(rest, USUAL_RULE[rest.objective], online=True)


class Search(Scheduler):
    """Local search on all cores, until its time is up or nothing is left to gain."""

    iterations: int | None = None
    """A budget in place of seconds, with which a seed always gives the same plan."""

    def plan(self, shop: Shop, run: Run) -> Plan:
        if _wants_dqn(shop, limited := self._limited(run)):
            began, seconds = time.monotonic(), limited.seconds
            first = registry.create("scheduler", "dqn").plan(shop, Run(seconds and seconds / 2))
            left = seconds and max(seconds - (time.monotonic() - began), 0)
            start = Previous(first.machine, first.start, worker=first.worker)
            run = replace(run, seconds=left, previous=start)
        return search(shop, run, self.iterations)

    def plan_online(self, shop: Shop, run: Run) -> Plan:
        return replan_at_releases(self, shop, self._limited(run), _finish(run))

    def _limited(self, run: Run) -> Run:
        unlimited = run.seconds is None and self.iterations is None
        return replace(run, seconds=SEARCH_SECONDS) if unlimited else run


class Genetic(Scheduler):
    """A genetic algorithm on the gap-filling decoder."""

    generations: int = 1000
    population: int = 200
    crossover: float = 0.8
    """The chance that a child has two parents."""
    mutation: float = 0.5
    """The chance that such a child is also mutated; any other always is."""

    def plan(self, shop: Shop, run: Run) -> Plan:
        return evolve(shop, run, self.generations, self.population, self.crossover, self.mutation)

    def plan_online(self, shop: Shop, run: Run) -> Plan:
        return replan_at_releases(self, shop, run, _finish(run))
