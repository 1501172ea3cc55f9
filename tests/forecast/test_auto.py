import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest

from forestep import ForestepError, registry
from forestep.forecast import (
    Model,
    Panel,
    PanelForecaster,
    forecast,
    make_series,
    read_panel,
    read_series,
    sample_series,
    train,
)
from forestep.forecast.data.histories import OUTLIER, SHIFT, Stack
from forestep.forecast.data.schema import Schema
from forestep_plugins.forecasters.auto import USUAL
from tests.forecast.conftest import days, quick, shops

YEAR = np.array([-8, -6, 2, 9, 14, 8, 0, -5, -9, 1, -1, -5])


def monthly(count, seed=0):
    truth = 100 + 0.3 * np.arange(count + 12) + 2 * np.resize(YEAR, count + 12)
    noise = np.random.default_rng(seed).normal(0, 1.5, count)
    return make_series(truth[:count] + noise, np.datetime64("2020-01") + np.arange(count)), truth[
        count:
    ]


def miss(found, truth):
    return np.abs(found.table["forecast"].to_numpy() - truth).mean()


@pytest.mark.parametrize("name", ["auto", "ridge"])
@pytest.mark.parametrize("count", [24, 36, 48])
def test_a_short_monthly_series_gets_a_seasonal_forecast(name, count):
    series, truth = monthly(count)
    assert miss(forecast(series, 12, forecaster=quick() if name == "auto" else name), truth) < 3


@pytest.mark.parametrize(("growth", "least", "most"), [(0.0, 0.15, 1), (3.0, 0, 0.1)])
def test_on_few_years_seasonal_naive_keeps_a_share_unless_it_is_far_behind(growth, least, most):
    values = 100 + growth * np.arange(60) + 3 * np.resize(YEAR, 60)
    values += np.random.default_rng(0).normal(0, 3, 60)
    series = make_series(values, np.datetime64("2020-01") + np.arange(60))
    weights = train(quick(), series, horizon=12).evaluation["weights"]
    assert least <= weights.get("seasonal-naive", 0) <= most


def test_seasonal_naive_repeats_the_last_year_of_a_short_series():
    series, _ = monthly(48)
    table = forecast(series, 12, forecaster="seasonal-naive").table
    assert table["forecast"].to_numpy() == pytest.approx(series.values[-12:])


def test_three_years_of_months_are_forecast_a_year_ahead_by_default():
    assert len(forecast(monthly(36)[0], forecaster=quick()).table) == 12


def test_the_default_window_covers_the_longest_season():
    time = np.datetime64("2024-01-01T00:00") + 30 * np.arange(3_000)
    assert (
        train("ridge", make_series(sample_series().values, time), baselines=()).layout.window >= 336
    )


@pytest.mark.parametrize(
    "values",
    [
        [5, 6],
        [3, 1, 4, 1, 5],
        np.zeros(30),
        np.full(30, -0.1),
        np.eye(40)[7],
        1e90 * np.arange(20.0),
    ],
)
def test_tiny_and_degenerate_series_are_forecast(values):
    table = forecast(make_series(values, days(len(values))), 6, forecaster=quick()).table
    assert (table["lower"] <= table["forecast"]).all()
    assert (table["forecast"] <= table["upper"]).all()
    assert table["upper"].is_finite().all()


def test_without_an_extra_auto_is_sound_and_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "statsforecast", None)
    series, truth = monthly(60)
    found = forecast(series, 12)
    assert miss(found, truth) < 2.5
    assert 'pip install "forestep[forecast]"' in " ".join(found.evaluation["notes"])


@pytest.fixture(scope="module")
def sales():
    return shops()


@pytest.fixture(scope="module")
def panel(sales):
    return read_panel(sales[0], future="promo")


@pytest.fixture(scope="module")
def blend(panel):
    return train(quick(), panel, horizon=7)


def test_each_series_is_forecast_at_its_own_level_with_its_promotions(blend, panel, sales):
    table = blend.forecast(panel, quantiles=[0.1, 0.9]).table
    assert table.columns == ["id", "step", "time", "forecast", "lower", "upper", "q0.1", "q0.9"]
    assert table["forecast"].to_numpy() == pytest.approx(sales[1], rel=0.15)
    scores = blend.evaluation
    assert scores["test"]["mase"] < 0.6 * scores["baselines"]["seasonal-naive"]["mase"]
    assert sum(scores["weights"].values()) == pytest.approx(1)


