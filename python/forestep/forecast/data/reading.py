"""Reads one series or many from a file or a frame, in long or wide form."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Literal

import numpy as np
import polars as pl

from forestep.errors import ForestepError
from forestep.forecast.arrays import Floats, Rows
from forestep.forecast.data.future import LABEL, known_names
from forestep.forecast.data.grouping import Columns, to_series
from forestep.forecast.data.panel import Panel
from forestep.forecast.data.series import MAX_GAP, Series
from forestep.tables import TIME_WORDS, ReadOptions, Table, is_frame, read_table, words
from forestep.time import Frequency

Names = str | Sequence[str]
_WORDS = {
    **TIME_WORDS,
    "value": ("y", "target", "close"),
    "id": words(
        """unique id, series id, item id, product id, series, sku, item, product, article, artikel,
        symbol, ticker, store id, store"""
    ),
}
_MOST_LABELS = 32


def _names(given: Names | None, table: Table) -> list[str]:
    """Names from a list or from text with commas, unless that text is itself a column's name."""
    if not isinstance(given, str):
        return list(given or ())
    return [given] if given in table.names else [*filter(None, map(str.strip, given.split(",")))]


def _position(table: Table, name: str) -> int:
    """A column by its own name first, which a role of the same name must not hide."""
    if table.names.count(name) == 1:
        return table.names.index(name)
    numbered = name.isdecimal() and int(name) <= len(table.names)
    return table.position(int(name) - 1 if numbered else name)


def _targets(table: Table, taken: Sequence[int], wide: bool) -> list[int]:
    """The obvious column to forecast or, in a wide table, every column of numbers."""
    if "value" in table:
        return [table.position("value")]
    numeric = [
        place
        for place, name in enumerate(table.names)
        if place not in taken and name not in table.time_columns and table.kind(place) == "number"
    ]
    if len(numeric) == 1 or (numeric and wide):
        return numeric
    listed = ", ".join(table.names[place] for place in numeric[:20])
    raise ForestepError(
        f"{table.source}: choose the column to forecast with --column, from: {listed}."
        if numeric
        else f"{table.source} has no column of numbers to forecast."
    )


def _codes(table: Table, places: Sequence[int]) -> tuple[Rows, list[str]]:
    """Which series each row is of, numbered as they first appear, and the series' ids."""
    keys = pl.DataFrame({str(place): table.cells(place) for place in places})
    runs = keys.select(pl.struct(pl.all()).rle_id()).to_series().to_numpy()
    firsts = np.flatnonzero(np.diff(runs, prepend=runs[:1] + 1))
    texts = pl.DataFrame(
        {
            str(place): table.text(place, required=True)[firsts].str.replace_all("\xa0", " ")
            for place in places
        }
    )
    labels = texts.select(pl.concat_str(pl.all(), separator="/")).to_series()
    ids = labels.unique(maintain_order=True)
    if len(ids) != texts.n_unique():
        raise ForestepError(f"{table.source}: two series get one id when their parts are joined.")
    plain = ids.str.normalize("NFKC").str.to_lowercase().str.strip_chars_end(".")
    if len(alike := plain.filter(plain.is_duplicated())):
        first, second = ids.filter(plain == alike[0])[:2]
        table.note(
            f"{first} and {second} differ only in spelling, and count as two series. If they are "
            "one, spell them alike."
        )
    codes = labels.cast(pl.Enum(ids)).to_physical().to_numpy().astype(np.int64)
    return codes[runs], ids.to_list()


