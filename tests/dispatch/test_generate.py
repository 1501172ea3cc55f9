import numpy as np
import pytest

from forestep import ForestepError
from forestep.jobshop.generate import GENERATORS, general_shop, loaded_shop, luo_shop


def by_operation(reduce, shop):
    return reduce.reduceat(shop.option_duration, shop.first_option[:-1])


def mean_work(shop):
    means = by_operation(np.add, shop) / np.diff(shop.first_option)
    return np.add.reduceat(means, shop.first_operation[:-1])


@pytest.mark.parametrize("make", GENERATORS.values())
def test_a_seed_fixes_the_shop(make):
    assert np.array_equal(make(3).option_duration, make(3).option_duration)
    assert np.array_equal(make(3).option_machine, make(3).option_machine)
    assert not np.array_equal(make(3).option_duration, make(4).option_duration)


def test_general_shops_have_the_size_and_features_asked_for():
    plain = general_shop(orders=7, machines=4, operations=5)
    assert (plain.orders, plain.operations, plain.machines) == (7, 35, 4)
    assert plain.objective == "makespan"
    assert not plain.release.any()
    assert set(plain.option_duration) <= set(range(1, 21))
    rich = general_shop(due_factor=2, families=3, shifts=True, fractional=True, utilisation=0.9)
    assert rich.objective == "tardiness"
    assert rich.changeovers.shape == (1, 3, 3)
    assert set(rich.closed[:, 0]) == set(range(6))
    assert (rich.option_duration % 1).any()
    assert len(general_shop(breakdowns=4).closed) == 4


def test_luo_shops_follow_the_paper():
    shop = luo_shop(1, due_factor=1.5)
    assert (shop.orders, shop.machines, (shop.release == 0).sum()) == (120, 30, 20)
    for values, high in (
        (np.diff(shop.first_operation), 20),
        (np.diff(shop.first_option), 30),
        (shop.option_duration, 50),
    ):
        assert (values.min(), values.max()) == (1, high)
    assert shop.release[-1] == pytest.approx(100 * 100, rel=0.3)
    assert shop.due == pytest.approx(shop.release + 1.5 * mean_work(shop), abs=0.51)


def test_loaded_shops_are_loaded():
    shop = loaded_shop(1, orders=5000)
    assert 0.83 < mean_work(shop).sum() / shop.machines / shop.release[-1] < 0.97
    assert set(np.diff(shop.first_option)) == {1, 2, 3}
    assert (by_operation(np.maximum, shop) <= 1.2 * by_operation(np.minimum, shop)).all()
    assert shop.rush.mean() == pytest.approx(0.1, abs=0.02)
    assert np.array_equal(shop.weight, np.where(shop.rush, 5, 1))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"orders": 0}, "orders must be"),
        ({"seed": -1}, "seed must be"),
        ({"orders": 10**6, "operations": 10**6}, "may have"),
        ({"min_operations": 9}, "min_operations must be"),
        ({"utilisation": float("nan")}, "utilisation must be"),
    ],
)
def test_impossible_settings_are_refused(settings, message):
    with pytest.raises(ForestepError, match=message):
        general_shop(**settings)
