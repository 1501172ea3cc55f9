"""`forestep check-plan`."""

from pathlib import Path
from typing import Any

from forestep.cli.common import flags, outputs
from forestep.cli.common.console import note
from forestep.cli.jobshop.plan_output import print_plan
from forestep.cli.jobshop.shop_flags import Now, ShopFlags


def command(
    shop: Path,
    plan: Path,
    /,
    *,
    now: Now[str | None] = None,
    report: flags.Report = None,
    json: flags.Json = False,
    reading: ShopFlags = ShopFlags(),
) -> dict[str, Any]:
    """Verify a plan against its shop. An invalid plan exits with status 2 and lists its faults.

    Parameters
    ----------
    shop
        The shop, as for `schedule`.
    plan
        A table of order, operation, machine, start, end and perhaps worker, or a JSON plan.
    """
    outputs.check([plan, *reading.inputs(shop)], report=report)
    given = reading.load_valid_plan(shop, plan, now)
    note(*given.notes)
    if not json:
        print("The plan is valid.")
        print_plan(given)
    outputs.finish(given, report, subtitle=f"Read from {plan.name}")
    return {"valid": True, **given.summary()}
