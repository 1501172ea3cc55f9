"""How a sweep makes the strategy of each trial, and which figure ranks the trials."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from forestep import registry
from forestep.errors import ForestepError, blame, unknown
from forestep.params import REQUIRED, parameters
from forestep.trading.backtesting import StrategyLike, strategy_class
from forestep.trading.data.bars import Floats
from forestep.trading.execution.engine import Engine
from forestep.trading.execution.market import Market
from forestep.trading.strategy.base import Strategy
from forestep.trading.strategy.signals import has_callbacks, style_of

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
