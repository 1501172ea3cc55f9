"""What `forestep inspect` finds out about a file."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from forestep.cli.trading.bar_flags import BarFlags
from forestep.errors import ForestepError
from forestep.report.trading.bar_notes import brief_notes
from forestep.tables import Stamps, Table, Vocabulary, read_tables
from forestep.time import spacing, stamp_text
from forestep.trading import Bars
from forestep.trading.data.oddities import oddities
from forestep.trading.data.readers import BAR_WORDS, PRICES
from forestep.trading.data.readers.tickers import by_ticker

Facts = dict[str, Any]

_MOST_COLUMNS = 60
DETAILED_SYMBOLS = 3
_UNITS = (("d", 86_400), ("h", 3_600), ("min", 60))


def _span(length: np.timedelta64) -> str:
    seconds, parts = float(length / np.timedelta64(1, "s")), []
    for unit, size in _UNITS:
        count, seconds = divmod(seconds, size)
        parts += [f"{count:.0f} {unit}"] if count else []
    return " ".join([*parts, f"{seconds:g} s"] if seconds or not parts else parts)


def _time_facts(stamps: Stamps) -> Facts:
    found = spacing(stamps.time, stamps.local)
    return {
        "first": stamp_text(found.first),
        "last": stamp_text(found.last),
        "zoned": stamps.zoned,
        "step": _span(found.step),
        "repeats": found.repeats,
        "gaps": found.gaps,
        "weekend_gaps": found.weekend_gaps,
        "longest_gaps": [
            {"from": stamp_text(start), "to": stamp_text(end), "length": _span(end - start)}
            for start, end in found.longest_gaps
        ],
    }


def _column_facts(table: Table, place: int, roles: Mapping[str, str]) -> Facts:
    """A column's range. A cell that cannot be read is reported, as it matters only if used."""
    name, kind = table.names[place], table.kind(place)
    facts: Facts = {"name": name, "role": roles.get(name), "kind": kind}
    try:
        if kind == "number":
            values = table.numbers(place)
            low, high = np.fmin.reduce(values), np.fmax.reduce(values)
            return facts | {"blank": np.isnan(values).sum(), "values": f"{low:.10g} to {high:.10g}"}
    except ForestepError as error:
        facts["problem"] = str(error)
    cells = table.text(place)
    distinct = cells.drop_nulls().unique(maintain_order=True)
    shown = ", ".join(repr(cell[:25]) for cell in distinct.head(2))
    more = f", ... ({len(distinct):,} different)" if len(distinct) > 2 else ""
    return facts | {"blank": cells.null_count(), "values": shown + more}


def _table_facts(table: Table, roles: Mapping[str, str]) -> Facts:
    by_name = {name: role for role, name in roles.items()} | dict.fromkeys(
        table.time_columns, "time"
    )
    columns = [
        _column_facts(table, place, by_name) for place in range(len(table.names))[:_MOST_COLUMNS]
    ]
    return {"rows": len(table), "column_count": len(table.names), "columns": columns}


def _bar_facts(bars: Bars) -> Facts:
    return {
        "bars": len(bars),
        "adjusted": bars.adjusted,
        "time": _time_facts(Stamps(bars.time, bars.local_time, bars.zoned)),
        "oddities": [
            {"what": what, "bars": len(rows), "first": stamp_text(bars.local_time[rows[0]])}
            for what, rows in oddities(bars).items()
        ],
        "notes": bars.notes,
    }


def _only_table(path: Path, reading: BarFlags, vocabulary: Vocabulary) -> Table | None:
    """The table in a file. None where only `read_bars` can tell: a folder, or a plugin's format."""
    if reading.reader or not path.is_file():
        return None
    try:
        table, *others = read_tables(path, vocabulary, reading.options())
    except ForestepError:
        return None
    return None if others else table


def _has_shop_tables(path: Path) -> bool:
    """Whether a folder or workbook has tables that are named after orders and another part of a shop."""
    if not (path.is_dir() or path.suffix.lower() == ".xlsx"):
        return False
    from forestep.jobshop.io.sheets.finding import named_kinds

    return {"orders"} < named_kinds(path)


def _shop_sizes(path: Path, reading: BarFlags) -> Facts:
    from forestep.jobshop import read_shop

    shop = read_shop(path, options=reading.options())
    sizes = {"orders": shop.orders, "operations": shop.operations, "machines": shop.machines}
    features = [f"It has {', '.join(shop.features)}."] * bool(shop.features)
    summary = f"{shop.size_text()}; the objective is {shop.objective}."
    return sizes | {"notes": [summary, *features, *shop.notes]}


def _shop_facts(path: Path, reading: BarFlags) -> Facts | None:
    """None unless the file is an order table or FJSPLIB text."""
    from forestep.jobshop.io.sheets.columns import NAMES, ORDER_WORDS

    table = _only_table(path, reading, ORDER_WORDS)
    if table is not None and sum(role in table for role in NAMES) > 1:
        facts = {"kind": "orders", **_table_facts(table, table.roles)}
    elif path.suffix.lower() == ".fjs":
        table, facts = None, {"kind": "shop"}
    else:
        return None
    try:
        return facts | _shop_sizes(path, reading)
    except ForestepError as error:
        # It may need only an option of `forestep schedule`, so its columns are still shown.
        if table is None:
            raise
        return facts | {"notes": [*table.notes, f"As a shop it is refused: {error}"]}


def file_facts(path: Path, reading: BarFlags) -> Facts:
    """A file as bars if it reads as such, or else as a shop, a series or a plain table."""
    if _has_shop_tables(path):
        return {"kind": "shop"} | _shop_sizes(path, reading)
    table = _only_table(path, reading, BAR_WORDS)
    try:
        if table is not None and table.has_header and not reading.resample:
            # A date and one value read as bars too, but more likely they are a series.
            priced = {*PRICES, "adj_close", "bid"} & table.roles.keys() or by_ticker(table)
            table.require(*(() if priced else PRICES))
        found = reading.read([path])
    except ForestepError as error:
        if table is not None and sum(role in table for role in PRICES) > 1:
            raise
        if facts := _shop_facts(path, reading):
            return facts
        if table is None:
            raise
        stamps = table.timeline()
        if "close" in table or (not table.has_header and len(table.names) > 4):
            table.note(f"As bars it is refused: {error}")
        facts = {"kind": "table" if stamps is None else "series", **_table_facts(table, {})}
        return facts | {"time": stamps and _time_facts(stamps), "notes": table.notes}
    universe = {found.symbol: found} if isinstance(found, Bars) else found
    facts = {"kind": "bars", "symbols": {name: _bar_facts(bars) for name, bars in universe.items()}}
    if len(universe) > DETAILED_SYMBOLS:
        facts["notes"] = brief_notes(universe, most=None)
    if table is not None:
        table.timeline()
        facts |= _table_facts(table, table.roles)
    return facts
