"""Times written as numbers (epochs, 20240131, spreadsheet serials), and times of day."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from forestep.tables.deferred import pl
from forestep.tables.faults import CellError
from forestep.tables.numbers import BLANKS
from forestep.tables.spellings import SPREADSHEET_DAY
from forestep.tables.times import UNIT, Stamps, Times, strptime

_SECOND, _MINUTE, _HOUR, _DAY = 10**6, 60 * 10**6, 3_600 * 10**6, 86_400 * 10**6
_SERIAL_ZERO = np.datetime64("1899-12-30", "us")
_COMPACT = {4: "%Y", 6: "%Y%m", 8: "%Y%m%d", 10: "%Y%m%d%H", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}


def _compact(values: NDArray[np.float64], low: float, high: float) -> Times | None:
    """Dates written as digits alone, such as 20240131."""
    digits = len(str(int(high)))
    if digits == 17:
        # The last three are milliseconds, more than a float can hold.
        return _compact(np.rint(values / 1000), low / 1000, high / 1000)
    scale, earliest = 10 ** (digits - 4), 1900 if digits > 8 else 1600
    if digits not in _COMPACT or not earliest <= low / scale <= high / scale < 2200:
        return None
    known = np.isfinite(values)
    if (values[known] % 1).any():
        return None
    cells = pl.Series(values, nan_to_null=True).cast(pl.Int64).cast(pl.String)
    if digits in (4, 10):
        cells, digits = cells + ("01" if digits == 4 else "00"), digits + 2
    times = strptime(cells, _COMPACT[digits])
    wrong = np.isnat(times) & known
    if digits == 8 and wrong.any():
        raise CellError(wrong.argmax(), "is not a valid date")
    return None if wrong.any() else times


def _epochs(values: NDArray[np.float64], low: float, high: float) -> Times:
    """Seconds, milliseconds, microseconds or nanoseconds since 1970, told apart by their size."""
    steps = np.array([1e10, 1e13, 1e16])
    micros = np.array([1e6, 1e3, 1, 1e-3])
    unit = micros[np.searchsorted(steps, max(high, -low))]
    if 1e8 < low < high / 300:
        # Some vendors change the unit partway.
        unit = micros[np.searchsorted(steps, values)]
    ticks = np.rint(values * unit)
    head = ticks[:1000][np.isfinite(ticks[:1000])]
    # Bars fall on whole minutes, but hardly ever all on whole thousands of seconds.
    if not (head % (1000 * _SECOND)).any() and (
        (head % _MINUTE).any() or (len(head) > 2 and not (head % (10_000 * _SECOND)).any())
    ):
        raise CellError(
            np.isfinite(values).argmax(),
            "is a time stamp that a spreadsheet has rounded, so the real times are lost. Export "
            "the data again, and do not save it from a spreadsheet",
        )
    times: Times = ticks.astype(UNIT)
    return times


def is_serial(values: NDArray[np.float64]) -> bool:
    """Whether numbers lie where a spreadsheet's days from 1927 to 2119 do."""
    return bool(np.fmin.reduce(values) >= 10_000 and np.fmax.reduce(values) < 80_000)


def from_numbers(values: NDArray[np.float64]) -> Stamps | None:
    """Stamps from epochs, digits such as 20240131 or spreadsheet serials; None for other numbers."""
    low, high = float(np.fmin.reduce(values)), float(np.fmax.reduce(values))
    if np.isnan(low):
        blank = np.full(len(values), "NaT", UNIT)
        return Stamps(blank, blank)
    if (times := _compact(values, low, high)) is not None:
        return Stamps(times, times)
    if is_serial(values):
        times = _SERIAL_ZERO + np.rint(values * 86_400).astype("timedelta64[s]")
        return Stamps(times, times)
    size = max(high, -low)
    if any(1e8 <= size / unit < 5e9 for unit in (1, 1e3, 1e6, 1e9)):
        times = _epochs(values, low, high)
        return Stamps(times, times, zoned=True)
    return None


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
    hour = np.where(np.isnan(half), hour, hour % 12 + half)
    minute, second = np.nan_to_num(minute), np.nan_to_num(second)
    ticks = np.rint(hour * _HOUR + minute * _MINUTE + second * _SECOND)
    wrong = ~((ticks <= _DAY) & (minute < 60) & (second < 60))
    wrong &= ~texts.str.to_lowercase().is_in(BLANKS).to_numpy()
    if wrong.any():
        row = cells.is_in(distinct.filter(wrong).implode()).arg_true()[0]
        raise CellError(row, "is not a time of day")
    known = cells.replace_strict(distinct, ticks, default=None, return_dtype=pl.Float64)
    return known.to_numpy().astype("timedelta64[us]")
