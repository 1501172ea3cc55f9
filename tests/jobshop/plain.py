"""Slow and obvious references for the decoder and the search."""

import itertools
from bisect import insort

import numpy as np


def random_genes(shop, rows, seed=0):
    """Rows of a random sequence, and rows of a random eligible machine for each operation."""
    random = np.random.default_rng(seed)
    sequences = random.permuted(np.tile(shop.order_of, (rows, 1)), axis=1)
    options = random.integers(
        shop.first_option[:-1], shop.first_option[1:], (rows, shop.operations)
    )
    return sequences, shop.option_machine[options]


def plain_decode(first_operation, options, machines, sequence, machine_of):
    """Each operation's end, by gap filling in a shop without releases, changeovers or closures."""
    upcoming, arrival = list(first_operation), [0.0] * len(first_operation)
    booked, ends = [[] for _ in range(machines)], [0.0] * len(options)
    for order in sequence:
        operation = upcoming[order]
        upcoming[order] += 1
        machine = machine_of[operation]
        duration, start = options[operation][machine], arrival[order]
        for begin, end in booked[machine]:
            if start + duration <= begin:
                break
            if end > start:
                start = end
        insort(booked[machine], (start, start + duration))
        arrival[order] = ends[operation] = start + duration
    return ends


def best_value(shop):
    """The optimum of a tiny shop of whole times: every sequence and machine, a tick at a time."""
    closed = {
        (machine, tick)
        for machine, start, end in shop.closed.astype(int).tolist()
        for tick in range(start, end)
    }

    def after(machine, time, work):
        while work:
            work -= (machine, time) not in closed
            time += 1
        return time

    options = [shop.options(operation) for operation in range(shop.operations)]
    sequences = set(itertools.permutations(shop.order_of.tolist()))
    family, tables = shop.family.tolist(), shop.changeovers.tolist()
    best = np.inf
    for sequence, machines in itertools.product(sequences, itertools.product(*options)):
        upcoming, ends, free, last = shop.first_operation.tolist(), shop.release.tolist(), {}, {}
        for order in sequence:
            operation = upcoming[order]
            upcoming[order] += 1
            machine = machines[operation]
            changeover = (
                tables[0][last[machine]][family[operation]] if tables and machine in last else 0
            )
            start = max(ends[order], after(machine, free.get(machine, 0), changeover))
            ends[order] = free[machine] = after(machine, start, options[operation][machine])
            last[machine] = family[operation]
        late = np.maximum(np.array(ends) - shop.due, 0) @ shop.weight
        best = min(best, max(ends) if shop.objective == "makespan" else late)
    return best
