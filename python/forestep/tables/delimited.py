"""Text with separators, to a grid. The first and last lines set the layout; polars reads the rest."""

import csv
import functools
import io
import re
from collections import Counter
from collections.abc import Sequence

import numpy as np
import polars as pl

from forestep.errors import ForestepError
from forestep.tables import limits
from forestep.tables.cells import kind_of
from forestep.tables.grid import Grid
from forestep.tables.layout import HEAD_ROWS, TAIL_ROWS, Layout, Row, find_layout
from forestep.tables.numbers import proven_marks
from forestep.tables.options import ReadOptions
from forestep.tables.vocabulary import Lexicon

_SEPARATORS = "\t;|,"
_NO_SEPARATOR = "\x1f"
_LONGEST_LINE = 1 << 22
_SAMPLE_ROWS = 12
_STATED_SEPARATOR = re.compile(r'"?sep=(.)"?[\s,;]*')
_PLAIN = re.compile(r" *(?:-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][-+]?\d+)?|NaN|nan)?")
_PADDING = " \t\r\x00\x1a\N{NO-BREAK SPACE}\N{IDEOGRAPHIC SPACE}"


def _split(line: str, separator: str) -> list[str]:
    cells = line.split(separator)
    if '"' in line:
        try:
            cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
        except csv.Error as error:
            raise ForestepError(f"a line cannot be split into cells ({error})") from None
    return [cell.strip(_PADDING) for cell in cells]


def _head(text: str) -> list[str]:
    """The first lines, with no copy of the rest."""
    size = 1 << 14
    while size < len(text) and text.count("\n", 0, size) < HEAD_ROWS and size < 16 * _LONGEST_LINE:
        size *= 4
    lines = text[:size].split("\n", HEAD_ROWS)
    return lines if size >= len(text) and len(lines) <= HEAD_ROWS else lines[:-1] or lines


def _separator(lines: Sequence[str]) -> str:
    """The character that cuts most of the late lines into the cleanest values."""
    filled = [line for line in lines if line.strip(_PADDING + _SEPARATORS + '"')]
    late = filled[-_SAMPLE_ROWS:]
    if stated := _STATED_SEPARATOR.fullmatch(lines[0]):
        return stated[1]

    def cleanness(separator: str) -> tuple[bool, float]:
        rows = [_split(line, separator) for line in late]
        kinds = Counter(kind_of(cell) for row in rows for cell in row)
        even = len({len(row) for row in rows}) == 1
        return even, (kinds["number"] + kinds["time"]) / kinds.total()

    found = [s for s in _SEPARATORS if 2 * sum(s in line for line in late) >= len(late) > 0]
    single = 2 * sum(kind_of(line.strip(_PADDING)) in ("number", "time") for line in late) > len(
        late
    )
    if found == [","] and single and kind_of(filled[0].strip()) == "text":
        # One column with decimal commas, unless a header has a comma too.
        if not any("," in line and kind_of(line.strip()) == "text" for line in filled):
            return _NO_SEPARATOR
    if len(found) > 1:
        return max(found, key=lambda separator: cleanness(separator)[::-1])
    if found:
        return found[0]
    spaced = late and all(len(line.split()) > 1 for line in late[-3:])
    return " " if spaced and not single and cleanness(" ")[1] else _NO_SEPARATOR


def _rows(lines: Sequence[str], separator: str) -> list[list[str]]:
    """The first lines as cells. A header may have another separator than its rows."""
    rows = [_split(line, separator) for line in lines]
    width = Counter(len(row) for row in rows if any(row)).most_common(1)[0][0]
    for place, row in enumerate(rows[:_SAMPLE_ROWS]):
        if len(row) == 1 and width > 2:
            others = (_split(lines[place], other) for other in _SEPARATORS)
            rows[place] = next((cells for cells in others if len(cells) == width), row)
    return rows


def _end(text: str, start: int, separator: str, layout: Layout) -> tuple[int, list[Row]]:
    """Where the data ends, and the rows of footers after it."""
    end = len(text)
    footers: list[Row] = []
    while end > start and len(footers) < TAIL_ROWS:
        while end > start and text[end - 1] in "\r\n":
            end -= 1
        begin = max(text.rfind("\n", start, end) + 1, start)
        line = text[begin:end]
        row = _split(line, separator)
        if line.count('"') % 2 or not layout.is_footer(row):
            break
        end = begin
        if any(row):
            footers.insert(0, row)
        elif not any(text[max(start, end - 4096) : end].strip(_PADDING + separator + '\n"')):
            end = start + len(text[start:end].rstrip(_PADDING + separator + '\n"'))
            end = min(len(text), text.find("\n", end) % (len(text) + 1))
    return end, footers


