"""The rule whose episodes give the DQN its warm start, tuned by evolution strategies.

It scores a candidate by the shortlist's own ranking, plus a linear term and a few ReLU units. It has
so few weights that it can be tuned on the costs of whole plans.
"""

from collections.abc import Sequence

import numpy as np
import torch

from forestep.jobshop.dispatch import FEATURES, Policy, Simulator
from forestep.jobshop.model.arrays import Floats
from forestep.rl.networks import Mlp
from forestep_plugins.dqn_scheduler.curriculum import Each, Exercise

_UNITS = 16
_PAIRS = 64
_NOISE = 0.05
_STEP = 0.012
_UNIT_WEIGHT = 0.3
_LINEAR_SHARE = 0.1  # Of the generations: the units stay as they are until the linear term is good.


def _whitening(covariance: Floats) -> Floats:
    """A map under which the features are roughly uncorrelated, so that noise explores evenly."""
    scale = np.sqrt(np.diag(covariance)) + 0.15
    sizes, axes = np.linalg.eigh(covariance / scale / scale[:, None])
    whitening: Floats = (axes / np.sqrt(sizes + 0.3)) @ axes.T / scale
    return whitening


def _leading_pairs(exercises: Sequence[Exercise]) -> Floats:
    """[step, 2, feature]: the first two candidates, while the first is always taken."""
    simulator = Simulator([exercise.shop for exercise in exercises])
    seen = [np.zeros((1, 2, len(FEATURES)), np.float32)]
    while not (now := simulator.observation).done.all() and len(seen) < 300:
        seen.append(now.features[now.mask[:, 1], :2])
        simulator.step(0)
    return np.concatenate(seen).astype(float)


class Evolution:
    """`improve` runs one generation, and `network` follows the recent mean of the search."""

    def __init__(
        self, exercises: Sequence[Exercise], generations: int, seed: int, each: Each
    ) -> None:
        self.network = Mlp([len(FEATURES), _UNITS + 2, 1]).requires_grad_(False)
        self._exercises = exercises
        self._each = each
        self._generations = generations
        self._random = np.random.default_rng(seed)
        pairs = _leading_pairs(exercises[:64])
        rows, contrasts = pairs.reshape(-1, len(FEATURES)), pairs[:, 0] - pairs[:, 1]
        self._centre = rows.mean(0)
        self._whiten_rows = _whitening(np.cov(rows.T))
        self._whiten_contrasts = _whitening(contrasts.T @ contrasts / len(contrasts))
        # What all candidates share cannot rank them, but it can switch a unit on and off.
        shared = ~contrasts.any(0)
        self._whiten_contrasts[:, shared] = 0
        start = self._random.standard_normal((_UNITS // 2, len(FEATURES) + 1))
        start *= np.append(1 + shared, 1) / np.sqrt(len(FEATURES))
        # Twin units cancel, so the search starts from the shortlist's own ranking.
        self._genes = np.vstack([np.zeros(len(FEATURES) + 1), start.repeat(2, 0)])
        self._head = np.append([1, -1], np.resize([_UNIT_WEIGHT, -_UNIT_WEIGHT], _UNITS))[None]
        self._mean = self._genes
        self._publish()

    def improve(self, done: int) -> float:
        """Try opposite changes on the same shops, step towards the better, and return the cost."""
        noise = self._random.standard_normal((_PAIRS, *self._genes.shape))
        noise[:, 1:] *= done >= _LINEAR_SHARE * self._generations
        exercises = [
            self._exercises[at] for at in self._random.integers(len(self._exercises), size=_PAIRS)
        ]

        def both_ways(exercise: Exercise, change: Floats) -> list[float]:
            genes = (self._genes + change, self._genes - change)
            return [exercise.cost(Policy(self._layers(side))) for side in genes]

        costs = np.array(list(self._each(both_ways, exercises, _NOISE * noise)))
        gains = costs[:, 1] - costs[:, 0]
        gains = np.clip(gains / (gains.std() + 1e-12), -2, 2)
        step = _STEP * (1 - 0.9 * done / self._generations) / np.sqrt(_PAIRS)
        self._genes = self._genes + step * np.tensordot(gains, noise, 1)
        self._mean = self._mean + (self._genes - self._mean) * min(1, 12 / (done + 1))
        self._publish()
        return float(costs.mean())

    def _layers(self, genes: Floats) -> list[tuple[Floats, Floats]]:
        linear = genes[0, :-1] @ self._whiten_contrasts
        linear[FEATURES.index("rank")] -= 1
        weights = np.vstack([linear, -linear, genes[1:, :-1] @ self._whiten_rows])
        bias = np.append([0, 0], genes[1:, -1]) - weights @ self._centre
        return [(weights, bias), (self._head, np.zeros(1))]

    def _publish(self) -> None:
        arrays = [array for layer in self._layers(self._mean) for array in layer]
        for weight, array in zip(self.network.parameters(), arrays, strict=True):
            weight.copy_(torch.from_numpy(array))
