"""The table of closed periods, `machine, start, end[, every]`, and how far repeats are written out."""

from collections.abc import Sequence

import numpy as np

from forestep.errors import ForestepError
from forestep.jobshop.io.sheets import cells
from forestep.jobshop.io.sheets.columns import ANY
from forestep.jobshop.io.sheets.resources import Resources
from forestep.jobshop.io.sheets.rows import Rows
from forestep.jobshop.model.arrays import Flags, Floats, first
from forestep.jobshop.model.hours import RegularHours, check_count
from forestep.jobshop.model.shop import Shop
from forestep.tables import Table
from forestep.time import Calendar, Timescale

# Regular hours are written out this many times as far as the work should take.
_REACH = 4
_NEVER_OPEN = "the period repeats before it ends, so the machine never opens"


def periods(rows: Rows, clock: Timescale) -> tuple[Floats, Floats]:
    """The columns start and end. An end that is a date alone is the end of that day."""

    def whole_day(table: Table) -> Flags:
        days = cells.bare_dates(table, "end")
        # Where a date looks like its midnight, a period from one midnight to another is whole days.
        if cells.hides_bare_dates(table, "end"):
            days = cells.at_midnight(table.times("end")) & cells.holds_dates(table, "start")
            days = days & cells.at_midnight(table.times("start")) if days.any() else days
        days = days & np.isnan(cells.seconds_of_day(table, "end"))
        if days.any():
            table.note("A period that ends on a date includes that day.")
        return days

    rows.require("start", "end")
    start, end = rows.moments("start", clock, required=True), rows.ends("end", clock, whole_day)
    rows.refuse(np.isnan(end), "the end is missing")
    return start, end


def _is_daily(table: Table) -> bool:
    """Whether a table's periods are times of day with no date, which close a machine every day."""
    if cells.is_typed(table) or "start" not in table:
        return False
    seconds = cells.written_seconds(table, "start")
    return seconds is not None and not np.isnan(seconds).any()


def _daily_spans(rows: Rows, clock: Timescale) -> tuple[Floats, Floats, Floats]:
    rows.require("end")
    start, end = (rows.lengths(role, clock) for role in ("start", "end"))
    rows.refuse(np.isnan(end), "the end is missing")
    day, unit = 86_400 / clock.seconds, np.timedelta64(clock.seconds, "s").astype("m8[us]")
    every = np.nan_to_num(rows.lengths("every", clock))
    rows.refuse(
        (every != 0) & (every != day),
        "a time of day repeats daily. For another rhythm, give the first date too",
    )
    end = end + day * (end < start)
    rows.refuse(end - start >= day, _NEVER_OPEN)
    yesterday = clock.local([0]).astype("datetime64[D]") - np.timedelta64(1, "D")
    start, end = (clock.local_times(yesterday + edge * unit) for edge in (start, end))
    return start, end, np.full(len(rows), day)


def _spans(table: Table, clock: Timescale) -> Floats:
    """By row: start, end and every, which is 0 for a single period."""
    rows = Rows([table])
    if clock.origin and _is_daily(table):
        start, end, every = _daily_spans(rows, clock)
    else:
        start, end = periods(rows, clock)
        every = np.nan_to_num(rows.lengths("every", clock))
    rows.refuse(end < start, "the period ends before it starts")
    rows.refuse((every > 0) & (end - start >= every), _NEVER_OPEN)
    return np.column_stack([start, end, every])


def read_closed(
    rows: Rows, machines: Resources, workers: Resources, clock: Timescale
) -> list[Floats]:
    """For the machines and for the workers, rows of (owner, start, end, every)."""
    if not len(rows):
        return [np.zeros((0, 4))] * 2
    for table in rows.tables:
        table.require("worker" if "worker" in table else "machine")
    spans = np.vstack([_spans(table, clock) for table in rows.tables])
    sides = [[np.zeros((0, 4))], [np.zeros((0, 4))]]
    rows.refuse(
        rows.filled("machine") & rows.filled("worker"),
        "close the machine or the worker, each on its own row",
    )
    by_worker = rows.filled("worker")
    codes, written = cells.distinct(rows.text("machine").fill_null(rows.text("worker")))
    keys, count = codes * 2 + by_worker, 0
    order = np.argsort(keys, kind="stable")
    for own in np.split(order, np.flatnonzero(np.diff(keys[order])) + 1):
        for name in cells.listed(written[codes[own[0]]]) or [""]:
            everyone = cells.fold(name) in ANY
            side = int(by_worker[own[0]] or not (everyone or machines.find(name)))
            among = (machines, workers)[side]
            if not (owners := list(range(len(among.names))) if everyone else among.find(name)):
                what = "worker" if by_worker[own[0]] else "machine"
                raise rows.unknown(own[0], what, name, [*machines.names, *workers.names])
            check_count(count := count + len(owners) * len(own))
            sides[side].append(
                np.column_stack(
                    [np.repeat(owners, len(own)), np.tile(spans[own], (len(owners), 1))]
                )
            )
    return [np.concatenate(parts) for parts in sides]


