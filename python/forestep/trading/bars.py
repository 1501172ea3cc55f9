"""The price bars of one symbol."""

import copy
from collections.abc import Iterable
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from forestep.errors import ForestepError

Floats = NDArray[np.float64]
Times = NDArray[np.datetime64]
TIME_UNIT = np.dtype("datetime64[us]")
_PRICES = ("open", "high", "low", "close")
_OPTIONAL = ("spread", "dividend", "split")


def _frozen(name: str, values: ArrayLike, dtype: np.dtype[Any]) -> NDArray[Any]:
    """A contiguous array that nobody can change: shared if it already is one, or else a copy."""
    try:
        given = np.asarray(values)
        if dtype == TIME_UNIT and given.dtype.kind in "iufb" and given.size:
            raise ValueError("plain numbers have no unit")
        array = given.astype(dtype, order="C", copy=given.flags.writeable)
    except (TypeError, ValueError) as error:
        kind = "date-times" if dtype == TIME_UNIT else "numbers"
        raise ForestepError(f"Bars: {name} must hold {kind} ({error}).") from None
    if array.ndim != 1:
        raise ForestepError(f"Bars: {name} must be one-dimensional, not of shape {array.shape}.")
    array.flags.writeable = False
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
        self.symbol = symbol
        self.adjusted = adjusted
        self.notes = tuple(notes)
        self.time = _frozen("time", time, TIME_UNIT)
        self.local_time = (
            self.time if local_time is None else _frozen("local_time", local_time, TIME_UNIT)
        )
        volume = np.zeros(len(self.time)) if volume is None else volume
        given = (open, high, low, close, volume, spread, dividend, split)
        for name, values in zip((*_PRICES, "volume", *_OPTIONAL), given, strict=True):
            absent = values is None and name in _OPTIONAL
            setattr(self, name, None if absent else _frozen(name, values, np.dtype(float)))  # type: ignore[arg-type]
        self._check()
        self._widen_ranges()

    def arrays(self) -> dict[str, NDArray[Any]]:
        """Every array that the bars have, by name."""
        return {name: value for name, value in vars(self).items() if isinstance(value, np.ndarray)}

    def _require(self, sound: NDArray[np.bool_], problem: str, shift: int = 0) -> None:
        if not sound.all():
            bar = int(sound.argmin()) + shift
            stamp = np.datetime_as_string(self.time[bar], unit="auto")
            raise ForestepError(f"Bars of {self.symbol}: {problem} at bar {bar} ({stamp}).")

    def _check(self) -> None:
        if not len(self):
            raise ForestepError(f"Bars of {self.symbol}: there are none.")
        for name, array in self.arrays().items():
            if len(array) != len(self):
                raise ForestepError(f"Bars: {name} has {len(array)} values, time has {len(self)}.")
            self._require(np.isfinite(array), f"{name} is missing or infinite")
            if name in ("volume", "spread", "dividend"):
                self._require(array >= 0, f"{name} is negative")
        if self.split is not None:
            self._require(self.split > 0, "split must be above 0 (1 means none)")
        ticks = self.time.view(np.int64)
        self._require(ticks[1:] > ticks[:-1], "time does not increase", shift=1)
        self._require(self.high >= self.low, "high is below low")

    def _widen_ranges(self) -> None:
        """The open and the close were traded, so a range that leaves them out is too narrow."""
        outside = (self.open > self.high) | (self.close > self.high)
        outside |= (self.open < self.low) | (self.close < self.low)
        if count := np.count_nonzero(outside):
            self.high = np.maximum(self.high, np.maximum(self.open, self.close))
            self.low = np.minimum(self.low, np.minimum(self.open, self.close))
            self.high.flags.writeable = self.low.flags.writeable = False
            self.notes += (f"Widened the range of {count:,} bar(s) to hold the open and close.",)

    def __len__(self) -> int:
        return len(self.time)

    def __getitem__(self, span: slice) -> Self:
        if not isinstance(span, slice) or span.step not in (None, 1):
            raise ForestepError(
                "Bars take a slice such as bars[100:200]; for one value, bars.close[i]."
            )
        part = copy.copy(self)
        vars(part).update({name: array[span] for name, array in self.arrays().items()})
        return part

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        for array in self.arrays().values():
            array.flags.writeable = False

    def __repr__(self) -> str:
        span = np.datetime_as_string(self.local_time[[0, -1]], unit="auto") if len(self) else ()
        return f"<Bars {self.symbol}: {len(self):,} bars, {' to '.join(span)}>"
