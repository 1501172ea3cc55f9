"""The scaler, and the windows that a forecaster sees."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral
from typing import Self

import numpy as np

from forestep import _core
from forestep.errors import ForestepError
from forestep.forecast.arrays import Flags, Floats, Rows
from forestep.forecast.data.future import known_columns, known_names
from forestep.forecast.data.schema import Schema, require_covariates
from forestep.forecast.data.series import Series
from forestep.time import Frequency, Times, ticks
from forestep.time.frequency import cycle_features

WINDOW, HORIZON = 48, 12
MAX_WINDOW, MAX_HORIZON, MAX_COVARIATES = 4_096, 2_048, 64
_COVARIATE_WINDOW = 48
_LONGEST_USUAL = 1_440
_CHUNK_VALUES = 1_000_000


def check_sizes(window: int | None, horizon: int | None, covariates: int = 0) -> None:
    """Refuse sizes beyond the limits."""
    for name, value, least, most in (
        ("window", window, 1, MAX_WINDOW),
        ("horizon", horizon, 1, MAX_HORIZON),
        ("number of covariates", covariates, 0, MAX_COVARIATES),
    ):
        if value is not None and not (isinstance(value, Integral) and least <= value <= most):
            raise ForestepError(f"The {name} must be within {least} to {most:,}, not {value}.")


def usual_window(seasons: Sequence[int], rows: int, horizon: int) -> int:
    """48 values, or enough for the longest season that so many `rows` can teach; at least one."""
    room = max((rows - horizon) // 3, 1)
    fitting = [season for season in seasons if season <= min(room, _LONGEST_USUAL)]
    wanted = max(WINDOW, fitting[-1] + fitting[0] * (len(fitting) > 1) if fitting else 0)
    return max(min(wanted, room), min(seasons[0], MAX_WINDOW) if seasons else 1)


def _known_ahead(series: Series, names: Sequence[str], window: int, horizon: int) -> list[Floats]:
    """Known columns, moved back so that their windows reach to the end of the horizon."""
    seen, columns = min(window, _COVARIATE_WINDOW), []
    for column in known_columns(series, names, horizon).T:
        # Only the last windows reach beyond the table, and they are checked before they are used.
        given = np.flatnonzero(~np.isnan(column))
        if len(given):
            column[given[-1] :] = column[given[-1]]
        shifts = range(horizon, -(min(horizon, seen) // 2), -seen)
        columns += [column[max(shift, 0) :][: len(series)] for shift in shifts]
    return columns


class Windows:
    """What is known at each of some moments, scaled by the training mean and deviation.

    Each array is cut when it is first read.
    """

    def __init__(self, span: "Span") -> None:
        self._span = span
        self.horizon = span.layout.horizon

    def __len__(self) -> int:
        return len(self._span)

    @cached_property
    def values(self) -> Floats:
        """[windows, W], the newest last."""
        return self._span.values()

    @cached_property
    def last(self) -> Floats:
        """The newest value of each window: [windows, 1]."""
        return self._span._gather(self._span._scaled, 1)

    @cached_property
    def covariates(self) -> Floats:
        """[windows, features]: the last 48 values of each covariate, or W if that is fewer.

        Columns that are known ahead come as further ones, which end with the horizon.
        """
        span = self._span
        return span._gather(span._covariates, min(span.layout.window, _COVARIATE_WINDOW))

    @cached_property
    def calendar(self) -> Floats:
        """[windows, features]: waves of the time of day, week and year at the newest value."""
        time = self._span.local_time
        return (
            np.empty((len(self), 0))
            if time is None
            else cycle_features(time, self._span.layout.cycles)
        )

    def weighted(self, weights: Floats, bias: Floats) -> Floats:
        """`values @ weights + bias`, faster, and with the same bits in any batch."""
        span = self._span
        if len(weights) != span.layout.window:
            raise ValueError(f"windows of {span.layout.window} cannot take {len(weights)} weights")
        return _core.windows.weigh_windows(span._scaled, span.origins, weights, bias)


@dataclass(frozen=True)
class Layout:
    """How a series becomes windows. It is fitted on training rows and saved with the model."""

    column: str
    covariates: tuple[str, ...]
    window: int
    horizon: int
    means: tuple[float, ...]
    """Of the column, then of each covariate; `deviations` likewise."""
    deviations: tuple[float, ...]
    never_negative: bool
    clock: Frequency | None
    cycles: tuple[str, ...]
    known: tuple[str, ...] = ()
    seasons: tuple[int, ...] = ()

    def __post_init__(self) -> None:
        check_sizes(self.window, self.horizon, len(self.means) - 1)

    @classmethod
    def fit(
        cls,
        training: Series,
        window: int = WINDOW,
        horizon: int = HORIZON,
        seasons: Sequence[int] = (),
    ) -> Self:
        """The layout of a series' training rows."""
        ahead = known_names(training)
        columns = [(training.name, training.values), *training.covariates.items()]
        columns += [
            ("A known column", one) for one in _known_ahead(training, ahead, window, horizon)
        ]
        means, deviations = [], []
        for name, column in columns:
            known = column[~missing] if (missing := np.isnan(column)).any() else column
            if not len(known):
                raise ForestepError(f"{name} has no value in the training span.")
            mean = float(known.sum()) / len(known)
            offsets = known - mean
            deviation = math.sqrt(np.square(offsets, out=offsets).sum() / len(known))
            means.append(mean)
            # A constant column deviates by rounding errors alone.
            deviations.append(deviation if deviation > 1e-14 * abs(mean) else abs(mean) or 1.0)
        cycles: tuple[str, ...] = ()
        if training.clock and training.time is not None:
            cycles = training.clock.cycles(int(ticks(training.time)[-1] - ticks(training.time)[0]))
        return cls(
            training.name,
            tuple(training.covariates),
            window,
            horizon,
            tuple(means),
            tuple(deviations),
            bool(training.values.min() >= 0),
            training.clock,
            cycles,
            ahead,
            tuple(seasons),
        )

    def schema(self) -> Schema:
        """The inputs of a model of format 1, which kept nothing but its layout."""
        return Schema(
            self.column, self.horizon, (), self.clock, self.covariates, sources=(self.column,)
        )

    def require_latest(self, series: Series) -> None:
        """Refuse a series that does not end with a whole window."""
        if len(self.span(series[-self.window :], with_targets=False)):
            return
        need = f"The model needs the last {self.window:,} values"
        if len(series) < self.window:
            raise ForestepError(f"{need}, but {series.name} has {len(series):,}.")
        gaps = np.flatnonzero(series.breaks)
        if len(gaps) and gaps[-1] > len(series) - self.window:
            raise ForestepError(
                f"{need}, but a long gap lies before {series.label(int(gaps[-1]))}. "
                "To fill it with the value before, raise --max-gap."
            )
        raise ForestepError(f"{need}, but a covariate begins later than that.")

    def unscale(self, scaled: Floats) -> Floats:
        """Scaled values in the user's units."""
        return scaled * self.deviations[0] + self.means[0]

    def blank(self, values: Floats | float = 0.0) -> Windows:
        """One made-up window, which shows the shapes that a forecaster gets."""
        rows = self.window
        column, covariates = np.full(rows, values)[:, None], np.zeros((rows, len(self.means) - 1))
        time = np.zeros(rows, "datetime64[us]")
        return Windows(Span(self, np.array([rows - 1]), column, covariates, column, time))

    def span(self, series: Series, start: int = 0, *, with_targets: bool = True) -> "Span":
        """Every complete window whose forecast begins at row `start` or later."""
        require_covariates(self.covariates, series)
        if self.cycles and series.clock is None:
            raise ForestepError("The model uses the calendar, but the series has no timestamps.")
        if self.clock and series.clock:
            self.clock.require(series.clock, series.name)
        named = series.covariates
        ordered = map(named.get, self.covariates) if {*named} == {*self.covariates} else None
        matrix = np.empty((len(series), len(self.means)))
        known = _known_ahead(series, self.known, self.window, self.horizon) if self.known else []
        for place, column in enumerate([series.values, *(ordered or named.values()), *known]):
            scaled = np.subtract(column, self.means[place], out=matrix[:, place])
            scaled /= self.deviations[place]
        ahead = self.horizon if with_targets else 0
        breaks = series.breaks.copy() if series.breaks.any() else None
        origins = _core.windows.complete_windows(matrix, self.window, ahead, breaks)
        observed = series.values
        if not series.observed.all():
            observed = np.where(series.observed, observed, np.nan)
        return Span(
            self,
            origins[np.searchsorted(origins, start - 1) :],
            np.ascontiguousarray(matrix[:, :1]),
            np.ascontiguousarray(matrix[:, 1:]),
            observed[:, None],
            series.local_time,
        )


