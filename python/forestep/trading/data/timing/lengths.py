"""How long bars are, and so when each one starts and ends, judged from their stamps alone."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from forestep.time import DAY, HOUR, MINUTE, SECOND, WEEK, YEAR, Times, ticks, usual_step

MONTH = YEAR // 12
_COMMON, _PRESENT = 0.3, 0.05
_FRIDAY = 4


class Spans(NamedTuple):
    """The start and the end of each bar, and the length of a whole one in microseconds."""

    start: Times
    end: Times
    length: int


def weekday(local: Times | NDArray[np.int64]) -> NDArray[np.int64]:
    """Monday is 0."""
    return (local.view(np.int64) // DAY + 3) % 7


def bar_length(time: Times) -> tuple[int, bool]:
    """The length of a bar, and whether bars keep to it, as those cut by volume do not.

    The shortest step will not do alone: one stray short bar would end all the others early.
    """
    stamps = ticks(time)
    steps = stamps[1:] - stamps[:-1]
    if not len(steps):
        return 0, True
    shortest = int(steps.min())
    if len(steps) < 5 and DAY < shortest < WEEK - DAY and not (steps % DAY).any():
        return DAY, True  # A handful of dates is a daily series with gaps.
    share = np.count_nonzero(steps == shortest) / len(steps)
    # A thinly traded symbol misses most of its minutes or days.
    thin = share >= _PRESENT and (shortest <= 5 * MINUTE or shortest == DAY)
    if share >= _COMMON or (thin and not (steps % shortest).any()):
        length, regular = shortest, True
    else:
        length = int(usual_step(time[:100_000]).astype(np.int64))
        regular = length >= DAY - HOUR or int(np.count_nonzero(steps == length)) >= _COMMON * len(
            steps
        )
    if length >= 28 * DAY - HOUR and (share < 1 or length % WEEK or len(steps) < 3):
        return max(1, round(length / MONTH)) * MONTH, True
    return (round(length / DAY) * DAY if length >= DAY - HOUR else length), bool(regular)


def _is_stamped_last_day(local: Times, length: int) -> bool:
    """Whether weeks or months carry the date of their last day, as many vendors' do."""
    if length < WEEK:
        return False
    if length % MONTH:
        return length % WEEK == 0 and (weekday(local) == _FRIDAY).mean() > 0.7
    return bool((local - local.astype("M8[M]") >= np.timedelta64(23, "D")).mean() > 0.7)


def _months(local: Times, length: int, last_day: bool) -> tuple[Times, Times]:
    month, count = local.astype("M8[M]"), length // MONTH
    if last_day:
        return (month + 1 - count).astype(local.dtype), local + np.timedelta64(DAY, "us")
    # A month may be stamped with its first trading day.
    into = local - month
    into[into < np.timedelta64(WEEK, "us")] %= np.timedelta64(DAY, "us")
    return local, (month + count).astype(local.dtype) + into


def spans(time: Times, local: Times, length: int, regular: bool) -> Spans:
    """A bar ends one length after its stamp, by the calendar for days and longer, or where the
    next one starts if that is sooner."""
    whole = length or (1 if ticks(local)[0] % DAY else DAY)
    start, end = time, (ticks(time) + whole).view(time.dtype)
    last_day = _is_stamped_last_day(local, length)
    if length and not length % MONTH:
        start, end = (edge + (time - local) for edge in _months(local, length, last_day))
        start = start if last_day else time
    elif last_day:
        end = time + np.timedelta64(DAY, "us")
        start = time - np.timedelta64(length - 3 * DAY, "us")
    starts, ends = ticks(start)[1:], ticks(end)[:-1]
    if last_day:
        np.maximum(starts, ends, out=starts)
    elif not regular:
        ends[:] = starts
    else:
        np.minimum(ends, starts, out=ends)
        if length >= DAY and local is not time:
            # The day on which the clocks go back has 25 hours.
            np.copyto(ends, starts, where=starts - ends <= HOUR)
    return Spans(start, end, length)


def from_end_stamps(time: Times, local: Times) -> Spans | None:
    """The start and the end of bars that are stamped at their ends.

    None for dates that name their trading day, which have nothing to shift.
    """
    length, regular = bar_length(time)
    if length >= DAY and not (ticks(local) % DAY).any():
        days = set(weekday(local).tolist())
        if length > DAY or (0 in days and 5 not in days):
            return None
    end = time
    for short in (1, 1_000, SECOND):
        # Some vendors stamp the last instant, as in 09:59:59.999.
        if length >= MINUTE and not ((ticks(time) + short) % MINUTE).any():
            end = time + np.timedelta64(short, "us")
    start = end - np.timedelta64(length or 1, "us")
    start[1:] = np.maximum(start[1:], end[:-1]) if regular else end[:-1]
    return Spans(start, end, length)
