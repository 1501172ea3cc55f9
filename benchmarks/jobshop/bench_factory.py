"""A planner's work: a factory of 10,000 operations through each command, and rush orders into a week.

`python -m benchmarks.jobshop.bench_factory PART...` runs large, growth, crowded or rush alone.
"""

import itertools
import sys
import tempfile
import time
from collections.abc import Callable
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.harness import SHARED, best_seconds, peak_megabytes, report
from forestep import jobshop, registry
from forestep.jobshop import Explainer, Plan, Replan, ShopBuilder, reschedule, schedule
from forestep.jobshop.factories import random_factory
from forestep.report import write_report


def command(*tokens: object) -> tuple[float, float]:
    """The seconds and the peak megabytes of a whole process that runs a command."""
    code = (
        "import contextlib, io; from forestep.cli.main import main\n"
        "with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):\n"
        f"    assert main({list(map(str, tokens))!r}) == 0"
    )
    began = time.perf_counter()
    memory = peak_megabytes(code)
    return time.perf_counter() - began, memory


def large() -> None:
    with tempfile.TemporaryDirectory() as folder:
        shop, plan, out = (Path(folder, name) for name in ("shop.xlsx", "plan.xlsx", "out"))
        factory = random_factory(7, orders=2_080, machines=100, load=0.7)
        factory.write(shop)
        size = factory.build().size_text()
        seconds, memory = command("schedule", shop, "--out", plan)
        report("schedule, from workbook to workbook", seconds, "s", at_most=5, detail=size)
        report("  its peak memory", memory, "MB", at_most=500)
        now = ("--plan", plan, "--now", "2027-03-10 10:00")
        down = ("--down", "Machine 1=2027-03-10 09:00..2027-03-12 09:00")
        for label, tokens in {
            "schedule to CSV, with the Gantt page": (
                "schedule",
                shop,
                "--out",
                f"{out}.csv",
                "--report",
                f"{out}.html",
            ),
            "reschedule after a breakdown, to CSV": (
                "reschedule",
                shop,
                *now,
                *down,
                "--out",
                f"{out}.csv",
            ),
            "promise": ("promise", shop, *now, "--product", "Part 1", "--quantity", 30),
            "why-late": ("why-late", shop, "--plan", plan),
            "bottlenecks": ("bottlenecks", shop, "--plan", plan),
            "diff-plans": ("diff-plans", shop, plan, f"{out}.csv"),
        }.items():
            seconds, memory = command(*tokens)
            report(label, seconds, "s", detail=f"{memory:.0f} MB")


def feedback(plan: Plan, now: float) -> pl.DataFrame:
    """Every other operation that has ended by `now`, begun a little late."""
    rows = jobshop.plan_frame(plan).filter(plan.end <= now).gather_every(2)
    return rows.with_columns(pl.col("start") + (pl.col("end") - pl.col("start")) / 10)


def call_seconds(orders: int, machines: int, folder: Path) -> dict[str, float]:
    """The time of each Python call on a factory, with no time given to the search."""
    factory, book = random_factory(7, orders=orders, machines=machines, load=0.9), folder / "s.xlsx"
    factory.write(book)
    shop = factory.build()
    plan = schedule(shop, seconds=0)
    now = float(np.median(plan.start))
    reported = jobshop.read_shop(book, progress=feedback(plan, now))
    enquiry = factory.copy().add_order("Enquiry", "Part 1", 30).build()
    replan = reschedule(reported, plan, now, seconds=0).plan
    jobs = {
        "read the workbook": lambda: jobshop.read_shop(book),
        "first plan": lambda: schedule(shop, seconds=0),
        "dqn": lambda: schedule(shop, "dqn"),
        "check": lambda: jobshop.check_plan(plan),
        "replan from feedback": lambda: reschedule(reported, plan, now, seconds=0),
        "promise": lambda: jobshop.promise(enquiry, plan, now, seconds=0),
        "why late": lambda: jobshop.why_late(plan, shop.order_names[-1]),
        "bottlenecks": lambda: jobshop.bottlenecks(plan),
        "differences": lambda: jobshop.plan_differences(plan, replan),
        "write CSV": lambda: jobshop.write_plan(plan, folder / "plan.csv"),
        "read CSV": lambda: jobshop.read_plan(folder / "plan.csv", shop),
        "write the workbook": lambda: jobshop.write_plan(plan, folder / "plan.xlsx"),
        "write the page": lambda: write_report(plan, folder / "plan.html"),
    }
    return dict(zip(jobs, best_seconds(*jobs.values(), rounds=3), strict=True))


