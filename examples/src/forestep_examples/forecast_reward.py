import numpy as np
from numpy.typing import NDArray

from forestep.forecast import ForecastReward

Floats = NDArray[np.float64]


class Pinball(ForecastReward):
    """Minus the quantile loss: above 0.5, too low a forecast loses more than too high a one."""

    quantile: float = 0.8

    def score(self, forecast: Floats, actual: Floats) -> Floats:
        short = actual - forecast
        loss: Floats = np.maximum(self.quantile * short, (self.quantile - 1) * short).mean(axis=-1)
        return -loss
