import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import torch

import forestep as fs
from benchmarks.trading.synthetic_bars import signal_bars, sine_bars
from forestep.checkpoint import Checkpoint, unnest
from forestep.trading.learning.learner import Task
from forestep.trading.learning.training import train
from forestep_plugins.dqn_trader.strategy import DqnTrader
from tests.trader.conftest import small


def weights(strategy, group="last"):
    return unnest(strategy.checkpoint.tensors, group)


def mirrored_from(bars, first):
    """The same bars, but upside down from one on."""

    def flip(own, other):
        return np.append(own[:first], 300 - other[first:])

    arrays = {"open": flip(bars.open, bars.open), "close": flip(bars.close, bars.close)}
    arrays |= {"high": flip(bars.high, bars.low), "low": flip(bars.low, bars.high)}
    return fs.Bars(**bars.arrays() | arrays, symbol=bars.symbol)


def test_with_defaults_it_learns_a_noisy_sine():
    bars, predictable = sine_bars(3_000, period=20, noise=0.045)
    test = train("dqn-trader", bars).best.test.scores
    assert 0.95 <= predictable < 0.97
    assert test["hit_rate"] >= 0.9
    assert test["in_market"] >= 0.5


def test_net_trades_an_edge_above_the_costs_and_stays_flat_below(sine):
    trader = small(reward="net", updates=300, learning_rate=0.01)
    assert train(trader, sine, commission=0.001).best.test.scores["total_return"] > 0.1
    dear = train(trader, sine, commission=0.015).best
    assert dear.test.scores["trades"] == 0
    assert "stays flat" in dear.fit.notes[0]


def test_on_random_walks_the_hit_rate_is_chance():
    tests = [
        train(small(), fs.sample_bars(2_500, seed=seed), seed=seed).best.test.scores
        for seed in range(5)
    ]
    taken = sum(test["bars"] * test["in_market"] for test in tests)
    assert np.mean([test["hit_rate"] for test in tests]) == pytest.approx(0.5, abs=1.5 / taken**0.5)


@pytest.mark.parametrize(
    "params",
    [
        {"sampler": "uniform", "target": "max", "double": True},
        {"sampler": "prioritised", "huber": True},
        {"dueling": True, "sync_every": 1, "tau": 0.05},
        {"dueling": True, "reward": "net", "features": "adx:7,stoch"},
        {"history": 200, "distance": 240, "learning_rate": 0.001},
    ],
)
def test_every_option_learns(params):
    trader = small(**{"learning_rate": 0.01, "updates": 100, **params})
    assert train(trader, sine_bars(2_000)[0]).best.test.scores["hit_rate"] > 0.8


@pytest.mark.parametrize("params", [{"distance": 30}, {"reward": "net"}])
def test_no_later_bar_reaches_a_weight_or_the_choice(sine, params):
    def learned(bars):
        return train(small(**params), bars).strategy

    original = learned(sine)
    other_test, other_validation = (learned(mirrored_from(sine, first)) for first in (800, 600))
    np.testing.assert_equal(vars(other_test.checkpoint), vars(original.checkpoint))
    np.testing.assert_equal(weights(other_validation), weights(original))
    assert other_validation.checkpoint.scaler == original.checkpoint.scaler


def test_seeds_repeat_exactly_on_any_executor_and_leave_torch_alone(sine):
    before = torch.get_rng_state(), torch.get_num_threads()
    alone = train(small(), sine, seed=3, seeds=3)
    assert torch.equal(before[0], torch.get_rng_state())
    assert before[1] == torch.get_num_threads()
    with ThreadPoolExecutor(3) as pool:
        pooled = train(small(), sine, seed=3, seeds=3, executor=pool)
    np.testing.assert_equal(pooled.summary(), alone.summary())
    scores = [run.fit.score for run in alone.runs]
    assert len(set(scores)) > 1
    assert alone.best.fit.score == max(scores)
    returns = sorted(run.test.scores["total_return"] for run in alone.runs)
    assert [
        alone.over_seeds()[pick]["total_return"] for pick in ("min", "median", "max")
    ] == returns
    copy = pickle.loads(pickle.dumps(alone.strategy))
    assert np.array_equal(fs.backtest(copy, sine).equity, alone.best.test.equity)


def test_resumed_training_equals_unbroken_training(sine, model):
    resumed = train(DqnTrader(model=model, updates=50), sine)
    np.testing.assert_equal(
        weights(resumed.strategy), weights(train(small(updates=110), sine).strategy)
    )
    assert resumed.best.fit.curve[-1]["update"] == 110


def test_resuming_never_validates_or_tests_on_what_the_model_saw(sine, model):
    with pytest.raises(fs.ForestepError, match="cannot validate it"):
        train(DqnTrader(model=model), sine, split=(500, 300, 200))
    assert train(DqnTrader(model=model), sine, split=(600, 100, 300)).spans()["test"]["bars"] == 200


def test_a_backtest_covers_only_unseen_bars_and_says_so(sine, model):
    result = fs.backtest(DqnTrader(model=model), sine)
    assert result.time[0] == sine.time[800]
    assert "Only bars after" in result.notes[0]
    with pytest.raises(fs.ForestepError, match="trained or chose"):
        fs.backtest(DqnTrader(model=model), sine[:800])


def test_bars_before_the_training_span_are_refused_since_the_model_knows_their_future(sine):
    later = train(small(), sine[400:]).strategy
    with pytest.raises(fs.ForestepError, match="knows them or their future"):
        fs.backtest(later, sine[:300])
    assert "their future" in fs.backtest(later, sine[:300], start=sine.time[0]).notes[0]


