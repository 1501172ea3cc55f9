"""The price bars of one symbol."""

from collections.abc import Callable, Iterable
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from forestep.errors import ForestepError
from forestep.indicators.read_only import frozen_owner
from forestep.time import stamp_text, utc_and_local
from forestep.trading.data.flaws import Flaw, Flaws
from forestep.trading.data.resampling import Groups

Floats = NDArray[np.float64]
Times = NDArray[np.datetime64]
TIME_UNIT = np.dtype("datetime64[us]")
_PRICES = ("open", "high", "low", "close")
_OPTIONAL = ("spread", "dividend", "split")
_ARRAYS = ("time", "local_time", *_PRICES, "volume", *_OPTIONAL)


def _frozen(name: str, values: ArrayLike, dtype: np.dtype[Any]) -> NDArray[Any]:
    """A contiguous array that nobody can change: shared if it already is one, or else a copy."""
    try:
        given = np.asarray(values)
        if dtype == TIME_UNIT and given.dtype.kind in "iufb" and given.size:
            raise ValueError("plain numbers have no unit")
        array = given.astype(dtype, order="C", copy=frozen_owner(given) is None)
    except (TypeError, ValueError) as error:
        kind = "date-times" if dtype == TIME_UNIT else "numbers"
        raise ForestepError(f"Bars: {name} must hold {kind} ({error}).") from None
    if array.ndim != 1:
        raise ForestepError(f"Bars: {name} must be one-dimensional, not of shape {array.shape}.")
    array.flags.writeable = False
    return array


def one_each(values: ArrayLike, count: int, name: str) -> Floats:
    """`values` as contiguous floats, checked to hold `count` of them."""
    try:
        array = np.asarray(values, dtype=float, order="C")
    except (TypeError, ValueError) as error:
        raise ForestepError(f"{name} must give numbers ({error}).") from None
    if array.shape != (count,):
        raise ForestepError(
            f"{name} must give one value for each of the {count:,} bars, not shape {array.shape}."
        )
    return array


