import numpy as np
import pytest

from forestep import ForestepError
from forestep.forecast import forecast, make_series, read_panel, train
from tests.forecast.conftest import days, quick


def many(rows, horizon, name="decomposition"):
    """The outlook for each row of values less its end, and that end."""
    series = {str(n): make_series(row[:-horizon]) for n, row in enumerate(rows)}
    return forecast(series, horizon, forecaster=name, season=1).outlook, rows[:, -horizon:]


def test_quantiles_and_sums_of_random_walks_are_calibrated():
    outlook, actual = many(
        np.random.default_rng(0).normal(size=(600, 120)).cumsum(1), 10, "last-value"
    )
    levels = [0.05, 0.25, 0.75, 0.95]
    assert (actual[..., None] < outlook.quantiles(levels)).mean((0, 1)) == pytest.approx(
        levels, abs=0.04
    )
    assert (actual.sum(1)[:, None] < outlook.totals(levels)).mean(0) == pytest.approx(
        levels, abs=0.05
    )
    widths = np.diff(outlook.quantiles([0.05, 0.95]))[..., 0].mean(0)
    assert widths[8] / widths[0] == pytest.approx(3, rel=0.15)


def test_skewed_errors_give_asymmetric_quantiles():
    outlook, _ = many(np.random.default_rng(0).lognormal(0, 0.6, (100, 200)) + 5, 5)
    low, middle, high = outlook.quantiles([0.05, 0.5, 0.95]).mean((0, 1))
    assert high - middle > 1.4 * (middle - low)


def test_counts_get_whole_quantiles_and_paths_with_the_right_mean():
    outlook, actual = many(np.random.default_rng(0).poisson(0.6, (60, 300)).astype(float), 14)
    assert np.median(outlook.quantiles([0.05, 0.5, 0.95]), axis=(0, 1)).tolist() == [0, 0, 2]
    paths = outlook.paths(100)
    assert (paths == paths.round()).all()
    assert paths.mean() == pytest.approx(0.6, abs=0.05)
    assert (actual.sum(1) <= outlook.totals([0.9])[:, 0]).mean() > 0.82


@pytest.mark.parametrize("name", ["auto", "ridge"])
def test_an_item_that_is_out_of_stock_may_come_back(name):
    sold = np.random.default_rng(0).poisson(1.1, 700).astype(float)
    sold[-90:] = 0
    found = forecast(
        make_series(sold, days(700)), 28, forecaster=quick() if name == "auto" else name
    )
    assert found.table["upper"].min() >= 2


@pytest.mark.parametrize("name", ["auto", "ridge"])
def test_a_real_item_that_came_back(name, shared):
    item = read_panel(shared / "series" / "m5_sales.csv")["FOODS_1_009"]
    table = (
        train(quick() if name == "auto" else name, item[:-56], horizon=28)
        .forecast(item[:-56])
        .table
    )
    assert np.mean(item.values[-56:-28] <= table["upper"].to_numpy()) >= 0.85


@pytest.mark.parametrize("levels", [[0], [90], ["high"]])
def test_a_quantile_is_a_probability(levels, load):
    with pytest.raises(ForestepError, match=r"as in 0\.9"):
        forecast(load, 3, quantiles=levels)
