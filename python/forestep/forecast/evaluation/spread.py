"""How far the truth strays from a model's forecasts, as calibrated on rolling origins.

The expected size of an error follows the step, how much the series has moved of late and at that
point of its season, the size of the forecast, and the series itself. The errors, each divided by
its expected size, then give quantiles that need not be symmetric. With few errors to go by, every
part leans on what is usual, and the intervals widen.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from forestep.checkpoint import Arrays
from forestep.forecast.arrays import Flags, Floats
from forestep.forecast.data.histories import Histories, actual_after
from forestep.forecast.evaluation import counts
from forestep.forecast.evaluation.outlook import Outlook, Shape, normal_table

# The usual exponent of each factor in `_factors`, and how many forecasts it takes to move them.
_USUAL = np.array([0.0, 0.25, 0.3, 0.4, 0.3, 0.4])
_DOUBT = np.array([0.5, 8, 8, 8, 20, 8])
_MOST_VALUES = 200_000
_SEASONS_SEEN = 8
_CAUTION = 1.04  # What comes next is a little less like the past than the past was like itself.
_COUNT_MEMORY = 750


def _factors(histories: Histories, forecast: Floats) -> tuple[Floats, Floats]:
    """Each history's usual movement, and the logs of its factors: [histories, horizon, factors]."""
    season, horizon = histories.schema.season, histories.schema.horizon
    recent = max(season, 4)
    seasons = _SEASONS_SEEN if season < 400 else 2
    past = histories.values(max(season * (seasons + 1), 12))
    level = np.nanmean(np.abs(past), 1)
    steps = np.abs(np.diff(past))
    plain = np.nansum(steps, 1) / np.count_nonzero(~np.isnan(steps), axis=1).clip(min=1)
    # A history too short for a season's change has its plain changes, or else its level, to go by.
    long = histories.movement(max(40 * season, 100))
    long = np.where(np.isnan(long), np.where(histories.lengths > 2, plain, 0.3 * level), long)
    long = np.maximum(long, 1e-9 * level + 1e-200)
    middle, short = (
        np.where(np.isnan(moved := histories.movement(rows)), long, moved) + 0.1 * long
        for rows in (5 * recent, recent)
    )
    by_phase = np.ones((len(histories), 1))
    if season > 1:
        changes = np.abs(
            np.diff(past[:, -season * (seasons + 1) :].reshape(len(past), -1, season), axis=1)
        )
        total, seen = np.nansum(changes, 1), np.count_nonzero(~np.isnan(changes), axis=1)
        overall = (total.sum(1) / seen.sum(1).clip(min=1) + 0.01 * long)[:, None]
        by_phase = ((total / overall + 1) / (seen + 1))[:, np.arange(horizon) % season]
    margin = (0.1 * level + 0.3 * long)[:, None]
    ratios = (
        np.e,
        (short / middle)[:, None],
        (middle / long)[:, None],
        by_phase,
        np.arange(1, horizon + 1) / (horizon + 1) * 2,
        (np.abs(forecast) + margin) / (level[:, None] + margin),
    )
    return long, np.stack(np.broadcast_arrays(*map(np.log, ratios)), -1)


def _exponents(factors: Floats, sizes: Floats, trials: float) -> Floats:
    """A gamma regression with a log link, drawn towards the usual exponents."""
    exponents, weight = _USUAL.copy(), 3 * trials / len(sizes)
    exponents[0] = np.log(np.mean(sizes / np.exp(factors @ exponents)) + 1e-9)
    prior = np.r_[exponents[0], _USUAL[1:]]
    curvature = weight * factors.T @ factors + np.diag(_DOUBT)
    for _ in range(8):
        # A single spike must not set the size of all errors.
        excess = (sizes / np.exp(factors @ exponents)).clip(max=6) - 1
        slope = weight * excess @ factors - _DOUBT * (exponents - prior)
        exponents += np.linalg.solve(curvature, slope).clip(-1, 1)
    exponents[1:] = exponents[1:].clip(0, 1.2)
    return exponents


