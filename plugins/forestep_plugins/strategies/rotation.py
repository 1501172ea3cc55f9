"""A strategy that ranks symbols against each other."""

import numpy as np
from numpy.typing import NDArray

import forestep as fs


class MomentumRotation(fs.Strategy):
    """Every `every` steps, holds the `top` symbols that rose most over `lookback` steps, if they rose."""

    lookback: int = 126
    top: int = 5
    every: int = 21

    def weights(self, bars: fs.Universe) -> NDArray[np.float64]:
        if min(self.lookback, self.top, self.every) < 1:
            raise fs.ForestepError("lookback, top and every must be 1 or more.")
        close = bars.matrix("close")
        rebalances = slice(self.lookback, None, self.every)
        now = close[rebalances]
        then = close[:: self.every][: len(now)]
        # A symbol that has stopped trading since the last rebalance is no candidate.
        latest = bars.matrix(lambda one: np.arange(len(one)))
        before = np.maximum(np.arange(len(close))[rebalances] - self.every, 0)
        trading = latest[rebalances] > latest[before]
        rise = np.divide(now, then, out=np.zeros_like(now), where=(then > 0) & trading)
        rank = np.argsort(np.argsort(-rise, axis=1, kind="stable"), axis=1)
        top = min(self.top, len(bars))
        weights = np.full(close.shape, np.nan)
        weights[rebalances] = ((rank < top) & (rise > 1)) / top
        return weights
