"""Compares the symbols with each other, at each time step: ranks, z-scores and the best few.

Each function takes a matrix with a row for each step and a column for each symbol, as
`Universe.matrix` gives, and these keywords:

`groups`
    A label for each symbol, or a matrix such as `bars.matrix("sector")`. Each group is then judged
    on its own, and a symbol that has no group is left out.
`where`
    Which symbols take part, as a matrix of true and false. `bars.matrix("member")` will do.
`at`
    The only steps to work out, such as `bars.schedule("month_end")`. That saves time.

A symbol that is left out, or whose value is NaN or infinite, gets NaN and is never among the best.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from forestep.errors import ForestepError
from forestep.indicators.causality import causal
from forestep.indicators.inputs import Floats, as_floats, as_period

Groups = NDArray[np.intp] | None
Flags = NDArray[np.bool_]
_BLOCK = 1 << 17  # The cells that are worked on at once, so that they stay in the cache.


def _group_codes(groups: ArrayLike) -> Floats:
    given = np.asarray(groups)
    if given.dtype.kind in "fiub":
        return given.astype(float, copy=False)
    codes: dict[Any, int] = {}
    cells = (
        codes.setdefault(cell, len(codes)) if cell and cell == cell else np.nan
        for cell in given.flat
    )
    return np.fromiter(cells, float, given.size).reshape(given.shape)


def _fitted(name: str, given: NDArray[Any], shape: tuple[int, ...]) -> NDArray[Any]:
    if given.shape not in (shape, shape[1:]):
        raise ForestepError(
            f"{name} must have a value for each of the {shape[1]:,} symbols, or the shape {shape}, "
            f"not {given.shape}."
        )
    return np.broadcast_to(given, shape)


def _by_rows(
    compute: Callable[[Floats, Groups], NDArray[Any]],
    values: ArrayLike,
    groups: ArrayLike | None,
    where: ArrayLike | None,
    at: ArrayLike | None,
    blank: float | bool = np.nan,
) -> NDArray[Any]:
    """Give `compute` some rows at a time, NaN where a symbol is left out, and their groups from 0."""
    matrix = as_floats("values", values)
    if matrix.ndim != 2:
        raise ForestepError(
            'values must be a matrix with a column for each symbol, such as bars.matrix("pe").'
        )
    rows = np.arange(len(matrix))
    if at is not None:
        if np.shape(at) != rows.shape or np.asarray(at).dtype != bool:
            raise ForestepError(f"at must be true or false for each of the {len(rows):,} steps.")
        rows = np.flatnonzero(at)
    codes = None if groups is None else _fitted("groups", _group_codes(groups), matrix.shape)
    allowed = None if where is None else _fitted("where", np.asarray(where), matrix.shape)
    result = np.full(matrix.shape, blank) if blank else np.zeros(matrix.shape, bool)
    step = max(1, _BLOCK // max(1, matrix.shape[1]))
    for first in range(0, len(rows) if matrix.size else 0, step):
        part = rows[first : first + step]
        block, places = np.ascontiguousarray(matrix[part]), None
        counted = np.isfinite(block)
        if allowed is not None:
            counted &= allowed[part] > 0
        if codes is not None:
            own = codes[part]
            counted &= ~np.isnan(own)
            places = np.searchsorted(np.unique(own), own)
        block[~counted] = np.nan
        result[part] = np.where(counted, compute(block, places), blank)
    return result


def _cells(block: Floats, groups: Groups) -> NDArray[np.intp]:
    """A number for each group of each row. What is left out is in a group of its own."""
    own = np.where(np.isnan(block), 0, 1 if groups is None else groups + 1)
    cells: NDArray[np.intp] = own + np.arange(len(block))[:, None] * (own.max() + 1)
    return cells


def _sorted(
    block: Floats, groups: Groups, stable: bool
) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """The flat order by row, group and value, and the `_cells` in that order."""
    cells = _cells(block, groups)
    # Sorting is several times faster without NaN.
    order = np.argsort(np.nan_to_num(block, nan=np.inf), axis=1, stable=stable)
    if groups is not None:
        own = np.take_along_axis(cells, order, axis=1)
        own = (own - own.min(axis=1, keepdims=True)).astype(np.min_scalar_type(groups.max() + 1))
        order = np.take_along_axis(order, np.argsort(own, axis=1, stable=True), axis=1)
    order = (order + np.arange(len(block))[:, None] * block.shape[1]).ravel()
    return order, cells.ravel()[order]


def _runs(changes: Flags) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """For each item, where its run begins and how long that is."""
    first = np.flatnonzero(np.append(True, changes))
    lengths = np.diff(first, append=len(changes) + 1)
    return np.repeat(first, lengths), np.repeat(lengths, lengths)


def _ranks(block: Floats, groups: Groups) -> Floats:
    order, cells = _sorted(block, groups, stable=False)
    values, new_group = block.ravel()[order], cells[1:] != cells[:-1]
    first, size = _runs(new_group)
    tie, tied = _runs(new_group | (values[1:] != values[:-1]))
    ranks = np.empty(block.size)
    ranks[order] = (tie - first + (tied + 1) / 2) / size
    return ranks.reshape(block.shape)


def _sums(cells: NDArray[np.intp], values: Floats | None = None) -> Floats:
    """The sum over each cell's group, or its size."""
    return np.bincount(cells.ravel(), None if values is None else values.ravel())[cells]  # type: ignore[return-value]


