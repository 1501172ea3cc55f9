"""Digests that change when a strategy's code, its data or the bars do, and not with a comment."""

import dataclasses
import functools
import hashlib
import inspect
import sys
import types
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from forestep.errors import ForestepError
from forestep.pickling import is_own
from forestep.trading.data.bars import Bars

_NOT_CODE = (
    "__dict__",
    "__doc__",
    "__module__",
    "__weakref__",
    "__firstlineno__",
    "__slotnames__",
    "_abc_impl",
)


def _names(code: types.CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _names(constant)


class _Digest:
    def __init__(self, opened: set[str]) -> None:
        self.hash = hashlib.sha256()
        self._opened = opened
        self._seen: dict[int, object] = {}

    def _is_open(self, value: Any) -> bool:
        """Whether to look inside a class or function. A library's counts by its name alone."""
        module = getattr(value, "__module__", None) or ""
        return module in self._opened or module not in sys.modules or is_own(sys.modules[module])

    def add(self, value: Any) -> None:
        if value is None or isinstance(value, str | bytes | int | float | complex | np.generic):
            self.hash.update(repr(value).encode(errors="replace") + b",")
        elif isinstance(value, np.ndarray) and not value.dtype.hasobject:
            self.add((value.dtype.str, value.shape))
            self.hash.update(np.ascontiguousarray(value).reshape(-1).view(np.uint8).data)
        elif isinstance(value, tuple):
            self._add_all(value)
        elif id(value) not in self._seen:
            self._seen[id(value)] = value
            self._add_all(self._parts(value))
            if isinstance(value, list | Mapping | set):
                del self._seen[id(value)]  # Whether two equal ones are one object means nothing.

    def _add_all(self, parts: Any) -> None:
        self.hash.update(b"(")
        for part in parts:
            self.add(part)
        self.hash.update(b")")

    def _parts(self, value: Any) -> Any:
        if isinstance(value, list):
            return value
        if isinstance(value, set | frozenset):
            return sorted(map(fingerprint, value))
        if isinstance(value, Bars):
            described = value.symbol, value.adjusted, value.currency, value.timezone
            return described, value.arrays(), value.columns
        if isinstance(value, Mapping):
            return value.items()
        if isinstance(value, types.ModuleType):
            return () if is_own(value) else (value.__name__,)
        if isinstance(value, types.CodeType):
            return value.co_code, value.co_consts, value.co_names
        if isinstance(value, staticmethod | classmethod):
            return (value.__func__,)
        if isinstance(value, property | functools.cached_property):
            return (value.fget if isinstance(value, property) else value.func,)
        if isinstance(value, type):
            if not self._is_open(value):
                return value.__module__, value.__qualname__
            members = {k: v for k, v in vars(value).items() if k not in _NOT_CODE}
            return value.__bases__, members
        if wrapped := inspect.getattr_static(value, "__wrapped__", None):
            return wrapped, *self._function_parts(value)
        return self._function_parts(value) or self._object_parts(value)

    def _function_parts(self, function: Any) -> tuple[Any, ...]:
        if not isinstance(function, types.FunctionType):
            return ()
        if not self._is_open(function):
            return function.__module__, function.__qualname__
        names, scope = sorted(set(_names(function.__code__))), function.__globals__
        used = [scope[name] for name in names if name in scope]
        used += [
            cell.cell_contents for cell in function.__closure__ or () if cell != types.CellType()
        ]
        # `helpers.signal` names a module of the user's, and then one of its members.
        for module in used:
            if is_own(module):
                members = [vars(module)[name] for name in names if name in vars(module)]
                used += [m for m in members if not any(m is known for known in used)]
        return function.__code__, function.__defaults__, function.__kwdefaults__, used

    def _object_parts(self, value: Any) -> tuple[Any, ...]:
        if dataclasses.is_dataclass(value) and hasattr(value, "__dict__"):
            kind = type(value)
            held = vars(value).items()
            # What it has worked out and kept is no part of what it is.
            lazy = functools.cached_property
            return kind, {k: v for k, v in held if not isinstance(getattr(kind, k, None), lazy)}
        try:
            reduced = value.__reduce_ex__(4)
        except Exception:  # A lock, a file or the like, which says nothing about results.
            return (type(value),)
        if isinstance(reduced, str):
            return (reduced,)
        return tuple(list(part) if isinstance(part, Iterator) else part for part in reduced)


def fingerprint(value: object, *, inside: type | None = None) -> str:
    """A digest of a value, and of the user's code that it reaches or that defines class `inside`."""
    modules = {base.__module__ for base in inside.__mro__} if inside else set()
    digest = _Digest({m for m in modules if m.partition(".")[0] not in ("builtins", "forestep")})
    try:
        digest.add(value)
    except RecursionError:
        raise ForestepError(
            "This strategy holds data that is nested too deeply to be saved with a sweep."
        ) from None
    return digest.hash.hexdigest()[:32]
