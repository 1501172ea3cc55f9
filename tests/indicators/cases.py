"""The kernels, and how to call each of them and its TA-Lib twin on the same bars."""

import numpy as np
import talib
from numpy.lib.stride_tricks import sliding_window_view

from forestep import indicators as ta

HIGH, LOW, CLOSE, VOLUME = range(4)
INPUTS = {
    **dict.fromkeys(
        ["sma", "ema", "wma", "rsi", "macd", "bbands", "stddev", "roc", "max", "min"], (CLOSE,)
    ),
    **dict.fromkeys(["cci", "trange", "atr", "adx", "stoch", "willr"], (HIGH, LOW, CLOSE)),
    **dict.fromkeys(["mom", "rocp", "rocr", "dema", "tema", "sum", "var", "midpoint"], (CLOSE,)),
    **dict.fromkeys(["natr", "plus_di", "minus_di"], (HIGH, LOW, CLOSE)),
    "midprice": (HIGH, LOW),
    "obv": (CLOSE, VOLUME),
    "mfi": (HIGH, LOW, CLOSE, VOLUME),
}
NEVER_FORGET = {
    "ema",
    "rsi",
    "macd",
    "atr",
    "adx",
    "obv",
    "dema",
    "tema",
    "natr",
    "plus_di",
    "minus_di",
}
IN_PERCENT = {"rsi", "roc", "cci", "adx", "stoch", "willr", "mfi", "natr", "plus_di", "minus_di"}


def walk(count, seed=0, scale=100.0):
    """Rows of high, low, close and volume."""
    random = np.random.default_rng(seed)
    step = min(0.01, 0.5 / np.sqrt(count + 1))
    close = scale * np.exp(np.cumsum(random.normal(0, step, count)))
    up, down = random.random((2, count)) * step
    return np.array([close * (1 + up), close * (1 - down), close, random.random(count) * 1000])


def _call(function, name, bars, period):
    settings = () if period is None or name in ("trange", "obv") else (period,)
    if settings and name == "macd":
        settings = (period, 2 * period + 1, period - 1)
    if settings and name == "stoch":
        settings = (period, period - 1, 0, period // 2, 0)
    return np.atleast_2d(function(*(bars[row] for row in INPUTS[name]), *settings))


def ours(name, bars, period=None):
    """A row per output."""
    return _call(getattr(ta, name), name, bars, period)


def theirs(name, bars, period=None):
    return _call(getattr(talib, name.upper()), name, bars, period)


def cci_rounding(bars, period):
    """How far a few roundings of the typical price can move each CCI value.

    CCI divides by the window's mean deviation, so it magnifies them where prices nearly agree.
    """
    windows = sliding_window_view(bars[:VOLUME].sum(axis=0) / 3, period)
    mean = windows.mean(axis=1)
    deviation = np.abs(windows - mean[:, None]).mean(axis=1)
    return np.append(np.zeros(period - 1), 4 * np.spacing(mean) / (0.015 * deviation))


def assert_close(name, found, expected, bars, rounding=0):
    """The manual's tolerance: 1e-9 of the value or of its scale, which is 100 or the price."""
    power = {"rocp": 0, "rocr": 0, "var": 2}.get(name, 1)
    scale = 100 if name in IN_PERCENT else np.abs(bars[CLOSE]) ** power
    np.testing.assert_array_equal(np.isnan(found), np.isnan(expected))
    excess = np.abs(found - expected) - 1e-9 * np.maximum(np.abs(expected), scale) - rounding
    assert not (excess > 0).any(), f"{name} differs at bars {np.nonzero(excess > 0)[1][:5]}"


def assert_same_bits(found, expected):
    np.testing.assert_array_equal(found.view(np.int64), expected.view(np.int64))
