from collections.abc import Sequence
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from .trading import Market

_Real = TypeVar("_Real", np.float32, np.float64)
_Rows = NDArray[np.int64]
_Sides = NDArray[np.int8]
_Flags = NDArray[np.bool_]
_Singles = NDArray[np.float32]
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

def assemble(microseconds: _Rows, series: Sequence[_Doubles], /) -> _Singles:
    """A row of features per bar. `series` is open, high, low, close, volume, then indicators."""

def moments(features: _Singles, /) -> tuple[_Doubles, _Doubles]:
    """Each column's mean and standard deviation, over the rows that miss no value."""

def standardise(features: _Singles, mean: _Doubles, gain: _Doubles, limit: float, /) -> None: ...
def draw(states: int, size: int, recent: bool, seed: int, first: int, /, batches: int = 1) -> _Rows:
    """The places of `batches` batches from number `first` on, one after another."""

def transitions(
    features: _Singles, rows: _Rows, rewards: _Singles, history: int, places: _Rows, /
) -> tuple[_Singles, _Singles, _Singles]:
    """State, next state and rewards of the bars `rows[places]`; `rewards` runs along `rows`."""

class CandleRule:
    def __init__(self, distance: int, right: float, wrong: float, flat: float, /) -> None: ...
    def rewards(
        self, open: _Doubles, close: _Doubles, decided: _Rows, sides: _Sides, /
    ) -> _Doubles: ...

class Accounts:
    def __init__(self, market: Market, count: int, sizing: int, size: float, /) -> None: ...
    def reset(self, accounts: _Rows, first_bars: _Rows, /) -> None:
        """Open these accounts afresh. Their next step takes no action and closes the first bar."""
    def step(self, actions: _Rows, /) -> tuple[_Rows, _Sides, _Doubles]:
        """Each account's bar, side and equity once its next bar has closed."""

class Episodes:
    """Accounts that see `features`, and earn by `candle` or else the change in their equity."""

    def __init__(
        self,
        accounts: Accounts,
        features: _Singles,
        history: int,
        shows_side: bool,
        candle: CandleRule | None,
        /,
    ) -> None: ...
    def restart(self, accounts: _Rows, first_bars: _Rows, last_bars: _Rows, /) -> None:
        """Begin episodes. Their next step takes no action, closes the first bar and earns 0."""
    def ended(self) -> _Rows:
        """The accounts that must be restarted before the next step."""
    def standing(self) -> tuple[_Rows, _Sides]:
        """The bar at which each account decides next, and the side that it holds."""
    def step(self, actions: _Rows, /) -> tuple[_Singles, _Doubles, _Flags, _Flags, dict[str, Any]]:
        """Gymnasium's step of a vector environment."""
    def step_one(self, action: object, /) -> tuple[_Singles, float, bool, bool, dict[str, Any]]:
        """Gymnasium's step of a single one."""

class SumTree:
    def __init__(self, slots: int, /) -> None: ...
    def set(self, slots: _Rows, priorities: NDArray[np.float64], /) -> None: ...
    def find(self, shares: NDArray[np.float64], /) -> tuple[_Rows, NDArray[np.float64]]: ...
