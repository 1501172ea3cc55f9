"""From a table to each symbol's rows: plain, long, wide or without a header."""

from collections.abc import Iterable, Iterator
from contextlib import suppress

import numpy as np
import polars as pl

from forestep.errors import ForestepError
from forestep.tables import Stamps, Table, name_key
from forestep.trading.data.bars import Floats
from forestep.trading.data.readers.cleaning import carried, has_events
from forestep.trading.data.readers.conventions import from_fixed_point
from forestep.trading.data.readers.extras import extra_column, extra_columns
from forestep.trading.data.readers.rows import CURRENCY, Rows
from forestep.trading.data.readers.spreads import settle_spread
from forestep.trading.data.readers.tickers import (
    Codes,
    by_ticker,
    closes_by_ticker,
    qualified,
    row_symbols,
)
from forestep.trading.data.readers.ticks import are_ticks, size_column
from forestep.trading.data.readers.vocabulary import END_TIMES, NOT_VALUES, PRICES, QUOTES

_UP_AND_DOWN = ("up", "down", "upvolume", "downvolume")


class NoBarsError(ForestepError):
    """The table is about something else."""


def _name_tick_columns(table: Table, after: list[int]) -> None:
    """Two numbers after the time are a bid and an ask, or else a price and a size."""
    first, second = (table.numbers(place)[:1000] for place in after[:2])
    if ((first <= second) & (second <= 1.02 * first)).mean() > 0.9:
        table.assign("bid", after[0])
        table.assign("ask", after[1])
    elif len(after) == 2 and _is_price(first):
        table.assign("close", after[0])
        table.assign("volume", after[1])


def _name_by_position(table: Table) -> None:
    """Without a header, the four numbers after the time are the prices, and the next the volume."""
    free = [p for p, name in enumerate(table.names) if name not in table.time_columns]
    free = [p for p in free if table.names[p] not in table.roles.values()]
    clock = table.position(table.time_columns[0])
    numeric = [p for p in free if table.kind(p) == "number"]
    after = [p for p in numeric if p > clock] or numeric[::-1]
    if any(role in table for role in PRICES):
        return
    if (
        clock > 2
        and numeric[:3] == [0, 1, 2]
        and numeric[-1] < clock
        and table.names[-1] not in table.time_columns
    ):
        after = [1, 2]  # A trade's number, price and size, and later its time and side.
    if len(after) == 1:
        table.assign("close", after[0])
    if len(after) in (2, 3):
        _name_tick_columns(table, after)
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


def _has_range(table: Table, close: str) -> bool:
    """Whether two columns hold the close between them, as a high and a low under unknown names do."""
    closes, above, below = table.numbers(close)[:1000], False, False
    for place in range(len(table.names)):
        with suppress(ForestepError), np.errstate(all="ignore"):
            if place != table.position(close) and table.kind(place) == "number":
                ratio = table.numbers(place)[:1000] / closes
                above |= ((ratio >= 1) & (ratio < 1.5)).mean() > 0.9
                below |= ((ratio <= 1) & (ratio > 0.6)).mean() > 0.9
    return bool(above and below)


def _used_columns(table: Table, ticks: bool) -> dict[str, str]:
    """Each role of the bars, and the role of the table that fills it."""
    used = {role: role for role in table.roles if role not in NOT_VALUES}
    for role in (*PRICES, "volume"):
        if role not in used and f"adj_{role}" in used:
            used[role] = used.pop(f"adj_{role}")
    # Where ticks are counted, the other volume is the broker's own, and often empty.
    if used.pop("tick_volume", None) and "volume" not in table.options.columns:
        used["volume"] = "tick_volume"
    others = len(table.names) - len(table.time_columns) - len(used)
    ranged = used.keys() & {"open", "high", "low"}
    quoted = not ranged and {"bid", "ask"} <= used.keys()
    if quoted and not ("close" in used and (table.numbers(used["close"]) > 0).any()):
        used.pop("close", None)
    elif "close" not in used or ranged:
        table.require(*(role for role in PRICES if role not in used))
    elif (
        others >= 3
        and not (ticks or "high" in table.options.columns)
        and _has_range(table, used["close"])
    ):
        try:
            table.require("open", "high", "low")
        except ForestepError as error:
            raise ForestepError(
                f"{error} If there are closes only, pass --columns high=none."
            ) from None
    for role in QUOTES:
        if role in used and "close" in used and table.kind(role) != "number":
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


