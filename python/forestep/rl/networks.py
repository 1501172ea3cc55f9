"""Networks, their target copies, and their weights as arrays."""

import copy
import itertools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Generic, Literal, Self, TypeVar

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from forestep.checkpoint import Arrays
from forestep.errors import ForestepError
from forestep.rl.dense import IS_WIDE, Dense

Activation = Literal["relu", "tanh", "silu"]
Network = TypeVar("Network", bound=nn.Module)
MAX_WEIGHTS = 200_000_000
_ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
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
        activate = _ACTIVATIONS[self.activation]
        *hidden, last = self.layers
        for layer in hidden:
            values = activate(layer.forward(values))
        output: Tensor = last.forward(values)
        return output


class Backprop:
    """`Dense` for tensors: an `Mlp`'s two passes without autograd, on the network's own weights."""

    def __init__(self, network: Mlp) -> None:
        arrays = [weight.data.numpy() for weight in network.parameters()]
        self._dense = Dense(arrays, network.activation == "tanh")
        self._gradients = [torch.empty_like(weight.data) for weight in network.parameters()]
        self._gradient_arrays = [gradient.numpy() for gradient in self._gradients]
        self._network = network

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy must work on the weights of the copied network."""
        return Backprop, (self._network,)

    @classmethod
    def of(cls, network: nn.Module) -> Self | None:
        """None where torch is as fast or must do the work, as on a GPU."""
        if not IS_WIDE or type(network) is not Mlp or network.activation == "silu":
            return None
        plain = all(w.is_cpu and w.dtype == torch.float32 for w in network.parameters())
        return cls(network) if plain else None

    def forward(self, values: Tensor) -> Tensor:
        return torch.from_numpy(self._dense.forward(values.numpy(force=True)))

    def gradients(self, slope: Tensor) -> list[Tensor]:
        """The next call writes over them."""
        self._dense.gradients(slope.float().numpy(), self._gradient_arrays)
        return self._gradients

    def input_gradient(self, slope: Tensor, last: int) -> Tensor:
        return torch.from_numpy(self._dense.input_gradient(slope.float().numpy(), last))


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
        self._weights: list[Tensor] = [*self.network.parameters()]
        self._online_weights: list[Tensor] = [*online.parameters()]
        self._buffers = [*self.network.buffers()]
        self._online = online

    @torch.no_grad()
    def sync(self, tau: float = 1.0) -> None:
        """Move a share `tau` of the way to the online weights; 1 is a hard sync."""
        torch._foreach_lerp_(self._weights, self._online_weights, tau)
        if self._buffers:
            torch._foreach_copy_(self._buffers, [*self._online.buffers()])


def weights_of(network: nn.Module) -> Arrays:
    """A copy of a network's weights, for a checkpoint."""
    return {name: tensor.cpu().numpy().copy() for name, tensor in network.state_dict().items()}


def load_weights(network: nn.Module, weights: Mapping[str, NDArray[Any]]) -> None:
    """Fill a network in place. Call it inside `Checkpoint.reading()`, which words a mismatch."""
    for name, array in weights.items():
        if not np.isfinite(array).all():
            raise ValueError(f"{name} holds NaN or infinite weights")
    network.load_state_dict({name: torch.tensor(array) for name, array in weights.items()})
