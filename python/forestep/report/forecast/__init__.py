"""The reports of forecasts."""
