"""`walk_forward`: choose or train on the past alone, and trade what comes after."""

import dataclasses
import itertools
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np

from forestep.errors import ForestepError
from forestep.time import stamp_text
from forestep.trading.analysis.benchmark import Benchmark
from forestep.trading.backtesting import StrategyLike, settings_for, unseen_market
from forestep.trading.data.bars import Bars
from forestep.trading.data.universe import Universe
from forestep.trading.execution.engine import Engine, Progress
from forestep.trading.execution.keywords import SettingKeywords, takes_settings
from forestep.trading.execution.market import Market
from forestep.trading.guard.lookahead import check, labels_of
from forestep.trading.guard.silence import silence
from forestep.trading.guard.status import Status, weakest
from forestep.trading.learning.learner import Learner
from forestep.trading.results.result import Result
from forestep.trading.results.statistics import curve_statistics
from forestep.trading.strategy.signals import overrides
from forestep.trading.sweeps.batches import BatchRunner
from forestep.trading.sweeps.grid import MOST_TRIALS, Choices, Constraint, Grid, choose
from forestep.trading.sweeps.overfitting import Overfitting, judge
from forestep.trading.sweeps.recipe import Objective, Recipe
from forestep.trading.sweeps.tally import Batch
from forestep.trading.sweeps.trials import TrialRunner
from forestep.trading.walkforward.selection import Candidate, WindowSearch
from forestep.trading.walkforward.shared_account import Leg, run_legs
from forestep.trading.walkforward.windows import Length, Window, lay_windows
from forestep.workers import spread, worker_count

if TYPE_CHECKING:
    import polars as pl

_MOST_RUNS = 20 * MOST_TRIALS
_FIGURES = ("total_return", "sharpe", "max_drawdown")


@dataclass(eq=False, repr=False)
class WalkForward:
    """The test windows as one `result`, and what was chosen in each of the `windows`."""

    result: Result
    spans: Sequence[Window]
    chosen: Sequence[Candidate]
    choices: Choices

    @property
    def stats(self) -> dict[str, float]:
        """The figures of the stitched test windows."""
        return self.result.stats

    @property
    def guard(self) -> str:
        """The weakest look-ahead status of the strategies that traded them."""
        return self.result.guard

    @cached_property
    def overfitting(self) -> Overfitting:
        """The stitched result judged as the single trial that it is."""
        return judge(self.result)

    def _test_figures(self, window: Window) -> dict[str, float]:
        # A window's last decision trades in the first bar of the next.
        market = self.result.market
        curve = self.result.growth[
            window.test_start - market.first_step : window.test_end - market.first_step + 1
        ]
        if not curve[0] > 0:
            return {}
        return curve_statistics(curve, market.periods_per_year, market.settings.risk_free)

    @cached_property
    def windows(self) -> "pl.DataFrame":
        """A row per window: its first and last bars, its parameters, and its figures in and out of sample."""
        import polars as pl

        from forestep.trading.sweeps.table import parameter_column

        clock = self.result.market.universe.local_time
        columns = {
            name: pl.Series(clock[[window[place] - name.endswith("end") for window in self.spans]])
            for place, name in enumerate(Window._fields)
        }
        if self.chosen[0].model:
            figures = {"validation_score": [one.score for one in self.chosen]}
        else:
            figures = {f"train_{n}": [one.stats[n] for one in self.chosen] for n in _FIGURES}
        tests = [self._test_figures(window) for window in self.spans]
        figures |= {f"test_{n}": [test.get(n, math.nan) for test in tests] for n in _FIGURES}
        for place, name in enumerate(self.choices.names):
            values = [self.choices.rows[one.trial][place] for one in self.chosen]
            column = parameter_column(name, values, [*Window._fields, *figures])
            columns[column.name] = column
        return pl.DataFrame({**columns, **figures})

    def __repr__(self) -> str:
        return f"{self.result!r}\n{self.overfitting.verdict}"


