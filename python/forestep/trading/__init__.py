"""Bars, strategies, the broker and backtests."""

from forestep.trading.bars import Bars
from forestep.trading.sample import sample_bars

__all__ = ["Bars", "sample_bars"]
