"""The columns of a table: known by role, and read as text, numbers, flags or times on demand."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

import numpy as np
import polars as pl
from numpy.typing import NDArray

from forestep.errors import ForestepError, unknown
from forestep.tables.grid import Grid
from forestep.tables.layout.cells import Kind, kind_of, shortened
from forestep.tables.layout.vocabulary import Vocabulary, lexicon, name_key, words
from forestep.tables.options import ReadOptions
from forestep.tables.values import numbers, numeric_times, times
from forestep.tables.values.faults import AmbiguityError, CellError
from forestep.tables.values.times import Stamps
from forestep.tables.writing import unescape, unescape_name

Key = str | int
"""A role, a column's name, or its position counted from 0."""

_YES = words("1, 1.0, true, t, yes, y, x, ja, j, wahr, oui, vrai, si, sí, sim, tak, да, 是, ✓")
_NO = words("0, 0.0, false, f, no, n, nein, nee, falsch, non, faux, não, nie, нет, 否")
_SAMPLE = 24
_UNTIDY = r"^$|^[ ']| $|[^ -~]"
_DECIMALS = re.compile(r"\d[.,](\d+)$")


def _places(cells: pl.Series) -> NDArray[np.signedinteger]:
    """The codes of an enumeration, and -1 for a blank."""
    return cells.to_physical().cast(pl.Int32).fill_null(-1).to_numpy()


def _count_kinds(cells: pl.Series) -> Counter[Kind]:
    kinds = (kind_of(cell.strip()) for cell in cells.to_list() if cell)
    return Counter(kind for kind in kinds if kind != "empty")


