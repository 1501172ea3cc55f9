"""Plain backtrader, with nothing of ours in it but the bars, and what it is compared with."""

from dataclasses import dataclass

import backtrader as bt
import numpy as np

import forestep as fs
from benchmarks.trading.strategies import Cross, CrossByBar
from forestep import indicators as ta
from forestep_plugins.backtrader_adapter.feed import BarsFeed

CENT = 0.005


@dataclass
class Outcome:
    equity: np.ndarray
    fills: list
    """(symbol, step, qty, price, fee), sorted."""
    strategy: object = None

    @classmethod
    def of(cls, result):
        steps = np.searchsorted(result.time, result.fills["time"].to_numpy()).tolist()
        rows = result.fills.select("symbol", "qty", "price", "fee").rows()
        fills = [(row[0], step, *row[1:]) for step, row in zip(steps, rows, strict=True)]
        return cls(result.equity, sorted(fills))

    def agrees_with(self, other):
        same_orders = [fill[:2] for fill in self.fills] == [fill[:2] for fill in other.fills]
        return (
            same_orders
            and np.allclose([f[2:] for f in self.fills], [f[2:] for f in other.fills], 1e-9, 1e-9)
            and np.abs(self.equity - other.equity).max() < CENT
        )


class Recorder(bt.Analyzer):
    def start(self):
        self.equity, self.fills = [], []

    def next(self):
        self.equity.append(self.strategy.broker.getvalue())

    def notify_order(self, order):
        if order.status == order.Completed:
            done = order.executed
            self.fills.append(
                (order.data._name, len(self.equity), done.size, done.price, done.comm)
            )


def plain_backtrader(strategy, bars, cash, commission, **params):
    cerebro = bt.Cerebro(stdstats=False)
    for one in fs.Universe(bars).values():
        cerebro.adddata(BarsFeed(one))
    cerebro.broker.setcash(cash)
    cerebro.broker.setcommission(commission=commission)
    cerebro.addstrategy(strategy, **params)
    cerebro.addanalyzer(Recorder)
    (ran,) = cerebro.run()
    recorder = ran.analyzers[0]
    return Outcome(np.array(recorder.equity), sorted(recorder.fills), ran)


class Signalled(bt.Strategy):
    params = (("up", None),)

    def next(self):
        if self.p.up[len(self) - 1]:
            if not self.position:
                self.buy(size=10)
        elif self.position:
            self.close()


def crosses(bars):
    """backtrader's outcome on the cross's signals, then those of `Cross` and `CrossByBar`."""
    account = {"cash": max(100_000, 100 * bars.high.max()), "commission": 0.001}
    up = ta.sma(bars.close, 10) > ta.sma(bars.close, 30)
    ours = [
        Outcome.of(fs.backtest(style, bars, spread=0, **account)) for style in (Cross, CrossByBar)
    ]
    return plain_backtrader(Signalled, bars, up=up, **account), *ours


def monthly_rebalances(stocks):
    """backtrader's outcome and ours for 10,000 in whole shares of each stock, set each month."""
    universe = fs.Universe(stocks)
    months = universe.time.astype("datetime64[M]")
    due = np.append(True, months[1:] != months[:-1])

    class Theirs(bt.Strategy):
        def next(self):
            for data in self.datas if due[len(self) - 1] else ():
                self.order_target_size(data, target=10_000 // data.close[0])

    class Ours(fs.Strategy):
        def on_bar(self, ctx):
            for symbol in ctx.symbols if due[ctx.index] else ():
                ctx[symbol].target(qty=10_000 // ctx[symbol].close)

    account = {"cash": 1_000_000, "commission": 0.001}
    ours = Outcome.of(fs.backtest(Ours, universe, **account))
    return plain_backtrader(Theirs, universe, **account), ours


def on_common_days(stocks):
    """The stocks on the days that all of them have: the oracle needs identical timestamps."""
    universe = fs.Universe(stocks)
    start = max(bars.time[0] for bars in universe.values())
    end = min(bars.time[-1] for bars in universe.values())
    return {
        symbol: bars[np.searchsorted(bars.time, start) : np.searchsorted(bars.time, end, "right")]
        for symbol, bars in universe.items()
    }
