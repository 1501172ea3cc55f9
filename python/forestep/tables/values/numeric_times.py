"""Times written as numbers: epochs, digits such as 20240131, and spreadsheet serials."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from forestep.tables.values.faults import CellError
from forestep.tables.values.times import UNIT, Stamps, strptime
from forestep.time import MINUTE, SECOND, Times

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
    ticks = values * unit
    np.rint(ticks, out=ticks)
    head = ticks[:1000][np.isfinite(ticks[:1000])]
    # Bars fall on whole minutes, but hardly ever all on whole thousands of seconds.
    if not (head % (1000 * SECOND)).any() and (
        (head % MINUTE).any() or (len(head) > 2 and not (head % (10_000 * SECOND)).any())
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
