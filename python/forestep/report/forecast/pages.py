"""The page of each outcome of forecasting."""

from forestep.forecast.models.model import Model
from forestep.report.forecast.forecast import forecast_page

PAGES = {Model: forecast_page}
