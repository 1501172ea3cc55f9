"""A series on a regular grid, made from rows as they come."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from forestep.errors import ForestepError
from forestep.forecast.arrays import Flags, Floats
from forestep.forecast.data.clocks import infer_clock
from forestep.notes import Kind, Note
from forestep.time import DAY, Frequency, Times, moment, stamp_text, ticks

MAX_GAP = 6
MAX_ROWS = 50_000_000
LARGEST = 1e100


@dataclass(frozen=True, repr=False)
class Series:
    """One value a step, oldest first. Make one with `make_series` or `read_series`.

    `time` is UTC where the source gave offsets, and `local_time` is the source's own clock.
    A series without timestamps has neither, and no `clock`.
    """

    name: str
    values: Floats
    observed: Flags
    """False where a short gap was filled with the value before it."""
    breaks: Flags
    """True where a long gap lies just before the row."""
    covariates: Mapping[str, Floats] = field(default_factory=dict)
    time: Times | None = None
    local_time: Times | None = None
    clock: Frequency | None = None
    zone: str | None = None
    """The name of the time zone; "UTC" where only offsets are known; None for plain stamps."""
    notes: tuple[str, ...] = ()
    known: Mapping[str, Floats] = field(default_factory=dict)
    """Columns that are known ahead. They start with `values`, and may reach further."""
    upcoming: tuple[Times, Times] | None = None
    """The UTC and local stamps of the steps after the last value, as far as the source has any."""
    id: str | None = None
    categories: Mapping[str, str] = field(default_factory=dict)
    holidays: str | None = None
    """The country or region whose public holidays apply."""

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: slice) -> Self:
        if not isinstance(rows, slice) or rows.step not in (None, 1):
            raise ForestepError("A series takes a slice such as series[100:200].")
        arrays: dict[str, Any] = {
            name: a[rows] for name, a in vars(self).items() if isinstance(a, np.ndarray)
        }
        covariates = {name: column[rows] for name, column in self.covariates.items()}
        first, end, _ = rows.indices(len(self))
        if self.time is not None and self.local_time is not None and end < len(self):
            later = self.upcoming or (self.time[:0], self.time[:0])
            stamps = zip((self.time, self.local_time), later, strict=True)
            arrays["upcoming"] = tuple(
                np.r_[own[end:], rest] if len(rest) else own[end:] for own, rest in stamps
            )
        known = {name: column[first:] for name, column in self.known.items()}
        return replace(self, covariates=covariates, known=known, **arrays)

    @property
    def title(self) -> str:
        """The name, with the id where the series is one of several."""
        return self.name if self.id is None else f"{self.name} of {self.id}"

    def __repr__(self) -> str:
        return f"<Series {self.describe()}>"

    def label(self, row: int) -> str:
        """A row's local time, or else its number."""
        return f"row {row + 1}" if self.local_time is None else stamp_text(self.local_time[row])

    def describe(self) -> str:
        """The name, the length, the step and the span in one line."""
        text = f"{self.title}: {len(self):,} values"
        if self.clock is None or not len(self):
            return text
        return f"{text}, {self.clock} apart, {self.label(0)} to {self.label(-1)}"

    def between(self, since: str | None = None, until: str | None = None) -> Self:
        """The rows from `since` to the end of `until`, as in "2016-06" or "2016-06-01 12:00"."""
        if since is None and until is None:
            return self
        if not len(chosen := self[self.rows_between(since, until)]):
            raise ForestepError(f"No rows lie in that span. The series is {self.describe()}.")
        return chosen

    def rows_between(self, since: str | None, until: str | None) -> slice:
        """The rows that `between` selects, which may be none."""
        if self.local_time is None:
            raise ForestepError(f"{self.name} has no timestamps to select by.")
        first = moment(since, "since") if since else self.local_time.min()
        last = moment(until, "until", last=True) if until else self.local_time.max()
        rows = np.flatnonzero((self.local_time >= first) & (self.local_time <= last))
        return slice(rows[0], rows[-1] + 1) if len(rows) else slice(0, 0)

    def bridged(self, season: int) -> "Series":
        """The series with no gaps left. Those of several steps are filled from a `season` before."""
        whole = self._gapless()
        if season == 1 or whole.observed.all():
            return whole
        rows = np.arange(len(whole))
        latest = np.maximum.accumulate(np.where(whole.observed, rows, 0))
        table = np.r_[np.where(whole.observed, rows, -1), np.full(-len(rows) % season, -1)]
        alike = np.maximum.accumulate(table.reshape(-1, season)).ravel()[: len(rows)]
        return replace(
            whole, values=whole.values[np.where((rows - latest > 1) & (alike >= 0), alike, rows)]
        )

    def _gapless(self) -> "Series":
        if self.time is None or self.local_time is None or not self.breaks.any():
            return self
        later = self.upcoming or (self.time[:0], self.time[:0])
        count = len(self) + len(later[0])

        def padded(column: Floats) -> Floats:
            return np.concatenate([column, np.full(count, np.nan)])[:count]

        whole = make_series(
            padded(np.where(self.observed, self.values, np.nan)),
            np.r_[self.time, later[0]],
            name=self.title,
            covariates={name: padded(column) for name, column in self.covariates.items()},
            future={name: padded(column) for name, column in self.known.items()},
            local_time=np.r_[self.local_time, later[1]],
            max_gap=MAX_ROWS,
            clock=self.clock,
            sparse=True,
        )
        kept = ("name", "zone", "notes", "id", "categories", "holidays")
        return replace(whole, **{name: getattr(self, name) for name in kept})


