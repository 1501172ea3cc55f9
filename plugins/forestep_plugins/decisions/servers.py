"""How many servers to run: a cost that is not smooth, and in which decisions carry over."""

import math

import numpy as np

from forestep.errors import require_within
from forestep.forecast import Choices, Cost
from forestep.forecast.arrays import Floats
from forestep.forecast.decisions.problem import LARGEST, require_amounts


class Servers(Cost):
    """Whole servers for a load, with a price for running, for shortage and for switching."""

    capacity: float = 500.0
    """The load that one server carries in a step."""
    running: float = 1.0
    shortage: float = 10.0
    """For each server's worth of load that is not carried."""
    switching: float = 4.0
    """For each server that starts or stops."""
    most: int | None = None

    def choices(self) -> Choices:
        require_within(
            0, LARGEST, running=self.running, shortage=self.shortage, switching=self.switching
        )
        require_amounts(capacity=self.capacity, most=self.most)
        return Choices(self.capacity, whole=True, most=math.inf if self.most is None else self.most)

    def cost(self, decision: Floats, previous: Floats, actual: Floats) -> Floats:
        lacking = np.maximum(actual / self.capacity - decision, 0)
        switched = np.abs(decision - previous)
        return self.running * decision + self.shortage * lacking + self.switching * switched
