"""What the benchmarks share: side-by-side timing, peak memory and the line that reports a ratio."""

import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

SHARED = Path(__file__).resolve().parents[2] / "shared" / "data"


def best_seconds(*jobs: Callable[[], object], rounds: int = 5, calls: int = 1) -> list[float]:
    """Each job's best time a call. After a warm-up they take turns, so that noise hits all."""
    best = [float("inf")] * len(jobs)
    for turn in range(rounds + 1):
        for place, job in enumerate(jobs):
            start = time.perf_counter()
            for _ in range(calls):
                job()
            if turn:
                best[place] = min(best[place], (time.perf_counter() - start) / calls)
    return best


def peak_megabytes(code: str) -> float:
    """The peak resident memory of a new Python process that runs `code` (Linux)."""
    report = "\nprint(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"
    done = subprocess.run(
        [sys.executable, "-c", code + report], stdout=subprocess.PIPE, text=True, check=True
    )
    return int(done.stdout.split()[-1]) * 1024 / 1e6


def report(
    label: str,
    value: float,
    unit: str = "x",
    *,
    at_least: float | None = None,
    at_most: float | None = None,
    detail: str = "",
) -> None:
    """Print one figure, and whether it meets its target where it has one."""
    verdict = ""
    if at_least is not None:
        verdict = f"target >= {at_least:g}: {'met' if value >= at_least else 'MISSED'}"
    if at_most is not None:
        verdict = f"target <= {at_most:g}: {'met' if value <= at_most else 'MISSED'}"
    print(f"{label:<62}{value:>10.4g} {unit:<5} {verdict:<24} {detail}".rstrip(), flush=True)
