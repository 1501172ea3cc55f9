"""Brings what `setup` stored up to date with a new bar, and keeps what the callbacks stored.

A backtest runs `setup` once, on all bars. Bar by bar it must run again whenever there are more, but
a counter that `setup` sets to 0 must not be reset. So two runs of `setup` are compared: whatever
differs rests on the bars, and only that is handed to the running strategy.
"""

import functools
import types
from typing import Any

import numpy as np

from forestep.errors import ForestepError
from forestep.trading.data.bars import Bars
from forestep.trading.data.universe import Universe
from forestep.trading.strategy.base import Strategy, Track
from forestep.trading.sweeps.fingerprint import fingerprint

Snapshot = Any
"""A container's is a dict of its members' snapshots. Any other value's is a digest."""

_SCALARS = (type(None), bool, int, float, str, bytes, np.generic)
_READ_ONLY = (Bars, Universe, types.FunctionType, types.MethodType, functools.partial)
_TABLE_LIBRARIES = ("numpy", "pandas", "polars")


def _members(value: Any) -> dict[Any, Any] | None:
    """The parts of a container or of a plain object, which are brought up to date one by one."""
    if isinstance(value, dict):
        return value
    if isinstance(value, list | tuple):
        # A long list of numbers is one series.
        flat = len(value) > 64 and isinstance(value[0], _SCALARS)
        return None if flat else dict(enumerate(value))
    whole = isinstance(value, (type, types.ModuleType, *_READ_ONLY))
    if whole or type(value).__module__.partition(".")[0] in _TABLE_LIBRARIES:
        return None
    return getattr(value, "__dict__", None) or None


def snapshot(value: Any, parents: tuple[int, ...] = ()) -> Snapshot:
    """What is needed to tell later whether, and where, a value is different."""
    if isinstance(value, _SCALARS):
        return repr(value)
    if id(value) in parents or isinstance(value, Strategy | Track):
        return type(value).__name__
    if isinstance(value, Bars | Universe):
        return f"{len(value.time)} bars"
    if (members := _members(value)) is None:
        return fingerprint(value)
    parents = (*parents, id(value))
    # A cached property is worked out afresh, so it is not state.
    return {
        key: snapshot(member, parents)
        for key, member in members.items()
        if not _is_cached(value, key)
    }


def _is_cached(owner: object, key: object) -> bool:
    return type(key) is str and type(getattr(type(owner), key, None)) is functools.cached_property


def updated(kept: Any, before: Snapshot, new: Any, after: Snapshot, name: str) -> Any:
    """`kept`, which `setup` once left as `before`, now that `setup` gives `new`, which is `after`."""
    if before == after:
        return kept
    if isinstance(new, _READ_ONLY):
        return new
    if type(kept) is not type(new) or isinstance(kept, _SCALARS):
        return new if snapshot(kept) == before else kept
    # From here on the callbacks may have changed a part of it too, or hold a reference to it.
    members = _members(kept)
    if members is not None and isinstance(before, dict) and isinstance(after, dict):
        if not isinstance(kept, list | tuple):
            update_members(members, before, _members(new) or {}, after, f"{name}.")
            for key in [key for key in members if _is_cached(kept, key)]:
                del members[key]
            return kept
        if len(kept) == len(before) == len(after):
            parts = [updated(kept[n], before[n], new[n], after[n], name) for n in before]
            return kept._make(parts) if hasattr(kept, "_make") else type(kept)(parts)
    if snapshot(kept) == before:
        return new
    if isinstance(kept, np.ndarray) and kept.shape[1:] == new.shape[1:]:
        return np.concatenate([kept, new[len(kept) :]])  # A place for each bar, filled as it runs.
    if isinstance(kept, list) and len(new) > len(kept):
        return kept + new[len(kept) :]
    raise ForestepError(
        f"self.{name} differs each time that setup runs, and on_bar or on_fill changes it too, so "
        "it cannot be carried from bar to bar. Keep the two in separate attributes, and seed any "
        "random generator."
    )


def update_members(
    kept: dict[Any, Any], before: Snapshot, new: dict[Any, Any], after: Snapshot, prefix: str = ""
) -> None:
    """Apply `updated` to each entry of a dict, such as a strategy's attributes, in place."""
    for key in before.keys() - after.keys():
        kept.pop(key, None)
    for key, now in after.items():
        if key not in before:
            kept[key] = new[key]
        elif key in kept:
            kept[key] = updated(kept[key], before[key], new[key], now, f"{prefix}{key}")
