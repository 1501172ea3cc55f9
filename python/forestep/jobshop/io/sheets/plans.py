"""Plans as tables and as JSON: `order, operation, machine, start, end`, and perhaps `worker`."""

import json
from collections.abc import Callable
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from forestep.errors import ForestepError
from forestep.files import StrPath, write_bytes
from forestep.jobshop.io.sheets import floor
from forestep.jobshop.io.sheets.cells import earliest, holds_dates, pair_dates_with_times
from forestep.jobshop.io.sheets.columns import DONE, PLAN_WORDS
from forestep.jobshop.io.sheets.frames import length_name, machine_column, name_column, time_column
from forestep.jobshop.io.sheets.rows import Rows
from forestep.jobshop.model.arrays import Indices, first
from forestep.jobshop.model.plan import Plan
from forestep.jobshop.model.shop import OUTSIDE, Shop
from forestep.jobshop.solve.running_shop import Running
from forestep.tables import ReadOptions, Source, Table, name_key, read_table, read_text, sheet_names

_FORMAT, _VERSION = "forestep-plan", 2
PLAN_SHEET = "Plan"


def has_suffix(source: Source, suffix: str) -> bool:
    """Whether a source is a path that ends so."""
    return isinstance(source, str | Path) and Path(source).suffix.lower() == suffix


def plan_frame(plan: Plan) -> pl.DataFrame:
    """A row per operation, order by order."""
    shop = plan.shop
    times = time_column(np.concatenate([plan.start, plan.end]), shop.clock)
    columns = {
        "order": name_column(shop.order_names, shop.order_of),
        "operation": pl.Series(shop.operation_names),
        "machine": machine_column(shop, plan.machine),
        "start": times[: shop.operations],
        "end": times[shop.operations :],
    }
    if shop.workers:
        columns["worker"] = name_column(shop.worker_names, plan.worker)
    if plan.history and plan.history.from_reports:
        status = np.select([plan.history.done, plan.started], [0, 1], -1)
        columns["status"] = name_column(["done", "running"], status)
    if np.isfinite(remaining := Running.of(plan).remaining_work).any():
        columns[length_name("remaining", shop.clock)] = time_column(remaining)
    return pl.DataFrame(columns)


def write_json(plan: Plan, path: StrPath) -> None:
    """Save a plan with its figures."""
    document = {"format": _FORMAT, "version": _VERSION, **plan.summary()}
    document["operations"] = plan_frame(plan).to_dicts()
    write_bytes(path, json.dumps(document, indent=1, default=str, ensure_ascii=False).encode())


def _json_rows(path: StrPath) -> pl.DataFrame:
    try:
        document: Any = json.loads(read_text(path))
        if document["format"] != _FORMAT or document["version"] > _VERSION:
            raise ForestepError(f"{path}: this is no plan that this release of forestep can read.")
        rows = document["operations"]
        columns = {name: [row[name] for row in rows] for name in rows[0]}
        texts = {
            name: [cell if cell is None else str(cell) for cell in own]
            for name, own in columns.items()
        }
        return pl.DataFrame(texts, dict.fromkeys(texts, pl.String))
    except (ValueError, LookupError, TypeError, RecursionError) as error:
        raise ForestepError(f"{path}: this is not a whole JSON plan ({error!r}).") from None


def plan_table(source: Source, options: ReadOptions | None = None) -> Table:
    """The rows of a saved plan."""
    if isinstance(source, Table):
        return source
    options = options or ReadOptions()
    if has_suffix(source, ".xlsx") and not options.sheet:
        named = [sheet for sheet in sheet_names(source) if name_key(sheet) == name_key(PLAN_SHEET)]
        options = replace(options, sheet=named[0] if named else None)
    table = read_table(
        _json_rows(source) if has_suffix(source, ".json") else source, PLAN_WORDS, options
    )
    if has_suffix(source, ".json"):
        table.source = str(source)
    table.require("order", "operation", "machine", "start", "end")
    return pair_dates_with_times(table)


def first_moment(table: Table) -> datetime | None:
    """When a plan of date-times begins."""
    return earliest(table, "start") if holds_dates(table, "start") else None


def _running(rows: Rows, operation: Indices, shop: Shop) -> Running:
    places = np.full(shop.operations, -1)
    places[operation[::-1]] = np.arange(len(rows))[::-1]
    if (row := first(places[operation] != np.arange(len(rows)))) is not None:
        cause = f"{shop.label(operation[row])} is already planned in row {rows.line(places[operation[row]])}"
        raise rows.error(row, cause)
    machine = floor.find_resources(rows, "machine", shop)
    usual = shop.option_machine[shop.first_option[operation]]
    rows.refuse(
        (machine < 0) & ~shop.outside[usual] & (OUTSIDE not in shop.machine_names),
        "the machine is missing",
    )
    outside = np.where(shop.outside[usual], usual, shop.outside.argmax())
    running = Running(shop)
    running.machine[operation] = np.where(machine < 0, outside, machine)
    running.worker[operation] = floor.find_resources(rows, "worker", shop)
    running.start[operation] = rows.moments("start", shop.clock, required=True)
    running.end[operation] = rows.moments("end", shop.clock, required=True)
    running.remaining_work[operation] = running.work[operation] = rows.lengths(
        "remaining", shop.clock
    )
    running.was_done[operation] = rows.has_status(DONE)
    running.had_begun[operation] = rows.has_status([*DONE, "running"])
    running.from_reports = "status" in rows
    running.shop = shop.until(running.end.max())
    return running


def read_old_plan(table: Table, shop: Shop) -> Running:
    """The plan of an earlier state of the shop, which may have had other work and other machines."""
    rows = Rows([table])
    return _old_plan(rows, floor.find_operations(rows, shop), shop)


def _old_plan(rows: Rows, operation: Indices, shop: Shop) -> Running:
    if (operation < 0).all():
        raise ForestepError(
            f"{floor.missing_operation(rows, 0, shop)} No row fits: is this the plan of another shop?"
        )
    kept = rows[operation >= 0]
    kept.refuse(
        kept.moments("end", shop.clock) < kept.moments("start", shop.clock),
        "the operation ends before it starts",
    )
    gone = [
        floor.new_names(kept, "machine", shop.machine_names),
        floor.new_names(kept, "worker", shop.worker_names),
    ]
    gone[0] += [OUTSIDE] * (
        not kept.filled("machine").all() and OUTSIDE not in (*shop.machine_names, *gone[0])
    )
    running = _running(kept, operation[operation >= 0], shop.with_resources(*gone))
    dropped = rows[operation < 0]
    running.dropped = list(zip(dropped.text("order"), dropped.text("operation"), strict=True))
    return running


def read_whole_plan(table: Table, shop: Shop) -> tuple[Running, Callable[[int], str]]:
    """A plan that must have a row for every operation and no other, and where each row stands."""
    rows = Rows([table])
    operation = floor.find_operations(rows, shop)
    if (row := first(operation < 0)) is not None:
        raise ForestepError(
            f"{floor.missing_operation(rows, row, shop)} Is this the plan of another shop?"
        )
    running = _old_plan(rows, operation, shop)
    if (missing := running.machine < 0).any():
        raise ForestepError(
            f"{table.source}: {missing.sum():,} operations have no row, such as "
            f"{shop.label(int(missing.argmax()))}. Is the file cut short, or of another shop?"
        )
    places = np.argsort(operation)
    return running, lambda operation: table.where(places[operation])
