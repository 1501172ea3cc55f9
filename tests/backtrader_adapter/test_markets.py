"""Daily bars as backtrader's own feeds stamp them, and the markets' rules on its engine."""

import datetime

import backtrader as bt
import pytest
from pytest import approx

import forestep as fs
from tests.trading.scripted import bars_of, fault, play, stamps

BARS = fs.sample_bars(120)


def on_timer(**timer):
    class Timed(bt.Strategy):
        def __init__(self):
            self.add_timer(**timer)

        def notify_timer(self, timer, when):
            self.buy(size=1)

    return Timed


class Expiring(bt.Strategy):
    def next(self):
        valid = self.data.datetime.date() + datetime.timedelta(days=2)
        self.buy(size=1, exectype=bt.Order.Limit, price=self.data.close[0] * 0.99, valid=valid)


@pytest.mark.parametrize(
    "strategy",
    [
        on_timer(when=bt.timer.SESSION_END, monthdays=[1]),
        on_timer(when=datetime.time(15, 30), weekdays=[1]),
        Expiring,
    ],
    ids=["session end", "15:30", "valid"],
)
def test_timers_and_dates_work_as_on_backtraders_csv_feeds(strategy, tmp_path):
    table = BARS.to_polars()
    table.write_csv(tmp_path / "bars.csv", datetime_format="%Y-%m-%d")
    cerebro = bt.Cerebro(stdstats=False)
    cerebro.broker.set_cash(100_000)
    cerebro.adddata(
        bt.feeds.GenericCSVData(
            dataname=str(tmp_path / "bars.csv"), dtformat="%Y-%m-%d", openinterest=-1
        )
    )
    cerebro.addstrategy(strategy)
    held = cerebro.run()[0].position.size
    result = fs.backtest(strategy, BARS)
    assert len(result.fills) == held > 0
    assert result.equity[-1] == approx(cerebro.broker.getvalue())


class InAndOut(bt.Strategy):
    def next(self):
        if len(self) <= 2:
            (self.buy if len(self) == 1 else self.sell)(size=1)


class Holding(bt.Strategy):
    def nextstart(self):
        self.buy(size=900)


def test_nothing_fills_in_a_halt():
    script = {0: lambda ctx: ctx.buy(qty=1), 1: lambda ctx: ctx.sell(qty=1)}
    for result in (
        fs.backtest(InAndOut, fault("halt.csv")),
        play(script, fault("halt.csv"), engine="backtrader"),
    ):
        assert result.fills["price"].to_list() == [100, 60]


def test_a_delisted_symbol_is_settled():
    for strategy in (Holding, "buy-and-hold"):
        result = fs.backtest(strategy, fault("delisted"), engine="backtrader")
        assert result.trades["exit_reason"][0] == "delisted"


def test_a_withdrawal_is_no_free_loan():
    bars, deposits = bars_of(*[100] * 5), {"2024-01-04": -40_000}
    result = fs.backtest("buy-and-hold", bars, deposits=deposits, engine="backtrader")
    assert result.fills["reason"].to_list() == ["market", "withdrawal"]
    assert result.position()[-1] == approx(600)
    with pytest.raises(fs.ForestepError, match="withdrawal"):
        fs.backtest(Holding, bars, deposits=deposits)


def test_what_backtrader_would_get_wrong_is_refused():
    mixed = {"A": bars_of(100, 100), "B": bars_of(*[100] * 48, time=stamps("2024-01-01", 48, 60))}
    with pytest.raises(fs.ForestepError, match="differ in length"):
        fs.backtest(Holding, mixed)
    crash = bars_of(100, 100, (100, 100, 70, 100))
    with pytest.raises(fs.ForestepError, match="ruined"):
        play(
            {0: lambda ctx: ctx.buy(weight=5)},
            crash,
            leverage=10,
            maintenance_margin=0,
            engine="backtrader",
        )
