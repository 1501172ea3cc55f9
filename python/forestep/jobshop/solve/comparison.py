"""Runs several schedulers on the same shops."""

import itertools
import time
from collections.abc import Mapping, Sequence

import polars as pl

from forestep.errors import ForestepError
from forestep.jobshop.model.shop import Shop
from forestep.jobshop.solve.run import Progress
from forestep.jobshop.solve.scheduler import Agent, require_one_objective, schedule


def compare(
    shops: Sequence[Shop],
    agents: Mapping[str, Agent],
    *,
    seconds: float | None = None,
    online: bool = False,
    seeds: Sequence[int] = (0,),
    workers: int | None = None,
    progress: Progress | None = None,
) -> pl.DataFrame:
    """A row per shop, seed and scheduler, with the figures of its checked plan."""
    runs = list(itertools.product(enumerate(shops, 1), seeds, agents))
    if not runs:
        raise ForestepError("A comparison needs a shop, a scheduler and a seed.")
    require_one_objective(shops)
    rows = []
    for (number, shop), seed, agent in runs:
        began = time.monotonic()
        plan = schedule(
            shop, agents[agent], seconds=seconds, online=online, seed=seed, workers=workers
        )
        if plan.interrupted:
            raise KeyboardInterrupt
        rows.append(
            {
                "number": number,
                "shop": shop.name,
                "seed": seed,
                "agent": agent,
                "objective": shop.objective,
                "value": plan.value,
                "makespan": plan.makespan,
                "weighted_tardiness": plan.tardiness,
                "late_orders": len(plan.late_orders),
                "by_rule": plan.by_rule,
                "seconds": time.monotonic() - began,
            }
        )
        if progress:
            progress(len(rows), len(runs))
    return pl.DataFrame(rows)


def standings(runs: pl.DataFrame) -> pl.DataFrame:
    """A row per scheduler, best first. `over_best` is its total over that of each run's best."""
    value, best = pl.col("value"), pl.col("best")
    return (
        runs.with_columns(best=value.min().over("number", "seed"))
        .group_by("agent", maintain_order=True)
        .agg(
            value.mean(),
            over_best=pl.when(best.sum() > 0).then(value.sum() / best.sum() - 1),
            best_in=(value <= best * (1 + 1e-9)).sum(),
            late_orders=pl.col("late_orders").mean(),
            seconds=pl.col("seconds").mean(),
        )
        .sort("value", maintain_order=True)
    )
