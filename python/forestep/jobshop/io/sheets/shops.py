"""A whole shop from its tables."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime

import numpy as np
import polars as pl

from forestep.errors import ForestepError
from forestep.jobshop.io.sheets import cells, changeovers, floor
from forestep.jobshop.io.sheets.calendars import read_calendars
from forestep.jobshop.io.sheets.closed import read_closed, with_closed
from forestep.jobshop.io.sheets.finding import ShopTables
from forestep.jobshop.io.sheets.operations import Operations, read_operations
from forestep.jobshop.io.sheets.orders import order_fields, read_order_book
from forestep.jobshop.io.sheets.resources import Resources
from forestep.jobshop.io.sheets.rows import Rows
from forestep.jobshop.model.shop import Shop
from forestep.tables import ReadOptions, name_key
from forestep.time import Timescale
from forestep.time.timescale import Unit


def read_start(start: str | datetime, options: ReadOptions, name: str = "--start") -> datetime:
    """The date-time that was typed as an option."""
    if isinstance(start, datetime) and start.tzinfo and not options.timezone:
        return start
    table = cells.typed(name, options, start=[str(start)])
    if not cells.holds_dates(table, "start"):
        raise ForestepError(f"{name} must be a date-time, such as 2025-03-03 06:00, not {start!r}.")
    return cells.earliest(table, "start")


def read_moment(name: str, text: str, clock: Timescale, options: ReadOptions) -> float:
    """The point in time that was typed as the option `name`."""
    table = cells.typed(name, options, time=[text])
    if clock.origin and cells.written_seconds(table, "time") is not None:
        raise ForestepError(f"{name} {text}: give the date too.")
    return float(cells.moments(table, "time", clock)[0])


def unit_of(tables: ShopTables) -> Unit | None:
    """That of the operations' main column of times."""
    steps = [*tables.tables["routings"], *tables.tables["orders"]]
    for role in ("duration", "run per piece", "setup", "outside"):
        for table in (table for table in steps if role in table and table.kind(role) != "empty"):
            written = cells.written_seconds(table, role) is not None
            return cells.column_unit(table, role) or ("minutes" if written else None)
    return "minutes" if any("pieces per hour" in table for table in steps) else None


def _clock(tables: ShopTables, given: Timescale) -> Timescale:
    for table in tables.tables["orders"]:
        # Alone, "earliest start" is the order's; beside a release, it is the operation's.
        name = name_key(table.name("earliest")) if "earliest" in table else ""
        is_release = name.startswith("earlieststart") or (name and "operation" not in table)
        if is_release and "release" not in table:
            table.assign("release", table.position("earliest"))
    origin = given.origin
    if origin is None or given.borrowed:
        columns = [(table, "release") for table in tables.tables["orders"] if origin is None]
        firsts = [cells.earliest(*column) for column in columns if cells.holds_dates(*column)]
        firsts += [origin] if origin else []
        reports = [
            (table, role) for table in tables.tables["progress"] for role in ("start", "end")
        ]
        firsts += [cells.earliest(*column) for column in reports if cells.holds_dates(*column)]
        zones = [first.tzinfo for first in firsts if first.tzinfo]
        origin = min(
            (
                first.replace(tzinfo=first.tzinfo or zones[0]) if zones else first
                for first in firsts
            ),
            default=None,
        )
    return replace(given, origin=origin, unit=given.unit or unit_of(tables))


def _set_up(tables: ShopTables, read: Operations, clock: Timescale) -> None:
    """Adds the changeover times, and the family that each machine is set up for."""
    fields, machines = read.fields, read.machines
    if "family_names" not in fields:
        if tables.tables["changeovers"]:
            (tables.tables["routings"] or tables.tables["orders"])[0].require("family")
        return
    codes, families = cells.distinct(
        pl.Series([*fields["family_names"], *filter(None, machines.family)])
    )
    fields["family_names"], fields["initial_family"] = families, np.full(fields["machines"], -1)
    set_up = [place for place, family in enumerate(machines.family) if family]
    fields["initial_family"][set_up] = codes[len(codes) - len(set_up) :]
    listed = [] if read.changeovers is None else [read.changeovers]
    listed += [
        changeovers.read_changeovers(table, families, machines, clock)
        for table in tables.tables["changeovers"]
    ]
    fields["changeovers"] = np.zeros((0, len(families), len(families)))
    if listed:
        rows = pl.concat(listed, how="vertical_relaxed")
        fields["changeovers"] = changeovers.changeover_tables(
            rows, len(families), fields["machines"]
        )


def _complete(
    shop: Shop, tables: ShopTables, machines: Resources, workers: Resources, running: bool
) -> Shop:
    if len(pins := tables.rows("pins")):
        shop = floor.with_pins(shop, pins, running)
    calendars = read_calendars(tables, machines, workers, shop.clock)
    shop = with_closed(
        shop, read_closed(tables.rows("closed"), machines, workers, shop.clock), calendars
    )
    if len(progress := tables.rows("progress")):
        shop = floor.with_feedback(shop, progress, machines, workers)
    shop.notes = tuple(tables.notes())
    return shop


def assemble(
    tables: ShopTables, clock: Timescale, cancel: Sequence[str] = (), running: bool = False
) -> Shop:
    """The shop of these tables. One that is `running` may still name work that has left them."""
    running = running or bool(tables.tables["progress"])
    book = read_order_book(tables, cancel)
    clock = _clock(tables, clock)
    read = read_operations(book, tables.rows("machines"), tables.rows("workers"), clock, running)
    _set_up(tables, read, clock)
    shop = Shop(**order_fields(book, clock, running), **read.fields, clock=clock, name=tables.name)
    return _complete(shop, tables, read.machines, read.workers, running or bool(book.gone))


def with_tables(shop: Shop, tables: ShopTables) -> Shop:
    """A shop from a text format, with closed periods and progress."""
    machines = Resources(Rows([]), "machine", "work centre", shop.machine_names)
    return _complete(shop, tables, machines, Resources(Rows([]), "worker", "skills", ()), True)
