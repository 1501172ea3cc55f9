"""Bars, strategies, the broker and backtests."""

import importlib
from typing import TYPE_CHECKING

from forestep.trading.backtesting import backtest
from forestep.trading.data.bars import Bars
from forestep.trading.data.sample import sample_bars
from forestep.trading.data.universe import Universe
from forestep.trading.execution.engine import Engine, Session
from forestep.trading.execution.market import Market
from forestep.trading.execution.settings import Settings
from forestep.trading.guard.status import LookAheadError, UnrepeatableError
from forestep.trading.instruments.futures import futures_chain
from forestep.trading.results.records import Records
from forestep.trading.results.result import Result
from forestep.trading.results.tracked import Tracked
from forestep.trading.strategy.base import Strategy, Track
from forestep.trading.strategy.context import Context, Fill, Order
from forestep.trading.strategy.rules import Rules, percent, points

if TYPE_CHECKING:
    from forestep.trading.data.joins.data import Data
    from forestep.trading.data.readers import Reader, read_bars
    from forestep.trading.execution.external import ExternalBroker, Ticket
    from forestep.trading.feeds.feed import Feed, FeedUnavailable
    from forestep.trading.feeds.fetching import fetch
    from forestep.trading.feeds.file_feed import FileFeed
    from forestep.trading.guard.thorough import check_lookahead
    from forestep.trading.learning.learner import Learner, Task
    from forestep.trading.learning.training import train
    from forestep.trading.live.session import LiveSession
    from forestep.trading.paper.events import Event, Notifier
    from forestep.trading.paper.orders import orders_for
    from forestep.trading.paper.trader import PaperTrader
    from forestep.trading.results.comparison import Comparison, compare
    from forestep.trading.sweeps.grid import Between
    from forestep.trading.sweeps.overfitting import Overfitting, deflated_sharpe
    from forestep.trading.sweeps.sweep import read_sweep, sweep
    from forestep.trading.walkforward.walk_forward import WalkForward, walk_forward
    from forestep.training.fit import Fit
else:
    # Loaded on first use, since a plain backtest needs none of them.
    _LATER = {
        "execution.external": ("ExternalBroker", "Ticket"),
        "learning.learner": ("Fit", "Learner", "Task"),
        "data.joins.data": ("Data",),
        "data.readers": ("Reader", "read_bars"),
        "guard.thorough": ("check_lookahead",),
        "sweeps.grid": ("Between",),
        "sweeps.overfitting": ("Overfitting", "deflated_sharpe"),
        "sweeps.sweep": ("read_sweep", "sweep"),
        "walkforward.walk_forward": ("WalkForward", "walk_forward"),
        "learning.training": ("train",),
        "results.comparison": ("Comparison", "compare"),
        "feeds.feed": ("Feed", "FeedUnavailable"),
        "feeds.fetching": ("fetch",),
        "feeds.file_feed": ("FileFeed",),
        "live.session": ("LiveSession",),
        "paper.events": ("Event", "Notifier"),
        "paper.orders": ("orders_for",),
        "paper.trader": ("PaperTrader",),
    }

    def __getattr__(name: str) -> object:
        for module, names in _LATER.items():
            if name in names:
                return getattr(importlib.import_module(f"{__name__}.{module}"), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


__all__ = [
    "Bars",
    "Between",
    "Comparison",
    "Context",
    "Data",
    "Engine",
    "Event",
    "ExternalBroker",
    "Feed",
    "FeedUnavailable",
    "FileFeed",
    "Fill",
    "Fit",
    "Learner",
    "LiveSession",
    "LookAheadError",
    "Market",
    "Notifier",
    "Order",
    "Overfitting",
    "PaperTrader",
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
    "Universe",
    "UnrepeatableError",
    "WalkForward",
    "backtest",
    "check_lookahead",
    "compare",
    "deflated_sharpe",
    "fetch",
    "futures_chain",
    "orders_for",
    "percent",
    "points",
    "read_bars",
    "read_sweep",
    "sample_bars",
    "sweep",
    "train",
    "walk_forward",
]
