"""The warm start: the network learns to choose as a teacher does, on the teacher's own episodes."""

from collections.abc import Callable, Sequence
from typing import Protocol

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from forestep.jobshop import Plan
from forestep.jobshop.dispatch import Observation, Simulator
from forestep.rl.networks import Mlp
from forestep.rl.optimizer import Adam
from forestep.rl.replay import Replay
from forestep_plugins.dqn_scheduler.curriculum import Exercise

_SOFTNESS = 0.3  # The difference in score that makes a candidate e times less likely.
_RATE = 5e-3
_SHOPS = 32
_BATCH = 128
_REPLAY = 100_000
_MASKED = -1e4


class Teacher(Protocol):
    def scores(self, seen: Observation, exercises: Sequence[Exercise]) -> NDArray[np.float32]:
        """A score for each candidate in each shop. The highest is the teacher's choice."""


class NetworkTeacher:
    """Another network, which may read only the first features."""

    def __init__(self, network: Mlp) -> None:
        self._network = network
        self._inputs = next(network.parameters()).shape[1]

    @torch.no_grad()
    def scores(self, seen: Observation, exercises: Sequence[Exercise]) -> NDArray[np.float32]:
        features = torch.from_numpy(seen.features[..., : self._inputs])
        scores: NDArray[np.float32] = self._network(features)[..., 0].numpy()
        return scores


class PlanTeacher:
    """Any scheduler. It favours the pair that starts first in its plan of the whole shop."""

    def __init__(self, planner: Callable[[Exercise], Plan]) -> None:
        self._planner = planner
        self._plans: dict[Exercise, Plan] = {}

    def scores(self, seen: Observation, exercises: Sequence[Exercise]) -> NDArray[np.float32]:
        start = np.empty(seen.mask.shape)
        for place, exercise in enumerate(exercises):
            if exercise not in self._plans:
                self._plans[exercise] = self._planner(exercise)
            plan, operations = self._plans[exercise], seen.operation[place]
            agrees = plan.machine[operations] == seen.machine[place]
            start[place] = np.where(agrees, plan.start[operations], np.inf)
        first: NDArray[np.bool_] = start == start.min(axis=1, keepdims=True)
        return first * np.float32(20 * _SOFTNESS)


def _log_choice(scores: Tensor, mask: Tensor) -> Tensor:
    return (scores / _SOFTNESS).masked_fill(~mask, _MASKED).log_softmax(-1)


class WarmStart:
    """Each update lets the teacher take a step in several shops, and then learns from replay."""

    def __init__(
        self,
        network: Mlp,
        teacher: Teacher,
        exercises: Sequence[Exercise],
        *,
        updates: int,
        width: int,
        seed: int,
    ) -> None:
        self._network = network
        self._teacher = teacher
        self._exercises = exercises
        self._updates = updates
        self._random = np.random.default_rng(seed)
        self._replay = Replay(_REPLAY, seed=seed, device=next(network.parameters()).device)
        self._optimizer = Adam(network.parameters(), _RATE)
        self._current = [exercises[0]] * _SHOPS
        self._simulator = Simulator([exercises[0].shop] * _SHOPS, width=width)
        for place in range(_SHOPS):
            self._next_shop(place)

    def update(self, done: int) -> float:
        """One step of the teacher, and one of gradient descent."""
        seen = self._simulator.observation
        scores = self._teacher.scores(seen, self._current)
        self._replay.add(features=seen.features, mask=seen.mask, scores=scores)
        self._simulator.step(np.where(seen.mask, scores, -np.inf).argmax(axis=1))
        for place in np.flatnonzero(self._simulator.observation.done):
            self._next_shop(int(place))

        batch = self._replay.sample(_BATCH)
        taught = _log_choice(batch["scores"], batch["mask"])
        own = _log_choice(self._network(batch["features"])[..., 0], batch["mask"])
        self._optimizer.learning_rate = _RATE * (1 - done / self._updates)
        return self._optimizer.step((taught.exp() * (taught - own)).sum(-1).mean())

    def _next_shop(self, place: int) -> None:
        exercise = self._exercises[int(self._random.integers(len(self._exercises)))]
        self._current[place] = exercise
        self._simulator.replace(place, exercise.shop, online=exercise.online)
