"""From the columns of a long table to its series."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from forestep.errors import ForestepError, unknown
from forestep.forecast.arrays import Flags, Floats, Rows
from forestep.forecast.data.clocks import infer_clock
from forestep.forecast.data.series import LARGEST, MAX_ROWS, Series, make_series
from forestep.time import DAY, Frequency, Times, ticks

_MOST_NOTED = 3


@dataclass(frozen=True)
class Columns:
    """A long table: `codes` says which of the `ids` each row is of."""

    name: str
    values: Floats
    time: tuple[Times, Times] | None
    """In UTC, and on the source's clock."""
    codes: Rows
    ids: Sequence[str | None]
    known: Mapping[str, Floats] = field(default_factory=dict)
    covariates: Mapping[str, Floats] = field(default_factory=dict)
    categories: Mapping[str, pl.Series] = field(default_factory=dict)
    zone: str | None = None

    def __getitem__(self, rows: Rows) -> Self:
        groups: dict[str, Any] = {
            group: {name: column[rows] for name, column in getattr(self, group).items()}
            for group in ("known", "covariates", "categories")
        }
        time = self.time and (self.time[0][rows], self.time[1][rows])
        return replace(self, values=self.values[rows], time=time, codes=self.codes[rows], **groups)

    def with_targets(self, targets: Mapping[str, Floats]) -> Self:
        """The table repeated for each of several columns to forecast."""
        ids = [name if id is None else f"{id}/{name}" for name in targets for id in self.ids]
        return replace(
            self[np.tile(np.arange(len(self.values)), len(targets))],
            name="value",
            values=np.concatenate([*targets.values()]),
            codes=np.add.outer(np.arange(len(targets)) * len(self.ids), self.codes).ravel(),
            ids=ids,
        )


def _in_order(table: Columns) -> Columns:
    """Each series' rows together, in the order in which they came."""
    grouped = (table.codes[1:] >= table.codes[:-1]).all()
    return table if grouped else table[np.argsort(table.codes, kind="stable")]


def _shared_clock(
    table: Columns, edges: Rows, expected: Frequency | None, zeros: bool
) -> Frequency | None:
    """The step of the longest series, or of all stamps together if that one has rows missing."""
    if table.time is None:
        return None
    longest = int(np.diff(edges).argmax())
    rows: Any = slice(edges[longest], edges[longest + 1])
    if zeros or len(np.unique(np.diff(table.time[0][rows]))) > 1 or np.diff(edges).max() < 3:
        rows = slice(0, 200_000)
    utc, local = (part[rows] for part in table.time)
    order = np.argsort(utc)[: np.count_nonzero(~np.isnat(utc))]
    if not len(order) or utc[order[0]] == utc[order[-1]]:
        raise ForestepError(f"{table.name} needs values at two or more times.")
    return infer_clock(table.name, utc[order], local[order], expected, zeros)


def _regular(table: Columns, edges: Rows, clock: Frequency | None) -> Flags:
    """Which series need no repair: they have a value at every step, in order."""
    flawed = ~(np.abs(table.values) <= LARGEST)
    for column in (*table.known.values(), *table.covariates.values()):
        flawed |= ~(np.abs(column) <= LARGEST)
    if table.time and clock:
        if clock.months or clock.twice_a_month:
            skips = np.diff(clock.positions(*table.time)) != 1
        else:
            skips = np.diff(ticks(table.time[clock.step >= DAY])) != clock.step
        skips[edges[1:-1] - 1] = False
        flawed[1:] |= skips
        flawed |= np.isnat(table.time[0])
    regular: Flags = ~np.logical_or.reduceat(flawed, edges[:-1])
    return regular


def _labels(table: Columns, edges: Rows) -> list[dict[str, str]]:
    """Each series' categories, which must hold for all its rows."""
    labels: list[dict[str, str]] = [{} for _ in table.ids]
    for name, column in table.categories.items():
        pairs = pl.DataFrame({"code": table.codes, "label": column}).drop_nulls().unique()
        for code, label in pairs.rows():
            if labels[code].setdefault(name, label) != label:
                raise ForestepError(
                    f"{name} changes within {table.ids[code] or table.name}, so it is no category. "
                    "If it is known ahead, name it in --future."
                )
    return labels


def _lists_events(series: Sequence[Series]) -> bool:
    """Whether steps without a row are more likely to be zeros than unknown."""
    seen = np.concatenate([one.values[one.observed] for one in series[:1_000]])
    lacking = sum(np.count_nonzero(~one.observed | one.breaks) for one in series[:1_000])
    # Where two sales of one step have been averaged, a count need not be whole.
    counts = seen.min() == 1 and np.mean(seen == 1) > 0.05 and np.mean(seen == seen.round()) > 0.8
    return bool(counts and lacking > 0.05 * len(seen))


