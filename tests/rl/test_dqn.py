import copy
import math

import numpy as np
import pytest
import torch

from forestep import ForestepError
from forestep.rl.dqn import DQN, DQNSettings, Transitions
from forestep.rl.loop import train
from forestep.rl.networks import DuelingMlp, Mlp, dueling
from forestep.rl.optimizer import Adam
from forestep.rl.replay import Replay
from forestep.rl.runtime import choose_device, seeded, threads


@pytest.fixture(autouse=True)
def _one_seeded_thread():
    with threads(1), seeded(0):
        yield


def constant(*values):
    network = Mlp([1, len(values)])
    network.layers[0].weight.data.zero_()
    network.layers[0].bias.data.copy_(torch.tensor(values))
    return network


@pytest.mark.parametrize(
    ("double", "extra", "future"),
    [
        (False, {}, 8),
        (True, {}, 2),
        (False, {"next_mask": [[True, True, False]]}, 4),
        (True, {"next_mask": [[False, True, True]]}, 4),
        (True, {"next_mask": [[False, False, False]]}, 0),
        (False, {"done": [True]}, 0),
        (False, {"steps": [3]}, 2),
    ],
)
def test_targets_equal_worked_values(double, extra, future):
    dqn = DQN(constant(2.0, 4.0, 8.0), DQNSettings(discount=0.5, double=double))
    dqn.network.layers[0].bias.data.copy_(torch.tensor([9.0, 5.0, 1.0]))
    extra = {name: torch.tensor(value) for name, value in extra.items()}
    batch = Transitions(torch.zeros(1, 1), torch.ones(1), torch.zeros(1, 1), **extra)
    assert dqn.targets(batch).tolist() == [1 + 0.5 * future]


@pytest.mark.parametrize(
    ("settings", "network", "alpha"),
    [
        (DQNSettings(learning_rate=0.003, sync_every=10), Mlp, 0),
        (DQNSettings(0.9, 0.01, 1, 0.2, double=True, huber=True, max_norm=1), DuelingMlp, 0.6),
    ],
)
def test_it_learns_the_values_of_a_corridor(settings, network, alpha):
    cells, moves = np.repeat(np.arange(4), 2), np.tile([0, 1], 4)
    reached = np.maximum(cells + 2 * moves - 1, 0)
    replay = Replay(8, alpha=alpha)
    replay.add(
        state=np.eye(5)[cells],
        action=moves,
        reward=1.0 * (reached == 4),
        next_state=np.eye(5)[reached],
        done=reached == 4,
    )
    dqn = DQN(network([5, 32, 2]), settings)

    def update(_):
        sample = replay.sample(32)
        loss, errors = dqn.update(Transitions(**sample.fields, weight=sample.weight))
        replay.reprioritise(sample, errors)
        return loss

    train(dqn.network, update, 300)
    states = torch.eye(5)[:4]
    assert dqn.network(states)[:, 1].tolist() == pytest.approx([0.729, 0.81, 0.9, 1], abs=0.03)
    assert dqn.act(states).tolist() == [1, 1, 1, 1]


def test_exploration_keeps_to_the_mask():
    dqn = DQN(constant(9.0, 1.0, 2.0))
    states, mask = torch.zeros(1_000, 1), torch.tensor([[False, True, True]])
    actions = dqn.act(states, mask, 0.5, np.random.default_rng(0))
    assert np.bincount(actions) == pytest.approx([0, 250, 750], rel=0.15)


def test_dueling_ignores_masked_advantages():
    mask = torch.tensor([[True, True, False]])
    values = dueling(torch.tensor([[10.0]]), torch.tensor([[1.0, 3.0, 99.0]]), mask)
    assert values[mask].tolist() == [9, 11]


def test_adam_follows_its_formula():
    ours = Mlp([4, 8, 2])
    theirs, inputs = copy.deepcopy(ours), torch.randn(16, 4)
    adam = Adam(ours.parameters(), 0.01, weight_decay=0.1, max_norm=0.1)
    moments = [[torch.zeros_like(w) for w in theirs.parameters()] for _ in range(2)]
    for step in range(1, 6):
        adam.step(ours(inputs).square().mean())
        theirs.zero_grad()
        theirs(inputs).square().mean().backward()
        torch.nn.utils.clip_grad_norm_(theirs.parameters(), 0.1)
        for weight, mean, square in zip(theirs.parameters(), *moments, strict=True):
            mean.lerp_(weight.grad, 0.1)
            square.lerp_(weight.grad**2, 0.001)
            move = mean / (1 - 0.9**step) / ((square / (1 - 0.999**step)).sqrt() + 1e-8)
            weight.data -= 0.01 * (move + 0.1 * weight.data)
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict())


