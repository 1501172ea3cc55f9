"""Turns what users pass into what kernels take."""

import math
import numbers
import reprlib

import numpy as np
from numpy.typing import ArrayLike, NDArray

from forestep._core import indicators as core
from forestep.errors import ForestepError

Floats = NDArray[np.float64]
_LONGEST = core.LONGEST_PERIOD
_FLOAT = np.dtype(np.float64)


def as_floats(name: str, values: ArrayLike) -> Floats:
    """A series or a matrix as floats, with NaN where it is null or masked. Floats are not copied."""
    if hasattr(values, "close") and hasattr(values, "high"):
        raise ForestepError(f"{name} must be one series, such as bars.close, not all the bars.")
    try:
        array = np.asarray(values.to_numpy() if hasattr(values, "to_numpy") else values)
        if array.ndim not in (1, 2):
            found = f"of shape {array.shape}" if array.ndim else reprlib.repr(values)
            raise ForestepError(
                f"{name} must be a series such as bars.close, or a matrix, not {found}."
            )
        # pandas' own type says more than numpy's: its dates with a zone arrive as objects.
        for dtype in (array.dtype, getattr(values, "dtype", None)):
            if getattr(dtype, "kind", "O") not in "fiubO":
                raise TypeError(f"it holds {dtype}")
        array = np.asarray(values if array.dtype.kind == "O" else array, dtype=_FLOAT)
    except (TypeError, ValueError, OverflowError) as error:
        raise ForestepError(f"{name} must be a series of numbers ({error}).") from None
    if isinstance(values, np.ndarray) and hasattr(values, "mask"):
        return np.where(values.mask, np.nan, array)
    return array


def as_series(**given: ArrayLike) -> tuple[Floats, ...]:
    """Several series of one length, or several matrices of one shape, as floats."""
    series = tuple(given.values())
    if core.are_ready(series):
        return series  # type: ignore[return-value]
    return _converted(given)


def _converted(given: dict[str, ArrayLike]) -> tuple[Floats, ...]:
    series = tuple(map(as_floats, given, given.values()))
    if len(set(map(len, series))) > 1:
        lengths = (f"{name} has {len(one):,}" for name, one in zip(given, series, strict=True))
        raise ForestepError(f"The series must have the same length: {', '.join(lengths)}.")
    if any(one.ndim == 2 for one in series):
        widths = {one.shape[1] for one in series if one.ndim == 2}
        if len(widths) > 1:
            raise ForestepError(f"The matrices must have as many columns, not {sorted(widths)}.")
        # A single series beside matrices, such as an index, stands for every column.
        return tuple(
            np.broadcast_arrays(*(one if one.ndim == 2 else one[:, None] for one in series))
        )
    return series


def as_number(name: str, value: object) -> float:
    """A finite number."""
    # Python's own numbers come first, because asking the abstract class is slow.
    if isinstance(value, (float, int, numbers.Real)) and not isinstance(value, bool):
        try:
            if math.isfinite(value):
                return float(value)
        except OverflowError:
            pass
    raise ForestepError(f"{name} must be a finite number, not {reprlib.repr(value)}.")


def as_period(value: object, name: str = "timeperiod", least: int = 1) -> int:
    """A count of bars. 14.0 is one, and 14.5 is refused rather than rounded."""
    number = value if type(value) is int else as_number(name, value)
    if not least <= number <= _LONGEST or number % 1:
        raise ForestepError(
            f"{name} must be a whole number from {least} to {_LONGEST:,}, not {value}."
        )
    return int(number)
