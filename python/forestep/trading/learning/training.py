"""Training a learner: split by time, choose on validation, and judge on bars that it never saw."""

import dataclasses
import functools
import math
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import Executor, as_completed
from dataclasses import dataclass
from typing import Any

import numpy as np

from forestep.errors import ForestepError
from forestep.files import StrPath
from forestep.trading.backtesting import backtest, settings_for, strategy_class
from forestep.trading.clock import stamp_text
from forestep.trading.data.bars import Bars, Floats
from forestep.trading.execution.engine import Engine, Progress
from forestep.trading.execution.market import Market
from forestep.trading.learning.accounts import FixedSides, judge
from forestep.trading.learning.learner import Fit, Learner, Task
from forestep.trading.results.result import Result
from forestep.trading.rewards import SIDES, CandleBody, Sides
from forestep.training.splits import Split, split_rows

Scores = dict[str, float]
MAX_SEEDS = 1_000
_RANDOM_RUNS = 21
_FIGURES = (
    "bars",
    "in_market",
    "hit_rate",
    "candle_reward",
    "total_return",
    "sharpe",
    "max_drawdown",
    "trades",
    "fees",
    "final_equity",
)


@dataclass(frozen=True)
class Outcome:
    """How one way of trading did on the test bars."""

    scores: Scores
    equity: Floats
    sides: Sides
    """The side held at each test bar's close."""


@dataclass(frozen=True)
class Run:
    """One seed: the trained strategy, how it learned, and its test."""

    seed: int
    strategy: Learner
    fit: Fit
    test: Outcome


@dataclass(frozen=True)
class Training:
    """Every seed's run and the baselines. `best` is chosen on validation, never on the test."""

    market: Market
    """The bars and the costs. Its traded steps are the test."""
    split: Split
    runs: Sequence[Run]
    best: Run
    baselines: Mapping[str, Outcome]

    @property
    def strategy(self) -> Learner:
        """The best run's strategy, ready for `backtest`."""
        return self.best.strategy

    def save(self, path: StrPath) -> None:
        """Write the best run's model."""
        self.best.fit.checkpoint.save(path)

    def spans(self) -> dict[str, dict[str, Any]]:
        """The size, first stamp and last stamp of each part."""
        clock, ends = self.market.universe.local_time, self.split
        starts = (0, ends.train_end, self.market.first_step)
        return {
            part: {
                "bars": end - start,
                "first": stamp_text(clock[start]),
                "last": stamp_text(clock[end - 1]),
            }
            for part, start, end in zip(("train", "validation", "test"), starts, ends, strict=True)
        }

    def over_seeds(self) -> dict[str, Scores]:
        """The `median`, `min` and `max` of each test figure, over the seeds that have it."""
        columns = {
            name: [value for run in self.runs if not math.isnan(value := run.test.scores[name])]
            for name in self.best.test.scores
        }
        return {
            label: {
                name: float(pick(values)) if values else math.nan
                for name, values in columns.items()
            }
            for label, pick in (("median", np.median), ("min", np.min), ("max", np.max))
        }

    def summary(self) -> dict[str, Any]:
        """Everything that `forestep train --json` prints about it."""
        return {
            "seed": self.best.seed,
            "spans": self.spans(),
            "test": self.best.test.scores,
            "baselines": {name: outcome.scores for name, outcome in self.baselines.items()},
            "over_seeds": self.over_seeds(),
            "runs": [
                {
                    "seed": run.seed,
                    "validation_score": run.fit.score,
                    "test": run.test.scores,
                    "curve": run.fit.curve,
                }
                for run in self.runs
            ],
        }


def _outcome(result: Result, candle: CandleBody) -> Outcome:
    figures = result.run_stats() | judge(result, candle)._asdict()
    sides = np.sign(result.position()).astype(np.int8)
    return Outcome({name: figures[name] for name in _FIGURES}, result.equity, sides)


def _run(strategy: Learner, bars: Bars, task: Task) -> Run:
    trained, fit = strategy.learn(task)
    result = backtest(trained, bars, **vars(task.settings))
    return Run(task.seed, trained, fit, _outcome(result, trained.candle()))


