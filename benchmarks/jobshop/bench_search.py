"""`search` on the public flexible job shop instances, beside CP-SAT on the same cores.

`python -m benchmarks.jobshop.bench_search FAMILY SOLVER SECONDS [FIRST:LAST:STEP]` runs one line or part of one.
"""

import csv
import statistics
import sys

from benchmarks.harness import SHARED, report
from forestep.jobshop import Shop, read_shop, schedule

LINES = {
    ("brandimarte", "search", "1", ":"): 1.0,
    ("brandimarte", "search", "10", ":"): 0.5,
    ("brandimarte", "ga", "10", ":"): None,
    ("brandimarte", "cp-sat", "10", ":"): None,
    ("dauzere", "search", "10", ":"): 1.5,
    ("dauzere", "cp-sat", "10", "::5"): None,
    ("hurink_edata", "search", "1", ":"): None,
    ("hurink_rdata", "search", "1", ":"): None,
    ("behnke", "search", "1", ":"): None,
}


def instances(family: str) -> list[dict[str, str]]:
    with (SHARED / "jobshop" / "bounds.csv").open() as file:
        return [row for row in csv.DictReader(file) if row["family"] == family]


def makespan(shop: Shop, solver: str, seconds: float) -> float:
    if solver != "cp-sat":
        return schedule(shop, solver, seconds=seconds).makespan
    from benchmarks.jobshop import cp_sat

    return cp_sat.solve(shop, seconds)[0]


def run(family: str, solver: str, seconds: str, part: str = ":") -> None:
    rows = instances(family)[slice(*(int(bound) if bound else None for bound in part.split(":")))]
    found = [
        makespan(read_shop(SHARED / "jobshop" / row["file"]), solver, float(seconds))
        for row in rows
    ]
    gaps = [100 * (value / float(row["upper"]) - 1) for value, row in zip(found, rows, strict=True)]
    report(
        f"{family}, {len(rows)} instances: {solver} in {seconds} s, mean gap",
        statistics.mean(gaps),
        "%",
        at_most=LINES.get((family, solver, seconds, part)),
        detail=f"best known reached on {sum(gap <= 0 for gap in gaps)}, worst {max(gaps):.2f}%",
    )
    print(
        "   ",
        " ".join(f"{row['instance']}={value:g}" for row, value in zip(rows, found, strict=True)),
        flush=True,
    )


if __name__ == "__main__":
    if not SHARED.is_dir():
        print("Skipped: the instances in ../shared are absent.")
    else:
        for line in [sys.argv[1:]] if sys.argv[1:] else LINES:
            run(*line)
