"""`search` beside CP-SAT on shops that have no published best values.

`python -m benchmarks.jobshop.bench_cp_sat PART [FIRST:LAST:STEP]` runs optima, assemblies or due_dates alone.
"""

import itertools
import statistics
import sys

import numpy as np

from benchmarks.harness import SHARED, report
from benchmarks.jobshop import cp_sat
from benchmarks.jobshop.bench_search import instances, slice_of
from forestep.jobshop import Run, Shop, check_plan, read_shop, schedule
from forestep.jobshop.generate import general_shop
from forestep.jobshop.solve.optimise import search
from tests.jobshop.search.mixed_shops import mixed_shop


def optima(part: str = ":") -> None:
    """Shops whose pins and deadlines cannot all be kept have no optimum, and are passed over."""
    wanted, proven = len(range(100)[slice_of(part)]), 0
    reached = {"in 100,000 iterations": 0, "by default": 0}
    for seed in itertools.count(2_000):
        shop = mixed_shop(seed, closed_changeovers=False)
        # A second worker and linear relaxations only slow these proofs.
        value, done = cp_sat.solve(shop, 30, num_workers=1, linearization_level=0)
        if not done:
            continue
        for budget, plan in zip(
            reached, (search(shop, Run(), 100_000), schedule(shop)), strict=True
        ):
            assert plan.bound <= value + 1e-6
            kept = not check_plan(plan) and (plan.completion <= shop.deadline).all()
            reached[budget] += (found := kept and plan.value == value)
            if not found:
                print(f"    {shop.name}: {plan.value:g} {budget}, optimum {value:g}", flush=True)
        if (proven := proven + 1) == wanted:
            break
    detail = f"of {proven} proven, among {seed - 1_999} drawn"
    for budget, count in reached.items():
        report(
            f"mixed shops: optima reached {budget}", count, "shops", at_least=proven, detail=detail
        )


def assemblies(part: str = ":") -> None:
    if not SHARED.is_dir():
        print("Skipped: the instances in ../shared are absent.")
        return
    pairs = []
    for path, _ in instances("assemblies", part):
        shop = read_shop(path)
        pairs.append((schedule(shop, seconds=1).makespan, cp_sat.solve(shop, 60)[0]))
        print(f"    {path.stem}: search {pairs[-1][0]:g}, CP-SAT {pairs[-1][1]:g}", flush=True)
    ours, theirs = (statistics.mean(values) for values in zip(*pairs, strict=True))
    report(
        f"assemblies, {len(pairs)} instances: mean makespan in 1 s",
        ours,
        "",
        at_most=theirs,
        detail="against CP-SAT in 60 s",
    )


def manned_shop(seed: int, operations: int) -> Shop:
    """Due times, changeovers and shifts, and one of two workers on a third of the operations."""
    machines = round(operations**0.5 / 2)
    shop = general_shop(
        seed,
        orders=operations // 6,
        machines=machines,
        utilisation=0.6,
        initial=machines,
        due_factor=2.5,
        weights=4,
        families=4,
        shifts=True,
    )
    random, workers = np.random.default_rng(seed), machines // 2
    manned = random.random(shop.operations) < 1 / 3
    counts = np.diff(shop.first_option)
    copies = (1 + manned).repeat(counts)
    first_worker = np.where(manned, random.integers(workers, size=shop.operations), -1).repeat(
        counts
    )
    worker = first_worker.repeat(copies)
    second = np.cumsum(copies)[copies == 2] - 1
    worker[second] = (worker[second] + 1) % workers
    return shop.replace(
        first_option=np.append(0, np.cumsum(counts * (1 + manned))),
        option_machine=shop.option_machine.repeat(copies),
        option_duration=shop.option_duration.repeat(copies),
        option_setup=0.0,
        option_worker=worker,
        worker_ready=np.zeros(workers),
        worker_names=None,
    )


def due_dates(part: str = ":") -> None:
    cases = [(seed, operations) for operations in (300, 3_000) for seed in range(100, 105)]
    wins = 0
    for seed, operations in (chosen := cases[slice_of(part)]):
        shop = manned_shop(seed, operations)
        first, ours = schedule(shop, seconds=0), schedule(shop, seconds=1)
        theirs = min(first.value, cp_sat.solve(shop, 60, first, hint=True)[0])
        wins += ours.value < theirs
        print(
            f"    {operations} operations: first plan {first.value:g}, search {ours.value:g}, CP-SAT {theirs:g}",
            flush=True,
        )
    report(
        f"{len(chosen)} manned shops: 1 s has less tardiness than 60 s of CP-SAT",
        wins,
        "shops",
        at_least=0.9 * len(chosen),
    )


if __name__ == "__main__":
    parts = {part.__name__: part for part in (optima, assemblies, due_dates)}
    for name in sys.argv[1:2] or parts:
        parts[name](*sys.argv[2:])
