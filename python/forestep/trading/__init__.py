"""Bars, strategies, the broker and backtests."""

from forestep.trading.bars import Bars
from forestep.trading.reading import Reader, read_bars
from forestep.trading.sample import sample_bars

__all__ = ["Bars", "Reader", "read_bars", "sample_bars"]
