"""Makes a shop in Python, row by row, or changes one that was read from tables."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import date, datetime, timedelta
from numbers import Real
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from forestep.errors import ForestepError, unknown
from forestep.files import StrPath
from forestep.jobshop.io.storage import with_objective, write_frames
from forestep.jobshop.model.shop import Objective, Shop
from forestep.time import SECOND, When, parse_length
from forestep.time.timescale import SECONDS, Timescale, Unit

if TYPE_CHECKING:
    import polars as pl

    from forestep.jobshop.io.sheets.columns import Kind
    from forestep.tables import ReadOptions

Length = float | str | timedelta
"""A number in the builder's unit, a timedelta, or text such as "90 min" or "1:30"."""
Moment = When | float
"""A date, a date-time, either as ISO text, or a number of units from the start."""
Name = str | int
Names = Name | Sequence[Name]

_LENGTHS = ("duration", "setup", "run per piece", "wait", "outside", "every", "remaining")
_MOMENTS = ("release", "due", "deadline", "not before", "start", "end", "first day", "last day")
_NUMBERS = ("quantity", "weight", "efficiency", "quantity done")
# fmt: off
_COLUMN_ORDER = (
    "order", "product", "operation", "machine", "work centre", "worker", "skills", "calendar",
    "quantity", "days", "from", "to", "duration", "setup", "run per piece", "efficiency", "family",
    "skill", "wait", "outside", "after", "may pause", *_MOMENTS, "weight", "rush", "needs", "every",
    "remaining", "quantity done",
)
# fmt: on


def _is_whole(number: float) -> bool:
    return number.is_integer() and abs(number) < 2**53


def _moment(value: Any) -> Any:
    """A date or a date-time. Text that is not in ISO form is left to the table reader."""
    if isinstance(value, np.datetime64):
        return (value if value.dtype == "datetime64[D]" else value.astype("datetime64[us]")).item()
    if isinstance(value, str):
        with suppress(ValueError):
            return (date if len(value) == len("2027-03-01") else datetime).fromisoformat(value)
    return value


