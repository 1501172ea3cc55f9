import numpy as np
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
