"""From a table to each symbol's rows: plain, long, wide or without a header."""

import itertools
import re
import unicodedata
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from forestep.errors import ForestepError
from forestep.tables import Table, name_key, role_of
from forestep.tables.deferred import pl
from forestep.trading.bars import Floats
from forestep.trading.reading.rows import Rows
from forestep.trading.reading.vocabulary import BAR_WORDS, PRICES

_NOT_VALUES = ("time", "date", "symbol")
_QUOTES = ("spread", "bid", "ask", "ask_open", "ask_close")
_NO_TICKER = re.compile(
    r"[\W_]*|[(\[].*|(?i:usd|eur|gbp|jpy|chf|cny|inr|price|float\d*|double|number|numeric|values?)"
)
_MOST_DECIMALS = 8


class NoBarsError(ForestepError):
    """The table is about something else."""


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
            p for p, f in enumerate(fields) if role_of(f, BAR_WORDS) not in (None, *_NOT_VALUES)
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
            and role_of(field, BAR_WORDS) not in (None, *_NOT_VALUES)
        ):
            return ticker, field
    return "", name


def _by_ticker(table: Table) -> dict[str, Table]:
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


def _name_by_position(table: Table) -> None:
    """Without a header, the four numbers after the time are the prices, and the next the volume."""
    free = [p for p, name in enumerate(table.names) if name not in table.time_columns]
    free = [p for p in free if table.names[p] not in table.roles.values()]
    clock = table.position(table.time_columns[0])
    numeric = [p for p in free if table.kind(p) == "number"]
    after = [p for p in numeric if p > clock] or numeric[::-1]
    if any(role in table for role in PRICES):
        return
    if len(after) == 1:
        table.assign("close", after[0])
    if len(after) < 4:
        return
    prices = np.array([table.numbers(place)[:1000] for place in after[:4]])
    prices = prices[:, np.isfinite(prices).all(axis=0)]
    highest, lowest = (prices == prices.max(axis=0)).sum(1), (prices == prices.min(axis=0)).sum(1)
    # Open, high, low, close first, so that it wins a tie.
    orders = ((0, 1, 2, 3), (0, 2, 3, 1), (2, 1, 0, 3), (2, 0, 1, 3), (0, 2, 1, 3))
    order = max(orders, key=lambda order: highest[order[1]] + lowest[order[2]])
    if highest[order[1]] + lowest[order[2]] < prices.shape[1]:
        return
    for role, place in zip(PRICES, order, strict=True):
        table.assign(role, after[place])
    for place in after[4:6] if "volume" not in table else ():
        values = table.numbers(place)[:1000]
        low, high = table.numbers("low")[:1000], table.numbers("high")[:1000]
        # An average price may stand before the volume.
        if not ((values >= low) & (values <= high)).mean() > 0.9:
            table.assign("volume", place)
            break


def _symbols(table: Table) -> tuple[list[str], NDArray[np.integer] | None]:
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


