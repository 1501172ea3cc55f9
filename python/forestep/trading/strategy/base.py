"""The base class of strategies."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from forestep._core import trading as core
from forestep.errors import ForestepError
from forestep.params import Configurable
from forestep.trading.data.arrays import one_each, own
from forestep.trading.data.universe import Universe
from forestep.trading.results.tracked import Tracked
from forestep.trading.strategy.context import Context, Fill
from forestep.trading.strategy.isolation import own_copy
from forestep.trading.strategy.rules import Rules

if TYPE_CHECKING:
    from forestep.trading.data.bars import Bars
    from forestep.trading.results.result import Result


class Track(core.SeriesView):
    """An array read at the current bar: `.now`, and `.ago(n)`, which is NaN before the first."""

    __slots__ = ()

    def __bool__(self) -> bool:
        raise ForestepError("A track is a whole series: test its current value, `.now`.")


class Strategy(Configurable):
    """Annotated attributes are the parameters. Define one of `rules`, `weights` and `on_bar`."""

    engine: ClassVar[str] = "forestep"
    """The engine that runs it unless another is asked for."""

    _scope: tuple[Universe, str | None, list[tuple[Track, Tracked]]] | None = None
    _shared: ClassVar[tuple[str, ...]] = ()
    """The attributes that no run changes, so that copies need not copy them."""

    def rules(self, bars: "Bars") -> Rules:
        """Signals for one symbol as whole arrays. In a portfolio it is called for each symbol."""
        raise NotImplementedError

    def weights(self, bars: Universe) -> ArrayLike:
        """Target shares of equity, a row per time step and a column per symbol. NaN holds."""
        raise NotImplementedError

    def setup(self, bars: Any) -> None:
        """Runs once, first, with the `Bars`, or with the `Universe` of a portfolio."""

    def on_bar(self, ctx: Context) -> None:
        """Runs once per time step, when its bars have closed."""
        raise NotImplementedError

    def on_fill(self, ctx: Context, fill: Fill) -> None:
        """Runs for each fill when its bar has closed, before `on_bar`."""

    def seen_until(self, bars: Universe) -> np.datetime64 | None:
        """For a learned strategy: the last of these bars' `time` that trained or chose it."""
        return None

    def model_notes(self, bars: Universe) -> list[str]:
        """For a strategy with `seen_until`: how these bars differ from those that trained it."""
        return []

    def metrics(self, result: "Result") -> Mapping[str, float]:
        """Figures of the strategy's own to add to `result.stats`."""
        return {}

    def track(
        self, values: ArrayLike, name: str | None = None, *, symbol: str | None = None
    ) -> Track:
        """Make an array readable bar by bar, and draw it in the report.

        In a portfolio's `setup` it has a value per bar of `symbol`, or else one per time step.
        """
        if self._scope is None:
            raise ForestepError("track belongs in setup, rules or weights.")
        universe, current, tracks = self._scope
        symbol = current if symbol is None else symbol
        count = len(universe.time if symbol is None else universe[symbol])
        tracks.append((Track(), Tracked(own(one_each(values, count, "track")), symbol, name)))
        return tracks[-1][0]

    def clone(self) -> Self:
        """A deep copy. Every run gets one, so that it cannot affect another."""
        return own_copy(self, self._shared)
