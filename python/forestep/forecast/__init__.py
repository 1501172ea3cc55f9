"""Multi-step forecasting, and decisions that rest on it. The environments are in `env`."""

from forestep.forecast.data.histories import Histories
from forestep.forecast.data.panel import Panel
from forestep.forecast.data.reading import read_panel, read_series
from forestep.forecast.data.series import Series, make_series, sample_series
from forestep.forecast.data.splits import Split
from forestep.forecast.data.windows import Layout, Span, Windows
from forestep.forecast.decisions.agent import DecidingForecaster, DecisionAgent
from forestep.forecast.decisions.cost import Cost
from forestep.forecast.decisions.problem import Choices, Problem
from forestep.forecast.evaluation.outlook import Outlook
from forestep.forecast.models.forecast import Forecast
from forestep.forecast.models.forecaster import (
    Forecaster,
    Stage,
    Task,
    clearly_better,
)
from forestep.forecast.models.framing import Framing
from forestep.forecast.models.model import Model
from forestep.forecast.models.panel_forecaster import Chooser, PanelForecaster, PanelTask
from forestep.forecast.models.rewards import ForecastReward
from forestep.forecast.training import forecast, train

__all__ = [
    "Choices",
    "Chooser",
    "Cost",
    "DecidingForecaster",
    "DecisionAgent",
    "Forecast",
    "ForecastReward",
    "Forecaster",
    "Framing",
    "Histories",
    "Layout",
    "Model",
    "Outlook",
    "Panel",
    "PanelForecaster",
    "PanelTask",
    "Problem",
    "Series",
    "Span",
    "Split",
    "Stage",
    "Task",
    "Windows",
    "clearly_better",
    "forecast",
    "make_series",
    "read_panel",
    "read_series",
    "sample_series",
    "train",
]
