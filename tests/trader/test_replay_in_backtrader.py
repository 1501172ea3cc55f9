import backtrader as bt
import numpy as np
import pytest

import forestep as fs
from forestep.trading.learning.accounts import judge
from forestep.trading.learning.training import train
from forestep_plugins.backtrader_adapter.candle_reward import CandleReward
from forestep_plugins.backtrader_adapter.feed import BarsFeed
from forestep_plugins.dqn_trader.strategy import DqnTrader
from tests.trader.conftest import small
from tests.trader.test_rewards import candles


@pytest.fixture
def analyses(monkeypatch):
    """Adds the analyzer to each Cerebro that runs, and collects what it found."""
    found, run = [], bt.Cerebro.run

    def run_with_analyzer(cerebro):
        cerebro.addanalyzer(CandleReward, _name="candle")
        strategies = run(cerebro)
        found.append(strategies[0].analyzers.candle.get_analysis())
        return strategies

    monkeypatch.setattr(bt.Cerebro, "run", run_with_analyzer)
    return found


def assert_engines_agree(trader, bars, path, analyses):
    train(trader, bars, split=(len(bars) - 700, 300, 400), commission=1e-5).save(path)
    ours, theirs = (
        fs.backtest(DqnTrader(model=path), bars, engine=engine, commission=1e-5)
        for engine in ("forestep", "backtrader")
    )
    assert ours.stats["trades"] > 10
    assert np.array_equal(np.sign(ours.position()), np.sign(theirs.position()))
    assert analyses[0]["rewards"] == judge(ours, trader.candle()).rewards.tolist()
    assert (
        analyses[0]["candle_reward"] == theirs.stats["candle_reward"] == ours.stats["candle_reward"]
    )
    np.testing.assert_allclose(theirs.equity, ours.equity, rtol=0, atol=0.005)


def test_both_engines_agree_on_real_bars(shared, tmp_path, analyses):
    bars = fs.read_bars(shared / "bars/history/EURUSD_H1_2024_2025_mt5.csv")
    assert_engines_agree(small(history=20), bars, tmp_path / "model", analyses)


def test_both_engines_agree_with_a_position_and_a_feature_that_never_forgets(tmp_path, analyses):
    trader = small(reward="net", features="obv", keep="last", updates=200)
    assert_engines_agree(trader, fs.sample_bars(1_800, step="h"), tmp_path / "model", analyses)


def test_in_cerebro_each_state_is_built_from_the_bars_seen_so_far(sine, model, monkeypatch):
    last_bars, states = [], DqnTrader.states
    monkeypatch.setattr(
        DqnTrader,
        "states",
        lambda self, bars: last_bars.append(bars.time[-1]) or states(self, bars),
    )
    fs.backtest(DqnTrader(model=model), sine[:820], engine="backtrader", guard=False)
    assert last_bars[-20:] == list(sine.time[800:820])


def test_the_analyzer_judges_any_backtrader_strategy_after_its_warm_up(analyses):
    class Scripted(bt.Strategy):
        def __init__(self):
            bt.indicators.SMA(period=2)

        def next(self):
            self.order_target_size(target={2: 1, 3: 1, 4: 0}.get(len(self), -1))

    cerebro = bt.Cerebro(stdstats=False)
    cerebro.adddata(BarsFeed(candles([100] * 6, [109, 109, 102, 97, 104, 99])))
    cerebro.addstrategy(Scripted)
    cerebro.run()
    assert analyses[0]["rewards"] == [2, -6, -4, 1]
    assert analyses[0]["hit_rate"] == pytest.approx(2 / 3)
