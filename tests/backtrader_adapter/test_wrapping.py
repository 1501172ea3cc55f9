"""Existing `bt.Strategy` classes on our bars, and our bars in other people's Cerebro."""

import datetime
import pickle
from pathlib import Path

import backtrader as bt
import numpy as np
import pandas as pd
import pytest
from pytest import approx

import forestep as fs
from forestep import indicators as ta
from forestep_plugins.backtrader_adapter.feed import BarsFeed
from tests.backtrader_adapter.oracle import Outcome, plain_backtrader
from tests.backtrader_adapter.streams import CASH, Maker, gappy_bars
from tests.trading.scripted import FLAT, bars_of

BARS = fs.sample_bars(300, seed=3)


class Theirs(bt.Strategy):
    params = (("period", 15), ("size", 10), ("weights", None), ("average", bt.ind.SMA))

    def __init__(self):
        self.line = self.p.average(self.data.close, period=self.p.period)
        self.rsi = bt.ind.RSI()

    def next(self):
        print("a log line")
        side = 1 if self.data.close[0] > self.line[0] else -1
        self.order_target_size(target=side * self.p.size)


def test_it_runs_unchanged_and_gives_plain_backtraders_numbers():
    result = fs.backtest(Theirs, BARS, commission=0.001)
    assert result.engine == "backtrader"
    assert Outcome.of(result).agrees_with(plain_backtrader(Theirs, BARS, 100_000, 0.001))
    assert result.trades["pnl"].sum() == approx(result.equity[-1] - 100_000)
    assert [track.name.split()[0] for track in result.tracks] == ["SMA", "RSI"]
    assert result.tracks[0].values == approx(ta.sma(BARS.close, 15), nan_ok=True)


def test_every_order_type_is_booked():
    reasons = set()
    for seed in range(15):
        bars = {symbol: gappy_bars(seed, symbol) for symbol in "AB"}
        maker = fs.trading.backtesting.strategy_class(Maker)(seed=seed)
        result = fs.backtest(maker, bars, cash=CASH, commission=0.001, guard=False)
        assert Outcome.of(result).agrees_with(plain_backtrader(Maker, bars, CASH, 0.001, seed=seed))
        reasons.update(result.fills["reason"])
    assert reasons >= {"stop_limit", "trailing_stop", "on_close", "stop_loss", "take_profit"}


def test_the_command_takes_its_params_and_keeps_its_prints_out_of_json(cli):
    name = f"{Path(__file__)}:Theirs"
    stats = cli("backtest", name, "-p", "period=40", "-p", "size=2.5", "--json").json
    plain = plain_backtrader(Theirs, fs.sample_bars(), 100_000, 0, period=40, size=2.5)
    assert stats["final_equity"] == approx(plain.equity[-1], abs=0.005)
    assert "Did you mean 'period'" in cli("backtest", name, "-p", "perod=40").err
    assert "runs on that engine alone" in cli("backtest", name, "--engine", "forestep").err
    assert "the setting lot" in cli("backtest", name, "--lot", "1").err


def test_it_can_be_sent_to_another_process():
    strategy = fs.trading.backtesting.strategy_class(Theirs)(period=7, weights_=[1])
    assert pickle.loads(pickle.dumps(strategy)).params == strategy.params


def test_warm_up_feeds_its_indicators_and_trades_nothing():
    result = fs.backtest(Theirs, BARS, start="2015-06-01")
    assert result.time[0] == np.datetime64("2015-06-01")
    assert result.fills["time"].to_numpy()[0] == result.time[1]
    assert not len(result.refusals)


def test_too_few_bars_for_its_indicators_are_named():
    with pytest.raises(fs.ForestepError, match="need 15 bars, and SYNTH has 14"):
        fs.backtest(Theirs, BARS[:14])
    assert not len(fs.backtest(Theirs, BARS[:15]).fills)


def on_first_bar(action, **methods):
    return type(bt.Strategy)("Once", (bt.Strategy,), {"nextstart": action, **methods})


