"""Where a tracked indicator is drawn: over the prices, or in a pane of its own scale."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from forestep.report.common.page import stretch_extremes
from forestep.trading import Bars, Result
from forestep.trading.data.bars import Floats

_MOST_PANES, _MOST_LINES, _SAMPLE = 4, 12, 20_000


class Line(NamedTuple):
    """A value per bar. Pane 0 is the prices'."""

    name: str
    values: Floats
    pane: int


def _follows_price(values: Floats, close: Floats) -> bool:
    """Whether it keeps near the price and moves no faster. An RSI may do the first by chance."""
    known = np.flatnonzero(np.isfinite(values))
    if len(known) > _SAMPLE:
        known = known[:: len(known) // _SAMPLE]
    gap = np.median(np.abs(values[known] - close[known]))
    level = np.median(close[known]) if close.min() > 0 else close.std()
    if gap > min(0.3 * level, np.ptp(close) or np.inf):
        return False
    moves = np.abs(values[known] - values[np.maximum(known - 1, 0)])
    price_moves = np.abs(close[known] - close[np.maximum(known - 1, 0)])
    return bool(np.nansum(moves) <= 2.5 * price_moves.sum())


def _share_a_scale(one: tuple[float, float], other: tuple[float, float]) -> bool:
    lows, highs = zip(one, other, strict=True)
    if one[0] == one[1]:
        return other[0] <= one[0] <= other[1]
    return bool(min(highs) - max(lows) >= 0.25 * (max(highs) - min(lows)))


def arrange(result: Result, bars: Bars) -> tuple[list[Line], list[str]]:
    """The lines for one symbol's chart, and the names of those that there is no room for."""
    lines: list[Line] = []
    scales: list[tuple[float, float]] = []
    undrawn = []
    for track in result.tracks:
        if track.symbol not in (None, bars.symbol):
            continue
        values = track.values
        if track.symbol is None:
            values = values[result.market.universe.steps_of(bars.symbol)]
        values = np.where(np.isfinite(values), values, np.nan)
        if np.isnan(values).all():
            continue
        scale, pane = (float(np.nanmin(values)), float(np.nanmax(values))), 0
        last = lines[-1].pane if lines else 0
        if last and scale[0] == scale[1] and _share_a_scale(scale, scales[last - 1]):
            pane = last  # A threshold tracked after its oscillator, even if it could be a price.
        elif not _follows_price(values, bars.close):
            shared = (n for n, other in enumerate(scales, start=1) if _share_a_scale(scale, other))
            pane = next(shared, len(scales) + 1)
        if pane > _MOST_PANES or len(lines) == _MOST_LINES:
            undrawn.append(str(track.name))
            continue
        scales += [scale] * (pane > len(scales))
        lines.append(Line(str(track.name), values, pane))
    return lines, undrawn


def thinned(values: Floats, width: int) -> tuple[NDArray[np.intp], Floats]:
    """Each candle's lowest and highest value in the order that they came, and the candle of each."""
    if width == 1:
        return np.arange(len(values)), values
    kept = stretch_extremes(values, width)
    return kept // width, values[kept]
