import itertools

import numpy as np
import pytest
from pytest import approx

from benchmarks.agents import lost_sales
from forestep import ForestepError, registry
from forestep.forecast import Choices, Cost, Problem, make_series
from forestep.forecast.decisions.cost import Cover
from forestep.forecast.decisions.simulation import History, advance, permitted
from forestep.forecast.decisions.summary import remarks
from forestep_plugins.decisions.stock_planner import _lot_sizes
from forestep_plugins.decisions.stock_rules import Terms
from tests.decisions.conftest import costs, decided, problem


def played(problem, state, decisions, values):
    state, found = {name: np.array([value], float) for name, value in state.items()}, []
    for wanted, value in zip(decisions, values, strict=True):
        decision = permitted(problem, state, np.array([wanted], float))
        cost, state = advance(problem, state, decision, np.array([value], float))
        found.append(cost.item())
    return found, {name: value.item() for name, value in state.items()}


@pytest.mark.parametrize(
    ("params", "expected", "stock"),
    [
        ({}, [1, 9 * 2, 4, 3], 3),
        ({"backorders": True}, [1, 9 * 2, 2, 1], 1),
        ({"ordering": 20, "pack": 4}, [1 + 20, 9 * 2, 7, 6 + 20], 6),
        ({"most": 3}, [1, 9 * 2, 2, 1], 1),
    ],
)
def test_an_order_arrives_after_the_lead_time(params, expected, stock):
    start, most = {"stock": 2, "due_1": 3, "due_2": 0}, params.get("most", 99)
    first = 7 if "pack" in params else 5
    found, state = played(problem("inventory", **params), start, [first, 0, 0, 4], [4, 3, 1, 1])
    assert (found, state) == (expected, {"stock": stock, "due_1": 0, "due_2": min(4, most)})


def test_a_battery_keeps_to_its_power_and_capacity_and_loses_on_each_way():
    battery = problem("battery", capacity=1.2, power=1, efficiency=0.64, wear=2)
    found, state = played(battery, {"charge": 0}, [5, 1, -1, -1], [10, 20, 50, 50])
    assert found == approx([10, 20 * 0.5, -48 * 0.96, 0])
    assert state["charge"] == approx(0)


def test_the_cost_of_servers():
    found, _ = played(registry.create("cost", "servers"), {"held": 3}, [3, 1], [1_750, 100])
    assert found == [3 + 10 * 0.5, 1 + 4 * 2]


def test_hysteresis_goes_up_at_once_and_down_only_past_its_slack():
    rule, state = Cover(Choices(whole=True), 2), {"held": np.array([1.0, 5, 6])}
    assert rule.decide(state, {"need": 2.1}, (0.2, 2, 0)).tolist() == [3, 5, 3]
    assert rule.decide(state, {"need": 2.1}, (0.2, 2, 2)).tolist() == [3, 5, 5]


def test_value_iteration_gives_the_published_optima():
    assert [lost_sales.solve(5, shortage, 2)[0] for shortage in (4, 9)] == approx(
        [4.40, 6.09], abs=0.006
    )


@pytest.mark.parametrize("backorders", [False, True])
def test_foresights_lots_cost_no_more_than_any_other_orders(backorders):
    stock = problem("inventory", lead_time=0, shortage=3, ordering=5, backorders=backorders)
    orders = np.array([*itertools.product(range(9), repeat=5)], float).T
    for demand in np.random.default_rng(0).integers(3, size=(12, 5)).astype(float):
        lots = _lot_sizes(demand, Terms(0, 1, 3, 5, backorders, 1))
        state, totals = {"stock": np.zeros(orders.shape[1])}, 0
        for order, lot, wanted in zip(orders, lots, demand, strict=True):
            order[0] = np.nan_to_num(lot - state["stock"][0])
            cost, state = advance(stock, state, order, wanted)
            totals += cost
        assert totals[0] == totals.min()