def _find_ids(table: Table, taken: Sequence[int], values: Floats | None) -> list[int]:
    """The columns that tell series apart: one named so, and any that repeated stamps call for."""
    free = [
        p for p, name in enumerate(table.names) if p not in taken and name not in table.time_columns
    ]
    found = [
        p for p in table.fits("id") if p in free and 1 < table.cells(p).n_unique() <= len(table) / 2
    ][:1]
    others = [
        p for p in free if p not in found and (table.kind(p) == "text" or p in table.fits("id"))
    ]
    if not others or not (stamps := table.timeline()):
        return found
    rows = pl.DataFrame({"time": stamps.time} | {str(p): table.cells(p) for p in found + others})
    if values is not None:
        rows = rows.with_columns(value=values)

    def clashes(places: list[int]) -> int:
        keys = ["time", *map(str, places)]
        return (len(rows) if values is None else rows.n_unique([*keys, "value"])) - rows.n_unique(
            keys
        )

    # A few clashes are corrections, or the hour in which the clocks go back.
    while others and (left := clashes(found)) > 1 + len(table) // 1_000:
        best = min(
            others, key=lambda place: (clashes([*found, place]), rows[str(place)].n_unique())
        )
        others.remove(best)
        if clashes([*found, best]) < 0.9 * left and rows[str(best)].n_unique() <= len(table) / 2:
            found.append(best)
    return sorted(found)


def _as_named(table: Table, given: Names) -> dict[str, int]:
    """Columns under the names that were given, so that a model finds them in any letter case."""
    places = {name: _position(table, name) for name in _names(given, table)}
    return {table.name(at) if name.isdecimal() else name: at for name, at in places.items()}


def _regressors(table: Table, given: Names, labelled: bool = True) -> dict[str, Floats]:
    """Columns as numbers. Yes and no become 1 and 0, and other text an indicator for each label."""
    columns: dict[str, Floats] = {}
    for name, place in _as_named(table, given).items():
        if table.kind(place) != "text":
            columns[name] = numbers = table.numbers(place)
            if (blank := np.isnan(numbers)).any() and (numbers[~blank] == 1).all():
                columns[name] = 1.0 - blank  # A tick on some rows, and nothing on the others.
            continue
        try:
            columns[name] = table.flags(place).astype(float)
        except ForestepError:
            if not labelled:
                raise
            text = table.text(place)
            if len(labels := text.drop_nulls().unique().sort()) > _MOST_LABELS:
                raise ForestepError(
                    f"{name} has {len(labels):,} labels, and the limit is {_MOST_LABELS}."
                ) from None
            for label in labels:
                columns[name + LABEL + label] = text.eq_missing(label).to_numpy().astype(float)
    return columns


def _by_rows(table: Table, options: ReadOptions) -> Columns | None:
    """A table with a row for each series, whose other headers are dates or are numbered."""
    headers = table.names[1:]
    if len(headers) < 4 or table.kind(0) == "time":
        return None
    numbered = all(re.fullmatch(r"\D{0,8}\d+", name) for name in headers)
    stamps = None
    if all(re.search(r"\d", name) for name in headers):
        try:
            frame = pl.DataFrame({"date": headers, "y": 0.0})
            stamps = read_table(frame, options=replace(options, columns={}, sheet=None)).timeline()
        except ForestepError:
            stamps = None
    if (
        not (stamps or (numbered and table.kind(0) == "text"))
        or table.text(0).is_duplicated().any()
    ):
        return None
    values = np.column_stack([table.numbers(place + 1) for place in range(len(headers))])
    count = len(values)
    time = (np.tile(stamps.time, count), np.tile(stamps.local, count)) if stamps else None
    codes = np.repeat(np.arange(count), len(headers))
    return Columns("value", values.ravel(), time, codes, table.text(0, required=True).to_list())


def _zone_of(source: Any) -> str:
    """The named zone of a frame's times, or else "UTC", which stands for offsets."""
    kinds = [*getattr(source, "dtypes", ())] if len(getattr(source, "shape", ())) == 2 else []
    for holder in (getattr(source, "index", None), *kinds):
        if "/" in (zone := str(getattr(holder, "tz", None) or getattr(holder, "time_zone", ""))):
            return zone
    return "UTC"


