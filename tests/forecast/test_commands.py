import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from forestep.checkpoint import Checkpoint
from tests.forecast.conftest import QUICK, shops

SMALL = ["-p", "hidden=16", "-p", "warm_updates=20", "-p", "updates=4"]
NAME = "<b>Load</b> & co"


@pytest.fixture
def files(cli, load):
    pl.DataFrame({"time": load.time, NAME: load.values, "other": 1.0}).write_csv("load.csv")
    assert (
        cli("train", "ridge-forecaster", "load.csv", "--column", NAME, "--out", "m.st").status == 0
    )


def test_train_then_forecast(cli, files, browse):
    sizes = ["--window", 24, "--horizon", 5, "--split", "800,200,200", "--column", NAME]
    flags = [*sizes, *SMALL, "--out", "m.safetensors", "--json"]
    scores = cli("train", "td3-forecaster", "load.csv", *flags).json
    assert list(scores["baselines"]) == ["last-value", "seasonal-naive", "ridge"]
    for own in (scores["test"], *scores["baselines"].values()):
        assert own["windows"] == 196
        assert own["rmse"] == pytest.approx(np.sqrt(np.mean(np.square(own["rmse_by_step"]))))
        assert min(own["mae"], own["mse_scaled"]) > 0

    outputs = ["--out", "f.csv", "--report", "f.html"]
    assert cli("forecast", "load.csv", "--model", "m.safetensors", *outputs).status == 0
    table = pl.read_csv("f.csv")
    assert table.columns == ["step", "time", "forecast", "lower", "upper"]
    assert table["time"].to_list() == [f"2024-02-20 0{hour}:00:00" for hour in range(5)]
    assert 500 < table["forecast"][0] < 1_500
    page = browse("f.html")
    assert page.count('class="main-svg"') >= 2
    assert "<b>Load" not in page
    assert all(text in page for text in ("Error by step", "seasonal-naive", "warm start"))


def test_a_higher_level_widens_the_intervals(cli, files):
    usual, sure = (
        cli("forecast", "load.csv", "--model", "m.st", "--level", level, "--json").json["forecast"][
            0
        ]
        for level in (0.9, 0.99)
    )
    assert sure["lower"] < usual["lower"] < usual["forecast"] < usual["upper"] < sure["upper"]


def test_without_a_file_the_sample_is_called_synthetic(cli):
    outcome = cli("train", "ridge", "--cost", "servers", "--out", "m.st")
    assert "synthetic" in outcome.err
    assert "rule with hysteresis" in outcome.out
    assert "Decision for the next step" in cli("forecast", "--model", "m.st", "--held", 2).out


