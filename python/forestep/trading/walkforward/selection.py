"""What each training window of a walk-forward test yields: the best trial, or a new model."""

import dataclasses
import itertools
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from forestep.checkpoint import Checkpoint
from forestep.errors import ForestepError
from forestep.indicators import IndicatorCache
from forestep.trading.data.universe import Universe
from forestep.trading.execution.engine import Engine
from forestep.trading.execution.market import Market
from forestep.trading.execution.settings import Settings
from forestep.trading.learning.learner import Learner, Task
from forestep.trading.strategy.base import Strategy
from forestep.trading.strategy.signals import overrides
from forestep.trading.sweeps.grid import Choices
from forestep.trading.sweeps.recipe import Objective, Recipe
from forestep.trading.sweeps.tally import Batch, Row
from forestep.trading.sweeps.trials import TrialRunner, error_text, row_of
from forestep.trading.walkforward.proven_signals import ProvenSignals
from forestep.trading.walkforward.windows import Window

_VALIDATION_SHARE = 0.25


class Candidate(NamedTuple):
    """The best of some parameter sets on one training window."""

    window: int
    trial: int
    score: float = math.nan
    stats: Mapping[str, float] = {}
    model: Checkpoint | None = None
    error: str | None = None
    tried: int = 1
    failed: int = 0

    @property
    def merit(self) -> tuple[bool, float, int]:
        """Ties go to the first trial, so that the order in which workers finish does not matter."""
        return self.error is None, -math.inf if math.isnan(self.score) else self.score, -self.trial


def _since(universe: Universe, time: np.datetime64) -> Universe:
    members = {symbol: bars[bars.time.searchsorted(time) :] for symbol, bars in universe.items()}
    return universe.with_bars(members)


@dataclass
class WindowSearch:
    """Runs trials on training windows. Each of its methods that takes items is a job for workers."""

    recipe: Recipe
    choices: Choices
    objective: Objective
    whole: Market
    """All the bars up to the end of the test."""
    bars: Universe
    """The same as they were given."""
    settings: Settings
    """Without start, end or deposits."""
    windows: Sequence[Window]
    warmup: int | None
    seed: int
    device: str
    purged: int = 0
    """The steps before a window's end whose label columns reach past the gap."""
    cache: IndicatorCache = field(default_factory=IndicatorCache)
    _latest: tuple[int, Market] | None = None

    def market(self, number: int) -> Market:
        """A training window, with its warm-up and none of the later bars."""
        latest = self._latest
        if latest is None or latest[0] != number:
            window, clock = self.windows[number], self.whole.universe.local_time
            bars = self.bars
            if self.warmup is not None:
                bars = _since(
                    bars, self.whole.universe.time[max(window.train_start - self.warmup, 0)]
                )
            span = {"start": clock[window.train_start], "end": clock[window.train_end - 1]}
            latest = self._latest = number, Market(bars, dataclasses.replace(self.settings, **span))
        return latest[1]

    @cached_property
    def markets(self) -> list[Market]:
        return list(map(self.market, range(len(self.windows))))

    def strategy(self, chosen: Candidate) -> Strategy:
        """What trades the test window after a candidate's training window."""
        strategy = self.recipe.make(self.choices[chosen.trial])
        if isinstance(strategy, Learner) and chosen.model is not None:
            return strategy.with_model(chosen.model)
        return strategy

    def proven_signals(self, trial: int) -> ProvenSignals | None:
        """A trial's signals on all the bars, if they are what each window would give by itself."""
        if self.warmup is not None or issubclass(self.recipe.kind, Learner):
            return None
        try:
            with self.cache.active():
                return ProvenSignals.of(self.recipe.make(self.choices[trial]), self.whole.universe)
        except ForestepError:
            return None

    def best_of(self, number: int, batch: Batch) -> Candidate:
        failed = len(batch.errors)
        if not len(batch.trials):
            first = min(batch.errors)
            return Candidate(number, first, error=batch.errors[first], tried=failed, failed=failed)
        place = self.objective.best(batch.stats) or 0
        row, score = batch.row(place), float(self.objective.scores(batch.stats)[place])
        tried = len(batch.trials) + failed
        return Candidate(number, row.trial, score, row.stats, tried=tried, failed=failed)

    def by_trial(self, trials: Iterable[int]) -> list[Candidate]:
        """Each trial on every window, with its array code run only once where that is proven."""
        rows: list[list[Row]] = [[] for _ in self.windows]
        errors: list[dict[int, str]] = [{} for _ in self.windows]
        for trial in map(int, trials):
            signals = self.proven_signals(trial)
            for number, market in enumerate(self.markets):
                try:
                    if signals:
                        result = signals.run(market)
                    else:
                        result = Engine().run(self.recipe.make(self.choices[trial]), market)
                    rows[number].append(row_of(trial, result))
                except ForestepError as error:
                    errors[number][trial] = error_text(error)
        batches = enumerate(map(Batch.of, rows, errors))
        return [self.best_of(n, batch) for n, batch in batches if rows[n] or errors[n]]

    def by_window(self, items: Iterable[int]) -> list[Candidate]:
        """The items count through the trials of each window in turn."""
        found: list[Candidate] = []
        for number, group in itertools.groupby(items, lambda item: item // len(self.choices)):
            trials: Iterator[int] = (item % len(self.choices) for item in group)
            if issubclass(self.recipe.kind, Learner):
                found += [self._learn(number, trial) for trial in trials]
            else:
                job = TrialRunner(self.recipe, self.choices, self.market(number), False, self.cache)
                found.append(self.best_of(number, job(trials)))
        return found

    def _learn(self, number: int, trial: int) -> Candidate:
        window = self.windows[number]
        end = max(window.train_end - self.purged, window.train_start + 1)
        universe = self.whole.universe
        bars: Any = _since(universe.head(end), universe.time[window.train_start])
        if len(bars) == 1 and not overrides(self.recipe.kind, "weights"):
            (bars,) = bars.values()
        steps = len(bars.time)
        train_end = steps - int(np.ceil(steps * _VALIDATION_SHARE))
        gap = window.test_start - end
        try:
            learner = self.recipe.make(self.choices[trial])
            assert isinstance(learner, Learner)
            task = Task(bars, train_end, self.settings, self.seed, self.device, gap=gap)
            _, fit = learner.learn(task)
        except ForestepError as error:
            return Candidate(number, trial, error=error_text(error), failed=1)
        return Candidate(number, trial, float(fit.score), model=fit.checkpoint)
