"""Running a strategy on a market: the base class of engines, and forestep's own."""

import time
from collections.abc import Callable
from typing import Any

from forestep._core import trading as core
from forestep.params import Configurable
from forestep.trading.execution.market import Market
from forestep.trading.results.records import Records
from forestep.trading.results.result import Result
from forestep.trading.strategy.base import Strategy
from forestep.trading.strategy.context import Context, Fill
from forestep.trading.strategy.isolation import isolated
from forestep.trading.strategy.signals import Decisions, blame_strategy, decide, overrides

Progress = Callable[[int, int], None]

# Between chunks Python gets a turn, to show progress and to notice Ctrl-C.
_LONGEST_CHUNK, _CHUNK_SECONDS = 4_000_000, 0.05


class Session:
    """One run of a strategy, with its callbacks tied to the broker."""

    def __init__(self, strategy: Strategy, market: Market, decisions: Decisions) -> None:
        self.strategy, self.market = strategy, market
        self.run = core.Run(market.native)
        self.tags: dict[int, str] = {}
        self.tracks = decisions.tracked()
        self.notes: list[str] = []
        self.guarded = False
        """Whether look-ahead is to be refused, for an engine that can see some itself."""
        decisions.load(self.run, market.universe)
        self._on_bar = overrides(type(strategy), "on_bar")
        self._on_fill = overrides(type(strategy), "on_fill")
        self.context = None
        if self._on_bar or self._on_fill:
            self.context = Context.of(self.run, market.universe, self.tags)

    def advance(self, steps: int) -> bool:
        """Take up to `steps` time steps, each followed by its decisions. False at the end."""
        return self.run.advance(steps, *self.callbacks())

    def continue_on(self, market: Market, decisions: Decisions) -> None:
        """Go on in a market that has the same bars so far and more, with arrays for all of them."""
        self.run.continue_on(market.native)
        self.market, self.tracks = market, decisions.tracked()
        decisions.load(self.run, market.universe)
        self.run.invest()  # Only now is it known whether the next step brings a deposit.
        if self.context:
            self.context.follow(market.universe)

    def callbacks(self) -> tuple[Any, Any, Context | None]:
        """`on_bar`, `on_fill` and the context, as the run takes them."""
        on_bar = self.strategy.on_bar if self._on_bar else None
        return on_bar, self.report_fill if self._on_fill else None, self.context

    def report_fill(self, fill: core.Fill) -> None:
        """Tell the strategy of a fill."""
        assert self.context is not None
        universe, order = self.market.universe, fill.order
        stamp, symbol = universe.local_time[fill.step], universe.symbols[fill.symbol]
        if universe.staggered and (own := self.context[symbol]).has_bar:
            stamp = own.time
        reason, tag = core.REASONS[fill.reason], self.tags.get(order)
        self.strategy.on_fill(
            self.context, Fill(stamp, symbol, fill.qty, fill.price, fill.fee, reason, order, tag)
        )


class Engine(Configurable):
    """Fills a strategy's orders. A plugin of kind "engine" overrides `trade`."""

    def trade(self, session: Session, progress: Progress | None) -> Records:
        """Take the session through all of its market's time steps."""
        total, done = len(session.market.time), 0
        longest = max(_LONGEST_CHUNK // len(session.market.universe.symbols), 1)
        chunk = 1 if session.context else longest
        began = time.monotonic()
        while session.advance(chunk):
            done += chunk
            if progress:
                progress(done, total)
            before, began = began, time.monotonic()
            if began - before < _CHUNK_SECONDS:
                chunk = min(4 * chunk, longest)
        return Records.of(session.run)

    def run(
        self,
        strategy: Strategy,
        market: Market,
        *,
        progress: Progress | None = None,
        guarded: bool = False,
        decisions: Decisions | None = None,
    ) -> Result:
        """Run a strategy that no other run shares. Its array code is skipped, given its `decisions`."""
        params, session = strategy.params, None
        try:
            with isolated(strategy):
                decisions = decisions or decide(strategy, market.universe)
                session = Session(strategy, market, decisions)
                session.guarded = guarded
                with blame_strategy(strategy):
                    records = self.trade(session, progress)
        finally:
            if session and session.context:
                session.context.release()
        return Result(
            market,
            records,
            type(strategy).__name__,
            params,
            session.tags,
            session.tracks,
            strategy.metrics if overrides(type(strategy), "metrics") else None,
            market.notes + session.notes,
            strategy=strategy,
            decisions=decisions,
        )
