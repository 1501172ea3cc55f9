"""The report of a plan: its figures, chart, orders and load, and what a replan has moved."""

from collections.abc import Sequence

import numpy as np

from forestep.jobshop import Load, Plan, Replan, bottlenecks
from forestep.jobshop.answers.delays import Explainer
from forestep.report.common.page import Page, first_of
from forestep.report.jobshop.gantt import MOST_BARS, gantt

_MOST_ROWS = 20_000
_MOST_REASONS = 50


def _tiles(plan: Plan, replan: Replan | None) -> list[tuple[str, str, str]]:
    shop, clock = plan.shop, plan.shop.clock
    below = {
        "makespan": f"until {clock.text(plan.makespan)}" if clock.origin else "",
        "tardiness": "",
    }
    if gain := plan.gain_text():
        below[shop.objective] = f"left to gain: {gain}"
    tiles = [("Makespan", clock.length_text(plan.makespan), below["makespan"])]
    if shop.has_due_times:
        turned = f"{len(replan.turned_late):,} turned late" if replan else f"of {shop.orders:,}"
        tiles += [
            ("Weighted tardiness", clock.length_text(plan.tardiness), below["tardiness"]),
            ("Late orders", f"{len(plan.late_orders):,}", turned),
        ]
    if deadlines := np.isfinite(shop.deadline).sum():
        tiles.append(("Missed deadlines", f"{len(plan.missed_deadlines):,}", f"of {deadlines:,}"))
    if shop.changeovers.any():
        tiles.append(
            (
                "Changeovers",
                f"{np.count_nonzero(plan.changeover):,}",
                clock.hours_text(plan.changeover.sum()),
            )
        )
    if replan:
        return [
            *tiles,
            ("Operations moved", f"{len(replan.moved):,}", f"of {replan.waiting.sum():,} waiting"),
        ]
    return [
        *tiles,
        ("Operations", f"{shop.operations:,}", f"on {(~shop.outside).sum():,} machines"),
    ]


def _add_orders(page: Page, plan: Plan, replan: Replan | None) -> None:
    shop, clock, lateness = plan.shop, plan.shop.clock, plan.lateness
    marks = {"rush": np.flatnonzero(shop.rush), "misses its deadline": plan.missed_deadlines}
    marks |= {"new": replan.new_orders, "turned late": replan.turned_late} if replan else {}
    marked = {mark: set(members.tolist()) for mark, members in marks.items()}
    unit = f" ({clock.unit})" if clock.unit and not clock.origin else ""
    rows = [
        (
            shop.order_names[order],
            shop.product_names[order] if shop.product_names else "",
            ", ".join(mark for mark, members in marked.items() if order in members),
            clock.text(shop.release[order]),
            clock.due_text(shop.due[order]),
            clock.text(plan.completion[order]),
            clock.length_text(lateness[order]) if lateness[order] else "",
            f"{shop.weight[order]:g}",
        )
        for order in np.lexsort((plan.completion, ~shop.rush, -shop.weight * lateness))[
            :_MOST_ROWS
        ].tolist()
    ]
    header = (
        "Order",
        "Product" * bool(shop.product_names),
        "",
        f"Release{unit}",
        f"Due{unit}",
        f"Ends{unit}",
        "Late by",
        "Weight",
    )
    first = "The costliest delays" if lateness.any() else "The soonest ends"
    caption = f"{first} come first. {first_of(_MOST_ROWS, shop.orders)}"
    page.table("Orders", header, rows, caption=caption, left=3)


def _add_load(page: Page, plan: Plan, loads: Sequence[Load]) -> None:
    length = plan.shop.clock.hours_text
    page.table(
        "Load",
        (
            "Machine or worker",
            "Load",
            "Work",
            "Changeovers",
            "Open",
            "Work waits",
            "Late orders wait",
        ),
        [
            (
                own.name,
                f"{own.load:.0%}",
                *map(length, (own.work, own.changeover, own.open, own.waiting, own.late_waiting)),
            )
            for own in loads
        ],
        caption="Load is the share of open time that is used, up to the plan's end. Waits count open time.",
    )


def plan_page(result: Plan | Replan, subtitle: str = "") -> Page:
    """The report of a plan, or of a replan with its now line and its moves."""
    plan, replan = (result.plan, result) if isinstance(result, Replan) else (result, None)
    shop, when, loads, late = plan.shop, plan.shop.clock.text, bottlenecks(plan), plan.late_orders
    explainer = Explainer(plan)
    reasons = {order: explainer.explain(order).reason() for order in late[:_MOST_REASONS].tolist()}
    page = Page(f"Plan of {shop.name}", subtitle, [*result.notes, *shop.notes])
    page.figures(_tiles(plan, replan))
    caption = (
        "Click a bar or search to mark an order's chain. The percentage beside a name is its load."
    )
    if shop.operations > MOST_BARS:
        caption += f" The chart shows {MOST_BARS:,} of {shop.operations:,} operations."
    page.markup(
        "Gantt chart",
        gantt(plan, loads, reasons, replan.moved if replan else np.zeros(0, int)),
        caption,
    )
    lines = [
        f"{shop.order_names[order]}, {shop.clock.length_text(plan.lateness[order])} late. {reasons[order]}"
        for order in late[:10].tolist()
    ]
    page.text("Why orders are late", *lines, *filter(None, [first_of(10, len(late))]))
    _add_orders(page, plan, replan)
    _add_load(page, plan, loads)
    if replan and (moves := replan.moves()):
        rows = [(*move[:4], when(move.old_start), when(move.start)) for move in moves[:_MOST_ROWS]]
        header = ("Order", "Operation", "From", "To", "Old start", "New start")
        caption = f"Each has another machine or worker, or another place in its queue. {first_of(_MOST_ROWS, len(moves))}"
        page.table("What moved", header, rows, caption=caption, left=4)
    return page
