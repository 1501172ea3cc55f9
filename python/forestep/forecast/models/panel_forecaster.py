"""The base class of forecasters that read whole histories, of one series or of many."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from forestep.errors import ForestepError, blame
from forestep.forecast.arrays import Floats, Rows
from forestep.forecast.data.histories import Histories, Stack, actual_after
from forestep.forecast.data.schema import Schema
from forestep.forecast.models.forecaster import Forecaster


@dataclass(frozen=True)
class PanelTask:
    """All that a forecaster may learn from: the first `lengths` values of each series."""

    _stack: Stack
    lengths: Rows
    seed: int = 0
    device: str = "cpu"
    phase: int | None = None
    """The step of the day at which all forecasts will start, where that is fixed."""

    @property
    def schema(self) -> Schema:
        """The horizon, the seasons and the names of the columns."""
        return self._stack.schema

    @property
    def latest(self) -> Histories:
        """Each series as far as it may be learnt from."""
        series = np.flatnonzero(self.lengths)
        return self._stack.at(series, self.lengths[series] - 1)

    def examples(self, most: int, least_history: int = 2) -> tuple[Histories, Floats]:
        """Up to `most` histories, oldest first in each series, and the cleaned values after each.

        Those are NaN where they lie beyond the task's rows, or where a gap was filled.
        """
        stack, every = self._stack, 1 if self.phase is None else self.schema.season
        counts = (self.lengths - least_history).clip(0, None)
        # Of a great many rows, only the later ones are drawn from.
        counts = counts.clip(max=max(4 * most * every // len(counts), 10 * self.schema.season, 400))
        places = np.arange(counts.sum())
        if len(places) > most * every:
            places = np.unique(
                np.random.default_rng(self.seed).integers(len(places), size=most * every)
            )
        ends = counts.cumsum()
        series = np.searchsorted(ends, places, "right")
        histories = stack.at(series, self.lengths[series] - 1 - (ends[series] - places))
        if self.phase is not None and stack.phase is not None:
            histories = histories[stack.phase[histories._rows] == self.phase]
        targets = actual_after(histories, cleaned=True)
        targets[np.arange(targets.shape[1]) >= self.left(histories)[:, None]] = np.nan
        some = ~np.isnan(targets).all(1)
        return histories[np.flatnonzero(some)], targets[some]

    def left(self, histories: Histories) -> Rows:
        """How many of the task's rows come after each history."""
        return self.lengths[histories.series] - histories.lengths


class PanelForecaster(Forecaster):
    """Learns from all series of a panel, and forecasts from each one's whole history.

    Write `forecast`, and `learn` if there is anything to keep. NumPy attributes are saved.
    """

    follows_reward = False
    local: ClassVar[bool] = False
    """Whether each series is forecast without the others, so that they can be shared out."""
    uses_known: ClassVar[bool] = False
    """Whether it reads the columns that are known ahead."""
    uses_covariates: ClassVar[bool] = False
    aligned: ClassVar[bool] = False
    """Whether what it learns holds only for forecasts that start at the task's `phase`."""
    holds_lock: ClassVar[bool] = True
    """Whether its time goes to Python code, which gains from processes and not from threads."""
    prior: ClassVar[float] = 1.0
    """Its weight in a blend before any evidence, where the usual candidate has 1."""

    def work(self, task: PanelTask, forecasts: int) -> float | None:
        """Roughly the seconds to learn and to make so many forecasts; None if it does not suit."""
        return 0.0

    def learn(self, task: PanelTask) -> None:
        """Learn from `task.examples` or `task.latest`."""

    def forecast(self, histories: Histories) -> Floats:
        """[histories, horizon], in the user's units. A row of NaN leaves that one to others."""
        raise NotImplementedError(f"{type(self).__name__} must define forecast(histories)")

    def take(self, state: Mapping[str, NDArray[Any]], schema: Schema) -> None:
        """Take back what `state` returned."""
        vars(self).update(state)


class Chooser(PanelForecaster):
    """A forecaster that names candidates, which are tried on rolling origins and blended."""

    def asked(self) -> dict[str, Forecaster]:
        """The candidates that are tried however long they take."""
        return {}

    def offered(self) -> tuple[dict[str, Forecaster], list[str]]:
        """Those that are tried as far as time allows, in that order, and notes on missing ones."""
        return {}, []


def forecast_of(forecaster: PanelForecaster, histories: Histories, name: str) -> Floats:
    """A plugin's forecasts, checked. None is negative for a series that never was."""
    wanted = (len(histories), histories.schema.horizon)
    if not len(histories):
        return np.empty(wanted)
    with blame(name), np.errstate(all="ignore"):
        forecast = np.array(forecaster.forecast(histories), dtype=float)
    if forecast.shape != wanted:
        raise ForestepError(
            f"{name} must forecast an array of shape {wanted}, a row for each history, not "
            f"{forecast.shape}."
        )
    forecast[~np.isfinite(forecast).all(1)] = np.nan
    np.maximum(forecast, 0, out=forecast, where=histories.never_negative[:, None])
    return forecast
