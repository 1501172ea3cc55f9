"""What a strategy made of some bars, in a form that two runs can be compared by."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from forestep.trading.data.universe import Universe
from forestep.trading.execution.engine import Session
from forestep.trading.execution.market import Market
from forestep.trading.guard.altered_bars import rows_before
from forestep.trading.results.records import Records
from forestep.trading.strategy.base import Strategy
from forestep.trading.strategy.isolation import isolated
from forestep.trading.strategy.rules import SIGNALS, WHILE_HELD
from forestep.trading.strategy.signals import decide

Key = tuple[str, str | None]
"""An array's name, and the symbol whose bars its rows are, or None for time steps."""
ORDERS: Key = ("orders", None)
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
    return name not in (*SIGNALS, *WHILE_HELD, "weights", "orders") and not name.startswith(
        "track "
    )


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

    def deciding_keys(self) -> list[Key]:
        """The arrays that say when to trade; sizes and levels count only where these fire."""
        return [key for key in self.arrays if not _read_at_entries(key[0])]

    def sides(self) -> "Evidence":
        """The same without the sizes of the trades, which follow from all that the account did."""
        if ORDERS not in self.arrays:
            return self
        return Evidence(self.universe, {ORDERS: np.sign(self.arrays[ORDERS][:, 0])}, {})

    def entries(self, symbol: str) -> NDArray[np.intp] | None:
        """The bars at which `rules` place a limit or stop entry, if they place any."""
        if ("limit", symbol) not in self.arrays and ("stop", symbol) not in self.arrays:
            return None
        sides = (self.arrays.get((side, symbol), False) for side in ("enter", "enter_short"))
        return np.flatnonzero(np.logical_or(*sides))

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
        return universe.steps_of(symbol)[rows]

    def differences(
        self, other: "Evidence", first: int, cut: int, tolerance: float = _TOLERANCE
    ) -> Iterator[Difference]:
        """Where the other run departs from this one, in the steps from `first` to before `cut`."""
        spans: dict[str | None, slice] = {}
        for key in self.arrays | other.arrays:
            name, symbol = key
            ours, theirs = self.arrays.get(key), other.arrays.get(key)
            if np.ndarray not in (type(ours), type(theirs)) and ours == theirs:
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


def observe_arrays(blueprint: Strategy, shown: Universe) -> Evidence:
    """Run the array code of a copy of the strategy."""
    twin = blueprint.clone()
    with isolated(twin):
        decisions = decide(twin, shown)
    return Evidence(shown, decisions.arrays(), vars(twin))


def replay(blueprint: Strategy, market: Market, shown: Universe, steps: int) -> NDArray[np.void]:
    """The fills of a copy of the strategy that is `shown` other bars than the market trades.

    It decides at the first `steps` time steps, and the orders of the last get their bar.
    """
    twin, disguised = blueprint.clone(), object.__new__(Market)
    vars(disguised).update(vars(market), universe=shown)
    with isolated(twin):
        session = Session(twin, disguised, decide(twin, shown))
        try:
            session.advance(steps - market.first_step)
            session.run.advance(len(market.time), None, None, None)
        finally:
            if session.context:
                session.context.release()
    return Records.of(session.run).fills


def fill_evidence(universe: Universe, fills: NDArray[np.void]) -> Evidence:
    """The fills, summed up in the row of the last step that could have ordered them."""
    rows, steps = np.maximum(fills["step"] - 1, 0), len(universe.time)
    # Each symbol has a weight of its own, so that no two changes are likely to cancel.
    traded = fills["qty"] * (2 + np.cos(fills["symbol"]))
    sums = [np.bincount(rows, values, steps) for values in (traded, traded * fills["price"])]
    return Evidence(universe, {ORDERS: np.column_stack(sums)}, {})
