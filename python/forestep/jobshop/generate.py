"""Seeded synthetic shops. The same seed and settings always give the same shop."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.random import Generator

from forestep._core import jobshop as core
from forestep.errors import ForestepError, require_within
from forestep.jobshop.model.arrays import Floats, Ints, offsets
from forestep.jobshop.model.shop import RUSH_WEIGHT, Shop

_MAX_DRAWS = 20_000_000


def _start(seed: int, orders: int, operations: int, machines: int, flexibility: int) -> Generator:
    """Refuse impossible sizes, and return the random stream."""
    require_within(0, 2**63 - 1, seed=seed)
    require_within(1, core.MAX_MACHINES, machines=machines, flexibility=flexibility)
    require_within(1, core.MAX_OPERATIONS, orders=orders, operations=operations)
    total = orders * operations
    if total > core.MAX_OPERATIONS or total * min(flexibility, machines) > _MAX_DRAWS:
        raise ForestepError(
            f"A shop may have {core.MAX_OPERATIONS:,} operations and {_MAX_DRAWS:,} machine "
            f"options; {orders:,} orders of up to {operations:,} operations can exceed that."
        )
    return np.random.default_rng(seed)


def _counts(random: Generator, low: int, high: int, size: int) -> Ints:
    return random.integers(low, high, size, np.int32, endpoint=True)


def _eligible(random: Generator, counts: Ints, machines: int, skew: float = 0.0) -> Ints:
    """`counts[i]` different machines for each operation. `skew` makes some machines popular."""
    popularity = np.exp(skew * random.standard_normal(machines))
    chosen = []
    for block in np.array_split(counts, 1 + len(counts) * machines // 1_000_000):
        ranked = (random.standard_exponential((len(block), machines)) / popularity).argsort(1)
        chosen.append(ranked[np.arange(machines) < block[:, None]])
    return np.concatenate(chosen).astype(np.int32)


def _mean_work(steps: Ints, options: Ints, durations: Floats) -> Floats:
    """Each order's work, with every operation at its mean duration."""
    means = np.add.reduceat(durations, offsets(options)[:-1]) / options
    work: Floats = np.add.reduceat(means, offsets(steps)[:-1])
    return work


def _arrivals(random: Generator, orders: int, initial: int, gap: float) -> Floats:
    gaps = random.exponential(gap, orders)
    gaps[:initial] = 0
    return gaps.cumsum()


def _closed(
    random: Generator, machines: int, horizon: float, unit: float, shifts: bool, breakdowns: int
) -> Floats:
    """Every third shift closed, and breakdowns of one to five operations' length."""
    start = random.uniform(0, horizon, breakdowns).round()
    length = np.ceil(unit * random.uniform(1, 5, breakdowns))
    rows = [np.column_stack([random.integers(machines, size=breakdowns), start, start + length])]
    if shifts:
        shift = np.ceil(max(4 * unit, horizon / 200))
        nights = np.arange(2 * shift, 3 * horizon + 3 * shift, 3 * shift)
        machine, night = (grid.ravel() for grid in np.meshgrid(np.arange(machines), nights))
        rows.append(np.column_stack([machine, night, night + shift]))
    return np.concatenate(rows)


def _shop(steps: Ints, options: Ints, eligible: Ints, durations: Floats, **fields: Any) -> Shop:
    return Shop(
        first_operation=offsets(steps),
        first_option=offsets(options),
        option_machine=eligible,
        option_duration=durations,
        **fields,
    )


def general_shop(
    seed: int = 0,
    *,
    orders: int = 10,
    machines: int = 6,
    operations: int = 6,
    min_operations: int | None = None,
    flexibility: int = 3,
    longest: int = 20,
    spread: float = 0.5,
    skew: float = 0.0,
    fractional: bool = False,
    utilisation: float | None = None,
    initial: int = 1,
    due_factor: float | None = None,
    weights: int = 1,
    rush: float = 0.0,
    families: int = 1,
    changeover: float = 0.5,
    shifts: bool = False,
    breakdowns: int = 0,
) -> Shop:
    """A shop with any of the features that forestep plans. By default a plain makespan problem.

    Parameters
    ----------
    operations, min_operations
        Operations per order: exactly `operations`, unless `min_operations` is lower.
    flexibility
        An operation has from 1 to this many eligible machines.
    longest, spread
        A duration is from 1 to `longest`. With `spread` 0 an operation takes the same time on all
        its machines, and with 1 the times are unrelated.
    skew
        Above 0, some machines are eligible more often than others and become bottlenecks.
    utilisation, initial
        With `utilisation`, all but `initial` orders arrive at random, at the rate that loads the
        machines so much.
    due_factor
        An order is due after about this many times its work. Without it there are no due times.
    weights, rush
        Weights are from 1 to `weights`. The share `rush` of orders has five times the weight.
    families, changeover
        Product families, and the mean changeover between two of them, in mean operations.
    shifts, breakdowns
        Whether every third shift is closed, and the number of random breakdowns.
    """
    random = _start(seed, orders, operations, machines, flexibility)
    require_within(1, operations, min_operations=min_operations)
    require_within(0, 1, spread=spread, rush=rush)
    require_within(0, 10, skew=skew)
    require_within(0.01, 1000, utilisation=utilisation, due_factor=due_factor)
    require_within(1, 1_000_000, longest=longest, weights=weights, initial=initial)
    require_within(1, 1000, families=families)
    require_within(0, 100_000, changeover=changeover, breakdowns=breakdowns)

    steps = _counts(random, min_operations or operations, operations, orders)
    options = _counts(random, 1, min(flexibility, machines), int(steps.sum()))
    common = random.random(len(options)).repeat(options)
    level = common + spread * (random.random(len(common)) - common)
    durations = (1 + level * (longest - 1)).round(2) if fractional else 1 + (level * longest) // 1
    eligible = _eligible(random, options, machines, skew)
    work = _mean_work(steps, options, durations)
    unit = work.sum() / len(options)

    release = np.zeros(orders)
    if utilisation:
        fastest = np.minimum.reduceat(durations, offsets(options)[:-1]).sum()
        release = _arrivals(random, orders, initial, fastest / orders / machines / utilisation)
    due = np.full(orders, np.inf)
    if due_factor:
        due = release + due_factor * random.uniform(0.6, 1.4, orders) * work
    is_rush = random.random(orders) < rush
    weight = _counts(random, 1, weights, orders) * np.where(is_rush, RUSH_WEIGHT, 1.0)
    changeovers = changeover * unit * random.uniform(0.3, 1.7, (families, families))
    np.fill_diagonal(changeovers, 0)
    horizon = max(release[-1], work.sum() / machines) + work.mean()
    digits = 2 if fractional else 0
    return _shop(
        steps,
        options,
        eligible,
        durations,
        machines=machines,
        release=release.round(digits),
        due=due.round(digits),
        weight=weight,
        rush=is_rush,
        family=random.integers(families, size=orders).repeat(steps),
        changeovers=changeovers.round(digits) if families > 1 else None,
        closed=_closed(random, machines, horizon, unit, shifts, breakdowns),
        name=f"general-{seed}",
    )


