"""Bars pushed one at a time give the fills and the equity of a backtest."""

import numpy as np
import polars as pl
import pytest

import forestep as fs
from benchmarks.paper.bench_live import Tracked, WithPandas
from benchmarks.paper.checks import equals_backtest, pushed_singly
from forestep import indicators as ta
from forestep.trading.live import signals

BARS = fs.sample_bars(260)
COSTS = {"commission": 0.001, "slippage": 0.0005}


def rebuilt(bars, **changes):
    return fs.Bars(**{name: bars[name] for name in bars.names} | {"time": bars.time} | changes)


@pytest.mark.parametrize(
    "strategy", ["buy-and-hold", "sma-cross", "rsi-reversion", "breakout", Tracked, WithPandas]
)
def test_one_symbol(strategy):
    bars = fs.sample_bars(330, seed=3)
    assert len(equals_backtest(strategy, bars, 200, **COSTS).fills)


def test_a_start_in_the_history_or_after_it():
    for start in (BARS.time[40], BARS.time[150]):
        assert len(equals_backtest("sma-cross", BARS, 100, start=start).fills)


def test_a_portfolio_with_a_listing_a_delisting_a_holiday_and_deposits():
    gappy = fs.read_bars(fs.sample_bars(120, seed=3).to_polars().filter(pl.int_range(120) % 9 > 0))
    bars = {
        "A": BARS[:120],
        "B": fs.sample_bars(120, seed=1)[70:],
        "C": fs.sample_bars(80, seed=2),
        "D": gappy,
    }
    rotation = fs.registry.create("strategy", "momentum-rotation", lookback=5, top=2, every=4)
    for strategy in ("buy-and-hold", "sma-cross", rotation):
        result = equals_backtest(strategy, bars, 40, deposits={"2015-05-04": 5e3}, risk_free=0.03)
        assert strategy != "buy-and-hold" or "delisted" in result.fills["reason"]


def test_bars_of_different_lengths_and_zones():
    hours = fs.sample_bars(200, step="h")
    bars = {
        "H": rebuilt(hours, timezone="Europe/Berlin"),
        "L": rebuilt(fs.sample_bars(200, step="h", seed=1), timezone="Asia/Kolkata").resample("4h"),
    }
    strategy = fs.registry.create("strategy", "sma-cross", fast=2, slow=5)
    assert equals_backtest(strategy, bars, 60, **COSTS).fills["symbol"].n_unique() == 2


def test_a_split_and_a_dividend_that_the_history_had_no_column_for():
    split, dividend = np.ones(260), np.zeros(260)
    split[200], dividend[220] = 2, 0.5
    prices = {name: BARS[name] / np.cumprod(split) for name in ("open", "high", "low", "close")}
    bars = rebuilt(BARS, **prices, split=split, dividend=dividend)
    session = fs.LiveSession("buy-and-hold", rebuilt(BARS[:150]), lot=1)
    session.push(bars[150:])
    expected = fs.backtest("buy-and-hold", bars, start=bars.time[150], lot=1)
    assert np.array_equal(session.result.equity, expected.equity)
    assert session.result.stats["dividends"] > 0


def test_outside_data_is_joined_as_it_becomes_known():
    class Cheap(fs.Strategy):
        def rules(self, bars):
            return fs.Rules(enter=bars["score"] > 0, exit=bars["score"] < 0)

    score = pl.DataFrame({"time": BARS.time[::7], "score": np.sin(np.arange(38))})
    assert len(equals_backtest(Cheap, BARS, 220, data={"score": fs.Data(score, lag="2d")}).fills)


class Stateful(fs.Strategy):
    """Keeps arrays beside state, in every way that people do."""

    seen = []  # noqa: RUF012

    def setup(self, bars):
        self.count, self.mean = 0, ta.sma(bars.close, 5)
        self.book = {
            "rsi": ta.rsi(bars.close),
            "trades": 0,
            "slow": self.track(ta.sma(bars.close, 20)),
        }
        self.marks = np.zeros(len(bars))
        self.rising = lambda index, close=bars.close: close[index] > close[index - 1]

    def on_bar(self, ctx):
        self.count += 1
        Stateful.seen.append(ctx.index)
        self.marks[ctx.index] = self.marks[ctx.index - 1] + self.rising(ctx.index)
        wanted = self.mean[ctx.index] > self.book["slow"].now and self.book["rsi"][ctx.index] < 65
        assert len(ctx.history(1_000)) == ctx.index + 1
        if wanted != bool(ctx.position):
            self.book["trades"] += 1
            size = self.count + self.marks[ctx.index] + self.book["trades"] + len(self.seen)
            ctx.target(qty=size * wanted)


def test_arrays_from_setup_grow_and_the_state_beside_them_stays():
    assert len(equals_backtest(Stateful, BARS, 160).fills) > 3
    assert Stateful.seen == []


def test_a_trained_trader(tmp_path):
    pytest.importorskip("torch")
    learner = fs.registry.create(
        "strategy", "dqn-trader", history=4, hidden=(16,), updates=20, keep="last"
    )
    bars = fs.sample_bars(460)
    assert len(equals_backtest(fs.train(learner, bars[:400]).strategy, bars, 410).fills)


