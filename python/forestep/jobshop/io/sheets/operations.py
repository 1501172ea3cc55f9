"""Lays the routings out as operations: for each order, with its quantity, on each machine."""

from typing import Any, NamedTuple

import numpy as np
import polars as pl

from forestep._core import jobshop as core
from forestep.errors import ForestepError
from forestep.jobshop.io.sheets.cells import distinct
from forestep.jobshop.io.sheets.orders import OrderBook
from forestep.jobshop.io.sheets.resources import Resources, check_options, eligible, read_resources
from forestep.jobshop.io.sheets.routings import Routings, read_routings
from forestep.jobshop.io.sheets.rows import Rows
from forestep.jobshop.model.arrays import Flags, Floats, Indices, first, members, offsets
from forestep.jobshop.model.shop import OUTSIDE
from forestep.tables import Table, name_key
from forestep.time import Timescale


class _Work(NamedTuple):
    """By row of the routings. An operation takes setup + fixed + quantity x run."""

    setup: Floats
    fixed: Floats
    run: Floats
    inside: Flags


class Operations(NamedTuple):
    """The arguments of `Shop` by operation and option, and what else the routings have brought."""

    fields: dict[str, Any]
    machines: Resources
    workers: Resources
    changeovers: pl.DataFrame | None


def _work(steps: Rows, clock: Timescale, has_families: bool) -> _Work:
    roles = ("duration", "run per piece", "pieces per hour", "setup", "outside")
    for table in steps.tables:
        if not any(role in table for role in roles):
            table.require("duration")
        if not any(role in table for role in ("machine", "work centre", "outside")):
            table.require("machine")
    fixed, run, setup, teardown, outside = (
        steps.lengths(role, clock)
        for role in ("duration", "run per piece", "setup", "teardown", "outside")
    )
    if "pieces per hour" in steps:
        rate = steps.numbers("pieces per hour")
        run = np.where(np.isnan(run) & (rate > 0), 3_600 / clock.seconds / rate.clip(1e-9), run)
    base = steps.numbers("base quantity")
    run = run / np.where(base > 0, base, 1)
    placed = steps.filled("machine") | steps.filled("work centre")
    inside = ~((outside > 0) | ((outside == 0) & ~placed))
    blank = np.isnan(fixed) & np.isnan(run) & np.isnan(setup)
    steps.refuse(inside & placed & blank, "the operation has no duration, setup or run per piece")
    steps.refuse(
        (fixed > 0) & (run > 0),
        "the operation has both a duration and a run per piece. Keep one, or pass --columns duration=none",
    )
    setup = np.nan_to_num(setup)
    if "changeover" in steps and not has_families:
        setup += np.nan_to_num(steps.lengths("changeover", clock))
        steps.note("There are no families, so the changeover time is added to every duration.")
    fixed, run = np.nan_to_num(fixed) + np.nan_to_num(teardown), np.nan_to_num(run)
    steps.refuse(
        ~inside & (setup + fixed + run > 0),
        "outside work takes no machine, and so no setup or run time",
    )
    return _Work(setup, np.where(inside, fixed, outside), run, inside)


def _quantities(
    book: OrderBook, routings: Routings, step: Indices, order: Indices, work: _Work
) -> Floats:
    """By operation: the quantity on its own row, or else its order's."""
    steps, rows = book.steps, book.rows
    on_rows = steps.numbers("quantity")
    steps.refuse(
        ~np.isnan(on_rows) & ~steps.filled("order"),
        "a product's routing has no quantity. Name the pieces per run time 'base quantity'",
    )
    quantity = steps.one_each("quantity", on_rows, routings.step_of, "operation")[step]
    given = rows.numbers("quantity")
    known = np.flatnonzero(~np.isnan(given))[::-1]
    of_order = np.full(len(book.names), np.nan)
    of_order[book.order_of[known]] = given[known]
    book.each("quantity", np.where(rows.filled("operation"), np.nan, given))
    quantity = np.where(np.isnan(quantity), of_order[order], quantity)

    def any_row(marked: Flags) -> Flags:
        return np.asarray(np.bincount(routings.step_of, marked)[step] > 0)

    def is_unclear(table: Table) -> bool:
        named = "duration" in table and "total" not in name_key(table.name("duration"))
        return named and "run per piece" not in table

    unclear = any_row(steps.by_table(is_unclear) & steps.filled("duration"))
    if (at := first(unclear & (np.nan_to_num(quantity, nan=1) != 1))) is not None:
        raise rows.error(
            book.row(order[at]),
            "the order has a quantity, but is each duration for one piece or for all? Name that column "
            "'run per piece' or 'total duration'",
        )
    counted = any_row(work.run > 0) & np.isnan(quantity)
    if ("quantity" in rows or "quantity" in steps) and (at := first(counted)) is not None:
        raise rows.error(book.row(order[at]), "the order has no quantity")
    if counted.any():
        rows.note("There is no column of quantities, so each order is one piece.")
    return quantity


