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
