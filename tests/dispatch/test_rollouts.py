import math

import numpy as np
import pytest

from forestep import ForestepError
from forestep.jobshop import Shop
from forestep.jobshop.dispatch import FEATURES, Policy
from forestep.jobshop.generate import factory_shop, loaded_shop

FIRST = Policy([(np.zeros((1, len(FEATURES))), [0])])


def test_a_comparison_is_the_exact_difference_of_two_whole_plans():
    # The shortlist takes the short order first, and nothing is late. The other way it is 6 late.
    shop = Shop.from_orders([[{0: 2}], [{0: 6}]], due=[2, 8], weight=[3, 1], rush=[True, False])
    found = FIRST.compare(shop, lookahead=math.inf)
    unit = 4
    assert found.objective.tolist() == [3 * 6 / unit]
    assert found.rush_waiting.tolist() == [6 / unit]
    own, other = found.features[0, :, FEATURES.index("duration")]
    assert own < other


def test_a_slower_machine_loses_capacity_although_nothing_is_late():
    shop = Shop.from_orders([[{0: 2, 1: 3}]], due=1000)
    found = FIRST.compare(shop, lookahead=0.5)
    assert found.objective.tolist() == [0]
    own, other = found.features[0, :, FEATURES.index("duration")]
    assert found.capacity.tolist() == [np.sign(other - own) / 2]


def test_choices_that_do_not_touch_each_other_are_not_compared():
    assert not len(FIRST.compare(Shop.from_orders([[{0: 2}], [{1: 6}]], due=1)).objective)


@pytest.mark.parametrize("shop", [loaded_shop(orders=20), factory_shop(orders=10, machines=5)])
def test_comparisons_are_finite_and_follow_their_seed(shop):
    first, again, other = (FIRST.compare(shop, seed=seed, noise=0.1) for seed in (1, 1, 2))
    assert len(first.objective) > 10
    assert all(np.isfinite(values).all() for values in first)
    assert all(map(np.array_equal, first, again))
    assert not np.array_equal(first.objective, other.objective)


def test_a_lookahead_of_nothing_is_refused():
    with pytest.raises(ForestepError, match="lookahead"):
        FIRST.compare(loaded_shop(orders=5), lookahead=0)
