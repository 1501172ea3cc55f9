"""The distribution of a small count, such as the daily sales of one item.

It is a negative binomial around the forecast, mixed with one around the series' usual level. The
second part covers a return to normal, above all after an item has been out of stock.
"""

import math
from typing import NamedTuple, Self

import numpy as np

from forestep.forecast.arrays import Flags, Floats

LARGEST_MEAN = 12
_DISPERSIONS = (0.01, 0.05, 0.1, 0.2, 0.35, 0.55, 0.8, 1.2, 2.0, 3.5, 6.0)
_WEIGHTS = (0.02, 0.05, 0.1, 0.2, 0.35)
_WEIGHT_WHEN_IDLE = 0.45
_MOST_FITTED = 20_000


class Usual(NamedTuple):
    """For each history: its mean while it sells, and whether it has stopped selling."""

    mean: Floats
    idle: Floats
    """0 while it sells; otherwise the share of its time since the first sale in which it did."""

    @classmethod
    def of(cls, past: Floats) -> Self:
        """From the last values. A run of zeros is a pause once chance cannot explain its length."""
        sold, places = past > 0, np.arange(past.shape[1])
        run = places - np.maximum.accumulate(np.where(sold, places, -1), axis=1)
        begun = np.logical_or.accumulate(sold, axis=1)
        active = begun
        for _ in range(2):
            rate = (sold.sum(1) / active.sum(1).clip(min=1)).clip(0.01, 0.9)
            active = begun & (run <= (math.log(1e-3) / np.log1p(-rate))[:, None])
        rows = active.sum(1).clip(min=1)
        share = rows / (rows + run[:, -1])
        return cls(np.nansum(past, 1) / rows, np.where(begun[:, -1] & ~active[:, -1], share, 0))


def _log_chance(count: Floats, mean: Floats, dispersion: float) -> Floats:
    size, mean = 1 / dispersion, mean.clip(min=1e-6)
    steps = np.arange(int(count.max()))
    ways = np.r_[0, np.log((steps + size) / (steps + 1)).cumsum()][count.astype(int)]
    logs: Floats = ways + count * np.log(mean / (mean + size)) - size * np.log1p(mean / size)
    return logs


def fit(forecast: Floats, usual: Usual, actual: Floats) -> tuple[float, float]:
    """The likeliest dispersion, and the likeliest weight of the usual level."""
    known = ~np.isnan(actual) & (usual.idle == 0)[:, None]
    stride = known.sum() // _MOST_FITTED + 1
    means = [np.broadcast_to(part, actual.shape) for part in (forecast, usual.mean[:, None])]
    count, own, other = (part[known][::stride] for part in (actual.clip(0, 10_000), *means))
    best = (-math.inf, 0.35, 0.1)
    for dispersion in _DISPERSIONS if len(count) else ():
        first, second = (np.exp(_log_chance(count, mean, dispersion)) for mean in (own, other))
        for weight in _WEIGHTS:
            # The second term keeps a handful of values from claiming an extreme dispersion.
            fitness = np.log((1 - weight) * first + weight * second + 1e-12).sum()
            best = max(best, (fitness - 0.5 * math.log(dispersion / 0.35) ** 2, dispersion, weight))
    return best[1], best[2]


def quantiles(
    forecast: Floats, usual: Usual, dispersion: float, weight: float, levels: Floats
) -> Floats:
    """The smallest counts that reach `levels`, which broadcast to [histories, horizon, any]."""
    size = 1 / dispersion
    share = np.maximum(weight, _WEIGHT_WHEN_IDLE * usual.idle)[:, None, None]
    means = forecast[..., None].clip(min=0), usual.mean[:, None, None]
    chances = [
        part * (1 + m / size) ** -size for part, m in zip((1 - share, share), means, strict=True)
    ]
    reached = chances[0] + chances[1]
    found = np.zeros(np.broadcast_shapes(reached.shape, levels.shape), np.int16)
    for count in range(100 * LARGEST_MEAN):
        beyond: Flags = reached < levels
        if not beyond.any():
            break
        found += beyond
        for chance, mean in zip(chances, means, strict=True):
            chance *= (count + size) / (count + 1) * mean / (mean + size)
        reached += chances[0] + chances[1]
    return found.astype(float)
