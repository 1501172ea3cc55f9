"""What TD3 and SAC share: the batch, the settings and the critics' update."""

import math
from abc import ABC, abstractmethod
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Generic, NamedTuple, TypeVar

import torch
from torch import Tensor, nn

from forestep.errors import ForestepError
from forestep.rl.actors import Actor
from forestep.rl.critics import Critics, paired
from forestep.rl.networks import Backprop, Target
from forestep.rl.optimizer import Adam
from forestep.rl.runtime import both, threads

Policy = TypeVar("Policy", bound=Actor)
# The actor follows the differences between candidates, so their errors count for more.
_DIFFERENCE_WEIGHT = 5.0
_PRODUCTS_PER_THREAD = 10_000_000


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


def _passes(critics: Critics) -> list[Backprop]:
    plain = type(critics) is Critics and isinstance(critics.encoder, nn.Identity)
    return [found for member in critics.members if plain and (found := Backprop.of(member))]


def _values(passes: list[Backprop], state: Tensor, action: Tensor) -> Tensor:
    """What `Critics.forward` gives."""
    pairs = paired(state, action)
    return torch.stack([one.forward(pairs) for one in passes]).view(-1, *action.shape[:2])


class ActorCritic(ABC, Generic[Policy]):
    """An actor, its critics and their optimisers. Move the networks to their device first."""

    def __init__(self, actor: Policy, critics: Critics, settings: Settings) -> None:
        self.actor = actor
        self.critics = critics
        self.settings = settings
        self.target_critics = Target(critics)
        self.direct = _passes(critics)
        """The critics' passes without autograd, which are faster, where there are such."""
        self._direct_targets = _passes(self.target_critics.network)
        self._size = sum(weight.numel() for weight in critics.parameters())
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
        large = batch.reward.numel() * self._size > _PRODUCTS_PER_THREAD
        shared = large and bool(self.direct) and torch.get_num_threads() > 1
        # torch's idle threads spin, which would leave no core for ours.
        with threads(1) if shared else nullcontext():
            loss = self._update_critics(batch, shared)
            self._follow_critics(batch.state)
        return loss

    def _lowest_target(self, state: Tensor, action: Tensor) -> Tensor:
        """The lowest of the target critics' values of actions [batch, candidates, actions]."""
        if self._direct_targets:
            return _values(self._direct_targets, state, action).amin(0)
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

    def _loss(self, errors: Tensor) -> tuple[Tensor, Tensor]:
        """The critics' loss, and its slope in each of the errors [critics, batch, candidates]."""
        weighted = errors
        if errors.shape[-1] > 1:
            # Luck that all of a state's candidates share cancels in their differences. Their
            # common level matters only as the worth of a next state.
            level = errors.mean(-1, keepdim=True)
            weighted = _DIFFERENCE_WEIGHT * (errors - level) + bool(self.settings.discount) * level
        return (weighted * errors).mean(), weighted * (2 / errors.numel())

    def _update_critics(self, batch: Candidates, at_once: bool) -> float:
        if not self.direct:
            targets = self.targets(batch)
            errors = self.critics.forward(batch.state, batch.action) - targets
            return self.optimizer.step(self._loss(errors)[0], **batch._asdict())
        targets, values = both(
            lambda: self.targets(batch),
            lambda: _values(self.direct, batch.state, batch.action),
            at_once and bool(self.settings.discount),
        )
        loss, slopes = self._loss(values - targets)
        value = self.optimizer.checked(loss.item(), batch._asdict())
        first, *rest = zip(self.direct, slopes.reshape(len(slopes), -1, 1), strict=True)
        own, others = both(
            lambda: first[0].gradients(first[1]),
            lambda: [part for critic, slope in rest for part in critic.gradients(slope)],
            at_once,
        )
        self.optimizer.apply(own + others)
        return value
