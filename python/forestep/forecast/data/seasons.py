"""The lengths of a series' seasons, from its calendar and from its values."""

from collections.abc import Sequence

import numpy as np

from forestep.errors import ForestepError
from forestep.forecast.arrays import Floats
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
    return total / weight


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
    # Changes show a season on a wandering level. Levels show a smooth one under noise, but they
    # also wander in waves by chance, so more is asked of them.
    chance = 3.2 / np.sqrt(rows)
    for correlation, least in ((changes, max(chance, 0.12)), (levels, 0.3 + min(chance, 0.25))):
        strengths = _strengths(correlation, most)
        peaks = np.flatnonzero((strengths >= np.roll(strengths, 1)) & (strengths > least))
        peaks = peaks[strengths[peaks] >= np.r_[strengths, -1][peaks + 1]]
        if correlation is levels:
            peaks = peaks[(4 * peaks < longest) | (strengths[peaks] > 0.7)]
        if len(peaks):
            best = peaks[strengths[peaks].argmax()]
            divisors = peaks[(best % peaks == 0) & (strengths[peaks] > 0.75 * strengths[best])]
            season = int(divisors[0])
            week = 7 * season
            weekly = week + season < len(changes) and changes[week] > changes[week - 2 * season]
            return ((season, week) if weekly and season >= 12 else (season,)), strengths
    return (), np.zeros(1)


def find_seasons(
    series: Sequence[Series], given: int | Sequence[int] | None = None
) -> tuple[int, ...]:
    """The seasons in steps, shortest first: (24, 168) for hours, (12,) for months, or none.

    They are the calendar's, unless the values clearly repeat at some other length.
    """
    if given is not None:
        lengths = sorted(np.atleast_1d(given).tolist())
        if not all(isinstance(one, int) and 1 <= one <= MAX_SEASON for one in lengths):
            raise ForestepError(f"A season is from 1 to {MAX_SEASON:,} steps long, not {given}.")
        return tuple(length for length in lengths if length > 1)
    clock = series[0].clock
    usual = clock.seasons if clock else ()
    sample = [one.values[-_MOST_ROWS:] for one in series[:: -(-len(series) // _MOST_SERIES)]]
    sample = [values for values in sample if len(values) >= 8]
    if not sample:
        return usual
    found, strengths = _detected(sample)
    if clock is None or not found:
        return usual or found
    own = strengths[usual[0]] if usual and usual[0] < len(strengths) else 0
    related = any(season % found[0] == 0 or found[0] % season == 0 for season in usual)
    return found if not related and strengths[found[0]] > max(0.5, 2 * own) else usual
