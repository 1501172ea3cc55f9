"""A market's trading sessions: stated hours, or an exchange's calendar."""

import functools
import re
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from forestep.errors import ForestepError, require_extra, unknown
from forestep.time import DAY, Calendar, Periods, Times, ticks, to_local
from forestep.time.calendar import time_of_day
from forestep.trading.data.timing.lengths import Spans

_ZONE_AT_END = re.compile(r"(.*\d)\s+(\w+/[\w/+-]+|UTC)")
_LAST_CLOSE = re.compile(r"(\d\d?:\d\d)[\s,]*(?:;(?=\s*\D)|$)")
_MARGIN = np.timedelta64(400, "D")


class Sessions(NamedTuple):
    """Unbroken stretches of trading, in order. A day with a lunch break has two."""

    open: Times
    close: Times
    date: Times
    """The trading day of each, which is the date on which that day closes."""

    def day_close(self) -> Times:
        """When each stretch's trading day closes."""
        return self.close[np.searchsorted(self.date, self.date, "right") - 1]

    def after(self, time: Times) -> NDArray[np.intp]:
        """The first stretch that is not over at each time, or else the last of all."""
        return np.searchsorted(self.close[:-1], time, "right")

    def between(self, first: Times, after: Times) -> Periods:
        """The first open and the last close of the trading days from `first` to before `after`.

        Both are NaT where there is no such day.
        """
        low, high = np.searchsorted(self.date, first), np.searchsorted(self.date, after)
        never = np.datetime64("NaT", "us")
        return Periods(
            np.append(self.open, never)[np.where(low < high, low, -1)],
            np.append(self.close, never)[np.where(low < high, high - 1, -1)],
        )


@dataclass(frozen=True)
class TradingHours:
    """When a market trades. With a `zone` its sessions are in UTC, and otherwise on the bars' clock."""

    text: str
    zone: str | None
    calendar: Calendar | None
    """None for an exchange, whose hours have changed over the years."""

    @classmethod
    def parse(cls, text: "str | TradingHours") -> "TradingHours":
        """From hours such as "Mon-Fri 09:30-16:00 America/New_York", or a name such as "XNYS"."""
        if isinstance(text, TradingHours):
            return text
        if not isinstance(text, str):
            raise ForestepError(f"A session looks like 09:30-16:00 or XNYS, not {text!r}.")
        text = text.strip()
        if not re.search(r"\d ?[-–:]", text):
            name, zone = _exchange(text)
            return cls(name, zone, None)
        hours, named = found.groups() if (found := _ZONE_AT_END.fullmatch(text)) else (text, None)
        return cls(hours, named, Calendar.parse(hours, named))

    def sessions(self, first: np.datetime64, last: np.datetime64) -> Sessions:
        """The sessions from some time before `first` to some time after `last`."""
        years = np.array([first - np.timedelta64(7, "D"), last + _MARGIN]).astype("M8[Y]")
        return _sessions(self, years[0], years[1] + 1)

    def __str__(self) -> str:
        return f"{self.text} {self.zone}" if self.zone and self.calendar else self.text


