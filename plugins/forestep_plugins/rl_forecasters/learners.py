"""Builds the actor and the learner that an agent's algorithm calls for."""

from dataclasses import asdict
from typing import Any

from forestep.rl.actor_critic import ActorCritic, Settings
from forestep.rl.actors import Actor, Architecture, GaussianActor
from forestep.rl.critics import Critics
from forestep.rl.sac import SAC
from forestep.rl.td3 import TD3, TD3Settings
from forestep_plugins.rl_forecasters.settings import AgentSettings


def new_actor(agent: AgentSettings, architecture: Architecture) -> Actor:
    """An actor that does nothing yet."""
    if agent.algorithm == "sac":
        return GaussianActor(architecture, agent.noise)
    return Actor(architecture)


def new_learner(
    agent: AgentSettings, actor: Actor, kind: type[Critics], settings: Settings
) -> ActorCritic[Any]:
    """A learner for `actor`, with new critics of one kind on its device."""
    critics = kind(actor.architecture, 1 if agent.algorithm == "ddpg" else 2)
    critics.to(next(actor.parameters()).device).start_from(actor)
    if isinstance(actor, GaussianActor):
        return SAC(actor, critics, settings)
    delay, smoothing = (1, 0.0) if agent.algorithm == "ddpg" else (2, 0.2 * settings.noise)
    return TD3(actor, critics, TD3Settings(**asdict(settings), delay=delay, smoothing=smoothing))
