"""Matching the symbols of an outside table with those of the bars."""

from collections.abc import Collection, Iterable

import numpy as np
from numpy.typing import NDArray

from forestep.errors import ForestepError
from forestep.tables import Table, name_key
from forestep.trading.data.readers.extras import one_spelling
from forestep.trading.data.readers.files.file_symbols import UNNAMED

Rows = NDArray[np.intp]


def rows_by_symbol(table: Table) -> dict[str, Rows]:
    """The rows of each symbol in a long table, in their order."""
    labels, codes = one_spelling(*table.categories("symbol"))
    if codes.min() < 0:
        raise table.error(int(codes.argmin()), "there is no symbol")
    rows = np.split(
        np.argsort(codes.astype(np.min_scalar_type(len(labels))), kind="stable"),
        np.cumsum(np.bincount(codes))[:-1],
    )
    return {label.lstrip("'"): own for label, own in zip(labels, rows, strict=True)}


def match(symbols: Iterable[str], written: Collection[str]) -> dict[str, str]:
    """How each of the bars' symbols is written, where it is. Letter case counts only in a tie."""
    symbols = list(symbols)
    if symbols == [UNNAMED] and len(written) == 1:
        return {UNNAMED: next(iter(written))}
    exact = set(symbols)
    loose = {name.casefold(): name for name in written if name not in exact}
    found = {own: own if own in written else loose.get(own.casefold()) for own in symbols}
    return {own: name for own, name in found.items() if name is not None}


def require_match(what: str, symbols: Collection[str], written: Collection[str]) -> dict[str, str]:
    """As `match`, where finding none must be a mistake."""
    if not (found := match(symbols, written)):
        raise ForestepError(
            f"{what} has none of the bars' symbols: it has {listed(written)}, and they are "
            f"{listed(symbols)}."
        )
    return found


def symbol_columns(table: Table, symbols: Collection[str]) -> dict[str, int]:
    """The column of each symbol, in a table that has one for each."""
    # LOW and OPEN are tickers, but not beside a high and a close.
    prices = {"high", "close"} <= set(map(name_key, table.names))
    if prices or ("symbol" in table and table.kind("symbol") == "text"):
        return {}
    places = {name: place for place, name in enumerate(table.names)}
    found = (name for name in match(symbols, places).values() if table.kind(places[name]) != "time")
    return {name: places[name] for name in found}


def find_symbol_column(table: Table, symbols: Collection[str]) -> None:
    """A column of text that holds the bars' symbols is that of the symbols, whatever its name."""
    if "symbol" in table.options.columns:
        return
    texts = (place for place in range(min(len(table.names), 50)) if table.kind(place) == "text")
    wanted = [symbol for symbol in symbols if symbol != UNNAMED]
    for place in (*table.fits("symbol"), *texts):
        if match(wanted, dict.fromkeys(table.categories(place)[0])):
            table.assign("symbol", place)
            return


def listed(symbols: Collection[str]) -> str:
    """A few of them, for a message."""
    first = ", ".join(list(symbols)[:4])
    return first + (f" and {len(symbols) - 4:,} more" if len(symbols) > 4 else "")
