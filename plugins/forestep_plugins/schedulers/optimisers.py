"""The schedulers that search: `search` and `ga`."""

from dataclasses import replace

from forestep.jobshop import Plan, Run, Scheduler, Shop
from forestep.jobshop.optimise import SEARCH_SECONDS, evolve, search


class Search(Scheduler):
    """Local search with path relinking, on all cores, until its time is up or it proves the plan."""

    iterations: int | None = None
    """A budget in place of seconds, with which a seed always gives the same plan."""

    def plan(self, shop: Shop, run: Run) -> Plan:
        return search(shop, run, self.iterations)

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
