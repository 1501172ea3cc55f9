"""The table of the values that follow a series, with their timestamps."""

import numpy as np
import polars as pl

from forestep.forecast.arrays import Floats
from forestep.forecast.data.future import future_stamps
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
    clock, stamps = series.clock, future_stamps(series, count)
    if clock is None or stamps is None:
        return {}
    time, future = stamps
    if clock.step >= DAY and not (ticks(future) % DAY).any():
        return {"time": pl.Series(future).dt.date()}
    if series.zone is None:
        return {"time": pl.Series(future)}
    utc = pl.Series(time).dt.replace_time_zone("UTC")
    if "/" not in series.zone:
        hours, rest = divmod(int(ticks(future)[-1] - ticks(time)[-1]), HOUR)
        if rest or not -12 <= hours <= 14:
            return {"time": utc, "local_time": pl.Series(future)}
        return {"time": utc.dt.convert_time_zone(f"Etc/GMT{-hours:+}") if hours else utc}
    return {"time": utc.dt.convert_time_zone(series.zone)}
