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


def drifts(values, trained=4_000):
    model = train("ridge", make_series(values[:trained]), baselines=())
    forecast = model.forecast(make_series(values))
    assert forecast.unseen["windows"] == len(values) - trained - 11
    return {name for name, found in forecast.diagnostics.items() if found["fired"]}


def test_input_drift():
    values = healthy()
    assert drifts(values) == set()
    values[4_000:] += 3
    assert drifts(values) == {"input_drift"}


def test_error_drift():
    values = healthy()
    values[4_000:] = np.random.default_rng(1).permutation(values[4_000:])
    assert {"error_drift"} == drifts(values) & {"error_drift", "input_drift"}


@pytest.mark.parametrize("name", ["ridge", "decomposition"])
def test_a_trend_that_goes_on_as_ever_is_no_drift(name):
    values = healthy()[:1_100] + 0.02 * np.arange(1_100)
    model = train(name, make_series(values[:1_000]), baselines=())
    for rows in (1_000, 1_100):
        found = model.forecast(make_series(values[:rows])).diagnostics
        assert not [key for key in found if key.endswith("drift") and found[key]["fired"]]


def test_a_blend_notices_new_values_outside_its_intervals():
    values = healthy()[:1_500]
    model = train("decomposition", make_series(values[:1_000]))
    values[1_000:] += np.repeat(
        np.random.default_rng(0).normal(0, 1, 50) * 1.25 ** np.arange(50), 10
    )
    assert model.forecast(make_series(values)).diagnostics["error_drift"]["fired"]
