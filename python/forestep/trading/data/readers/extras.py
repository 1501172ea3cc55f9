"""The columns of a table that have no role: features, fundamentals and categories."""

from collections.abc import Container

import numpy as np
import polars as pl

from forestep.errors import ForestepError
from forestep.tables import Table
from forestep.tables.values.numbers import BLANKS
from forestep.trading.data.arrays import Floats, category_codes
from forestep.trading.data.bars import RESERVED

Extra = tuple[Floats, tuple[str, ...] | None]
"""The values, and the labels if they are the codes of a category."""

_MOST_LABELS = 10_000


def extra_column(table: Table, place: int) -> Extra:
    """A column as numbers, or as codes and their labels. True is 1, and an infinity a blank."""
    cells = table.cells(place)
    if cells.dtype.is_numeric() or cells.dtype == pl.Boolean:
        values = cells.cast(pl.Float64).to_numpy()
        return (
            np.where(infinite, np.nan, values) if (infinite := np.isinf(values)).any() else values
        ), None
    if table.kind(place) != "text":
        return table.numbers(place), None
    texts = table.text(place)
    labels = texts.unique(maintain_order=True).drop_nulls()
    if len(labels) > _MOST_LABELS:
        raise table.error(0, f"{table.names[place]!r} has over {_MOST_LABELS:,} different texts")
    lower = labels.str.to_lowercase()
    if lower.is_in(["true", "false", *BLANKS]).all():
        truth = lower.replace_strict({"true": 1.0, "false": 0.0}, default=None)
        return texts.replace_strict(labels, truth, default=None).to_numpy(), None
    # Among labels, NA is North America and None may be a rating.
    labels = labels.filter(~lower.is_in(BLANKS - {"na", "none", "nil"}))
    codes = texts.replace_strict(
        labels, category_codes(labels), default=None, return_dtype=pl.Float64
    )
    return codes.to_numpy(), tuple(labels)


def extra_columns(table: Table, used: Container[int], notes: list[str]) -> dict[str, Extra]:
    """Every named column of numbers or text that is not `used`. One that cannot be read stops nothing."""
    found: dict[str, Extra] = {}
    for place, name in enumerate(table.names):
        nameless = name == f"column {place + 1}" or name.startswith("Unnamed: ")
        if place in used or nameless or name.lower() in RESERVED or table.kind(place) == "time":
            continue
        try:
            found[name if name not in found else f"{name} {place + 1}"] = extra_column(table, place)
        except ForestepError as error:
            notes.append(f"Left out a column. {error}")
    return found
