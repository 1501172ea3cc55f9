"""Turns a shop's times, which are plain numbers, into date-times and back."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Literal, get_args

from forestep.errors import ForestepError
from forestep.time.units import SECOND, UNIT_WORDS

Unit = Literal["seconds", "minutes", "hours", "days"]
SECONDS: dict[Unit, int] = {unit: UNIT_WORDS[unit].length // SECOND for unit in get_args(Unit)}


@dataclass(frozen=True)
class Timescale:
    """Time 0 is `origin`, and times count `unit`s. With no origin, times stay numbers."""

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

    def moment(self, time: float) -> datetime | float:
        """A time as a date-time, where the shop has them."""
        if self.origin is None:
            return time
        try:
            return self.origin + timedelta(seconds=time * self.seconds)
        except OverflowError:
            raise ForestepError(f"{time:.12g} {self.unit} from the start is no date.") from None

    def text(self, time: float) -> str:
        """A time as the user would write it."""
        moment = self.moment(time)
        if not isinstance(moment, datetime):
            return f"{round(float(time), 9):.15g}"
        whole_minute = not (moment.second or moment.microsecond)
        return moment.isoformat(" ", "minutes" if whole_minute else "seconds")
