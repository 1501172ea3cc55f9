"""The regular hours of machines and workers, from which closed periods are written out."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from forestep.errors import ForestepError
from forestep.jobshop.model.arrays import Floats
from forestep.time import Calendar, Periods, Timescale

MOST_PERIODS = 2_000_000


def check_count(periods: float) -> None:
    """Refuse more closed periods than a shop may have."""
    if periods > MOST_PERIODS:
        raise ForestepError(
            f"The plan needs more than the limit of {MOST_PERIODS:,} closed periods. Is some machine "
            "never open, or is a unit wrong?"
        )


@dataclass(frozen=True, eq=False)
class RegularHours:
    """What repeats for ever, for either the machines or the workers."""

    calendars: Sequence[Calendar | None] = ()
    repeats: Floats = field(default_factory=lambda: np.zeros((0, 4)))
    """Closed periods as rows of (machine or worker, start, end, every)."""

    def __bool__(self) -> bool:
        return any(self.calendars) or len(self.repeats) > 0

    def closed(self, clock: Timescale, first: float, last: float) -> Floats:
        """The closed periods from `first` to `last`, as rows of (machine or worker, start, end)."""
        parts, users = [self._repeated(clock, first, last)], dict[Calendar, list[int]]()
        for place, calendar in enumerate(self.calendars):
            if calendar:
                users.setdefault(calendar, []).append(place)
        for calendar, places in users.items():
            check_count((last - first) * clock.seconds / 604_800 * len(calendar.hours))
            periods = calendar.closed_periods(*clock.stamps([first, last]))
            check_count(sum(map(len, parts)) + len(places) * len(periods.start))
            edges = [np.tile(clock.times(edge), len(places)) for edge in periods]
            parts.append(np.column_stack([np.repeat(places, len(periods.start)), *edges]))
        rows = np.concatenate(parts)
        rows[:, 1:] = rows[:, 1:].clip(first, last)
        kept: Floats = rows[rows[:, 1] < rows[:, 2]]
        return kept

    def _repeated(self, clock: Timescale, first: float, last: float) -> Floats:
        owner, start, end, every = self.repeats.T
        # One more on either side, for the hour that daylight saving may shift a period by.
        skipped = np.floor(np.maximum(first - end, 0) / every - 1).clip(0)
        counts = (np.floor((last - start) / every) + 2 - skipped).clip(0)
        check_count(counts.sum())
        row = np.arange(len(owner)).repeat(counts.astype(int))
        shift = (np.arange(len(row)) - (counts.cumsum() - counts - skipped)[row]) * every[row]
        edges = [start[row] + shift, end[row] + shift]
        if clock.zone and len(row):
            # What repeats by the day or the week keeps its time on the wall clock.
            daily = np.isclose((every * clock.seconds + 1) % 86_400, 1)[row]
            days = (shift * clock.seconds).round().astype("timedelta64[s]")
            for edge, given in zip(edges, (start, end), strict=True):
                edge[daily] = clock.local_times(clock.local(given)[row] + days)[daily]
        return np.column_stack([owner[row], *edges])

    def has_overtime(self, place: int, clock: Timescale, start: float, end: float) -> bool:
        """Whether one machine or worker has overtime within a span."""
        calendar = self.calendars[place] if 0 <= place < len(self.calendars) else None
        if not (calendar and calendar.openings):
            return False
        opens, closes = map(clock.local_times, Periods.of(calendar.openings))
        return bool(((opens < end) & (closes > start)).any())
