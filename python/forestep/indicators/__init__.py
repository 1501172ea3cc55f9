"""Technical indicators, with TA-Lib's arguments, defaults and outputs, in lower case.

Those listed here run in C++. Any other name is looked up among the indicator plugins, and then
among TA-Lib's functions. Each takes a series, or a matrix with a column for each symbol.
`cross_section` compares the symbols with each other.
"""

from collections.abc import Callable
from typing import Any

from forestep.indicators import cross_section as cross_section
from forestep.indicators.cache import IndicatorCache
from forestep.indicators.kernels import (
    adx,
    atr,
    bbands,
    cci,
    crossover,
    crossunder,
    ema,
    macd,
    mfi,
    obv,
    roc,
    rolling_max,
    rolling_min,
    rsi,
    sma,
    stddev,
    stoch,
    trange,
    willr,
    wma,
)

__all__ = [
    "IndicatorCache",
    "adx",
    "atr",
    "bbands",
    "cci",
    "crossover",
    "crossunder",
    "ema",
    "macd",
    "mfi",
    "obv",
    "roc",
    "rolling_max",
    "rolling_min",
    "rsi",
    "sma",
    "stddev",
    "stoch",
    "trange",
    "willr",
    "wma",
]

# TA-Lib's names, left out of `__all__` so that a star import does not hide Python's own.
max = rolling_max
min = rolling_min


def __getattr__(name: str) -> Callable[..., Any]:
    if name.startswith("_"):
        raise AttributeError(name)
    from forestep.indicators.lookup import find

    return find(name, globals())


def __dir__() -> list[str]:
    from forestep.indicators.lookup import found_names

    return sorted({*globals(), *found_names()})
