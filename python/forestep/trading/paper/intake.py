"""The rules for what a feed sends: revised bars, late symbols, gaps and silence.

None of them changes a bar that has been traded. docs/paper-trading.md states them for users.
"""

import bisect
import functools
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from forestep.time import stamp_text
from forestep.trading.data.bars import Bars
from forestep.trading.data.readers import PRICES
from forestep.trading.feeds.timetable import bars_due, bars_overdue
from forestep.trading.paper.events import Event, EventKind

# A vendor's adjusted prices differ by about a tenth of this from one download to the next.
_SAME_PRICE = 2e-6
MOST_BARS_BEHIND = 10
"""A symbol that is further behind the others when a run starts is not waited for."""


def _named(symbols: Collection[str]) -> str:
    return ", ".join(symbols) if len(symbols) <= 4 else f"{len(symbols):,} symbols"


def bars_behind(bars: Bars, end: np.datetime64) -> int:
    """How many more bars a symbol should have that close by `end`."""
    return bars_due(bars, end - bars.end[-1] + bars.local_time[-1]) if len(bars) else 0


def _readjustment(known: Bars, given: Bars, ours: Any, theirs: Any, factor: float) -> float | None:
    """Our prices over the feed's, if it has rescaled its history, as after a split or a dividend."""
    if len(ours) < 3 or not given.close[theirs[[0, -1]]].all():
        return None
    ratio = float(known.close[ours[-1]] / given.close[theirs[-1]])
    change = abs(ratio / factor - 1)
    oldest = abs(known.close[ours[0]] / given.close[theirs[0]] / factor - 1)
    if ratio <= 0 or min(change, oldest) <= _SAME_PRICE:
        return None
    for name in PRICES:
        old, new = getattr(known, name)[ours[-2:]], getattr(given, name)[theirs[-2:]]
        if not np.allclose(old, new * ratio, rtol=min(change / 2, 0.005), atol=0):
            return None
    return ratio


def _rescaled(bars: Bars, factor: float) -> Bars:
    """Bars in the units of the journal. Orders and fees still go by the prices as traded."""
    if factor == 1:
        return bars
    changes = {name: getattr(bars, name) * factor for name in PRICES}
    return bars.replaced(changes | {"raw_close": bars.arrays().get("raw_close", bars.close)})


def _with_events(bars: Bars, split: float, dividend: float) -> Bars:
    """The bars, with a split and a dividend from before them added to the first."""
    splits = np.ones(len(bars)) if bars.split is None else bars.split.copy()
    dividends = np.zeros(len(bars)) if bars.dividend is None else bars.dividend.copy()
    dividends[0] += dividend / splits[0]
    splits[0] *= split
    return bars.replaced({"split": splits, "dividend": dividends})


