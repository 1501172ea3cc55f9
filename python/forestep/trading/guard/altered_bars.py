"""Bars with the same past and another future, which honest code cannot tell apart."""

from typing import Literal, NamedTuple

import numpy as np

from forestep.trading.data.bars import Bars, Floats
from forestep.trading.data.universe import Universe

Future = Literal["none", "up", "down", "flat"]
INVENTED: tuple[Future, ...] = ("up", "down", "flat")
_COLUMNS = ("open", "high", "low", "close", "volume")
_INVENTED_STEPS = 300
_JITTER = 1e-6


class Probe(NamedTuple):
    """Keeps the first `cut` time steps, and follows them with nothing or with invented bars."""

    cut: int
    future: Future
    full_length: bool = False

    def apply(self, universe: Universe) -> Universe:
        if self.future == "none":
            return universe.head(self.cut)
        if not self.full_length:
            universe = universe.head(self.cut + _INVENTED_STEPS)
        members = {
            symbol: _invent(bars, rows_before(universe, symbol, self.cut), self.future)
            for symbol, bars in universe.items()
        }
        return universe.with_bars(members, universe.time)


def rows_before(universe: Universe, symbol: str | None, step: int) -> int:
    """How many of a symbol's bars come before a time step. Without a symbol, rows are steps."""
    if symbol is None or len(time := universe[symbol].time) == len(universe.time):
        return step
    return int(time.searchsorted(universe.time[step])) if step < len(universe.time) else len(time)


def jittered(universe: Universe) -> Universe:
    """The bars moved by a millionth, which breaks the ties that rounding could otherwise decide."""
    random = np.random.default_rng(0)
    members = {}
    for symbol, bars in universe.items():
        factor = random.uniform(1 - _JITTER, 1 + _JITTER, len(bars))
        moved = np.array([getattr(bars, name) for name in _COLUMNS]) * factor
        moved.flags.writeable = False
        members[symbol] = bars.replaced(dict(zip(_COLUMNS, moved, strict=True)))
    return universe.with_bars(members, universe.time)


def _moves(count: int, direction: int) -> Floats:
    """Factors for prices and volume. The first gap is a fifth, and each later move is smaller."""
    opens, closes = (np.arange(2.0, 2 * count + 2) ** (0.3 * direction)).reshape(-1, 2).T
    return np.array([opens, closes, closes, closes, np.full(count, 20.0**direction)])


_USUAL_MOVES = {direction: _moves(_INVENTED_STEPS, direction) for direction in (1, -1)}


def _invent(bars: Bars, kept: int, future: Future) -> Bars:
    """A rally on heavy volume, a crash on thin volume, or a standstill after the `kept` bars."""
    if kept == len(bars):
        return bars
    values = np.array([bars.open, bars.high, bars.low, bars.close, bars.volume])
    ahead = values[:, kept:]
    if future == "flat":
        last = max(kept - 1, 0)
        ahead[:4], ahead[4] = bars.close[last], bars.volume[last]
    else:
        count, direction = len(bars) - kept, 1 if future == "up" else -1
        usual = count <= _INVENTED_STEPS
        ahead *= _USUAL_MOVES[direction][:, :count] if usual else _moves(count, direction)
        ahead[1], ahead[2] = np.maximum.reduce(ahead[:4]), np.minimum.reduce(ahead[:4])
    values.flags.writeable = False
    return bars.replaced(dict(zip(_COLUMNS, values, strict=True)))
