"""Loading bars beside pandas and polars, and refusing files that are past a limit."""

import gzip
import itertools
import subprocess
import sys
import tempfile
import time
import zipfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow.csv

import forestep as fs
from benchmarks.harness import best_seconds, peak_megabytes, report
from forestep.tables import limits

Job = Callable[[], object]
MEMORY_CAP = 2 * 10**9


def write_csv(path: Path, count: int, step: str = "m", seed: int = 0, **dialect: object) -> Path:
    bars = fs.sample_bars(count, step=step, seed=seed)
    prices = {name.title(): getattr(bars, name) for name in ("open", "high", "low", "close")}
    frame = pl.DataFrame({"Date": bars.time, **prices, "Volume": bars.volume.astype(int)})
    stamp = "%Y-%m-%d" if step == "D" else "%Y-%m-%d %H:%M:%S"
    frame.write_csv(path, **{"float_precision": 5, "datetime_format": stamp, **dialect})
    return path


def compare(label: str, ours: Job, rounds: int, calls: int = 1, **peers: Job) -> None:
    own, *others = best_seconds(ours, *peers.values(), rounds=rounds, calls=calls)
    for peer, seconds in zip(peers, others, strict=True):
        target = 1.5 if peer == "pandas" and label.startswith(("1M", "500 files")) else None
        detail = f"{own * 1e3:.2f} ms, {peer} {seconds * 1e3:.2f} ms"
        report(f"{label}: speed over {peer}", seconds / own, at_least=target, detail=detail)


def csv_peers(*paths: Path, stamp: str = "%Y-%m-%d %H:%M:%S") -> dict[str, Job]:
    """Each is told every column's type and the format of the dates."""
    numbers = ("Open", "High", "Low", "Close", "Volume")
    in_arrow = pyarrow.csv.ConvertOptions(
        column_types={"Date": pyarrow.timestamp("us"), **dict.fromkeys(numbers, pyarrow.float64())}
    )
    in_polars = {"Date": pl.String, **dict.fromkeys(numbers, pl.Float64)}
    dates = pl.col("Date").str.to_datetime(stamp, cache=False)
    return {
        "pandas": lambda: [
            pd.read_csv(
                path, dtype=dict.fromkeys(numbers, float), parse_dates=["Date"], date_format=stamp
            )
            for path in paths
        ],
        "pyarrow": lambda: [pyarrow.csv.read_csv(path, convert_options=in_arrow) for path in paths],
        "polars": lambda: pl.collect_all(
            pl.scan_csv(path, schema_overrides=in_polars, infer_schema=False).with_columns(dates)
            for path in paths
        ),
    }


def large_files(folder: Path, rows: int) -> None:
    path = write_csv(folder / "million.csv", rows)
    compare("1M rows", lambda: fs.read_bars(path), 3, **csv_peers(path))
    large = write_csv(folder / "ten-million.csv", 10 * rows)
    one, ten = best_seconds(lambda: fs.read_bars(path), lambda: fs.read_bars(large), rounds=2)
    report("10M rows: time over 1M rows", ten / one, at_most=12, detail=f"{ten:.2f} s")
    peak = peak_megabytes(f"import forestep; forestep.read_bars({str(large)!r})")
    report("10M rows: peak memory", peak, "MB", detail=f"file {large.stat().st_size / 1e6:.0f} MB")
    large.unlink()

    stamp = "%d.%m.%Y %H:%M"
    write_csv(path, rows, separator=";", decimal_comma=True, datetime_format=stamp)
    dialect = {"sep": ";", "decimal": ",", "date_format": stamp}
    compare(
        "1M rows, decimal commas",
        lambda: fs.read_bars(path),
        1,
        pandas=lambda: pd.read_csv(path, parse_dates=["Date"], **dialect),
    )


