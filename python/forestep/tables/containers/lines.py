"""Lines of delimited UTF-8 text, to cells: one line at a time, or all the data at once."""

from __future__ import annotations

import csv
import functools
import io
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from forestep import _core
from forestep.errors import ForestepError
from forestep.tables import limits
from forestep.tables.deferred import pl
from forestep.tables.grid import Column
from forestep.tables.values.time_formats import spelling_of
from forestep.tables.values.times import UNIT, with_offsets

TEXT, NUMBER = "text", "number"
_CORE_PATTERN = re.compile(r"(?:%[YmdHMSz]|%\.f|[-/.: T])+")
PADDING = " \t\r\x00\x1a\N{NO-BREAK SPACE}\N{IDEOGRAPHIC SPACE}"


def split(line: str, separator: str) -> list[str]:
    """The trimmed cells of one line."""
    if '"' not in line or len(line) > csv.field_size_limit():
        cells = line.split(separator)
    else:
        line = line.replace("\r", "")
        cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    return [cell.strip(PADDING) for cell in cells]


def stamp_form(cell: str, date_format: str | None) -> str:
    """The pattern by which the core can read a column that begins with this stamp, or else TEXT."""
    if re.fullmatch(r"\d\d?:\d\d(:\d\d(\.\d+)?)?", cell):
        return "%H:%M" if len(cell) <= 5 else "%H:%M:%S%.f"
    spelling = None if "%" in (date_format or "") else spelling_of(cell, date_format)
    if not spelling or spelling.edits or len(spelling.patterns) > 1:
        return TEXT
    pattern = next(iter(spelling.patterns.values())) + ("%z" if spelling.zone else "")
    return pattern if _CORE_PATTERN.fullmatch(pattern) else TEXT


def _column(form: str, outputs: list[Any], blanks: bool) -> Column:
    if not blanks and len(outputs) == 1 and (form == NUMBER or "%Y" in form):
        values: NDArray[Any] = outputs[0]
        values.flags.writeable = False
        return values if form == NUMBER else values.view(UNIT)
    if form == NUMBER:
        return pl.Series(outputs[0], nan_to_null=True)
    if form == TEXT:
        cells: pl.Series = pl.Series(outputs).str.split("\n")[0].head(-1)
        return cells.replace("", None) if blanks else cells
    ticks = pl.Series(outputs[0])
    ticks = ticks.replace(np.iinfo(np.int64).min, None) if blanks else ticks
    stamps = ticks.cast(pl.Datetime("us") if "%Y" in form else pl.Duration("us"))
    return with_offsets(stamps, pl.Series(outputs[1])) if outputs[1:] else stamps


@dataclass
class Body:
    """The lines of data in a text. The core reads them, unless their quoting is loose."""

    source: str
    content: bytes
    start: int
    end: int
    first_line: int
    separator: str
    width: int

    def read(
        self, forms: Sequence[str], mark: str | None
    ) -> tuple[Sequence[Column], range | NDArray[np.int64]]:
        """Each column in its form, or as text where a cell does not fit; and each row's line.

        With no decimal `mark` it is a point, unless a number fails to fit: that may be a comma.
        """
        columns = self._scan(dict(enumerate(forms)), mark or ".")
        if columns is None:
            frame, starts = self._by_csv
            return frame.get_columns(), starts
        misfits = [place for place in range(self.width) if place not in columns]
        if not mark and any(forms[place] == NUMBER for place in misfits):
            misfits += [place for place, form in enumerate(forms) if form == NUMBER]
        if misfits:
            columns |= self._scan(dict.fromkeys(misfits, TEXT)) or {}
        lines = range(self.first_line, self.first_line + len(columns[0]))
        return [columns[place] for place in range(self.width)], lines

    def text(self, place: int) -> pl.Series:
        """One column as it is written."""
        columns = self._scan({place: TEXT})
        return pl.Series(columns[place]) if columns else self._by_csv[0].to_series(place)

    def _scan(self, wanted: Mapping[int, str], mark: str = ".") -> dict[int, Column] | None:
        """Those of the wanted columns that fit their forms. None if some line is no row."""
        forms = [wanted.get(place, "skip") for place in range(self.width)]
        most = min(limits.MAX_ROWS, limits.MAX_CELLS // self.width)
        span = self.content, self.start, self.end
        rows, found = _core.tables.scan(*span, self.separator, mark, forms, most)
        limits.check_shape(self.source, rows, self.width)
        if found is None:
            return None
        return {p: _column(form, *found[p]) for p, form in wanted.items() if found[p][0]}

    @functools.cached_property
    def _by_csv(self) -> tuple[pl.DataFrame, NDArray[np.int64]]:
        """Slower, but it takes line breaks in quotes, and knows the line of each fault."""
        text = io.StringIO(self.content[self.start : self.end].decode(), newline="")
        reader = csv.reader(text, delimiter=self.separator, skipinitialspace=True)
        rows, starts = [], [self.first_line]
        try:
            for row in reader:
                starts.append(self.first_line + reader.line_num)
                if len(row) != self.width or starts[-1] > starts[-2] + 1:
                    row = self._fitted(row)
                rows.append(row)
        except csv.Error as error:
            why = "a quote is never closed" if "field limit" in str(error) else error
            raise ForestepError(f"{self.source}, line {starts[len(rows)]}: {why}.") from None
        schema = {str(place): pl.String for place in range(self.width)}
        return pl.DataFrame(rows, schema, orient="row"), np.array(starts[:-1], dtype=np.int64)

    def _fitted(self, row: list[str]) -> list[str]:
        """A row at the table's width, unless that would lose cells or rows."""
        if any(cell.strip() for cell in row[self.width :]):
            raise csv.Error(
                f"{len(row)} cells where the table has {self.width} columns. A cell that holds "
                f"{self.separator!r} needs quotes"
            )
        later_lines = (line for cell in row for line in cell.split("\n")[1:])
        if any(line.count(self.separator) >= self.width - 1 for line in later_lines):
            raise csv.Error("a quote is never closed")
        return row[: self.width] + [""] * (self.width - len(row))
