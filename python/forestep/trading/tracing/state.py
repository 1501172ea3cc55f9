"""What a run of the array code left in the attributes of its strategy."""

import collections
import datetime
import enum
import math
import numbers
from pathlib import PurePath
from typing import Any

import numpy as np

from forestep.trading.strategy.base import Track

_VALUES = (float, int, str, type(None), Track, np.generic, PurePath, enum.Enum)
_MOMENTS = (datetime.date, datetime.time, datetime.timedelta)


def is_inert(value: Any) -> bool:
    """Whether it is made of plain values and tracks alone, so that no stand-in can hide in it."""
    if isinstance(value, dict):
        return all(map(is_inert, value.values()))
    if isinstance(value, list | tuple | set | frozenset | collections.deque):
        return all(map(is_inert, value))
    if type(value) is np.ndarray:
        return not value.dtype.hasobject
    return isinstance(value, (*_VALUES, *_MOMENTS))


def same_state(ours: Any, theirs: Any) -> bool:
    """Whether two runs left the same attributes, apart from their tracks."""
    if type(ours) is not type(theirs):
        return False
    if ours is theirs or isinstance(ours, Track):
        return True
    if isinstance(ours, dict):
        return ours.keys() == theirs.keys() and all(same_state(ours[k], theirs[k]) for k in ours)
    if isinstance(ours, list | tuple):
        return len(ours) == len(theirs) and all(map(same_state, ours, theirs))
    if isinstance(ours, float) and math.isnan(ours):
        return math.isnan(theirs)
    try:
        return len(ours) == len(theirs) and bool(np.all(ours == theirs))
    except Exception:  # No length, or no comparison that gives an answer.
        return isinstance(ours, numbers.Number | np.generic) and bool(ours == theirs)
