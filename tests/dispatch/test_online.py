"""Online, nothing that is released later may change what has been seen or started."""

import numpy as np
import pytest

from forestep import ForestepError, registry
from forestep.jobshop import Shop, schedule
from forestep.jobshop.dispatch import RULES, Simulator
from forestep.jobshop.generate import general_shop, loaded_shop
from tests.dispatch.shops import futures, started, varied_shop

AGENTS = (*RULES, "dqn", "luo-dqn")


def leaks(agent, shop, online):
    now = float(np.median(shop.release))
    past = started(schedule(shop, agent, online=online), now)
    others = (schedule(other, agent, online=online) for other in futures(shop, now))
    return any(started(other, now) != past for other in others)


@pytest.mark.parametrize("agent", AGENTS)
def test_the_past_does_not_depend_on_later_orders(agent):
    scheduler = registry.create("scheduler", agent)
    for shop in (*map(varied_shop, range(20)), loaded_shop(orders=60)):
        assert not leaks(scheduler, shop, online=True), shop.name


def test_offline_plans_do_look_ahead_and_the_comparison_notices():
    assert leaks("dqn", general_shop(orders=20, utilisation=1), online=False)


@pytest.mark.parametrize("seed", range(12))
def test_observations_and_rewards_do_not_depend_on_later_orders(seed):
    shop = varied_shop(seed) if seed else loaded_shop(orders=50)
    now, random = np.median(shop.release), np.random.default_rng(seed)
    simulator = Simulator([shop, *futures(shop, now)], online=True)
    rewards = np.zeros(3)
    while ((seen := simulator.observation).now <= now).all() and not seen.done.any():
        for values in (*seen, rewards):
            assert (values == values[0]).all()
        rewards = simulator.step(random.integers(seen.mask[0].sum()))


@pytest.mark.parametrize("agent", AGENTS)
def test_no_changeover_is_made_for_an_order_that_has_not_arrived(agent):
    shop = Shop.from_orders(
        [[{0: 1}], [{0: 1}]], release=[0, 50], family=[0, 1], changeovers=[[0, 5], [5, 0]]
    )
    assert schedule(shop, agent).start[1] == 50
    assert schedule(shop, agent, online=True).start[1] == 55


def test_the_best_of_several_plans_is_refused_online():
    with pytest.raises(ForestepError, match="not arrived"):
        schedule(general_shop(), registry.create("scheduler", "dqn", samples=2), online=True)


def test_a_shop_of_very_many_machines_keeps_its_future_hidden():
    shop = loaded_shop(orders=700, machines=400, operations=3, initial=300)
    assert not leaks("dqn", shop, online=True)
    assert schedule(shop, "dqn", online=True).value < schedule(shop, "fifo", online=True).value


@pytest.mark.parametrize("agent", ["dqn", "luo-dqn", "search", "ga"])
def test_a_rule_finishes_a_plan_whose_time_is_up(agent):
    shop = loaded_shop(orders=400)
    hurried = schedule(shop, agent, seconds=0, online=True)
    assert f"planned the last {hurried.by_rule:,} operations" in hurried.notes[0]
    if agent in ("search", "ga"):
        assert hurried.by_rule == shop.operations
        assert hurried.value == schedule(shop, "atc", online=True).value
        return
    full = schedule(shop, agent, online=True)
    same = (hurried.start == full.start) & (hurried.machine == full.machine)
    assert 1024 == shop.operations - hurried.by_rule <= same.sum() < shop.operations
    assert not full.notes
