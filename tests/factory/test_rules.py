"""The checker on every rule of a factory, and schedulers that honour them or refuse by name."""

import numpy as np
import pytest

from forestep import ForestepError
from forestep.jobshop import Feature, Plan, Scheduler, Shop, check_plan, decode, schedule
from forestep.jobshop.generate import factory_shop
from forestep_plugins.schedulers.optimisers import Search

SHOP = Shop(
    machines=3,
    outside=[False, False, True],
    first_operation=[0, 3, 4, 5],
    first_option=range(6),
    option_machine=[0, 2, 1, 0, 2],
    option_worker=[0, -1, 0, 1, -1],
    option_duration=[2, 5, 2, 2, 5],
    after=[(2, 0), (2, 1)],
    needs=[(1, 0)],
    wait=[0, 1, 0, 0, 0],
    earliest=[0, 0, 0, 0, 1],
    may_pause=[True, True, True, False, True],
    pinned_start=[np.nan, 0, np.nan, np.nan, np.nan],
    worker_closed=[(0, 1, 2), (1, 11, 12)],
    closed=[(2, 0, 9)],
    deadline=[7, np.inf, np.inf],
)
ROWS = {
    "a": (0, 0, 3, 0),
    "b": (2, 0, 5, -1),
    "c": (1, 6, 8, 0),
    "d": (0, 8, 10, 1),
    "e": (2, 1, 6, -1),
}


@pytest.mark.parametrize(
    ("rows", "faults"),
    [
        ({}, []),
        ({"a": (0, 0, 2, 0)}, [(0, "duration")]),
        ({"a": (0, 0, 3, -1)}, [(0, "worker")]),
        ({"a": (0, 0, 2, 1)}, [(0, "worker")]),
        ({"c": (1, 5, 7, 0)}, [(2, "wait")]),
        ({"c": (1, 4, 6, 0)}, [(2, "order")]),
        ({"d": (0, 7, 9, 1)}, [(3, "order")]),
        ({"d": (0, 10, 13, 1)}, [(3, "pause")]),
        ({"e": (2, 0, 5, -1)}, [(4, "earliest")]),
        ({"b": (2, 0.5, 5.5, -1), "c": (1, 7, 9, 0), "d": (0, 9, 11, 1)}, [(1, "pin")]),
        ({"a": (0, 5, 7, 0)}, [(2, "order"), (2, "overlap")]),
    ],
)
def test_each_broken_rule_is_found(rows, faults):
    plan = Plan(SHOP, *zip(*(ROWS | rows).values(), strict=True))
    assert [(fault.operation, fault.rule) for fault in check_plan(plan)] == faults


def test_a_deadline_goes_before_tardiness_and_a_missed_one_is_named():
    shop = Shop.from_orders([[{0: 5}], [{0: 5}]], due=[5, 5], weight=[100, 1], deadline=[np.inf, 5])
    assert schedule(shop, Search(iterations=500)).start.tolist() == [5, 0]
    plan = schedule(SHOP, Search(iterations=500))
    assert (plan.summary()["missed_deadlines"], plan.notes) == (
        ["1"],
        ["Order 1 misses its deadline of 7 by 1."],
    )


class OnTheDecoder(Scheduler):
    def plan(self, shop, run):
        return decode(shop, shop.order_of, shop.option_machine[shop.first_option[:-1]])


class Forgetful(OnTheDecoder):
    def plan(self, shop, run):
        plan = super().plan(shop, run)
        return Plan(shop, plan.machine, plan.start, plan.end)


class Modest(OnTheDecoder):
    cannot_plan = (Feature.WORKERS, Feature.PINS)


def test_a_plugin_honours_every_feature_or_is_refused_by_name():
    shop = factory_shop(5, orders=40, machines=6)
    assert shop.features == list(Feature)
    assert check_plan(schedule(shop, OnTheDecoder)) == []
    assert check_plan(schedule(shop.replace(pinned_start=np.nan), OnTheDecoder, online=True)) == []
    with pytest.raises(
        ForestepError, match="Forgetful is not valid, as it does not honour workers"
    ):
        schedule(shop, Forgetful)
    with pytest.raises(ForestepError, match="Modest cannot plan workers or pinned starts"):
        schedule(shop, Modest)
    with pytest.raises(ForestepError, match="pinned starts"):
        schedule(shop, OnTheDecoder, online=True)
