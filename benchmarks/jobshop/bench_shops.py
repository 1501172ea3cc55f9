"""Scheduling from the smallest shops to the largest: the decoder, and 10,000 operations.

`python -m benchmarks.jobshop.bench_shops PART...` runs decoder, large, shapes or command alone.
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.harness import best_seconds, peak_megabytes, report
from forestep import jobshop
from forestep.jobshop import Shop, decode_values, schedule, write_shop
from forestep.jobshop.generate import general_shop, loaded_shop
from tests.jobshop.plain import plain_decode, random_genes

LARGE = {"orders": 1_000, "operations": 10, "machines": 50}
EVERYTHING = {
    "families": 6,
    "shifts": True,
    "breakdowns": 20,
    "fractional": True,
    "rush": 0.1,
    "weights": 3,
}


def decoder() -> None:
    for orders, operations, machines in ((10, 6, 6), (20, 12, 15), (100, 10, 20), (1_000, 10, 50)):
        shop = general_shop(orders=orders, operations=operations, machines=machines)
        rows, few = 480_000 // shop.operations, max(1, 20_000 // shop.operations)
        sequences, chosen = random_genes(shop, rows)
        lists = list(zip(sequences[:few].tolist(), chosen[:few].tolist(), strict=True))
        options = [shop.options(operation) for operation in range(shop.operations)]
        first = shop.first_operation.tolist()

        def plain(lists=lists, first=first, options=options, machines=machines) -> list[float]:
            return [max(plain_decode(first, options, machines, *genes)) for genes in lists]

        assert plain() == decode_values(shop, sequences[:few], chosen[:few]).tolist()
        batch = (shop, sequences, chosen)
        python, one, every = best_seconds(
            plain,
            lambda batch=batch: decode_values(*batch, 1),
            lambda batch=batch: decode_values(*batch),
        )
        python, one, every = (
            1e9 * spent / count / shop.operations
            for spent, count in ((python, few), (one, rows), (every, rows))
        )
        detail = f"Python {python:.0f}, one thread {one:.1f} and all {every:.1f} ({python / every:.0f}x) ns an operation"
        report(
            f"decoder, {shop.operations:,} operations, one thread over plain Python",
            python / one,
            at_least=50,
            detail=detail,
        )


def large() -> None:
    shops = {
        "makespan": general_shop(21, **LARGE),
        "makespan, changeovers": general_shop(22, **LARGE, families=5),
        "tardiness, arriving": loaded_shop(23, orders=2_000, machines=30),
        "tardiness, changeovers, shifts": general_shop(
            24, **LARGE, **EVERYTHING, utilisation=0.55, due_factor=3
        ),
        "makespan, ten times the size": general_shop(25, **LARGE | {"orders": 10_000}),
    }
    for name, shop in shops.items():
        rule = min(schedule(shop, rule).value for rule in ("mwkr", "atc", "edd", "spt", "fifo"))
        limit = 1 if shop.operations < 20_000 else 5
        began = time.perf_counter()
        plan = schedule(shop, seconds=limit)
        detail = f"{plan.value:.0f}; best rule {rule:.0f}, lower bound {plan.bound:.0f}"
        report(
            f"{shop.operations:,} operations, {name}",
            time.perf_counter() - began,
            "s",
            at_most=limit,
            detail=detail,
        )


def odd_shops(size: int) -> dict[str, Shop]:
    late = {"families": 3, "due_factor": 2, "weights": 3}
    return {
        "4 long orders": general_shop(1, orders=4, operations=size // 4, **late),
        "a machine per 10 operations": general_shop(
            2, orders=size // 5, operations=5, machines=size // 10, **late
        ),
        "3 closed periods an operation": general_shop(
            3, orders=size // 5, operations=5, machines=size // 300, breakdowns=3 * size, **late
        ),
        "many families": general_shop(
            4, orders=size // 5, operations=5, families=int((20 * size) ** 0.5)
        ),
    }


def path_seconds(shop: Shop, folder: Path) -> dict[str, float]:
    """The time of each path that has no time limit to fill."""
    plan, files = schedule(shop, "atc"), {}
    jobs = {
        "write shop": lambda: files.update(write_shop(shop, folder / "shop.csv")),
        "read shop": lambda: jobshop.read_shop(
            files["orders"], changeovers=files["changeovers"], closed=files.get("closed")
        ),
        "check": lambda: jobshop.check_plan(plan),
        "write plan": lambda: jobshop.write_plan(plan, folder / "plan.csv"),
        "read plan": lambda: jobshop.read_plan(folder / "plan.csv", shop),
        "first plan": lambda: schedule(shop, seconds=0),
        "first replan": lambda: jobshop.reschedule(shop, plan, plan.makespan / 4, seconds=0),
        "dqn": lambda: schedule(shop, "dqn"),
        "why late": lambda: jobshop.why_late(plan, shop.order_names[0]),
    }
    return dict(zip(jobs, best_seconds(*jobs.values(), rounds=1), strict=True))


def shapes() -> None:
    with tempfile.TemporaryDirectory() as folder:
        for (name, small), big in zip(
            odd_shops(3_000).items(), odd_shops(30_000).values(), strict=True
        ):
            short, long = (path_seconds(shop, Path(folder)) for shop in (small, big))
            worst = max(long, key=lambda path: long[path] / short[path])
            detail = ", ".join(f"{path} {1e3 * spent:.0f}" for path, spent in long.items())
            report(
                f"{name}: worst growth at 10x, {worst}",
                long[worst] / short[worst],
                detail=f"ms at 30,000 operations: {detail}",
            )


def command() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        files = write_shop(
            general_shop(24, **LARGE, **EVERYTHING, utilisation=0.55, due_factor=3),
            folder / "large.csv",
        )
        big = [
            "schedule",
            str(files["orders"]),
            "--changeovers",
            str(files["changeovers"]),
            "--closed",
            str(files["closed"]),
        ]
        big += ["--out", str(folder / "plan.csv"), "--json"]
        memory = peak_megabytes(f"from forestep.cli.main import main; assert main({big!r}) == 0")
        report(
            "command on 10,000 operations with everything: peak memory", memory, "MB", at_most=500
        )
        shop = loaded_shop(orders=100)
        write_shop(shop.select(shop.order_of != 30), folder / "before.csv")
        write_shop(shop, folder / "after.csv")
        now = str(shop.release[30])
        for label, tokens in {
            "schedule --seconds 1, 10,000 operations": big,
            "schedule --seconds 0, 500 operations": [
                "schedule",
                "before.csv",
                "--seconds",
                "0",
                "--out",
                "old.csv",
            ],
            "reschedule with its defaults, 500 operations": [
                "reschedule",
                "after.csv",
                "--plan",
                "old.csv",
                "--now",
                now,
                "--out",
                "new.csv",
            ],
        }.items():
            words = [sys.executable, "-m", "forestep", *tokens]
            (spent,) = best_seconds(
                lambda words=words: subprocess.run(
                    words, cwd=folder, capture_output=True, check=True
                ),
                rounds=2,
            )
            report(f"whole command: {label}", spent, "s")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (decoder, large, shapes, command)}
    for part in sys.argv[1:] or parts:
        parts[part]()
