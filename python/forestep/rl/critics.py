"""Critics that value several candidate actions in each state."""

import torch
from torch import Tensor, nn

from forestep.rl.actors import Actor, Architecture


def paired(state: Tensor, action: Tensor) -> Tensor:
    """A row for each candidate action, after its state."""
    return torch.cat([state[:, None].expand(-1, action.shape[1], -1), action], -1).flatten(0, 1)


class Critics(nn.Module):
    """`count` dense networks over state and action, behind one encoder of states."""

    def __init__(self, architecture: Architecture, count: int = 2) -> None:
        super().__init__()
        self.encoder, features = architecture.encoder()
        sizes = self._sizes(features, architecture.actions)
        self.members = nn.ModuleList(architecture.mlp(*sizes) for _ in range(count))

    def _sizes(self, features: int, actions: int) -> tuple[int, int]:
        return features + actions, 1

    def start_from(self, actor: Actor) -> None:
        """Take over what a trained actor knows, as far as the form of the critics allows."""
        self.encoder.load_state_dict(actor.encoder.state_dict())

    def forward(self, state: Tensor, action: Tensor, first_only: bool = False) -> Tensor:
        """The values [critics, batch, candidates] of actions [batch, candidates, actions]."""
        members = list(self.members)[: 1 if first_only else None]
        return torch.stack(self._values(members, self.encoder.forward(state), action))

    def _values(self, members: list[nn.Module], features: Tensor, action: Tensor) -> list[Tensor]:
        pairs = paired(features, action)
        return [member.forward(pairs).view(action.shape[:2]) for member in members]


class QuadraticCritics(Critics):
    """Critics of the form Q(s, a) = height(s) - steepness(s) * |a - peak(s)|^2.

    The network sees the state alone, so further candidates cost almost nothing, and with dozens
    of action dimensions the slope is learnt far sooner than by `Critics`.
    """

    def _sizes(self, features: int, actions: int) -> tuple[int, int]:
        return features, actions + 2

    def _values(self, members: list[nn.Module], features: Tensor, action: Tensor) -> list[Tensor]:
        squares = action.square().sum(-1)
        values = []
        for member in members:
            peak, height, steepness = member.forward(features).split([action.shape[-1], 1, 1], -1)
            peak = peak.tanh()
            overlap = torch.bmm(action, peak[..., None])[..., 0]
            distance = squares - 2 * overlap + peak.square().sum(-1, keepdim=True)
            values.append(height - (steepness / 4).clamp(-4, 8).exp() * distance)
        return values

    @torch.no_grad()
    def start_from(self, actor: Actor) -> None:
        """Put every peak at the actor's action, so that what it knows is not learnt again."""
        super().start_from(actor)
        actions = actor.architecture.actions
        *hidden, weight, bias = actor.body.parameters()
        for member in self.members:
            *own_hidden, own_weight, own_bias = member.parameters()
            for own, given in zip(own_hidden, hidden, strict=True):
                own.copy_(given)
            own_weight[:actions], own_bias[:actions] = weight[:actions], bias[:actions]
