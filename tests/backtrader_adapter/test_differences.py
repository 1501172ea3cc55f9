"""What docs/backtrader.md says that backtrader does outside the oracle's conditions."""

import backtrader as bt
import numpy as np
import pytest

import forestep as fs
from tests.trading.scripted import FLAT, bars_of, play


def bracket(self):
    self.buy_bracket(size=1, exectype=bt.Order.Market, stopprice=95, limitprice=110)


def limit(self, price, **options):
    return self.buy(size=1, price=price, exectype=bt.Order.Limit, **options)


HOURS = np.array(["2024-01-01T10", "2024-01-01T11", "2024-01-01T12", "2024-01-02T10"], "M8[us]")
DIP = (100, 100, 89, 92)
CASES = {
    "bracket, then a market exit": (
        [bracket, lambda self: self.close()],
        bars_of(FLAT, FLAT, (99, 100, 90, 92)),
        [(1, 100), (-1, 95), (-1, 99)],
    ),
    "oco": ([lambda self: limit(self, 95, oco=limit(self, 90))], bars_of(FLAT, DIP), [(1, 90)]),
    "cancelled at once": ([lambda self: self.cancel(self.buy())], bars_of(100, 100), [(1, 100)]),
    "day limit": ([lambda self: limit(self, 95, valid=bt.Order.DAY)], bars_of(FLAT, DIP), []),
    "no new bar": (
        [lambda self: limit(self, 95)],
        {
            "A": bars_of(DIP, 100, time=np.array(["2024-01-01", "2024-01-03"], "M8[D]")),
            "B": bars_of(100, 100, 100),
        },
        [(1, 95)],
    ),
    "unaffordable buy, then a sell": (
        [lambda self: self.buy(size=1), lambda self: (self.buy(size=1e6, data="B"), self.close())],
        {"A": bars_of(100, 100, 100), "B": bars_of(100, 100, 100)},
        [(1, 100)],
    ),
    "gap up": ([lambda self: self.order_target_percent(target=1)], bars_of(100, 101), []),
    "large short": ([lambda self: self.sell(size=1e6)], bars_of(100, 100), [(-1e6, 100)]),
    "intraday close": (
        [lambda self: self.buy(exectype=bt.Order.Close)],
        bars_of(100, 101, 102, 103, time=HOURS),
        [(1, 102)],
    ),
    "before the first bar": (
        [lambda self: self.buy(size=self.data[-1])],
        bars_of(9, 8, 7),
        [(7, 8)],
    ),
}


@pytest.mark.parametrize(("script", "bars", "fills"), CASES.values(), ids=CASES)
def test_a_backtrader_strategy(script, bars, fills):
    class Scripted(bt.Strategy):
        def next(self):
            if len(self) <= len(script):
                script[len(self) - 1](self)

    assert fs.backtest(Scripted, bars).fills.select("qty", "price").rows() == fills


def test_a_forestep_strategy():
    def both(script, bars, **settings):
        engines = ("forestep", "backtrader")
        return [play(script, bars, engine=engine, **settings).fills[-1] for engine in engines]

    oco = {0: lambda ctx: ctx.buy(qty=1, limit=95, oco=ctx.buy(qty=1, limit=90))}
    assert [fill["price"].item() for fill in both(oco, bars_of(FLAT, DIP))] == [95, 90]
    reversal = {0: lambda ctx: ctx.buy(qty=1), 1: lambda ctx: ctx.sell(qty=2)}
    assert [fill["fee"].item() for fill in both(reversal, bars_of(9, 9, 9), fee_flat=1)] == [1, 2]
    on_close = {0: lambda ctx: ctx.buy(qty=1, on_close=True)}
    slipped = both(on_close, bars_of(FLAT, DIP), slippage_points=1)
    assert [fill["price"].item() for fill in slipped] == [93, 92]
