"""Tables whose rows name operations: pins, and progress from the floor."""

import numpy as np

from forestep.jobshop.io.sheets.cells import BLANK, UNKNOWN, Names, distinct
from forestep.jobshop.io.sheets.columns import CANCELLED, DONE
from forestep.jobshop.io.sheets.resources import Resources
from forestep.jobshop.io.sheets.rows import Rows
from forestep.jobshop.model.arrays import Flags, Floats, Indices, Ints, first
from forestep.jobshop.model.feedback import Feedback
from forestep.jobshop.model.shop import OUTSIDE, Shop


def find_operations(rows: Rows, shop: Shop) -> Indices:
    """The operation that each row names, or -1 where the shop has none such."""
    order = Names(shop.order_names).places(rows.text("order", required=True))
    codes, labels = distinct(rows.text("operation", required=True))
    bounds, known, found = shop.first_operation.tolist(), dict[tuple[str, ...], Names](), {}
    for own in np.unique(order[order >= 0]).tolist():
        steps = shop.operation_names[bounds[own] : bounds[own + 1]]
        found[own] = known.get(steps) or known.setdefault(steps, Names(steps))
    places = [
        -1 if own < 0 or (step := found[own].place(labels[code])) < 0 else bounds[own] + step
        for own, code in zip(order.tolist(), codes.tolist(), strict=True)
    ]
    return np.array(places, int)


def missing_operation(rows: Rows, row: int, shop: Shop) -> Exception:
    """The error for a row that names no operation of the shop."""
    order, operation = rows.text("order")[row], rows.text("operation")[row]
    if Names(shop.order_names).place(order) < 0:
        return rows.unknown(row, "order", order, shop.order_names)
    return rows.error(row, f"order {order} has no operation {operation!r}")


def find_resources(rows: Rows, role: str, shop: Shop) -> Ints:
    """Each row's machine or worker, or -1 where it is blank."""
    names = shop.machine_names if role == "machine" else shop.worker_names
    found = Names(names).places(rows.text(role))
    if (row := first(found == UNKNOWN)) is not None:
        raise rows.unknown(row, role, rows.text(role)[row], names)
    return found


def new_names(rows: Rows, role: str, known: tuple[str, ...]) -> list[str]:
    """The machines or workers that the rows name and that are not known."""
    cells = rows.text(role)
    return distinct(cells.filter(Names(known).places(cells) == UNKNOWN))[1]


def _known(rows: Rows, shop: Shop, strict: bool) -> tuple[Rows, Indices]:
    operation = find_operations(rows, shop)
    if (row := first(operation < 0)) is not None:
        if strict:
            raise missing_operation(rows, row, shop)
        name = f"operation {rows.text('operation')[row]} of order {rows.text('order')[row]}"
        rows.note(
            f"Not used: {(operation < 0).sum():,} rows of work that the shop no longer has, such as {name}.",
            row,
        )
    return rows[operation >= 0], operation[operation >= 0]


def with_pins(shop: Shop, rows: Rows, running: bool) -> Shop:
    """The shop in which pinned operations keep only their machine or worker, and have their start."""
    rows, operation = _known(rows, shop, strict=not running)
    kept, start = np.ones(len(shop.option_machine), bool), rows.moments("start", shop.clock)
    rows.refuse(
        np.isnan(start) & ~rows.filled("machine") & ~rows.filled("worker"),
        "a pin needs a machine, a worker or a start",
    )
    rows.refuse((start < 0) & (not running), "the start is before the plan begins")

    def by_operation(role: str, values: Floats) -> Floats:
        each = rows.one_each(role, values, operation, "operation")
        return np.pad(each, (0, shop.operations - len(each)), constant_values=np.nan)

    for role, offered in (("machine", shop.option_machine), ("worker", shop.option_worker)):
        named = find_resources(rows, role, shop)
        pinned = by_operation(role, np.where(named == BLANK, np.nan, named))[shop.operation_of]
        kept &= np.isnan(pinned) | (pinned == offered)
        if (row := first(np.bincount(shop.operation_of, kept)[operation] == 0)) is not None:
            raise rows.error(
                row, f"{shop.label(operation[row])} cannot use the {role} {rows.text(role)[row]}"
            )
    return shop.with_options(
        kept, pinned_start=by_operation("start", np.where(start < 0, np.nan, start))
    )


