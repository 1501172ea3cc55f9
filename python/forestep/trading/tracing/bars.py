"""Bars and universes whose every array is a stand-in."""

import math
from collections.abc import Callable
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from forestep.trading.data.bars import RESERVED, Bars
from forestep.trading.data.universe import Universe
from forestep.trading.tracing.arrays import Trace, Traced, causal_values


class _StandInField:
    """Makes its stand-in when it is first read, since code reads few of the arrays."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __get__(self, bars: "StandInBars", kind: type) -> Any:
        if bars is None:
            return self
        array = getattr(bars._plain, self._name)
        vars(bars)[self._name] = found = None if array is None else bars._stand_in(array)
        return found


class StandInBars(Bars):
    """Bars with a stand-in for each array and column."""

    _plain: Bars
    _stand_in: Callable[[NDArray[Any]], Any]

    @classmethod
    def over(cls, bars: Bars, stand_in: Callable[[NDArray[Any]], Any]) -> Self:
        twin = object.__new__(cls)
        state = twin.__dict__ = vars(bars).copy()
        for name in RESERVED:
            state.pop(name, None)
        if bars.columns:
            twin.columns = {name: stand_in(one) for name, one in bars.columns.items()}
        twin._plain, twin._stand_in = bars, stand_in
        return twin


for _name in RESERVED:
    setattr(StandInBars, _name, _StandInField(_name))


def _causal(values: object, source: object, trace: Trace) -> Any:
    if (found := causal_values(values, source)) is None:
        trace.lose()
        return values
    return found


class TracedBars(StandInBars):
    """One symbol's bars in a trace."""

    _trace: Trace
    _source: object

    @classmethod
    def of(cls, bars: Bars, trace: Trace, source: object) -> "TracedBars":
        twin = cls.over(bars, lambda one: Traced(one, trace, source))
        twin._trace, twin._source = trace, source
        return twin

    def timeframe(self, period: str, compute: Callable[[Bars], Any]) -> Any:
        trace, longer = self._trace, object()

        def follow(bars: Bars) -> Any:
            return _causal(compute(TracedBars.of(bars, trace, longer)), longer, trace)

        trace.reach = math.inf
        return Traced(trace.attempt(self._plain.timeframe, period, follow), trace, self._source)


class TracedUniverse(Universe):
    """The first `most` time steps in a trace, and as many of each symbol's own bars."""

    def __init__(self, universe: Universe, trace: Trace, most: int) -> None:
        self.single, self.symbols = universe.single, universe.symbols
        self._whole, self._trace, self._most = universe, trace, most
        self.steps_source = universe.symbols[0] if len(universe) == 1 else None

    def __len__(self) -> int:
        return len(self.symbols)

    @cached_property
    def _bars(self) -> dict[str, Bars]:  # type: ignore[override]
        """Code that asks only for matrices never needs them."""
        return {symbol: self.member(symbol) for symbol in self.symbols}

    def member(self, symbol: str) -> Bars:
        bars = self._whole[symbol]
        return TracedBars.of(
            bars if len(bars) <= self._most else bars[: self._most], self._trace, symbol
        )

    @cached_property
    def _head(self) -> Universe:
        return self._whole.head(self._most)

    @cached_property
    def time(self) -> Any:
        return Traced(self._head.time, self._trace, self.steps_source)

    @cached_property
    def local_time(self) -> Any:
        return Traced(self._head.local_time, self._trace, self.steps_source)

    def matrix(self, values: str | Callable[[Bars], Any] = "close") -> Any:
        trace = self._trace

        def follow(bars: Bars) -> Any:
            assert callable(values)
            return _causal(values(self[bars.symbol]), bars.symbol, trace)[: len(bars)]

        trace.reach = math.inf
        matrix = trace.attempt(self._head.matrix, follow if callable(values) else values)
        return Traced(np.asarray(matrix), trace, self.steps_source)

    def schedule(self, name: str) -> Any:
        self._trace.reach = math.inf
        return Traced(
            self._trace.attempt(self._head.schedule, name), self._trace, self.steps_source
        )

    def rebalance(self, schedule: str, weights: Any) -> Any:
        trace = self._trace
        trace.reach = math.inf
        # One row for all steps is a constant, but a row for each scheduled step may come from anywhere.
        if type(weights) is Traced or len(self) == 1 or np.ndim(weights) != 1:
            weights = _causal(weights, self.steps_source, trace)
        return Traced(
            trace.attempt(self._head.rebalance, schedule, weights), trace, self.steps_source
        )
