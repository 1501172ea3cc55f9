import numpy as np
import pytest
import torch

import forestep as fs
from forestep.rl.dqn import Transitions
from forestep.trading.learning.accounts import all_rewards
from forestep.trading.learning.learner import Task
from forestep.trading.rewards import BUY, FLAT, SELL, CandleBody, Net, Reward
from forestep_plugins.dqn_trader.training import build
from tests.trader.conftest import small


def candles(opens, closes):
    time = np.datetime64("2020-01-01") + np.arange(len(opens))
    high, low = np.maximum(opens, closes), np.minimum(opens, closes)
    return fs.Bars(time=time, open=opens, high=high, low=low, close=closes)


def targets(rewards, next_values, synced=True, reward=CandleBody(), **params):  # noqa: B008
    dqn = build(small(**params), 1, reward, Task(fs.sample_bars(2), 1))
    dqn.target.network.layers[-1].bias.copy_(torch.tensor(next_values))
    dqn.optimizer.steps = 20 if synced else 19
    state = torch.zeros(len(rewards), 1)
    return dqn.targets(Transitions(state, torch.tensor(rewards), state)).numpy()


def test_the_targets_of_all_six_cases():
    # The bars after the two states rise by 3 and fall by 5. The bar before them must not count.
    market = fs.Market(candles([100, 100, 100], [177, 103, 95]))
    rewards = all_rewards(CandleBody(), market, np.array([0, 1]), {})
    assert rewards.tolist() == [[3, -6, -3], [-10, 5, -5]]
    # The future term of the losing sell is +0.9 x 20: it is not multiplied by -2.
    expected = [[3 + 9, -6 + 18, -3 + 18], [-10 + 9, 5 + 18, -5 + 18]]
    np.testing.assert_allclose(targets(rewards, [10.0, 20.0, 5.0]), expected, rtol=1e-6)
    np.testing.assert_allclose(targets(rewards, [10.0, 20.0, 5.0], target="max"), rewards + 18)
    np.testing.assert_allclose(targets(rewards, [10.0, 20.0, 5.0], synced=False), rewards)


def test_with_a_position_each_action_leads_to_its_own_best_value():
    found = targets(np.zeros((1, 9), np.float32), [1.0, 0, 0, 0, 0, 2, 0, 3, 0], reward=Net())
    np.testing.assert_allclose(found.reshape(3, 3), [[0.9, 1.8, 2.7]] * 3, rtol=1e-6)


def test_the_distance_and_multipliers_are_settings():
    closes = np.full(300, 100.0)
    closes[250] = 98
    reward = CandleBody(distance=240, right=2, wrong=-5, flat=0.5)
    found = all_rewards(reward, fs.Market(candles(np.full(300, 100), closes)), np.arange(60), {})
    assert found[10].tolist() == [-10, 4, 1]
    assert not np.delete(found, 10, axis=0).any()


def test_net_is_the_ledgers_change_in_equity():
    # Decided at the close of 100; the next bar opens at 102 and closes at 105.
    market = fs.Market(candles([100, 100, 102], [100, 100, 105]), fs.Settings(fee_flat=1))
    (found,) = all_rewards(Net(), market, np.array([1]), {"qty": 10})
    assert found[BUY].tolist() == [50, 20 - 2 - 30, 20 - 1]
    assert found[SELL].tolist() == [-20 - 2 + 30, -50, -20 - 1]
    assert found[FLAT].tolist() == [30 - 1, -30 - 1, 0]


def test_a_run_is_judged_by_the_position_held_in_each_candle():
    judgement = CandleBody().judge([9, 2, -3, 4, 1], [0, 5, 5, 0, -0.1])
    assert judgement.rewards.tolist() == [2, -6, -4, -2]
    assert judgement[:3] == (0.75, pytest.approx(1 / 3), -10)
    assert CandleBody(distance=2).judge([9, 2, -3, 4], [0, -1, 1, 0]).rewards.tolist() == [3, 4]
    assert np.isnan(CandleBody(distance=9).judge([1, 2], [0, 1]).hit_rate)


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        (lambda steps: steps.index * np.nan, "is nan at bar 3"),
        (lambda steps: 1.0, "one per decision"),
        (lambda steps: steps.equity_change * 2, "test_rewards.py, line"),
    ],
)
def test_a_broken_reward_is_named(rule, message):
    class Broken(Reward):
        def rewards(self, steps):
            return rule(steps)

    with pytest.raises(fs.ForestepError, match=message):
        all_rewards(Broken(), fs.Market(fs.sample_bars(9)), np.array([3, 4]), {})
