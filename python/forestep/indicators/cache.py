"""Remembers indicators' results across the trials of a sweep."""

import threading
import weakref
from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from forestep._core import indicators as core

Result = TypeVar("Result")
_PLAIN = (int, float, str, type(None), np.number)
_ENTRY_BYTES = 1024  # The key and the bookkeeping, so that tiny results are bounded too.


class _Current(threading.local):
    cache: "IndicatorCache | None" = None


_current = _Current()


@dataclass(slots=True)
class _Entry:
    # While the inputs' owners live, their addresses cannot come to mean other data.
    owners: list[weakref.ref[NDArray[Any]]]
    computing: threading.Lock = field(default_factory=threading.Lock)
    result: Any = None
    size: int = 0


class IndicatorCache:
    """Keeps the most recently used results, up to `max_bytes`. Threads may share one.

    Only calls whose arrays cannot change, such as those of `Bars`, are remembered. Every caller
    gets a copy of its own, which it may write into. A pickled cache arrives empty.
    """

    def __init__(self, max_bytes: int = 64_000_000) -> None:
        self.max_bytes = max_bytes
        self.bytes = self.hits = self.misses = 0
        self._entries: OrderedDict[Hashable, _Entry] = OrderedDict()
        self._lock = threading.Lock()

    def __reduce__(self) -> tuple[type, tuple[int]]:
        return type(self), (self.max_bytes,)

    @contextmanager
    def active(self) -> Iterator[None]:
        """Use this cache for the indicators that this thread calls inside the block."""
        outer, _current.cache = _current.cache, self
        try:
            yield
        finally:
            _current.cache = outer

    def _call(self, function: Callable[..., Any], args: tuple[Any, ...], named: Any) -> Any:
        owners: list[NDArray[Any]] = []
        parts = _identify((*args, *named.values()), owners)
        if parts is None or not owners:
            return function(*args, **named)
        key = (function, *named, parts)
        with self._lock:
            entry = self._entries.pop(key, None)
            if entry is None or any(owner() is None for owner in entry.owners):
                self.bytes -= entry.size if entry else 0
                entry = _Entry([weakref.ref(owner) for owner in owners])
            self._entries[key] = entry
            self.hits += entry.result is not None
        with entry.computing:
            if entry.result is None:
                result = None
                try:
                    result = function(*args, **named)
                finally:
                    self._keep(key, entry, result)
                return result
        return _copy(entry.result)

    def _keep(self, key: Hashable, entry: _Entry, result: object) -> None:
        arrays = result if type(result) is tuple else (result,)
        size = _ENTRY_BYTES
        if all(type(array) is np.ndarray and not array.dtype.hasobject for array in arrays):
            needed = size + sum(array.nbytes for array in arrays)
            if needed <= self.max_bytes:
                entry.result, size = _copy(result), needed
        with self._lock:
            self.misses += 1
            if self._entries.get(key) is entry:
                self.bytes += size - entry.size
                entry.size = size
            while self._entries and self.bytes > self.max_bytes:
                self.bytes -= self._entries.popitem(last=False)[1].size


def _identify(value: object, owners: list[NDArray[Any]]) -> Hashable:
    """What stands for an argument in a key, or None when the argument could change."""
    if isinstance(value, _PLAIN):
        return type(value), value
    if type(value) is tuple:
        parts = tuple([_identify(part, owners) for part in value])
        return None if None in parts else parts
    if type(value) is not np.ndarray or value.dtype.hasobject:
        return None
    owner = value
    while not owner.flags.writeable and isinstance(owner.base, np.ndarray):
        owner = owner.base
    # Windows made by numpy's stride tricks hide their array one step further down.
    if owner.flags.writeable or hasattr(owner.base, "base"):
        return None
    owners.append(owner)
    return value.__array_interface__["data"][0], value.shape, value.strides, value.dtype


def _copy(result: Any) -> Any:
    if type(result) is tuple:
        return tuple(map(_copy, result))
    return core.copy((result,)) if result.dtype == float and result.ndim == 1 else result.copy()


def cached(function: Callable[..., Result], /, *args: Any, **named: Any) -> Result:
    """Call `function`, through this thread's cache when one is active."""
    cache = _current.cache
    return function(*args, **named) if cache is None else cache._call(function, args, named)
