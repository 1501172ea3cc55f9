"""Whole arrays of stamps between UTC and a zone's wall clock."""

import functools
import re
import zoneinfo
from datetime import UTC, datetime, timedelta, timezone, tzinfo

import numpy as np
from numpy.typing import NDArray

from forestep.errors import ForestepError, unknown
from forestep.time.stamps import Times, ticks
from forestep.time.units import DAY, SECOND

Zone = str | tzinfo | None
_OFFSET = re.compile(r"(?:UTC|GMT)?([-+])(0?\d|1[0-4])(?::?([0-5]\d))?")
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_PROBE = 4 * 86_400  # Seconds. No zone changes its clocks twice in so few days.


def zone_named(zone: str | tzinfo) -> tzinfo:
    """The zone of a name such as "Europe/Berlin", or of an offset such as "+05:30"."""
    if isinstance(zone, tzinfo):
        return zone
    if found := _OFFSET.fullmatch(zone.strip()):
        offset = timedelta(hours=int(found[2]), minutes=int(found[3] or 0))
        return timezone(-offset if found[1] == "-" else offset)
    try:
        return zoneinfo.ZoneInfo(zone.strip())
    except (KeyError, ValueError, OSError):
        raise ForestepError(unknown("time zone", zone, zoneinfo.available_timezones())) from None


@functools.lru_cache(4096)
def _offsets_in(zone: tzinfo, year: int) -> list[tuple[int, int]]:
    """The UTC second from which each of a year's offsets holds, and that offset in seconds."""

    def offset(second: int) -> int:
        local = (_EPOCH + timedelta(seconds=second)).astimezone(zone)
        return int((local.utcoffset() or timedelta()).total_seconds())

    first, end = (int(datetime(year + n, 1, 1, tzinfo=UTC).timestamp()) for n in (0, 1))
    found = [(first, offset(first))]
    for low in range(first, end, _PROBE):
        high = min(low + _PROBE, end)
        if offset(high) != found[-1][1]:
            while high - low > 1:
                middle = (low + high) // 2
                low, high = (middle, high) if offset(middle) == found[-1][1] else (low, middle)
            found.append((high, offset(high)))
    return found


def _offsets(time: Times, zone: str | tzinfo) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """When each offset around these stamps begins, and the offsets, in microseconds."""
    known = ticks(time[~np.isnat(time)])
    ends = np.array([known.min() - 2 * DAY, known.max() + 2 * DAY] if known.size else [0, 0])
    first, last = (ends.astype("M8[us]").astype("M8[Y]").astype(int) + 1970).clip(2, 9997).tolist()
    named = zone_named(zone)
    rows = [row for year in range(first, last + 1) for row in _offsets_in(named, year)]
    begins, offsets = np.array(rows, np.int64).T * SECOND
    return begins, offsets


def to_local(time: Times, zone: Zone) -> Times:
    """What the zone's wall clock shows at these UTC stamps. With no zone, they stay as they are."""
    time = np.asarray(time, "datetime64[us]")
    if zone is None:
        return time
    begins, offsets = _offsets(time, zone)
    local: Times = time + offsets[np.searchsorted(begins[1:], ticks(time), "right")].astype(
        "m8[us]"
    )
    return local


def to_utc(local: Times, zone: Zone) -> Times:
    """The first UTC moment at which the wall clock shows each stamp, or has jumped past it."""
    local = np.asarray(local, "datetime64[us]")
    if zone is None:
        return local
    begins, offsets = _offsets(local, zone)
    at = np.searchsorted(begins[1:] + offsets[:-1], ticks(local), "right")
    begins[0] = np.iinfo(np.int64).min + 1
    time: Times = np.maximum(local - offsets[at].astype("m8[us]"), begins[at].astype("M8[us]"))
    return time
