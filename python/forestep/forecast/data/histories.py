"""The series of a panel in one array, and what is known of them at some moments."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from forestep import _core
from forestep.errors import ForestepError
from forestep.forecast.arrays import Flags, Floats, Rows
from forestep.forecast.data.future import (
    HOLIDAY_COLUMNS,
    LABEL,
    future_stamps,
    known_columns,
    known_names,
)
from forestep.forecast.data.panel import Panel
from forestep.forecast.data.seasons import find_seasons
from forestep.forecast.data.series import Series
from forestep.time import DAY, Frequency, Times, ticks

OUTLIER, SHIFT = 1, 2
_MOST_LABELS = 40


@dataclass(frozen=True)
class Schema:
    """The inputs of a model: how far it forecasts, the seasons, and the columns that it reads."""

    column: str
    horizon: int
    seasons: tuple[int, ...] = ()
    clock: Frequency | None = None
    covariates: tuple[str, ...] = ()
    known: tuple[str, ...] = ()
    categories: tuple[str, ...] = ()
    id_columns: tuple[str, ...] = ()
    holidays: str | None = None
    sources: tuple[str, ...] = ()
    missing: str | None = None
    """This and `sources` say how the table was read, so that the next one is read alike."""

    @classmethod
    def of(cls, panel: Panel, horizon: int, season: int | Sequence[int] | None = None) -> Self:
        """The schema of a panel. Its seasons are found unless they are given."""
        first = panel.series[0]
        labels = Counter(f"{k}{LABEL}{v}" for one in panel for k, v in one.categories.items())
        return cls(
            panel.name,
            horizon,
            find_seasons(panel.series, season),
            first.clock,
            tuple(first.covariates),
            known_names(first),
            tuple(label for label, _ in labels.most_common(_MOST_LABELS)),
            panel.id_columns,
            first.holidays,
            (panel.name,) if panel.sources is None else panel.sources,
            panel.missing,
        )

    @classmethod
    def from_dict(cls, saved: dict[str, Any]) -> Self:
        """The inverse of `dataclasses.asdict`."""
        fields: dict[str, Any] = {
            name: tuple(value) if isinstance(value, list) else value
            for name, value in saved.items()
        }
        fields["clock"] = saved["clock"] and Frequency.from_dict(saved["clock"])
        return cls(**fields)

    @property
    def season(self) -> int:
        """The shortest season, or 1."""
        return self.seasons[0] if self.seasons else 1

    @property
    def given_ahead(self) -> list[str]:
        """The known columns that the table supplies."""
        return [name for name in self.known if not (self.holidays and name in HOLIDAY_COLUMNS)]

    def stack(self, panel: Panel, bridge: bool) -> "Stack":
        """A panel, checked and with the model's holidays. To `bridge` is to fill its long gaps."""
        self._require(panel.series[0])
        series = panel.series
        if self.holidays and not series[0].holidays:
            series = tuple(replace(one, holidays=self.holidays) for one in series)
        if bridge:
            series = tuple(one.bridged(max(self.seasons, default=1)) for one in series)
        return Stack(replace(panel, series=series), self)

    def _require(self, series: Series) -> None:
        if series.holidays and not self.holidays:
            raise ForestepError("The model was trained without holidays. Train it again with them.")
        if self.clock and series.clock:
            self.clock.require(series.clock, series.title)
        if len(series.covariates) != len(self.covariates):
            wanted = ", ".join(self.covariates) or "none"
            raise ForestepError(f"The model's covariates are: {wanted}. The series has others.")
        sources = {name.partition(LABEL)[0] for name in self.known}
        if extra := [name for name in series.known if name.partition(LABEL)[0] not in sources]:
            raise ForestepError(f"The model was trained without {extra[0]}. Train it again.")


class Stack:
    """A panel's series end to end, each followed by a blank row for each step of the horizon."""

    def __init__(self, panel: Panel, schema: Schema) -> None:
        self.panel, self.schema = panel, schema
        self.lengths: Rows = np.array([len(one) for one in panel])
        self.starts: Rows = np.r_[0, (self.lengths + schema.horizon).cumsum()[:-1]]
        self.values: Floats = self._joined([one.values for one in panel], np.nan)
        self.observed: Flags = self._joined([one.observed for one in panel], False)

    def __reduce__(self) -> tuple[Any, ...]:
        return Stack, (self.panel, self.schema)  # Another process works the arrays out again.

    def _joined(self, columns: Sequence[NDArray[Any]], blank: object) -> NDArray[Any]:
        gap = np.full((self.schema.horizon, *columns[0].shape[1:]), blank)
        return np.concatenate([part for column in columns for part in (column, gap)])

    def _each(self, operation: np.ufunc, values: NDArray[Any]) -> NDArray[Any]:
        result: NDArray[Any] = operation.reduceat(values, self.starts)
        return result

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
    def lowest(self) -> Floats:
        """Each series' lowest value."""
        return self._each(np.fmin, self.values)

    @cached_property
    def whole(self) -> Flags:
        """Whether each series holds whole numbers alone."""
        return ~self._each(np.logical_or, (self.values != np.rint(self.values)) & self.observed)

    @cached_property
    def intermittent(self) -> Flags:
        """Whether each series is never negative, and zero in a good share of its rows."""
        zeros = self._each(np.add, (self.values == 0).astype(np.int32)) / self.lengths
        clock = self.schema.clock
        # Within a day, zeros are mostly the night's, and come on time.
        share = 0.7 if clock and clock.step < DAY else 0.2
        intermittent: Flags = (self.lowest == 0) & (zeros > share)
        return intermittent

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

    @cached_property
    def jumps(self) -> tuple[Floats, Floats, NDArray[np.int8]]:
        """The values without outliers and level shifts, the shifts so far, and each row's kind.

        The first two are logarithms for a series that is always above 0.
        """
        explained = np.repeat(self.intermittent, self.lengths + self.schema.horizon)
        for column in self.known.T:
            steps = np.nan_to_num(np.abs(np.diff(column, prepend=column[0])))
            explained |= steps > 3 * steps.mean()
        clock, seasons = self.schema.clock, self.schema.seasons
        year = [365 * DAY // clock.step] if clock and clock.step == DAY else []
        logged = np.repeat(self.lowest > 0, self.lengths + self.schema.horizon)
        values = np.log(self.values, out=self.values.copy(), where=logged)
        lengths = np.array([*(seasons or [1]), *year])
        return _core.windows.find_jumps(values, explained, self.starts, self.lengths, lengths)

    @cached_property
    def phase(self) -> Rows | None:
        """Each row's step of the day, where there are several steps a day."""
        clock = self.schema.clock
        if clock is None or clock.step >= DAY or self.time is None:
            return None
        return ticks(self.time) % DAY // clock.step

    def prepare(self) -> None:
        """Work out what most forecasters need, before several threads ask for it at once."""
        _ = self.jumps, self.movement, self.time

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
        """Whether each history is of a series that stays above 0."""
        return self._stack.lowest[self.series] > 0

    @property
    def intermittent(self) -> Flags:
        """Whether each history is of a series with many zeros."""
        return self._stack.intermittent[self.series]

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

    def _smooth(self, before: int, after: int) -> Floats:
        smooth, level, _ = self._stack.jumps
        values: Floats = self._cut(smooth, before, after)
        values += level[self._rows, None]
        return np.exp(values, out=values, where=self.positive[:, None])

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
