"""How a column of times is spaced: its step, repeats and gaps."""

from dataclasses import dataclass

import numpy as np

from forestep.time.stamps import Times, ticks
from forestep.time.units import FIXED_UNITS

_LONGEST = 3
_ROUND_STEPS = np.outer(
    [unit.length for unit in FIXED_UNITS], [1, 2, 3, 5, 6, 10, 12, 15, 20, 30, 100]
).ravel()


def usual_step(time: Times) -> np.timedelta64:
    """The commonest time from one stamp to the next that differs; 0 if none does.

    Where no step is common, as when a logger's stamps jitter, it is the median, rounded if it is
    near a round length.
    """
    steps = np.abs(np.diff(ticks(time)))
    steps = steps[steps > 0]
    if not len(steps):
        return np.timedelta64(0, "us")
    lengths, counts = np.unique(steps, return_counts=True)
    if counts.max() >= 0.3 * len(steps):
        return np.timedelta64(int(lengths[counts.argmax()]), "us")
    middle = np.median(steps)
    nearest = _ROUND_STEPS[np.abs(np.log(_ROUND_STEPS / middle)).argmin()]
    return np.timedelta64(int(nearest if abs(nearest / middle - 1) < 0.15 else middle), "us")


@dataclass(frozen=True)
class Spacing:
    """A gap is a step half as long again as the usual one."""

    first: np.datetime64
    last: np.datetime64
    step: np.timedelta64
    repeats: int
    gaps: int
    weekend_gaps: int
    """Those of the gaps that leave out no whole weekday, and part of a weekend."""
    longest_gaps: list[tuple[np.datetime64, np.datetime64]]
    """The stamps on either side of the longest other gaps."""


def spacing(time: Times, local: Times) -> Spacing:
    """The spacing of stamps in any order. `local` is the same stamps on the source's clock."""
    order = np.argsort(time, kind="stable")[: np.count_nonzero(~np.isnat(time))]
    time, local = time[order], local[order]
    steps, step = np.diff(time), usual_step(time)
    gaps = np.flatnonzero(2 * steps > 3 * step)
    before, after = local[gaps].astype("datetime64[D]"), local[gaps + 1].astype("datetime64[D]")
    day = np.timedelta64(1, "D")
    weekend = (before != after) & (np.busday_count(before + day, after) <= 0)
    weekend &= np.busday_count(before, after + day, weekmask="Sat Sun") > 0
    # Where Saturdays have data, a gap in a weekend is a gap like any other.
    weekend &= np.is_busday(local.astype("datetime64[D]"), weekmask="Sat").mean() < 0.05
    others = gaps[~weekend]
    longest = others[np.argsort(-steps[others], kind="stable")[:_LONGEST]]
    return Spacing(
        first=local[0],
        last=local[-1],
        step=step,
        repeats=int((steps == np.timedelta64(0, "us")).sum()),
        gaps=len(gaps),
        weekend_gaps=int(weekend.sum()),
        longest_gaps=[(local[gap], local[gap + 1]) for gap in longest],
    )
