"""Scoring forecasts on rows that they have not seen."""
