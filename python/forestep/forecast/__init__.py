"""Multi-step forecasting, and decisions that rest on it. The environments are in `env`."""

from forestep.forecast.decisions import Choices, Cost
from forestep.forecast.forecaster import (
    DecidingForecaster,
    Forecaster,
    Stage,
    Task,
    clearly_better,
)
from forestep.forecast.framing import Framing
from forestep.forecast.model import Forecast, Model
from forestep.forecast.reading import read_series
from forestep.forecast.rewards import ForecastReward
from forestep.forecast.series import Series, make_series, sample_series
from forestep.forecast.splitting import Split
from forestep.forecast.training import train
from forestep.forecast.windows import Layout, Span, Windows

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
    "Series",
    "Span",
    "Split",
    "Stage",
    "Task",
    "Windows",
    "clearly_better",
    "make_series",
    "read_series",
    "sample_series",
    "train",
]
