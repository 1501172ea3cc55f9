"""One series of outside values, in the order in which they became known."""

import datetime
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl

from forestep.errors import ForestepError
from forestep.time import DAY, Times, parse_length, parse_period, ticks
from forestep.trading.data.arrays import Floats, sealed
from forestep.trading.data.bars import Bars

Span = str | datetime.timedelta | np.timedelta64


def later(time: Times, span: Span, name: str) -> Times:
    """The times, later by a span such as "45d", "18h" or "2mo"."""
    if isinstance(span, datetime.timedelta | np.timedelta64):
        length: float | None = float(np.timedelta64(span) / np.timedelta64(1, "us"))
    elif (period := parse_period(span)) and period.unit in ("mo", "q", "y"):
        return pl.Series(time).dt.offset_by(f"{period.size}{period.unit}").to_numpy()
    else:
        length = 0 if str(span) == "0" else parse_length(str(span))
    if length is None or not 0 <= length <= 36_525 * DAY:
        raise ForestepError(
            f"{name} must be a length of time such as 45d, 18h or 2mo, not {span!r}."
        )
    return time + np.timedelta64(round(length), "us")


def are_dates(local: Times) -> bool:
    """Whether no stamp has a time of day."""
    return not (ticks(local) % DAY).any()


@dataclass(frozen=True)
class History:
    """`time` is UTC where the source has a zone, and `local` is on the source's own clock."""

    time: Times
    local: Times
    zoned: bool
    values: Floats
    labels: tuple[str, ...] | None = None
    """Those of a category, whose codes are the `values`."""
    closes: bool = False
    """Whether the times are the ends of bars."""
    daily: bool = False
    """Whether it comes by the day, so that it can do without a time zone."""
    max_age: Span | None = None

    @classmethod
    def of_bars(cls, bars: Bars, column: str) -> Self:
        """A field or a column of bars, each value known at its bar's end."""
        values = bars.split_adjusted().values(column)
        known = ~np.isnan(values)
        end, local = bars.end[known], (bars.end + (bars.local_time - bars.time))[known]
        daily = bool(bars.interval >= np.timedelta64(DAY, "us")) or are_dates(bars.local_time)
        return cls(end, local, bars.zoned, values[known], bars.categories.get(column), True, daily)

    @classmethod
    def constant(cls, code: float, label: str) -> Self:
        """A label that has always held, such as a sector."""
        time = np.array(["0001-01-01"], "M8[us]")
        return cls(time, time, False, np.array([code]), (label,), daily=True)

    def delayed(self, lag: Span | None, max_age: Span | None) -> Self:
        """The same values, each known so much later, and holding no longer than `max_age`."""
        local = self.local if lag is None else later(self.local, lag, "lag")
        time = self.time if lag is None else self.time + (local - self.local)
        return replace(
            self, time=time, local=local, max_age=self.max_age if max_age is None else max_age
        )

    def _first_usable(self, known: Times) -> Times:
        """A date does not say when in its day a value came out, so that day must be over. A value
        stamped at the very instant of a close belongs to the bar that opens then."""
        clock = ticks(self.local)
        # Among filings, some may have a time and others a date alone.
        sparse = self.daily or (len(clock) > 1 and np.median(np.diff(clock)) >= DAY)
        delay = np.where(sparse & (clock % DAY == 0), DAY, 1)
        return np.maximum.accumulate(known + delay.view("m8[us]"))

    def at_closes(self, bars: Bars, name: str) -> Floats:
        """The last value that was known at each bar's close."""
        known, end = self.time, bars.end
        if self.zoned != bars.zoned:
            if not self.daily:
                has, lacks = (name, bars.symbol) if self.zoned else (bars.symbol, name)
                raise ForestepError(
                    f"The times of {has} have a time zone and those of {lacks} have none, so their "
                    f"order is unknown. Read {lacks} with a time zone (timezone=, --timezone)."
                )
            known, end = self.local, end + (bars.local_time - bars.time)
        if not self.closes:
            known = self._first_usable(known)
        # Each value holds from the first bar that sees it until the next value takes over.
        first = np.searchsorted(ticks(end), ticks(known))
        spells = np.diff(first, prepend=0, append=len(end))
        values = np.repeat(np.append(np.nan, self.values), spells)
        if self.max_age is not None:
            expiry = np.repeat(np.append(end[:1], later(known, self.max_age, "max_age")), spells)
            values[end > expiry] = np.nan
        shared: Floats = sealed(values)
        return shared
