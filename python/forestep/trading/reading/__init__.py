"""Bars from the files and frames that users have."""

from forestep.trading.reading.finding import source_files
from forestep.trading.reading.oddities import oddities
from forestep.trading.reading.plugins import Reader
from forestep.trading.reading.sources import read_bars
from forestep.trading.reading.vocabulary import BAR_WORDS, PRICES

__all__ = ["BAR_WORDS", "PRICES", "Reader", "oddities", "read_bars", "source_files"]
