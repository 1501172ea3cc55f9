"""Running either kind of strategy inside Cerebro."""

from collections.abc import Callable
from typing import Any

import backtrader as bt
import numpy as np

import forestep as fs
from forestep.trading.strategy.signals import decide
from forestep_plugins.backtrader_adapter.brokers import LedgerBroker, MirrorBroker
from forestep_plugins.backtrader_adapter.feed import END_OF_DAY, BarsFeed, day_numbers, is_daily
from forestep_plugins.backtrader_adapter.lookahead import Watch, compare_reruns
from forestep_plugins.backtrader_adapter.terms import configure
from forestep_plugins.backtrader_adapter.wrapping import Wrapped, indicator_tracks

Progress = Callable[[int, int], None] | None
_OPEN_CALLBACKS = ("prenext_open", "nextstart_open", "next_open")


class _WarmUp(bt.Analyzer):  # type: ignore[misc]
    """Keeps a strategy in `prenext` until each feed has delivered so many bars."""

    params = (("bars", ()),)

    def start(self) -> None:
        for feed, needed in zip(self.datas, self.strategy._minperiods, strict=True):
            if needed > feed.buflen():  # backtrader would stop with a bare IndexError.
                raise fs.ForestepError(
                    f"The strategy's indicators need {needed:,} bars, and {feed._name} has {feed.buflen():,}."
                )
        self.strategy._minperiods = list(map(max, self.strategy._minperiods, self.p.bars))


def _cerebro(broker: LedgerBroker, universe: fs.Universe, first_step: int, **options: bool) -> Any:
    """A Cerebro with this broker, and the bars from `first_step` on."""
    cerebro = bt.Cerebro(**options)
    cerebro.setbroker(broker)
    numbers = day_numbers(universe, END_OF_DAY if all(map(is_daily, universe.values())) else None)
    for symbol, bars in universe.items():
        steps = universe.steps_of(symbol)
        first = int(np.searchsorted(steps, first_step))
        if first < len(bars):
            cerebro.adddata(BarsFeed(bars[first:], numbers[steps[first:]]), name=symbol)
    return cerebro


def _costs(broker: LedgerBroker) -> tuple[Any, ...]:
    return dict(broker.comminfo), broker.p.slip_perc, broker.p.slip_fixed, broker.p.filler


def _run_ours(session: fs.Session, progress: Progress) -> fs.Records:
    broker = MirrorBroker(session, 0, progress)
    configure(broker, session.market, sizes_itself=False)
    if hasattr(session.strategy, "bar_by_bar"):
        # A learned strategy then rebuilds its state from the bars so far, as it would live.
        session.strategy.bar_by_bar = True
    _cerebro(broker, session.market.universe, session.market.first_step, stdstats=False).run()
    return broker.ledger.finish()


def _prepare(session: fs.Session, wrapped: Wrapped, shown: fs.Universe, progress: Progress) -> Any:
    """A Cerebro that is ready to run a backtrader strategy on the bars `shown`."""
    market, original = session.market, wrapped.original
    broker = LedgerBroker(session, market.first_step, progress)
    configure(broker, market, sizes_itself=True)
    sees_open = any(
        getattr(original, name) is not getattr(bt.Strategy, name) for name in _OPEN_CALLBACKS
    )
    cerebro = _cerebro(broker, shown, 0, cheat_on_open=sees_open)
    cerebro.addstrategy(original, **wrapped.original_params())
    warm_up = [
        market.universe.rows_before(feed._name, market.first_step + 1) for feed in cerebro.datas
    ]
    cerebro.addanalyzer(_WarmUp, bars=warm_up)
    return cerebro


def _run_theirs(session: fs.Session, wrapped: Wrapped, progress: Progress) -> fs.Records:
    market = session.market
    cerebro = _prepare(session, wrapped, market.universe, progress)
    if session.guarded:
        cerebro.addanalyzer(Watch)
    broker = cerebro.getbroker()
    costs = _costs(broker)
    strategies = cerebro.run()
    for strategy in strategies:
        session.tracks += indicator_tracks(strategy, market.universe)
    if _costs(broker) != costs:
        session.notes.append(
            "The strategy set costs of its own, which replace those assumed above."
        )
    if broker.p.coo or broker.p.coc:
        session.notes.append(
            f"backtrader's cheat-on-{'close' if broker.p.coc else 'open'} is on: the strategy "
            "trades at a price that it has already seen."
        )
    if (left := len(market.time) - max(broker.steps_done, 0)) > 0:
        session.notes.append(
            f"The strategy stopped {left:,} bar(s) early; its positions were held."
        )
    records: fs.Records = broker.ledger.finish()

    def rerun(shown: fs.Universe, steps: int) -> Any:
        again = _prepare(fs.Session(wrapped, market, decide(wrapped, shown)), wrapped, shown, None)
        again.addanalyzer(Watch, steps=steps)
        return _watch_of(again.run()[0])

    for watch in map(_watch_of, strategies if session.guarded else ()):
        if watch.may_read_ahead:
            compare_reruns(session, records, watch, rerun)
    return records


def _watch_of(strategy: Any) -> Watch:
    return next(one for one in strategy.analyzers if isinstance(one, Watch))


def run(session: fs.Session, progress: Progress) -> fs.Records:
    """Take a session through its market."""
    strategy = session.strategy
    if isinstance(strategy, Wrapped):
        return _run_theirs(session, strategy, progress)
    return _run_ours(session, progress)
