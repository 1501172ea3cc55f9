"""What is known of the steps after a series: their stamps, holidays and known columns."""

import functools
from collections.abc import Iterable, Sequence

import numpy as np

from forestep.errors import ForestepError, require_extra
from forestep.forecast.arrays import Floats
from forestep.forecast.data.series import Series
from forestep.time import DAY, Calendar, Frequency, Times, to_local, to_utc

HOLIDAY = "public holiday"
HOLIDAY_COLUMNS = (HOLIDAY, "day before a public holiday", "day after a public holiday")
LABEL = " = "
"""Joins a text column's name to one of its labels, in the name of that label's indicator."""
_RECENT = 48


def source_columns(names: Iterable[str]) -> list[str]:
    """The table's columns behind some names, of which several may be the labels of one."""
    return list(dict.fromkeys(name.partition(LABEL)[0] for name in names))


@functools.lru_cache(64)
def public_holidays(place: str, first_year: int, last_year: int) -> Times:
    """The holidays of a country such as "DE", or of a region such as "AU-VIC", as dates."""
    require_extra("holidays", "A country's holidays")
    import holidays

    country, _, region = place.strip().upper().partition("-")
    years = range(first_year, last_year + 1)
    try:
        days = holidays.country_holidays(country, subdiv=region or None, years=years)
    except NotImplementedError as error:
        raise ForestepError(
            f"{error}. Name a country by its ISO code, as in US or DE, or a region as in AU-VIC."
        ) from None
    return np.array(sorted(days), "datetime64[D]")


def _holidays_around(place: str, local: Times, years_after: int = 1) -> Times:
    first, last = local[[0, -1]].astype("datetime64[Y]").astype(int) + 1970
    return public_holidays(place, int(first) - 1, int(last) + years_after)


@functools.lru_cache(256)
def _following(clock: Frequency, stamps: bytes, count: int, place: str | None) -> Times:
    """Most series of a panel end alike, so their stamps are worked out once."""
    recent, calendar = np.frombuffer(stamps, "datetime64[us]"), Calendar()
    if place:
        days = _holidays_around(place, recent, 2 + count * clock.step // (200 * DAY))
        # A shop that was open on the last holidays will be open on the next.
        if clock.months or not np.isin(recent.astype("datetime64[D]"), days).any():
            for day in days:
                calendar = calendar.with_holiday(str(day))
    return clock.following(recent, count, calendar)


def future_stamps(series: Series, count: int) -> tuple[Times, Times] | None:
    """The next stamps in UTC and on the local clock: the table's own, as far as it has any."""
    clock, time, local = series.clock, series.time, series.local_time
    if clock is None or time is None or local is None:
        return None
    given = series.upcoming or (time[:0], time[:0])
    if len(given[0]) >= count:
        return given[0][:count], given[1][:count]
    recent = np.concatenate([local[-_RECENT:], given[1]])
    rest = _following(clock, recent.tobytes(), count - len(given[0]), series.holidays)
    utc = rest - (recent[-1] - (given[0] if len(given[0]) else time)[-1])
    if series.zone and "/" in series.zone:
        # Sessions and days follow the wall clock through a change of offset, and hours do not.
        on_wall = clock.sessions or clock.step >= DAY
        utc = to_utc(rest, series.zone) if on_wall else utc
        rest = to_local(utc, series.zone)
    return np.concatenate([given[0], utc]), np.concatenate([given[1], rest])


def known_names(series: Series) -> tuple[str, ...]:
    """The columns that are known ahead, with those that its country's holidays give."""
    if not series.holidays:
        return tuple(series.known)
    if series.clock is None:
        raise ForestepError(f"Holidays need dates, and {series.name} has no timestamps.")
    return (*series.known, *(HOLIDAY_COLUMNS if series.clock.step <= DAY else [HOLIDAY]))


def _holiday_column(series: Series, name: str, count: int) -> Floats:
    """Whether each step is on that day; for steps over a day long, how many holidays it holds."""
    future = future_stamps(series, count + 1)
    if not (future and series.local_time is not None and series.clock and series.holidays):
        raise ForestepError(f"Holidays need dates, and {series.name} has no timestamps.")
    local = np.concatenate([series.local_time, future[1]])
    days, holidays = local.astype("datetime64[D]"), _holidays_around(series.holidays, local)
    if series.clock.step > DAY:
        starts = local.astype("datetime64[M]") if series.clock.months else days
        return np.diff(np.searchsorted(holidays, starts.astype("datetime64[D]"))).astype(float)
    shift = np.timedelta64((0, 1, -1)[HOLIDAY_COLUMNS.index(name)], "D")
    return np.isin(days[:-1] + shift, holidays).astype(float)


def known_columns(series: Series, names: Sequence[str], count: int) -> Floats:
    """[rows + count, names]: the columns that are known ahead, and NaN where the table ends."""
    matrix = np.full((len(series) + count, len(names)), np.nan)
    for place, name in enumerate(names):
        source = name.partition(LABEL)[0] + LABEL
        if name in series.known:
            column = series.known[name]
        elif name in HOLIDAY_COLUMNS and series.holidays:
            column = _holiday_column(series, name, count)
        elif siblings := [own for key, own in series.known.items() if key.startswith(source)]:
            column = 0 * siblings[0]  # A label that this table does not have.
        else:
            raise ForestepError(f"The model needs {name} known ahead, which {series.title} lacks.")
        matrix[: len(column), place] = column[: len(matrix)]
    return matrix


def require_future(series: Series, count: int) -> None:
    """Refuse to forecast further than the columns that are known ahead reach."""
    for name, column in series.known.items():
        ahead = np.isfinite(column[len(series) : len(series) + count])
        if (reach := int(np.r_[ahead, False].argmin())) < count:
            raise ForestepError(
                f"{name.partition(LABEL)[0]} is said to be known ahead, but is given for {reach:,} of "
                f"the {count:,} steps after {series.title} ends at {series.label(-1)}. Add rows for "
                f"those steps with {series.name} left blank. If it is not known ahead, name it in "
                "--covariates, which uses its past alone."
            )
