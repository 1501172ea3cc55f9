"""Points in time: as users give them, as numbers and as text."""

import datetime
import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

from forestep.errors import ForestepError

Times = NDArray[np.datetime64]
When = str | datetime.date | np.datetime64
_TICK = np.timedelta64(1, "us")
_ISO = re.compile(
    r"\d{4}(-\d\d(-\d\d([T ]\d\d(:\d\d(:\d\d(\.\d{1,9})?)?)?(?P<offset> ?[-+Z][\d:]*)?)?)?)?"
)


def ticks(time: Times) -> NDArray[np.int64]:
    """Microseconds since 1970."""
    return time.astype("datetime64[us]", copy=False).view(np.int64)


def moment(value: Any, name: str, *, last: bool = False) -> np.datetime64:
    """A time on the local clock. With `last`, a date, month or year means its last instant."""
    if isinstance(value, datetime.datetime):
        value = value.replace(tzinfo=None)
    try:
        if isinstance(value, str):
            value = value.strip()
            if not (found := _ISO.fullmatch(value)):
                raise ValueError(value)
            if found["offset"]:
                raise ForestepError(
                    f"{name} is on the data's own clock: write {value!r} without its time zone."
                )
        stamp = np.datetime64(value)
        if np.isnat(stamp):
            raise ValueError(value)
    except (TypeError, ValueError, OverflowError):
        raise ForestepError(
            f"{name} must be a date such as 2021-03-15 or 2021-03-15T09:30, not {value!r}."
        ) from None
    unit, _ = np.datetime_data(stamp.dtype)
    if last and unit in "YMWD":
        after = stamp + np.timedelta64(1, unit)  # type: ignore[call-overload]
        return np.datetime64(after.astype("datetime64[us]") - _TICK)
    return np.datetime64(stamp.astype("datetime64[us]"))


def stamp_text(stamp: np.datetime64) -> str:
    """A time without the parts that are zero: "2021-03-15" or "2021-03-15 09:30"."""
    return str(np.datetime_as_string(stamp, unit="auto")).replace("T", " ")


def utc_and_local(time: Any) -> tuple[Any, Any]:
    """Split pandas or polars times that have a zone in two; any others have no local part."""
    dtype = getattr(time, "dtype", None)
    if getattr(dtype, "time_zone", None):
        return time, time.dt.replace_time_zone(None)
    if getattr(dtype, "tz", None):
        clock = getattr(time, "dt", time)
        return clock.tz_convert(None), clock.tz_localize(None)
    return time, None


def stamp_texts(stamps: Times) -> list[str]:
    """Many times, all written as finely as the finest of them needs."""
    exact = (unit for unit in "Dms" if (stamps.astype(f"datetime64[{unit}]") == stamps).all())
    texts = stamps.astype(f"datetime64[{next(exact, 'us')}]").astype(str).tolist()
    return [text.replace("T", " ") for text in texts]
