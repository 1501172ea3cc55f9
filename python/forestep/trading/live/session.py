"""`LiveSession`: a backtest that takes its bars one at a time."""

import dataclasses
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Unpack

import numpy as np

from forestep import registry
from forestep._core import trading as core
from forestep.errors import ForestepError
from forestep.time import moment, stamp_text
from forestep.trading.backtesting import StrategyLike, settings_for, unseen_market
from forestep.trading.data.bars import Bars
from forestep.trading.data.joins import attach
from forestep.trading.data.universe import Universe
from forestep.trading.execution.engine import Engine, Session
from forestep.trading.execution.keywords import SettingKeywords, takes_settings
from forestep.trading.execution.market import Market
from forestep.trading.guard.lookahead import check
from forestep.trading.live.growing import between, step_ends, with_outside_data
from forestep.trading.live.signals import Change, Signals
from forestep.trading.live.timeline import Timeline
from forestep.trading.results.records import Records
from forestep.trading.results.result import Result
from forestep.trading.strategy.base import Strategy
from forestep.trading.strategy.context import Fill
from forestep.trading.strategy.isolation import isolated
from forestep.trading.strategy.rules import Rules
from forestep.trading.strategy.signals import blame_strategy

if TYPE_CHECKING:
    import polars as pl

_ALL_STEPS = 2**31 - 1


class _Idle(Strategy):
    """Stands in until the first bar is traded."""

    def rules(self, bars: Bars) -> Rules:
        return Rules()


