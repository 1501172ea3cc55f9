import numpy as np
import pytest
import torch

from forestep import ForestepError
from forestep.rl.dense import Dense, dense_of
from forestep.rl.networks import Mlp, weights_of
from forestep.rl.runtime import seeded, threads


def drawn(random, *shape):
    return random.normal(size=shape).astype(np.float32)


@pytest.mark.parametrize("activation", ["relu", "tanh"])
def test_it_equals_torch_at_any_shape(activation):
    random = np.random.default_rng(0)
    for seed in range(30):
        rows, *sizes = random.choice([1, 3, 8, 13, 64, 70, 300], 3 + seed % 3).tolist()
        with seeded(seed), threads(1), torch.no_grad():
            network, values = Mlp(sizes, activation), drawn(random, rows, sizes[0] + 2)[:, 2:]
            dense = dense_of(weights_of(network), sizes[0], tanh=activation == "tanh")
            assert np.allclose(dense.forward(values), network(torch.tensor(values)), atol=1e-4)


def test_a_rows_output_has_the_same_bits_in_any_batch():
    random = np.random.default_rng(0)
    shapes = ((256, 300), (256,), (70, 256), (70,), (3, 70), (3,))
    network, rows = (
        Dense([drawn(random, *shape) for shape in shapes], False),
        drawn(random, 700, 300),
    )
    together = network.forward(rows)
    for row in range(0, 700, 53):
        assert np.array_equal(network.forward(rows[row : row + 1])[0], together[row])


def ones(*shapes):
    return [np.ones(shape, np.float32) for shape in shapes]


def test_a_nan_passes_through_relu():
    values = np.zeros((2, 64), np.float32)
    values[0, 5] = np.nan
    network = Dense(ones((61, 64), 61, (1, 61), 1), False)
    assert np.isnan(network.forward(values)).tolist() == [[True], [False]]


def test_shapes_that_do_not_fit_are_refused():
    network, (values, slope) = Dense(ones((2, 3), 2), False), ones((4, 3), (4, 2))
    assert network.forward(values[:0]).shape == (0, 2)
    for call in (
        lambda: Dense([], False),
        lambda: Dense(ones((2, 3)), False),
        lambda: Dense(ones((2, 3), 3), False),
        lambda: Dense(ones((2, 0), 2), False),
        lambda: Dense(ones((2, 3), 2, (1, 3), 1), False),
        lambda: network.forward(slope),
        lambda: network.forward(values[0]),
    ):
        with pytest.raises(ForestepError):
            call()