def _choose_each(
    job: WindowSearch, workers: int | None, executor: Executor | None, progress: Progress | None
) -> tuple[list[Candidate], list[str]]:
    best: dict[int, Candidate] = {}
    total, done = len(job.windows) * len(job.choices), 0
    if total > _MOST_RUNS:
        raise ForestepError(
            f"{total:,} runs are past the limit of {_MOST_RUNS:,}. Take fewer trials or windows."
        )
    failures = dict.fromkeys(range(len(job.windows)), 0)

    def deliver(candidates: list[Candidate]) -> None:
        nonlocal done
        for one in candidates:
            best[one.window] = max(best.get(one.window, one), one, key=lambda c: c.merit)
            failures[one.window] += one.failed
            if failures[one.window] == len(job.choices):
                end = stamp_text(
                    job.whole.universe.local_time[job.windows[one.window].train_end - 1]
                )
                raise ForestepError(
                    f"Nothing could be chosen on the bars up to {end}: {best[one.window].error}"
                )
        done += sum(one.tried for one in candidates)
        if progress:
            progress(done, total)

    threads = job.recipe.suits_threads(job.market(0))
    if issubclass(job.recipe.kind, Learner) and executor is None:
        workers = worker_count(workers)  # Training is always long enough to repay processes.
    work: Callable[[Iterable[int]], list[Candidate]] = job.by_window
    items: Any = range(total)
    # Signals that are proven on all the bars serve every window.
    if job.proven_signals(0) or job.proven_signals(len(job.choices) - 1):
        due = np.ones(len(job.choices), bool)

        def deliver_blocks(blocks: list[list[Batch]]) -> None:
            for by_window in blocks:
                due[by_window[0].trials] = False
                deliver(
                    [job.best_of(*pair) for pair in enumerate(by_window) if len(pair[1].trials)]
                )

        batches = BatchRunner(job.recipe, job.choices, job.whole, job.markets, guard=False)
        blocks = list(batches.blocks(np.flatnonzero(due), worker_count(workers)))
        spread(batches, blocks, deliver_blocks, threads=True, workers=workers, executor=executor)
        work, items = job.by_trial, np.flatnonzero(due)
    spread(work, items, deliver, threads=threads, workers=workers, executor=executor)
    chosen = [best[number] for number in range(len(job.windows))]
    idle = [one.window for one in chosen if math.isnan(one.score)]
    notes = []
    if failed := sum(failures.values()):
        notes.append(f"{failed:,} of {total:,} training runs failed, and were not considered.")
    if idle and not (chosen[0].model and len(job.choices) == 1):
        lacking = "had a score" if chosen[0].model else "traded"
        notes.append(
            f"In {len(idle):,} training window(s) no trial {lacking}, so the first was taken."
        )
    return chosen, notes


def _legs(job: WindowSearch, chosen: Sequence[Candidate]) -> list[Leg]:
    """A leg for each new model or other choice. Those of one trial share their strategy."""
    if chosen[0].model:
        return [Leg(job.windows[one.window].test_start, job.strategy(one)) for one in chosen]
    strategies = {trial: job.strategy(one) for trial, one in {c.trial: c for c in chosen}.items()}
    firsts = (next(same) for _, same in itertools.groupby(chosen, lambda one: one.trial))
    return [Leg(job.windows[one.window].test_start, strategies[one.trial]) for one in firsts]


def _guard_legs(job: WindowSearch, legs: Sequence[Leg], result: Result) -> None:
    """Check each strategy on the bars from its first test window to its last."""
    clock = result.market.universe.local_time
    ends = [*(leg.step for leg in legs[1:]), len(clock) - 1]
    last_steps = {id(leg.strategy): end for leg, end in zip(legs, ends, strict=True)}
    statuses: list[Status] = []
    for step, strategy in legs:
        if (end := last_steps.pop(id(strategy), None)) is not None:
            settings = dataclasses.replace(job.settings, start=clock[step], end=clock[end])
            with silence():
                alone = Engine().run(strategy.clone(), Market(job.bars, settings))
            coverage = check(strategy, alone, light=bool(statuses))
            statuses.append(coverage.status)
            result.notes += [note for note in coverage.notes if note not in result.notes]
    result.guard = weakest(*statuses)


