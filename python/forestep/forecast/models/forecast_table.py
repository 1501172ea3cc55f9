"""The table of the values that follow a series, with their timestamps."""

import numpy as np
import polars as pl

from forestep.forecast.arrays import Floats
from forestep.forecast.data.series import Series
from forestep.time import DAY, HOUR, ticks


def future_table(series: Series, forecast: Floats, lower: Floats, upper: Floats) -> pl.DataFrame:
    """A row for each step after the end of the series."""
    count = len(forecast)
    figures = {"forecast": forecast, "lower": lower, "upper": upper}
    return pl.DataFrame({"step": np.arange(1, count + 1), **future_times(series, count), **figures})


def future_times(series: Series, count: int) -> dict[str, pl.Series]:
    """The column `time`, as the series' source had it: dates, plain times or times in a zone.

    Where only offsets are known, the last one is kept. A frame holds none but whole hours, so any
    other gives `time` in UTC and `local_time` beside it.
    """
    clock, time, local = series.clock, series.time, series.local_time
    if clock is None or time is None or local is None:
        return {}
    future = clock.following(local[-12:], count)
    if clock.step >= DAY and not (ticks(future) % DAY).any():
        return {"time": pl.Series(future).dt.date()}
    if series.zone is None:
        return {"time": pl.Series(future)}
    offset = local[-1] - time[-1]
    utc = pl.Series(future - offset).dt.replace_time_zone("UTC")
    if "/" not in series.zone:
        hours, rest = divmod(int(ticks(local)[-1] - ticks(time)[-1]), HOUR)
        if rest or not -12 <= hours <= 14:
            return {"time": utc, "local_time": pl.Series(future)}
        return {"time": utc.dt.convert_time_zone(f"Etc/GMT{-hours:+}") if hours else utc}
    zoned = utc.dt.convert_time_zone(series.zone)
    if clock.sessions or clock.step >= DAY:
        # Sessions and days follow the wall clock through a change of offset.
        on_wall = pl.Series(future).dt.replace_time_zone(
            series.zone, ambiguous="earliest", non_existent="null"
        )
        zoned = on_wall.fill_null(zoned)
    return {"time": zoned}
