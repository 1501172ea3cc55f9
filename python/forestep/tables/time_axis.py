"""Finds a table's time axis: in one column, in a date and a clock, or in year, month and day."""

import datetime
import re
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from forestep.errors import ForestepError
from forestep.tables.columns import Columns
from forestep.tables.layout.cells import Kind
from forestep.tables.layout.vocabulary import Lexicon, words
from forestep.tables.values import numeric_times, times
from forestep.tables.values.time_formats import is_clock
from forestep.tables.values.times import Stamps
from forestep.tables.values.times_of_day import clock_times
from forestep.time import DAY

_PARTS = Lexicon(
    [
        ("year", words("yr, jahr, année, año, anno, rok, год, 年")),
        ("month", words("mo, monat, mois, mes, mese, месяц, 月")),
        ("day", words("dy, tag, jour, día, giorno, день, 日")),
        ("hour", words("hr, stunde, час, 时, 時")),
        ("minute", words("分")),
    ]
)
_UTC_IN_NAME = re.compile(r"(?i)(?<![a-z])(?:utc|gmt)(?![a-z]) ?([-+]\d\d?(?::?\d\d)?)?")


def _first(table: Columns, place: int) -> str:
    return str(table.first(place)).strip()


def _is_clock(table: Columns, place: int) -> bool:
    """Whether a column holds times of day, written as such."""
    return isinstance(table.first(place), datetime.time | datetime.timedelta) or is_clock(
        _first(table, place)
    )


def _may_be_clock(table: Columns, place: int) -> bool:
    """Whether a column holds whole numbers as short as 093000."""
    return bool(re.fullmatch(r"\d{1,6}(\.0)?", _first(table, place)))


def _is_bare_clock(table: Columns, place: int) -> bool:
    """Whether a column without a name holds clocks such as 0930 or 093000, and no measurements."""
    if len(table.names) < 7 or not _may_be_clock(table, place):
        return False
    cells = table.text(place)
    shaped = cells.str.contains(r"^([01]?\d|2[0-4])[0-5]\d(00)?$|^0+$").all()
    # Unlike a price, a clock has a leading zero or ends in 00 throughout.
    return shaped and (cells.str.starts_with("0").any() or cells.str.ends_with("00").all())


def _is_daily(stamps: Stamps) -> bool:
    """Whether the stamps are dates alone."""
    return not any(
        (part[~np.isnat(part)].view(np.int64) % DAY).any()
        for part in (stamps.local[:100], stamps.local)
    )


def _read_all(table: Columns, places: list[int]) -> dict[int, Stamps]:
    """The columns that hold dates. A faulty one is passed over only for one that is no coarser."""
    found, faults = {}, {}
    for place in places:
        try:
            if table.cells(place).count() and (stamps := table.stamps(place)):
                found[place] = stamps
        except ForestepError as error:
            faults[place] = error
    for place, fault in faults.items():
        if not found or (table.kind(place) != "text" and all(map(_is_daily, found.values()))):
            raise fault
    if len(found) > 1 and any(table.kind(place) == "time" for place in found):
        # Beside written dates, a number in the range of serial days is more likely a measurement.
        return {
            p: s
            for p, s in found.items()
            if table.kind(p) == "time" or not numeric_times.is_serial(table.numbers(p))
        }
    return found


def _looks_like_stamps(table: Columns, place: int) -> bool:
    """Whether a column of numbers, whose name does not say so, holds epochs or dates.

    Under another name, only epochs on whole minutes do.
    """
    last = len(table.names) - 1
    unnamed = table.names[place] == f"column {place + 1}" and place in (0, 1, last)
    if not unnamed and not re.fullmatch(r"1\d{8}0(000)*(\.0)?", _first(table, place)):
        return False
    values = table.numbers(place)
    if not unnamed and (values % 60).any():
        return False
    steps = np.diff(values)
    ordered = max((steps >= 0).sum(), (steps <= 0).sum()) >= 0.9 * len(steps)
    serial = place == 0 and last >= 4 and numeric_times.is_serial(values)
    ordered |= unnamed and not (values % 60).any() and np.fmin.reduce(values) > 1e9
    return bool(ordered and (serial or np.fmin.reduce(values) > 1e7))


def _beside_counter(table: Columns, kinds: list[Kind]) -> int | None:
    """The column of epochs in a list of trades, whose first column counts them and may look alike."""
    if len(table) < 2 or kinds[0] != "number" or not (np.diff(table.numbers(0)[:1000]) == 1).all():
        return None
    epochs = (
        p for p in range(1, len(kinds)) if re.fullmatch(r"1\d{12}(\d{3})?(\.0)?", _first(table, p))
    )
    place = next(epochs, None)
    # Bars of one second count up too, and may have their close times beside them.
    return None if place is None or _first(table, place)[:8] == _first(table, 0)[:8] else place


def _dated(table: Columns, named: list[int]) -> dict[int, Stamps]:
    """The columns of dates: those named so, or else the first that looks so."""
    if table.width == 1 and table.kind(0) != "time":
        return {}
    if found := _read_all(table, named):
        return found
    kinds = [table.kind(place) for place in range(len(table.names))]
    for place, kind in enumerate(kinds):
        if kind == "time" and not _is_clock(table, place):
            return _read_all(table, [place])
    if not table.has_header and (beside := _beside_counter(table, kinds)) is not None:
        return _read_all(table, [beside])
    for place, kind in enumerate(kinds):
        likely = kind == "number" and _looks_like_stamps(table, place)
        if likely and (found := _read_all(table, [place])):
            return found
    return {}


