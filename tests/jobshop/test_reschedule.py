import numpy as np
import pytest

from forestep import ForestepError
from forestep.jobshop import Plan, Shop, plan_frame, reschedule, schedule
from forestep.jobshop.generate import general_shop
from forestep_plugins.schedulers.optimisers import Search
from tests.jobshop.shops import awkward_shop

QUICK = Search(iterations=4_000)


def test_started_work_stays_and_nothing_else_starts_in_the_past():
    for seed in range(200):
        shop = awkward_shop(seed)
        old = shop.order_of < max(1, shop.orders - 1)
        plan = schedule(shop.select(old), "random", seed=seed)
        now = plan.makespan * (seed % 7) / 5
        down = np.vstack([shop.closed, [(0, now, 1.3 * now + 1)]])
        agent = Search(iterations=200) if seed % 3 else "atc"
        result = reschedule(shop.replace(closed=down), plan, now, agent, workers=1)
        # Only work that was running on a machine that is down may leave it.
        failed = np.isin(plan.machine, down[(down[:, 1] <= now) & (down[:, 2] > now), 0])
        left = failed & (plan.end > now) & (result.plan.machine[old] != plan.machine)
        started = np.flatnonzero((plan.start < now - 1e-9) & ~left)
        assert np.flatnonzero(result.started).tolist() == started.tolist(), seed
        assert (result.plan.start[started] == plan.start[started]).all(), seed
        assert (result.plan.machine[started] == plan.machine[started]).all(), seed
        assert (np.delete(result.plan.start, started) >= now - 1e-9).all(), seed


def test_a_rush_order_pushes_the_cheapest_order_late():
    fields = {
        "due": [4, 8, 12, 7],
        "weight": [1, 3, 1, 5],
        "release": [0, 0, 0, 2],
        "rush": [0, 0, 0, 1],
    }
    shop = Shop.from_orders([[{0: 4}], [{0: 4, 1: 5}], [{0: 4}], [{0: 3}]], **fields)
    plan = Plan(shop.select(shop.order_of < 3), 0, [0, 4, 8], [4, 8, 12])
    result = reschedule(shop, plan_frame(plan), 2, QUICK)
    assert (result.plan.start.tolist(), result.plan.tardiness) == ([0, 2, 7, 4], 0)
    assert result.moves() == [("2", "1", "1", "2", 4, 2)]
    result = reschedule(shop.replace(closed=[(1, 0, 50)]), plan, 2, QUICK)
    assert (result.new_orders.tolist(), result.turned_late.tolist(), result.plan.tardiness) == (
        [3],
        [1, 2],
        12,
    )


def test_a_breakdown_pauses_started_work_and_moves_the_rest():
    shop = Shop.from_orders([[{0: 10}, {1: 2}], [{0: 3, 1: 4}]])
    plan = Plan(shop, [0, 1, 0], [0, 10, 10], [10, 12, 13])
    new = reschedule(shop.replace(closed=[(0, 4, 24)]), plan, 6, QUICK).plan
    assert (new.start[0], new.end[0], new.start[1], new.machine[2], new.makespan) == (
        0,
        30,
        30,
        1,
        32,
    )


def test_a_changeover_under_way_counts_only_for_its_own_family():
    shop = Shop.from_orders(
        [[{0: 2}], [{0: 2}], [{0: 2}]], family=[0, 1, 2], changeovers=10 * (1 - np.eye(3))
    )
    plan = Plan(shop.select(shop.order_of < 2), 0, [0, 12], [2, 14])
    assert reschedule(shop, plan, 8, QUICK).plan.start.tolist() == [0, 12, 24]
    assert (
        reschedule(shop.replace(due=[99, 99, 0], objective=None), plan, 8, QUICK).plan.start[2]
        == 18
    )


def test_nothing_moves_without_a_gain():
    shop = general_shop(5, orders=20, due_factor=50, families=3, breakdowns=5)
    plan = schedule(shop, "random")
    loose = Plan(
        shop.replace(closed=()),
        *(lambda p: (p.machine, p.start + 7, p.end + 7))(
            schedule(shop.replace(closed=()), "random")
        ),
    )
    for running in (plan, loose):
        assert reschedule(running.shop, running, 40, QUICK).moves() == []


@pytest.mark.parametrize("due_factor", [None, 2.0])
def test_a_cost_of_change_buys_fewer_moves(due_factor):
    shop = general_shop(6, orders=21, due_factor=due_factor)
    plan = schedule(shop.select(shop.order_of < 20), QUICK)
    free, dear = (
        reschedule(shop, plan, 30, Search(iterations=30_000), change_cost=cost)
        for cost in (0, 1_000)
    )
    assert free.plan.value < dear.plan.value
    assert len(dear.moved) == 0 < len(free.moved)


def test_the_plan_of_another_shop_is_refused():
    shop = general_shop(1)
    frame = plan_frame(schedule(shop, "spt"))
    for other, rows, message in [
        (shop.replace(order_names="ABCDEFGHIJ"), frame, "Unknown order '1'.* another shop"),
        (shop, frame[[0, *range(60)]], "already planned"),
        (shop, frame.rename({"start": "end", "end": "start"}), "ends before it starts"),
    ]:
        with pytest.raises(ForestepError, match=message):
            reschedule(other, rows, 30, "spt")
