"""Deep Q-learning of the dispatcher: a warm start from a teacher's episodes, then its own."""

from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from forestep.jobshop.dispatch import FEATURES, Observation, Simulator
from forestep.jobshop.model.shop import Floats
from forestep.rl.dqn import DQN, DQNSettings, Transitions
from forestep.rl.networks import Mlp, dueling
from forestep.rl.replay import Replay
from forestep_plugins.dqn_scheduler.curriculum import Exercise
from forestep_plugins.dqn_scheduler.settings import DispatcherSettings

_SOFTNESS = 0.2  # The difference in score that makes a candidate e times less likely.
_WARM_RATE = 2e-3
_WARM_EPSILON = 0.1
_WARM_IMITATION = 2.0
_SYNC_EVERY = 100
# A delay makes many orders late at once, so tardiness moves in larger steps than the makespan.
_REWARD_SCALE = {"makespan": 1.0, "tardiness": 0.3}


class QNetwork(nn.Module):
    """One network for every candidate. It gives an advantage, and a vote on the state's value."""

    def __init__(self, hidden: Sequence[int]) -> None:
        super().__init__()
        self.shared = Mlp([len(FEATURES), *hidden, 2])

    def forward(self, features: Tensor, mask: Tensor) -> Tensor:
        advantage, votes = self.shared(features).unbind(-1)
        value = (votes * mask).sum(-1, keepdim=True) / mask.sum(-1, keepdim=True).clamp(min=1)
        return dueling(value, advantage, mask)


class _Step(NamedTuple):
    seen: Observation
    action: NDArray[np.int64]
    reward: Floats
    done: NDArray[np.bool_]


def _disagreement(values: Tensor, scores: Tensor, mask: Tensor) -> Tensor:
    """How far the softened choice by `values` is from the teacher's, by its `scores`."""
    own, taught = (
        (side / _SOFTNESS).masked_fill(~mask, -1e4).log_softmax(-1) for side in (values, scores)
    )
    return (taught.exp() * (taught - own)).sum(-1).mean()


class Learner:
    """Each update first takes a step in `batch` shops, and stores those steps for replay."""

    def __init__(
        self,
        settings: DispatcherSettings,
        tasks: Sequence[Exercise],
        teacher: Mlp,
        seed: int,
        device: torch.device,
    ) -> None:
        self.network = QNetwork(settings.hidden).to(device)
        self._settings = settings
        self._tasks = tasks
        self._teacher = teacher.to(device)
        self._device = device
        self._random = np.random.default_rng(seed)
        self._replay = Replay(
            settings.replay, seed=seed, alpha=settings.alpha, beta=settings.beta, device=device
        )
        rule = DQNSettings(
            settings.discount,
            settings.learning_rate,
            _SYNC_EVERY,
            double=True,
            huber=True,
            max_norm=10,
        )
        self._dqn = DQN(self.network, rule)
        self._recent: deque[_Step] = deque(maxlen=settings.lookahead)
        self._simulator = Simulator([tasks[0].shop] * settings.batch, reward=settings.reward)
        for place in range(settings.batch):
            self._next_shop(place)

    def imitate(self, done: int) -> float:
        """One update of the warm start: the teacher acts, and its choices weigh heavily."""
        seen = self._simulator.observation
        noisy = self._random.random((len(seen.mask), 1)) < _WARM_EPSILON
        scores = self._scores(self._tensor(seen.features)).numpy(force=True)
        scores = np.where(noisy, self._random.random(scores.shape), scores)
        self._act(np.where(seen.mask, scores, -np.inf).argmax(1))
        return self._learn(_WARM_RATE * (1 - done / self._settings.warm_updates), _WARM_IMITATION)

    def reinforce(self, done: int) -> float:
        """One update on the network's own episodes."""
        settings = self._settings
        if not done:
            self._dqn.target.sync()
        left = 1 - done / settings.updates
        seen = self._simulator.observation
        state = self._tensor(seen.features), self._tensor(seen.mask)
        epsilon = settings.epsilon * (0.1 + 0.9 * left)
        self._act(self._dqn.act(state, state[1], epsilon, self._random))
        return self._learn(settings.learning_rate * left, settings.imitation)

    def _learn(self, rate: float, imitation: float) -> float:
        sample = self._replay.sample(self._settings.batch)
        features, mask = sample["features"], sample["mask"]
        batch = Transitions(
            (features, mask),
            sample["reward"],
            (sample["next_features"], sample["next_mask"]),
            sample["action"],
            sample["done"],
            sample["next_mask"],
            sample.weight,
            sample["steps"],
        )
        self._dqn.optimizer.learning_rate = rate
        loss, errors = self._dqn.update(
            batch, lambda values: imitation * _disagreement(values, self._scores(features), mask)
        )
        self._replay.reprioritise(sample, errors)
        return loss

    def _act(self, actions: NDArray[np.int64]) -> None:
        """Step every shop, and store the oldest recent step with the rewards since then."""
        seen = self._simulator.observation
        rewards = self._simulator.step(actions)
        after = self._simulator.observation
        self._recent.append(_Step(seen, actions, rewards, after.done))
        gain, ended = np.zeros(len(actions)), np.zeros(len(actions), bool)
        for age, step in enumerate(self._recent):
            gain += self._settings.discount**age * step.reward * ~ended
            ended |= step.done
        first = self._recent[0]
        self._replay.add(
            features=first.seen.features,
            mask=first.seen.mask,
            action=first.action,
            reward=gain * _REWARD_SCALE[self._tasks[0].shop.objective],
            next_features=after.features,
            next_mask=after.mask,
            done=ended,
            steps=np.full(len(actions), len(self._recent)),
        )
        for place in np.flatnonzero(after.done):
            self._next_shop(int(place))

    def _next_shop(self, place: int) -> None:
        task = self._tasks[int(self._random.integers(len(self._tasks)))]
        self._simulator.replace(place, task.shop, online=task.online)

    def _scores(self, features: Tensor) -> Tensor:
        scores: Tensor = self._teacher(features)[..., 0]
        return scores

    def _tensor(self, array: NDArray[np.generic]) -> Tensor:
        return torch.from_numpy(array).to(self._device)
