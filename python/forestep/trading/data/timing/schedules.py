"""The time steps on which weeks, months, quarters and years begin and end, without reading ahead."""

import numpy as np
from numpy.typing import NDArray

from forestep.errors import ForestepError, unknown
from forestep.time import DAY, Times, ticks
from forestep.trading.data.timing.lengths import weekday
from forestep.trading.data.timing.sessions import TradingHours

Days = NDArray[np.int64]
"""Dates, as days since 1970."""

_MONTHS = {"month": 1, "quarter": 3, "year": 12}
_PERIODS = ("day", "week", *_MONTHS)
_ALIASES = {f"{'dai' if period == 'day' else period}ly": f"{period}_end" for period in _PERIODS}
SCHEDULES = (*(f"{period}_{edge}" for period in _PERIODS for edge in ("start", "end")), *_ALIASES)
_SATURDAY, _SUNDAY = 5, 6


def _period_numbers(days: Days, period: str) -> Days:
    if period in _MONTHS:
        return days.astype("M8[D]").astype("M8[M]").astype(np.int64) // _MONTHS[period]
    return days if period == "day" else (days + 3) // 7


def _by_session(end: Times, hours: TradingHours) -> tuple[Days, Days]:
    sessions = hours.sessions(end[0], end[-1] + np.timedelta64(30, "D"))
    dates = sessions.date.astype("M8[D]").astype(np.int64)
    return dates[sessions.after(end - np.timedelta64(1, "us"))], dates[sessions.after(end)]


def _by_habit(local: Times, local_end: Times) -> tuple[Days, Days]:
    """The market is taken to keep the days and the closing time that it has shown so far."""
    days, closes = ticks(local) // DAY, ticks(local_end)
    latest_close = np.maximum.accumulate(closes - days * DAY)
    first_of_day = np.searchsorted(np.maximum.accumulate(days), days)
    usual_close = np.where(first_of_day > 0, latest_close[first_of_day - 1], DAY)
    day_is_over = closes - days * DAY >= np.minimum(usual_close, DAY)
    following = np.maximum(days + 1, closes // DAY)
    for closed in (_SATURDAY, _SUNDAY):
        has_traded = np.logical_or.accumulate(weekday(days * DAY) == closed)
        following += (weekday(following * DAY) == closed) & ~has_traded
    return days, np.where(day_is_over, following, days)


def scheduled(
    name: str, local: Times, local_end: Times, end: Times, hours: TradingHours | None
) -> NDArray[np.bool_]:
    """For each step, whether it is on the schedule. `local` holds their stamps on the wall clock."""
    if name not in SCHEDULES:
        raise ForestepError(unknown("schedule", name, SCHEDULES))
    period, edge = _ALIASES.get(name, name).split("_")
    days, next_days = _by_session(end, hours) if hours else _by_habit(local, local_end)
    numbers = np.maximum.accumulate(_period_numbers(days, period))
    # The last period that is known to be over. A holiday that no calendar foretold ends it late.
    over = numbers - 1
    if edge == "end":
        over = np.maximum.accumulate(over + (_period_numbers(next_days, period) > numbers))
    return np.asarray(np.diff(over, prepend=numbers[0] - 1) > 0)
