from functools import partial

import numpy as np
from numpy.typing import NDArray

from forestep.forecast import Forecaster, Task, Windows


def _smoothed(alpha: float, windows: Windows) -> NDArray[np.float64]:
    weights = (1 - alpha) ** np.arange(windows.values.shape[1])[::-1]
    level = np.average(windows.values, axis=1, weights=weights)
    return np.tile(level[:, None], windows.horizon)


class Smoothing(Forecaster):
    """Exponential smoothing, at the rate that earns the most on the validation rows."""

    deterministic = True

    def fit(self, task: Task) -> None:
        rates = np.linspace(0.05, 1, 20)
        earned = [task.rewards(partial(_smoothed, rate)).mean() for rate in rates]
        self.alpha = rates[np.argmax(earned)]  # A NumPy number, so it is saved with the model.

    def predict(self, windows: Windows) -> NDArray[np.float64]:
        return _smoothed(self.alpha, windows)
