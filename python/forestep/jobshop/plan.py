"""A plan: where and when every operation of a shop runs."""

import numpy as np
from numpy.typing import ArrayLike

from forestep.jobshop.shop import Floats, Ints, Shop, frozen


class Plan:
    """Arrays by operation.

    No plan has a `value` below `bound`, where the scheduler knows one. `interrupted` says that
    Ctrl-C ended the search early.
    """

    def __init__(
        self,
        shop: Shop,
        machine: ArrayLike,
        start: ArrayLike,
        end: ArrayLike,
        *,
        bound: float | None = None,
        interrupted: bool = False,
    ) -> None:
        self.shop = shop
        self.machine: Ints = frozen("machine", machine, np.int32, shop.operations)
        self.start: Floats = frozen("start", start, float, shop.operations)
        self.end: Floats = frozen("end", end, float, shop.operations)
        self.bound = bound
        self.interrupted = interrupted

    @property
    def completion(self) -> Floats:
        """When each order ends."""
        return self.end[self.shop.first_operation[1:] - 1]

    @property
    def lateness(self) -> Floats:
        """By how much each order misses its due time, or 0."""
        over = self.completion - self.shop.due
        return np.where(over > 1e-9 + 1e-14 * self.completion, over, 0.0)

    @property
    def makespan(self) -> float:
        """When the last operation ends."""
        return float(self.end.max())

    @property
    def tardiness(self) -> float:
        """The sum over orders of weight times lateness."""
        return float((self.shop.weight * self.lateness).sum())

    @property
    def value(self) -> float:
        """The shop's objective."""
        return self.makespan if self.shop.objective == "makespan" else self.tardiness

    @property
    def optimal(self) -> bool:
        """Whether the plan is proven to be the best."""
        return self.bound is not None and self.value <= self.bound * (1 + 1e-11) + 1e-9

    def __repr__(self) -> str:
        return f"<Plan of {self.shop.name}: {self.shop.objective} {self.value:.12g}>"
