"""Several symbols on one timeline."""

from collections.abc import Callable, Collection, ItemsView, Iterator, Mapping, ValuesView
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from forestep.errors import ForestepError, unknown
from forestep.time import to_local
from forestep.trading.data.arrays import sealed
from forestep.trading.data.bars import Bars, Floats, Times
from forestep.trading.data.steps import Steps, ended_for_good, merge_steps, places_in
from forestep.trading.data.timing.schedules import scheduled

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
    members = {name: one if one.symbol == name else one.renamed(name) for name, one in bars.items()}
    for name, one in members.items():
        if len(one) == 1 and one.end[0] - one.start[0] == np.timedelta64(1, "us"):
            # A lone bar shows no length, so it takes that of the others.
            length = max(members.values(), key=len).interval
            members[name] = one.replaced({"end": sealed(np.maximum(one.end, one.start + length))})
    return members


class Universe(Mapping[str, Bars]):
    """A mapping of symbol to `Bars`, with a time step for each moment at which some bar ends.

    A symbol whose bars stop before the others' counts as delisted, unless it is among `ongoing`,
    the symbols for which more bars may still come.
    """

    single: bool
    """Whether it was made from one `Bars` and not from a mapping."""
    ongoing: frozenset[str] = frozenset()
    joined: tuple[Any, Any] = (None, None)
    """The `data` and the `members` that its bars already have as columns."""

    def __init__(self, bars: Bars | Mapping[str, Bars], ongoing: Collection[str] = ()) -> None:
        if isinstance(bars, Bars):
            self.single, self._bars = True, {bars.symbol: bars}
            self.time, self.staggered, self.delistings = bars.time, False, {}
        elif isinstance(bars, Universe) and not ongoing:
            vars(self).update(vars(bars))
            return
        else:
            self.single, self._bars = isinstance(bars, Universe) and bars.single, _members(bars)
        if not any(map(len, self._bars.values())):
            raise ForestepError("There are no bars.")
        self.symbols = tuple(self._bars)
        if ongoing:
            self.ongoing = frozenset(ongoing)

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
    def _steps(self) -> Steps:
        clocks = {bars.zoned: symbol for symbol, bars in self._bars.items()}
        if len(clocks) > 1:
            raise ForestepError(
                f"The times of {clocks[True]} have a time zone and those of {clocks[False]} have "
                "none, so their order is unknown. Read them all with a time zone (--timezone)."
            )
        return merge_steps(self._bars.values())

    @cached_property
    def time(self) -> Times:
        """The stamp of each time step: that of its bars, or else the end of the step before."""
        return self._steps.time

    @property
    def end(self) -> Times:
        """When each step's bars end, which is when the strategy decides."""
        return self._steps.end

    @cached_property
    def staggered(self) -> bool:
        """Whether some bar is still open while another symbol's ends."""
        return self._steps.staggered

    @property
    def timezone(self) -> str | None:
        """The zone of the one clock that a run's outputs use: the first symbol's."""
        first = self._bars[self.symbols[0]]
        return (first.timezone or "UTC") if first.zoned else None

    def on_clock(self, time: Times) -> Times:
        """Times like those of `time`, as that clock shows them."""
        first = self._bars[self.symbols[0]]
        if not first.zoned or first.timezone or not len(first):
            return to_local(time, self.timezone)
        latest = np.maximum(first.time.searchsorted(time, "right") - 1, 0)
        return np.asarray(time + (first.local_time - first.time)[latest])

    @cached_property
    def local_time(self) -> Times:
        """`time` on that clock."""
        first, time = self._bars[self.symbols[0]], self.time
        if not first.zoned:
            return time
        return first.local_time if time is first.time else sealed(self.on_clock(time))

    def local_stamps(self, symbol: str) -> Times:
        """The stamps of a symbol's bars on that clock."""
        bars = self[symbol]
        if not bars.zoned or symbol == self.symbols[0] or bars.timezone == self.timezone:
            return bars.local_time
        known: dict[str, Times] = vars(self).setdefault("_local_stamps", {})
        if symbol not in known:
            known[symbol] = self.on_clock(bars.time)
        return known[symbol]

    @cached_property
    def delistings(self) -> dict[str, int]:
        """For each symbol whose bars end for good, the first step after its last bar."""
        open_to_doubt = {s: bars for s, bars in self._bars.items() if s not in self.ongoing}
        ended = ended_for_good(open_to_doubt, self._steps)
        return {s: int(self.end.searchsorted(self._bars[s].end[-1], "right")) for s in ended}

    def steps_of(self, symbol: str) -> NDArray[np.intp]:
        """For each of a symbol's bars, the time step at which it ends."""
        places = places_in(self.end, self[symbol].end)
        return np.arange(places.start, places.stop) if isinstance(places, slice) else places

    def rows_before(self, symbol: str, step: int) -> int:
        """How many of a symbol's bars end in the first `step` time steps."""
        bars, steps = self[symbol], len(self.time)
        if len(bars) == steps or step >= steps:
            return min(step, len(bars))
        return int(bars.end.searchsorted(self.end[step]))

    def bar_indices(self, symbol: str) -> NDArray[np.intp]:
        """For each time step, the symbol's latest bar, or -1 before its first."""
        latest = np.full(len(self.end), -1, dtype=np.intp)
        latest[places_in(self.end, self[symbol].end)] = np.arange(len(self[symbol]))
        return np.maximum.accumulate(latest)

    def matrix(self, values: str | Callable[[Bars], ArrayLike] = "close") -> Floats:
        """A row per time step and a column per symbol, of a column or of a function of the bars.

        A symbol without a bar at a step keeps its last value. It is NaN before its first bar, once
        it is delisted, and throughout if it alone lacks the column.
        """
        if isinstance(values, str) and not any(values in bars for bars in self._bars.values()):
            self._bars[self.symbols[0]].values(values)
        end, delistings = self.end, self.delistings
        columns = np.empty((len(self), len(end)))
        for column, (symbol, bars) in zip(columns, self._bars.items(), strict=True):
            if not len(bars) or (isinstance(values, str) and values not in bars):
                column[:] = np.nan
                continue
            own = bars.values(values) if isinstance(values, str) else values(bars)
            own = bars.per_bar(own, "The function given to matrix")
            if len(own) == len(column):
                column[:] = own
                continue
            if isinstance(at := places_in(end, bars.end), slice):
                column[: at.start], column[at], column[at.stop :] = np.nan, own, own[-1]
            else:
                column[: at[0]] = np.nan
                column[at[0] :] = np.repeat(own, np.diff(at, append=len(end)))
            column[delistings.get(symbol, len(end)) :] = np.nan
        return columns.T

    def schedule(self, name: str) -> NDArray[np.bool_]:
        """Whether each time step is a `"month_end"`, a `"week_start"` or the like.

        The periods are day, week, month, quarter and year; `"weekly"` is `"week_end"`, and so on.
        An end is known from the bars' session, or else from the weekdays that have traded so far.
        Where a holiday ends a period sooner than that, the next step takes its place.
        """
        local, end = self.local_time, self.end
        hours = self._bars[self.symbols[0]].session
        return scheduled(name, local, end + (local - self.time), end, hours)

    def rebalance(self, schedule: str, weights: ArrayLike) -> Floats:
        """Weights that trade only on a `schedule`, and let the holdings drift in between.

        `weights` has a row for each step, or for each scheduled step, or is one row for them all.
        """
        due = self.schedule(schedule)
        rows, matrix = np.asarray(weights, dtype=float), np.full((len(due), len(self)), np.nan)
        rows = rows[:, None] if rows.ndim == 1 and len(self) == 1 else rows
        try:
            matrix[due] = rows[due] if rows.ndim == 2 and len(rows) == len(due) else rows
        except ValueError:
            raise ForestepError(
                f"rebalance takes a column for each of the {len(self):,} symbols, and one row, "
                f"{len(due):,} or {due.sum():,}, not the shape {rows.shape}."
            ) from None
        matrix.setflags(write=False)
        return matrix

    def head(self, steps: int) -> Self:
        """The bars that end in the first `steps` time steps. A symbol that starts later has none."""
        if steps >= len(self.time):
            return self
        members = {s: bars[: self.rows_before(s, steps)] for s, bars in self._bars.items()}
        other = self._with(members)
        delistings = {symbol: step for symbol, step in self.delistings.items() if step < steps}
        head = self._steps.head(steps)
        vars(other).update(_steps=head, time=head.time, delistings=delistings)
        return other

    def with_bars(
        self, members: dict[str, Bars], time: Times | None = None, end: Times | None = None
    ) -> Self:
        """The same symbols with other bars. None counts as delisted that does not here.

        Give this universe's own `time` if their times are the same. Where their bars line up, their
        `time` and `end` save a pass over all of them.
        """
        other = self._with(members)
        if time is self.time and end is None:
            vars(other).update(_steps=self._steps, time=time, delistings=self.delistings)
            return other
        if end is None and time is not None and not self.staggered:
            end = next((bars.end for bars in members.values() if len(bars) == len(time)), None)
        if time is not None and end is not None:
            vars(other)["_steps"] = Steps(time, end, self.staggered)
        gone = [symbol for symbol in self.delistings if len(members.get(symbol, ()))]
        vars(other)["delistings"] = {
            symbol: int(other.end.searchsorted(members[symbol].end[-1], "right")) for symbol in gone
        }
        return other

    def continued(
        self, members: dict[str, Bars], steps: Steps, local_time: Times, delistings: dict[str, int]
    ) -> Self:
        """The same symbols with more bars, whose steps are known. All go on but the delisted."""
        other = self._with(members)
        other.ongoing = frozenset(members.keys() - delistings.keys())
        vars(other).update(
            _steps=steps, time=steps.time, local_time=local_time, delistings=delistings
        )
        return other

    def _with(self, members: dict[str, Bars]) -> Self:
        other = object.__new__(type(self))
        other.single, other.symbols, other._bars = self.single, self.symbols, members
        other.ongoing, other.joined = self.ongoing, self.joined
        return other

    def __repr__(self) -> str:
        return f"<Universe: {len(self):,} symbols, {len(self.time):,} time steps>"
