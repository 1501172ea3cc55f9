"""The schedulers that search: `search` and `ga`."""

import math
import time
from dataclasses import replace

from forestep import registry
from forestep.jobshop import Plan, Previous, Run, Scheduler, Shop
from forestep.jobshop.optimise import SEARCH_SECONDS, evolve, search

_LARGE = 1_000
_SECONDS_PER_OPTION = 3e-5  # A few times what dqn takes, so that most of the time is left.


class Search(Scheduler):
    """Local search with path relinking, on all cores, until its time is up or it proves the plan."""

    iterations: int | None = None
    """A budget in place of seconds, with which a seed always gives the same plan."""

    def plan(self, shop: Shop, run: Run) -> Plan:
        if self._wants_dqn(shop, run):
            began = time.monotonic()
            first = registry.create("scheduler", "dqn").plan(shop, Run(workers=run.workers))
            seconds = (
                SEARCH_SECONDS if run.seconds is None and self.iterations is None else run.seconds
            )
            left = seconds and max(seconds - (time.monotonic() - began), 0)
            run = replace(run, seconds=left, previous=Previous(first.machine, first.start))
        return search(shop, run, self.iterations)

    def _wants_dqn(self, shop: Shop, run: Run) -> bool:
        """In a large shop the start matters, and on tardiness dqn is the best dispatcher."""
        seconds = (
            run.seconds
            if run.seconds is not None
            else math.inf
            if self.iterations
            else SEARCH_SECONDS
        )
        return (
            shop.objective == "tardiness"
            and run.previous is None
            and shop.operations >= _LARGE
            and len(shop.option_machine) * _SECONDS_PER_OPTION <= seconds
            and "dqn" in registry.installed().names("scheduler")
        )

    def plan_online(self, shop: Shop, run: Run) -> Plan:
        if run.seconds is None and self.iterations is None:
            run = replace(run, seconds=SEARCH_SECONDS)
        return super().plan_online(shop, run)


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
