"""Which operations must end before which: within an order, and between orders."""

import graphlib
from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np

from forestep.jobshop.model.arrays import Flags, Ints, members, offsets


def chains(order_of: Ints) -> Ints:
    """Rows of (operation, predecessor) where each operation follows the one before it."""
    later = np.flatnonzero(order_of[1:] == order_of[:-1]) + 1
    return np.column_stack([later, later - 1]).astype(np.int32)


def all_arcs(after: Ints, needs: Ints, order_of: Ints) -> Ints:
    """`after`, with each order's first operations following the last ones of the orders it needs."""
    if not len(needs):
        return after
    sides = []
    for side in (0, 1):
        ends = np.setdiff1d(np.arange(len(order_of)), after[:, side])
        sides.append((ends, offsets(np.bincount(order_of[ends], minlength=order_of[-1] + 1))))
    (firsts, by_order), (lasts, by_needed) = sides
    later, row = members(by_order, needs[:, 0])
    earlier, place = members(by_needed, needs[row, 1])
    across = np.column_stack([firsts[later][place], lasts[earlier]])
    return np.concatenate([after, across]).astype(np.int32)


def among(after: Ints, kept: Flags) -> Ints:
    """The arcs between kept operations, renumbered. A path through dropped ones becomes an arc."""
    rows = [after[kept[after].all(1)]]
    if (leaving := kept[after[:, 1]] & ~kept[after[:, 0]]).any():
        behind: dict[int, set[int]] = defaultdict(set)
        touched = after[leaving | ~kept[after[:, 1]]]
        for operation, predecessor in sorted(touched.tolist()):
            behind[operation] |= {predecessor} if kept[predecessor] else behind[predecessor]
        bridges = [(late, early) for late in behind if kept[late] for early in behind[late]]
        rows.append(np.array(bridges, np.int32).reshape(-1, 2))
    arcs = np.unique(np.concatenate(rows), axis=0) if len(rows) > 1 else rows[0]
    return (np.cumsum(kept, dtype=np.int32) - 1)[arcs]


def lists(arcs: Ints, count: int) -> list[list[int]]:
    """For each of `count` items, the second values of the rows that begin with it."""
    found: list[list[int]] = [[] for _ in range(count)]
    for one, other in arcs.tolist():
        found[one].append(other)
    return found


def cycle(arcs: Iterable[Sequence[int]]) -> list[int]:
    """Items that wait for each other in a ring, with the first repeated at the end; or none."""
    sorter: graphlib.TopologicalSorter[int] = graphlib.TopologicalSorter()
    for later, earlier in arcs:
        sorter.add(later, earlier)
    try:
        sorter.prepare()
    except graphlib.CycleError as error:
        return list(reversed(error.args[1]))
    return []