def test_a_parameter_given_as_a_setting_is_named(sine):
    with pytest.raises(fs.ForestepError, match="parameter"):
        train("dqn-trader", sine, updates=10)


def test_fresh_bars_begin_with_a_flat_warm_up(sine, model):
    position = fs.backtest(DqnTrader(model=model), sine[800:]).position()
    assert position.nonzero()[0][0] == 33 + 4


@pytest.mark.parametrize("params", [{"history": 5}, {"features": "adx"}, {"reward": "net"}])
def test_a_model_refuses_another_schema(model, params):
    with pytest.raises(fs.ForestepError, match="another feature schema"):
        DqnTrader(model=model, **params)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda model: model.schema.reverse(), "feature 1 is macd-signal"),
        (lambda model: model.tensors.pop("best.layers.0.bias"), "is damaged"),
        (lambda model: model.tensors["best.layers.1.bias"].fill(np.nan), "damaged.*NaN"),
        (lambda model: model.scaler.clear(), "damaged.*mean"),
        (lambda model: model.info.clear(), "damaged.*seen_until"),
        (lambda model: model.settings.update(history=9), "damaged"),
    ],
)
def test_a_damaged_model_is_named(sine, model, tmp_path, damage, message):
    checkpoint = Checkpoint.load(model)
    damage(checkpoint)
    checkpoint.save(tmp_path / "bad")
    with pytest.raises(fs.ForestepError, match=message):
        fs.backtest(DqnTrader(model=tmp_path / "bad"), sine)


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"history": 0}, "history must be"),
        ({"history": 700}, "training bars are too few"),
        ({"distance": 240}, "validation bars are too few"),
        ({"hidden": (10**6, 10**6)}, "at most"),
        ({"batch": 0}, "batch must be from 1 to"),
        ({"discount": 2}, "discount must be"),
        ({"learning_rate": 1e30}, "Lower learning_rate"),
        ({"weight": -1}, "weight must be"),
        ({"reward": "nett"}, "Did you mean 'net'"),
    ],
)
def test_bad_parameters_are_named(sine, params, message):
    with pytest.raises(fs.ForestepError, match=message):
        train(small(**params), sine)


def test_an_outside_learner_needs_only_fit(sine):
    class Momentum(fs.Learner):
        def fit(self, task):
            assert (len(task.bars), task.train_end) == (800, 600)
            bodies = (task.bars.close - task.bars.open)[: task.train_end]
            return fs.Fit(Checkpoint("momentum", {"sign": np.sign(bodies[1:] @ bodies[:-1])}), 0.0)

        def rules(self, bars):
            up = self.checkpoint.tensors["sign"] * (bars.close - bars.open) > 0
            return fs.Rules(enter=up, enter_short=~up)

    training = train(Momentum, sine, commission=0.001)
    assert training.best.test.scores["hit_rate"] > 0.9
    assert training.baselines["flat"].scores["total_return"] == 0
    held = fs.backtest(training.strategy, sine, commission=0.001).stats["buy_and_hold_return"]
    assert training.baselines["buy_and_hold"].scores["total_return"] == held
    with pytest.raises(fs.ForestepError, match="training and validation bars"):
        Momentum().learn(Task(sine, len(sine)))


def test_a_model_of_format_1_still_trades_and_needs_no_torch():
    code = (
        "import sys, forestep as fs; from benchmarks.trading.synthetic_bars import signal_bars, sine_bars\n"
        "trader = fs.registry.create('strategy', 'dqn-trader', model=sys.argv[1])\n"
        "print(fs.backtest(trader, sine_bars(1_000)[0]).stats['hit_rate'], 'torch' in sys.modules)"
    )
    here = Path(__file__).parent
    command = [sys.executable, "-c", code, here / "format_1.safetensors"]
    hit_rate, has_torch = subprocess.check_output(command, cwd=here.parents[1], text=True).split()
    assert float(hit_rate) > 0.9
    assert has_torch == "False"


def differences(model, bars):
    notes = fs.backtest(DqnTrader(model=model), bars).notes
    return [note.split(". ")[0] for note in notes if note.startswith("The model was trained")]


def stretched(bars):
    """The same prices as bars of a day."""
    prices = {name: getattr(bars, name) for name in ("open", "high", "low", "close")}
    return fs.Bars(time=np.datetime64("2021-01-01") + np.arange(len(bars)), symbol="SINE", **prices)


def test_a_note_names_another_symbol_or_bar_length(model, sine):
    symbol = "The model was trained on SINE, but these bars are of GOLD"
    length = "The model was trained on bars of 1 hour, but these are bars of 1 day"
    for name in ("SINE", "sine", "asset"):
        assert differences(model, sine.renamed(name)) == []
    assert differences(model, sine.renamed("GOLD")) == [symbol]
    assert differences(model, stretched(sine)) == [length]
    assert differences(model, stretched(sine).renamed("GOLD")) == [symbol, length]
    first_format = Path(__file__).with_name("format_1.safetensors")
    assert differences(first_format, sine) == []
    assert differences(first_format, stretched(sine).renamed("GOLD")) == [symbol]


def test_an_extra_column_is_a_feature():
    (bars,) = signal_bars(900, 1, 0.8).values()
    bars = bars.with_columns(mood=np.where(bars["signal"] > 0, "glad", "sad"))
    for features in ("Signal", "mood=glad"):
        training = train(small(features=features, history=1, learning_rate=0.01), bars)
        assert training.best.test.scores["hit_rate"] > 0.7
    with pytest.raises(fs.ForestepError, match="extra columns are: none"):
        fs.backtest(training.strategy, bars.replaced({"columns": {}}))
    with pytest.raises(fs.ForestepError, match="write the feature as mood=glad"):
        train(small(features="mood"), bars)
