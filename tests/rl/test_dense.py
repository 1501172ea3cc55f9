import numpy as np
import pytest
import torch

from forestep import ForestepError
from forestep.rl.dense import Dense
from forestep.rl.networks import Mlp
from forestep.rl.runtime import seeded, threads


def drawn(random, *shape):
    return random.normal(size=shape).astype(np.float32)


@pytest.mark.parametrize("activation", ["relu", "tanh"])
def test_both_passes_equal_autograds_at_any_shape(activation):
    random = np.random.default_rng(0)
    for seed in range(60):
        rows, *sizes = random.choice(
            [1, 3, 8, 13, 48, 64, 70, 121, 300, 530], 3 + seed % 3
        ).tolist()
        with seeded(seed):
            network = Mlp(sizes, activation)
        arrays = [weight.data.numpy() for weight in network.parameters()]
        dense, found = Dense(arrays, activation == "tanh"), [np.empty_like(a) for a in arrays]
        values, slope = drawn(random, rows, sizes[0] + 2)[:, 2:], drawn(random, rows, sizes[-1])
        output = dense.forward(values)
        dense.gradients(slope, found)
        last = 1 + sizes[0] // 2
        given = torch.tensor(values, dtype=torch.float64, requires_grad=True)
        with threads(1):
            exact = network.double()(given)
            first, *rest = torch.autograd.grad(
                exact, [given, *network.parameters()], torch.tensor(slope).double()
            )
        ours = [output, dense.input_gradient(slope, last), *found]
        for own, wanted in zip(ours, [exact.detach(), first[:, -last:], *rest], strict=True):
            assert np.allclose(own, wanted.numpy(), atol=2e-4)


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
    network = Dense(ones((64, 64), 64, (1, 64), 1), False)
    assert np.isnan(network.forward(values)).tolist() == [[True], [False]]


def test_shapes_that_do_not_fit_are_refused():
    network, (values, slope) = Dense(ones((2, 3), 2), False), ones((4, 3), (4, 2))
    assert network.forward(values[:0]).shape == (0, 2)
    network.forward(values)
    for call in (
        lambda: Dense([], False),
        lambda: Dense(ones((2, 3)), False),
        lambda: Dense(ones((2, 3), 3), False),
        lambda: Dense(ones((2, 0), 2), False),
        lambda: Dense(ones((2, 3), 2, (1, 3), 1), False),
        lambda: network.forward(slope),
        lambda: network.forward(values[0]),
        lambda: network.gradients(slope[:3], ones((2, 3), 2)),
        lambda: network.gradients(slope, ones((2, 3))),
        lambda: network.gradients(slope, ones((2, 3), 1)),
        lambda: network.input_gradient(values, 1),
        lambda: network.input_gradient(slope, 4),
    ):
        with pytest.raises(ForestepError):
            call()
