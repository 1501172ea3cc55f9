"""Grouping bars into longer ones: by session where it is known, or else by the trading day."""

import re
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from forestep import _core
from forestep.errors import ForestepError
from forestep.time import DAY, HOUR, Period, Periods, Times, parse_period, ticks
from forestep.trading.data.arrays import TIME_UNIT, Floats
from forestep.trading.data.timing.clock import SourceClock
from forestep.trading.data.timing.sessions import Sessions, TradingHours
from forestep.trading.data.timing.trading_days import ROUND, Ticks, begins_on_sunday

Rows = NDArray[np.intp]
_IN_NUMPY = {"d": ("D", 1), "w": ("D", 7), "mo": ("M", 1), "q": ("M", 3), "y": ("Y", 1)}
_MONDAY = 4  # 1970 began on a Thursday.
# The names of extra columns that add up over a longer bar.
_FLOWS = re.compile(
    r"(?i)(?!.*(?:avg|average|mean|rate|ratio|rel|%|[_ .]s?ma|率))"
    r"(?:.*(?:volume|turnover|trades|trade_?count|transactions|trdval)|amount$|money$|(?:bar_?)?count$|成交[额額])"
)


class Source(NamedTuple):
    """The times of the bars that are to be grouped."""

    time: Times
    local: Times
    start: Times
    end: Times
    clock: SourceClock
    hours: TradingHours | None

    def sessions(self) -> tuple[Sessions, Times] | None:
        """The sessions, and the bars' starts on their clock."""
        if self.hours is None:
            return None
        start = self.start if self.hours.zone else self.start + (self.local - self.time)
        return self.hours.sessions(start[0], start[-1]), start


@dataclass(frozen=True)
class Groups:
    """The runs of bars that make up each longer bar."""

    first: Rows
    last: Rows
    local: Times
    """The stamp of each longer bar."""
    start: Times
    end: Times
    """When its period is over, though its bars may have ended sooner."""

    def latest_closed(self, end: Times) -> Rows:
        """For each short bar, the last longer bar that is over when the short one ends, or -1."""
        latest = np.repeat(np.arange(len(self.first)) - 1, self.last - self.first + 1)
        latest[self.last] += end[self.last] >= self.end
        return latest

    def merge(self, arrays: dict[str, NDArray[Any]]) -> dict[str, NDArray[Any]]:
        """The arrays of the longer bars, apart from dividends and splits."""
        first, last = self.first, self.last
        start = np.minimum(self.start, arrays["start"][first])
        end = np.maximum(self.end, arrays["end"][last])
        end[:-1] = np.minimum(end[:-1], arrays["start"][first[1:]])
        start[1:] = np.maximum(start[1:], end[:-1])
        high, low, volume = _core.bars.merge_runs(
            arrays["high"], arrays["low"], arrays["volume"], first
        )
        merged = {
            "time": self.local - (arrays["local_time"][first] - arrays["time"][first]),
            "local_time": self.local,
            "start": start,
            "end": end,
            "open": arrays["open"][first],
            "high": high,
            "low": low,
            "volume": volume,
        }
        merged |= {name: arrays[name][last] for name in ("close", "raw_close") if name in arrays}
        if "spread" in arrays:
            merged["spread"] = np.add.reduceat(arrays["spread"], first) / (last - first + 1)
        if "session_close" in arrays:
            merged["session_close"] = np.maximum(arrays["session_close"][last], end)
        return merged

    def merge_column(self, name: str, values: Floats, category: bool) -> Floats:
        """An extra column's sum over each longer bar, for a turnover or a count, or its last value."""
        known = ~np.isnan(values)
        latest = np.maximum.reduceat(np.where(known, np.arange(len(values)), -1), self.first)
        merged = values[latest]
        if not category and _FLOWS.match(name):
            merged = np.add.reduceat(np.where(known, values, 0), self.first)
        return np.where(latest < 0, np.nan, merged)


def shares_at_end(split: Floats, last: Rows) -> Floats:
    """What a price is multiplied by to be in the shares of the last bar of its run."""
    shares = np.cumprod(split[: last[-1] + 1])
    factor: Floats = shares / np.repeat(shares[last], np.diff(last, prepend=-1))
    return factor


def merge_events(arrays: dict[str, NDArray[Any]], last: Rows) -> dict[str, Floats]:
    """The dividends and splits of runs of bars, each of which ends at one of `last`."""
    first, stop = np.append(0, last[:-1] + 1), last[-1] + 1
    merged, scale = {}, np.ones(1)
    if "split" in arrays:
        merged["split"] = np.multiply.reduceat(arrays["split"][:stop], first)
        scale = shares_at_end(arrays["split"], last)
    if "dividend" in arrays:
        merged["dividend"] = np.add.reduceat(arrays["dividend"][:stop] * scale, first)
    return merged


