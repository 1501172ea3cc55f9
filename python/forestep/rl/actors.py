"""Policies for continuous actions, each within -1 to 1."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from forestep.rl.encoder import TransformerEncoder
from forestep.rl.networks import Activation, Mlp


@dataclass(frozen=True)
class Architecture:
    """The shape that an actor and its critics share."""

    states: int
    actions: int
    hidden: tuple[int, ...] = (256, 256)
    activation: Activation = "relu"
    sequence: int = 0
    """Above 0, a Transformer encodes this many leading values of the state."""

    def encoder(self) -> tuple[nn.Module, int]:
        """A new encoder of states, and the size of its output."""
        if not self.sequence:
            return nn.Identity(), self.states
        encoder = TransformerEncoder(self.states, self.sequence)
        return encoder, encoder.outputs

    def mlp(self, inputs: int, outputs: int) -> Mlp:
        """New dense layers."""
        return Mlp([inputs, *self.hidden, outputs], self.activation)


class Actor(nn.Module):
    """Maps states [batch, states] to actions [batch, actions]. Untrained, it answers 0."""

    _HEADS = 1

    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        self.architecture = architecture
        self.encoder, features = architecture.encoder()
        self.body = architecture.mlp(features, self._HEADS * architecture.actions)
        for weight in self.body.layers[-1].parameters():
            nn.init.zeros_(weight)

    def heads(self, state: Tensor) -> Tensor:
        """The last layer's output, which begins with the action before its tanh."""
        return self.body.forward(self.encoder.forward(state))

    def forward(self, state: Tensor) -> Tensor:
        return self.heads(state)[:, : self.architecture.actions].tanh()


class GaussianActor(Actor):
    """An actor that also draws actions around its best one. Untrained, they spread by `spread`."""

    _HEADS = 2

    def __init__(self, architecture: Architecture, spread: float = 0.1) -> None:
        super().__init__(architecture)
        self._log_spread = math.log(spread)

    def sample(self, state: Tensor, count: int = 1) -> tuple[Tensor, Tensor]:
        """Actions [batch, count, actions] and their log-densities [batch, count]."""
        mean, log_spread = self.heads(state)[:, None].chunk(2, -1)
        log_spread = (log_spread + self._log_spread).clamp(-10, 1)
        noise = torch.randn(len(state), count, mean.shape[-1], device=state.device)
        drawn = mean + noise * log_spread.exp()
        # log(1 - tanh(x)^2), in a form that stays finite where tanh saturates.
        squeeze = 2 * (math.log(2) - drawn - nn.functional.softplus(-2 * drawn))
        density = -0.5 * (noise.square() + math.log(2 * math.pi)) - log_spread - squeeze
        return drawn.tanh(), density.sum(-1)
