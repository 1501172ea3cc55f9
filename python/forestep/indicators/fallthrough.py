"""TA-Lib's functions, behind the same input rules as the kernels."""

import functools
import inspect
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from forestep.errors import ForestepError, unknown
from forestep.indicators.cache import cached
from forestep.indicators.inputs import Floats, as_number, as_period, as_series


@functools.cache
def talib_names() -> frozenset[str]:
    """The names of TA-Lib's functions, in lower case."""
    import talib

    return frozenset(map(str.lower, talib.get_functions()))  # type: ignore[no-untyped-call]


@functools.cache
def talib_function(name: str) -> Callable[..., Any]:
    """One of TA-Lib's functions, by its name in lower case."""
    import talib
    from talib import abstract

    original = getattr(talib, name.upper())
    defaults = abstract.Function(name).parameters  # type: ignore[attr-defined]
    signature = inspect.signature(original)
    names = list(signature.parameters)
    inputs = names[: len(names) - len(defaults)]
    whole = {key for key in defaults if f"int {key}=" in original.__doc__}

    def compute(*series: Floats, **settings: float) -> Any:
        known = np.isfinite(series[0])
        for other in series[1:]:
            known &= np.isfinite(other)
        start, stop = _first_run(known)
        if stop - start < len(known):
            # TA-Lib skips leading NaNs itself, and so keeps the indices that some functions return.
            series = tuple(np.where(known[:stop], one[:stop], np.nan) for one in series)
        try:
            result = original(*series, **settings)
        except Exception as error:  # TA-Lib raises nothing more exact.
            given = ", ".join(f"{key}={value}" for key, value in settings.items())
            raise ForestepError(f"TA-Lib refused {name}({given}): {error}") from None
        if isinstance(result, tuple):
            return tuple(_extended(output, len(known)) for output in result)
        return _extended(result, len(known))

    def call(*args: Any, **named: Any) -> Any:
        given = dict(zip(names, args, strict=False)) | named
        if len(given) < len(args) + len(named) or not given.keys() >= set(inputs):
            raise ForestepError(f"The call must be {name}{call.__signature__}.")  # type: ignore[attr-defined]
        series = as_series(**{key: given.pop(key) for key in inputs})
        for key, value in given.items():
            if key not in defaults:
                raise ForestepError(unknown(f"{name} parameter", key, defaults))
            given[key] = as_period(value, key, 0) if key in whole else as_number(key, value)
        return cached(compute, *series, **given)

    call.__name__ = call.__qualname__ = name
    call.__module__ = __package__
    call.__doc__ = original.__doc__
    call.__signature__ = signature.replace(  # type: ignore[attr-defined]
        parameters=[
            parameter.replace(default=defaults.get(key, parameter.empty))
            for key, parameter in signature.parameters.items()
        ]
    )
    return call


def _first_run(known: NDArray[np.bool_]) -> tuple[int, int]:
    """Where the first unbroken run of known bars starts and stops."""
    if not known.any():
        return len(known), len(known)
    start = int(known.argmax())
    length = int(known[start:].argmin())
    return start, start + length if length else len(known)


def _extended(output: NDArray[Any], length: int) -> NDArray[Any]:
    """NaN from the first gap on. Integers become floats then, as they have no way to say it."""
    if len(output) == length:
        return output
    return np.concatenate([output, np.full(length - len(output), np.nan)])
