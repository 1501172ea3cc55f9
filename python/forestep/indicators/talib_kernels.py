"""Kernels that stand in for TA-Lib's functions. Like those, each gives way to a plugin."""

from collections.abc import Callable

from numpy.typing import ArrayLike

from forestep._core import indicators as core
from forestep.indicators.cache import computed
from forestep.indicators.causality import causal
from forestep.indicators.inputs import Floats, as_number, as_period, as_series
from forestep.indicators.talib_functions import talib_function


@causal
def mom(real: ArrayLike, timeperiod: int = 10) -> Floats:
    """Momentum: the change over `timeperiod` bars."""
    return computed(core.mom, as_series(real=real), as_period(timeperiod))


@causal
def rocp(real: ArrayLike, timeperiod: int = 10) -> Floats:
    """Rate of change as a fraction. It is 0 where the earlier value is 0."""
    return computed(core.rocp, as_series(real=real), as_period(timeperiod))


@causal
def rocr(real: ArrayLike, timeperiod: int = 10) -> Floats:
    """The ratio to the earlier value. It is 0 where that is 0."""
    return computed(core.rocr, as_series(real=real), as_period(timeperiod))


@causal
def dema(real: ArrayLike, timeperiod: int = 30) -> Floats:
    """Double exponential moving average."""
    return computed(core.dema, as_series(real=real), as_period(timeperiod))


@causal
def tema(real: ArrayLike, timeperiod: int = 30) -> Floats:
    """Triple exponential moving average."""
    return computed(core.tema, as_series(real=real), as_period(timeperiod))


@causal
def sum(real: ArrayLike, timeperiod: int = 30) -> Floats:
    """The sum of the last `timeperiod` bars."""
    return computed(core.sum, as_series(real=real), as_period(timeperiod, least=2))


@causal
def var(real: ArrayLike, timeperiod: int = 5, nbdev: float = 1.0) -> Floats:
    """Population variance. As in TA-Lib, `nbdev` has no effect."""
    as_number("nbdev", nbdev)
    return computed(core.var, as_series(real=real), as_period(timeperiod))


@causal
def midpoint(real: ArrayLike, timeperiod: int = 14) -> Floats:
    """Halfway between the window's highest and lowest value."""
    return computed(core.midpoint, as_series(real=real), as_period(timeperiod, least=2))


@causal
def midprice(high: ArrayLike, low: ArrayLike, timeperiod: int = 14) -> Floats:
    """Halfway between the window's high and low."""
    return computed(core.midprice, as_series(high=high, low=low), as_period(timeperiod, least=2))


def _in_percent(
    kernel: Callable[..., Floats], series: tuple[Floats, ...], timeperiod: int
) -> Floats:
    """Over one bar TA-Lib defines these another way, and not in percent."""
    if (period := as_period(timeperiod)) > 1:
        return computed(kernel, series, period)
    unsmoothed: Floats = talib_function(kernel.__name__)(*series, period)
    return unsmoothed


@causal
def natr(high: ArrayLike, low: ArrayLike, close: ArrayLike, timeperiod: int = 14) -> Floats:
    """Average true range in percent of the close. It is 0 where that is 0."""
    return _in_percent(core.natr, as_series(high=high, low=low, close=close), timeperiod)


@causal
def plus_di(high: ArrayLike, low: ArrayLike, close: ArrayLike, timeperiod: int = 14) -> Floats:
    """Upward movement in percent of the true range."""
    return _in_percent(core.plus_di, as_series(high=high, low=low, close=close), timeperiod)


@causal
def minus_di(high: ArrayLike, low: ArrayLike, close: ArrayLike, timeperiod: int = 14) -> Floats:
    """Downward movement in percent of the true range."""
    return _in_percent(core.minus_di, as_series(high=high, low=low, close=close), timeperiod)


STAND_INS: dict[str, Callable[..., Floats]] = {
    function.__name__: function
    for function in (
        dema,
        midpoint,
        midprice,
        minus_di,
        mom,
        natr,
        plus_di,
        rocp,
        rocr,
        sum,
        tema,
        var,
    )
}
