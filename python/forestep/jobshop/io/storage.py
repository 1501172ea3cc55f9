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
from forestep.jobshop.solve.past import as_recorded
from forestep.jobshop.solve.scheduler import time_now
from forestep.time import When
from forestep.time.timescale import SECONDS, Timescale, Unit

if TYPE_CHECKING:
    import polars as pl

    from forestep.jobshop.io.sheets.columns import Kind
    from forestep.tables import ReadOptions


def with_objective(shop: Shop, objective: Objective | None) -> Shop:
    """The shop with the objective that the user has asked for, if any."""
    if objective == "tardiness" and shop.objective != objective:
        raise ForestepError(f"{shop.name} has no due times, so it has no tardiness to minimise.")
    return shop if objective in (None, shop.objective) else shop.replace(objective=objective)


def read_shop(
    source: Any,
    *,
    changeovers: Any = None,
    closed: Any = None,
    progress: Any = None,
    add: Sequence[Any] = (),
    cancel: Sequence[str] = (),
    down: Sequence[str] = (),
    overtime: Sequence[str] = (),
    start: str | datetime | None = None,
    plan_start: datetime | None = None,
    running: bool = False,
    unit: Unit | None = None,
    objective: Objective | None = None,
    options: "ReadOptions | None" = None,
) -> Shop:
    """Read a folder or workbook of tables, one order table, or an FJSPLIB or OR-Library file.

    Any single table may be a path or a frame.

    Parameters
    ----------
    changeovers, closed
        Tables of changeover times and closed periods, beside those that the source holds.
    progress
        What the floor has reported, in place of the source's own table.
    add, cancel
        More tables of orders, and the names of orders to leave out.
    down, overtime
        More closed periods, each as "MACHINE=START..END", and open ones, as "CALENDAR=START..END".
    start
        The date-time at which the plan begins. By default it is the earliest release.
    plan_start
        Stands in for `start` when a saved plan of date-times is to be read against the shop.
    running
        Whether `needs`, `after` and pins may name work that is done and has left the tables. With
        progress, they always may.
    unit
        What durations count, where their header does not say.
    """
    from forestep.tables import ReadOptions

    options = options or ReadOptions()
    if unit is not None and unit not in SECONDS:
        raise ForestepError(unknown("unit", unit, SECONDS))
    text = fjsplib.text_of(source, options.encoding)
    given: dict[Kind, Any] = {"changeovers": changeovers, "closed": closed, "progress": progress}
    given = {kind: table for kind, table in given.items() if table is not None}
    if text is not None and (changeovers is not None or add or cancel):
        raise ForestepError(
            "Changeovers, and added or cancelled orders, need an order table, not FJSPLIB or OR-Library text."
        )
    shop = None if text is None else fjsplib.parse_text(text, Path(source).name)
    if shop and not (given or down or overtime or start or plan_start):
        shop.clock = Timescale(None, unit)  # Text alone needs no polars, which is slow to import.
        return with_objective(shop, objective)

    from forestep.jobshop.io.sheets import cells, shops
    from forestep.jobshop.io.sheets.finding import ShopTables

    origin = plan_start if start is None else shops.read_start(start, options)
    clock, tables = (
        Timescale(origin, unit, borrowed=start is None and origin is not None),
        ShopTables(options),
    )
    if shop is None:
        tables.add_shop(source)
    if progress is not None and tables.tables.pop("progress", []):
        tables.remarks.append("Not used: the shop's own table of progress, as another was given.")
    for kind, table in [*given.items(), *(("orders", more) for more in _several(add))]:
        tables.add(kind, table)
    tables.tables["closed"] += [
        cells.typed_period("--down", own, "machine", options) for own in _several(down)
    ]
    tables.tables["overtime"] += [
        cells.typed_period("--overtime", own, "calendar", options) for own in _several(overtime)
    ]
    if shop is None:
        shop = shops.assemble(tables, clock, _several(cancel), running)
    else:
        shop = shops.with_tables(shop.replace(clock=clock), tables)
    shop.clock.moment(0)
    return with_objective(shop, objective)


def _several(given: Any) -> Sequence[Any]:
    return given if isinstance(given, list | tuple) else [given]


