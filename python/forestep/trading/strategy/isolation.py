"""Keeps the runs of a strategy from sharing anything that one of them could change."""

import collections
import contextlib
import copy
import functools
import threading
import weakref
from collections.abc import Iterator
from contextlib import AbstractContextManager
from typing import Any, TypeVar

import numpy as np

from forestep._core import trading as core
from forestep.indicators.read_only import frozen_owner
from forestep.params import parameters
from forestep.trading.data.bars import Bars
from forestep.trading.data.universe import Universe

Copied = TypeVar("Copied")
_UNCHANGING = frozenset((int, float, bool, str, type(None)))
_CONTAINERS = (list, dict, set, collections.deque, bytearray, np.ndarray)
# A track reads the array of whichever run it was last tied to.
_SHARED_KINDS = (Bars, Universe, core.SeriesView)
_COPY_HOOKS = ("__copy__", "__deepcopy__", "__getstate__", "__reduce__", "__slots__")
_NOTHING_TO_DO = contextlib.nullcontext()
_CLASS_LOCKS: weakref.WeakKeyDictionary[type, Any] = weakref.WeakKeyDictionary()


@functools.lru_cache(maxsize=64)
def _copies_plainly(kind: type) -> bool:
    return not any(hook in vars(owner) for owner in kind.__mro__[:-1] for hook in _COPY_HOOKS)


@functools.lru_cache(maxsize=64)
def _changeable_defaults(kind: type) -> tuple[str, ...]:
    return tuple(name for name, one in parameters(kind).items() if _may_change(one.default))


@functools.lru_cache(maxsize=64)
def class_containers(kind: type) -> tuple[tuple[type, str], ...]:
    """The lists, dictionaries and the like that stand in a class's body and are no parameters."""
    return tuple(
        (owner, name)
        for owner in reversed(kind.__mro__)
        for name, value in vars(owner).items()
        if isinstance(value, _CONTAINERS) and _may_change(value)
        if not name.startswith("__") and name not in parameters(kind)
    )


def _may_change(value: object) -> bool:
    if type(value) in _UNCHANGING or isinstance(value, Bars | Universe):
        return False
    return not callable(value) and frozen_owner(value) is None


def _deep_copy(value: Any, memo: dict[int, Any]) -> Any:
    if isinstance(value, _SHARED_KINDS) or frozen_owner(value) is not None:
        return value
    known = dict(memo)
    try:
        return copy.deepcopy(value, memo)
    except (TypeError, RuntimeError, copy.Error):
        memo.clear()  # It now lists copies that were left half made.
        memo.update(known)
    # A lock or an open file cannot be copied, but the list or dictionary that holds one can.
    if type(value) is list:
        return [_deep_copy(item, memo) for item in value]
    if type(value) is dict:
        return {key: _deep_copy(item, memo) for key, item in value.items()}
    return value


def own_copy(strategy: Copied, shared: tuple[str, ...] = ()) -> Copied:
    """A deep copy, with its own copy of each default too. It shares only the `shared` attributes."""
    kind: Any = type(strategy)
    if _copies_plainly(kind):
        twin: Copied = object.__new__(kind)
        # Python 3.11 reads attributes faster from a dictionary that is the object's own.
        twin.__dict__ = {**vars(strategy)}
    else:
        twin = copy.copy(strategy)
    state, memo = vars(twin), {id(strategy): twin}
    for name in _changeable_defaults(kind):
        state.setdefault(name, getattr(kind, name))
    for name, value in state.items():
        if type(value) not in _UNCHANGING and name not in shared:
            state[name] = _deep_copy(value, memo)
    return twin


def isolated(strategy: object, *, resume: bool = False) -> AbstractContextManager[None]:
    """For the length of a run, put copies in place of the containers in the strategy's class.

    Afterwards the class is as it was, and the copies that the run used are the strategy's own.
    A run that goes on bar by bar uses `resume` to have those same copies again.
    """
    containers = class_containers(type(strategy))  # type: ignore[arg-type]
    return _swapped(strategy, containers, resume) if containers else _NOTHING_TO_DO


@contextlib.contextmanager
def _swapped(
    strategy: object, containers: tuple[tuple[type, str], ...], resume: bool
) -> Iterator[None]:
    # The code may reach them by the class's name, so runs of such a class must take turns.
    with contextlib.ExitStack() as locks:
        for owner, _ in containers:
            locks.enter_context(_CLASS_LOCKS.setdefault(owner, threading.RLock()))
        originals = [vars(owner)[name] for owner, name in containers]
        for (owner, name), original in zip(containers, originals, strict=True):
            setattr(owner, name, vars(strategy)[name] if resume else _deep_copy(original, {}))
        try:
            yield
        finally:
            for _, name in containers:
                vars(strategy).setdefault(name, getattr(type(strategy), name))
            for (owner, name), original in zip(containers, originals, strict=True):
                setattr(owner, name, original)
