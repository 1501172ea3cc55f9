"""The trained network's choices. A backtest needs no torch."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from forestep import ForestepError
from forestep.rl.dense import Dense
from forestep.trading.learning.state import Rows, States
from forestep.trading.rewards import FLAT

Actions = NDArray[np.uint8]
_STATES_AT_ONCE, _VALUES_AT_ONCE = 1_024, 16_000_000


class Policy:
    """Takes the weights of a ReLU network with 3 values, or 9: 3 for each position held."""

    def __init__(self, weights: Mapping[str, NDArray[Any]], inputs: int) -> None:
        self._arrays = arrays = [
            np.ascontiguousarray(weights[f"layers.{place}.{part}"], np.float32)
            for place in range(len(weights) // 2)
            for part in ("weight", "bias")
        ]
        if not all(np.isfinite(array).all() for array in arrays):
            raise ValueError("some weights are NaN or infinite")
        try:
            outputs = Dense(arrays, False).forward(np.zeros((1, inputs), np.float32)).size
        except ForestepError as error:
            raise ValueError(error) from None
        if outputs // 3 not in (1, 3):
            raise ValueError("the network has the wrong number of outputs")

    def table(self, states: States, start: int, stop: int) -> Actions:
        """[bar from `start` to before `stop`, action held] -> action. Flat where there is no state."""
        table = np.full((stop - start, 3), FLAT, np.uint8)
        rows: Rows = states.rows(start, stop)
        network = Dense(self._arrays, False)
        at_once = min(1 + _VALUES_AT_ONCE // states.size, _STATES_AT_ONCE)
        for first in range(0, len(rows), at_once):
            part = rows[first : first + at_once]
            values = network.forward(states.at(part))
            # A dueling network's first output, the state's value, is the same for every action.
            table[part - start] = (
                values[:, values.shape[1] % 3 :].reshape(len(part), -1, 3).argmax(2)
            )
        return table