def growth() -> None:
    with tempfile.TemporaryDirectory() as folder:
        small, big = (call_seconds(orders, 30, Path(folder)) for orders in (208, 2_080))
    for name in big:
        detail = f"{1e3 * small[name]:.1f} and {1e3 * big[name]:.1f} ms"
        report(f"{name}, at ten times the size", big[name] / small[name], at_most=15, detail=detail)


def crowded_jobs(orders: int) -> dict[str, Callable[[], object]]:
    """The calls that feel long queues, on a factory of 12 fully loaded machines."""
    factory = random_factory(7, orders=orders, machines=12, load=1.0)
    shop = factory.build()
    plan = schedule(shop, seconds=0)
    now = float(np.median(plan.start))
    for row in feedback(plan, now).iter_rows():
        factory.add_progress(*row[:5])
    replan = reschedule(factory.build(), plan, now, seconds=0).plan
    genetic = registry.create("scheduler", "ga", generations=3, population=10)

    def explain_all() -> int:
        explainer = Explainer(plan)
        return sum(len(explainer.explain(order).delays) for order in plan.late_orders.tolist())

    print(f"    {shop.size_text()}: {len(plan.late_orders):,} late, {explain_all():,} delays")
    return {
        "differences": lambda: jobshop.plan_differences(plan, replan),
        "explain every late order": explain_all,
        "ga": lambda: schedule(shop, genetic, workers=1),
        "dqn": lambda: schedule(shop, "dqn"),
    }


def crowded() -> None:
    for orders in (400, 1_000):
        small, big = crowded_jobs(orders), crowded_jobs(10 * orders)
        for name in big:
            short, long = best_seconds(small[name], big[name], rounds=3)
            detail = f"{1e3 * short:.1f} and {1e3 * long:.1f} ms"
            report(f"{name}, ten times {orders:,} orders", long / short, at_most=15, detail=detail)


def other_neighbours(result: Replan) -> float:
    """A stricter count: the share with another machine, or another old operation before it."""
    waiting, found = np.flatnonzero(result.waiting), []
    for plan in (result.before, result.plan):
        queue = waiting[np.lexsort((plan.start[waiting], plan.machine[waiting]))]
        machine = plan.machine[queue]
        shared = np.append(False, machine[1:] == machine[:-1]) & ~plan.shop.outside[machine]
        found.append(set(zip(queue, machine, np.where(shared, np.roll(queue, 1), -1), strict=True)))
    return len(found[0] - found[1]) / len(waiting)


def rush() -> None:
    """Three steps (saw, mill, inspect), due in 12 hours, arrive on each of three days in three sizes."""
    week = ShopBuilder(SHARED / "factories/week")
    plan, rows = schedule(week.build()), []
    for day, quantity in itertools.product((22, 23, 24), (20, 60, 120)):
        now = datetime(2027, 3, day, 9)
        order = week.copy().add_order(
            "Rush", "P6", quantity, release=now, due=now + timedelta(hours=12), rush=True
        )
        shop = order.build()
        calm, free = (
            reschedule(shop, plan, now),
            reschedule(shop, plan, now, change_cost=0, seconds=1),
        )
        afresh = reschedule(shop, free.plan, now, change_cost=0, seconds=1, seed=1)
        excess = calm.plan.tardiness / min(free.plan.tardiness, afresh.plan.tardiness) - 1
        rows.append((len(calm.moved) / calm.waiting.sum(), other_neighbours(calm), excess))
    moved, strict, excess = 100 * np.array(rows).T
    report(
        "rush order: waiting operations moved, worst of 9",
        moved.max(),
        "%",
        at_most=15,
        detail=f"mean {moved.mean():.1f}",
    )
    report(
        "  with another machine or forerunner",
        strict.max(),
        "%",
        at_most=15,
        detail=f"mean {strict.mean():.1f}",
    )
    report(
        "  tardiness over a free replan's",
        excess.max(),
        "%",
        at_most=3,
        detail=f"mean {excess.mean():.2f}",
    )


if __name__ == "__main__":
    parts = {part.__name__: part for part in (large, growth, crowded, rush)}
    for name in sys.argv[1:] or parts:
        if name != "rush" or SHARED.is_dir():
            parts[name]()