class LiveSession:
    """Trades closed bars as they are pushed, with exactly the fills that a backtest of them gives.

    `history` warms the indicators up. Trading begins with the first bar pushed, or at `start`, which
    may lie in the history: those bars are then traded at once, and `guard` checks them as in a
    backtest. `delisted` names symbols whose history has ended for good. The `settings` are those of
    `backtest`, without `end`.
    """

    @takes_settings
    def __init__(
        self,
        strategy: StrategyLike,
        history: Bars | Mapping[str, Bars],
        *,
        guard: bool = True,
        delisted: Iterable[str] = (),
        **settings: Unpack[SettingKeywords],
    ) -> None:
        self._blueprint: Strategy = registry.instance("strategy", strategy).clone()
        kind = type(self._blueprint)
        if kind.engine != "forestep":
            raise ForestepError(
                f"{kind.__name__} runs on {kind.engine}, which cannot go bar by bar."
            )
        given = settings_for(kind, settings)
        if given.end is not None:
            raise ForestepError("Trading bar by bar has no end: leave out end (--end).")
        self.data, self.members = given.data, given.members
        """What is joined to each new bar. Set them again when they have grown; a path is reread."""
        self._settings = dataclasses.replace(given, data=None, members=None)
        universe = Universe(attach(history, self.data, self.members))
        if not any(bars.interval for bars in universe.values()):
            raise ForestepError("The history needs two bars or more, which show how long a bar is.")
        self._timeline = Timeline(universe)
        for symbol in delisted:
            last = universe[symbol].end[-1]
            self._timeline.delist(symbol, int(universe.end.searchsorted(last, "right")))
        self.strategy = self._blueprint.clone()
        """The running copy of the strategy."""
        self.look_ahead: list[str] = []
        """A sentence for each of the strategy's arrays whose past has changed with a later bar."""
        self._changed: set[str] = set()
        self._session: Session | None = None
        self._fills = 0
        self._failed = False
        self._result: Result | None = None
        self._market = self._market_from(len(universe.time) - 1)
        self._signals = Signals(self._blueprint, self.strategy, self._market.universe)
        self._guard = "off" if not guard else "proven" if self._signals.proven else "sampled"
        self._notes: list[str] = []
        self.opening_fills: list[Fill] = []
        """The fills in the history, from `start` on."""
        if given.start is not None and self._begin():
            self.opening_fills = self._advance()
            if guard:
                coverage = check(self._blueprint, self.result)
                self._guard, self._result = coverage.status, None
                self._notes += coverage.notes

    def _market_from(self, first_step: int) -> Market:
        return Market(self._timeline.universe, self._settings, first_step=first_step)

    def _begin(self, first_new: int | None = None) -> bool:
        """Open the account, if the bars have reached the start."""
        universe, start = self._timeline.universe, self._settings.start
        if start is not None and moment(start, "start") > universe.local_time[-1]:
            return False
        settings = self._settings
        if start is None and first_new is not None:
            settings = dataclasses.replace(settings, start=universe.local_time[first_new])
        market, self._notes = unseen_market(self._blueprint, universe, settings)
        self._settings = settings
        self._market = self._market_from(max(market.first_step, first_new or 0))
        self._session = Session(self.strategy, self._market, self._signals.decisions)
        return True

    def push(self, bars: Bars | Mapping[str, Bars], *, together: bool = False) -> list[Fill]:
        """Trade one or more closed bars, and return their fills. In a portfolio, give each symbol's.

        The strategy's array code sees each step before the next one exists. With `together` it runs
        once for them all, which is quicker, and the same unless it looks ahead.
        """
        if self._failed:
            raise ForestepError("An earlier bar failed halfway, so this session cannot go on.")
        if isinstance(bars, Bars):
            symbols = self._timeline.universe.symbols
            bars = {symbols[0] if len(symbols) == 1 else bars.symbol: bars}
        if not isinstance(bars, Mapping) or not all(isinstance(one, Bars) for one in bars.values()):
            raise ForestepError(
                f"push takes Bars or a mapping of symbol to Bars, not {type(bars).__name__}."
            )
        new = self._timeline.checked(bars)
        if not new:
            return []
        if self.data or self.members is not None:
            new = with_outside_data(new, self.bars, self.data, self.members)
        self._failed, self._result = True, None
        fills: list[Fill] = []
        if together or self._signals.proven:
            fills = self._take(new)
        else:
            done = None
            for end in step_ends(new):
                fills += self._take(between(new, done, end))
                done = end
        self._failed = False
        return fills

    def _take(self, new: Mapping[str, Bars]) -> list[Fill]:
        steps = len(self._timeline.universe.time)
        universe = self._timeline.extend(new)
        self._market = self._market_from(
            self._market.first_step if self._session else len(universe.time) - 1
        )
        for change in self._signals.update(self._market.universe):
            self._report(change)
        if self._session:
            self._session.continue_on(self._market, self._signals.decisions)
        elif not self._begin(steps):
            return []
        return self._advance()

    def _advance(self) -> list[Fill]:
        session, universe = self._session, self._market.universe
        assert session is not None
        with isolated(self.strategy, resume=True), blame_strategy(self.strategy):
            session.advance(_ALL_STEPS)
        fills = []
        rows = session.run.fills_since(self._fills)
        self._fills += len(rows)
        for step, place, qty, price, fee, order, reason, *_ in rows.tolist():
            symbol, time = universe.symbols[place], universe.local_time[step]
            if universe.staggered:
                bar = universe.rows_before(symbol, step + 1) - 1
                own = universe[symbol][bar : bar + 1]
                time = universe.on_clock(own.time)[0] if own.end[0] == universe.end[step] else time
            tag = session.tags.get(order)
            fills.append(Fill(time, symbol, qty, price, fee, core.REASONS[reason], order, tag))
        return fills

    def _report(self, change: Change) -> None:
        if change.array in self._changed:
            return
        self._changed.add(change.array)
        universe = self._market.universe
        clock = universe if change.symbol is None else universe[change.symbol]
        whose = f" of {change.symbol}" * (change.symbol is not None and len(universe) > 1)
        self.look_ahead.append(
            f"Look-ahead in {type(self.strategy).__name__}: {change.array}{whose} at "
            f"{stamp_text(clock.local_time[change.place])} changed when the bar of "
            f"{stamp_text(self.time)} came. The fills here stand, but a backtest of this strategy "
            "uses the future and cannot be trusted."
        )

    def delist(self, symbol: str) -> None:
        """Say that a symbol has ended. On the next step it is settled at its last close."""
        self._timeline.delist(symbol, len(self._timeline.universe.time))

    @property
    def started(self) -> bool:
        """Whether a bar has been traded. Until then, the bars only warm the strategy up."""
        return self._session is not None

    @property
    def delisted(self) -> list[str]:
        """The symbols that have ended."""
        return list(self._timeline.delistings)

    @property
    def bars(self) -> Universe:
        """All bars so far, the history included."""
        return self._timeline.universe

    @property
    def time(self) -> np.datetime64:
        """The stamp of the latest step, on the data's own clock."""
        stamp: np.datetime64 = self.bars.local_time[-1]
        return stamp

    @property
    def end(self) -> np.datetime64:
        """When the latest step ended, on the clock of `Bars.end`."""
        stamp: np.datetime64 = self.bars.end[-1]
        return stamp

    @property
    def next_orders(self) -> "pl.DataFrame":
        """What the last close decided, as in `Result.next_orders`."""
        from forestep.trading.results.next_orders import next_orders

        if self._session is None:
            return self.result.next_orders
        return next_orders(self._market, self._session.run.pending(), self._session.tags)

    @property
    def market(self) -> Market:
        """The bars so far with the settings, as the broker has them."""
        return self._market

    @property
    def positions(self) -> dict[str, float]:
        """The signed quantity of each symbol that is held."""
        return self.result.positions

    @property
    def equity(self) -> float:
        """The account's value at the last close."""
        return float(self.result.equity[-1])

    @property
    def cash(self) -> float:
        """The account's cash."""
        return self.result.records.totals.cash

    @property
    def result(self) -> Result:
        """The run so far. Later bars do not change a result that has been read."""
        if self._result is None:
            self._result = self._so_far() if self._session else self._before_trading()
            self._result.guard = "unchecked" if self.look_ahead else self._guard
            self._result.notes += [*self._notes, *self.look_ahead]
        return self._result

    def _so_far(self) -> Result:
        session, strategy = self._session, self.strategy
        assert session is not None
        return Result(
            self._market,
            Records.of(session.run),
            type(strategy).__name__,
            self._blueprint.params,
            session.tags,
            session.tracks,
            strategy.metrics,
            [*self._market.notes, *session.notes],
            strategy=strategy,
            decisions=self._signals.decisions,
        )

    def _before_trading(self) -> Result:
        result = Engine().run(_Idle(), self._market)
        result.name, result.params = type(self.strategy).__name__, self._blueprint.params
        start = self._settings.start
        first = "the next bar" if start is None else stamp_text(moment(start, "start"))
        result.notes.append(f"No bar has been traded yet: trading begins with {first}.")
        return result
