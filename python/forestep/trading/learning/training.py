"""Training a learner: split by time, choose on validation, and judge on bars that it never saw."""

import dataclasses
import functools
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from typing import Any

import numpy as np

from forestep.errors import ForestepError
from forestep.files import StrPath
from forestep.time import stamp_text
from forestep.trading.backtesting import backtest, settings_for, strategy_class
from forestep.trading.data.bars import Bars, Floats
from forestep.trading.execution.engine import Engine
from forestep.trading.execution.market import Market
from forestep.trading.learning.accounts import FixedSides, judge
from forestep.trading.learning.learner import Learner, Task
from forestep.trading.results.result import Result
from forestep.trading.rewards import SIDES, CandleBody, Sides
from forestep.training.driver import Driver, Progress, resumed
from forestep.training.fit import Fit, Training, over_seeds
from forestep.training.splits import PartEnds, split_rows

Scores = dict[str, float]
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
class Agent:
    """One seed: the trained strategy, how it learned, and its test."""

    seed: int
    strategy: Learner
    fit: Fit
    test: Outcome


@dataclass(frozen=True)
class StrategyTraining(Training):
    """Every seed's agent, and the baselines on the same test bars."""

    market: Market
    """The bars and the costs. Its traded steps are the test."""
    split: PartEnds
    runs: Sequence[Agent]
    baselines: Mapping[str, Outcome]

    @property
    def best(self) -> Agent:
        """The agent that validated best."""
        return self.runs[self.seed - self.runs[0].seed]

    @property
    def strategy(self) -> Learner:
        """Its strategy, ready for `backtest`."""
        return self.best.strategy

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
        spreads = {
            name: over_seeds(run.test.scores[name] for run in self.runs) for name in _FIGURES
        }
        return {
            label: {name: spread[label] for name, spread in spreads.items()}
            for label in ("median", "min", "max")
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


def _run(strategy: Learner, bars: Bars, task: Task, seed: int, progress: Progress | None) -> Agent:
    trained, fit = strategy.learn(dataclasses.replace(task, seed=seed, progress=progress))
    result = backtest(trained, bars, **vars(task.settings))
    return Agent(seed, trained, fit, _outcome(result, trained.candle()))


def _baselines(best: Agent, market: Market) -> dict[str, Outcome]:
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


def train(
    strategy: Learner | type | str,
    bars: Bars | Mapping[str, Bars],
    *,
    split: str | Sequence[float] = (0.6, 0.2, 0.2),
    seed: int = 0,
    seeds: int = 1,
    resume: StrPath | None = None,
    device: str = "cpu",
    workers: int | None = None,
    cluster: str | None = None,
    executor: Executor | None = None,
    progress: Progress | None = None,
    **settings: Any,
) -> StrategyTraining:
    """Train with `seeds` seeds from `seed` on, and test each after the costs in `settings`.

    `split` is three fractions or counts of the bars from `start` to `end`. The seeds run side by
    side on `workers` processes, a Dask `cluster` or any `executor`. `resume` names a saved model
    to train on from.
    """
    driver = Driver(seed, seeds, workers, cluster, executor, progress)
    learner = resumed(_learner(strategy), resume)
    account = settings_for(type(learner), settings)
    if not isinstance(bars, Bars):
        raise ForestepError("A learning trader takes the bars of one symbol.")
    if account.deposits:
        raise ForestepError("Training takes no deposits: they would count as rewards.")
    chosen = Market(bars, account)
    bars = bars[chosen.first_step : len(chosen.universe.time)]
    account = dataclasses.replace(account, start=None, end=None)
    ends = split_rows(len(bars), split)
    bars = bars[: ends.test_end]
    task = Task(bars[: ends.validation_end], ends.train_end, account, device=device)
    runs = driver.each_seed(functools.partial(_run, learner, bars, task))
    fits = {seed: run.fit for seed, run in runs.items()}
    best = runs[Training(fits).seed]
    first_tested = bars.local_time[-len(best.test.equity)]
    market = Market(bars, dataclasses.replace(account, start=first_tested))
    return StrategyTraining(fits, market, ends, list(runs.values()), _baselines(best, market))