def _families(
    book: OrderBook, routings: Routings, step: Indices, order: Indices
) -> tuple[Indices, list[str]]:
    """By operation: its own family, or else its order's."""
    code, names = book.steps.one_name("family", routings.step_of, "operation")
    family = np.where(code >= 0, code, np.nan)
    # A family that an order's own rows name only once holds for all of its operations.
    firsts, sizes = routings.first_step[:-1], np.diff(routings.first_step)
    lowest, highest = (pick.reduceat(family, firsts).repeat(sizes) for pick in (np.fmin, np.fmax))
    own_rows = np.bincount(routings.step_of, book.steps.filled("order")) > 0
    code = np.where((code < 0) & (lowest == highest) & own_rows, lowest, code).astype(int)[step]
    heads = ~book.rows.filled("operation")
    by_order, more = book.rows[heads].one_name("family", book.order_of[heads], "order")
    by_order = np.pad(by_order, (0, len(book.names) - len(by_order)), constant_values=-1)[order]
    code = np.where((code < 0) & (by_order >= 0), len(names) + by_order, code)
    places, names = distinct(pl.Series([*names, *more, *[""] * bool((code < 0).any())]))
    return places[code], names


def _distinct_options(
    steps: Rows, step: Indices, work: _Work, row: Indices, pair: Indices
) -> Indices:
    """One place for each step, machine and worker, in that order. Rows that repeat must agree."""
    _, places, option = np.unique(step.astype(np.int64) * (pair.max() + 1) + pair, True, True)
    twin = row[places][option]
    differs = np.any([times[row] != times[twin] for times in work[:3]], axis=0)
    if (at := first(np.asarray(differs))) is not None:
        cause = (
            f"row {steps.line(twin[at])} gives this operation another duration on the same machine"
        )
        raise steps.error(row[at], cause)
    if repeated := len(steps) - len(np.unique(row[places])):
        steps.note(f"Skipped {repeated:,} repeated rows.")
    return places


def read_operations(
    book: OrderBook, machine_rows: Rows, worker_rows: Rows, clock: Timescale, running: bool
) -> Operations:
    """Every operation of every order, with its options."""
    steps, has_families = book.steps, "family" in book.steps or "family" in book.rows
    routings = read_routings(steps, book.routing_of_step, running)
    sizes = np.diff(routings.first_step)[book.routing]
    if sizes.sum() > core.MAX_OPERATIONS:
        raise ForestepError(f"The shop is past the limit of {core.MAX_OPERATIONS:,} operations.")
    step, order = members(routings.first_step, book.routing)
    work = _work(steps, clock, has_families)
    machines, workers = read_resources(machine_rows, worker_rows, steps, work.inside)
    row, machine, worker = eligible(steps, work.inside, machines, workers)
    pair = machine * (len(workers.names) + 1) + worker + 1
    places = _distinct_options(steps, routings.step_of[row], work, row, pair)
    counts = np.bincount(routings.step_of[row[places]])
    check_options(counts[step].sum())
    option, operation = members(offsets(counts), step)
    row, machine, worker = (values[places][option] for values in (row, machine, worker))
    quantity = _quantities(book, routings, step, order, work)
    speed = machines.efficiency[machine] * np.append(workers.efficiency, 1)[worker]
    total = (
        work.setup[row]
        + work.fixed[row]
        + np.nan_to_num(quantity, nan=1)[operation] * work.run[row]
    )

    def each(role: str, values: Floats, default: float = 0) -> Floats:
        return np.nan_to_num(
            steps.one_each(role, values, routings.step_of, "operation"), nan=default
        )[step]

    each("outside", work.inside.astype(float))
    fields = {
        "machines": len(machines.names),
        "machine_names": machines.names,
        "outside": [name == OUTSIDE for name in machines.names],
        "worker_names": workers.names,
        "first_operation": offsets(sizes),
        "operation_names": [routings.names[own] for own in step.tolist()],
        "first_option": offsets(counts[step]),
        "option_machine": machine,
        "option_worker": worker,
        "option_duration": total / speed,
        "option_setup": work.setup[row] / speed,
        "quantity": quantity,
        "wait": sum(each(role, steps.lengths(role, clock)) for role in ("wait", "transport")),
        "earliest": each("earliest", steps.moments("earliest", clock)).clip(0),
        "may_pause": each("may pause", steps.flags("may pause"), 1) > 0,
    }
    if routings.after is not None:
        by_step = offsets(np.bincount(routings.after[:, 0], minlength=len(routings.names)))
        arcs, later = members(by_step, step)
        fields["after"] = np.column_stack([later, later + routings.after[arcs, 1] - step[later]])
    changeovers = None
    if has_families:
        fields["family"], fields["family_names"] = _families(book, routings, step, order)
    if has_families and "changeover" in steps:
        target = fields["family"][operation]
        group = np.unique(
            target.astype(np.int64) * len(machines.names) + machine, return_inverse=True
        )[1]
        times = steps[row].one_each(
            "changeover", steps.lengths("changeover", clock)[row], group, "family and machine"
        )
        listed = {
            "machine": machine,
            "source": -1,
            "target": target,
            "time": np.nan_to_num(times)[group],
        }
        changeovers = pl.DataFrame(listed)
    return Operations(fields, machines, workers, changeovers)
