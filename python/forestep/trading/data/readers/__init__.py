"""Bars from the files and frames that users have."""

from forestep.trading.data.readers.files.paths import source_files
from forestep.trading.data.readers.files.plugins import Reader
from forestep.trading.data.readers.sources import read_bars
from forestep.trading.data.readers.vocabulary import BAR_WORDS, PRICES

__all__ = ["BAR_WORDS", "PRICES", "Reader", "read_bars", "source_files"]
