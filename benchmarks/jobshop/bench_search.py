"""`search` on the public instances, against their best-known values.

`python -m benchmarks.jobshop.bench_search FAMILY SOLVER SECONDS [FIRST:LAST:STEP]` runs one line or part of one.
"""

import csv
import statistics
import sys
from pathlib import Path
from typing import NamedTuple

from benchmarks.harness import SHARED, report
from forestep.jobshop import Shop, read_shop, schedule

LINES = {
    ("brandimarte", "search", "1", ":"): 1.0,
    ("brandimarte", "ga", "10", ":"): None,
    ("brandimarte", "cp-sat", "10", ":"): None,
    ("dauzere", "search", "10", ":"): 1.5,
    ("dauzere", "cp-sat", "10", "::5"): None,
    ("hurink_edata", "search", "1", ":"): None,
    ("hurink_rdata", "search", "1", ":"): None,
    ("behnke", "search", "1", ":"): None,
    ("taillard", "search", "1", ":"): 0.46,
    ("large", "search", "30", ":"): 2.5,
    ("setups", "search", "1", ":"): 2.0,
    ("due_dates", "search", "30", ":"): 20.0,
    ("workers", "search", "10", ":"): 1.0,
}
# The search's settings were chosen on these, so the others are also reported apart.
TUNED_ON = {
    "taillard": {f"ta{number}" for number in range(12, 51, 3)},
    "large": {"dct-long-100-10000-1"},
    "setups": {"sds001", "sds009", "sds017", "sds045", "sds057", "sds081"},
    "due_dates": {"sjs_200_20_1_dd70", "sjs_100_50_1_dd70"},
    "workers": {"Mk01", "Mk04", "Mk07", "Mk10", "Mk13"},
    "assemblies": {f"DAFJS{number:02}" for number in (1, 10, 13, 16, 19, 22, 25, 28)},
}


class Instance(NamedTuple):
    path: Path
    best: float


def slice_of(part: str) -> slice:
    return slice(*(int(bound) if bound else None for bound in part.split(":")))


def instances(family: str, part: str = ":") -> list[Instance]:
    found = []
    for folder, table, path, best in (
        ("jobshop", "bounds.csv", "file", "upper"),
        ("factories", "best_known.csv", "path", "best_known"),
    ):
        with (SHARED / folder / table).open() as file:
            rows = [row for row in csv.DictReader(file) if row["family"] == family]
        found += [Instance(SHARED / folder / row[path], float(row[best] or "nan")) for row in rows]
    return found[slice_of(part)]


def solve(shop: Shop, solver: str, seconds: float) -> tuple[float, float | None]:
    """The value of the solver's checked plan, and its lower bound if it has one."""
    if solver != "cp-sat":
        plan = schedule(shop, solver, seconds=seconds)
        return plan.value, plan.bound
    from benchmarks.jobshop import cp_sat

    return cp_sat.solve(shop, seconds)[0], None


def run(family: str, solver: str, seconds: str, part: str = ":") -> None:
    gaps, missed_zeros = {}, 0
    for path, best in instances(family, part):
        value, bound = solve(read_shop(path), solver, float(seconds))
        print(
            f"    {path.stem}: {value:.10g}, best known {best:.10g}, bound {bound or 0:.7g}",
            flush=True,
        )
        if best:
            gaps[path.stem] = 100 * (value / best - 1)
        else:
            missed_zeros += value > 0
    untuned = [gap for name, gap in gaps.items() if name not in TUNED_ON.get(family, ())]
    reached = sum(gap <= 0 for gap in gaps.values())
    detail = f"best known reached on {reached}, worst {max(gaps.values()):.2f}%"
    if 0 < len(untuned) < len(gaps):
        detail += f"; {statistics.mean(untuned):.3f}% on the {len(untuned)} not tuned on"
    report(
        f"{family}, {len(gaps)} instances: {solver} in {seconds} s, mean gap",
        statistics.mean(gaps.values()),
        "%",
        at_most=LINES.get((family, solver, seconds, part)),
        detail=detail,
    )
    if family == "setups":
        report("setups: optima of zero that were missed", missed_zeros, "shops", at_most=0)


if __name__ == "__main__":
    if not SHARED.is_dir():
        print("Skipped: the instances in ../shared are absent.")
    else:
        for line in [sys.argv[1:]] if sys.argv[1:] else LINES:
            run(*line)
