"""A whole shop from its tables."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from pathlib import Path

import numpy as np
import polars as pl

from forestep.errors import ForestepError
from forestep.jobshop.io.sheets import changeovers, closed
from forestep.jobshop.io.sheets.cells import (
    column_unit,
    earliest,
    holds_dates,
    moments,
    typed,
    written_seconds,
)
from forestep.jobshop.io.sheets.orders import ORDER_WORDS, read_orders
from forestep.jobshop.model.shop import Shop
from forestep.tables import (
    ReadOptions,
    Source,
    Table,
    Vocabulary,
    name_key,
    read_table,
    sheet_names,
    words,
)
from forestep.time.timescale import Timescale, Unit

_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_SHEETS = {
    "changeovers": words("changeovers, changeover, changeovertimes, setups, setup, setuptimes"),
    "closed": words("closed, closedperiods, downtime, downtimes, maintenance, breakdowns, breaks"),
}


def read_start(start: str | datetime, options: ReadOptions, name: str = "--start") -> datetime:
    """The date-time that was typed as an option."""
    table = typed(name, options, start=[str(start)])
    if not holds_dates(table, "start"):
        raise ForestepError(f"{name} must be a date-time, such as 2025-03-03 06:00, not {start!r}.")
    return earliest(table.times("start"))


def read_moment(name: str, text: str, clock: Timescale, options: ReadOptions) -> float:
    """The point in time that was typed as the option `name`."""
    table = typed(name, options, time=[text])
    if clock.origin and written_seconds(table, "time") is not None:
        raise ForestepError(f"{name} {text}: give the date too.")
    return float(moments(table, "time", clock)[0])


def _side_tables(
    kind: str, given: Source, source: Source, words: Vocabulary, options: ReadOptions
) -> list[Table]:
    """The table that was given for this kind, and the workbook's sheets that are named after it."""
    options = replace(options, columns={}, sheet=None)

    def named(book: Source) -> list[Table]:
        is_book = isinstance(book, str | Path) and Path(book).suffix.lower() in _WORKBOOKS
        sheets = [
            sheet
            for sheet in (sheet_names(book) if is_book else ())
            if name_key(sheet) in _SHEETS[kind]
        ]
        return [read_table(book, words, replace(options, sheet=sheet)) for sheet in sheets]

    return named(source) + (
        [] if given is None else named(given) or [read_table(given, words, options)]
    )


def _notes(table: Table) -> list[str]:
    return [f"{Path(table.source).name}: {line}" for line in table.notes]


def _clock(table: Table, given: Timescale) -> Timescale:
    start = given.origin
    own: Unit | None = "minutes" if written_seconds(table, "duration") is not None else None
    if start is None and holds_dates(table, "release"):
        start = earliest(table.times("release"))
    return Timescale(start, given.unit or column_unit(table, "duration") or own, given.borrowed)


def read_order_table(source: Source, given: Source, clock: Timescale, options: ReadOptions) -> Shop:
    """The shop of an order table and its changeovers."""
    table = read_table(source, ORDER_WORDS, options)
    table.require("order", "operation", "machine", "duration")
    clock = _clock(table, clock)
    fields, own = read_orders(table, clock)
    if unused := [
        name
        for name in table.names
        if name not in table.roles.values() and table.kind(table.names.index(name)) != "empty"
    ]:
        table.note(f"Not used: the column {', '.join(unused[:12])}.")
    notes, listed = _notes(table), [] if own is None else [own]
    families = fields.get("family_names", ())
    for side in _side_tables("changeovers", given, source, changeovers.WORDS, options):
        table.require("family")
        listed.append(changeovers.read_changeovers(side, families, fields["machine_names"], clock))
        notes += _notes(side)
    if listed:
        rows = pl.concat(listed, how="vertical_relaxed")
        fields["changeovers"] = changeovers.changeover_tables(
            rows, len(families), fields["machines"]
        )
    elif families:
        fields["changeovers"] = np.zeros((0, len(families), len(families)))
    return Shop(**fields, clock=clock, name=Path(table.source).name, notes=notes)


def add_closed(
    shop: Shop, source: Source, given: Source, down: Sequence[str], options: ReadOptions
) -> Shop:
    """The shop with the closed periods of a table, of its own workbook, and those that were typed."""
    tables = _side_tables("closed", given, source, closed.WORDS, options)
    rows = [closed.read_closed(table, shop) for table in tables]
    rows += [closed.read_downtime(down, shop, options)] if down else []
    if not rows:
        return shop
    shop = closed.with_closed(shop, np.concatenate(rows))
    shop.notes += tuple(line for table in tables for line in _notes(table))
    return shop