def _centred(block: Floats, groups: Groups) -> Floats:
    cells = _cells(block, groups)
    size = _sums(cells)
    centred = block - _sums(cells, block) / size
    # A second pass takes out the first one's rounding, so that equal values give exactly 0.
    return centred - _sums(cells, centred) / size


@np.errstate(invalid="ignore", divide="ignore")
def _standardised(block: Floats, groups: Groups) -> Floats:
    cells, centred = _cells(block, groups), _centred(block, groups)
    deviation = np.sqrt(_sums(cells, centred**2) / (_sums(cells) - 1))
    return np.where(deviation > 0, centred / deviation, 0.0)


def _lowest(block: Floats, groups: Groups, count: int) -> Flags:
    if groups is None:
        place = min(count, block.shape[1]) - 1
        edge = np.partition(np.nan_to_num(block, nan=np.inf), place, axis=1)[:, place, None]
        below, tied = block < edge, block == edge
        left = count - below.sum(axis=1, keepdims=True)
        crowded = (tied.sum(axis=1, keepdims=True) > left).any()
        return below | (tied & (np.cumsum(tied, axis=1) <= left) if crowded else tied)  # type: ignore[no-any-return]
    order, cells = _sorted(block, groups, stable=True)
    chosen = np.empty(block.size, bool)
    chosen[order] = np.arange(block.size) - _runs(cells[1:] != cells[:-1])[0] < count
    return chosen.reshape(block.shape)


@causal
def rank(
    values: ArrayLike,
    groups: ArrayLike | None = None,
    *,
    where: ArrayLike | None = None,
    at: ArrayLike | None = None,
) -> Floats:
    """Each value's place as a share of the symbols: 1/n for the lowest and 1 for the highest.

    Equal values share the average of their places.
    """
    return _by_rows(_ranks, values, groups, where, at)


@causal
def zscore(
    values: ArrayLike,
    groups: ArrayLike | None = None,
    *,
    where: ArrayLike | None = None,
    at: ArrayLike | None = None,
) -> Floats:
    """How many sample standard deviations each value lies above the mean. It is 0 if all are equal."""
    return _by_rows(_standardised, values, groups, where, at)


@causal
def neutralize(
    values: ArrayLike,
    groups: ArrayLike | None = None,
    *,
    where: ArrayLike | None = None,
    at: ArrayLike | None = None,
) -> Floats:
    """Each value less the mean of its group, or of all symbols, so that each group sums to 0."""
    return _by_rows(_centred, values, groups, where, at)


@causal
def top_n(
    values: ArrayLike,
    n: int,
    groups: ArrayLike | None = None,
    *,
    where: ArrayLike | None = None,
    at: ArrayLike | None = None,
) -> Flags:
    """True for the `n` highest values. Among equal ones, the earlier column comes first."""
    count = as_period(n, "n")
    return _by_rows(
        lambda block, own: _lowest(-block, own, count), values, groups, where, at, False
    )


@causal
def bottom_n(
    values: ArrayLike,
    n: int,
    groups: ArrayLike | None = None,
    *,
    where: ArrayLike | None = None,
    at: ArrayLike | None = None,
) -> Flags:
    """True for the `n` lowest values. Among equal ones, the earlier column comes first."""
    count = as_period(n, "n")
    return _by_rows(lambda block, own: _lowest(block, own, count), values, groups, where, at, False)
