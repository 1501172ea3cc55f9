import pickle

import numpy as np
import pytest

from forestep import ForestepError
from forestep.jobshop import Plan, Shop, check_plan, require_valid, write_plan

SHOP = Shop.from_orders(
    [[{0: 2}, {1: 3, 0: 9}], [{0: 1}]],
    family=[0, 0, 1],
    changeovers=[[0, 2], [2, 0]],
    closed=[(0, 1, 2), (0, 4, 5)],
    release=[0, 3],
    due=[4, 9],
    weight=[3, 1],
)


def plan(**rows):
    """A valid plan, with some of its rows (machine, start, end) replaced."""
    return Plan(
        SHOP, *zip(*({"a": (0, 0, 3), "b": (1, 3, 6), "c": (0, 6, 7)} | rows).values(), strict=True)
    )


def test_a_valid_plan_and_its_figures():
    assert check_plan(plan()) == []
    assert (plan().makespan, plan().tardiness, plan().late_orders.tolist()) == (7, 6, [0])
    assert plan().changeover_start().tolist() == [0, 3, 3]


@pytest.mark.parametrize(
    ("rows", "faults"),
    [
        ({"c": (1, 6, 7)}, [(2, "machine")]),
        ({"c": (7, 6, 7)}, [(2, "machine")]),
        ({"a": (0, 0, 2)}, [(0, "duration")]),
        ({"b": (1, 3, 7)}, [(1, "duration")]),
        ({"b": (1, 2, 5)}, [(1, "order")]),
        ({"c": (0, 5, 6)}, [(2, "changeover")]),
        ({"b": (0, 5, 14)}, [(1, "overlap")]),
        ({"c": (0, 0, 1), "a": (0, 5, 7), "b": (1, 7, 10)}, [(2, "release")]),
        ({"c": (0, np.nan, 7)}, [(2, "time")]),
    ],
)
def test_each_broken_rule_is_found(rows, faults):
    assert [(fault.operation, fault.rule) for fault in check_plan(plan(**rows))] == faults


def test_an_operation_of_no_length_cannot_sit_inside_another():
    shop = Shop.from_orders([[{0: 4}], [{0: 0}]])
    broken = [bool(check_plan(Plan(shop, 0, [0, at], [4, at]))) for at in range(5)]
    assert broken == [False, True, True, True, False]


def test_an_invalid_plan_is_not_written(tmp_path):
    with pytest.raises(ForestepError, match="operation 2 of order 1 starts at 2"):
        write_plan(plan(b=(1, 2, 5)), tmp_path / "plan.csv")
    assert not list(tmp_path.iterdir())


def test_a_plan_can_go_to_another_process():
    assert require_valid(pickle.loads(pickle.dumps(plan()))).value == 6


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"option_machine": [0, 1, 0, 2]}, r"option_machine\[3\] is 2"),
        ({"option_machine": [0, 1, 0.5, 0]}, "whole numbers"),
        ({"option_machine": [0, 1, 1, 0]}, "lists a machine twice"),
        ({"option_duration": [1, np.nan, 1, 1]}, "option_duration"),
        ({"option_duration": [1]}, "has 1 values"),
        ({"first_option": [0, 1, 1, 4]}, "no eligible machine"),
        ({"first_operation": []}, "must have 0 values"),
        ({"release": [0, -1]}, "release"),
        ({"family": [0, 0, 2]}, "family"),
        ({"changeovers": np.ones((3, 2, 2))}, "changeovers"),
        ({"changeovers": [1, 2]}, "shape"),
        ({"closed": [(5, 0, 1)]}, "unknown machine"),
        ({"closed": [(0, 3, np.inf)]}, "must run forwards"),
        ({"order_names": ["a", "a"]}, "different order names"),
        ({"objective": "tardines"}, "Did you mean"),
    ],
)
def test_a_broken_shop_is_refused(change, message):
    with pytest.raises(ForestepError, match=message):
        SHOP.replace(**change)


def test_changeovers_can_be_dropped_where_a_family_is_unused():
    shop = Shop.from_orders([[{0: 1}]], changeovers=np.ones((3, 3)))
    assert shop.replace(changeovers=None).family_names == ("1", "2", "3")
