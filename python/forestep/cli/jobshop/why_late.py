"""`forestep why-late`."""

from pathlib import Path
from typing import Any

from forestep.cli.common import flags
from forestep.cli.common.console import print_table
from forestep.cli.jobshop.plan_output import LISTED
from forestep.cli.jobshop.shop_flags import Now, ShopFlags
from forestep.jobshop import Explainer, Explanation


def _plain(found: Explanation) -> dict[str, Any]:
    when = found.clock.moment
    return {
        "order": found.order,
        "due": when(found.due) if found.due < float("inf") else None,
        "ends": when(found.ends),
        "lateness": found.lateness,
        "soonest": when(found.soonest),
        "totals": [
            {"cause": cause, "resource": who, "length": time} for cause, who, time in found.totals()
        ],
        "delays": [
            own._asdict() | {"start": when(own.start), "end": when(own.end)} for own in found.delays
        ],
    }


def _print_delays(found: Explanation) -> None:
    clock = found.clock
    print()
    print_table(
        ("Order", "Operation", "Time went to", "Of", "Behind", "From", "Length"),
        [(*own[:5], clock.text(own.start), clock.length_text(own.length)) for own in found.delays],
        left=6,
    )
    print()
    totals = [(cause, who, clock.length_text(time)) for cause, who, time in found.totals()]
    print_table(("In all", "Of", "Length"), totals, left=2)


def command(
    shop: Path,
    /,
    *orders: str,
    plan: Path,
    now: Now[str | None] = None,
    json: flags.Json = False,
    reading: ShopFlags = ShopFlags(),
) -> dict[str, Any]:
    """Explain why orders are late: for each wait, the machine, worker, calendar or order behind it.

    Parameters
    ----------
    shop
        The shop that the plan was made for.
    orders
        The orders to explain step by step. Without any, the costliest late ones are summed up.
    plan
        The saved plan.
    """
    given = reading.load_valid_plan(shop, plan, now)
    late, explainer = given.late_orders.tolist(), Explainer(given)
    found = [explainer.why_late(name) for name in orders] or [
        explainer.explain(at) for at in late[: None if json else LISTED]
    ]
    if json:
        return {"unit": given.shop.clock.unit, "orders": [_plain(own) for own in found]}
    for place, own in enumerate(found):
        print("\n" * bool(place), own, sep="")
        if orders:
            _print_delays(own)
    if not orders:
        more = f"{len(late) - LISTED:,} more orders are late. " * (len(late) > LISTED)
        print(f"\n{more}Name an order to see each of its waits." if late else "No order is late.")
    return {}
