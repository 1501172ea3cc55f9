"""The series of a panel in one array, and what is known of them at some moments."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from forestep import _core
from forestep.errors import ForestepError
from forestep.forecast.arrays import Flags, Floats, Rows
from forestep.forecast.data.future import LABEL, future_stamps, known_columns
from forestep.forecast.data.panel import Panel
from forestep.forecast.data.schema import Schema
from forestep.forecast.data.series import Series
from forestep.time import DAY, Times, ticks

OUTLIER, SHIFT = 1, 2


class Jumps(NamedTuple):
    """For each row of a stack: its value without jumps, the shifts so far, and its kind of jump."""

    smooth: Floats
    level: Floats
    kinds: NDArray[np.int8]


class Stack:
    """A panel's series end to end, each followed by a blank row for each step of the horizon."""

    def __init__(self, panel: Panel, schema: Schema) -> None:
        self.panel, self.schema = panel, schema
        self.lengths: Rows = np.array([len(one) for one in panel])
        self.starts: Rows = np.r_[0, (self.lengths + schema.horizon).cumsum()[:-1]]
        self.values: Floats = self._joined([one.values for one in panel], np.nan)
        self.observed: Flags = self._joined([one.observed for one in panel], False)
        self._jumps: dict[bool, Jumps] = {}

    @classmethod
    def checked(cls, panel: Panel, schema: Schema, bridge: bool) -> Self:
        """A panel that fits the schema, with its holidays. To `bridge` is to fill its long gaps."""
        schema.require(panel.series[0])
        series = panel.series
        if schema.holidays and not series[0].holidays:
            series = tuple(replace(one, holidays=schema.holidays) for one in series)
        if bridge:
            series = tuple(one.bridged(max(schema.seasons, default=1)) for one in series)
        return cls(replace(panel, series=series), schema)

    def __reduce__(self) -> tuple[Any, ...]:
        return Stack, (self.panel, self.schema)  # Another process works the arrays out again.

    def _joined(self, columns: Sequence[NDArray[Any]], blank: object) -> NDArray[Any]:
        gap = np.full((self.schema.horizon, *columns[0].shape[1:]), blank)
        return np.concatenate([part for column in columns for part in (column, gap)])

    def _rows_before(self, found: Flags) -> Rows:
        """For each series, how many rows precede its first `found` one; at least all, if none is."""
        rows = np.r_[np.flatnonzero(found), len(found)]
        counts: Rows = rows[np.searchsorted(rows, self.starts)] - self.starts
        return counts

    @cached_property
    def time(self) -> Times | None:
        """The local time of every row, the blank ones too."""
        parts = []
        for one in self.panel:
            if one.local_time is None or not (future := future_stamps(one, self.schema.horizon)):
                return None
            parts += [one.local_time, future[1]]
        return np.concatenate(parts)

    @cached_property
    def known(self) -> Floats:
        """[rows, columns that are known ahead]."""
        names, horizon = self.schema.known, self.schema.horizon
        if not names:
            return np.empty((len(self.values), 0))
        return np.concatenate([known_columns(one, names, horizon) for one in self.panel])

    @cached_property
    def covariates(self) -> Floats:
        """[rows, columns whose past alone is known]."""
        if not (names := self.schema.covariates):
            return np.empty((len(self.values), 0))
        if lacking := {*names} - self.panel.series[0].covariates.keys():
            raise ForestepError(f"The model needs the covariate {min(lacking)}.")
        columns = [np.column_stack([one.covariates[name] for name in names]) for one in self.panel]
        return self._joined(columns, np.nan)

    @cached_property
    def categories(self) -> Floats:
        """[series, labels]: 1 where a series has that label."""
        pairs = [label.partition(LABEL)[::2] for label in self.schema.categories]
        found = [[one.categories.get(key) == value for key, value in pairs] for one in self.panel]
        return np.array(found, float)

    @cached_property
    def positive_rows(self) -> Rows:
        """For how many rows each series stays above 0."""
        return self._rows_before(self.values <= 0)

    @cached_property
    def non_negative_rows(self) -> Rows:
        """For how many rows each series stays at 0 or above."""
        return self._rows_before(self.values < 0)

    @cached_property
    def whole_rows(self) -> Rows:
        """For how many rows each series holds whole numbers alone."""
        return self._rows_before((self.values != np.rint(self.values)) & self.observed)

    @cached_property
    def large_rows(self) -> Rows:
        """For how many rows each series stays above the smallest counts."""
        return self._rows_before(self.values <= 3)

    @cached_property
    def zeros(self) -> Rows:
        """The rows that hold a 0."""
        return np.flatnonzero(self.values == 0)

    @cached_property
    def movement(self) -> Floats:
        """The running sum of the absolute changes over one season. A first season has none."""
        season, values = self.schema.season, self.values
        changes = np.zeros(len(values))
        np.subtract(values[season:], values[:-season], out=changes[season:])
        np.abs(changes, out=changes)
        for start, length in zip(self.starts.tolist(), self.lengths.tolist(), strict=True):
            changes[start : start + min(season, length)] = 0
            own = changes[start : start + length]
            own.cumsum(out=own)
        return changes

    def jumps(self, logs: bool) -> Jumps:
        """The outliers and level shifts in the values, or in their logarithms while they have any."""
        if logs not in self._jumps:
            explained = np.zeros(len(self.values), bool)
            for column in self.known.T:
                steps = np.nan_to_num(np.abs(np.diff(column, prepend=column[0])))
                explained |= steps > 3 * steps.mean()
            clock, values = self.schema.clock, self.values
            year = [365] if clock and clock.step == DAY else []
            seasons = np.array([*(self.schema.seasons or [1]), *year])
            if logs:
                values = np.log(values, out=np.full(len(values), np.nan), where=values > 0)
            found = _core.windows.find_jumps(values, explained, self.starts, self.lengths, seasons)
            self._jumps[logs] = Jumps(*found)
        return self._jumps[logs]

    @cached_property
    def jump_kinds(self) -> NDArray[np.int8]:
        """Each row's kind of jump, as the forecast from the end of its series takes it."""
        kinds = np.zeros(len(self.values), np.int8)
        for logs, own in self.latest()._cleanable():
            rows = np.repeat(own, self.lengths + self.schema.horizon)
            np.copyto(kinds, self.jumps(logs).kinds, where=rows)
        return kinds

    @cached_property
    def phase(self) -> Rows | None:
        """Each row's step of the day, where there are several steps a day."""
        clock = self.schema.clock
        if clock is None or clock.step >= DAY or self.time is None:
            return None
        return ticks(self.time) % DAY // clock.step

    def prepare(self) -> None:
        """Work out what most forecasters need, before several threads ask for it at once."""
        _ = self.jump_kinds, self.movement, self.time

    def at(self, series: Rows, origins: Rows) -> "Histories":
        """The histories of these series, each up to that row of its own."""
        return Histories(self, series, origins)

    def latest(self) -> "Histories":
        """Every series up to its end."""
        return Histories(self, np.arange(len(self.panel)), self.lengths - 1)


