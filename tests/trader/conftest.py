import pytest

from benchmarks.trading.synthetic_bars import sine_bars
from forestep.trading.learning.training import train
from forestep_plugins.dqn_trader.strategy import DqnTrader


def small(**params):
    """A trader that trains in a few hundredths of a second."""
    return DqnTrader(**{"history": 4, "hidden": (16,), "updates": 60, "batch": 32, **params})


@pytest.fixture(scope="session")
def sine():
    return sine_bars(1_000)[0]


@pytest.fixture(scope="session")
def model(sine, tmp_path_factory):
    path = tmp_path_factory.mktemp("trader") / "model.safetensors"
    train(small(), sine).save(path)
    return path
