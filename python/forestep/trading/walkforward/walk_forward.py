"""`walk_forward`: choose or train on the past alone, and trade what comes after."""

import dataclasses
import math
from collections.abc import Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

from forestep.errors import ForestepError
from forestep.time import stamp_text
from forestep.trading.backtesting import StrategyLike, settings_for, unseen_market
from forestep.trading.data.bars import Bars
from forestep.trading.execution.engine import Engine, Progress
from forestep.trading.execution.market import Market
from forestep.trading.guard.lookahead import check
from forestep.trading.guard.status import weakest
from forestep.trading.learning.learner import Learner
from forestep.trading.results.result import Result
from forestep.trading.results.statistics import curve_statistics
from forestep.trading.sweeps.grid import MOST_TRIALS, Choices, Constraint, Grid, choose
from forestep.trading.sweeps.overfitting import Overfitting, judge
from forestep.trading.sweeps.trials import Objective, Recipe, TrialRunner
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
            failures[one.window] += one.error is not None
            if failures[one.window] == len(job.choices):
                end = stamp_text(job.universe.local_time[job.windows[one.window].train_end - 1])
                raise ForestepError(
                    f"Nothing could be chosen on the bars up to {end}: {best[one.window].error}"
                )
        done += len(candidates)
        if progress:
            progress(done, total)

    threads = job.recipe.suits_threads(job.market(0))
    if issubclass(job.recipe.kind, Learner) and executor is None:
        workers = worker_count(workers)  # Training is always long enough to repay processes.
    spread(job, range(total), deliver, threads=threads, workers=workers, executor=executor)
    chosen = [best[number] for number in range(len(job.windows))]
    idle = [one.window for one in chosen if math.isnan(one.score) and not one.model]
    notes = []
    if failed := sum(failures.values()):
        notes.append(f"{failed:,} of {total:,} training runs failed, and were not considered.")
    if idle:
        notes.append(
            f"In {len(idle):,} training window(s) no trial traded, so the first was taken."
        )
    return chosen, notes


def _guard_legs(legs: Sequence[Leg], result: Result, learns: bool) -> None:
    """Check each model on the window that it traded, or each parameter set from its first one on."""
    market, statuses, seen = result.market, [], set()
    clock = market.universe.local_time
    for (step, strategy), following in zip(legs, [*legs[1:], None], strict=True):
        if learns or repr(strategy) not in seen:
            seen.add(repr(strategy))
            end = clock[following.step] if learns and following else market.settings.end
            settings = dataclasses.replace(market.settings, start=clock[step], end=end, deposits={})
            alone = Engine().run(strategy.clone(), Market(market.universe, settings))
            coverage = check(strategy, alone, light=bool(statuses))
            statuses.append(coverage.status)
            result.notes += [note for note in coverage.notes if note not in result.notes]
    result.guard = weakest(*statuses)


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
    device: str = "cpu",
    workers: int | None = None,
    executor: Executor | None = None,
    guard: bool = True,
    progress: Progress | None = None,
    **settings: Any,
) -> WalkForward:
    """Choose from `grid` on each training window, or retrain a `Learner`, and trade the next bars.

    `train`, `test` and `gap` are bar counts, fractions of all bars, or periods such as "6mo".
    With `anchored`, every training window begins at the first bar. Indicators see all the bars
    before a training window, or only `warmup` of them. The rest is as in `sweep`.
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
    if learns and len(universe) > 1:
        raise ForestepError("A learning trader takes the bars of one symbol.")
    first = None if account.start is None else whole.first_step
    windows = lay_windows(universe.local_time, first, train, test, gap, anchored)
    tested = dataclasses.replace(account, start=universe.local_time[windows[0].test_start])
    market = Market(universe, tested)
    timeless = dataclasses.replace(account, start=None, end=None, deposits={})
    job = WindowSearch(
        recipe, choices, Objective(objective), universe, timeless, windows, warmup, seed, device
    )
    if guard and not learns:
        TrialRunner(recipe, choices.names, job.market(0)).screen(choices.rows[:1])
    chosen, notes = _choose_each(job, workers, executor, progress)
    legs = [
        Leg(window.test_start, job.strategy(one))
        for window, one, before in zip(windows, chosen, [None, *chosen], strict=False)
        if learns or before is None or before.trial != one.trial
    ]
    result = run_legs(legs, market, f"Walk-forward of {recipe.kind.__name__}")
    if guard:
        _guard_legs(legs, result, learns)
    if learns:
        result.own_metrics = legs[-1].strategy.metrics
    notes += unseen_market(legs[0].strategy, universe, tested)[1]
    how = "trained anew" if learns else f"chosen among {len(choices):,} trial(s) by {objective}"
    kind = "anchored" if anchored else "rolling"
    result.notes += [
        f"{len(windows):,} test window(s), each {how} on the {kind} window before it.",
        *notes,
    ]
    return WalkForward(result, windows, chosen, choices)