def luo_shop(
    seed: int = 0,
    *,
    machines: int = 30,
    initial: int = 20,
    inserted: int = 100,
    gap: float = 100.0,
    due_factor: float = 1.0,
) -> Shop:
    """A shop of Luo (2020): 1-20 operations an order, any number of eligible machines, times 1-50.

    `inserted` orders arrive at a mean `gap`, each due after `due_factor` times its mean work. The
    machines are idle most of the time, so any rule that picks fast machines is nearly never late.
    """
    require_within(0, core.MAX_OPERATIONS, initial=initial, inserted=inserted, gap=gap)
    require_within(0, 1000, due_factor=due_factor)
    orders = initial + inserted
    random = _start(seed, orders, 20, machines, machines)
    steps = _counts(random, 1, 20, orders)
    options = _counts(random, 1, machines, int(steps.sum()))
    durations = _counts(random, 1, 50, int(options.sum())).astype(float)
    release = _arrivals(random, orders, initial, gap).round()
    return _shop(
        steps,
        options,
        _eligible(random, options, machines),
        durations,
        machines=machines,
        release=release,
        due=(release + due_factor * _mean_work(steps, options, durations)).round(),
        name=f"luo-{seed}",
    )


def loaded_shop(
    seed: int = 0,
    *,
    orders: int = 200,
    machines: int = 10,
    operations: int = 8,
    initial: int = 15,
    utilisation: float | None = None,
    due_factor: float = 2.0,
    rush: float = 0.1,
) -> Shop:
    """A busy shop: 2 to `operations` operations an order, each on 1-3 machines within 20%.

    All but `initial` orders arrive at random, at the rate that loads the machines to `utilisation`
    (by default drawn from 85% to 95%). An order is due after 0.6 to 1.4 times `due_factor` times
    its mean work. The share `rush` of orders has the weight 5, and all others 1.
    """
    random = _start(seed, orders, operations, machines, 3)
    require_within(0, core.MAX_OPERATIONS, initial=initial)
    require_within(0.01, 1000, utilisation=utilisation, due_factor=due_factor)
    require_within(0, 1, rush=rush)
    load = utilisation or random.uniform(0.85, 0.95)
    steps = _counts(random, min(2, operations), operations, orders)
    options = _counts(random, 1, min(3, machines), int(steps.sum()))
    fastest = _counts(random, 5, 50, len(options)).repeat(options)
    durations = np.floor(fastest * random.uniform(1, 1.2, len(fastest)))
    work = _mean_work(steps, options, durations)
    release = _arrivals(random, orders, initial, work.mean() / machines / load).round()
    is_rush = random.random(orders) < rush
    return _shop(
        steps,
        options,
        _eligible(random, options, machines),
        durations,
        machines=machines,
        release=release,
        due=(release + due_factor * random.uniform(0.6, 1.4, orders) * work).round(),
        weight=np.where(is_rush, RUSH_WEIGHT, 1.0),
        rush=is_rush,
        name=f"loaded-{seed}",
    )


def factory_shop(seed: int = 0, *, orders: int = 60, machines: int = 12, load: float = 0.9) -> Shop:
    """A factory with every feature, in minutes: that of `factories.random_factory`."""
    from forestep.jobshop.factories import random_factory

    return random_factory(seed, orders=orders, machines=machines, load=load).build()


GENERATORS: dict[str, Callable[..., Shop]] = {
    "general": general_shop,
    "luo": luo_shop,
    "loaded": loaded_shop,
    "factory": factory_shop,
}