def ticks(folder: Path, rows: int) -> None:
    """Trades and quotes into minute bars, beside polars parsing the same file and no more."""
    random = np.random.default_rng(0)
    trades = pl.DataFrame(
        {
            "timestamp": 1_715_002_200_000 + np.cumsum(random.integers(0, 200, rows)),
            "side": pl.Series(["buy", "sell"]).gather(random.integers(0, 2, rows)),
            "price": (10_000 + np.cumsum(random.normal(0, 0.3, rows))).round(2),
            "amount": random.exponential(1, rows).round(4),
        }
    ).select(pl.lit("BTCUSD").alias("symbol"), pl.all())
    quotes = trades.select(
        pl.from_epoch("timestamp", "ms"), bid="price", ask=pl.col("price") + 0.25
    )
    path, stamp = folder / "ticks.csv", "%Y-%m-%d %H:%M:%S.%3f"
    dates = pl.col("timestamp").str.to_datetime(stamp, cache=False)
    for name, frame, decimals, parse in (
        ("trades", trades, None, lambda: pl.read_csv(path, schema=trades.schema)),
        ("quotes", quotes, 2, lambda: pl.scan_csv(path).with_columns(dates).collect()),
    ):
        frame.write_csv(path, float_precision=decimals, datetime_format=stamp)
        own, peer = best_seconds(lambda: fs.read_bars(path, resample="1m"), parse, rounds=3)
        label, detail = (
            f"{rows:,} {name} to minute bars: time over parsing",
            f"{own:.2f} s, polars {peer:.2f} s",
        )
        report(label, own / peer, at_most=2, detail=detail)
    path.unlink()


def small_files(folder: Path, count: int) -> None:
    universe = folder / "universe"
    universe.mkdir()
    files = [write_csv(universe / f"S{seed}.csv", 1_250, "D", seed) for seed in range(count)]
    peers = csv_peers(*files, stamp="%Y-%m-%d")
    compare(f"{count} files of 1,250 rows", lambda: fs.read_bars(universe), 2, **peers)

    # Two headers in turn, so that no read can reuse the encoding found for the one before it.
    one, other = files[0], folder / "other.csv"
    other.write_text(one.read_text().replace("Volume", "Vol"))
    turns = itertools.cycle([one, other])
    compare(
        "1,250 rows", lambda: fs.read_bars(next(turns)), 5, 20, **csv_peers(one, stamp="%Y-%m-%d")
    )

    def process(code: str) -> Job:
        return lambda: subprocess.run([sys.executable, "-c", code, one], check=True)

    compare(
        "1,250 rows in a new process",
        process("import sys, forestep; forestep.read_bars(sys.argv[1])"),
        3,
        pandas=process("import sys, pandas; pandas.read_csv(sys.argv[1], parse_dates=['Date'])"),
        polars=process("import sys, polars; polars.read_csv(sys.argv[1], try_parse_dates=True)"),
    )

    long = folder / "long.csv"
    parts = (pl.read_csv(file).with_columns(Symbol=pl.lit(file.stem)) for file in files)
    pl.concat(parts).sort("Date", maintain_order=True).write_csv(long)
    peers = csv_peers(long, stamp="%Y-%m-%d")
    compare(
        f"One table of those {count} symbols",
        lambda: fs.read_bars(long),
        2,
        pandas=lambda: list(peers["pandas"]()[0].groupby("Symbol")),
        polars=lambda: peers["polars"]()[0].partition_by("Symbol", as_dict=True),
    )


def containers(folder: Path, rows: int) -> None:
    text = write_csv(folder / "text.csv", rows)
    frame = pl.read_csv(text, schema_overrides={"Date": pl.Datetime})
    frame.write_parquet(parquet := folder / "bars.parquet")
    compare(
        f"Parquet, {rows:,} rows",
        lambda: fs.read_bars(parquet),
        3,
        pandas=lambda: pd.read_parquet(parquet),
        polars=lambda: pl.read_parquet(parquet),
    )
    packed = folder / "bars.csv.gz"
    packed.write_bytes(gzip.compress(write_csv(text, rows // 5).read_bytes(), 6))
    compare(f"gzip, {rows // 5:,} rows", lambda: fs.read_bars(packed), 3, **csv_peers(packed))
    frame.head(rows // 50).write_excel(sheet := folder / "bars.xlsx")
    compare(
        f"Excel, {rows // 50:,} rows",
        lambda: fs.read_bars(sheet),
        3,
        polars=lambda: pl.read_excel(sheet),
    )
    # A frame needs no parsing, so its baseline is a copy.
    in_pandas = frame.to_pandas()
    compare(
        f"polars frame, {rows:,} rows", lambda: fs.read_bars(frame), 3, to_pandas=frame.to_pandas
    )
    compare(f"pandas frame, {rows:,} rows", lambda: fs.read_bars(in_pandas), 3, copy=in_pandas.copy)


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


PARTS = {
    "large": lambda folder: large_files(folder, 10**6),
    "ticks": lambda folder: ticks(folder, 10**7),
    "small": lambda folder: small_files(folder, 500),
    "containers": lambda folder: containers(folder, 10**6),
    "refusals": refusals,
}

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for part in sys.argv[1:] or PARTS:
            PARTS[part](Path(scratch))
