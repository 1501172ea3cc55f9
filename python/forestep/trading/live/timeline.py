"""The universe of a run that goes on, extended without a pass over its history."""

from collections.abc import Mapping

import numpy as np

from forestep.errors import ForestepError, unknown
from forestep.time import stamp_text
from forestep.trading.data.bars import Bars
from forestep.trading.data.steps import Steps, merge_steps
from forestep.trading.data.universe import Universe
from forestep.trading.live.growing import GrowingArray, GrowingBars, conformed


class Timeline:
    """Every symbol's bars so far. A symbol goes on until it is delisted, however long it pauses."""

    def __init__(self, history: Universe) -> None:
        self._bars = {symbol: GrowingBars(bars) for symbol, bars in history.items()}
        self.delistings: dict[str, int] = {}
        self._keep(history)
        self.universe = self._continued(history)

    def _keep(self, universe: Universe) -> None:
        self._staggered = universe.staggered
        self._time, self._end = GrowingArray(universe.time), GrowingArray(universe.end)
        self._local = GrowingArray(universe.local_time) if universe.timezone else None

    def _continued(self, earlier: Universe) -> Universe:
        return earlier.continued(
            {symbol: one.bars for symbol, one in self._bars.items()},
            Steps(self._time.values, self._end.values, self._staggered),
            (self._time if self._local is None else self._local).values,
            dict(self.delistings),
        )

    def delist(self, symbol: str, step: int) -> None:
        """Say that a symbol has ended before this step."""
        if symbol not in self._bars:
            raise ForestepError(unknown("symbol", symbol, self._bars))
        if self.delistings.keys() | {symbol} == self._bars.keys():
            raise ForestepError(f"{symbol} is the last symbol, so nothing would be left to trade.")
        self.delistings.setdefault(symbol, step)
        self.universe = self._continued(self.universe)

    def checked(self, new: Mapping[str, Bars]) -> dict[str, Bars]:
        """The new bars, ready for `extend`. Nothing has changed if this refuses them."""
        ready, last = {}, self._end.values[-1]
        for symbol, bars in new.items():
            if symbol not in self._bars:
                raise ForestepError(unknown("symbol", symbol, self._bars))
            if len(bars):
                self._bars[symbol].check(bars)
                ready[symbol] = bars = conformed(bars, self._bars[symbol].bars)
                if bars.end[0] <= last:
                    raise ForestepError(
                        f"The bar of {stamp_text(bars.local_time[0])} of {symbol} comes too late: "
                        "its time step has been traded. Push the bars that end together in one call."
                    )
        return ready

    def extend(self, new: Mapping[str, Bars]) -> Universe:
        """Add bars that have been `checked`."""
        last_time, last_end = self._time.values[-1], self._end.values[-1]
        for symbol, bars in new.items():
            self._bars[symbol].extend(bars)
            self.delistings.pop(symbol, None)
        time, end, staggered = merge_steps(new.values())
        staggered |= any(bars.start[0] < last_end for bars in new.values())
        if not self._staggered and (staggered or time[0] <= last_time):
            self._keep(Universe({symbol: one.bars for symbol, one in self._bars.items()}))
        else:
            if self._staggered:
                time = np.maximum(time, np.append(last_end, end[:-1]))
            self._time.extend(time)
            self._end.extend(end)
            if self._local is not None:
                first = new.get(self.universe.symbols[0])
                own = first is not None and np.array_equal(first.time, time)
                self._local.extend(
                    first.local_time if first and own else self.universe.on_clock(time)
                )
        self.universe = self._continued(self.universe)
        return self.universe
