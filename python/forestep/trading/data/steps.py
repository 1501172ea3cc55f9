"""The time steps of several symbols: one for each moment at which some symbol's bar ends."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from forestep.time import WEEK, Times, ticks
from forestep.trading.data.bars import Bars

Places = slice | NDArray[np.intp]
"""The steps of a symbol's bars: a slice where it misses none between its first and its last."""


class Steps(NamedTuple):
    """`time` names each step. It is the bars' own stamp, unless that lies before the last step."""

    time: Times
    end: Times
    staggered: bool
    """Whether some bar is still open while another symbol's ends."""

    def head(self, count: int) -> "Steps":
        return Steps(self.time[:count], self.end[:count], self.staggered)


def _same(one: Times, other: Times) -> bool:
    return one is other or (len(one) == len(other) and bool((ticks(one) == ticks(other)).all()))


def places_in(ends: Times, own: Times) -> Places:
    """Where a symbol's bars, which end at `own`, belong among the steps."""
    first = int(ticks(ends).searchsorted(ticks(own)[0])) if len(own) else 0
    unbroken = slice(first, first + len(own))
    return unbroken if _same(ends[unbroken], own) else ticks(ends).searchsorted(ticks(own))


def merge_steps(members: Collection[Bars]) -> Steps:
    """The steps of these bars."""
    longest = max(members, key=len)

    def lies_along_longest(bars: Bars) -> bool:
        first = (
            0 if len(bars) == len(longest) else ticks(longest.end).searchsorted(ticks(bars.end)[0])
        )
        part = slice(first, first + len(bars))
        stamped_at_start = bars.start is bars.time and longest.start is longest.time
        return (
            _same(longest.end[part], bars.end)
            and _same(longest.time[part], bars.time)
            and (stamped_at_start or _same(longest.start[part], bars.start))
        )

    others = [bars for bars in members if len(bars) and bars is not longest]
    others = [bars for bars in others if not lies_along_longest(bars)]
    if not others:
        return Steps(longest.time, longest.end, False)

    end = ticks(longest.end)
    for bars in others:
        own = ticks(bars.end)
        new = own[end.take(end.searchsorted(own), mode="clip") != own]
        end = np.insert(end, end.searchsorted(new), new) if len(new) else end
    stamp, earliest, latest = np.full(len(end), np.iinfo(np.int64).min), end.copy(), end.copy()
    latest[:] = stamp
    for bars in (longest, *others):
        at, start = end.searchsorted(ticks(bars.end)), ticks(bars.start)
        stamp[at] = np.maximum(stamp[at], ticks(bars.time))
        earliest[at], latest[at] = np.minimum(earliest[at], start), np.maximum(latest[at], start)
    staggered = bool((earliest[1:] < end[:-1]).any() or (earliest != latest).any())
    if staggered or (stamp[1:] <= stamp[:-1]).any():
        np.maximum(stamp[1:], end[:-1], out=stamp[1:])
    stamp.flags.writeable = end.flags.writeable = False
    return Steps(stamp.view("M8[us]"), end.view("M8[us]"), staggered)


def ended_for_good(members: Mapping[str, Bars], steps: Steps) -> frozenset[str]:
    """The symbols whose bars have stopped, and do not merely pause when the others' run out.

    A stock beside a coin misses every weekend. It has stopped once it has missed more steps in a
    row than ever before, or more than a week and two of its own bars.
    """
    end, stopped = ticks(steps.end), []
    for symbol, bars in members.items():
        if len(bars) in (0, len(end)) or (last := ticks(bars.end).item(-1)) == end.item(-1):
            continue
        if end.item(-1) - last <= WEEK + 2 * (last - ticks(bars.start).item(-1)):
            at = end.searchsorted(ticks(bars.end))
            usual = np.diff(at).max() if len(at) > 1 else 1
            if len(end) - at[-1] <= usual:
                continue
        stopped.append(symbol)
    return frozenset(stopped)
