"""A whole shop from its tables, and back."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from forestep.errors import ForestepError
from forestep.jobshop.clock import Clock, Unit
from forestep.jobshop.sheets import changeovers, closed
from forestep.jobshop.sheets.cells import (
    column_unit,
    earliest,
    holds_dates,
    moments,
    typed,
    written_seconds,
)
from forestep.jobshop.sheets.orders import ORDER_WORDS, read_orders
from forestep.jobshop.shop import Floats, Shop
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


def read_moment(name: str, text: str, clock: Clock, options: ReadOptions) -> float:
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


def _clock(table: Table, given: Clock) -> Clock:
    start = given.origin
    own: Unit | None = "minutes" if written_seconds(table, "duration") is not None else None
    if start is None and holds_dates(table, "release"):
        start = earliest(table.times("release"))
    return Clock(start, given.unit or column_unit(table, "duration") or own, given.borrowed)


def read_order_table(source: Source, given: Source, clock: Clock, options: ReadOptions) -> Shop:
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


def time_column(times: Floats, clock: Clock) -> pl.Series:
    """Times as users read them: date-times, whole numbers, or numbers without rounding noise."""
    known = np.isfinite(times)
    times = np.where(known, times, 0)
    if clock.origin is None:
        times = times.round(9) if times.max(initial=0) < 1e6 else times
        column = pl.Series(times.astype(np.int64) if (times % 1 == 0).all() else times)
    else:
        clock.moment(times.max(initial=0))
        steps = (times * clock.seconds * 1e6).round().astype("timedelta64[us]")
        offset = clock.origin.utcoffset()
        column = pl.Series(np.datetime64(clock.origin.replace(tzinfo=None), "us") + steps)
        if offset is not None:
            column = (column - offset).dt.replace_time_zone("UTC")
    return column if known.all() else column.scatter(np.flatnonzero(~known), None)


def shop_frames(shop: Shop) -> dict[str, pl.DataFrame]:
    """The tables "orders", and where the shop has them, "changeovers" and "closed"."""
    lengths, machines, families = (
        Clock(),
        pl.Series(shop.machine_names),
        pl.Series(shop.family_names),
    )
    operation = np.arange(shop.operations).repeat(np.diff(shop.first_option))
    order = shop.order_of[operation]
    duration = f"duration ({shop.clock.unit})" if shop.clock.unit else "duration"
    columns: dict[str, Any] = {
        "order": pl.Series(shop.order_names)[order],
        "operation": pl.Series(shop.operation_names)[operation],
        "machine": machines[shop.option_machine],
        duration: time_column(shop.option_duration, lengths),
    }
    if shop.release.any() or shop.clock.origin:
        columns["release"] = time_column(shop.release[order], shop.clock)
    if np.isfinite(shop.due).any():
        columns["due"] = time_column(shop.due[order], shop.clock)
    if (shop.weight != 1).any() or shop.rush.any():
        columns["weight"] = time_column(shop.weight[order], lengths)
    if shop.rush.any():
        columns["rush"] = np.where(shop.rush[order], "yes", "no")
    frames = {}
    if shop.changeovers.any():
        columns["family"] = families[shop.family[operation]]
        used = np.unique(shop.family)
        table, source, target = (
            grid.ravel()
            for grid in np.meshgrid(range(len(shop.changeovers)), used, used, indexing="ij")
        )
        frame = pl.DataFrame(
            {
                "from": families[source],
                "to": families[target],
                duration: time_column(shop.changeovers[table, source, target], lengths),
            }
        )
        if len(shop.changeovers) > 1:
            frame = frame.with_columns(machine=machines[table]).filter(
                np.isin(table, shop.option_machine)
            )
        frames["changeovers"] = frame
    if len(periods := shop.closed[np.isin(shop.closed[:, 0], shop.option_machine)]):
        frames["closed"] = pl.DataFrame(
            {
                "machine": machines[periods[:, 0].astype(int)],
                "start": time_column(periods[:, 1], shop.clock),
                "end": time_column(periods[:, 2], shop.clock),
            }
        )
    return {"orders": pl.DataFrame(columns), **frames}
