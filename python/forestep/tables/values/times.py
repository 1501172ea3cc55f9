"""Columns of dates and date-times, as text or typed values, read into stamps."""

import datetime
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from forestep.errors import ForestepError, unknown
from forestep.tables.values.faults import AmbiguityError, CellError
from forestep.tables.values.numbers import BLANKS
from forestep.tables.values.time_formats import Spelling, offset_minutes, spelling_of
from forestep.time import Times, ticks

UNIT = "datetime64[us]"
_EARLIEST = np.array("1000-01-01", UNIT)
_MOST_SPELLINGS = 200
_WORTH_THREADS = 20_000
_NOT_A_DATE = "is not a date. If it is one, give its pattern, as in --date-format '%d/%m/%Y'"


class Stamps(NamedTuple):
    """Times in microseconds, NaT where blank.

    Where the source gives a zone (`zoned`), `time` is UTC and `local` is the source's own clock.
    Otherwise they are the same.
    """

    time: Times
    local: Times
    zoned: bool = False
    zone: str | None = None
    """The name of that clock's zone, where the source or the user gives one."""


def _parsed(cells: pl.Series, pattern: str) -> pl.Series:
    if len(cells) < _WORTH_THREADS:
        return cells.str.to_datetime(pattern, time_unit="us", strict=False, cache=False)
    digits = len((cells[0] or "").rpartition(".")[2])
    if pattern.endswith("%.f") and digits in (3, 6, 9):
        # polars is many times faster with a fixed number of decimals.
        times = _parsed(cells, pattern.replace("%.f", f".%{digits}f"))
        rest = times.is_null().arg_true()
        others = cells.gather(rest).str.to_datetime(pattern, time_unit="us", strict=False)
        return times.scatter(rest, others) if len(rest) else times
    parse = pl.first().str.to_datetime(pattern, time_unit="us", strict=False, cache=False)
    return cells.to_frame().lazy().select(parse).collect(engine="streaming").to_series()


def strptime(cells: pl.Series, pattern: str) -> Times:
    """NaT where the pattern does not fit."""
    times = _parsed(cells, pattern).to_numpy()
    if "%y" in pattern:
        # Two digits name the latest year that is at most ten years away.
        late = times >= np.datetime64(str(datetime.date.today().year + 11))
        if late.any():
            earlier = pl.Series(times).dt.offset_by("-100y").to_numpy()
            times = np.where(late, earlier, times)
    elif (wild := ticks(times) < ticks(_EARLIEST)).any():
        times = np.where(wild, np.datetime64("NaT", "us"), times)
    return times


def _agree(readings: Iterable[Times]) -> bool:
    first, *others = readings
    return all(np.array_equal(first, other, equal_nan=True) for other in others)


def _is_blank(cells: pl.Series) -> NDArray[np.bool_]:
    return cells.str.to_lowercase().fill_null("").is_in(BLANKS).to_numpy()


def _settle(readings: dict[str, Times]) -> str | None:
    """The order of day, month and year that alone fits the most stamps, or None if two do."""
    misfits = {order: int(np.isnat(times).sum()) for order, times in readings.items()}
    orders = [order for order in readings if misfits[order] == min(misfits.values())]
    if "ymd" in orders[1:]:
        # A two-digit year is seldom first: it competes only where it packs the dates more closely.
        spans = {o: np.fmax.reduce(readings[o]) - np.fmin.reduce(readings[o]) for o in orders}
        if not all(spans["ymd"] < spans[order] for order in orders[:-1]):
            orders.remove("ymd")
    return orders[0] if _agree(readings[order] for order in orders) else None


def _refuse_swapped(local: Times, year_first: NDArray[np.bool_]) -> None:
    """A spreadsheet set for the other order converts days up to 12, wrongly, and leaves the rest."""
    early = local - local.astype("datetime64[M]") < np.timedelta64(12, "D")
    known = ~np.isnat(local)
    if min(year_first.sum(), (known & ~year_first).sum()) >= 3 and (early == year_first).all():
        raise CellError(
            year_first.argmax(),
            "may have its day and month swapped: a spreadsheet has converted only the dates up to "
            "the 12th. Export the data again",
        )


def _respelt(cells: pl.Series, spelling: Spelling) -> tuple[pl.Series, NDArray[np.float64] | None]:
    """The cells as the spelling's patterns expect them, and the minutes of each one's offset."""
    minutes = None
    if spelling.zone and offset_minutes(spelling.zone) is None:
        cells = cells.zip_with(cells.str.ends_with(spelling.zone), pl.Series([""]))
    elif spelling.zone:
        zones = cells.str.tail(len(spelling.zone))
        known = {zone: offset_minutes(zone) for zone in zones.unique().drop_nulls().head(1000)}
        minutes = zones.replace_strict(known, default=None, return_dtype=pl.Float64).to_numpy()
    if spelling.zone:
        cells = cells.str.head(-len(spelling.zone))
    for old, new in spelling.edits:
        cells = cells.str.replace(old, new)
    return cells, minutes


