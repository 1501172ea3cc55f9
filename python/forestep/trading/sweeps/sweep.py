"""`sweep`: many backtests of one strategy on the same bars."""

import contextlib
import dataclasses
import json
from collections.abc import Mapping
from concurrent.futures import Executor
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np

from forestep.files import StrPath
from forestep.trading.analysis.benchmark import Benchmark
from forestep.trading.backtesting import StrategyLike, backtest, settings_for, unseen_market
from forestep.trading.data.bars import Bars
from forestep.trading.data.universe import Universe
from forestep.trading.execution.engine import Progress
from forestep.trading.execution.keywords import SettingKeywords, takes_settings
from forestep.trading.execution.market import Market
from forestep.trading.execution.settings import Settings
from forestep.trading.strategy.signals import overrides
from forestep.trading.sweeps.batches import BatchRunner
from forestep.trading.sweeps.grid import Choices, Constraint, Grid, choose
from forestep.trading.sweeps.recipe import Objective, Recipe
from forestep.trading.sweeps.tally import STATUSES, Batch, Tally
from forestep.trading.sweeps.trials import TrialRunner
from forestep.workers import spread, worker_count

if TYPE_CHECKING:
    import polars as pl

    from forestep.trading.sweeps.store import Store
    from forestep.trading.sweeps.table import SweepTable

# Figures that any change to a trial's trades would move, and that no user's metric replaces.
_WITNESSES = ("final_equity", "trades", "fees", "max_drawdown")


def _market(
    recipe: Recipe, choices: Choices, universe: Universe, settings: Settings
) -> tuple[Market, list[str]]:
    """One market for all trials: after the bars that any of their models has seen."""
    if not overrides(recipe.kind, "seen_until"):
        return Market(universe, settings), []
    each = (unseen_market(recipe.make(choices[t]), universe, settings) for t in range(len(choices)))
    return max(each, key=lambda found: (found[0].first_step, len(found[1])))


def _spread_over(trials: Any, count: int) -> list[int]:
    """The first, the last and some between."""
    places = np.linspace(0, len(trials) - 1, min(count, len(trials))).astype(int)
    return [int(trials[place]) for place in places]


def _resume(saved: "Store", job: TrialRunner, goal: Objective, tally: Tally) -> None:
    """Take the stored trials, once a few of them are seen to come out the same today."""
    for batch in saved.finished(job.guard):
        tally.add(batch)
    best = goal.best(tally.stats)
    sample = [*_spread_over(np.flatnonzero(tally.ran), 3), *list(tally.errors)[:1]]
    again = dataclasses.replace(job, guard=False)({*sample, *([] if best is None else [best])})
    same = tally.ran[again.trials].all() and tally.errors.keys() >= again.errors.keys()
    for name in _WITNESSES if same and len(again.trials) else ():
        same &= np.array_equal(again.stats[name], tally.stats[name][again.trials], equal_nan=True)
    if not same:
        raise saved.refusal(
            "trials that now come out differently, so something that the strategy reads has changed"
        )


@takes_settings
def sweep(
    strategy: StrategyLike,
    bars: Bars | Mapping[str, Bars],
    grid: Grid,
    *,
    where: Constraint | None = None,
    samples: int | None = None,
    seed: int = 0,
    objective: str = "sharpe",
    benchmark: Bars | None = None,
    store: StrPath | None = None,
    workers: int | None = None,
    executor: Executor | None = None,
    engine: str | None = None,
    guard: bool = True,
    progress: Progress | None = None,
    **settings: Unpack[SettingKeywords],
) -> "SweepTable":
    """Backtest each parameter set of `grid`, such as `{"fast": range(5, 25), "slow": [50, 100]}`.

    `where` keeps the sets that meet it, and `samples` draws so many at random. The frame has a
    row per trial; its `best`, `result` and `overfitting` are about the best by `objective`.
    Trials are saved in the file `store` as they finish, and those found there are not run again.
    The `benchmark` and the `settings` are those of `backtest`.
    """
    from forestep.trading.sweeps.store import open_store
    from forestep.trading.sweeps.table import Study, SweepTable

    worker_count(workers)
    recipe, goal = Recipe.of(strategy, engine), Objective(objective)
    choices = choose(recipe.kind, grid, recipe.fixed, where, samples, seed)
    market, notes = _market(recipe, choices, Universe(bars), settings_for(recipe.kind, settings))
    paired = None if benchmark is None else Benchmark(benchmark, market)
    job, tally = TrialRunner(recipe, choices, market, guard, benchmark=paired), Tally(len(choices))
    with contextlib.ExitStack() as stack:
        saved = None
        if store is not None:
            saved = stack.enter_context(open_store(store, recipe, market, choices, benchmark))
            _resume(saved, job, goal, tally)
            notes += [f"{tally.done:,} trial(s) were taken from {store}."] * bool(tally.done)

        def deliver(batch: Batch) -> None:
            if saved:
                saved.save(batch)
            tally.add(batch)
            if batch.stats and goal.name not in tally.stats:
                goal.scores(tally.stats)  # Refuses a mistyped name now, and not at the end.
            if progress:
                progress(tally.done, len(choices))

        def deliver_blocks(blocks: list[list[Batch]]) -> None:
            for (batch,) in blocks:
                deliver(batch)

        batches = BatchRunner(recipe, choices, market, [market], guard)
        blocks = [] if paired else list(batches.blocks(tally.due(), worker_count(workers)))
        spread(batches, blocks, deliver_blocks, threads=True, workers=workers, executor=executor)
        due: Any = tally.due()
        job.screen(_spread_over(due, 3))
        threads = recipe.suits_threads(market)
        spread(job, due, deliver, threads=threads, workers=workers, executor=executor)
        tried = saved.count() if saved else len(choices)
    winner, result = goal.best(tally.stats), None
    if winner is not None:
        same: Any = {**settings, "start": market.settings.start, "benchmark": benchmark}
        result = backtest(recipe.make(choices[winner]), bars, engine=engine, guard=guard, **same)
        if guard:
            tally.guards[winner] = STATUSES.index(result.guard)
    return SweepTable.of(Study(choices, tally, market, goal, winner, result, tried, notes))


def read_sweep(path: StrPath) -> "pl.DataFrame":
    """The trials that a sweep has saved in its `store`, whether or not it finished."""
    import polars as pl

    from forestep.trading.sweeps.store import saved_trials
    from forestep.trading.sweeps.table import parameter_column

    trials = saved_trials(path)
    params, figures = [json.loads(one.params) for one in trials], [one.figures() for one in trials]
    stats = pl.DataFrame(figures, infer_schema_length=None) if trials else pl.DataFrame()
    names = dict.fromkeys(name for one in params for name in one)
    texts = ("guard", "error") if any(one.guard for one in trials) else ("error",)
    return pl.DataFrame(
        [
            *(parameter_column(n, [one.get(n) for one in params], stats.columns) for n in names),
            *stats,
            *(pl.Series(name, [getattr(one, name) for one in trials], pl.String) for name in texts),
        ]
    )
