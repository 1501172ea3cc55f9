"""What the tables say of each order as a whole, and which routing it follows."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from forestep.errors import ForestepError, unknown
from forestep.jobshop.io.sheets.cells import (
    UNKNOWN,
    Names,
    at_midnight,
    bare_dates,
    distinct,
    hides_bare_dates,
    listed,
    seconds_of_day,
)
from forestep.jobshop.io.sheets.columns import CANCELLED, DONE
from forestep.jobshop.io.sheets.finding import ShopTables
from forestep.jobshop.io.sheets.rows import Rows
from forestep.jobshop.model import graph
from forestep.jobshop.model.arrays import Flags, Floats, Indices, first
from forestep.jobshop.model.shop import RUSH_WEIGHT
from forestep.tables import Table
from forestep.time import Timescale


@dataclass(frozen=True)
class OrderBook:
    """The open orders, and the rows of the routings that they follow."""

    rows: Rows
    order_of: Indices
    """By row of `rows`."""
    names: list[str]
    products: list[str]
    gone: list[str]
    """The orders that are done or cancelled."""
    steps: Rows
    routing_of_step: Indices
    """By row of `steps`."""
    routing: Indices
    """By order."""

    def each(self, role: str, values: Floats) -> Floats:
        """A column's value for each order, or NaN."""
        return self.rows.one_each(role, values, self.order_of, "order")

    def row(self, order: int) -> int:
        """An order's first row."""
        return int((self.order_of == order).argmax())


def _is_open(rows: Rows) -> Flags:
    if "status" not in rows:
        return np.ones(len(rows), bool)
    status, over = rows.text("status"), rows.has_status([*DONE, *CANCELLED])
    if (row := first(over)) is not None:
        rows.note(f"Left out {over.sum():,} rows whose status is {status[row]!r} or the like.", row)
    held = status.str.contains(r"(?i)hold|blocked|gesperrt").fill_null(False).to_numpy()
    rows.refuse(
        held, "the work is on hold, but not until when. Remove it, or change its status and release"
    )
    return np.asarray(~over)


def _open_orders(tables: ShopTables, cancel: Sequence[str]) -> tuple[Rows, list[str]]:
    rows = tables.rows("orders")
    order, names = distinct(rows.text("order", required=True))
    kept, index = _is_open(rows), Names(names)
    for name in cancel:
        if index.place(name) < 0:
            raise ForestepError(f"Cannot cancel: {unknown('order', name, names)}")
        kept &= order != index.place(name)
    if not kept.any():
        raise ForestepError(f"{tables.name}: every order is done or cancelled.")
    return rows[kept], [names[code] for code in np.setdiff1d(order, order[kept])]


def read_order_book(tables: ShopTables, cancel: Sequence[str]) -> OrderBook:
    """An order follows its own rows of operations where it has any, and else its product's."""
    rows, gone = _open_orders(tables, cancel)
    rows.refuse_unsupported()
    order_of, names = distinct(rows.text("order"))
    heads = np.flatnonzero(~rows.filled("operation"))
    if len(twice := np.delete(heads, np.unique(order_of[heads], return_index=True)[1])):
        rows.note(
            f"Order {names[order_of[twice[0]]]} has several rows, and is planned once.", twice[0]
        )
    product, products = rows.one_name("product", order_of, "order")
    detailed = [table for table in tables.tables["orders"] if "operation" in table]
    if not (detailed or tables.tables["routings"]):
        if "product" in rows and "machine" not in rows:
            raise ForestepError(
                f"{tables.name}: the orders name products, so the shop needs a table of routings too. "
                "Pass the folder or workbook that holds both."
            )
        rows.require("order", "operation", "machine", "duration")
    for table in tables.tables["routings"]:
        table.require("order" if "order" in table else "product", "operation")
    steps = Rows([*detailed, *tables.tables["routings"]])
    steps = steps[_is_open(steps)]
    if tables.tables["routings"]:  # An order of a product has a row, but no operation on it.
        steps = steps[steps.filled("operation") | ~steps.by_table(lambda table: table in detailed)]
    owner = Names(names).places(steps.text("order"))
    own = np.isin(np.arange(len(names)), owner)
    shared = np.where(owner == -1, Names(products).places(steps.text("product")), -1)
    steps.refuse((owner == -1) & ~steps.filled("product"), "the product is missing")
    strays = (owner == UNKNOWN) & (Names(gone).places(steps.text("order")) < 0)
    if (row := first(strays)) is not None:
        steps.note(f"Not used: {strays.sum():,} rows of orders that the shop does not have.", row)
    # Routings are numbered by order, and those of products after them.
    wanted = np.where(own, np.arange(len(names)), np.where(product >= 0, len(names) + product, -1))
    given = np.where(owner >= 0, owner, np.where(shared >= 0, len(names) + shared, -2))
    if (order := first(~np.isin(wanted, given))) is not None:
        row = int((order_of == order).argmax())
        if product[order] < 0:
            raise rows.error(row, f"order {names[order]} has neither a product nor operations")
        known = steps.text("product").drop_nulls().unique().to_list()
        cause = unknown("product", products[product[order]], known)
        raise rows.error(row, f"order {names[order]} has no routing. {cause}")
    numbers, routing = np.unique(wanted, return_inverse=True)
    used = np.isin(given, numbers)
    steps[used].refuse_unsupported()
    named = [products[code] if code >= 0 else "" for code in product.tolist()] if products else []
    return OrderBook(
        rows, order_of, names, named, gone, steps[used], numbers.searchsorted(given[used]), routing
    )


