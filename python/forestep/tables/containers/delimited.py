"""Delimited text to a grid. Its first and last lines show how the rest is to be read."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from forestep.errors import ForestepError
from forestep.tables import limits
from forestep.tables.containers.compression import Content
from forestep.tables.containers.lines import PADDING, Body, count_letter, split
from forestep.tables.grid import Grid, no_rows
from forestep.tables.layout.cells import kind_of
from forestep.tables.layout.regions import HEAD_ROWS, TAIL_ROWS, Layout, Row, find_layout
from forestep.tables.layout.vocabulary import Lexicon
from forestep.tables.options import ReadOptions
from forestep.tables.values.numbers import proven_marks
from forestep.tables.values.time_formats import sure_pattern

_SEPARATORS = "\t;|,"
_NO_SEPARATOR = "\x1f"
_SAMPLE_ROWS = 12
_GLANCE = 1 << 14
_STATED_SEPARATOR = re.compile(r'"?sep=([\t,;|~^])"?[\s,;]*')
_LONE_RETURN = re.compile(rb"\r[^\n]")
_MARKUP = re.compile(rb"(?i)\s*(?:<!doctype|<html|<\?xml)")
_PLAIN_NUMBER = re.compile(r"-?(?!0\d)\d+(?:[.,]\d*)?(?:[eE][-+]?\d+)?")
_SHORT_HEAD = 5


class _Survey(NamedTuple):
    content: Content
    separator: str
    rows: list[list[str]]
    layout: Layout
    start: int
    """The byte at which the data begins."""


def _head(source: str, content: Content, count: int) -> list[str]:
    """The first lines, with no copy of the rest."""
    lines: list[str] = []
    start = 0
    while len(lines) < count and start <= len(content):
        end = content.find(b"\n", start) % (len(content) + 1)
        limits.check_limit(source, end - start, limits.MAX_LINE_BYTES, "bytes in a line")
        lines.append(content[start:end].decode())
        start = end + 1
    return lines


def _share_of_values(rows: Sequence[Row]) -> float:
    kinds = Counter(kind_of(cell) for row in rows for cell in row)
    return (kinds["number"] + kinds["time"]) / kinds.total()


def _is_remark(line: str) -> bool:
    """Whether a line is words alone, with nothing that could separate cells but spaces."""
    return not any(s in line for s in _SEPARATORS) and kind_of(line.strip(PADDING + '"')) == "text"


def _separator(lines: Sequence[str]) -> str:
    """The character that cuts most of the late lines into the cleanest values."""
    if stated := _STATED_SEPARATOR.fullmatch(lines[0]):
        return stated[1]
    filled = [line for line in lines if line.strip(PADDING + _SEPARATORS + '"')] or lines
    late = [line for line in filled[-_SAMPLE_ROWS:] if not _is_remark(line)] or filled[
        -_SAMPLE_ROWS:
    ]

    def cleanness(separator: str) -> tuple[float, int]:
        rows = [split(line, separator) for line in late]
        return _share_of_values(rows), -len({len(row) for row in rows})

    found = [s for s in _SEPARATORS if 2 * sum(s in line for line in late) >= len(late)]
    if len(found) > 1:
        return max(found, key=cleanness)
    if found and (found != [","] or "," in filled[0]):
        return found[0]
    whole = [split(line, _NO_SEPARATOR) for line in late]
    if _share_of_values(whole) < 0.5:
        spaced = (
            not found and all(len(line.split()) > 1 for line in late[-3:]) and cleanness(" ")[0]
        )
        return " " if spaced else next(iter(found), _NO_SEPARATOR)
    # Each line is one value. Its comma marks decimals, unless a header has a comma too.
    headed = any("," in line and kind_of(line.strip(PADDING + '"')) == "text" for line in filled)
    return "," if found and headed else _NO_SEPARATOR


def _rows(lines: Sequence[str], separator: str) -> list[list[str]]:
    """The first lines as cells. A header may have another separator than its rows."""
    rows = [split(line, separator) for line in lines]
    if _STATED_SEPARATOR.fullmatch(lines[0]):
        rows[0] = []
    width = max(map(len, rows[-_SAMPLE_ROWS:]))
    for place, row in enumerate(rows[:_SAMPLE_ROWS]):
        if len(row) == 1 and width > 2:
            others = (split(lines[place], other) for other in _SEPARATORS)
            rows[place] = next((cells for cells in others if len(cells) == width), row)
    return rows


def _end(content: Content, start: int, separator: str, layout: Layout) -> tuple[int, list[Row]]:
    """Where the line of the last row of data ends, and the footers after it."""
    idle = f' \t\r\n"\x00\x1a{separator}'.encode()
    end = len(content)
    footers: list[Row] = []
    while True:
        last = max(start, end - _GLANCE)
        last += len(content[last:end].rstrip(idle))
        if last == end - _GLANCE > start:
            end = last
            continue
        begin = max(content.rfind(b"\n", start, last) + 1, start)
        end = content.find(b"\n", last) + 1 or len(content)
        if last <= start:
            return start, footers
        line = content[begin:end].decode().rstrip("\n")
        row = split(line, separator)
        if len(footers) == TAIL_ROWS or line.count('"') % 2 or not layout.is_footer(row):
            return end, footers
        footers.insert(0, row)
        end = begin


def _refuse_cut(source: str, content: Content, start: int, separator: str) -> None:
    """A last line that has no line end, and fewer cells than those before it, was cut short."""
    tail = content[max(start, len(content) - _GLANCE) :].split(b"\n")[1:][-3:]
    if len(tail) > 1:
        *before, last = (line.decode() for line in tail)
        cells = len(split(last, separator))
        open_quote = last.count('"') % 2 and not any(line.count('"') % 2 for line in before)
        if open_quote or all(len(split(line, separator)) > cells for line in before):
            line = count_letter(content, "\n", 0, len(content)) + 1
            raise ForestepError(f"{source}, line {line}: the file is cut short in this line.")


def _width(sample: Sequence[Row], layout: Layout, separator: str, lexicon: Lexicon) -> int:
    """How many columns there are. Cells past the header are refused where they may be a shift."""
    usual = Counter(map(len, sample)).most_common(1)[0][0]
    names = layout.names
    if names is None:
        return usual
    empty = not any(any(row[len(names) :]) for row in sample)
    anchored = separator != "," and layout.kinds.get(0) == "time" and lexicon.match(names[0])
    return max(usual, len(names)) if empty or anchored else len(names)


def _numeric(sample: Sequence[Row], layout: Layout) -> set[int]:
    """The columns that look like plain numbers. Leading zeros mark a code or a clock."""
    return {
        place
        for place, kind in layout.kinds.items()
        if kind == "number"
        and all(
            _PLAIN_NUMBER.fullmatch(row[place]) for row in sample if any(row[place : place + 1])
        )
    }


def _dates(row: Row, layout: Layout, date_format: str | None) -> dict[int, str]:
    """The pattern of each column of dates whose spelling has only one reading."""
    if "%" in (date_format or ""):
        return {}
    timed = (place for place in range(len(row)) if layout.kinds.get(place) == "time")
    return {place: found for place in timed if (found := sure_pattern(row[place], date_format))}


def _survey(source: str, content: Content, count: int, lexicon: Lexicon) -> _Survey | None:
    """What the first `count` lines show. None if they are empty."""
    lines = _head(source, content, count)
    separator = _separator(lines)
    if separator == " ":
        content = re.sub(rb" +", b"\t", re.sub(rb"(?m)^ +| +(?=\r?$)", b"", content[:]))
        lines, separator = _head(source, content, count), "\t"
    limits.check_shape(source, 1, max(line.count(separator) for line in lines))
    rows = _rows(lines, separator)
    if not any(map(any, rows)):
        return None
    layout = find_layout(rows, lexicon)
    start = sum(len(line.encode()) + 1 for line in lines[: layout.start])
    return _Survey(content, separator, rows, layout, start)


def _is_evident(survey: _Survey, lexicon: Lexicon) -> bool:
    """Whether the first line is a header that names several roles, with data right below it."""
    names, start = survey.layout.names, survey.layout.start
    return start == 1 and lexicon.hits(names or ()) >= 3 and all(map(any, survey.rows[:-1]))


def read_delimited(
    source: str, content: Content, lexicon: Lexicon, options: ReadOptions, typed_dates: bool
) -> Grid:
    """The grid in UTF-8 text. For `typed_dates`, see `read_tables`."""
    if _MARKUP.match(content[:_GLANCE]):
        raise ForestepError(f"{source}: this is a web page or XML, not a table.")
    if _LONE_RETURN.search(content[:_GLANCE]):
        content = content[:].replace(b"\r\r\n", b"\n").replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    survey = _survey(source, content, _SHORT_HEAD, lexicon)
    if not (survey and _is_evident(survey, lexicon)):
        survey = _survey(source, content, HEAD_ROWS, lexicon)
    if not survey:
        raise no_rows(source)
    content, separator, rows, layout, start = survey
    sample = [row for row in rows[layout.start :] if any(row)]
    end, footers = _end(content, start, separator, layout)
    if not sample or end == start:
        raise no_rows(source)
    if end == len(content) and content[-1:] != b"\n":
        _refuse_cut(source, content, start, separator)

    sample = sample[:: max(1, len(sample) // _SAMPLE_ROWS)]
    marks = set(options.decimal or proven_marks(cell for row in sample for cell in row))
    mark = min(marks) if len(marks) == 1 else None
    # Until the decimal mark is certain, numbers stay text.
    typed = mark != separator if mark else not marks and separator in ",\t"
    width = _width(sample, layout, separator, lexicon)
    body = Body(
        source, content, start, end, layout.start + 1, separator, width, typed and mark == ","
    )
    dates = _dates(sample[0][:width], layout, options.date_format) if typed_dates else {}
    columns, lines = body.read(_numeric(sample, layout) if typed else (), dates)
    grid = Grid(source, layout.names, columns, lines, layout.labels, separator, mark, body.text)
    grid.sample = sample
    grid.note_skipped([rows[place] for place in layout.skipped], "above")
    grid.note_skipped(footers, "below")
    return grid
