"""A shop and its times as frames, ready to be written."""

from typing import Any

import numpy as np
import polars as pl

from forestep.jobshop.model.shop import Floats, Shop
from forestep.time.timescale import Timescale


def time_column(times: Floats, clock: Timescale) -> pl.Series:
    """Times as users read them: date-times, whole numbers, or numbers without rounding noise."""
    known = np.isfinite(times)
    times = np.where(known, times, 0)
    if clock.origin is None:
        times = times.round(9) if times.max(initial=0) < 1e6 else times
        column = pl.Series(times.astype(np.int64) if (times % 1 == 0).all() else times)
    else:
        clock.moment(times.max(initial=0))
        steps = (times * clock.seconds * 1e6).round().astype("timedelta64[us]")
        offset = clock.origin.utcoffset()
        column = pl.Series(np.datetime64(clock.origin.replace(tzinfo=None), "us") + steps)
        if offset is not None:
            column = (column - offset).dt.replace_time_zone("UTC")
    return column if known.all() else column.scatter(np.flatnonzero(~known), None)


def shop_frames(shop: Shop) -> dict[str, pl.DataFrame]:
    """The tables "orders", and where the shop has them, "changeovers" and "closed"."""
    lengths, machines, families = (
        Timescale(),
        pl.Series(shop.machine_names),
        pl.Series(shop.family_names),
    )
    operation = np.arange(shop.operations).repeat(np.diff(shop.first_option))
    order = shop.order_of[operation]
    duration = f"duration ({shop.clock.unit})" if shop.clock.unit else "duration"
    columns: dict[str, Any] = {
        "order": pl.Series(shop.order_names)[order],
        "operation": pl.Series(shop.operation_names)[operation],
        "machine": machines[shop.option_machine],
        duration: time_column(shop.option_duration, lengths),
    }
    if shop.release.any() or shop.clock.origin:
        columns["release"] = time_column(shop.release[order], shop.clock)
    if shop.has_due_times:
        columns["due"] = time_column(shop.due[order], shop.clock)
    if (shop.weight != 1).any() or shop.rush.any():
        columns["weight"] = time_column(shop.weight[order], lengths)
    if shop.rush.any():
        columns["rush"] = np.where(shop.rush[order], "yes", "no")
    frames = {}
    if shop.changeovers.any():
        columns["family"] = families[shop.family[operation]]
        used = np.unique(shop.family)
        table, source, target = (
            grid.ravel()
            for grid in np.meshgrid(range(len(shop.changeovers)), used, used, indexing="ij")
        )
        frame = pl.DataFrame(
            {
                "from": families[source],
                "to": families[target],
                duration: time_column(shop.changeovers[table, source, target], lengths),
            }
        )
        if len(shop.changeovers) > 1:
            frame = frame.with_columns(machine=machines[table]).filter(
                np.isin(table, shop.option_machine)
            )
        frames["changeovers"] = frame
    if len(periods := shop.closed[np.isin(shop.closed[:, 0], shop.option_machine)]):
        frames["closed"] = pl.DataFrame(
            {
                "machine": machines[periods[:, 0].astype(int)],
                "start": time_column(periods[:, 1], shop.clock),
                "end": time_column(periods[:, 2], shop.clock),
            }
        )
    return {"orders": pl.DataFrame(columns), **frames}
