"""`forestep diff-plans`."""

from pathlib import Path
from typing import Any

from forestep.cli.common import flags
from forestep.cli.common.console import note, print_table
from forestep.cli.jobshop.plan_output import LISTED, moves_json, print_list, print_moves
from forestep.cli.jobshop.shop_flags import ShopFlags
from forestep.jobshop import Differences, Plan, Shop, plan_differences
from forestep.jobshop.io.sheets.plans import read_old_plan
from forestep.tables import Table


def _plan(table: Table, shop: Shop) -> Plan:
    """The rows that the shop has. They are not checked, as each plan may have had other calendars."""
    rows = read_old_plan(table, shop)
    if rows.dropped:
        orders = list(dict.fromkeys(order for order, _ in rows.dropped))
        note(
            f"{table.source}: left out {len(rows.dropped):,} rows that the shop does not have, of order {', '.join(orders[:LISTED])}."
        )
    planned = rows.machine >= 0
    return Plan(
        rows.shop.select(planned),
        *(own[planned] for own in (rows.machine, rows.start, rows.end, rows.worker)),
    )


def _print(found: Differences, old: Path, new: Path) -> None:
    clock = found.new.shop.clock
    print_table(("Figure", old.name, new.name, "Change"), found.figures())
    print(
        f"\nOrders that end at another time: {len(found.orders):,}. Operations moved: {len(found.moves):,}."
    )
    lists = {
        "No longer late": found.rescued,
        "Turned late": found.turned_late,
        "New": found.added,
        "Gone": found.removed,
    }
    for title, names in lists.items():
        if names:
            print(f"{title}: {', '.join(names[:30])}{', ...' * (len(names) > 30)}")
    orders = [
        (
            own.order,
            clock.due_text(own.due),
            *map(clock.text, own[2:4]),
            *(clock.length_text(late) if late else "" for late in own[4:]),
        )
        for own in found.orders[:LISTED]
    ]
    print_list(
        ("Order", "Due", "Old end", "New end", "Was late by", "Is late by"),
        orders,
        len(found.orders),
    )
    print_moves(found.moves, clock)


def command(
    shop: Path,
    old: Path,
    new: Path,
    /,
    *,
    json: flags.Json = False,
    reading: ShopFlags = ShopFlags(),
) -> dict[str, Any]:
    """Show what two plans differ in: their figures, the orders' ends, and the operations that moved.

    Parameters
    ----------
    shop
        The shop, with the orders of both plans.
    old
        The plan to compare with.
    new
        The other plan, such as one with overtime.
    """
    tables = [reading.plan_table(path) for path in (old, new)]
    loaded = reading.load_with_plans(shop, tables)
    found = plan_differences(_plan(tables[0], loaded), _plan(tables[1], loaded))
    if not json:
        _print(found, old, new)
    when = loaded.clock.moment
    return {
        "old": found.old.summary(),
        "new": found.new.summary(),
        **{name: getattr(found, name) for name in ("rescued", "turned_late", "added", "removed")},
        "orders": [
            own._asdict()
            | {
                "due": when(own.due) if own.due < float("inf") else None,
                "old_end": when(own.old_end),
                "end": when(own.end),
            }
            for own in found.orders
        ],
        "moved": moves_json(found.moves, loaded.clock),
    }
