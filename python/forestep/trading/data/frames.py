"""Timed columns as pandas and polars frames. Neither library is loaded until it is asked for."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from numpy.typing import NDArray

from forestep.time import Times

if TYPE_CHECKING:
    import pandas as pd
    import polars as pl


def polars_frame(
    time: Times, zone: str | None, columns: Mapping[str, NDArray[Any]]
) -> "pl.DataFrame":
    """With a `zone`, the times are UTC, and the frame shows them in that zone."""
    import polars as pl

    stamps = pl.Series("time", time)
    if zone:
        stamps = stamps.dt.replace_time_zone("UTC").dt.convert_time_zone(zone)
    others = (
        pl.Series(name, values.tolist(), pl.String)
        if values.dtype.hasobject
        else pl.Series(name, values, nan_to_null=True)
        for name, values in columns.items()
    )
    return pl.DataFrame([stamps, *others])


def pandas_frame(
    time: Times, zone: str | None, columns: Mapping[str, NDArray[Any]]
) -> "pd.DataFrame":
    """The same, with the times as its index."""
    import pandas as pd

    index = pd.DatetimeIndex(time, name="time")
    if zone:
        index = index.tz_localize("UTC").tz_convert(zone)
    return pd.DataFrame(dict(columns), index, copy=True)
