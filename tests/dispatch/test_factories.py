"""The dispatchers in shops with assemblies, workers, waits, outside work, pins and deadlines."""

import numpy as np
import pytest

from forestep import ForestepError, registry
from forestep.jobshop import Shop, check_plan, schedule
from forestep.jobshop.dispatch import RULES, Simulator
from forestep.jobshop.generate import factory_shop

AGENTS = (*RULES, "dqn", "luo-dqn")
FACTORIES = [factory_shop(seed, orders=12 + seed, machines=6) for seed in range(8)]


def one_option_each(machines, durations, first_operation, **fields):
    return Shop(
        first_operation=first_operation,
        first_option=np.arange(len(machines) + 1),
        machines=max(machines) + 1,
        option_machine=machines,
        option_duration=durations,
        **fields,
    )


@pytest.mark.parametrize("agent", AGENTS)
def test_plans_of_factories_pass_the_checker(agent):
    for shop in FACTORIES:
        assert not check_plan(schedule(shop, agent))
        assert not check_plan(schedule(shop.replace(pinned_start=np.nan), agent, online=True))


def test_any_allowed_actions_plan_a_factory():
    simulator, random = Simulator(FACTORIES), np.random.default_rng(0)
    while not (seen := simulator.observation).done.all():
        assert np.isfinite(seen.features).all()
        simulator.step((random.random(seen.mask.shape) * seen.mask).argmax(1))
    assert not any(check_plan(simulator.plan(place)) for place in range(len(FACTORIES)))


@pytest.mark.parametrize("agent", AGENTS)
def test_the_branches_of_an_assembly_run_side_by_side(agent):
    shop = one_option_each([0, 1, 2], [5, 7, 1], [0, 3], after=[(2, 0), (2, 1)], wait=[4, 0, 0])
    assert schedule(shop, agent).start.tolist() == [0, 0, 9]


@pytest.mark.parametrize("agent", [*RULES, "dqn"])
def test_a_deadline_comes_before_due_times_and_reaches_the_orders_that_it_needs(agent):
    shop = one_option_each(
        [0, 0, 1], [2, 5, 1], [0, 1, 2, 3], due=[2, 99, 99], deadline=[np.inf, np.inf, 6]
    ).replace(needs=[(2, 1)])
    for online in (False, True):
        assert schedule(shop, agent, online=online).end.tolist() == [7, 5, 6]


def test_work_that_must_wait_for_a_long_shift_leaves_the_short_one_to_others():
    shop = one_option_each([0, 0], [5, 3], [0, 1, 2], may_pause=[False, True], closed=[(0, 4, 10)])
    assert schedule(shop, "mwkr").start.tolist() == [10, 0]


@pytest.mark.parametrize("agent", AGENTS)
@pytest.mark.parametrize("online", [False, True])
def test_a_shop_of_outside_work_alone_plans_itself(agent, online):
    shop = one_option_each([0, 0, 0], [3, 4, 5], [0, 2, 3], outside=[True], release=[0, 2])
    assert schedule(shop, agent, online=online).end.tolist() == [3, 7, 7]


@pytest.mark.parametrize("agent", AGENTS)
def test_online_a_later_order_does_not_hurry_the_orders_that_it_will_need(agent):
    shop = one_option_each([0, 0, 1], [2, 5, 1], [0, 1, 2, 3], due=[2, 99, 6], release=[0, 0, 1])
    needy = shop.replace(needs=[(2, 1)], weight=[1, 1, 100])
    first = [schedule(one, agent, online=True).start.argmin() for one in (shop, needy)]
    assert first[0] == first[1]


def test_what_a_dispatcher_cannot_honour_is_refused_by_name():
    shop = one_option_each([0], [1], [0, 1])
    with pytest.raises(ForestepError, match="pinned starts"):
        schedule(shop.replace(pinned_start=[3]), "atc", online=True)
    with pytest.raises(ForestepError, match="deadlines"):
        schedule(shop.replace(deadline=[3], objective="makespan"), "dqn")


def test_the_best_of_several_samples_puts_deadlines_before_tardiness():
    orders = [[{0: 5}], [{0: 5}]]
    shop = Shop.from_orders(orders, due=[5, 50], weight=[9, 1], deadline=[np.inf, 5])
    sampler = registry.create("scheduler", "dqn", samples=30, temperature=1_000)
    assert schedule(shop, sampler).completion.tolist() == [10, 5]


def test_the_search_starts_from_the_workers_that_dqn_chose():
    shop = factory_shop(1, orders=250, machines=10).replace(pinned_start=np.nan, deadline=np.inf)
    unsearched = registry.create("scheduler", "search", iterations=0)
    assert schedule(shop, unsearched).value <= schedule(shop, "dqn").value
