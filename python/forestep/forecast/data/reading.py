"""Reads a series from a file or a frame."""

from collections.abc import Sequence
from typing import Any

from forestep.errors import ForestepError
from forestep.forecast.data.series import MAX_GAP, Series, make_series
from forestep.tables import TIME_WORDS, ReadOptions, Table, read_table
from forestep.time import Frequency

_WORDS = {**TIME_WORDS, "value": ("y", "target", "close")}


def _obvious_column(table: Table, others: Sequence[str]) -> int:
    taken = {*table.time_columns, *others}
    numeric = [
        place
        for place, name in enumerate(table.names)
        if name not in taken and table.kind(place) == "number"
    ]
    if "value" in table:
        return table.position("value")
    if len(numeric) == 1:
        return numeric[0]
    listed = ", ".join(table.names[place] for place in numeric[:20])
    raise ForestepError(
        f"{table.source}: choose the column to forecast with --column, from: {listed}."
        if numeric
        else f"{table.source} has no column of numbers to forecast."
    )


def _position(table: Table, name: str) -> int:
    """A column by its own name first, which a role of the same name must not hide."""
    if table.names.count(name) == 1:
        return table.names.index(name)
    numbered = name.isdecimal() and int(name) <= len(table.names)
    return table.position(int(name) - 1 if numbered else name)


def read_series(
    source: Any,
    column: str | None = None,
    *,
    covariates: Sequence[str] = (),
    max_gap: int = MAX_GAP,
    options: ReadOptions | None = None,
    clock: Frequency | None = None,
) -> Series:
    """One column of a file or a frame, with the table's timestamps where it has any.

    `column` may be left out where there is one column of numbers, or one named value, y, target
    or close. Rows without timestamps are taken to be evenly spaced, oldest first.
    """
    options = options or ReadOptions()
    table = read_table(source, _WORDS, options)
    stamps = table.timeline()
    extra = {table.name(place): place for place in (_position(table, c) for c in covariates)}
    target = _position(table, column) if column else _obvious_column(table, list(extra))
    if target in extra.values():
        raise ForestepError(f"{table.name(target)} is the column to forecast, not a covariate.")
    values = table.numbers(target)
    others = {
        name: table.flags(place) if table.kind(place) == "text" else table.numbers(place)
        for name, place in extra.items()
    }
    if stamps is None:
        table.note("Found no timestamps: rows count as evenly spaced, oldest first.")
    return make_series(
        values,
        stamps and stamps.time,
        name=table.name(target),
        covariates=others,
        local_time=stamps and stamps.local,
        zone=(options.timezone or "UTC") if stamps and stamps.zoned else None,
        max_gap=max_gap,
        clock=clock,
        notes=table.notes,
    )
