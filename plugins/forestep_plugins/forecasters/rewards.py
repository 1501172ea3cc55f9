"""The built-in rewards of a forecast."""

import numpy as np

from forestep.forecast import ForecastReward
from forestep.forecast.arrays import Floats
from forestep.forecast.models.rewards import NegativeRmse


class Rmse(NegativeRmse):
    """Minus the root mean squared error."""


class Mse(ForecastReward):
    """Minus the mean squared error, which weighs large misses most."""

    squared_error = True

    def score(self, forecast: Floats, actual: Floats) -> Floats:
        reward: Floats = -np.square(forecast - actual).mean(-1)
        return reward


class LogError(ForecastReward):
    """Minus the mean of log(1 + absolute error), which weighs large misses least."""

    def score(self, forecast: Floats, actual: Floats) -> Floats:
        reward: Floats = -np.log1p(np.abs(forecast - actual)).mean(-1)
        return reward
