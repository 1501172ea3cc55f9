"""Running parameter sets, and keeping only a row of figures from each."""

import itertools
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from forestep import registry
from forestep.errors import ForestepError, blame, unknown
from forestep.indicators import IndicatorCache
from forestep.params import REQUIRED, parameters
from forestep.trading.backtesting import StrategyLike, strategy_class
from forestep.trading.data.bars import Floats
from forestep.trading.execution.engine import Engine
from forestep.trading.execution.market import Market
from forestep.trading.guard.lookahead import check
from forestep.trading.guard.status import LookAheadError, UnrepeatableError
from forestep.trading.strategy.base import Strategy
from forestep.trading.strategy.signals import has_callbacks, style_of
from forestep.trading.sweeps.overfitting import block_moments, sampled_steps

# On fewer bars than this, a trial spends most of its time in Python, where threads only queue.
_BARS_WORTH_THREADS = 20_000
_LOWER_IS_BETTER = (
    "max_drawdown",
    "longest_drawdown_bars",
    "volatility",
    "fees",
    "spread_cost",
    "slippage_cost",
    "refused_orders",
    "ambiguous_bars",
)


@dataclass(frozen=True)
class Recipe:
    """Makes the strategy of each trial, and runs it."""

    kind: type[Strategy]
    base: Strategy | None
    """The instance that was given, whose other parameters and attributes every trial keeps."""
    engine: str

    @classmethod
    def of(cls, strategy: StrategyLike, engine: str | None = None) -> "Recipe":
        base = strategy.clone() if isinstance(strategy, Strategy) else None
        kind = type(strategy) if isinstance(strategy, Strategy) else strategy_class(strategy)
        style_of(kind)  # type: ignore[arg-type]
        recipe = cls(kind, base, engine or kind.engine)
        recipe.runner()
        return recipe

    @property
    def fixed(self) -> dict[str, Any]:
        """The parameters' values where a trial sets none."""
        if self.base is not None:
            return self.base.params
        return {n: p.default for n, p in parameters(self.kind).items() if p.default is not REQUIRED}

    def make(self, values: Mapping[str, Any]) -> Strategy:
        with blame(self.kind.__name__):
            if self.base is None:
                return self.kind(**values).clone()
            made = self.kind(**(self.base.params | dict(values)))
        for name in vars(self.base).keys() - vars(made).keys():
            vars(made)[name] = vars(self.base)[name]
        return made.clone()

    def runner(self) -> Engine:
        return Engine() if self.engine == "forestep" else registry.create("engine", self.engine)

    def suits_threads(self, market: Market) -> bool:
        """Whether nearly all of a trial runs outside Python."""
        long = len(market.universe.time) >= _BARS_WORTH_THREADS
        return long and not has_callbacks(self.kind) and self.engine == "forestep"


@dataclass(frozen=True)
class Objective:
    """The figure that ranks trials. A minus before its name asks for the lowest."""

    text: str

    @property
    def name(self) -> str:
        return str(self.text).removeprefix("-")

    @property
    def lower_is_better(self) -> bool:
        return self.name != self.text or self.name in _LOWER_IS_BETTER

    def scores(self, stats: Mapping[str, Any]) -> Floats:
        """Higher is better. A trial that failed or never traded has NaN."""
        if self.name not in stats:
            raise ForestepError(unknown("objective", self.name, stats))
        sign = -1 if self.lower_is_better else 1
        return np.where(
            np.asarray(stats["trades"]) > 0, sign * np.asarray(stats[self.name]), np.nan
        )

    def best(self, stats: Mapping[str, Floats]) -> int | None:
        """The first trial with the highest score, if any has one."""
        scores = self.scores(stats) if stats else np.empty(0)
        return None if np.isnan(scores).all() else int(np.nanargmax(scores))


class Batch(NamedTuple):
    """Finished trials: the figures of those that ran, and the messages of those that failed."""

    trials: list[int]
    stats: list[dict[str, float]]
    moments: Floats
    """For each of `trials`, its `block_moments`."""
    errors: dict[int, str]


@dataclass
class TrialRunner:
    """The job that goes to each worker once."""

    recipe: Recipe
    names: tuple[str, ...]
    market: Market
    cache: IndicatorCache = field(default_factory=IndicatorCache)

    def screen(self, rows: Iterable[tuple[Any, ...]]) -> None:
        """Stop early at a look-ahead. Any other fault is left for the trial's own row."""
        for row in rows:
            try:
                strategy = self._make(row)
                with self.cache.active():
                    result = self.recipe.runner().run(strategy.clone(), self.market, guarded=True)
                result.engine = self.recipe.engine
                check(strategy, result, light=True)
            except (LookAheadError, UnrepeatableError):
                raise
            except ForestepError:
                continue

    def _make(self, row: tuple[Any, ...]) -> Strategy:
        return self.recipe.make(dict(zip(self.names, row, strict=True)))

    def _run(self, runner: Engine, row: tuple[Any, ...]) -> tuple[Floats, dict[str, float]]:
        result = runner.run(self._make(row), self.market)
        return result.growth, result.measure()

    def __call__(self, chunk: Iterable[tuple[int, tuple[Any, ...]]]) -> Batch:
        market, runner = self.market, self.recipe.runner()
        steps = sampled_steps(len(market.time))
        trials, stats, curves, errors = [], [], [], {}
        with self.cache.active():
            for trial, row in chunk:
                try:
                    growth, figures = self._run(runner, row)
                except ForestepError as error:
                    errors[trial] = "\n".join([str(error), *getattr(error, "__notes__", ())])
                    continue
                trials.append(trial)
                stats.append(figures)
                curves.append(growth[steps])
        floor = market.settings.risk_free / market.periods_per_year
        return Batch(trials, stats, block_moments(curves, steps, floor), errors)


class Tally:
    """The figures of all trials so far, as a column each."""

    def __init__(self, count: int, blocks: int) -> None:
        self.stats: dict[str, Floats] = {}
        self.fractional: set[str] = set()
        """The columns that hold more than whole numbers."""
        self.moments = np.zeros((count, 2, blocks))
        self.ran = np.zeros(count, dtype=bool)
        self.errors: dict[int, str] = {}
        self.done = 0

    def add(self, batch: Batch) -> None:
        self.errors |= batch.errors
        self.done += len(batch.trials) + len(batch.errors)
        if not batch.trials:
            return
        trials = np.array(batch.trials)
        self.ran[trials], self.moments[trials] = True, batch.moments
        # Only a strategy's own figures can make some trials' names differ from the others'.
        for names, group in itertools.groupby(
            zip(trials, batch.stats, strict=True), lambda pair: tuple(pair[1])
        ):
            places, rows = zip(*group, strict=True)
            self._fill(names, np.array(places), [tuple(row.values()) for row in rows])

    def _fill(self, names: Sequence[str], trials: Any, rows: list[tuple[float, ...]]) -> None:
        for name, values in zip(names, zip(*rows, strict=True), strict=True):
            if name not in self.stats:
                self.stats[name] = np.full(len(self.ran), np.nan)
            if name not in self.fractional and set(map(type, values)) != {int}:
                self.fractional.add(name)
            self.stats[name][trials] = values
