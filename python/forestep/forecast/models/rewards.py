"""The base class of forecast rewards."""

from typing import ClassVar

import numpy as np

from forestep.errors import ForestepError, blame
from forestep.forecast.arrays import Floats
from forestep.params import Configurable


class ForecastReward(Configurable):
    """What a forecast earns; higher is better. Values are in units of the training deviation."""

    squared_error: ClassVar[bool] = False
    """Whether least squares serves it, so that a forecaster with that loss need not read it."""
    direction_bonus: float = 0.0
    """Added in proportion to the steps that lie on the right side of the last known value."""
    clip: float | None = None
    """No forecast loses more than this, so that a spike cannot dominate training."""

    def score(self, forecast: Floats, actual: Floats) -> Floats:
        """One reward for each forecast. The last axis is the horizon, and the others broadcast."""
        raise NotImplementedError

    def __call__(self, forecast: Floats, actual: Floats, last: Floats) -> Floats:
        """`score`, clipped and with the bonus."""
        name = type(self).__name__
        with blame(name):
            reward = np.asarray(self.score(forecast, actual))
        if reward.shape != forecast.shape[:-1] or not np.isfinite(reward).all():
            raise ForestepError(
                f"{name}.score must return finite numbers of shape {forecast.shape[:-1]}, one for "
                f"each forecast. It returned shape {reward.shape}."
            )
        if self.clip is not None:
            if not self.clip > 0:
                raise ForestepError(f"clip must be above 0, not {self.clip}.")
            reward = np.maximum(reward, -self.clip)
        if self.direction_bonus:
            right = np.sign(forecast - last) == np.sign(actual - last)
            reward = reward + self.direction_bonus * right.mean(-1)
        return reward


class NegativeRmse(ForecastReward):
    """Minus the root mean squared error over the horizon."""

    squared_error = True

    def score(self, forecast: Floats, actual: Floats) -> Floats:
        errors = forecast - actual
        reward: Floats = -np.sqrt(np.vecdot(errors, errors) / errors.shape[-1])
        return reward
