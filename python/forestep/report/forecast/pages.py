"""The page of each outcome of forecasting."""

from forestep.forecast import Forecast, Model
from forestep.report.forecast.forecast import forecast_page, model_page

PAGES = {Model: model_page, Forecast: forecast_page}
