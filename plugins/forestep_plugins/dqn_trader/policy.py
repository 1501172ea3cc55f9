"""The trained network's choices, in NumPy, so that a backtest needs no torch."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from forestep.trading.rewards import FLAT
from forestep.trading.state import Rows, Singles, States

Actions = NDArray[np.int64]
_VALUES_AT_ONCE = 250_000
_NEAR_TIE = 1e-4


class Policy:
    """Takes the weights of a ReLU network with 3 values, or 9: 3 for each position held."""

    def __init__(self, weights: Mapping[str, NDArray[Any]], inputs: int) -> None:
        self._layers = [
            (weights[f"layers.{place}.weight"].T, weights[f"layers.{place}.bias"])
            for place in range(len(weights) // 2)
        ]
        if not all(np.isfinite(array).all() for array in weights.values()):
            raise ValueError("some weights are NaN or infinite")
        if self._values(np.zeros((1, inputs), np.float32)).shape[1] not in (1, 3):
            raise ValueError("the network has the wrong number of outputs")

    def _values(self, values: NDArray[Any]) -> NDArray[Any]:
        for place, (weight, bias) in enumerate(self._layers):
            values = (np.maximum(values, 0, out=values) if place else values) @ weight
            values += bias
        # A dueling network's first output, the state's value, is the same for every action.
        return values[:, values.shape[1] % 3 :].reshape(len(values), -1, 3)

    def _choose(self, states: Singles) -> Actions:
        values = self._values(states)
        actions: Actions = values.argmax(2)
        # Rounding depends on the batch's size. Near ties are settled in double precision, so that
        # one bar at a time and many at once give the same actions.
        ranked = np.sort(values)
        close = (ranked[..., 2] - ranked[..., 1] < _NEAR_TIE * (1 + abs(ranked[..., 2]))).any(1)
        if close.any():
            actions[close] = self._values(states[close].astype(float)).argmax(2)
        return actions

    def table(self, states: States, start: int, stop: int) -> Actions:
        """[bar from `start` to before `stop`, action held] -> action. Flat where there is no state."""
        table = np.full((stop - start, 3), FLAT)
        rows: Rows = states.rows(start, stop)
        at_once = max(_VALUES_AT_ONCE // states.size, 128)
        for first in range(0, len(rows), at_once):
            part = rows[first : first + at_once]
            table[part - start] = self._choose(states.at(part))
        return table
