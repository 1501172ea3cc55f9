"""The rows of one or more tables of a kind, read as one."""

import copy
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from forestep.errors import ForestepError, unknown
from forestep.jobshop.io.sheets import cells
from forestep.jobshop.io.sheets.columns import ADDED_UP, STATUS_CODES, UNSUPPORTED
from forestep.jobshop.model.arrays import Flags, Floats, Indices, first, offsets
from forestep.jobshop.model.shop import OUTSIDE
from forestep.tables import Table
from forestep.time import Timescale


class Rows:
    """Columns by role. Where a table lacks one, its rows are blank: null or NaN."""

    def __init__(self, tables: Sequence[Table]) -> None:
        self.tables = tables
        self._firsts = offsets([len(table) for table in tables])
        self._rows: Indices = np.arange(self._firsts[-1])

    def __len__(self) -> int:
        return len(self._rows)

    def __contains__(self, role: str) -> bool:
        return any(role in table for table in self.tables)

    def __getitem__(self, kept: Flags | Indices) -> "Rows":
        part = copy.copy(self)
        part._rows = self._rows[kept]
        return part

    def locate(self, row: int | np.integer) -> tuple[Table, int]:
        """A row's table, and its place there."""
        at = int(np.searchsorted(self._firsts, self._rows[row], "right")) - 1
        return self.tables[at], int(self._rows[row] - self._firsts[at])

    def error(self, row: int | np.integer, cause: str) -> ForestepError:
        """An error to raise, which names the row's file and line."""
        table, place = self.locate(row)
        return ForestepError(str(table.error(place, cause)).replace("?.", "?"))

    def refuse(self, faulty: Flags, cause: str) -> None:
        """Stop at the first row that is marked."""
        if (row := first(faulty)) is not None:
            raise self.error(row, cause)

    def unknown(self, row: int, what: str, name: str, known: Sequence[str]) -> ForestepError:
        """The error for a name that nothing has."""
        return self.error(row, unknown(what, name, set(known) - {"", OUTSIDE}))

    def line(self, row: int | np.integer) -> int:
        """A row's line in its file."""
        table, place = self.locate(row)
        return table.line(place)

    def note(self, line: str, row: int = 0) -> None:
        """Add a note to a row's table."""
        self.locate(row)[0].note(line)

    def require(self, *roles: str) -> None:
        """Stop unless every table has these columns."""
        for table in self.tables:
            table.require(*roles)

    def by_table(self, read: Callable[[Table], Any]) -> NDArray[Any]:
        """What `read` gives for each table: one value, or one for each row."""
        parts = [np.broadcast_to(read(table), len(table)) for table in self.tables]
        return np.concatenate(parts)[self._rows] if parts else np.zeros(0, bool)

    def _floats(self, role: str, read: Callable[[Table], Floats]) -> Floats:
        return self.by_table(lambda table: read(table) if role in table else np.nan).astype(float)

    def text(self, role: str, required: bool = False) -> pl.Series:
        """Trimmed text."""
        parts = [
            table.text(role)
            if role in table
            else pl.repeat(None, len(table), dtype=pl.String, eager=True)
            for table in self.tables
        ]
        column = pl.concat([pl.Series(dtype=pl.String), *parts])
        column = column if len(column) == len(self) else column[self._rows]
        if required:
            self.require(role)
            self.refuse(column.is_null().to_numpy(), f"the {role} is missing")
        return column

    def filled(self, role: str) -> Flags:
        """The rows that have a value."""
        return self.by_table(
            lambda table: role in table and table.text(role).is_not_null().to_numpy()
        )

    def has_status(self, names: Sequence[str]) -> Flags:
        """The rows whose status is one of these."""
        status = self.text("status").str.to_lowercase()
        status = status.str.extract(STATUS_CODES).fill_null(status)
        return status.is_in(names).fill_null(False).to_numpy()

    def numbers(self, role: str) -> Floats:
        """Numbers, none of which may be negative."""
        values = self._floats(role, lambda table: table.numbers(role))
        self.refuse((values < 0) | (values > 1e13), f"the {role} is negative or too large")
        return values

    def flags(self, role: str) -> Floats:
        """1 for yes, 0 for no and NaN for a blank."""
        return np.where(
            self.filled(role),
            self._floats(role, lambda table: table.flags(role).astype(float)),
            np.nan,
        )

    def lengths(self, role: str, clock: Timescale) -> Floats:
        """Lengths of time, in the clock's unit."""

        def read(table: Table) -> Floats:
            if role not in ADDED_UP or len(table.fits(role)) == 1:
                return cells.durations(table, role, clock, False)
            each = np.array([cells.durations(table, at, clock, False) for at in table.fits(role)])
            return np.where(np.isnan(each).all(0), np.nan, np.nansum(each, 0))

        return self._floats(role, read)

    def moments(self, role: str, clock: Timescale, required: bool = False) -> Floats:
        """Points in time on the clock."""

        def read(table: Table) -> Floats:
            cells.require_dates(table, role, clock)
            return cells.moments(table, role, clock, required)

        return self._floats(role, read)

    def ends(self, role: str, clock: Timescale, whole_day: Callable[[Table], Flags]) -> Floats:
        """As `moments`, but a date that `whole_day` marks stands for the end of that day."""

        def read(table: Table) -> Floats:
            cells.require_dates(table, role, clock)
            times = cells.moments(table, role, clock, False)
            dated = cells.holds_dates(table, role)
            return cells.day_after(times, whole_day(table), clock) if dated else times

        return self._floats(role, read)

    def one_each(self, role: str, values: Floats, group: Indices, what: str) -> Floats:
        """The value of each group of rows, or NaN. It may stand on one row or on all, but not differ."""
        rows = np.flatnonzero(~np.isnan(values))[::-1]
        source = np.full(group.max(initial=-1) + 1, -1)
        source[group[rows]] = rows
        each = np.where(source >= 0, values[source], np.nan)
        if (row := first(~np.isnan(values) & (values != each[group]))) is not None:
            other, texts = int(source[group[row]]), self.text(role)
            table, place = self.locate(other)
            where = (
                f"row {self.line(other)}" if table is self.locate(row)[0] else table.where(place)
            )
            cause = f"this {what}'s {role} is {texts[row]} here, but {texts[other]} in {where}"
            raise self.error(row, cause)
        return each

    def one_name(self, role: str, group: Indices, what: str) -> tuple[Indices, list[str]]:
        """As `one_each` for text: each group's place among the different names, or -1."""
        if role not in self:
            return np.full(group.max(initial=-1) + 1, -1), []
        codes, names = cells.distinct(self.text(role))
        given = np.where(self.filled(role), codes, np.nan)
        return np.nan_to_num(self.one_each(role, given, group, what), nan=-1).astype(int), names

    def refuse_unsupported(self) -> None:
        """Stop at a column that would change the plan, and that forestep cannot honour."""
        for role, (harmless, advice) in UNSUPPORTED.items():
            if role not in self or not len(self) or (role == "priority" and "weight" in self):
                continue
            if harmless is None:
                texts = self.text(role)
                faulty = self.filled(role) & (texts.drop_nulls().n_unique() > 1)
            else:
                faulty = self.numbers(role) > harmless
            if (row := first(faulty)) is not None:
                name = self.locate(row)[0].name(role)
                raise self.error(
                    row,
                    f"the column {name!r} would change the plan, and cannot be honoured. {advice}, "
                    f'or leave it out with --columns "{role}=none"',
                )