def require_series(given: object) -> None:
    """Refuse a path, an array or anything else that is not yet a series."""
    if not isinstance(given, Series):
        raise ForestepError("Pass a series from read_series() or make_series().")


def _numbers(name: str, given: ArrayLike) -> Floats:
    try:
        values = np.array(given, dtype=float)
    except (TypeError, ValueError) as error:
        raise ForestepError(f"{name} must hold numbers ({error}).") from None
    if values.ndim != 1:
        raise ForestepError(f"{name} must be one-dimensional, not of shape {values.shape}.")
    if (huge := np.abs(values) > LARGEST).any():
        raise ForestepError(f"{name} holds {values[huge][0]:g}, and the limit is {LARGEST:g}.")
    return values


def _times(given: ArrayLike) -> Times:
    try:
        if np.asarray(given).dtype.kind in "iufb":
            raise ValueError("plain numbers have no unit")
        return np.array(given, dtype="datetime64[us]", ndmin=1)
    except (TypeError, ValueError) as error:
        raise ForestepError(f"time must hold date-times ({error}).") from None


def _carry_forward(column: Floats) -> Floats:
    rows = np.where(np.isnan(column), 0, np.arange(len(column)))
    return column[np.maximum.accumulate(rows)]


def _merge(name: str, table: Floats, fresh: Flags, add: bool, notes: list[str]) -> Floats:
    """Average the rows that share a step, or `add` up their values and average the other columns."""
    starts = np.flatnonzero(fresh)
    highest, lowest = np.fmax.reduceat(table, starts), np.fmin.reduceat(table, starts)
    sums = np.add.reduceat(np.nan_to_num(table), starts)
    counts = np.add.reduceat(~np.isnan(table), starts, dtype=int)
    merged: Floats = np.where(highest > lowest, sums / counts.clip(min=1), highest)
    repeats = len(table) - len(starts)
    if add:
        merged[:, 0] = np.where(counts[:, 0], sums[:, 0], np.nan)
        notes.append(f"Added {repeats:,} row(s) to others of the same step.")
        return merged
    conflicts = np.count_nonzero(highest[:, 0] > lowest[:, 0])
    if conflicts > max(0.2 * len(starts), 2):
        raise ForestepError(
            f"{name}: {conflicts:,} of {len(starts):,} time steps have several different values. "
            "If the table holds several series, name the column that tells them apart with --id. "
            "If it lists single sales, --missing zero adds up those of each step."
        )
    notes.append(
        f"Merged {repeats:,} row(s) that repeat a timestamp"
        + (f"; {conflicts:,} stamp(s) had different values, now averaged." if conflicts else ".")
    )
    return merged


