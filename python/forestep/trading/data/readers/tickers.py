"""The symbols that a table names: in its header if it is wide, in a column if it is long."""

import itertools
import re
import unicodedata
from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray

from forestep.tables import Table, name_key, role_of
from forestep.trading.data.readers.vocabulary import BAR_WORDS, NOT_VALUES

_NO_TICKER = re.compile(
    r"[\W_]*|[(\[].*|(?i:usd|eur|gbp|jpy|chf|cny|inr|price|float\d*|double|number|numeric|values?)"
)


def _spread_right(cells: Sequence[str]) -> list[str]:
    """A merged cell stands over the first of its columns alone."""
    filled: Iterator[str] = itertools.accumulate(cells, lambda left, cell: cell or left)
    return list(filled)


def _ticker_row(table: Table) -> tuple[list[str], list[str]] | None:
    """Each column's ticker and field, where a row of the header holds tickers."""
    names = ["" if name == f"column {n}" else name for n, name in enumerate(table.names, 1)]
    for row in table.labels:
        labels = [*row, *[""] * len(names)][: len(names)]
        fields = [
            f if label else n
            for f, n, label in zip(_spread_right(names), names, labels, strict=True)
        ]
        valued = {
            p for p, f in enumerate(fields) if role_of(f, BAR_WORDS) not in (None, *NOT_VALUES)
        }
        repeated = len({fields[place] for place in valued}) < len(valued)
        labels = _spread_right(labels) if repeated else labels
        tickers = {labels[place] for place in valued}
        if (repeated or len(tickers) == 1) and not any(map(_NO_TICKER.fullmatch, tickers)):
            return [label if p in valued else "" for p, label in enumerate(labels)], fields
    return None


def _split_name(name: str) -> tuple[str, str]:
    """The ticker and the field in a name such as AAPL.Close or Adj Close_AAPL."""
    cuts = [(name[: gap.start()], name[gap.end() :]) for gap in re.finditer(r"[ ._:|-]+", name)]
    for ticker, field in sorted([*cuts, *(cut[::-1] for cut in cuts)], key=lambda c: len(c[0])):
        key = name_key(field)
        exact = not key.startswith("volume") or key == "volume"
        if (
            ticker
            and len(key) > 2
            and exact
            and role_of(field, BAR_WORDS) not in (None, *NOT_VALUES)
        ):
            return ticker, field
    return "", name


def by_ticker(table: Table) -> dict[str, Table]:
    """A table for each ticker that the header names."""
    stacked = _ticker_row(table)
    tickers, fields = stacked or ([], [])
    if not stacked and table.has_header and "close" not in table and "adj_close" not in table:
        tickers, fields = map(list, zip(*map(_split_name, table.names), strict=True))
    places: dict[str, list[int]] = {}
    for place, ticker in enumerate(tickers):
        if ticker:
            places.setdefault(ticker, []).append(place)
    parts = {name: table.select(own, [fields[p] for p in own]) for name, own in places.items()}
    priced = {name: part for name, part in parts.items() if {"close", "adj_close"} & {*part.roles}}
    return dict.fromkeys(priced, table) if len(priced) == 1 and stacked else priced


def row_symbols(table: Table) -> tuple[list[str], NDArray[np.integer] | None]:
    """The symbols in a long table, and which of them each row has."""
    if "symbol" not in table and not table.has_header:
        named = [p for p in range(min(2, len(table.names))) if table.kind(p) == "text"]
        if named:
            table.assign("symbol", named[0])
    if "symbol" not in table:
        return [], None
    cells = table.text("symbol")
    counts = (
        cells.drop_nulls().alias("symbol").to_frame().group_by("symbol", maintain_order=True).len()
    )
    spellings: dict[str, list[tuple[int, str]]] = {}
    for written, count in counts.rows():
        key = unicodedata.normalize("NFKC", written).casefold().strip("'.")
        spellings.setdefault(key, []).append((count, written))
    # Spreadsheets keep a code such as 000001 as text by a leading apostrophe.
    names = [max(found)[1].lstrip("'") for found in spellings.values()]
    if len(names) < 2:
        return names, None
    codes = {w: code for code, found in enumerate(spellings.values()) for _, w in found}
    if cells.has_nulls():
        raise table.error(cells.is_null().arg_true()[0], "there is no symbol")
    # numpy sorts small integers much faster.
    small = np.array(list(codes.values()), np.min_scalar_type(len(names)))
    return names, small[cells.cast(pl.Enum(list(codes))).to_physical().to_numpy()]
