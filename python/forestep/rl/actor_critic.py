"""What TD3 and SAC share: the batch, the settings and the critics' update."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Generic, NamedTuple, TypeVar

import torch
from torch import Tensor

from forestep.errors import ForestepError
from forestep.rl.actors import Actor
from forestep.rl.critics import Critics
from forestep.rl.networks import Target
from forestep.rl.optimizer import Adam

Policy = TypeVar("Policy", bound=Actor)
# The actor follows the differences between candidates, so their errors count for more.
_DIFFERENCE_WEIGHT = 5.0
_STEPS_AT_FULL_WEIGHT = 10


class Candidates(NamedTuple):
    """A batch of states, each with one or more actions and what followed from them."""

    state: Tensor
    """[batch, states]"""
    action: Tensor
    """[batch, candidates, actions]"""
    reward: Tensor
    """[batch, candidates]"""
    next_state: Tensor | None = None
    """[batch, candidates, states], or [batch, 1, states] where the action does not change it.
    Not needed at a discount of 0."""
    done: Tensor | None = None
    """[batch]: true where the episode ended for good. A time limit is no such end."""


@dataclass(frozen=True)
class Settings:
    """The update rule of an actor and its critics."""

    discount: float = 0.99
    tau: float = 0.005
    noise: float = 0.1
    """The standard deviation of exploration: fixed in TD3, and the aim of SAC's temperature."""
    learning_rate: float = 1e-3
    actor_learning_rate: float = 1e-3
    weight_decay: float = 0.0
    actor_waits: int = 0
    """The number of first updates that train the critics alone."""

    def __post_init__(self) -> None:
        for name, sound, need in (
            ("discount", 0 <= self.discount < 1, "at least 0 and below 1"),
            ("tau", 0 < self.tau <= 1, "above 0 and at most 1"),
            ("noise", 0 < self.noise <= 0.5, "above 0 and at most 0.5"),
            ("weight_decay", 0 <= self.weight_decay < math.inf, "0 or more"),
        ):
            if not sound:
                raise ForestepError(f"{name} must be {need}, not {getattr(self, name)}.")


class ActorCritic(ABC, Generic[Policy]):
    """An actor, its critics and their optimisers. Move the networks to their device first."""

    def __init__(self, actor: Policy, critics: Critics, settings: Settings) -> None:
        self.actor = actor
        self.critics = critics
        self.settings = settings
        self.target_critics = Target(critics)
        decay = settings.weight_decay
        self.actor_optimizer = Adam(
            actor.parameters(), settings.actor_learning_rate, weight_decay=decay
        )
        self.optimizer = Adam(critics.parameters(), settings.learning_rate, weight_decay=decay)

    @abstractmethod
    def explore(self, state: Tensor, count: int = 1) -> Tensor:
        """`count` noisy actions for each state: [batch, count, actions]."""

    @abstractmethod
    def _follow_critics(self, state: Tensor) -> None:
        """What comes after the critics' step: the actor's, and the targets'."""

    @abstractmethod
    def _worth(self, state: Tensor) -> Tensor:
        """What the target networks expect from each state on."""

    def update(self, batch: Candidates) -> float:
        """One gradient step. Returns the critics' loss."""
        errors = self.critics.forward(batch.state, batch.action) - self.targets(batch)
        loss = self.optimizer.step(self._loss(errors), **batch._asdict())
        self._follow_critics(batch.state)
        return loss

    def _lowest_target(self, state: Tensor, action: Tensor) -> Tensor:
        """The lowest of the target critics' values of actions [batch, candidates, actions]."""
        return self.target_critics.network.forward(state, action).amin(0)

    def slow_down(self, share: float) -> None:
        """Learn at this share of the set rates."""
        self.optimizer.learning_rate = share * self.settings.learning_rate
        self.actor_optimizer.learning_rate = share * self.settings.actor_learning_rate

    @torch.no_grad()
    def targets(self, batch: Candidates) -> Tensor:
        """Reward plus the discounted worth of the next state: [batch, candidates]."""
        if not self.settings.discount:
            return batch.reward
        if batch.next_state is None:
            raise ForestepError("A discount above 0 needs the batch's next states.")
        future = self._worth(batch.next_state.flatten(0, 1)).view(batch.next_state.shape[:2])
        if batch.done is not None:
            future = future.masked_fill(batch.done.bool()[:, None], 0)
        return batch.reward.add(future, alpha=self.settings.discount)

    def _loss(self, errors: Tensor) -> Tensor:
        """The critics' loss, from their errors [critics, batch, candidates]."""
        if errors.shape[-1] == 1:
            return errors.square().mean()
        # Luck that all of a state's candidates share cancels in their differences. Their common
        # level matters only as the worth of a next state. It grows with the steps that count, so
        # it weighs less the more there are, or its errors would drown the differences.
        level, discount = errors.mean(-1, keepdim=True), self.settings.discount
        loss = _DIFFERENCE_WEIGHT * (errors - level).square().mean()
        weight = min(_STEPS_AT_FULL_WEIGHT * (1 - discount), 1) ** 2
        return loss + weight * level.square().mean() if discount else loss