def _until(table: Columns) -> Columns:
    """The table with a row of 0 at its last valued time for each series that stops before it."""
    assert table.time
    valued = np.flatnonzero(~np.isnan(table.values) & ~np.isnat(table.time[0]))
    last = valued[table.time[0][valued].argmax()]
    there = table.codes[valued[table.time[0][valued] == table.time[0][last]]]
    codes, places = np.unique(table.codes[valued][::-1], return_index=True)
    ended = valued[::-1][places[~np.isin(codes, there)]]
    longer = table[np.r_[np.arange(len(table.values)), ended]]
    assert longer.time
    longer.values[len(table.values) :] = 0
    for stamps in longer.time:
        stamps[len(table.values) :] = stamps[last]
    return longer


def to_series(
    table: Columns, max_gap: int, missing: str | None, clock: Frequency | None, holidays: str | None
) -> tuple[list[Series], list[str]]:
    """The series of a table, each on a regular grid, and notes on what was repaired."""
    if missing not in (None, "fill", "zero"):
        raise ForestepError(unknown("way to treat missing steps", missing, ("fill", "zero")))
    if not len(table.values):
        raise ForestepError(f"{table.name} needs values at two or more times.")
    many = len(table.ids) > 1
    if many and missing == "zero" and table.time and np.isfinite(table.values).any():
        table = _until(table)
    table = _in_order(table)
    edges = np.searchsorted(table.codes, np.arange(len(table.ids) + 1))
    clock = _shared_clock(table, edges, clock, missing == "zero") if many else clock
    regular = _regular(table, edges, clock) if many else np.zeros(1, bool)
    observed, unbroken = np.ones(len(table.values), bool), np.zeros(len(table.values), bool)
    series, empty, rows_made = [], [], 0
    for place, (id, labels) in enumerate(zip(table.ids, _labels(table, edges), strict=True)):
        rows = slice(edges[place], edges[place + 1])
        values = table.values[rows]
        utc, local = (table.time[0][rows], table.time[1][rows]) if table.time else (None, None)
        known, covariates = (_cut(group, rows) for group in (table.known, table.covariates))
        about: dict[str, Any] = {"id": id, "categories": labels, "holidays": holidays}
        if regular[place]:
            flags = observed[rows], unbroken[rows]
            one = Series(
                table.name,
                values,
                *flags,
                covariates,
                utc,
                local,
                clock,
                table.zone,
                known=known,
                **about,
            )
        elif many and np.isnan(values).all():
            empty.append(id)
            continue
        else:
            one = make_series(
                values,
                utc,
                name=f"{table.name} of {id}" if many else table.name,
                covariates=covariates,
                future=known,
                local_time=local,
                zone=table.zone,
                max_gap=max_gap,
                zeros=missing == "zero",
                clock=clock,
                sparse=many,
            )
            one = replace(one, name=table.name, **about)
        if (rows_made := rows_made + len(one)) > MAX_ROWS:
            raise ForestepError(
                f"The series have more than {MAX_ROWS:,} steps, which is the limit."
            )
        series.append(one)
    if not series:
        raise ForestepError(f"{table.name} has no values.")
    if missing is None and _lists_events(series):
        raise ForestepError(
            f"{table.name} is never 0, and many steps have no row. If those had no sales, pass "
            "--missing zero. If their values are unknown, pass --missing fill."
        )
    return series, _notes(series, empty) if many else list(series[0].notes)


def _cut(columns: Mapping[str, NDArray[Any]], rows: slice) -> dict[str, Floats]:
    return {name: column[rows] for name, column in columns.items()}


def _notes(series: Sequence[Series], empty: Sequence[str | None]) -> list[str]:
    noted = [one for one in series if one.notes]
    notes = [f"{one.id}: {note}" for one in noted[:_MOST_NOTED] for note in one.notes]
    if len(noted) > _MOST_NOTED:
        notes.append(f"{len(noted) - _MOST_NOTED:,} more series were repaired in such ways.")
    if empty:
        notes.append(f"Left out {len(empty):,} series with no values, such as {empty[0]}.")
    if series[0].time is not None:
        ends = np.array([one.time[-1] for one in series if one.time is not None])
        if early := np.count_nonzero(ends < ends.max()):
            notes.append(
                f"{early:,} series end before the others. Each is forecast from its own end."
            )
    return notes
