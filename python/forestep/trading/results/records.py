"""What a run leaves behind, as the engine wrote it."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from forestep._core import trading as core
from forestep.trading.data.bars import Floats


class Totals(NamedTuple):
    """Sums over a run. Those from `wins` on are about the closed trades."""

    equity: float
    cash: float
    fees: float
    spread: float
    slippage: float
    carry: float
    funding: float
    """The part of `carry` that is funding."""
    interest: float
    """Earned on cash, less that paid on loans."""
    dividends: float
    deposits: float
    sized_by_equity: bool
    """Whether any order or target was sized as a share of equity."""
    ambiguous_bars: int
    exposed_steps: int
    refusals: int
    open_trades: int
    closed_trades: int
    wins: int
    won: float
    lost: float
    best: float
    worst: float
    steps_held: float


class Records(NamedTuple):
    """The structured arrays count time steps and symbols by their place in the `Universe`."""

    equity: Floats
    totals: Totals
    fills: NDArray[np.void]
    closed_trades: NDArray[np.void]
    open_trades: NDArray[np.void]
    refusals: NDArray[np.void]
    exit_levels: NDArray[np.void]
    """`step, symbol, order, part, stop, target`, whenever an entry's exits are set or moved."""
    pending: NDArray[np.void]
    """The orders that wait after the last step, sized as if the next open were the last close."""

    @classmethod
    def of(cls, run: core.Run) -> "Records":
        """The records so far. A run that has ended for good gives them up."""
        equity, totals, *tables = run.records()
        equity.setflags(write=False)
        return cls(equity, Totals._make(totals), *tables)
