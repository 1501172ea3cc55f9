"""Remembers indicators' results across the trials of a sweep."""

import threading
import weakref
from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from typing import Any, Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray

from forestep._core import indicators as core
from forestep.indicators.inputs import Floats
from forestep.indicators.matrices import by_column
from forestep.indicators.read_only import frozen_owner

Result = TypeVar("Result")
_PLAIN = (int, float, str, type(None), np.number)
_ENTRY_BYTES = 1024  # The key and the bookkeeping, so that tiny results are bounded too.


class Caller(Protocol):
    """Answers a thread's calls of indicators, as a cache does."""

    def call(self, function: Callable[..., Any], args: tuple[Any, ...], named: Any) -> Any: ...


class _Active(threading.local):
    caller: Caller | None = None


_active = _Active()


@contextmanager
def diverted(caller: Caller) -> Iterator[None]:
    """Send the indicators that this thread calls inside the block through `caller`."""
    outer, _active.caller = _active.caller, caller
    try:
        yield
    finally:
        _active.caller = outer


@dataclass(slots=True)
class _Entry:
    # While the inputs' owners live, their addresses cannot come to mean other data.
    owners: list[weakref.ref[NDArray[Any]]]
    computing: AbstractContextManager[bool] = field(default_factory=threading.RLock)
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

    def active(self) -> AbstractContextManager[None]:
        """Use this cache for the indicators that this thread calls inside the block."""
        return diverted(self)

    def call(self, function: Callable[..., Any], args: tuple[Any, ...], named: Any) -> Any:
        """What `function` gives, from memory if it has been called so before."""
        parts: list[object] = [function, *named]
        owners: list[NDArray[Any]] = []
        if not _identify((*args, *named.values()), parts, owners) or not owners:
            return function(*args, **named)
        key = tuple(parts)
        with self._lock:
            entry = self._entries.pop(key, None)
            if entry is None or any(owner() is None for owner in entry.owners):
                self.bytes -= entry.size if entry else 0
                entry = _Entry([weakref.ref(owner) for owner in owners])
            self._entries[key] = entry
        with entry.computing:
            if entry.result is None:
                result = None
                try:
                    result = function(*args, **named)
                finally:
                    self._keep(key, entry, result)
                return result
            self.hits += 1
        return _copy(entry.result)

    def _keep(self, key: Hashable, entry: _Entry, result: object) -> None:
        arrays = result if type(result) is tuple else (result,)
        size = _ENTRY_BYTES
        if all(type(array) is np.ndarray and not array.dtype.hasobject for array in arrays):
            needed = size + sum(array.nbytes for array in arrays)
            if needed <= self.max_bytes:
                kept = _copy(result)
                for array in kept if type(kept) is tuple else (kept,):
                    array.flags.writeable = False
                entry.result, size = kept, needed
        with self._lock:
            self.misses += 1
            if self._entries.get(key) is entry:
                self.bytes += size - entry.size
                entry.size = size
            while self._entries and self.bytes > self.max_bytes:
                self.bytes -= self._entries.popitem(last=False)[1].size


def _identify(values: tuple[Any, ...], parts: list[object], owners: list[NDArray[Any]]) -> bool:
    """Add what stands for `values` in a key. False when one of them could change."""
    for value in values:
        if isinstance(value, _PLAIN):
            parts += type(value), value
        elif type(value) is tuple:
            parts += tuple, len(value)
            if not _identify(value, parts, owners):
                return False
        elif (owner := frozen_owner(value)) is not None:
            owners.append(owner)
            parts += core.address(value), value.shape, value.strides, value.dtype
        else:
            return False
    return True


def _copy(result: Any) -> Any:
    if type(result) is tuple:
        return tuple(map(_copy, result))
    return core.copy((result,)) if result.dtype == float and result.ndim == 1 else result.copy()


def cached(function: Callable[..., Result], /, *args: Any, **named: Any) -> Result:
    """Call `function`, through this thread's cache when one is active."""
    caller = _active.caller
    return function(*args, **named) if caller is None else caller.call(function, args, named)


def computed(
    kernel: Callable[..., Result], series: tuple[Floats, ...], /, *settings: Any
) -> Result:
    """As `cached`, for a kernel and its series, which may be matrices. On short series each layer of
    calls shows, so this does not go through `cached`."""
    if series[0].ndim > 1:
        kernel = by_column(kernel)
    if (caller := _active.caller) is None:
        return kernel(series, *settings)
    return caller.call(kernel, (series, *settings), {})  # type: ignore[no-any-return]
