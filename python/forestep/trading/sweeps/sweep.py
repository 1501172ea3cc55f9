"""`sweep`: many backtests of one strategy on the same bars."""

import contextlib
from collections.abc import Mapping
from concurrent.futures import Executor
from typing import TYPE_CHECKING, Any

import numpy as np

from forestep.files import StrPath
from forestep.trading.backtesting import StrategyLike, backtest, settings_for, unseen_market
from forestep.trading.data.bars import Bars
from forestep.trading.data.universe import Universe
from forestep.trading.execution.engine import Progress
from forestep.trading.execution.market import Market
from forestep.trading.execution.settings import Settings
from forestep.trading.strategy.signals import overrides
from forestep.trading.sweeps.grid import Choices, Constraint, Grid, choose
from forestep.trading.sweeps.overfitting import BLOCKS
from forestep.trading.sweeps.trials import Batch, Objective, Recipe, Tally, TrialRunner
from forestep.workers import spread, worker_count

if TYPE_CHECKING:
    import polars as pl

    from forestep.trading.sweeps.table import SweepTable


def _market(
    recipe: Recipe, choices: Choices, universe: Universe, settings: Settings
) -> tuple[Market, list[str]]:
    """One market for all trials: after the bars that any of their models has seen."""
    if not overrides(recipe.kind, "seen_until"):
        return Market(universe, settings), []
    each = (unseen_market(recipe.make(choices[t]), universe, settings) for t in range(len(choices)))
    return max(each, key=lambda found: (found[0].first_step, len(found[1])))


def sweep(
    strategy: StrategyLike,
    bars: Bars | Mapping[str, Bars],
    grid: Grid,
    *,
    where: Constraint | None = None,
    samples: int | None = None,
    seed: int = 0,
    objective: str = "sharpe",
    store: StrPath | None = None,
    workers: int | None = None,
    executor: Executor | None = None,
    engine: str | None = None,
    guard: bool = True,
    progress: Progress | None = None,
    **settings: Any,
) -> "SweepTable":
    """Backtest each parameter set of `grid`, such as `{"fast": range(5, 25), "slow": [50, 100]}`.

    `where` keeps the sets that meet it, and `samples` draws so many at random. The frame has a
    row per trial; its `best`, `result` and `overfitting` are about the best by `objective`.
    Trials are saved in the file `store` as they finish, and those found there are not run again.
    The `settings` are those of `backtest`.
    """
    from forestep.trading.sweeps.store import open_store
    from forestep.trading.sweeps.table import Study, SweepTable

    worker_count(workers)
    recipe, goal = Recipe.of(strategy, engine), Objective(objective)
    choices = choose(recipe.kind, grid, recipe.fixed, where, samples, seed)
    market, notes = _market(recipe, choices, Universe(bars), settings_for(recipe.kind, settings))
    job, tally = TrialRunner(recipe, choices.names, market), Tally(len(choices), BLOCKS)
    with contextlib.ExitStack() as stack:
        saved = None
        if store is not None:
            saved = stack.enter_context(open_store(store, recipe, market, choices))
            for batch in saved.finished():
                tally.add(batch)
            notes += [f"{tally.done:,} trial(s) were taken from {store}."] * bool(tally.done)
        if guard:
            job.screen(choices.rows[t] for t in sorted({0, len(choices) // 2, len(choices) - 1}))

        def deliver(batch: Batch) -> None:
            if saved:
                saved.save(batch)
            tally.add(batch)
            if batch.stats and goal.name not in tally.stats:
                goal.scores(tally.stats)  # Refuses a mistyped name now, and not at the end.
            if progress:
                progress(tally.done, len(choices))

        due = [
            (trial, choices.rows[trial])
            for trial in np.flatnonzero(~tally.ran).tolist()
            if trial not in tally.errors
        ]
        spread(
            job,
            due,
            deliver,
            threads=recipe.suits_threads(market),
            workers=workers,
            executor=executor,
        )
        tried = saved.count() if saved else len(choices)
    winner, result = goal.best(tally.stats), None
    if winner is not None:
        result = backtest(
            recipe.make(choices[winner]),
            market.universe,
            engine=recipe.engine,
            guard=guard,
            **vars(market.settings),
        )
    return SweepTable.of(Study(choices, tally, market, goal, winner, result, tried, notes))


def read_sweep(path: StrPath) -> "pl.DataFrame":
    """The trials that a sweep has saved in its `store`, whether or not it finished."""
    import polars as pl

    from forestep.trading.sweeps.store import saved_rows
    from forestep.trading.sweeps.table import parameter_column

    rows = saved_rows(path)
    stats = (
        pl.DataFrame([row[1] for row in rows], infer_schema_length=None) if rows else pl.DataFrame()
    )
    names = dict.fromkeys(name for row in rows for name in row[0])
    return pl.DataFrame(
        [
            *(parameter_column(n, [row[0].get(n) for row in rows], stats.columns) for n in names),
            *stats,
            pl.Series("error", [row[2] for row in rows], dtype=pl.String),
        ]
    )
