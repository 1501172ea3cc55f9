"""The forward pass of a trained `Mlp` on NumPy arrays, in C++. It needs no torch."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from forestep._core.network import Dense
from forestep.errors import ForestepError

__all__ = ["Dense", "dense_of"]


def dense_of(weights: Mapping[str, NDArray[Any]], inputs: int, *, tanh: bool = False) -> Dense:
    """The network of a saved `Mlp`. Call it inside `Checkpoint.reading()`, which words a fault."""
    arrays = [
        np.asarray(weights[f"layers.{place}.{part}"], np.float32)
        for place in range(len(weights) // 2)
        for part in ("weight", "bias")
    ]
    try:
        network = Dense(arrays, tanh)
    except ForestepError as error:
        raise ValueError(error) from None
    if network.inputs != inputs:
        raise ValueError(f"its network takes {network.inputs} inputs, not {inputs}")
    return network
