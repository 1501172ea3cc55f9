"""What all the stamps of a source show. A slice of its bars keeps it, and so resamples alike."""

import re
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from forestep.time import HOUR, Times, ticks, to_local
from forestep.trading.data.arrays import sealed
from forestep.trading.data.timing.lengths import Spans, bar_length, spans
from forestep.trading.data.timing.trading_days import (
    TradingDays,
    begins_on_sunday,
    find_trading_days,
)

# Between them, they have the offsets and the daylight saving of the world's exchanges.
_MARKET_ZONES = [
    "America/New_York",
    "America/Chicago",
    "Europe/London",
    "Europe/Berlin",
    "Asia/Kolkata",
    "Europe/Athens",
    "Australia/Sydney",
    "America/Los_Angeles",
    "America/Denver",
    "America/Sao_Paulo",
    "America/Mexico_City",
    "America/Santiago",
    "Asia/Jerusalem",
    "Europe/Moscow",
    "Europe/Istanbul",
    "Africa/Cairo",
    "Pacific/Auckland",
    "Australia/Adelaide",
    "Asia/Tehran",
    "Asia/Kathmandu",
    "Asia/Yangon",
]


@dataclass
class SourceClock:
    """Each fact is worked out when it is first needed."""

    time: Times
    local: Times
    stated_length: int | None
    stated_zone: str | None

    @cached_property
    def length(self) -> int:
        """The microseconds of a whole bar, or 0 if there is only one."""
        return self._pace[0]

    @cached_property
    def _pace(self) -> tuple[int, bool]:
        return bar_length(self.time) if self.stated_length is None else (self.stated_length, True)

    @cached_property
    def spans(self) -> Spans:
        """The start and the end of each bar, where the source states none."""
        found = spans(self.time, self.local, *self._pace)
        return Spans(sealed(found.start), sealed(found.end), found.length)

    @cached_property
    def zone(self) -> str | None:
        """The name of the local clock's zone. Where only offsets are known, one that has them."""
        # An offset such as +05:30 is no name that polars takes.
        if self.stated_zone and not re.match(r"(UTC|GMT)?[-+]", self.stated_zone):
            return self.stated_zone
        offsets = ticks(self.local) - ticks(self.time)
        hours, minutes = divmod(int(offsets[0]), HOUR)
        if not minutes and -12 <= hours <= 14 and (offsets == offsets[0]).all():
            return f"Etc/GMT{-hours:+}" if hours else "UTC"
        for zone in _MARKET_ZONES:
            if all(
                np.array_equal(to_local(self.time[part], zone), self.local[part])
                for part in (slice(1), slice(None))
            ):
                return zone
        return None

    @cached_property
    def days(self) -> TradingDays | None:
        """The trading days, unless they are those of the calendar."""
        return find_trading_days(self.local, self.length)

    @cached_property
    def week_begins_on_sunday(self) -> bool:
        """Whether Sunday's bars belong to the week that follows."""
        return begins_on_sunday(self.local)
