import numpy as np
import pytest

from forestep import ForestepError
from forestep._core.dense import product
from forestep.rl.dense import Dense

LAYOUTS = (np.ascontiguousarray, np.asfortranarray, lambda a: a.repeat(2, 1)[::-1, ::2][::-1])


def drawn(random, *shape, density=1.0):
    return (random.normal(size=shape) * (random.random(shape) < density)).astype(np.float32)


def test_products_equal_numpys_at_any_shape_layout_and_density():
    random = np.random.default_rng(0)
    for _ in range(150):
        rows, terms, columns = random.choice([0, 1, 3, 8, 13, 48, 64, 70, 121, 300, 530], 3)
        left = drawn(random, rows, terms, density=random.choice([0.3, 1]))
        right, bias = drawn(random, terms, columns), drawn(random, columns)
        gate = drawn(random, rows, columns, density=0.5)
        found = product(*(random.choice(LAYOUTS)(one) for one in (left, right)), bias, True, gate)
        expected = np.maximum(left.astype(float) @ right + bias, 0) * (gate != 0)
        assert np.allclose(found, expected, atol=2e-4)


def test_a_rows_output_has_the_same_bits_in_any_batch():
    random = np.random.default_rng(0)
    shapes = ((256, 300), (256,), (70, 256), (70,), (3, 70), (3,))
    network, rows = Dense([drawn(random, *shape) for shape in shapes]), drawn(random, 700, 300)
    together = network.forward(rows)
    for row in range(0, 700, 53):
        assert np.array_equal(network.forward(rows[row : row + 1])[0], together[row])


def test_a_nan_passes_through_relu():
    left, right = np.zeros((2, 64), np.float32), np.ones((64, 64), np.float32)
    left[0, 5] = np.nan
    assert np.isnan(product(left, right, None, True, None)).mean(1).tolist() == [1, 0]


def test_shapes_that_do_not_fit_are_refused():
    square, short = np.ones((3, 3), np.float32), np.ones(2, np.float32)
    for left, bias, gate in (
        (square[:, :2], None, None),
        (short, None, None),
        (square, short, None),
        (square, None, short),
    ):
        with pytest.raises(ForestepError):
            product(left, square, bias, False, gate)
