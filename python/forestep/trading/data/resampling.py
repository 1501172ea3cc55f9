"""Grouping bars into longer ones."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from forestep.errors import ForestepError
from forestep.time import DAY, HOUR, Period, parse_period

_IN_NUMPY = {"d": ("D", 1), "w": ("D", 7), "mo": ("M", 1), "q": ("M", 3), "y": ("Y", 1)}
Stamps = NDArray[np.datetime64]
_MONDAY = np.datetime64("1970-01-05", "D")


def _bounds(local_time: Stamps, count: int, name: str) -> tuple[Stamps, Stamps]:
    """The start and end of the period that holds each time. Weeks start on Monday."""
    unit, factor = _IN_NUMPY.get(name, (name, 1))
    count *= factor
    origin = _MONDAY.astype(np.int64) if name == "w" else 0
    ticks = local_time.astype(f"datetime64[{unit}]").view(np.int64)
    starts = (ticks - origin) // count * count + origin
    start, end = (
        edge.view(f"datetime64[{unit}]").astype(local_time.dtype)
        for edge in (starts, starts + count)
    )
    return start, end


@dataclass(frozen=True)
class Groups:
    """The runs of bars that make up each longer bar."""

    first: NDArray[np.intp]
    last: NDArray[np.intp]
    start: Stamps
    end: Stamps

    @classmethod
    def of(cls, time: Stamps, local: Stamps, period: str) -> "Groups":
        count, name = parse_period(period) or (0, "")
        if not count:
            raise ForestepError(
                f"A period looks like 15m, 4h, 1d, 1w, 1mo, 1q or 1y, not {period!r}."
            )
        # The calendar is slow to ask, and a longer period can begin only with a day.
        grain = DAY if name in _IN_NUMPY else Period(count, name).length
        grains = local.view(np.int64) // grain
        begins = np.ones(len(time), dtype=bool)
        np.not_equal(grains[1:], grains[:-1], out=begins[1:])
        if grain <= HOUR and local is not time:
            # When the clocks go back, one hour's stamps come twice.
            begins[1:] |= np.diff(local - time).astype(bool)
        first = np.flatnonzero(begins)
        start, end = _bounds(local[first], count, name)
        if name in _IN_NUMPY:
            new = np.append(True, start[1:] != start[:-1])[: len(first)]
            first, start, end = first[new], start[new], end[new]
        last = np.append(first[1:], len(time))[: len(first)] - 1
        return cls(first, last, start, end)

    def merge(self, arrays: dict[str, NDArray[Any]]) -> dict[str, NDArray[Any]]:
        """The arrays of the longer bars."""
        first = self.first
        offset = arrays["local_time"][first] - arrays["time"][first]
        merged = {
            "time": self.start - offset,
            "local_time": self.start,
            "open": arrays["open"][first],
            "close": arrays["close"][self.last],
        }
        if "spread" in arrays:
            merged["spread"] = np.add.reduceat(arrays["spread"], first) / (self.last - first + 1)
        reducers = {"high": np.maximum, "low": np.minimum, "split": np.multiply}
        for name in arrays.keys() - merged.keys():
            merged[name] = reducers.get(name, np.add).reduceat(arrays[name], first)
        return merged

    def latest_closed(self, local: Stamps, interval: np.timedelta64) -> NDArray[np.intp]:
        """For each short bar, the last longer bar that is over when the short one closes, or -1."""
        latest = np.repeat(np.arange(len(self.first)) - 1, self.last - self.first + 1)
        latest[self.last] += local[self.last] + interval >= self.end
        return latest
