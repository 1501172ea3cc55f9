"""What the floor reports: the rows of the progress table, by operation."""

from dataclasses import dataclass

import numpy as np

from forestep.jobshop.model.arrays import Flags, Floats, Ints


@dataclass(frozen=True, eq=False)
class Feedback:
    """Arrays by operation, with -1 or NaN for what a report leaves blank."""

    reported: Flags
    machine: Ints
    worker: Ints
    start: Floats
    end: Floats
    remaining: Floats
    """The working time that is left, on that machine."""
    share_left: Floats
    """The share of the quantity that is not done."""

    @property
    def latest(self) -> float:
        """The last moment that any report names, or 0."""
        return float(np.nanmax(np.concatenate([[0], self.start, self.end])))
