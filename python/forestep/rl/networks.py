"""Networks, their target copies, and their weights as arrays."""

import copy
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
ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "relu": torch.relu_,
    "tanh": torch.tanh_,
    "silu": nn.functional.silu,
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
        activate = ACTIVATIONS[self.activation]
        *hidden, last = self.layers
        for layer in hidden:
            values = activate(layer.forward(values))
        output: Tensor = last.forward(values)
        return output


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
        self._weights = list(zip(self.network.parameters(), online.parameters(), strict=True))
        self._buffers = list(zip(self.network.buffers(), online.buffers(), strict=True))

    @torch.no_grad()
    def sync(self, tau: float = 1.0) -> None:
        """Move a share `tau` of the way to the online weights; 1 is a hard sync."""
        for own, online in self._weights:
            own.lerp_(online, tau)
        for buffer, online_buffer in self._buffers:
            buffer.copy_(online_buffer)


def weights_of(network: nn.Module) -> Arrays:
    """A copy of a network's weights, for a checkpoint."""
    return {name: tensor.cpu().numpy().copy() for name, tensor in network.state_dict().items()}


def load_weights(network: nn.Module, weights: Mapping[str, NDArray[Any]]) -> None:
    """Fill a network in place. Call it inside `Checkpoint.reading()`, which words a mismatch."""
    for name, array in weights.items():
        if not np.isfinite(array).all():
            raise ValueError(f"{name} holds NaN or infinite weights")
    network.load_state_dict({name: torch.tensor(array) for name, array in weights.items()})


def layers_of(network: nn.Module) -> list[NDArray[np.float32]]:
    """A copy of a dense network's weight, bias, weight, bias and so on, as `Dense` takes them."""
    return [weight.numpy(force=True).copy() for weight in network.parameters()]


def load_layers(network: nn.Module, layers: Sequence[NDArray[np.float32]]) -> None:
    """The inverse. With no layers, the network stays as it is."""
    if not layers:
        return
    if [layer.shape for layer in layers] != [weight.shape for weight in network.parameters()]:
        raise ForestepError("The saved network has other layers or inputs than this one.")
    load_weights(network, dict(zip(network.state_dict(), layers, strict=True)))
