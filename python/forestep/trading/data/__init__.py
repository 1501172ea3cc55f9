"""Bars, universes and their readers."""
