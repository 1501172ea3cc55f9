import numpy as np
import pytest

from forestep import ForestepError
from forestep.jobshop import Shop, check_plan, decode, decode_values
from forestep.jobshop.generate import general_shop
from tests.jobshop.plain import plain_decode, random_genes
from tests.jobshop.shops import awkward_shop


def test_it_agrees_with_a_plain_decoder_on_any_number_of_threads():
    shop = general_shop(3, orders=12, operations=7, machines=5)
    sequences, machines = random_genes(shop, 600)
    options = [shop.options(op) for op in range(shop.operations)]
    ends = [
        plain_decode(shop.first_operation, options, 5, *genes)
        for genes in zip(sequences[-40:], machines[-40:], strict=True)
    ]
    assert decode(shop, sequences[-1], machines[-1]).end.tolist() == ends[-1]
    for workers in (1, 3):
        assert decode_values(shop, sequences, machines, workers)[-40:].tolist() == list(
            map(max, ends)
        )
    assert decode_values(shop, sequences[::-2], machines[::-2])[0] == max(ends[-1])


@pytest.mark.parametrize(("changeover", "start"), [(1, 0), (3, 9)])
def test_a_gap_is_filled_only_if_the_changeover_fits_too(changeover, start):
    shop = Shop.from_orders(
        [[{0: 1}], [{0: 3}]],
        release=[5, 0],
        family=[0, 1],
        changeovers=changeover * (1 - np.eye(2)),
    )
    assert decode(shop, [0, 1], [0, 0]).start.tolist() == [5, start]


def test_work_pauses_and_rounding_does_not_carry_it_over_a_closure():
    shop = Shop.from_orders([[{0: 0.1}, {0: 0.2}, {0: 1.5}]], closed=[(0, 0.3, 8), (0, 9, 20)])
    plan = decode(shop, [0, 0, 0], [0, 0, 0])
    assert (plan.start.tolist(), plan.end.tolist()) == (
        [0, 0.1, 8],
        pytest.approx([0.1, 0.3, 20.5]),
    )


def test_any_genes_give_a_valid_plan():
    for seed in range(300):
        shop = awkward_shop(seed)
        sequences, machines = random_genes(shop, 1, seed)
        plan = decode(shop, sequences[0], machines[0])
        assert check_plan(plan) == [], seed
        assert decode_values(shop, sequences, machines) == pytest.approx([plan.value], abs=1e-6)


@pytest.mark.parametrize(
    ("sequence", "machine"),
    [
        ([0, 0, 0], [0, 1, 0]),
        ([0, 0, 2], [0, 1, 0]),
        ([0, -1, 1], [0, 1, 0]),
        ([0, 0, 1], [0, 0, 0]),
        ([0, 0, 1], [0, 9, 0]),
        ([0, 0], [0, 1]),
        ([0, 0.5, 1], [0, 1, 0]),
    ],
)
def test_bad_genes_are_refused(sequence, machine):
    shop = Shop.from_orders([[{0: 1}, {1: 1}], [{0: 1}]])
    with pytest.raises(ForestepError):
        decode(shop, sequence, machine)
    with pytest.raises(ForestepError):
        decode_values(shop, [sequence] * 20_000, [machine] * 20_000)
