"""The report of a plan: its figures, its chart, its orders, and what a replan has moved."""

import numpy as np

from forestep.jobshop import Plan, Replan
from forestep.report.common.page import Page, first_of
from forestep.report.jobshop.gantt import by_machine, by_order

_MOST_ROWS = 2_000


def _tiles(plan: Plan, replan: Replan | None) -> list[tuple[str, str, str]]:
    shop, unit = plan.shop, plan.shop.clock.unit or ""
    below = {
        "makespan": f"until {shop.clock.text(plan.makespan)}" if shop.clock.origin else unit,
        "tardiness": unit,
    }
    if plan.optimal or plan.bound:
        below[shop.objective] = (
            "proven to be the least" if plan.optimal else f"lower bound {plan.bound:,.6g}"
        )
    tiles = [("Makespan", f"{plan.makespan:,.8g}", below["makespan"])]
    if shop.has_due_times:
        turned = f"{len(replan.turned_late):,} turned late" if replan else f"of {shop.orders:,}"
        tiles += [
            ("Weighted tardiness", f"{plan.tardiness:,.8g}", below["tardiness"]),
            ("Late orders", f"{len(plan.late_orders):,}", turned),
        ]
    if shop.rush.any():
        tiles.append(
            (
                "Rush orders",
                f"{shop.rush.sum():,}",
                f"{(plan.lateness[shop.rush] > 0).sum():,} late",
            )
        )
    if replan:
        tiles.append(
            ("Operations moved", f"{len(replan.moved):,}", f"{replan.started.sum():,} had started")
        )
    return [*tiles, ("Operations", f"{shop.operations:,}", f"on {shop.machines:,} machines")]


def plan_page(result: Plan | Replan, subtitle: str = "") -> Page:
    """The report of a plan, or of a replan with its now line and its moves."""
    plan, replan = (result.plan, result) if isinstance(result, Replan) else (result, None)
    shop, when = plan.shop, plan.shop.clock.text
    started, now = (
        (replan.started, replan.now) if replan else (np.zeros(shop.operations, bool), None)
    )
    completion, lateness = plan.completion, plan.lateness
    orders = np.lexsort((completion, ~shop.rush, -shop.weight * lateness))
    page = Page(f"Plan of {shop.name}", subtitle, [*shop.notes, *plan.notes])
    page.figures(_tiles(plan, replan))
    page.views(
        "Gantt chart", [by_machine(plan, started, now), by_order(plan, orders, started, now)]
    )

    marks = {"rush": np.flatnonzero(shop.rush)} | (
        {"new": replan.new_orders, "turned late": replan.turned_late} if replan else {}
    )
    marked = {mark: set(members.tolist()) for mark, members in marks.items()}
    page.table(
        "Orders",
        ("Order", "", "Release", "Due", "Ends", "Late by", "Weight"),
        [
            (
                shop.order_names[order],
                ", ".join(mark for mark, members in marked.items() if order in members),
                when(shop.release[order]),
                when(shop.due[order]) if np.isfinite(shop.due[order]) else "",
                when(completion[order]),
                f"{lateness[order]:,.8g}" if lateness[order] else "",
                f"{shop.weight[order]:g}",
            )
            for order in orders[:_MOST_ROWS].tolist()
        ],
        caption=f"The costliest delays come first. {first_of(_MOST_ROWS, shop.orders)}",
        left=2,
    )
    if replan and (moves := replan.moves()):
        rows = [(*move[:4], when(move.old_start), when(move.start)) for move in moves[:_MOST_ROWS]]
        header = ("Order", "Operation", "From", "To", "Old start", "New start")
        page.table("What moved", header, rows, caption=first_of(_MOST_ROWS, len(moves)), left=4)
    return page
