"""Trains an agent's forecast: the base, the warm start and the RL stage."""

import functools
import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, cast

import numpy as np
import torch
from numpy.typing import NDArray

from forestep.forecast import Forecaster, Framing, Layout, Stage, Task, clearly_better
from forestep.forecast.env import ForecastEnv
from forestep.forecast.models.framing import BOUND_IN_ERRORS
from forestep.rl.actor_critic import Candidates, Settings
from forestep.rl.actors import Actor, Architecture
from forestep.rl.critics import Critics, QuadraticCritics
from forestep.rl.optimizer import Adam
from forestep.rl.runtime import choose_device, seeded, threads
from forestep_plugins.forecasters.simple import LastValue, Ridge, SeasonalNaive
from forestep_plugins.rl_forecasters.corrector import Corrector, optimise, pace, rewards
from forestep_plugins.rl_forecasters.learners import new_actor, new_learner
from forestep_plugins.rl_forecasters.settings import AgentSettings, updates_for

_BASES: dict[str, type[Forecaster]] = {
    "ridge": Ridge,
    "seasonal-naive": SeasonalNaive,
    "none": LastValue,
}
_FINE_TUNING = 0.1
"""The share of the learning rate for a network that has learnt already."""


def _build(agent: AgentSettings, observed: int, layout: Layout) -> Actor:
    sequence = layout.window if agent.encoder == "transformer" else 0
    return new_actor(agent, Architecture(observed, layout.horizon, agent.hidden, "silu", sequence))


def restore(agent: AgentSettings, state: Mapping[str, NDArray[Any]], layout: Layout) -> Corrector:
    """The saved forecast of an agent."""
    build = functools.partial(_build, agent)
    return Corrector.restored(_BASES[agent.base](), state, layout, build)


def _reinforce(
    agent: AgentSettings,
    corrector: Corrector,
    envs: tuple[ForecastEnv, ForecastEnv],
    task: Task,
    updates: int,
    settings: Settings,
) -> None:
    """Learn from rewards alone: each update tries new candidates on a batch of windows."""
    train, validation = envs
    actor = cast(Actor, corrector.network)
    device = next(actor.parameters()).device
    kind = QuadraticCritics if agent.critic == "quadratic" else Critics
    learner = new_learner(agent, actor, kind, settings)
    observations = torch.from_numpy(train.observations).to(device)
    random = np.random.default_rng(task.seed)

    def attempt(count: int) -> Candidates:
        rows = random.integers(len(train), size=agent.batch)
        state = observations[rows]
        action = learner.explore(state, count)
        reward = torch.from_numpy(train.outcomes(rows, action.numpy(force=True))).float()
        following = observations[train.following[rows], None] if settings.discount else None
        return Candidates(state, action, reward.to(device), following)

    # Scale the rewards so that candidates differ in them as they do in their squared distance from
    # the truth. A quadratic critic then starts at the right steepness, and does not overshoot.
    first = attempt(8).reward
    wanted = 2 * settings.noise * math.sqrt(task.layout.horizon) / BOUND_IN_ERRORS
    usual, scale = first.mean(), wanted / (float(first.std(1).mean()) or 1.0)

    def update(done: int) -> float:
        learner.slow_down(pace(done, updates))
        batch = attempt(agent.candidates)
        reward = (batch.reward - usual) * scale
        return learner.update(batch._replace(reward=reward))

    optimise(actor, update, updates, lambda network: rewards(network, validation).mean(), task)


def fit(
    agent: AgentSettings, task: Task, start: Corrector | None = None
) -> tuple[Corrector, tuple[Stage, ...]]:
    """Train from the beginning or from `start`. A stage is kept only if it is clearly better."""
    settings = Settings(
        agent.discount,
        agent.tau,
        agent.noise,
        agent.learning_rate,
        agent.learning_rate,
        agent.weight_decay,
    )
    device = choose_device(task.device)
    with seeded(task.seed, device), threads(1):
        if start is None:
            base = _BASES[agent.base]()
            base.fit(task)
            framing = Framing.fit(task.train, base.predict, agent.differences)
            best = Corrector.new(base, framing, task.layout, functools.partial(_build, agent))
            stages = [Stage("base", base.predict, kept=True)]
        else:
            best, stages = start, [Stage("saved", start.predict, kept=True)]
        envs = best.env(task.train, task), best.env(task.validation, task, most=4_000)

        def trained() -> bool:
            return any(
                weight.any() for weight in cast(Actor, best.network).body.layers[-1].parameters()
            )

        def review(name: str, trial: Corrector) -> None:
            nonlocal best
            trial = trial.on("cpu")
            earned = rewards(trial.network, envs[1]), rewards(best.network, envs[1])
            stages.append(Stage(name, trial.predict, clearly_better(*earned, task.layout.horizon)))
            best = trial if stages[-1].kept else best

        usual = updates_for(len(envs[0]), agent.batch, 4_000)
        warm_updates = usual if agent.warm_updates is None else agent.warm_updates
        warm = agent.warm_start and warm_updates > 0
        if warm:
            trial = best.on(device)
            rate = agent.learning_rate * (3 * _FINE_TUNING if trained() else 1)
            optimizer = Adam(trial.network.parameters(), rate, weight_decay=agent.weight_decay)
            trial.supervise(*envs, task.part(0, 0.7), warm_updates, agent.batch, optimizer)
            review("warm_start", trial)

        usual = min(usual, 600) if warm else max(usual, 1_000)
        if updates := usual if agent.updates is None else agent.updates:
            rate = agent.learning_rate * (_FINE_TUNING if trained() else 1)
            settings = replace(settings, learning_rate=rate, actor_learning_rate=rate)
            trial = best.on(device)
            _reinforce(agent, trial, envs, task.part(0.7 * warm, 1), updates, settings)
            review("rl", trial)
    return best, tuple(stages)
