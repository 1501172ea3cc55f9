"""The price bars of one symbol."""

from collections.abc import Callable, Iterable, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

from forestep.errors import ForestepError, unknown
from forestep.time import stamp_text, ticks, to_local, to_utc, utc_and_local
from forestep.trading.data.arrays import (
    TIME_UNIT,
    column,
    decoded,
    frozen,
    one_each,
    sealed,
    zeros,
    zone_of,
)
from forestep.trading.data.flaws import Flaw, Flaws
from forestep.trading.data.frames import pandas_frame, polars_frame
from forestep.trading.data.timing import resampling, sessions
from forestep.trading.data.timing.clock import SourceClock
from forestep.trading.data.timing.lengths import Spans
from forestep.trading.data.timing.sessions import TradingHours

if TYPE_CHECKING:
    import pandas as pd
    import polars as pl

Floats = NDArray[np.float64]
Times = NDArray[np.datetime64]
_PRICES = ("open", "high", "low", "close")
_OPTIONAL = ("spread", "dividend", "split", "raw_close")
FIELDS = (*_PRICES, "volume", *_OPTIONAL)
RESERVED = ("time", "local_time", "start", "end", "session_close", *FIELDS)
_ABSENT = dict.fromkeys(("session_close", *_OPTIONAL))


class Bars:
    """One symbol's bars as read-only arrays, oldest first. `bars[a:b]` shares their memory.

    Any other column of the source is there by its name, as in `bars["pe"]`.
    `notes` say how the source was understood.
    """

    time: Times
    """Each bar's stamp: its open time, or its date. It is UTC where the source has a zone."""
    local_time: Times
    """The same stamps on the source's own clock."""
    zoned: bool
    """Whether the source has a time zone or offsets."""
    session_close: Times | None
    """When each bar's trading day closes, if the bars have a `session`."""
    open: Floats
    high: Floats
    low: Floats
    close: Floats
    volume: Floats
    spread: Floats | None
    """Ask less bid, in price units."""
    dividend: Floats | None
    """Cash per share, on the ex-date's bar. It counts only if the prices are not `adjusted`."""
    split: Floats | None
    """New shares per old one, on the ex-date's bar. It counts only if they are not `adjusted`."""
    raw_close: Floats | None
    """The close as it was traded that day, where `close` is adjusted."""
    columns: Mapping[str, Floats]
    """The other columns, NaN where blank. One of `categories` holds a code for each label."""
    categories: Mapping[str, tuple[str, ...]]
    session: TradingHours | None = None
    split_in_prices = False
    """Whether these bars came from `split_adjusted`."""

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
        start: ArrayLike | None = None,
        end: ArrayLike | None = None,
        session_close: ArrayLike | None = None,
        spread: ArrayLike | None = None,
        dividend: ArrayLike | None = None,
        split: ArrayLike | None = None,
        raw_close: ArrayLike | None = None,
        columns: Mapping[str, ArrayLike] | None = None,
        interval: np.timedelta64 | None = None,
        timezone: str | None = None,
        currency: str | None = None,
        adjusted: bool = False,
        notes: Iterable[str] = (),
    ) -> None:
        """Without `end`, each bar ends one `interval` after its stamp, which the stamps show.

        `timezone` names the zone of `local_time`. Without that, a `time` with no zone is on its clock.
        """
        utc, local = utc_and_local(time) if local_time is None else (time, local_time)
        stamps = frozen("time", utc, TIME_UNIT)
        if timezone and local_time is None:
            stamps = stamps if local is not None else sealed(to_utc(stamps, timezone))
            local = to_local(stamps, timezone)
        times = {"local_time": local, "start": start, "end": end, "session_close": session_close}
        arrays = {"time": stamps} | {
            name: stamps if values is time else frozen(name, values, TIME_UNIT)
            for name, values in times.items()
            if values is not None
        }
        given = (open, high, low, close, volume, spread, dividend, split, raw_close)
        for name, values in zip(FIELDS, given, strict=True):
            if values is not None or name in _PRICES:
                arrays[name] = frozen(name, values)  # type: ignore[arg-type]
        self.symbol, self.currency, self.adjusted = symbol, currency, adjusted
        self.notes = tuple(notes)
        length = None if interval is None else int(interval // np.timedelta64(1, "us"))
        self._adopt(arrays, None, length, timezone or zone_of(time))
        if columns:
            vars(self).update(self._more_columns(columns))

    @classmethod
    def from_checked(
        cls, arrays: dict[str, NDArray[Any]], flaws: Flaws, length: int | None, timezone: str | None
    ) -> Self:
        """Bars of a reader's own arrays, which it has checked and found these harmless flaws in."""
        bars = object.__new__(cls)
        bars.symbol, bars.currency, bars.adjusted, bars.notes = "asset", None, False, ()
        for array in arrays.values():
            sealed(array)
        bars._adopt(arrays, flaws, length, timezone)
        return bars

    def _adopt(
        self,
        arrays: dict[str, NDArray[Any]],
        flaws: Flaws | None,
        length: int | None,
        timezone: str | None,
    ) -> None:
        time = arrays["time"]
        self.__dict__ = {**vars(self), **_ABSENT, "local_time": time, "volume": zeros(len(time))}
        vars(self).update(arrays, zoned="local_time" in arrays, columns={}, categories={})
        if "end" in arrays:
            vars(self).setdefault("start", time)
        self._note_narrow_ranges(flaws or self._check(arrays))
        self._clock = SourceClock(time, self.local_time, length, timezone)
        self._source_rows = range(len(time))

    # A backtest of one symbol needs neither of these two, so they wait until they are asked for.
    @cached_property
    def start(self) -> Times:
        """When each bar opens, on the clock of `time`. An order trades in it only if it is no older."""
        return self._edge("start")

    @cached_property
    def end(self) -> Times:
        """When each bar closes, on the clock of `time`. Nothing of it is known before then."""
        return self._edge("end")

    def _edge(self, name: str) -> Times:
        whole: Times = getattr(self._clock.spans, name)
        rows = self._source_rows
        if whole is self._clock.time:
            return self.time
        return whole if len(rows) == len(whole) else whole[rows.start :][: len(rows)]

    def arrays(self) -> dict[str, NDArray[Any]]:
        """Every array that the bars have, by name, apart from the extra `columns`."""
        return {name: array for name in RESERVED if (array := getattr(self, name)) is not None}

    def _refuse(self, wrong: NDArray[np.bool_], problem: str) -> None:
        if np.count_nonzero(wrong):
            bar = int(wrong.argmax())
            stamp = stamp_text(self.time[bar])
            raise ForestepError(f"Bars of {self.symbol}: {problem} at bar {bar} ({stamp}).")

    def _check(self, arrays: dict[str, NDArray[Any]]) -> Flaws:
        """Refuse what no backtest can run on. Returns the flaws that are left."""
        count = len(self)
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
        if "end" in arrays:
            start, end = ticks(self.start), ticks(self.end)
            self._refuse(end <= start, "end is not after start")
            self._refuse(end[:-1] > start[1:], "end is after the next bar's start")
        return flaws

    def _note_narrow_ranges(self, flaws: Flaws) -> None:
        self._narrow_ranges = flaws.any and flaws.count(Flaw.OPEN_OUTSIDE | Flaw.CLOSE_OUTSIDE)
        if self._narrow_ranges:
            note = (
                f"{self._narrow_ranges:,} bar(s) open or close outside their range, which orders "
                "take to hold both."
            )
            self.notes += (note,) * (note not in self.notes)

    def traded_range(self) -> tuple[Floats, Floats]:
        """Low and high, widened where the source's leave out the open or the close."""
        if not self._narrow_ranges:
            return self.low, self.high
        ends = (self.open, self.close)
        return np.minimum.reduce((self.low, *ends)), np.maximum.reduce((self.high, *ends))

    @property
    def interval(self) -> np.timedelta64:
        """The length of a whole bar; for months, their average. A slice keeps its source's."""
        return np.timedelta64(self._clock.length, "us")

    @property
    def timezone(self) -> str | None:
        """The zone of `local_time`. Where the source gives only offsets, a zone that has them."""
        return self._clock.zone if self.zoned else None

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

    def continued(self, arrays: dict[str, Any], new: "Bars") -> Self:
        """These bars followed by the `new` ones, given the arrays that hold both."""
        arrays["_narrow_ranges"] = self._narrow_ranges + new._narrow_ranges
        return self.replaced(arrays)

    def _more_columns(self, given: Mapping[str, ArrayLike]) -> dict[str, Any]:
        columns, categories = dict(self.columns), dict(self.categories)
        for name, values in given.items():
            if name in RESERVED:
                raise ForestepError(f"Bars: an extra column cannot be named {name}.")
            columns[name], labels = column(name, values)
            self.per_bar(columns[name], f"The column {name}")
            categories.pop(name, None)
            categories |= {name: labels} if labels else {}
        return {"columns": columns, "categories": categories}

    def with_columns(self, **columns: ArrayLike) -> Self:
        """The bars with more columns of numbers or text. Each value is known at its bar's close."""
        return self.replaced(self._more_columns(columns))

    def _named(self, name: str) -> str | None:
        """The field or column of this name, in whatever letter case."""
        if name in self.columns or (name in FIELDS and getattr(self, name) is not None):
            return name
        return next((own for own in self.names if own.casefold() == name.casefold()), None)

    @property
    def names(self) -> list[str]:
        """All that `bars[name]` takes."""
        return [*(name for name in FIELDS if getattr(self, name) is not None), *self.columns]

    def values(self, name: str) -> Floats:
        """A price, the volume or an extra column as numbers. A category comes as its codes."""
        if (own := self._named(name)) is None:
            raise ForestepError(f"Bars of {self.symbol}: {unknown('column', name, self.names)}")
        return self.columns[own] if own in self.columns else getattr(self, own)

    def split_adjusted(self) -> Self:
        """The bars in the shares that there were before the first one, so that a split is no crash.

        Unlike a vendor's adjustment, this changes no bar because of a later split.
        """
        if self.split is None or self.adjusted or self.split_in_prices or (self.split == 1).all():
            return self
        shares = np.cumprod(self.split)
        arrays = self.arrays()
        changes = {name: arrays[name] * shares for name in (*_PRICES, "spread") if name in arrays}
        changes |= {
            "volume": self.volume / shares,
            "raw_close": arrays.get("raw_close", self.close),
        }
        changes = {name: sealed(array) for name, array in changes.items()}
        return self.replaced({**changes, "split_in_prices": True})

    def with_session(self, session: str | TradingHours) -> Self:
        """The bars of a market that trades at these hours, without those outside them.

        `session` looks like "09:30-16:00" or "Sun-Thu 18:00-17:00 America/New_York", or names an
        exchange, as "XNYS" does. Bars that have no time zone take the session's.
        """
        hours, bars = TradingHours.parse(session), self
        if hours.zone and not self.zoned:
            moved = {
                name: sealed(to_utc(getattr(self, name), hours.zone))
                for name in ("time", "start", "end")
            }
            clock = SourceClock(moved["time"], self.time, self._clock.length, hours.zone)
            bars = self.replaced({**moved, "zoned": True, "_clock": clock})
        placed = sessions.place(
            hours, bars.time, bars.local_time, Spans(bars.start, bars.end, bars._clock.length)
        )
        changes = {
            name: sealed(getattr(placed, name)) for name in ("start", "end", "session_close")
        }
        bars = bars.replaced({**changes, "session": hours})
        return bars if placed.inside.all() else bars._only(np.flatnonzero(placed.inside))

    def _only(self, kept: NDArray[np.intp]) -> Self:
        """The bars inside the session. The next of them takes a dividend or split of the others."""
        if not len(kept):
            raise ForestepError(
                f"Bars of {self.symbol}: none lies in the session {self.session}. They run from "
                f"{stamp_text(self.local_time[0])} on their own clock. Is the time zone right?"
            )
        arrays = self.arrays()
        events = resampling.merge_events(arrays, kept)
        bars = self._rows(kept).replaced({name: sealed(own) for name, own in events.items()})
        bars._clock = SourceClock(bars.time, bars.local_time, self._clock.length, self.timezone)
        bars.notes += (f"Left out {len(self) - len(kept):,} bar(s) outside {self.session}.",)
        return bars

    def resample(self, period: str) -> "Bars":
        """Longer bars: "15m", "4h", "1d", "1w", "1mo", "1q" or "1y", counted from the day's open.

        Inside a strategy use `timeframe`, which hides each of them until it has closed.
        """
        return self._resampled(period)[0]

    def timeframe(self, period: str, compute: Callable[["Bars"], ArrayLike]) -> Floats:
        """For each bar, what `compute` gave for the last longer bar that had closed by its close.

        `bars.timeframe("1d", lambda days: ta.sma(days.close, 20))`
        """
        longer, groups = self._resampled(period)
        values = longer.per_bar(compute(longer), "The function given to timeframe")
        return np.append(values, np.nan)[groups.latest_closed(self.end)]

    def _resampled(self, text: str) -> tuple["Bars", resampling.Groups]:
        period = resampling.period_of(text)
        if 1.2 * period.length < self._clock.length:
            raise ForestepError(f"Bars of {self.interval.item()} cannot make shorter ones.")
        times = self.time, self.local_time, self.start, self.end
        groups = resampling.group(resampling.Source(*times, self._clock, self.session), period)
        if not len(self):
            return self, groups
        arrays = self.arrays()
        arrays["low"], arrays["high"] = self.traded_range()
        if self.split is not None and not (self.adjusted or self.split_in_prices):
            # A longer bar that holds a split is all in the shares of its end.
            scale = resampling.shares_at_end(self.split, groups.last)
            arrays |= {
                name: arrays[name] * scale for name in (*_PRICES, "spread") if name in arrays
            }
            arrays["volume"] = self.volume / scale
        merged: dict[str, Any] = groups.merge(arrays) | resampling.merge_events(arrays, groups.last)
        if not self.zoned:
            del merged["local_time"]
        longer = Bars(
            **{name: sealed(array) for name, array in merged.items()},
            interval=np.timedelta64(period.length, "us"),
            timezone=self._clock.stated_zone,
            notes=self.notes,
        )
        kept = ("symbol", "currency", "adjusted", "split_in_prices", "session", "categories")
        vars(longer).update({name: getattr(self, name) for name in kept})
        longer.columns = {
            name: sealed(groups.merge_column(name, values, name in self.categories))
            for name, values in self.columns.items()
        }
        return longer, groups

    def _for_frames(self) -> tuple[Times, str | None, dict[str, NDArray[Any]]]:
        # Events that the prices already hold would count twice if the frame were read again.
        held = ("dividend", "split") if self.adjusted else ()
        columns = {name: self[name] for name in self.names if name not in held}
        return self.time, (self.timezone or "UTC") if self.zoned else None, columns

    def to_polars(self) -> "pl.DataFrame":
        """The bars and their extra columns. `time` carries the zone, where there is one."""
        return polars_frame(*self._for_frames())

    def to_pandas(self) -> "pd.DataFrame":
        """A copy of the bars and their extra columns, indexed by time in the bars' own zone."""
        return pandas_frame(*self._for_frames())

    def _rows(self, rows: slice | NDArray[np.intp]) -> Self:
        time, may_wait = self.time, isinstance(rows, slice) and type(self) is Bars
        state = vars(self) if may_wait else self.arrays()
        part: dict[str, Any] = {"time": (cut := time[rows])}
        for name in RESERVED[1:]:
            if (array := state.get(name)) is not None:
                part[name] = cut if array is time else array[rows]
        if isinstance(rows, slice) and may_wait:
            part["_source_rows"] = self._source_rows[rows]
        columns = {name: values[rows] for name, values in self.columns.items()}
        if not isinstance(rows, slice):
            for array in (*part.values(), *columns.values()):
                sealed(array)
        return self.replaced({**part, "columns": columns})

    def __len__(self) -> int:
        return len(self.time)

    def __contains__(self, name: str) -> bool:
        return self._named(name) is not None

    @overload
    def __getitem__(self, key: slice) -> Self: ...
    @overload
    def __getitem__(self, key: str) -> NDArray[Any]: ...
    def __getitem__(self, key: slice | str) -> Self | NDArray[Any]:
        if isinstance(key, slice) and key.step in (None, 1):
            return self._rows(key)
        if not isinstance(key, str):
            raise ForestepError(
                "Bars take a slice such as bars[100:200] or a column's name; for one value, "
                "bars.close[i]."
            )
        values, labels = self.values(key), self.categories.get(self._named(key) or key)
        return values if labels is None else decoded(values, labels)

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        for array in (*self.arrays().values(), *self.columns.values()):
            array.flags.writeable = False

    def __repr__(self) -> str:
        span = map(stamp_text, self.local_time[[0, -1]] if len(self) else ())
        return f"<Bars {self.symbol}: {len(self):,} bars, {' to '.join(span)}>"
