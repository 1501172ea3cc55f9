"""What the search must find: with changeovers, in large shops, and as a bound."""

from pathlib import Path

import numpy as np
import pytest

from forestep.jobshop import Run, Shop, read_shop, require_valid, schedule
from forestep.jobshop.generate import factory_shop, general_shop
from forestep.jobshop.solve.optimise import search
from forestep_plugins.schedulers.optimisers import Search

HERE = Path(__file__).parent
BY_PLAIN_ANNEALING = 12_869


@pytest.mark.parametrize("orders", ["setups.csv", "setups_vip6.csv"])
def test_changeovers_are_planned_well_whatever_the_heaviest_weight(orders):
    shop = read_shop(HERE / orders, changeovers=HERE / "setups_c.csv")
    assert schedule(shop, Search(iterations=400_000)).tardiness <= BY_PLAIN_ANNEALING


def test_scaling_every_weight_changes_nothing():
    shop = general_shop(1, orders=15, families=3, due_factor=1.5, weights=4)
    light, heavy = (
        search(shop.replace(weight=shop.weight * scale), Run(), 4_000) for scale in (1, 2**20)
    )
    assert heavy.tardiness == pytest.approx(2**20 * light.tardiness, rel=0.02)


def perfect_shop(machines=30, steps=50, length=100_000):
    """Long orders cut from a plan in which no machine ever waits."""
    random = np.random.default_rng(0)
    pieces = []
    for machine in range(machines):
        cuts = [0, *np.sort(random.choice(length - 1, steps - 1, replace=False)) + 1, length]
        pieces += [(cuts[at], cuts[at + 1], machine) for at in range(steps)]
    orders, ends = [], []
    for start, end, machine in sorted(pieces):
        free = [at for at, own in enumerate(orders) if ends[at] <= start and machine not in own[-1]]
        if not free:
            free = [len(orders)]
            orders.append([])
            ends.append(0)
        orders[free[0]].append({machine: end - start})
        ends[free[0]] = end
    return Shop.from_orders(orders)


def test_long_orders_are_planned_without_a_gap():
    plan = require_valid(search(perfect_shop(), Run(), 60_000))
    assert plan.optimal
    assert plan.makespan == 100_000


def test_a_large_shop_beats_the_rules_and_repeats_on_any_number_of_threads():
    shop = general_shop(
        2, orders=160, operations=10, machines=12, flexibility=1, due_factor=9, weights=4
    )
    one, again = (search(shop, Run(workers=workers), 30_000) for workers in (1, 3))
    assert (one.start == again.start).all()
    assert (
        0.4 * one.value < one.bound < require_valid(one).value < 0.85 * schedule(shop, "atc").value
    )


@pytest.mark.parametrize(("families", "most"), [(1, 1.02), (5, 1.15)])
def test_a_large_flexible_shop_starts_near_its_load_bound(families, most):
    shop = general_shop(3, orders=1_000, operations=10, machines=20, families=families)
    plan = search(shop, Run(), 2_000)
    assert plan.makespan < most * plan.bound


def test_windows_keep_every_rule_of_a_large_factory():
    shop = factory_shop(1, orders=320, machines=12).replace(may_pause=True)
    plan = require_valid(search(shop, Run(), 10_000))
    assert plan.value < schedule(shop, "atc").value
    assert (plan.completion <= shop.deadline).all()


def test_the_bound_sees_that_orders_compete_for_a_machine():
    shop = Shop.from_orders([[{0: 10}]] * 20, due=10)
    plan = search(shop, Run(), 50_000)
    assert 0.9 * plan.value < plan.bound <= plan.value == 1_900
