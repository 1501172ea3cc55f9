"""The symbols that a table names: in its header if it is wide, in a column if it is long."""

import itertools
import re
from collections.abc import Callable, Iterator, Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray

from forestep.tables import Stamps, Table, name_key, role_of
from forestep.trading.data.arrays import Floats
from forestep.trading.data.readers.extras import one_spelling
from forestep.trading.data.readers.vocabulary import BAR_WORDS, NOT_VALUES

_NO_TICKER = re.compile(
    r"[\W_]*|[(\[].*|(?i:usd|eur|gbp|jpy|chf|cny|inr|price|float\d*|double|number|numeric|values?)"
)
_TICKER = re.compile(r"(?=.*[A-Z]|\d{4})[A-Z0-9^][A-Z0-9.\-_=^/:& ]{0,19}")
_SAMPLE = 40
Codes = NDArray[np.integer]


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


def _is_one_bar(columns: Sequence[Floats]) -> bool:
    """Whether four columns move as a bar's prices do: closely, between a highest and a lowest."""
    for four in itertools.combinations(columns, 4):
        prices = np.array(four)
        high, low = prices.max(axis=0), prices.min(axis=0)
        bounded = (prices == high).all(axis=1).any() and (prices == low).all(axis=1).any()
        if bounded and (high < 1.2 * low).mean() > 0.9:
            return True
    return False


def are_closes(names: Sequence[str], numbers: Callable[[int], Floats]) -> bool:
    """Whether columns of numbers are the closes of one ticker each.

    C, V and LOW are tickers among others, though they name roles elsewhere.
    """
    if not 2 <= len(names) == len(set(names)) or not all(map(_TICKER.fullmatch, names)):
        return False
    first = names[:_SAMPLE]
    fields = [name for name in first if role_of(name, BAR_WORDS) or _split_name(name)[0]]
    # Among a few columns, a word such as LAST is a field, and so are single letters by themselves.
    shortest = 3 if len(names) < 10 else 5
    roles = {role_of(name, BAR_WORDS) for name in fields if len(name) >= shortest}
    words = sum(len(name) > 1 for name in fields)
    if roles & {"close", "adj_close", "bid"} or len(fields) == len(first) or 2 * words > len(first):
        return False
    if len(names) < 10 and {role_of(name, BAR_WORDS) for name in fields} >= {"high", "low"}:
        return False
    columns = [numbers(place)[:200] for place in range(len(first))]
    returns = any((column < 0).any() for column in columns)
    return not returns and not _is_one_bar(columns[:6])


def closes_by_ticker(table: Table) -> dict[str, int]:
    """The column of each ticker, in a table that holds a time and their closes alone."""
    places = [p for p, name in enumerate(table.names) if _TICKER.fullmatch(name)]
    chosen = table.options.columns.keys() - {"time", "date"}
    if chosen or len(places) < max(2, len(table.names) - 3):
        return {}
    places = [place for place in places if table.kind(place) in ("number", "empty")]
    others = {
        role_of(table.names[p], BAR_WORDS) for p in set(range(len(table.names))) - set(places)
    }
    names = [table.names[place] for place in places]
    plain = others and others <= {None, "time", "date"}
    if not plain or not are_closes(names, lambda place: table.numbers(places[place])):
        return {}
    return dict(zip(names, places, strict=True))


def row_symbols(table: Table) -> tuple[list[str], Codes | None]:
    """The symbols in a long table, and which of them each row has."""
    if "symbol" not in table:
        nameless = (p for p, name in enumerate(table.names[:2]) if name == f"column {p + 1}")
        named = [place for place in nameless if table.kind(place) == "text"]
        if named:
            table.assign("symbol", named[0])
    if "symbol" not in table:
        return [], None
    labels, codes = one_spelling(*table.categories("symbol"))
    if len(labels) > 1 and codes.min() < 0:
        raise table.error(int(codes.argmin()), "there is no symbol")
    # Spreadsheets keep a code such as 000001 as text by a leading apostrophe.
    return [label.lstrip("'") for label in labels], codes if len(labels) > 1 else None


def qualified(
    table: Table, stamps: Stamps, symbols: list[str], codes: Codes | None, ticks: bool
) -> tuple[list[str], Codes | None, set[int]]:
    """Symbols such as AAA:EQ and AAA:N2, where one symbol has several rows at a time that differ in
    their series, expiry or the like. The columns which tell them apart come last."""
    parts = {place: table.categories(place) for place in table.fits("series")}
    parts = {place: part for place, part in sorted(parts.items()) if len(part[0]) > 1}
    if not parts or (ticks and symbols):
        return symbols, codes, set()
    keys = pl.DataFrame({str(place): part[1] for place, part in parts.items()})
    keys = keys.with_columns(symbol=pl.lit(0) if codes is None else pl.Series(codes))
    timed = keys.with_columns(time=pl.Series(stamps.time))
    if not ticks and timed.n_unique(["symbol", "time"]) == timed.n_unique():
        return symbols, codes, set()
    distinct = keys.unique(maintain_order=True)
    names = [
        ":".join(
            [
                *symbols[row[-1] :][:1],
                *(
                    part[0][code]
                    for part, code in zip(parts.values(), row, strict=False)
                    if code >= 0
                ),
            ]
        )
        for row in distinct.rows()
    ]
    found = keys.join(distinct.with_row_index(), keys.columns, maintain_order="left")
    table.note(f"Told the instruments apart by {', '.join(table.names[p] for p in parts)}.")
    return names, found["index"].to_numpy().astype(np.int32), set(parts)
