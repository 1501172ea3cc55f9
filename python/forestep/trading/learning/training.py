"""Training a learner: split by time, choose on validation, and judge on bars that it never saw."""

import dataclasses
import functools
from collections.abc import Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from typing import Any, Unpack

from forestep.errors import ForestepError
from forestep.files import StrPath
from forestep.time import stamp_text
from forestep.trading.backtesting import backtest, settings_for, strategy_class
from forestep.trading.data.bars import Bars
from forestep.trading.data.universe import Universe
from forestep.trading.execution.keywords import SettingKeywords, takes_settings
from forestep.trading.execution.market import Market
from forestep.trading.execution.settings import Settings
from forestep.trading.learning.learner import Learner, Task
from forestep.trading.learning.outcomes import (
    FIGURES,
    Outcome,
    Scores,
    baselines,
    outcome_of,
    verdict,
)
from forestep.trading.strategy.signals import overrides
from forestep.training.driver import Driver, Progress, resumed
from forestep.training.fit import Fit, Training, over_seeds
from forestep.training.splits import PartEnds, split_rows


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
    timing: float
    """The share of the shifted runs that ended with less than the agent."""

    @property
    def best(self) -> Agent:
        """The agent that validated best."""
        return self.runs[self.seed - self.runs[0].seed]

    @property
    def strategy(self) -> Learner:
        """Its strategy, ready for `backtest`."""
        return self.best.strategy

    @property
    def verdict(self) -> str:
        """What the test says about the agent, in plain words."""
        return verdict(self.best.test, self.baselines["buy_and_hold"], self.timing)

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
        spreads = {name: over_seeds(run.test.scores[name] for run in self.runs) for name in FIGURES}
        return {
            label: {name: spread[label] for name, spread in spreads.items()}
            for label in ("median", "min", "max")
        }

    def summary(self) -> dict[str, Any]:
        """Everything that `forestep train --json` prints about it."""
        return {
            "seed": self.best.seed,
            "verdict": self.verdict,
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


def _run(
    strategy: Learner,
    task: Task,
    bars: Universe,
    account: Settings,
    seed: int,
    progress: Progress | None,
) -> Agent:
    trained, fit = strategy.learn(dataclasses.replace(task, seed=seed, progress=progress))
    result = backtest(trained, bars, **vars(account))
    return Agent(seed, trained, fit, outcome_of(result, trained))


def _between(universe: Universe, first: int, stop: int) -> Universe:
    """The bars of some time steps."""
    if not first:
        return universe.head(stop)
    bounds = {symbol: universe.steps_of(symbol).searchsorted([first, stop]) for symbol in universe}
    return universe.with_bars({s: universe[s][start:end] for s, (start, end) in bounds.items()})


def _learner(strategy: Learner | type | str) -> Learner:
    instance = strategy_class(strategy)() if isinstance(strategy, type | str) else strategy
    if not isinstance(instance, Learner):
        raise ForestepError(
            f"{type(instance).__name__} does not learn: it is no forestep.Learner. "
            "To choose a strategy's parameters, use a sweep."
        )
    return instance


@takes_settings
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
    **settings: Unpack[SettingKeywords],
) -> StrategyTraining:
    """Train with `seeds` seeds from `seed` on, and test each after the costs in `settings`.

    `split` is three fractions or counts of the time steps from `start` to `end`. The seeds run
    side by side on `workers` processes, a Dask `cluster` or any `executor`. `resume` names a saved
    model to train on from.
    """
    driver = Driver(seed, seeds, workers, cluster, executor, progress)
    learner = resumed(_learner(strategy), resume)
    account = settings_for(type(learner), settings)
    if account.deposits:
        raise ForestepError("Training takes no deposits: they would count as rewards.")
    chosen = Market(bars, account)
    universe = _between(Universe(bars), chosen.first_step, len(chosen.universe.time))
    account = dataclasses.replace(account, start=None, end=None)
    ends = split_rows(len(universe.time), split)
    universe = universe.head(ends.test_end)
    # The learner gets the bars as a strategy sees them, with outside data and splits worked in.
    known: Any = Market(universe, account).universe.head(ends.validation_end)
    if universe.single and not overrides(type(learner), "weights"):
        (known,) = known.values()
    own = dataclasses.replace(account, data=None, members=None, splits=None)
    task = Task(known, ends.train_end, own, device=device)
    runs = driver.each_seed(functools.partial(_run, learner, task, universe, account))
    fits = {seed: run.fit for seed, run in runs.items()}
    best = runs[Training(fits).seed]
    first_tested = universe.local_time[-len(best.test.equity)]
    market = Market(universe, dataclasses.replace(account, start=first_tested))
    others, timing = baselines(best.test, best.strategy, market, best.seed)
    return StrategyTraining(fits, market, ends, list(runs.values()), others, timing)
