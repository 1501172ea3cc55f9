"""Tells the arrays that nobody can change, which are safe to share and to know by address."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


def frozen_owner(value: object) -> NDArray[Any] | None:
    """The array that holds the memory of `value`, where nothing on the way to it can write."""
    if type(value) is not np.ndarray or value.dtype.hasobject:
        return None
    owner: Any = value
    while not owner.flags.writeable:
        base = owner.base
        if not isinstance(base, np.ndarray):
            # numpy's stride tricks and memory views may stand for an array that can change.
            return None if hasattr(base, "base") or type(base) is memoryview else owner
        owner = base
    return None
