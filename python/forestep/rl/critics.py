"""Critics that value several candidate actions in each state."""

import itertools

import torch
from torch import Tensor, nn

from forestep.rl.actors import Actor, Architecture
from forestep.rl.networks import ACTIVATIONS


def _stacked(count: int, inputs: int, outputs: int, fan_in: int) -> nn.Parameter:
    """A matrix for each of `count` critics, drawn as `nn.Linear` draws its own."""
    return nn.Parameter((2 * torch.rand(count, inputs, outputs) - 1) * fan_in**-0.5)


class Critics(nn.Module):
    """`count` dense networks over state and action, behind one encoder of states.

    Their weights are stacked, so that one product takes all the critics through a layer. The first
    layer has separate weights for the action, so a state is read once for all its candidates.
    """

    def __init__(self, architecture: Architecture, count: int = 2) -> None:
        super().__init__()
        self.encoder, features = architecture.encoder()
        self._activate = ACTIVATIONS[architecture.activation]
        actions, outputs = self._actions_and_outputs(architecture.actions)
        sizes = [features, *architecture.hidden, outputs]
        self.action_weights = _stacked(count, actions, sizes[1], features + actions)
        self.weights, self.biases = nn.ParameterList(), nn.ParameterList()
        for place, (wide, high) in enumerate(itertools.pairwise(sizes)):
            fan_in = wide if place else wide + actions
            self.weights.append(_stacked(count, wide, high, fan_in))
            self.biases.append(_stacked(count, 1, high, fan_in))
        self._layers = list(zip(self.weights, self.biases, strict=True))

    def _actions_and_outputs(self, actions: int) -> tuple[int, int]:
        return actions, 1

    def start_from(self, actor: Actor) -> None:
        """Take over what a trained actor knows, as far as the form of the critics allows."""
        self.encoder.load_state_dict(actor.encoder.state_dict())

    def forward(self, state: Tensor, action: Tensor, first_only: bool = False) -> Tensor:
        """The values [critics, batch, candidates] of actions [batch, candidates, actions]."""
        return self._outputs(state, action, first_only).view(-1, *action.shape[:2])

    def _outputs(self, state: Tensor, action: Tensor | None, first_only: bool) -> Tensor:
        layers = [(w[:1], b[:1]) for w, b in self._layers] if first_only else self._layers
        weight, bias = layers[0]
        count = len(weight)
        sums = torch.baddbmm(bias, self.encoder.forward(state).expand(count, -1, -1), weight)
        if action is not None:
            if action.shape[1] > 1:
                sums = sums.repeat_interleave(action.shape[1], 1)
            actions = action.flatten(0, 1).expand(count, -1, -1)
            action_weights = self.action_weights[:1] if first_only else self.action_weights
            sums = sums.baddbmm_(actions, action_weights)
        for weight, bias in layers[1:]:
            units = self._activate(sums)
            if weight.shape[-1] == 1:  # Matrix routines are slow for a single column.
                sums = (units * weight.mT).sum(-1, keepdim=True) + bias
            else:
                sums = torch.baddbmm(bias, units, weight)
        return sums


class QuadraticCritics(Critics):
    """Critics of the form Q(s, a) = height(s) - steepness(s) * |a - peak(s)|^2.

    The network sees the state alone, so further candidates cost almost nothing, and with dozens
    of action dimensions the slope is learnt far sooner than by `Critics`.
    """

    def _actions_and_outputs(self, actions: int) -> tuple[int, int]:
        return 0, actions + 2

    def forward(self, state: Tensor, action: Tensor, first_only: bool = False) -> Tensor:
        outputs = self._outputs(state, None, first_only)
        peak, height, steepness = torch.split(outputs, [action.shape[-1], 1, 1], -1)
        peak = peak.tanh()
        overlap = torch.einsum("bka,cba->cbk", action, peak)
        distance = action.square().sum(-1) - 2 * overlap + peak.square().sum(-1, keepdim=True)
        values: Tensor = height - (steepness / 4).clamp(-4, 8).exp() * distance
        return values

    @torch.no_grad()
    def start_from(self, actor: Actor) -> None:
        """Put every peak at the actor's action, so that what it knows is not learnt again."""
        super().start_from(actor)
        given = list(actor.body.parameters())
        for place, (weight, bias) in enumerate(self._layers):
            is_last = place == len(self._layers) - 1
            units = slice(actor.architecture.actions if is_last else None)
            weight[..., units] = given[2 * place][units].T
            bias[..., units] = given[2 * place + 1][units]
