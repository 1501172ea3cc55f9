"""Weights by name and by date, schedules, and runs that own the arrays that they read."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

import forestep as fs
from forestep import indicators as ta
from tests.trading.scripted import bars_of, stamps

BARS = {name: fs.sample_bars(130, seed=seed) for seed, name in enumerate(["AAA", "BBB", "CCC"])}
ROW = [0.6, 0.3, 0.0]


def run(make, bars=BARS):
    class Given(fs.Strategy):
        def weights(self, bars):
            return make(bars)

    return fs.backtest(Given(), bars)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame], ids=["pandas", "polars"])
def test_a_frames_columns_go_by_name(frame):
    def named(**weights):
        return lambda bars: frame({name: np.full(len(bars.time), w) for name, w in weights.items()})

    expected = run(lambda bars: np.tile(ROW, (len(bars.time), 1))).equity
    assert np.array_equal(run(named(ccc=0.0, aaa=0.6, bbb=0.3)).equity, expected)
    assert np.array_equal(run(named(BBB=0.3, AAA=0.6)).equity, expected)
    with pytest.raises(fs.ForestepError, match="DDD"):
        run(named(AAA=0.6, BBB=0.3, DDD=0.0))


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_weights_may_have_rows_for_only_some_dates(library):
    dates = np.array(["2015-02-02", "2015-02-28", "2030-01-01"], "M8[us]")
    values = dict(zip(BARS, np.array([ROW, ROW[::-1], ROW]).T, strict=True))
    frame = (
        pd.DataFrame(values, dates)
        if library == "pandas"
        else pl.DataFrame({"date": dates, **values})
    )
    days = run(lambda bars: frame).fills["time"].dt.strftime("%m-%d").unique().sort()
    assert days.to_list() == ["02-03", "03-03"]  # The 28th was a Saturday, so Monday decides.


def scheduled_days(bars, name):
    universe = fs.Universe(bars)
    return [str(day)[5:10] for day in universe.local_time[universe.schedule(name)]]


def test_schedules_follow_the_calendar():
    # Friday the 29th of March was a holiday.
    days = np.busday_offset("2024-01-02", np.arange(86), holidays=["2024-03-29"])
    stock = bars_of(*[100] * 86, time=days)
    assert scheduled_days(stock, "month_end") == ["01-31", "02-29", "04-01", "04-30"]
    assert scheduled_days(stock, "month_start") == ["02-01", "03-01", "04-01", "05-01"]
    assert scheduled_days(stock, "weekly")[:2] == ["01-05", "01-12"]
    assert scheduled_days(bars_of(*[100] * 100), "quarter_end") == ["03-31"]
    hours = bars_of(
        *[100] * 21,
        time=np.concatenate([stamps(f"2024-01-{day}T09:00", 7, 60) for day in (29, 30, 31)]),
    )
    assert fs.Universe(hours).schedule("month_end").nonzero()[0].tolist() == [20]
    with pytest.raises(fs.ForestepError, match="month_end"):
        scheduled_days(stock, "month-end")
    pytest.importorskip("exchange_calendars")
    assert scheduled_days(stock.with_session("XNYS"), "month_end") == [
        "01-31",
        "02-29",
        "03-28",
        "04-30",
    ]


@pytest.mark.parametrize("name", ["week_end", "month_end", "month_start"])
def test_a_schedule_reads_no_later_bar(name):
    days = np.sort(np.random.default_rng(0).choice(120, 70, replace=False))
    universe = fs.Universe(bars_of(*[100] * 70, time=np.datetime64("2024-01-01") + days))
    whole = universe.schedule(name)
    assert all(np.array_equal(universe.head(n).schedule(name), whole[:n]) for n in range(1, 70))


def test_holdings_drift_between_rebalances():
    result = run(lambda bars: bars.rebalance("month_end", ROW))
    assert result.fills["time"].dt.day().max() <= 4
    assert result.fills["time"].n_unique() == 6


def test_a_scratch_array_may_be_refilled_for_each_symbol():
    class Fresh(fs.Strategy):
        def rules(self, bars):
            up = bars.close > ta.sma(bars.close, 10)
            return fs.Rules(enter=up, exit=~up, qty=1_000 / bars.close)

    class Scratch(fs.Strategy):
        def setup(self, bars):
            self.up, self.down = np.zeros((2, len(bars.time)), bool)
            self.qty = np.zeros(len(bars.time))

        def rules(self, bars):
            self.up[:] = bars.close > ta.sma(bars.close, 10)
            self.down[:], self.qty[:] = ~self.up, 1_000 / bars.close
            return fs.Rules(enter=self.up, exit=self.down, qty=self.qty)

    assert fs.backtest(Scratch(), BARS).fills.equals(fs.backtest(Fresh(), BARS).fills)


def test_a_tracked_array_may_be_resized():
    class Resizing(fs.Strategy):
        def setup(self, bars):
            self.values, self.seen = np.array(bars.close), []
            self.line = self.track(self.values)

        def on_bar(self, ctx):
            self.values.resize(1 + ctx.index * 1_000, refcheck=False)
            self.values[:] = 0
            self.seen.append(self.line.now)

    assert (
        fs.backtest(Resizing(), BARS["AAA"], guard=False).strategy.seen
        == BARS["AAA"].close.tolist()
    )
