"""How long the backtest report takes to write, and how large it is."""

import tempfile
from pathlib import Path

import forestep as fs
from benchmarks.harness import best_seconds, report
from forestep.report import write_report


def measure(label: str, name: str, bars: fs.Bars | dict[str, fs.Bars], path: Path) -> None:
    # A result keeps its tables once they are made, so each round gets a new one.
    (seconds,) = best_seconds(lambda: write_report(fs.backtest(name, bars), path), rounds=1)
    report(
        f"Backtest and report, {label}", seconds, "s", detail=f"{path.stat().st_size / 1e6:.1f} MB"
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "report.html")
        for count in (10_000, 1_000_000, 10_000_000):
            measure(f"{count:,} bars", "sma-cross", fs.sample_bars(count, step="m"), path)
        symbols = {f"S{seed}": fs.sample_bars(5_000, seed=seed) for seed in range(500)}
        measure("500 symbols x 5,000 bars", "sma-cross", symbols, path)
