"""A forecaster of windows as a member of a panel model: a copy of it for each series."""

import copy
import json
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from forestep.checkpoint import Arrays, nest
from forestep.forecast.arrays import Floats
from forestep.forecast.data.histories import Histories
from forestep.forecast.data.schema import Schema, saved_fields
from forestep.forecast.data.windows import Layout, usual_window
from forestep.forecast.models.forecaster import Forecaster, Task, predict_span
from forestep.forecast.models.panel_forecaster import PanelForecaster, PanelTask
from forestep.forecast.models.rewards import ForecastReward, NegativeRmse

_LEAST_WINDOWS = 60
_NETWORK_SECONDS = 40.0


class Fitted(NamedTuple):
    """A trained forecaster of windows, and how its series becomes windows."""

    forecaster: Forecaster
    layout: Layout


class Windowed(PanelForecaster):
    """Series that are too short for it, or that it has not seen, get no forecast."""

    uses_known = uses_covariates = True
    prior = 0.7

    def __init__(self, forecaster: Forecaster, window: int | None, reward: ForecastReward) -> None:
        self.forecaster, self.window, self.reward = forecaster, window, reward
        self.fitted: dict[str | None, Fitted] = {}

    @property
    def params(self) -> dict[str, Any]:
        return self.forecaster.params

    def _window(self, schema: Schema, rows: int) -> int | None:
        window = self.window or usual_window(schema.seasons, rows, schema.horizon)
        enough = rows - window - schema.horizon >= max(_LEAST_WINDOWS, 2 * schema.horizon)
        return window if enough else None

    def work(self, task: PanelTask, forecasts: int) -> float | None:
        schema = task.schema
        if not (window := self._window(schema, int(task.lengths.max()))):
            return None
        inputs = window + 96 * len(schema.known) + 48 * len(schema.covariates)
        each = 0.01 + (inputs / 1_000) ** 3 if self.forecaster.deterministic else _NETWORK_SECONDS
        return each * len(task.lengths)

    def learn(self, task: PanelTask) -> None:
        latest, horizon = task.latest, task.schema.horizon
        self.fitted = {}
        for place in range(len(latest)):
            series = latest.source(place)
            if window := self._window(task.schema, len(series)):
                layout = Layout.fit(series, window, horizon, task.schema.seasons)
                span = layout.span(series)
                if (held := max(len(span) // 6, 1)) + horizon < len(span):
                    own = copy.deepcopy(self.forecaster)
                    settings = self.reward, task.seed, task.device
                    own.fit(Task(span[: -held - horizon], span[-held:], *settings))
                    own.refit(Task(span, span[-held:], *settings))
                    self.fitted[series.id] = Fitted(own, layout)

    def forecast(self, histories: Histories) -> Floats:
        forecast = np.full((len(histories), histories.schema.horizon), np.nan)
        panel = histories._stack.panel
        for place in np.unique(histories.series):
            series = panel.series[place]
            alone = [*self.fitted.values()] if len(panel) == len(self.fitted) == 1 else [None]
            if found := self.fitted.get(series.id, alone[0]):
                forecaster, layout = found
                span = layout.span(series, with_targets=False)
                rows = (histories.series == place) & np.isin(histories.origins, span.origins)
                chosen = span[np.searchsorted(span.origins, histories.origins[rows])]
                forecast[rows] = predict_span(forecaster.predict, chosen, type(forecaster).__name__)
        return forecast

    def state(self) -> Arrays:
        layouts = json.dumps([[id, asdict(layout)] for id, (_, layout) in self.fitted.items()])
        states = {str(place): own.state() for place, (own, _) in enumerate(self.fitted.values())}
        return nest(**states) | {"layouts": np.frombuffer(layouts.encode(), np.uint8)}

    def take(self, state: Mapping[str, NDArray[Any]], schema: Schema) -> None:
        states: dict[str, Arrays] = {}
        for key, array in state.items():
            owner, _, name = key.partition(".")
            states.setdefault(owner, {})[name] = array
        for place, (id, saved) in enumerate(json.loads(state["layouts"].tobytes())):
            own, layout = copy.deepcopy(self.forecaster), Layout(**saved_fields(saved))
            own.restore(states.get(str(place), {}), layout)
            self.fitted[id] = Fitted(own, layout)


def as_member(
    forecaster: Forecaster, window: int | None = None, reward: ForecastReward | None = None
) -> PanelForecaster:
    """The forecaster itself if it reads histories, and otherwise a copy of it for each series."""
    if isinstance(forecaster, PanelForecaster):
        return forecaster
    return Windowed(forecaster, window, reward or NegativeRmse())
