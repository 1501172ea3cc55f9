"""Finds a table's time axis: in one column, in a date and a clock, or in year, month and day."""

from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from forestep.errors import ForestepError
from forestep.tables import times
from forestep.tables.spellings import is_clock
from forestep.tables.times import Stamps
from forestep.tables.vocabulary import lexicon, name_key, words

if TYPE_CHECKING:
    from forestep.tables.table import Table

_PARTS = {
    "year": words("yr, jahr, année, año, ano, anno, rok, год, 年"),
    "month": words("mo, monat, mois, mes, mese, месяц, 月"),
    "day": words("dy, tag, jour, día, giorno, день, 日"),
    "hour": words("hr, stunde, час, 时, 時"),
    "minute": words("分"),
}


def _is_clock(table: "Table", place: int, named: bool) -> bool:
    """Whether a column holds times of day. Bare numbers count only under a fitting name."""
    cells = table.cells(place)
    if cells.dtype in (pl.Time, pl.Duration):
        return True
    first = cells[0] if cells[0] is not None else next(iter(cells.drop_nulls()), "")
    text = str(first).strip().removeprefix("1899-12-31 ").removeprefix("1899-12-30 ")
    digits = text.removesuffix(".0")
    return is_clock(text) or (named and digits.isdigit() and len(digits) <= 6)


def _distinct(stamps: Stamps) -> int:
    return pl.Series(stamps.time).drop_nulls().n_unique()


def _is_daily(stamps: Stamps) -> bool:
    """Whether the stamps are dates alone."""
    known = stamps.local[~np.isnat(stamps.local)].view(np.int64)
    return not (known[:100] % 86_400_000_000).any() and not (known % 86_400_000_000).any()


def _read_all(table: "Table", places: list[int]) -> dict[int, Stamps]:
    """The columns that hold dates. A faulty one matters only where it leaves nothing as fine."""
    found, faults = {}, []
    for place in places:
        try:
            if table.cells(place).null_count() < len(table) and (stamps := table.stamps(place)):
                found[place] = stamps
        except ForestepError as fault:
            faults.append((place, fault))
    for place, fault in faults:
        if not found or (table.kind(place) != "text" and all(map(_is_daily, found.values()))):
            raise fault
    written = (
        {place: stamps for place, stamps in found.items() if table.kind(place) == "time"}
        if len(found) > 1
        else {}
    )
    # Beside written dates, a number in the range of serial days is more likely a measurement.
    return {p: s for p, s in found.items() if not written or p in written or s.zoned}


def _from_parts(table: "Table", parts: dict[str, list[int]]) -> tuple[Stamps, list[int]] | None:
    """Stamps from columns for the year, the month and so on."""
    places = []
    for part in _PARTS:
        if part not in parts or table.kind(parts[part][0]) != "number":
            break
        places.append(parts[part][0])
    values = [table.numbers(place, required=True) for place in places]
    if not values or values[0].min() < 1000 or values[0].max() > 3000:
        return None
    year, month, day, hour, minute = [*values, *(1.0, 1.0, 0.0, 0.0)[len(values) - 1 :]]
    stamps = times.from_numbers(year * 10_000 + month * 100 + day) if len(values) > 0 else None
    if stamps is None:
        return None
    time = stamps.time + np.asarray(hour * 60 + minute).astype("timedelta64[m]")
    return Stamps(time, time), places


def _choose(table: "Table", found: dict[int, Stamps]) -> tuple[int, Stamps]:
    """Of the columns that tell the rows apart best, one that is zoned, or else the best named."""
    if len(found) == 1:
        return next(iter(found.items()))
    counts = {place: _distinct(stamps) for place, stamps in found.items()}
    fine = [place for place in found if counts[place] > 0.9 * max(counts.values())]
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
            stamps = stamps._replace(local=other.local)
    return best, stamps


def _dated(table: "Table", named: list[int], clocks: list[int]) -> dict[int, Stamps]:
    """The columns of dates: those named so, or else the first that looks so."""
    if len(table.names) == 1 and table.kind(0) != "time":
        return {}
    if found := _read_all(table, [place for place in named if place not in clocks]):
        return found
    for place in range(len(table.names)):
        unnamed = table.names[place] == f"column {place + 1}" and place in (
            0,
            1,
            len(table.names) - 1,
        )
        kind = table.kind(place)
        if kind == "time" and not _is_clock(table, place, named=False):
            return _read_all(table, [place])
        if kind == "number" and unnamed and len(table.names) > 1:
            values = table.numbers(place)
            steps = np.diff(values)
            ordered = max((steps >= 0).mean(), (steps <= 0).mean()) > 0.9 if len(steps) else True
            large = np.fmin.reduce(values) > 1e7 or (
                place == 0 and times.is_serial(values) and len(table.names) > 4
            )
            if ordered and large and (found := _read_all(table, [place])):
                return found
    return {}


def _repeated(stamps: Stamps, series: NDArray[Any] | None) -> NDArray[np.bool_]:
    """Whether each row is the later one in its series with its stamp."""
    rows = pl.DataFrame({"time": stamps.time} | ({} if series is None else {"series": series}))
    stamp = pl.struct(pl.all())
    backwards = 2 * int((stamps.time[1:] < stamps.time[:-1]).sum()) > len(rows)
    earliest = stamp.is_last_distinct() if backwards else stamp.is_first_distinct()
    return rows.select(~earliest).to_series().to_numpy()


def find_timeline(table: "Table", series: NDArray[Any] | None) -> Stamps | None:
    """The time of each row. Sets the table's `time_columns`."""
    chosen = [role for role in ("time", "date") if role in table.options.columns]
    named = [place for role in ("time", "date") for place in table.fits(role)]
    clocks = [place for place in table.fits("time") if _is_clock(table, place, len(named) > 1)]
    if picked := [table.position(role) for role in chosen if table.position(role) not in clocks]:
        named = picked
    parts = lexicon(_PARTS).assign(table.names)
    found = _dated(table, named, clocks)
    if found:
        place, stamps = _choose(table, found)
        places = [place, *(other for other in found if other != place)]
    elif joined := _from_parts(table, parts):
        stamps, places = joined
        place = places[0]
    else:
        return None
    beside = [p for p in (place + 1, place - 1) if 0 <= p < len(table.names) and p not in places]
    if not clocks and not table.has_header:
        clocks = [p for p in beside if _is_clock(table, p, named=False) or _is_padded(table, p)]
    hours = [p for p in parts.get("hour", []) if p not in places]
    if (clocks or hours) and _is_daily(stamps):
        clock = (clocks or hours)[0]
        with table.blaming(clock):
            shift = times.clock_times(table.cells(clock))
        local = stamps.local + shift
        stamps = Stamps(stamps.time + shift if stamps.zoned else local, local, stamps.zoned)
        places.append(clock)
    table.time_columns = [table.names[p] for p in places]
    if any(word in name_key(table.names[place]) for word in ("utc", "gmt")):
        stamps = stamps._replace(zoned=True)
    if table.options.timezone:
        with table.blaming(place):
            stamps = times.in_zone(stamps, table.options.timezone, _repeated(stamps, series))
    return stamps


def _is_padded(table: "Table", place: int) -> bool:
    """Whether a column without a name holds clocks such as 0930 or 093000, and no measurements."""
    if table.cells(place).dtype.is_float() and table.cells(place)[0] % 100:
        return False
    cells = table.text(place).drop_nulls()
    shaped = cells.str.contains(r"^([01]?\d|2[0-4])[0-5]\d(00)?$|^0+$").all()
    return bool(shaped) and len(table.names) >= 7
