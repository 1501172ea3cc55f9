"""What a strategy made of some bars, in a form that two runs can be compared by."""

import dataclasses
import math
import numbers
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from forestep.trading.data.universe import Universe
from forestep.trading.execution.engine import Session
from forestep.trading.execution.market import Market
from forestep.trading.execution.settings import Settings
from forestep.trading.guard.altered_bars import rows_before
from forestep.trading.strategy.base import Strategy
from forestep.trading.strategy.context import Context
from forestep.trading.strategy.rules import SIGNALS
from forestep.trading.strategy.signals import Decisions, decide

Key = tuple[str, str | None]
"""An array's name, and the symbol whose bars its rows are, or None for time steps."""
ORDERS: Key = ("orders", None)
_ORDER_CALLS = ("submit", "modify", "cancel", "close_position", "set_exits", "set_target")
# Wide enough for single precision. An invented future moves a leak by far more.
_TOLERANCE = 1e-5


class Difference(NamedTuple):
    """The rows of one array in which a second run departs from the first."""

    key: Key
    rows: NDArray[np.intp]
    values: tuple[Any, Any]
    """Both runs' values in the first of those rows."""
    blank: bool
    """Whether the second run left the array empty, as code does that wants more bars."""


def _read_at_entries(name: str) -> bool:
    return name not in (*SIGNALS, "weights", "orders") and not name.startswith("track ")


def _active(values: NDArray[Any]) -> NDArray[np.bool_]:
    return values if values.dtype == bool else np.abs(values) > 0


def _unequal(ours: NDArray[Any], theirs: NDArray[Any], tolerance: float) -> NDArray[np.bool_]:
    if ours.dtype == bool:
        return np.asarray(ours != theirs)
    sizes = np.abs(ours[np.isfinite(ours) & (ours != 0)])
    typical = np.median(sizes) if sizes.size else 0.0
    close = np.isclose(theirs, ours, tolerance, tolerance * typical + 1e-12, equal_nan=True)
    return np.asarray(~close)


@dataclass
class Evidence:
    """The arrays of one run, and the attributes that its strategy was left with."""

    universe: Universe
    arrays: dict[Key, Any]
    state: Mapping[str, Any]

    @classmethod
    def of(cls, strategy: Strategy, universe: Universe, decisions: Decisions) -> "Evidence":
        return cls(universe, decisions.arrays(), vars(strategy))

    def deciding_keys(self) -> list[Key]:
        """The arrays that say when to trade; sizes and levels count only where these fire."""
        return [key for key in self.arrays if not _read_at_entries(key[0])]

    def _span(self, symbol: str | None, first: int, last: int) -> slice:
        universe = self.universe
        return slice(rows_before(universe, symbol, first), rows_before(universe, symbol, last))

    def firings(self, key: Key, first: int, last: int) -> NDArray[np.intp]:
        """The steps from `first` to before `last` at which an array takes a new value that is set."""
        universe, symbol = self.universe, key[1]
        span = self._span(symbol, first, last)
        values = self.arrays[key][span]
        fires = _active(values).copy()
        fires[1:] &= values[1:] != values[:-1]
        rows: NDArray[np.intp] = (
            span.start + np.nonzero(fires.any(axis=1) if fires.ndim > 1 else fires)[0]
        )
        if symbol is None or len(universe[symbol]) == len(universe.time):
            return rows
        return np.searchsorted(universe.time, universe[symbol].time[rows])

    def differences(
        self, other: "Evidence", first: int, cut: int, tolerance: float = _TOLERANCE
    ) -> Iterator[Difference]:
        """Where the other run departs from this one, in the steps from `first` to before `cut`."""
        spans: dict[str | None, slice] = {}
        for key in self.arrays | other.arrays:
            name, symbol = key
            ours, theirs = self.arrays.get(key), other.arrays.get(key)
            if type(ours) is type(theirs) in (float, int) and ours == theirs:
                continue
            if symbol not in spans:
                spans[symbol] = self._span(symbol, first, cut)
            span = spans[symbol]
            ours, theirs = _rows(ours, name, span), _rows(theirs, name, span)
            if ours.tobytes() == theirs.tobytes():
                continue
            unequal = _unequal(ours, theirs, tolerance)
            if _read_at_entries(name):
                entries = (self.arrays.get((side, symbol)) for side in ("enter", "enter_short"))
                unequal &= np.logical_or(*(_rows(entry, "enter", span) for entry in entries))
            if unequal.any():
                places = unequal.nonzero()
                cell = tuple(axis[0] for axis in places)
                rows = span.start + np.unique(places[0])
                blank = not _active(theirs).any()
                yield Difference(key, rows, (ours[cell].item(), theirs[cell].item()), blank)


def _rows(value: Any, name: str, span: slice) -> NDArray[Any]:
    if isinstance(value, np.ndarray) and value.ndim:
        return value[span]
    absent = False if name in SIGNALS else np.nan
    return np.full(span.stop - span.start, absent if value is None else float(value))


def observe_arrays(strategy: Strategy, universe: Universe) -> Evidence:
    """Run a copy of the strategy's array code."""
    twin = strategy.clone()
    return Evidence.of(twin, universe, decide(twin, universe))


class _OrderLog:
    """Stands between the contexts and their run, and sums up each step's calls in a row."""

    def __init__(self, session: Session) -> None:
        universe, self._run = session.market.universe, session.run
        self.context = Context.of(session.run, universe, session.tags, desk=self)
        self.rows = np.zeros((len(universe.time), 2))
        self.calls = 0

    def __getattr__(self, name: str) -> Callable[..., Any]:
        call: Callable[..., Any] = getattr(self._run, name)
        if name not in _ORDER_CALLS:
            return call

        def logged(*arguments: Any) -> Any:
            amounts = [float(a) for a in _flatten(arguments) if isinstance(a, numbers.Real)]
            # Each place has a weight of its own, so that no two changes are likely to cancel.
            mixed = sum(math.asinh(a) * math.cos(place) for place, a in enumerate(amounts))
            self.rows[self.context.index] += (1 + _ORDER_CALLS.index(name), mixed)
            self.calls += 1
            return call(*arguments)

        return logged


def _flatten(values: tuple[Any, ...]) -> Iterator[Any]:
    for value in values:
        inner = tuple(value.values()) if isinstance(value, dict) else value
        yield from _flatten(inner) if isinstance(inner, tuple) else (inner,)


def observe_orders(
    strategy: Strategy, universe: Universe, settings: Settings, steps: int, least_calls: int = 0
) -> Evidence:
    """Run a copy of the strategy up to `steps`, and on until it has made `least_calls` to trade."""
    market = Market(universe, dataclasses.replace(settings, deposits={}, end=None))
    twin = strategy.clone()
    session = Session(twin, market, decide(twin, universe))
    if session.context:
        session.context.release()
    log = _OrderLog(session)
    context = session.context = log.context
    try:
        going = session.advance(steps - market.first_step)
        while going and log.calls < least_calls:
            going = session.advance(256)
        return Evidence(universe, {ORDERS: log.rows[: context.index + 1]}, {})
    finally:
        context.release()
