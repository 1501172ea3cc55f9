"""Loading bars from CSV beside pandas and polars, and refusing files that are past a limit."""

import gzip
import subprocess
import sys
import tempfile
import time
import zipfile
from collections.abc import Callable
from pathlib import Path

import pandas as pd
import polars as pl

import forestep as fs
from benchmarks.harness import best_seconds, peak_megabytes, report
from forestep.tables import limits

MEMORY_CAP = 2 * 10**9


def write_csv(path: Path, count: int, step: str = "m", seed: int = 0, **dialect: object) -> Path:
    bars = fs.sample_bars(count, step=step, seed=seed)
    prices = {name.title(): getattr(bars, name) for name in ("open", "high", "low", "close")}
    frame = pl.DataFrame({"Date": bars.time, **prices, "Volume": bars.volume.astype(int)})
    stamp = "%Y-%m-%d" if step == "D" else "%Y-%m-%d %H:%M:%S"
    frame.write_csv(path, **{"float_precision": 5, "datetime_format": stamp, **dialect})
    return path


def compare(
    label: str, ours: Callable[[], object], rounds: int, **peers: Callable[[], object]
) -> float:
    own, *others = best_seconds(ours, *peers.values(), rounds=rounds)
    for peer, seconds in zip(peers, others, strict=True):
        target = 2 if (label, peer) == ("1M rows", "pandas") else None
        detail = f"{own * 1e3:.1f} ms, {peer} {seconds * 1e3:.1f} ms"
        report(f"{label}: speed over {peer}", seconds / own, at_least=target, detail=detail)
    return own


def loading(folder: Path) -> None:
    path = write_csv(folder / "million.csv", 10**6)
    compare(
        "1M rows",
        lambda: fs.read_bars(path),
        3,
        pandas=lambda: pd.read_csv(path, parse_dates=["Date"]),
        pyarrow=lambda: pd.read_csv(path, parse_dates=["Date"], engine="pyarrow"),
        polars=lambda: pl.read_csv(path, schema_overrides={"Date": pl.Datetime}),
    )
    large = write_csv(folder / "ten-million.csv", 10**7)
    one, ten = best_seconds(lambda: fs.read_bars(path), lambda: fs.read_bars(large), rounds=2)
    report("10M rows: time over 1M rows", ten / one, at_most=12, detail=f"{ten:.2f} s")
    peak = peak_megabytes(f"import forestep; forestep.read_bars({str(large)!r})")
    report("10M rows: peak memory", peak, "MB", detail=f"file {large.stat().st_size / 1e6:.0f} MB")
    large.unlink()

    stamp = "%d.%m.%Y %H:%M"
    write_csv(path, 10**6, separator=";", decimal_comma=True, datetime_format=stamp)
    dialect = {"sep": ";", "decimal": ",", "date_format": stamp}
    compare(
        "1M rows, decimal commas",
        lambda: fs.read_bars(path),
        1,
        pandas=lambda: pd.read_csv(path, parse_dates=["Date"], **dialect),
    )
    universe = folder / "universe"
    universe.mkdir()
    files = [write_csv(universe / f"S{seed}.csv", 1_250, "D", seed) for seed in range(500)]
    compare(
        "500 files of 1,250 rows",
        lambda: fs.read_bars(universe),
        2,
        pandas=lambda: [pd.read_csv(file, parse_dates=["Date"]) for file in files],
    )


def refusals(folder: Path) -> None:
    """Each file is given to `forestep inspect`, in a process whose memory is capped."""
    block = b"2024-01-01,1,1,1,1,1\n" * 500_000
    blocks = limits.MAX_UNPACKED_BYTES // len(block) + 1
    (folder / "unpacked.csv.gz").write_bytes(gzip.compress(block) * blocks)
    with zipfile.ZipFile(folder / "unpacked.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("bars.csv", block)
        archive.getinfo("bars.csv").file_size *= blocks
    with (folder / "bytes.csv").open("wb") as file:
        file.truncate(limits.MAX_BYTES + 1)
    (folder / "rows.csv").write_bytes(b"1\n" * (limits.MAX_ROWS + 1))
    (folder / "columns.csv").write_bytes(b"1," * (limits.MAX_COLUMNS + 1) + b"1\n")
    program = (
        f"import resource, sys; resource.setrlimit(resource.RLIMIT_AS, ({MEMORY_CAP},) * 2)\n"
        "from forestep.cli.main import main; sys.exit(main())"
    )
    for name in ("unpacked.csv.gz", "unpacked.zip", "bytes.csv", "rows.csv", "columns.csv"):
        start = time.perf_counter()
        command = [sys.executable, "-c", program, "inspect", str(folder / name)]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        if done.returncode != 2 or "past the limit" not in done.stderr:
            raise RuntimeError(f"{name} was not refused: {done.stderr}")
        report(f"Refusing {name} under a 2 GB cap", time.perf_counter() - start, "s", at_most=10)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        loading(Path(scratch))
        refusals(Path(scratch))
