"""Columns of names, durations and times, as every table of a shop has them."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime, timedelta, timezone

import numpy as np
import polars as pl
from numpy.typing import NDArray

from forestep._core import jobshop as core
from forestep.errors import ForestepError, unknown
from forestep.jobshop.model.shop import Floats, Ints
from forestep.tables import Key, ReadOptions, Stamps, Table, read_table, words
from forestep.time.timescale import SECONDS, Timescale, Unit
from forestep.time.units import SECOND, UNIT_WORDS, parse_length

MACHINE_WORDS = words(
    """machine, machine id, machine name, machine no, machine number, resource, resource id, work center,
    work centre, workstation, station, equipment, line, maschine, arbeitsplatz, máquina, macchina, 机器, 设备"""
)
START_WORDS = words(
    "start, start time, starts, begin, from, start date, beginn, von, début, inicio, 开始时间"
)
END_WORDS = words(
    "end, end time, ends, finish, finish time, until, to, end date, ende, bis, fin, 结束时间"
)
_UNITS = {
    word: unit for word, named in UNIT_WORDS.items() for unit in SECONDS if unit == f"{named.name}s"
}


def first(faulty: NDArray[np.bool_]) -> int | None:
    """The first row that is marked."""
    return int(faulty.argmax()) if faulty.any() else None


def with_units(names: Sequence[str]) -> tuple[str, ...]:
    """Column names, and each of them followed by a unit, as in duration_min."""
    return (
        *names,
        *(f"{name} {unit}" for name in names for unit in _UNITS if len(unit) > 1 or unit == "h"),
    )


def fold(name: str) -> str:
    """What two spellings of one name share: not letter case, letter width or a closing full stop."""
    return unicodedata.normalize("NFKC", name).lower().removesuffix(".") or name


def distinct(cells: pl.Series) -> tuple[Ints, list[str]]:
    """Each row's number among the different names, and each name as it is first spelt."""
    cells = cells.fill_null("")
    spellings = cells.unique(maintain_order=True)
    names: dict[str, tuple[int, str]] = {}
    codes = [names.setdefault(fold(name), (len(names), name))[0] for name in spellings.to_list()]
    numbered = cells.replace_strict(spellings, pl.Series(codes, dtype=pl.Int32))
    return numbered.to_numpy(), [name for _, name in names.values()]


def look_up(
    table: Table, key: Key, what: str, names: Sequence[str], anything: Sequence[str] = ()
) -> Ints:
    """Each row's place in `names`, or -1 for one of the words for `anything`."""
    codes, written = distinct(table.text(key, required=not anything))
    places = dict.fromkeys(anything, -1) | {fold(name): place for place, name in enumerate(names)}
    for code, name in enumerate(written):
        if fold(name) not in places:
            raise table.error(
                int((codes == code).argmax()), unknown(what, name, names).removesuffix(".")
            )
    return np.array([places[fold(name)] for name in written], np.int32)[codes]


def written_seconds(table: Table, key: Key) -> Floats | None:
    """A column whose cells all carry their own unit, in seconds; None for any other column."""
    if table.kind(key) in ("number", "empty"):
        return None
    codes, texts = distinct(table.text(key))
    seconds = [parse_length(text) if text else np.nan for text in texts]
    return None if None in seconds else np.array(seconds)[codes] / SECOND


def column_unit(table: Table, key: Key) -> Unit | None:
    """The unit at the end of a column's name, or in a row of units below it."""
    place = table.position(key)
    for text in (table.names[place], *(row[place] for row in table.labels if place < len(row))):
        parts = re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[^\W\d_A-Z]+", text or "")
        if parts and parts[-1].lower() in _UNITS:
            return _UNITS[parts[-1].lower()]
    return None


def _in_range(table: Table, key: Key, times: Floats) -> Floats:
    if (row := first(times < 0)) is not None:
        raise table.error(row, f"{table.name(key)} is negative: {table.text(key)[row]}")
    if (row := first(times > core.MAX_TIME)) is not None:
        raise table.error(row, f"{table.name(key)} is over the limit of {core.MAX_TIME:g}")
    return times


