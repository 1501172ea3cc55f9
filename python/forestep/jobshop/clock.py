"""Turns a shop's times, which are plain numbers, into date-times and back."""

from dataclasses import dataclass
from datetime import datetime, timedelta


@dataclass(frozen=True)
class Clock:
    """Time 0 is `origin`, and one unit of time is `unit`. With no origin, times stay numbers."""

    origin: datetime | None = None
    unit: timedelta = timedelta(minutes=1)

    def text(self, time: float) -> str:
        """A time as the user would write it."""
        if self.origin is None:
            return f"{time:.12g}"
        return (self.origin + time * self.unit).isoformat(" ")
