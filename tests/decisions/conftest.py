import numpy as np
import pytest

from forestep import registry
from forestep.forecast import make_series, train


def problem(name, **params):
    return registry.create("problem", name, **params)


def agent(name="gradient", **params):
    """An agent that trains in about a second."""
    sizes = {"updates": 40, "paths": 128, "steps": 8, "aftermath": 4, "learning_rate": 0.02}
    return registry.create("agent", name, **(sizes if name == "gradient" else {}) | params)


def decided(series, problem, agent="none", forecaster="ridge", **options):
    options = {"window": 24, "horizon": 6, "baselines": (), "refit": False} | options
    return train(forecaster, series, problem=problem, agent=agent, **options)


def costs(model, part="test"):
    return {name: own[part] for name, own in model.evaluation["decisions"]["policies"].items()}


@pytest.fixture(scope="session")
def demand():
    return make_series(np.random.default_rng(0).poisson(5, 1_500))


@pytest.fixture(scope="session")
def prices():
    noise = np.random.default_rng(0).normal(0, 3, 900)
    return make_series(40 + 20 * np.sin(np.arange(900) * np.pi / 6) + noise)
