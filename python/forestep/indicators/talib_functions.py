"""TA-Lib's functions, behind the same input rules as the kernels."""

import functools
import inspect
import weakref
from collections.abc import Callable
from typing import Any

import numpy as np

from forestep._core import indicators as core
from forestep.errors import ForestepError, unknown
from forestep.indicators.cache import cached
from forestep.indicators.causality import causal
from forestep.indicators.inputs import Floats, as_number, as_period, as_series
from forestep.indicators.matrices import by_column
from forestep.indicators.read_only import frozen_owner
from forestep.indicators.talib_causality import is_causal

_WORTH_REMEMBERING = 2_000
_whole: weakref.WeakValueDictionary[int, Floats] = weakref.WeakValueDictionary()


@functools.cache
def talib_names() -> frozenset[str]:
    """The names of TA-Lib's functions, in lower case."""
    import talib

    return frozenset(map(str.lower, talib.get_functions()))  # type: ignore[no-untyped-call]


class _Binder:
    """Checks the arguments of a call against one function's signature."""

    def __init__(self, name: str, original: Callable[..., Any]) -> None:
        from talib import abstract

        defaults = dict(abstract.Function(name).parameters)  # type: ignore[attr-defined]
        declared = inspect.signature(original).parameters
        self.name = name
        self.signature = inspect.Signature(
            [one.replace(default=defaults.get(key, one.empty)) for key, one in declared.items()]
        )
        self.inputs = [key for key in declared if key not in defaults]
        self.whole = {
            key: f"int {key}=" in str(original.__doc__) for key in declared if key in defaults
        }

    def checked(self, key: str, value: object) -> float:
        """One setting as TA-Lib takes it."""
        if key not in self.whole:
            raise ForestepError(unknown(f"{self.name} parameter", key, self.whole))
        return as_period(value, key, 0) if self.whole[key] else as_number(key, value)

    def series(self, args: tuple[Any, ...], named: dict[str, Any]) -> tuple[Floats, ...]:
        """The inputs as floats. Those given by name are taken out of `named`."""
        given = dict(zip(self.inputs, args, strict=False))
        given |= {key: named.pop(key) for key in self.inputs[len(given) :] if key in named}
        if len(given) < len(self.inputs):
            raise self.misuse()
        return as_series(**given)

    def misuse(self) -> ForestepError:
        """The error for arguments that are missing, surplus or given twice."""
        return ForestepError(f"The call must be {self.name}{self.signature}.")


@functools.cache
def talib_function(name: str) -> Callable[..., Any]:
    """One of TA-Lib's functions, by its name in lower case."""
    import talib

    # TA-Lib's own wrapper only converts frames, which is done here.
    original = inspect.unwrap(getattr(talib, name.upper()))
    binder = _Binder(name, original)
    count, keys = len(binder.inputs), list(binder.whole)

    def compute(series: tuple[Floats, ...], /, **settings: float) -> Any:
        known = series if _are_whole(series) else _before_first_gap(series)
        try:
            result = original(*known, **settings)
        except Exception as error:  # TA-Lib raises nothing more exact.
            given = ", ".join(f"{key}={value}" for key, value in settings.items())
            raise ForestepError(f"TA-Lib refused {name}({given}): {error}") from None
        return result if known is series else _extended(result, len(series[0]))

    def call(*args: Any, **named: Any) -> Any:
        series = args[:count]
        if len(series) < count or not core.are_ready(series):
            series = binder.series(args, named)
        for place, value in enumerate(args[count:]):
            if place == len(keys) or keys[place] in named:
                raise binder.misuse()
            named[keys[place]] = value
        for key, value in named.items():
            named[key] = binder.checked(key, value)
        return cached(compute if series[0].ndim == 1 else by_column(compute), series, **named)

    # Pickle finds it again by these.
    call.__module__, call.__name__, call.__qualname__ = "forestep.indicators", name, name
    call.__doc__, call.__signature__ = original.__doc__, binder.signature  # type: ignore[attr-defined]
    return causal(call) if is_causal(name) else call


def _are_whole(series: tuple[Floats, ...]) -> bool:
    """Whether these surely have no gap. A long series that cannot change is searched only once."""
    if len(series[0]) < _WORTH_REMEMBERING:
        return not core.may_have_gap(series)
    for values in series:
        if values.flags.writeable or _whole.get(id(values)) is not values:
            if core.may_have_gap((values,)):
                return False
            if frozen_owner(values) is not None:
                _whole[id(values)] = values
    return True


def _before_first_gap(series: tuple[Floats, ...]) -> tuple[Floats, ...]:
    """The series up to their first inner gap. Leading gaps stay, as NaN, which TA-Lib skips."""
    known = np.logical_and.reduce([np.isfinite(one) for one in series])
    (ends,) = np.nonzero(known[:-1] & ~known[1:])
    stop = ends[0] + 1 if len(ends) else len(known)
    return tuple(np.where(known[:stop], one[:stop], np.nan) for one in series)


def _extended(output: Any, length: int) -> Any:
    """NaN from the first gap on. Integers become floats then, as they have no way to say it."""
    if isinstance(output, tuple):
        return tuple(_extended(one, length) for one in output)
    if len(output) == length:
        return output
    return np.concatenate([output, np.full(length - len(output), np.nan)])