def _baselines(best: Run, market: Market) -> dict[str, Outcome]:
    count, candle = len(market.time), best.strategy.candle()
    random = np.random.default_rng(best.seed)

    def trade(sides: Sides, sizing: Mapping[str, float] = best.strategy.sizing()) -> Outcome:
        strategy = FixedSides(np.pad(sides, (market.first_step, 0)), **sizing)
        return _outcome(Engine().run(strategy, market), candle)

    def median(choices: Iterable[Sides]) -> Outcome:
        ranked = sorted(map(trade, choices), key=lambda one: one.scores["final_equity"])
        return ranked[len(ranked) // 2]

    shifts = random.integers(count, size=_RANDOM_RUNS)
    return {
        "buy_and_hold": trade(np.ones(count, np.int8), {"weight": 1.0}),
        "flat": trade(np.zeros(count, np.int8)),
        "random": median(random.choice(SIDES, count) for _ in range(_RANDOM_RUNS)),
        "shifted": median(np.roll(best.test.sides, shift) for shift in shifts),
    }


def _learner(strategy: Learner | type | str) -> Learner:
    instance = strategy_class(strategy)() if isinstance(strategy, type | str) else strategy
    if not isinstance(instance, Learner):
        raise ForestepError(
            f"{type(instance).__name__} does not learn: it is no forestep.Learner. "
            "To choose a strategy's parameters, use a sweep."
        )
    return instance


def _in_turn(
    strategy: Learner, bars: Bars, tasks: Sequence[Task], progress: Progress | None
) -> list[Run]:
    def report(place: int, done: int, total: int) -> None:
        if progress:
            progress(place * total + done, len(tasks) * total)

    return [
        _run(strategy, bars, dataclasses.replace(task, progress=functools.partial(report, place)))
        for place, task in enumerate(tasks)
    ]


def _side_by_side(
    strategy: Learner,
    bars: Bars,
    tasks: Sequence[Task],
    progress: Progress | None,
    executor: Executor,
) -> list[Run]:
    futures = [executor.submit(_run, strategy, bars, task) for task in tasks]
    try:
        for done, future in enumerate(as_completed(futures), start=1):
            future.result()
            if progress:
                progress(done, len(tasks))
        return [future.result() for future in futures]
    finally:
        for future in futures:
            future.cancel()


def train(
    strategy: Learner | type | str,
    bars: Bars | Mapping[str, Bars],
    *,
    split: str | Sequence[float] = (0.6, 0.2, 0.2),
    seed: int = 0,
    seeds: int = 1,
    device: str = "cpu",
    executor: Executor | None = None,
    progress: Progress | None = None,
    **settings: Any,
) -> Training:
    """Train with `seeds` seeds from `seed` on, and test each after the costs in `settings`.

    `split` is three fractions or counts of the bars from `start` to `end`. An `executor` runs
    the seeds side by side.
    """
    learner = _learner(strategy)
    account = settings_for(type(learner), settings)
    if not isinstance(bars, Bars):
        raise ForestepError("A learning trader takes the bars of one symbol.")
    if account.deposits:
        raise ForestepError("Training takes no deposits: they would count as rewards.")
    if not 1 <= seeds <= MAX_SEEDS or not 0 <= seed < 2**62:
        raise ForestepError(
            f"Expected 1 to {MAX_SEEDS:,} seeds from 0 on, not {seeds:,} from {seed}."
        )
    chosen = Market(bars, account)
    bars = bars[chosen.first_step : len(chosen.universe.time)]
    account = dataclasses.replace(account, start=None, end=None)
    ends = split_rows(len(bars), split)
    bars = bars[: ends.test_end]
    tasks = [
        Task(bars[: ends.validation_end], ends.train_end, account, number, device)
        for number in range(seed, seed + seeds)
    ]
    if executor is None:
        runs = _in_turn(learner, bars, tasks, progress)
    else:
        runs = _side_by_side(learner, bars, tasks, progress, executor)
    best = max(runs, key=lambda run: -math.inf if math.isnan(run.fit.score) else run.fit.score)
    first_tested = bars.local_time[-len(best.test.equity)]
    market = Market(bars, dataclasses.replace(account, start=first_tested))
    return Training(market, ends, runs, best, _baselines(best, market))
