"""The intervals of a model of format 1, which are symmetric.

The expected size of an error is a product of four factors: the step, the time of day, how much the
window moves, and how large the model's recent errors were.
"""

from dataclasses import dataclass

import numpy as np

from forestep.forecast.arrays import Floats, Rows
from forestep.forecast.data.histories import Histories
from forestep.forecast.data.windows import Span
from forestep.forecast.evaluation.counts import Usual
from forestep.forecast.evaluation.outlook import Outlook, Shape
from forestep.forecast.evaluation.scores import MOST_SCORED, Hindcast, masked_mean
from forestep.forecast.models.forecaster import Predict
from forestep.time import DAY, HOUR, ticks

_SHARES = np.linspace(0, 1, 1_001)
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

    def _expected(self, span: Span) -> Floats:
        movement = _PRIOR_WEIGHT + (1 - _PRIOR_WEIGHT) * _movement(span) / self.usual_movement
        return movement[:, None] * self.by_step * self.by_hour[_hours(span)]

    def _adapted(self, span: Span, past: Span, predict: Predict) -> Floats:
        """Expected errors, corrected by those of `past` that were wholly known at each window."""
        horizon = span.layout.horizon
        usual, made = self._expected(past), Hindcast.run(predict, past)
        # A single spike must not widen the intervals for weeks.
        surprise = np.nan_to_num(masked_mean(np.abs(made.errors) / usual, made.known, 1), nan=1)
        totals = np.r_[0, surprise.clip(max=5).cumsum()]
        first, end = (
            np.searchsorted(past.origins, span.origins - horizon - back, "right")
            for back in (memory(horizon), 0)
        )
        prior = _PRIOR_WEIGHT * memory(horizon)
        recent = (totals[end] - totals[first] + prior) / (end - first + prior)
        expected: Floats = self._expected(span) * recent[:, None]
        return expected

    def outlook(
        self, histories: Histories, span: Span, forecast: Floats, predict: Predict
    ) -> Outlook:
        """The distribution around the forecasts from some windows."""
        layout, series = span.layout, histories._stack.panel.series[0]
        past = layout.span(series)[-memory(layout.horizon) - len(span) :]
        past = past[-MOST_SCORED // layout.horizon :]
        levels = np.r_[1 - _SHARES[::-1], 1 + _SHARES] / 2
        shape = Shape(levels, np.r_[-self.multiples[::-1], self.multiples])
        floor = np.where(
            layout.never_negative & (histories.values(layout.window).min(1) >= 0), 0, -np.inf
        )
        none, usual = np.zeros(len(span), bool), Usual(*np.zeros((2, len(span))))
        return Outlook(
            histories, forecast, shape, self._adapted(span, past, predict), floor, none, none, usual
        )
