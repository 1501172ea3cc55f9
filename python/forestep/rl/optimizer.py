"""torch's AdamW, with a check for a diverged loss and its state as plain arrays."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from forestep.checkpoint import Arrays
from forestep.errors import ForestepError

_FLUSH_EVERY = 128
_MOMENTS = {"mean": "exp_avg", "square": "exp_avg_sq"}
"""Each moment's name in a model file, and in torch."""


class DivergedError(ForestepError):
    """The loss became NaN or infinite."""


class Adam:
    """Adam, with optional decoupled weight decay and a cap on the gradient's norm.

    Make it after `.to(device)`. `learning_rate` may be changed between steps.
    """

    def __init__(
        self,
        weights: Iterable[Tensor],
        learning_rate: float = 1e-3,
        *,
        weight_decay: float = 0.0,
        max_norm: float | None = None,
    ) -> None:
        if not 0 < learning_rate < math.inf:
            raise ForestepError(f"learning_rate must be above 0, not {learning_rate}.")
        self.learning_rate = learning_rate
        self.max_norm = max_norm
        self.steps = 0
        self.weights = [weight for weight in weights if weight.requires_grad]
        # The fused step is several times faster, and reads a weight's memory in order.
        fused = all(weight.is_contiguous() for weight in self.weights)
        self._adam = torch.optim.AdamW(self.weights, weight_decay=weight_decay, fused=fused)

    def step(self, loss: Tensor, **inputs: object) -> float:
        """Descend `loss` and return it. No other weights get a gradient, and none need zeroing.

        `inputs` are the tensors behind the loss, by name. They are read only to explain a NaN.
        """
        value = loss.item()
        if not math.isfinite(value):
            raise DivergedError(
                f"The loss became {value} at update {self.steps + 1}: {self._cause(inputs)}."
            )
        for weight in self.weights:
            weight.grad = None
        torch.autograd.backward(loss, inputs=self.weights)
        if self.max_norm is not None:
            torch.nn.utils.clip_grad_norm_(self.weights, self.max_norm, foreach=True)
        self._adam.param_groups[0]["lr"] = self.learning_rate
        self._adam.step()
        self.steps += 1
        if self.steps % _FLUSH_EVERY == 0:
            # The moments of idle units would decay into denormals, which are slow on many CPUs.
            for moments in self._adam.state.values():
                for key in _MOMENTS.values():
                    moments[key].copy_(moments[key].hardshrink(1e-30))
        return value

    def _cause(self, inputs: Mapping[str, object]) -> str:
        for name, given in inputs.items():
            parts = given if isinstance(given, tuple) else (given,)
            if any(isinstance(part, Tensor) and not part.isfinite().all() for part in parts):
                return f"the batch's {name.replace('_', ' ')} holds NaN or infinite values"
        return (
            "the network's values overflowed. Lower learning_rate "
            f"(now {self.learning_rate:g}), or scale the inputs and rewards down"
        )

    def state(self) -> Arrays:
        """What `restore` needs to carry on exactly."""
        arrays = {"steps": np.array(self.steps)}
        for place, weight in enumerate(self.weights):
            for name, key in _MOMENTS.items():
                moment = self._adam.state.get(weight, {}).get(key, torch.zeros_like(weight))
                arrays[f"{name}.{place}"] = moment.numpy(force=True).copy()
        return arrays

    def restore(self, state: Mapping[str, NDArray[Any]]) -> None:
        """Carry on from an earlier `state()`."""
        self.steps = int(state["steps"])
        moments = {
            place: {"step": torch.tensor(float(self.steps))}
            | {
                key: torch.empty_like(weight).copy_(
                    torch.tensor(state[f"{name}.{place}"]).view_as(weight)
                )
                for name, key in _MOMENTS.items()
            }
            for place, weight in enumerate(self.weights)
        }
        self._adam.load_state_dict(self._adam.state_dict() | {"state": moments})