def _quantiles(errors: Floats, trials: float) -> Floats:
    """At the normal table's levels: the errors' own quantiles, blended with a heavy-tailed bell."""
    scores, levels = normal_table()
    own = np.quantile(errors, levels)
    bell = 1.1 * np.abs(errors).mean() * scores * (1 + 0.04 * scores**2)
    # The further out a level, the fewer trials tell of it.
    evidence = 4 * trials * levels * (1 - levels)
    trust = evidence / (evidence + 10)
    blend = trust * own + (1 - trust) * bell
    middle = blend[len(blend) // 2]
    if abs(middle) < 0.4 or trials < 50:
        # Unless the forecasts lean one way on purpose, they are the median.
        blend -= middle * (1 - np.abs(2 * levels - 1))
    widened: Floats = np.sort(blend) * (_CAUTION + 0.6 / trials)
    return widened


def _dependence(errors: Floats, trials: float) -> tuple[float, float]:
    """The common share and the persistence that give the errors' sums their true variance."""
    known = ~np.isnan(errors)
    scores, horizon = np.zeros(errors.shape), errors.shape[1]
    ranks = errors[known].argsort().argsort()
    scores[known] = np.interp((ranks + 0.5) / len(ranks), *normal_table()[::-1])

    def lagged(values: Floats) -> Floats:
        power = (np.abs(np.fft.rfft(values, 2 * horizon)) ** 2).sum(0)
        return np.fft.irfft(power)[:horizon]

    lags, trust = np.arange(horizon), trials / (trials + 3)
    pairs = lagged(known.astype(float)).round()
    seen = lagged(scores) / pairs.clip(min=1) / max(np.mean(scores[known] ** 2), 1e-9)
    seen = np.where(pairs > 0, trust * seen, 0) + np.where(pairs > 0, 1 - trust, 1) * (
        0.3 + 0.7 * 0.5**lags
    )
    common, persistence = (part.ravel()[:, None] for part in np.mgrid[0:0.96:0.02, 0:0.99:0.02])
    weights = (horizon - lags) / (lags + 1)
    misfit = (common + (1 - common) * persistence**lags - seen) ** 2 @ weights
    return float(common[misfit.argmin(), 0]), float(persistence[misfit.argmin(), 0])


def _with_true_sums(shape: Shape, errors: Floats, sizes: Floats) -> Shape:
    """The shape, with its steps tied closer until sums of them are as wide as the errors' were.

    Large errors come together more often than their correlation says.
    """
    complete = ~np.isnan(errors).any(1)
    if complete.sum() < 50 or len(sizes) == 1:
        return shape
    sums = errors[complete] @ sizes
    for common in np.linspace(shape.common, max(shape.common, 0.95), 12).tolist():
        shape = shape._replace(common=common)
        count = min(100_000 // len(sizes) + 200, 2_000)
        chances = shape.chances(1, count, len(sizes), np.random.default_rng(0))[0]
        low, high = np.quantile(
            np.interp(chances, shape.levels, shape.errors) @ sizes, [0.05, 0.95]
        )
        if np.mean((low <= sums) & (sums <= high)) >= 0.9:
            break
    return shape


def _small_counts(histories: Histories) -> tuple[Flags, counts.Usual]:
    has_been_low = histories.origins >= histories._stack.large_rows[histories.series]
    small = histories.whole & histories.never_negative & has_been_low
    usual = counts.Usual(np.zeros(len(histories)), np.zeros(len(histories)))
    rows = np.flatnonzero(small)
    for some in np.array_split(rows, len(rows) // 2_000 + 1) if len(rows) else ():
        past = histories[some].values(min(_COUNT_MEMORY, histories.lengths[some].max()))
        usual.mean[some], usual.idle[some] = counts.Usual.of(past)
        # Counts vary by about their mean or more. Steadier whole numbers are measurements.
        noise = np.nansum(np.diff(past) ** 2, 1) / 2
        small[some] = (usual.mean[some] <= counts.LARGEST_MEAN) & (noise > 0.5 * np.nansum(past, 1))
    return small, usual


@dataclass(frozen=True)
class Spread:
    """The calibrated errors of one model."""

    exponents: Floats
    by_step: Floats
    by_series: Mapping[str | None, float]
    shape: Shape

    @classmethod
    def fit(cls, histories: Histories, forecast: Floats) -> Self:
        """Calibrate on forecasts that were made without the values that followed."""
        horizon, ids = histories.schema.horizon, histories._stack.panel.ids
        scores, levels = normal_table()
        fitted = cls(_USUAL, np.ones(horizon), {}, Shape(levels, 1.6 * scores))
        if (stride := -(-forecast.size // _MOST_VALUES)) > 1:
            rows = np.random.default_rng(0).choice(len(forecast), len(forecast) // stride, False)
            histories, forecast = histories[np.sort(rows)], forecast[np.sort(rows)]
        actual = actual_after(histories)
        if np.isnan(actual).all():
            return fitted
        usual, factors = _factors(histories, forecast)
        errors = ((actual - forecast) / usual[:, None]).clip(-1e3, 1e3)
        known = ~np.isnan(errors)
        # Forecasts that overlap are not separate trials.
        apart = np.where(
            np.diff(histories.series, prepend=-1), horizon, np.diff(histories.origins, prepend=0)
        )
        fresh = apart.clip(0, horizon) / horizon * known.mean(1)
        trials = max(float(fresh.sum()), 0.5) * min(horizon, 4) ** 0.5

        exponents = _exponents(factors[known], np.abs(errors[known]), trials)
        errors /= np.exp(factors @ exponents)
        sizes = np.nan_to_num(np.abs(errors)).clip(max=6)
        mean = sizes.sum() / known.sum() + 1e-12
        trust = trials / (trials + 60)
        by_step = 1 + trust * ((sizes.sum(0) / mean + 1) / (known.sum(0) + 1) - 1)
        errors /= by_step

        by_series = {}
        if (
            len(ids) > 1
            and np.median(np.bincount(histories.series, fresh)[histories.series]) >= 2.5
        ):
            own = fresh * np.nansum(np.abs(errors), 1) / known.sum(1).clip(min=1) / mean
            total, count = (np.bincount(histories.series, part, len(ids)) for part in (own, fresh))
            by_series = dict(zip(ids, ((total + 0.5) / (count + 0.5)).tolist(), strict=True))
            # Each error is measured against the others of its series, as a new one will be.
            others = (total[histories.series] - own + 0.5) / (count[histories.series] - fresh + 0.5)
            errors /= others[:, None]

        small, level = _small_counts(histories)
        measured = known & (~small[:, None] | small.all())
        shape = Shape(
            levels,
            _quantiles(errors[measured if measured.any() else known], trials),
            *_dependence(errors, trials),
            *counts.fit(
                forecast[small], counts.Usual(*(part[small] for part in level)), actual[small]
            ),
        )
        shape = _with_true_sums(shape, errors, np.exp(factors.mean(0) @ exponents) * by_step)
        return replace(
            fitted, exponents=exponents, by_step=by_step, by_series=by_series, shape=shape
        )

    def outlook(self, histories: Histories, forecast: Floats) -> Outlook:
        """The distribution around forecasts from these histories."""
        stack, schema = histories._stack, histories.schema
        scale, done = np.empty_like(forecast), 0
        for chunk in histories.chunks(9 * schema.season + 6 * schema.horizon):
            rows = slice(done, done := done + len(chunk))
            usual, factors = _factors(chunk, forecast[rows])
            scale[rows] = usual[:, None] * np.exp(factors @ self.exponents) * self.by_step
        if self.by_series:
            scale *= np.array([self.by_series.get(id, 1) for id in stack.panel.ids])[
                histories.series, None
            ]
        floor = np.where(histories.never_negative & (forecast.min(1) >= 0), 0, -np.inf)
        # Rounding would hide the spread of a series that barely moves.
        whole = histories.whole & (scale.mean(1) > 1)
        return Outlook(
            histories, forecast, self.shape, scale, floor, whole, *_small_counts(histories)
        )

    def state(self) -> tuple[dict[str, Any], Arrays]:
        """What to save, as plain values and as arrays."""
        arrays = {"exponents": self.exponents, "by_step": self.by_step, "errors": self.shape.errors}
        return {"by_series": self.by_series, "shape": self.shape[2:]}, arrays

    @classmethod
    def restored(cls, plain: Mapping[str, Any], arrays: Arrays) -> Self:
        """The inverse of `state`."""
        shape = Shape(normal_table()[1], arrays["errors"], *map(float, plain["shape"]))
        if (arrays["exponents"].shape, shape.errors.shape) != (_USUAL.shape, shape.levels.shape):
            raise ValueError("its calibration is misshapen")
        return cls(arrays["exponents"], arrays["by_step"], dict(plain["by_series"]), shape)
