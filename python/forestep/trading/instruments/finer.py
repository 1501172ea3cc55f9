"""Shorter bars that show the path of the price inside each bar."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from forestep.errors import ForestepError, unknown
from forestep.time import stamp_text, ticks
from forestep.trading.data.bars import Bars

# Two vendors, or mark and last prices, differ a little. This is a share of the longer bar's range.
_TOLERANCE = 0.2


def finer_by_symbol(finer: Any, members: Mapping[str, Bars]) -> Mapping[str, Bars]:
    """The setting `finer` as a mapping of symbol to bars."""
    if isinstance(finer, Bars):
        finer = {next(iter(members)) if len(members) == 1 else finer.symbol: finer}
    if not isinstance(finer, Mapping) or not all(isinstance(one, Bars) for one in finer.values()):
        raise ForestepError(
            "finer takes Bars, or a mapping of symbol to Bars. read_bars makes them."
        )
    for symbol in finer.keys() - members.keys():
        raise ForestepError(unknown("symbol in finer", symbol, members))
    return finer


def finer_columns(bars: Bars, finer: Bars, first: int, notes: list[str]) -> dict[str, Any]:
    """The finer bars inside each bar. A bar whose high or low they do not bear out gets none."""
    symbol = bars.symbol
    if bars.zoned != finer.zoned:
        raise ForestepError(
            f"Of {symbol} and its finer bars, only one has a time zone. Read both with one (--timezone)."
        )
    if finer.interval >= bars.interval > 0:
        raise ForestepError(
            f"The finer bars of {symbol} last {finer.interval.item()}, which is no shorter than its own."
        )
    begin = ticks(finer.start).searchsorted(ticks(bars.start))
    end = np.maximum(ticks(finer.end).searchsorted(ticks(bars.end), "right"), begin)
    (low, high), (finer_low, finer_high) = bars.traded_range(), finer.traded_range()
    edges = np.column_stack([begin, end]).ravel()
    highest = np.maximum.reduceat(np.append(finer_high, 0), edges)[::2]
    lowest = np.minimum.reduceat(np.append(finer_low, 0), edges)[::2]
    slack = _TOLERANCE * (high - low) + 1e-9 * np.abs(high)
    covered = end > begin
    agrees = covered & (np.abs(highest - high) <= slack) & (np.abs(lowest - low) <= slack)
    if covered.any() and agrees.sum() < covered.sum() / 2:
        bar = int((covered & ~agrees).argmax())
        raise ForestepError(
            f"The finer bars of {symbol} do not add up to its bars. On "
            f"{stamp_text(bars.local_time[bar])} they run from {lowest[bar]:g} to {highest[bar]:g}, "
            f"and the bar from {low[bar]:g} to {high[bar]:g}. Do they differ in their time zone, "
            "their session or their adjustment?"
        )
    if unsettled := np.count_nonzero(~agrees[first:]):
        notes.append(
            f"Finer bars are missing for {unsettled:,} of the {len(bars) - first:,} bars of "
            f"{symbol}, or disagree with them. There the path inside the bar stays unknown."
        )
    prices = {"open": finer.open, "high": finer_high, "low": finer_low, "close": finer.close}
    return {"finer": prices, "finer_first": begin, "finer_end": np.where(agrees, end, begin)}
