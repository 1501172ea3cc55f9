"""The groups of inputs that pooled models read: a series' own past, its columns, its calendar."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from forestep.forecast import Histories
from forestep.forecast.arrays import Flags, Floats, Rows
from forestep.time import DAY, WEEK, YEAR, ticks
from forestep_plugins.forecasters.decomposition import Adjusted, extended, mean_of, slope_of

Columns = list[NDArray[Any]]
_MOST_POINTS = 24
_KNOTS = (-0.5, 0.5, 1.5)
"""In standard deviations: where the effect of a known column may bend, as temperature's does."""


class Inputs(NamedTuple):
    """Columns for each history, the few that sum it up, and [histories, horizon] arrays."""

    history: Columns
    summary: Columns
    step: Columns


def squeezed(scaled: Floats, width: Floats | float) -> Floats:
    """The same near 0, and like a logarithm beyond `width`."""
    return width * np.arcsinh(scaled / width)


def _pooled(values: Floats, most: int) -> Floats:
    """Up to `most` means of neighbours along the second axis, flattened for each history."""
    size = -(-values.shape[1] // most)
    values = values[:, values.shape[1] % size :]
    groups = values.reshape(len(values), values.shape[1] // size, size, *values.shape[2:])
    means: Floats = groups.mean(2).reshape(len(values), -1)
    return means


def _back(histories: Histories, lag: int, times: int = 1) -> Rows:
    """For each step ahead, the place from the end of the `times`th known value `lag`s before it."""
    return np.arange(histories.schema.horizon) % lag - times * lag


def _backfilled(past: Floats, season: int) -> Floats:
    """NaN before a series' start, replaced by the value a season later or else by the first."""
    if not np.isnan(past[:, 0]).any():
        return past
    first, places = np.isnan(past).argmin(1)[:, None], np.arange(past.shape[1])
    later = np.where(places < first, first + (places - first) % season, places)
    return np.take_along_axis(past, np.where(later < past.shape[1], later, first), 1)


def raw_past(histories: Histories, rows: int, squeeze: Floats) -> tuple[Inputs, Floats, Floats]:
    """The values around their latest mean, with that base and their scale."""
    schema, season = histories.schema, histories.schema.season
    past = _backfilled(histories.cleaned(rows), season)
    means = past[:, rows % season :].reshape(len(past), -1, season).mean(2)
    base = means[:, -1:] if season > 12 else means[:, -4:].mean(1, keepdims=True)
    lately = np.abs(past - past.mean(1, keepdims=True)).mean(1)
    lately += np.nan_to_num(histories.movement(100 * season))
    # Half of the scale is steady, since a known column's effect does not grow in a wild month.
    steady = 3 * np.nan_to_num(histories.movement(2**40)) + 0.01 * lately
    least = np.where(histories.intermittent, 0.05, 1e-150)
    scale = (np.sqrt(lately) * np.sqrt(steady) + least)[:, None] + 1e-9 * np.abs(base)
    values, means = (squeezed((part - base) / scale, squeeze) for part in (past, means))

    longest = max(one for one in schema.seasons if one < rows)
    back = _back(histories, season)
    days = [values[:, back - k * season] for k in range(7)]
    weeks = [values[:, _back(histories, longest, k + 1)] for k in range(min(rows // longest, 8))]
    step = [*days[:3], days[6], np.mean(days, 0), np.median(days, 0), weeks[0]]
    step += [np.mean(weeks, 0), np.median(weeks, 0)]
    step += [values[:, back - 1], values[:, (back + 1).clip(max=-1)]]
    latest, before = values[:, -season:], values[:, -2 * season : -season]
    earlier, last = values[:, -longest - season : -longest], values[:, -1]
    history = [values[:, -4:], _pooled(latest, _MOST_POINTS), means[:, -8:]]
    history += [_pooled(part, 12) for part in (before, earlier, values[:, -longest:][:, :season])]
    summary = [last, *(last - values[:, -1 - lag] for lag in (1, season, longest))]
    summary += [latest.min(1), latest.max(1), np.abs(latest - before).mean(1)]
    summary += [(latest - earlier).mean(1), means[:, -2:], means[:, -7:].mean(1), means.mean(1)]
    summary.append(np.arcsinh(base / scale))
    if season <= 12:  # How long the series has stood still, as it does when out of stock.
        moves = past[:, ::-1] != past[:, -1:]
        summary.append(np.log1p(np.where(moves.any(1), moves.argmax(1), rows)))
    return Inputs(history, summary, step), np.repeat(base, schema.horizon, 1), scale


def adjusted_past(
    histories: Histories, rows: int, squeeze: Floats
) -> tuple[Inputs, Floats, Floats]:
    """The values without their season, with a decomposition's forecast as the base, and a scale."""
    schema, season = histories.schema, histories.schema.season
    adjusted = Adjusted.cut(histories, rows)
    path, recent = extended(adjusted.values, schema.horizon), max(season, 3)
    changes = np.abs(np.diff(adjusted.values))
    moved = mean_of(np.abs(adjusted.values[:, season:] - adjusted.values[:, :-season]))
    size = np.abs(mean_of(adjusted.values[:, -recent:]))
    unit = 0.7 * (moved + mean_of(changes[:, -2 * recent :])) + 1e-4 * size
    unit += np.where(histories.intermittent, 0.05, 1e-150)
    scale, level, base = unit[:, None], path[:, :1], adjusted.restored(path)
    scaled = (adjusted.values - level) / scale
    lacking = (0, 0), (max(3 * recent - scaled.shape[1], 0), 0)
    values = squeezed(_backfilled(np.pad(scaled, lacking, constant_values=np.nan), 1), squeeze)

    spans = (recent, 2 * recent, 4 * recent, rows)
    trends = [mean_of(scaled), *(slope_of(scaled[:, -span:]) * recent for span in spans)]
    summary = [values[:, -3:], *(values[:, -span:].mean(1) for span in spans[:2])]
    summary += [*(squeezed(trend, 2.0) for trend in trends), np.log(size / unit + 0.1)]
    summary += [mean_of(part) / unit for part in (changes, changes[:, -recent:])]
    summary.append(mean_of(np.sign(np.diff(scaled[:, -4 * recent :]))))
    summary.append(np.log(histories.lengths.clip(max=rows)))
    step = [(path - level) / scale, squeezed((base - path) / scale, squeeze)]
    if season > 1:
        cycles = values[:, values.shape[1] % season :].reshape(len(values), -1, season)[:, -3:]
        odd = (cycles - cycles.mean(2, keepdims=True))[..., np.arange(schema.horizon) % season]
        step += [odd[:, -1], odd[:, -2], odd.mean(1)]
    inputs = Inputs([_pooled(values[:, -2 * recent :], _MOST_POINTS)], summary, step)
    return inputs, base, scale * adjusted.times.clip(min=0.3)


def past_columns(past: Floats) -> Inputs:
    """From the standardised last rows of the columns whose future is unknown."""
    past = squeezed(past, 3.0)
    history = [past[:, -4:].reshape(len(past), -1), _pooled(past, 8)]
    return Inputs(history, [past[:, -1] - mean_of(past, 1), past[:, -1]], [])


def known_columns(histories: Histories, known: Floats, lags: list[int], graded: Flags) -> Inputs:
    """From the standardised known columns: their level, and how they differ from the past's.

    Those that are `graded` take more values than two, and may act with a delay or along a curve.
    """
    season, horizon = histories.schema.season, histories.schema.horizon
    known, recent = squeezed(known, 4.0), max(season, 4)
    past, ahead = known[:, :-horizon], known[:, -horizon:]
    usual = mean_of(past[:, -recent:], 1)[:, None]
    before = [past[:, _back(histories, lag)] for lag in lags]
    filled, width = np.nan_to_num(known[:, -horizon - 2 * recent :]), max(season // 8, 1)
    sums = filled.cumsum(1)
    trailing = (sums[:, -horizon - 1 : -1] - sums[:, -horizon - 1 - width : -1 - width]) / width
    others = (usual, mean_of(past, 1)[:, None], trailing, past[:, -1:], *before)
    linear = [ahead, *(ahead - other for other in others)]

    slow = filled[..., graded]
    for row in range(1, slow.shape[1]):
        slow[:, row] += (slow[:, row - 1] - slow[:, row]) * max(1 - 3 / season, 0.5)
    now, then = ((ahead + trailing) / 2)[..., graded], before[0][..., graded]
    slow_then = slow[:, :-horizon][:, _back(histories, season)]
    curves = [slow[:, -horizon:]]
    curves += [part**2 / 2 for part in (ahead[..., graded], then, slow[:, -horizon:], slow_then)]
    curves += [
        (np.sign(knot) * (part - knot)).clip(min=0) for knot in _KNOTS for part in (now, then)
    ]

    first = ahead[:, :recent].mean(1)
    return Inputs(
        [_pooled(ahead, 12), _pooled(past[:, -recent:], 6)],
        [first, first - usual[:, 0], ahead[:, :recent].max(1), past[:, -1] - usual[:, 0]],
        [column for part in linear + curves for column in np.moveaxis(part, 2, 0)],
    )


def calendar(histories: Histories, yearly: bool) -> tuple[Columns, Columns]:
    """For each step: waves and indicators for a linear model, and plain numbers for trees."""
    time, clock = histories.time(), histories.schema.clock
    smooth: Columns = []
    plain: Columns = []
    if time is None or clock is None:
        return smooth, plain
    moments = ticks(time)
    if clock.step < DAY:
        plain.append(moments % DAY / DAY)
    if clock.step < WEEK:
        plain.append(weekday := (moments // DAY + 3) % 7)
        smooth += [weekday == number for number in (0, 1, 3, 4, 5, 6)]
    if clock.step == DAY:
        plain.append((time - time.astype("datetime64[M]")) / np.timedelta64(1, "D"))
    if yearly:
        angle = moments % YEAR * (2 * np.pi / YEAR)
        smooth += [wave(k * angle) for k in (1, 2) for wave in (np.sin, np.cos)]
        plain += [angle, np.cos(angle)]
    return smooth, plain
