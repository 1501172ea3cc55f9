import numpy as np
import polars as pl
import pytest

from forestep import registry
from forestep.forecast import make_series, sample_series, train


def hours(count, start="2024-01-01"):
    return np.datetime64(start, "h") + np.arange(count)


def noisy_sine(count=1_200):
    noise = np.random.default_rng(0).normal(0, 0.1, count)
    return make_series(np.sin(np.arange(count) * 2 * np.pi / 24) + noise)


def small(name="td3-forecaster", **params):
    """An agent that trains in a fraction of a second."""
    sizes = {"hidden": "24,24", "batch": 32, "candidates": 8, "warm_updates": 150, "updates": 20}
    return registry.create("forecaster", name, **sizes | {"learning_rate": 0.01} | params)


@pytest.fixture(scope="session")
def load():
    return sample_series(1_200)


@pytest.fixture(scope="session")
def model(load):
    return train(small(), load, window=24, horizon=6)


QUICK = "decomposition,pooled-ridge,autoregression,seasonal-regression,seasonal-naive"


def quick(**params):
    """`auto` with candidates that import no library."""
    return registry.create("forecaster", "auto", candidates=QUICK, **params)


def days(count, start="2024-01-01"):
    return np.datetime64(start) + np.arange(count)


def shops():
    """Four items of very different sizes and ages, with a week of promotions to come.

    Also the expected sales of that week.
    """
    random, frames, truth = np.random.default_rng(0), [], []
    for item, rows in enumerate((307, 307, 200, 150)):
        promo = random.random(rows) < 0.15
        mean = (
            10.0 ** (item + 1)
            * np.resize([1, 0.9, 0.9, 1, 1.2, 1.5, 0.7], 307)[-rows:]
            * (1 + 0.5 * promo)
        )
        sales = mean * random.normal(1, 0.04, rows)
        sales[-7:] = np.nan
        columns = {"date": days(307)[-rows:], "item": f"item {item}", "y": sales, "promo": promo}
        frames.append(pl.DataFrame(columns, nan_to_null=True))
        truth += mean[-7:].tolist()
    return pl.concat(frames), truth
