"""The tables of shifts, holidays and overtime: a calendar for each machine and worker."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from forestep.errors import ForestepError
from forestep.jobshop.io.sheets import cells
from forestep.jobshop.io.sheets.closed import periods
from forestep.jobshop.io.sheets.columns import ANY
from forestep.jobshop.io.sheets.finding import ShopTables
from forestep.jobshop.io.sheets.resources import Resources
from forestep.jobshop.io.sheets.rows import Rows
from forestep.jobshop.model.shop import OUTSIDE
from forestep.tables import Table
from forestep.time import Calendar, Timescale


def _time_of_day(table: Table, role: str) -> list[str]:
    """Cells as hours and minutes: from 6:00, 6 pm, 6, 0600, 6.30 or a spreadsheet's 0.25."""
    texts, seconds = table.text(role, required=True).to_list(), cells.written_seconds(table, role)
    found = []
    for row, text in enumerate(texts):
        plain = text.lower().replace(",", ".").removesuffix("uhr").strip()
        if ":" in plain and seconds is not None and not np.isnan(seconds[row]):
            whole = round(seconds[row])
            plain = f"{whole // 3600}:{whole // 60 % 60:02}:{whole % 60:02}"
        elif plain.isdecimal():
            plain = f"{plain}:00" if len(plain) < 3 else f"{plain[:-2]}:{plain[-2:]}"
        elif plain.endswith(("am", "pm")) and plain[:-2].strip().isdecimal():
            plain = f"{plain[:-2].strip()}:00 {plain[-2:]}"
        found.append(plain)
    return found


def _shifts(rows: Rows, clock: Timescale) -> dict[str, Calendar]:
    """By folded name. Shifts that name no calendar are that of "all"."""
    calendars: dict[str, Calendar] = {}
    rows.require("from", "to")
    rows.refuse(
        rows.filled("break"), "a break needs its times: end one shift there and begin another"
    )
    starts, ends = (rows.by_table(partial(_time_of_day, role=role)) for role in ("from", "to"))
    for row, (cell, days) in enumerate(zip(rows.text("calendar"), rows.text("days"), strict=True)):
        if days is None and "days" in rows:
            raise rows.error(row, "the days are missing")
        for name in map(cells.fold, cells.listed(cell) or ["all"]):
            name = "all" if name in ANY else name
            try:
                known = calendars.get(name, Calendar((), clock.zone))
                calendars[name] = known.with_hours(
                    days or "daily", str(starts[row]), str(ends[row])
                )
            except ForestepError as error:
                raise rows.error(row, str(error)) from None
    return calendars


def _holidays(rows: Rows) -> list[tuple[np.datetime64, np.datetime64]]:
    """From the start of each first day to the end of its last, unless a cell has a time of day."""
    rows.require("first day")
    first = rows.by_table(lambda table: table.times("first day", required=True).local)
    last = rows.by_table(
        lambda table: (
            table.times("last day").local
            if "last day" in table and table.kind("last day") != "empty"
            else np.datetime64("NaT", "us")
        )
    )
    last = np.where(np.isnat(last), first.astype("datetime64[D]"), last)
    last = last + np.timedelta64(1, "D") * (last == last.astype("datetime64[D]"))
    rows.refuse(last <= first, "the last day is before the first")
    return list(zip(first, last, strict=True))


