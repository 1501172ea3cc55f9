"""Technical indicators, with TA-Lib's arguments, defaults and outputs, in lower case."""

from collections.abc import Callable
from typing import Any

import numpy as np

from forestep.indicators.cache import IndicatorCache

__all__ = ["IndicatorCache", "crossover", "crossunder"]


def crossover(first: Any, second: Any) -> Any:
    """True on the bars where `first` comes above `second`."""
    gap = np.asarray(first, dtype=float) - np.asarray(second, dtype=float)
    return np.concatenate([[False], (gap[1:] > 0) & (gap[:-1] <= 0)])[: len(gap)]


def crossunder(first: Any, second: Any) -> Any:
    """True on the bars where `first` comes below `second`."""
    return crossover(second, first)


def __getattr__(name: str) -> Callable[..., Any]:
    if name.startswith("_"):
        raise AttributeError(name)
    from forestep.indicators.lookup import find

    return find(name.removeprefix("rolling_"), __all__)
