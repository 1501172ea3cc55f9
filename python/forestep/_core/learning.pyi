from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .trading import Market

_Rows = NDArray[np.int64]
_Sides = NDArray[np.int8]
_Flags = NDArray[np.bool_]
_Singles = NDArray[np.float32]
_Doubles = NDArray[np.float64]

def assemble(microseconds: _Rows, series: Sequence[_Doubles], /) -> _Singles:
    """A row of features per bar. `series` is open, high, low, close, volume, then indicators."""

def moments(features: _Singles, /) -> tuple[_Doubles, _Doubles]:
    """Each column's mean and standard deviation, over the rows that miss no value."""

def standardise(features: _Singles, mean: _Doubles, gain: _Doubles, limit: float, /) -> None: ...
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
        reward_unit: float,
        /,
    ) -> None: ...
    def restart(self, accounts: _Rows, first_bars: _Rows, last_bars: _Rows, /) -> None:
        """Begin episodes. Their next step takes no action, closes the first bar and earns 0."""
    def ended(self) -> _Rows:
        """The accounts that must be restarted before the next step."""
    def standing(self) -> tuple[_Rows, _Sides]:
        """The bar at which each account decides next, and the side that it holds."""
    def observe(self) -> tuple[_Singles, dict[str, Any]]:
        """Close the first bar of the restarted accounts, and say what all of them see."""
    def step(self, actions: _Rows, /) -> tuple[_Singles, _Doubles, _Flags, _Flags, dict[str, Any]]:
        """Gymnasium's step of a vector environment."""
    def step_one(self, action: object, /) -> tuple[_Singles, float, bool, bool, dict[str, Any]]:
        """Gymnasium's step of a single one."""

class Portfolios:
    def __init__(self, market: Market, count: int, /) -> None: ...
    def open(self, accounts: _Rows, steps: _Rows, /) -> None: ...
    def step(self, targets: _Doubles, moving: _Flags, /) -> None: ...
    def standing(self) -> tuple[_Rows, _Doubles, _Doubles, _Doubles]:
        """Each account's step and equity, and each symbol's weight and profit in it."""
