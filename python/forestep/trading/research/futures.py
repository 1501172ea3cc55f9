"""Bars with the same past and another future, which honest code cannot tell apart."""

from typing import Literal, NamedTuple

import numpy as np

from forestep.trading.bars import Bars, Floats
from forestep.trading.universe import Universe

Future = Literal["none", "up", "down", "flat"]
INVENTED: tuple[Future, ...] = ("up", "down", "flat")
_PRICES = ("open", "high", "low", "close")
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
        return _on_same_steps(universe, members)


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
        moved = {name: getattr(bars, name) * factor for name in (*_PRICES, "volume")}
        members[symbol] = _with(bars, moved)
    return _on_same_steps(universe, members)


def _invent(bars: Bars, kept: int, future: Future) -> Bars:
    """A rally on heavy volume, a crash on thin volume, or a standstill after the `kept` bars."""
    if kept == len(bars):
        return bars
    values = np.array([bars.open, bars.high, bars.low, bars.close, bars.volume])
    open, high, low, close, volume = ahead = values[:, kept:]
    if future == "flat":
        last = max(kept - 1, 0)
        ahead[:4], volume[:] = bars.close[last], bars.volume[last]
    else:
        # The gap to the next open is a fifth of the price, and each later move is smaller.
        direction = 1 if future == "up" else -1
        path = np.arange(2.0, 2 * len(close) + 2) ** (0.3 * direction)
        ahead[:4] *= path[1::2]
        open *= path[::2] / path[1::2]
        high[:], low[:] = ahead[:4].max(axis=0), ahead[:4].min(axis=0)
        volume *= 20.0**direction
    return _with(bars, dict(zip((*_PRICES, "volume"), values, strict=True)))


def _with(bars: Bars, arrays: dict[str, Floats]) -> Bars:
    changed = bars.renamed(bars.symbol)
    for name, array in arrays.items():
        array.flags.writeable = False
        setattr(changed, name, array)
    return changed


def like(universe: Universe, members: dict[str, Bars]) -> Universe:
    """Other bars, which a strategy's `setup` gets in the same form: one `Bars`, or a mapping."""
    return Universe(members[universe.symbols[0]] if universe.single else members)


def _on_same_steps(universe: Universe, members: dict[str, Bars]) -> Universe:
    other = like(universe, members)
    vars(other)["time"] = universe.time
    return other
