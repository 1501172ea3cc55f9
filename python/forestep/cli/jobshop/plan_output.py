"""How the scheduling commands show and save a plan."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from forestep.cli.common import outputs
from forestep.cli.common.console import print_table
from forestep.jobshop import Plan, Replan, write_plan
from forestep.jobshop.io.storage import check_plan_path
from forestep.jobshop.solve.running_shop import Move
from forestep.time import Timescale

LISTED = 10


def check_outputs(
    inputs: Iterable[str | Path | None], out: Path | None, report: Path | None
) -> None:
    """Refuse, before the work, what could not be saved."""
    outputs.check(inputs, out, report=report)
    if out:
        check_plan_path(out)


def save(plan: Plan, out: Path | None) -> None:
    """Write a new plan, if that was asked for."""
    if out:
        write_plan(plan, out)


def print_list(
    header: Sequence[str], rows: Sequence[Sequence[object]], count: int, left: int = 1
) -> None:
    """Print the first rows of a list of `count`, if it has any."""
    if rows:
        print()
        print_table(header, rows[:LISTED], left)
    if count > LISTED:
        print(f"and {count - LISTED:,} more")


def print_plan(plan: Plan, extra: Iterable[tuple[str, Any]] = ()) -> None:
    """Print a plan's figures and its latest orders."""
    shop, clock, summary = plan.shop, plan.shop.clock, plan.summary()
    print(f"{shop.name}: {shop.size_text()}\n")
    late, length = plan.late_orders, clock.length_text
    rows = [("Makespan", length(plan.makespan))]
    rows += [("Last end", clock.text(plan.makespan))] if clock.origin else []
    if shop.has_due_times:
        rows += [("Weighted tardiness", length(plan.tardiness)), ("Late orders", f"{len(late):,}")]
    if (shop.deadline < float("inf")).any():
        rows.append(("Missed deadlines", f"{len(plan.missed_deadlines):,}"))
    if shop.changeovers.any():
        rows.append(
            (
                "Changeovers",
                f"{summary['changeovers']:,}, taking {length(summary['changeover_time'])}",
            )
        )
    if gain := plan.gain_text():
        rows.append((f"Left to gain on the {shop.objective}", gain))
    print_table(("Figure", "Value"), [*rows, *extra])
    orders = [
        (
            shop.order_names[order] + " (rush)" * bool(shop.rush[order]),
            clock.due_text(shop.due[order]),
            clock.text(plan.completion[order]),
            length(plan.lateness[order]),
            f"{shop.weight[order]:g}",
        )
        for order in late[:LISTED]
    ]
    print_list(("Late order", "Due", "Ends", "Late by", "Weight"), orders, len(late))


def print_moves(moves: Sequence[Move], clock: Timescale) -> None:
    """Print the soonest moves."""
    rows = [
        (*move[:4], clock.text(move.old_start), clock.text(move.start)) for move in moves[:LISTED]
    ]
    print_list(
        ("Moved order", "Operation", "From", "To", "Old start", "New start"), rows, len(moves), 4
    )


def moves_json(moves: Iterable[Move], clock: Timescale) -> list[dict[str, Any]]:
    """Moves as plain values."""
    when = clock.moment
    return [
        move._asdict() | {"old_start": when(move.old_start), "start": when(move.start)}
        for move in moves
    ]


def print_replan(result: Replan, extra: Iterable[tuple[str, Any]] = ()) -> None:
    """Print a replan's figures, and what it has changed."""
    shop, moves = result.plan.shop, result.moves()
    counts = [
        ("New orders", f"{len(result.new_orders):,}"),
        ("Started operations, kept", f"{result.started.sum():,}"),
        ("Waiting operations moved", f"{len(moves):,} of {result.waiting.sum():,}"),
        ("  to another machine", f"{sum(move.old_machine != move.machine for move in moves):,}"),
        ("Only sooner or later", f"{len(result.retimed):,}"),
    ]
    print_plan(result.plan, [*counts, *extra])
    if len(result.turned_late):
        print("\nTurned late:", ", ".join(shop.order_names[order] for order in result.turned_late))
    print_moves(moves, shop.clock)


def replan_summary(result: Replan) -> dict[str, Any]:
    """A replan as plain values."""
    shop = result.plan.shop
    return {
        **result.plan.summary(),
        "now": shop.clock.moment(result.now),
        "started": int(result.started.sum()),
        "waiting": int(result.waiting.sum()),
        "retimed": len(result.retimed),
        "new_orders": [shop.order_names[order] for order in result.new_orders],
        "turned_late": [shop.order_names[order] for order in result.turned_late],
        "moved": moves_json(result.moves(), shop.clock),
    }
