"""How long the backtest report takes to write, and how large it is."""

import tempfile
import timeit
from functools import partial
from pathlib import Path

import forestep as fs
from benchmarks.harness import best_seconds, report
from forestep.report import write_report

TABLES = ("trades", "returns", "drawdowns", "holdings", "weights", "exposure", "turnover")
TABLES += ("by_side", "entries", "by_tag", "excursions")


def measure(label: str, name: str, bars: fs.Bars | dict[str, fs.Bars], path: Path) -> None:
    # A result keeps its tables once they are made, so each round gets a new one.
    (seconds,) = best_seconds(lambda: write_report(fs.backtest(name, bars), path), rounds=1)
    report(
        f"Backtest and report, {label}", seconds, "s", detail=f"{path.stat().st_size / 1e6:.1f} MB"
    )


def measure_analysis(label: str, bars: fs.Bars | dict[str, fs.Bars]) -> None:
    """Every table of the analysis, after the backtest."""
    result = fs.backtest("breakout", bars)
    seconds = {name: timeit.timeit(partial(getattr, result, name), number=1) for name in TABLES}
    slowest = max(seconds, key=seconds.__getitem__)
    detail = f"{slowest} takes {1e3 * seconds[slowest]:.3g} ms"
    report(f"All tables of the analysis, {label}", 1e3 * sum(seconds.values()), "ms", detail=detail)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "report.html")
        for count in (10_000, 1_000_000, 10_000_000):
            bars = fs.sample_bars(count, step="m")
            measure(f"{count:,} bars", "sma-cross", bars, path)
            measure_analysis(f"{count:,} bars", bars)
        symbols = {f"S{seed}": fs.sample_bars(5_000, seed=seed) for seed in range(500)}
        measure("500 symbols x 5,000 bars", "sma-cross", symbols, path)
        measure_analysis("500 symbols x 5,000 bars", symbols)
