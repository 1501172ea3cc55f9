"""When each trading day opens and which date it has, as the gaps between bars show it."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from forestep.time import DAY, HOUR, MINUTE, WEEK, Times, ticks
from forestep.trading.data.timing.lengths import weekday

Ticks = NDArray[np.int64]

ROUND = 5 * MINUTE
"""Markets open at a multiple of this."""
_BREAK = 3 * HOUR  # Longer than any lunch break.
_EVENING = 15 * HOUR
_USUAL = 0.2
_FRIDAY, _SATURDAY, _SUNDAY = 4, 5, 6


class TradingDays(NamedTuple):
    """For each run of bars between two closures, in microseconds on the local clock."""

    first: Ticks
    """The stamp of the run's first bar."""
    open: Ticks
    """Where longer intraday bars are counted from."""
    shift: Ticks
    """What must be added to a stamp so that its trading day begins at midnight."""
    over_weekends: bool = False
    """Whether Friday's night belongs to Monday."""

    def for_bars(self, local: Times) -> tuple[Ticks, Ticks]:
        """The `open` and the `shift` of each of these bars."""
        counts = np.diff(
            np.searchsorted(ticks(local), self.first[1:]), prepend=0, append=len(local)
        )
        return np.repeat(self.open, counts), np.repeat(self.shift, counts)


def _usual(clocks: Ticks) -> Ticks:
    """The times of day that many runs open at, the commonest first. They are round ones."""
    values, counts = np.unique(clocks, return_counts=True)
    step = np.where(counts > 1, ROUND, 3 * ROUND)
    usual = (counts >= _USUAL * len(clocks)) & (values % step == 0)
    openings: Ticks = values[usual][np.argsort(-counts[usual], kind="stable")]
    return openings


def _weeks(first: Ticks, last: Ticks) -> TradingDays | None:
    """A market that trades round the clock, and opens for the week on Sunday evening."""
    after_weekend = np.append(weekday(last[:1]) == _FRIDAY, first[1:] - last[:-1] >= DAY)
    after_weekend &= last - first < WEEK - DAY
    sundays = after_weekend & (weekday(first) == _SUNDAY) & (first % DAY >= _EVENING)
    if 2 * np.count_nonzero(sundays) < max(1, int(np.count_nonzero(after_weekend))):
        return None
    first = first[sundays]
    hours = first % DAY // HOUR * HOUR
    if not len(usual := _usual(hours)):
        return None
    # The hour follows daylight saving, and sometimes the first bars are missing.
    hours = np.where(np.isin(hours, usual), hours, usual[0])
    return TradingDays(first, hours, DAY - hours)


def _days(first: Ticks, last: Ticks) -> TradingDays | None:
    """A market that closes every day."""
    usual = _usual(first % DAY // MINUTE * MINUTE)
    if not len(usual):
        return None
    # How long after each usual open each run begins, within half a day either way.
    late = (first[:, None] - usual + DAY // 2) % DAY - DAY // 2
    open = first - late[np.arange(len(first)), np.abs(late).argmin(axis=1)]
    evenings = usual[usual >= _EVENING]
    nights = bool(len(evenings)) and evenings.min() - usual.min() >= 2 * _BREAK
    past_midnight = (last // DAY > first // DAY).mean() > 0.5
    shift = 0
    if nights or past_midnight:
        # The day turns in the closure before the open, so that an early bar still belongs to it.
        turn = (evenings if len(evenings) else usual).min() - 2 * HOUR
        shift = DAY - turn if len(evenings) else -max(turn, 0)
    return TradingDays(first, open, np.full(len(first), shift), nights)


def find_trading_days(local: Times, length: int) -> TradingDays | None:
    """None where the days are those of the calendar, as in a market that never closes."""
    stamps = ticks(local)
    if length >= DAY:
        # Daily bars may carry the time at which they open, on the evening before.
        days = weekday(stamps)
        early = length == DAY and (stamps % DAY >= _EVENING).all() and _SUNDAY in days
        if not early or _FRIDAY in days or _SATURDAY in days:
            return None
        return TradingDays(stamps, stamps, DAY - stamps % DAY)
    (closures,) = np.nonzero(np.diff(stamps) >= length + _BREAK)
    first, last = stamps[np.append(0, closures + 1)], stamps[np.append(closures, -1)]
    return _weeks(first, last) if (last - first >= DAY).mean() >= _USUAL else _days(first, last)


def begins_on_sunday(dates: Times) -> bool:
    """Whether a market's week does: it trades on Sundays and never on Saturdays."""
    days = np.bincount(weekday(dates), minlength=7)
    return bool(days[_SUNDAY] and not days[_SATURDAY])
