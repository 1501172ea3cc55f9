"""Adam as one fused call. `torch.optim` would add a second to start-up and much to each step."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import torch
from numpy.typing import NDArray
from torch import Tensor

from forestep.checkpoint import Arrays
from forestep.errors import ForestepError

_FLUSH_EVERY = 128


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
        self.weight_decay = weight_decay
        self.max_norm = max_norm
        self.steps = 0
        self.weights = [weight for weight in weights if weight.requires_grad]
        self._means = [torch.zeros_like(weight) for weight in self.weights]
        self._squares = [torch.zeros_like(weight) for weight in self.weights]
        self._clock = torch.zeros((), device=self.weights[0].device)

    def step(self, loss: Tensor, **inputs: object) -> float:
        """Descend `loss` and return it. No other weights get a gradient, and none need zeroing.

        `inputs` are the tensors behind the loss, by name. They are read only to explain a NaN.
        """
        value = self.checked(loss.item(), inputs)
        self.apply(torch.autograd.grad(loss, self.weights, materialize_grads=True))
        return value

    def checked(self, loss: float, inputs: Mapping[str, object]) -> float:
        """Return a finite loss; stop at any other, and name the cause."""
        if math.isfinite(loss):
            return loss
        cause = (
            "the network's values overflowed. Lower learning_rate "
            f"(now {self.learning_rate:g}), or scale the inputs and rewards down"
        )
        for name, given in reversed(list(inputs.items())):
            parts = given if isinstance(given, tuple) else (given,)
            if any(isinstance(part, Tensor) and not part.isfinite().all() for part in parts):
                cause = f"the batch's {name.replace('_', ' ')} holds NaN or infinite values"
        raise DivergedError(f"The loss became {loss} at update {self.steps + 1}: {cause}.")

    def apply(self, gradients: Sequence[Tensor]) -> None:
        """Take one step along `gradients`, one for each weight."""
        gradients = [gradient.contiguous() for gradient in gradients]
        excess = None
        if self.max_norm is not None:
            norm = torch.linalg.vector_norm(torch.stack(torch._foreach_norm(gradients)))
            excess = (norm / self.max_norm).clamp_(min=1)
        self.steps += 1
        torch._fused_adamw_(
            [weight.data for weight in self.weights],
            gradients,
            self._means,
            self._squares,
            [],
            [self._clock.fill_(self.steps)] * len(gradients),
            lr=self.learning_rate,
            beta1=0.9,
            beta2=0.999,
            weight_decay=self.weight_decay,
            eps=1e-8,
            amsgrad=False,
            maximize=False,
            grad_scale=excess,
        )
        if self.steps % _FLUSH_EVERY == 0:
            # The moments of idle units would decay into denormals, which are slow on many CPUs.
            for moment in (*self._means, *self._squares):
                moment.copy_(moment.hardshrink(1e-30))

    def _state(self) -> dict[str, Tensor]:
        return {
            **{f"mean.{place}": mean for place, mean in enumerate(self._means)},
            **{f"square.{place}": square for place, square in enumerate(self._squares)},
        }

    def state(self) -> Arrays:
        """What `restore` needs to carry on exactly."""
        tensors = {**self._state(), "steps": torch.tensor(self.steps)}
        return {name: tensor.cpu().numpy().copy() for name, tensor in tensors.items()}

    def restore(self, state: Mapping[str, NDArray[Any]]) -> None:
        """Carry on from an earlier `state()`."""
        for name, tensor in self._state().items():
            tensor.copy_(torch.tensor(state[name]).view_as(tensor))
        self.steps = int(state["steps"])
