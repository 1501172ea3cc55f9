"""The lengths of a series' seasons, from its calendar and from its values."""

from collections.abc import Sequence

import numpy as np

from forestep.errors import ForestepError
from forestep.forecast.arrays import Floats, Rows
from forestep.forecast.data.series import Series

MAX_SEASON = 100_000
_MOST_SERIES, _MOST_ROWS = 200, 4_096
_MULTIPLES = 4


def _autocorrelation(columns: Sequence[Floats], lags: int) -> Floats:
    """The mean over some series. A lag counts for as much as there is to measure it on."""
    total, weight = np.zeros(lags + 1), np.full(lags + 1, 1e-9)
    for values in columns:
        centred = values - values.mean()
        products = np.fft.irfft(np.abs(np.fft.rfft(centred, 2 * len(values))) ** 2)
        if products[0] > 1e-20:
            reach = min(lags + 1, len(values))
            total[:reach] += len(values) * products[:reach] / products[0]
            weight[:reach] += len(values) - np.arange(reach)
    mean: Floats = total / weight
    return mean


def _detrended(values: Floats) -> Floats:
    powers = np.vander(np.linspace(-1, 1, len(values)), 3)
    rest: Floats = values - powers @ np.linalg.lstsq(powers, values)[0]
    return rest


def _strengths(correlation: Floats, most: int) -> Floats:
    """For each length, how far the correlation at its multiples stands above its lowest before."""
    lengths = np.arange(most + 1)[:, None]
    multiples = lengths * np.arange(1, _MULTIPLES + 1)
    within = multiples < len(correlation)
    at = correlation[np.where(within, multiples, 0)]
    lowest = np.minimum.accumulate(correlation)[: most + 1].clip(min=0)
    strengths: Floats = (at * within).sum(1) / within.sum(1) - lowest
    return strengths


def _detected(columns: Sequence[Floats]) -> tuple[tuple[int, ...], Floats]:
    """The seasons that the values show, and the strength of every length."""
    longest, rows = max(map(len, columns)), sum(map(len, columns))
    most = min(longest // 2 - (longest > 40) * (longest // 8), 1_500)
    if most < 3:
        return (), np.zeros(1)
    lags = 2 * longest // 3
    changes = _autocorrelation([np.diff(values) for values in columns], lags)
    levels = _autocorrelation([_detrended(values) for values in columns], lags)
    lengths = np.arange(most + 1)
    trials = rows * (1 - lengths / longest) * (lags // lengths.clip(min=1)).clip(1, _MULTIPLES)
    # Levels show a smooth season under noise, but they also wander in waves by chance, so much is
    # asked of them. Changes show a season on a wandering level.
    for correlation, least in (
        (levels, np.where(6 * lengths < longest, 0.45, 0.75)),
        (changes, np.maximum((3.5 + np.log(most) / 2.5) / np.sqrt(trials), 0.12)),
    ):
        strengths = _strengths(correlation, most)
        padded = np.r_[np.inf, strengths, -np.inf]
        peaks = np.flatnonzero(
            (strengths >= np.maximum(padded[:-2], padded[2:])) & (strengths > least)
        )
        if len(peaks := peaks[peaks > 1]):
            best = peaks[strengths[peaks].argmax()]
            whole = np.abs(best - np.rint(best / peaks) * peaks) <= peaks // 10
            season = int(
                peaks[whole & (correlation[peaks] >= 0.6 * correlation[best]) | (peaks == best)][0]
            )
            return (season, *_week(season, (changes, levels), rows)), strengths
    return (), np.zeros(1)


def _week(day: int, correlations: Sequence[Floats], rows: int) -> list[int]:
    """Seven seasons as a further one, if values that far apart are more alike than six or eight."""
    if day < 12 or 8 * day >= len(correlations[0]):
        return []
    excess = max(one[7 * day] - (one[6 * day] + one[8 * day]) / 2 for one in correlations)
    return [7 * day] * bool(excess > 4 / np.sqrt(rows))


def find_seasons(
    series: Sequence[Series], given: int | Sequence[int] | None = None, rows: Rows | None = None
) -> tuple[int, ...]:
    """The seasons in steps, shortest first: (24, 168) for hours, (12,) for months, or none.

    They are the calendar's, unless the values clearly repeat at some other length. With `rows`,
    only so many values of each series are looked at.
    """
    if given is not None:
        lengths = np.ravel(given).tolist()
        if not all(isinstance(one, int) and 1 <= one <= MAX_SEASON for one in lengths):
            raise ForestepError(f"A season is from 1 to {MAX_SEASON:,} steps long, not {given}.")
        return tuple(sorted({*lengths} - {1}))
    clock = series[0].clock
    usual = clock.seasons if clock else ()
    places = range(0, len(series), -(-len(series) // _MOST_SERIES))
    sample = [
        series[at].values[: None if rows is None else rows[at]][-_MOST_ROWS:] for at in places
    ]
    sample = [values for values in sample if len(values) >= 8]
    if not sample:
        return usual
    found, strengths = _detected(sample)
    if clock is None or not found:
        return usual or found
    own = strengths[usual[0]] if usual and usual[0] < len(strengths) else 0
    related = any(season % found[0] == 0 or found[0] % season == 0 for season in usual)
    return found if not related and strengths[found[0]] > max(0.5, 2 * own) else usual