def durations(
    table: Table, key: Key, clock: Timescale, required: bool = True, named: bool = True
) -> Floats:
    """A column of lengths of time in the clock's unit, NaN where blank.

    Only the header of a `named` column can give a unit: that of a matrix names a family.
    """
    seconds, unit = written_seconds(table, key), column_unit(table, key) if named else None
    if seconds is None and unit in (None, clock.unit):
        return _in_range(table, key, table.numbers(key, required))
    if clock.unit is None:
        raise ForestepError(
            f"{table.source}: column {table.name(key)!r} has a unit, but the operations' durations "
            "have none. Name theirs with --unit."
        )
    table.text(key, required)
    if seconds is None:
        seconds = table.numbers(key) * SECONDS[unit or clock.unit]
    return _in_range(table, key, seconds / clock.seconds)


def holds_dates(table: Table, key: str) -> bool:
    """Whether a column is present and holds date-times."""
    return key in table and table.kind(key) == "time" and written_seconds(table, key) is None


def earliest(stamps: Stamps) -> datetime:
    """The first of some stamps, with its offset if they have one."""
    row = int(np.nanargmin(np.where(np.isnat(stamps.time), np.inf, stamps.time.view(np.int64))))
    local: datetime = stamps.local[row].item()
    return (
        local.replace(tzinfo=timezone(local - stamps.time[row].item())) if stamps.zoned else local
    )


def _look_like_serials(times: Floats) -> bool:
    """Whether all are day numbers of the years 2015 to 2045, within a year and a half."""
    return bool(
        len(times) and times.min() > 42_005 and times.max() < 53_300 and np.ptp(times) < 550
    )


def moments(table: Table, key: str, clock: Timescale, required: bool = True) -> Floats:
    """A column of points in time on the clock, NaN where blank. Only date-times can be negative."""
    if not holds_dates(table, key):
        if clock.borrowed and table.kind(key) == "number":
            raise ForestepError(
                f"{table.source}: {table.name(key)} is a plain number, but the plan has date-times. "
                "Pass the --start that the plan was made with."
            )
        times = durations(table, key, clock, required)
        unsure = clock.unit and not table.source.startswith("--") and not column_unit(table, key)
        if (
            unsure
            and written_seconds(table, key) is None
            and _look_like_serials(times[~np.isnan(times)])
        ):
            raise ForestepError(
                f"{table.source}: the numbers in column {table.name(key)!r} look like dates that a spreadsheet "
                f"has lost the format of. Save them as dates or, if they count {clock.unit}, name the column "
                f"'{table.name(key)} ({clock.unit})'."
            )
        return times
    stamps, origin = table.times(key, required), clock.origin
    if origin is None:
        raise ForestepError(
            f"{table.source}: column {table.name(key)!r} holds date-times, but nothing says when "
            "the plan begins. Give the releases as date-times, or pass --start."
        )
    if origin.tzinfo and stamps.zoned:
        dates, origin = stamps.time, origin.astimezone(UTC)
    elif stamps.zoned or origin.tzinfo:
        raise ForestepError(
            f"{table.source}: some times have a time zone and others have none (see column "
            f"{table.name(key)!r}). Name the zone of those without with --timezone."
        )
    else:
        dates = stamps.local
    unit = np.timedelta64(timedelta(seconds=clock.seconds))
    return np.asarray((dates - np.datetime64(origin.replace(tzinfo=None), "us")) / unit)


def typed(name: str, options: ReadOptions, **columns: Sequence[str]) -> Table:
    """A table of values that were typed as options. Errors call it `name`."""
    vocabulary = dict.fromkeys(columns, ())
    table = read_table(pl.DataFrame(columns), vocabulary, replace(options, columns={}, sheet=None))
    table.source = name
    return table
