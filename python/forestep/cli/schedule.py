"""`forestep schedule`."""

import time
from pathlib import Path
from typing import Any

from forestep import registry
from forestep.cli.console import Json, Params, Report, progress_bar
from forestep.cli.shop_input import (
    Agent,
    Online,
    PlanOut,
    Seconds,
    Seed,
    ShopFlags,
    Workers,
    named_files,
    print_plan,
    save,
)
from forestep.jobshop import schedule
from forestep.params import parse_assignments


def command(
    shop: Path | None = None,
    /,
    *,
    agent: Agent = "search",
    params: Params = (),
    seconds: Seconds = None,
    online: Online = False,
    out: PlanOut = None,
    report: Report = None,
    seed: Seed = 0,
    workers: Workers = None,
    json: Json = False,
    flags: ShopFlags = ShopFlags(),
) -> dict[str, Any] | None:
    """Plan a flexible job shop. The search takes a second unless told; Ctrl-C keeps its best plan.

    Parameters
    ----------
    shop
        An FJSPLIB file, or a table with a row per operation and eligible machine: order, operation,
        machine, duration, and optionally release, due, weight, rush and family.
    """
    values = parse_assignments(params)
    flags.check_outputs(out, report, [shop, *named_files(agent, values)])
    scheduler = registry.create("scheduler", agent, **values)
    loaded = flags.load(shop)
    began = time.monotonic()
    with progress_bar("Planning") as progress:
        plan = schedule(
            loaded,
            scheduler,
            seconds=seconds,
            online=online,
            seed=seed,
            workers=workers,
            progress=progress,
        )
    spent = time.monotonic() - began
    save(plan, out, report, f"Planned{' online' * online} by {agent} in {spent:.2f} s")
    if json:
        return {**plan.summary(), "agent": agent, "online": online, "seconds": spent}
    print_plan(plan, [(f"Seconds of {agent}", f"{spent:.2f}")])
    return None
