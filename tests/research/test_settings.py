"""Sweeps, walk-forward tests and the guard honour the settings that bring in other data."""

import numpy as np
import polars as pl
import pytest

import forestep as fs
from tests.research.strategies import Cross

BARS = {name: fs.sample_bars(400, seed=seed) for seed, name in enumerate("AB")}
TIME = BARS["A"].time


def table_of(values):
    return fs.Data(pl.DataFrame({"time": TIME, "value": values}), lag="0d")


class Filtered(Cross):
    def rules(self, bars):
        rules = super().rules(bars)
        return fs.Rules(
            enter=rules.enter & (bars["mood"] > 0), exit=rules.exit, stop_loss=fs.percent(2)
        )


SETTINGS = {
    "data": {"mood": table_of(np.random.default_rng(0).normal(size=400))},
    "members": pl.DataFrame({"symbol": ["A", "B"], "start": TIME[[0, 0]], "end": TIME[[399, 300]]}),
    "currency": "EUR",
    "instruments": {"A": {"currency": "USD"}},
    "fx": {"EURUSD": fs.sample_bars(400, seed=5)},
    "cash_rate": 0.02,
    "funding": pl.DataFrame({"time": TIME, "rate": np.full(400, 1e-4)}),
    "benchmark": fs.sample_bars(400, seed=6),
}


def test_a_sweep_and_a_walk_forward_test_equal_their_backtests():
    table = fs.sweep(Filtered, BARS, {"fast": [5, 8, 11]}, **SETTINGS)
    stats = fs.backtest(Filtered(fast=8), BARS, **SETTINGS).stats
    assert repr({name: table[name][1] for name in stats}) == repr(stats)
    assert all(stats[name] for name in ("funding", "interest", "alpha"))

    walk = fs.walk_forward(Filtered, BARS, {"fast": [5, 8, 11]}, train=200, test=200, **SETTINGS)
    chosen = Filtered(fast=walk.windows["fast"][0])
    assert walk.stats == fs.backtest(chosen, BARS, start=TIME[200], **SETTINGS).stats
    trained = fs.backtest(chosen, BARS, end=TIME[199], **SETTINGS).stats
    assert walk.windows["train_sharpe"][0] == trained["sharpe"]
    assert (table.guard, walk.guard) == ("proven", "proven")


def test_a_label_that_comes_as_outside_data_is_stopped():
    close = BARS["A"].close
    with pytest.raises(fs.LookAheadError, match="the column 'mood'"):
        fs.backtest(Filtered, BARS["A"], data={"mood": table_of(np.append(np.diff(close), 0))})


def test_knowing_who_leaves_the_index_is_stopped():
    class Early(fs.Strategy):
        def weights(self, bars):
            member = bars.matrix("member")
            return member * member[np.minimum(np.arange(len(member)) + 5, len(member) - 1)] / 2

    with pytest.raises(fs.LookAheadError):
        fs.backtest(Early, BARS, members=SETTINGS["members"])


@pytest.mark.parametrize("ahead", [0, 1])
def test_on_bar_is_replayed_with_finer_bars(ahead):
    class Kept(fs.Strategy):
        def setup(self, bars):
            self.up = np.roll(bars.close > bars.open, -ahead)

        def on_bar(self, ctx):
            if self.up[ctx.index] and not ctx.position:
                ctx.buy(qty=1, stop_loss=fs.percent(0.1), take_profit=fs.percent(0.1))

    minutes = fs.sample_bars(12_000, step="m")
    try:
        verdict = fs.backtest(Kept, minutes.resample("1h"), finer=minutes).guard
    except fs.LookAheadError:
        verdict = "stopped"
    assert verdict == ("stopped" if ahead else "sampled")