def _purge_labels(job: WindowSearch) -> list[str]:
    """End a learner's bars early enough that no label column tells of its test window."""
    labels = labels_of(job.whole)
    gap = min(window.test_start - window.train_end for window in job.windows)
    # The horizons that are tried for a label lie up to twice as far apart.
    reaches = {name: bars if bars < 3 else 3 * bars // 2 for name, bars in labels.items()}
    job.purged = max(max(reaches.values(), default=0) - 1 - gap, 0)
    return [
        f"The column {name!r} looks about {labels[name]} bars ahead, which is further than the gap, "
        f"so the last {job.purged} bar(s) of each training window were left out."
        for name, reach in reaches.items()
        if reach - 1 > gap
    ]


@takes_settings
def walk_forward(
    strategy: StrategyLike,
    bars: Bars | Mapping[str, Bars],
    grid: Grid | None = None,
    *,
    train: Length = 0.4,
    test: Length = 0.1,
    gap: Length = 0,
    anchored: bool = False,
    warmup: int | None = None,
    where: Constraint | None = None,
    samples: int | None = None,
    seed: int = 0,
    objective: str = "sharpe",
    benchmark: Bars | None = None,
    device: str = "cpu",
    workers: int | None = None,
    executor: Executor | None = None,
    guard: bool = True,
    progress: Progress | None = None,
    **settings: Unpack[SettingKeywords],
) -> WalkForward:
    """Choose from `grid` on each training window, or retrain a `Learner`, and trade the next bars.

    `train`, `test` and `gap` are bar counts, fractions of all bars, or periods such as "6mo".
    With `anchored`, every training window begins at the first bar. Indicators see all the bars
    before a training window, or only `warmup` of them. A `benchmark` is for the stitched result.
    The rest is as in `sweep`.
    """
    recipe = Recipe.of(strategy)
    account = settings_for(recipe.kind, settings)
    learns = issubclass(recipe.kind, Learner)
    if recipe.engine != "forestep":
        raise ForestepError(
            f"A walk-forward test needs forestep's own engine, and {recipe.kind.__name__} runs on {recipe.engine}."
        )
    if warmup is not None and not (isinstance(warmup, int) and warmup >= 0):
        raise ForestepError(f"warmup must be a number of bars, not {warmup!r}.")
    choices = choose(recipe.kind, {} if grid is None else grid, recipe.fixed, where, samples, seed)
    whole = Market(bars, dataclasses.replace(account, deposits={}))
    universe = whole.universe
    first = None if account.start is None else whole.first_step
    windows = lay_windows(universe.local_time, first, train, test, gap, anchored)
    tested = dataclasses.replace(account, start=universe.local_time[windows[0].test_start])
    market = Market(bars, tested)
    paired = None if benchmark is None else Benchmark(benchmark, market)
    timeless = dataclasses.replace(account, start=None, end=None, deposits={})
    goal, given = Objective(objective), Universe(bars)
    job = WindowSearch(recipe, choices, goal, whole, given, timeless, windows, warmup, seed, device)
    purges = _purge_labels(job) if learns else []
    if not learns:
        TrialRunner(recipe, choices, job.market(0), guard).screen([0])
    chosen, notes = _choose_each(job, workers, executor, progress)
    legs = _legs(job, chosen)
    result = run_legs(legs, market, f"Walk-forward of {recipe.kind.__name__}")
    result.benchmark = paired
    if guard:
        _guard_legs(job, legs, result)
    if learns:
        result.own_metrics = legs[-1].strategy.metrics
    if overrides(recipe.kind, "seen_until"):
        notes += unseen_market(legs[0].strategy, given, tested)[1]
    how = "trained anew" if learns else f"chosen among {len(choices):,} trial(s) by {objective}"
    kind = "anchored" if anchored else "rolling"
    result.notes += [
        f"{len(windows):,} test window(s), each {how} on the {kind} window before it.",
        *purges,
        *notes,
    ]
    return WalkForward(result, windows, chosen, choices)
