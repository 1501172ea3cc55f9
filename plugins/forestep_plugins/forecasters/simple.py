"""Baselines that need no network."""

import math

import numpy as np

from forestep import ForestepError
from forestep.errors import require_within
from forestep.forecast import Forecaster, Histories, PanelForecaster, PanelTask, Span, Task, Windows
from forestep.forecast.arrays import Floats
from forestep.forecast.data.seasons import MAX_SEASON
from forestep.forecast.models.framing import last_value

_PENALTIES = 10.0 ** np.arange(4, -7.1, -0.25)
"""In units of the features' mean sum of squares."""


class LastValue(PanelForecaster):
    """Repeats the last value."""

    deterministic = local = True
    holds_lock = False
    prior = 0.3

    def predict(self, windows: Windows) -> Floats:
        return last_value(windows)

    def forecast(self, histories: Histories) -> Floats:
        return np.repeat(histories.values(1), histories.schema.horizon, axis=1)


class SeasonalNaive(PanelForecaster):
    """Repeats the last season."""

    deterministic = local = True
    holds_lock = False
    prior = 0.3
    season: int | None = None
    """In steps. By default, the one of the series' seasons that does best in training."""

    def fit(self, task: Task) -> None:
        window, horizon = task.layout.window, task.layout.horizon
        if self.season is not None:
            if not 1 <= self.season <= window:
                raise ForestepError(f"season must be within 1 to the window, {window}.")
            self.length = np.int64(self.season)
            return
        misses = np.zeros(window + horizon)
        for chunk in task.train.sample(10_000).chunks():
            backwards = np.hstack([chunk.values(), chunk.targets()])[:, ::-1]
            misses += np.square(backwards - backwards[:, :1]).sum(0)
        seasons = [season for season in task.layout.seasons if season <= window]
        lengths = np.array(seasons or [1])[:, None]
        lags = lengths * (np.arange(horizon) // lengths + 1)
        self.length = np.int64(lengths[misses[lags].sum(1).argmin(), 0])

    def predict(self, windows: Windows) -> Floats:
        return windows.values[:, np.arange(windows.horizon) % self.length - self.length]

    def work(self, task: PanelTask, forecasts: int) -> float | None:
        return 0.0 if self.season or task.schema.seasons else None  # It would be the last value.

    def learn(self, task: PanelTask) -> None:
        require_within(1, MAX_SEASON, season=self.season)
        self.length = np.int64(self.season or task.schema.season)

    def forecast(self, histories: Histories) -> Floats:
        past = histories.values(int(self.length))
        # A series that is younger than a season repeats its last value.
        past = np.where(np.isnan(past), past[:, -1:], past)
        return past[:, np.arange(histories.schema.horizon) % self.length]


class _Path:
    """The ridge solutions of one span for every penalty, from one eigendecomposition."""

    def __init__(self, span: Span) -> None:
        gram, cross = span.moments()
        # The constant gets the size of the other features. Then the largest penalty removes the
        # drift as well, and leaves the last value: the best that a random walk allows.
        typical = float(gram[:-1, :-1].trace()) / max(len(gram) - 1, 1)
        self.typical = typical or float(gram[-1, -1])
        sizes = np.ones((len(gram), 1))
        sizes[-1] = math.sqrt(self.typical / gram[-1, -1])
        strengths, axes = np.linalg.eigh(sizes * gram * sizes.T)
        self._axes = sizes * axes
        self._strengths, self._projected = strengths.clip(min=0)[:, None], self._axes.T @ cross

    def weights(self, alpha: float) -> Floats:
        weights: Floats = self._axes @ (self._projected / (self._strengths + alpha))
        return weights

    def errors(self, span: Span) -> Floats:
        """The squared error on another span under each of the penalties, up to a constant."""
        gram, cross = span.moments()
        axes, projected = self._axes, self._projected
        shrinkage = 1 / (self._strengths + self.typical * _PENALTIES)
        squares = (axes.T @ gram @ axes * (projected @ projected.T)) @ shrinkage
        overlap = np.vecdot(axes.T @ cross, projected)[:, None]
        errors: Floats = ((squares - 2 * overlap) * shrinkage).sum(0)
        return errors


class Ridge(Forecaster):
    """Ridge regression on windows centred on their last value, for all steps at once."""

    deterministic = True
    follows_reward = False
    alpha: float | None = None
    """The penalty. By default, the one that does best on validation."""

    def fit(self, task: Task) -> None:
        if self.alpha is not None and not 0 < self.alpha < math.inf:
            raise ForestepError(f"alpha must be above 0, not {self.alpha}.")
        train, horizon = task.train, task.layout.horizon
        path, alpha = _Path(train), self.alpha
        if alpha is None:
            errors = path.errors(task.validation)
            if len(task.validation) < 10 * horizon:
                # So few windows favour a lucky penalty: the end of training has a say as well.
                for held_out in np.array_split(np.arange(len(train)), 5)[3:]:
                    if len(held_out) and held_out[0] > 2 * horizon:
                        errors += _Path(train[: held_out[0] - horizon]).errors(train[held_out])
            alpha = path.typical * _PENALTIES[errors.argmin()]
        self.weights, self.penalty = path.weights(alpha), np.float64(alpha / path.typical)

    def refit(self, task: Task) -> None:
        path = _Path(task.train)
        # A model of format 1 has not kept its penalty.
        if self.alpha is None and hasattr(self, "penalty"):
            self.weights = path.weights(float(self.penalty) * path.typical)
        else:
            self.fit(task)

    def predict(self, windows: Windows) -> Floats:
        # The last value's own weight centres the window, and adds the level back.
        covariates = windows.covariates
        past = len(self.weights) - covariates.shape[1] - 1
        weights = self.weights[: past + 1].copy()
        weights[past] = 1 - weights[:past].sum(0)
        forecast = windows.weighted(weights, self.weights[-1])
        if covariates.size:
            forecast += covariates @ self.weights[past:-1]
        return forecast
