"""On which day of the month a monthly series is stamped, and so will be."""

from collections.abc import Callable, Iterator

import numpy as np

from forestep.time.calendar import Calendar
from forestep.time.stamps import Times

Rule = Callable[[Times], Times]
"""From months to a date in each."""
_DAY, _MONTH = np.timedelta64(1, "D"), np.timedelta64(1, "M")


def _day(number: int) -> Rule:
    def rule(months: Times) -> Times:
        last = (months + _MONTH).astype("datetime64[D]") - _DAY
        days: Times = np.minimum(months.astype("datetime64[D]") + (number - 1) * _DAY, last)
        return days

    return rule


def _rolled(rule: Rule, open_days: Times, backwards: bool) -> Rule:
    side = "right" if backwards else "left"
    return lambda months: open_days[np.searchsorted(open_days, rule(months), side) - backwards]  # type: ignore[call-overload]


def _rules(recent: Times, days: Times, calendar: Calendar) -> Iterator[Rule]:
    """The plainest first: a fixed day, that day moved to a business day, and a fixed weekday."""
    numbers = (recent - recent.astype("datetime64[M]")) // _DAY + 1
    fixed = [_day(number) for number in (31, *np.unique(numbers).tolist()[::-1], 1)]
    yield from fixed
    weekdays = days[np.is_busday(days)]
    for open_days in (weekdays[calendar.is_open(weekdays.astype("datetime64[us]"))], weekdays):
        for backwards in (True, False):
            yield from (_rolled(rule, open_days, backwards) for rule in fixed)
    alike = days[(days - recent[-1]).astype(int) % 7 == 0]
    yield from (_rolled(_day(number), alike, True) for number in (7, 14, 21, 28, 31))


def following_months(recent: Times, months_ahead: np.ndarray, calendar: Calendar) -> Times:
    """Stamps so many months after the last, by the rule that most of the recent ones follow."""
    dates, months = recent.astype("datetime64[D]"), recent.astype("datetime64[M]")
    future = months[-1] + months_ahead * _MONTH
    days = np.arange(months[0] - _MONTH, future[-1] + 2 * _MONTH, dtype="datetime64[D]")
    rule = max(_rules(dates, days, calendar), key=lambda rule: (rule(months) == dates).sum())
    stamps: Times = rule(future) + (recent[-1] - dates[-1])
    return stamps
