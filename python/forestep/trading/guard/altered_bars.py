"""Bars with the same past and another future, which honest code cannot tell apart, and their kin."""

from collections.abc import Callable
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from forestep.trading.data.bars import Bars, Floats
from forestep.trading.data.universe import Universe

Future = Literal["none", "mirror", "up", "down", "flat"]
INVENTED: tuple[Future, ...] = ("up", "down", "flat")
INVENTED_STEPS = 300
_FIELDS = ("open", "high", "low", "close", "volume")
_JITTER = 1e-6
# From 1901 to 2099 each date falls on the same weekday as 28 years before.
_CALENDAR_CYCLE = np.timedelta64(28 * 365 + 7, "D")


def rows_before(universe: Universe, symbol: str | None, step: int) -> int:
    """How many of a symbol's bars come before a time step. Without a symbol, rows are steps."""
    return min(step, len(universe.time)) if symbol is None else universe.rows_before(symbol, step)


class Probe(NamedTuple):
    """Keeps the first `cut` time steps, and follows them with nothing or with invented bars."""

    cut: int
    future: Future
    full_length: bool = False

    def apply(self, universe: Universe) -> Universe:
        if self.future == "none":
            return universe.head(self.cut)
        shown = universe if self.full_length else universe.head(self.cut + INVENTED_STEPS)
        return _each(
            shown, lambda bars: _invent(bars, rows_before(universe, bars.symbol, self.cut), self)
        )


def _each(universe: Universe, alter: Callable[[Bars], Bars]) -> Universe:
    members = {symbol: alter(bars) if len(bars) else bars for symbol, bars in universe.items()}
    return universe.with_bars(members, universe.time)


def _fields(bars: Bars) -> Floats:
    return np.array([bars.open, bars.high, bars.low, bars.close, bars.volume])


def _with(bars: Bars, fields: Floats, column: Callable[[Floats], Floats] | None = None) -> Bars:
    fields.flags.writeable = False
    changes: dict[str, Any] = dict(zip(_FIELDS, fields, strict=True))
    if column and bars.columns:
        changes["columns"] = {name: column(values) for name, values in bars.columns.items()}
    return bars.replaced(changes)


def _moves(count: int, direction: int) -> Floats:
    """Factors for prices and volume. The first gap is a fifth, and each later move is smaller."""
    opens, closes = (np.arange(2.0, 2 * count + 2) ** (0.3 * direction)).reshape(-1, 2).T
    return np.array([opens, closes, closes, closes, np.full(count, 20.0**direction)])


_USUAL_MOVES = {direction: _moves(INVENTED_STEPS, direction) for direction in (1, -1)}


def _invent(bars: Bars, kept: int, probe: Probe) -> Bars:
    """After the `kept` bars: the opposite of each move, a rally, a crash or a standstill."""
    if kept == len(bars):
        return bars
    fields, future = _fields(bars), probe.future
    ahead, last = fields[:, kept:], max(kept - 1, 0)
    close, volume = bars.close[last], bars.volume[last]
    if future == "flat":
        ahead[:4], ahead[4] = close, volume
    elif future == "mirror":
        prices = ahead[[0, 2, 1, 3]]  # The low becomes the high.
        positive = close > 0 and prices.min() > 0
        ahead[:4] = close * (close / prices) ** 2 if positive else 3 * close - 2 * prices
        ahead[4] = np.where(ahead[4] > volume, ahead[4] / 20, ahead[4] * 20)
    else:
        count, direction = len(bars) - kept, 1 if future == "up" else -1
        usual = count <= INVENTED_STEPS
        ahead *= _USUAL_MOVES[direction][:, :count] if usual else _moves(count, direction)
        ahead[1], ahead[2] = np.maximum.reduce(ahead[:4]), np.minimum.reduce(ahead[:4])
    return _with(bars, fields, lambda values: _invent_column(values, kept, future))


def _invent_column(values: Floats, kept: int, future: Future) -> Floats:
    """Only values that the column has, since it may hold categories or flags."""
    low, high, last = np.fmin.reduce(values), np.fmax.reduce(values), values[max(kept - 1, 0)]
    invented = values.copy()
    if future == "mirror":
        invented[kept:] = np.where((values[kept:] > last) | (values[kept:] == high), low, high)
    else:
        invented[kept:] = {"up": high, "down": low, "flat": last}[future]
    return invented


def mirrored_after(universe: Universe, cuts: NDArray[np.intp], length: int) -> Universe:
    """The bars with the next `length` of them moving the other way after each of many cuts."""

    def mirror(bars: Bars) -> Bars:
        aligned = len(bars) == len(universe.time)
        kept = cuts if aligned else universe.steps_of(bars.symbol).searchsorted(cuts)
        kept = kept[(kept > 0) & (kept + length <= len(bars))]
        fields, rows = _fields(bars), kept[:, None] + np.arange(length)
        close, prices = bars.close[kept - 1, None], fields[[0, 2, 1, 3]][:, rows]
        fields[:4, rows] = close * close / prices if bars.low.min() > 0 else 2 * close - prices
        return _with(bars, fields)

    return _each(universe, mirror)


def jittered(universe: Universe) -> Universe:
    """The bars moved by a millionth, which breaks the ties that rounding could otherwise decide."""
    random = np.random.default_rng(0)
    return _each(
        universe,
        lambda bars: _with(
            bars, _fields(bars) * random.uniform(1 - _JITTER, 1 + _JITTER, len(bars))
        ),
    )


def shuffled(universe: Universe) -> Universe:
    """The same times with each symbol's moves in a random order: bars that foretell nothing."""
    random = np.random.default_rng(0)

    def shuffle(bars: Bars) -> Bars:
        order = random.permutation(len(bars))
        fields, before = _fields(bars)[:, order], np.append(bars.open[0], bars.close[:-1])[order]
        if bars.low.min() > 0:
            fields[:4] *= bars.open[0] * np.cumprod(moves := fields[3] / before) / moves / before
        else:
            fields[:4] += bars.open[0] + np.cumsum(moves := fields[3] - before) - moves - before
        return _with(bars, fields, lambda values: values[order])

    return _each(universe, shuffle)


def with_column_reversed(universe: Universe, name: str) -> Universe:
    """The same bars, but one column holds its values back to front."""

    def reverse(bars: Bars) -> Bars:
        if name not in bars.columns:
            return bars
        return bars.replaced({"columns": {**bars.columns, name: bars.columns[name][::-1].copy()}})

    return _each(universe, reverse)


def redated(universe: Universe) -> Universe:
    """The same bars 28 years later: the calendar is the same, and no outside table has the dates."""

    def move(bars: Bars) -> Bars:
        times = {name: one for name, one in bars.arrays().items() if one.dtype.kind == "M"}
        return bars.replaced({name: one + _CALENDAR_CYCLE for name, one in times.items()})

    members = {symbol: move(bars) for symbol, bars in universe.items()}
    return Universe(members[universe.symbols[0]] if universe.single else members)
