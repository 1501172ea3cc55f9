"""Several symbols on one timeline."""

from collections.abc import Callable, ItemsView, Iterator, Mapping, ValuesView
from functools import cached_property
from typing import TYPE_CHECKING, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from forestep.errors import ForestepError, unknown
from forestep.trading.data.bars import Bars, Floats, Times

_FIELDS = ("open", "high", "low", "close", "volume")


class UnknownSymbol(ForestepError, KeyError):
    """A symbol that the bars do not hold."""

    def __str__(self) -> str:
        return str(self.args[0])


def _members(bars: Mapping[str, Bars]) -> dict[str, Bars]:
    if not isinstance(bars, Mapping) or not all(
        isinstance(symbol, str) and isinstance(one, Bars) for symbol, one in bars.items()
    ):
        raise ForestepError(
            f"Expected Bars or a mapping of symbol to Bars, not {type(bars).__name__}. "
            "read_bars makes them from a file or a frame."
        )
    return {name: one if one.symbol == name else one.renamed(name) for name, one in bars.items()}


class Universe(Mapping[str, Bars]):
    """A mapping of symbol to `Bars`. Its time steps are all times at which some symbol has a bar."""

    def __init__(self, bars: Bars | Mapping[str, Bars]) -> None:
        self.single: bool = isinstance(bars, Bars) or (isinstance(bars, Universe) and bars.single)
        """Whether it was made from one `Bars` and not from a mapping."""
        self._bars = {bars.symbol: bars} if isinstance(bars, Bars) else _members(bars)
        if not any(map(len, self._bars.values())):
            raise ForestepError("There are no bars.")
        if isinstance(bars, Bars):
            vars(self)["time"] = bars.time
        self.symbols = tuple(self._bars)

    def __getitem__(self, symbol: str) -> Bars:
        if symbol not in self._bars:
            raise UnknownSymbol(unknown("symbol", symbol, self.symbols))
        return self._bars[symbol]

    def __contains__(self, symbol: object) -> bool:
        return symbol in self._bars

    def __iter__(self) -> Iterator[str]:
        return iter(self._bars)

    def __len__(self) -> int:
        return len(self._bars)

    # The inherited views go through `__getitem__` for each symbol.
    def items(self) -> ItemsView[str, Bars]:
        return self._bars.items()

    def values(self) -> ValuesView[Bars]:
        return self._bars.values()

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> object:
            hint = (
                f": there are several symbols, so use bars[symbol].{name} or bars.matrix({name!r})"
            )
            raise AttributeError(f"A Universe has no {name}{hint if name in _FIELDS else ''}")

    @cached_property
    def time(self) -> Times:
        """The time steps."""
        calendars = [bars.time.view(np.int64) for bars in self._bars.values()]
        longest = max(calendars, key=len)
        others = [
            ticks
            for ticks in calendars
            if ticks is not longest and not np.array_equal(ticks, longest)
        ]
        merged = np.unique(np.concatenate([longest, *others])) if others else longest
        merged.flags.writeable = False
        return merged.view("datetime64[us]")

    @cached_property
    def local_time(self) -> Times:
        """The time steps on the sources' own clocks; where those differ, the first symbol's."""
        if not any(bars.zoned for bars in self._bars.values()):
            return self.time
        local = self.time.copy()
        for bars in reversed(self._bars.values()):
            local[np.searchsorted(self.time, bars.time)] = bars.local_time
        local.flags.writeable = False
        return local

    def bar_indices(self, symbol: str) -> NDArray[np.intp]:
        """For each time step, the symbol's latest bar, or -1 before its first."""
        latest = np.full(len(self.time), -1, dtype=np.intp)
        ticks = self[symbol].time.view(np.int64)
        latest[np.searchsorted(self.time.view(np.int64), ticks)] = np.arange(len(ticks))
        return np.maximum.accumulate(latest)

    def matrix(self, values: str | Callable[[Bars], ArrayLike] = "close") -> Floats:
        """A row per time step and a column per symbol, of a field or of a function of its bars.

        A symbol without a bar at a step keeps its last value, and is NaN before its first bar.
        """
        if isinstance(values, str) and values not in _FIELDS:
            raise ForestepError(unknown("field", values, _FIELDS))
        columns = np.empty((len(self), len(self.time)))
        for column, (symbol, bars) in zip(columns, self._bars.items(), strict=True):
            if not len(bars):
                column[:] = np.nan
                continue
            own = getattr(bars, values) if isinstance(values, str) else values(bars)
            own = bars.per_bar(own, "The function given to matrix")
            aligned = len(bars) == len(column)
            column[:] = own if aligned else np.append(own, np.nan)[self.bar_indices(symbol)]
        return columns.T

    def head(self, steps: int) -> Self:
        """The bars of the first `steps` time steps. A symbol that starts later has none."""
        if steps >= len(self.time):
            return self
        cut = self.time[steps]
        members = {
            symbol: bars[: steps if len(bars) == len(self.time) else bars.time.searchsorted(cut)]
            for symbol, bars in self._bars.items()
        }
        return self.with_bars(members, self.time[:steps])

    def with_bars(self, members: dict[str, Bars], time: Times | None = None) -> Self:
        """The same symbols with other bars, whose time steps the caller may know."""
        other = object.__new__(type(self))
        other.single, other.symbols, other._bars = self.single, self.symbols, members
        if time is not None:
            vars(other)["time"] = time
        return other

    def check_comparable(self) -> None:
        """Refuse a mix of clocks or of bar lengths, either of which would show a bar too early."""
        if len(self) == 1:
            return
        clocks = {bars.zoned: symbol for symbol, bars in self._bars.items()}
        if len(clocks) > 1:
            raise ForestepError(
                f"The times of {clocks[True]} have a time zone and those of {clocks[False]} have "
                "none, so their order is unknown. Read them all with a time zone (--timezone)."
            )
        judged = [bars for bars in self._bars.values() if len(bars) > 20]
        if not judged or all(len(bars) == len(self.time) for bars in judged):
            return
        fine, coarse = (pick(judged, key=lambda bars: bars.interval) for pick in (min, max))
        # One stray short step does not make a symbol's bars short.
        usual = np.sort(np.diff(fine.time))[len(fine) // 4]
        if coarse.interval >= 4 * usual:
            raise ForestepError(
                f"{coarse.symbol} has bars of {coarse.interval.item()} and {fine.symbol} of "
                f"{usual.item()}, so the long ones would be seen before they close. Resample "
                f"{fine.symbol} first (--resample)."
            )

    def __repr__(self) -> str:
        return f"<Universe: {len(self):,} symbols, {len(self.time):,} time steps>"
