"""Lines of delimited UTF-8 text, to cells: one line at a time, or all the data at once."""

import csv
import functools
import io
import mmap
from collections.abc import Container
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from forestep.errors import ForestepError
from forestep.tables import limits
from forestep.tables.containers.compression import Content, MappedFile

PADDING = " \t\r\x00\x1a\N{NO-BREAK SPACE}\N{IDEOGRAPHIC SPACE}"
_PIECE = 1 << 18


def split(line: str, separator: str) -> list[str]:
    """The trimmed cells of one line."""
    if '"' not in line or len(line) > csv.field_size_limit():
        cells = line.split(separator)
    else:
        line = line.replace("\r", "")
        cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    return [cell.strip(PADDING) for cell in cells]


def count_letter(content: Content, letter: str, start: int, end: int) -> int:
    """How often a stretch holds a letter. numpy counts several times faster than `bytes`."""
    letters = np.frombuffer(content, np.uint8)[start:end]
    pieces = (letters[first : first + _PIECE] for first in range(0, len(letters), _PIECE))
    return sum(int(np.count_nonzero(piece == ord(letter))) for piece in pieces)


@dataclass
class Body:
    """The lines of data in a text. polars parses them, unless they are ragged or loosely quoted."""

    source: str
    content: Content
    start: int
    end: int
    first_line: int
    separator: str
    width: int
    decimal_comma: bool = False

    def read(self, numeric: Container[int]) -> tuple[list[pl.Series], range | NDArray[np.int64]]:
        """The columns, and each row's line. They are all text unless every `numeric` one is so."""
        most = min(limits.MAX_ROWS, limits.MAX_CELLS // self.width)
        # Short lines that are too many are counted before they take memory, and others after.
        early = count_letter(self.content, "\n", self.start, min(self.start + _PIECE, self.end))
        if 2 * (early + 1) * max(1, (self.end - self.start) / _PIECE) > most:
            limits.check_shape(self.source, self._count_lines(), self.width)
        frame = self._by_polars(numeric) if numeric else None
        if frame is None:
            frame, lines = self._as_text
            return frame.get_columns(), lines
        return frame.get_columns(), range(self.first_line, self.first_line + len(frame))

    def text(self, place: int) -> pl.Series:
        """One column as it is written."""
        return self._as_text[0].to_series(place)

    def _count_lines(self) -> int:
        return count_letter(self.content, "\n", self.start, self.end - 1) + 1

    def _for_polars(self) -> Path | bytes:
        """The file itself where the data runs to its end, and it has not grown."""
        if isinstance(self.content, MappedFile):
            path = Path(self.content.path).absolute()
            if self.end == path.stat().st_size:
                return path
        return self.content[: self.end]

    def _by_polars(self, numeric: Container[int]) -> pl.DataFrame | None:
        """None unless each line is one row, and each cell fits its column."""
        quoted = self.content.find(b'"', self.start, self.end) >= 0
        if isinstance(self.content, MappedFile) and hasattr(mmap, "MADV_DONTNEED"):
            self.content.madvise(mmap.MADV_DONTNEED)  # polars maps the file for itself.
        schema = {str(p): pl.Float64 if p in numeric else pl.String for p in range(self.width)}
        try:
            frame = pl.read_csv(
                self._for_polars(),
                glob=False,
                has_header=False,
                separator=self.separator,
                skip_lines=self.first_line - 1,
                schema=schema,
                null_values={name: "null" for name, kind in schema.items() if kind == pl.Float64}
                or None,
                decimal_comma=self.decimal_comma,
            )
        except (pl.exceptions.PolarsError, OSError):
            return None
        limits.check_shape(self.source, len(frame), self.width)
        texts = [cells for cells in frame if cells.dtype == pl.String]
        if numeric and self.decimal_comma:
            # polars takes the point in 1.200 for a decimal mark too, so none may be in a number.
            points = sum(cells.str.count_matches(".", literal=True).sum() for cells in texts)
            if points != count_letter(self.content, ".", self.start, self.end):
                return None
        if not quoted:
            return frame if len(frame) else None
        # A quote that polars has left in a cell may be one that follows a space.
        loose = any(cells.str.contains('"', literal=True).any() for cells in texts)
        return None if loose or len(frame) != self._count_lines() else frame

    @functools.cached_property
    def _as_text(self) -> tuple[pl.DataFrame, range | NDArray[np.int64]]:
        if (frame := self._by_polars(())) is None:
            return self._by_csv()
        return frame, range(self.first_line, self.first_line + len(frame))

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
