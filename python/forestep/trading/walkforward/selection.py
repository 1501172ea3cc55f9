"""What each training window of a walk-forward test yields: the best trial, or a new model."""

import dataclasses
import itertools
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from forestep.checkpoint import Checkpoint
from forestep.errors import ForestepError
from forestep.indicators import IndicatorCache
from forestep.trading.data.universe import Universe
from forestep.trading.execution.market import Market
from forestep.trading.execution.settings import Settings
from forestep.trading.learning.learner import Learner, Task
from forestep.trading.strategy.base import Strategy
from forestep.trading.sweeps.grid import Choices
from forestep.trading.sweeps.trials import Objective, Recipe, TrialRunner
from forestep.trading.walkforward.windows import Window

_VALIDATION_SHARE = 0.25


class Candidate(NamedTuple):
    """One parameter set on one training window."""

    window: int
    trial: int
    score: float = math.nan
    stats: Mapping[str, float] = {}
    model: Checkpoint | None = None
    error: str | None = None

    @property
    def merit(self) -> tuple[bool, float, int]:
        """Ties go to the first trial, so that the order in which workers finish does not matter."""
        return self.error is None, -math.inf if math.isnan(self.score) else self.score, -self.trial


@dataclass
class WindowSearch:
    """The job that goes to each worker once. Its items count through the trials of each window."""

    recipe: Recipe
    choices: Choices
    objective: Objective
    universe: Universe
    settings: Settings
    """Without start, end or deposits."""
    windows: Sequence[Window]
    warmup: int | None
    seed: int
    device: str
    cache: IndicatorCache = field(default_factory=IndicatorCache)
    _latest: tuple[int, Market] | None = None

    def market(self, number: int) -> Market:
        """A training window, with its warm-up and none of the later ones."""
        latest = self._latest
        if latest is None or latest[0] != number:
            window = self.windows[number]
            settings = dataclasses.replace(
                self.settings, start=self.universe.local_time[window.train_start]
            )
            bars = self.universe.head(window.train_end)
            if self.warmup is not None:
                since = bars.time[max(window.train_start - self.warmup, 0)]
                bars = bars.with_bars(
                    {s: one[one.time.searchsorted(since) :] for s, one in bars.items()}
                )
            latest = self._latest = number, Market(bars, settings)
        return latest[1]

    def __call__(self, items: Iterable[int]) -> list[Candidate]:
        found: list[Candidate] = []
        for number, group in itertools.groupby(items, lambda item: item // len(self.choices)):
            trials = (item % len(self.choices) for item in group)
            if issubclass(self.recipe.kind, Learner):
                found += [self._learn(number, trial) for trial in trials]
            else:
                found += self._backtest(number, trials)
        return found

    def strategy(self, chosen: Candidate) -> Strategy:
        """What trades the test window after a candidate's training window."""
        strategy = self.recipe.make(self.choices[chosen.trial])
        if isinstance(strategy, Learner) and chosen.model is not None:
            return strategy.with_model(chosen.model)
        return strategy

    def _backtest(self, number: int, trials: Iterable[int]) -> list[Candidate]:
        job = TrialRunner(self.recipe, self.choices.names, self.market(number), self.cache)
        batch = job((trial, self.choices.rows[trial]) for trial in trials)
        return [
            Candidate(number, trial, float(self.objective.scores(stats)), stats)
            for trial, stats in zip(batch.trials, batch.stats, strict=True)
        ] + [Candidate(number, trial, error=error) for trial, error in batch.errors.items()]

    def _learn(self, number: int, trial: int) -> Candidate:
        window, (whole,) = self.windows[number], self.universe.values()
        bars = whole[window.train_start : window.train_end]
        train_end = len(bars) - math.ceil(len(bars) * _VALIDATION_SHARE)
        try:
            learner = self.recipe.make(self.choices[trial])
            assert isinstance(learner, Learner)
            _, fit = learner.learn(Task(bars, train_end, self.settings, self.seed, self.device))
        except ForestepError as error:
            return Candidate(number, trial, error=str(error))
        return Candidate(number, trial, float(fit.score), model=fit.checkpoint)
