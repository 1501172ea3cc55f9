"""Columns of names, durations and times, as every table of a shop has them."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime, timezone

import numpy as np
import polars as pl

from forestep._core import jobshop as core
from forestep.errors import ForestepError
from forestep.jobshop.io.sheets.columns import MOMENTS, UNITS
from forestep.jobshop.model.arrays import Flags, Floats, Ints, first
from forestep.tables import Key, ReadOptions, Stamps, Table, read_table
from forestep.time import DAY, SECOND, Timescale, parse_length, to_utc, zone_named
from forestep.time.timescale import SECONDS, Unit

BLANK, UNKNOWN = -1, -2
_WHOLE = re.compile(r"0*(\d{1,30})(?:\.0)?")
# How a spreadsheet's cell of hours and minutes arrives: as a moment on or after its day zero.
_SPREADSHEET_TIME = re.compile(r"(1899-12-3[01]|1900-0[12]-\d\d)[ T](.+)")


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
    return numbered.to_numpy().astype(np.int32), [name for _, name in names.values()]


def listed(cell: str | None) -> list[str]:
    """The names in a cell, which `;` or `|` separate."""
    return [name.strip() for name in re.split("[;|]", cell or "") if name.strip()]


class Names:
    """Finds names however they are spelt. 10 finds 0010 and 10.0, as programs rewrite numbers."""

    def __init__(self, names: Sequence[str]) -> None:
        self.names = names
        self._places = {fold(name): place for place, name in enumerate(names)}
        self._numbers: dict[str, int] = {}
        for place, name in enumerate(names):
            if whole := _WHOLE.fullmatch(name):
                self._numbers[whole[1]] = UNKNOWN if whole[1] in self._numbers else place

    def place(self, name: str) -> int:
        """A name's place, or else BLANK or UNKNOWN."""
        if not name:
            return BLANK
        found = self._places.get(fold(name), UNKNOWN)
        if found == UNKNOWN and (whole := _WHOLE.fullmatch(name)):
            return self._numbers.get(whole[1], UNKNOWN)
        return found

    def places(self, cells: pl.Series) -> Ints:
        """`place` for a whole column."""
        codes, written = distinct(cells)
        return np.array([self.place(name) for name in written], np.int32)[codes]


def _length(text: str) -> float | None:
    if not (found := _SPREADSHEET_TIME.fullmatch(text)):
        return parse_length(text)
    days, rest = np.datetime64(found[1]) - np.datetime64("1899-12-31"), parse_length(found[2])
    return None if rest is None else max(int(days.astype(int)), 0) * DAY + rest


def written_seconds(table: Table, key: Key) -> Floats | None:
    """In seconds, the cells that carry their own unit, as 1:30 and 90 min do; None if none does."""
    if table.kind(key) == "empty" or table.cells(key).dtype.is_numeric():
        return None
    cells = table.text(key)
    # Neither a plain number nor a date can be a length, and there may be a million of them.
    plain = cells.str.contains(r"^[\d.,]+$|^\d+[-/.]\d+[-/.]") & ~cells.str.contains(
        "^(1899|1900)-"
    )
    codes, texts = distinct(cells.set(plain.fill_null(False), None))
    lengths = np.array([_length(text) for text in texts], float)
    return None if np.isnan(lengths).all() else lengths[codes] / SECOND


def column_unit(table: Table, key: Key) -> Unit | None:
    """The unit at the end of a column's name, or in a row of units below it."""
    place = table.position(key)
    for text in (table.names[place], *(row[place] for row in table.labels if place < len(row))):
        # In "run (min/piece)" the unit comes before the piece.
        text = re.sub(
            r"(?i)(/|\bper\b|\bje\b)\s*(pieces?|pcs?|units?|ea|st(ück)?)\W*$", "", text or ""
        )
        parts = re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[^\W\d_A-Z]+", text)
        if parts and parts[-1].lower() in UNITS:
            return UNITS[parts[-1].lower()]
    return None


def _in_range(table: Table, key: Key, times: Floats) -> Floats:
    if (row := first(times < 0)) is not None:
        raise table.error(row, f"{table.name(key)} is negative: {table.text(key)[row]}")
    if (row := first(times > core.MAX_TIME)) is not None:
        raise table.error(row, f"{table.name(key)} is over the limit of {core.MAX_TIME:g}")
    return times


