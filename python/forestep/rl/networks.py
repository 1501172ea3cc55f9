"""Networks, their target copies, and their weights as arrays."""

import copy
import functools
import itertools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Generic, Literal, TypeVar

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from forestep.checkpoint import Arrays
from forestep.errors import ForestepError

Activation = Literal["relu", "tanh", "silu"]
Network = TypeVar("Network", bound=nn.Module)
MAX_WEIGHTS = 200_000_000
# Each activation, and its slope from what its argument holds afterwards: two work in place.
_ACTIVATIONS: dict[str, tuple[Callable[[Tensor], Tensor], Callable[[Tensor, Tensor], Tensor]]] = {
    "relu": (
        torch.relu_,
        functools.partial(torch.ops.aten.threshold_backward.default, threshold=0),
    ),
    "tanh": (torch.tanh_, torch.ops.aten.tanh_backward.default),
    "silu": (nn.functional.silu, torch.ops.aten.silu_backward.default),
}


class Mlp(nn.Module):
    """Dense layers over the last axis: `Mlp([240, 256, 128, 3])`. The last layer is linear."""

    def __init__(self, sizes: Sequence[int], activation: Activation = "relu") -> None:
        super().__init__()
        shapes = list(itertools.pairwise(sizes))
        if min(sizes) < 1 or sum(wide * high for wide, high in shapes) > MAX_WEIGHTS:
            raise ForestepError(
                f"Layers need at least 1 unit each and at most {MAX_WEIGHTS:,} weights in all, "
                f"not {'-'.join(map(str, sizes))}."
            )
        self.activation = activation
        self.layers = nn.ModuleList(nn.Linear(*shape) for shape in shapes)

    def forward(self, values: Tensor) -> Tensor:
        activate = _ACTIVATIONS[self.activation][0]
        *hidden, last = self.layers
        for layer in hidden:
            values = activate(layer.forward(values))
        output: Tensor = last.forward(values)
        return output


class Backprop:
    """An `Mlp`'s two passes over a batch [rows, inputs], without autograd's cost per operation.

    Make it after `.to(device)`. It shares the network's weights.
    """

    def __init__(self, network: Mlp) -> None:
        values = [weight.data for weight in network.parameters()]
        self._weights = values[::2]
        self._layers = [
            (b, weight.t()) for weight, b in zip(values[::2], values[1::2], strict=True)
        ]
        self._activate, self._slope = _ACTIVATIONS[network.activation]
        self._inputs: list[Tensor] = []
        self._sums: list[Tensor] = []

    def forward(self, values: Tensor) -> Tensor:
        """The network's output. What each layer took and gave is kept for the way back."""
        self._inputs, self._sums = [], []
        for bias, weight in self._layers:
            self._inputs.append(self._activate(values) if self._sums else values)
            values = torch.addmm(bias, self._inputs[-1], weight)
            self._sums.append(values)
        return values

    def gradients(self, slope: Tensor) -> list[Tensor]:
        """The gradient of each weight, from that of the last `forward`'s output."""
        found = []
        for place in reversed(range(len(self._layers))):
            found += [slope.sum(0), slope.t().mm(self._inputs[place])]
            if place:
                slope = self._slope(slope.mm(self._weights[place]), self._sums[place - 1])
        return found[::-1]

    def input_gradient(self, slope: Tensor, last: int) -> Tensor:
        """The gradient of the `last` inputs alone, from that of the last `forward`'s output."""
        for place in range(len(self._layers) - 1, 0, -1):
            slope = self._slope(slope.mm(self._weights[place]), self._sums[place - 1])
        return slope.mm(self._weights[0][:, -last:])


def dueling(value: Tensor, advantage: Tensor, mask: Tensor | None = None) -> Tensor:
    """Q from a state's value [..., 1] and advantages [..., actions], centred on allowed actions."""
    if mask is None:
        return value + advantage - advantage.mean(-1, keepdim=True)
    total = advantage.masked_fill(~mask, 0).sum(-1, keepdim=True)
    return value + advantage - total / mask.sum(-1, keepdim=True).clamp(min=1)


class DuelingMlp(Mlp):
    """An `Mlp` whose last layer gives a state's value and each action's advantage."""

    def __init__(self, sizes: Sequence[int], activation: Activation = "relu") -> None:
        super().__init__([*sizes[:-1], sizes[-1] + 1], activation)

    def forward(self, values: Tensor) -> Tensor:
        heads = super().forward(values)
        return dueling(heads[..., :1], heads[..., 1:])


class Target(Generic[Network]):
    """A frozen copy, `network`, that follows an online network. Make it after `.to(device)`."""

    def __init__(self, online: Network) -> None:
        self.network = copy.deepcopy(online).requires_grad_(False).eval()
        self._weights = [weight.data for weight in self.network.parameters()]
        self._online_weights = [weight.data for weight in online.parameters()]
        self._online = online

    def sync(self, tau: float = 1.0) -> None:
        """Move a share `tau` of the way to the online weights; 1 is a hard sync."""
        torch._foreach_lerp_(self._weights, self._online_weights, tau)
        for own, online in zip(self.network.buffers(), self._online.buffers(), strict=True):
            own.copy_(online)


def weights_of(network: nn.Module) -> Arrays:
    """A copy of a network's weights, for a checkpoint."""
    return {name: tensor.cpu().numpy().copy() for name, tensor in network.state_dict().items()}


def load_weights(network: nn.Module, weights: Mapping[str, NDArray[Any]]) -> None:
    """Fill a network in place. Call it inside `Checkpoint.reading()`, which words a mismatch."""
    for name, array in weights.items():
        if not np.isfinite(array).all():
            raise ValueError(f"{name} holds NaN or infinite weights")
    network.load_state_dict({name: torch.tensor(array) for name, array in weights.items()})
