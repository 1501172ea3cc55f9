"""TA-Lib's functions, behind the same input rules as the kernels."""

import functools
import inspect
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from forestep._core import indicators as core
from forestep.errors import ForestepError, unknown
from forestep.indicators.cache import cached
from forestep.indicators.inputs import Floats, as_number, as_period, as_series


@functools.cache
def talib_names() -> frozenset[str]:
    """The names of TA-Lib's functions, in lower case."""
    import talib

    return frozenset(map(str.lower, talib.get_functions()))  # type: ignore[no-untyped-call]


class _Function:
    """One of TA-Lib's functions, with its signature and its real defaults."""

    def __init__(self, name: str) -> None:
        import talib
        from talib import abstract

        # TA-Lib's own wrapper only converts frames, which is done by then.
        self._original = inspect.unwrap(getattr(talib, name.upper()))
        self._defaults = dict(abstract.Function(name).parameters)  # type: ignore[attr-defined]
        declared = inspect.signature(self._original).parameters
        self._names = list(declared)
        self._inputs = self._names[: len(declared) - len(self._defaults)]
        self._whole = {key for key in self._defaults if f"int {key}=" in self._original.__doc__}
        self.__name__ = name
        self.__doc__ = self._original.__doc__
        self.__signature__ = inspect.Signature(
            [
                one.replace(default=self._defaults.get(key, one.empty))
                for key, one in declared.items()
            ]
        )

    def __reduce__(self) -> tuple[Callable[..., Any], tuple[str]]:
        return talib_function, (self.__name__,)

    def __call__(self, *args: Any, **named: Any) -> Any:
        given = dict(zip(self._names, args, strict=False), **named)
        count = len(given)
        series = {key: given.pop(key) for key in self._inputs if key in given}
        if count < len(args) + len(named) or len(series) < len(self._inputs):
            raise ForestepError(f"The call must be {self.__name__}{self.__signature__}.")
        for key, value in given.items():
            if key not in self._defaults:
                raise ForestepError(unknown(f"{self.__name__} parameter", key, self._defaults))
            given[key] = as_period(value, key, 0) if key in self._whole else as_number(key, value)
        return cached(self._compute, as_series(**series), **given)

    def _compute(self, series: tuple[Floats, ...], **settings: float) -> Any:
        length = len(series[0])
        for one in series:
            if core.has_gap((one,)):
                series = _before_first_gap(series)
                break
        try:
            result = self._original(*series, **settings)
        except Exception as error:  # TA-Lib raises nothing more exact.
            given = ", ".join(f"{key}={value}" for key, value in settings.items())
            raise ForestepError(f"TA-Lib refused {self.__name__}({given}): {error}") from None
        if isinstance(result, tuple):
            return tuple(_extended(output, length) for output in result)
        return _extended(result, length)


@functools.cache
def talib_function(name: str) -> Callable[..., Any]:
    """One of TA-Lib's functions, by its name in lower case."""
    return _Function(name)


def _before_first_gap(series: tuple[Floats, ...]) -> tuple[Floats, ...]:
    """The series up to their first inner gap. Leading gaps stay, as NaN, which TA-Lib skips."""
    known = np.logical_and.reduce([np.isfinite(one) for one in series])
    (ends,) = np.nonzero(known[:-1] & ~known[1:])
    stop = ends[0] + 1 if len(ends) else len(known)
    return tuple(np.where(known[:stop], one[:stop], np.nan) for one in series)


def _extended(output: NDArray[Any], length: int) -> NDArray[Any]:
    """NaN from the first gap on. Integers become floats then, as they have no way to say it."""
    if len(output) == length:
        return output
    return np.concatenate([output, np.full(length - len(output), np.nan)])
