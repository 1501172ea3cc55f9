"""Columns of dates and times, as text, numbers or typed values, read into stamps."""

import datetime
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from forestep.errors import ForestepError, unknown
from forestep.tables.faults import AmbiguityError, CellError
from forestep.tables.numbers import BLANKS
from forestep.tables.spellings import Spelling, offset_minutes, spelling_of

Times = NDArray[np.datetime64]

_UNIT = "datetime64[us]"
_SECOND, _MINUTE, _HOUR, _DAY = 10**6, 60 * 10**6, 3_600 * 10**6, 86_400 * 10**6
_EARLIEST = np.datetime64("1000-01-01", "us")
_SERIAL_ZERO = np.datetime64("1899-12-30", "us")
_COMPACT = {4: "%Y", 6: "%Y%m", 8: "%Y%m%d", 10: "%Y%m%d%H", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}
_MOST_SPELLINGS = 200
_NOT_A_DATE = "is not a date. If it is one, give its pattern, as in --date-format '%d/%m/%Y'"


class Stamps(NamedTuple):
    """Times in microseconds, NaT where blank.

    Where the source gives a zone (`zoned`), `time` is UTC and `local` is the source's own clock.
    Otherwise they are the same.
    """

    time: Times
    local: Times
    zoned: bool = False


def _strptime(cells: pl.Series, pattern: str) -> Times:
    """NaT where the pattern does not fit."""
    times = cells.str.to_datetime(pattern, time_unit="us", strict=False, cache=False).to_numpy()
    if "%y" in pattern:
        # Two digits name the latest year that is at most ten years away.
        late = times >= np.datetime64(str(datetime.date.today().year + 11))
        if late.any():
            earlier = pl.Series(times).dt.offset_by("-100y").to_numpy()
            times = np.where(late, earlier, times)
    elif (wild := times < _EARLIEST).any():
        times = np.where(wild, np.datetime64("NaT"), times)
    return times


def _settle(readings: dict[str, Times]) -> str | None:
    """The order of day, month and year that alone fits the most stamps, or None if two do."""
    misfits = {order: int(np.isnat(times).sum()) for order, times in readings.items()}
    orders = [order for order in readings if misfits[order] == min(misfits.values())]
    if "ymd" in orders[1:]:
        # A two-digit year is seldom first: it competes only where it packs the dates more closely.
        spans = {o: np.fmax.reduce(readings[o]) - np.fmin.reduce(readings[o]) for o in orders}
        if not all(spans["ymd"] < spans[order] for order in orders[:-1]):
            orders.remove("ymd")
    first = readings[orders[0]]
    same = all(np.array_equal(first, readings[order], equal_nan=True) for order in orders[1:])
    return orders[0] if same else None


def _respelt(cells: pl.Series, spelling: Spelling) -> tuple[pl.Series, NDArray[np.float64] | None]:
    """The cells as the spelling's patterns expect them, and the minutes of each one's offset."""
    minutes = None
    if spelling.zone_length:
        zones = cells.str.tail(spelling.zone_length)
        known = {zone: offset_minutes(zone) for zone in zones.unique().drop_nulls().head(1000)}
        minutes = zones.replace_strict(known, default=None, return_dtype=pl.Float64).to_numpy()
        cells = cells.str.head(-spelling.zone_length)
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
        readings = {order: _strptime(cells, form) for order, form in spelling.patterns.items()}
        order = next(iter(readings))
        if len(readings) > 1:
            settled = self.found_order if self.found_order in readings else _settle(readings)
            if settled is None:
                return None
            order = settled
            if sum(not np.isnat(times).any() for times in readings.values()) < 2 or any(
                not np.array_equal(times, readings[order], equal_nan=True)
                for times in readings.values()
            ):
                self.found_order = order
        local = readings[order]
        if minutes is None:
            return Stamps(local, local)
        return Stamps(local - (minutes * _MINUTE).astype("timedelta64[us]"), local, zoned=True)

    def _read_mixed(self, cells: pl.Series) -> Stamps:
        time = np.full(len(cells), "NaT", _UNIT)
        local = time.copy()
        left = np.flatnonzero((~cells.str.to_lowercase().fill_null("").is_in(BLANKS)).to_numpy())
        zoned = None
        for _ in range(_MOST_SPELLINGS):
            if not len(left):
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
                time = _strptime(cells, pattern)
                bare = pattern.replace("%:z", "").replace("%z", "").rstrip()
                local = _strptime(cells.str.replace(r" ?(Z|[-+]\d\d:?\d\d)$", ""), bare)
                stamps = Stamps(time, local, zoned=True)
            else:
                time = _strptime(cells, pattern)
                stamps = Stamps(time, time)
        except pl.exceptions.PolarsError as error:
            why = str(error).splitlines()[0]
            raise ForestepError(f"The date format {pattern!r} cannot be used: {why}") from None
        blank = cells.str.to_lowercase().fill_null("").is_in(BLANKS).to_numpy()
        if (wrong := np.isnat(stamps.local) & ~blank).any():
            raise CellError(wrong.argmax(), f"does not fit the date format {pattern!r}")
        return stamps


def from_typed(cells: pl.Series) -> Stamps:
    """Stamps from a column of dates or date-times."""
    if getattr(cells.dtype, "time_zone", None):
        local = cells.dt.replace_time_zone(None).to_numpy().astype(_UNIT)
        return Stamps(cells.to_numpy().astype(_UNIT), local, zoned=True)
    time = cells.to_numpy().astype(_UNIT, copy=False)
    return Stamps(time, time)


