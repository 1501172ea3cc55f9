"""What an equity curve shows: returns, drawdowns and the Sharpe ratio through time."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from forestep.trading.data.bars import Floats

Steps = NDArray[np.intp]


def step_returns(growth: Floats) -> Floats:
    """The simple return from each step to the next; NaN once the account is empty."""
    return np.asarray(growth[1:] / np.where(growth[:-1] > 0, growth[:-1], np.nan) - 1)


def drawdown(growth: Floats) -> Floats:
    """The share by which a curve lies below its peak so far, as 0 or less."""
    return growth / np.maximum.accumulate(growth) - 1


class Drawdowns(NamedTuple):
    """Each fall from a peak, deepest first. One that has not ended recovers at `len(growth)`."""

    peak: Steps
    trough: Steps
    recovery: Steps
    depth: Floats


def drawdowns(growth: Floats) -> Drawdowns:
    fall = drawdown(growth)
    below = np.flatnonzero(fall < 0)
    edges = np.flatnonzero(np.diff(fall < 0, prepend=False, append=False))
    first, recovery = edges[::2], edges[1::2]
    lengths = recovery - first
    starts = np.cumsum(lengths) - lengths
    lowest = np.minimum.reduceat(fall[below], starts) if len(starts) else np.empty(0)
    bottoms = below[fall[below] == np.repeat(lowest, lengths)]
    order = np.argsort(lowest, kind="stable")
    trough = bottoms[bottoms.searchsorted(first)]
    return Drawdowns(first[order] - 1, trough[order], recovery[order], -lowest[order])


def rolling_sharpe(
    returns: Floats, window: int, periods_per_year: float, risk_free: float
) -> Floats:
    """The yearly Sharpe ratio of each `window` returns; NaN before that and where none varied."""
    from forestep.indicators import sma, stddev

    if window > len(returns):
        return np.full(len(returns), np.nan)
    deviation = stddev(returns, window) * np.sqrt(window / (window - 1))
    excess = sma(returns, window) - risk_free / periods_per_year
    return np.asarray(excess / np.where(deviation > 0, deviation, np.nan) * periods_per_year**0.5)
