"""When bars are due, by a calendar or by the weeks before: it tells a gap or a stale file from a weekend."""

import time

import numpy as np

from forestep.time import DAY, HOUR, WEEK, ticks, to_local
from forestep.trading.data.bars import Bars

# Wall clocks run from 12 hours behind UTC to 14 hours ahead of it.
_FURTHEST_BEHIND, _FURTHEST_AHEAD = np.timedelta64(12 * HOUR, "us"), np.timedelta64(14 * HOUR, "us")


def utc_now() -> np.datetime64:
    """The present moment."""
    return np.datetime64(time.time_ns() // 1_000, "us")


def certain_now(bars: Bars, now: np.datetime64) -> np.datetime64:
    """The latest time that has surely passed on the bars' clock, which may name no zone."""
    return now if bars.zoned else now - _FURTHEST_BEHIND


def possibly_closed(bars: Bars, now: np.datetime64) -> int:
    """How many of the bars have closed, if their clock is as far ahead as it can be."""
    return int(bars.end.searchsorted(now if bars.zoned else now + _FURTHEST_AHEAD, "right"))


def closed_count(bars: Bars, now: np.datetime64) -> int:
    """How many of the bars have closed. With no zone, a later bar is the best sign of that."""
    count = int(bars.end.searchsorted(certain_now(bars, now), "right"))
    return max(count, min(possibly_closed(bars, now), len(bars) - 1))


def bars_due(bars: Bars, until: np.datetime64) -> int:
    """How many bars should have started after the last one and by `until`, on the local clock.

    A bar is due at each time of the week that had one in the last two weeks. Holidays are known
    only from an exchange's calendar.
    """
    length = max(int(bars.interval.astype("m8[us]").astype(np.int64)), 1)
    local, until_tick = ticks(bars.local_time), int(ticks(np.asarray(until)))
    last = int(local[-1])
    if until_tick <= last or len(bars) < 2:
        return 0
    if length > DAY:
        return (until_tick - last) // int(np.diff(local[-13:]).max())
    if bars.session and bars.session.calendar is None:
        sessions = bars.session.sessions(bars.time[-1], until)
        if length > 20 * HOUR:
            days = np.unique(ticks(sessions.date)).searchsorted([last, until_tick], "right")
            return int(days[1] - days[0])
        opens = sessions.open[sessions.after(bars.end[-1:])]
        if to_local(opens, bars.session.zone)[0] > until:
            return 0
    if last - local[0] < WEEK - length:
        return (until_tick - last) // length
    recent = local[bars.time.searchsorted(bars.time[-1] - np.timedelta64(2 * WEEK, "us")) :]
    if length > 20 * HOUR:
        # A daily stamp may move by an hour with daylight saving.
        recent, last, until_tick = recent // DAY * DAY, last // DAY * DAY, until_tick // DAY * DAY
    slots = np.unique(recent % WEEK)

    def passed(tick: int) -> int:
        return tick // WEEK * len(slots) + int(slots.searchsorted(tick % WEEK, "right"))

    return passed(until_tick) - passed(last)


def bars_overdue(bars: Bars, now: np.datetime64) -> int:
    """How many later bars should have closed by now."""
    start_to_end = bars.end[-1] - bars.time[-1]
    offset = bars.local_time[-1] - bars.time[-1]
    return bars_due(bars, certain_now(bars, now) + offset - start_to_end)
