"""How the scheduling commands show and save a plan."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from forestep.cli.common import outputs
from forestep.cli.common.console import note, print_table
from forestep.jobshop import Plan, Shop, write_plan

LISTED = 10


def check_outputs(
    inputs: Iterable[str | Path | None], out: Path | None, report: Path | None
) -> None:
    """Refuse, before the work, what could not be saved."""
    outputs.check(inputs, out, report=report)
    if out:
        from forestep.jobshop.io.sheets.plans import check_plan_path

        check_plan_path(out)


def save(plan: Plan, out: Path | None) -> None:
    """Write a new plan, if that was asked for."""
    for line in plan.notes:
        note(line)
    if out:
        write_plan(plan, out)


def shop_size(shop: Shop) -> str:
    """How large a shop is, in words."""
    return f"{shop.orders:,} orders, {shop.operations:,} operations, {shop.machines:,} machines"


def print_plan(plan: Plan, extra: Iterable[tuple[str, Any]] = ()) -> None:
    """Print a plan's figures and its latest orders."""
    shop, when = plan.shop, plan.shop.clock.text
    print(f"{shop.name}: {shop_size(shop)}\n")
    late = plan.late_orders
    unit = f" {shop.clock.unit}" if shop.clock.unit else ""
    rows = [("Makespan", f"{plan.makespan:,.10g}{unit}")]
    rows += [("Last end", when(plan.makespan))] if shop.clock.origin else []
    if shop.has_due_times:
        rows += [
            ("Weighted tardiness", f"{plan.tardiness:,.10g}{unit}"),
            ("Late orders", f"{len(late):,}"),
        ]
    if plan.optimal or plan.bound:
        rows.append(
            (
                f"Lower bound on the {shop.objective}",
                "reached" if plan.optimal else f"{plan.bound:,.6g}",
            )
        )
    print_table(("Figure", "Value"), [*rows, *extra])
    if len(late):
        print()
        print_table(
            ("Late order", "Due", "Ends", "Late by", "Weight"),
            [
                (
                    shop.order_names[order] + " (rush)" * bool(shop.rush[order]),
                    when(shop.due[order]),
                    when(plan.completion[order]),
                    f"{plan.lateness[order]:,.8g}",
                    f"{shop.weight[order]:g}",
                )
                for order in late[:LISTED]
            ],
        )
        print_rest(len(late))


def print_rest(count: int) -> None:
    """Say how much of a list was not printed."""
    if count > LISTED:
        print(f"and {count - LISTED:,} more")
