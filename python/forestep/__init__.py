"""Backtesting, scheduling and forecasting with Python plugins on a C++ core.

The names of trading stand here; see also `forestep.indicators`, `.jobshop` and `.forecast`.
"""

import importlib
import importlib.util
from typing import TYPE_CHECKING

from forestep.errors import ForestepError as ForestepError
from forestep.errors import PluginError as PluginError

__version__ = "0.2.0"

if TYPE_CHECKING:
    from forestep.hooks import Plugin as Plugin
    from forestep.hooks import hookimpl as hookimpl
    from forestep.trading import *  # noqa: F403
else:
    _HOOKS = ("Plugin", "hookimpl")

    # Loaded on first use, so that a command pays only for its own domain.
    def __getattr__(name: str) -> object:
        if name in _HOOKS:
            return getattr(importlib.import_module("forestep.hooks"), name)
        if name.isidentifier() and not name.startswith("__"):
            if importlib.util.find_spec(f"forestep.{name}"):
                return importlib.import_module(f"forestep.{name}")
            trading = importlib.import_module("forestep.trading")
            if name in trading.__all__:
                return globals().setdefault(name, getattr(trading, name))
        raise AttributeError(f"module 'forestep' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return sorted({*globals(), *_HOOKS, *importlib.import_module("forestep.trading").__all__})
