"""Compares what two runs of a strategy left in its attributes."""

import math
import numbers
from typing import Any

import numpy as np

from forestep.trading.strategy.base import Track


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
