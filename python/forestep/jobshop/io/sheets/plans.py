"""Plans as tables and as JSON: `order, operation, machine, start, end`."""

import json
from collections.abc import Callable
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from forestep.errors import ForestepError
from forestep.files import StrPath, write_bytes
from forestep.jobshop.io.sheets.cells import (
    END_WORDS,
    START_WORDS,
    distinct,
    earliest,
    first,
    fold,
    holds_dates,
    look_up,
    moments,
)
from forestep.jobshop.io.sheets.frames import time_column
from forestep.jobshop.io.sheets.orders import NAME_WORDS
from forestep.jobshop.model.plan import Plan
from forestep.jobshop.model.shop import Shop
from forestep.jobshop.solve.running_shop import Running
from forestep.tables import (
    ReadOptions,
    Source,
    Table,
    check_table_path,
    read_table,
    read_text,
    write_table,
)

WORDS = {**NAME_WORDS, "start": START_WORDS, "end": END_WORDS}
_FORMAT, _VERSION = "forestep-plan", 1


def _is_json(source: Source) -> bool:
    return isinstance(source, str | Path) and Path(source).suffix.lower() == ".json"


def plan_frame(plan: Plan) -> pl.DataFrame:
    """A row per operation, order by order."""
    shop = plan.shop
    times = time_column(np.concatenate([plan.start, plan.end]), shop.clock)
    return pl.DataFrame(
        {
            "order": pl.Series(shop.order_names)[shop.order_of],
            "operation": pl.Series(shop.operation_names),
            "machine": pl.Series(shop.machine_names)[plan.machine],
            "start": times[: shop.operations],
            "end": times[shop.operations :],
        }
    )


def check_plan_path(path: StrPath) -> None:
    """Refuse, before any work is done, a suffix under which no plan can be saved."""
    try:
        if not _is_json(Path(path)):
            check_table_path(path)
    except ForestepError:
        raise ForestepError(
            f"Cannot write {path}: a plan is saved as .csv, .tsv, .parquet or .json."
        ) from None


def write_plan(plan: Plan, path: StrPath) -> None:
    """Save a plan in the format of the path's suffix."""
    check_plan_path(path)
    frame = plan_frame(plan)
    if not _is_json(Path(path)):
        write_table(frame, path)
        return
    document = {
        "format": _FORMAT,
        "version": _VERSION,
        **plan.summary(),
        "operations": frame.to_dicts(),
    }
    write_bytes(path, json.dumps(document, indent=1, default=str, ensure_ascii=False).encode())


def _json_rows(path: StrPath) -> pl.DataFrame:
    try:
        document: Any = json.loads(read_text(path))
        if document["format"] != _FORMAT or document["version"] > _VERSION:
            raise ForestepError(f"{path}: this is no plan that this release of forestep can read.")
        return pl.DataFrame(
            {role: [str(row[role]) for row in document["operations"]] for role in WORDS}
        )
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        raise ForestepError(f"{path}: this is not a whole JSON plan ({error!r}).") from None


def plan_table(source: Source, options: ReadOptions) -> Table:
    """The rows of a saved plan."""
    table = read_table(_json_rows(source) if _is_json(source) else source, WORDS, options)
    if _is_json(source):
        table.source = str(source)
    table.require(*WORDS)
    return table


def first_moment(table: Table) -> datetime | None:
    """When a plan of date-times begins."""
    return earliest(table.times("start")) if holds_dates(table, "start") else None


def read_rows(table: Table, shop: Shop) -> tuple[Running, Callable[[int], str]]:
    """What the rows plan, which may be only some of the orders, and where each operation stands."""
    try:
        order = look_up(table, "order", "order", shop.order_names)
        machine = look_up(table, "machine", "machine", shop.machine_names)
    except ForestepError as error:
        raise ForestepError(f"{error} Is this the plan of another shop?") from None
    codes, labels = distinct(table.text("operation", required=True))
    names = zip(shop.order_of.tolist(), map(fold, shop.operation_names), strict=True)
    known, keys = (
        {name: place for place, name in enumerate(names)},
        [fold(label) for label in labels],
    )
    operation = np.array(
        [
            known.get((own, keys[code]), -1)
            for own, code in zip(order.tolist(), codes.tolist(), strict=True)
        ]
    )
    if (row := first(operation < 0)) is not None:
        cause = f"order {shop.order_names[order[row]]} has no operation {labels[codes[row]]!r}"
        raise ForestepError(f"{table.error(row, cause)} Is this the plan of another shop?")
    rows = np.full(shop.operations, -1)
    rows[operation[::-1]] = np.arange(len(table))[::-1]
    if (row := first(rows[operation] != np.arange(len(table)))) is not None:
        raise table.error(
            row,
            f"{shop.label(operation[row])} is already planned in row {table.line(rows[operation[row]])}",
        )
    running = Running(shop)
    running.machine[operation] = machine
    running.start[operation] = moments(table, "start", shop.clock)
    running.end[operation] = moments(table, "end", shop.clock)
    return running, lambda operation: table.where(rows[operation])


def read_all_rows(table: Table, shop: Shop) -> tuple[Plan, Callable[[int], str]]:
    """As `read_rows`, for a plan that must have every operation."""
    running, where = read_rows(table, shop)
    if (missing := running.machine < 0).any():
        raise ForestepError(
            f"{table.source}: {missing.sum():,} operations have no row, such as "
            f"{shop.label(int(missing.argmax()))}. Is the file cut short, or of another shop?"
        )
    return running.plan(), where
