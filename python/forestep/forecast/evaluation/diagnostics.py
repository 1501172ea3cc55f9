"""Signs that a forecaster has failed, which its error alone does not show."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from forestep.forecast.arrays import Floats
from forestep.forecast.evaluation.scores import Hindcast

LEAST_WINDOWS = 30
_BINS = 10
_MAJOR_SHIFT = 0.25


def _finding(fired: object, warning: str, **figures: float) -> dict[str, Any]:
    return {"fired": bool(fired), "warning": warning if fired else None, **figures}


def _persistence(values: Floats) -> float:
    """The correlation of neighbouring values."""
    centred = values - values.mean()
    return float(centred[1:] @ centred[:-1] / ((centred @ centred) or 1))


@dataclass(frozen=True)
class Distribution:
    """The shares of some values between their deciles, to compare later values with."""

    edges: Floats
    shares: Floats

    @classmethod
    def of(cls, values: Floats) -> Self:
        """The distribution of the values that are not NaN."""
        edges = np.unique(np.nanquantile(values, np.linspace(0, 1, _BINS + 1)[1:-1]))
        # Bins open downwards and upwards of one repeated value must differ from it.
        edges = np.r_[np.nextafter(edges[0], -np.inf), edges] if len(edges) == 1 else edges
        return cls(edges, _shares(edges, values))

    def drift(self, values: Floats, count: int, subject: str) -> dict[str, Any]:
        """PSI and KL divergence of later values, which come from `count` windows."""
        shares = _shares(self.edges, values)
        logs = np.log(shares / self.shares)
        psi, kl = float((shares - self.shares) @ logs), float(shares @ logs)
        # A small sample strays from its own distribution by about (bins - 1) / count.
        fired = psi > _MAJOR_SHIFT + 5 * (_BINS - 1) / count
        return _finding(fired, f"{subject} (PSI {psi:.2f}, KL {kl:.2f}).", psi=psi, kl=kl)


def _shares(edges: Floats, values: Floats) -> Floats:
    bins = np.searchsorted(edges, values[~np.isnan(values)])
    counts = np.bincount(bins, minlength=len(edges) + 1)
    shares: Floats = 0.99 * counts / max(len(bins), 1) + 0.01 / len(counts)
    return shares


def flat_forecast(trial: Hindcast) -> dict[str, Any]:
    """Fires where the forecast's differences vary ten times less than the truth's."""
    axis = 1 if trial.forecast.shape[1] > 1 else 0
    truth = np.diff(trial.actual, axis=axis)
    known = ~np.isnan(truth)
    spread = float(truth[known].var()) if known.any() else 0.0
    ratio = float(np.diff(trial.forecast, axis=axis)[known].var()) / spread if spread else 1.0
    warning = (
        f"The forecast is flat: its changes have {ratio:.1%} of the truth's variance. The model "
        "explains few of the moves, as is usual for prices and other noisy series."
    )
    return _finding(ratio < 0.1, warning, variance_ratio=ratio)


def flat_error_curve(trial: Hindcast) -> dict[str, Any]:
    """Fires where the first step is no easier than the last, although it could be.

    Pure noise is equally hard at every step. It is told apart by errors that do not persist.
    """
    curve, first = trial.rmse(0), trial.errors[trial.known[:, 0], 0]
    growth = float(curve[-1] / curve[0]) if curve[0] > 0 else np.nan
    persistence = _persistence(first) if len(first) >= LEAST_WINDOWS else 0.0
    material = curve[0] > 1e-3 * trial.span.layout.deviations[0]
    warning = (
        f"The error curve is flat: the last step's error is {growth:.2f} times the first's, and "
        "each error repeats the one before. The model ignores the latest values."
    )
    fired = len(curve) > 1 and material and growth < 1.1 and persistence > 0.5
    return _finding(fired, warning, growth=growth, persistence=persistence)


def diagnose(trial: Hindcast, inputs: Distribution, errors: Distribution) -> dict[str, Any]:
    """Every diagnostic of a trial, against the training inputs and the validation errors."""
    count = len(trial.span)
    return {
        "flat_forecast": flat_forecast(trial),
        "flat_error_curve": flat_error_curve(trial),
        "input_drift": inputs.drift(
            trial.span.latest(), count, "The values have drifted from those of training"
        ),
        "error_drift": errors.drift(
            trial.errors, count, "The errors have drifted from those of validation"
        ),
    }


def warnings(diagnostics: dict[str, Any]) -> list[str]:
    """A sentence for each diagnostic that fired."""
    return [finding["warning"] for finding in diagnostics.values() if finding["fired"]]
