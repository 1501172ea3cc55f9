from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

_Singles = NDArray[np.float32]

class Dense:
    """A trained `Mlp`, from a copy of its weight, bias, weight, bias and so on."""

    def __init__(self, arrays: Sequence[_Singles], tanh: bool = False) -> None: ...
    @property
    def inputs(self) -> int: ...
    @property
    def outputs(self) -> int: ...
    def forward(self, values: _Singles, /) -> _Singles:
        """[rows, inputs] -> [rows, outputs]. A row's output is the same in any batch."""
