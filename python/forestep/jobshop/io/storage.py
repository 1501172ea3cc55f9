"""Reading and writing shops and plans."""

from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

from forestep.errors import ForestepError, unknown
from forestep.files import StrPath, check_outputs, write_bytes
from forestep.jobshop.checker import require_valid
from forestep.jobshop.io import fjsplib
from forestep.jobshop.model.plan import Plan
from forestep.jobshop.model.shop import Objective, Shop
from forestep.time.timescale import SECONDS, Timescale, Unit

if TYPE_CHECKING:
    import polars as pl

    from forestep.tables import ReadOptions


def read_shop(
    source: Any,
    *,
    changeovers: Any = None,
    closed: Any = None,
    down: Sequence[str] = (),
    start: str | datetime | None = None,
    plan_start: datetime | None = None,
    unit: Unit | None = None,
    objective: Objective | None = None,
    options: "ReadOptions | None" = None,
) -> Shop:
    """Read an FJSPLIB file or an order table. Any table may be a path or a frame.

    Parameters
    ----------
    changeovers, closed
        Tables of changeover times and closed periods. A workbook may hold them as sheets.
    down
        More closed periods, each as "MACHINE=START..END".
    start
        The date-time at which the plan begins. By default it is the earliest release.
    plan_start
        Stands in for `start` when a saved plan of date-times is to be read against the shop.
    unit
        What durations count, where their header does not say.
    """
    from forestep.tables import ReadOptions

    options = options or ReadOptions()
    if unit is not None and unit not in SECONDS:
        raise ForestepError(unknown("unit", unit, SECONDS))
    text = fjsplib.text_of(source, options.encoding)
    tabled = text is None or closed is not None or bool(down)
    if tabled or start is not None:  # FJSPLIB alone needs no polars, which is slow to import.
        from forestep.jobshop.io.sheets import shops
    origin = plan_start if start is None else shops.read_start(start, options)
    clock = Timescale(origin, unit, borrowed=start is None and plan_start is not None)
    if text is None:
        shop = shops.read_order_table(source, changeovers, clock, options)
    elif changeovers is not None:
        raise ForestepError("Changeovers need an order table with a family column, not FJSPLIB.")
    else:
        shop = fjsplib.parse_fjsplib(text, Path(source).name)
        shop.clock = clock
    shop.clock.moment(0)
    if tabled:
        shop = shops.add_closed(shop, source, closed, down, options)
    if objective == "tardiness" and shop.objective != objective:
        raise ForestepError(f"{shop.name} has no due times, so it has no tardiness to minimise.")
    return shop if objective in (None, shop.objective) else shop.replace(objective=objective)


def write_shop(shop: Shop, path: StrPath) -> dict[str, Path]:
    """Save a shop as FJSPLIB (.fjs) or as tables, and return the files by what they hold.

    Changeovers and closed periods go beside NAME.csv, as NAME.changeovers.csv and NAME.closed.csv.
    """
    from forestep.jobshop.io.sheets.frames import shop_frames
    from forestep.tables import write_table

    path, frames = Path(path), shop_frames(shop)
    if shop.ready.any() or (shop.initial_family >= 0).any():
        raise ForestepError("A file has no place for machines' ready times and initial families.")
    if path.suffix.lower() in fjsplib.SUFFIXES:
        if lost := [*frames["orders"].columns[4:], *list(frames)[1:]]:
            raise ForestepError(
                f"Cannot write {path}: FJSPLIB has no place for {', '.join(lost)}. Use .csv."
            )
        write_bytes(path, fjsplib.format_fjsplib(shop).encode())
        return {"orders": path}
    paths = {kind: path.with_suffix(f".{kind}{path.suffix}") for kind in frames} | {"orders": path}
    check_outputs(paths.values())
    for kind, frame in frames.items():
        write_table(frame, paths[kind])
    return paths


def read_plan(source: Any, shop: Shop, options: "ReadOptions | None" = None) -> Plan:
    """Read a plan of all of a shop's operations. `check_plan` tells whether it is valid."""
    from forestep.jobshop.io.sheets import plans
    from forestep.tables import ReadOptions

    return plans.read_all_rows(plans.plan_table(source, options or ReadOptions()), shop)[0]


def write_plan(plan: Plan, path: StrPath) -> None:
    """Save a plan as .csv, .tsv, .parquet or .json, once it has passed the checker."""
    from forestep.jobshop.io.sheets import plans

    plans.write_plan(require_valid(plan), path)


def plan_frame(plan: Plan) -> "pl.DataFrame":
    """A plan as a polars frame of order, operation, machine, start and end."""
    from forestep.jobshop.io.sheets import plans

    return plans.plan_frame(plan)
