"""Forecasts with their whole distribution: quantiles, sums over steps, and paths to simulate on."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import NormalDist
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from forestep.errors import ForestepError
from forestep.forecast.arrays import Flags, Floats, Rows
from forestep.forecast.data.histories import Histories, actual_after
from forestep.forecast.data.series import Series
from forestep.forecast.evaluation import counts

_DRAWN_VALUES = 250_000


@functools.cache
def normal_table() -> tuple[Floats, Floats]:
    """Standard normal scores from -4 to 4, and the probability below each."""
    scores = np.linspace(-4, 4, 161)
    return scores, np.array([NormalDist().cdf(score) for score in scores])


def checked_levels(levels: ArrayLike) -> Floats:
    """Probabilities as an array, or an error that says how to write them."""
    try:
        found = np.atleast_1d(np.asarray(levels, float))
    except (TypeError, ValueError):
        found = np.zeros(1)
    if not ((found > 0) & (found < 1)).all():
        raise ForestepError(
            f"Levels and quantiles are above 0 and below 1, as in 0.9; not {levels!r}."
        )
    return found


def checked_quantiles(level: float, quantiles: ArrayLike) -> tuple[float, ...]:
    """The distinct quantiles that a forecast is asked for, beside an interval at `level`."""
    if np.ndim(level):
        raise ForestepError(f"The level is one number, as in 0.9; not {level!r}.")
    checked_levels(level)
    return tuple(dict.fromkeys(checked_levels(quantiles).ravel().tolist()))


class Shape(NamedTuple):
    """The quantiles of errors in units of their expected size, and how steps hang together."""

    levels: Floats
    errors: Floats
    common: float = 0.3
    """The share of an error's variance that all steps of a forecast have in common."""
    persistence: float = 0.5
    """The correlation of the rest from one step to the next."""
    dispersion: float = 0.35
    """This and `usual_weight` are for small counts."""
    usual_weight: float = 0.1

    def chances(
        self, origins: int, count: int, horizon: int, random: np.random.Generator
    ) -> Floats:
        """[origins, count, horizon]: the probability levels of paths that are drawn at random."""
        scores, kept = random.standard_normal((horizon, origins, count)), self.persistence
        for step in range(1, horizon):
            scores[step] = kept * scores[step - 1] + (1 - kept**2) ** 0.5 * scores[step]
        shared = random.standard_normal((origins, count))
        scores = (1 - self.common) ** 0.5 * scores + self.common**0.5 * shared
        levels: Floats = np.interp(np.moveaxis(scores, 0, -1), *normal_table())
        return levels


@dataclass(frozen=True)
class Outlook:
    """The forecasts from some origins, in the user's units. `outlook[rows]` selects among them."""

    histories: Histories
    forecast: Floats
    """[origins, horizon]"""
    shape: Shape
    scale: Floats
    """The expected size of each error."""
    floor: Floats
    """For each origin: 0 where the series is never negative, and otherwise minus infinity."""
    whole: Flags
    small: Flags
    """Whether the series is of whole numbers, and whether of small counts."""
    usual: counts.Usual

    def __len__(self) -> int:
        return len(self.forecast)

    def __getitem__(self, chosen: slice | Rows | Flags) -> Self:
        parts = {
            name: part[chosen]
            for name, part in vars(self).items()
            if name not in ("shape", "usual")
        }
        return replace(self, **parts, usual=counts.Usual(*(part[chosen] for part in self.usual)))

    @property
    def origins(self) -> Rows:
        """The row of its series that holds each forecast's newest known value."""
        return self.histories.origins

    @property
    def series(self) -> Series:
        """The whole series, where all origins are in one."""
        return self.histories._stack.panel.series[int(self.histories.series[0])]

    def actual(self) -> Floats:
        """[origins, horizon]: what came; NaN where a gap was filled or the series has ended."""
        return actual_after(self.histories)

    def _values(self, levels: Floats) -> Floats:
        """The values at probabilities that broadcast to [origins, any, horizon]."""
        # NumPy is several times faster with the long axis last.
        shape, levels = self.shape, np.ascontiguousarray(levels.swapaxes(1, 2))

        def counted(own: Outlook, chances: Floats) -> Floats:
            return counts.quantiles(
                own.forecast, own.usual, shape.dispersion, shape.usual_weight, chances
            )

        if self.small.all():
            return counted(self, levels).swapaxes(1, 2)
        errors = np.interp(levels, shape.levels, shape.errors)
        values: Floats = self.forecast[..., None] + self.scale[..., None] * errors
        np.maximum(values, self.floor[:, None, None], out=values)
        np.rint(values, out=values, where=self.whole[:, None, None])
        if self.small.any():
            chances = levels[self.small] if len(levels) == len(self) else levels
            values[self.small] = counted(self[self.small], chances)
        return values.swapaxes(1, 2)

    def quantiles(self, levels: Sequence[float] | Floats) -> Floats:
        """[origins, horizon, levels]: the values that the truth stays under with these chances."""
        return self._values(checked_levels(levels)[None, :, None]).swapaxes(1, 2)

    def paths(self, count: int, random: np.random.Generator | int = 0) -> Floats:
        """[origins, count, horizon]: futures drawn at random, whose steps err together."""
        return self._values(
            self.shape.chances(
                len(self), count, self.forecast.shape[1], np.random.default_rng(random)
            )
        )

    def common_paths(self, count: int) -> Floats:
        """`paths` on the same draws for every origin, so that none depends on the others."""
        horizon = self.forecast.shape[1]
        return self._values(self.shape.chances(1, count, horizon, np.random.default_rng(0)))

    def totals(self, levels: Sequence[float] | Floats, steps: int | None = None) -> Floats:
        """[origins, levels]: the quantiles of the sum over the first `steps`, or over all."""
        own = replace(self, forecast=self.forecast[:, :steps], scale=self.scale[:, :steps])
        horizon, wanted = own.forecast.shape[1], checked_levels(levels)
        if horizon == 1:
            return own.quantiles(wanted)[:, 0]
        count = min(max(100_000 // horizon, 200), 1_000)
        size = max(_DRAWN_VALUES // (count * horizon), 1)
        sums = (own[at : at + size].common_paths(count).sum(2) for at in range(0, len(own), size))
        places = np.quantile(np.arange(count), wanted, method="inverted_cdf")
        parts = [np.sort(part)[:, places] for part in sums]
        return np.concatenate([np.empty((0, len(wanted))), *parts])

    def coverage(self, level: float = 0.9) -> float:
        """The share of the values that came inside their central intervals."""
        bounds, actual = self.quantiles([(1 - level) / 2, (1 + level) / 2]), self.actual()
        slack = 1e-9 * np.abs(actual)
        inside = (bounds[..., 0] <= actual + slack) & (actual - slack <= bounds[..., 1])
        known = np.count_nonzero(~np.isnan(actual))
        return float(inside.sum() / known) if known else np.nan


class Parts(NamedTuple):
    """One series' forecasts from every row, by a model that has learnt from `train` alone."""

    train: Outlook
    validation: Outlook
    test: Outlook
