"""Cutting rows by time into training, validation and test."""

import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

from forestep.errors import ForestepError


class PartEnds(NamedTuple):
    """The row at which each part ends. Any rows after the test part are left unused."""

    train_end: int
    validation_end: int
    test_end: int


def split_rows(rows: int, parts: str | Sequence[float]) -> PartEnds:
    """Three row counts or three fractions, as numbers or as text such as "0.7,0.1,0.2"."""
    try:
        sizes = [float(part) for part in (parts.split(",") if isinstance(parts, str) else parts)]
    except (TypeError, ValueError):
        sizes = []
    counts = all(size >= 1 and size.is_integer() for size in sizes)
    if len(sizes) != 3 or not (counts or all(0 < size < 1 for size in sizes)):
        raise ForestepError(
            "The split is TRAIN,VALIDATION,TEST as three row counts or three fractions, each "
            f"above 0, such as 0.7,0.1,0.2. It cannot be {parts!r}."
        )
    # The slack keeps 0.7 + 0.1 from falling a row short of 0.8.
    ends = [math.floor(end * (1 if counts else rows) + 1e-6) for end in itertools.accumulate(sizes)]
    if ends[-1] > rows:
        raise ForestepError(f"The split asks for {ends[-1]:,} rows, but there are {rows:,}.")
    if not 0 < ends[0] < ends[1] < ends[2]:
        raise ForestepError(f"{rows:,} rows are too few to split: a part would be empty.")
    return PartEnds(*ends)
