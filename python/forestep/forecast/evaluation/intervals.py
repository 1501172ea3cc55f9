"""Prediction intervals, calibrated on validation errors.

The expected size of an error is a product of four factors: the step, the time of day, how much the
window moves, and how large the model's recent errors were. The validation errors, each divided by
its expected size, give the multiple that covers a wanted share.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from forestep.errors import ForestepError
from forestep.forecast.arrays import Floats, Rows
from forestep.forecast.data.windows import Span
from forestep.forecast.evaluation.scores import Hindcast, masked_mean
from forestep.time import DAY, HOUR, ticks

_SHARES = np.linspace(0, 1, 1_001)
_HOURS = 24
_FEW_WINDOWS = 30
_PRIOR_WEIGHT = 0.25


def memory(horizon: int) -> int:
    """How many windows back errors count as recent."""
    return max(7 * horizon, 100)


def _movement(span: Span) -> Floats:
    steps = (np.abs(np.diff(chunk.values())).sum(1) for chunk in span.chunks())
    return np.concatenate([np.empty(0), *steps])


def _hours(span: Span) -> Rows:
    """The hour of the day at each forecast step; 0 where the series has no daily round."""
    layout, time = span.layout, span.local_time
    clock = layout.clock
    if time is None or clock is None or "day" not in layout.cycles or clock.sessions:
        return np.zeros((len(span), layout.horizon), np.int64)
    return (ticks(time)[:, None] + clock.step * np.arange(1, layout.horizon + 1)) % DAY // HOUR


@dataclass(frozen=True)
class Calibration:
    """The factors of the expected error, and the quantiles of errors in units of it."""

    usual_movement: Floats
    by_step: Floats
    by_hour: Floats
    multiples: Floats

    @classmethod
    def fit(cls, validation: Hindcast) -> Self:
        """Calibrate on the errors of a validation span."""
        span, known = validation.span, validation.known
        sizes = np.abs(np.nan_to_num(validation.errors))
        usual = np.array([_movement(span).mean() or 1.0])
        fitted = cls(usual, np.ones(span.layout.horizon), np.ones(_HOURS), np.ones(1))

        relative = sizes / fitted._expected(span)
        overall = float(masked_mean(relative, known)) or 1e-12 * span.layout.deviations[0]
        # Steps and hours with few errors of their own lean on the mean of all.
        own = np.nan_to_num(masked_mean(relative, known, 0), nan=overall)
        trust = len(span) / (len(span) + _FEW_WINDOWS / 3)
        fitted = replace(fitted, by_step=trust * own + (1 - trust) * overall)

        hours, relative = _hours(span)[known], (sizes / fitted._expected(span))[known]
        prior = _FEW_WINDOWS / 10 * span.layout.horizon
        totals, counts = np.bincount(hours, relative, _HOURS), np.bincount(hours, None, _HOURS)
        fitted = replace(fitted, by_hour=(totals + prior) / (counts + prior))

        multiples = (sizes / fitted._adapted(span, validation))[known]
        # Overlapping windows are few independent trials, and new errors will exceed theirs.
        trials = 1 + len(span) / span.layout.horizon
        return replace(fitted, multiples=np.quantile(multiples, _SHARES) * (1 + 0.5 / trials))

    def _expected(self, span: Span) -> Floats:
        movement = _PRIOR_WEIGHT + (1 - _PRIOR_WEIGHT) * _movement(span) / self.usual_movement
        return movement[:, None] * self.by_step * self.by_hour[_hours(span)]

    def _adapted(self, span: Span, past: Hindcast) -> Floats:
        """Expected errors, corrected by those of `past` that were wholly known at each window."""
        horizon = span.layout.horizon
        usual = self._expected(past.span)
        # A single spike must not widen the intervals for weeks.
        surprise = np.nan_to_num(masked_mean(np.abs(past.errors) / usual, past.known, 1), nan=1)
        totals = np.r_[0, surprise.clip(max=5).cumsum()]
        first, end = (
            np.searchsorted(past.span.origins, span.origins - horizon - back, "right")
            for back in (memory(horizon), 0)
        )
        prior = _PRIOR_WEIGHT * memory(horizon)
        recent = (totals[end] - totals[first] + prior) / (end - first + prior)
        expected: Floats = (usual if span is past.span else self._expected(span)) * recent[:, None]
        return expected

    def half_widths(self, span: Span, past: Hindcast, level: float = 0.9) -> Floats:
        """How far from each forecast of `span` the truth lies with probability `level`."""
        if not 0 < level < 1:
            raise ForestepError(f"The level must be above 0 and below 1, as in 0.9; not {level}.")
        return float(np.interp(level, _SHARES, self.multiples)) * self._adapted(span, past)

    def coverage(self, trial: Hindcast, level: float = 0.9) -> float:
        """The share of a trial's values that lie within their intervals."""
        inside = np.abs(trial.errors) <= self.half_widths(trial.span, trial, level)
        return float(masked_mean(inside, trial.known))
