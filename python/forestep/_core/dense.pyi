import numpy as np
from numpy.typing import NDArray

_Singles = NDArray[np.float32]

IS_WIDE: bool
"""Whether this build and processor have the registers with which `product` rivals a BLAS."""

def product(
    left: _Singles, right: _Singles, bias: _Singles | None, rectify: bool, gate: _Singles | None, /
) -> _Singles:
    """left @ right + bias; then ReLU if asked; then 0 wherever `gate` is. Skips `left`'s zeros."""
