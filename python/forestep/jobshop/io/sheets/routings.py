"""Routings: the operations of a product or an order, in an order that their predecessors allow."""

import heapq
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import polars as pl

from forestep.jobshop.io.sheets.cells import UNKNOWN, Names, distinct, fold, listed
from forestep.jobshop.io.sheets.rows import Rows
from forestep.jobshop.model import graph
from forestep.jobshop.model.arrays import Indices, Ints, offsets

_DIGITS = re.compile(r"\d{1,30}")
_NUMBER = re.compile(r"\d{1,30}([.,]\d{1,30})?")


@dataclass(frozen=True)
class Routings:
    """Steps count from 0 through all routings."""

    step_of: Indices
    """By row."""
    first_step: Ints
    """By routing, and one past the last."""
    names: list[str]
    after: Ints | None
    """Rows of (step, predecessor), in order; None where every routing is a chain."""


def _ranks(names: Sequence[str]) -> Sequence[Any] | None:
    """What sorts a routing's steps: their numbers, as in 10, 20 or op1, op2. None leaves the rows'."""
    if all(map(_NUMBER.fullmatch, names)):
        numbers = [float(name.replace(",", ".")) for name in names]
        if len(set(numbers)) == len(names):
            return numbers
    if len({_DIGITS.sub("0", name.lower()) for name in names}) == 1:
        return [list(map(int, _DIGITS.findall(name))) for name in names]
    return None


def _labels(rows: Rows) -> pl.Series:
    """The steps' names. Where one column describes them and another numbers them, the numbers."""
    for table in rows.tables:
        numbered = [place for place in table.fits("operation") if table.kind(place) == "number"]
        if numbered and table.kind("operation") != "number":
            table.assign("operation", numbered[0])
    return rows.text("operation", required=True)


def _with_revisits(rows: Rows, routing: Indices) -> tuple[Ints, list[str]]:
    """Each row's name. In a routing of words, one that returns after another step is a new step."""
    label, labels = distinct(_labels(rows))
    order = np.argsort(routing, kind="stable")
    keys = (routing.astype(np.int64) * len(labels) + label)[order]
    runs, counts = np.unique(keys[np.append(True, keys[1:] != keys[:-1])], return_counts=True)
    firsts, has_after = offsets(np.bincount(routing)), rows.filled("after")
    in_words: dict[frozenset[int], bool] = {}
    for suspect in np.unique(runs[counts > 1] // len(labels)).tolist():
        own = order[firsts[suspect] : firsts[suspect + 1]]
        codes = label[own].tolist()
        if (kind := frozenset(codes)) not in in_words:
            in_words[kind] = _ranks([labels[code] for code in kind]) is None
        if not in_words[kind] or has_after[own].any():
            continue
        visits: Counter[int] = Counter()
        for row, code, before in zip(own.tolist(), codes, [-1, *codes], strict=False):
            visits[code] += code != before
            if visits[code] > 1:
                name = f"{labels[code]} ({visits[code]})"
                labels += [name] * (name not in labels)
                label[row] = labels.index(name)
                rows.note(
                    "An operation that returns later in its order is a second visit, as in 'Turn (2)'.",
                    row,
                )
    return label, labels


def _by_rank(rows: Rows, routing: Indices) -> Routings:
    label, labels = _with_revisits(rows, routing)
    _, firsts, pair = np.unique(routing.astype(np.int64) * len(labels) + label, True, True)
    by_row = np.lexsort((firsts, routing[firsts]))
    bounds = offsets(np.bincount(routing[firsts]))
    codes, steps, known = label[firsts[by_row]].tolist(), [], {}
    for start, end in pairwise(bounds.tolist()):
        chain = tuple(codes[start:end])
        if chain not in known:
            ranks = _ranks([labels[code] for code in chain]) or range(end - start)
            known[chain] = sorted(range(end - start), key=ranks.__getitem__)
        steps += [start + step for step in known[chain]]
    number = np.empty(len(firsts), np.int32)
    number[by_row[steps]] = np.arange(len(firsts))
    return Routings(number[pair], bounds, [labels[codes[step]] for step in steps], None)


def _predecessors(rows: Rows, row: int, cell: str, names: Names, running: bool) -> list[int]:
    if names.place(cell) >= 0:
        return [names.place(cell)]
    found = []
    for name in listed(cell.replace(",", ";")):
        if (place := names.place(name)) != UNKNOWN:
            found.append(place)
        elif running and fold(name) not in ("start", "none", "-"):
            rows.note("A predecessor that its order no longer has counts as done.", row)
        elif fold(name) not in ("start", "none", "-"):
            raise rows.unknown(row, "predecessor", name, [*names.names, "start"])
    return found


def _in_order(before: Sequence[Sequence[int]]) -> list[int]:
    """The steps, each after its predecessors and otherwise as they stand. A cycle leaves some out."""
    waiting = [len(own) for own in before]
    later: list[list[int]] = [[] for _ in before]
    for step, own in enumerate(before):
        for predecessor in own:
            later[predecessor].append(step)
    free, order = [step for step, count in enumerate(waiting) if not count], []
    while free:
        order.append(heapq.heappop(free))
        for step in later[order[-1]]:
            waiting[step] -= 1
            if not waiting[step]:
                heapq.heappush(free, step)
    return order


def read_routings(rows: Rows, routing: Indices, running: bool) -> Routings:
    """The steps of the routings that the rows belong to. In a `running` shop, done ones may be gone."""
    ranked = _by_rank(rows, routing)
    if not rows.filled("after").any():
        return ranked
    cell_of, cells = rows.one_name("after", ranked.step_of, "operation")
    row_of = np.empty(len(ranked.names), int)
    row_of[ranked.step_of] = np.arange(len(rows))
    order, arcs = [], []
    for start, end in pairwise(ranked.first_step.tolist()):
        names = Names(ranked.names[start:end])
        before = [
            sorted(set(_predecessors(rows, row_of[start + step], cells[code], names, running)))
            if code >= 0
            else [step - 1] * (step > 0)
            for step, code in enumerate(cell_of[start:end].tolist())
        ]
        own = [
            (start + step, start + other) for step, others in enumerate(before) for other in others
        ]
        if len(steps := _in_order(before)) < end - start:
            ring = graph.cycle(own)
            text = " is after ".join(ranked.names[step] for step in ring)
            raise rows.error(row_of[ring[0]], f"the operations form a cycle: {text}")
        order += [start + step for step in steps]
        arcs += own
    number = np.argsort(order).astype(np.int32)
    after = np.unique(number[np.array(arcs, int).reshape(-1, 2)], axis=0)
    return Routings(
        number[ranked.step_of], ranked.first_step, [ranked.names[s] for s in order], after
    )
