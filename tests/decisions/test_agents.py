from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from benchmarks.agents.lost_sales import Mean
from forestep import ForestepError, registry
from forestep.forecast import Model, make_series, train
from forestep.forecast.decisions.simulation import History
from forestep.forecast.decisions.summary import remarks
from forestep.forecast.decisions.training import clearly_cheaper
from forestep.forecast.env import DecisionEnv
from tests.decisions.conftest import agent, costs, decided, problem
from tests.forecast.conftest import small

STOCK = problem("inventory", lead_time=4, shortage=4)


@pytest.fixture(scope="module")
def model(demand):
    return decided(demand, STOCK, agent(), forecaster=Mean(), horizon=5, split=(500, 500, 500))


def test_the_agent_beats_the_base_stock_rule_that_it_starts_from(model):
    found = costs(model)
    assert found["agent"] < 0.96 * min(found["untrained"], found["base_stock"])


def test_a_saved_agent_decides_the_same_and_orders_less_with_more_stock(model, demand, tmp_path):
    replace(model, decisions=replace(model.decisions, chosen="agent")).save(tmp_path / "m")
    loaded = Model.load(tmp_path / "m", Mean)
    np.testing.assert_equal(loaded.decisions.layers, model.decisions.layers)
    orders = [loaded.forecast(demand, state={"stock": stock}).decision for stock in (0, 60)]
    assert orders[0] >= 3
    assert orders[0].is_integer()
    assert orders[1] == 0
    assert loaded.forecast(demand).decision is None


def test_the_test_rows_change_nothing_that_is_chosen(demand):
    other = replace(demand, values=np.r_[demand.values[:480], 3 * demand.values[480:]])
    first, second = (
        decided(one[:600], STOCK, agent(updates=4)).decisions for one in (demand, other)
    )
    assert (first.chosen, first.tuned, first.scales) == (second.chosen, second.tuned, second.scales)
    np.testing.assert_equal(first.layers, second.layers)


def test_the_batterys_agent_learns_what_the_forecast_misses(prices):
    # With a window of 1 the forecast sees no cycle, but the agent sees more of the past.
    found = costs(
        decided(prices, problem("battery", efficiency=1, wear=0), agent(drawn=0), window=1)
    )
    assert found["agent"] < min(found["planner"], found["untrained"]) - 2


def test_td3_learns_to_ride_out_dips_that_the_rules_pay_for(tmp_path):
    # Stopping pays in the long lull of each day, but not in the two short ones.
    day = np.r_[[450] * 14, 1_950, 1_950, 450, 450, 1_950, 1_950, 450, 450, 1_950, 1_950]
    series, servers = make_series(np.tile(day, 40)), registry.create("cost", "servers", switching=2)
    forecaster = small(warm_start=False, updates=0, policy_updates=600, policy_hidden="32,32")
    model = train(forecaster, series, window=30, horizon=12, cost=servers, baselines=())
    found = costs(model)
    assert found["foresight"] <= found["agent"] < 0.97 * min(found["hysteresis"], found["quantile"])
    model.save(tmp_path / "m")
    loaded = Model.load(tmp_path / "m")
    dip, lull = (loaded.forecast(part, held=4).decision for part in (series[:-8], series))
    assert dip > lull
    with pytest.raises(ForestepError, match="cannot be held"):
        loaded.forecast(series, held=2.5)


def test_the_gradient_agent_refuses_a_cost_with_jumps(demand):
    with pytest.raises(ForestepError, match="needs a smooth problem"):
        decided(demand[:300], problem("inventory", ordering=5), agent())


def test_the_environment_passes_gymnasiums_checker_and_an_order_carries_over(model, demand):
    env = DecisionEnv(STOCK, model.outlook(demand[:200]))
    check_env(env, skip_render_check=True)
    later = []
    for action in (1, -1):
        env.reset(seed=1)
        assert (env.step(np.array([action]))[4]["decision"] > 0) == (action > 0)
        later.append(env.step(np.zeros(1))[4]["decision"])
    assert later[0] < later[1]


def test_a_decisions_cost_in_the_reward_lifts_the_forecast_that_is_acted_on():
    load = make_series(np.random.default_rng(0).normal(100, 10, 900))
    stock = problem("inventory", lead_time=0, pack=0, holding=1, shortage=9)
    options = {"window": 4, "horizon": 1, "problem": stock, "agent": "none", "refit": False}
    plain, joint = (
        train(
            small(cost_weight=weight, warm_start=False, updates=150), load, baselines=(), **options
        )
        for weight in (0, 5)
    )
    assert costs(joint)["forecast"] < 0.75 * costs(plain)["forecast"]
    with pytest.raises(ForestepError, match="cost_weight needs"):
        train(small(cost_weight=1), load)


def test_a_saved_model_of_this_format_keeps_its_decisions():
    saved = Model.load(Path(__file__).with_name("inventory.safetensors"))
    demand = make_series(np.random.default_rng(0).poisson(5, 400))
    states = ({"stock": stock, "due_1": 4} for stock in (3, 9))
    assert [saved.forecast(demand, state=state).decision for state in states] == [10, 6]


def test_a_policy_must_win_by_more_than_chance_and_on_more_than_one_item(model, demand):
    history = History(STOCK, [model.outlook(demand)[:300]] * 3)
    noise = np.random.default_rng(0).normal(size=900)
    usual, one_item = np.full(900, 10.0), np.repeat([5, 0, 0], 300)
    assert clearly_cheaper(history, usual + noise - 0.5, usual)
    assert not clearly_cheaper(history, usual + noise - noise.mean() - 0.01, usual)
    assert not clearly_cheaper(history, usual + noise - noise[300:].mean() + 0.01 - one_item, usual)


def test_a_narrow_win_on_validation_keeps_the_rule(demand):
    decisions = decided(demand[:600], STOCK, agent(updates=12)).decisions
    found = decisions.evaluation["policies"]
    assert found["agent"]["validation"] < found["base_stock"]["validation"]
    assert decisions.chosen == "base_stock"
    assert "may be chance" in remarks(decisions.evaluation)[0]


def test_an_agent_cannot_stock_up_on_an_erratic_item_or_one_that_has_stopped_selling(model, demand):
    view = STOCK.view(model.decisions.scales, model.decisions.tuned)
    empty = dict.fromkeys(STOCK.limits(), np.zeros(1))

    def extra(values):
        facts = view.read(model.outlook(make_series(values))[-1:])
        return (view.decide(empty, facts, 1.0) - view.decide(empty, facts, 0.0)).item()

    assert extra(demand.values) > 0
    erratic = np.random.default_rng(0).poisson(np.random.default_rng(1).gamma(2, 100, 300))
    assert 0 < extra(erratic) < 0.1 * erratic.std()
    assert extra(np.r_[demand.values, np.zeros(20)]) == 0
