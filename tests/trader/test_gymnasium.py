"""The vector environments behave as Gymnasium's own do around single ones."""

import copy
import pickle

import gymnasium as gym
import numpy as np
import pytest

import forestep as fs
from benchmarks.trading.synthetic_bars import signal_bars
from forestep.trading.env import PortfolioEnv, TradingEnv, VectorPortfolioEnv, VectorTradingEnv

OPTIONS = {"episode_bars": 4, "commission": 0.001, "render_mode": None}
KINDS = {
    "sides": (TradingEnv, VectorTradingEnv, fs.sample_bars(150), OPTIONS | {"reward": "net"}),
    "weights": (PortfolioEnv, VectorPortfolioEnv, signal_bars(150, 2, 0), OPTIONS),
}
kinds = pytest.mark.parametrize(("one", "many", "bars", "options"), KINDS.values(), ids=KINDS)


def same(ours, theirs):
    np.testing.assert_equal(ours[:-1], theirs[:-1])
    assert ours[-1].keys() == theirs[-1].keys()
    shown = theirs[-1]["_equity"]
    assert np.array_equal(ours[-1]["_equity"], shown)
    assert np.array_equal(ours[-1]["equity"][shown], theirs[-1]["equity"][shown])
    np.testing.assert_equal(
        list(ours[-1].get("final_obs", [])), list(theirs[-1].get("final_obs", []))
    )


@kinds
@pytest.mark.parametrize("mode", gym.vector.AutoresetMode)
@pytest.mark.parametrize("seed", [5, [9, 2, 7]])
def test_seeds_masks_and_autoreset_modes_equal_gymnasiums(one, many, bars, options, mode, seed):
    ours = many(bars, 3, autoreset_mode=mode, **options)
    theirs = gym.vector.SyncVectorEnv([lambda: one(bars, **options)] * 3, autoreset_mode=mode)
    same(ours.reset(seed=seed), theirs.reset(seed=seed))
    ours.action_space.seed(0)
    for step in range(12):
        actions = ours.action_space.sample()
        same(outcome := ours.step(actions), theirs.step(actions))
        mask = outcome[3] & (mode is gym.vector.AutoresetMode.DISABLED) | [step == 1, False, False]
        if mask.any():
            same(*(env.reset(options={"reset_mask": mask}) for env in (ours, theirs)))


@kinds
def test_a_pickled_or_copied_environment_goes_on_as_its_original(one, many, bars, options):
    for env, steps in ((many(bars, 3, **options), 7), (one(bars, **options), 2)):
        np.testing.assert_equal(pickle.loads(pickle.dumps(env)).reset(seed=1), env.reset(seed=1))
        for step in range(steps):
            env.step(env.action_space.sample())
            if step == 2:
                env.reset(options={"reset_mask": np.array([False, True, False])})
        actions = [env.action_space.sample() for _ in range(steps)]
        twins = pickle.loads(pickle.dumps(env)), copy.deepcopy(env), env
        first, *others = ([*map(twin.step, actions), twin.reset()] for twin in twins)
        np.testing.assert_equal(others, [first, first])


@kinds
def test_what_cannot_be_honoured_is_refused(one, many, bars, options):
    env = many(bars, 2, **options)
    for call in (
        lambda: env.reset(options={"reset_mask": np.array([True, False])}),
        lambda: env.reset(options={"reset_mask": np.array([1, 1])}),
        lambda: env.reset(options={"start": 3}),
        lambda: env.reset(seed=[1]),
        lambda: env.reset(seed=-1),
        lambda: one(bars, render_mode="human"),
        lambda: many(bars, 2, autoreset_mode="soon"),
        lambda: one(bars, reward_unit=0),
    ):
        with pytest.raises(fs.ForestepError):
            call()


@pytest.mark.parametrize("reward", ["candle-body", "net"])
def test_rewards_are_about_1_at_any_price(reward):
    bars = fs.sample_bars(300)
    cheap = bars.replaced({name: bars[name] / 1e4 for name in ("open", "high", "low", "close")})
    env = gym.make_vec("forestep/Trading-v0", 200, bars=cheap, reward=reward, episode_bars=5)
    env.reset(seed=0)
    env.action_space.seed(0)
    assert 0.5 < np.abs(env.step(env.action_space.sample())[1]).mean() < 2


def test_stable_baselines3_trains_on_the_vector_form_and_its_policy_is_backtested(sine):
    baselines = pytest.importorskip("stable_baselines3")
    envs = VectorTradingEnv(sine[:800], 32, history=2, episode_bars=20)
    agent = baselines.A2C("MlpPolicy", envs.for_stable_baselines(), 0.005, gamma=0, seed=0)
    agent.learn(32 * 150)
    assert {episode["l"] for episode in agent.ep_info_buffer} == {20}
    result = fs.backtest(envs.strategy(agent), sine)
    assert len(result.equity) == 200
    assert result.stats["total_return"] > 0.1
