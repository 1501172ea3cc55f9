"""Soft actor-critic (Haarnoja et al., 2018), with a learnt temperature."""

import math

import torch
from torch import Tensor

from forestep.rl.actor_critic import ActorCritic, Settings
from forestep.rl.actors import GaussianActor
from forestep.rl.critics import Critics

_TEMPERATURE_RATE = 0.01
_LOG_TEMPERATURES = (-14.0, 5.0)


class SAC(ActorCritic[GaussianActor]):
    """A random actor that trades value against entropy.

    The temperature moves until the entropy is that of a normal spread of `settings.noise`.
    """

    def __init__(self, actor: GaussianActor, critics: Critics, settings: Settings) -> None:
        super().__init__(actor, critics, settings)
        self.temperature = settings.noise**2
        self._wanted_entropy = math.log(settings.noise * math.sqrt(2 * math.pi * math.e))

    @torch.no_grad()
    def explore(self, state: Tensor, count: int = 1) -> Tensor:
        return self.actor.sample(state, count)[0]

    def _worth(self, state: Tensor) -> Tensor:
        action, density = self.actor.sample(state)
        return self._lowest_target(state, action) - self.temperature * density

    def _follow_critics(self, state: Tensor) -> None:
        if self.optimizer.steps > self.settings.actor_waits:
            action, density = self.actor.sample(state)
            value = self.critics.forward(state, action).amin(0)
            regret = (self.temperature * density - value).mean()
            self.actor_optimizer.step(regret, state=state)
            lacking = self._wanted_entropy + density.mean().item() / action.shape[-1]
            moved = math.log(self.temperature) + _TEMPERATURE_RATE * lacking
            self.temperature = math.exp(min(max(moved, _LOG_TEMPERATURES[0]), _LOG_TEMPERATURES[1]))
        if self.settings.discount:
            self.target_critics.sync(self.settings.tau)