def make_series(
    values: ArrayLike,
    time: ArrayLike | None = None,
    *,
    name: str = "value",
    covariates: Mapping[str, ArrayLike] | None = None,
    future: Mapping[str, ArrayLike] | None = None,
    local_time: ArrayLike | None = None,
    zone: str | None = None,
    max_gap: int = MAX_GAP,
    zeros: bool = False,
    clock: Frequency | None = None,
    sparse: bool = False,
    notes: Iterable[str] = (),
) -> Series:
    """Sort rows, merge repeats and fill short gaps from the past. NaN is a missing value.

    A gap of more than `max_gap` missing steps stays a gap, which no window spans. With `zeros`,
    the rows are a list of sales: a missing step counts as 0, and the rows of one step add up. The
    columns in `future` are known ahead: NaN values at the end mark the steps to come. The `clock`
    is inferred unless a model's is given, and a `sparse` series need not bear that one out.
    """
    if not 0 <= max_gap <= MAX_ROWS:
        raise ForestepError(f"max_gap must be within 0 to {MAX_ROWS:,}, not {max_gap}.")
    said = list(notes)
    names, ahead = list(covariates or {}), list(future or {})
    columns = [
        _numbers(*named)
        for named in [(name, values), *(covariates or {}).items(), *(future or {}).items()]
    ]
    # Row numbers stand in for missing stamps, so that one path serves both kinds of series.
    utc = np.arange(len(columns[0])).astype("datetime64[us]") if time is None else _times(time)
    local = utc if time is None or local_time is None else _times(local_time)
    if any(column.shape != columns[0].shape for column in (*columns, utc, local)):
        raise ForestepError("The values, times and covariates of a series must be equally long.")
    valued = ~np.isnan(columns[0]) & ~np.isnat(utc)
    if not valued.any() or (utc[valued].min() == utc[valued].max() and not sparse):
        raise ForestepError(f"{name} needs values at two or more times.")
    before, coming = utc < utc[valued].min(), utc > utc[valued].max()
    rows = np.flatnonzero(
        valued | (coming & bool(ahead)) | (zeros & ~before & ~np.isnat(utc) & ~coming)
    )
    if blank := np.count_nonzero(~valued & ~before & ~coming):
        said.append(f"{blank:,} row(s) lack a value or a time.")
    if (utc[rows[1:]] < utc[rows[:-1]]).any():
        said.append("Sorted the rows by time.")
        rows = rows[np.argsort(utc[rows], kind="stable")]
    table, utc, local = (
        np.column_stack([column[rows] for column in columns]),
        utc[rows],
        local[rows],
    )
    if time is None or not (sparse and clock):
        clock = Frequency(1) if time is None else infer_clock(name, utc, local, clock, zeros)
    assert clock
    if zeros:
        max_gap, table[:, 0] = MAX_ROWS, np.where(coming[rows], np.nan, np.nan_to_num(table[:, 0]))
    if changes := np.count_nonzero(np.diff(local - utc)):
        said.append(f"The clocks change {changes:,} time(s); steps are counted in real time.")

    positions = clock.positions(utc, local)
    if not (fresh := np.r_[True, np.diff(positions) > 0]).all():
        table = _merge(name, table, fresh, zeros, said)
        utc, local, positions = utc[fresh], local[fresh], positions[fresh]
    missing = np.r_[np.diff(positions) - 1, 0]
    gaps = np.flatnonzero(missing)
    rested, holidays = clock.closures(local[gaps], local[gaps + 1])
    missing[gaps[rested]] = 0
    if holidays.any():
        said.append(f"Skipped {holidays.sum():,} market holiday(s) or short session(s).")
    long = missing > max_gap
    if long.any():
        worst = int(missing.argmax())
        after = f"row {rows[worst] + 1}" if time is None else stamp_text(local[worst])
        said.append(
            f"No window spans the {long.sum():,} gap(s) of more than {max_gap} steps; the longest "
            f"lacks {missing[worst]:,} after {after}."
        )
    missing[long] = 0
    if len(table) + missing.sum() > MAX_ROWS:
        raise ForestepError(f"{name} has more than {MAX_ROWS:,} steps, which is the limit.")
    if missing.any() and zeros:
        said.append(f"{missing.sum():,} step(s) without a row count as 0.")
    elif missing.any():
        said.append(
            f"Filled {missing.sum():,} missing step(s) in {np.count_nonzero(missing):,} short "
            "gap(s) with the value before; they are never scored."
        )

    source = np.repeat(np.arange(len(table)), missing + 1)
    since_source = np.arange(len(source)) - np.searchsorted(source, source)
    shift = (since_source * clock.step).astype("timedelta64[us]")
    if clock.months:
        month = local[source].astype("datetime64[M]")
        shift = (month + since_source * np.timedelta64(clock.months, "M")).astype(
            "datetime64[us]"
        ) - month
    elif clock.twice_a_month:
        shift = shift.astype("timedelta64[D]")
    count = int(np.searchsorted(source, np.flatnonzero(~np.isnan(table[:, 0]))[-1])) + 1
    filled = [_carry_forward(column)[source[:count]] for column in table.T]
    blanks = np.isnan(table[: source[count - 1] + 1])
    if unknown := np.count_nonzero(blanks & ~np.logical_and.accumulate(blanks)):
        said.append(f"Filled {unknown:,} blank covariate value(s) with the value before.")
    observed = since_source == 0
    breaks = np.r_[False, long[:-1]][source] & observed
    # Nothing is filled in the steps to come: a value that is not given is not known.
    given = (observed & ~np.logical_or.accumulate(breaks & (np.arange(len(source)) >= count)))[
        count:
    ]
    known = {
        key: np.r_[filled[place], np.where(given, table[source[count:], place], np.nan)]
        for place, key in enumerate(ahead, 1 + len(names))
    }
    utc, local = utc[source] + shift, local[source] + shift
    dated = time is not None
    return Series(
        name,
        np.where(observed[:count], filled[0], 0) if zeros else filled[0],
        observed=observed[:count] | zeros,
        breaks=breaks[:count],
        covariates=dict(zip(names, filled[1:], strict=False)),
        time=utc[:count] if dated else None,
        local_time=local[:count] if dated else None,
        clock=clock if dated else None,
        zone=zone,
        notes=tuple(said),
        known=known,
        upcoming=(utc[count:], local[count:]) if dated and len(utc) > count else None,
    )


def sample_series(count: int = 3_000, *, seed: int = 0) -> Series:
    """A synthetic hourly load: a daily wave, quieter weekends, slow weather and noise."""
    random = np.random.default_rng(seed)
    time = np.datetime64("2024-01-01T00", "us") + np.arange(count).astype("timedelta64[h]")
    day = 0.5 - 0.5 * np.cos(math.tau * (ticks(time) % DAY) / DAY)
    busy = np.where(np.is_busday(time.astype("datetime64[D]")), 1.0, 0.55)
    weather = np.convolve(random.normal(size=count + 99), 0.96 ** np.arange(100), "valid")
    load = (800 + 4_000 * busy * day**1.5) * np.exp(0.02 * weather + random.normal(0, 0.03, count))
    note = Note(
        "This series is synthetic (a seeded hourly load), not measured data.", Kind.SYNTHETIC
    )
    return make_series(load.round(1), time, name="load", notes=[note])