def test_the_batterys_planner_agrees_with_the_general_one(prices):
    own = problem("battery", efficiency=1)

    class Plain(type(own)):
        def planner(self, scales, foresight):
            return None

    special, general = (costs(decided(prices, one)) for one in (own, Plain(efficiency=1)))
    assert special["foresight"] == approx(general["foresight"], rel=0.005)
    assert (
        special["foresight"] < special["planner"] < special["thresholds"] < special["nothing"] == 0
    )


@pytest.mark.parametrize(
    "params", [{}, {"ordering": 30, "backorders": True}, {"lead_time": 0, "pack": 0}]
)
def test_foresight_bounds_the_policies_and_the_rules_beat_trusting_the_forecast(demand, params):
    found = costs(decided(demand, problem("inventory", **params)))
    assert min(found, key=found.get) == "foresight"
    assert max(found["planner"], found["base_stock"]) < found["forecast"] < found["nothing"]
    assert ("reorder_point" in found) == ("ordering" in params)


def test_a_users_cost_sets_the_quantile():
    class Newsvendor(Cost):
        def cost(self, decision, previous, actual):
            return np.where(actual > decision, 9 * (actual - decision), decision - actual)

    model = decided(
        make_series(np.random.default_rng(0).normal(100, 10, 4_000)),
        Newsvendor(),
        forecaster=lost_sales.Mean(),
    )
    assert model.decisions.tuned["quantile"][0] == approx(12.8, abs=2.5)
    assert costs(model)["foresight"] == 0


def test_a_cost_that_loses_money_is_compared_with_doing_nothing():
    class Store(Cost):
        """The decision is the charge, so its change is bought or sold. Prices are a random walk."""

        def choices(self):
            return Choices(unit=40, most=4)

        def cost(self, decision, previous, actual):
            return actual * (decision - previous) + 5 * abs(decision - previous) + 0.1 * decision

        def start(self, outlook):
            return {"held": 0}

    walk = 50 + np.random.default_rng(0).normal(0, 0.3, 900).cumsum()
    decisions = decided(make_series(walk), Store()).evaluation["decisions"]
    assert decisions["chosen"] == "nothing"
    assert "doing nothing" in remarks(decisions)[0]
    rule = decisions["policies"]["quantile"]
    assert rule["gain_over_nothing"] < 0
    assert np.isnan(rule["saving"])


class Broken(Problem):
    fault: str = ""

    def limits(self):
        return {"level": (0, 1)}

    def step(self, state, decision, actual):
        answers = {"nan": (decision * np.nan, state), "state": (decision, {"other": decision})}
        return answers[self.fault]


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Broken(fault="nan"), "finite cost"),
        (lambda: Broken(fault="state"), "state of level"),
        (lambda: Broken(fault="raises"), "Broken raised KeyError"),
        (Problem, "must define limits"),
        (lambda: problem("inventory", lead_time=6), "horizon of at least 7"),
        (lambda: problem("inventory", holding=0), "above 0"),
        (lambda: problem("battery", efficiency=1.2), "efficiency"),
    ],
)
def test_faulty_problems_are_named(make, message, demand):
    with pytest.raises(ForestepError, match=message):
        decided(demand[:300], make())


@pytest.mark.parametrize("backorders", [False, True])
def test_a_long_history_costs_the_same_in_stretches_as_played_through(backorders, demand):
    stock = problem("inventory", lead_time=1, backorders=backorders)
    outlook = decided(demand[:300], stock).outlook(demand)[:-1]
    history = History(stock, [outlook, outlook[100:400]])

    def decide(state, facts):  # With backorders, the shortfall of such orders is never forgotten.
        return np.minimum(14 - state["stock"] - state["due_1"], 4)

    through = history.play(decide, {}, pieces=(history.firsts, history.lengths, history.start))
    assert np.array_equal(history.play(decide, {}), through)
