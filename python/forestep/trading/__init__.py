"""Bars, strategies, the broker and backtests."""

import importlib
from typing import TYPE_CHECKING

from forestep.trading.backtesting import backtest
from forestep.trading.bars import Bars
from forestep.trading.context import Context, Fill, Order
from forestep.trading.engine import Engine, Session
from forestep.trading.market import Market
from forestep.trading.records import Records
from forestep.trading.research.guard import LookAheadError, UnrepeatableError
from forestep.trading.result import Result
from forestep.trading.rules import Rules, percent, points
from forestep.trading.sample import sample_bars
from forestep.trading.settings import Settings
from forestep.trading.strategy import Strategy, Track, Tracked
from forestep.trading.universe import Universe

if TYPE_CHECKING:
    from forestep.trading.external import ExternalBroker, Ticket
    from forestep.trading.learner import Fit, Learner, Task
    from forestep.trading.reading import Reader, read_bars
    from forestep.trading.research.checking import check_lookahead
    from forestep.trading.research.grid import Between
    from forestep.trading.research.overfitting import Overfitting, deflated_sharpe
    from forestep.trading.research.sweeping import read_sweep, sweep
    from forestep.trading.research.walking import WalkForward, walk_forward
    from forestep.trading.training import Training, train
else:
    # Loaded on first use, since a plain backtest needs none of them.
    _LATER = {
        "external": ("ExternalBroker", "Ticket"),
        "learner": ("Fit", "Learner", "Task"),
        "reading": ("Reader", "read_bars"),
        "research.checking": ("check_lookahead",),
        "research.grid": ("Between",),
        "research.overfitting": ("Overfitting", "deflated_sharpe"),
        "research.sweeping": ("read_sweep", "sweep"),
        "research.walking": ("WalkForward", "walk_forward"),
        "training": ("Training", "train"),
    }

    def __getattr__(name: str) -> object:
        for module, names in _LATER.items():
            if name in names:
                return getattr(importlib.import_module(f"{__name__}.{module}"), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


__all__ = [
    "Bars",
    "Between",
    "Context",
    "Engine",
    "ExternalBroker",
    "Fill",
    "Fit",
    "Learner",
    "LookAheadError",
    "Market",
    "Order",
    "Overfitting",
    "Reader",
    "Records",
    "Result",
    "Rules",
    "Session",
    "Settings",
    "Strategy",
    "Task",
    "Ticket",
    "Track",
    "Tracked",
    "Training",
    "Universe",
    "UnrepeatableError",
    "WalkForward",
    "backtest",
    "check_lookahead",
    "deflated_sharpe",
    "percent",
    "points",
    "read_bars",
    "read_sweep",
    "sample_bars",
    "sweep",
    "train",
    "walk_forward",
]