def _latest(rows: Rows, operation: Indices, start: Floats, end: Floats) -> Flags:
    """Where an operation has several reports, the last one holds."""
    order = np.lexsort(
        (np.arange(len(rows)), np.nan_to_num(np.fmax(start, end), nan=np.inf), operation)
    )
    latest = np.zeros(len(rows), bool)
    latest[order[np.diff(operation[order], append=-1) != 0]] = True
    if (row := first(~latest)) is not None:
        rows.refuse(
            ~latest & rows.filled("quantity done"),
            "the operation has several rows with a quantity done. Give its total on one row",
        )
        rows.note("Where an operation has several rows, the last one holds.", row)
    return latest


def _reported_machines(rows: Rows, operation: Indices, shop: Shop, machines: Resources) -> Ints:
    """Each row's machine. An ERP often confirms by work centre, which leaves the machine open."""
    names = rows.text("machine")
    found = Names(shop.machine_names).places(names)
    for row in np.flatnonzero(found == UNKNOWN).tolist():
        if not (centre := machines.find(names[row])):
            raise rows.unknown(row, "machine", names[row], shop.machine_names)
        if len(centre) == 1:
            found[row] = centre[0]
        elif shop.options(operation[row]).keys() <= set(centre):
            found[row] = BLANK
            rows.note("Work that is reported by its work centre stays on its planned machine.", row)
        else:
            raise rows.error(row, f"{names[row]} is a work centre. Name the machine that was used")
    return found


def with_feedback(shop: Shop, rows: Rows, machines: Resources, workers: Resources) -> Shop:
    """The shop with its progress. Where no table lists machines or workers, it may name new ones."""
    if not any(role in rows for role in ("start", "end", "remaining", "quantity done", "status")):
        rows.require("start", "end")
    rows, operation = _known(rows, shop, strict=False)
    clock = shop.clock
    shop = shop.with_resources(
        [] if machines.is_listed else new_names(rows, "machine", (*shop.machine_names, OUTSIDE)),
        [] if workers.is_listed else new_names(rows, "worker", shop.worker_names),
    )
    start, end = rows.moments("start", clock), rows.moments("end", clock)
    rows.refuse(end < start, "the operation ends before it starts")
    done, quantity = rows.numbers("quantity done"), shop.quantity[operation]
    rows.refuse(
        (done > 0) & np.isnan(quantity), "a quantity is done, but the order has no quantity"
    )
    with np.errstate(divide="ignore", invalid="ignore"):
        share_left = np.where(
            done > 0, (1 - done / quantity).clip(0), np.where(done == 0, 1, np.nan)
        )
    rows.refuse(rows.has_status(CANCELLED), "cancel work by removing it from the orders")
    share_left[rows.has_status(DONE)] = 0
    if (row := first(np.isfinite(end) & (share_left > 0) & (share_left < 1))) is not None:
        rows.note(
            "Where an operation has ended short of its quantity, the rest is planned, unless its status is 'done'.",
            row,
        )
    columns = {
        "reported": (np.ones(len(rows), bool), False),
        "machine": (_reported_machines(rows, operation, shop, machines), -1),
        "worker": (find_resources(rows, "worker", shop), -1),
        "start": (start, np.nan),
        "end": (end, np.nan),
        "remaining": (rows.lengths("remaining", clock), np.nan),
        "share_left": (share_left, np.nan),
    }
    latest, arrays = _latest(rows, operation, start, end), {}
    for name, (values, blank) in columns.items():
        arrays[name] = np.full(shop.operations, blank, values.dtype)
        arrays[name][operation[latest]] = values[latest]
    # Earlier rows on the same machine tell when the work first began.
    same = columns["machine"][0] == arrays["machine"][operation]
    np.fmin.at(arrays["start"], operation[same], start[same])
    return shop.replace(feedback=Feedback(**arrays))