class EveryKernel(fs.Strategy):
    def rules(self, bars):
        high, low, close, volume = bars.high, bars.low, bars.close, bars.volume
        lines = [
            *(kernel(close, 13) for kernel in (ta.sma, ta.ema, ta.wma, ta.rsi, ta.stddev, ta.roc)),
            *(kernel(high, low, close) for kernel in (ta.atr, ta.adx, ta.cci, ta.willr, ta.trange)),
            *ta.macd(close),
            *ta.bbands(close),
            *ta.stoch(high, low, close),
            ta.obv(close, volume),
            ta.mfi(high, low, close, volume),
            ta.ema(np.append(np.full(7, np.nan), ta.sma(close, 22)[:-7]), 5),
        ]
        for line in lines:
            self.track(line)
        return fs.Rules(
            enter=ta.crossover(lines[0], lines[1]), stop_loss=fs.points(lines[6]), max_bars=4
        )


def test_a_long_history_is_not_read_again_and_every_bit_is_the_same(monkeypatch):
    monkeypatch.setattr(signals, "_WINDOW", 8)
    bars, lengths = fs.sample_bars(signals.LONG_HISTORY + 80, step="m"), []
    session = fs.LiveSession(EveryKernel, bars[:-80])
    decide = signals.decide
    monkeypatch.setattr(signals, "decide", lambda *a: lengths.append(len(a[1].time)) or decide(*a))
    for bar in range(-80, -10):
        session.push(bars[bar : bar + 1])
    session.push(bars[-10:])
    assert max(lengths) < 500
    expected = fs.backtest(EveryKernel, bars, start=bars.time[-80])
    for own, true in zip(session.result.tracks, expected.tracks, strict=True):
        assert own.values.tobytes() == true.values.tobytes(), own.name
    assert session.result.fills.equals(expected.fills)
    assert len(expected.fills)


@pytest.mark.parametrize(
    "line",
    [np.maximum.accumulate, lambda close: ta.kama(close, 10), lambda close: close - close[0]],
    ids=["running total", "TA-Lib", "first bar"],
)
def test_code_that_needs_the_whole_history_gets_it(line):
    class Whole(fs.Strategy):
        def rules(self, bars):
            self.track(line(bars.close))
            return fs.Rules()

    bars = fs.sample_bars(signals.LONG_HISTORY + 3, step="m", seed=2)
    (track,) = pushed_singly(Whole, bars, len(bars) - 3).result.tracks
    assert np.array_equal(track.values, line(bars.close), equal_nan=True)


def test_a_past_signal_that_changes_is_a_look_ahead_and_earns_nothing():
    class Peeking(fs.Strategy):
        def rules(self, bars):
            up = np.append(np.diff(bars.close) > 0, False)
            return fs.Rules(enter=up, exit=~up)

    session = fs.LiveSession(Peeking, BARS[:200])
    assert session.push(BARS[200:]) == []
    assert "enter at 2015-10" in session.look_ahead[0]
    assert session.result.guard == "unchecked"
    with pytest.raises(fs.LookAheadError):
        fs.LiveSession(Peeking, BARS, start="2015-02")


def test_a_bar_made_by_hand_takes_the_length_of_the_others():
    bars = fs.sample_bars(100, step="h")
    session = fs.LiveSession("buy-and-hold", bars[:70])
    fills = [fill for bar in range(70, 100) for fill in session.push(rebuilt(bars[bar : bar + 1]))]
    assert np.array_equal(session.bars.end, bars.end)
    assert [(fill.time, fill.price) for fill in fills] == [(bars.time[71], bars.open[71])]
    assert session.positions == {"SYNTH": fills[0].qty}


def test_a_refused_bar_changes_nothing():
    session = fs.LiveSession("buy-and-hold", {"A": BARS[:50], "B": BARS[:50]})
    assert "No bar has been traded yet" in str(session.result)
    session.push({"A": BARS[50:52]})
    for bars, cause in [
        ({"A": BARS[52:53], "B": BARS[50:51]}, "comes too late"),
        ({"A": BARS[51:53]}, "not after the last one"),
        ({"C": BARS[52:53]}, "Unknown symbol"),
        ({"A": rebuilt(BARS[52:54], timezone="UTC")}, "time zone"),
        (BARS.to_polars(), "push takes Bars"),
    ]:
        with pytest.raises(fs.ForestepError, match=cause):
            session.push(bars)
    before = session.result
    session.push({"A": BARS[52:53], "B": BARS[52:53]})
    assert (len(before.equity), len(session.result.equity)) == (2, 3)


def test_rolls_rates_funding_and_a_session():
    def contract(seed, count):
        return fs.sample_bars(count, seed=seed)

    class DayTrader(fs.Strategy):
        def rules(self, bars):
            return fs.Rules(enter=bars.close > bars.open, qty=1, flat_by="close")

    cross = fs.registry.create("strategy", "sma-cross", fast=2, slow=5, short=True)
    chain = fs.futures_chain({"FH1": contract(0, 40), "FM1": contract(1, 70)}, 3)
    funding = pl.DataFrame({"time": BARS.time, "rate": 1e-4})
    abroad = {"currency": "USD", "instruments": {"SYNTH": {"currency": "EUR"}}}
    assert "roll" in equals_backtest(cross, chain, 20, lot=1).fills["reason"]
    assert equals_backtest(cross, BARS[:40], 20, funding=funding).stats["carry"]
    assert len(
        equals_backtest(cross, BARS[:40], 20, fx={"EURUSD": contract(2, 40)}, **abroad).fills
    )
    hours = fs.sample_bars(170, step="h").with_session("09:00-16:00")
    assert "session_close" in equals_backtest(DayTrader, hours, 10).fills["reason"]