def test_a_reloaded_blend_forecasts_the_same_and_takes_new_series(blend, panel, sales, tmp_path):
    blend.save(tmp_path / "blend.safetensors")
    loaded = Model.load(tmp_path / "blend.safetensors")
    fresh, again = (
        model.forecast(data).table for model, data in ((blend, panel), (loaded, sales[0]))
    )
    assert again["upper"].to_numpy() == pytest.approx(fresh["upper"].to_numpy())
    renamed = sales[0].with_columns(pl.col("item") + " new")
    assert loaded.forecast(renamed).table["forecast"].to_numpy() == pytest.approx(sales[1], rel=0.2)


def test_models_of_format_2_still_open(sales):
    here = Path(__file__).parent
    blend = Model.load(here / "format2_blend.safetensors").forecast(sales[0])
    assert blend.table.row(0)[3:] == pytest.approx((6.7052, 6.2582, 7.1544), rel=1e-4)
    ridge = Model.load(here / "format2_window.safetensors").forecast(sample_series(500))
    assert ridge.table.row(0)[2:] == pytest.approx((929.773, 751.544, 1087.402), rel=1e-4)


def test_workers_change_nothing(blend, panel):
    with ThreadPoolExecutor(2) as pool:
        assert (
            train(quick(), panel, horizon=7, executor=pool).evaluation["weights"]
            == blend.evaluation["weights"]
        )


def test_with_no_time_auto_still_forecasts_and_says_what_it_left_out(panel):
    found = forecast(panel, 7, seconds=0)
    assert "pooled-ridge" in found.evaluation["skipped"]
    assert found.table["forecast"].is_finite().all()


@pytest.mark.parametrize("name", [name for name in USUAL if name != "mstl"])
def test_no_candidate_reads_a_value_after_its_origin(name, panel):
    forecaster = registry.create("forecaster", name, **{"trees": 5} if name == "lightgbm" else {})
    few = Panel.of([replace(one, known={}) for one in panel.series[:2]])
    other = Panel.of(
        [replace(one, values=np.r_[one.values[:-20], 3 * one.values[-20:]]) for one in few]
    )
    model = train(forecaster, few.without_last(20), horizon=7)
    first, second = (
        model.outlook_at((stack := model.stack(data)).at(np.arange(2), stack.lengths - 21))
        for data in (few, other)
    )
    assert name in model.evaluation["weights"]
    assert not [note for note in model.evaluation["notes"] if "stands in" in note]
    assert np.array_equal(first.quantiles([0.5, 0.9]), second.quantiles([0.5, 0.9]))


def test_scores_come_from_a_model_that_has_not_seen_their_rows():
    class Memory(PanelForecaster):
        def learn(self, task):
            self.rows = task.latest.values(1_000)[0, -task.lengths[0] :]

        def forecast(self, histories):
            return np.r_[self.rows, np.zeros(1_000)][histories.origins[:, None] + [1, 2]]

    noise = make_series(np.random.default_rng(0).normal(size=400))
    assert train(Memory(), noise, horizon=2).evaluation["test"]["rmse"] > 0.8


def test_mstl_follows_two_seasons():
    series = sample_series(500)
    assert (
        miss(forecast(series[:-24], 24, forecaster="mstl", seconds=0), series.values[-24:])
        < 0.15 * series.values.mean()
    )


def test_a_model_of_whole_days_serves_another_hour_and_says_so():
    series = sample_series(5_000)
    model = train("pooled-ridge", series[:4_800], horizon=24)
    for end, noted in ((4_848, False), (4_857, True)):
        found = model.forecast(series[:end])
        assert miss(found, series.values[end : end + 24]) < 0.1 * series.values.mean()
        assert any("another time of day" in note for note in found.notes) == noted


