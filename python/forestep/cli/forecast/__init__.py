"""The forecasting commands."""