def test_a_rejected_order_is_a_refusal():
    result = fs.backtest(on_first_bar(lambda self: self.buy(size=1e6, name="big")), BARS[:5])
    assert result.refusals.drop("time").rows() == [("SYNTH", 1e6, 0, "not enough cash", "big")]


def test_its_own_commission_counts_but_its_own_cash_is_refused():
    def buy(self):
        self.buy(size=1)

    charged = on_first_bar(buy, start=lambda self: self.broker.setcommission(0.01))
    result = fs.backtest(charged, bars_of(100, 100))
    assert result.stats["fees"] == approx(1)
    assert "costs of its own" in str(result)
    with pytest.raises(fs.ForestepError, match="--cash"):
        fs.backtest(on_first_bar(buy, start=lambda self: self.broker.setcash(5)), BARS)


def test_cheating_and_stopping_early_are_said():
    def peek(self):
        if len(self) == 1:
            self.buy(size=1)

    class Peeks(bt.Strategy):
        next_open = peek

        def next(self):
            if self.position:
                self.env.runstop()

    result = fs.backtest(Peeks, bars_of(FLAT, 101, 102, 105))
    assert result.equity[-1] == 100_004
    assert "cheat-on-open" in result.notes[0]
    assert "stopped 2 bar(s) early" in result.notes[1]


@pytest.mark.parametrize("line", ["close", "average"])
def test_reading_ahead_is_refused(line):
    class Peeks(bt.Strategy):
        def __init__(self):
            self.read = {"close": self.data.close, "average": bt.ind.SMA(period=3)}[line]

        def next(self):
            if len(self) < 10 and self.read[1] > self.read[0]:
                self.buy()

    with pytest.raises(fs.LookAheadError, match=r"\[1\]"):
        fs.backtest(Peeks, BARS[:20])
    assert len(fs.backtest(Peeks, BARS[:20], guard=False).fills)


def test_an_error_shows_its_own_line():
    class Faulty(bt.Strategy):
        def next(self):
            self.buy(size=1 / 0)

    with pytest.raises(fs.PluginError, match=r"(?s)Faulty raised ZeroDivisionError.*size=1 / 0"):
        fs.backtest(Faulty, BARS)


@pytest.mark.parametrize(
    ("bars", "timeframe"),
    [
        (BARS[:40], (bt.TimeFrame.Days, 1)),
        (fs.sample_bars(40, step="h"), (bt.TimeFrame.Minutes, 60)),
        (BARS.resample("1w"), (bt.TimeFrame.Weeks, 1)),
    ],
)
def test_the_feed_holds_what_backtraders_own_pandas_feed_does(bars, timeframe):
    columns = {name: getattr(bars, name) for name in ("open", "high", "low", "close", "volume")}
    frame = pd.DataFrame(columns | {"openinterest": 0.0}, index=bars.time)
    if timeframe[0] >= bt.TimeFrame.Days:  # Its CSV feeds stamp a day at the end of the session.
        frame.index += pd.Timedelta(days=1, microseconds=-10)
    cerebro = bt.Cerebro(stdstats=False)
    ours = cerebro.adddata(BarsFeed(bars))
    theirs = cerebro.adddata(bt.feeds.PandasData(dataname=frame))
    cerebro.run()
    assert [line.array for line in ours.lines] == [line.array for line in theirs.lines]
    assert (ours._name, ours._timeframe, ours._compression) == ("SYNTH", *timeframe)


@pytest.mark.parametrize("crop", [{}, {"fromdate": datetime.datetime(2015, 2, 2)}])
def test_a_feed_gives_the_same_bars_preloaded_or_not(crop):
    class Seen(bt.Strategy):
        def start(self):
            self.rows = []

        def next(self):
            self.rows.append([line[0] for line in self.data.lines])

    def rows(preload):
        cerebro = bt.Cerebro(preload=preload, stdstats=False)
        cerebro.adddata(BarsFeed(fs.sample_bars(50), **crop))
        cerebro.addstrategy(Seen)
        return cerebro.run()[0].rows

    assert rows(preload=True) == rows(preload=False)
    assert len(rows(preload=True)) == (28 if crop else 50)