def _due_times(book: OrderBook, role: str, clock: Timescale) -> Floats:
    def whole_day(table: Table) -> Flags:
        stamps = table.times(role)
        midnight = at_midnight(stamps)
        all_dates = (midnight | np.isnat(stamps.local)).all()  # Exports give a date the time 00:00.
        days = midnight if all_dates or hides_bare_dates(table, role) else bare_dates(table, role)
        days = days & ~(seconds_of_day(table, role) > 0)
        if days.any():
            table.note(
                f"A {'due date' if role == 'due' else role} with no time of day is the end of that day."
            )
        return days

    return np.nan_to_num(book.each(role, book.rows.ends(role, clock, whole_day)), nan=np.inf)


def _needs(book: OrderBook, running: bool) -> list[tuple[int, int]]:
    cell_of, cells = book.rows.one_name("needs", book.order_of, "order")
    if not cells:
        return []
    names, gone, needs = Names(book.names), Names(book.gone), {}
    for order in np.flatnonzero(cell_of >= 0).tolist():
        cell = cells[cell_of[order]]
        for name in [cell] if names.place(cell) >= 0 else listed(cell.replace(",", ";")):
            if names.place(name) >= 0:
                needs[order, names.place(name)] = True
            elif running or gone.place(name) >= 0:
                text = f"Order {book.names[order]} needs {name}, which is no longer open, and does not wait for it."
                book.rows.note(text, book.row(order))
            else:
                raise book.rows.unknown(book.row(order), "needed order", name, book.names)
    if ring := graph.cycle(needs):
        text = " needs ".join(book.names[order] for order in ring)
        raise book.rows.error(book.row(ring[0]), f"the orders form a cycle: {text}")
    return list(needs)


def order_fields(book: OrderBook, clock: Timescale, running: bool) -> dict[str, Any]:
    """The arguments of `Shop` that go by order."""
    rows = book.rows
    weight, rush = (
        book.each("weight", rows.numbers("weight")),
        book.each("rush", rows.flags("rush")) > 0,
    )
    if (order := first(rush & np.isnan(weight))) is not None:
        rows.note(f"A rush order with no weight has the weight {RUSH_WEIGHT:g}.", book.row(order))
    deadline = _due_times(book, "deadline", clock)
    return {
        "order_names": book.names,
        "product_names": book.products,
        "release": np.nan_to_num(book.each("release", rows.moments("release", clock))).clip(0),
        "due": _due_times(book, "due", clock) if "due" in rows else deadline,
        "deadline": deadline,
        "rush": rush,
        "weight": np.where(np.isnan(weight), np.where(rush, RUSH_WEIGHT, 1), weight),
        "needs": _needs(book, running),
    }
