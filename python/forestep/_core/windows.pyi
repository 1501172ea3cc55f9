from collections.abc import Sequence
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

_Real = TypeVar("_Real", np.float32, np.float64)
_Rows = NDArray[np.int64]
_Flags = NDArray[np.bool_]
_Doubles = NDArray[np.float64]

def complete_windows(
    matrix: NDArray[_Real], before: int, after: int = 0, breaks: _Flags | None = None
) -> _Rows:
    """Each row t whose window, rows t - before + 1 to t + after, is finite and spans no gap.

    `matrix` is C-contiguous [rows, columns]. `breaks[i]` says that a gap lies just before row i.
    """

def gather(matrix: NDArray[_Real], rows: _Rows, before: int, after: int = 0) -> NDArray[_Real]:
    """The windows of `rows`, as a new array [len(rows), before + after, columns]."""

def lagged_products(parts: Sequence[tuple[_Doubles, int, int]], rows: _Rows, /) -> _Doubles:
    """Z'Z. At each of `rows` t, Z holds `column[t + first :][:count]` of each (column, first, count)."""

def weigh_windows(
    series: _Doubles, origins: _Rows, weights: _Doubles, bias: _Doubles, /
) -> _Doubles:
    """`gather(series, origins, len(weights)) @ weights + bias`, without the copy."""

def unscale_forecasts(
    scaled: _Doubles,
    origins: _Rows,
    latest: _Doubles,
    series: _Doubles,
    window: int,
    deviation: float,
    scaled_zero: float,
    out: _Doubles,
    /,
) -> bool:
    """Write forecasts in the units of `latest`, and say whether all are finite.

    None is negative after a window of the scaled `series` that stays above `scaled_zero`.
    """

def find_jumps(
    values: _Doubles, explained: _Flags, starts: _Rows, lengths: _Rows, seasons: _Rows, /
) -> tuple[_Doubles, _Doubles, NDArray[np.int8]]:
    """The series without jumps, the level shifts so far, and 1 at outliers and 2 at shifts."""

def draw(states: int, size: int, recent: bool, seed: int, first: int, /, batches: int = 1) -> _Rows:
    """The places of `batches` batches from number `first` on, one after another."""

class SumTree:
    def __init__(self, slots: int, /) -> None: ...
    def set(self, slots: _Rows, priorities: NDArray[np.float64], /) -> None: ...
    def find(self, shares: NDArray[np.float64], /) -> tuple[_Rows, NDArray[np.float64]]: ...
