from collections.abc import Sequence
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from .trading import Market

_Real = TypeVar("_Real", np.float32, np.float64)
_Rows = NDArray[np.int64]
_Sides = NDArray[np.int8]
_Singles = NDArray[np.float32]
_Doubles = NDArray[np.float64]

def complete_windows(
    matrix: NDArray[_Real], before: int, after: int = 0, breaks: NDArray[np.bool_] | None = None
) -> _Rows:
    """Each row t whose window, rows t - before + 1 to t + after, is finite and spans no gap.

    `matrix` is C-contiguous [rows, columns]. `breaks[i]` says that a gap lies just before row i.
    """

def gather(matrix: NDArray[_Real], rows: _Rows, before: int, after: int = 0) -> NDArray[_Real]:
    """The windows of `rows`, as a new array [len(rows), before + after, columns]."""

def assemble(microseconds: _Rows, series: Sequence[_Doubles], /) -> _Singles:
    """A row of features per bar. `series` is open, high, low, close, volume, then indicators."""

def moments(features: _Singles, /) -> tuple[_Doubles, _Doubles]:
    """Each column's mean and standard deviation, over the rows that miss no value."""

def standardise(features: _Singles, mean: _Doubles, gain: _Doubles, limit: float, /) -> None: ...
def draw(states: int, count: int, recent: bool, seed: int, batch: int, /) -> _Rows: ...
def transitions(
    features: _Singles, rows: _Rows, rewards: _Singles, history: int, places: _Rows, /
) -> tuple[_Singles, _Singles, _Singles]:
    """State, next state and rewards of the bars `rows[places]`; `rewards` runs along `rows`."""

def observe(features: _Singles, rows: _Rows, history: int, sides: _Sides, /) -> _Singles:
    """The flat window of each of `rows`, followed by its side."""

def candle_rewards(
    open: _Doubles,
    close: _Doubles,
    decided: _Rows,
    sides: _Sides,
    distance: int,
    right: float,
    wrong: float,
    flat: float,
    /,
) -> _Doubles: ...

class Accounts:
    def __init__(self, market: Market, count: int, sizing: int, size: float, /) -> None: ...
    def reset(self, accounts: _Rows, first_bars: _Rows, /) -> None:
        """Open these accounts afresh. Their next step takes no action and closes the first bar."""
    def step(self, actions: _Rows, /) -> tuple[_Rows, _Sides, _Doubles]:
        """Each account's bar, side and equity once its next bar has closed."""

class SumTree:
    def __init__(self, slots: int, /) -> None: ...
    def set(self, slots: _Rows, priorities: NDArray[np.float64], /) -> None: ...
    def find(self, shares: NDArray[np.float64], /) -> tuple[_Rows, NDArray[np.float64]]: ...
