import inspect

import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import forestep as fs
import forestep.trading.env as env_module
from forestep.trading.env import TradingEnv, VectorTradingEnv
from forestep.trading.learning.accounts import FixedSides, judge
from forestep.trading.rewards import FLAT, SELL, SIDES, CandleBody, Net, Reward
from tests.trader.test_rewards import candles

BARS = fs.sample_bars(300)
COSTS = {"commission": 0.001, "slippage": 0.0005, "spread": 0.02, "borrow_rate": 0.05}


@pytest.mark.parametrize("options", [{}, {"reward": "net", "episode_bars": 30}])
def test_it_passes_gymnasiums_checker(options):
    check_env(TradingEnv(BARS, **options), skip_render_check=True)


@pytest.mark.parametrize("sizing", [{"weight": 1.0}, {"qty": 50}])
@pytest.mark.parametrize("reward", ["net", "candle-body"])
def test_one_list_of_actions_gives_a_backtests_equity(sizing, reward):
    actions = np.random.default_rng(0).integers(3, size=len(BARS))
    env = TradingEnv(BARS, reward=reward, reward_unit=1, start="2015-04-01", **sizing, **COSTS)
    _, info = env.reset()
    equity, rewards, truncated = [info["equity"]], [], False
    while not truncated:
        _, earned, _, truncated, info = env.step(actions[info["index"]])
        equity.append(info["equity"])
        rewards.append(earned)
    result = fs.backtest(FixedSides(SIDES[actions], **sizing), BARS, start="2015-04-01", **COSTS)
    assert equity == result.equity.tolist()
    expected = np.diff(equity) if reward == "net" else judge(result, CandleBody()).rewards
    assert rewards == expected.tolist()


@pytest.mark.parametrize("count", [3, 1_100])
def test_each_row_of_the_vector_form_is_its_own_account_and_restarts(count):
    env = VectorTradingEnv(BARS, count, reward="net", history=2, episode_bars=5, **COSTS)
    _, first = env.reset(seed=1)
    actions = np.random.default_rng(0).integers(3, size=(5, count))
    for row in actions:
        observations, _, terminated, truncated, info = env.step(row)
    assert truncated.all()
    assert not terminated.any()
    assert observations in env.observation_space
    assert np.array_equal(observations[:, -1], SIDES[actions[-1]])
    for account in (0, count - 1):
        start = first["index"][account]
        sides = np.pad(SIDES[actions[:, account]], (start, 1))
        result = fs.backtest(
            FixedSides(sides, weight=1), BARS[: start + 6], start=BARS.time[start], **COSTS
        )
        assert info["equity"][account] == result.equity[-1]
    _, rewards, _, truncated, info = env.step(actions[0])
    assert not np.any([rewards, truncated, info["side"]])
    assert (info["equity"] == 100_000).all()


class OwnNet(Net):
    pass


class OwnCandleBody(CandleBody):
    pass


@pytest.mark.parametrize("rewards", [(Net, OwnNet), (CandleBody, OwnCandleBody)])
def test_a_plugin_reward_is_given_what_the_built_in_ones_are(rewards):
    actions = np.random.default_rng(0).integers(3, size=(14, 70))
    played = []
    for reward in rewards:
        options = {"reward": reward(), "history": 2, "episode_bars": 5, **COSTS}
        many, one = VectorTradingEnv(BARS, 70, **options), TradingEnv(BARS, **options)
        steps = [many.reset(seed=0), one.reset(seed=0)]
        played.append([*steps, *map(many.step, actions), *map(one.step, actions[:5, 0])])
    np.testing.assert_equal(*played)


def test_a_plugin_reward_sees_the_side_held_before():
    class Turnover(Reward):
        uses_account = True

        def rewards(self, steps):
            return -abs(steps.side - steps.held)

    env = TradingEnv(BARS, reward=Turnover(), reward_unit=1)
    env.reset()
    assert [env.step(action)[1] for action in (0, 0, 1, 2)] == [-1, 0, -2, -1]


def test_a_step_before_a_reset_is_refused():
    for env, action in ((TradingEnv(BARS), 0), (VectorTradingEnv(BARS, 2), [0, 0])):
        with pytest.raises(fs.ForestepError, match="reset"):
            env.step(action)


def test_an_observation_knows_no_later_bar():
    scaler = TradingEnv(BARS[:100]).scaler
    short, long = (TradingEnv(BARS[:end], scaler=scaler).reset()[0] for end in (54, 300))
    assert np.array_equal(short, long)


def test_ruin_terminates():
    prices = np.append(np.full(40, 100.0), [100, 300, 300, 300])
    env = TradingEnv(candles(prices, prices), history=1, gaps="real")
    env.reset()
    ends = [env.step(SELL)[2:4] for _ in range(8)]
    assert ends == [(False, False)] * 7 + [(True, False)]
    with pytest.raises(fs.ForestepError, match="reset"):
        env.step(FLAT)


@pytest.mark.parametrize("action", [3, -1, 10**30, 1.5, True, [0, 1], "buy"])
def test_a_bad_action_is_refused_and_changes_nothing(action):
    env = TradingEnv(BARS)
    _, info = env.reset()
    with pytest.raises(fs.ForestepError, match="action"):
        env.step(action)
    assert env.step(FLAT)[4]["index"] == info["index"] + 1


def test_too_few_bars_are_refused():
    with pytest.raises(fs.ForestepError, match="too few"):
        TradingEnv(BARS, reward=CandleBody(distance=260))


@pytest.mark.parametrize("reward", ["net", "candle-body"])
def test_an_outside_policy_trades_unseen_bars_as_it_does_in_an_environment(reward):
    def policy(observation):
        return int(observation.sum() * 1e3) % 3

    known = TradingEnv(BARS[:200], reward=reward, history=3, qty=50)
    result = fs.backtest(known.strategy(policy), BARS, **COSTS)
    env = TradingEnv(
        BARS, reward=reward, history=3, qty=50, scaler=known.scaler, start=BARS.time[200], **COSTS
    )
    observation, info = env.reset()
    for equity in result.equity[1:]:
        observation, *_, info = env.step(policy(observation))
        assert info["equity"] == equity
    assert result.stats["trades"] > 20


@pytest.mark.parametrize("name", ["TradingEnv", "PortfolioEnv"])
def test_one_account_shows_the_settings_of_its_vector_environment(name):
    own, vector = (
        dict(inspect.signature(getattr(env_module, prefix + name)).parameters)
        for prefix in ("", "Vector")
    )
    del vector["num_envs"], vector["autoreset_mode"]
    assert own == vector
    assert "commission" in own


def test_an_episode_over_all_bars_does_not_stop_at_a_missing_value_in_silence():
    plain = fs.sample_bars(200)
    prices = {name: getattr(plain, name) for name in ("time", "open", "high", "low", "close")}
    bars = fs.Bars(**prices, columns={"pe": np.where(np.arange(200) == 70, np.nan, plain.close)})
    with pytest.raises(fs.ForestepError, match=f"no value at {plain.time[70].astype('M8[D]')}"):
        TradingEnv(bars, features=["pe"])
    assert TradingEnv(bars, features=["pe"], episode_bars=50).reset(seed=0)[1]["index"] > 70
