"""Lines of delimited UTF-8 text, to cells: one line at a time, or all the data at once."""

import csv
import functools
import io
from collections.abc import Collection

import numpy as np
import polars as pl
from numpy.typing import NDArray

from forestep.errors import ForestepError

PADDING = " \t\r\x00\x1a\N{NO-BREAK SPACE}\N{IDEOGRAPHIC SPACE}"


def split(line: str, separator: str) -> list[str]:
    """The trimmed cells of one line."""
    if '"' not in line or len(line) > csv.field_size_limit():
        cells = line.split(separator)
    else:
        line = line.replace("\r", "")
        cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    return [cell.strip(PADDING) for cell in cells]


class Body:
    """The lines of data: those of `content` after the first `skip`."""

    def __init__(self, source: str, content: bytes, skip: int, separator: str, width: int) -> None:
        self.source = source
        self.content = content
        self.skip = skip
        self.separator = separator
        self.width = width

    def read(self, numeric: Collection[int]) -> tuple[pl.DataFrame, range | NDArray[np.int64]]:
        """The cells, with the `numeric` columns as numbers if they all are, and each row's line."""
        frame = self._by_polars(numeric) if numeric else None
        return self.as_text if frame is None else (frame, self._lines(frame))

    @functools.cached_property
    def as_text(self) -> tuple[pl.DataFrame, range | NDArray[np.int64]]:
        """Every cell as it is written, and each row's line."""
        frame = self._by_polars(())
        return self._by_csv() if frame is None else (frame, self._lines(frame))

    def _lines(self, frame: pl.DataFrame) -> range:
        return range(self.skip + 1, self.skip + 1 + len(frame))

    def _by_polars(self, numeric: Collection[int]) -> pl.DataFrame | None:
        """None unless each line gives one sound row."""
        content = self.content
        quoted = b'"' in content
        if quoted and f'{self.separator} "'.encode() in content:
            return None
        schema = {str(n): pl.Float64 if n in numeric else pl.String for n in range(self.width)}
        try:
            frame = pl.scan_csv(
                content,
                has_header=False,
                skip_lines=self.skip,
                separator=self.separator,
                schema=schema,
                missing_columns="insert",
            ).collect()
        except pl.exceptions.PolarsError:
            return None
        if quoted and self.skip + len(frame) != content.count(b"\n") + (content[-1:] != b"\n"):
            return None
        return frame

    def _by_csv(self) -> tuple[pl.DataFrame, NDArray[np.int64]]:
        """Slower, but it takes loose quoting, and knows the line of each row and of each fault."""
        text = self.content.split(b"\n", self.skip)[-1].decode()
        reader = csv.reader(
            io.StringIO(text, newline=""), delimiter=self.separator, skipinitialspace=True
        )
        rows, starts = [], [self.skip + 1]
        try:
            for row in reader:
                starts.append(self.skip + 1 + reader.line_num)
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