@dataclass(frozen=True)
class Histories:
    """What is known at each of some moments, in the user's units.

    Arrays have a row for each moment, the newest value last, and NaN before a series' start.
    """

    _stack: Stack
    series: Rows
    """Which of the panel's series each history is of."""
    origins: Rows
    """The row of that series that holds its newest value."""

    def __len__(self) -> int:
        return len(self.origins)

    def __getitem__(self, chosen: slice | Rows | Flags) -> Self:
        return type(self)(self._stack, self.series[chosen], self.origins[chosen])

    @property
    def schema(self) -> Schema:
        """The horizon, the seasons and the names of the columns."""
        return self._stack.schema

    @property
    def lengths(self) -> Rows:
        """How many values each history has."""
        return self.origins + 1

    @property
    def positive(self) -> Flags:
        """Whether each history stays above 0."""
        return self.origins < self._stack.positive_rows[self.series]

    @property
    def never_negative(self) -> Flags:
        """Whether each history stays at 0 or above."""
        return self.origins < self._stack.non_negative_rows[self.series]

    @property
    def whole(self) -> Flags:
        """Whether each history holds whole numbers alone."""
        return self.origins < self._stack.whole_rows[self.series]

    @cached_property
    def intermittent(self) -> Flags:
        """Whether each history is never negative, and zero in a good share of its rows."""
        zeros, clock = self._stack.zeros, self.schema.clock
        count = zeros.searchsorted(self._rows, "right") - zeros.searchsorted(
            self._stack.starts[self.series]
        )
        # Within a day, zeros are mostly the night's, and come on time.
        share = 0.7 if clock and clock.step < DAY else 0.2
        intermittent: Flags = self.never_negative & (count > share * self.lengths)
        return intermittent

    @property
    def categories(self) -> Floats:
        """[histories, labels]: 1 where the series has that label."""
        return self._stack.categories[self.series]

    @cached_property
    def _rows(self) -> Rows:
        return self._stack.starts[self.series] + self.origins

    def _cut(self, column: NDArray[Any], before: int, after: int = 0) -> NDArray[Any]:
        first = self._rows - (before - 1)
        if column.ndim == 1 and len(first) and first.min() >= 0:
            found: NDArray[Any] = sliding_window_view(column, before + after)[first]
        else:
            found = column[(first[:, None] + np.arange(before + after)).clip(min=0)]
        if len(first) and self.origins.min() < before - 1:
            found[:, :before][np.arange(before) < (before - self.lengths)[:, None]] = np.nan
        return found

    def _cleanable(self) -> Iterator[tuple[bool, Flags]]:
        """The histories whose jumps are sought in logarithms, and those sought in plain values."""
        for logs in (True, False):
            if (own := (self.positive == logs) & ~self.intermittent).any():
                yield logs, own

    def _smooth(self, before: int, after: int) -> Floats:
        values: Floats = self._cut(self._stack.values, before, after)
        for logs, rows in self._cleanable():
            jumps, own = self._stack.jumps(logs), self[rows]
            smooth = own._cut(jumps.smooth, before, after)
            smooth += jumps.level[own._rows, None]
            if logs:
                np.exp(smooth, out=smooth)
            if after:  # What follows a positive history need not have a logarithm.
                np.copyto(smooth, values[rows], where=np.isnan(smooth))
            values[rows] = smooth
        return values

    def values(self, count: int) -> Floats:
        """The last `count` values, as they were recorded."""
        return self._cut(self._stack.values, count)

    def cleaned(self, count: int) -> Floats:
        """The same without outliers, and with the values before a level shift moved across it."""
        return self._smooth(count, 0)

    def known(self, count: int = 0) -> Floats:
        """[histories, count + horizon, columns]: what is known ahead, after its last `count` rows."""
        return self._cut(self._stack.known, count, self.schema.horizon)

    def covariates(self, count: int) -> Floats:
        """[histories, count, columns]: the columns whose past alone is known."""
        return self._cut(self._stack.covariates, count)

    def time(self) -> Times | None:
        """[histories, horizon]: the local time of each step ahead, where there are timestamps."""
        time = self._stack.time
        return None if time is None else self._cut(time, 0, self.schema.horizon)

    def movement(self, count: int) -> Floats:
        """The mean absolute change over one season in the last `count` rows; NaN with none."""
        counted = np.minimum(self.lengths - self.schema.season, count).clip(min=0)
        sums = self._stack.movement
        with np.errstate(invalid="ignore"):
            mean: Floats = (sums[self._rows] - sums[self._rows - counted]) / counted
            return mean

    def source(self, place: int) -> Series:
        """One history as a series, for a forecaster that reads it whole."""
        return self._stack.panel.series[int(self.series[place])][: int(self.origins[place]) + 1]

    def chunks(self, width: int) -> Iterator[Self]:
        """The histories in pieces, of which `width` numbers each fit in a few megabytes."""
        size = max(400_000 // width, 32)
        return (self[first : first + size] for first in range(0, len(self), size))


def actual_after(histories: Histories, cleaned: bool = False) -> Floats:
    """[histories, horizon]: what came next; NaN where a gap was filled or the series has ended."""
    stack, horizon = histories._stack, histories.schema.horizon
    values = histories._smooth(0, horizon) if cleaned else histories._cut(stack.values, 0, horizon)
    return np.where(histories._cut(stack.observed, 0, horizon), values, np.nan)