def _with_plain_numbers(table: Table, key: Key, seconds: Floats, unit: Unit | None) -> Floats:
    """A column in which some cells have a unit. The others must be 0, or count the header's unit."""
    cells = table.text(key)
    plain = np.isnan(seconds) & cells.is_not_null().to_numpy()
    numbers = cells.cast(pl.Float64, strict=False).to_numpy()
    if (row := first(plain & np.isnan(numbers))) is not None:
        raise table.error(row, f"{cells[row]!r} in column {table.name(key)!r} is no length of time")
    if unit is None and (row := first(plain & (numbers != 0))) is not None:
        cause = f"{cells[row]!r} in column {table.name(key)!r} has no unit, though other cells have"
        raise table.error(row, cause)
    return np.where(plain, numbers * SECONDS[unit or "seconds"], seconds)


def durations(
    table: Table, key: Key, clock: Timescale, required: bool = True, named: bool = True
) -> Floats:
    """A column of lengths of time in the clock's unit, NaN where blank.

    Only the header of a `named` column can give a unit: that of a matrix names a family.
    """
    if table.kind(key) == "empty":
        if required:
            raise table.error(0, f"column {table.name(key)!r} has no value")
        return np.full(len(table), np.nan)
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
    else:
        seconds = _with_plain_numbers(table, key, seconds, unit)
    return _in_range(table, key, seconds / clock.seconds)


def holds_dates(table: Table, key: str) -> bool:
    """Whether a column is present and holds date-times."""
    return key in table and table.kind(key) == "time" and written_seconds(table, key) is None


def pair_dates_with_times(table: Table) -> Table:
    """Where a moment has a column of dates and another of times of day, give each its own role."""
    for role in (role for role in MOMENTS if len(table.fits(role)) > 1):
        timed = [place for place in table.fits(role) if written_seconds(table, place) is not None]
        dated = [at for at in table.fits(role) if at not in timed and table.kind(at) == "time"]
        if timed and dated:
            table.assign(role, dated[0])
            table.assign(f"{role} time", timed[0])
    return table


def seconds_of_day(table: Table, role: str) -> Floats:
    """The time of day that a second column gives to each date, or NaN."""
    if (key := f"{role} time") not in table:
        return np.full(len(table), np.nan)
    return durations(table, key, Timescale(None, "seconds"), required=False, named=False)


def _stamps(table: Table, key: str, required: bool = False) -> Stamps:
    """A column's date-times, with the times of day of its second column if it has one."""
    stamps = table.times(key, required)
    if f"{key} time" not in table:
        return stamps
    seconds = seconds_of_day(table, key)
    if (row := first(seconds > DAY / SECOND)) is not None:
        raise table.error(row, f"{table.name(f'{key} time')} is no time of day")
    timed = stamps.local.astype("M8[D]") + (np.nan_to_num(seconds) * SECOND).astype("m8[us]")
    local = np.where(np.isnan(seconds), stamps.local, timed)
    time = to_utc(local, stamps.zone) if stamps.zone else stamps.time + (local - stamps.local)
    return stamps._replace(time=time, local=local)


def earliest(table: Table, key: str) -> datetime:
    """The first of a column's date-times, with its zone or offset if it has one."""
    stamps = _stamps(table, key)
    row = int(np.nanargmin(np.where(np.isnat(stamps.time), np.inf, stamps.time.view(np.int64))))
    local: datetime = stamps.local[row].item()
    if not stamps.zoned:
        return local
    moment = local.replace(tzinfo=timezone(local - stamps.time[row].item()))
    zone = table.options.timezone or getattr(table.cells(key).dtype, "time_zone", None)
    try:
        return moment.astimezone(zone_named(zone)) if zone else moment
    except ForestepError:  # An abbreviation such as EST, which stands for its offset.
        return moment


def at_midnight(stamps: Stamps) -> Flags:
    """The stamps with no time of day."""
    return np.asarray(stamps.local == stamps.local.astype("datetime64[D]"))


def hides_bare_dates(table: Table, key: str) -> bool:
    """Whether a date alone arrives as its midnight, as from a workbook or a column of date-times."""
    return table.is_sheet or table.cells(key).dtype == pl.Datetime


def bare_dates(table: Table, key: str) -> Flags:
    """The cells that are written as a date alone."""
    if table.cells(key).dtype == pl.Datetime:
        return np.zeros(len(table), bool)
    timed = table.text(key).str.contains(":").fill_null(True).to_numpy()
    return np.asarray(at_midnight(table.times(key)) & ~timed)


