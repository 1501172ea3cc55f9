"""From a table to each symbol's rows: plain, long, wide or without a header."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from forestep.errors import ForestepError
from forestep.tables import Table, name_key
from forestep.trading.data.bars import Floats
from forestep.trading.data.readers.rows import Rows
from forestep.trading.data.readers.spreads import QUOTES, settle_spread
from forestep.trading.data.readers.tickers import by_ticker, row_symbols
from forestep.trading.data.readers.vocabulary import NOT_VALUES, PRICES


class NoBarsError(ForestepError):
    """The table is about something else."""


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
    used = {role: role for role in table.roles if role not in NOT_VALUES}
    for role in (*PRICES, "volume"):
        if role not in used and f"adj_{role}" in used:
            used[role] = used.pop(f"adj_{role}")
    # Where ticks are counted, the other volume is the broker's own, and often empty.
    if used.pop("tick_volume", None) and "volume" not in table.options.columns:
        used["volume"] = "tick_volume"
    others = len(table.names) - len(table.time_columns) - len(used)
    if "close" not in used or used.keys() & {"open", "high", "low"} or others >= 3:
        table.require(*(role for role in PRICES if role not in used))
    for role in QUOTES:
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
    parts: dict[str, Table] = by_ticker(table) or {"": table}
    if table.has_header and "" in parts and not {*PRICES, "adj_close"} & table.roles.keys():
        try:
            table.require(*PRICES)
        except ForestepError as error:
            raise NoBarsError(str(error)) from None
    symbols, codes = row_symbols(table)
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
            settle_spread(group, in_points)
            yield group
