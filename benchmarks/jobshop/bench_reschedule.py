"""A rush order into a running plan of 500 operations: 0.2 s of `reschedule` against 10 s of CP-SAT.

`python -m benchmarks.jobshop.bench_reschedule CASE...` runs some cases alone.
"""

import sys
import time

import numpy as np

from benchmarks.harness import report
from benchmarks.jobshop import cp_sat
from forestep.jobshop import Plan, Run, Shop, reschedule
from forestep.jobshop.generate import general_shop
from forestep.jobshop.solve.optimise import search

ARRIVING = {"utilisation": 0.95, "initial": 12, "due_factor": 1.8, "weights": 3}
CASES = {
    "makespan": {"machines": 10},
    "makespan-wide": {"machines": 20, "flexibility": 5, "spread": 1.0, "longest": 99},
    "tardiness": {"machines": 12, "due_factor": 3.0, "weights": 3},
    "tardiness-arriving": {"machines": 10, **ARRIVING},
    "tardiness-light": {"machines": 15, **ARRIVING, "utilisation": 0.7},
    "tardiness-changeovers": {"machines": 12, **ARRIVING, "utilisation": 0.8, "families": 4},
}


def with_rush_order(seed: int, settings: dict) -> tuple[Shop, Plan, int]:
    """A shop of 51 orders, a good plan of the first 50, and the time at which the last one comes."""
    shop = general_shop(seed, orders=51, operations=10, **settings)
    last = np.arange(shop.orders) == shop.orders - 1
    plan = search(shop.select(~last[shop.order_of]), Run(), iterations=50_000)
    now = int(plan.makespan / 4)
    work = sum(min(shop.options(op).values()) for op in np.flatnonzero(last[shop.order_of]))
    due = np.where(last & shop.has_due_times, now + round(1.1 * work), shop.due)
    return (
        shop.replace(
            release=np.where(last, now, shop.release),
            due=due,
            weight=np.where(last, 10, shop.weight),
            rush=last,
        ),
        plan,
        now,
    )


def run(name: str) -> None:
    shop, plan, now = with_rush_order(100 + list(CASES).index(name), CASES[name])
    began = time.perf_counter()
    ours = reschedule(shop, plan, now, seconds=0.2)
    spent = time.perf_counter() - began
    started = np.flatnonzero(plan.start < now)
    assert (ours.plan.start[started] == plan.start[started]).all()
    assert (ours.plan.machine[started] == plan.machine[started]).all()
    greedy = reschedule(shop, plan, now, seconds=0).plan
    cold, warm = (cp_sat.solve(shop, 10, greedy, now, hint)[0] for hint in (False, True))
    detail = f"{ours.plan.value:g} in {spent:.2f} s, {len(ours.moved)} of {500 - len(started)} moved; CP-SAT {cold:g}, or {warm:g} from our first plan"
    report(
        f"{name}: reschedule over CP-SAT's better run",
        (ours.plan.value + 1e-9) / (min(cold, warm) + 1e-9),
        at_most=1,
        detail=detail,
    )


if __name__ == "__main__":
    for case in sys.argv[1:] or CASES:
        run(case)
