"""The RL stage of an agent's forecast: it learns from rewards alone."""

import math
from dataclasses import replace
from typing import Self

import numpy as np
import torch
from torch import Tensor, nn

from forestep.forecast import Task
from forestep.forecast.env import ForecastEnv
from forestep.forecast.models.framing import BOUND_IN_ERRORS
from forestep.rl.actor_critic import Candidates, Settings
from forestep.rl.actors import Actor
from forestep.rl.algorithms import new_learner
from forestep.rl.critics import Critics, QuadraticCritics
from forestep.rl.loop import pace, train_averaged
from forestep_plugins.rl_forecasters.corrector import rewards
from forestep_plugins.rl_forecasters.settings import AgentSettings

_SHAPE_BOUND = 2.5
"""The largest multiple of the first shape, in its own standard deviations."""
_CRITIC_RATE, _ACTOR_RATE, _ACTOR_WAITS = 2.0, 0.07, 0.03
"""A plain critic has to be ahead of its actor, which so starts later and learns more slowly."""
_MEMORY = 50


class Shaped(nn.Module):
    """An actor whose few actions weigh some shapes over the horizon, and not each step apart.

    A plain critic has to find the slope of each action from single rewards, which for dozens of
    steps takes too long. Exploration is then smooth over the horizon too, as real errors are.
    """

    def __init__(self, actor: Actor, horizon: int) -> None:
        super().__init__()
        self.actor = actor
        self.shapes: Tensor = nn.Buffer(torch.zeros(actor.architecture.actions, horizon))

    def fitted(self, train: ForecastEnv) -> Self:
        """Take the directions in which the base forecast errs most, sized to bound the actions."""
        errors = (train.targets - train.base) / train.reach
        variances, directions = np.linalg.eigh(errors.T @ errors / len(errors))
        count = len(self.shapes)
        sizes = np.sqrt(variances[::-1][:count].clip(min=0))
        # Halfway to equal sizes, so that the small shapes show in the rewards at all.
        shapes = _SHAPE_BOUND * np.sqrt(sizes * sizes[0])[:, None] * directions.T[::-1][:count]
        self.shapes.copy_(torch.from_numpy(shapes))
        return self

    def forward(self, state: Tensor) -> Tensor:
        return self.actor.forward(state) @ self.shapes


def actor_of(network: nn.Module) -> Actor:
    """The actor in an agent's network."""
    actor = network.actor if isinstance(network, Shaped) else network
    assert isinstance(actor, Actor)
    return actor


def reinforce(
    agent: AgentSettings,
    network: nn.Module,
    envs: tuple[ForecastEnv, ForecastEnv],
    task: Task,
    updates: int,
    rate: float,
) -> None:
    """Each update tries new candidate actions on a batch of windows, and learns from their rewards."""
    (train, validation), actor = envs, actor_of(network)
    device, shapes = next(actor.parameters()).device, getattr(network, "shapes", None)
    noise = (
        agent.noise if shapes is None else min(agent.noise * BOUND_IN_ERRORS / _SHAPE_BOUND, 0.5)
    )
    settings = Settings(agent.discount, agent.tau, noise, rate, rate, agent.weight_decay)
    if agent.critic == "quadratic":
        learner = new_learner(agent.algorithm, actor, QuadraticCritics, settings)
    else:
        # TD3 moves its actor at every other update only.
        actor_rate = _ACTOR_RATE * rate * (2 if agent.algorithm == "td3" else 1)
        settings = replace(
            settings,
            learning_rate=_CRITIC_RATE * rate,
            actor_learning_rate=actor_rate,
            actor_waits=round(_ACTOR_WAITS * updates),
        )
        learner = new_learner(agent.algorithm, actor, Critics, settings, agent.critic_hidden)
    observations = torch.from_numpy(train.observations).to(device)
    random = np.random.default_rng(task.seed)

    def attempt(count: int) -> Candidates:
        rows = random.integers(len(train), size=agent.batch)
        state = observations[rows]
        action = learner.explore(state, count)
        steps = action if shapes is None else action @ shapes
        reward = torch.from_numpy(train.outcomes(rows, steps.numpy(force=True))).float()
        following = observations[train.following[rows], None] if settings.discount else None
        return Candidates(state, action, reward.to(device), following)

    # Scale the rewards so that candidates differ in them as they do in their squared distance from
    # the truth. A quadratic critic then starts at the right steepness, and does not overshoot.
    first = attempt(8).reward
    wanted = 2 * agent.noise * math.sqrt(task.layout.horizon) / BOUND_IN_ERRORS
    scale = wanted / (float(first.std(1).mean()) or 1.0)
    usual, spread = first.mean(), first.std()

    def update(done: int) -> float:
        learner.slow_down(pace(done, updates))
        batch = attempt(agent.candidates)
        # Rewards around their running mean keep the critics' values small at any discount.
        usual.lerp_(batch.reward.mean(), 1 / _MEMORY)
        spread.lerp_(batch.reward.std(correction=0), 1 / _MEMORY)
        batch = batch._replace(reward=(batch.reward - usual) * scale)
        if agent.drop_extremes is not None:
            batch = without_extremes(batch, agent.drop_extremes * float(spread) * scale)
        return learner.update(batch)

    train_averaged(
        network, update, updates, lambda net: rewards(net, validation).mean(), task.progress
    )


def without_extremes(batch: Candidates, limit: float) -> Candidates:
    """The states whose mean reward lies within `limit` of 0; of a batch without any, all."""
    kept = batch.reward.mean(1).abs() <= limit
    if not kept.any():
        return batch
    return Candidates(*(part if part is None else part[kept] for part in batch))  # type: ignore[arg-type]