def day_after(times: Floats, days: Flags, clock: Timescale) -> Floats:
    """The times, with the marked ones a day later on the wall clock."""
    later = times.copy()
    later[days] = clock.local_times(clock.local(times[days]) + np.timedelta64(1, "D"))
    return later


def _look_like_serials(times: Floats) -> bool:
    """Whether all are day numbers of the years 2015 to 2045, within a year and a half."""
    return bool(
        len(times) and times.min() > 42_005 and times.max() < 53_300 and np.ptp(times) < 550
    )


def require_dates(table: Table, key: str, clock: Timescale) -> None:
    """Where the shop has dates, 08:00 alone could be on any day, or be eight hours from the start."""
    if clock.origin is None or (seconds := written_seconds(table, key)) is None:
        return
    cells = table.text(key)
    on_the_clock = cells.str.contains(":").fill_null(False).to_numpy() & ~np.isnan(seconds)
    if (row := first(on_the_clock)) is not None:
        cause = f"{cells[row]!r} in column {table.name(key)!r} is a time of day: give the date too"
        raise table.error(row, cause)


def _plain_moments(table: Table, key: str, clock: Timescale, required: bool) -> Floats:
    name = table.name(key)
    if clock.origin and table.kind(key) == "text" and written_seconds(table, key) is None:
        table.times(key)  # Its error says that a date is wanted, and not a number.
    if clock.borrowed and table.kind(key) == "number":
        raise ForestepError(
            f"{table.source}: {name} is a plain number, but the plan has date-times. "
            "Pass the --start that the plan was made with."
        )
    times = durations(table, key, clock, required)
    unsure = clock.unit and not is_typed(table) and not column_unit(table, key)
    known = times[~np.isnan(times)]
    if unsure and written_seconds(table, key) is None:
        digits = len(known) and ((known > 20_150_000) & (known < 20_460_000)).all()
        if digits or _look_like_serials(known):
            raise ForestepError(
                f"{table.source}: the numbers in column {name!r} look like dates that have lost their "
                f"format. Save them as dates, pass --date-format or, if they count {clock.unit}, name the "
                f"column '{name} ({clock.unit})'."
            )
    return times


def moments(table: Table, key: str, clock: Timescale, required: bool = True) -> Floats:
    """A column of points in time on the clock, NaN where blank. Only date-times can be negative."""
    if not holds_dates(table, key):
        return _plain_moments(table, key, clock, required)
    stamps = _stamps(table, key, required)
    if clock.origin is None:
        raise ForestepError(
            f"{table.source}: column {table.name(key)!r} holds date-times, but nothing says when "
            "the plan begins. Give the releases as date-times, or pass --start."
        )
    # Only a named zone says what a time without one means; an offset may be of another clock.
    if stamps.zoned != bool(clock.zone) and getattr(clock.zone, "key", "UTC") == "UTC":
        raise ForestepError(
            f"{table.source}: some times have a time zone and others have none (see column "
            f"{table.name(key)!r}). Name the zone of those without with --timezone."
        )
    return clock.times(stamps.time) if stamps.zoned else clock.local_times(stamps.local)


def typed(name: str, options: ReadOptions, **columns: Sequence[str]) -> Table:
    """A table of values that were typed as options. Errors call it `name`."""
    vocabulary = dict.fromkeys(columns, ())
    table = read_table(pl.DataFrame(columns), vocabulary, replace(options, columns={}, sheet=None))
    table.source = name
    return table


def is_typed(table: Table) -> bool:
    """Whether `typed` made this table."""
    return table.source.startswith("--")


def typed_period(flag: str, text: str, owner: str, options: ReadOptions) -> Table:
    """The table of an option such as --down "Mill=START..END". END may be a time of day alone."""
    name, _, span = text.rpartition("=")
    start, _, end = (part.strip() for part in span.partition(".."))
    if not (name.strip() and start and end):
        raise ForestepError(f"Write {flag} as {owner.upper()}=START..END, not {text!r}.")
    if re.fullmatch(r"\d\d?:\d\d", end) and (day := re.fullmatch(r"(.+[ T])\d\d?:\d\d", start)):
        end = day[1] + end
    return typed(f"{flag} {text}", options, **{owner: [name]}, start=[start], end=[end])
