"""The columns of a table that have no role: features, fundamentals and categories."""

import unicodedata
from collections.abc import Container

import numpy as np
import polars as pl
from numpy.typing import NDArray

from forestep.errors import ForestepError
from forestep.tables import Table
from forestep.tables.values.numbers import BLANKS
from forestep.trading.data.arrays import Floats, category_codes
from forestep.trading.data.bars import RESERVED

Extra = tuple[Floats, tuple[str, ...] | None]
"""The values, and the labels if they are the codes of a category."""

_MOST_LABELS = 10_000
_TRUTH = {"true": 1.0, "false": 0.0}
# Among labels, NA is North America and None may be a rating.
_NO_LABEL = BLANKS - {"na", "none", "nil"}


def _spelling_key(written: str) -> str:
    """The same for aapl, Aapl and AAPL. A small letter among capitals marks another share class."""
    name = unicodedata.normalize("NFKC", written).strip("'.")
    return name.upper() if name.islower() or (name.istitle() and len(name) > 3) else name


def one_spelling(
    labels: list[str], codes: NDArray[np.signedinteger]
) -> tuple[list[str], NDArray[np.signedinteger]]:
    """Symbols or labels, and each row's code, with those that were typed in several ways as one."""
    spellings: dict[str, list[int]] = {}
    for code, written in enumerate(labels):
        spellings.setdefault(_spelling_key(written), []).append(code)
    if len(spellings) == len(labels):
        return labels, codes
    counts = np.bincount(codes[codes >= 0], minlength=len(labels))
    merged, usual = np.full(len(labels) + 1, -1, codes.dtype), []
    for code, (key, own) in enumerate(spellings.items()):
        merged[own] = code
        usual.append(
            labels[max(own, key=lambda place: (counts[place], labels[place] == key, place))]
        )
    return usual, merged[codes]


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
    labels, codes = table.categories(place)
    if len(labels) > _MOST_LABELS:
        raise table.error(0, f"{table.names[place]!r} has over {_MOST_LABELS:,} different texts")
    labels, codes = one_spelling(labels, codes)
    words = [label.lower() for label in labels]
    if all(word in _TRUTH or word in BLANKS for word in words):
        return np.array([*(_TRUTH.get(word, np.nan) for word in words), np.nan])[codes], None
    blank = [word in _NO_LABEL for word in words]
    values = np.append(np.where(blank, np.nan, category_codes(labels)), np.nan)[codes]
    return values, tuple(label for label in labels if label.lower() not in _NO_LABEL)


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
