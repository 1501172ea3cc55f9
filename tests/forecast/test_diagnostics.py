import numpy as np
import pytest

from forestep.forecast import Forecaster, make_series, train
from tests.forecast.conftest import noisy_sine

COUNT = 6_000


def healthy():
    """A daily wave plus noise that fades slowly."""
    noise = np.convolve(np.random.default_rng(0).normal(0, 0.2, COUNT), 0.85 ** np.arange(50))
    return 2 * np.sin(np.arange(COUNT) * 2 * np.pi / 24) + noise[:COUNT]


def fired(forecaster, series):
    found = train(forecaster, series, baselines=()).evaluation["diagnostics"]
    return {name for name, finding in found.items() if finding["fired"]}


@pytest.mark.parametrize("series", [make_series(healthy()), noisy_sine(), noisy_sine(300)])
def test_all_stay_quiet_on_a_sound_model(series):
    assert fired("ridge", series) == set()


def test_flat_forecast():
    assert fired("last-value", make_series(healthy())) == {"flat_forecast"}


def test_flat_error_curve():
    class Stale(Forecaster):
        def predict(self, windows):
            return windows.values[:, : windows.horizon]

    assert fired(Stale(), make_series(healthy())) == {"flat_error_curve"}


def test_input_drift():
    values = healthy()
    values[4_800:] += 3
    assert fired("ridge", make_series(values)) == {"input_drift"}


def test_error_drift():
    values = healthy()
    values[4_800:] = np.random.default_rng(1).permutation(values[4_800:])
    found = fired("ridge", make_series(values))
    assert "error_drift" in found
    assert "input_drift" not in found


def test_a_forecast_checks_the_rows_that_came_after_training():
    values = healthy()
    model = train("ridge", make_series(values[:4_000]), baselines=())
    assert not model.forecast(make_series(values)).diagnostics["input_drift"]["fired"]
    values[4_000:] += 5
    forecast = model.forecast(make_series(values))
    assert forecast.diagnostics["input_drift"]["fired"]
    assert forecast.unseen["windows"] == COUNT - 3_200 - 11
