"""Tests of whether a signal or a column knows the coming returns better than anything can."""

import math
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from forestep._core import trading as core
from forestep.trading.data.bars import Bars, Floats
from forestep.trading.data.universe import Universe
from forestep.trading.guard.cuts import busiest_symbols

BEYOND_CHANCE = 5.0
"""In standard errors. Chance gets that far once in two million tries."""
_LOOKBACKS = (1, 2, 3, 5, 10, 20, 40)
_HORIZONS = (1, 2, 3, 5, 10, 15, 21, 42, 63, 126, 252)
_LEAST_BARS, _MOST_BARS = 60, 20_000
_MOST_SYMBOLS, _LABEL_SYMBOLS = 30, 3
# No honest column explains a quarter of the variance of a coming return.
_LABEL_SHARE = 0.25
# Whether these fill depends on the path of their own bar, so they are no forecast of it.
_INSIDE_THE_BAR = ("limit", "stop", "stop_limit", "stop_loss", "take_profit", "trailing_stop")
_INSIDE_THE_BAR += ("liquidation", "break_even")  # type: ignore[assignment]


def _levels(prices: Floats) -> Floats:
    return np.log(prices) if prices.min() > 0 else prices


def _tamed(values: Floats) -> Floats:
    """Centred, and with the extremes drawn in, so that a few bars do not decide."""
    centred = values - values.mean(axis=0)
    limit = 3 * np.abs(centred).mean(axis=0)
    np.clip(centred, -limit, limit, out=centred)
    centred -= centred.mean(axis=0)
    return np.asarray(centred)


def _surprises(level: Floats, coming: Floats) -> Floats:
    """The part of each bar's `coming` returns that the prices up to that bar do not foretell."""
    level = level[: len(coming)]
    # A column at a time, which stays in the cache.
    known = np.empty((len(level), 1 + len(_LOOKBACKS)), order="F")
    known[:, 0] = _tamed(level)
    for column, bars in zip(known.T[1:], _LOOKBACKS, strict=True):
        column[:bars] = level[:bars] - level[0]
        np.subtract(level[bars:], level[:-bars], out=column[bars:])
        column[:] = _tamed(column)
    return np.asarray(coming - known @ np.linalg.lstsq(known.T @ known, known.T @ coming)[0])


def _repeats(values: Floats) -> bool:
    """Whether a series follows a cycle or the calendar: it parts from itself, and then comes back."""
    spectrum = np.fft.rfft(values - values.mean(), 2 * len(values))
    half = len(values) // 2
    likeness = np.fft.irfft(np.abs(spectrum) ** 2)[:half] / (len(values) - np.arange(half))
    parted = np.flatnonzero(likeness < 0.2 * likeness[0])
    return bool(len(parted) and likeness[parted[0] :].max() > 0.6 * likeness[0])


def _stance(universe: Universe, symbol: str, fills: NDArray[np.void]) -> Floats:
    """For each bar, the signed value that was chosen for it before it opened."""
    bars = universe[symbol]
    rows = np.minimum(universe.steps_of(symbol).searchsorted(fills["step"]), len(bars) - 1)
    inside = np.isin(
        fills["reason"], [n for n, r in enumerate(core.REASONS) if r in _INSIDE_THE_BAR]
    )
    held = np.cumsum(np.bincount(rows + inside, fills["qty"], len(bars) + 1))[:-1]
    held[np.abs(held) < 1e-9 * np.abs(held).max()] = 0
    value = np.abs(held * bars.open)
    # Against the recent size, since an account that knows the future grows without bound.
    return np.asarray(np.sign(held) * value / np.maximum(np.maximum.accumulate(value), 1e-300))


def foresight(universe: Universe, fills: NDArray[np.void], first: int) -> float:
    """By how many standard errors the positions foretell the next return. A cycle counts for nothing."""
    gains = np.zeros(len(universe.time))
    for symbol in busiest_symbols(universe, fills, _MOST_SYMBOLS):
        own, bars = fills[fills["symbol"] == universe.symbols.index(symbol)], universe[symbol]
        if not len(own) or len(bars) < _LEAST_BARS:
            continue
        stance, steps = _stance(universe, symbol, own)[1:], universe.steps_of(symbol)[1:]
        if (traded := steps > first).any() and not _repeats(np.sign(stance[traded][:_MOST_BARS])):
            # The gap before the open is left out: an order cannot earn it.
            both = _levels(np.array([bars.open, bars.close]))
            coming = _surprises(both[1], _tamed((both[1] - both[0])[1:]))[traded]
            spread = coming.std() or 1.0
            gains[steps[traded]] += (stance[traded] - stance[traded].mean()) * coming / spread
    return float(abs(gains.sum()) / (math.sqrt(gains @ gains) or 1.0))


def _labels_of(bars: Bars) -> Iterator[tuple[str, int]]:
    horizons = [bars_ahead for bars_ahead in _HORIZONS if 30 * bars_ahead <= len(bars)]
    level, count = _levels(bars.close), len(bars) - horizons[-1]
    coming = _tamed(np.column_stack([level[h : h + count] - level[:count] for h in horizons]))
    surprises = _surprises(level, coming)
    for name, column in bars.columns.items():
        if (known := np.flatnonzero(np.isfinite(column[:count]))).size < _LEAST_BARS // 2:
            continue
        # A later price foretells by its distance from the present one.
        values = _tamed(np.column_stack([column[known], column[known] / bars.close[known]]))
        sizes = np.outer((values**2).sum(axis=0), (coming[known] ** 2).sum(axis=0))
        shares = np.nan_to_num((values.T @ surprises[known]) ** 2 / sizes).max(axis=0)
        # Overlapping returns are fewer cases than they seem.
        cases = np.minimum(len(known), (known[-1] - known[0]) / np.array(horizons))
        shares[shares * cases < BEYOND_CHANCE**2] = 0
        if shares.max() > _LABEL_SHARE and not _repeats(values[:, 0]):
            yield name, horizons[int(shares.argmax())]


def label_columns(universe: Universe) -> dict[str, int]:
    """The columns that are made from later prices, with about how many bars each looks ahead."""
    having = [bars for bars in universe.values() if bars.columns]
    found: dict[str, int] = {}
    with np.errstate(all="ignore"):
        for bars in sorted(having, key=len)[-_LABEL_SYMBOLS:]:
            if len(bars) >= _LEAST_BARS:
                found.update(_labels_of(bars[-_MOST_BARS // 4 :]))
    return found
