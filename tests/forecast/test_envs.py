import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from forestep import ForestepError, registry
from forestep.forecast import Split, make_series
from forestep.forecast.env import ForecastEnv


def test_the_environment_passes_gymnasiums_checker(load):
    env = ForecastEnv(Split.of(load).train, render_mode=None)
    check_env(env, skip_render_check=True)
    env.reset(seed=0)
    with pytest.raises(ForestepError, match="finite numbers of shape"):
        env.step(np.full(env.action_space.shape, np.nan))


def test_the_zero_action_is_the_base_and_the_end_is_a_truncation():
    split = Split.of(make_series(np.arange(100.0)), 5, 2)
    env = ForecastEnv(split.train)
    env.reset(seed=0)
    truncated = False
    while not truncated:
        _, reward, terminated, truncated, info = env.step(np.zeros(2))
        assert not terminated
        assert reward == pytest.approx(-(2.5**0.5) / np.arange(70).std())
    assert info["forecast"] == pytest.approx([67, 67])
    with pytest.raises(ForestepError, match="reset"):
        env.step(np.zeros(2))


@pytest.mark.parametrize(
    ("name", "params", "expected"),
    [
        ("rmse", {}, -(12.5**0.5)),
        ("mse", {}, -12.5),
        ("log-error", {}, -np.log(20) / 2),
        ("mse", {"clip": 2}, -2),
        ("mse", {"direction_bonus": 1}, -12),
    ],
)
def test_rewards(name, params, expected):
    reward = registry.create("forecast-reward", name, **params)
    assert reward(np.array([[1.0, 2]]), np.array([[4.0, -2]]), np.zeros((1, 1))) == pytest.approx(
        [expected]
    )