def test_a_model_file_never_chooses_the_code_that_runs(cli, files):
    Path("own.py").write_text(
        "from forestep.forecast import Forecaster\n"
        "open('imported', 'w').close()\n"
        "class Drift(Forecaster):\n"
        "    def fit(self, task):\n"
        "        self.drift = (task.train.targets() - task.train.windows().last).mean(0)\n"
        "    def predict(self, windows):\n"
        "        return windows.last + self.drift\n"
    )
    saved = Checkpoint.load("m.st")
    saved.info["plugin"] = "own.py:Drift"
    saved.save("edited.st")
    assert "--plugin" in cli("forecast", "load.csv", "--model", "edited.st").err
    assert not Path("imported").exists()
    assert cli("train", "own.py:Drift", "--workers", 2, "--out", "own.st").status == 0
    assert "--plugin" in cli("forecast", "--model", "own.st").err
    assert cli("forecast", "--model", "own.st", "--plugin", "own.py:Drift").status == 0


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("train ridge load.csv", "--column"),
        ("train ridge load.csv --column other --out load.csv", "also an input"),
        ("train ridge --window 0", "window must be within 1 to 4,096"),
        ("train ridge --horizon 1000000", "horizon must be within"),
        ("train ridge --window 2500", "training span has 2,100 of the 3,000 rows"),
        ("train ridge --split 2000,5,500 --horizon 6", "validation span has 5"),
        ("train ridge --split 0.5,0.5", "three"),
        ("train ridge --seeds 0", "seeds"),
        ("train ridge --since soon", "2021-03-15"),
        ("train ridge --reward rsme", "Did you mean 'rmse'"),
        ("train ridge --cost servers --cost-param capacity=0", "above 0"),
        ("train ridge --covariates x", "synthetic"),
        ("train td3-forecaster -p batch=0", "batch must be"),
        ("train td3-forecaster -p discount=1", "discount must be"),
        ("train td3-forecaster --device tpu", "no device"),
        ("train td3-forecaster load.csv --resume m.st", "made by ridge"),
        ("train ridge load.csv --resume m.st --horizon 3", "keeps its window"),
        ("forecast load.csv --model load.csv", "no model file"),
        ("forecast load.csv --model m.st --horizon 3", "forecasts 12 steps"),
        ("forecast load.csv --model m.st --seconds 3", "for fitting a model"),
        ("forecast load.csv --quantiles a", "0.1,0.9"),
        ("train auto --split 0.6,0.2,0.2", "rolling origins"),
        ("forecast load.csv --model m.st --out load.csv", "also an input"),
        ("forecast load.csv --model m.st --level 90", "as in 0.9"),
        ("forecast load.csv --model m.st --held 1", "no decisions"),
    ],
)
def test_mistakes(cli, files, line, message):
    before = Path("load.csv").read_bytes()
    outcome = cli(*line.split())
    assert (outcome.status, outcome.out) == (2, "")
    assert message in outcome.err
    assert Path("load.csv").read_bytes() == before


@pytest.mark.parametrize("tensor", ["forecaster.weights", "spread.by_step"])
def test_a_damaged_model_is_called_so(cli, files, tensor):
    saved = Checkpoint.load("m.st")
    saved.tensors[tensor] = saved.tensors[tensor][:3]
    saved.save("m.st")
    outcome = cli("forecast", "load.csv", "--model", "m.st")
    assert outcome.status == 2
    assert "damaged" in outcome.err


def test_a_baseline_is_saved_and_used_without_the_rl_extra(cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    assert cli("train", "ridge-forecaster", "--out", "ridge.safetensors").status == 0
    assert cli("forecast", "--model", "ridge.safetensors", "--out", "future.csv").status == 0
    assert Path("future.csv").exists()


def test_one_command_from_a_table_to_a_forecast(cli, browse):
    frame, truth = shops()
    frame.with_columns(pl.col("item").replace("item 0", NAME)).write_csv("sales.csv")
    asked = ["--horizon", 7, "--id", "item", "--future", "promo", "-p", f"candidates={QUICK}"]
    outputs = ["--out", "f.csv", "--totals", "t.csv", "--report", "f.html"]
    outcome = cli("forecast", "sales.csv", *asked, "--quantiles", "0.1,0.9", *outputs)
    assert all(text in outcome.out for text in ("forecast blends", "MASE", "seasonal naive"))
    table, totals = pl.read_csv("f.csv"), pl.read_csv("t.csv")
    assert table.columns == ["id", "step", "time", "forecast", "lower", "upper", "q0.1", "q0.9"]
    assert table["forecast"].to_numpy() == pytest.approx(truth, rel=0.15)
    assert totals["forecast"].sum() == pytest.approx(table["forecast"].sum())
    page = browse("f.html")
    assert "largest error" in page
    assert "<b>Load" not in page

    assert cli("train", "auto", "sales.csv", *asked, "--out", "m.safetensors").status == 0
    again = cli("forecast", "sales.csv", "--model", "m.safetensors", "--json").json["forecast"]
    assert [row["forecast"] for row in again] == pytest.approx(table["forecast"].to_list())


def test_a_saved_model_says_how_it_has_done_since(cli):
    assert cli("train", "ridge", "--until", "2024-03-31", "--out", "m.st").status == 0
    assert "origins since its training" in cli("forecast", "--model", "m.st").out
