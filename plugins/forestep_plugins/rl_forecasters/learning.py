"""Trains an agent's forecast: the base, the warm start and the RL stage."""

import copy
import functools
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from numpy.typing import NDArray
from torch import nn

from forestep.forecast import Forecaster, Framing, Layout, Stage, Task, clearly_better
from forestep.rl.actors import Architecture
from forestep.rl.algorithms import new_actor
from forestep.rl.optimizer import Adam
from forestep.rl.runtime import choose_device, seeded, threads
from forestep_plugins.forecasters.simple import LastValue, Ridge, SeasonalNaive
from forestep_plugins.rl_forecasters.corrector import Corrector, rewards
from forestep_plugins.rl_forecasters.reinforcement import Shaped, actor_of, reinforce
from forestep_plugins.rl_forecasters.settings import AgentSettings, updates_for

_BASES: dict[str, type[Forecaster]] = {
    "ridge": Ridge,
    "seasonal-naive": SeasonalNaive,
    "none": LastValue,
}
_REFIT_SHARE = 6
_FINE_TUNING = 0.1
"""The share of the learning rate for a network that has learnt already."""


def _build(agent: AgentSettings, shapes: int, observed: int, layout: Layout) -> nn.Module:
    sequence, actions = (
        layout.window * (agent.encoder == "transformer"),
        min(shapes, layout.horizon),
    )
    architecture = Architecture(observed, actions or layout.horizon, agent.hidden, "silu", sequence)
    actor = new_actor(agent.algorithm, architecture, agent.noise)
    return Shaped(actor, layout.horizon) if shapes else actor


def restore(agent: AgentSettings, state: Mapping[str, NDArray[Any]], layout: Layout) -> Corrector:
    """The saved forecast of an agent."""
    build = functools.partial(_build, agent, len(state.get("network.shapes", ())))
    return Corrector.restored(_BASES[agent.base](), state, layout, build)


def _is_trained(corrector: Corrector) -> bool:
    return any(weight.any() for weight in actor_of(corrector.network).body.layers[-1].parameters())


def fit(
    agent: AgentSettings, task: Task, start: Corrector | None = None
) -> tuple[Corrector, tuple[Stage, ...]]:
    """Train from the beginning or from `start`. A stage is kept only if it is clearly better."""
    device = choose_device(task.device)
    with seeded(task.seed, device), threads(1):
        if start is None:
            base = _BASES[agent.base]()
            base.fit(task)
            framing = Framing.fit(task.train, base.predict, agent.differences)
            shapes = agent.shapes if agent.critic == "mlp" and not agent.warm_start else 0
            best = Corrector.new(
                base, framing, task.layout, functools.partial(_build, agent, shapes)
            )
            stages = [Stage("base", base.predict, kept=True)]
        else:
            best, stages = start, [Stage("saved", start.predict, kept=True)]
        envs = best.env(task.train, task), best.env(task.validation, task, most=4_000)
        if start is None and isinstance(best.network, Shaped):
            best.network.fitted(envs[0])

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
            rate = agent.learning_rate * (3 * _FINE_TUNING if _is_trained(best) else 1)
            optimizer = Adam(trial.network.parameters(), rate, weight_decay=agent.weight_decay)
            trial.supervise(*envs, task.part(0, 0.7), warm_updates, agent.batch, optimizer)
            review("warm_start", trial)

        usual = (
            min(usual, 600) if warm else max(usual // (2 if agent.critic == "mlp" else 1), 1_000)
        )
        if updates := usual if agent.updates is None else agent.updates:
            rate = agent.learning_rate * (_FINE_TUNING if _is_trained(best) else 1)
            trial = best.on(device)
            reinforce(agent, trial.network, envs, task.part(0.7 * warm, 1), updates, rate)
            review("rl", trial)
    return best, tuple(stages)


def refit(agent: AgentSettings, task: Task, start: Corrector, by_rewards: bool) -> Corrector:
    """Bring the base and the network up to all rows, the network briefly and in its last way."""
    device, base = choose_device(task.device), copy.deepcopy(start.base)
    base.refit(task)
    kept = replace(start, base=base)
    if not _is_trained(kept):
        return kept
    with seeded(task.seed, device), threads(1):
        trial, rate = kept.on(device), _FINE_TUNING * agent.learning_rate
        envs = trial.env(task.train, task), trial.env(task.validation, task, most=1_000)
        usual = updates_for(len(envs[0]), agent.batch, 4_000)
        if by_rewards:
            updates = (agent.updates or usual) // _REFIT_SHARE
            reinforce(agent, trial.network, envs, task, updates, rate)
        else:
            updates = (agent.warm_updates or usual) // _REFIT_SHARE
            optimizer = Adam(trial.network.parameters(), 3 * rate, weight_decay=agent.weight_decay)
            trial.supervise(*envs, task, updates, agent.batch, optimizer)
        trial = trial.on("cpu")
        return max(kept, trial, key=lambda one: rewards(one.network, envs[1]).mean())