class Intake:
    """Turns what a feed sends into the bars to trade next, and into events.

    `memory` is plain JSON, which the journal keeps so that nothing is reported twice.
    """

    def __init__(self, memory: Mapping[str, Any]) -> None:
        self.memory: dict[str, Any] = dict(memory)
        self.events: list[Event] = []
        self.awaited: list[str] = []
        self._compared: dict[str, Bars] = {}

    def report(self, kind: EventKind, symbol: str | None, time: str, text: str, mark: str) -> None:
        """Add an event, unless the last of its kind and symbol had the same mark."""
        key = f"{kind} {symbol or ''}"
        if self.memory.get(key) != mark:
            self.memory[key] = mark
            self.events.append(Event(kind, time, text, symbol))

    def new_bars(self, known: Bars, given: Bars, traded_until: np.datetime64) -> Bars:
        """Those of a symbol's given bars that can still be traded, in the journal's units."""
        symbol, key = known.symbol, f"scale {known.symbol}"
        later = int(given.time.searchsorted(known.time[-1], "right"))
        last = self._compared.get(symbol)
        # A file that has not changed gives the very same arrays again.
        if last is None or not np.may_share_memory(last.close, given.close):
            self._compared[symbol] = given
            self._compare(known, given[:later])
        factor, since = self.memory.get(key, (1.0, None))
        new, split, dividend = given[later:], 1.0, 0.0
        if known.adjusted:
            new = _rescaled(new, factor)
        elif since == str(known.time[-1]) and (new.split is None or (new.split == 1).all()):
            split = factor
        if late := int(new.end.searchsorted(traded_until, "right")):
            stamp = stamp_text(new.local_time[late - 1])
            text = (
                f"{late:,} bar(s) of {symbol} up to {stamp} came after the others had been "
                "traded, and are left out."
            )
            self.report(EventKind.LATE_BAR, symbol, stamp, text, stamp)
            for bar in range(late):
                ratio = 1.0 if new.split is None else new.split[bar]
                paid = 0.0 if new.dividend is None else new.dividend[bar]
                split, dividend = split * ratio, dividend / ratio + paid
            new = new[late:]
        return _with_events(new, split, dividend) if len(new) and (split != 1 or dividend) else new

    def _compare(self, known: Bars, given: Bars) -> None:
        symbol, key = known.symbol, f"scale {known.symbol}"
        factor, since = self.memory.get(key, (1.0, None))
        latest = known[max(len(known) - len(given), 0) :]
        names = ("time", *PRICES, "volume")
        if factor == 1 and all(
            np.array_equal(getattr(latest, n), getattr(given, n)) for n in names
        ):
            return
        if since is not None and not known.adjusted:
            # The bars up to then are in the old shares for good.
            factor = 1.0
        places = known.time.searchsorted(given.time)
        theirs = np.flatnonzero(known.time[places] == given.time)
        ours = places[theirs]
        recent = slice(None)
        if since is not None:
            recent = slice(int(known.time[ours].searchsorted(np.datetime64(since), "right")), None)
        if since is not None and not known.adjusted:
            ours, theirs, recent = ours[recent], theirs[recent], slice(None)
        if (ratio := _readjustment(known, given, ours, theirs, factor)) is not None:
            self.memory[key] = ratio, str(known.time[-1])
            stamp = stamp_text(known.local_time[-1])
            text = (
                f"The feed has divided the past prices of {symbol} by {ratio / factor:.6g}, as "
                "after a split or a dividend. The position keeps its value."
            )
            self.report(EventKind.READJUSTED, symbol, stamp, text, f"{stamp} {ratio}")
            return
        ours, theirs = ours[recent], theirs[recent]
        differs = ~np.isclose(known.volume[ours], given.volume[theirs], _SAME_PRICE, 0)
        for name in PRICES:
            old, new = getattr(known, name)[ours], getattr(given, name)[theirs] * factor
            differs |= ~np.isclose(old, new, _SAME_PRICE, 0)
        if count := int(differs.sum()):
            stamp = stamp_text(known.local_time[ours[differs][-1]])
            text = (
                f"The feed has revised {count:,} past bar(s) of {symbol}, the latest of {stamp}. "
                "They stay as they were first seen."
            )
            self.report(EventKind.REVISED_BAR, symbol, stamp, text, f"{count} {stamp}")
        inside = (places > 0) & (known.time[places] != given.time)
        reported = self.memory.get(f"{EventKind.LATE_BAR} {symbol}", "")
        if inside.any() and (stamp := stamp_text(given.local_time[inside][-1])) > reported:
            text = f"The feed has added a bar of {symbol} at {stamp}, in the past. It is left out."
            self.report(EventKind.LATE_BAR, symbol, stamp, text, stamp)

    def ready_until(
        self, latest: Mapping[str, Bars], ends: Any, now: np.datetime64, wait: float, once: bool
    ) -> int:
        """How many of the steps with these `ends` need not wait for a symbol that lags.

        `latest` has each symbol's recent bars, up to the newest that the feed has given.
        """
        ready, self.awaited = len(ends), []
        for symbol, bars in latest.items():
            if (
                not len(ends)
                or bars.end[-1] >= ends[-1]
                or not (lag := bars_behind(bars, ends[-1]))
            ):
                continue
            stamp, key = stamp_text(bars.local_time[-1]), f"awaited {symbol}"
            after, since = self.memory.get(key, (None, None))
            if after != stamp:
                after, since = self.memory[key] = stamp, str(now)
            waited = (now - np.datetime64(since)) / np.timedelta64(1, "s")
            gone_on = self.memory.get(f"{EventKind.LATE_SYMBOL} {symbol}") == stamp
            if gone_on or waited >= wait or (once and lag > MOST_BARS_BEHIND):
                text = (
                    f"{symbol} has no bar after {stamp}, so the others go on without it. It keeps "
                    "its last price, and its orders wait."
                )
                self.report(EventKind.LATE_SYMBOL, symbol, stamp, text, stamp)
                continue
            self.awaited.append(symbol)
            first_missed = bisect.bisect(ends, 0, key=functools.partial(bars_behind, bars))
            ready = min(ready, first_missed)
        return ready

    def note_gaps(self, bars: Mapping[str, Bars], added: Mapping[str, int]) -> None:
        """Report the bars that are missing before the last `added` of each symbol."""
        gaps: dict[tuple[str, int], list[str]] = {}
        for symbol, count in added.items():
            own = bars[symbol]
            first = max(len(own) - count, 1)
            for bar in first + np.flatnonzero(own.start[first:] > own.end[first - 1 : -1]):
                if missing := bars_due(own[:bar], own.local_time[bar] - own.interval // 2):
                    gaps.setdefault((stamp_text(own.local_time[bar]), missing), []).append(symbol)
        for (stamp, missing), symbols in sorted(gaps.items()):
            text = (
                f"{missing:,} bar(s) of {_named(symbols)} are missing before {stamp}, unless the "
                "market was closed. Trading goes on, as in a backtest."
            )
            only = symbols[0] if len(symbols) == 1 else None
            self.events.append(Event(EventKind.GAP, stamp, text, only, {"missing": missing}))

    def note_silence(self, bars: Collection[Bars], now: np.datetime64) -> None:
        """Report it if every symbol should have had another bar by `now`."""
        newest = max(bars, key=lambda one: one.end[-1])
        stamp = stamp_text(newest.local_time[-1])
        known = self.memory.get(f"{EventKind.SILENT_FEED} ") == stamp
        if not known and all(bars_overdue(one, now) for one in bars):
            text = (
                f"The feed is silent: no bar has come after {stamp}, though one is due unless the "
                "market is closed. Positions and orders stay as they are."
            )
            self.report(EventKind.SILENT_FEED, None, stamp, text, stamp)