def test_what_is_not_known_ahead_is_not_used_as_if_it_were():
    driver = np.random.default_rng(0).normal(size=400)
    frame = pl.DataFrame({"date": days(400), "y": 10 + 2 * driver, "driver": driver})
    with pytest.raises(ForestepError, match="for 0 of the 3 steps"):
        forecast(frame, 3, future="driver")
    past = train("pooled-ridge", read_panel(frame, covariates="driver"), horizon=3)
    assert past.evaluation["test"]["rmse"] > 1.5
    ahead = train("ridge", read_panel(frame, future="driver"), horizon=3).evaluation
    assert ahead["test"]["rmse"] < 0.1
    assert "follows exactly from driver" in ahead["notes"][-1]
    with pytest.raises(ForestepError, match="decomposition cannot use driver"):
        train("decomposition", read_panel(frame, future="driver"))


def test_a_public_holiday_is_foreseen():
    import holidays

    time = days(1_090, "2021-01-01")
    closed = np.isin(time, np.array(list(holidays.Germany(years=range(2021, 2024))), "M8[D]"))
    values = np.random.default_rng(0).normal(100, 3, 1_090) - 60 * closed
    frame = pl.DataFrame({"date": time, "y": values})[:-5]
    found = forecast(frame, 5, holidays="DE", forecaster=quick())
    assert closed[-5:].tolist() == [False, False, False, True, True]
    assert miss(found, values[-5:]) < 8


def test_outliers_and_level_shifts_are_told_from_seasons():
    values = 100 + np.random.default_rng(0).normal(size=96) + np.resize([0] * 11 + [60], 96)
    values[50] += 80
    values[88:] += 40
    series = make_series(values, np.datetime64("2016-01") + np.arange(96))
    panel = Panel.of(series)
    kinds = Stack(panel, Schema.of(panel, 12)).jump_kinds
    assert {int(row): kinds[row] for row in np.flatnonzero(kinds)} == {50: OUTLIER, 88: SHIFT}
    found = forecast(series, 12, forecaster=quick())
    assert found.table["forecast"][:11].to_numpy() == pytest.approx(140, abs=8)
    assert found.table["forecast"][11] > 185


def test_pandas_comes_back_as_pandas_with_its_ids_and_zone():
    time = pd.date_range("2024-03-20", periods=264, freq="h", tz="Europe/Berlin")
    frame = pd.DataFrame(
        {"store": np.repeat([7, 9], 264), "time": time.append(time), "y": np.arange(528.0)}
    )
    found = forecast(frame, 3, forecaster="last-value")
    assert found.table["id"].tolist() == [7, 7, 7, 9, 9, 9]
    assert [str(stamp) for stamp in found.table["time"][:3]] == [
        str(time[-1] + pd.Timedelta(hours=n)) for n in (1, 2, 3)
    ]
    assert found.totals["forecast"].tolist() == [3 * 263, 3 * 527]


def test_a_reward_that_would_be_ignored_is_refused(load):
    with pytest.raises(ForestepError, match="would ignore the reward"):
        train("ridge", load, reward="log-error")


def test_chronos_loads_from_a_folder(tmp_path):
    from chronos.chronos_bolt import ChronosBoltModelForForecasting
    from transformers import T5Config

    sizes = {
        "context_length": 32,
        "prediction_length": 8,
        "input_patch_size": 4,
        "input_patch_stride": 4,
    }
    config = T5Config(
        d_model=8, d_ff=8, d_kv=4, num_layers=1, num_heads=1, vocab_size=2, decoder_start_token_id=0
    )
    config.chronos_config = sizes | {
        "quantiles": [n / 10 for n in range(1, 10)],
        "use_reg_token": True,
    }
    config.chronos_pipeline_class = "ChronosBoltPipeline"
    ChronosBoltModelForForecasting(config).save_pretrained(tmp_path)
    series, truth = monthly(60)
    found = forecast(series, 6, forecaster=quick(pretrained=str(tmp_path)))
    scores = found.evaluation["candidates"]
    assert scores["chronos"]["mase"] > scores["decomposition"]["mase"]  # Its weights are random.
    assert miss(found, truth[:6]) < 4


def test_real_short_series(shared):
    cars = read_series(shared / "series" / "car_sales.csv")
    for count in (36, 48):
        truth = cars.values[count : count + 12]
        found = forecast(cars[:count], 12, forecaster=quick())
        assert miss(found, truth) < np.abs(cars.values[count - 12 : count] - truth).mean()
