from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file

from forestep import ForestepError, PluginError, registry
from forestep import indicators as ta
from forestep.forecast import Forecaster, Model, Split, make_series, sample_series, train
from forestep.trading import Bars, sample_bars
from tests.forecast.conftest import hours, noisy_sine, small

AGENTS = ["td3-forecaster", "ddpg-forecaster", "sac-forecaster"]


def walk(count, seed=0):
    return 100 * np.exp(np.random.default_rng(seed).normal(0, 0.01, count).cumsum())


def test_without_a_refit_the_test_span_changes_nothing_that_is_saved_as_a_weight(load, tmp_path):
    other = load.values.copy()
    other[960:] = -3 * other[960:][::-1]
    files = []
    for series in (load, replace(load, values=other)):
        agent = small(policy_updates=20, policy_hidden="8")
        trained = train(
            agent, series, window=24, refit=False, cost=registry.create("cost", "servers")
        )
        trained.save(tmp_path / "model.safetensors")
        files.append((load_file(tmp_path / "model.safetensors"), trained))
    (first, one), (second, two) = files
    assert one.evaluation["test"]["rmse"] != two.evaluation["test"]["rmse"]
    assert (one.layout, one.decisions.tuned) == (two.layout, two.decisions.tuned)
    assert first["forecaster.network.body.layers.2.weight"].any()
    assert all(np.array_equal(first[name], second[name]) for name in {*first, *second})


@pytest.mark.parametrize("name", ["ridge", "td3-forecaster", "pooled-ridge"])
def test_the_saved_model_has_learnt_from_the_newest_rows(name, load):
    junk = load.values.copy()
    junk[960:] = np.random.default_rng(0).permutation(junk[960:])
    forecaster = small(warm_updates=20, updates=0) if name in AGENTS else name
    one, two = (
        train(forecaster, replace(load, values=values), horizon=6, baselines=())
        for values in (load.values, junk)
    )
    assert one.first_unseen(load) == len(load)
    first, second = (model.forecast(load[:900]).table["forecast"] for model in (one, two))
    assert first.to_numpy() != pytest.approx(second.to_numpy(), rel=1e-3)


def test_the_scaler_is_fitted_on_training_rows_and_test_windows_look_back():
    series = make_series(np.arange(100.0))
    split = Split.of(series, 10, 5, "60,20,15")
    assert split.train.layout.means == (29.5,)
    targets = [span.actual() for span in (split.train, split.validation, split.test)]
    assert [(part.min(), part.max()) for part in targets] == [(10, 59), (60, 79), (80, 94)]


@pytest.mark.parametrize(
    ("name", "params"),
    [
        ("sac-forecaster", {"base": "seasonal-naive", "discount": 0.99}),
        ("td3-forecaster", {"encoder": "transformer", "critic": "mlp", "warm_updates": 20}),
        *((name, {"units": 16, "updates": 60}) for name in ("lstm", "lstm-recursive")),
        ("transformer", {"updates": 20}),
        ("seasonal-naive", {}),
        ("ridge", {}),
    ],
)
def test_a_reloaded_model_forecasts_identically(name, params, load, tmp_path):
    if name in AGENTS:
        forecaster = small(name, updates=4, **params)
    else:
        forecaster = registry.create("forecaster", name, **params)
    trained = train(forecaster, load[:600], window=24, horizon=6, baselines=["last-value"])
    scores = trained.evaluation
    assert scores["test"]["rmse"] < scores["baselines"]["last-value"]["rmse"]
    trained.save(tmp_path / "model.safetensors")
    loaded = Model.load(tmp_path / "model.safetensors")
    assert loaded.forecast(load).table.equals(trained.forecast(load).table)


def test_a_model_of_format_1_still_opens():
    saved = Model.load(Path(__file__).with_name("format1.safetensors"))
    forecast = saved.forecast(sample_series(500), held=3)
    assert forecast.table["forecast"][0] == pytest.approx(894.2686, rel=1e-4)
    assert forecast.decision == 3