def _compact(values: NDArray[np.float64], low: float, high: float) -> Times | None:
    """Dates written as digits alone, such as 20240131."""
    digits = len(str(int(high)))
    scale = 10 ** (digits - 4)
    if (
        digits not in _COMPACT
        or not (1900 if digits > 8 else 1600) <= low / scale <= high / scale < 2200
    ):
        return None
    known = np.isfinite(values)
    if (values[known] % 1).any():
        return None
    cells = pl.Series(values, nan_to_null=True).cast(pl.Int64).cast(pl.String)
    if digits in (4, 10):
        cells, digits = cells + ("01" if digits == 4 else "00"), digits + 2
    times = _strptime(cells, _COMPACT[digits])
    wrong = np.isnat(times) & known
    if digits == 8 and wrong.any():
        raise CellError(wrong.argmax(), "is not a valid date")
    return None if wrong.any() else times


def _epochs(values: NDArray[np.float64], low: float, high: float) -> Times:
    """Seconds, milliseconds, microseconds or nanoseconds since 1970, told apart by their size."""
    steps = np.array([1e10, 1e13, 1e16])
    micros = np.array([1e6, 1e3, 1, 1e-3])
    unit = micros[np.searchsorted(steps, max(high, -low))]
    if 1e8 < low < high / 300:
        # Some vendors change the unit partway.
        unit = micros[np.searchsorted(steps, values)]
    ticks = np.rint(values * unit)
    head = ticks[:1000][np.isfinite(ticks[:1000])]
    # Bars fall on whole minutes, but hardly ever all on whole thousands of seconds.
    if not (head % (1000 * _SECOND)).any() and (
        (head % _MINUTE).any() or (len(head) > 2 and not (head % (10_000 * _SECOND)).any())
    ):
        raise CellError(
            np.isfinite(values).argmax(),
            "is a time stamp that a spreadsheet has rounded, so the real times are lost. Export "
            "the data again, and do not save it from a spreadsheet",
        )
    return ticks.astype("timedelta64[us]") + np.datetime64(0, "us")


def is_serial(values: NDArray[np.float64]) -> bool:
    """Whether numbers lie where a spreadsheet's days from 1927 to 2119 do."""
    return bool(np.fmin.reduce(values) >= 10_000 and np.fmax.reduce(values) < 80_000)


def from_numbers(values: NDArray[np.float64]) -> Stamps | None:
    """Stamps from epochs, digits such as 20240131 or spreadsheet serials; None for other numbers."""
    low, high = float(np.fmin.reduce(values)), float(np.fmax.reduce(values))
    if np.isnan(low):
        blank = np.full(len(values), "NaT", _UNIT)
        return Stamps(blank, blank)
    if (times := _compact(values, low, high)) is not None:
        return Stamps(times, times)
    if is_serial(values):
        times = _SERIAL_ZERO + np.rint(values * 86_400).astype("timedelta64[s]")
        return Stamps(times, times)
    if 1e8 <= max(high, -low) < 9e18:
        times = _epochs(values, low, high)
        return Stamps(times, times, zoned=True)
    return None


def clock_times(cells: pl.Series) -> NDArray[np.timedelta64]:
    """The time since midnight in each of 9:30, 09:30:00.5, 2:15 PM, 093000, 930 or 9."""
    if cells.dtype == pl.Time:
        cells = cells.cast(pl.Duration("us"))
    if cells.dtype == pl.Duration:
        return cells.to_numpy().astype("timedelta64[us]")
    # A column has few different clocks, however long it is.
    distinct = cells.unique().drop_nulls()
    texts = distinct.cast(pl.String).str.strip_chars().str.replace(r"^(\d+)\.0$", "${1}")
    if texts.str.contains(r"^\d*$").all():
        width = texts.str.len_bytes().to_numpy().max(initial=0)
        texts = texts.str.zfill(2 if width <= 2 else 4 if width <= 4 else 6)
    form = r"^(?:1899-12-3\d )?(\d\d?)(?::?(\d\d)(?::?(\d\d(?:\.\d+)?))?)? ?(?i:([AP])M)?$"
    *parts, half = texts.str.extract_groups(form).struct.unnest()
    hour, minute, second = (part.cast(pl.Float64).to_numpy() for part in parts)
    half = half.str.to_uppercase().replace_strict({"A": 0.0, "P": 12.0}, default=None).to_numpy()
    hour = np.where(np.isnan(half), hour, hour % 12 + half)
    minute, second = np.nan_to_num(minute), np.nan_to_num(second)
    ticks = np.rint(hour * _HOUR + minute * _MINUTE + second * _SECOND)
    wrong = ~((ticks <= _DAY) & (minute < 60) & (second < 60)) & (texts != "").to_numpy()
    if wrong.any():
        row = cells.is_in(distinct.filter(wrong).implode()).arg_true()[0]
        raise CellError(row, "is not a time of day")
    known = cells.replace_strict(distinct, ticks, default=None, return_dtype=pl.Float64)
    return known.to_numpy().astype("timedelta64[us]")


def in_zone(stamps: Stamps, zone: str, repeated: NDArray[np.bool_] | None = None) -> Stamps:
    """Stamps whose own clock is `zone`. A `repeated` one is the later of an hour that came twice."""
    if (minutes := offset_minutes(zone)) is not None:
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
    return Stamps(placed.to_numpy(), stamps.local, zoned=True)
