"""The series that settings name, such as exchange rates and funding, as a paper run has seen them.

A value that has been traded on stays as it was, and one that comes late counts from the next bar
on. So the journal's replay needs none of those files as they once were.
"""

import copy
import dataclasses
import json
from collections.abc import Collection, Iterator, Mapping
from typing import Any

import numpy as np

from forestep.errors import ForestepError
from forestep.time import DAY, stamp_text
from forestep.trading.data.bars import Bars
from forestep.trading.data.joins.data import Data, Histories
from forestep.trading.data.joins.history import History
from forestep.trading.data.universe import Universe
from forestep.trading.execution.settings import Settings, is_number
from forestep.trading.instruments.finer import finer_by_symbol
from forestep.trading.instruments.series import read_series
from forestep.trading.live.growing import between, joined
from forestep.trading.paper import stored_bars
from forestep.trading.paper.events import Event, EventKind
from forestep.trading.paper.journal import Journal, Packed

_BY_SYMBOL, _OF_ACCOUNT = ("borrow_rate", "funding"), ("cash_rate", "margin_rate")
_FINER = "finer"
# `stamp` is the source's own. The other two times are later where the value came late.
_ROW = np.dtype([("stamp", "<M8[us]"), ("time", "<M8[us]"), ("local", "<M8[us]"), ("value", "<f8")])
_NONE = np.empty(0, _ROW)
_FLAGS = ("zoned", "closes", "daily")


def _rows(history: History) -> Any:
    return np.rec.fromarrays([history.time, history.time, history.local, history.values], _ROW)


@dataclasses.dataclass(frozen=True, eq=False)
class _Shown(Data):
    """Data whose `source` is its histories, ready made."""

    def histories(self, name: str, symbols: Collection[str]) -> Histories:
        return dict(self.source)


class _Series:
    """One setting's values, for each symbol or for all. The journal has those that are `_kept`."""

    def __init__(self, name: str, setting: str, source: Any) -> None:
        self.name, self._setting, self._source = name, setting, source
        self._kept: dict[str | None, Any] = {}
        self._coming: dict[str | None, Any] = {}
        self.shown = _Shown({})
        """What the broker reads in the source's place."""

    def _show(self, symbol: str | None, flags: Mapping[str, bool]) -> None:
        rows = np.concatenate([self._kept.get(symbol, _NONE), self._coming.get(symbol, _NONE)])
        time, local, values = (np.array(rows[name]) for name in ("time", "local", "value"))
        self.shown.source[symbol] = History(time, local, values=values, **flags)  # type: ignore[arg-type]

    def restore(self, journal: Journal) -> None:
        parts: dict[str | None, list[bytes]] = {}
        flags = {}
        with journal.failing_clearly():
            for _, symbol, layout, rows in journal.series(self.name):
                parts.setdefault(symbol, []).append(rows)
                flags[symbol] = layout
            for symbol, own in parts.items():
                self._kept[symbol] = np.frombuffer(b"".join(own), _ROW)
                self._show(symbol, json.loads(flags[symbol]))

    def _lateness(self, rows: Any, history: History, traded: Universe) -> Any:
        """How much later each value must be stamped, so that it changes nothing that was traded."""
        interest = self._setting not in ("fx", "funding")
        reached = (traded.time if interest else traded.end)[-1]
        if self._setting == "fx":
            # A bar's close takes a rate of that very moment, and a day's rate counts once it is over.
            reached += np.timedelta64(1 - DAY * (history.daily and not history.closes), "us")
        if history.zoned == (traded.timezone is not None):
            return reached - rows["time"]
        offsets = [bars.local_time[-1] - bars.time[-1] for bars in traded.values() if len(bars)]
        return reached + max(offsets) - rows["local"]

    def read(self, symbols: Collection[str], traded: Universe | None) -> Iterator[Event]:
        """Take the values that the source has after the kept ones. Yields an event for late ones."""
        wanted = symbols if self._setting in _BY_SYMBOL else ()
        for symbol, history in read_series(self._source, self.name, wanted).items():
            rows = _rows(history)
            if len(kept := self._kept.get(symbol, _NONE)):
                rows = rows[rows["stamp"] > kept["stamp"][-1]]
            delay = self._lateness(rows, history, traded) if traded else np.zeros(0, "m8[us]")
            if traded and (late := delay > 0).any():
                stamp = stamp_text(rows["local"][late][-1])
                text = (
                    f"{late.sum():,} value(s) of {self.name} up to {stamp} came after their bars "
                    "had been traded, and count from the next bar on."
                )
                # A rate of interest is published after its day as a rule.
                if self._setting in ("fx", "funding"):
                    yield Event(EventKind.LATE_VALUE, stamp, text, symbol)
                for clock in ("time", "local"):
                    rows[clock][late] += delay[late]
            self._coming[symbol] = rows
            self._show(symbol, {name: getattr(history, name) for name in _FLAGS})

    def keep(self, traded: Universe) -> Iterator[Packed]:
        """The values that these bars have been traded on, and that the journal lacks."""
        for symbol, rows in self._coming.items():
            history, kept = self.shown.source[symbol], self._kept.get(symbol, _NONE)
            # The first value serves the bars before it too.
            count = max(int((self._lateness(rows, history, traded) > 0).sum()), not len(kept))
            if len(used := rows[:count]):
                self._kept[symbol] = np.concatenate([kept, used])
                self._coming[symbol] = rows[count:]
                layout = json.dumps({name: getattr(history, name) for name in _FLAGS})
                yield self.name, symbol, layout, used.tobytes()


