from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

SIZINGS: tuple[str, ...]
VALIDITIES: tuple[str, ...]
REASONS: tuple[str, ...]
OBSTACLES: tuple[str, ...]

class Fill:
    step: int
    symbol: int
    qty: float
    price: float
    fee: float
    order: int
    reason: int

class CurveStatistics:
    mean: float
    deviation: float
    downside: float
    max_drawdown: float
    longest_drawdown: int

class Market:
    def __init__(
        self,
        time: NDArray[np.int64],
        instruments: list[dict[str, Any]],
        first_step: int,
        cash: float,
        deposits: list[tuple[int, float]],
        better_path: bool,
        /,
    ) -> None: ...

class Run:
    def __init__(self, market: Market, /) -> None: ...
    def add_rules(self, keywords: dict[str, Any], /) -> None: ...
    def set_weights(self, weights: NDArray[np.float64], /) -> None: ...
    def clear_decisions(self) -> None: ...
    def advance(
        self,
        steps: int,
        on_bar: Callable[[Any], object] | None,
        on_fill: Callable[[Fill], object] | None,
        context: object,
        /,
    ) -> bool: ...
    def finish(self) -> dict[str, Any]: ...
    def submit(self, symbol: int, side: int, keywords: dict[str, Any], /) -> int: ...
    def modify(self, symbol: int, order: int, changes: dict[str, Any], /) -> bool: ...
    def waiting(self, symbol: int, /) -> list[int]: ...
    def cancel(self, symbol: int, order: int, /) -> None: ...
    def close_position(self, symbol: int, on_close: bool, /) -> int: ...
    def set_exits(self, symbol: int, exits: dict[str, Any], /) -> int: ...
    def set_target(self, symbol: int, amount: object, is_weight: bool, /) -> None: ...

class External:
    def __init__(self, run: Run, /) -> None: ...
    def open(self) -> list[dict[str, Any]]: ...
    def size(self, symbol: int, order: int, bracket: bool, price: float, /) -> float: ...
    def fill(
        self,
        symbol: int,
        order: int,
        bracket: bool,
        qty: float,
        price: float,
        quoted: float,
        fee: float,
        /,
    ) -> None: ...
    def book(
        self,
        symbol: int,
        order: int,
        reason: int,
        qty: float,
        price: float,
        quoted: float,
        fee: float,
        /,
    ) -> None: ...
    def refuse(
        self, symbol: int, order: int, wanted: float, filled: float, for_cash: bool, /
    ) -> None: ...
    def close(
        self,
        on_bar: Callable[[Any], object] | None,
        on_fill: Callable[[Fill], object] | None,
        context: object,
        /,
    ) -> float: ...

class AccountView:
    @property
    def index(self) -> int: ...
    @property
    def cash(self) -> float: ...
    @property
    def equity(self) -> float: ...
    @property
    def position(self) -> float: ...
    @property
    def entry_price(self) -> float: ...
    @property
    def has_bar(self) -> bool: ...
    @property
    def open(self) -> float: ...
    @property
    def high(self) -> float: ...
    @property
    def low(self) -> float: ...
    @property
    def close(self) -> float: ...
    @property
    def volume(self) -> float: ...

class SeriesView:
    @property
    def now(self) -> float: ...
    def ago(self, bars: int, /) -> float: ...

def attach_account(view: AccountView, run: Run, symbol: int, /) -> None: ...
def attach_series(
    view: SeriesView, run: Run, symbol: int, values: NDArray[np.float64], /
) -> None: ...
def buy_and_hold(market: Market, /) -> NDArray[np.float64]: ...
def measure_curve(curve: NDArray[np.float64], floor: float, /) -> CurveStatistics: ...
def bar_flaws(
    time: NDArray[np.int64], /, *prices: NDArray[np.float64]
) -> tuple[NDArray[np.uint8], int]:
    """The flaws of each bar as bits, and those that any bar has."""
