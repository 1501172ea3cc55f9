"""Dense layers on NumPy arrays, by a C++ product that skips ReLU's zeros. Needs no torch."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from forestep._core.dense import product

Singles = NDArray[np.float32]


class Dense:
    """Both passes of an `Mlp`, from its weight, bias, weight, bias and so on, which it shares.

    The hidden layers end in ReLU or else `tanh`. A row's output is the same in any batch.
    """

    def __init__(self, arrays: Sequence[Singles], tanh: bool = False) -> None:
        self._weights = arrays[::2]
        self._layers = [(w.T, bias) for w, bias in zip(self._weights, arrays[1::2], strict=True)]
        self._tanh = tanh
        self._inputs: list[Singles] = []

    def forward(self, values: Singles) -> Singles:
        """[rows, inputs] -> [rows, outputs]. Each layer's input is kept for the way back."""
        self._inputs = inputs = [values]
        for weight, bias in self._layers[:-1]:
            values = product(values, weight, bias, not self._tanh, None)
            inputs.append(np.tanh(values, out=values) if self._tanh else values)
        return product(values, *self._layers[-1], False, None)

    def _back(self, slope: Singles, place: int) -> Singles:
        """The slope in the sums of the layer before `place`, from that in its own."""
        taken = self._inputs[place]
        slope = product(slope, self._weights[place], None, False, None if self._tanh else taken)
        if self._tanh:
            slope *= 1 - taken * taken
        return slope

    def gradients(self, slope: Singles) -> list[Singles]:
        """The gradient of each array, from that of the last `forward`'s output."""
        found = []
        for place in reversed(range(len(self._layers))):
            found += [slope.sum(0), product(slope.T, self._inputs[place], None, False, None)]
            if place:
                slope = self._back(slope, place)
        return found[::-1]

    def input_gradient(self, slope: Singles, last: int) -> Singles:
        """The gradient of the `last` inputs alone, from that of the last `forward`'s output."""
        for place in range(len(self._layers) - 1, 0, -1):
            slope = self._back(slope, place)
        return product(slope, self._weights[0][:, -last:], None, False, None)
