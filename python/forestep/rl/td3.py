"""TD3 (Fujimoto et al., 2018), and DDPG (Lillicrap et al., 2016) as a setting of it."""

from dataclasses import dataclass

import torch
from torch import Tensor

from forestep.errors import ForestepError
from forestep.rl.actor_critic import ActorCritic, Settings
from forestep.rl.actors import Actor
from forestep.rl.critics import Critics
from forestep.rl.networks import Target


@dataclass(frozen=True)
class TD3Settings(Settings):
    """With `delay=1`, `smoothing=0` and a single critic, TD3 is DDPG."""

    delay: int = 2
    """The actor and the targets move once in this many updates."""
    smoothing: float = 0.2
    """The standard deviation of the noise on target actions, which is cut off at 2.5 times it."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.delay < 1 or not 0 <= self.smoothing <= 1:
            raise ForestepError(
                f"delay must be at least 1 and smoothing within 0 to 1, not {self.delay} and "
                f"{self.smoothing}."
            )


class TD3(ActorCritic[Actor]):
    """A deterministic actor that climbs the first critic; targets use the lowest of them."""

    settings: TD3Settings

    def __init__(self, actor: Actor, critics: Critics, settings: TD3Settings) -> None:
        super().__init__(actor, critics, settings)
        self.target_actor = Target(actor)

    @torch.no_grad()
    def explore(self, state: Tensor, count: int = 1) -> Tensor:
        best = self.actor.forward(state)[:, None].expand(-1, count, -1)
        noise = torch.randn(best.shape, device=state.device)
        return best.add(noise, alpha=self.settings.noise).clamp_(-1, 1)

    def _worth(self, state: Tensor) -> Tensor:
        action = self.target_actor.network.forward(state)
        if self.settings.smoothing:
            noise = torch.randn_like(action).clamp_(-2.5, 2.5)
            action = action.add(noise, alpha=self.settings.smoothing).clamp_(-1, 1)
        return self._lowest_target(state, action[:, None])

    def _follow_critics(self, state: Tensor) -> None:
        settings = self.settings
        if self.optimizer.steps % settings.delay:
            return
        if self.optimizer.steps > settings.actor_waits:
            value = self.critics.forward(state, self.actor.forward(state)[:, None], first_only=True)
            self.actor_optimizer.step(-value.mean(), state=state)
        if settings.discount:
            self.target_actor.sync(settings.tau)
            self.target_critics.sync(settings.tau)
