"""A table's cells as its source holds them, before any column is interpreted."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from forestep.errors import ForestepError
from forestep.tables.layout import Row


@dataclass
class Grid:
    """Columns of text or typed values, and where each row stands in the source."""

    source: str
    names: list[str] | None
    columns: list[pl.Series]
    lines: range | NDArray[np.int64]
    """The line, or the row of a sheet or a frame, that each row came from."""
    line_word: str = "line"
    labels: Sequence[Row] = ()
    separator: str | None = None
    mark: str | None = None
    """The decimal mark, if the first rows have shown it."""
    as_written: Callable[[int], pl.Series] | None = None
    """The text of a column that was read as numbers."""
    notes: list[str] = field(default_factory=list)

    def keep(self, rows: NDArray[np.bool_]) -> "Grid":
        """The grid with these rows alone."""
        written = self.as_written
        return replace(
            self,
            columns=[column.filter(rows) for column in self.columns],
            lines=np.asarray(self.lines)[rows],
            as_written=written and functools.cache(lambda place: written(place).filter(rows)),
        )

    def note_skipped(self, lines: Sequence[int], first: Row) -> None:
        """Say which lines were no data."""
        if lines:
            shown = " ".join(filter(None, first))
            shown = shown if len(shown) <= 40 else f"{shown[:37]}..."
            more = f" and {len(lines) - 1} more" if len(lines) > 1 else ""
            self.notes.append(f"Skipped {self.line_word} {lines[0]} ({shown!r}){more}: no data.")

    def without_gaps(self) -> "Grid":
        """The grid without empty rows, comments and repeats of the header."""
        grid = self
        if len(self.lines) and all(c.dtype == pl.String or c.has_nulls() for c in self.columns):
            frame = pl.DataFrame({str(place): cells for place, cells in enumerate(self.columns)})
            cells = [
                pl.col(name).str.strip_chars().replace("", None)
                if kind == pl.String
                else pl.col(name)
                for name, kind in frame.schema.items()
            ]
            filled = pl.sum_horizontal(cell.is_not_null() for cell in cells)
            idle = filled == 0
            if self.separator and self.columns[0].dtype == pl.String:
                idle |= (filled == 1) & cells[0].str.starts_with("# ")
                if self.names and all(kind == pl.String for kind in frame.dtypes):
                    pairs = zip(cells, self.names, strict=False)
                    idle |= pl.all_horizontal(cell.fill_null("") == name for cell, name in pairs)
            drop = frame.select(idle.fill_null(False)).to_series().to_numpy()
            if drop.any():
                grid = self.keep(~drop)
                grid.notes.append(f"Skipped {drop.sum():,} row(s) with no data.")
        if not len(grid.lines) or not grid.columns:
            raise ForestepError(f"{self.source}: there are no rows of data.")
        return grid
