"""The rhythm of a series' timestamps: its step, its opening hours and what comes next."""

import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from forestep.errors import ForestepError
from forestep.time.calendar import Calendar
from forestep.time.month_days import following_months
from forestep.time.stamps import Times, ticks
from forestep.time.steps import usual_step
from forestep.time.units import DAY, MINUTE, WEEK, YEAR, length_text

Floats = NDArray[np.float64]
Rows = NDArray[np.int64]
Flags = NDArray[np.bool_]

_CYCLES = {"day": (DAY, 2), "week": (WEEK, 3), "year": (YEAR, 2)}
"""Each cycle's length and its number of harmonics."""
_LONGEST_HOLIDAY = 12 * DAY
_LONGEST_SEASON = 2_016
_MONTHS_SPARE = 12


def _distinct(numbers: Rows) -> Rows:
    """`np.unique`, which hashes, is far slower on numbers that are nearly in order."""
    ordered = np.sort(numbers, kind="stable")
    distinct: Rows = ordered[np.r_[True, ordered[1:] != ordered[:-1]]]
    return distinct


def _opening_hours(local: Rows, step: int) -> tuple[tuple[int, int], ...]:
    slot = max(step, MINUTE)
    span = local[-1] - local[0]
    period = WEEK if span >= 2 * WEEK else DAY
    if span < 2 * period or period % slot or slot == period:
        return ()
    counts = np.bincount(_distinct(local // slot) % (period // slot), minlength=period // slot)
    is_open = np.tile(counts > 0.2 * counts.max(), WEEK // period)
    # Rows that are missing by chance leave no slot this empty.
    periods = len(_distinct(local // period)) - 1
    if is_open.mean() > 0.9 or counts[is_open[: len(counts)]].mean() < 0.6 * periods:
        return ()
    edges = np.flatnonzero(np.diff(is_open, prepend=False, append=False)) * slot
    return tuple((int(start), int(end)) for start, end in edges.reshape(-1, 2))


@dataclass(frozen=True)
class Frequency:
    """A step in microseconds, or in calendar `months` where that is above 0.

    `sessions` are the stretches of the week, from Thursday 00:00, in which a market is open.
    Without any, the series never rests.
    """

    step: int
    months: int = 0
    sessions: tuple[tuple[int, int], ...] = ()
    twice_a_month: bool = False

    @classmethod
    def infer(cls, time: Times, local: Times) -> Self:
        """The frequency of two or more distinct, ascending stamps."""
        steps = np.diff(ticks(time))
        middle = float(np.median(steps))
        months = round(12 * middle / YEAR)
        step = int(usual_step(time).astype(np.int64))
        uneven, days = np.mean(steps == step) < 0.9, local - local.astype("datetime64[M]")
        if months and abs(12 * middle / YEAR - months) < 0.11 and (uneven or np.ptp(days) == 0):
            return cls(months * YEAR // 12, months)
        pairs = np.median(steps[1:] + steps[:-1]) if len(steps) > 2 else 0
        if uneven and 12 * DAY < middle < 19 * DAY and 29 * DAY < pairs < 32 * DAY:
            return cls(YEAR // 24, twice_a_month=True)
        return cls(step, 0, _opening_hours(ticks(local), step))

    @classmethod
    def from_dict(cls, saved: dict[str, Any]) -> Self:
        """The inverse of `dataclasses.asdict`."""
        sessions = tuple((int(start), int(end)) for start, end in saved["sessions"])
        return cls(
            int(saved["step"]), int(saved["months"]), sessions, saved.get("twice_a_month", False)
        )

    def __str__(self) -> str:
        if self.twice_a_month:
            return "half a month"
        months = f"{self.months} month{'s' * (self.months > 1)}"
        return months if self.months else length_text(self.step)

    def require(self, other: "Frequency", name: str) -> None:
        """Refuse a series whose step differs from this one, which is a model's."""
        # A model of format 1 knows twice a month as a fixed number of days.
        if other.step != self.step and not (
            other.twice_a_month and abs(self.step - other.step) < 2 * DAY
        ):
            raise ForestepError(
                f"The model was trained on steps of {self}, but {name} has steps of {other}."
            )

    def positions(self, time: Times, local: Times) -> Rows:
        """The number of the step nearest to each stamp. It depends on no later stamp."""
        moments, step = ticks(local if self.step >= DAY else time), self.step
        if self.months:
            moments, step = local.astype("datetime64[M]").view(np.int64), self.months
        elif self.twice_a_month:
            month = local.astype("datetime64[M]")
            moments = month.view(np.int64) * (2 * step) + (
                moments - ticks(month.astype(local.dtype))
            )
        positions: Rows = (moments - moments[0] + (step - 1) // 2) // step
        return positions

    def _open_time(self, local: Rows) -> Floats:
        """How long the market has been open since 1970, in steps."""
        edges = np.ravel(self.sessions)
        lengths = np.diff(edges, prepend=edges[0]) * (np.arange(len(edges)) % 2) / self.step
        weeks, within = np.divmod(local, WEEK)
        elapsed: Floats = weeks * lengths.sum() + np.interp(within, edges, lengths.cumsum())
        return elapsed

    def closures(self, before: Times, after: Times) -> tuple[Flags, Flags]:
        """Which gaps between local stamps are a market's rest, and which of these are holidays."""
        if not self.sessions:
            return np.zeros(len(before), bool), np.zeros(len(before), bool)
        start, end = ticks(before), ticks(after)
        open_steps = self._open_time(end) - self._open_time(start)
        rested = (open_steps < (end - start) / self.step - 0.5) | (end - start > DAY)
        rested &= end - start <= _LONGEST_HOLIDAY
        return rested, rested & (open_steps > 1.5)

    def following(self, recent: Times, count: int, calendar: Calendar | None = None) -> Times:
        """The `count` local stamps after the last of `recent`.

        A series that rests at times, or is stamped on business days, skips what `calendar` closes.
        """
        calendar = calendar or Calendar()
        if self.months:
            return following_months(recent, self.months * np.arange(1, count + 1), calendar)
        if self.twice_a_month:
            second = self.positions(recent, recent) % 2 == 1
            halves = [half for half in (recent[second], recent[~second]) if len(half)]
            halves += [recent - np.timedelta64(15, "D")] * (len(halves) == 1)
            ahead = np.arange(1, count + _MONTHS_SPARE)
            both = np.sort(
                np.concatenate([following_months(one, ahead, calendar) for one in halves])
            )
            later: Times = both[both > recent[-1]]
            return later[:count]
        now = int(ticks(recent)[-1])
        if not self.sessions:
            return (now + self.step * np.arange(1, count + 1)).astype("datetime64[us]")
        wanted = count + len(calendar.closures) * max(DAY // self.step, 1)
        weeks = wanted * self.step // sum(end - start for start, end in self.sessions) + 2
        sessions = np.add.outer((now // WEEK + np.arange(weeks)) * WEEK, self.sessions)
        found: list[int] = []
        for start, end in sessions.reshape(-1, 2).tolist():
            first = max(start + (now - start) % self.step, now + self.step)
            found += range(first, end, self.step)[: wanted - len(found)]
        stamps = np.array(found, "datetime64[us]")
        return stamps[calendar.is_open(stamps)][:count]

    @property
    def seasons(self) -> tuple[int, ...]:
        """The steps in a day and in a week or, for steps of a week or more, in a year."""
        if self.step >= WEEK:
            lengths = [round(YEAR / self.step)]
        elif self.sessions:
            opens = [start // DAY for start, _ in self.sessions]
            week = round(sum(end - start for start, end in self.sessions) / self.step)
            days = max(len({*opens}), math.ceil(week * self.step / DAY))
            lengths = [week // days if week % days == 0 else 1, week]
        else:
            lengths = [length // self.step for length in (DAY, WEEK) if length % self.step == 0]
        return tuple(length for length in lengths if 1 < length <= _LONGEST_SEASON)

    def cycles(self, span: int) -> tuple[str, ...]:
        """The calendar cycles that steps of this size resolve, and that `span` holds thrice."""
        return tuple(
            name for name, (length, _) in _CYCLES.items() if 2 * self.step <= length <= span / 3
        )


def cycle_features(local: Times, cycles: tuple[str, ...]) -> Floats:
    """Sines and cosines of the place in each cycle, with unit variance: [times, features]."""
    waves = [(_CYCLES[name][0], k + 1) for name in cycles for k in range(_CYCLES[name][1])]
    lengths, harmonics = np.array(waves, np.int64).reshape(-1, 2).T
    angles = ticks(local)[:, None] % lengths * (2 * np.pi * harmonics / lengths)
    features: Floats = np.hstack([np.sin(angles), np.cos(angles)]) * math.sqrt(2)
    return features
