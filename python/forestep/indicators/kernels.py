"""The indicators that run in C++."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from forestep._core import indicators as core
from forestep.indicators.cache import computed
from forestep.indicators.causality import causal
from forestep.indicators.inputs import Floats, as_number, as_period, as_series
from forestep.indicators.talib_functions import talib_function


@causal
def sma(real: ArrayLike, timeperiod: int = 30) -> Floats:
    """Simple moving average."""
    return computed(core.sma, as_series(real=real), as_period(timeperiod))


@causal
def ema(real: ArrayLike, timeperiod: int = 30) -> Floats:
    """Exponential moving average, started from the simple average of its first period."""
    return computed(core.ema, as_series(real=real), as_period(timeperiod))


@causal
def wma(real: ArrayLike, timeperiod: int = 30) -> Floats:
    """Moving average whose weights rise linearly towards the newest bar."""
    return computed(core.wma, as_series(real=real), as_period(timeperiod))


@causal
def rolling_max(real: ArrayLike, timeperiod: int = 30) -> Floats:
    """The highest value of the last `timeperiod` bars, this one included."""
    return computed(core.rolling_max, as_series(real=real), as_period(timeperiod))


@causal
def rolling_min(real: ArrayLike, timeperiod: int = 30) -> Floats:
    """The lowest value of the last `timeperiod` bars, this one included."""
    return computed(core.rolling_min, as_series(real=real), as_period(timeperiod))


@causal
def stddev(real: ArrayLike, timeperiod: int = 5, nbdev: float = 1.0) -> Floats:
    """`nbdev` times the population standard deviation."""
    period = as_period(timeperiod, least=2)
    return computed(core.stddev, as_series(real=real), period, as_number("nbdev", nbdev))


@causal
def bbands(
    real: ArrayLike,
    timeperiod: int = 20,
    nbdevup: float = 2.0,
    nbdevdn: float = 2.0,
    matype: int = 0,
) -> tuple[Floats, Floats, Floats]:
    """Bollinger bands: upper, middle and lower. A `matype` other than 0, the SMA, runs in TA-Lib."""
    period = as_period(timeperiod, least=2)
    widths = as_number("nbdevup", nbdevup), as_number("nbdevdn", nbdevdn)
    if as_number("matype", matype):
        upper, middle, lower = talib_function("bbands")(real, period, *widths, matype)
        return upper, middle, lower
    return computed(core.bbands, as_series(real=real), period, *widths)


@causal
def macd(
    real: ArrayLike, fastperiod: int = 12, slowperiod: int = 26, signalperiod: int = 9
) -> tuple[Floats, Floats, Floats]:
    """Moving average convergence and divergence: the line, its signal and their difference."""
    return computed(
        core.macd,
        as_series(real=real),
        as_period(fastperiod, "fastperiod", 2),
        as_period(slowperiod, "slowperiod", 2),
        as_period(signalperiod, "signalperiod"),
    )


@causal
def rsi(real: ArrayLike, timeperiod: int = 14) -> Floats:
    """Relative strength index, from 0 to 100. It is 50 until the series first moves."""
    return computed(core.rsi, as_series(real=real), as_period(timeperiod, least=2))


@causal
def roc(real: ArrayLike, timeperiod: int = 10) -> Floats:
    """Rate of change in percent. It is 0 where the earlier value is 0."""
    return computed(core.roc, as_series(real=real), as_period(timeperiod))


@causal
def trange(high: ArrayLike, low: ArrayLike, close: ArrayLike) -> Floats:
    """True range: the bar's range, stretched to hold the close before it."""
    return computed(core.trange, as_series(high=high, low=low, close=close))


@causal
def atr(high: ArrayLike, low: ArrayLike, close: ArrayLike, timeperiod: int = 14) -> Floats:
    """Average true range, with Wilder's smoothing."""
    return computed(core.atr, as_series(high=high, low=low, close=close), as_period(timeperiod))


@causal
def adx(high: ArrayLike, low: ArrayLike, close: ArrayLike, timeperiod: int = 14) -> Floats:
    """Average directional index, from 0 to 100."""
    series = as_series(high=high, low=low, close=close)
    return computed(core.adx, series, as_period(timeperiod, least=2))


@causal
def cci(high: ArrayLike, low: ArrayLike, close: ArrayLike, timeperiod: int = 14) -> Floats:
    """Commodity channel index. It is 0 on a flat window."""
    series = as_series(high=high, low=low, close=close)
    return computed(core.cci, series, as_period(timeperiod, least=2))


@causal
def willr(high: ArrayLike, low: ArrayLike, close: ArrayLike, timeperiod: int = 14) -> Floats:
    """Williams' %R, from -100 to 0. It is 0 on a flat window."""
    series = as_series(high=high, low=low, close=close)
    return computed(core.willr, series, as_period(timeperiod, least=2))


@causal
def stoch(
    high: ArrayLike,
    low: ArrayLike,
    close: ArrayLike,
    fastk_period: int = 5,
    slowk_period: int = 3,
    slowk_matype: int = 0,
    slowd_period: int = 3,
    slowd_matype: int = 0,
) -> tuple[Floats, Floats]:
    """Slow stochastic: %K and %D. A `matype` other than 0, the SMA, runs in TA-Lib."""
    series = as_series(high=high, low=low, close=close)
    fast_k = as_period(fastk_period, "fastk_period")
    slow_k = as_period(slowk_period, "slowk_period")
    slow_d = as_period(slowd_period, "slowd_period")
    if as_number("slowk_matype", slowk_matype) or as_number("slowd_matype", slowd_matype):
        k, d = talib_function("stoch")(*series, fast_k, slow_k, slowk_matype, slow_d, slowd_matype)
        return k, d
    return computed(core.stoch, series, fast_k, slow_k, slow_d)


@causal
def obv(real: ArrayLike, volume: ArrayLike) -> Floats:
    """On-balance volume, started from the first bar's volume."""
    return computed(core.obv, as_series(real=real, volume=volume))


@causal
def mfi(
    high: ArrayLike, low: ArrayLike, close: ArrayLike, volume: ArrayLike, timeperiod: int = 14
) -> Floats:
    """Money flow index, from 0 to 100. It is 0 on a window with no flow."""
    series = as_series(high=high, low=low, close=close, volume=volume)
    return computed(core.mfi, series, as_period(timeperiod, least=2))


def _cross(first: ArrayLike, second: ArrayLike, order: int) -> NDArray[np.bool_]:
    """Either of the two series may have been given as a fixed level."""
    if np.isscalar(second):
        (line,) = as_series(first=first)
        lines: tuple[Floats, ...] = line, np.full_like(line, as_number("second", second))
    elif np.isscalar(first):
        (line,) = as_series(second=second)
        lines = np.full_like(line, as_number("first", first)), line
    else:
        lines = as_series(first=first, second=second)
    return computed(core.crossover, lines[::order])


@causal
def crossover(first: ArrayLike, second: ArrayLike) -> NDArray[np.bool_]:
    """True where `first` comes above `second`, a series or a level. A mere touch is no cross."""
    return _cross(first, second, 1)


@causal
def crossunder(first: ArrayLike, second: ArrayLike) -> NDArray[np.bool_]:
    """True where `first` comes below `second`, a series or a level. A mere touch is no cross."""
    return _cross(first, second, -1)