def _values(table: Table, notes: list[str], ticks: bool) -> dict[str, Floats]:
    if "volume" in table:
        _prefer_base_volume(table)
    used = _used_columns(table, ticks)
    main = [
        role
        for role in (*PRICES, "volume", *(() if "close" in used else ("bid", "ask")))
        if role in used
    ]
    if not table.has_header:
        listed = ", ".join(f"{role} in {table.name(role)}" for role in main)
        notes.append(f"There is no header. Found {listed}.")
    elif odd := [role for role in main if name_key(table.name(used[role])) != role]:
        listed = ", ".join(f"{table.name(used[role])!r} as {role}" for role in odd)
        notes.append(f"Took {listed}.")
    values = {r: _splits(table) if r == "split" else table.numbers(c) for r, c in used.items()}
    sides = [p for p, name in enumerate(table.names) if name_key(name) in _UP_AND_DOWN]
    if "volume" not in values and len(sides) == 2 and all(table.kind(p) == "number" for p in sides):
        values["volume"] = table.numbers(sides[0]) + table.numbers(sides[1])
        notes.append("The volume is the sum of that on up ticks and on down ticks.")
    from_fixed_point(values, table.names, notes)
    return values


def _is_price(values: Floats) -> bool:
    """Whether numbers may be prices, and are no returns."""
    return bool(5 * np.count_nonzero(values <= 0) < np.count_nonzero(values > 0))


def _assign_lone_price(table: Table) -> bool:
    """A date and one column of numbers are closes, whatever that column is called."""
    taken = {place for role in table.roles.keys() - {"bid"} for place in table.fits(role)}
    named = (
        p for p, name in enumerate(table.names) if p not in taken and name != f"column {p + 1}"
    )
    free = [place for place in named if table.kind(place) == "number"]
    if len(free) != 1 or table.roles.keys() - {*NOT_VALUES, "bid"}:
        return False
    if table.without(free).timeline() is None or not _is_price(table.numbers(free[0])):
        return False
    table.assign("close", free[0])
    return True


def _timeline(table: Table, codes: Codes | None) -> Stamps:
    stamps = table.timeline(codes)
    if stamps is None:
        if "time" in table or "date" in table:
            table.times("time" if "time" in table else "date")
        table.require("time")
        raise table.error(0, "there is no date")
    return stamps


def _timed(table: Table, stamps: Stamps) -> Rows:
    """The rows of a table with their times, and no values yet."""
    rows = Rows(None, [table.source], stamps.time, stamps.local, stamps.zoned, {}, table.where)
    rows.zone, rows.notes = stamps.zone, list(table.notes)
    return rows


def wide_rows(timed: Rows, closes: Iterable[tuple[str, Floats]]) -> Iterator[Rows]:
    """The rows of each ticker that has a column of closes."""
    for ticker, column in closes:
        rows = timed.like(symbol=ticker, values={"close": column}, guessed=True)
        rows.notes.append("Took each column as the closes of a symbol.")
        yield _filled(rows)