def _runs(keys: Ticks, length: int = 1, also: Rows | None = None) -> tuple[Rows, Rows]:
    """The first and the last of each run of equal `keys // length`. One `also` begins at these."""
    first = _core.bars.period_starts(keys, length)
    if also is not None and len(also):
        first = np.union1d(first, also)
    return first, np.append(first[1:], len(keys)) - 1


def _intraday(source: Source, length: int) -> Groups:
    time, local = ticks(source.time), ticks(source.local)
    close = None
    if placed := source.sessions():
        sessions, start = placed
        at = sessions.after(start)
        to_time = ticks(source.start) - ticks(start)
        open, close = ticks(sessions.open[at]) + to_time, ticks(sessions.close[at]) + to_time
        begins = np.maximum(ticks(source.start) - open, 0) // length * length + open
        first, last = _runs(begins)
        begins = begins[first]
    else:
        # A market opens at a round time, so the shortest bars fit any.
        days = source.clock.days if ROUND % length else None
        # When the clocks go back, one hour's stamps come twice.
        zoned = length <= HOUR and source.local is not source.time
        repeated = _runs(local - time)[0][1:] if zoned else None
        if days is None or not (DAY % length or (days.open % length).any()):
            first, last = _runs(local, length, repeated)
            begins = time[first] - local[first] % length
        else:
            into = local - days.for_bars(source.local)[0]
            into %= length
            first, last = _runs(local - into, also=repeated)
            begins = time[first] - into[first]
    ends = begins + length if close is None else np.minimum(begins + length, close[first])
    # A stray bar, or a change of the clocks, can begin a period before the last one's bars are over.
    begins[1:] = np.maximum(begins[1:], np.minimum(ticks(source.end)[last[:-1]], time[first[1:]]))
    stamps = begins + (local[first] - time[first])
    return Groups(first, last, stamps.view(TIME_UNIT), begins.view(TIME_UNIT), ends.view(TIME_UNIT))


def _periods(dates: Times, period: Period, from_sunday: bool) -> tuple[Times, Periods]:
    """The stamp of the period that holds each date, and its days. A week is stamped Monday."""
    unit, factor = _IN_NUMPY[period.unit]
    count = period.size * factor
    early = np.timedelta64(int(from_sunday and period.unit == "w"), "D")
    origin = _MONDAY if period.unit == "w" else 0
    units = (dates + early).astype(f"datetime64[{unit}]").view(np.int64)
    starts = (units - origin) // count * count + origin
    start, end = (
        edge.view(f"datetime64[{unit}]").astype(TIME_UNIT) for edge in (starts, starts + count)
    )
    return start, Periods(start - early, end - early)


def _whole_days(source: Source, period: Period) -> Groups:
    local, placed = ticks(source.local), source.sessions()
    shift, unit = np.zeros(1, np.int64), 1
    days = None if placed else source.clock.days
    if placed and source.clock.length <= DAY:
        # A daily bar on a day that the calendar calls closed joins the next trading day.
        day = ticks(placed[0].date[placed[0].after(placed[1])]) // DAY
    elif days is not None and days.shift.any():
        shift = days.for_bars(source.local)[1]
        day = (local + shift) // DAY
        if days.over_weekends:
            day = np.busday_offset(day.view("M8[D]"), 0, "forward").view(np.int64)
    else:
        day, unit = local, DAY
    # The calendar is slow to ask, and a longer period can begin only with a day.
    rows, _ = _runs(day, unit)
    dates = (day[rows] // unit).view("M8[D]")
    if placed:
        from_sunday = period.unit == "w" and begins_on_sunday(placed[0].date)
    else:
        from_sunday = period.unit == "w" and not shift.any() and source.clock.week_begins_on_sunday
    stamps, periods = _periods(dates, period, from_sunday)
    new, _ = _runs(ticks(stamps))
    first = rows[new]
    last = np.append(first[1:], len(local)) - 1
    periods = Periods(periods.start[new], periods.end[new])
    edges = []
    for edge, bar in zip(periods, (first, last), strict=True):
        turn = shift[bar] if len(shift) > 1 else shift
        edges.append(edge + (source.time[bar] - source.local[bar]) - turn.astype("m8[us]"))
    if placed:
        sessions, start = placed
        known = zip(sessions.between(*periods), (first, last), edges, strict=True)
        edges = [
            np.where(np.isnat(edge), whole, edge + (source.start[bar] - start[bar]))
            for edge, bar, whole in known
        ]
    return Groups(first, last, stamps[new], edges[0], edges[1])


def period_of(text: str) -> Period:
    """The period that a user has named."""
    period = parse_period(text)
    if period is None or not period.size:
        raise ForestepError(f"A period looks like 15m, 4h, 1d, 1w, 1mo, 1q or 1y, not {text!r}.")
    return period


def group(source: Source, period: Period) -> Groups:
    """The longer bars of a period."""
    if not len(source.time):
        rows = np.zeros(0, np.intp)
        return Groups(rows, rows, source.local, source.start, source.end)
    if period.unit in _IN_NUMPY:
        return _whole_days(source, period)
    return _intraday(source, period.length)
