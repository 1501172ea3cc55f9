"""A shop and its times as frames, ready to be written."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from forestep.jobshop.io.sheets.columns import Kind
from forestep.jobshop.model import graph
from forestep.jobshop.model.arrays import Floats, Indices
from forestep.jobshop.model.shop import Shop
from forestep.time import Timescale

_NUMBERS = Timescale()


def time_column(times: Floats, clock: Timescale = _NUMBERS) -> pl.Series:
    """Times as users read them: date-times, whole numbers, or numbers without rounding noise."""
    known = np.isfinite(times)
    times = np.where(known, times, 0)
    if clock.origin is None:
        times = times.round(9) if times.max(initial=0) < 1e6 else times
        column = pl.Series(times.astype(np.int64) if (times % 1 == 0).all() else times)
    else:
        column = pl.Series(clock.stamps(times))
        if clock.zone:  # A bare offset is no zone that a frame can have.
            column = column.dt.replace_time_zone("UTC").dt.convert_time_zone(
                getattr(clock.zone, "key", "UTC")
            )
    return column if known.all() else column.scatter(np.flatnonzero(~known), None)


def due_column(times: Floats, clock: Timescale) -> pl.Series:
    """As `time_column`, but text where a due time is a day's end, which is written as that day."""
    column = time_column(times, clock)
    if (
        clock.origin is None
        or not (column.dt.time() == pl.Series(["00:00"]).str.to_time("%H:%M")).any()
    ):
        return column
    return pl.Series([clock.due_text(time) or None for time in times.tolist()], dtype=pl.String)


def name_column(names: Sequence[str], places: Indices) -> pl.Series:
    """The name at each place, and a blank for -1."""
    return pl.Series([*names, None], dtype=pl.String)[np.where(places < 0, len(names), places)]


def machine_column(shop: Shop, machine: Indices) -> pl.Series:
    """Machines' names, and a blank for outside work."""
    return name_column(shop.machine_names, np.where(shop.outside[machine], -1, machine))


def length_name(name: str, clock: Timescale) -> str:
    """A column's name with the unit of its lengths of time."""
    return f"{name} ({clock.unit})" if clock.unit else name


def _lists(arcs: Any, names: Sequence[str], nothing: str | None) -> pl.Series:
    joined = [
        ";".join(names[other] for other in own) or nothing for own in graph.lists(arcs, len(names))
    ]
    return pl.Series(joined, dtype=pl.String)


def _orders(shop: Shop) -> pl.DataFrame:
    clock, operation = shop.clock, shop.operation_of
    order, outside = shop.order_of[operation], shop.outside[shop.option_machine]
    duration, earliest = shop.option_duration, np.where(shop.earliest > 0, shop.earliest, np.nan)
    columns: dict[str, Any] = {
        "order": name_column(shop.order_names, order),
        "operation": name_column(shop.operation_names, operation),
        "machine": machine_column(shop, shop.option_machine),
        length_name("duration", clock): time_column(np.where(outside, np.nan, duration)),
    }
    optional = {
        "worker": (
            (shop.option_worker >= 0).any(),
            lambda: name_column(shop.worker_names, shop.option_worker),
        ),
        length_name("outside", clock): (
            outside.any(),
            lambda: time_column(np.where(outside, duration, np.nan)),
        ),
        length_name("wait", clock): (shop.wait.any(), lambda: time_column(shop.wait[operation])),
        "after": (
            shop.after is not None,
            lambda: _lists(shop.after, shop.operation_names, "start")[operation],
        ),
        "may pause": (
            not shop.may_pause.all(),
            lambda: np.where(shop.may_pause[operation], "yes", "no"),
        ),
        "not before": (shop.earliest.any(), lambda: time_column(earliest[operation], clock)),
        "release": (
            shop.release.any() or clock.origin,
            lambda: time_column(shop.release[order], clock),
        ),
        "due": (
            shop.has_due_times or np.isfinite(shop.deadline).any(),
            lambda: due_column(shop.due, clock)[order],
        ),
        "deadline": (
            np.isfinite(shop.deadline).any(),
            lambda: due_column(shop.deadline, clock)[order],
        ),
        "weight": (
            (shop.weight != 1).any() or shop.rush.any(),
            lambda: time_column(shop.weight[order]),
        ),
        "rush": (shop.rush.any(), lambda: np.where(shop.rush[order], "yes", "no")),
        "needs": (len(shop.needs), lambda: _lists(shop.needs, shop.order_names, None)[order]),
        "family": (
            shop.changeovers.any(),
            lambda: name_column(shop.family_names, shop.family[operation]),
        ),
    }
    return pl.DataFrame(columns | {name: make() for name, (used, make) in optional.items() if used})  # type: ignore[no-untyped-call]


def _changeovers(shop: Shop) -> pl.DataFrame:
    used = np.union1d(shop.family, shop.initial_family[shop.initial_family >= 0])
    grids = np.meshgrid(range(len(shop.changeovers)), used, used, indexing="ij")
    table, source, target = (grid.ravel() for grid in grids)
    frame = pl.DataFrame(
        {
            "from": name_column(shop.family_names, source).replace("", "(none)"),
            "to": name_column(shop.family_names, target).replace("", "(none)"),
            length_name("duration", shop.clock): time_column(
                shop.changeovers[table, source, target]
            ),
        }
    )
    if len(shop.changeovers) == 1:
        return frame
    frame = frame.with_columns(machine=name_column(shop.machine_names, table))
    return frame.filter(np.isin(table, shop.option_machine) & ~shop.outside[table])


def _closed(shop: Shop) -> pl.DataFrame:
    machines = shop.closed[
        np.isin(shop.closed[:, 0], shop.option_machine[~shop.outside[shop.option_machine]])
    ]
    workers = shop.worker_closed[np.isin(shop.worker_closed[:, 0], shop.option_worker)]
    owner, start, end = np.vstack([machines, workers]).T
    owner, is_worker = owner.astype(int), np.arange(len(owner)) >= len(machines)
    columns = {"machine": name_column(shop.machine_names, np.where(is_worker, -1, owner))}
    if len(workers):
        columns["worker"] = name_column(shop.worker_names, np.where(is_worker, owner, -1))
    return pl.DataFrame(
        {**columns, "start": time_column(start, shop.clock), "end": time_column(end, shop.clock)}
    )


def shop_frames(shop: Shop) -> dict[Kind, pl.DataFrame]:
    """The table "orders", and those others that the shop needs."""
    frames: dict[Kind, pl.DataFrame] = {"orders": _orders(shop)}
    if shop.changeovers.any():
        frames["orders"] = frames["orders"].with_columns(pl.col("family").replace("", "(none)"))
        frames["changeovers"] = _changeovers(shop)
        if (shop.initial_family >= 0).any():
            inside = np.flatnonzero(~shop.outside)
            families = name_column(shop.family_names, shop.initial_family[inside])
            frames["machines"] = pl.DataFrame(
                {"machine": machine_column(shop, inside), "family": families}
            )
    if len(closed := _closed(shop)):
        frames["closed"] = closed
    if len(pinned := np.flatnonzero(np.isfinite(shop.pinned_start))):
        frames["pins"] = pl.DataFrame(
            {
                "order": name_column(shop.order_names, shop.order_of[pinned]),
                "operation": name_column(shop.operation_names, pinned),
                "start": time_column(shop.pinned_start[pinned], shop.clock),
            }
        )
    return frames
