"""Backtesting, scheduling and forecasting with Python plugins on a C++ core."""

from forestep.errors import ForestepError, PluginError
from forestep.hooks import Plugin, hookimpl

__all__ = ["ForestepError", "Plugin", "PluginError", "hookimpl"]
