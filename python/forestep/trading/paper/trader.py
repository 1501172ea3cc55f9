"""`PaperTrader`: follows a feed, trades its bars on a simulated account and keeps a journal."""

import math
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, Self, Unpack

import numpy as np

from forestep import registry
from forestep.errors import ForestepError, require_within, unknown
from forestep.files import StrPath
from forestep.time import moment, stamp_text
from forestep.trading.backtesting import StrategyLike, settings_for
from forestep.trading.data.bars import Bars
from forestep.trading.data.joins import attach
from forestep.trading.execution.keywords import SettingKeywords, takes_settings
from forestep.trading.feeds.feed import Feed, FeedUnavailable, pages_of, symbols_of
from forestep.trading.feeds.timetable import possibly_closed, utc_now
from forestep.trading.live.growing import between, conformed, joined, step_ends, with_outside_data
from forestep.trading.live.session import LiveSession
from forestep.trading.paper import replay
from forestep.trading.paper.delivery import Delivery
from forestep.trading.paper.events import Event, EventKind, Notifier, fill_event, orders_event
from forestep.trading.paper.intake import MOST_BARS_BEHIND, Intake, bars_behind
from forestep.trading.paper.journal import Journal
from forestep.trading.paper.kept_series import KeptSeries
from forestep.trading.paper.origin import (
    START,
    dated_settings,
    origin_of,
    require_same,
    require_same_past,
)
from forestep.trading.results.next_orders import for_a_broker
from forestep.trading.results.result import Result
from forestep.trading.strategy.base import Strategy
from forestep.trading.strategy.context import Fill

_TWO_WEEKS = np.timedelta64(15, "D")


