"""Frames as the sheets of a workbook that is ready to read and to print."""

import io
import re
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
import polars as pl
import xlsxwriter

from forestep.errors import ForestepError
from forestep.files import StrPath, write_bytes
from forestep.time import to_utc

MOST_ROWS = 1_048_575
_DAY_ZERO = np.datetime64("1899-12-30", "us")


def sheet_name(wanted: str, taken: Collection[str]) -> str:
    """The nearest name that Excel allows and no other sheet has."""
    plain = re.sub(r"[\[\]:*?/\\\x00-\x1f]", " ", wanted)[:31].strip("' ") or "Sheet"
    used, name, count = {"history", *(name.lower() for name in taken)}, plain, 1
    while name.lower() in used:
        count += 1
        name = f"{plain[:24]} ({count})"
    return name


def _wall_clock(column: pl.Series) -> pl.Series:
    """A spreadsheet has no zones. Where a local time would mean another moment, the column is text."""
    if not (zone := getattr(column.dtype, "time_zone", None)):
        return column
    local = column.dt.replace_time_zone(None)
    same = to_utc(local.drop_nulls().to_numpy(), zone) == column.drop_nulls().to_numpy()
    return local if same.all() and zone != "UTC" else column.dt.to_string("%Y-%m-%d %H:%M:%S%.f%:z")


def _fill(sheet: Any, frame: pl.DataFrame, styles: Mapping[str, Any]) -> None:
    for place, column in enumerate(map(_wall_clock, frame)):
        sheet.write_string(0, place, column.name, styles["header"])
        write, style, width = sheet.write_number, None, 8
        if column.dtype in (pl.Datetime, pl.Date):
            style, width = (styles["date"], 14) if column.dtype == pl.Date else (styles["time"], 20)
            column = pl.Series(
                (column.to_numpy() - _DAY_ZERO) / np.timedelta64(1, "D"), nan_to_null=True
            ).alias(column.name)
        elif not column.dtype.is_numeric():
            # Text is written as text, so a name that begins with = is no formula.
            write, column = sheet.write_string, column.cast(pl.String)
            lengths = column.str.len_chars().fill_null(0).to_numpy()
            width = min(int(lengths.max(initial=0)), 60) + 1
        sheet.set_column(place, place, max(width, len(column.name) + 3))
        for row, cell in enumerate(column.to_list(), 1):
            if cell is not None:
                write(row, place, cell, style)
    sheet.freeze_panes(1, 0)
    sheet.autofilter(0, 0, len(frame), frame.width - 1)
    sheet.set_landscape()
    sheet.fit_to_pages(1, 0)
    sheet.repeat_rows(0)
    sheet.hide_gridlines(0)
    sheet.set_header("&L&B&A&RPage &P of &N")


def write_sheets(frames: Mapping[str, pl.DataFrame], path: StrPath) -> None:
    """Write a sheet for each frame, under its name. The file is whole or untouched."""
    if any(len(frame) > MOST_ROWS for frame in frames.values()):
        raise ForestepError(
            f"Cannot write {path}: a sheet holds at most {MOST_ROWS:,} rows. Use .csv."
        )
    content = io.BytesIO()
    with xlsxwriter.Workbook(content, {"in_memory": True}) as book:
        styles = {
            "header": book.add_format({"bold": True, "bg_color": "#E8ECF2", "bottom": 1}),
            "time": book.add_format({"num_format": "ddd yyyy-mm-dd hh:mm", "align": "left"}),
            "date": book.add_format({"num_format": "ddd yyyy-mm-dd", "align": "left"}),
        }
        for name, frame in frames.items():
            _fill(book.add_worksheet(name), frame, styles)
    write_bytes(path, content.getvalue())
