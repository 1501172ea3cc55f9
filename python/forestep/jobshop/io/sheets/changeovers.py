"""The changeover table: `from, to, duration[, machine]`, or a matrix with a row per from-family."""

import itertools
from collections.abc import Sequence

import numpy as np
import polars as pl

from forestep.errors import ForestepError, unknown
from forestep.jobshop.io.sheets.cells import distinct, durations, fold
from forestep.jobshop.io.sheets.columns import ANY
from forestep.jobshop.io.sheets.resources import Resources
from forestep.jobshop.model.arrays import Floats, Indices, Ints, first, members, offsets
from forestep.jobshop.model.shop import OUTSIDE
from forestep.tables import Table
from forestep.time import Timescale

_MOST_CELLS = 25_000_000
_UNUSED = -2


def _families(table: Table, cells: pl.Series, names: Sequence[str]) -> Ints:
    """A table may list families that no order has at present."""
    codes, written = distinct(cells)
    places = dict.fromkeys(ANY, -1) | {
        fold(name): place for place, name in enumerate(names) if name
    }
    if unused := [name for name in written if fold(name) not in places]:
        table.note(
            f"No order has the family {', '.join(sorted(unused)[:8])}{', ...' * (len(unused) > 8)}."
        )
    return np.array([places.get(fold(name), _UNUSED) for name in written], np.int32)[codes]


def _machines(table: Table, machines: Resources) -> tuple[Ints, Indices, Indices]:
    """The different machine cells: where each one's machines begin, those, and each row's cell."""
    cells = table.text("machine") if "machine" in table else pl.Series([""] * len(table))
    codes, written = distinct(cells)
    found = [[-1] if fold(name) in ANY else machines.find(name) for name in written]
    if [] in found:
        cause = unknown("machine", written[found.index([])], set(machines.names) - {OUTSIDE})
        raise table.error(int((codes == found.index([])).argmax()), cause)
    return offsets([len(own) for own in found]), np.concatenate(found), codes


def read_changeovers(
    table: Table, families: Sequence[str], machines: Resources, clock: Timescale
) -> pl.DataFrame:
    """Rows of machine, source, target and time, in which -1 stands for any."""
    rows = np.arange(len(table))
    if "to" in table or "duration" in table or not table.has_header:
        table.require("from", "to", "duration")
        source, target = (_families(table, table.text(role), families) for role in ("from", "to"))
        time = durations(table, "duration", clock)
    else:
        side, *columns = (
            place for place in range(len(table.names)) if place not in table.fits("machine")
        )
        if not columns:
            table.require("from", "to", "duration")
        heads = pl.Series([table.names[place] for place in columns])
        rows = np.tile(rows, len(columns))
        source = _families(table, table.text(side, required=True), families)[rows]
        target = _families(table, heads, families).repeat(len(table))
        time = np.nan_to_num(
            np.concatenate(
                [durations(table, place, clock, False, named=False) for place in columns]
            )
        )
    firsts, machine, cell = _machines(table, machines)
    chosen, entry = members(firsts, cell[rows])
    listed = pl.DataFrame({"source": source, "target": target, "time": time, "row": rows})[entry]
    listed = listed.insert_column(0, pl.Series("machine", machine[chosen]))
    listed = listed.filter(pl.min_horizontal("source", "target") != _UNUSED)
    clash = listed.select(
        pl.col("time") != pl.col("time").first().over("machine", "source", "target")
    )
    if (place := first(clash.to_series().to_numpy())) is not None:
        raise table.error(listed["row"][place], "an earlier row gives this changeover another time")
    if listed.is_empty() and len(families) > 1:
        raise ForestepError(
            f"{table.source}: no row is about the orders' families, such as {families[0]!r}."
        )
    return listed.drop("row")


def changeover_tables(listed: pl.DataFrame, families: int, machines: int) -> Floats:
    """The array for `Shop`. The more that a row names, the later it is applied, and so it wins."""
    count = machines if (listed["machine"] >= 0).any() else 1
    if count * families**2 > _MOST_CELLS:
        raise ForestepError(
            f"{families:,} families in {count:,} tables are past the limit of {_MOST_CELLS:,} changeover times."
        )
    tables, own = np.zeros((count, families, families)), np.arange(families)
    *columns, time = (listed[name].to_numpy() for name in ("machine", "source", "target", "time"))
    keys = np.array(columns)
    for named in itertools.product((False, True), repeat=3):
        rows = (np.array(named)[:, None] == (keys >= 0)).all(0)
        if not rows.any():
            continue
        diagonal = tables[:, own, own]
        # The named axes come first, and each row's time fills all of the others.
        axes = np.flatnonzero(named).tolist()
        view = np.moveaxis(tables, axes, range(len(axes)))
        times = time[rows].reshape(-1, *[1] * (3 - len(axes)))
        view[tuple(keys[axes][:, rows])] = times if axes else times[-1]
        if not all(named[1:]):  # "Any" means any other family.
            tables[:, own, own] = diagonal
    return tables
