"""Signs that a forecaster has failed, which its error alone does not show."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from forestep.forecast.arrays import Floats
from forestep.forecast.data.future import source_columns
from forestep.forecast.data.histories import OUTLIER, SHIFT, Stack
from forestep.forecast.data.panel import Panel
from forestep.forecast.evaluation.outlook import Outlook
from forestep.forecast.evaluation.scores import Hindcast

LEAST_WINDOWS = 30
_BINS = 10
_MAJOR_SHIFT = 0.25
_STRETCHES = np.array([30, 100, 300, 1_000, 3_000, 10_000])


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
    usual: Floats = field(default_factory=lambda: np.zeros(len(_STRETCHES)))
    """For stretches of several lengths, the most that one has strayed from the rows before it."""

    @classmethod
    def _plain(cls, values: Floats) -> Self:
        sample = values.ravel()[:: values.size // 5_000 * 2 + 1]
        edges = np.unique(
            np.quantile(sample[~np.isnan(sample)], np.linspace(0, 1, _BINS + 1)[1:-1])
        )
        # Bins open downwards and upwards of one repeated value must differ from it.
        edges = np.r_[np.nextafter(edges[0], -np.inf), edges] if len(edges) == 1 else edges
        return cls(edges, _shares(edges, sample))

    @classmethod
    def of(cls, values: Floats) -> Self:
        """The distribution of values in time order, and how far it wanders by itself."""
        values = values[~np.isnan(values.reshape(len(values), -1)).all(1)]
        count, usual = len(values), np.zeros(len(_STRETCHES))
        for cut in {max(count * tenths // 10, 1) for tenths in range(4, 10)} - {count}:
            before = cls._plain(values[:cut])
            strayed = [before._divergence(values[cut : cut + rows])[0] for rows in _STRETCHES]
            usual = np.maximum(usual, strayed)
        return replace(cls._plain(values), usual=usual)

    def _divergence(self, values: Floats) -> tuple[float, float]:
        shares = _shares(self.edges, values.ravel()[:: values.size // 5_000 * 2 + 1])
        logs = np.log(shares / self.shares)
        return float((shares - self.shares) @ logs), float(shares @ logs)

    def drift(self, values: Floats, subject: str) -> dict[str, Any]:
        """PSI and KL divergence of later values, a row of them for each window."""
        psi, kl = self._divergence(values)
        # A small sample strays from its own distribution by about (bins - 1) / count.
        chance = 5 * (_BINS - 1) / len(values) + 1.2 * np.interp(
            len(values), _STRETCHES, self.usual
        )
        return _finding(
            psi > _MAJOR_SHIFT + chance, f"{subject} (PSI {psi:.2f}, KL {kl:.2f}).", psi=psi, kl=kl
        )


@dataclass(frozen=True)
class Monitor:
    """The values and the errors that a model is used to."""

    inputs: Distribution
    errors: Distribution

    def drifts(self, hindcast: Hindcast) -> dict[str, Any]:
        """Whether either has drifted in rows that came after training."""
        return {
            "input_drift": self.inputs.drift(
                hindcast.latest, "The values have drifted from those of training"
            ),
            "error_drift": self.errors.drift(
                hindcast.errors, "The errors have drifted from those of training"
            ),
        }


def _shares(edges: Floats, values: Floats) -> Floats:
    bins = np.searchsorted(edges, values[~np.isnan(values)])
    counts = np.bincount(bins, minlength=len(edges) + 1)
    shares: Floats = 0.99 * counts / max(len(bins), 1) + 0.01 / len(counts)
    return shares


def flat_forecast(hindcast: Hindcast) -> dict[str, Any]:
    """Fires where the forecast's differences vary ten times less than the truth's."""
    axis = 1 if hindcast.forecast.shape[1] > 1 else 0
    truth = np.diff(hindcast.actual, axis=axis)
    known = ~np.isnan(truth)
    spread = float(truth[known].var()) if known.any() else 0.0
    ratio = float(np.diff(hindcast.forecast, axis=axis)[known].var()) / spread if spread else 1.0
    warning = (
        f"The forecast is flat: its changes have {ratio:.1%} of the truth's variance. The model "
        "explains few of the moves, as is usual for prices and other noisy series."
    )
    return _finding(ratio < 0.1, warning, variance_ratio=ratio)


def flat_error_curve(hindcast: Hindcast) -> dict[str, Any]:
    """Fires where the first step is no easier than the last, although it could be.

    Pure noise is equally hard at every step. It is told apart by errors that do not persist.
    """
    curve, first = hindcast.rmse(0), hindcast.errors[hindcast.known[:, 0], 0]
    growth = float(curve[-1] / curve[0]) if curve[0] > 0 else np.nan
    persistence = _persistence(first) if len(first) >= LEAST_WINDOWS else 0.0
    material = curve[0] > 1e-3 * np.mean(hindcast.deviation)
    warning = (
        f"The error curve is flat: the last step's error is {growth:.2f} times the first's, and "
        "each error repeats the one before. The model ignores the latest values."
    )
    fired = len(curve) > 1 and material and growth < 1.1 and persistence > 0.5
    return _finding(fired, warning, growth=growth, persistence=persistence)


def diagnose(hindcast: Hindcast) -> dict[str, Any]:
    """The diagnostics of a test. Drift is measured later, on rows that come after training."""
    quiet = _finding(False, "", psi=0.0, kl=0.0)
    flat = {
        "flat_forecast": flat_forecast(hindcast),
        "flat_error_curve": flat_error_curve(hindcast),
    }
    return flat | {"input_drift": quiet, "error_drift": quiet}


def missed_intervals(outlook: Outlook) -> dict[str, Any]:
    """Fires where far more new values leave the 90% intervals than chance explains."""
    horizon, coverage = outlook.forecast.shape[1], outlook.coverage()
    trials = 1 + np.abs(np.diff(outlook.histories._rows)).clip(max=horizon).sum() / horizon
    warning = f"The errors have drifted: {coverage:.0%} of the new values lie in the 90% intervals."
    return _finding(coverage < 0.82 - 0.6 / trials**0.5, warning, coverage=coverage)


def jump_notes(stack: Stack) -> list[str]:
    """Sentences on the outliers and level shifts that forecasters are shielded from."""
    kinds, notes = stack.jump_kinds, []
    for kind, text in ((OUTLIER, "Set aside {} outlier(s)"), (SHIFT, "Followed {} level shift(s)")):
        if len(rows := np.flatnonzero(kinds == kind)):
            places = np.searchsorted(stack.starts, rows, "right") - 1
            own = rows - stack.starts[places]
            last = (own - stack.lengths[places]).argmax()
            series = stack.panel.series[places[last]]
            where = series.label(int(own[last])) + f" in {series.id}" * (series.id is not None)
            unsure = ", which is the last value and may yet prove otherwise" * int(
                own[last] == len(series) - 1
            )
            notes.append(f"{text.format(f'{len(rows):,}')}; the latest is at {where}{unsure}.")
    return notes


def giveaways(panel: Panel) -> list[str]:
    """A warning where the columns said to be known ahead add up to the very series."""
    series = max(panel, key=len)[-2_000:]
    if not series.known or len(series) < 5 * len(series.known) + 5 or not np.ptp(series.values):
        return []
    columns = np.nan_to_num(np.column_stack([one[: len(series)] for one in series.known.values()]))
    columns, values = columns - columns.mean(0), series.values - series.values.mean()
    weights = np.linalg.lstsq(columns, values)[0]
    if np.std(values - columns @ weights) > 1e-3 * values.std():
        return []
    used = np.array(list(series.known))[np.abs(weights) * columns.std(0) > 0.01 * values.std()]
    names = " and ".join(source_columns(used))
    return [
        f"{series.name} follows exactly from {names}. If that is not really known ahead, the "
        "scores are too good: name it in --covariates instead."
    ]


def warnings(diagnostics: dict[str, Any]) -> list[str]:
    """A sentence for each diagnostic that fired."""
    return [finding["warning"] for finding in diagnostics.values() if finding["fired"]]
