"""What one call of a scheduler may use."""

import math
import os
from collections.abc import Callable
from dataclasses import dataclass

from forestep.errors import ForestepError, require_within
from forestep.jobshop.model.arrays import Floats, Ints

Progress = Callable[[float, float], None]


@dataclass(frozen=True)
class Previous:
    """The plan that is being replaced, by operation. A machine of -1 marks a new operation."""

    machine: Ints
    start: Floats
    change_cost: float | None = None
    """What a moved operation adds to the objective. At 0, few moves only break ties; at None they
    do not matter, and the plan is just a good start."""
    worker: Ints | None = None
    change_share: float = 0.0
    """Adds to that cost in proportion to the objective, so that a move has to pay for itself."""


@dataclass(frozen=True)
class Run:
    """The limits of one call of a scheduler, and the plan that it replaces, if any."""

    seconds: float | None = None
    """The time limit; None leaves it to the scheduler."""
    seed: int = 0
    workers: int | None = None
    """Threads; None is every core."""
    previous: Previous | None = None
    progress: Progress | None = None

    def __post_init__(self) -> None:
        if self.seconds is not None and not 0 <= self.seconds < math.inf:
            raise ForestepError(f"seconds must be 0 or more, not {self.seconds}.")
        require_within(0, 2**63 - 1, seed=self.seed)
        require_within(1, 1024, workers=self.workers)

    @property
    def limit(self) -> float:
        """`seconds`, or else infinity."""
        return math.inf if self.seconds is None else self.seconds

    @property
    def threads(self) -> int:
        """`workers`, or else the cores that this process may use."""
        if self.workers is None and hasattr(os, "sched_getaffinity"):
            return len(os.sched_getaffinity(0))
        return self.workers or os.cpu_count() or 1
