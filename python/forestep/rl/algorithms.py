"""DDPG, TD3 and SAC by name."""

from dataclasses import asdict, replace
from typing import Any, Literal

from forestep.rl.actor_critic import ActorCritic, Settings
from forestep.rl.actors import Actor, Architecture, GaussianActor
from forestep.rl.critics import Critics
from forestep.rl.sac import SAC
from forestep.rl.td3 import TD3, TD3Settings

Algorithm = Literal["ddpg", "td3", "sac"]


def new_actor(algorithm: Algorithm, architecture: Architecture, noise: float) -> Actor:
    """An actor that does nothing yet."""
    return GaussianActor(architecture, noise) if algorithm == "sac" else Actor(architecture)


def new_learner(
    algorithm: Algorithm,
    actor: Actor,
    kind: type[Critics],
    settings: Settings,
    hidden: tuple[int, ...] | None = None,
) -> ActorCritic[Any]:
    """A learner for `actor`, with new critics of one kind on its device, by default of its size."""
    shape = replace(actor.architecture, hidden=hidden) if hidden else actor.architecture
    critics = kind(shape, 1 if algorithm == "ddpg" else 2)
    critics.to(next(actor.parameters()).device).start_from(actor)
    if isinstance(actor, GaussianActor):
        return SAC(actor, critics, settings)
    delay, smoothing = (1, 0.0) if algorithm == "ddpg" else (2, 0.2 * settings.noise)
    return TD3(actor, critics, TD3Settings(**asdict(settings), delay=delay, smoothing=smoothing))
