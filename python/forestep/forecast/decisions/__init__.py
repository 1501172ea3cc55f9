"""Decisions that rest on a forecast."""
