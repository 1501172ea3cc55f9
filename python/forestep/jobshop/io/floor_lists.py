"""The workbook for the floor: the plan, the late orders, and a list per machine and per worker."""

import numpy as np
import polars as pl

from forestep.files import StrPath
from forestep.jobshop.answers.delays import Explainer
from forestep.jobshop.answers.load import bottlenecks
from forestep.jobshop.io.sheets.frames import due_column, length_name, name_column, time_column
from forestep.jobshop.io.sheets.plans import PLAN_SHEET, plan_frame
from forestep.jobshop.io.workbook import sheet_name, write_sheets
from forestep.jobshop.model.arrays import Floats, Indices
from forestep.jobshop.model.plan import Plan
from forestep.jobshop.model.shop import Shop

_MOST_SHEETS = 250
_MOST_REASONS = 100


def _lengths(times: Floats) -> pl.Series:
    """Rounded for reading, and blank for none."""
    return time_column(np.where(times > 0, times.round(2), np.nan))


def _dues(times: Floats, shop: Shop) -> pl.Series:
    column = due_column(times, shop.clock)
    if column.dtype == pl.String and (column.str.len_chars() == len("2027-03-29")).all():
        return column.str.to_date()
    return column


def _filled(frame: pl.DataFrame) -> pl.DataFrame:
    """Without the columns that say nothing."""
    return frame.select(
        column for column in frame if column.null_count() < len(frame) or frame.is_empty()
    )


def _products(shop: Shop, orders: Indices) -> pl.Series:
    return name_column(
        shop.product_names, orders if shop.product_names else np.full(len(orders), -1)
    )


def _orders(plan: Plan) -> pl.DataFrame:
    shop, clock, orders = plan.shop, plan.shop.clock, np.arange(plan.shop.orders)
    frame = {
        "order": pl.Series(shop.order_names),
        "product": _products(shop, orders),
        "quantity": time_column(shop.quantity[shop.first_operation[1:] - 1]),
        "start": time_column(np.minimum.reduceat(plan.start, shop.first_operation[:-1]), clock),
        "end": time_column(plan.completion, clock),
        "due": _dues(shop.due, shop),
        "deadline": _dues(shop.deadline, shop),
        length_name("late by", clock): _lengths(plan.lateness),
        "weight": time_column(shop.weight),
        "rush": name_column(["yes"], shop.rush - np.int64(1)),
        "misses deadline": name_column(
            ["yes"], np.isin(orders, plan.missed_deadlines) - np.int64(1)
        ),
    }
    return _filled(pl.DataFrame(frame))


def _late_orders(plan: Plan, orders: pl.DataFrame) -> pl.DataFrame:
    late = np.append(plan.late_orders, np.setdiff1d(plan.missed_deadlines, plan.late_orders))
    explainer = Explainer(plan)
    reasons = [
        explainer.explain(order).reason() if at < _MOST_REASONS else None
        for at, order in enumerate(late.tolist())
    ]
    return orders[late].with_columns(why=pl.Series(reasons, dtype=pl.String))


def _load(plan: Plan) -> pl.DataFrame:
    found, clock = bottlenecks(plan), plan.shop.clock
    times = {
        "work": "work",
        "changeovers": "changeover",
        "open": "open",
        "work waits": "waiting",
        "late orders wait": "late_waiting",
    }
    return pl.DataFrame(
        {
            "name": [own.name for own in found],
            "kind": ["worker" if own.is_worker else "machine" for own in found],
            "load (%)": [round(100 * own.load, 1) for own in found],
            "operations": [own.operations for own in found],
            **{
                length_name(title, clock): [round(getattr(own, name), 2) for own in found]
                for title, name in times.items()
            },
        }
    )


def _work(plan: Plan) -> pl.DataFrame:
    """A row for each operation that is not done, in the order of their starts."""
    shop, clock, order = plan.shop, plan.shop.clock, plan.shop.order_of
    option = shop.chosen(plan.machine, plan.worker)
    has_families = shop.changeovers.any()
    frame = {
        "start": time_column(plan.start, clock),
        "end": time_column(plan.end, clock),
        "order": name_column(shop.order_names, order),
        "operation": pl.Series(shop.operation_names),
        "product": _products(shop, order),
        "quantity": time_column(shop.quantity),
        length_name("setup", clock): _lengths(np.where(option >= 0, shop.option_setup[option], 0)),
        "family": name_column(shop.family_names, np.where(has_families, shop.family, -1)).replace(
            "", None
        ),
        length_name("changeover", clock): _lengths(plan.changeover),
        "changeover from": time_column(
            np.where(plan.changeover > 0, plan.changeover_start(), np.nan), clock
        ),
        "machine": name_column(shop.machine_names, plan.machine),
        "worker": name_column(shop.worker_names, plan.worker),
        "due": _dues(shop.due, shop)[order],
        "note": name_column(
            ["running", "rush", "late"],
            np.select([plan.started, shop.rush[order], plan.lateness[order] > 0], [0, 1, 2], -1),
        ),
    }
    turn = np.lexsort((plan.end, plan.start))
    return _filled(pl.DataFrame(frame)[turn[~plan.history.done[turn]] if plan.history else turn])


def write_floor_workbook(plan: Plan, path: StrPath) -> None:
    """Its first sheet is the plan itself, which `reschedule` and `check-plan` read back."""
    shop, orders, work = plan.shop, _orders(plan), _work(plan)
    sheets = {
        PLAN_SHEET: plan_frame(plan),
        "Late orders": _late_orders(plan, orders),
        "Orders": orders,
        "Load": _load(plan),
    }
    for role, names in (("machine", shop.machine_names), ("worker", shop.worker_names)):
        if role not in work.columns:
            continue
        lists = work.drop_nulls(role).partition_by(role, as_dict=True)
        own = {name: lists[name,] for name in names if (name,) in lists}
        if len(own) > _MOST_SHEETS:
            sheets[sheet_name(f"By {role}", sheets)] = pl.concat(own.values())
            continue
        for name, rows in own.items():
            title = sheet_name(name, sheets)
            sheets[title] = _filled(rows.drop(role) if title == name else rows)
    write_sheets(sheets, path)
