"""Every command from start to exit, on an input and on one ten times its size."""

import os
import subprocess
import sys
import tempfile
import time

import numpy as np
import polars as pl

import forestep as fs
from benchmarks.harness import report

# {n} is 1 or 10. Later commands use what earlier ones wrote.
COMMANDS = """
inspect bars{n}.csv
backtest sma-cross bars{n}.csv
backtest breakout bars{n}.csv --report page.html --export tables
backtest momentum-rotation stocks{n}
orders breakout bars{n}.csv --cash 50000
paper breakout bars{n}.csv --start 2015 --journal run{n} --once
paper breakout bars{n}.csv --journal run{n} --once
check-lookahead sma-cross bars{n}.csv
sweep sma-cross bars{n}.csv -p fast=5:50:5 -p slow=60:150:10
walk-forward sma-cross bars{n}.csv -p fast=5:50:5
train dqn-trader bars{n}.csv -p updates=200 --out trader{n}.safetensors
backtest dqn-trader bars{n}.csv -p model=trader{n}.safetensors
generate-shop --out shop{n}.csv -p orders={n}00 -p machines=20 -p families=4 -p shifts=true -p due_factor=2
schedule shop{n}.csv --agent atc --out plan{n}.csv
schedule shop{n}.csv --agent dqn
schedule shop{n}.csv --seconds 0.2 --report page.html
check-plan shop{n}.csv plan{n}.csv
reschedule shop{n}.csv --plan plan{n}.csv --now 50 --seconds 0.2 --out new.csv
train ridge-forecaster series{n}.csv --out ridge{n}.safetensors
forecast series{n}.csv --model ridge{n}.safetensors --out future.csv
"""


def write_inputs(scale):
    def write_bars(path, bars):
        columns = {
            name: getattr(bars, name) for name in ("time", "open", "high", "low", "close", "volume")
        }
        pl.DataFrame(columns).write_csv(path, float_precision=5, datetime_format="%Y-%m-%d %H:%M")

    write_bars(f"bars{scale}.csv", fs.sample_bars(50_000 * scale, step="m"))
    os.mkdir(f"stocks{scale}")  # noqa: PTH102
    for seed in range(30 * scale):
        write_bars(f"stocks{scale}/S{seed}X.csv", fs.sample_bars(1_250, seed=seed))
    hours = np.arange(10_000 * scale)
    load = 100 + 20 * np.sin(hours * np.pi / 12) + np.random.default_rng(0).normal(size=len(hours))
    stamps = (np.datetime64("2015-01-01") + hours.astype("timedelta64[h]")).astype("datetime64[ms]")
    pl.DataFrame({"time": stamps, "load": load}).write_csv(f"series{scale}.csv")


def seconds(*tokens):
    start = time.perf_counter()
    done = subprocess.run([sys.executable, *tokens], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return time.perf_counter() - start


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        for scale in (1, 10):
            write_inputs(scale)
        report(
            "importing numpy and polars",
            min(seconds("-c", "import numpy, polars") for _ in range(3)),
            "s",
        )
        for line in ("--help", "plugins"):
            report(line, seconds("-m", "forestep", line), "s")
        for line in COMMANDS.strip().splitlines():
            one, ten = (seconds("-m", "forestep", *line.format(n=n).split()) for n in (1, 10))
            report(line.format(n="")[:60], one, "s", detail=f"{ten:.2f} s at ten times the size")
