"""Deep Q-learning for any network that maps a state to one value per action."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from forestep.checkpoint import Arrays, nest, unnest
from forestep.errors import ForestepError
from forestep.rl.networks import Target, load_weights, weights_of
from forestep.rl.optimizer import Adam

State = Tensor | tuple[Tensor, ...]
"""A network's input. A tuple is passed as several arguments."""

Bootstrap = Callable[[Tensor, Tensor], Tensor]
"""(target values, values that choose the action) of next states -> their worth."""


@dataclass(frozen=True)
class DQNSettings:
    """The update rule. For a soft sync, set `sync_every=1` and `tau` below 1."""

    discount: float = 0.9
    learning_rate: float = 1e-3
    sync_every: int = 20
    tau: float = 1.0
    double: bool = False
    huber: bool = False
    max_norm: float | None = None
    weight_decay: float = 0.0
    wait_for_sync: bool = False
    """Leave the future term out until the first sync, while the target is still random."""

    def __post_init__(self) -> None:
        for name, sound, need in (
            ("discount", 0 <= self.discount <= 1, "within 0 to 1"),
            ("sync_every", self.sync_every >= 1, "at least 1"),
            ("tau", 0 < self.tau <= 1, "above 0 and at most 1"),
            ("max_norm", self.max_norm is None or self.max_norm > 0, "above 0"),
            ("weight_decay", 0 <= self.weight_decay < math.inf, "0 or more"),
        ):
            if not sound:
                raise ForestepError(f"{name} must be {need}, not {getattr(self, name)}.")


class Transitions(NamedTuple):
    """A batch. Without `action`, `reward` is [batch, actions] and every output is trained."""

    state: State
    reward: Tensor
    next_state: State
    action: Tensor | None = None
    done: Tensor | None = None
    """True where the episode ended for good. A time limit is no such end."""
    next_mask: Tensor | None = None
    """True for the actions allowed in the next state. A state that allows none is worth 0."""
    weight: Tensor | None = None
    """Importance weights of prioritised replay."""
    steps: Tensor | None = None
    """How many steps the reward spans, for n-step returns; 1 if absent."""


class Update(NamedTuple):
    """The loss of one update, and each entry's absolute error for prioritised replay."""

    loss: float
    errors: Tensor


def best_value(values: Tensor, choosing: Tensor) -> Tensor:
    """The textbook bootstrap: the value of the action that `choosing` rates highest."""
    return values.gather(-1, choosing.argmax(-1, keepdim=True)).squeeze(-1)


def _values(network: Callable[..., Tensor], state: State) -> Tensor:
    return network(*state) if isinstance(state, tuple) else network(state)


def _by_row(column: Tensor, like: Tensor) -> Tensor:
    return column if like.ndim == 1 else column[:, None]


class DQN:
    """An online network, its target and their update. Dueling is a matter of the network."""

    def __init__(
        self,
        network: nn.Module,
        settings: DQNSettings = DQNSettings(),
        bootstrap: Bootstrap = best_value,
    ) -> None:
        self.network = network
        self.settings = settings
        self.target = Target(network)
        self.optimizer = Adam(
            network.parameters(),
            settings.learning_rate,
            weight_decay=settings.weight_decay,
            max_norm=settings.max_norm,
        )
        self._bootstrap = bootstrap

    @torch.no_grad()
    def targets(self, batch: Transitions) -> Tensor:
        """Reward plus the discounted worth of the next state."""
        settings = self.settings
        waiting = settings.wait_for_sync and self.optimizer.steps < settings.sync_every
        if waiting or not settings.discount:
            return batch.reward
        values = _values(self.target.network, batch.next_state)
        choosing = _values(self.network, batch.next_state) if settings.double else values
        if batch.next_mask is not None:
            values = values.masked_fill(~batch.next_mask, 0)
            choosing = choosing.masked_fill(~batch.next_mask, -math.inf)
        future = self._bootstrap(values, choosing)
        if batch.done is not None:
            future = future.masked_fill(_by_row(batch.done.bool(), future), 0)
        if batch.steps is not None:
            future = future * _by_row(settings.discount ** (batch.steps - 1), future)
        if future.ndim < batch.reward.ndim:
            future = future[:, None]
        return batch.reward.add(future, alpha=settings.discount)

    def update(
        self, batch: Transitions, extra_loss: Callable[[Tensor], Tensor] | None = None
    ) -> Update:
        """One gradient step, then a sync if one is due.

        `extra_loss` maps the online values to a term that is added, such as an imitation loss.
        """
        targets = self.targets(batch)
        values = _values(self.network, batch.state)
        taken = values if batch.action is None else values.gather(1, batch.action[:, None])[:, 0]
        penalty = nn.functional.huber_loss if self.settings.huber else nn.functional.mse_loss
        if batch.weight is None:
            loss = penalty(taken, targets)
        else:
            loss = (penalty(taken, targets, reduction="none") * _by_row(batch.weight, taken)).mean()
        if extra_loss:
            loss = loss + extra_loss(values)
        value = self.optimizer.step(loss, **batch._asdict())
        if self.optimizer.steps % self.settings.sync_every == 0:
            self.target.sync(self.settings.tau)
        errors = (taken.detach() - targets).abs_()
        return Update(value, errors if errors.ndim == 1 else errors.mean(1))

    @torch.no_grad()
    def act(
        self,
        state: State,
        mask: Tensor | None = None,
        epsilon: float = 0.0,
        random: np.random.Generator | None = None,
    ) -> NDArray[np.int64]:
        """The best allowed action of each state or, at odds of `epsilon`, a random allowed one."""
        values = _values(self.network, state).cpu().numpy()
        if epsilon:
            random = random or np.random.default_rng()
            explores = random.random((len(values), 1)) < epsilon
            values = np.where(explores, random.random(values.shape), values)
        if mask is not None:
            values = np.where(mask.cpu().numpy(), values, -np.inf)
        actions: NDArray[np.int64] = values.argmax(1)
        return actions

    def state(self) -> Arrays:
        """Both networks and the optimiser, for a checkpoint that can resume."""
        return nest(
            online=weights_of(self.network),
            target=weights_of(self.target.network),
            adam=self.optimizer.state(),
        )

    def restore(self, state: Mapping[str, NDArray[Any]]) -> None:
        """Carry on from an earlier `state()`."""
        load_weights(self.network, unnest(state, "online"))
        load_weights(self.target.network, unnest(state, "target"))
        self.optimizer.restore(unnest(state, "adam"))
