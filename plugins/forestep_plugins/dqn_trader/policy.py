"""The trained network's choices. A backtest needs no torch."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from forestep.rl.dense import dense_of
from forestep.trading.learning.state import Rows, States
from forestep.trading.rewards import FLAT

Actions = NDArray[np.uint8]
_STATES_AT_ONCE, _VALUES_AT_ONCE = 1_024, 16_000_000


class Policy:
    """Takes the weights of a ReLU network with 3 values, or 9: 3 for each position held."""

    def __init__(self, weights: Mapping[str, NDArray[Any]], inputs: int) -> None:
        self._network = dense_of(weights, inputs)
        if self._network.outputs // 3 not in (1, 3):
            raise ValueError("the network has the wrong number of outputs")

    def table(self, states: States, start: int, stop: int) -> Actions:
        """[bar from `start` to before `stop`, action held] -> action. Flat where there is no state."""
        table = np.full((stop - start, 3), FLAT, np.uint8)
        rows: Rows = states.rows(start, stop)
        at_once = min(1 + _VALUES_AT_ONCE // states.size, _STATES_AT_ONCE)
        for first in range(0, len(rows), at_once):
            part = rows[first : first + at_once]
            values = self._network.forward(states.at(part))
            # A dueling network's first output, the state's value, is the same for every action.
            table[part - start] = (
                values[:, values.shape[1] % 3 :].reshape(len(part), -1, 3).argmax(2)
            )
        return table
