"""Turns a shop's times, which are plain numbers, into date-times and back."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, tzinfo
from typing import Literal, get_args

import numpy as np
from numpy.typing import ArrayLike, NDArray

from forestep.errors import ForestepError
from forestep.time.stamps import Times, When, moment
from forestep.time.units import SECOND, UNIT_WORDS
from forestep.time.zones import to_local, to_utc

Unit = Literal["seconds", "minutes", "hours", "days"]
SECONDS: dict[Unit, int] = {unit: UNIT_WORDS[unit].length // SECOND for unit in get_args(Unit)}


@dataclass(frozen=True)
class Timescale:
    """Time 0 is `origin`, and times count `unit`s. With no origin, times stay numbers.

    Where the origin has a zone, times count real time and are shown on that zone's wall clock.
    """

    origin: datetime | None = None
    unit: Unit | None = None
    borrowed: bool = False
    """Whether the origin is a plan's first start, from which a file's plain numbers cannot count."""

    @property
    def seconds(self) -> int:
        """The length of one unit of time."""
        if self.unit is None:
            raise ForestepError(
                "Date-times need the unit of the durations. Name it in the header, as in "
                "'duration (min)', or pass --unit seconds, minutes, hours or days."
            )
        return SECONDS[self.unit]

    @property
    def zone(self) -> tzinfo | None:
        """The zone of the wall clock, if it has one."""
        return self.origin.tzinfo if self.origin else None

    @property
    def _zero(self) -> np.datetime64:
        if self.origin is None:
            raise ForestepError("Dates need the date-time at which the plan begins: pass --start.")
        origin = self.origin.astimezone(UTC) if self.zone else self.origin
        return np.datetime64(origin.replace(tzinfo=None), "us")

    def stamps(self, times: ArrayLike) -> Times:
        """Finite times as stamps: in UTC where there is a zone."""
        times = np.asarray(times, float)
        self.moment(float(times.max(initial=0)))
        stamps: Times = self._zero + (times * self.seconds * SECOND).round().astype("m8[us]")
        return stamps

    def times(self, stamps: Times | np.datetime64) -> NDArray[np.float64]:
        """The inverse of `stamps`."""
        return np.asarray((stamps - self._zero) / np.timedelta64(self.seconds, "s"))

    def local(self, times: ArrayLike) -> Times:
        """Finite times as stamps on the wall clock."""
        return to_local(self.stamps(times), self.zone)

    def local_times(self, local: Times) -> NDArray[np.float64]:
        """The inverse of `local`."""
        return self.times(to_utc(local, self.zone))

    def time(self, when: When | float, name: str = "The time") -> float:
        """A number as it is, and a date-time as a number."""
        if isinstance(when, int | float | np.integer | np.floating):
            return float(when)
        if isinstance(when, str) and ("+" in when or when.endswith("Z") or when.count("-") > 2):
            try:
                when = datetime.fromisoformat(when.strip())
            except ValueError:
                when = moment(when, name)
        if isinstance(when, datetime) and when.tzinfo and self.zone:
            return float(self.times(moment(when.astimezone(UTC), name)))
        return float(self.local_times(np.array([moment(when, name)]))[0])

    def moment(self, time: float) -> datetime | float:
        """A time as a date-time, where the shop has them."""
        if self.origin is None:
            return time
        try:
            passed = timedelta(seconds=time * self.seconds)
            if self.zone is None:
                return self.origin + passed
            return (self.origin.astimezone(UTC) + passed).astimezone(self.zone)
        except OverflowError:
            raise ForestepError(f"{time:.12g} {self.unit} from the start is no date.") from None

    def text(self, time: float) -> str:
        """A time as the user would write it, on the wall clock and to the second."""
        shown = self.moment(time)
        if not isinstance(shown, datetime):
            return f"{round(float(time), 9):.15g}"
        shown = shown.replace(tzinfo=None) + timedelta(seconds=0.5)
        return shown.isoformat(" ", "seconds" if shown.second else "minutes")

    def due_text(self, time: float) -> str:
        """As `text`, but midnight is the day that it ends, and no due time is blank."""
        if not np.isfinite(time):
            return ""
        shown = self.moment(time)
        if isinstance(shown, datetime) and shown.time() == datetime.min.time():
            return str(shown.date() - timedelta(days=1))
        return self.text(time)

    def length_text(self, length: float) -> str:
        """A length of time with its unit, as in "2 d 3 h 15 min"."""
        if self.unit is None:
            return f"{round(float(length), 6):,.10g}"
        seconds = abs(length) * self.seconds
        if seconds < 59.5:
            return f"{length * self.seconds:.3g} s" if seconds else "0 min"
        hours, minutes = divmod(round(seconds / 60), 60)
        parts = zip((*divmod(hours, 24), minutes), ("d", "h", "min"), strict=True)
        return "-" * int(length < 0) + " ".join(f"{n:,} {word}" for n, word in parts if n)

    def hours_text(self, length: float) -> str:
        """Working time in hours, since a day of it would be taken for a day on the calendar."""
        if self.unit is None or 0 < length * self.seconds < 3_600:
            return self.length_text(length)
        return f"{length * self.seconds / 3_600:,.1f} h"
