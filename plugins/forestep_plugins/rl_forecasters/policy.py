"""Trains an agent's decisions, where each action sets the state for the next."""

import copy
import functools
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray

from forestep.checkpoint import Arrays, nest, unnest
from forestep.forecast import Task
from forestep.forecast.env import DecisionEnv
from forestep.forecast.models.framing import Singles
from forestep.rl.actor_critic import Candidates, Settings
from forestep.rl.actors import Actor, Architecture
from forestep.rl.algorithms import new_actor, new_learner
from forestep.rl.critics import Critics
from forestep.rl.loop import train_averaged
from forestep.rl.networks import load_weights, weights_of
from forestep.rl.runtime import choose_device, seeded, threads
from forestep_plugins.rl_forecasters.corrector import run
from forestep_plugins.rl_forecasters.settings import AgentSettings

_CANDIDATES = 4


@dataclass
class Policy:
    """The actor that decides."""

    actor: Actor

    @classmethod
    def _new(cls, agent: AgentSettings, observed: int) -> Self:
        return cls(
            new_actor(agent.algorithm, Architecture(observed, 1, agent.policy_hidden), agent.noise)
        )

    @classmethod
    def restored(cls, agent: AgentSettings, state: Mapping[str, NDArray[Any]]) -> Self | None:
        """The policy in an agent's state, if it has one."""
        if not (weights := unnest(state, "policy")):
            return None
        with torch.random.fork_rng(devices=[]):
            policy = cls._new(agent, weights["body.layers.0.weight"].shape[1])
        load_weights(policy.actor, weights)
        return policy

    def state(self) -> Arrays:
        """The weights, under names of their own."""
        return nest(policy=weights_of(self.actor))

    def act(self, observations: Singles) -> Singles:
        """The best action for each observation."""
        return run(self.actor, observations)

    @classmethod
    def learn(
        cls,
        agent: AgentSettings,
        train: DecisionEnv,
        validation: DecisionEnv,
        task: Task,
        start: Self | None = None,
    ) -> Self:
        """Learn from the beginning, or on from `start`."""
        device, updates = choose_device(task.device), agent.policy_updates
        settings = Settings(
            agent.policy_discount,
            agent.policy_tau,
            agent.noise,
            learning_rate=1.5 * agent.learning_rate,
            actor_learning_rate=0.5 * agent.learning_rate,
            actor_waits=updates // (4 if start else 20),
        )
        random = np.random.default_rng(task.seed)
        # What the agent held when it last came to each moment: a replay that follows the policy.
        held = train.usual.copy()

        def tensor(array: NDArray[Any]) -> torch.Tensor:
            return torch.as_tensor(array, dtype=torch.float32, device=device)

        def update(done: int) -> float:
            learner.slow_down(min(1, 2 * (1 - done / updates)))
            rows = random.integers(len(train), size=agent.batch)
            state = tensor(train.observe(rows, held[rows]))
            action = learner.explore(state, _CANDIDATES)
            reward, decisions = train.outcomes(rows, held[rows], action.numpy(force=True))
            following = train.following[rows]
            held[following] = decisions[:, 0]
            after = train.observe(np.repeat(following[:, None], _CANDIDATES, 1), decisions)
            return learner.update(Candidates(state, action, tensor(reward), tensor(after)))

        def validate(actor: torch.nn.Module) -> float:
            return -validation.stretch.mean_cost(validation.decider, functools.partial(run, actor))

        with seeded(task.seed, device), threads(1):
            policy = copy.deepcopy(start) or cls._new(agent, train.observed)
            learner = new_learner(agent.algorithm, policy.actor.to(device), Critics, settings)
            train_averaged(policy.actor, update, updates, validate, task.progress)
        policy.actor.cpu()
        return policy