def read_panel(
    source: Any,
    column: Names | None = None,
    *,
    id: Names | None = None,
    future: Names = (),
    covariates: Names = (),
    categories: Names = (),
    holidays: str | None = None,
    missing: Literal["fill", "zero"] | None = None,
    max_gap: int = MAX_GAP,
    options: ReadOptions | None = None,
    clock: Frequency | None = None,
    wide: bool = True,
) -> Panel:
    """Every series in a file, or in a pandas or polars frame.

    A long table names its series in the columns `id`, which are found if they are not given. In a
    `wide` table each column of numbers is a series, or each row if the headers are the dates.

    `future` names columns that are known ahead: rows at the end with a blank `column` carry their
    coming values. Of `covariates` only the past is used. `categories` describe a whole series, as
    its region does. `holidays` is a country such as "DE" or a region such as "AU-VIC".
    With `missing="zero"` the table is a list of sales: a step that has no row counts as 0, and the
    rows of one step add up.
    """
    options = options or ReadOptions()
    table = read_table(source, _WORDS, options)
    targets, keys, ahead, past, fixed = groups = [
        [_position(table, name) for name in _names(given, table)]
        for given in (column, id, future, covariates, categories)
    ]
    if twice := {*targets} & {*keys, *ahead, *past, *fixed}:
        raise ForestepError(
            f"{table.name(twice.pop())} is the column to forecast, not a covariate."
        )
    if twice := {*ahead} & {*past}:
        raise ForestepError(
            f"{table.name(twice.pop())} is either known ahead or not: name it once."
        )
    columns = (
        None if targets or any(groups[2:]) or keys not in ([], [0]) else _by_rows(table, options)
    )
    if columns:
        keys = []
    else:
        # A zone can only be applied once the series are told apart, for the hour that comes twice.
        table.options = replace(options, timezone=None)
        table.timeline()
        if not keys:
            named = targets or table.fits("value")
            values = table.numbers(named[0]) if len(named) == 1 else None
            keys = _find_ids(table, [*targets, *ahead, *past], values)
        table.options = options
        codes, ids = _codes(table, keys) if keys else (np.zeros(len(table), np.int64), [])
        stamps = table.timeline(codes if keys else None)
        targets = targets or _targets(
            table, [*keys, *ahead, *past, *fixed], wide and not (keys or ahead or past)
        )
        columns = Columns(
            table.name(targets[0]),
            table.numbers(targets[0]),
            stamps and (stamps.time, stamps.local),
            codes,
            ids or [None],
            _regressors(table, future),
            _regressors(table, covariates, labelled=False),
            {name: table.text(place) for name, place in _as_named(table, categories).items()},
            (options.timezone or _zone_of(source)) if stamps and stamps.zoned else None,
        )
        if len(targets) > 1:
            columns = columns.with_targets({table.name(p): table.numbers(p) for p in targets})
            table.note(f"Each of {len(targets):,} columns is a series. Choose fewer with --column.")
        elif keys and not id:
            table.note(f"Series are told apart by {' and '.join(map(table.name, keys))}.")
    if columns.time is None:
        table.note("Found no timestamps: rows count as evenly spaced, oldest first.")
    series, notes = to_series(columns, max_gap, missing, clock, holidays)
    known_names(series[0])
    notes = [*table.notes, *notes]
    if len(series) == 1:
        series = [replace(series[0], notes=tuple(notes))]
    numbered = (
        is_frame(source)
        and len(keys) == 1
        and len(targets) == 1
        and table.cells(keys[0]).dtype.is_integer()
    )
    return Panel(
        tuple(series),
        tuple(map(table.name, keys)),
        tuple(notes),
        tuple(map(table.name, targets)),
        missing,
        hasattr(source, "iloc"),
        numbered,
    )


def read_series(
    source: Any,
    column: str | None = None,
    *,
    covariates: Names = (),
    future: Names = (),
    holidays: str | None = None,
    missing: Literal["fill", "zero"] | None = None,
    max_gap: int = MAX_GAP,
    options: ReadOptions | None = None,
    clock: Frequency | None = None,
) -> Series:
    """The one series of a file or a frame, with the table's timestamps where it has any.

    `column` may be left out where there is one column of numbers, or one named value, y, target
    or close. Rows without timestamps are taken to be evenly spaced, oldest first. The other
    settings are those of `read_panel`.
    """
    panel = read_panel(
        source,
        column and [column],
        future=future,
        covariates=covariates,
        holidays=holidays,
        missing=missing,
        max_gap=max_gap,
        options=options,
        clock=clock,
        wide=False,
    )
    if len(panel) > 1:
        raise ForestepError(
            f"The table holds several series, such as {panel.ids[0]} and {panel.ids[1]}. "
            "Read them with read_panel()."
        )
    return panel.series[0]
