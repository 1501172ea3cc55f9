"""Extends our indicators by a bar at a cost that does not grow with the history.

The strategy's code runs on a short window. Each indicator that it calls has kept its whole inputs
and outputs, and works out its newest value from a recent part of them. That value is taken only if
the same computation gives the values before it bit for bit, so it is what a backtest would give.
"""

import math
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

import numpy as np
from numpy.typing import NDArray

from forestep._core import indicators as core
from forestep.indicators.cache import diverted
from forestep.trading.live.growing import GrowingArray

_COMPARED = 64
# An exponential average has forgotten its start, to the last bit, after this many periods.
_PERIODS_TO_FORGET = 64


def _as_tuple(result: Any) -> tuple[NDArray[Any], ...]:
    return result if type(result) is tuple else (result,)


class _Indicator:
    """One call of a kernel, with all that it has read and given."""

    def __init__(self, kernel: Callable[..., Any], args: tuple[Any, ...], result: Any) -> None:
        self._kernel, self._settings = kernel, args[1:]
        self._is_tuple = type(result) is tuple
        self._inputs = [GrowingArray(series) for series in args[0]]
        self._outputs = [GrowingArray(series) for series in _as_tuple(result)]
        periods = [value for value in self._settings if type(value) is int]
        self._span = 4 * _COMPARED + _PERIODS_TO_FORGET * sum(periods)
        # Kernels sum in blocks counted from the first known bar, and round by where a block starts.
        self._grain = 4 * math.lcm(*(max(period - period % 2, 1) for period in periods))
        known = np.logical_and.reduce([np.isfinite(series) for series in args[0]])
        self._first_known = int(known.argmax())
        self.window = len(known)

    def _from(self, start: int) -> tuple[NDArray[Any], ...]:
        series = [one.values[start:] for one in self._inputs]
        if self._kernel is core.obv and start:
            # It is a running total that begins with the first volume.
            series[1] = np.append(self._outputs[0].values[start], series[1][1:])
        return _as_tuple(self._kernel(tuple(series), *self._settings))

    def extend(self, window: tuple[NDArray[Any], ...], added: int) -> Any:
        """Take the last `added` values of each input, and give the outputs for the whole window."""
        for stored, series in zip(self._inputs, window, strict=True):
            stored.extend(series[len(series) - added :])
        self.window, span = len(window[0]), self._span + added
        while added:
            blocks = (len(self._inputs[0]) - span - self._first_known) // self._grain
            start = self._first_known + blocks * self._grain if blocks > 0 else 0
            pairs = list(zip(self._outputs, self._from(start), strict=True))
            if not start or all(
                stored.values[-_COMPARED:].tobytes() == new[-_COMPARED - added : -added].tobytes()
                for stored, new in pairs
            ):
                for stored, new in pairs:
                    stored.extend(new[-added:])
                break
            span *= 4
        outputs = tuple(one.values[len(one) - self.window :].copy() for one in self._outputs)
        return outputs if self._is_tuple else outputs[0]


class RunningIndicators:
    """Stands between a strategy and the kernels, which it must call in the same order each time.

    The first round is on the whole history. After that a window that has become longer has gained
    that many bars, unless the round is `moving` its start, with no new bar.
    """

    def __init__(self) -> None:
        self._indicators: list[_Indicator] = []
        self._calls = 0
        self._moving = False
        self.are_all_ours = True
        """False once an indicator has been called whose memory is unknown, such as TA-Lib's."""

    def round(self, *, moving: bool = False) -> AbstractContextManager[None]:
        """Serve the indicators of one run of the strategy's array code."""
        self._calls, self._moving = 0, moving
        return diverted(self)

    def call(self, function: Callable[..., Any], args: tuple[Any, ...], named: Any) -> Any:
        if getattr(core, getattr(function, "__name__", ""), None) is not function:
            self.are_all_ours = False
            return function(*args, **named)
        self._calls += 1
        if self._calls > len(self._indicators):
            result = function(*args)
            self._indicators.append(_Indicator(function, args, result))
            return result
        indicator, window = self._indicators[self._calls - 1], args[0]
        return indicator.extend(window, 0 if self._moving else len(window[0]) - indicator.window)
