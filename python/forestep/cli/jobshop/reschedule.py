"""`forestep reschedule`."""

import time
from pathlib import Path
from typing import Any

from forestep import registry
from forestep.cli.common import flags, outputs
from forestep.cli.common.console import print_table, progress_bar
from forestep.cli.jobshop.plan_output import LISTED, check_outputs, print_plan, print_rest, save
from forestep.cli.jobshop.shop_flags import ShopFlags
from forestep.jobshop import Replan, reschedule
from forestep.jobshop.io.sheets.shops import read_moment
from forestep.params import parse_assignments


def _print(result: Replan, agent: str, spent: float) -> None:
    shop, moves = result.plan.shop, result.moves()
    counts = [
        ("New orders", len(result.new_orders)),
        ("Started operations, kept", int(result.started.sum())),
        ("Operations moved", len(moves)),
        ("  to another machine", sum(move.old_machine != move.machine for move in moves)),
    ]
    print_plan(
        result.plan,
        [
            *((name, f"{count:,}") for name, count in counts),
            (f"Seconds of {agent}", f"{spent:.2f}"),
        ],
    )
    if len(result.turned_late):
        print("\nTurned late:", ", ".join(shop.order_names[order] for order in result.turned_late))
    if moves:
        print()
        when = shop.clock.text
        print_table(
            ("Moved order", "Operation", "From", "To", "Old start", "New start"),
            [(*move[:4], when(move.old_start), when(move.start)) for move in moves[:LISTED]],
            left=4,
        )
        print_rest(len(moves))


def command(
    shop: Path,
    /,
    *,
    plan: Path,
    now: str,
    out: flags.PlanOut = None,
    agent: flags.Agent = "search",
    params: flags.Params = (),
    seconds: flags.Seconds = None,
    change_cost: float = 0.0,
    seed: flags.Seed = 0,
    workers: flags.Workers = None,
    report: flags.Report = None,
    json: flags.Json = False,
    reading: ShopFlags = ShopFlags(),
) -> dict[str, Any]:
    """Replan a running shop after new orders or a breakdown. Work that has started stays.

    Parameters
    ----------
    shop
        The shop as it is now, with the old and the new orders.
    plan
        The running plan.
    now
        The time now: a number, or a date-time where the shop has them.
    change_cost
        How much of the objective it is worth to leave one operation where it is. At 0 the
        objective comes first, and few moves decide between equal plans.
    """
    check_outputs([agent, *params, plan, *reading.inputs(shop)], out, report)
    scheduler = registry.create("scheduler", agent, **parse_assignments(params))
    loaded, table = reading.load_with_plan(shop, plan, now)
    moment_now = read_moment("--now", now, loaded.clock, reading.options())
    began = time.monotonic()
    with progress_bar("Replanning") as progress:
        result = reschedule(
            loaded,
            table,
            moment_now,
            scheduler,
            seconds=seconds,
            change_cost=change_cost,
            seed=seed,
            workers=workers,
            progress=progress,
        )
    spent = time.monotonic() - began
    save(result.plan, out)
    if not json:
        _print(result, agent, spent)
    outputs.finish(result, report, out, subtitle=f"Replanned by {agent} in {spent:.2f} s")
    when = loaded.clock.moment
    return {
        **result.plan.summary(),
        "agent": agent,
        "seconds": spent,
        "now": when(result.now),
        "started": int(result.started.sum()),
        "new_orders": [loaded.order_names[order] for order in result.new_orders],
        "turned_late": [loaded.order_names[order] for order in result.turned_late],
        "moved": [
            move._asdict() | {"old_start": when(move.old_start), "start": when(move.start)}
            for move in result.moves()
        ],
    }