class Bars:
    """One symbol's bars as read-only arrays, oldest first. `bars[a:b]` shares their memory.

    A bar is stamped with its open time. Where the source gave an offset or a zone, `time` is UTC
    and `local_time` is the source's own clock; otherwise they are the same.
    `spread` is in price units. `dividend` is cash per share and `split` new shares per old one,
    both on the ex-date's bar; they count only when the prices are not `adjusted` for them.
    `notes` say how the source was understood.
    """

    time: Times
    local_time: Times
    open: Floats
    high: Floats
    low: Floats
    close: Floats
    volume: Floats
    spread: Floats | None
    dividend: Floats | None
    split: Floats | None

    def __init__(
        self,
        *,
        time: ArrayLike,
        open: ArrayLike,
        high: ArrayLike,
        low: ArrayLike,
        close: ArrayLike,
        volume: ArrayLike | None = None,
        symbol: str = "asset",
        local_time: ArrayLike | None = None,
        spread: ArrayLike | None = None,
        dividend: ArrayLike | None = None,
        split: ArrayLike | None = None,
        adjusted: bool = False,
        notes: Iterable[str] = (),
    ) -> None:
        if local_time is None:
            time, local_time = utc_and_local(time)
        self.symbol = symbol
        self.adjusted = adjusted
        self.notes = tuple(notes)
        self.zoned = local_time is not None
        self.time = _frozen("time", time, TIME_UNIT)
        self.local_time = (
            self.time if local_time is None else _frozen("local_time", local_time, TIME_UNIT)
        )
        self._source_time = self.time
        volume = np.zeros(len(self.time)) if volume is None else volume
        given = (open, high, low, close, volume, spread, dividend, split)
        for name, values in zip((*_PRICES, "volume", *_OPTIONAL), given, strict=True):
            absent = values is None and name in _OPTIONAL
            setattr(self, name, None if absent else _frozen(name, values, np.dtype(float)))  # type: ignore[arg-type]
        self._note_narrow_ranges(self._check())

    def arrays(self) -> dict[str, NDArray[Any]]:
        """Every array that the bars have, by name."""
        state = vars(self)
        return {name: state[name] for name in _ARRAYS if state[name] is not None}

    def _refuse(self, wrong: NDArray[np.bool_], problem: str) -> None:
        if np.count_nonzero(wrong):
            bar = int(wrong.argmax())
            stamp = stamp_text(self.time[bar])
            raise ForestepError(f"Bars of {self.symbol}: {problem} at bar {bar} ({stamp}).")

    def _check(self) -> Flaws:
        """Refuse what no backtest can run on. Returns the flaws that are left."""
        arrays, count = self.arrays(), len(self)
        if not count:
            raise ForestepError(f"Bars of {self.symbol}: there are none.")
        for name, array in arrays.items():
            if len(array) != count:
                raise ForestepError(f"Bars: {name} has {len(array)} values, time has {count}.")
        flaws = Flaws(self.time, [arrays[name] for name in _PRICES])
        finite = Flaw.NO_TIME | Flaw.ODD_PRICE not in flaws
        for name, array in arrays.items():
            if not (finite and (name in _PRICES or array is self.time)):
                self._refuse(~np.isfinite(array), f"{name} is missing or infinite")
            if name in ("volume", "spread", "dividend"):
                self._refuse(array < 0, f"{name} is negative")
        if self.split is not None:
            self._refuse(self.split <= 0, "split must be above 0 (1 means none)")
        if Flaw.UNORDERED | Flaw.INVERTED in flaws:
            self._refuse(flaws.where(Flaw.UNORDERED), "time does not increase")
            self._refuse(flaws.where(Flaw.INVERTED), "high is below low")
        return flaws

    def _note_narrow_ranges(self, flaws: Flaws) -> None:
        self._narrow_ranges = flaws.count(Flaw.OPEN_OUTSIDE | Flaw.CLOSE_OUTSIDE)
        note = f"{self._narrow_ranges:,} bar(s) open or close outside their range, which orders take to hold both."
        if self._narrow_ranges and note not in self.notes:
            self.notes += (note,)

    def traded_range(self) -> tuple[Floats, Floats]:
        """Low and high, widened where the source's leave out the open or the close."""
        if not self._narrow_ranges:
            return self.low, self.high
        ends = (self.open, self.close)
        return np.minimum.reduce((self.low, *ends)), np.maximum.reduce((self.high, *ends))

    @cached_property
    def interval(self) -> np.timedelta64:
        """The length of a bar: the shortest step between two. A slice keeps its source's."""
        if len(self._source_time) < 2:
            return np.timedelta64(0, "us")
        return np.timedelta64(int(np.diff(self._source_time.view(np.int64)).min()), "us")

    def per_bar(self, values: ArrayLike, name: str) -> Floats:
        """`values` as floats, checked to hold one for each bar."""
        return one_each(values, len(self), name)

    def renamed(self, symbol: str) -> Self:
        """The same bars under another name."""
        return self.replaced({"symbol": symbol})

    def replaced(self, changes: dict[str, Any]) -> Self:
        """A copy with other attributes, which are not checked."""
        twin = object.__new__(type(self))
        twin.__dict__ = vars(self) | changes
        return twin

    def resample(self, period: str) -> "Bars":
        """Longer bars, by the source's own clock: "15m", "4h", "1d", "1w", "1mo", "1q" or "1y".

        Inside a strategy use `timeframe`, which hides each of them until it has closed.
        """
        return self._merge(Groups.of(self.time, self.local_time, period))

    def timeframe(self, period: str, compute: Callable[["Bars"], ArrayLike]) -> Floats:
        """For each bar, what `compute` gave for the last longer bar that had closed by its close.

        `bars.timeframe("1d", lambda days: ta.sma(days.close, 20))`
        """
        groups = Groups.of(self.time, self.local_time, period)
        longer = self._merge(groups)
        values = longer.per_bar(compute(longer), "The function given to timeframe")
        return np.append(values, np.nan)[groups.latest_closed(self.local_time, self.interval)]

    def _merge(self, groups: Groups) -> "Bars":
        if len(self) and 1.2 * (groups.end[0] - groups.start[0]) < self.interval:
            raise ForestepError(f"Bars of {self.interval.item()} cannot make shorter ones.")
        arrays = self.arrays()
        arrays["low"], arrays["high"] = self.traded_range()
        if self.split is not None and not self.adjusted:
            # A longer bar that holds a split is all in the shares of its end.
            shares = np.cumprod(self.split)
            scale = shares / np.repeat(shares[groups.last], groups.last - groups.first + 1)
            arrays |= {
                name: arrays[name] * scale for name in (*_PRICES, "dividend") if name in arrays
            }
            arrays["volume"] = self.volume / scale
        merged = groups.merge(arrays)
        if not self.zoned:
            del merged["local_time"]
        return Bars(**merged, symbol=self.symbol, adjusted=self.adjusted, notes=self.notes)

    def __len__(self) -> int:
        return len(self.time)

    def __getitem__(self, span: slice) -> Self:
        if not isinstance(span, slice) or span.step not in (None, 1):
            raise ForestepError(
                "Bars take a slice such as bars[100:200]; for one value, bars.close[i]."
            )
        arrays = {name: array[span] for name, array in self.arrays().items()}
        if not self.zoned:
            arrays["local_time"] = arrays["time"]
        return self.replaced(arrays)

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        for array in self.arrays().values():
            array.flags.writeable = False

    def __repr__(self) -> str:
        span = map(stamp_text, self.local_time[[0, -1]] if len(self) else ())
        return f"<Bars {self.symbol}: {len(self):,} bars, {' to '.join(span)}>"
