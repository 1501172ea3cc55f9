"""The weights of a blend, from its members' errors on the rolling origins.

The weights for the whole panel minimise the blend's error, and stay nearer their prior the less
evidence there is. Each series then tilts them towards the members that did well on it. Where
only a few horizons were held back, the plain forecasters keep a share whatever won there.
"""

from typing import NamedTuple

import numpy as np

from forestep.forecast.arrays import Flags, Floats
from forestep.forecast.models.blend import mix
from forestep.forecast.selection.origins import Origins

_LEAST_WEIGHT = 0.02
_MOST_VALUES = 60_000
_SHARPNESS, _MOST_SHARPNESS = 3.0, 80.0
"""How far each separate forecast moves the weights from their prior, and how far all can."""
_TILT, _MOST_TILT = 0.4, 6.0
_FEW_TRIALS, _ENOUGH_TRIALS = 2.5, 6.0
"""The plain forecasters keep their whole reserve up to so many separate forecasts, and then none."""
_NOT_WORSE = 1.6
"""A plain forecaster that erred over so many times more than the best one loses its reserve fast."""


class Weighed(NamedTuple):
    """The weights for each series and then for any other, and the blend's forecasts.

    Each of those was made with weights that its own outcome had no part in.
    """

    weights: Floats
    forecast: Floats


def _stacked(
    errors: Floats, counts: Floats, squared: Flags, prior: Floats, sharpness: float
) -> Floats:
    """The weights that trade the loss of `errors` [members, values] off against the prior."""
    stride = errors.shape[1] // _MOST_VALUES * 2 + 1
    errors, counts, squared = errors[:, ::stride], counts[::stride], squared[::stride]
    logs = np.log(prior)
    weights = prior
    for _ in range(120 if counts.sum() else 0):
        mixed = weights @ errors
        pull = counts * np.where(squared, mixed, np.sign(mixed))
        slope = errors @ pull / (mixed @ pull + 1e-12)
        rate = min(1.5 / sharpness, 0.2)
        logs += np.clip(
            rate * (np.log(prior) - logs - sharpness * (slope - weights @ slope)), -0.5, 0.5
        )
        weights = np.exp(logs - logs.max())
        weights /= weights.sum()
    return weights


def _tilted(weights: Floats, losses: Floats, trials: Floats) -> Floats:
    """[rows, members]: the weights, moved towards the members with the smaller `losses`."""
    typical = (weights * losses).sum(1, keepdims=True) + 1e-12
    power = np.minimum(_TILT * trials**2, _MOST_TILT)[:, None]
    tilted: Floats = weights * ((losses + 0.02 * typical) / typical) ** -power
    tilted /= tilted.sum(1, keepdims=True)
    return tilted


def _reserved(weights: Floats, reserve: Floats, errors: Floats) -> Floats:
    """The weights, after each member that is not far behind on `errors` has taken its reserve."""
    losses = np.abs(errors).sum(1) + 1e-12
    shares = reserve * np.minimum(_NOT_WORSE * losses.min() / losses, 1) ** 3
    reserved: Floats = (1 - shares.sum()) * weights + shares
    return reserved


def weigh(origins: Origins, forecasts: Floats, prior: Floats, reserve: Floats) -> Weighed:
    """Weigh the members' forecasts: [members, origins, horizon], NaN where a member gave none.

    `reserve` is the share that each member keeps where there is little evidence.
    """
    histories, horizon = origins.histories, forecasts.shape[2]
    series, count, prior = histories.series, len(origins.learnt), prior / prior.sum()
    # Where a member gave no forecast, the others stood in for it.
    filled = np.where(
        np.isnan(forecasts), mix(forecasts, np.tile(prior, (len(series), 1))), forecasts
    )
    known = ~np.isnan(origins.actual)
    errors = np.nan_to_num((filled - origins.actual) / origins.naive_error[:, None]).clip(-1e3, 1e3)
    # The least absolute error of a count that is mostly 0 is to forecast 0, which orders nothing.
    squared = np.broadcast_to(histories.intermittent[:, None], known.shape)
    errors /= np.sqrt(np.median(np.abs(errors).mean(2), 0).clip(min=1))[:, None]
    counts = known / known.sum(0).clip(min=1) / np.bincount(series)[series, None]
    apart = np.where(np.diff(series, prepend=-1), horizon, np.diff(histories.origins, prepend=0))
    fresh = apart.clip(0, horizon) / horizon * known.mean(1)

    # Many series do not make up for few periods: they share the luck of the same few.
    sharpness = min(_SHARPNESS * fresh.sum(), 8 * fresh.sum() / count, _MOST_SHARPNESS) + 1e-3

    reserve = reserve * np.interp(fresh.sum(), [_FEW_TRIALS, _ENOUGH_TRIALS], [1, 0])

    def stacked(rows: Flags, share: float = 1.0) -> Floats:
        own = known & rows[:, None]
        fitted = _stacked(errors[:, own], counts[own], squared[own], prior, share * sharpness)
        return _reserved(fitted, reserve, errors[:, own])

    weights = stacked(np.ones(len(series), bool))
    first = np.searchsorted(series, series)
    later = 2 * (np.arange(len(series)) - first) >= np.bincount(series)[series]
    fold = series % 2 == 0 if count >= 20 else later
    crossed = np.where(fold[:, None], stacked(~fold, 0.5), stacked(fold, 0.5))
    by_series = np.tile(weights, (count + 1, 1))
    if count > 1:
        sizes = np.where(squared, errors**2, np.abs(errors)).sum(2).T / horizon
        sums = np.vstack([np.zeros(len(prior) + 1), np.c_[sizes, fresh].cumsum(0)])
        edges = np.searchsorted(series, np.arange(count + 1))
        totals = np.diff(sums[edges], axis=0)
        # An origin's own weights come from those origins of its series that it does not overlap.
        first, end = (
            np.searchsorted(histories._rows, histories._rows + reach)
            for reach in (1 - horizon, horizon)
        )
        others = (totals[series] - sums[end] + sums[first]).clip(min=0)
        for rows, evidence in ((by_series[:-1], totals), (crossed, others)):
            rows[:] = _tilted(0.97 * rows + 0.03 * prior, evidence[:, :-1], evidence[:, -1])
    dropped = (by_series.mean(0) < _LEAST_WEIGHT) & (by_series.max(0) < 0.5)
    by_series[:, dropped] = crossed[:, dropped] = 0
    return Weighed(by_series / by_series.sum(1, keepdims=True), mix(filled, crossed))
