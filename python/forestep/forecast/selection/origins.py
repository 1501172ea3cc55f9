"""Where the rolling origins lie: the moments from which forecasts are tried out."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from forestep.forecast.arrays import Floats, Rows
from forestep.forecast.data.histories import Histories, Stack, actual_after
from forestep.forecast.data.panel import Panel
from forestep.time import DAY

_MOST_ORIGINS, _MOST_EACH, _MOST_VALUES = 4_000, 250, 400_000
_LEAST_DAYS = 150


def shared_phase(stack: Stack) -> int | None:
    """The step of the day at which all series end, if they have enough days to learn it alone."""
    season = stack.schema.season
    if (
        stack.phase is None
        or stack.schema.clock is None
        or season not in stack.schema.clock.seasons
    ):
        return None
    last = np.unique(stack.phase[stack.latest()._rows])
    enough = np.median(stack.lengths) >= _LEAST_DAYS * season and 2 * stack.schema.horizon >= season
    return int(last[0]) if len(last) == 1 and enough else None


def _most_held(rows: int, horizon: int) -> int:
    return max(rows // 4, min(horizon, rows // 3))


def known_to_all(panel: Panel, rows: Rows) -> Rows:
    """These `rows` of each series, less those that come after another series' last one in time."""
    times = [one.time for one in panel if one.time is not None]
    if len(times) < len(panel):
        return rows
    first = min(time[count - 1] for time, count in zip(times, rows.tolist(), strict=True))
    return np.array([time.searchsorted(first, "right") for time in times])


def rows_before_origins(panel: Panel, horizon: int) -> Rows:
    """How many rows of each series are known at every origin of the panel, whatever its season."""
    lengths, clock = np.array([len(one) for one in panel]), panel.series[0].clock
    held = np.array([_most_held(rows, horizon) for rows in lengths.tolist()])
    day = clock.seasons[0] if clock and clock.step < DAY and clock.seasons else 0
    if day and np.median(lengths) >= _LEAST_DAYS * day:
        # Origins at one time of day may lie a little earlier.
        held = np.maximum(held, -(-horizon // day) * day) + day // 2
    return known_to_all(panel, (lengths - held).clip(min=1))


def _held_back(rows: int, horizon: int, season: int, most: int, aligned: bool) -> Rows:
    """How many rows follow each origin of one series, the earliest origin first."""
    held = _most_held(rows, horizon)
    if held < 2 * horizon and not aligned:
        # A short series has few whole horizons, so its later origins are scored as far as it goes.
        return np.unique(
            np.linspace(held, 0, min(most + 1, held), endpoint=False).round().astype(int)
        )[::-1]
    first = -(-horizon // season) * season if aligned else horizon
    room = max(held - first, 0) // max(most - 1, 1)
    stride = min(max(room, 1), max(horizon, season + 1))
    if aligned or (season <= horizon and 2 * stride > season):
        stride = max(round(stride / season), 1) * season
    elif stride > 1 and np.gcd(stride, season) > 1:
        stride -= 1  # The origins then fall at every point of the season.
    return np.arange(first, max(held, first) + 1, stride)[:most][::-1]


@dataclass(frozen=True)
class Origins:
    """The origins of all series, and the rows before the first of each, which may be learnt from."""

    histories: Histories
    learnt: Rows

    @classmethod
    def of(cls, stack: Stack, phase: int | None, most_each: int = _MOST_EACH) -> Self:
        """Up to a quarter of each series, from its end; a third of a short one."""
        horizon, season, count = stack.schema.horizon, stack.schema.season, len(stack.lengths)
        most = int(np.clip(min(_MOST_ORIGINS, _MOST_VALUES // horizon) // count, 2, most_each))
        lengths = stack.lengths.tolist()
        held = {
            rows: _held_back(rows, horizon, season, most, phase is not None) for rows in {*lengths}
        }
        series = np.repeat(np.arange(count), [len(held[rows]) for rows in lengths])
        origins = stack.lengths[series] - 1 - np.concatenate([held[rows] for rows in lengths])
        if phase is not None and stack.phase is not None:
            # The clocks may have changed since.
            late = stack.phase[stack.starts[series] + origins.clip(min=0)] - phase
            origins -= (late + season // 2) % season - season // 2
        histories = stack.at(series, origins)[origins >= 0]
        if phase is not None and stack.phase is not None:
            histories = histories[stack.phase[histories._rows] == phase]
        histories = histories[np.flatnonzero(~np.isnan(actual_after(histories)).all(1))]
        learnt = stack.lengths.copy()
        np.minimum.at(learnt, histories.series, histories.lengths)
        return cls(histories, learnt)

    @cached_property
    def actual(self) -> Floats:
        """[origins, horizon]"""
        return actual_after(self.histories)

    @cached_property
    def naive_error(self) -> Floats:
        """For each origin, the scale of MASE: seasonal naive's mean error before the origins."""
        stack = self.histories._stack
        every = np.arange(len(self.learnt))
        before = stack.at(every, self.learnt - 1)
        scale = before.movement(int(stack.lengths.max()))
        # A series that had not yet moved, or not yet had a season, is measured by all its rows.
        for place in np.flatnonzero(~(scale > 0)):
            values = stack.panel.series[place].values
            scale[place] = np.abs(np.diff(values)).sum() / len(values) or abs(values[0]) or 1.0
        return scale[self.histories.series]

    @cached_property
    def latest(self) -> Floats:
        """The newest value at each origin."""
        return self.histories.values(1)[:, 0]

    @cached_property
    def deviation(self) -> Floats:
        """For each origin, the standard deviation of its series' last rows before the origins."""
        before = self.histories._stack.at(np.arange(len(self.learnt)), self.learnt - 1)
        rows = min(int(self.learnt.max()), 2_000_000 // len(before) + 2)
        deviations: Floats = np.nanstd(before.values(rows), 1)
        return np.where(deviations > 0, deviations, np.nan)[self.histories.series]

    def summary(self) -> dict[str, Any]:
        """How many origins there are and, for one series, which rows they forecast."""
        stack = self.histories._stack
        found: dict[str, Any] = {
            "count": len(self.histories),
            "seasons": list(stack.schema.seasons),
            "rows": int((stack.lengths - self.learnt).sum()),
        }
        if len(self.learnt) == 1 and len(self.histories):
            series = stack.panel.series[0]
            found |= {
                "from": series.label(int(self.learnt[0])),
                "to": series.label(len(series) - 1),
            }
        return found