@dataclass(frozen=True)
class Span:
    """The windows of one stretch of a series. `span[rows]` selects among them."""

    layout: Layout
    origins: Rows
    """The row of each window's newest value, ascending."""
    _scaled: Floats
    _covariates: Floats
    _observed: Floats
    _local_time: Times | None

    def __len__(self) -> int:
        return len(self.origins)

    def __getitem__(self, chosen: slice | Rows | Flags) -> Self:
        origins = np.ascontiguousarray(self.origins[chosen])
        arrays = self._scaled, self._covariates, self._observed, self._local_time
        return type(self)(self.layout, origins, *arrays)

    def _gather(self, matrix: Floats, before: int, after: int = 0) -> Floats:
        if not matrix.size:
            return np.empty((len(self), 0))
        found = _core.windows.gather(matrix, self.origins, before, after)
        return found.reshape(len(self), (before + after) * matrix.shape[1])

    @property
    def local_time(self) -> Times | None:
        """The local time of each window's newest value."""
        return None if self._local_time is None else self._local_time[self.origins]

    def values(self) -> Floats:
        """The scaled values of each window: [windows, W]."""
        return self._gather(self._scaled, self.layout.window)

    def windows(self) -> Windows:
        """All the windows at once. `chunks` keeps this small."""
        return Windows(self)

    def targets(self) -> Floats:
        """The scaled values that follow each window: [windows, H]."""
        return self._gather(self._scaled, 0, self.layout.horizon)

    def actual(self) -> Floats:
        """The same in the user's units, and NaN where a gap was filled."""
        return self._gather(self._observed, 0, self.layout.horizon)

    def latest(self) -> Floats:
        """Each window's newest value in the user's units."""
        latest = self._observed.take(self.origins)
        if (filled := np.isnan(latest)).any():
            latest[filled] = self.layout.unscale(self._scaled.take(self.origins[filled]))
        return latest

    def unscale(self, scaled: Floats, out: Floats) -> bool:
        """Write each window's forecast in the user's units, and say whether all are finite."""
        layout = self.layout
        mean, deviation = layout.means[0], layout.deviations[0]
        zero = -mean / deviation - 1e-9 if layout.never_negative else np.inf
        known = self.origins, self.latest(), self._scaled, layout.window
        return _core.windows.unscale_forecasts(scaled, *known, deviation, zero, out)

    def moments(self) -> tuple[Floats, Floats]:
        """X'X and X'Y for a linear model, at a cost a window of W + H and not of its square.

        X is the values before the last, less that one; then `covariates` and a 1. Y is `targets`
        less the last value.
        """
        past, horizon = self.layout.window - 1, self.layout.horizon
        seen = min(past + 1, _COVARIATE_WINDOW)
        # Sums of changes stay exact where a series wanders far from its mean.
        changes = self._scaled[1:, 0] - self._scaled[:-1, 0]
        parts = [
            (changes, -past, past + horizon),
            *((np.nan_to_num(column), 1 - seen, seen) for column in self._covariates.T),
            (np.ones(len(self._scaled)), 0, 1),
        ]
        sums = _core.windows.lagged_products(parts, self.origins)
        for side in (sums, sums.T):
            backwards, forwards = side[:past][::-1], side[past : past + horizon]
            np.negative(backwards.cumsum(0, out=backwards), out=backwards)
            forwards.cumsum(0, out=forwards)
        by_lag = np.arange(past + horizon, len(sums) - 1).reshape(-1, seen).T.ravel()
        order = np.concatenate([np.arange(past), by_lag, [-1]])
        inputs = sums[order]
        return inputs.take(order, 1), inputs[:, past : past + horizon]

    def followed(self) -> Flags:
        """Whether the next window begins one step after each."""
        followed: Flags = np.diff(self.origins, append=-1) == 1
        return followed

    def chunks(self) -> Iterator[Self]:
        """The span in pieces that fit in a few megabytes."""
        layout = self.layout
        width = layout.window + layout.horizon + _COVARIATE_WINDOW * (len(layout.means) - 1)
        size = min(max(_CHUNK_VALUES // width, 256), 4_096)
        return (self[first : first + size] for first in range(0, len(self), size))

    def sample(self, limit: int) -> Self:
        """At most `limit` of the windows, the same ones every time."""
        if len(self) <= limit:
            return self
        return self[np.sort(np.random.default_rng(0).choice(len(self), limit, replace=False))]
