"""Each forecasting and decision job from start to exit, and at ten times the rows or series.

Name jobs to run only those. The Python column leaves out the imports, the file and the printing.
"""

import contextlib
import sys
import tempfile
import time

import numpy as np
import polars as pl

from benchmarks.bench_commands import seconds
from forestep.forecast import Model, forecast, train

STOCK = "--problem inventory --agent none"
JOBS = {
    "months": ("forecast months{n}.csv --horizon 12", lambda data, n: forecast(data, 12)),
    "hours": ("forecast hours{n}.csv --horizon 24", lambda data, n: forecast(data, 24)),
    "items": (
        "forecast items{n}.csv --horizon 14 --forecaster pooled-ridge --out f.csv --totals t.csv",
        lambda data, n: forecast(data, 14, forecaster="pooled-ridge").totals,
    ),
    "sales": (
        "forecast sales{n}.csv --missing zero --horizon 14 --forecaster pooled-ridge --out f.csv",
        lambda data, n: forecast(data, 14, missing="zero", forecaster="pooled-ridge").table,
    ),
    "ridge": (
        "train ridge hours{n}.csv --horizon 24 --out ridge{n}",
        lambda data, n: train("ridge", data, horizon=24).save(f"ridge{n}"),
    ),
    "saved": (
        "forecast hours{n}.csv --model ridge{n} --report page.html",
        lambda data, n: Model.load(f"ridge{n}").forecast(data).table,
    ),
    "battery": (
        "train ridge hours{n}.csv --horizon 24 --problem battery --agent none",
        lambda data, n: train("ridge", data, horizon=24, problem="battery", agent="none"),
    ),
    "servers": (
        "train ridge hours{n}.csv --cost servers",
        lambda data, n: train("ridge", data, cost="servers"),
    ),
    "inventory": (
        "train pooled-ridge items{n}.csv --horizon 7 " + STOCK + " --out stock{n}",
        lambda data, n: train(
            "pooled-ridge", data, horizon=7, problem="inventory", agent="none"
        ).save(f"stock{n}"),
    ),
    "orders": (
        "forecast items{n}.csv --model stock{n} --state stock.csv --out f.csv --totals t.csv",
        lambda data, n: Model.load(f"stock{n}").forecast(data, state="stock.csv").totals,
    ),
}


def write_inputs(scale):
    random = np.random.default_rng(scale)

    def write(name, start, count, season):
        steps = np.arange(count)
        wave = 1 + 0.3 * np.sin(2 * np.pi * steps / season) + random.normal(0, 0.05, count)
        values = 2_000 * wave * np.exp(random.normal(0, 0.003, count).cumsum())
        stamps = (np.datetime64(start) + steps).astype("datetime64[ms]")
        pl.DataFrame({"time": stamps, "y": values}).write_csv(f"{name}{scale}.csv")

    write("months", "1970-01", 60 * scale, 12)
    write("hours", "2015-01-01T00", 5_000 * scale, 24)
    items, days = 200 * scale, 500
    means = random.lognormal(0.5, 1.2, (items, 1)) * np.resize([1, 1, 1, 1, 1.3, 1.6, 0.6], days)
    table = pl.DataFrame(
        {
            "date": np.tile(np.datetime64("2024-01-01") + np.arange(days), items),
            "item": np.repeat([f"item {item}" for item in range(items)], days),
            "y": random.poisson(means).ravel(),
        }
    )
    table.write_csv(f"items{scale}.csv")
    table.filter(pl.col("y") > 0).write_csv(f"sales{scale}.csv")
    table.select(pl.col("item").unique(), stock=5).write_csv("stock.csv")


def in_python(line, job, scale):
    file = next(token for token in line.format(n=scale).split() if token.endswith(".csv"))
    data = pl.read_csv(file, try_parse_dates=True)
    start = time.perf_counter()
    job(data, scale)
    return time.perf_counter() - start


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for scale in (1, 10):
            write_inputs(scale)
        for name in sys.argv[1:] or JOBS:
            line, job = JOBS[name]
            command = [seconds("-m", "forestep", *line.format(n=n).split()) for n in (1, 10)]
            _, *python = (in_python(line, job, scale) for scale in (1, 1, 10))
            figures = (
                f"{way} {one:.2f} s, {ten:.2f} s ({ten / one:.1f}x)"
                for way, (one, ten) in (("command", command), ("Python", python))
            )
            print(f"{name:<10}", *figures, sep="   ", flush=True)