class _Assignment:
    """The calendar of every machine and worker, in one list with the machines first."""

    def __init__(
        self, shifts: Rows, machines: Resources, workers: Resources, clock: Timescale
    ) -> None:
        self.shifts = _shifts(shifts, clock) if len(shifts) else {}
        self.machines, self.workers = machines, workers
        self.keys = [key for side in (machines, workers) for key in self._keys(side)]
        if (
            len(self.shifts) == 1
            and not any("calendar" in side.rows for side in (machines, workers))
            and not any(self.keys)
        ):
            self.keys = [next(iter(self.shifts))] * len(self.keys)
            shifts.note("No machine names a calendar, so all work these shifts.")
        if unused := [name for name in self.shifts if name not in self.keys]:
            if not any(self.keys):
                raise shifts.error(
                    0,
                    f"no machine or worker has the calendar {unused[0]!r}. Name it in the machines' column 'calendar'",
                )
            shifts.note(f"Not used: the calendar {', '.join(unused)}.")
        self.calendars = [self.shifts.get(key) for key in self.keys]
        self._always = Calendar(zone=clock.zone)

    def _keys(self, side: Resources) -> Iterator[str]:
        centres: dict[int, str] = {}
        for centre in side.groups if side is self.machines else ():
            for place in side.groups[centre] if centre in self.shifts else ():
                centres.setdefault(place, centre)
        for place, name in enumerate(side.names):
            named = cells.fold(side.calendar[place]) if place < len(side.calendar) else ""
            if named and named not in self.shifts:
                row = int((side.owner == place).argmax())
                raise side.rows.unknown(row, "calendar", side.calendar[place], list(self.shifts))
            # Shifts may also be given for a machine, a worker or a work centre itself.
            keys = (named, cells.fold(name), centres.get(place, ""), "all")
            yield next((key for key in keys if key in self.shifts), "")

    def owners(self, rows: Rows, row: int, cell: str | None) -> list[int]:
        """Those whom a cell names: by their calendar, their own name or their work centre."""
        found = []
        for name in cells.listed(cell) or ["all"]:
            if cells.fold(name) in ANY:
                # Where there are calendars, whatever has none is always open.
                found += [place for place, key in enumerate(self.keys) if key or not self.shifts]
                continue
            own = [place for place, key in enumerate(self.keys) if key == cells.fold(name)]
            own = own or self.machines.find(name)
            own = own or [len(self.machines.names) + place for place in self.workers.find(name)]
            if not own and cells.fold(name) not in self.shifts:
                known = [*self.shifts, *self.machines.names, *self.workers.names]
                raise rows.unknown(row, "calendar", name, known)
            found += own
        return found

    def add(self, rows: Rows, field: str, spans: list[tuple[np.datetime64, np.datetime64]]) -> None:
        """Give each row's span to its owners, as one of their calendar's closures or openings."""
        added: dict[int, list[tuple[np.datetime64, np.datetime64]]] = {}
        for row, (cell, span) in enumerate(zip(rows.text("calendar"), spans, strict=True)):
            for owner in self.owners(rows, row, cell) if span[0] < span[1] else ():
                added.setdefault(owner, []).append(span)
        for owner, own in added.items():
            calendar = self.calendars[owner] or self._always
            self.calendars[owner] = replace(calendar, **{field: tuple(own)})  # type: ignore[arg-type]


def read_calendars(
    tables: ShopTables, machines: Resources, workers: Resources, clock: Timescale
) -> tuple[list[Calendar | None], list[Calendar | None]]:
    """The calendar of each machine and of each worker; None is always open."""
    shifts, holidays, overtime = (tables.rows(kind) for kind in ("shifts", "holidays", "overtime"))
    for rows in (shifts, holidays, overtime):
        if len(rows) and clock.origin is None:
            raise rows.error(
                0,
                "a calendar needs the date-time at which the plan begins. Give the releases as date-times, or pass --start",
            )
        if (
            len(rows)
            and clock.zone
            and not tables.options.timezone
            and getattr(clock.zone, "key", "UTC") == "UTC"
        ):
            raise rows.error(
                0,
                "a calendar follows the local wall clock, but the times give only offsets. Name the zone with --timezone",
            )
    assigned = _Assignment(shifts, machines, workers, clock)
    if len(holidays):
        assigned.add(holidays, "closures", _holidays(holidays))
    if len(overtime):
        start, end = map(clock.local, periods(overtime, clock))
        overtime.refuse(end < start, "the period ends before it starts")
        assigned.add(overtime, "openings", list(zip(start, end, strict=True)))
    inside = len(machines.names) - (OUTSIDE in machines.names)
    return assigned.calendars[:inside], assigned.calendars[len(machines.names) :]
