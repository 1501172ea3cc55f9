"""The speed of `auto` on many series, beside statsforecast and mlforecast. Name parts to run those.

Every side gets a long frame that is already in memory and all cores, and its imports are not timed.
"""

import os
import sys
import time

import numpy as np
import polars as pl

from benchmarks.forecast import sources
from benchmarks.harness import peak_megabytes, report
from forestep import registry
from forestep.forecast import forecast

COUNT, ROWS, HORIZON = 10_000, 1_000, 28
CORES = os.cpu_count()


def timed(job):
    start = time.perf_counter()
    return job(), time.perf_counter() - start


def m3():
    import lightgbm  # noqa: F401
    from statsforecast import StatsForecast
    from statsforecast.models import AutoCES, AutoETS, AutoTheta, SeasonalNaive

    data = sources.m3("monthly")
    models = [AutoETS(12), AutoTheta(12), AutoCES(12)]
    peer = StatsForecast(models, "1mo", n_jobs=CORES, fallback_model=SeasonalNaive(12))
    found, ours = timed(lambda: forecast(data.history, 18).table)
    blend, theirs = timed(
        lambda: peer.forecast(18, data.history).drop("unique_id", "ds").mean_horizontal()
    )
    detail = f"{ours:.1f} s against {theirs:.1f}; MASE {data.mase(found['forecast']):.4f} against {data.mase(blend):.4f}"
    report("M3 monthly against statsforecast's blend", theirs / ours, at_least=2, detail=detail)


def daily_sales():
    """Made-up shops, each with its own size, weekly pattern, yearly wave, wandering level and noise."""
    random, days = np.random.default_rng(0), np.arange(ROWS + HORIZON)

    def one():
        week = random.normal(0, random.uniform(0.05, 0.3), 7)[days % 7]
        year = random.uniform(0, 0.3) * np.sin(2 * np.pi * days / 365.25 + random.uniform(0, 7))
        level = random.normal(0, random.uniform(0.002, 0.02), len(days)).cumsum()
        noise = np.convolve(
            random.normal(0, random.uniform(0.03, 0.2), len(days)), [1, 0.4], "same"
        )
        return np.exp(random.normal(4, 1) + week + year + level + noise)

    values = np.array([one() for _ in range(COUNT)])
    history = values[:, :ROWS]
    frame = pl.DataFrame(
        {
            "unique_id": np.repeat(np.arange(COUNT), ROWS),
            "ds": np.tile(np.datetime64("2022-01-01") + days[:ROWS], COUNT),
            "y": history.ravel(),
        }
    )
    return sources.Contest(
        frame, values[:, ROWS:].copy(), np.abs(history[:, 7:] - history[:, :-7]).mean(1)
    )


def many():
    from lightgbm import LGBMRegressor
    from mlforecast import MLForecast
    from mlforecast.lag_transforms import RollingMean
    from mlforecast.target_transforms import LocalStandardScaler
    from sklearn.linear_model import LinearRegression

    data = daily_sales()

    def peer(model):
        means = {1: [RollingMean(7), RollingMean(28)]}
        lags, scaler = [1, 2, 7, 14, 21, 28], [LocalStandardScaler()]
        made = MLForecast(
            {"forecast": model}, "1d", lags, means, target_transforms=scaler, num_threads=CORES
        )
        return made.fit(data.history, as_numpy=True).predict(HORIZON)

    sides = {
        "auto": lambda: forecast(data.history, HORIZON).table,
        "pooled-ridge": lambda: (
            forecast(
                data.history, HORIZON, forecaster=registry.create("forecaster", "pooled-ridge")
            ).table
        ),
        "mlforecast with LightGBM": lambda: peer(LGBMRegressor(verbose=-1, n_jobs=CORES)),
        "mlforecast with a linear model": lambda: peer(LinearRegression(copy_X=False)),
    }
    runs = {name: timed(side) for name, side in sides.items()}
    for name, (table, seconds) in runs.items():
        report(
            f"{COUNT:,} series of {ROWS:,} rows: {name}",
            seconds,
            "s",
            detail=f"MASE {data.mase(table['forecast']):.4f}",
        )
    report(
        "  auto against mlforecast with LightGBM",
        runs["mlforecast with LightGBM"][1] / runs["auto"][1],
        at_least=2,
    )


def memory():
    code = f"from {__spec__.name} import *; forecast(daily_sales().history, HORIZON).table"
    report("  auto's peak memory, with the table", peak_megabytes(code), "MB", at_most=2_000)


PARTS = {part.__name__: part for part in (m3, many, memory)}
if __name__ == "__main__":
    for part in sys.argv[1:] or PARTS:
        PARTS[part]()
