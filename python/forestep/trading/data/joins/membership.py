"""Which symbols belonged to an index on which dates, from any of the usual tables."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from forestep.errors import ForestepError
from forestep.tables import ReadOptions, Table, name_key, read_table, words
from forestep.time import DAY, ticks
from forestep.trading.data.arrays import sealed
from forestep.trading.data.bars import Bars
from forestep.trading.data.joins.as_of import with_column
from forestep.trading.data.joins.data import Data
from forestep.trading.data.joins.symbols import (
    find_symbol_column,
    listed,
    require_match,
    rows_by_symbol,
    symbol_columns,
)
from forestep.trading.data.readers import BAR_WORDS

Days = NDArray[np.int64]
Spells = dict[str, tuple[Days, Days]]
"""For each symbol, the days since 1970 on which it came in, and those on which it was out again."""

_ALWAYS, _NEVER = np.iinfo(np.int64).min, np.iinfo(np.int64).max
_WORDS = {
    "time": BAR_WORDS["time"],
    "date": (*BAR_WORDS["date"], "effective date"),
    "symbol": (
        *words("tickers, symbols, constituent, constituents, members, con code"),
        *BAR_WORDS["symbol"],
    ),
    "start": words(
        "start date, from, from date, since, added, date added, in date, joined, entry date"
    ),
    "end": words("end date, to, to date, thru, through, until, last date, ending"),
    "removed": words("date removed, removal date, out date, left, exit date, deleted"),
    "member": words("is member, in index, included, action, change, event"),
}
_JOINS = words("add, added, addition, in, join, joined, +")
_LEAVES = words(
    "remove, removed, removal, delete, deleted, deletion, drop, dropped, out, leave, left, -"
)


def _days(table: Table, role: str, blank: int) -> Days:
    if role not in table or table.kind(role) == "empty":
        return np.full(len(table), blank)
    local = table.times(role).local
    return np.where(np.isnat(local), blank, ticks(local) // DAY)


def _dates(table: Table) -> Days:
    stamps = table.timeline()
    if stamps is None:
        raise ForestepError(
            f"{table.source}: a table of members needs a date, or a start and an end. Its columns "
            f"are {', '.join(table.names[:20])}."
        )
    if (blank := np.isnat(stamps.local)).any():
        raise table.error(int(blank.argmax()), "there is no date")
    return ticks(stamps.local) // DAY


def _from_states(days: Days, inside: NDArray[np.bool_]) -> tuple[Days, Days]:
    """Each state holds until the next."""
    order = np.argsort(days, kind="stable")
    days, inside = days[order], inside[order]
    return days[inside], np.append(days[1:], _NEVER)[inside]


def _from_intervals(table: Table) -> Spells:
    """A row for each spell. Its end is the last day in, and a removal the first day out."""
    start, stop = _days(table, "start", _ALWAYS), _days(table, "removed", _NEVER)
    stop = np.minimum(stop, _days(table, "end", _NEVER - 1) + 1)
    if (wrong := stop < start).any():
        raise table.error(int(wrong.argmax()), "the membership ends before it starts")
    groups = rows_by_symbol(table)
    return {symbol: (start[rows], stop[rows]) for symbol, rows in groups.items()}


def _from_changes(table: Table) -> Spells:
    """A row for each change, or with yes or no."""
    days, cells = _dates(table), table.text("member", required=True).str.to_lowercase()
    changes = bool(cells.is_in([*_JOINS, *_LEAVES]).all())
    inside = cells.is_in(_JOINS).to_numpy() if changes else table.flags("member")
    spells = {}
    for symbol, rows in rows_by_symbol(table).items():
        # A symbol whose first change is a removal was in from the start.
        before = changes and not inside[rows[days[rows].argmin()]]
        spells[symbol] = _from_states(
            np.append(_ALWAYS, days[rows]), np.append(before, inside[rows])
        )
    return spells


def _from_lists(table: Table) -> Spells:
    """All the members on each date, which stay so until the next date. A cell may list several."""
    days = _dates(table)
    dates = np.append(np.unique(days), _NEVER)
    lists = pl.DataFrame(
        {"day": days, "symbol": table.text("symbol").str.extract_all(r"[^,;\s][^,;]*")}
    )
    rows = lists.explode("symbol").drop_nulls()
    days = rows["day"].to_numpy()
    stop = dates[np.searchsorted(dates, days, "right")]
    groups = rows_by_symbol(
        read_table(rows.select(pl.col("symbol").str.strip_chars(" []'\""), "day"), _WORDS)
    )
    return {symbol: (days[own], stop[own]) for symbol, own in groups.items()}


def _read(source: Any, symbols: Collection[str]) -> Spells:
    data = source if isinstance(source, Data) else Data(source)
    if any(value is not None for value in (data.lag, data.known_at, data.column, data.max_age)):
        raise ForestepError("A table of members takes no lag, known_at, column or max_age.")
    table = read_table(data.source, _WORDS, ReadOptions(**data.options()))
    find_symbol_column(table, symbols)
    if wide := symbol_columns(table, symbols):
        days = _dates(table.without(wide.values()))
        inside = {
            symbol: table.numbers(place) > 0
            if table.kind(place) == "number"
            else table.flags(place)
            for symbol, place in wide.items()
        }
        return {symbol: _from_states(days, own) for symbol, own in inside.items()}
    table.require("symbol")
    if any(role in table for role in ("start", "end", "removed")):
        return _from_intervals(table)
    if "member" in table and (
        table.kind("member") != "number" or name_key(table.name("member")) != "change"
    ):
        return _from_changes(table)
    return _from_lists(table)


def with_membership(universe: Mapping[str, Bars], source: Any) -> dict[str, Bars]:
    """The bars with the column "member": 1 where the symbol is a member on the bar's date, else 0."""
    spells = _read(source, universe)
    written = require_match("The table of members", universe, spells)
    notes = []
    if never := [symbol for symbol in universe if symbol not in written]:
        notes.append(f"Never a member, so never held: {listed(never)}.")
    ends = [ticks(bars.local_time[[0, -1]]) // DAY for bars in universe.values() if len(bars)]
    first, last, present = np.min(ends), np.max(ends), set(written.values())
    absent = [
        symbol
        for symbol, (start, stop) in spells.items()
        if symbol not in present and ((start <= last) & (stop > first)).any()
    ]
    if absent:
        notes.append(
            f"There are no bars for the member(s) {listed(absent)}. If those are the ones that "
            "failed, the result flatters (survivorship bias)."
        )
    members = {}
    for symbol, bars in universe.items():
        days = ticks(bars.local_time) // DAY
        start, stop = spells[written[symbol]] if symbol in written else (days[:0], days[:0])
        came, went = (np.searchsorted(np.sort(edge), days, "right") for edge in (start, stop))
        members[symbol] = with_column(
            bars, "member", sealed((came > went).astype(float)), None, notes
        )
    return members
