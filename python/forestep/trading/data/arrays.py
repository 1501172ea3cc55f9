"""The read-only arrays of bars, from whatever users give: numbers, times and categories."""

import functools
import hashlib
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from forestep.errors import ForestepError
from forestep.indicators.read_only import frozen_owner

Floats = NDArray[np.float64]
TIME_UNIT, FLOAT = np.dtype("datetime64[us]"), np.dtype(float)


def frozen(name: str, values: ArrayLike, dtype: np.dtype[Any] = FLOAT) -> NDArray[Any]:
    """A contiguous array that nobody can change: shared if it already is one, or else a copy."""
    try:
        given = np.asarray(values)
        if dtype is TIME_UNIT and given.dtype.kind in "iufb" and given.size:
            raise ValueError("plain numbers have no unit")
        array = given.astype(dtype, order="C", copy=frozen_owner(given) is None)
    except (TypeError, ValueError) as error:
        kind = "date-times" if dtype is TIME_UNIT else "numbers"
        raise ForestepError(f"Bars: {name} must hold {kind} ({error}).") from None
    if array.ndim != 1:
        raise ForestepError(f"Bars: {name} must be one-dimensional, not of shape {array.shape}.")
    array.setflags(write=False)
    return array


def sealed(array: Any) -> Any:
    """An array of our own making, made read-only with all that it is a view of, so as to share it."""
    held: Any = array
    while isinstance(held, np.ndarray):
        held.setflags(write=False)
        held = held.base
    return array


@functools.cache
def _zeros(bits: int) -> Floats:
    return sealed(np.zeros(1 << bits))  # type: ignore[no-any-return]


def zeros(count: int) -> Floats:
    """Read-only zeros, which all symbols share. Untouched, they take no memory."""
    return _zeros(count.bit_length())[:count]


def zone_of(time: Any) -> str | None:
    """The name of the zone of pandas or polars times."""
    dtype = getattr(time, "dtype", None)
    zone = getattr(dtype, "tz", None)
    return getattr(dtype, "time_zone", None) or getattr(zone, "key", getattr(zone, "zone", None))


def own(array: NDArray[Any]) -> NDArray[Any]:
    """The array if nobody can change it, or else a copy that its giver cannot reach."""
    return array if frozen_owner(array) is not None else array.copy()


def one_each(values: ArrayLike, count: int, name: str) -> Floats:
    """`values` as contiguous floats, checked to hold `count` of them."""
    try:
        array = np.asarray(values, dtype=float, order="C")
    except (TypeError, ValueError) as error:
        raise ForestepError(f"{name} must give numbers ({error}).") from None
    if array.shape != (count,):
        raise ForestepError(
            f"{name} must give one value for each of the {count:,} bars, not shape {array.shape}."
        )
    return array


def category_codes(labels: Iterable[str]) -> Floats:
    """The number that stands for each label. It comes from the text, so all symbols agree on it."""
    digests = (hashlib.blake2b(label.encode(errors="replace"), digest_size=6) for label in labels)
    return np.array([int.from_bytes(digest.digest()) for digest in digests], dtype=float)


def decoded(codes: Floats, labels: Sequence[str]) -> NDArray[np.object_]:
    """The label of each code, and None where it is blank."""
    known = np.append(category_codes(labels), np.nan)
    order = np.argsort(known)
    at = order[np.searchsorted(known[order], codes)]
    return np.array([*labels, None], dtype=object)[np.where(known[at] == codes, at, -1)]


def column(name: str, values: ArrayLike) -> tuple[Floats, tuple[str, ...] | None]:
    """An extra column as numbers, and its labels if it holds text."""
    given = np.asarray(values)
    if given.dtype.kind in "mM":
        raise ForestepError(f"Bars: the column {name} must hold numbers or text, not times.")
    cells = given.tolist() if given.dtype.kind in "OUT" and given.ndim == 1 else []
    labels = tuple(dict.fromkeys(cell for cell in cells if isinstance(cell, str)))
    if not labels:
        return frozen(name, given), None
    codes = dict(zip(labels, category_codes(labels), strict=True))
    return sealed(np.array([codes.get(cell, np.nan) for cell in cells])), labels
