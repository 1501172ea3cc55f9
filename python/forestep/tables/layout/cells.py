"""What one cell of text is: blank, a number, a time or a word."""

import functools
import re
import unicodedata
from typing import Literal

from forestep.tables.values import numbers
from forestep.tables.values import time_formats as spellings

Kind = Literal["empty", "number", "time", "text"]

_NUMBER = re.compile(f"{numbers.pattern('.', named=False)}|{numbers.pattern(',', named=False)}")


@functools.lru_cache(maxsize=256)  # Finding the layout asks about each cell several times.
def kind_of(cell: str) -> Kind:
    """The kind of a trimmed cell."""
    if not cell.isascii():
        cell = unicodedata.normalize("NFKC", cell)
    if cell.replace(".", "", 1).isdigit():
        return "number"
    if cell.lower() in numbers.BLANKS:
        return "empty"
    if spellings.is_time(cell):
        return "time"
    return "number" if _NUMBER.match(cell) else "text"


def shortened(cell: str) -> str:
    """A cell at a length that suits a message."""
    return cell if len(cell) <= 50 else f"{cell[:47]}..."