@pytest.mark.parametrize("name", AGENTS)
def test_rewards_alone_halve_the_error_of_the_last_value(name):
    agent = small(name, base="none", warm_start=False, updates=300)
    scores = train(agent, noisy_sine(), window=24).evaluation
    assert list(scores["stages"]) == ["base", "rl"]
    assert scores["test"]["rmse"] < 0.5 * scores["baselines"]["last-value"]["rmse"]


def test_stages_are_scored_apart_and_the_model_is_the_last_one_kept(model):
    scores = model.evaluation
    stages = scores["stages"]
    assert stages["base"]["test"]["rmse"] == scores["baselines"]["ridge"]["rmse"]
    assert stages["warm_start"]["kept"]
    last_kept = [stage for stage in stages.values() if stage["kept"]][-1]
    assert last_kept["test"]["rmse"] == scores["test"]["rmse"]


def test_on_a_random_walk_no_stage_is_kept():
    scores = train(small(), make_series(walk(1_500))).evaluation
    assert [stage["kept"] for stage in scores["stages"].values()] == [True, False, False]
    assert scores["test"]["rmse"] < 1.05 * scores["baselines"]["last-value"]["rmse"]
    assert scores["diagnostics"]["flat_forecast"]["fired"]


def test_a_trend_is_followed_beyond_the_training_range():
    series = make_series(np.arange(400) + 5 * np.sin(np.arange(400)))
    forecast = train(small(), series).forecast(series).table
    future = np.arange(400, 412)
    assert forecast["forecast"].to_numpy() == pytest.approx(future + 5 * np.sin(future), abs=0.1)
    assert forecast.columns == ["step", "forecast", "lower", "upper"]


def test_a_series_that_is_never_negative_gets_no_negative_forecast():
    falling = make_series(np.arange(300.0, 0, -1))
    table = train("ridge", falling).forecast(falling).table
    assert table["forecast"].min() == table["lower"].min() == 0
    shifted = make_series(falling.values - 200)
    assert train("ridge", shifted).forecast(shifted).table["forecast"][-1] == pytest.approx(-211)


@pytest.mark.parametrize(
    "values", [np.zeros(40), np.full(40, 0.1), np.arange(12) % 3, np.eye(60)[7]]
)
def test_short_and_degenerate_series_train_with_the_defaults(values):
    series = make_series(values)
    trained = train(small(warm_updates=10, updates=4), series)
    assert "short" in trained.evaluation["notes"][0]
    table = trained.forecast(series).table
    assert (table["lower"] <= table["forecast"]).all()
    assert (table["forecast"] <= table["upper"]).all()
    assert table["forecast"].max() <= values.max() + 0.01


def test_a_covariate_that_leads_the_series_is_used():
    driver = np.random.default_rng(0).normal(size=800)
    series = make_series(np.roll(driver, 3) + 9, covariates={"driver": driver})
    alone = train("ridge", replace(series, covariates={}), window=8, horizon=3)
    assert alone.evaluation["test"]["rmse"] > 0.9
    assert train("ridge", series, window=8, horizon=3).evaluation["test"]["rmse"] < 0.5


def test_scores_against_a_hand_calculation():
    series = make_series([1, 3, 1, 3, 2, 2, 4, 0, 5])
    scores = train("last-value", series, window=1, horizon=2, split="4,2,3").evaluation["test"]
    assert scores["rmse_by_step"] == pytest.approx([10**0.5, 2.5**0.5])
    assert scores["mse_scaled"] == pytest.approx(6.25)
    assert scores["mae"] == pytest.approx(2.25)
    assert scores["mape"] == pytest.approx((2 / 4 + 1 / 5) / 2)


def test_seasonal_naive_finds_the_season():
    series = make_series(np.tile(np.random.default_rng(0).normal(size=7), 60))
    assert train("seasonal-naive", series).evaluation["test"]["rmse"] == pytest.approx(0, abs=1e-12)


def test_intervals_follow_a_change_of_volatility():
    steps = np.random.default_rng(1).normal(size=10_000) * np.repeat([1, 4], [8_000, 2_000])
    scores = train("last-value", make_series(steps.cumsum()), horizon=4, baselines=()).evaluation
    assert 0.86 < scores["test"]["coverage"] < 0.94


