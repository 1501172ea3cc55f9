"""A table's cells as its source holds them, before any column is interpreted."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from forestep.errors import ForestepError
from forestep.tables.layout.cells import shortened
from forestep.tables.layout.regions import Row


class NoRowsError(ForestepError):
    """A source is empty, or all header."""


def no_rows(source: str) -> ForestepError:
    """The error for a source that is empty, or all header."""
    return NoRowsError(f"{source}: there are no rows of data.")


def _is_full(cells: pl.Series) -> bool:
    """Whether every row holds a typed value."""
    return not cells.has_nulls() and cells.dtype != pl.String


def _trimmed(place: int, cells: pl.Series) -> pl.Expr:
    cell = pl.nth(place)
    return cell.str.strip_chars().replace("", None) if cells.dtype == pl.String else cell


@dataclass
class Grid:
    """Columns of text or typed values, and where each row stands in the source."""

    source: str
    names: list[str] | None
    columns: Sequence[pl.Series]
    lines: range | NDArray[np.int64]
    """The line, or the row of a sheet or a frame, that each row came from."""
    labels: Sequence[Row] = ()
    separator: str | None = None
    """None unless the source is text."""
    mark: str | None = None
    """The decimal mark, if the first rows have shown it."""
    as_written: Callable[[int], pl.Series] | None = None
    """The text of a column that was read as numbers or times."""
    sample: Sequence[Row] = ()
    """Some early rows of text, as they are written."""
    notes: list[str] = field(default_factory=list)
    is_sheet: bool = False

    @property
    def line_word(self) -> str:
        """What the source's rows are called."""
        return "line" if self.separator else "row"

    def note_skipped(self, rows: Sequence[Row], side: str) -> None:
        """Say that rows above or below the data were left out."""
        if rows:
            first = shortened(" ".join(filter(None, rows[0])))
            more = ", ..." if len(rows) > 1 else ""
            self.notes.append(
                f"Skipped {len(rows)} {self.line_word}(s) {side} the data: {first!r}{more}."
            )

    def _idle_rows(self) -> NDArray[np.uint32]:
        """Empty rows, and in text also comments and repeats of the header."""
        columns = self.columns
        first = columns[0]
        suspect = _trimmed(0, first).is_null()
        comment = repeat = pl.lit(False)
        if self.separator and first.dtype == pl.String:
            comment = pl.first().str.starts_with("# ")
            if self.names:
                repeat = _trimmed(0, first) == self.names[0]
        rows = first.to_frame().select((suspect | comment | repeat).arg_true()).to_series()
        if rows.is_empty():
            return rows.to_numpy()
        frame = pl.DataFrame({str(n): cells.gather(rows) for n, cells in enumerate(columns)})
        cells = [_trimmed(place, column) for place, column in enumerate(columns)]
        filled = pl.sum_horizontal(cell.is_not_null() for cell in cells)
        idle = (filled == 0) | ((filled == 1) & comment)
        if self.separator and self.names:
            named = zip(cells, frame.dtypes, self.names, strict=False)
            idle |= pl.all_horizontal(
                cell.fill_null("") == name if kind == pl.String else cell.is_null() & (not name)
                for cell, kind, name in named
            )
        return rows.filter(frame.select(idle).to_series()).to_numpy()

    def without_gaps(self) -> "Grid":
        """The grid without the rows that hold no data."""
        if not len(self.lines) or not self.columns:
            raise no_rows(self.source)
        if any(map(_is_full, self.columns)) or not len(idle := self._idle_rows()):
            return self
        if len(idle) == len(self.lines):
            raise no_rows(self.source)
        self.notes.append(f"Skipped {len(idle):,} {self.line_word}(s) with no data.")
        keep = np.ones(len(self.lines), bool)
        keep[idle] = False
        written = self.as_written
        return replace(
            self,
            columns=[column.filter(keep) for column in self.columns],
            lines=np.asarray(self.lines)[keep],
            as_written=(lambda place: written(place).filter(keep)) if written else None,
        )
