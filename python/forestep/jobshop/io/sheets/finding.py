"""Finds the tables of a shop in a file, a folder or a workbook, by their names."""

import os
import re
from collections import defaultdict
from dataclasses import dataclass, field, replace
from pathlib import Path

from forestep.errors import ForestepError
from forestep.jobshop.io.sheets.cells import pair_dates_with_times
from forestep.jobshop.io.sheets.columns import ADDED_UP, COLUMNS, TABLE_NAMES, Kind
from forestep.jobshop.io.sheets.rows import Rows
from forestep.tables import (
    NoRowsError,
    ReadOptions,
    Source,
    Table,
    name_key,
    read_table,
    sheet_names,
    table_files,
)

_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_KINDS = {name_key(name): kind for kind, names in TABLE_NAMES.items() for name in names}
# What exports put around a table's name: a number before it, and a date or a word after.
_TRIMMINGS = re.compile(r"^\d+|(export|list|table|data|\d)+$")


def _is_workbook(source: Source) -> bool:
    return isinstance(source, str | os.PathLike) and Path(source).suffix.lower() in _WORKBOOKS


def _kind(name: str) -> Kind | None:
    return _KINDS.get(_TRIMMINGS.sub("", name_key(name)))


def table_paths(folder: Path) -> list[Path]:
    """The files of a folder that a shop is read from."""
    names = table_files(path.name for path in folder.iterdir() if path.is_file())
    return [folder / name for name in names if _kind(name.partition(".")[0])]


def named_kinds(path: Path) -> set[Kind]:
    """The kinds of table that a folder's files or a workbook's sheets are named after."""
    names = (
        [own.name.partition(".")[0] for own in table_paths(path)]
        if path.is_dir()
        else sheet_names(path)
    )
    return {kind for kind in map(_kind, names) if kind}


@dataclass
class ShopTables:
    """The tables of one shop by kind, and notes on what else its sources hold."""

    options: ReadOptions
    name: str = "shop"
    tables: dict[Kind, list[Table]] = field(default_factory=lambda: defaultdict(list))
    remarks: list[str] = field(default_factory=list)

    def rows(self, kind: Kind) -> Rows:
        """All rows of one kind."""
        return Rows(self.tables[kind])

    def copy(self) -> "ShopTables":
        """The same tables, in lists that may grow apart from these."""
        tables = defaultdict(list, {kind: [*own] for kind, own in self.tables.items()})
        return replace(self, tables=tables, remarks=[*self.remarks])

    def _read(self, kind: Kind, source: Source, sheet: str | None = None) -> Table:
        """One of several tables, which takes those of --columns that it has."""
        options = replace(self.options, columns={}, sheet=sheet)
        table = read_table(source, COLUMNS[kind], options)
        present = {"none", *map(name_key, table.names)}
        columns = {
            role: column
            for role, column in self.options.columns.items()
            if role in COLUMNS[kind] and name_key(str(column)) in present
        }
        if columns:
            table = read_table(source, COLUMNS[kind], replace(options, columns=columns))
        if sheet:
            table.source = f"{table.source}, sheet {sheet}"
            table.notes[:] = [line for line in table.notes if line != f"Read the sheet {sheet!r}."]
        return pair_dates_with_times(table)

    def _add(self, kind: Kind, source: Source, sheet: str | None = None) -> None:
        try:
            self.tables[kind].append(self._read(kind, source, sheet))
        except NoRowsError:
            if kind == "orders":
                raise

    def add(self, kind: Kind, source: Source) -> None:
        """A file or frame of one kind; of a workbook, the sheets that are named after the kind."""
        if isinstance(source, Table):
            self.tables[kind].append(source)
            return
        sheets = sheet_names(source) if _is_workbook(source) else []
        named: list[str | None] = [sheet for sheet in sheets if _kind(sheet) == kind]
        for sheet in named or [None]:
            self._add(kind, source, sheet)

    def add_shop(self, source: Source) -> None:
        """A whole shop: one table, or a folder or workbook of several."""
        is_path = isinstance(source, str | os.PathLike)
        self.name = Path(source).resolve().name if is_path else "the frame"
        if is_path and Path(source).is_dir():
            files = table_files(path.name for path in Path(source).iterdir() if path.is_file())
            self._add_parts({name: (Path(source, name), None) for name in files}, "file")
        elif _is_workbook(source) and len(sheets := sheet_names(source)) > 1:
            self._add_parts({sheet: (source, sheet) for sheet in sheets}, "sheet")
        else:
            table = read_table(source, COLUMNS["orders"], self.options)
            self.tables["orders"].append(pair_dates_with_times(table))

    def _add_parts(self, parts: dict[str, tuple[Source, str | None]], what: str) -> None:
        for role in self.options.columns:
            if not any(role in words for words in COLUMNS.values()):
                raise ForestepError(f"No table of a shop has a column role {role!r}.")
        kinds = {name: _kind(name if what == "sheet" else name.partition(".")[0]) for name in parts}
        if chosen := self.options.sheet if what == "sheet" else None:
            kinds = {name: None if kind == "orders" else kind for name, kind in kinds.items()}
            named = [name for name in parts if name_key(name) == name_key(chosen)] or [chosen]
            parts.setdefault(named[0], (next(iter(parts.values()))[0], chosen))
            kinds[named[0]] = "orders"
        elif "orders" not in kinds.values():
            kinds[self._orders_among(parts, kinds, what)] = "orders"
        for kind in ("orders", "routings", "shifts", "progress"):
            if len(twins := [name for name in kinds if kinds[name] == kind]) > 1:
                raise ForestepError(
                    f"{self.name}: {twins[0]!r} and {twins[1]!r} could both be the {kind}. Rename or "
                    "remove the one that is not."
                )
        for name, found in kinds.items():
            if found:
                self._add(found, *parts[name])
        if unused := [name for name, kind in kinds.items() if not kind]:
            self.remarks.append(f"{self.name}: Not used: the {what} {', '.join(unused[:12])}.")

    def _orders_among(
        self, parts: dict[str, tuple[Source, str | None]], kinds: dict[str, Kind | None], what: str
    ) -> str:
        """Where nothing is named after the orders: the one part that has their columns."""
        found = []
        for name in (name for name, kind in kinds.items() if kind in (None, "routings")):
            try:
                table = self._read("orders", *parts[name])
            except ForestepError:
                continue
            if "order" in table and any(
                role in table for role in ("product", "duration", "run per piece")
            ):
                found.append(name)
        found = [name for name in found if not kinds[name]] or found
        if len(found) != 1:
            which = (
                f"{' and '.join(map(repr, found))} fit equally"
                if found
                else "none has their columns"
            )
            raise ForestepError(
                f"{self.name}: no {what} is named orders, and {which}. Name one so."
            )
        return found[0]

    def notes(self) -> list[str]:
        """What was assumed or left out in reading."""
        notes = list(self.remarks)
        for kind, tables in self.tables.items():
            for table in tables:
                unused = [
                    name
                    for place, name in enumerate(table.names)
                    if name not in table.roles.values()
                    and not any(place in table.fits(role) for role in ADDED_UP)
                    and table.kind(place) != "empty"
                ]
                is_matrix = kind == "changeovers" and "to" not in table
                if unused and not is_matrix:
                    table.note(f"Not used: the column {', '.join(unused)}.")
                notes += [f"{Path(table.source).name}: {line}" for line in table.notes]
        return notes
