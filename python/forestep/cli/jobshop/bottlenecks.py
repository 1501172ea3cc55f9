"""`forestep bottlenecks`."""

from pathlib import Path
from typing import Any

from forestep.cli.common import flags
from forestep.cli.common.console import print_table
from forestep.cli.jobshop.shop_flags import Now, ShopFlags
from forestep.jobshop import bottlenecks

_LISTED = 20


def command(
    shop: Path,
    /,
    *,
    plan: Path,
    now: Now[str | None] = None,
    json: flags.Json = False,
    reading: ShopFlags = ShopFlags(),
) -> dict[str, Any]:
    """List machines and workers by their load, with how long work waits for each.

    Parameters
    ----------
    shop
        The shop that the plan was made for.
    plan
        The saved plan.
    """
    given = reading.load_valid_plan(shop, plan, now)
    found, length = bottlenecks(given), given.shop.clock.hours_text
    if not (json or found):
        print("The shop has no machines.")
    elif not json:
        rows = [
            (
                own.name + " (worker)" * own.is_worker,
                f"{own.load:.0%}",
                *map(length, (own.work, own.changeover, own.open, own.waiting, own.late_waiting)),
            )
            for own in found[:_LISTED]
        ]
        print_table(
            ("Name", "Load", "Work", "Changeovers", "Open", "Work waits", "Late orders wait"), rows
        )
        print(f"and {len(found) - _LISTED:,} more\n" * (len(found) > _LISTED))
        print(f"{found[0].name} has the highest load.")
        if (queue := max(found, key=lambda own: own.waiting)).waiting:
            print(f"Work waits longest for {queue.name}.")
        if (worst := max(found, key=lambda own: own.late_waiting)).late_waiting:
            print(f"Late orders wait longest for {worst.name}.")
    return {"unit": given.shop.clock.unit, "loads": [own._asdict() for own in found]}
