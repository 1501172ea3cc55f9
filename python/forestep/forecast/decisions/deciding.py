"""The base class of forecasters that also learn decisions."""

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from forestep.forecast.models.forecaster import Forecaster, Task

if TYPE_CHECKING:
    from forestep.forecast.env import DecisionEnv


class DecidingForecaster(Forecaster):
    """A forecaster that can also learn decisions under a `Cost`."""

    def fit_policy(self, train: "DecisionEnv", validation: "DecisionEnv", task: Task) -> None:
        """Learn to act in `train`. It is called after `fit`, and `state` must hold the result."""
        raise NotImplementedError

    def act(self, observations: NDArray[np.float32]) -> NDArray[np.float32]:
        """The action, within -1 to 1, for each observation: [observations, 1]."""
        raise NotImplementedError
