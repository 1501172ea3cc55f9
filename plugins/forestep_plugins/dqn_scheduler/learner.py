"""Q-learning of the dispatcher, from rollouts that compare two actions in the same future.

One choice moves a plan's cost by far less than luck does, so a one-step target is nearly all
noise. The difference between two rollouts from one state is not. The network is fitted to those
differences, plays better, and is rolled out again, round after round.
"""

import copy
import functools
import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from forestep.jobshop.dispatch import Comparisons, Policy
from forestep.rl.networks import Mlp, weights_of
from forestep.rl.optimizer import Adam
from forestep.rl.replay import Replay
from forestep_plugins.dqn_scheduler.curriculum import Each, Exercise
from forestep_plugins.dqn_scheduler.models import policy_of
from forestep_plugins.dqn_scheduler.settings import DispatcherSettings

_MOST_UPDATES_PER_ROUND = 50
_LEAST_ROUNDS = 10
_REUSE = 3  # How often a comparison is learned from, on average.
_SHOPS_AT_ONCE = 8
_MOST_SHOPS_PER_ROUND = 400  # Ends a round in shops that leave hardly any choice.
_Q_SCALE = 8.0  # Brings a difference of one deviation to the scale of the warm start's scores.
_OUTLIER = 4.0
# Lost machine time delays orders long after the lookahead, the more so the more are late. Online,
# where new orders keep coming, it lasts longer.
_CAPACITY_PRICE, _ONLINE_CAPACITY_PRICE = 1.0, 2.0
_LEAST_PRESSURE = 0.35


def _advantage(network: Mlp, pairs: Tensor) -> Tensor:
    """How much better a network finds the first action of each pair than the second."""
    own, other = network(pairs)[..., 0].unbind(-1)
    advantage: Tensor = own - other
    return advantage


class Learner:
    """Fitted Q-iteration. Only differences of Q decide anything, so only they are learned."""

    def __init__(
        self,
        network: Mlp,
        settings: DispatcherSettings,
        exercises: Sequence[Exercise],
        seed: int,
        each: Each,
    ) -> None:
        self._network = network
        self._start = copy.deepcopy(network).requires_grad_(False)
        self._settings = settings
        self._exercises = exercises
        self._each = each
        self._random = np.random.default_rng(seed)
        self._replay = Replay(settings.replay, seed=seed, device=next(network.parameters()).device)
        self._optimizer = Adam(network.parameters(), settings.learning_rate)
        self._deviation = 0.0

    def update(self, done: int) -> float:
        """One step of gradient descent, after new rollouts where a round begins."""
        settings = self._settings
        updates = min(_MOST_UPDATES_PER_ROUND, math.ceil(settings.updates / _LEAST_ROUNDS))
        if done % updates == 0:
            # The first round is larger, or its few comparisons would be learned by heart.
            self._roll_out(updates * settings.batch / (_REUSE if done else 1))
        if not len(self._replay):
            return 0.0
        batch = self._replay.sample(settings.batch)
        measured = _Q_SCALE * batch["cost"]
        target = measured.lerp(_advantage(self._start, batch["pairs"]), settings.imitation)
        loss = (_advantage(self._network, batch["pairs"]) - target).square().mean()
        ramp = min((done + 1) / 20, 1 - done / settings.updates)
        self._optimizer.learning_rate = settings.learning_rate * ramp
        return self._optimizer.step(loss)

    def _roll_out(self, wanted: float) -> None:
        policy = policy_of(weights_of(self._network), self._settings.width)
        compare = functools.partial(self._compare, policy)
        found: list[tuple[NDArray[np.float32], NDArray[np.float32]]] = []
        while sum(len(cost) for _, cost in found) < wanted and len(found) < _MOST_SHOPS_PER_ROUND:
            places = self._random.integers(len(self._exercises), size=_SHOPS_AT_ONCE)
            seeds = self._random.integers(2**62, size=_SHOPS_AT_ONCE).tolist()
            found += self._each(compare, [self._exercises[place] for place in places], seeds)
        pairs, cost = map(np.concatenate, zip(*found, strict=True))
        if len(cost):
            self._deviation = self._deviation or float(np.sqrt(np.mean(cost**2)))
            cost = np.clip(cost / (self._deviation or 1), -_OUTLIER, _OUTLIER)
            self._replay.add(pairs=pairs, cost=cost)

    def _compare(
        self, policy: Policy, exercise: Exercise, seed: int
    ) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
        settings = self._settings
        found = policy.compare(
            exercise.shop,
            online=exercise.online,
            seed=seed,
            noise=settings.epsilon,
            lookahead=math.inf if settings.reward == "sparse" else settings.lookahead,
        )
        return found.features, self._cost(found, exercise)

    def _cost(self, found: Comparisons, exercise: Exercise) -> NDArray[np.float32]:
        """How much dearer each other action was, on one scale for calm and for hectic states."""
        if exercise.shop.objective == "makespan":
            return found.objective
        weight = float(exercise.shop.weight.mean()) or 1.0
        cost = found.objective + exercise.rush_penalty * found.rush_waiting
        if self._settings.reward == "mixed":
            price = _ONLINE_CAPACITY_PRICE if exercise.online else _CAPACITY_PRICE
            cost = cost + price * found.pressure * found.capacity
        return np.asarray(cost / (found.pressure + _LEAST_PRESSURE * weight), np.float32)
