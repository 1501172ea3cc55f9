from collections.abc import Sequence
from io import BufferedIOBase
from typing import Any

import numpy as np
from numpy.typing import NDArray

def bar_flaws(
    time: NDArray[np.int64], /, *prices: NDArray[np.float64]
) -> tuple[NDArray[np.uint8], int]:
    """The flaws of each bar as bits, and those that any bar has."""

def read_bytes(file: BufferedIOBase, size: int, /) -> bytes: ...
def scan(
    content: bytes,
    start: int,
    end: int,
    separator: str,
    mark: str,
    forms: Sequence[str],
    most_rows: int,
    /,
) -> tuple[int, list[tuple[list[Any], bool]] | None]:
    """The number of lines, and each column's outputs and whether it has blanks.

    A form is "skip", "text", "number" or a time pattern. The outputs are, in that order: none; the
    cells, each with a line feed after it; floats; microseconds, and with %z minutes of offset.
    A column with a cell that does not fit has none. There are no columns where some line is no
    row, or there are more than `most_rows`.
    """
