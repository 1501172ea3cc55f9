"""`forestep promise`."""

from pathlib import Path
from typing import Any

from forestep import registry
from forestep.cli.common import flags, outputs
from forestep.cli.common.console import note
from forestep.cli.jobshop.plan_output import check_outputs, print_moves, replan_summary, save
from forestep.cli.jobshop.shop_flags import Now, ShopFlags
from forestep.errors import ForestepError
from forestep.jobshop import promise
from forestep.jobshop.io.sheets.cells import typed
from forestep.params import parse_assignments
from forestep.tables import ReadOptions


def command(
    shop: Path,
    /,
    *,
    plan: Path,
    now: Now[str],
    product: str | None = None,
    quantity: float | None = None,
    order: str = "enquiry",
    out: flags.PlanOut = None,
    agent: flags.Agent = "search",
    params: flags.Params = (),
    seconds: flags.Seconds = None,
    seed: flags.Seed = 0,
    workers: flags.Workers = None,
    report: flags.Report = None,
    json: flags.Json = False,
    reading: ShopFlags = ShopFlags(),
) -> dict[str, Any]:
    """Find when new orders can end, without making any other order late, or later than it is.

    The new orders are those that the plan lacks: in the shop's tables, in --add, or as --product.

    Parameters
    ----------
    shop
        The shop as it is now.
    plan
        The saved plan.
    product
        Ask for one order of this product.
    quantity
        That order's quantity.
    order
        That order's name.
    """
    if (product is None) != (quantity is None):
        raise ForestepError("Give --product and --quantity together.")
    check_outputs([agent, *params, plan, *reading.inputs(shop)], out, report)
    scheduler = registry.create("scheduler", agent, **parse_assignments(params))
    cells = {"order": [order], "product": [product or ""], "quantity": [f"{quantity or 0:.15g}"]}
    asked = [typed("--product", ReadOptions(decimal="."), **cells)] if product else []
    table = reading.plan_table(plan)
    loaded = reading.load_with_plans(shop, [table], now, asked)
    found = promise(
        loaded,
        table,
        reading.moment(now, loaded) or 0.0,
        scheduler,
        seconds=seconds,
        seed=seed,
        workers=workers,
    )
    result = found.replan
    note(*result.notes)
    save(result.plan, out)
    if not json:
        print(found)
        print(
            f"No other order is made late or later for it. {len(result.moved):,} of {result.waiting.sum():,} waiting operations move."
        )
        print_moves(result.moves(), loaded.clock)
    outputs.finish(result, report, out, subtitle=str(found))
    return {"promised": found.ends, **replan_summary(result)}
