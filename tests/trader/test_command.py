from pathlib import Path

import polars as pl
import pytest

SMALL = ("-p", "history=4", "-p", "hidden=16", "-p", "updates=60")
OWN_REWARD = """
from forestep.trading.rewards import Reward

class Favourite(Reward):
    side: int = 1

    def rewards(self, steps):
        return 1.0 * (steps.side == self.side)
"""


@pytest.fixture
def file(sine, tmp_path):
    columns = ("time", "open", "high", "low", "close", "volume")
    pl.DataFrame({name: getattr(sine, name) for name in columns}).write_csv(tmp_path / "sine.csv")
    return "sine.csv"


def test_a_backtest_repeats_the_test_that_training_reported(cli, file):
    trained = cli(
        "train", "dqn-trader", file, *SMALL, "--out", "m", "--commission", 0.001, "--json"
    ).json
    tested = cli("backtest", "dqn-trader", file, "-p", "model=m", "--commission", 0.001, "--json")
    for key in ("bars", "hit_rate", "candle_reward", "total_return"):
        assert trained["test"][key] == tested.json[key]
    assert trained["test"]["bars"] == 200
    assert {"buy_and_hold", "flat", "random"} <= trained["baselines"].keys()
    assert "Only bars after" in tested.err


def test_it_shows_curves_seeds_and_baselines(cli, file, browse):
    outcome = cli("train", "dqn-trader", file, *SMALL, "--seeds", 2, "--report", "r.html")
    for text in ("Validation score", "median of 2 seeds", "Buy and hold", "promises no profit"):
        assert text in outcome.out
        assert text in Path("r.html").read_text()
    assert "not saved" in outcome.err
    browse(Path("r.html"))


def test_an_outside_reward_trains_and_a_model_file_never_runs_it(cli, file):
    Path("own.py").write_text(OWN_REWARD)
    reward = ("-p", "reward=own.py:Favourite")
    options = ("-p", "reward_settings=side=-1", "--out", "m", "--json")
    assert cli("train", "dqn-trader", file, *SMALL, *reward, *options).json["test"]["trades"] == 1
    assert "give it again" in cli("train", "dqn-trader", file, "--resume", "m").err
    assert cli("train", "dqn-trader", file, "--resume", "m", *reward).status == 0
    Path("own.py").unlink()
    assert cli("backtest", "dqn-trader", file, "-p", "model=m", "--json").json["trades"] == 1


@pytest.mark.parametrize(
    ("tokens", "message"),
    [
        (("train", "dqn-trader", "sine.csv", "--out", "sine.csv"), "also an input"),
        (("train", "dqn-trader", "--out", "no/m"), "does not exist"),
        (("train", "dqn-trader", "--resume", "sine.csv"), "no model file"),
        (("train", "dqn-trader", "--split", "0.9,0.2,0.1"), "split asks for"),
        (("train", "dqn-trader", "--seeds", "0"), "seeds"),
        (("train", "dqn-trader", "--device", "tpu"), "no device"),
        (("train", "sma-cross"), "does not learn"),
        (("backtest", "dqn-trader"), "needs a trained model"),
    ],
)
def test_mistakes_exit_with_a_message(cli, file, tokens, message):
    outcome = cli(*tokens)
    assert outcome.status == 2
    assert message in outcome.err
