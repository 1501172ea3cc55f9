"""`forestep check-plan`."""

from pathlib import Path
from typing import Any

from forestep.cli.common import flags, outputs
from forestep.cli.jobshop.plan_output import print_plan
from forestep.cli.jobshop.shop_flags import ShopFlags
from forestep.errors import ForestepError
from forestep.jobshop import check_plan
from forestep.jobshop.io.sheets.plans import read_all_rows

_MOST_FAULTS = 30


def command(
    shop: Path,
    plan: Path,
    /,
    *,
    report: flags.Report = None,
    json: flags.Json = False,
    reading: ShopFlags = ShopFlags(),
) -> dict[str, Any]:
    """Verify a plan against its shop. An invalid plan exits with status 2 and lists its faults.

    Parameters
    ----------
    shop
        An FJSPLIB file or an order table.
    plan
        A table of order, operation, machine, start and end, or a JSON plan.
    """
    outputs.check([plan, *reading.inputs(shop)], report=report)
    loaded, table = reading.load_with_plan(shop, plan)
    given, where = read_all_rows(table, loaded)
    if faults := check_plan(given):
        lines = [f"{where(fault.operation)}: {fault.message}." for fault in faults[:_MOST_FAULTS]]
        more = [f"and {len(faults) - _MOST_FAULTS:,} more"] * (len(faults) > _MOST_FAULTS)
        raise ForestepError("\n".join(["The plan is not valid.", *lines, *more]))
    if not json:
        print("The plan is valid.")
        print_plan(given)
    outputs.finish(given, report, subtitle=f"Read from {plan.name}")
    return {"valid": True, **given.summary()}
