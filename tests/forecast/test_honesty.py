"""No later row reaches a forecast or a choice, and no input is passed over."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from forestep import ForestepError, registry
from forestep.forecast import (
    Forecaster,
    Panel,
    forecast,
    make_series,
    read_panel,
    sample_series,
    train,
)
from forestep.forecast.models.panel_forecaster import PanelForecaster
from tests.forecast.conftest import days, quick


@pytest.mark.parametrize("later", [0.0, -3.0, 0.5])
def test_later_zeros_signs_and_fractions_change_no_earlier_forecast(later):
    week = np.resize([1, 1, 1, 1, 2, 3, 1], 200)
    sales = 4.0 + np.random.default_rng(0).poisson(np.linspace(9, 1, 200) * week)
    sales[100] = 900
    series = make_series(sales, days(200))
    other = replace(series, values=np.r_[sales[:140], np.full(60, later)])
    model = train(quick(), series[:140], horizon=7)
    first, second = (model.outlook(one, 130)[:10] for one in (series, other))
    assert np.array_equal(first.forecast, second.forecast)
    assert np.array_equal(first.quantiles([0.001, 0.9]), second.quantiles([0.001, 0.9]))


def test_the_test_rows_choose_no_season_and_no_window():
    noise = np.random.default_rng(0).normal(size=900)
    waves = noise + np.r_[np.zeros(450), 9 * np.sin(np.arange(450) * np.pi / 30)]
    first, second = (
        train("ridge", make_series(values), split=(350, 100, 450), refit=False, baselines=())
        for values in (noise, waves)
    )
    assert (first.layout, first.schema) == (second.layout, second.schema)


def late_cycle(rows, first):
    """Noise, and the same noise with a strong cycle of 10 steps from row `first` on."""
    noise, steps = 50 + np.random.default_rng(0).normal(size=rows), np.arange(rows)
    return noise, noise + 30 * np.sin(steps * np.pi / 5) * (steps >= first)


def spied(data, **settings):
    """A model of seasonal means, and the seasons and forecast at each of its series and origins."""
    made = {}

    class Spy(PanelForecaster):
        def forecast(self, histories):
            schema = histories.schema
            means = np.nanmean(histories.values(2 * schema.season), 1)
            for series, origin, mean in zip(
                histories.series, histories.origins, means, strict=True
            ):
                made.setdefault((series, origin), []).append((schema.seasons, mean))
            return np.repeat(means[:, None], schema.horizon, 1)

    return train(Spy(), data, horizon=5, workers=1, **settings), made


@pytest.mark.parametrize("stamps", [None, days(400)])
def test_rows_after_an_origin_change_neither_its_season_nor_its_forecast(stamps):
    plain, cyclic = (make_series(values, stamps) for values in late_cycle(400, 305))
    (first, before), (second, after) = spied(plain), spied(cyclic)
    early = [key for key in before if key[1] < 305]
    assert early
    assert [before[key] for key in early] == [after[key] for key in early]
    assert second.evaluation["origins"]["seasons"] == list(first.schema.seasons)
    assert first.schema.seasons != second.schema.seasons == after[0, 399][0][0] == (10,)
    notes = [" ".join(one.evaluation["notes"]) for one in (first, second)]
    assert ["that of all rows (10)" in text for text in notes] == [False, True]


def test_another_series_later_rows_choose_no_season():
    noise, cyclic = late_cycle(800, 200)
    ended = make_series(noise[:200], days(200))
    model, made = spied(Panel.of({"a": ended, "b": make_series(cyclic, days(800))}))
    assert model.schema.seasons == (10,)
    assert {own[0][0] for (series, at), own in made.items() if series == 0 and at < 199} == {(7,)}


def test_the_rows_that_judge_decisions_choose_no_season():
    (_, before), (_, after) = (
        spied(make_series(values), problem="inventory", agent="none")
        for values in late_cycle(400, 290)
    )
    early = [key for key in before if key[1] < 290]
    assert len(early) > 100
    assert [before[key] for key in early] == [after[key] for key in early]


def test_a_season_that_shows_late_serves_the_forecast_and_the_saved_model(tmp_path):
    series = make_series(late_cycle(400, 305)[1])
    model = train(quick(), series, horizon=10)
    model.save(tmp_path / "model.safetensors")
    fresh, loaded = (
        one.forecast(series).table["forecast"].to_numpy()
        for one in (model, type(model).load(tmp_path / "model.safetensors"))
    )
    assert loaded == pytest.approx(fresh)
    assert np.corrcoef(fresh, series.values[-10:])[0, 1] > 0.9


def test_a_reward_reaches_a_forecaster_of_windows_on_many_series():
    rewards = set()

    class Listening(Forecaster):
        def fit(self, task):
            rewards.add(type(task.reward).__name__)

        def predict(self, windows):
            return np.repeat(windows.last, windows.horizon, 1)

    panel = Panel.of({name: sample_series(300, seed=ord(name)) for name in "ab"})
    train(Listening(), panel, horizon=2, reward="log-error")
    assert rewards == {"LogError"}


def test_a_known_column_that_no_candidate_reads_is_refused_or_named():
    frame = pl.DataFrame({"date": days(9), "y": [5, 6, 5, 7, 6, 5, 6, None, None], "price": 2.0})
    blind = registry.create("forecaster", "auto", candidates="decomposition,last-value")
    with pytest.raises(ForestepError, match="decomposition and last-value cannot use price"):
        forecast(frame, 2, future="price", forecaster=blind)
    notes = forecast(frame, 2, future="price", forecaster=quick()).evaluation["notes"]
    assert any("does not depend on price" in note for note in notes)


def test_a_resumed_model_refuses_other_seasons(load):
    model = train("ridge", load[:600], baselines=())
    with pytest.raises(ForestepError, match="keeps its seasons"):
        train(model, load, season=12)


def test_the_sales_of_one_day_add_up():
    random = np.random.default_rng(0)
    day = np.r_[0, random.integers(300, size=100), 299]
    lines = pl.DataFrame({"date": days(300)[day], "y": random.integers(1, 3, len(day))})
    with pytest.raises(ForestepError, match="--missing zero"):
        read_panel(lines)
    (series,) = read_panel(lines, missing="zero")
    assert series.values.tolist() == np.bincount(day, lines["y"]).tolist()


def test_one_quantile_needs_no_list(load):
    assert "q0.9" in forecast(load, 2, forecaster="last-value", quantiles=0.9).table.columns


def test_a_list_of_rare_sales_keeps_its_months_and_times_of_day_are_refused():
    sold = np.array([0, 2, 4, 7, 9, 12, 14, 15])
    months = (np.datetime64("2023-01") + sold).astype("datetime64[D]")
    (series,) = read_panel(pl.DataFrame({"date": months, "y": 5}), missing="zero")
    assert np.flatnonzero(series.values).tolist() == sold.tolist()
    times = np.datetime64("2024-01-01", "ms") + 1_000 * np.random.default_rng(0).integers(
        9**7, size=99
    )
    with pytest.raises(ForestepError, match="time of each sale"):
        read_panel(pl.DataFrame({"time": times, "y": 1}), missing="zero")


def test_ids_that_differ_only_in_spelling_are_named():
    frame = pl.DataFrame({"date": days(9), "item": ["Tea"] * 8 + ["TEA."], "y": 1.5})
    assert any("Tea and TEA. differ only" in note for note in read_panel(frame).notes)
