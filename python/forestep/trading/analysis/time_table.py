"""Tables with a row per time step, which become pandas objects indexed by time."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from forestep.trading.data.frames import pandas_frame


class TimeTable(pl.DataFrame):
    """A polars frame whose first column is `time`."""

    def to_pandas(self, **options: Any) -> Any:
        """A pandas frame indexed by `time`, in its zone. It needs pandas, but not pyarrow."""
        clock = self.schema.get("time")
        if options or not isinstance(clock, pl.Datetime):
            return super().to_pandas(**options)
        columns = {one.name: one.to_numpy() for one in self.drop("time")}
        return pandas_frame(self["time"].to_numpy(), clock.time_zone, columns)


class TimeSeries(TimeTable):
    """A polars frame of `time` and one column of values."""

    def to_pandas(self, **options: Any) -> Any:
        """A pandas series indexed by `time`, as quantstats and empyrical take it."""
        return super().to_pandas(**options).squeeze("columns")


def columns_by_time(time: pl.Series, columns: Mapping[str, NDArray[np.float64]]) -> list[pl.Series]:
    """The columns of such a table. A value that does not exist is null."""
    return [
        time.alias("time"),
        *(
            pl.Series("time (symbol)" if name == "time" else name, values, nan_to_null=True)
            for name, values in columns.items()
        ),
    ]