class TextReader:
    """Reads the text columns of one table, so that a date in one can settle those in another."""

    def __init__(self, date_format: str | None) -> None:
        self.pattern = date_format if "%" in (date_format or "") else None
        self.stated_order = None if self.pattern else date_format
        self.found_order: str | None = None

    def read(self, cells: pl.Series) -> Stamps:
        """Each spelling in the column is read in one pass, until no cell is left."""
        if self.pattern:
            return self._read_pattern(cells.str.strip_chars(), self.pattern)
        first = cells[0] or ""
        if first == first.strip() and (spelling := spelling_of(first, self.stated_order)):
            stamps = self._read_spelling(cells, spelling)
            if stamps and not np.isnat(stamps.time).any():
                return stamps
        return self._read_mixed(cells.str.normalize("NFKC").str.strip_chars(" \t\r\n'"))

    def _read_spelling(self, cells: pl.Series, spelling: Spelling) -> Stamps | None:
        """None where the cells leave the order of day and month open."""
        cells, minutes = _respelt(cells, spelling)
        readings = {order: strptime(cells, form) for order, form in spelling.patterns.items()}
        order = next(iter(readings))
        if len(readings) > 1:
            settled = self.found_order if self.found_order in readings else _settle(readings)
            if settled is None:
                return None
            order = settled
            if not _agree(readings.values()):
                self.found_order = order
        local = readings[order]
        if minutes is None:
            stamps = Stamps(local, local)
            return in_zone(stamps, spelling.zone.strip()) if spelling.zone else stamps
        return Stamps(local - minutes.astype("timedelta64[m]"), local, zoned=True)

    def _read_mixed(self, cells: pl.Series) -> Stamps:
        time = np.full(len(cells), "NaT", UNIT)
        local = time.copy()
        left = np.flatnonzero(~_is_blank(cells))
        year_first = np.zeros(len(cells), bool)
        zoned = None
        for _ in range(_MOST_SPELLINGS):
            if not len(left):
                if self.found_order or self.stated_order:
                    _refuse_swapped(local, year_first)
                return Stamps(time, local, bool(zoned))
            spelling = spelling_of(cells[int(left[0])], self.stated_order)
            if spelling is None:
                break
            stamps = self._read_spelling(cells.gather(left), spelling)
            if stamps is None:
                stamps = self._settled_by_dates(cells, left, spelling)
            read = ~np.isnat(stamps.time)
            if not read[0]:
                order = self.stated_order or self.found_order
                hint = f" in the order {order}" if order else ""
                raise CellError(left[0], f"is not a valid date{hint}")
            if zoned not in (None, stamps.zoned):
                raise CellError(left[0], "differs from earlier rows in having a UTC offset or not")
            zoned = stamps.zoned
            time[left], local[left] = stamps.time, stamps.local
            year_first[left[read]] = list(spelling.patterns) == ["ymd"]
            left = left[~read]
        raise CellError(left[0], _NOT_A_DATE)

    def _settled_by_dates(
        self, cells: pl.Series, rows: NDArray[np.intp], spelling: Spelling
    ) -> Stamps:
        """Rows spelt another way, as with and without a clock, may still hold a day above 12."""
        dates = cells.str.extract(r"^(\d\d?[-/]\d\d?[-/]\d{2,4})")
        if bare := spelling_of(dates[int(rows[0])] or ""):
            self._read_spelling(dates, bare)
        if stamps := self._read_spelling(cells.gather(rows), spelling):
            return stamps
        options = " or ".join(f"--date-format {order}" for order in spelling.patterns)
        raise AmbiguityError(
            rows[0],
            f"is ambiguous: no date in the column shows which part is the day. Pass {options}",
        )

    def _read_pattern(self, cells: pl.Series, pattern: str) -> Stamps:
        try:
            if "%z" in pattern or "%:z" in pattern:
                time = strptime(cells, pattern)
                bare = pattern.replace("%:z", "").replace("%z", "").rstrip()
                local = strptime(cells.str.replace(r" ?(Z|[-+]\d\d:?\d\d)$", ""), bare)
                stamps = Stamps(time, local, zoned=True)
            else:
                time = strptime(cells, pattern)
                stamps = Stamps(time, time)
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
            why = str(error).splitlines()[0]
            raise ForestepError(f"The date format {pattern!r} cannot be used: {why}") from None
        if (wrong := np.isnat(stamps.local) & ~_is_blank(cells)).any():
            raise CellError(wrong.argmax(), f"does not fit the date format {pattern!r}")
        return stamps


def from_typed(cells: pl.Series) -> Stamps:
    """Stamps from a column of dates or date-times."""
    if zone := getattr(cells.dtype, "time_zone", None):
        local = cells.dt.replace_time_zone(None).to_numpy().astype(UNIT)
        return Stamps(cells.to_numpy().astype(UNIT), local, True, zone)
    time = cells.to_numpy().astype(UNIT, copy=False)
    return Stamps(time, time)


def in_zone(stamps: Stamps, zone: str, repeated: NDArray[np.bool_] | None = None) -> Stamps:
    """Stamps whose own clock is `zone`. A `repeated` one is the later of an hour that came twice."""
    # After a stamp these two mean winter time, but as the name of a zone they have a summer too.
    if zone not in ("CET", "EET") and (minutes := offset_minutes(zone)) is not None:
        shift = np.timedelta64(minutes, "m")
        time = stamps.time if stamps.zoned else stamps.time - shift
        return Stamps(time, time + shift, zoned=True)
    clock = pl.Series(stamps.time)
    try:
        if stamps.zoned:
            return from_typed(clock.dt.replace_time_zone("UTC").dt.convert_time_zone(zone))
        which = (
            "earliest" if repeated is None else pl.Series(np.where(repeated, "latest", "earliest"))
        )
        placed = clock.dt.replace_time_zone(zone, ambiguous=which, non_existent="null")  # type: ignore[arg-type]
    except pl.exceptions.PolarsError:
        import zoneinfo

        raise ForestepError(unknown("time zone", zone, zoneinfo.available_timezones())) from None
    if (skipped := np.isnat(placed.to_numpy()) & ~np.isnat(stamps.time)).any():
        raise CellError(skipped.argmax(), f"does not exist in {zone}: the clocks skipped that hour")
    return Stamps(placed.to_numpy(), stamps.local, True, zone)
