"""The order of goals, and shops with every feature."""

import numpy as np
import pytest

from forestep import ForestepError
from forestep._core import jobshop as core
from forestep.jobshop import Run, Shop, check_plan, decode, reschedule, schedule
from forestep.jobshop.generate import general_shop
from forestep.jobshop.solve.optimise import evolve, search
from forestep_plugins.schedulers.optimisers import Genetic, Search
from tests.jobshop.plain import random_genes
from tests.jobshop.search.mixed_shops import mixed_shop

BOTH = pytest.mark.parametrize(
    "agent",
    [Search(iterations=2_000), Genetic(generations=60, population=20)],
    ids=["search", "ga"],
)


def one_machine(durations, **fields):
    return Shop.from_orders([[{0: duration}] for duration in durations], **fields)


def test_mixed_shops_get_valid_plans_above_the_bound():
    for seed in range(120):
        shop, run = mixed_shop(seed), Run(seed=seed, workers=1)
        sequences, machines = random_genes(shop, 1, seed)
        found = search(shop, run, 3_000)
        for plan in (
            found,
            evolve(shop, run, 3, 6, 0.8, 0.5),
            decode(shop, sequences[0], machines[0]),
        ):
            faults = {fault.rule for fault in check_plan(plan)}
            missed_pin = core.goals(shop.core, plan.to_core()).pin_delay > 0
            assert faults == ({"pin"} if missed_pin else set()), seed
            assert plan.value >= found.bound - 1e-6, seed


@BOTH
def test_a_deadline_comes_before_any_tardiness(agent):
    shop = one_machine([5, 5], due=[5, 50], weight=[1e6, 1], deadline=[np.inf, 5])
    assert schedule(shop, agent).completion.tolist() == [10, 5]


@BOTH
def test_a_hopeless_deadline_does_not_cost_one_that_can_be_met(agent):
    shop = one_machine([2, 9], deadline=[1, 9])
    assert schedule(shop, agent).completion.tolist() == [11, 9]


@BOTH
def test_work_goes_around_a_pin(agent):
    shop = one_machine([4, 3, 2], pinned_start=[np.nan, 3, np.nan], due=[4, 99, 99])
    assert schedule(shop, agent).start.tolist() == [6, 3, 0]


@BOTH
def test_with_nothing_late_rush_comes_first_and_families_stay_together(agent):
    shop = one_machine(
        [60] * 8,
        due=10_000,
        family=[0, 1] * 4,
        changeovers=[[0, 45], [45, 0]],
        rush=np.arange(8) == 5,
    )
    plan = schedule(shop, agent)
    assert (plan.completion[5], plan.makespan) == (60, 8 * 60 + 45)


@BOTH
def test_with_nothing_late_the_plan_still_ends_early(agent):
    shop = Shop.from_orders([[{0: time, 1: time}] for time in (3, 3, 2, 2, 2)], due=100)
    assert schedule(shop, agent).makespan == 6


def test_a_worker_does_one_thing_at_a_time_and_only_on_shift():
    shop = Shop.from_orders([[{0: 3}], [{1: 3}]], option_worker=0, worker_closed=[(0, 4, 10)])
    assert sorted(schedule(shop, Search(iterations=100)).end) == [3, 12]
    unbroken = schedule(shop.replace(may_pause=False), Search(iterations=100))
    assert sorted(unbroken.end) == [3, 13]


def test_a_wait_holds_up_a_needing_order_but_not_its_own_end():
    shop = Shop.from_orders(
        [[{0: 1}], [{0: 2}, {1: 5}]], after=np.zeros((0, 2)), needs=[(0, 1)], wait=[0, 9, 0]
    )
    assert schedule(shop, Search(iterations=100)).completion.tolist() == [12, 5]


def test_orders_that_need_each_other_are_refused():
    with pytest.raises(ForestepError):
        one_machine([1, 1], needs=[(0, 1), (1, 0)])


def test_a_move_must_pay_for_itself():
    shop = general_shop(3, orders=40, machines=6, due_factor=2.5, weights=3)
    old = schedule(shop, Search(iterations=30_000))
    broken = shop.replace(closed=[(0, 42, 50)])
    thrifty, free = (
        reschedule(broken, old, 40, Search(iterations=30_000), change_cost=cost)
        for cost in (None, 0)
    )
    assert len(thrifty.moved) < min(0.15 * thrifty.waiting.sum(), len(free.moved) / 2)
    assert thrifty.plan.value < 1.06 * free.plan.value