def _point(prices: Floats) -> float:
    """The last decimal place that the prices use."""
    sample = prices[:: max(1, len(prices) // 2000)]
    sample = sample[np.isfinite(sample)]
    for decimals in range(_MOST_DECIMALS):
        scaled = sample * 10**decimals
        if (np.abs(scaled - np.rint(scaled)) <= 1e-7 * np.abs(scaled)).all():
            return 10.0**-decimals
    return 10.0**-_MOST_DECIMALS


def _spread(rows: Rows, in_points: bool) -> None:
    """Replace the columns of quotes by one spread, in price units."""
    values = rows.values
    quotes = {role: values.pop(role) for role in _QUOTES if role in values}
    if "spread" in quotes:
        spread = quotes["spread"]
        if in_points and not (spread % 1 > 0).any():
            point = min(_point(values[role]) for role in PRICES if role in values)
            rows.notes.append(
                f"The spread is in points of {point:.{_MOST_DECIMALS}f}".rstrip("0").rstrip(".")
                + "."
            )
            spread = spread * point
        elif 2 * (spread > np.abs(values["close"]) / 20).sum() > len(rows):
            rows.notes.append("Left out the spread column: it is too large to be in price units.")
            return
    elif "ask_open" in quotes and "open" in values:
        spread = quotes["ask_open"] - values["open"]
    elif "ask_close" in quotes:
        spread = quotes["ask_close"] - values["close"]
    elif "ask" in quotes and "bid" in quotes:
        spread = np.where(quotes["bid"] > 0, quotes["ask"] - quotes["bid"], np.nan)
    else:
        return
    values["spread"] = np.where(spread < 0, np.nan, spread)


@np.errstate(all="ignore")
def _prefer_base_volume(table: Table) -> None:
    """Of two volumes, as in BTC and in USD, the one that is the other times the price is turnover."""
    first, *others = table.fits("volume")
    if others and "close" in table and table.kind(others[0]) == "number":
        one, other, close = (table.numbers(key)[:1000] for key in (first, others[0], "close"))
        as_turnover, as_volume = np.abs(one - other * close), np.abs(other - one * close)
        if 2 * ((as_turnover < 0.2 * one) & (as_turnover * other < as_volume * one)).sum() > len(
            one
        ):
            table.assign("volume", others[0])


def _used_columns(table: Table) -> dict[str, str]:
    """Each role of the bars, and the role of the table that fills it."""
    used = {role: role for role in table.roles if role not in _NOT_VALUES}
    for role in (*PRICES, "volume"):
        if role not in used and f"adj_{role}" in used:
            used[role] = used.pop(f"adj_{role}")
    # Where ticks are counted, the other volume is the broker's own, and often empty.
    if used.pop("tick_volume", None) and "volume" not in table.options.columns:
        used["volume"] = "tick_volume"
    others = len(table.names) - len(table.time_columns) - len(used)
    if "close" not in used or used.keys() & {"open", "high", "low"} or others >= 3:
        table.require(*(role for role in PRICES if role not in used))
    for role in _QUOTES:
        if role in used and table.kind(role) != "number":
            del used[role]
    return used


def _splits(table: Table) -> Floats:
    """New shares per old one, from 2 or from 2:1."""
    if (
        table.cells("split").dtype.is_numeric()
        or not table.text("split").str.contains("[:/]").any()
    ):
        return table.numbers("split")
    cells = table.text("split")
    parts = cells.str.extract_groups(r"^([0-9.]+)(?: ?[:/] ?([0-9.]+))?$").struct.unnest()
    new, old = (part.cast(pl.Float64, strict=False) for part in parts)
    ratios = (new / old.fill_null(1)).to_numpy()
    if (wrong := ~np.isfinite(ratios) & cells.is_not_null().to_numpy()).any():
        row = int(wrong.argmax())
        raise table.error(row, f"{cells[row]!r} is no split such as 2 or 2:1")
    return ratios


def _values(table: Table, notes: list[str]) -> dict[str, Floats]:
    if "volume" in table:
        _prefer_base_volume(table)
    used = _used_columns(table)
    main = [role for role in (*PRICES, "volume") if role in used]
    if not table.has_header:
        listed = ", ".join(f"{role} in {table.name(role)}" for role in main)
        notes.append(f"There is no header. Found {listed}.")
    elif odd := [role for role in main if name_key(table.name(used[role])) != role]:
        listed = ", ".join(f"{table.name(used[role])!r} as {role}" for role in odd)
        notes.append(f"Took {listed}.")
    return {r: _splits(table) if r == "split" else table.numbers(c) for r, c in used.items()}


def symbol_rows(table: Table) -> Iterator[Rows]:
    """The rows of each symbol in a table."""
    parts: dict[str, Table] = _by_ticker(table) or {"": table}
    if table.has_header and "" in parts and not {*PRICES, "adj_close"} & table.roles.keys():
        try:
            table.require(*PRICES)
        except ForestepError as error:
            raise NoBarsError(str(error)) from None
    symbols, codes = _symbols(table)
    stamps = table.timeline(codes)
    if stamps is None:
        if "time" in table or "date" in table:
            table.times("time" if "time" in table else "date")
        table.require("time")
        raise table.error(0, "there is no date")
    if not table.has_header:
        _name_by_position(table)
    for ticker, part in parts.items():
        notes: list[str] = []
        values = _values(part, notes)
        rows = Rows(ticker or None, [table.source], *stamps, values, table.where)
        rows.notes = [*table.notes, *notes]
        rows.adjusted_only = "close" not in part
        rows.auto_adjusted = "split" in part and name_key(part.name("split")) == "stocksplits"
        in_points = "tick_volume" in part or ("spread" in part and part.name("spread")[0] == "<")
        if len(parts) > 1:
            # A wide table has a row wherever any of its tickers has a bar.
            filled = ~np.isnan([values[role] for role in PRICES if role in values]).all(axis=0)
            rows = rows.take(np.flatnonzero(filled))
        groups = [rows] if codes is None else rows.split(codes)
        for symbol, group in zip(symbols or [ticker], groups, strict=True):
            group.symbol = symbol or None
            _spread(group, in_points)
            yield group
