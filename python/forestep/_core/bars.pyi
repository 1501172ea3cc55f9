import numpy as np
from numpy.typing import NDArray

def group_rows(
    codes: NDArray[np.int32], groups: int, columns: list[NDArray[np.int64]], /
) -> tuple[list[int], list[NDArray[np.int64]]]:
    """Where each group begins (and the last ends), and the columns with their rows in groups."""

def period_starts(stamps: NDArray[np.int64], length: int, /) -> NDArray[np.intp]:
    """The first of each run of stamps with the same `stamp // length`."""

_Floats = NDArray[np.float64]

def merge_runs(
    high: _Floats, low: _Floats, volume: _Floats, starts: NDArray[np.intp], /
) -> tuple[_Floats, _Floats, _Floats]:
    """The highest high, the lowest low and the whole volume of the bars from each start on."""
