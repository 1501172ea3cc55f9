"""Rates that come as series, laid against bars: interest, borrow fees and funding."""

from collections.abc import Collection
from typing import Any

import numpy as np

from forestep.errors import ForestepError
from forestep.time import DAY, SECOND, Times, stamp_text, ticks
from forestep.trading.data.bars import Bars, Floats
from forestep.trading.data.joins.data import Data, Histories
from forestep.trading.data.joins.history import History
from forestep.trading.data.joins.symbols import require_match

_YEAR = 365 * DAY
# A yearly rate between these two is as likely to be a fraction as to be in per cent.
_HIGHEST_FRACTION, _LOWEST_PERCENT = 0.2, 1.0
_HIGHEST_FUNDING = 0.05


def read_series(source: Any, name: str, symbols: Collection[str] = ()) -> Histories:
    """The series of each symbol that has one, or under None the one that they all share."""
    try:
        found = (source if isinstance(source, Data) else Data(source)).histories(name, symbols)
    except ForestepError as error:
        raise ForestepError(f"{name}: {error}") from None
    if any(one.labels or not len(one.values) for one in found.values()):
        raise ForestepError(f"{name} must be a number, or hold dates and numbers.")
    if None in found or (not symbols and len(found) == 1):
        return {None: next(iter(found.values()))}
    if not symbols:
        raise ForestepError(f"{name} must hold one series, not {len(found):,}.")
    written = require_match(name, symbols, [str(symbol) for symbol in found])
    return {symbol: found[own] for symbol, own in written.items()}


def on_local_clocks(series: History, zoned: bool, name: str) -> bool:
    """Whether a series and bars must be compared by their wall clocks, as only one has a zone."""
    if series.zoned != zoned and not series.daily:
        has, lacks = (name, "the bars") if series.zoned else ("the bars", name)
        raise ForestepError(
            f"The times of {has} have a time zone and those of {lacks} have none, so their order "
            f"is unknown. Read {lacks} with a time zone (timezone=, --timezone)."
        )
    return series.zoned != zoned


def as_fractions(series: History, name: str, notes: list[str]) -> Floats:
    """Interest rates, which central banks publish in per cent."""
    highest = np.abs(series.values).max()
    if highest > _LOWEST_PERCENT:
        notes.append(f"{name} is taken to be in per cent, as it reaches {highest:g}.")
        return series.values / 100
    if highest > _HIGHEST_FRACTION:
        raise ForestepError(
            f"{name} reaches {highest:g}, which may mean {highest:g}% or {highest:.0%} a year. "
            "For the first divide it by 100, and for the second multiply it by 100."
        )
    return series.values


def accrued(
    series: History, rates: Floats, time: Times, local: Times, first: int, name: str
) -> Floats:
    """For each time, the yearly `rates` summed over the stretch since the time before."""
    by_wall = on_local_clocks(series, local is not time, name)
    begins, now = ticks(series.local if by_wall else series.time), ticks(local if by_wall else time)
    if first + 1 < len(now) and begins[0] > now[first + 1]:
        raise ForestepError(
            f"{name} begins on {stamp_text(series.local[0])}, and trading on "
            f"{stamp_text(local[first])}. Give earlier rates, or set start (--start)."
        )
    years = np.append(0, np.cumsum(rates[:-1] * np.diff(begins) / _YEAR))
    at = np.maximum(begins.searchsorted(now, "right") - 1, 0)
    total = years[at] + rates[at] * ((now - begins[at]) / _YEAR)
    return np.asarray(np.diff(total, prepend=total[:1]))


def funding_columns(series: History, bars: Bars, first: int, notes: list[str]) -> dict[str, Floats]:
    """For each bar, the rates that fall due up to its open, and those that fall due inside it."""
    if (highest := np.abs(series.values).max()) > _HIGHEST_FUNDING:
        raise ForestepError(
            f"funding reaches {highest:g}, but it is a fraction of the value at each funding time "
            "(0.0001 is 0.01%)."
        )
    by_wall = on_local_clocks(series, bars.zoned, "funding")
    shift = ticks(bars.local_time) - ticks(bars.time) if by_wall else 0
    start, end = ticks(bars.start) + shift, ticks(bars.end) + shift
    # Exchanges stamp a payment some milliseconds after it was due.
    due = (ticks(series.local if by_wall else series.time) + SECOND // 2) // SECOND * SECOND
    at = end.searchsorted(due, "right")
    paid = at < len(bars)
    inside = due > start.take(at, mode="clip")
    slack = max(int(np.median(np.diff(due))) if len(due) > 1 else 0, DAY)
    if first < len(bars) and (due[0] > start[first] + slack or due[-1] < end[-1] - 2 * slack):
        notes.append(
            f"The funding rates of {bars.symbol} run from {stamp_text(series.local[0])} to "
            f"{stamp_text(series.local[-1])}, and no funding is charged outside those times."
        )
    return {
        name: np.bincount(at[rows], series.values[rows], len(bars)).astype(float)
        for name, rows in (("funding_before", paid & ~inside), ("funding_inside", paid & inside))
    }
