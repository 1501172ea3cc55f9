"""Cutting time into training windows and the test window after each."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from forestep.errors import ForestepError
from forestep.time import parse_period, stamp_text
from forestep.trading.data.bars import Times

Length = int | float | str
MOST_WINDOWS = 10_000


class Window(NamedTuple):
    """Time steps. Each end is the first step that is not included."""

    train_start: int
    train_end: int
    test_start: int
    test_end: int


@dataclass(frozen=True)
class _Ruler:
    """Measures a length along the bars: in steps or, with a `unit`, by the calendar."""

    clock: Times
    count: int
    unit: str | None = None

    @classmethod
    def of(cls, name: str, length: Length, clock: Times, least: int) -> "_Ruler":
        text = str(length).strip()
        period = parse_period(text)
        if period and period[0] >= least:
            return cls(clock, *period)
        try:
            number = float(text)
        except ValueError:
            number = math.nan
        if 0 < number < 1:
            return cls(clock, math.ceil(number * len(clock) - 1e-6))
        if number >= least and number.is_integer():
            return cls(clock, min(int(number), len(clock)))
        raise ForestepError(
            f"{name} must be a number of bars, a fraction of them, or a period such as 90d, 6mo "
            f"or 2y, not {length!r}."
        )

    def moved(self, step: int, times: Sequence[int]) -> list[int]:
        """The steps that lie so many lengths from `step`; negative where that is before the bars."""
        if self.unit is None or step >= len(self.clock):
            return [step + self.count * n for n in times]
        import polars as pl

        offsets = pl.Series([f"{self.count * n}{self.unit}" for n in times])
        try:
            starts = pl.Series(np.full(len(times), self.clock[step]))
            moments = starts.dt.offset_by(offsets).to_numpy()
        except pl.exceptions.PolarsError:
            raise ForestepError(f"{self.count}{self.unit} is longer than any calendar.") from None
        steps: list[int] = np.where(
            moments < self.clock[0], -1, self.clock.searchsorted(moments)
        ).tolist()
        return steps

    def tiles(self, step: int) -> list[int]:
        """Steps a length apart, from `step` to the end of the bars."""
        for count in (16, 256, MOST_WINDOWS + 1):
            found = self.moved(step, range(count))
            if found[-1] >= len(self.clock):
                return found
        raise ForestepError(f"That makes over {MOST_WINDOWS:,} windows. Take a longer test part.")


def lay_windows(
    local_time: Times, first: int | None, train: Length, test: Length, gap: Length, anchored: bool
) -> list[Window]:
    """Test windows that tile the steps from `first`, or from as early as training allows."""
    # Where the clocks go back, a stamp would name two steps; such an hour stays in one window.
    clock = np.maximum.accumulate(local_time)
    steps = len(clock)
    training = _Ruler.of("train", train, clock, least=1)
    testing = _Ruler.of("test", test, clock, least=1)
    waiting = _Ruler.of("gap", gap, clock, least=0)

    def settled(step: int) -> int:
        return int(clock.searchsorted(clock[step])) if 0 <= step < steps else min(step, steps)

    (earliest,) = waiting.moved(training.moved(0, [1])[0], [1])
    if earliest >= steps - 1:
        raise ForestepError(
            f"The {steps:,} bars leave none to test on after training on {train} and a gap of {gap}."
        )
    if first is not None and first < earliest:
        raise ForestepError(
            "start is the first date traded, and the first training window lies before it. "
            f"With these bars it can be {stamp_text(clock[earliest])} or later."
        )
    edges = [
        *sorted(
            {edge for edge in map(settled, testing.tiles(first or earliest)) if edge < steps - 1}
        ),
        steps,
    ]
    windows = []
    for test_start, test_end in itertools.pairwise(edges):
        train_end = settled(*waiting.moved(test_start, [-1]))
        train_start = 0 if anchored else max(settled(*training.moved(max(train_end, 0), [-1])), 0)
        if train_end - train_start < 2:
            raise ForestepError(
                f"The training window before {stamp_text(clock[test_start])} has under two bars. Take a longer one."
            )
        windows.append(Window(train_start, train_end, test_start, test_end))
    if not windows:
        raise ForestepError("There are no bars to test on after start.")
    return windows
