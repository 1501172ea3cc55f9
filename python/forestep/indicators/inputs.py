"""Turns what users pass into what kernels take."""

import contextlib
import math
import numbers
import reprlib

import numpy as np
from numpy.typing import ArrayLike, NDArray

from forestep._core import indicators as core
from forestep.errors import ForestepError

Floats = NDArray[np.float64]
LONGEST_PERIOD = core.LONGEST_PERIOD
_FLOAT = np.dtype(np.float64)


def as_floats(name: str, values: ArrayLike) -> Floats:
    """One series as floats, with NaN where it is null or masked. Floats are not copied."""
    if type(values) is np.ndarray and values.dtype is _FLOAT and values.ndim == 1:
        return values
    try:
        array = np.asarray(values)
        if array.ndim != 1:
            found = f"of shape {array.shape}" if array.ndim else reprlib.repr(values)
            raise ForestepError(f"{name} must be one series, such as bars.close, not {found}.")
        if array.dtype.kind not in "fiubO":
            raise TypeError(f"it holds {array.dtype}")
        array = np.asarray(values if array.dtype.kind == "O" else array, dtype=_FLOAT)
    except (TypeError, ValueError, OverflowError) as error:
        raise ForestepError(f"{name} must be a series of numbers ({error}).") from None
    mask = getattr(values, "mask", None) if isinstance(values, np.ndarray) else None
    return array if mask is None else np.where(mask, np.nan, array)


def as_series(**given: ArrayLike) -> tuple[Floats, ...]:
    """Several series of one length, as floats."""
    series = [as_floats(name, values) for name, values in given.items()]
    for other in series[1:]:
        if len(other) != len(series[0]):
            lengths = (f"{name} has {len(one):,}" for name, one in zip(given, series, strict=True))
            raise ForestepError(f"The series must have the same length: {', '.join(lengths)}.")
    return tuple(series)


def as_number(name: str, value: object) -> float:
    """A finite number."""
    if isinstance(value, float | numbers.Real) and not isinstance(value, bool):
        with contextlib.suppress(OverflowError):
            if math.isfinite(value):
                return float(value)
    raise ForestepError(f"{name} must be a finite number, not {reprlib.repr(value)}.")


def as_period(value: object, name: str = "timeperiod", least: int = 1) -> int:
    """A count of bars. 14.0 is one, and 14.5 is refused rather than rounded."""
    number = value if type(value) is int else as_number(name, value)
    if not least <= number <= LONGEST_PERIOD or number % 1:
        raise ForestepError(
            f"{name} must be a whole number from {least} to {LONGEST_PERIOD:,}, not {value}."
        )
    return int(number)