def _span_of_work(shop: Shop) -> float:
    """Roughly how much open time the busiest machine or worker, or the longest order, needs."""
    share = (shop.option_duration + shop.changeovers.max(initial=0) / 2) / np.diff(
        shop.first_option
    )[shop.operation_of]
    inside, manned = ~shop.outside[shop.option_machine], shop.option_worker >= 0
    loads = (
        np.bincount(shop.option_machine, share * inside).max(),
        np.bincount(shop.option_worker[manned], share[manned]).max(initial=0),
    )
    orders = np.bincount(shop.order_of, np.bincount(shop.operation_of, share) + shop.wait)
    return float(max(loads) + orders.max() * (1 + min(len(shop.needs), 2)))


def _usable(shop: Shop) -> Shop:
    """Without the options that regular hours never leave room for."""
    regular = shop.open_time
    longest = np.empty(len(shop.option_machine))
    for closed, options in regular.groups(shop.option_machine, shop.option_worker):
        stretches = np.append(closed.start, shop.horizon) - np.append(0, closed.end)
        longest[options] = stretches.max() if len(closed.start) else np.inf
    unbroken = ~shop.may_pause[shop.operation_of]
    fits = (longest > 1e-9) & (~unbroken | (shop.option_duration <= longest + 1e-9))
    if (operation := first(np.bincount(shop.operation_of, fits) == 0)) is not None:
        options = np.arange(*shop.first_option[operation : operation + 2])
        label, text = shop.label(operation), shop.clock.length_text
        whom = (
            "its machine and worker are"
            if (shop.option_worker[options] >= 0).any()
            else "its machine is"
        )
        if (room := longest[options].max()) <= 1e-9:
            raise ForestepError(
                f"{shop.name}: {label} cannot run, since {whom} never open{' together' * ('and' in whom)}."
            )
        raise ForestepError(
            f"{shop.name}: {label} may not pause and takes {text(shop.option_duration[options].min())}, but "
            f"{whom} open for at most {text(room)} at a stretch."
        )
    return shop if fits.all() else shop.with_options(fits)


def with_closed(
    shop: Shop, closed: Sequence[Floats], calendars: Sequence[Sequence[Calendar | None]]
) -> Shop:
    """The shop with its calendars and closed periods, each given for machines and then for workers."""
    hours = [
        RegularHours(own, rows[rows[:, 3] > 0]) for own, rows in zip(calendars, closed, strict=True)
    ]
    if any(hours):
        week = 604_800 / shop.clock.seconds if any(map(any, calendars)) else 0
        cycle = max(week, *(own.repeats[:, 3].max(initial=0) for own in hours))
        opened = shop.replace(machine_hours=hours[0], worker_hours=hours[1], horizon=0.0).until(
            4 * cycle
        )
        used = opened.open_time.between(shop.option_machine, shop.option_worker, 0, 4 * cycle) / (
            4 * cycle
        )
        pace = max(used[used > 1e-9].min(initial=1), 0.05)
        last = np.nanmax(np.concatenate([shop.release, shop.earliest, shop.pinned_start]))
        shop = _usable(opened.until(last + 4 * cycle + _REACH * _span_of_work(shop) / pace))
    single = [rows[(rows[:, 3] == 0) & (rows[:, 2] > 0), :3].clip(0) for rows in closed]
    if not any(map(len, single)):
        return shop
    return shop.replace(
        closed=np.vstack([shop.closed, single[0]]),
        worker_closed=np.vstack([shop.worker_closed, single[1]]),
    )
