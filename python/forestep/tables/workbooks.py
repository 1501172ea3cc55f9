"""Excel and OpenDocument sheets, to a grid."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal

import fastexcel
import polars as pl

from forestep.errors import ForestepError, unknown
from forestep.tables.grid import Grid
from forestep.tables.layout import HEAD_ROWS, TAIL_ROWS, Layout, find_layout
from forestep.tables.vocabulary import Lexicon, name_key


@contextmanager
def _opened(source: str, content: bytes) -> Iterator[fastexcel.ExcelReader]:
    try:
        yield fastexcel.read_excel(content)
    except fastexcel.FastExcelError as error:
        why = str(error).partition("\n")[0]
        raise ForestepError(f"{source}: the workbook is damaged or locked ({why}).") from None


def sheets(source: str, content: bytes) -> list[str]:
    """The names of a workbook's sheets."""
    with _opened(source, content) as book:
        return book.sheet_names


def _load(
    book: fastexcel.ExcelReader, sheet: str, kind: Literal["string", "float"]
) -> pl.DataFrame:
    return pl.DataFrame(book.load_sheet(sheet, header_row=None, skip_rows=0, dtypes=kind))


def _rows(frame: pl.DataFrame) -> list[list[str]]:
    return [[(cell or "").strip() for cell in row] for row in frame.rows()]


def _choose(
    source: str, book: fastexcel.ExcelReader, wanted: str | None, lexicon: Lexicon
) -> tuple[str, pl.DataFrame, Layout]:
    """The sheet that was asked for, or else the one whose header names the most roles."""
    names = book.sheet_names
    if wanted is not None:
        names = [name for name in names if name_key(name) == name_key(wanted)]
        names = [wanted] if wanted in names else names
        if not names:
            raise ForestepError(f"{source}: {unknown('sheet', wanted, book.sheet_names)}")
    found = []
    for name in names:
        frame = _load(book, name, "string")
        if any(map(any, head := _rows(frame.head(HEAD_ROWS)))):
            found.append((name, frame, find_layout(head, lexicon)))
    if not found:
        raise ForestepError(f"{source}: there are no rows of data.")
    scores = [(lexicon.hits(layout.names or ()), bool(layout.kinds)) for _, _, layout in found]
    best = [sheet for sheet, score in zip(found, scores, strict=True) if score == max(scores)]
    if len(best) > 1:
        listed = ", ".join(repr(name) for name, _, _ in best)
        raise ForestepError(f"{source}: the sheets {listed} fit equally. Choose one with --sheet.")
    return best[0]


def read_workbook(source: str, content: bytes, lexicon: Lexicon, sheet: str | None) -> Grid:
    """The grid on one sheet."""
    with _opened(source, content) as book:
        name, texts, layout = _choose(source, book, sheet, lexicon)
        # As text, numbers keep only nine decimals.
        numbers = _load(book, name, "float")
        several = len(book.sheet_names) > 1
    filled = texts.select(pl.any_horizontal(pl.all().str.strip_chars() != "")).to_series()
    end = last = filled.arg_true()[-1] + 1
    while end > max(layout.start, last - TAIL_ROWS) and layout.is_footer(_rows(texts[end - 1])[0]):
        end -= 1
    columns = []
    for text, number in zip(texts[layout.start : end], numbers[layout.start : end], strict=True):
        numeric = text.cast(pl.Float64, strict=False).is_not_null() & number.is_not_null()
        exact = number.cast(pl.String).zip_with(numeric & (number % 1 != 0), text)
        columns.append(exact)
    lines = range(layout.start + 1, end + 1)
    grid = Grid(source, layout.names, columns, lines, "row", layout.labels)
    if several:
        grid.notes.append(f"Read the sheet {name!r}.")
    if layout.skipped:
        grid.note_skipped([row + 1 for row in layout.skipped], _rows(texts[layout.skipped[0]])[0])
    if end < last:
        grid.note_skipped([last], _rows(texts[last - 1])[0])
    return grid