def test_a_restored_learner_carries_on_exactly():
    batch = Transitions(torch.randn(8, 3), torch.randn(8, 2), torch.randn(8, 3))
    first, second = (DQN(Mlp([3, 8, 2]), DQNSettings(sync_every=3)) for _ in range(2))
    for _ in range(4):
        first.update(batch)
    second.restore(first.state())
    assert [first.update(batch).loss for _ in range(5)] == [
        second.update(batch).loss for _ in range(5)
    ]


def test_a_nan_loss_stops_with_its_cause():
    dqn = DQN(Mlp([1, 2]))
    sound = Transitions(torch.ones(1, 1), torch.ones(1, 2), torch.ones(1, 1))
    with pytest.raises(ForestepError, match="update 1: the batch's reward holds NaN"):
        dqn.update(sound._replace(reward=sound.reward * math.nan))
    with pytest.raises(ForestepError, match=r"overflowed\. Lower learning_rate"):
        dqn.update(sound._replace(state=sound.state * 1e30))


def test_the_loop_keeps_the_best_and_stops_when_patience_ends():
    network = constant(0.0)
    bias = network.layers[0].bias.data
    history = train(
        network,
        lambda _: bias.add_(1).item(),
        100,
        validate=lambda: -abs(bias.item() - 4),
        every=2,
        patience=2,
    )
    assert (bias.item(), history.best_update, history.best_score) == (4, 4, 0)
    assert [point["loss"] for point in history.curve] == [1.5, 3.5, 5.5, 7.5]


def test_seeding_leaves_the_callers_generator_alone():
    before = torch.get_rng_state()
    with seeded(5):
        first = torch.rand(3)
    with seeded(5):
        assert torch.equal(first, torch.rand(3))
    assert torch.equal(before, torch.get_rng_state())


def test_an_absent_device_is_refused():
    assert torch.zeros(1, device=choose_device("auto")).item() == 0
    with pytest.raises(ForestepError, match="no device 'cuda:99'"):
        choose_device("cuda:99")


@pytest.mark.parametrize("huber", [False, True])
def test_the_loss_is_the_stated_one(huber):
    dqn = DQN(Mlp([4, 8, 3]), DQNSettings(huber=huber))
    actions, weights = torch.randint(3, (16,)), torch.rand(16)
    batch = Transitions(*(2 * torch.randn(*shape) for shape in ((16, 4), (16,), (16, 4))), actions)
    errors = (dqn.network(batch.state)[range(16), actions] - dqn.targets(batch)).abs()
    losses = torch.where(errors > 1, errors - 0.5, errors**2 / 2) if huber else errors**2
    loss = dqn.update(batch._replace(weight=weights)).loss
    assert loss == pytest.approx((weights * losses).mean().item())


def test_adam_moves_channels_last_weights_as_torchs_does():
    ours = torch.nn.Conv2d(3, 4, 3).to(memory_format=torch.channels_last)
    theirs, images = copy.deepcopy(ours), torch.randn(2, 3, 5, 5)
    adam, peer = Adam(ours.parameters(), 0.01), torch.optim.Adam(theirs.parameters(), 0.01)
    for _ in range(20):
        adam.step(ours(images).square().mean())
        peer.zero_grad()
        theirs(images).square().mean().backward()
        peer.step()
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict())


@pytest.mark.parametrize("kind", [Mlp, DuelingMlp])
def test_a_copy_learns_as_its_original_does_and_leaves_it_alone(kind):
    original = DQN(kind([2, 8, 3]), DQNSettings(sync_every=2))
    batch = Transitions(torch.randn(5, 2), torch.randn(5, 3), torch.randn(5, 2))
    before, twin = original.state(), copy.deepcopy(original)
    losses = [twin.update(batch).loss for _ in range(5)]
    assert all(np.array_equal(before[name], array) for name, array in original.state().items())
    assert losses == [original.update(batch).loss for _ in range(5)]
    assert all(np.array_equal(twin.state()[name], one) for name, one in original.state().items())
