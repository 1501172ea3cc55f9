"""Ring-buffer replay with named fields, drawn uniformly or by priority."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from torch import Tensor

from forestep import _core
from forestep.errors import ForestepError

Slots = NDArray[np.int64]
MAX_CAPACITY = 100_000_000
_LEAST_ERROR = 1e-6


class Priorities:
    """Draws slots in proportion to (their last error)^alpha, with importance weights."""

    def __init__(self, capacity: int, alpha: float = 0.6, beta: float = 0.4) -> None:
        if not (0 <= alpha <= 1 and 0 <= beta <= 1):
            raise ForestepError(f"alpha and beta must be within 0 to 1, not {alpha} and {beta}.")
        self.alpha = alpha
        self.beta = beta
        self._tree = _core.windows.SumTree(capacity)
        self._highest = 1.0

    def admit(self, slots: Slots) -> None:
        """Give new entries the highest priority so far, so that each is soon seen."""
        self._tree.set(slots, np.full(len(slots), self._highest))

    def draw(self, count: int, random: np.random.Generator) -> tuple[Slots, NDArray[np.float32]]:
        """Slots, one from each of `count` equal strata, and their weights, the largest being 1."""
        slots, priorities = self._tree.find((np.arange(count) + random.random(count)) / count)
        return slots, ((priorities.min() / priorities) ** self.beta).astype(np.float32)

    def update(self, slots: Slots, errors: Tensor) -> None:
        """Record the errors that the learner just made on `slots`."""
        sizes = np.abs(errors.numpy(force=True), dtype=np.float64)
        priorities = (sizes + _LEAST_ERROR) ** self.alpha
        self._tree.set(slots, priorities)
        self._highest = max(self._highest, priorities.max())


@dataclass(frozen=True)
class Sample:
    """Entries drawn from a replay: `sample["reward"]`. `weight` is None unless prioritised."""

    fields: dict[str, Tensor]
    slots: Slots
    weight: Tensor | None

    def __getitem__(self, name: str) -> Tensor:
        return self.fields[name]


class Replay:
    """Keeps the newest `capacity` entries. The first `add` fixes the fields, shapes and types.

    With `alpha` above 0 it is prioritised: pass each sample's errors to `reprioritise`.
    """

    def __init__(
        self,
        capacity: int,
        *,
        seed: int = 0,
        alpha: float = 0.0,
        beta: float = 0.4,
        device: torch.device | str = "cpu",
    ) -> None:
        if not 1 <= capacity <= MAX_CAPACITY:
            raise ForestepError(f"A replay holds 1 to {MAX_CAPACITY:,} entries, not {capacity:,}.")
        self.capacity = capacity
        self.priorities = Priorities(capacity, alpha, beta) if alpha else None
        self._device = device
        self._random = np.random.default_rng(seed)
        self._fields: dict[str, NDArray[Any]] = {}
        self._added = 0

    def __len__(self) -> int:
        return min(self._added, self.capacity)

    def add(self, **fields: ArrayLike) -> None:
        """Append entries, which run along each field's first axis. float64 is kept as float32."""
        arrays = {name: np.atleast_1d(values) for name, values in fields.items()}
        store = self._fields or {
            name: np.zeros(
                (self.capacity, *array.shape[1:]),
                np.float32 if array.dtype == np.float64 else array.dtype,
            )
            for name, array in arrays.items()
        }
        count = max(map(len, arrays.values()), default=0)
        expected = {name: (count, *stored.shape[1:]) for name, stored in store.items()}
        if (given := {name: array.shape for name, array in arrays.items()}) != expected:
            raise ForestepError(f"This replay takes fields of shapes {expected}, not {given}.")
        kept = min(count, self.capacity)
        slots = np.arange(self._added + count - kept, self._added + count) % self.capacity
        for name, array in arrays.items():
            store[name][slots] = array[count - kept :]
        self._fields = store
        self._added += count
        if self.priorities:
            self.priorities.admit(slots)

    def sample(self, count: int) -> Sample:
        """Draw `count` entries, with replacement, as tensors on the replay's device."""
        if not len(self):
            raise ForestepError("Cannot sample an empty replay.")
        weight = None
        if self.priorities:
            slots, weights = self.priorities.draw(count, self._random)
            weight = self._tensor(weights)
        else:
            slots = self._random.integers(len(self), size=count)
        fields = {name: self._tensor(array.take(slots, 0)) for name, array in self._fields.items()}
        return Sample(fields, slots, weight)

    def reprioritise(self, sample: Sample, errors: Tensor) -> None:
        """Record the errors on a sample. A uniform replay ignores them."""
        if self.priorities:
            self.priorities.update(sample.slots, errors)

    def _tensor(self, array: NDArray[Any]) -> Tensor:
        return torch.from_numpy(array).to(self._device)