def _from_parts(table: Columns) -> tuple[Stamps, list[int]] | None:
    """Stamps from columns for the year, the month and so on, and those columns."""
    parts = _PARTS.assign(table.names)
    places = []
    for part in _PARTS.roles:
        if part not in parts or table.kind(parts[part][0]) != "number":
            break
        places.append(parts[part][0])
    values = [table.numbers(place, required=True) for place in places]
    if not values or (values[0] % 1).any() or not 1600 <= values[0].min() <= values[0].max() < 2200:
        return None
    for place, own, most in zip(places[1:], values[1:], (12, 31, 24, 59), strict=False):
        if (wrong := (own % 1 != 0) | (own < 0) | (own > most)).any():
            cause = f"{table.names[place]!r} is {own[wrong][0]:g}, not a whole number up to {most}"
            raise table.error(int(wrong.argmax()), cause)
    values += [np.ones(1), np.ones(1), np.zeros(1), np.zeros(1)][len(values) - 1 :]
    year, month, day, hour, minute = values
    with table.blaming(places[min(2, len(places) - 1)]):
        stamps = numeric_times.from_numbers(year * 10_000 + month * 100 + day)
    if stamps is None:
        return None
    time = stamps.time + (hour * 60 + minute).astype("timedelta64[m]")
    return Stamps(time, time), places


def _choose(table: Columns, found: dict[int, Stamps]) -> tuple[Stamps, list[int]]:
    """Of the columns that tell the rows apart best, one that is zoned, or else the best named."""
    if len(found) == 1:
        return next(iter(found.values())), list(found)
    counts = {p: pl.Series(stamps.time).drop_nulls().n_unique() for p, stamps in found.items()}
    fine = [place for place in found if counts[place] >= 0.9 * max(counts.values())]
    best = max(fine, key=lambda place: found[place].zoned)
    stamps = found[best]
    for place in fine:
        other = found[place]
        differing = int((other.time != stamps.time).sum())
        if not differing or other.zoned == stamps.zoned or _is_daily(other):
            continue
        if 2 * differing < len(table):
            names = f"{table.names[best]!r}, from which {table.names[place]!r}"
            table.note(f"Took the time from {names} differs in {differing:,} row(s).")
        elif (abs(other.time - stamps.time) <= np.timedelta64(14, "h")).all():
            # The same instants, on the source's own clock.
            stamps = stamps._replace(local=other.local, zone=None)
    return stamps, [best, *(place for place in found if place != best)]


def _clock_beside(table: Columns, used: list[int]) -> int | None:
    """The column that adds the time of day to a column of dates, where no name says "time"."""
    hours = _PARTS.assign(table.names).get("hour", [])
    beside = [p for p in (used[0] + 1, used[0] - 1) if 0 <= p < len(table.names) and p not in used]
    found = [place for place in hours if place not in used] or [
        place
        for place in beside
        if _is_clock(table, place) or (not table.has_header and _is_bare_clock(table, place))
    ]
    return next(iter(found), None)


def _repeated(stamps: Stamps, series: NDArray[Any] | None) -> NDArray[np.bool_]:
    """Whether each row is the later one in its series with its stamp."""
    rows = pl.DataFrame({"time": stamps.time} | ({} if series is None else {"series": series}))
    later, earlier = stamps.time[1:], stamps.time[:-1]
    backwards = (later < earlier).sum() > (later > earlier).sum()
    stamp = pl.struct(pl.all())
    earliest = stamp.is_last_distinct() if backwards else stamp.is_first_distinct()
    return rows.select(~earliest).to_series().to_numpy()


def find_timeline(table: Columns, series: NDArray[Any] | None) -> Stamps | None:
    """The time of each row. Sets the table's `time_columns`."""
    named = [*table.fits("time"), *table.fits("date")]
    clocks = [
        place
        for place in table.fits("time")
        if _is_clock(table, place) or (len(named) > 1 and _may_be_clock(table, place))
    ]
    chosen = [
        p for role in ("time", "date") if role in table.options.columns for p in table.fits(role)
    ]
    dates = [p for p in chosen if p not in clocks] or [p for p in named if p not in clocks]
    found = _dated(table, dates)
    if not (axis := _choose(table, found) if found else _from_parts(table)):
        return None
    stamps, places = axis
    clock = clocks[0] if clocks else _clock_beside(table, places)
    if clock is not None and _is_daily(stamps):
        with table.blaming(clock):
            shift = clock_times(table.cells(clock))
        local = stamps.local + shift
        stamps = stamps._replace(time=stamps.time + shift if stamps.zoned else local, local=local)
        places.append(clock)
    table.time_columns = [table.names[place] for place in places]
    with table.blaming(places[0]):
        stated = _UTC_IN_NAME.search(" ".join(table.names[p] for p in (places[0], *clocks)))
        if stated and not stamps.zoned:
            stamps = times.in_zone(stamps, stated[1] or "UTC")
        if table.options.timezone:
            stamps = times.in_zone(stamps, table.options.timezone, _repeated(stamps, series))
    return stamps
