"""`forestep check-plan`."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from forestep.cli.console import Json, Report
from forestep.cli.shop_input import ShopFlags, print_plan, save
from forestep.errors import ForestepError
from forestep.jobshop import check_plan
from forestep.jobshop.sheets.plans import first_moment, plan_table, read_all_rows

_MOST_FAULTS = 30


def command(
    shop: Path,
    plan: Path,
    /,
    *,
    report: Report = None,
    json: Json = False,
    flags: ShopFlags = ShopFlags(),
) -> dict[str, Any] | None:
    """Verify a plan against its shop. An invalid plan exits with status 2 and lists its faults.

    Parameters
    ----------
    shop
        An FJSPLIB file or an order table.
    plan
        A table of order, operation, machine, start and end, or a JSON plan.
    """
    flags.check_outputs(None, report, [shop, plan])
    table = plan_table(plan, replace(flags.options(), columns={}, sheet=None))
    given, where = read_all_rows(table, flags.load(shop, first_moment(table)))
    if faults := check_plan(given):
        lines = [f"{where(fault.operation)}: {fault.message}." for fault in faults[:_MOST_FAULTS]]
        more = [f"and {len(faults) - _MOST_FAULTS:,} more"] * (len(faults) > _MOST_FAULTS)
        raise ForestepError("\n".join(["The plan is not valid.", *lines, *more]))
    save(given, None, report, f"Read from {plan.name}")
    if json:
        return {"valid": True, **given.summary()}
    print("The plan is valid.")
    print_plan(given)
    return None
