"""The arrays that shops and plans consist of."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from forestep.errors import ForestepError

Ints = NDArray[np.int32]
Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]
Indices = NDArray[np.integer[Any]]


def frozen(name: str, values: ArrayLike, dtype: type, size: int | None = None) -> NDArray[Any]:
    """A read-only copy; a single value is repeated `size` times. Indices are never rounded."""
    try:
        with np.errstate(invalid="ignore"):
            array: NDArray[Any] = np.array(values, dtype=dtype, order="C")
        if dtype is np.int32 and not np.array_equal(array, values):
            raise ValueError(name)
    except (TypeError, ValueError, OverflowError):
        kind = "whole numbers" if dtype is np.int32 else "numbers"
        raise ForestepError(f"{name} must be an array of {kind}.") from None
    if size is not None and not array.ndim:
        array = np.full(size, array)
    if size is not None and array.shape != (size,):
        raise ForestepError(f"{name} must have {size} values, not the shape {array.shape}.")
    array.flags.writeable = False
    return array


def frozen_rows(name: str, values: ArrayLike, dtype: type, width: int) -> NDArray[Any]:
    """As `frozen`, for rows of `width` values, of which there may be none."""
    rows = frozen(name, values, dtype)
    if rows.size and rows.shape[1:] != (width,):
        raise ForestepError(f"{name} must be rows of {width} values, not the shape {rows.shape}.")
    return rows.reshape(-1, width)


def offsets(counts: ArrayLike) -> Ints:
    """Where each group begins, and where the last ends, given the groups' sizes."""
    return np.append(0, np.cumsum(counts)).astype(np.int32)


def members(first: Indices, groups: Indices) -> tuple[Indices, Indices]:
    """All members of some groups, and for each its group's place in `groups`.

    Group `g` has the members from `first[g]` up to `first[g + 1]`.
    """
    counts = first[groups + 1] - first[groups]
    place = np.arange(len(groups)).repeat(counts)
    return np.arange(len(place)) + (first[groups] - (counts.cumsum() - counts))[place], place


def first(marked: Flags) -> int | None:
    """The first place that is marked."""
    return int(marked.argmax()) if marked.any() else None