class Columns:
    """Rows of data, with no titles, units, empty rows or footers among them.

    `notes` say what was skipped or assumed, and grow as columns are read.
    """

    def __init__(self, grid: Grid, vocabulary: Vocabulary, options: ReadOptions) -> None:
        self.source = grid.source
        self.options = options
        self.notes = grid.notes
        self.labels = grid.labels
        """Other rows of the header, such as tickers or units."""
        self.is_sheet = grid.is_sheet
        """Whether the source is a sheet of a workbook."""
        self.has_header = grid.names is not None
        given = [*(grid.names or ()), *[""] * len(grid.columns)][: len(grid.columns)]
        given = [unescape_name(name) for name in given] if grid.separator else given
        self.names = [name or f"column {place}" for place, name in enumerate(given, 1)]
        self.width = len(self.names)
        """How many columns the source has, of which these may be some."""
        self.time_columns: list[str] = []
        """The columns that `timeline` found to hold the time."""
        self._grid = grid
        self._vocabulary = vocabulary
        self._dates = times.TextReader(options.date_format)
        self._fits = lexicon(vocabulary).assign(given)
        for role, column in options.columns.items():
            if role not in vocabulary:
                raise ForestepError(unknown("column role", role, vocabulary))
            if column not in self.names and str(column).lower() == "none":
                self._fits.pop(role, None)
            elif column not in self.names and str(column).isdecimal():
                self.assign(role, int(column) - 1)
            else:
                self.assign(role, self._named(str(column)))

    def __len__(self) -> int:
        return len(self._grid.lines)

    def __contains__(self, role: str) -> bool:
        return role in self._fits

    def __repr__(self) -> str:
        return f"<Table {self.source}: {len(self):,} rows of {', '.join(self.names)}>"

    @property
    def roles(self) -> dict[str, str]:
        """The name of the column that fills each role."""
        return {role: self.names[fits[0]] for role, fits in self._fits.items()}

    def fits(self, role: str) -> list[int]:
        """The positions of all columns whose names fit a role, best first."""
        return self._fits.get(role, [])

    def assign(self, role: str, position: int) -> None:
        """Give a column this role and no other."""
        self.position(position)
        others = {other: [p for p in fits if p != position] for other, fits in self._fits.items()}
        self._fits = {other: fits for other, fits in others.items() if fits} | {role: [position]}

    def require(self, *roles: str) -> None:
        """Stop unless each role has a column."""
        if missing := [role for role in roles if role not in self]:
            shown = ", ".join(self.names[:20]) + (", ..." if len(self.names) > 20 else "")
            found = f"Its columns are: {shown}" if self.has_header else "It has no header"
            example = "NAME" if self.has_header else "NUMBER"
            garbled = "" if shown.isascii() else " If the names are garbled, pass --encoding."
            raise ForestepError(
                f"{self.source}: found no column for {', '.join(missing)}. {found}. "
                f"If one of them is meant, pass --columns {missing[0]}={example}.{garbled}"
            )

    def _named(self, name: str) -> int:
        found = [place for place, own in enumerate(self.names) if own == name] or [
            place for place, own in enumerate(self.names) if name_key(own) == name_key(name)
        ]
        if not found:
            raise ForestepError(f"{self.source}: {unknown('column', name, self.names)}")
        return self._only(found)

    def _only(self, positions: Sequence[int]) -> int:
        """The first of these columns, unless another has its name and other contents."""
        first, columns = positions[0], self._grid.columns
        for other in positions[1:]:
            twin = name_key(self.names[other]) == name_key(self.names[first])
            if twin and not columns[other].equals(columns[first]):
                raise ForestepError(
                    f"{self.source}: columns {first + 1} and {other + 1} are both named "
                    f"{self.names[first]!r}. Rename one, or choose with --columns ROLE=NUMBER."
                )
        return first

    def position(self, key: Key) -> int:
        """Where a column stands, counted from 0."""
        if isinstance(key, str):
            return self._only(self._fits[key]) if key in self._fits else self._named(key)
        if not 0 <= key < len(self.names):
            raise ForestepError(f"{self.source}: there is no column {key + 1}.")
        return key

    def name(self, key: Key) -> str:
        """A column's name as it is written."""
        return self.names[self.position(key)]

    def cells(self, key: Key) -> pl.Series:
        """A column as the source holds it: untrimmed text, or typed values."""
        cells = self._grid.columns[self.position(key)]
        dtype = cells.dtype
        if isinstance(dtype, pl.Categorical | pl.Enum | pl.Null):
            return cells.cast(pl.String)
        if dtype.is_nested() or isinstance(dtype, pl.Object | pl.Binary):
            return pl.Series(
                [None if cell is None else str(cell) for cell in cells], dtype=pl.String
            )
        return cells

    def first(self, key: Key) -> object:
        """A column's first cell that is not blank, as the source holds it."""
        cells = self._grid.columns[self.position(key)]
        return cell if (cell := cells[0]) is not None else next(iter(cells.drop_nulls()), "")

    def line(self, row: int) -> int:
        """The line of the file, or the row of the sheet or frame, that a row came from."""
        return int(self._grid.lines[row])

    def where(self, row: int) -> str:
        """A row's place, as "orders.csv, line 7"."""
        return f"{self.source}, {self._grid.line_word} {self.line(row)}"

    def error(self, row: int, cause: str) -> ForestepError:
        """An error to raise, which names the file, the line and the cause."""
        return ForestepError(f"{self.where(row)}: {cause.removesuffix('.')}.")

    @contextmanager
    def blaming(self, key: Key) -> Iterator[None]:
        """Word a parser's fault in a column with its file, line, column and text."""
        try:
            yield
        except CellError as fault:
            cell = shortened(self.text(key)[fault.row] or "")
            cause = f"{cell!r} in column {self.name(key)!r} {fault.problem}"
            raise self.error(fault.row, cause) from None

    def _require_filled(self, key: Key, blank: NDArray[np.bool_]) -> None:
        if blank.any():
            raise self.error(int(blank.argmax()), f"column {self.name(key)!r} has no value")

    def kind(self, key: Key) -> Kind:
        """What most of a column's cells are: "number", "time", "text", or "empty" if none is."""
        cells = self._grid.columns[self.position(key)]
        if isinstance(cells.dtype, pl.Enum) and len(cells) > cells.null_count():
            kinds = _count_kinds(cells.dtype.categories.head(_SAMPLE))
            return kinds.most_common(1)[0][0] if kinds else "empty"
        cells = self.cells(key)
        if cells.null_count() == len(cells):
            return "empty"
        if cells.dtype.is_numeric():
            return "number"
        if cells.dtype != pl.String:
            return "time" if cells.dtype.is_temporal() else "text"
        kinds = _count_kinds(cells.gather_every(max(1, len(cells) // _SAMPLE)))
        kinds = kinds or _count_kinds(cells.unique(maintain_order=True).head(_SAMPLE))
        return kinds.most_common(1)[0][0] if kinds else "empty"

    def text(self, key: Key, required: bool = False) -> pl.Series:
        """A column as trimmed text, null where empty. 007 stays 007."""
        texts = self._tidy(self._written(key)).alias(self.name(key))
        if required and texts.has_nulls():
            self._require_filled(key, texts.is_null().to_numpy())
        return texts

    def _written(self, key: Key) -> pl.Series:
        cells = self.cells(key)
        if self._grid.as_written and cells.dtype != pl.String:
            return self._grid.as_written(self.position(key))
        if cells.dtype.is_float():
            return cells.cast(pl.String).str.strip_suffix(".0")
        return cells.dt.to_string("polars") if cells.dtype == pl.Duration else cells.cast(pl.String)

    def _tidy(self, texts: pl.Series) -> pl.Series:
        if not texts.str.contains(_UNTIDY).any():
            return texts
        cell = pl.first().str.strip_chars().str.strip_chars("\0").str.normalize()
        cell = unescape(cell) if self._grid.separator else cell
        return texts.to_frame().select(cell.replace("", None)).to_series()

    def categories(self, key: Key) -> tuple[list[str], NDArray[np.signedinteger]]:
        """A column's different texts in the order in which they come, and each row's, or -1."""
        cells = self._grid.columns[self.position(key)]
        if not isinstance(cells.dtype, pl.Enum):
            cells = self._written(key)
        if cells[0] == cells[-1] and cells.eq_missing(cells[0]).all():
            distinct, codes = cells.head(1).drop_nulls(), np.zeros(len(cells), np.int32)
            places = np.arange(len(distinct))
        else:
            distinct = cells.unique(maintain_order=True).drop_nulls()
            kind = cells.dtype if isinstance(cells.dtype, pl.Enum) else pl.Enum(distinct)
            places, codes = _places(distinct.cast(kind)), _places(cells.cast(kind))
        texts = self._tidy(distinct.cast(pl.String)).to_list()
        labels = list({text: None for text in texts if text is not None})
        found = {label: code for code, label in enumerate(labels)}
        new_codes = [found.get(text, -1) for text in texts]
        if labels and new_codes == places.tolist():
            return labels, codes
        renamed = np.full(places.max(initial=0) + 2, -1, np.int32)
        renamed[places] = new_codes
        return labels, renamed[codes]

    def decimals(self, key: Key) -> int:
        """How many decimals a column's first numbers are all written with, zeros included."""
        place = self.position(key)
        cells = (row[place] for row in self._grid.sample if place < len(row))
        found = (_DECIMALS.search(cell) for cell in cells if cell)
        return min((len(digits[1]) if digits else 0 for digits in found), default=0)

    def _decimal_mark(self, cells: pl.Series) -> str:
        if self.options.decimal:
            return self.options.decimal
        grid = self._grid
        mark, note = numbers.decimal_mark(cells, grid.mark, grid.columns, grid.separator)
        if note:
            self.note(note)
        return mark

    def numbers(self, key: Key, required: bool = False) -> NDArray[np.float64]:
        """A column as numbers, NaN where blank. The array may be read-only."""
        cells = self.cells(key)
        with self.blaming(key):
            if cells.dtype == pl.String:
                values = numbers.parse_numbers(cells, self._decimal_mark(cells))
            elif cells.dtype.is_temporal():
                raise CellError(cells.is_not_null().arg_max() or 0, "is not a number")
            else:
                values = (cells if cells.dtype == pl.Float64 else cells.cast(float)).to_numpy()
            if (infinite := np.isinf(values)).any():
                raise CellError(infinite.argmax(), "is not a finite number")
        if required:
            self._require_filled(key, np.isnan(values))
        return values

    def flags(self, key: Key) -> NDArray[np.bool_]:
        """A column of yes and no, in several languages. A blank is no."""
        cells = self.text(key).str.to_lowercase().fill_null("")
        yes = cells.is_in(_YES).to_numpy()
        with self.blaming(key):
            if (wrong := ~yes & ~cells.is_in([*_NO, *numbers.BLANKS]).to_numpy()).any():
                raise CellError(wrong.argmax(), "is neither yes nor no")
        return yes

    def _read_dates(self, cells: pl.Series) -> Stamps:
        try:
            return self._dates.read(cells)
        except AmbiguityError:
            # Another column may hold a day above 12.
            for other in range(len(self.names)):
                if self.cells(other).dtype == pl.String and self.kind(other) == "time":
                    with suppress(CellError):
                        self._dates.read(self.cells(other))
            return self._dates.read(cells)

    def stamps(self, key: Key) -> Stamps | None:
        """A column's times as written, with no time zone applied. None for plain numbers."""
        cells = self.cells(key)
        with self.blaming(key):
            if cells.dtype in (pl.Date, pl.Datetime):
                return times.from_typed(cells)
            written = cells.dtype == pl.String and kind_of((cells[0] or "").strip()) == "time"
            if not (written or self._dates.pattern) and self.kind(key) == "number":
                return numeric_times.from_numbers(self.numbers(key))
            stamps = self._read_dates(cells if cells.dtype == pl.String else self.text(key))
        if order := self._dates.found_order:
            self.note(f"Dates are in the order {order}, as the file shows.")
        return stamps

    def times(self, key: Key, required: bool = False) -> Stamps:
        """A column as times. Numbers count as epochs, digits such as 20240131, or serial days."""
        stamps = self.stamps(key)
        with self.blaming(key):
            if stamps is None:
                raise CellError(np.isfinite(self.numbers(key)).argmax(), "is not a date")
            if self.options.timezone:
                stamps = times.in_zone(stamps, self.options.timezone)
        if required:
            self._require_filled(key, np.isnat(stamps.time))
        return stamps

    def note(self, line: str) -> None:
        """Add a line to `notes`, once."""
        if line not in self.notes:
            self.notes.append(line)
