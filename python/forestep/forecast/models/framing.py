"""Turns windows into an agent's observations, and its bounded actions into forecasts."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from forestep.forecast.arrays import Floats, Singles
from forestep.forecast.data.windows import Span, Windows
from forestep.forecast.models.forecaster import Predict

_DIFFERENCES = 24
BOUND_IN_ERRORS = 5.0
_WIDEST_INPUT = 10.0


def last_value(windows: Windows) -> Floats:
    """The forecast that nothing changes."""
    return np.repeat(windows.last, windows.horizon, axis=1)


class View(NamedTuple):
    """Windows as an agent sees them. An action `a` stands for the forecast `base + reach * a`."""

    observation: Singles
    base: Floats
    reach: Floats


@dataclass(frozen=True)
class Framing:
    """Normalises each window by its own mean and spread, so that new levels look familiar.

    An observation holds, in this order: the window, its last differences, the base forecast, the
    window's level and spread, the calendar and the covariates.
    """

    least_spread: float
    bound: float
    """The largest correction to the base, in units of the window's spread."""
    difference_scale: float
    """0 leaves the differences out."""
    lowest_level: float
    highest_level: float
    widest_spread: float

    @classmethod
    def fit(cls, train: Span, base: Predict = last_value, differences: bool = True) -> Self:
        """The framing of some training windows around a base forecast."""
        sample = train.sample(4_096)
        windows = sample.windows()
        values = windows.values
        least = 0.1 * float(values.std(1).mean()) or 1.0
        spread = values.std(1, keepdims=True) + least
        errors = (sample.targets() - base(windows)) / spread
        steps = np.diff(values / spread)
        return cls(
            least,
            BOUND_IN_ERRORS * float(np.sqrt(np.mean(errors**2))) + 1e-6,
            float(steps.std()) + 1e-3 if differences and steps.size else 0.0,
            float(values.mean(1).min()),
            float(values.mean(1).max()),
            float(spread.max()),
        )

    def view(self, windows: Windows, base: Predict = last_value) -> View:
        """The observations of some windows, and what actions mean in each."""
        level = windows.values.mean(1, keepdims=True)
        spread = windows.values.std(1, keepdims=True) + self.least_spread
        shape, forecast = (windows.values - level) / spread, base(windows)
        parts = [shape]
        if self.difference_scale:
            parts.append(np.diff(shape[:, -_DIFFERENCES - 1 :]) / self.difference_scale)
        parts += [
            (forecast - level) / spread,
            # A network extrapolates badly, so it sees no level or spread beyond the training's.
            level.clip(self.lowest_level, self.highest_level),
            np.log(spread.clip(max=self.widest_spread) / (10 * self.least_spread)),
            windows.calendar,
            windows.covariates,
        ]
        observation = np.hstack(parts).clip(-_WIDEST_INPUT, _WIDEST_INPUT).astype(np.float32)
        return View(observation, forecast, self.bound * spread)
