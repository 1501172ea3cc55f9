from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

_Singles = NDArray[np.float32]

IS_WIDE: bool
"""Whether this build and processor have the registers with which `Dense` rivals a BLAS."""

class Dense:
    """Both passes of an `Mlp`, from its weight, bias, weight, bias and so on, which it shares."""

    def __init__(self, arrays: Sequence[_Singles], tanh: bool) -> None: ...
    def forward(self, values: _Singles, /) -> _Singles:
        """[rows, inputs] -> [rows, outputs]. A row's output is the same in any batch."""
    def gradients(self, slope: _Singles, out: Sequence[_Singles]) -> None:
        """Write the gradient of each array, from that of the last `forward`'s output."""
    def input_gradient(self, slope: _Singles, last: int, /) -> _Singles:
        """The gradient of the `last` inputs alone, from that of the last `forward`'s output."""
