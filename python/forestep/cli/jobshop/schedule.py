"""`forestep schedule`."""

import time
from pathlib import Path
from typing import Any

from forestep import registry
from forestep.cli.common import flags, outputs
from forestep.cli.common.console import note, progress_bar
from forestep.cli.jobshop.plan_output import check_outputs, print_plan, save
from forestep.cli.jobshop.shop_flags import Now, ShopFlags
from forestep.jobshop import schedule
from forestep.params import parse_assignments


def command(
    shop: Path | None = None,
    /,
    *,
    agent: flags.Agent = "search",
    params: flags.Params = (),
    seconds: flags.Seconds = None,
    online: flags.Online = False,
    now: Now[str | None] = None,
    out: flags.PlanOut = None,
    seed: flags.Seed = 0,
    workers: flags.Workers = None,
    report: flags.Report = None,
    json: flags.Json = False,
    reading: ShopFlags = ShopFlags(),
) -> dict[str, Any]:
    """Plan a shop.

    The search takes a second unless told; Ctrl-C keeps its best plan.

    Parameters
    ----------
    shop
        A folder or workbook of tables (orders, routings, machines, workers, shifts, holidays), one
        table with a row per operation and machine, or an FJSPLIB or OR-Library file. `forestep
        example-shop` writes one to start from. Without any, a synthetic sample is used.
    """
    check_outputs([agent, *params, *reading.inputs(shop)], out, report)
    scheduler = registry.create("scheduler", agent, **parse_assignments(params))
    loaded = reading.load_with_plans(shop, [], now) if shop and now else reading.load(shop)
    began = time.monotonic()
    with progress_bar("Planning") as progress:
        plan = schedule(
            loaded,
            scheduler,
            seconds=seconds,
            online=online,
            now=reading.moment(now, loaded),
            seed=seed,
            workers=workers,
            progress=progress,
        )
    spent = time.monotonic() - began
    note(*plan.notes)
    save(plan, out)
    if not json:
        print_plan(plan, [(f"Seconds of {agent}", f"{spent:.2f}")])
    how = f"Planned{' online' * online} by {agent} in {spent:.2f} s"
    outputs.finish(plan, report, out, subtitle=how)
    return {**plan.summary(), "agent": agent, "online": online, "seconds": spent}
