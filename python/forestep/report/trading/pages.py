"""The page of each outcome of trading."""

from forestep.report.trading.backtest import backtest_page
from forestep.report.trading.comparison import comparison_page
from forestep.report.trading.paper import paper_page
from forestep.report.trading.sweep import sweep_page
from forestep.report.trading.training import strategy_training_page
from forestep.report.trading.walk_forward import walk_forward_page
from forestep.trading import Result, WalkForward
from forestep.trading.learning.training import StrategyTraining
from forestep.trading.paper.trader import PaperTrader
from forestep.trading.results.comparison import Comparison
from forestep.trading.sweeps.table import SweepTable

PAGES = {
    Comparison: comparison_page,
    PaperTrader: paper_page,
    Result: backtest_page,
    SweepTable: sweep_page,
    WalkForward: walk_forward_page,
    StrategyTraining: strategy_training_page,
}
