"""Bars from the files and frames that users have."""

from forestep.trading.reading.plugins import Reader
from forestep.trading.reading.sources import read_bars
from forestep.trading.reading.vocabulary import BAR_WORDS

__all__ = ["BAR_WORDS", "Reader", "read_bars"]
