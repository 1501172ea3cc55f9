"""Forecasts from past origins, compared with what came."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from forestep.forecast.arrays import Flags, Floats
from forestep.forecast.data.windows import Span
from forestep.forecast.models.forecaster import Predict, predict_span

MOST_SCORED = 5_000_000
"""Past this many forecast values, a fixed random sample of the windows is scored."""


def masked_mean(values: Floats | Flags, counted: Flags, axis: int | None = None) -> Any:
    """The mean where `counted`, and NaN where nothing is."""
    if counted.size and counted.all():
        if axis is None:
            return values.mean()
        # einsum adds short rows several times faster than `sum`.
        return (
            np.einsum("ij->i" if axis else "ij->j", values.astype(float, copy=False))
            / values.shape[axis]
        )
    with np.errstate(invalid="ignore", divide="ignore"):
        return np.where(counted, values, 0).sum(axis) / counted.sum(axis)


@dataclass(frozen=True)
class Hindcast:
    """Forecasts beside the truth, in the user's units. The truth is NaN where it is not known."""

    forecast: Floats
    actual: Floats
    latest: Floats
    """The newest value at each origin."""
    naive_error: Floats | float
    """The scale of MASE: seasonal naive's mean error on the rows that were learnt from."""
    deviation: Floats | float
    """The standard deviation of those rows."""

    @classmethod
    def run(
        cls, predict: Predict, span: Span, name: str = "The forecaster", naive_error: float = np.nan
    ) -> Self:
        """Forecast from each window of a span."""
        span = span.sample(MOST_SCORED // span.layout.horizon)
        forecast = predict_span(predict, span, name)
        return cls(forecast, span.actual(), span.latest(), naive_error, span.layout.deviations[0])

    @cached_property
    def errors(self) -> Floats:
        """Actual minus forecast: [origins, horizon]."""
        return self.actual - self.forecast

    @cached_property
    def known(self) -> Flags:
        """Where there is a truth to compare with."""
        return ~np.isnan(self.errors)

    def rmse(self, axis: int | None = None) -> Any:
        """The root mean squared error; by step with `axis=0`."""
        return np.sqrt(masked_mean(self.errors**2, self.known, axis))

    def scores(self) -> dict[str, Any]:
        """Every score, overall and by step. MAPE leaves out zeros, and direction ties."""
        sizes, known = np.abs(self.errors), self.known
        nonzero = known & (self.actual != 0)
        shares = sizes / np.abs(np.where(nonzero, self.actual, 1))
        latest = self.latest[:, None]
        right = np.sign(self.forecast - latest) == np.sign(self.actual - latest)
        scaled = sizes / np.reshape(self.naive_error, (-1, 1))
        return {
            "windows": len(self.forecast),
            "rmse": float(self.rmse()),
            "mae": float(masked_mean(sizes, known)),
            "mase": float(masked_mean(scaled, known)),
            "mape": float(masked_mean(shares, nonzero)),
            "mse_scaled": float(
                masked_mean((sizes / np.reshape(self.deviation, (-1, 1))) ** 2, known)
            ),
            "direction_accuracy": float(masked_mean(right, known & (self.actual != latest))),
            "rmse_by_step": self.rmse(0).tolist(),
            "mae_by_step": masked_mean(sizes, known, 0).tolist(),
            "mase_by_step": masked_mean(scaled, known, 0).tolist(),
            "mape_by_step": masked_mean(shares, nonzero, 0).tolist(),
        }
