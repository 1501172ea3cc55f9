"""The C++ optimisers, and the decoder on which plugins can build their own."""

import math

import numpy as np
from numpy.typing import ArrayLike

from forestep._core import jobshop as core
from forestep.errors import require_within
from forestep.jobshop.model.plan import Plan
from forestep.jobshop.model.shop import Floats, Ints, Shop, frozen
from forestep.jobshop.solve.run import Previous, Run

SEARCH_SECONDS = 1.0
_REPLAN_SECONDS = 0.3  # So that the whole command answers within a second.
_NO_PREVIOUS = Previous(np.zeros(0, np.int32), np.zeros(0))


def _indices(name: str, values: ArrayLike) -> Ints:
    if isinstance(values, np.ndarray) and values.dtype == np.int32:
        return np.ascontiguousarray(values)
    return frozen(name, values, np.int32)


def decode(shop: Shop, sequence: ArrayLike, machine: ArrayLike) -> Plan:
    """The plan that books operations in turn, each into the first gap that it fits.

    The n-th time that `sequence` names an order stands for that order's n-th operation. `machine`
    has each operation's machine, in the shop's own numbering of operations.
    """
    arrays = core.decode(shop.core, _indices("sequence", sequence), _indices("machine", machine))
    return Plan(shop, *arrays)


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
    previous = run.previous or _NO_PREVIOUS
    default = SEARCH_SECONDS if previous.change_cost is None else _REPLAN_SECONDS
    default = default if iterations is None else math.inf
    arrays, bound, interrupted = core.search(
        shop.core,
        previous.machine,
        previous.start,
        -1 if previous.change_cost is None else previous.change_cost,
        default if run.seconds is None else run.seconds,
        math.inf if iterations is None else iterations,
        run.seed,
        run.threads,
        run.progress,
    )
    return Plan(shop, *arrays, bound=bound, interrupted=interrupted)


def evolve(
    shop: Shop, run: Run, generations: int, population: int, crossover: float, mutation: float
) -> Plan:
    """The best plan of a genetic algorithm on the decoder. `run.seconds` may end it sooner."""
    require_within(0, 10**9, generations=generations)
    require_within(2, 10**6, population=population)
    require_within(0, 1, crossover=crossover, mutation=mutation)
    arrays, interrupted = core.evolve(
        shop.core,
        population,
        crossover,
        mutation,
        run.limit,
        generations,
        run.seed,
        run.threads,
        run.progress,
    )
    return Plan(shop, *arrays, interrupted=interrupted)