def test_seeds_give_a_median_and_the_best_on_validation_is_kept(load):
    def run(**options):
        return train(small(updates=0, warm_updates=60), load, window=24, **options).evaluation

    each, together = [run(seed=seed) for seed in (5, 6, 7)], run(seed=5, seeds=3)
    errors = [scores["test"]["rmse"] for scores in each]
    assert together["over_seeds"]["rmse"]["all"] == errors
    assert together["over_seeds"]["rmse"]["median"] == np.median(errors)
    assert together["seed"] == min(each, key=lambda scores: scores["validation"]["mae"])["seed"]


def test_an_executor_gives_the_same_result(load):
    def run(**options):
        return train(small(warm_updates=30, updates=4), load, seeds=2, **options).evaluation

    with ThreadPoolExecutor(2) as pool:
        assert run(executor=pool)["stages"] == run()["stages"]


def test_training_goes_on_with_new_data_and_keeps_the_scaler(model):
    longer = sample_series(1_200, seed=1)
    shifted = make_series(np.roll(longer.values, 48), hours(1_200, "2024-04-01"), name="load")
    resumed = train(model, shifted)
    assert resumed.layout == model.layout
    scores = resumed.evaluation
    assert scores["test"]["rmse"] < 0.8 * scores["resumed"]["test_before"]["rmse"]


def test_only_the_parameters_of_training_can_change_on_loading(model, tmp_path):
    model.save(path := tmp_path / "model.safetensors")
    assert Model.load(path, updates=7).forecaster.updates == 7
    for params in ({"base": "none"}, {"hidden": "5"}):
        with pytest.raises(ForestepError, match="do not fit these parameters"):
            Model.load(path, **params)


def test_a_resumed_model_is_not_tested_on_rows_that_it_has_seen(model, load):
    with pytest.raises(ForestepError, match="already learnt"):
        train(model, load[:900], refit=False)
    assert train(model, load).evaluation["test"] == model.evaluation["test"]
    longer = make_series(np.r_[load.values, load.values[:100]], hours(1_300), name="load")
    assert train(model, longer).evaluation["split"]["test"]["from"] == longer.label(1_200)


def test_the_indicator_knows_no_later_bar_and_no_training_bar(tmp_path):
    bars = sample_bars(400)
    trained = train("ridge", make_series(bars.close, bars.time, name="Close")[:320], horizon=3)
    trained.save(path := tmp_path / "model.safetensors")
    values = ta.forecast(bars, path, step=2)
    assert np.flatnonzero(np.isfinite(values))[0] == 319
    cut = bars[:350]
    assert ta.forecast(cut, path, step=2) == pytest.approx(values[:350], nan_ok=True, rel=1e-12)
    expected = trained.forecast(make_series(cut.close, cut.time)).table["forecast"][1]
    assert values[349] == pytest.approx(expected)
    prices = dict.fromkeys(("open", "high", "low", "close"), bars.close)
    with pytest.raises(ForestepError, match="steps of 1 day"):
        ta.forecast(Bars(time=hours(400), **prices), path)


def test_a_forecast_needs_a_whole_window_of_the_models_step(model, load):
    with pytest.raises(ForestepError, match="last 24 values, but load has 10"):
        model.forecast(load[:10])
    kept = np.r_[0:100, 120:130]
    with pytest.raises(ForestepError, match="long gap lies before 2024-01-06"):
        model.forecast(make_series(load.values[kept], load.time[kept]))
    with pytest.raises(ForestepError, match="steps of 2 hours"):
        model.forecast(make_series(load.values[::2], load.time[::2]))
    assert len(model.forecast(load[:24]).table) == 6


@pytest.mark.parametrize(
    ("answer", "error", "message"),
    [
        (lambda windows: windows.values, ForestepError, "shape"),
        (lambda windows: np.full((len(windows), 12), np.nan), ForestepError, "NaN"),
        (lambda windows: 1 / 0, PluginError, "ZeroDivisionError"),
    ],
)
def test_a_faulty_plugin_is_named(answer, error, message, load):
    class Faulty(Forecaster):
        def predict(self, windows):
            return answer(windows)

    with pytest.raises(error, match=f"Faulty.*{message}"):
        train(Faulty(), load)