class ShopBuilder:
    """The tables of a shop, which each method adds a row to. `build` checks them and makes the `Shop`.

    The arguments mean what the tables' columns mean, and every method returns the builder.

    Parameters
    ----------
    source
        A folder, workbook or table to start from. It is read once, and never changed.
    unit
        What plain numbers count in lengths of time.
    start
        The date-time at which the plan begins. By default it is the earliest release.
    timezone
        The zone of the shop's wall clock, such as "Europe/Berlin".
    options
        How to read `source`, where it does not speak for itself.
    """

    def __init__(
        self,
        source: Any = None,
        *,
        unit: Unit = "minutes",
        start: str | datetime | None = None,
        timezone: str | None = None,
        name: str | None = None,
        options: "ReadOptions | None" = None,
    ) -> None:
        from forestep.jobshop.io.sheets.finding import ShopTables
        from forestep.tables import ReadOptions

        if unit not in SECONDS:
            raise ForestepError(unknown("unit", unit, SECONDS))
        options = options or ReadOptions()
        self._read = ShopTables(replace(options, timezone=timezone or options.timezone))
        if source is not None:
            self._read.add_shop(source)
        self._read.name = name or self._read.name
        self._unit, self._start = unit, start
        self._rows: dict[Kind, list[dict[str, Any]]] = defaultdict(list)
        self._cancelled: list[str] = []

    def _cell(self, column: str, value: Any) -> Any:
        if column in _LENGTHS:
            if isinstance(value, timedelta):
                return value.total_seconds() / SECONDS[self._unit]
            length = parse_length(value) if isinstance(value, str) else None
            if length is None and not isinstance(value, Real):
                raise ForestepError(
                    f"The {column} must be a number or a length such as '90 min', not {value!r}."
                )
            return float(value) if length is None else length / SECOND / SECONDS[self._unit]
        if column in _MOMENTS:
            return float(value) if isinstance(value, Real) else _moment(value)
        if isinstance(value, bool | np.bool_):
            return "yes" if value else "no"
        if column in _NUMBERS and isinstance(value, Real):
            return float(value)
        return ";".join(map(str, value)) or None if isinstance(value, list | tuple) else str(value)

    def _add(self, kind: "Kind", **cells: Any) -> Self:
        row = {
            name.strip("_").replace("_", " "): value
            for name, value in cells.items()
            if value is not None
        }
        self._rows[kind].append({name: self._cell(name, value) for name, value in row.items()})
        return self

    def add_machine(
        self,
        name: Name,
        work_centre: Names | None = None,
        *,
        calendar: str | None = None,
        efficiency: float | None = None,
        family: Name | None = None,
    ) -> Self:
        """A machine. `family` is the one that it is set up for now. With no calendar it is always open."""
        return self._add(
            "machines",
            machine=name,
            work_centre=work_centre,
            calendar=calendar,
            efficiency=efficiency,
            family=family,
        )

    def add_worker(self, name: Name, skills: Names = (), *, calendar: str | None = None) -> Self:
        """A person, a tool, or a post that is manned in turn across shifts."""
        return self._add("workers", worker=name, skills=skills, calendar=calendar)

    def add_shift(self, calendar: str, days: str, start: str, end: str) -> Self:
        """Weekly hours of a calendar, as in `("day", "Mon-Fri", "06:00", "14:00")`."""
        return self._add("shifts", calendar=calendar, days=days, from_=start, to=end)

    def add_holiday(
        self, first_day: When, last_day: When | None = None, *, calendar: str = "all"
    ) -> Self:
        """Days on which a calendar is closed, both included."""
        return self._add(
            "holidays", calendar=calendar, first_day=first_day, last_day=last_day or first_day
        )

    def add_overtime(self, calendar: str, start: When, end: When) -> Self:
        """A period in which a calendar, a machine or a worker is open in any case."""
        return self._add("overtime", calendar=calendar, start=start, end=end)

    def add_closed(
        self, machine: Name, start: Moment, end: Moment, *, every: Length | None = None
    ) -> Self:
        """A period in which a machine, a work centre or a worker is down. "all" is every machine."""
        return self._add("closed", machine=machine, start=start, end=end, every=every)

    def add_changeover(
        self, from_family: Name, to_family: Name, duration: Length, *, machine: Name | None = None
    ) -> Self:
        """The time between two families, on all machines or on one. "*" is any other family."""
        return self._add(
            "changeovers", from_=from_family, to=to_family, duration=duration, machine=machine
        )

    def add_order(
        self,
        name: Name,
        product: Name | None = None,
        quantity: float = 1,
        *,
        release: Moment | None = None,
        due: Moment | None = None,
        deadline: Moment | None = None,
        weight: float | None = None,
        rush: bool | None = None,
        needs: Names = (),
    ) -> Self:
        """An order of a product, or with no product, one whose operations `add_operation` gives."""
        return self._add(
            "orders",
            order=name,
            product=product,
            quantity=quantity,
            release=release,
            due=due,
            deadline=deadline,
            weight=weight,
            rush=rush,
            needs=needs,
        )

    def add_operation(
        self,
        name: Name,
        on: Names | Mapping[Name, Length] | None = None,
        duration: Length | None = None,
        *,
        product: Name | None = None,
        order: Name | None = None,
        setup: Length | None = None,
        run_per_piece: Length | None = None,
        family: Name | None = None,
        skill: Names | None = None,
        worker: Names | None = None,
        wait: Length | None = None,
        outside: Length | None = None,
        after: Names | None = None,
        may_pause: bool | None = None,
        not_before: Moment | None = None,
    ) -> Self:
        """A step in the routing of a `product`, or of one `order`.

        `on` is a work centre, a machine, a list of them, or a duration by machine. `duration` is for
        the whole quantity. `after` lists its predecessors: by default the step before, and `[]` is none.
        """
        if (product is None) == (order is None):
            raise ForestepError(f"Operation {name} needs either product= or order=.")
        for place, length in on.items() if isinstance(on, Mapping) else [(on, duration)]:
            self._add(
                "routings",
                order=order,
                product=product,
                operation=name,
                work_centre=place,
                duration=length,
                setup=setup,
                run_per_piece=run_per_piece,
                family=family,
                skill=skill,
                worker=worker,
                wait=wait,
                outside=outside,
                after="start" if after in ([], ()) else after,
                may_pause=may_pause,
                not_before=not_before,
            )
        return self

    def add_pin(
        self,
        order: Name,
        operation: Name,
        *,
        machine: Name | None = None,
        worker: Name | None = None,
        start: Moment | None = None,
    ) -> Self:
        """Fix an operation's machine, worker or start."""
        return self._add(
            "pins", order=order, operation=operation, machine=machine, worker=worker, start=start
        )

    def add_progress(
        self,
        order: Name,
        operation: Name,
        machine: Name | None = None,
        start: Moment | None = None,
        end: Moment | None = None,
        *,
        worker: Name | None = None,
        remaining: Length | None = None,
        quantity_done: float | None = None,
    ) -> Self:
        """What has really happened to an operation. A later report replaces an earlier one."""
        return self._add(
            "progress",
            order=order,
            operation=operation,
            machine=machine,
            worker=worker,
            start=start,
            end=end,
            remaining=remaining,
            quantity_done=quantity_done,
        )

    def cancel_order(self, name: Name) -> Self:
        """Leave an order out, as it is cancelled or done."""
        self._cancelled.append(str(name))
        return self

    def copy(self) -> "ShopBuilder":
        """A builder with the same rows, to try a change on."""
        other = ShopBuilder(unit=self._unit, start=self._start)
        other._read, other._cancelled = self._read, [*self._cancelled]
        other._rows.update({kind: [*rows] for kind, rows in self._rows.items()})
        return other

    def frames(self) -> "dict[Kind, pl.DataFrame]":
        """The rows that were added, as a frame for each kind of table."""
        import polars as pl

        from forestep.jobshop.io.sheets.columns import COLUMNS

        frames = {}
        for kind in COLUMNS:
            rows, columns = self._rows[kind], {}
            if kind == "progress":
                rows = list({(row["order"], row["operation"]): row for row in rows}.values())
            names = {name for row in rows for name, cell in row.items() if cell is not None}
            names |= {"start"} if kind == "progress" and rows else set()
            for name in sorted(names, key=_COLUMN_ORDER.index):
                cells = [row.get(name) for row in rows]
                kinds = {type(cell) for cell in cells if cell is not None}
                zoned = datetime in kinds and any(getattr(cell, "tzinfo", None) for cell in cells)
                if len(kinds) != 1 or zoned:
                    cells = [cell if cell is None else str(cell) for cell in cells]
                counts = kinds == {float} and name in (*_LENGTHS, *_MOMENTS)
                if kinds == {float} and all(map(_is_whole, filter(None, cells))):
                    cells = [cell if cell is None else int(cell) for cell in cells]
                title = "total duration" if (kind, name) == ("routings", "duration") else name
                columns[f"{title} ({self._unit})" if counts else title] = cells
            if rows:
                frames[kind] = pl.DataFrame(columns)
        return frames

    def build(self, objective: Objective | None = None) -> Shop:
        """The shop. A mistake raises a `ForestepError` that names the table and the row."""
        from forestep.jobshop.io.sheets import shops
        from forestep.jobshop.io.sheets.columns import COLUMNS
        from forestep.tables import ReadOptions, read_table

        tables = self._read.copy()
        for kind, frame in self.frames().items():
            table = read_table(frame, COLUMNS[kind], ReadOptions(timezone=tables.options.timezone))
            table.source = f"the added {kind}"
            tables.tables[kind].append(table)
        if not tables.tables["orders"]:
            raise ForestepError("The shop has no orders.")
        origin = None if self._start is None else shops.read_start(self._start, tables.options)
        clock = Timescale(origin, shops.unit_of(self._read) or self._unit)
        return with_objective(shops.assemble(tables, clock, self._cancelled), objective)

    def write(self, path: StrPath) -> None:
        """Save the tables as a workbook (.xlsx) or a folder, which `read_shop` and the commands read.

        `start` becomes the release of the orders that have none. No table holds the `timezone`.
        """
        if any(self._read.tables.values()) or self._cancelled:
            raise ForestepError(
                "Only added rows can be written. Save this shop with write_shop(builder.build(), path)."
            )
        saved, orders = self.copy(), self._rows["orders"]
        if self._start and not any(isinstance(row.get("release"), float) for row in orders):
            saved._rows["orders"] = [{"release": _moment(self._start), **row} for row in orders]
        write_frames(saved.frames(), path)
