"""What in sound bars still deserves a look before anyone trusts a backtest on them."""

import numpy as np
from numpy.typing import NDArray

from forestep.trading.data.bars import Bars, Floats

_USUAL_SPLITS = np.log([1.5, 2, 3, 4, 5, 6, 7, 8, 10, 15, 20, 25, 30, 50])
_WILD = 30


def _wild(moves: Floats) -> NDArray[np.bool_]:
    """Moves of over a fifth that also dwarf the usual one."""
    usual = np.median(moves[moves > 0]) if (moves > 0).any() else 0.0
    return moves > max(0.2, _WILD * float(usual))


@np.errstate(all="ignore")
def oddities(bars: Bars) -> dict[str, NDArray[np.intp]]:
    """Each kind of oddity that the bars have, and the bars that have it."""
    low, high = bars.traded_range()
    found = {
        "a price at or below zero": low <= 0,
        "an open or close outside the range": (low < bars.low) | (high > bars.high),
        "one price for open, high, low and close": low == high,
        "no volume": (bars.volume == 0) & bars.volume.any(),
    }
    if low.min() > 0:
        jump = np.abs(np.log(bars.open / np.concatenate([bars.open[:1], bars.close[:-1]])))
        if bars.split is not None and not bars.adjusted:
            jump[bars.split != 1] = 0
        split = jump > 0.3
        split[split] = np.abs(jump[split, None] - _USUAL_SPLITS).min(axis=1) < 0.05
        found["a jump at the open, as after a split that is not adjusted for"] = split
        found["a wild jump at the open"] = _wild(jump) & ~split
        found["a wild range"] = _wild(np.log(high / low))
    return {name: np.flatnonzero(mask) for name, mask in found.items() if mask.any()}
