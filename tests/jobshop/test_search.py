import signal

import numpy as np
import pytest

from forestep import ForestepError, PluginError
from forestep.jobshop import Plan, Run, Scheduler, Shop, check_plan, read_shop, schedule
from forestep.jobshop.generate import general_shop, loaded_shop
from forestep.jobshop.solve.optimise import search
from forestep_plugins.schedulers.optimisers import Genetic, Search
from tests.jobshop.plain import best_value
from tests.jobshop.shops import awkward_shop

QUICK = [Search(iterations=300), Genetic(generations=5, population=8)]


@pytest.mark.parametrize("online", [False, True])
@pytest.mark.parametrize("agent", QUICK, ids=["search", "ga"])
def test_awkward_shops_get_valid_plans_that_respect_the_bound(agent, online):
    for seed in range(60 if online else 200):
        shop = awkward_shop(seed)
        plan = schedule(shop, agent, online=online, seed=seed, workers=1)
        assert plan.value >= search(shop, Run(workers=1), 0).bound - 1e-6, seed


@pytest.mark.parametrize("due_factor", [None, 1.0])
@pytest.mark.parametrize(
    "extra",
    [{}, {"families": 3}, {"breakdowns": 4}, {"families": 2, "shifts": True, "utilisation": 2}],
    ids=str,
)
def test_tiny_shops_reach_the_optimum_of_enumeration(due_factor, extra):
    for seed in range(4):
        shop = general_shop(
            seed,
            orders=3,
            operations=2,
            machines=2,
            longest=6,
            weights=3,
            due_factor=due_factor,
            **extra,
        )
        plan = search(shop, Run(workers=1), 4_000)
        assert plan.bound <= plan.value == best_value(shop), seed


@pytest.mark.parametrize(
    ("name", "most"), [("Mk01", 40), ("Mk04", 60), ("Mk07", 141), ("Mk10", 202)]
)
def test_public_instances_come_close_to_the_best_known(shared, name, most):
    shop = read_shop(shared / "jobshop" / "brandimarte" / f"{name}.fjs")
    assert schedule(shop, Search(iterations=40_000)).makespan <= most


@pytest.mark.parametrize(
    "shop",
    [general_shop(1, orders=20, families=3), loaded_shop(1, orders=40)],
    ids=["makespan", "tardiness"],
)
@pytest.mark.parametrize(
    "agent", [Search(iterations=5_000), Genetic(generations=150)], ids=["search", "ga"]
)
def test_a_seed_repeats_on_any_number_of_threads_and_beats_spt(shop, agent):
    one, again, other = (
        schedule(shop, agent, seed=seed, workers=workers)
        for seed, workers in ((1, 1), (1, 3), (2, 1))
    )
    assert (one.start == again.start).all()
    assert (one.start != other.start).any()
    assert one.value < 0.95 * schedule(shop, "spt").value


def test_no_time_still_gives_the_best_rule():
    shop = loaded_shop(2, orders=60)
    rules = min(schedule(shop, rule).value for rule in ("atc", "edd", "spt", "fifo", "mwkr"))
    assert schedule(shop, Search(iterations=0)).value <= rules
    assert check_plan(search(shop, Run(seconds=0))) == []


@pytest.mark.parametrize("extra", [{}, {"due": 100}, {"rush": [False] * 6 + [True]}], ids=str)
def test_it_stops_at_a_proven_bound(extra):
    shop = Shop.from_orders([[{0: time, 1: time}] for time in (3, 3, 2, 2, 2, 5, 4)], **extra)
    plan = schedule(shop, seconds=1e6)
    assert plan.optimal
    assert plan.value == (0 if "due" in extra else 11)


def test_a_rush_order_goes_first_where_the_objective_does_not_care():
    shop = Shop.from_orders(
        [[{0: time}] for time in (5, 1, 3, 4)], rush=[False, False, True, False]
    )
    assert schedule(shop, Search(iterations=500)).completion[2] == 3


@pytest.mark.parametrize("agent", [Search(), Genetic(generations=10**9)], ids=["search", "ga"])
def test_ctrl_c_returns_the_best_plan_so_far(agent):
    shop = general_shop(1, orders=20, families=3)
    plan = schedule(
        shop, agent, seconds=1e6, progress=lambda *_: signal.raise_signal(signal.SIGINT)
    )
    assert plan.interrupted


def test_an_error_in_the_progress_function_ends_the_search():
    with pytest.raises(ZeroDivisionError):
        search(general_shop(1, orders=20, families=3), Run(seconds=1e6, progress=lambda *_: 1 / 0))


@pytest.mark.parametrize("agent", QUICK, ids=["search", "ga"])
def test_online_work_does_not_depend_on_orders_not_yet_released(agent):
    shop = general_shop(4, orders=14, utilisation=1.2, initial=3, due_factor=1.5, families=3)
    whole = schedule(shop, agent, online=True)
    known = shop.release[shop.order_of] < shop.release[9]
    alone = schedule(shop.select(known), agent, online=True)
    past = alone.start < shop.release[9]
    assert past.sum() > 10
    assert (whole.start[known][past] == alone.start[past]).all()
    assert (whole.machine[known][past] == alone.machine[past]).all()
    assert (
        whole.changeover_start() >= shop.release[shop.order_of] - 1e-9
    ).sum() > 0.9 * shop.operations


def test_online_a_changeover_waits_for_the_order_that_needs_it():
    shop = Shop.from_orders(
        [[{0: 1}], [{0: 1}]], release=[0, 10], family=[0, 1], changeovers=[[0, 4], [4, 0]]
    )
    assert [schedule(shop, QUICK[0], online=online).start[1] for online in (False, True)] == [
        10,
        14,
    ]


def test_a_plugin_cannot_hand_back_an_invalid_plan():
    class AllAtOnce(Scheduler):
        def plan(self, shop, run):
            return Plan(shop, 0, 0, 1)

    class Forgetful(Scheduler):
        def plan(self, shop, run):
            pass

    shop = Shop.from_orders([[{0: 1}], [{0: 1}]])
    with pytest.raises(ForestepError, match="not valid"):
        schedule(shop, AllAtOnce())
    with pytest.raises(PluginError, match="must return a Plan"):
        schedule(shop, Forgetful())


@pytest.mark.parametrize(
    "settings",
    [
        {"seconds": -1},
        {"seconds": np.nan},
        {"workers": 0},
        {"seed": -1},
        {"agent": Search(iterations=-1)},
        {"agent": Genetic(population=1)},
    ],
)
def test_impossible_settings_are_refused(settings):
    with pytest.raises(ForestepError):
        schedule(general_shop(), **settings)


def test_a_scheduler_may_be_a_class_but_a_shop_not_a_path():
    shop = Shop.from_orders([[{0: 3}]])
    assert schedule(shop, Search).value == 3
    with pytest.raises(ForestepError, match="read_shop"):
        schedule("shop.csv")


def test_online_windows_change_nothing(monkeypatch):
    shop = general_shop(orders=30, utilisation=0.9, due_factor=2, families=3, breakdowns=9)
    agent = Genetic(generations=0, population=2)
    whole = schedule(shop, agent, online=True)
    monkeypatch.setattr("forestep.jobshop.solve.scheduler._RELEASES_PER_WINDOW", 3)
    assert schedule(shop, agent, online=True).start.tolist() == whole.start.tolist()
