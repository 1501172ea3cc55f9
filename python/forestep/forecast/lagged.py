"""Sums of products over sliding windows, without cutting the windows."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from forestep.forecast.clock import Floats, Rows

# Both keep the work in the processor's cache.
_ROWS_AT_ONCE, _EDGES_AT_ONCE = 8_192, 512


class Lags(NamedTuple):
    """At row t, the `count` values of a finite `column` from t + `first` on."""

    column: Floats
    first: int
    count: int


def lagged_products(parts: Sequence[Lags], rows: Rows) -> Floats:
    """Z'Z, where Z has a row for each of `rows` that holds the parts side by side.

    Moving both factors one lag on changes a sum only where a run of rows begins or ends. So only
    each part's first lag is multiplied out, and a row costs the width of Z, not its square.
    """
    start = int(rows.min())
    weights = np.bincount(rows - start).astype(float)
    columns = [
        column[start + first :][: len(weights) + count - 1] for column, first, count in parts
    ]
    heads = np.cumsum([0, *(part.count for part in parts)]).tolist()
    width = heads.pop()

    sums = np.zeros((width, width))
    jumps = -np.diff(weights, prepend=0, append=0)
    edges = np.flatnonzero(jumps)
    earlier = [
        sliding_window_view(column, part.count - 1)
        for column, part in zip(columns, parts, strict=True)
    ]
    for at in range(0, len(edges), _EDGES_AT_ONCE):
        some = edges[at : at + _EDGES_AT_ONCE]
        blank = np.zeros((len(some), 1))
        moved = np.hstack([block for lags in earlier for block in (blank, lags[some])])
        sums += (moved.T * jumps[some]) @ moved

    for at in range(0, len(weights), _ROWS_AT_ONCE):
        counted = weights[at : at + _ROWS_AT_ONCE]
        pieces = [
            column[at : at + len(counted) + part.count - 1]
            for column, part in zip(columns, parts, strict=True)
        ]
        for head, piece in zip(heads, pieces, strict=True):
            factor = counted * piece[: len(counted)]
            sums[head] += np.concatenate([np.correlate(other, factor) for other in pieces])
    sums[:, heads] = sums[heads].T

    follows = np.ones(width)
    follows[heads] = 0
    for place in np.flatnonzero(follows).tolist():
        sums[place, 1:] += sums[place - 1, :-1] * follows[1:]
    return sums