class KeptSeries:
    """All of a run's series. `settings` has the keywords that put them in their sources' place."""

    def __init__(self, given: Settings) -> None:
        self._series: list[_Series] = []
        self._given_finer = given.finer
        self._finer: dict[str, Bars] = {}
        self._finer_kept: dict[str, np.datetime64] = {}
        self.settings: dict[str, Any] = self._replaced(vars(given), "")
        instruments: Any = copy.copy(given.instruments)
        for symbol, terms in given.instruments.items():
            if replaced := self._replaced(terms, f" of {symbol}"):
                instruments[symbol] = {**terms, **replaced}
                self.settings["instruments"] = instruments
        if isinstance(given.fx, Mapping):
            self.settings["fx"] = {pair: self._rate(pair, one) for pair, one in given.fx.items()}
        if given.finer is not None:
            self.settings[_FINER] = self._finer

    def _stand_in(self, name: str, setting: str, source: Any) -> Data:
        self._series.append(series := _Series(name, setting, source))
        return series.shown

    def _replaced(self, terms: Mapping[str, Any], whose: str) -> dict[str, Any]:
        return {
            name: self._stand_in(name + whose, name, source)
            for name in (*_BY_SYMBOL, *_OF_ACCOUNT)
            if (source := terms.get(name)) is not None and not is_number(source)
        }

    def _rate(self, pair: str, source: Any) -> Any:
        if isinstance(source, Bars):
            raise ForestepError(
                f"Paper trading takes the rate {pair} at its closes alone. Give a file of it, "
                "which is read again for each new bar, or fs.Data(bars)."
            )
        return source if is_number(source) else self._stand_in(pair, "fx", source)

    def restore(self, journal: Journal) -> None:
        """Go back to what the journal's bars were traded on."""
        for series in self._series:
            series.restore(journal)
        parts: dict[str, list[Bars]] = {}
        with journal.failing_clearly():
            for _, symbol, layout, rows in (
                journal.series(_FINER) if _FINER in self.settings else ()
            ):
                bars = stored_bars.decode(str(symbol), layout, rows)
                parts.setdefault(bars.symbol, []).append(bars)
        self._finer |= {symbol: joined(own) for symbol, own in parts.items()}
        self._finer_kept = {symbol: bars.end[-1] for symbol, bars in self._finer.items()}

    def read(self, bars: Mapping[str, Bars], traded: Universe | None) -> list[Event]:
        """Read the sources again, before bars are traded after those that are `traded`."""
        if self._given_finer is not None:
            for symbol, given in finer_by_symbol(self._given_finer, bars).items():
                first = given.start.searchsorted(traded[symbol].end[-1]) if traded else 0
                if first < len(given):
                    earlier = [self._finer[symbol]] if symbol in self._finer else []
                    self._finer[symbol] = joined([*earlier, given[first:]])
            self._given_finer = None  # Bars in memory do not grow.
        return [event for series in self._series for event in series.read(bars, traded)]

    def keep(self, traded: Universe) -> list[Packed]:
        """What must go into the journal with these bars."""
        packed = [one for series in self._series for one in series.keep(traded)]
        for symbol, bars in self._finer.items():
            reach = self._finer_kept.get(symbol), traded[symbol].end[-1]
            for new in between({symbol: bars}, *reach).values():
                packed += [(_FINER, symbol, *part) for part in stored_bars.encode(new)]
                self._finer_kept[symbol] = new.end[-1]
        return packed