class _Body:
    """The lines of data, and the ways to read them."""

    def __init__(self, source: str, content: bytes, separator: str, width: int, line: int) -> None:
        self.source = source
        self.content = content
        self.separator = separator
        self.width = width
        self.first_line = line

    def quickly(self, numeric: Sequence[int] = ()) -> pl.DataFrame | None:
        """By polars, with some columns as numbers. None unless each line gave one sound row."""
        schema = {str(n): pl.Float64 if n in numeric else pl.String for n in range(self.width)}
        try:
            frame = pl.read_csv(
                self.content,
                has_header=False,
                separator=self.separator,
                schema=schema,
                missing_columns="insert",
            )
        except pl.exceptions.PolarsError:
            return None
        if b'"' in self.content and len(frame) != self.content.count(b"\n") + 1:
            return None
        return frame

    def carefully(self) -> tuple[pl.DataFrame, list[int]]:
        """By Python's csv module, which knows the line of each row and of each fault."""
        lines = io.StringIO(self.content.decode(), newline="")
        reader = csv.reader(lines, delimiter=self.separator, skipinitialspace=True)
        rows, starts = [], [self.first_line]
        try:
            for row in reader:
                if any(cell.strip() for cell in row[self.width :]):
                    raise csv.Error(
                        f"{len(row)} cells where the table has {self.width} columns. A cell that "
                        f"holds {self.separator!r} needs quotes"
                    )
                if reader.line_num + self.first_line > starts[-1] + 1 and any(
                    self.separator in cell.partition("\n")[2]
                    and cell.count(self.separator) >= self.width - 1
                    for cell in row
                ):
                    raise csv.Error("a quote is opened and not closed")
                rows.append(row[: self.width] + [""] * (self.width - len(row)))
                starts.append(self.first_line + reader.line_num)
        except csv.Error as error:
            raise ForestepError(f"{self.source}, line {starts[-1]}: {error}.") from None
        schema = {str(place): pl.String for place in range(self.width)}
        return pl.DataFrame(rows, schema, orient="row"), starts[:-1]


def _refuse_cut(source: str, text: str, start: int, separator: str) -> None:
    """A last line that has no line end, and fewer cells than those before it, was cut short."""
    *before, last = text[max(start, len(text) - 4096) :].split("\n")[-4:]
    if before[1:] and last.strip():
        cells = len(_split(last, separator))
        open_quote = last.count('"') % 2 and not any(line.count('"') % 2 for line in before)
        if open_quote or all(len(_split(line, separator)) > cells for line in before[1:]):
            line = text.count("\n") + 1
            raise ForestepError(f"{source}, line {line}: the file is cut short in this line.")


def read_delimited(source: str, text: str, lexicon: Lexicon, options: ReadOptions) -> Grid:
    """The grid in a text."""
    if re.search(r"\r[^\n]", text[: _LONGEST_LINE // 256]):
        text = re.sub(r"\r*\n|\r", "\n", text)
    lines = _head(text)
    opening = text[:4096].lstrip().lower()
    if opening.startswith(("<!doctype", "<html", "<?xml", '{"', "[{", "[[", "{\n", "[\n")):
        raise ForestepError(f"{source}: this is a web page, XML or JSON, not a table.")
    limits.check_limit(source, max(map(len, lines)), _LONGEST_LINE, "characters in a line")
    if len(text) > limits.MAX_ROWS:
        limits.check_shape(source, text.count("\n"), 1)
    separator = _separator(lines)
    if separator == " ":
        text = re.sub(r" +", "\t", re.sub(r"(?m)^ +| +(?=\r?$)", "", text))
        lines, separator = _head(text), "\t"
    if not any(line.strip(_PADDING + separator + '"') for line in lines):
        raise ForestepError(f"{source}: there are no rows of data.")
    rows = _rows(lines, separator)
    if _STATED_SEPARATOR.fullmatch(lines[0]):
        rows[0] = []
    layout = find_layout(rows, lexicon)
    start = sum(len(line) + 1 for line in lines[: layout.start])
    end, footers = _end(text, start, separator, layout)
    if end <= start:
        raise ForestepError(f"{source}: there are no rows of data.")
    if end == len(text):
        _refuse_cut(source, text, start, separator)

    sample = rows[
        layout.start : layout.start + text.count("\n", start, min(end, start + 65536)) + 1
    ]
    usual = Counter(map(len, filter(any, sample))).most_common(1)
    width = usual[0][0] if usual else 1
    if layout.names:
        # Cells past the header may be empty, as after a trailing separator, but never filled.
        spare = not any(any(row[len(layout.names) :]) for row in sample)
        width = max(width, len(layout.names)) if spare else len(layout.names)
    limits.check_shape(source, (end - start) // (len(lines[layout.start]) + 1) // 2, width)
    sample = sample[:: max(1, len(sample) // _SAMPLE_ROWS)]
    marks = {options.decimal} if options.decimal else proven_marks(c for row in sample for c in row)
    numeric = []
    if marks == {"."} or (not marks and separator in ",\t"):
        numeric = [
            place
            for place, kind in layout.kinds.items()
            if kind == "number"
            and all(_PLAIN.fullmatch(r[place]) for r in sample if place < len(r))
        ]

    body = _Body(source, text[start:end].encode(), separator, width, layout.start + 1)
    quoted_after_space = any(f'{separator} "' in line for line in lines)
    frame = None if quoted_after_space else body.quickly(numeric)
    if frame is None and numeric and not quoted_after_space:
        frame = body.quickly()
    if frame is None:
        frame, starts = body.carefully()
        numbers: range | np.ndarray = np.array(starts)
    else:
        numbers = range(body.first_line, body.first_line + len(frame))

    @functools.cache
    def as_text() -> pl.DataFrame:
        frame = body.quickly()
        return body.carefully()[0] if frame is None else frame

    grid = Grid(
        source,
        layout.names,
        frame.get_columns(),
        numbers,
        labels=layout.labels,
        separator=separator,
        mark=marks.pop() if len(marks) == 1 else None,
        as_written=lambda place: as_text().to_series(place),
    )
    if layout.skipped:
        grid.note_skipped([place + 1 for place in layout.skipped], rows[layout.skipped[0]])
    if footers:
        grid.note_skipped(range(numbers[-1] + 1, numbers[-1] + 1 + len(footers)), footers[0])
    return grid