class PaperTrader:
    """Trades a feed's bars as they close. No real order is ever sent.

    A new `journal` warms up on the bars that the feed has, and trades from the first new one, or
    from `start` as a backtest does. An existing journal goes on where it stopped. `wait` is how many
    seconds the newest bars wait for a symbol that lags. The symbols in `delisted` have ended for
    good. The `settings` are those of `backtest`. Use it in a `with` block, which frees the journal.
    """

    @takes_settings
    def __init__(
        self,
        strategy: StrategyLike,
        feed: Feed | str,
        journal: StrPath,
        *,
        notifiers: Iterable[Notifier | str] = (),
        wait: float = 60.0,
        delisted: Iterable[str] = (),
        guard: bool = True,
        **settings: Unpack[SettingKeywords],
    ) -> None:
        require_within(0, 10**9, wait=wait)
        self._blueprint: Strategy = registry.instance("strategy", strategy).clone()
        self.feed: Feed = registry.instance("feed", feed)
        checked = settings_for(type(self._blueprint), settings)
        self._origin = origin_of(self._blueprint, checked, self.feed)
        self._dated = dated_settings(checked)
        self._outside = settings.pop("data", None), settings.pop("members", None)
        self._series = KeptSeries(checked)
        self._settings: dict[str, Any] = {**settings, **self._series.settings}
        self._guard, self._wait = guard, wait
        self._delisted = [delisted] if isinstance(delisted, str) else list(delisted)
        self._heard_at = utc_now()
        self.session: LiveSession | None = None
        """The account and the bars so far, once the feed has given its history."""
        self.in_step_with_journal = True
        """False once a round has failed halfway, since the account may then be ahead of it."""
        self._delivery = Delivery([registry.instance("notifier", one) for one in notifiers])
        self._journal = Journal(journal)
        try:
            self._intake = Intake(self._journal.state.get("intake", {}))
            if "origin" in self._journal.state:
                self._resume()
            self._delivery.join(self._journal)
        except BaseException:
            self.close()
            raise

    def _resume(self) -> None:
        journal, saved = self._journal, self._journal.state["origin"]
        if START in saved and START not in self._origin:
            # It need be said only once.
            self._origin[START] = self._settings["start"] = saved[START]
        require_same(journal.path, saved, self._origin)
        now = np.datetime64(journal.state["time"])
        require_same_past(journal.path, journal.state["dated"], self._dated, now)
        self._series.restore(journal)
        self.session = replay.resumed(journal, self._new_session)

    def close(self) -> None:
        """Free the journal. Everything has been written to it already."""
        self._journal.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *raised: object) -> None:
        self.close()

    def _new_session(self, history: Mapping[str, Bars], opening: Mapping[str, Any]) -> LiveSession:
        alone = opening["single"] and next(iter(history.values()))
        return LiveSession(
            self._blueprint,
            alone or history,
            guard=self._guard,
            delisted=opening["ended"],
            **self._settings,
        )

    @property
    def result(self) -> Result:
        """The run so far, as `backtest` would give it."""
        if self.session is None:
            raise ForestepError("The feed has given no history yet.")
        return self.session.result

    def events(self) -> list[Event]:
        """All that the journal has recorded."""
        return self._journal.events()

    def remarks(self) -> list[str]:
        """What is being waited for, and any notifier that fails."""
        lines = [*self.feed.remarks(), *self._delivery.failures.values()]
        if awaited := self._intake.awaited:
            lines.append(
                f"The newest bars wait for {', '.join(awaited[:4])}{' and others' * (len(awaited) > 4)}. "
                f"After {self._wait:g} seconds (--wait) they are traded without."
            )
        return lines

    def poll(self, *, once: bool = True) -> list[Event]:
        """Ask the feed once and trade what is new. Returns the events, which are in the journal.

        A feed that is unavailable raises `FeedUnavailable`, unless `once` is false.
        """
        if self.session and not self.in_step_with_journal:
            raise ForestepError("An earlier round failed halfway. Open the journal again to go on.")
        try:
            given = self._ask()
        except FeedUnavailable as error:
            if once:
                raise
            now = stamp_text(utc_now().astype("M8[s]"))
            self._intake.report(
                EventKind.FEED_ERROR,
                None,
                f"{now} UTC",
                f"{error} The feed will be asked again.",
                "failing",
            )
            events = self._record({}, {}, [])
        else:
            self._intake.memory.pop(f"{EventKind.FEED_ERROR} ", None)
            self.in_step_with_journal = False
            events = self._go_on(given, once) if self.session else self._begin(given, once)
            self.in_step_with_journal = True
        self._delivery.send(self._journal)
        return events

    def follow(self, every: float | None = None) -> Iterator[list[Event]]:
        """Poll for ever, pausing `every` so many seconds, and yield the events of each round."""
        pause = self.feed.poll_seconds if every is None else every
        require_within(0, 10**6, every=pause)
        while True:
            yield self.poll(once=False)
            time.sleep(pause)

    def _ask(self) -> dict[str, Bars]:
        known, rereads = self.session.bars if self.session else {}, self.feed.rereads
        given, symbols = {}, symbols_of(self.feed)
        for symbol in symbols:
            if self.session and symbol not in known:
                text = (
                    f"{symbol} is not among the symbols that this run began with, and is left out."
                )
                self._intake.report(EventKind.NEW_SYMBOL, symbol, self._last_stamp(), text, "")
                continue
            start = None
            if self.session and rereads is not None:
                start = known[symbol].time[-max(rereads, 1) :][0]
            pages = list(pages_of(self.feed, symbol, start, None))
            if not self.session and pages and (first := self._settings.get("start")) is not None:
                pages = self._reaching_back(symbol, pages, moment(first, "start"))
            if pages and (count := possibly_closed(bars := joined(pages), utc_now())):
                given[symbol] = bars[:count]
        if known and known.keys().isdisjoint(symbols):
            raise ForestepError(
                f"Cannot go on with {self._journal.path}: it follows {', '.join(list(known)[:4])}, "
                "which the feed does not have."
            )
        if not known and not any(len(bars) > 1 for bars in given.values()):
            raise FeedUnavailable("The feed has fewer than two closed bars to start from.")
        return given

    def _reaching_back(self, symbol: str, pages: list[Bars], start: np.datetime64) -> list[Bars]:
        """A feed's usual history is recent. With a `start`, as much again is needed before that."""
        if self.feed.rereads is None:
            return pages
        first, span = pages[0].time[0], pages[-1].end[-1] - pages[0].time[0]
        if start - span >= first:
            return pages
        return [*pages_of(self.feed, symbol, start - span, first - np.timedelta64(1, "us")), *pages]

    def _last_stamp(self) -> str:
        assert self.session is not None
        return stamp_text(self.session.time)

    def _begin(self, given: dict[str, Bars], once: bool) -> list[Event]:
        for symbol in self._delisted:
            if symbol not in given:
                raise ForestepError(unknown("delisted symbol", symbol, given))
        newest = max(bars.end[-1] for bars in given.values())
        ended = [
            symbol
            for symbol, bars in given.items()
            if symbol in self._delisted or bars_behind(bars, newest) > MOST_BARS_BEHIND
        ]
        going = {symbol: bars for symbol, bars in given.items() if symbol not in ended}
        complete = min((bars.end[-1] for bars in going.values()), default=newest)
        ends = step_ends(between(given, complete - np.timedelta64(1, "us"), None))
        ready = self._intake.ready_until(going, ends, utc_now(), self._wait, once)
        history = attach(between(given, None, ends[ready - 1]), *self._outside)
        opening = {
            "bars": {symbol: len(bars) for symbol, bars in history.items()},
            "single": len(given) == 1,
            "ended": ended,
        }
        self._series.read(history, None)
        self.session = session = self._new_session(history, opening)
        count = sum(map(len, history.values()))
        text = f"Started with {count:,} bars of {len(history):,} symbol(s)."
        self._intake.events.insert(0, Event(EventKind.STARTED, self._last_stamp(), text))
        state = {"origin": self._origin, "opening": opening}
        return self._record(state, history, session.opening_fills)

    def _go_on(self, given: dict[str, Bars], once: bool) -> list[Event]:
        assert self.session is not None
        session, intake, now = self.session, self._intake, utc_now()
        for symbol in self._delisted:
            if symbol not in session.bars:
                raise ForestepError(unknown("delisted symbol", symbol, session.bars))
        new = {}
        for symbol, bars in given.items():
            if len(later := intake.new_bars(session.bars[symbol], bars, session.end)):
                new[symbol] = conformed(later, session.bars[symbol])
        going = {
            symbol: bars
            for symbol, bars in session.bars.items()
            if symbol not in session.delisted and symbol not in self._delisted
        }
        ends = step_ends(new)
        lagging = {
            symbol: joined([_recent(bars), new[symbol]]) if symbol in new else bars
            for symbol, bars in going.items()
            if len(ends) and new.get(symbol, bars).end[-1] < ends[-1]
        }
        ready = intake.ready_until(lagging, ends, now, self._wait, once)
        taken = between(new, None, ends[ready - 1]) if ready else {}
        taken = with_outside_data(taken, session.bars, *self._outside)
        if taken:
            intake.events += self._series.read(session.bars, session.bars)
        delistings = self._delistings(new, taken)
        fills = replay.push(session, taken, delistings)
        intake.note_gaps(session.bars, {symbol: len(bars) for symbol, bars in taken.items()})
        patience = np.timedelta64(math.ceil(self._wait), "s")
        if new:
            self._heard_at = now
        elif going and (once or now - self._heard_at >= patience):
            intake.note_silence(going.values(), now - patience)
        earlier = self._journal.state.get("delistings", [])
        return self._record({"delistings": earlier + delistings}, taken, fills)

    def _delistings(self, new: Mapping[str, Bars], taken: Mapping[str, Bars]) -> list[list[str]]:
        """Each symbol that ends in this round, and the end of the step after which it does."""
        assert self.session is not None
        found = []
        for symbol in self._delisted:
            if symbol in taken and len(taken[symbol]) == len(new[symbol]):
                found.append([symbol, str(taken[symbol].end[-1])])
            elif symbol not in new and symbol not in self.session.delisted:
                found.append([symbol, str(self.session.end)])
            else:
                continue
            text = f"{symbol} is delisted. What is held is settled at its last close."
            self._intake.events.append(Event(EventKind.DELISTED, self._last_stamp(), text, symbol))
        return found

    def _record(
        self, state: dict[str, Any], bars: Mapping[str, Bars], fills: Sequence[Fill]
    ) -> list[Event]:
        intake, session = self._intake, self.session
        if session and bars:
            state |= {"time": str(session.time), "dated": self._dated}
            for place, text in enumerate(session.look_ahead):
                if place >= self._journal.state.get("look_aheads", 0):
                    intake.events.append(Event(EventKind.LOOK_AHEAD, self._last_stamp(), text))
                    state["look_aheads"] = place + 1
            intake.events += map(fill_event, fills)
            orders = orders_event(
                for_a_broker(session.market, session.next_orders), self._last_stamp()
            )
            if orders.details != intake.memory.get("orders", {"orders": []}):
                intake.memory["orders"] = orders.details
                intake.events.append(orders)
        events, intake.events = intake.events, []
        if not (events or bars or intake.memory != self._journal.state.get("intake", {})):
            return []
        state["intake"] = dict(intake.memory)
        series = self._series.keep(session.bars) if session and bars else []
        return self._journal.write(state, bars, map(replay.fill_row, fills), events, series)


def _recent(bars: Bars) -> Bars:
    """Enough of the bars to tell when the next is due."""
    return bars[
        max(min(int(bars.time.searchsorted(bars.time[-1] - _TWO_WEEKS)), len(bars) - 14), 0) :
    ]
