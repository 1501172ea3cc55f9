"""What can be wrong with a bar, found for all bars in one pass."""

from collections.abc import Sequence
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from forestep._core import trading as core


class Flaw(IntEnum):
    """The bits of the core's `BarFlaw`."""

    NO_TIME = 1
    UNORDERED = 2
    ODD_PRICE = 4
    """Some price is not both finite and above zero."""
    INVERTED = 8
    OPEN_OUTSIDE = 16
    CLOSE_OUTSIDE = 32


class Flaws:
    """Those of some bars. `prices` are the open, high, low and close."""

    def __init__(self, time: NDArray[np.datetime64], prices: Sequence[NDArray[np.float64]]) -> None:
        self._each, self.any = core.bar_flaws(time.view(np.int64), *prices)

    def __contains__(self, flaw: int) -> bool:
        return bool(self.any & flaw)

    def where(self, flaw: int) -> NDArray[np.bool_]:
        """Whether each bar has the flaw, or one of several that are joined by |."""
        return self._each & np.uint8(flaw) != 0  # type: ignore[no-any-return]

    def count(self, flaw: int) -> int:
        """How many bars have it."""
        return int(np.count_nonzero(self.where(flaw))) if flaw in self else 0
