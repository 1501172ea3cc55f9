"""Excel and OpenDocument sheets, to a grid."""

import io
import re
import zipfile
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Literal

import fastexcel
import polars as pl

from forestep.errors import ForestepError, unknown
from forestep.tables import limits
from forestep.tables.containers.compression import DAMAGE, ZIP
from forestep.tables.grid import Grid, no_rows
from forestep.tables.layout.regions import HEAD_ROWS, TAIL_ROWS, Layout, find_layout
from forestep.tables.layout.vocabulary import Lexicon, name_key

_STATED_END = re.compile(rb'<dimension ref="[A-Z]+\d+:([A-Z]{1,3})(\d{1,9})"')
_FILLED_CELL = re.compile(rb'<c r="([A-Z]{1,3})(\d{1,9})"[^>/]*>')


def _area(cells: Iterable[re.Match[bytes]]) -> int:
    """How many cells there are from A1 to the farthest row and column of these."""
    letters, rows = b"", 0
    for cell in cells:
        letters, rows = max(letters, cell[1].rjust(3, b"@")), max(rows, int(cell[2]))
    return rows * sum((letter - ord("@")) * 26**n for n, letter in enumerate(reversed(letters)))


def _check_areas(source: str, content: bytes) -> None:
    """A sheet is loaded as a full rectangle, which one stray cell can make larger than memory."""
    with zipfile.ZipFile(io.BytesIO(content)) as book:
        for name in book.namelist():
            if name.startswith("xl/worksheets/") and name.endswith(".xml"):
                with book.open(name) as sheet:
                    # The stated size counts cells that are only formatted.
                    if _area(_STATED_END.finditer(sheet.read(4096))) > limits.MAX_SHEET_CELLS:
                        area = _area(_FILLED_CELL.finditer(book.read(name)))
                        what = "cells up to a sheet's last row and column"
                        limits.check_limit(source, area, limits.MAX_SHEET_CELLS, what)


@contextmanager
def _opened(source: str, content: bytes) -> Iterator[fastexcel.ExcelReader]:
    try:
        if content.startswith(ZIP):
            _check_areas(source, content)
        yield fastexcel.read_excel(content)
    except (fastexcel.FastExcelError, *DAMAGE) as error:
        why = str(error).partition("\n")[0]
        raise ForestepError(f"{source}: the workbook is damaged or locked ({why}).") from None


def sheets(source: str, content: bytes) -> list[str]:
    """The names of a workbook's sheets."""
    with _opened(source, content) as book:
        return book.sheet_names


def _load(content: bytes, sheet: str, kind: Literal["string", "float"]) -> pl.DataFrame:
    book = fastexcel.read_excel(content)
    return pl.DataFrame(book.load_sheet(sheet, header_row=None, skip_rows=0, dtypes=kind))


def _rows(frame: pl.DataFrame) -> list[list[str]]:
    return [[(cell or "").strip() for cell in row] for row in frame.rows()]


def _candidates(source: str, sheets: list[str], wanted: str | None) -> list[str]:
    """The sheet that was asked for, or else all."""
    if wanted is None:
        return sheets
    names = [name for name in sheets if name_key(name) == name_key(wanted)]
    if not names:
        raise ForestepError(f"{source}: {unknown('sheet', wanted, sheets)}")
    return [wanted] if wanted in names else names


def _choose(
    source: str, content: bytes, names: list[str], lexicon: Lexicon
) -> tuple[str, pl.DataFrame, Layout]:
    """The sheet whose header names the most roles."""
    found = []
    for name in names:
        frame = _load(content, name, "string")
        if any(map(any, head := _rows(frame.head(HEAD_ROWS)))):
            found.append((name, frame, find_layout(head, lexicon)))
    if not found:
        raise no_rows(source)
    scores = [(lexicon.hits(layout.names or ()), bool(layout.kinds)) for _, _, layout in found]
    best = [sheet for sheet, score in zip(found, scores, strict=True) if score == max(scores)]
    if len(best) > 1:
        listed = ", ".join(repr(name) for name, _, _ in best)
        raise ForestepError(f"{source}: the sheets {listed} fit equally. Choose one with --sheet.")
    return best[0]


def _exact(text: pl.Series, number: pl.Series) -> pl.Series:
    """A column as numbers if it holds nothing else. As text, numbers keep only nine decimals."""
    numeric = text.cast(pl.Float64, strict=False).is_not_null() & number.is_not_null()
    # Cells of text can look like numbers, as 007 and 1.200 do.
    numeric &= ~text.str.contains(r"^[+]|^-?0\d|\.\d*0$|[eE]").fill_null(False)
    if numeric.sum() == text.count():
        return number.zip_with(numeric, pl.Series([None], dtype=pl.Float64))
    return _plain_times(number.cast(pl.String).zip_with(numeric & (number % 1 != 0), text))


def _plain_times(cells: pl.Series) -> pl.Series:
    """Times without the traces of how a sheet stores them, which is as fractional days."""
    if cells.str.starts_with("1904-01-01 ").all():
        # Times of day, in a workbook that counts its days from then.
        return cells.str.slice(len("1904-01-01 "))
    if not cells.str.contains(r"^\d{4}-\d\d-\d\d \d\d:\d\d:\d\d\.\d+$").any():
        return cells
    times = cells.str.to_datetime("%Y-%m-%d %H:%M:%S%.f", time_unit="ms", strict=False)
    # A column that was filled by adding a step drifts from it.
    for unit, drift in (("1m", 100), ("1s", 2)):
        whole = times.dt.round(unit)
        if ((whole - times).dt.total_milliseconds().abs() <= drift).all():
            return whole.dt.to_string("%Y-%m-%d %H:%M:%S").fill_null(cells)
    return cells


def read_workbook(source: str, content: bytes, lexicon: Lexicon, sheet: str | None) -> Grid:
    """The grid on one sheet."""
    with _opened(source, content) as book, ThreadPoolExecutor(1) as helper:
        names = _candidates(source, book.sheet_names, sheet)
        # A sheet must be parsed twice, so where it is known already both run at once.
        early = helper.submit(_load, content, names[0], "float") if len(names) == 1 else None
        name, texts, layout = _choose(source, content, names, lexicon)
        numbers = early.result() if early else _load(content, name, "float")
        several = len(book.sheet_names) > 1
    filled = texts.select(pl.any_horizontal(pl.all().str.strip_chars() != "")).to_series()
    end = last = filled.arg_true()[-1] + 1
    while end > max(layout.start, last - TAIL_ROWS) and layout.is_footer(_rows(texts[end - 1])[0]):
        end -= 1
    columns = map(_exact, texts[layout.start : end], numbers[layout.start : end])
    grid = Grid(
        source, layout.names, list(columns), range(layout.start + 1, end + 1), layout.labels
    )
    grid.is_sheet = True
    if several:
        grid.notes.append(f"Read the sheet {name!r}.")
    grid.note_skipped(_rows(texts[layout.skipped]), "above")
    grid.note_skipped([row for row in _rows(texts[end:last]) if any(row)], "below")
    return grid
