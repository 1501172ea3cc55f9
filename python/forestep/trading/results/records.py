"""What a run leaves behind, as the engine wrote it."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from forestep._core import trading as core
from forestep.trading.data.bars import Floats


class Totals(NamedTuple):
    """Sums over a run. Those from `wins` on are about the closed trades."""

    cash: float
    fees: float
    spread: float
    slippage: float
    carry: float
    dividends: float
    deposits: float
    ambiguous_bars: int
    exposed_steps: int
    wins: int
    won: float
    lost: float
    best: float
    worst: float
    steps_held: float


class Records(NamedTuple):
    """The structured arrays count time steps and symbols by their place in the `Universe`."""

    equity: Floats
    fills: NDArray[np.void]
    closed_trades: NDArray[np.void]
    open_trades: NDArray[np.void]
    refusals: NDArray[np.void]
    totals: Totals

    @classmethod
    def of(cls, run: core.Run) -> "Records":
        """Take the records of a run that has ended."""
        fields = run.finish()
        fields["equity"].flags.writeable = False
        return cls(**fields | {"totals": Totals(**fields["totals"])})
