"""`forestep reschedule`."""

import time
from pathlib import Path
from typing import Any

from forestep import registry
from forestep.cli.common import flags, outputs
from forestep.cli.common.console import note, progress_bar
from forestep.cli.jobshop.plan_output import check_outputs, print_replan, replan_summary, save
from forestep.cli.jobshop.shop_flags import Now, ShopFlags
from forestep.errors import ForestepError
from forestep.jobshop import Shop, reschedule
from forestep.params import parse_assignments
from forestep.time import SECOND, parse_length


def frozen_span(text: str | None, shop: Shop) -> float:
    """The length that was typed as --freeze, in the shop's unit."""
    if text is not None and (length := parse_length(text)) is not None:
        return length / SECOND / shop.clock.seconds
    try:
        return float(text or 0)
    except ValueError:
        raise ForestepError(f"--freeze takes a length such as 4h or 1d, not {text!r}.") from None


def command(
    shop: Path,
    /,
    *,
    plan: Path,
    now: Now[str],
    out: flags.PlanOut = None,
    agent: flags.Agent = "search",
    params: flags.Params = (),
    seconds: flags.Seconds = None,
    change_cost: float | None = None,
    freeze: str | None = None,
    seed: flags.Seed = 0,
    workers: flags.Workers = None,
    report: flags.Report = None,
    json: flags.Json = False,
    reading: ShopFlags = ShopFlags(),
) -> dict[str, Any]:
    """Replan a running shop after feedback, new orders or a breakdown. The past stays, and little moves.

    Parameters
    ----------
    shop
        The shop as it is now, with new orders and without cancelled ones.
    plan
        The saved plan.
    change_cost
        How much of the objective it is worth to leave one operation in its place. By default that is
        a small share of the objective. At 0, few moves only decide between equal plans.
    freeze
        What is to start within this time, such as 4h, keeps its machine, its worker and its turn.
    """
    check_outputs([agent, *params, plan, *reading.inputs(shop)], out, report)
    scheduler = registry.create("scheduler", agent, **parse_assignments(params))
    table = reading.plan_table(plan)
    loaded = reading.load_with_plans(shop, [table], now)
    began = time.monotonic()
    with progress_bar("Replanning") as progress:
        result = reschedule(
            loaded,
            table,
            reading.moment(now, loaded) or 0.0,
            scheduler,
            seconds=seconds,
            change_cost=change_cost,
            freeze=frozen_span(freeze, loaded),
            seed=seed,
            workers=workers,
            progress=progress,
        )
    spent = time.monotonic() - began
    note(*result.notes)
    save(result.plan, out)
    if not json:
        print_replan(result, [(f"Seconds of {agent}", f"{spent:.2f}")])
    outputs.finish(result, report, out, subtitle=f"Replanned by {agent} in {spent:.2f} s")
    return {**replan_summary(result), "agent": agent, "seconds": spent}
