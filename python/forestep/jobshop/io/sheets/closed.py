"""The table of closed periods: `machine, start, end[, every]`."""

from collections.abc import Sequence

import numpy as np

from forestep.errors import ForestepError
from forestep.jobshop.dispatch import by_rule
from forestep.jobshop.io.sheets.cells import (
    END_WORDS,
    MACHINE_WORDS,
    START_WORDS,
    durations,
    first,
    look_up,
    moments,
    typed,
    with_units,
    written_seconds,
)
from forestep.jobshop.io.sheets.changeovers import ANY
from forestep.jobshop.model.shop import Floats, Shop
from forestep.tables import ReadOptions, Table, words

WORDS = {
    "machine": MACHINE_WORDS,
    "start": with_units(START_WORDS),
    "end": with_units(END_WORDS),
    "every": with_units(words("every, repeat, repeats, repeat every, period, cycle")),
}
_MOST_PERIODS = 2_000_000
# Repeats are written out this many times as far as a simple plan runs.
_REACH = 6


def read_closed(table: Table, shop: Shop) -> Floats:
    """Rows of (machine, start, end, every), in which `every` is 0 for a single period."""
    table.require("machine", "start", "end")
    clock = shop.clock
    machine = look_up(table, "machine", "machine", shop.machine_names, ANY)
    start, end = moments(table, "start", clock), moments(table, "end", clock)
    every = np.zeros(len(table))
    if "every" in table:
        every = np.nan_to_num(durations(table, "every", clock, required=False))
    if clock.origin and written_seconds(table, "start") is not None:
        # Times of day, with no date, close a machine daily.
        day, midnight = (
            86_400 / clock.seconds,
            clock.origin.replace(hour=0, minute=0, second=0, microsecond=0),
        )
        if (row := first((every != 0) & (every != day))) is not None:
            raise table.error(
                row, "a time of day repeats daily. For another rhythm, give the first date too"
            )
        shift = (clock.origin - midnight).total_seconds() / clock.seconds + day
        start, end = start - shift, np.where(end < start, end + day, end) - shift
        every = np.full(len(table), day)
    if (row := first(end < start)) is not None:
        raise table.error(row, "the period ends before it starts")
    if (row := first((every > 0) & (end - start >= every))) is not None:
        raise table.error(row, "the period repeats before it ends, so the machine never opens")
    rows = np.column_stack([machine, start, end, every])
    shared = rows[machine < 0]
    _check_count(len(shared) * shop.machines)
    shared = shared.repeat(shop.machines, axis=0)
    shared[:, 0] = np.arange(len(shared)) % shop.machines
    return np.concatenate([rows[machine >= 0], shared])


def read_downtime(periods: Sequence[str], shop: Shop, options: ReadOptions) -> Floats:
    """As `read_closed`, for periods that are typed as MACHINE=START..END."""
    rows = []
    for period in periods:
        machine, _, span = period.rpartition("=")
        start, _, end = span.partition("..")
        if not (machine.strip() and start.strip() and end.strip()):
            raise ForestepError(f"Write --down as MACHINE=START..END, not {period!r}.")
        table = typed(f"--down {period}", options, machine=[machine], start=[start], end=[end])
        if shop.clock.origin and written_seconds(table, "start") is not None:
            raise ForestepError(f"--down {period}: give the dates too.")
        rows.append(read_closed(table, shop))
    return np.concatenate(rows)


def _check_count(periods: float) -> None:
    if periods > _MOST_PERIODS:
        raise ForestepError(
            f"The plan needs more than the limit of {_MOST_PERIODS:,} closed periods. Is some machine "
            "never open, or is a unit wrong?"
        )


def _written_out(rows: Floats, horizon: float) -> Floats:
    machine, start, end, every = rows.T
    step = np.where(every > 0, every, np.inf)
    skipped = np.floor(np.maximum(-end, 0) / step)
    counts = np.maximum(np.floor((horizon - start) / step) + 1 - skipped, 1)
    _check_count(counts.sum())
    row = np.arange(len(rows)).repeat(counts.astype(int))
    turn = np.arange(len(row)) - (counts.cumsum() - counts)[row] + skipped[row]
    periods = np.column_stack(
        [machine[row], start[row] + turn * every[row], end[row] + turn * every[row]]
    )
    kept: Floats = periods[periods[:, 2] > 0].clip(0)
    return kept


def with_closed(shop: Shop, rows: Floats) -> Shop:
    """The shop with these periods. Those that repeat go on well past the end of any sane plan."""
    if not rows[:, 3].any():
        return shop.replace(closed=_written_out(rows, 0))
    horizon = 0.0
    while (needed := _REACH * (by_rule(shop, "fifo").makespan + rows[:, 3].max())) > horizon:
        horizon = 1.25 * needed
        shop = shop.replace(closed=_written_out(rows, horizon), horizon=horizon)
    return shop
