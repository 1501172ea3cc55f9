"""When a market, a machine or a person is at work: weekly hours, holidays and extra openings."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from forestep.errors import ForestepError
from forestep.time.stamps import Times, When, moment, ticks
from forestep.time.units import DAY, WEEK, parse_length
from forestep.time.zones import Zone, to_utc, zone_named

_MONDAY = 4 * DAY  # 1970 began on a Thursday.
_HOURS = re.compile(r"(\d\d?:\d\d) ?[-–] ?(\d\d?:\d\d)")
_DAY_NAMES = (
    "mon mo monday montag lun lundi lunes 周一",
    "tue tu tues tuesday di dienstag mar mardi martes 周二",
    "wed we wednesday mi mittwoch mer mercredi mié miércoles 周三",
    "thu th thur thurs thursday do donnerstag jeu jeudi jue jueves 周四",
    "fri fr friday freitag ven vendredi vie viernes 周五",
    "sat sa saturday samstag sam samedi sáb sábado 周六",
    "sun su sunday so sonntag dim dimanche dom domingo 周日",
)
_DAYS = {name: day for day, names in enumerate(_DAY_NAMES) for name in names.split()}
_DAYS |= {str(day + 1): day for day in range(7)}
_DAY_SETS = dict.fromkeys(("all", "daily", "*"), "mon-sun")
_DAY_SETS |= {"weekdays": "mon-fri", "weekend": "sat-sun", "weekends": "sat-sun"}


def weekdays(text: str) -> list[int]:
    """The days that "Mon-Fri", "Sat;Sun" or "Sun-Thu" names, with Monday as 0."""
    days: set[int] = set()
    ranges = re.sub(r"\s*(?:[-–]|\.\.|\bto\b)\s*", "-", text.strip().lower())
    for part in re.split(r"[\s,;/+]+", ranges):
        ends = [_DAYS.get(name.rstrip("."), -1) for name in _DAY_SETS.get(part, part).split("-")]
        if len(ends) > 2 or -1 in ends:
            raise ForestepError(f"Days look like Mon-Fri or Sat;Sun, not {text!r}.")
        days |= {(ends[0] + n) % 7 for n in range((ends[-1] - ends[0]) % 7 + 1)}
    return sorted(days)


def time_of_day(text: str) -> int:
    """The microseconds from midnight to "06:00", "2:15 pm" or "24:00"."""
    length = parse_length(text) if ":" in text else None
    if length is None or length > DAY:
        raise ForestepError(f"A time of day looks like 06:00 or 22:30, not {text!r}.")
    return round(length)


class Hours(NamedTuple):
    """A stretch that is open every week, in microseconds from Monday 00:00 on the wall clock."""

    start: int
    end: int


class Periods(NamedTuple):
    """Stretches of time in ascending order. Each holds its start and not its end."""

    start: Times
    end: Times

    @classmethod
    def of(cls, pairs: Iterable[tuple[np.datetime64, np.datetime64]]) -> Self:
        """From pairs of start and end."""
        return cls(*np.array(sorted(pairs), "datetime64[us]").reshape(-1, 2).T)

    def merged(self, touching: bool = True) -> "Periods":
        """The same time, with stretches that overlap, or just touch, joined into one."""
        order = np.argsort(self.start, kind="stable")
        order = order[self.start[order] < self.end[order]]
        start, end = self.start[order], np.maximum.accumulate(self.end[order])
        begins = np.ones(len(start), bool)
        begins[1:] = start[1:] > end[:-1] if touching else start[1:] >= end[:-1]
        return Periods(start[begins], end[np.roll(begins, -1)])

    def holding(self, time: Times) -> NDArray[np.intp]:
        """The stretch that holds each time, or -1."""
        at = np.searchsorted(self.start, time, "right") - 1
        return np.where(time < np.append(self.end, np.datetime64("NaT", "us"))[at], at, -1)

    def without(self, other: "Periods") -> "Periods":
        """These stretches, less the time of `other`."""
        edges = np.unique(np.concatenate([*self, *other.merged()]))
        kept = (self.holding(edges[:-1]) >= 0) & (other.merged().holding(edges[:-1]) < 0)
        return Periods(edges[:-1][kept], edges[1:][kept])

    def elapsed(self, time: Times) -> NDArray[np.timedelta64]:
        """How much of the stretches lies before each time."""
        if not len(self.start):
            return np.zeros(np.shape(time), "timedelta64[us]")
        at = np.searchsorted(self.start[1:], time, "right")
        left = self.end[at] - np.clip(time, self.start[at], self.end[at])
        return np.asarray(np.subtract(np.cumsum(self.end - self.start)[at], left))


@dataclass(frozen=True)
class Calendar:
    """Weekly hours on a local wall clock, less `closures`, plus `openings`. By default always open.

    With a `zone`, the stamps that methods take and return are UTC, and the hours follow daylight
    saving. Without one, they are on the wall clock itself.

        nights = Calendar.weekly("Mon-Fri", "22:00", "06:00", zone="Europe/Berlin")
        nights = nights.with_holiday("2027-03-26", "2027-03-29")
    """

    hours: tuple[Hours, ...] = (Hours(0, WEEK),)
    zone: Zone = None
    closures: tuple[tuple[np.datetime64, np.datetime64], ...] = ()
    """Holidays and early closes, as starts and ends on the wall clock."""
    openings: tuple[tuple[np.datetime64, np.datetime64], ...] = ()
    """Overtime, likewise: open whatever the hours and the closures say."""

    def __post_init__(self) -> None:
        if self.zone is not None:
            zone_named(self.zone)
        dated = (*self.closures, *self.openings)
        if any(end <= start for start, end in self.hours) or any(
            end <= start for start, end in dated
        ):
            raise ForestepError("A period of a calendar must end after it starts.")

    @classmethod
    def weekly(cls, days: str, start: str, end: str, zone: Zone = None) -> Self:
        """Open on `days` from `start` to `end`. An end that is not later is on the next day."""
        return cls((), zone).with_hours(days, start, end)

    @classmethod
    def parse(cls, text: str, zone: Zone = None) -> Self:
        """Hours such as "Mon-Fri 09:00-11:30,13:00-15:00; Sat 09:00-12:00". Days default to all."""
        calendar, days = cls((), zone), "daily"
        *parts, rest = _HOURS.split(text)
        if not parts or rest.strip(" ,;"):
            raise ForestepError(
                f"Hours look like 09:30-16:00 or Mon-Fri 09:30-16:00, not {text!r}."
            )
        for named, start, end in zip(parts[::3], parts[1::3], parts[2::3], strict=True):
            days = named.strip(" ,;") or days
            calendar = calendar.with_hours(days, start, end)
        return calendar

    def with_hours(self, days: str, start: str, end: str) -> Self:
        """The calendar with one more shift or session, given as for `weekly`."""
        opens, closes = time_of_day(start), time_of_day(end)
        closes += DAY * (closes <= opens)
        added = (Hours(day * DAY + opens, day * DAY + closes) for day in weekdays(days))
        return replace(self, hours=(*self.hours, *added))

    def with_holiday(self, first: When, last: When | None = None) -> Self:
        """The calendar closed from `first` to `last`. A date is its whole day."""
        return replace(self, closures=(*self.closures, _span(first, last or first)))

    def with_opening(self, start: When, end: When) -> Self:
        """The calendar open from `start` to `end` as well. A date is its whole day."""
        return replace(self, openings=(*self.openings, _span(start, end)))

    def sessions(self, first: np.datetime64, last: np.datetime64) -> Periods:
        """The whole sessions or shifts that reach into `first` to `last`. They may touch."""
        low, high = (ticks(np.array([first, last])) - _MONDAY) // WEEK
        mondays = np.arange(low - 2, high + 2) * WEEK + _MONDAY
        edges = np.add.outer(mondays, np.array(self.hours, np.int64).reshape(-1, 2))
        local = Periods(*edges.reshape(-1, 2).T.astype("datetime64[us]")).merged(touching=False)
        if self.closures:
            local = local.without(Periods.of(self.closures))
        both = np.concatenate([local, Periods.of(self.openings)], axis=1)
        start, end = Periods(*to_utc(both, self.zone)).merged(touching=False)
        met = (end > first) & (start <= last)
        return Periods(start[met], end[met])

    def open_periods(self, first: np.datetime64, last: np.datetime64) -> Periods:
        """The unbroken stretches of open time, cut to `first` and `last`."""
        start, end = self.sessions(first, last)
        return Periods(np.maximum(start, first), np.minimum(end, last)).merged()

    def closed_periods(self, first: np.datetime64, last: np.datetime64) -> Periods:
        """All other time from `first` to `last`."""
        return Periods.of([(first, last)]).without(self.open_periods(first, last))

    def is_open(self, time: Times) -> NDArray[np.bool_]:
        """Whether each stamp lies in a session."""
        return self._around(time).holding(time) >= 0

    def session_of(self, time: Times) -> Periods:
        """The start and the end of the session that holds each stamp, or NaT."""
        sessions = self._around(time)
        at = sessions.holding(time)
        return Periods(*(np.append(edge, np.datetime64("NaT", "us"))[at] for edge in sessions))

    def open_time(self, start: Times, end: Times) -> NDArray[np.timedelta64]:
        """How long it is open from each `start` to its `end`."""
        sessions = self._around(np.append(start, end))
        return sessions.elapsed(end) - sessions.elapsed(start)

    def _around(self, time: Times) -> Periods:
        known = time[~np.isnat(time)]
        return self.sessions(known.min(), known.max()) if known.size else Periods.of([])


def _span(start: When, end: When) -> tuple[np.datetime64, np.datetime64]:
    last = moment(end, "A period's end", last=True)
    whole_day = last != moment(end, "A period's end")
    return moment(start, "A period's start"), last + np.timedelta64(int(whole_day), "us")
