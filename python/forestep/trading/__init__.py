"""Bars, strategies, the broker and backtests."""

from forestep.trading.backtesting import backtest
from forestep.trading.bars import Bars
from forestep.trading.context import Context, Fill, Order
from forestep.trading.engine import Engine, Session
from forestep.trading.external import ExternalBroker, Ticket
from forestep.trading.learner import Fit, Learner, Task
from forestep.trading.market import Market
from forestep.trading.reading import Reader, read_bars
from forestep.trading.records import Records
from forestep.trading.research.checking import check_lookahead
from forestep.trading.research.grid import Between
from forestep.trading.research.guard import LookAheadError, UnrepeatableError
from forestep.trading.research.overfitting import Overfitting, deflated_sharpe
from forestep.trading.research.sweeping import read_sweep, sweep
from forestep.trading.research.walking import WalkForward, walk_forward
from forestep.trading.result import Result
from forestep.trading.rules import Rules, percent, points
from forestep.trading.sample import sample_bars
from forestep.trading.settings import Settings
from forestep.trading.strategy import Strategy, Track, Tracked
from forestep.trading.training import Training, train
from forestep.trading.universe import Universe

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