@functools.lru_cache(maxsize=32)  # The symbols of a portfolio mostly share them.
def _sessions(hours: TradingHours, first: np.datetime64, after: np.datetime64) -> Sessions:
    if hours.calendar is None:
        return _exchange_sessions(hours.text, first, after)
    open, close = hours.calendar.sessions(first.astype("M8[us]"), after.astype("M8[us]"))
    # A trading day ends with the hours written last, so a night before them belongs to it.
    local = ticks(to_local(close, hours.zone))
    closes = [time_of_day(text) % DAY for text in _LAST_CLOSE.findall(hours.text.rstrip(" ,;"))]
    (ends,) = np.nonzero(np.isin(local % DAY, closes))
    if not len(ends):
        raise ForestepError(f"The hours {hours.text} overlap, so it is unclear when a day closes.")
    ending = ends[np.searchsorted(ends[:-1], np.arange(len(close)))]
    return Sessions(open, close, ((local[ending] - 1) // DAY * DAY).view("M8[us]"))


def _exchange(name: str) -> tuple[str, str]:
    """An exchange's code and its time zone."""
    require_extra("exchanges", f"The session {name!r}, if it is an exchange's name,")
    import exchange_calendars

    known = {code.upper(): code for code in exchange_calendars.get_calendar_names()}
    if name.upper() not in known:
        problem = unknown("exchange", name, known)
        raise ForestepError(f"{problem} Hours can be stated too, as in 09:30-16:00.")
    code = known[name.upper()]
    return code, str(exchange_calendars.get_calendar(code).tz)


def _exchange_sessions(code: str, first: np.datetime64, after: np.datetime64) -> Sessions:
    import exchange_calendars

    usual = exchange_calendars.get_calendar(code)
    start, end = (edge.astype("M8[D]") for edge in (first, after))
    if (earliest := usual.bound_min()) is not None:
        start = max(start, np.datetime64(earliest.date()))
    if (latest := usual.bound_max()) is not None:
        end = min(end, np.datetime64(latest.date()))
    if start >= end:
        raise ForestepError(f"The calendar of {code} does not reach these bars. State the hours.")
    table = exchange_calendars.get_calendar(code, str(start), str(end)).schedule
    open, pause, resume, close = (
        table[name].dt.tz_localize(None).to_numpy("M8[us]")
        for name in ("open", "break_start", "break_end", "close")
    )
    date, paused = table.index.to_numpy("M8[us]"), ~np.isnat(pause)
    opens = np.concatenate([open, resume[paused]])
    closes = np.concatenate([np.where(paused, pause, close), close[paused]])
    order = np.argsort(opens)
    return Sessions(opens[order], closes[order], np.concatenate([date, date[paused]])[order])


class Placed(NamedTuple):
    """Bars in their sessions."""

    start: Times
    end: Times
    session_close: Times
    inside: NDArray[np.bool_]


def _place_intraday(sessions: Sessions, start: Times, end: Times) -> Placed:
    """Bars shorter than a day. Those that trade outside the session are not `inside`."""
    at = sessions.after(start)
    open, close = sessions.open[at], sessions.close[at]
    inside = (end > open) & (start < close)
    # Where the source trades outside these hours too, a bar across their edge holds such trades.
    if inside.all():
        start = np.maximum(start, open)
        at = np.searchsorted(sessions.open, end) - 1  # A bar may reach across a lunch break.
        end = np.minimum(end, sessions.close[at])
    return Placed(start, end, np.maximum(sessions.day_close()[at], end), inside)


def _place_days(sessions: Sessions, start: Times, end: Times, dates: Periods) -> Placed:
    """Bars of whole trading days, from `dates.start` to before `dates.end`.

    One on a day that the calendar calls closed keeps its whole day.
    """
    open, close = sessions.between(*dates)
    start, end = np.where(np.isnat(open), start, open), np.where(np.isnat(close), end, close)
    closed = np.isnat(close[:-1])
    end[:-1][closed] = np.minimum(end[:-1], start[1:])[closed]
    start[1:] = np.maximum(start[1:], end[:-1])
    return Placed(start, end, end, np.ones(len(start), bool))


def place(hours: TradingHours, time: Times, local: Times, spans: Spans) -> Placed:
    """When bars with these stamps start and end in a market that trades at these hours."""
    offset = np.timedelta64(0, "us") if hours.zone else local - time
    start, end = spans.start + offset, spans.end + offset
    sessions = hours.sessions(start[0], start[-1])
    timed, day = bool((ticks(local) % DAY).any()), np.timedelta64(1, "D")
    if 0 < spans.length < DAY or (timed and not spans.length):
        placed = _place_intraday(sessions, start, end)
    elif spans.length > DAY:
        # An hour more, since the clocks may change within the bar.
        to_dates = local - time + np.timedelta64(1, "h")
        edges = ((edge + to_dates).astype("M8[D]").astype(time.dtype) for edge in spans[:2])
        placed = _place_days(sessions, start, end, Periods(*edges))
    else:
        date = local
        if timed:
            # A day may carry the time of its open, of its close, or any before those.
            stamp = time + offset
            at = sessions.after(stamp)
            closing = sessions.after(stamp - np.timedelta64(1, "us"))
            date = sessions.date[np.where(sessions.open[at] == stamp, at, closing)]
        placed = _place_days(sessions, start, end, Periods(date, date + day))
    return Placed(
        placed.start - offset, placed.end - offset, placed.session_close - offset, placed.inside
    )