def _filled(rows: Rows) -> Rows:
    """A wide table has a row wherever any of its tickers has a bar."""
    blank = np.isnan(rows.values["close"])
    if not np.count_nonzero(blank):
        return rows
    for role in rows.values.keys() & {"open", "high", "low"}:
        blank &= np.isnan(rows.values[role])
    listed = rows.values.keys() & {"dividend", "split"}
    (kept,) = (~blank | has_events(rows) if listed else ~blank).nonzero()
    unbroken = len(kept) and kept[-1] - kept[0] == len(kept) - 1
    return rows.take(slice(kept[0], kept[-1] + 1) if unbroken else kept)


def _add_extras(rows: Rows, table: Table, used: set[int], wanted: bool) -> None:
    """The columns that fill no role, and the currency."""
    used |= {table.position(role) for role in table.roles if role != "series"}
    used |= {place for place, name in enumerate(table.names) if name in table.time_columns}
    found = extra_columns(table, used, rows.notes) if wanted else {}
    if "currency" in table and table.kind("currency") == "text":
        found[CURRENCY] = extra_column(table, table.position("currency"))
    rows.extras = {name: values for name, (values, _) in found.items()}
    rows.labels = {name: labels for name, (_, labels) in found.items() if labels}


def symbol_rows(table: Table, merging: bool = False, files: Codes | None = None) -> Iterator[Rows]:
    """The rows of each symbol in a table. Ticks that are for `merging` keep no other columns.

    `files` says which file each row is from, in a table that is several files of one symbol each.
    """
    if places := closes_by_ticker(table):
        timed = _timed(table, _timeline(table.without(places.values()), None))
        yield from wide_rows(timed, ((name, table.numbers(p)) for name, p in places.items()))
        return
    parts: dict[str, Table] = by_ticker(table) or {"": table}
    priced = {*PRICES, "adj_close"} & table.roles.keys() or ("bid" in table and "ask" in table)
    guessed = table.has_header and "" in parts and not priced
    if guessed and not _assign_lone_price(table):
        try:
            table.require("close", *PRICES[:3])
        except ForestepError as error:
            raise NoBarsError(str(error)) from None
    symbols, codes = row_symbols(table) if files is None else ([""] * (files[-1] + 1), files)
    stamps = _timeline(table, codes)
    if not table.has_header:
        _name_by_position(table)
    ticks = parts.get("") is table and are_ticks(table, stamps, codes is not None)
    symbols, codes, used = qualified(table, stamps, symbols, codes, ticks)
    if ticks and "volume" not in table and (size := size_column(table)) is not None:
        table.assign("volume", size)
    for ticker, part in parts.items():
        notes: list[str] = []
        values = _values(part, notes, ticks)
        rows = _timed(table, stamps).like(values=values, ticks=ticks, guessed=guessed)
        rows.notes += notes
        rows.stamped_at_end = name_key(table.time_columns[0]) in END_TIMES
        rows.adjusted_only = "close" not in part and "adj_close" in part
        rows.auto_adjusted = "split" in part and name_key(part.name("split")) == "stocksplits"
        if part is table:
            _add_extras(rows, table, used, not (ticks and merging))
        in_points = "tick_volume" in part or ("spread" in part and part.name("spread")[0] == "<")
        written = min((part.decimals(role) for role in PRICES if role in part), default=0)
        rows = _filled(rows) if len(parts) > 1 else rows
        groups = [rows] if codes is None else rows.split(codes)
        for symbol, group in zip(symbols or [ticker], groups, strict=True):
            group.symbol = symbol or None
            if "close" not in group.values:
                _take_bids(group)
            settle_spread(group, in_points, written if codes is None else 0)
            yield group


def _take_bids(rows: Rows) -> None:
    """Of quotes, the bid is the price. A tick that changes only one side leaves the other blank."""
    values = rows.values
    if rows.ticks:
        for side in ("bid", "ask"):
            if not values[side].min() > 0:
                known = np.where(values[side] == 0, np.nan, values[side])
                values[side] = np.where(np.cumsum(~np.isnan(known)) > 0, carried(known), np.nan)
    values["close"] = values["bid"]
    rows.notes.append("The prices are the bids.")
