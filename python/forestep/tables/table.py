"""A table: its columns, and the time axis that some of them make."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

from numpy.typing import NDArray

from forestep.tables.columns import Columns
from forestep.tables.time_axis import find_timeline
from forestep.tables.values.times import Stamps


class Table(Columns):
    """What `read_table` returns. Columns are asked for by role, name or position."""

    def timeline(self, series: NDArray[Any] | None = None) -> Stamps | None:
        """The time of each row, from whichever columns hold it, or None if none does.

        `series` tells apart the rows of several series, where the table holds more than one.
        """
        return find_timeline(self, series)

    def select(self, positions: Sequence[int], names: Sequence[str]) -> "Table":
        """A table of some columns, under new names."""
        grid, written = self._grid, self._grid.as_written
        part = replace(
            grid,
            names=list(names),
            columns=[grid.columns[position] for position in positions],
            labels=(),
            sample=[[row[p] if p < len(row) else "" for p in positions] for row in grid.sample],
            as_written=(lambda place: written(positions[place])) if written else None,
        )
        return Table(part, self._vocabulary, replace(self.options, columns={}))

    def without(self, positions: Iterable[int]) -> "Table":
        """The table less some columns. The others keep the roles that the user gave them."""
        left_out = set(positions)
        kept = [place for place in range(len(self.names)) if place not in left_out]
        names = ["" if self.names[p] == f"column {p + 1}" else self.names[p] for p in kept]
        part = self.select(kept, names)
        part.has_header, part.width = self.has_header, self.width
        for role in self.options.columns:
            if role not in self:
                part._fits.pop(role, None)
            elif self.position(role) in kept:
                part.assign(role, kept.index(self.position(role)))
        part.options = self.options
        return part
