import copy

import numpy as np
import pytest
import torch

from forestep import ForestepError
from forestep.rl.actor_critic import Candidates, Settings
from forestep.rl.actors import Actor, Architecture, GaussianActor
from forestep.rl.critics import Critics, QuadraticCritics
from forestep.rl.replay import Replay
from forestep.rl.runtime import seeded, threads
from forestep.rl.sac import SAC
from forestep.rl.td3 import TD3, TD3Settings

SHAPE = Architecture(2, 1, (24, 24))


@pytest.fixture(autouse=True)
def repeatable():
    with seeded(0), threads(1):
        yield


def learner(name, **settings):
    if name == "sac":
        return SAC(GaussianActor(SHAPE, 0.3), Critics(SHAPE), Settings(**settings))
    ddpg = {"delay": 1, "smoothing": 0} if name == "ddpg" else {}
    return TD3(Actor(SHAPE), Critics(SHAPE, 1 if ddpg else 2), TD3Settings(**settings | ddpg))


def random_batch(candidates=1):
    return Candidates(
        torch.randn(8, 2),
        torch.rand(8, candidates, 1),
        torch.randn(8, candidates),
        torch.randn(8, candidates, 2),
        torch.arange(8) < 3,
    )


@pytest.mark.parametrize("name", ["td3", "ddpg", "sac"])
def test_an_action_that_pays_only_a_step_later_is_learnt_from_replay(name):
    # The state is (phase, position). Phase 0 moves; phase 1 pays for standing at 0 and ends.
    rates = {"learning_rate": 0.01, "actor_learning_rate": 0.003}
    agent, replay = learner(name, discount=0.9, tau=0.1, noise=0.3, **rates), Replay(4_000)
    for _ in range(40):
        phase, position = (torch.arange(64) % 2).float(), torch.rand(64) - 0.5
        state = torch.stack([phase, position * (1 + 2 * phase)], 1)
        action = agent.explore(state)
        replay.add(
            state=state.numpy(),
            action=action.numpy(),
            reward=(-3 * phase * state[:, 1].abs())[:, None].numpy(),
            next_state=torch.stack([torch.ones(64), position + action[:, 0, 0]], 1)[
                :, None
            ].numpy(),
            done=phase.bool().numpy(),
        )
        for _ in range(12):
            agent.update(Candidates(**replay.sample(64).fields))
    moves = agent.actor(torch.tensor([[0, -0.4], [0, 0.4]]))[:, 0]
    assert moves.tolist() == pytest.approx([0.4, -0.4], abs=0.15)


def test_targets_take_the_lower_critic_and_stop_where_the_episode_ended():
    agent, batch = learner("td3", discount=0.5, smoothing=0), random_batch()
    values = agent.critics(batch.next_state[:, 0], torch.zeros(8, 1, 1))
    expected = batch.reward + 0.5 * torch.minimum(*values) * ~batch.done[:, None]
    assert torch.allclose(agent.targets(batch), expected)


def test_td3_delays_its_actor():
    agent = learner("td3")
    for moved in (False, True):
        agent.update(random_batch())
        assert agent.actor.body.layers[-1].weight.any() == moved


def test_stacked_critics_equal_separate_networks():
    critics, batch = Critics(SHAPE), random_batch(3)
    pairs = torch.cat([batch.state[:, None].expand(-1, 3, -1), batch.action], -1)
    for member, found in enumerate(critics(batch.state, batch.action)):
        first, second, last = (weight[member] for weight in critics.weights)
        biases = [bias[member] for bias in critics.biases]
        sums = pairs @ torch.cat([first, critics.action_weights[member]]) + biases[0]
        sums = (sums.relu() @ second + biases[1]).relu() @ last + biases[2]
        torch.testing.assert_close(found, sums[..., 0])


def test_sac_densities_are_those_of_a_squashed_normal():
    action, density = GaussianActor(SHAPE, 0.5).sample(torch.zeros(1, 2), 50)
    action = action.detach().numpy()[0, :, 0]
    normal = np.exp(-2 * np.arctanh(action) ** 2) / (0.5 * np.sqrt(2 * np.pi))
    assert density.detach().exp()[0].numpy() == pytest.approx(normal / (1 - action**2), rel=1e-3)


def test_quadratic_critics_started_from_an_actor_peak_at_its_action():
    shape = Architecture(20, 3, (8,), sequence=17)
    actor, critics, state = Actor(shape), QuadraticCritics(shape), torch.randn(4, 20)
    torch.nn.init.normal_(actor.body.layers[-1].weight)
    critics.start_from(actor)
    actions = actor(state)[:, None] + torch.cat([torch.zeros(4, 1, 3), torch.randn(4, 9, 3) / 9], 1)
    assert not critics(state, actions).argmax(-1).any()


def test_bad_settings_and_batches_are_named():
    with pytest.raises(ForestepError, match="tau must be"):
        TD3Settings(tau=0)
    with pytest.raises(ForestepError, match="next states"):
        learner("td3").update(random_batch()._replace(next_state=None))
    with pytest.raises(ForestepError, match="reward holds NaN"):
        learner("td3").update(random_batch()._replace(reward=torch.full((8, 1), torch.nan)))


@pytest.mark.parametrize("name", ["td3", "ddpg", "sac"])
def test_a_copy_learns_as_its_original_does(name):
    original, batch, losses = learner(name), random_batch(), []
    for agent in (copy.deepcopy(original), original):
        with seeded(1):
            losses.append([agent.update(batch) for _ in range(6)])
    assert losses[0] == losses[1]
