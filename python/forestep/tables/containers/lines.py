"""Lines of delimited UTF-8 text, to cells: one line at a time, or all the data at once."""

import csv
import datetime
import functools
import io
import mmap
from collections.abc import Container, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from forestep.errors import ForestepError
from forestep.tables import limits
from forestep.tables.containers.compression import Content, MappedFile

PADDING = " \t\r\x00\x1a\N{NO-BREAK SPACE}\N{IDEOGRAPHIC SPACE}"
_EARLIEST = datetime.datetime(1000, 1, 1)
_COUNTED_AT_ONCE = 1 << 18
_PIECE_BYTES = 1 << 23
"""Longer text is parsed in pieces, so that only the typed values of all of it are in memory."""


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
    pieces = (
        letters[at : at + _COUNTED_AT_ONCE] for at in range(0, len(letters), _COUNTED_AT_ONCE)
    )
    return sum(int(np.count_nonzero(piece == ord(letter))) for piece in pieces)


def _series(values: NDArray[Any], blanks: bool) -> pl.Series:
    """Without blanks, polars takes the array's own memory."""
    if values.dtype.kind == "M" and not blanks:
        return pl.Series(values.view(np.int64)).cast(pl.Datetime("us"))
    return pl.Series(values, nan_to_null=blanks)


def _joined(source: str, pieces: Iterable[pl.DataFrame | None], count: int) -> pl.DataFrame | None:
    """The frames of `count` pieces as one, with numbers and times in single arrays as numpy needs."""
    arrays: dict[str, NDArray[Any]] = {}
    texts: dict[str, pl.Series] = {}
    rows, blanks = 0, set[str]()
    for piece in pieces:
        if piece is None:
            return None
        first, rows = rows, rows + len(piece)
        limits.check_shape(source, rows, piece.width)
        for cells in piece:
            name = cells.name
            if cells.dtype == pl.String:
                texts[name] = texts[name].append(cells) if first else cells
                continue
            parts = [chunk.to_numpy() for chunk in cells.get_chunks()]
            if not first:
                # Spare rows take no memory until they are written.
                arrays[name] = np.empty(rows * (count + count // 4), parts[0].dtype)
            elif rows > len(arrays[name]):
                spare = np.empty(rows, parts[0].dtype)
                arrays[name] = np.concatenate([arrays[name][:first], spare])
            np.concatenate(parts, out=arrays[name][first:rows])
            blanks |= {name} if cells.has_nulls() else set()
    typed = {name: _series(array[:rows], name in blanks) for name, array in arrays.items()}
    return pl.DataFrame(dict(sorted((typed | texts).items(), key=lambda one: int(one[0]))))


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

    def read(
        self, numeric: Container[int], dates: Mapping[int, str]
    ) -> tuple[list[pl.Series], range | NDArray[np.int64]]:
        """The columns, and each row's line. They are all text unless every `numeric` one is so.

        `dates` has a strftime pattern for some columns, which stay text unless all their cells fit.
        """
        most = min(limits.MAX_ROWS, limits.MAX_CELLS // self.width)
        # Short lines that are too many are counted before they take memory, and others after.
        glance = min(_COUNTED_AT_ONCE, self.end - self.start)
        early = count_letter(self.content, "\n", self.start, self.start + glance)
        if 2 * (early + 1) * (self.end - self.start) / glance > most:
            lines = count_letter(self.content, "\n", self.start, self.end - 1) + 1
            limits.check_shape(self.source, lines, self.width)
        frame = self._by_polars(numeric, dates) if dates else None
        if frame is None and numeric:
            frame = self._by_polars(numeric, {})
        if frame is None:
            return self._as_text[0].get_columns(), self._as_text[1]
        return frame.get_columns(), range(self.first_line, self.first_line + len(frame))

    def text(self, place: int) -> pl.Series:
        """One column as it is written."""
        return self._as_text[0].to_series(place)

    def _pieces(self) -> Iterator[slice]:
        start = self.start
        while start < self.end:
            end = self.content.find(b"\n", start + _PIECE_BYTES, self.end) + 1 or self.end
            yield slice(start, end)
            start = end

    def _by_polars(self, numeric: Container[int], dates: Mapping[int, str]) -> pl.DataFrame | None:
        """None unless each line is one row, and each cell fits its column."""
        schema = {str(p): pl.Float64 if p in numeric else pl.String for p in range(self.width)}
        parse = functools.partial(self._parse, schema, dates)
        if len(pieces := list(self._pieces())) == 1:
            return parse(pieces[0])
        # polars has threads of its own. A second piece keeps them busy while one is being copied.
        with ThreadPoolExecutor(2) as threads:
            return _joined(self.source, threads.map(parse, pieces), len(pieces))

    def _text_of(self, piece: slice, header: bytes) -> bytes:
        with memoryview(self.content)[piece] as lines:
            text = b"".join((header, lines))
        if isinstance(self.content, MappedFile) and hasattr(mmap, "MADV_DONTNEED"):
            first = piece.start - piece.start % mmap.PAGESIZE
            self.content.madvise(mmap.MADV_DONTNEED, first, piece.stop - first)
        return text

    def _parse(
        self, schema: Mapping[str, Any], dates: Mapping[int, str], piece: slice
    ) -> pl.DataFrame | None:
        # Under a header, polars neither skips an empty first line nor takes the width from it.
        text = self._text_of(piece, f"{self.separator.join(schema)}\n".encode())
        nulls = {name: "null" for name, kind in schema.items() if kind == pl.Float64}
        try:
            query = pl.scan_csv(
                text,
                separator=self.separator,
                schema=schema,
                null_values=nulls or None,
                decimal_comma=self.decimal_comma,
            )
            frame = query.with_columns(
                pl.nth(place).str.to_datetime(pattern, time_unit="us", cache=False)
                for place, pattern in dates.items()
            ).collect()
        except pl.exceptions.PolarsError:
            return None
        texts = [cells for cells in frame if cells.dtype == pl.String]
        if nulls and self.decimal_comma:
            # polars takes the point in 1.200 for a decimal mark too, so none may be in a number.
            points = sum(cells.str.count_matches(".", literal=True).sum() for cells in texts)
            if points != count_letter(text, ".", 0, len(text)):
                return None
        if b'"' in text:
            # A quote that polars has left in a cell may be one that follows a space.
            loose = any(cells.str.contains('"', literal=True).any() for cells in texts)
            if loose or len(frame) != count_letter(text, "\n", 0, len(text) - 1):
                return None
        # %Y takes a year of two digits as it stands.
        if any((frame.to_series(place) < _EARLIEST).any() for place in dates):
            return None
        return frame if len(frame) else None

    @functools.cached_property
    def _as_text(self) -> tuple[pl.DataFrame, range | NDArray[np.int64]]:
        if (frame := self._by_polars((), {})) is None:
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