def write_frames(frames: "dict[Kind, pl.DataFrame]", path: StrPath) -> dict[str, Path]:
    """Save a shop's tables: as one workbook, in a folder, or with the others beside NAME.csv."""
    from forestep.jobshop.io.workbook import write_sheets
    from forestep.tables import write_table

    path = Path(path)
    if path.suffix.lower() == ".xlsx":
        write_sheets({str(kind): frame for kind, frame in frames.items()}, path)
        return {"orders": path}
    if not path.suffix:
        if path.is_dir() and any(path.iterdir()):
            raise ForestepError(f"Cannot write {path}: the folder is not empty.")
        check_outputs([] if path.is_dir() else [path])
        path.mkdir(exist_ok=True)
        paths = {kind: path / f"{kind}.csv" for kind in frames}
    elif lost := [kind for kind in frames if kind not in ("orders", "changeovers", "closed")]:
        raise ForestepError(
            f"Cannot write {path}: it has no place for {', '.join(lost)}. Name a .xlsx file or a folder."
        )
    else:
        paths = {kind: path.with_suffix(f".{kind}{path.suffix}") for kind in frames} | {
            "orders": path
        }
    check_outputs(paths.values())
    for kind, frame in frames.items():
        write_table(frame, paths[kind])
    return {str(kind): own for kind, own in paths.items()} if path.suffix else {"orders": path}


def write_shop(shop: Shop, path: StrPath) -> dict[str, Path]:
    """Save a shop as FJSPLIB (.fjs), a workbook, a folder or a table, and return the files by kind.

    Changeovers and closed periods go beside NAME.csv, as NAME.changeovers.csv and NAME.closed.csv.
    Routings and shifts are written out, as operations and closed periods.
    """
    from forestep.jobshop.io.sheets.frames import shop_frames

    path, frames = Path(path), shop_frames(shop)
    if shop.ready.any() or shop.worker_ready.any() or shop.feedback:
        raise ForestepError("A shop that has ready times or progress cannot be written.")
    if path.suffix.lower() not in fjsplib.SUFFIXES:
        return write_frames(frames, path)
    if lost := [*frames["orders"].columns[4:], *list(frames)[1:]]:
        raise ForestepError(
            f"Cannot write {path}: FJSPLIB has no place for {', '.join(lost)}. Use .csv."
        )
    write_bytes(path, fjsplib.format_fjsplib(shop).encode())
    return {"orders": path}


def read_plan(
    source: Any,
    shop: Shop,
    options: "ReadOptions | None" = None,
    *,
    now: float | When | None = None,
) -> Plan:
    """Read a plan of all of a shop's operations. `check_plan` tells whether it is valid.

    For a replan give its `now`: what came before is then history, to which the rules do not apply.
    """
    from forestep.jobshop.io.sheets import plans

    rows = plans.read_whole_plan(plans.plan_table(source, options), shop)[0]
    return rows.plan(history=as_recorded(rows, None if now is None else time_now(now, shop)))


def check_plan_path(path: StrPath) -> None:
    """Refuse, before any work is done, a suffix under which no plan can be saved."""
    if Path(path).suffix.lower() not in (".csv", ".tsv", ".txt", ".parquet", ".json", ".xlsx", ""):
        raise ForestepError(
            f"Cannot write {path}: a plan is saved as .csv, .tsv, .parquet, .json or .xlsx."
        )


def write_plan(plan: Plan, path: StrPath) -> None:
    """Save a plan that passes the checker as .csv, .tsv, .parquet or .json, or as .xlsx for the floor."""
    from forestep.jobshop.io.sheets import plans
    from forestep.tables import write_table

    check_plan_path(path)
    require_valid(plan)
    if plans.has_suffix(path, ".xlsx"):
        from forestep.jobshop.io.floor_lists import write_floor_workbook

        write_floor_workbook(plan, path)
    elif plans.has_suffix(path, ".json"):
        plans.write_json(plan, path)
    else:
        write_table(plans.plan_frame(plan), path)


def plan_frame(plan: Plan) -> "pl.DataFrame":
    """A plan as a polars frame of order, operation, machine, start and end, and perhaps worker."""
    from forestep.jobshop.io.sheets import plans

    return plans.plan_frame(plan)
