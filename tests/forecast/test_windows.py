import numpy as np
import pytest

from forestep import ForestepError
from forestep._core import windows as kernel
from forestep.forecast import Layout, make_series


@pytest.mark.parametrize(("window", "horizon"), [(1, 1), (2, 5), (60, 7)])
@pytest.mark.parametrize("covariates", [0, 2])
def test_moments_equal_the_products_of_the_windows_themselves(window, horizon, covariates):
    random = np.random.default_rng(0)
    values = random.normal(size=9_000).cumsum()
    values[[*range(300, 320), 700]] = np.nan
    others = {
        f"c{n}": np.r_[np.full(9, np.nan), random.normal(size=8_991)] for n in range(covariates)
    }
    series = make_series(values, covariates=others)
    whole = Layout.fit(series, window, horizon).span(series)
    for span in (whole, whole.sample(600), whole[5:6], whole[np.array([3, 3, 9])]):
        windows = span.windows()
        centred = (windows.values - windows.last)[:, :-1]
        inputs = np.hstack([centred, windows.covariates, np.ones((len(span), 1))])
        gram, cross = span.moments()
        assert np.allclose(gram, inputs.T @ inputs, rtol=1e-9, atol=1e-9)
        assert np.allclose(cross, inputs.T @ (span.targets() - windows.last), rtol=1e-9, atol=1e-9)


@pytest.mark.parametrize(("window", "columns"), [(1, 1), (7, 12), (400, 29)])
def test_weighted_windows_equal_the_product_in_any_batch(window, columns):
    random = np.random.default_rng(0)
    series = make_series(random.normal(size=1_500))
    span = Layout.fit(series, window, 1).span(series).sample(1_000)
    weights, bias = random.normal(size=(window, columns)), random.normal(size=columns)
    found = span.windows().weighted(weights, bias)
    assert np.allclose(found, span.values() @ weights + bias)
    assert np.array_equal(found[4:6], span[4:6].windows().weighted(weights, bias))


def test_the_kernels_refuse_windows_outside_the_series():
    column, rows = np.zeros(9), np.array([2, 8])
    for call in (
        lambda: kernel.lagged_products([(column, -3, 2)], rows),
        lambda: kernel.lagged_products([(column, 0, 2)], rows),
        lambda: kernel.lagged_products([(column, 0, 1)], rows[:0]),
        lambda: kernel.lagged_products([(column, 0, 2**62)], rows),
        lambda: kernel.lagged_products([], rows),
        lambda: kernel.weigh_windows(column, rows, np.ones((4, 2)), np.ones(2)),
        lambda: kernel.weigh_windows(column, rows, np.ones((0, 2)), np.ones(2)),
        lambda: kernel.weigh_windows(column, rows, np.ones((2, 2)), np.ones(1)),
    ):
        with pytest.raises(ForestepError):
            call()


def test_a_forecast_is_floored_only_after_a_window_without_negative_values():
    layout = Layout.fit(make_series([0.0, 1, 2, 5]), 2, 2)
    span = layout.span(make_series([1.0, 0, -1, 3, 4]), with_targets=False)
    wanted = np.tile([-2.0, 7], (4, 1))
    scaled, out = (wanted - layout.means[0]) / layout.deviations[0], np.empty((4, 2))
    assert span.unscale(scaled, out)
    assert out == pytest.approx(np.array([[0, 7], [-2, 7], [-2, 7], [0, 7]]))
    assert not span.unscale(scaled * np.nan, out)
