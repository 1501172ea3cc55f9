"""Columns of times of day."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from forestep.tables.values.faults import CellError
from forestep.tables.values.numbers import BLANKS
from forestep.tables.values.time_formats import SPREADSHEET_DAY
from forestep.time import DAY, HOUR, MINUTE, SECOND


def clock_times(cells: pl.Series) -> NDArray[np.timedelta64]:
    """The time since midnight in each of 9:30, 09:30:00.5, 2:15 PM, 093000, 930 or 9."""
    if cells.dtype == pl.Time:
        cells = cells.cast(pl.Duration("us"))
    if cells.dtype == pl.Duration:
        return cells.to_numpy().astype("timedelta64[us]")
    # A column has few different clocks, however long it is.
    distinct = cells.unique().drop_nulls()
    texts = (
        distinct.cast(pl.String)
        .str.normalize("NFKC")
        .str.strip_chars()
        .str.replace(r"^(\d+)\.0$", "${1}")
    )
    if texts.str.contains(r"^\d*$").all():
        width = texts.str.len_bytes().to_numpy().max(initial=0)
        texts = texts.str.zfill(2 if width <= 2 else 4 if width <= 4 else 6)
    form = rf"^{SPREADSHEET_DAY}(\d\d?)(?::?(\d\d)(?::?(\d\d(?:\.\d+)?))?)? ?(?i:([AP])M)?$"
    *parts, halves = texts.str.extract_groups(form).struct.unnest()
    hour, minute, second = (part.cast(pl.Float64, strict=False).to_numpy() for part in parts)
    half = halves.str.to_uppercase().replace_strict({"A": 0.0, "P": 12.0}, default=None).to_numpy()
    contradictory = (hour > 12) & (hour != hour % 12 + half) & ~np.isnan(half)  # As 15:00 AM is.
    hour = np.where(np.isnan(half), hour, hour % 12 + half)
    minute, second = np.nan_to_num(minute), np.nan_to_num(second)
    ticks = np.rint(hour * HOUR + minute * MINUTE + second * SECOND)
    wrong = ~((ticks <= DAY) & (minute < 60) & (second < 60)) | contradictory
    wrong &= ~texts.str.to_lowercase().is_in(BLANKS).to_numpy()
    if wrong.any():
        row = cells.is_in(distinct.filter(wrong).implode()).arg_true()[0]
        raise CellError(row, "is not a time of day")
    known = cells.replace_strict(distinct, ticks, default=None, return_dtype=pl.Float64)
    return known.to_numpy().astype("timedelta64[us]")
