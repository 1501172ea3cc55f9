"""Multi-step forecasting, and decisions that rest on it. The environments are in `env`."""

from forestep.forecast.data.panel import Panel
from forestep.forecast.data.reading import read_panel, read_series
from forestep.forecast.data.series import Series, make_series, sample_series
from forestep.forecast.data.splits import Split
from forestep.forecast.data.windows import Layout, Span, Windows
from forestep.forecast.decisions.costs import Choices, Cost
from forestep.forecast.decisions.deciding import DecidingForecaster
from forestep.forecast.models.forecaster import (
    Forecaster,
    Stage,
    Task,
    clearly_better,
)
from forestep.forecast.models.framing import Framing
from forestep.forecast.models.model import Forecast, Model
from forestep.forecast.models.rewards import ForecastReward
from forestep.forecast.training import train

__all__ = [
    "Choices",
    "Cost",
    "DecidingForecaster",
    "Forecast",
    "ForecastReward",
    "Forecaster",
    "Framing",
    "Layout",
    "Model",
    "Panel",
    "Series",
    "Span",
    "Split",
    "Stage",
    "Task",
    "Windows",
    "clearly_better",
    "make_series",
    "read_panel",
    "read_series",
    "sample_series",
    "train",
]
