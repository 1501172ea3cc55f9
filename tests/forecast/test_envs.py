import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from forestep import ForestepError, registry
from forestep.forecast import Choices, Cost, Model, Split, make_series, train
from forestep.forecast.decisions.costs import Decider, Rule, Stretch
from forestep.forecast.env import DecisionEnv, ForecastEnv
from tests.forecast.conftest import small


def servers(**params):
    return registry.create("cost", "servers", **params)


def decision_env(series):
    span, cost = Split.of(series, 4, 2).train, servers()
    stretch = Stretch.of(span, span.actual(), cost, cost.choices())
    return DecisionEnv(stretch, Decider.fit(stretch.outlook, cost.choices()))


def test_both_environments_pass_gymnasiums_checker(load):
    for env in (ForecastEnv(Split.of(load).train), decision_env(load)):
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


def test_the_cost_of_servers():
    costs = servers()(np.array([3.0, 3]), np.array([3.0, 5]), np.array([1_750.0, 100]))
    assert costs.tolist() == [3 + 10 * 0.5, 3 + 4 * 2]


def test_hysteresis_goes_up_at_once_and_down_only_past_its_slack():
    held, choices = np.array([1.0, 5, 6]), Choices(whole=True)
    assert Rule(0.2, 2, 0).decide(2.1, held, choices).tolist() == [3, 5, 3]
    assert Rule(0.2, 2, 2).decide(2.1, held, choices).tolist() == [3, 5, 5]


def test_a_decision_carries_over(load):
    env = decision_env(load)
    env.reset(seed=1)
    raised = env.step(np.ones(1))[4]["decision"]
    assert raised.is_integer()
    assert env.step(np.zeros(1))[4]["decision"] == raised


def test_the_agent_learns_to_ride_out_dips_that_the_rules_pay_for(tmp_path):
    # Stopping pays in the long lull of each day, but not in the two short ones.
    day = np.r_[[450] * 14, 1_950, 1_950, 450, 450, 1_950, 1_950, 450, 450, 1_950, 1_950]
    series = make_series(np.tile(day, 40))
    agent = small(warm_start=False, updates=0, policy_updates=700, policy_hidden="32,32")
    model = train(agent, series, window=30, cost=servers(switching=2), baselines=())
    decisions = model.evaluation["decisions"]
    assert decisions["chosen"] == "agent"
    costs = {name: policy["test"] for name, policy in decisions["policies"].items()}
    assert costs["agent"] < 0.97 * min(costs["hysteresis"], costs["quantile"])
    model.save(tmp_path / "model.safetensors")
    loaded = Model.load(tmp_path / "model.safetensors")
    dip, lull = (loaded.forecast(part, held=4).decision for part in (series[:-8], series))
    assert dip > lull
    with pytest.raises(ForestepError, match="cannot be held"):
        loaded.forecast(series, held=2.5)


def test_a_users_cost_sets_the_quantile(load):
    class Newsvendor(Cost):
        def cost(self, decision, previous, actual):
            return np.where(actual > decision, 9 * (actual - decision), decision - actual)

    model = train("ridge", load, cost=Newsvendor(), baselines=())
    assert model.evaluation["decisions"]["chosen"] == "quantile"
    validation = Split.of(load).validation
    errors = (validation.actual() - model.predict(validation))[:, 0]
    assert model.decider.rule.margin == pytest.approx(np.quantile(errors, 0.9))
