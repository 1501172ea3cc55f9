"""The C++ optimisers, and the decoder on which plugins can build their own."""

import math

import numpy as np
from numpy.typing import ArrayLike

from forestep._core import jobshop as core
from forestep.errors import require_within
from forestep.jobshop.model.arrays import Floats, Ints, frozen
from forestep.jobshop.model.plan import Plan
from forestep.jobshop.model.shop import Shop
from forestep.jobshop.solve.run import Run

SEARCH_SECONDS = 1.0
_REPLAN_SECONDS = 0.3  # So that the whole command answers within a second.


def _indices(name: str, values: ArrayLike) -> Ints:
    if isinstance(values, np.ndarray) and values.dtype == np.int32:
        return np.ascontiguousarray(values)
    return frozen(name, values, np.int32)


def _limits(run: Run, seconds: float, iterations: float) -> core.Limits:
    return core.Limits(
        seconds=seconds,
        iterations=iterations,
        seed=run.seed,
        threads=run.threads,
        progress=run.progress,
    )


def _previous(run: Run) -> core.Previous | None:
    if (old := run.previous) is None:
        return None
    matters, cost = old.change_cost is not None, old.change_cost or 0.0
    return core.Previous(old.machine, old.start, old.worker, matters, cost, old.change_share)


def _plan(shop: Shop, found: core.Outcome) -> Plan:
    return Plan.from_core(shop, found.plan, bound=found.bound, interrupted=found.interrupted)


def goals(plan: Plan) -> core.Goals:
    """A key that sorts plans by the order of goals: pins, deadlines, the objective and so on."""
    return core.goals(plan.shop.core, plan.to_core())


def decode(
    shop: Shop, sequence: ArrayLike, machine: ArrayLike, worker: ArrayLike | None = None
) -> Plan:
    """The plan that books operations in turn, each into the first gap that it fits.

    The n-th time that `sequence` names an order stands for that order's n-th operation. `machine`
    has each operation's machine, in the shop's own numbering of operations. Without `worker`, an
    operation gets the worker who finishes it first.
    """
    genes = _indices("sequence", sequence), _indices("machine", machine)
    workers = None if worker is None else _indices("worker", worker)
    return Plan.from_core(shop, core.decode(shop.core, *genes, workers))


def decode_values(
    shop: Shop, sequences: ArrayLike, machines: ArrayLike, workers: int | None = None
) -> Floats:
    """The objective of `decode` for every row, computed on threads."""
    rows = _indices("sequences", sequences), _indices("machines", machines)
    return core.decode_values(shop.core, *rows, Run(workers=workers).threads)


def search(shop: Shop, run: Run, iterations: int | None = None) -> Plan:
    """The best plan that local search finds in `run.seconds`, or `iterations`, or else a second.

    With `iterations`, a seed gives the same plan whatever the number of workers.
    """
    require_within(0, 10**15, iterations=iterations)
    is_replan = run.previous is not None and run.previous.change_cost is not None
    seconds = _REPLAN_SECONDS if is_replan else SEARCH_SECONDS
    if iterations is not None or run.seconds is not None:
        seconds = run.limit
    limits = _limits(run, seconds, math.inf if iterations is None else iterations)
    found = core.search(shop.core, limits, _previous(run))
    return _plan(shop, found)


def evolve(
    shop: Shop, run: Run, generations: int, population: int, crossover: float, mutation: float
) -> Plan:
    """The best plan of a genetic algorithm on the decoder. `run.seconds` may end it sooner."""
    require_within(0, 10**9, generations=generations)
    require_within(2, 10**6, population=population)
    require_within(0, 1, crossover=crossover, mutation=mutation)
    found = core.evolve(
        shop.core,
        _limits(run, run.limit, generations),
        _previous(run),
        population=population,
        crossover=crossover,
        mutation=mutation,
    )
    return _plan(shop, found)
