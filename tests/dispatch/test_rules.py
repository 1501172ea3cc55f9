import numpy as np
import pytest

from forestep import ForestepError, registry
from forestep.jobshop import Shop, check_plan, schedule
from forestep.jobshop.dispatch import RULES, by_rule
from forestep.jobshop.generate import general_shop
from tests.dispatch.shops import varied_shop


@pytest.mark.parametrize(
    ("rule", "expected"),
    [("spt", [2, 3, 0, 1]), ("edd", [1, 0, 3, 2]), ("fifo", [0, 1, 2, 3]), ("mwkr", [2, 1, 0, 3])],
)
def test_each_rule_orders_a_queue(rule, expected):
    orders = [[{0: 4}], [{0: 5}], [{0: 1}, {1: 9}], [{0: 2}]]
    shop = Shop.from_orders(orders, release=[1, 2, 3, 4], due=[30, 20, 50, 40], ready=[10, 0])
    starts = schedule(shop, rule).start[shop.first_operation[:-1]]
    assert starts.argsort().tolist() == expected


@pytest.mark.parametrize("seed", range(10))
def test_atc_takes_the_highest_index_at_every_step(seed):
    shop = general_shop(
        seed, orders=30, machines=1, operations=1, fractional=True, due_factor=12, weights=5
    )
    times, left, now, expected = shop.option_duration, list(range(30)), 0.0, []
    while left:
        slack = np.maximum(shop.due - times - now, 0)
        index = shop.weight / times * np.exp(-slack / (3 * times.mean()))
        expected.append(max(left, key=index.__getitem__))
        left.remove(expected[-1])
        now += times[expected[-1]]
    plan = schedule(shop, registry.create("scheduler", "atc", lookahead=3))
    assert plan.start.argsort().tolist() == expected


@pytest.mark.parametrize("rule", sorted(set(RULES) - {"random"}))
def test_the_machine_is_the_one_that_finishes_first(rule):
    def chosen(**fields):
        return by_rule(Shop.from_orders([[{0: 10, 1: 2}]], **fields), rule).machine[0]

    assert chosen(ready=[0, 7]) == 1
    assert chosen(ready=[0, 9]) == 0
    assert chosen(closed=[(1, 1, 20)]) == 0
    assert chosen(changeovers=[[0, 9], [9, 0]], initial_family=[0, 1]) == 0


@pytest.mark.parametrize("online", [False, True])
@pytest.mark.parametrize("rule", RULES)
def test_plans_are_valid(rule, online):
    for seed in range(40):
        assert not check_plan(by_rule(varied_shop(seed), rule, online=online)), seed


def test_random_follows_its_seed():
    first, again, other = (by_rule(general_shop(), "random", seed=seed) for seed in (1, 1, 2))
    assert np.array_equal(first.start, again.start)
    assert not np.array_equal(first.start, other.start)


@pytest.mark.parametrize(
    ("rule", "settings", "message"),
    [
        ("lifo", {}, "Unknown rule"),
        ("atc", {"lookahead": 0}, "lookahead must"),
        ("atc", {"lead": float("nan")}, "lead must"),
        ("random", {"seed": -1}, "seed must"),
    ],
)
def test_bad_settings_are_refused(rule, settings, message):
    with pytest.raises(ForestepError, match=message):
        by_rule(general_shop(), rule, **settings)
