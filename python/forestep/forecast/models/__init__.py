"""Forecaster plugins and trained models."""
