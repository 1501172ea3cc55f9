"""Classical decomposition: seasonal indices, a recent level and a cautious trend."""

from typing import NamedTuple, Self

import numpy as np

from forestep.forecast import Histories, PanelForecaster, PanelTask
from forestep.forecast.arrays import Flags, Floats

_RATES = np.array([0.02, 0.05, 0.1, 0.17, 0.27, 0.4, 0.55, 0.75, 1.0])
"""How fast each of several weighted means forgets."""
_TREND_ROWS = 120
_FADING = 0.88


def mean_of(values: Floats, axis: int = -1, weights: Floats | float = 1.0) -> Floats:
    """The weighted mean of what is not NaN, and 0 where nothing is."""
    known = ~np.isnan(values)
    total: Floats = (np.where(known, values, 0) * weights).sum(axis)
    mean: Floats = total / (known * weights).sum(axis).clip(min=1e-300)
    return mean


def _indices(values: Floats, season: int) -> Floats:
    """[histories, season]: how far each point of the season lies above the trend, shrunk to 0."""
    count, rows = values.shape
    filled = np.concatenate([np.zeros((count, 1)), np.nan_to_num(values).cumsum(1)], 1)
    means = (filled[:, season:] - filled[:, :-season]) / season
    means[np.isnan(values[:, : 1 - season])] = np.nan
    if season % 2 == 0:
        means = (means[:, 1:] + means[:, :-1]) / 2
    # Half a season at either end has no centred mean, and takes the nearest one's line.
    half, first = season // 2, np.isnan(means).argmin(1)
    reach = np.minimum(season, means.shape[1] - 1 - first)
    every, places = np.arange(count), np.arange(rows) - half
    early = (means[every, first + reach] - means[every, first]) / reach.clip(min=1)
    late = (means[:, -1] - means[every, -1 - reach]) / reach.clip(min=1)
    nearest = places.clip(first[:, None], means.shape[1] - 1)
    beyond = places - nearest
    trend = np.take_along_axis(means, nearest, 1) + beyond * np.where(
        beyond < 0, early[:, None], late[:, None]
    )
    swings = (values - trend).reshape(count, -1, season)
    weights = _FADING ** np.arange(swings.shape[1])[::-1, None] * np.where(beyond, 0.5, 1).reshape(
        swings.shape
    )
    weights = weights * ~np.isnan(swings)
    indices = mean_of(swings, 1, weights)
    seasons = (weights.sum(1) ** 2 / (weights**2).sum(1).clip(min=1e-12)).mean(1)
    scatter = mean_of(
        ((swings - indices[:, None]) ** 2).reshape(count, -1), 1, weights.reshape(count, -1)
    )
    noise = scatter / (seasons - 1).clip(min=1e-9)
    indices -= indices.mean(1, keepdims=True)
    # Seen only once, a season is told from noise by being smooth.
    rough = (np.diff(indices) ** 2).mean(1) / 2
    noise = np.where(seasons < 1.4, 0.5 * rough, noise)
    kept: Floats = indices * (1 - noise / (indices**2).mean(1).clip(min=1e-300)).clip(0, 1)[:, None]
    return kept


class Adjusted(NamedTuple):
    """Histories without their season, and the season of the steps ahead."""

    values: Floats
    times: Floats
    plus: Floats

    @classmethod
    def of(cls, past: Floats, season: int, horizon: int, positive: Flags) -> Self:
        """A season multiplies a series that is `positive`, and adds to any other."""
        if season == 1 or past.shape[1] < 2 * season:
            return cls(past, np.ones((len(past), horizon)), np.zeros((len(past), horizon)))
        positive = positive[:, None]
        indices = np.nan_to_num(_indices(np.log(past, out=past.copy(), where=positive), season))
        times = np.exp(np.where(positive, indices, 0))
        times /= times.mean(1, keepdims=True)
        plus, ahead = np.where(positive, 0, indices), np.arange(horizon) % season
        values = (past.reshape(len(past), -1, season) - plus[:, None]) / times[:, None]
        return cls(values.reshape(past.shape), times[:, ahead], plus[:, ahead])

    @classmethod
    def cut(cls, histories: Histories, rows: int, season: int | None = None) -> Self:
        """Of about the last `rows` cleaned values, in whole seasons."""
        season = season or histories.schema.season
        rows = max(-(-min(rows, int(histories.lengths.max())) // season), 2) * season
        return cls.of(histories.cleaned(rows), season, histories.schema.horizon, histories.positive)

    def restored(self, forecast: Floats) -> Floats:
        """A forecast of the adjusted values, with the season put back."""
        return forecast * self.times + self.plus


def slope_of(values: Floats) -> Floats:
    """Each row's least-squares slope."""
    places = np.where(np.isnan(values), np.nan, np.arange(values.shape[1]))
    places -= mean_of(places)[:, None]
    slope: Floats = mean_of(places * values) / mean_of(places**2).clip(min=1e-9)
    return slope


def extended(values: Floats, horizon: int) -> Floats:
    """Weighted means of the latest values, each counting by its record, carried along the trend."""
    values = values[:, -_TREND_ROWS:]
    slope = slope_of(values)
    changes = np.diff(values)
    count = np.count_nonzero(~np.isnan(changes), axis=1)
    # Half the slope is a safe bet. Steady growth earns more of it.
    steady = count * slope**2 / (mean_of((changes - slope[:, None]) ** 2) + 1e-300)
    slope *= 0.5 + 0.4 * steady / (steady + 8)
    flat = np.ascontiguousarray((values - slope[:, None] * np.arange(1 - values.shape[1], 1)).T)
    level, weight, misses = (np.zeros((len(_RATES), len(values))) for _ in range(3))
    for known, value in zip(~np.isnan(flat), np.nan_to_num(flat), strict=True):
        miss = (value - level) * known
        misses += miss**2 * (weight > 0)
        weight = weight * (1 - _RATES[:, None]) + known
        level += miss / weight.clip(min=1)
    record = ((misses + 1e-300) / (misses.min(0) + 1e-300)) ** (-np.minimum(count, 60) / 2)
    level = (level * record).sum(0) / record.sum(0)
    forecast: Floats = level[:, None] + slope[:, None] * (0.995 ** np.arange(horizon)).cumsum()
    return forecast


def season_for(histories: Histories) -> int:
    """The longest season that most histories hold four times, or else the shortest."""
    rows, seasons = np.median(histories.lengths), histories.schema.seasons
    return max((one for one in seasons if 4 * one <= rows), default=histories.schema.season)


class Decomposition(PanelForecaster):
    """Seasonal indices, on a recent level with a cautious trend. It needs few rows."""

    deterministic = local = True
    holds_lock = False
    prior = 1.5

    def work(self, task: PanelTask, forecasts: int) -> float:
        return 1.5e-7 * forecasts * max(_TREND_ROWS, 8 * season_for(task.latest))

    def learn(self, task: PanelTask) -> None:
        self.season = np.int64(season_for(task.latest))

    def forecast(self, histories: Histories) -> Floats:
        season, parts = int(self.season), []
        rows = max(_TREND_ROWS, 8 * season)
        for chunk in histories.chunks(rows):
            adjusted = Adjusted.cut(chunk, rows, season)
            parts.append(adjusted.restored(extended(adjusted.values, chunk.schema.horizon)))
        return np.concatenate(parts)
