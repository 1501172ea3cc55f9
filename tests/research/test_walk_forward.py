import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from pytest import approx

import forestep as fs
from forestep.checkpoint import Checkpoint
from forestep.trading.learning.learner import Fit, Learner
from forestep.trading.walkforward.windows import lay_windows
from tests.research.strategies import Cross, CrossByBar, Peeking, bars_of, trending

BARS = fs.sample_bars(1_000)
GRID = {"fast": [3, 10, 20], "slow": [30, 60]}
WINDOWS = {"train": 300, "test": 200}


def test_windows_roll_or_stay_anchored_and_leave_a_gap():
    assert lay_windows(BARS.time, None, 500, 200, 10, False) == [
        (0, 500, 510, 710),
        (200, 700, 710, 910),
        (400, 900, 910, 1_000),
    ]
    assert lay_windows(BARS.time, None, 0.4, "0.3", 0, True) == [
        (0, 400, 400, 700),
        (0, 700, 700, 1_000),
    ]


def test_windows_by_the_calendar_and_from_a_start():
    walk = fs.walk_forward(
        Cross, BARS, train="1y", test="6mo", gap="1w", start="2016-03-01", end="2017-06"
    )
    dates = walk.windows.select(pl.nth(range(4)).dt.to_string("%F")).rows()
    assert dates == [
        ("2015-02-23", "2016-02-22", "2016-03-01", "2016-08-31"),
        ("2015-08-25", "2016-08-24", "2016-09-01", "2017-02-28"),
        ("2016-02-22", "2017-02-21", "2017-03-01", "2017-06-30"),
    ]


@pytest.mark.parametrize("strategy", [Cross, CrossByBar])
def test_each_window_takes_the_winner_of_its_own_past(strategy):
    walk = fs.walk_forward(strategy, BARS, GRID, gap=5, commission=0.001, **WINDOWS)
    assert len(walk.windows) == 4
    for row in walk.windows.iter_rows(named=True):
        table = fs.sweep(
            strategy, BARS, GRID, start=row["train_start"], end=row["train_end"], commission=0.001
        )
        assert table.best == {"fast": row["fast"], "slow": row["slow"]}
        assert table.result.stats["sharpe"] == row["train_sharpe"]
    assert (walk.windows["test_total_return"] + 1).product() == approx(
        walk.stats["total_return"] + 1
    )
    assert walk.result.time[0] == BARS.time[305]


@pytest.mark.parametrize("strategy", [Cross, CrossByBar, "breakout", "momentum-rotation"])
def test_with_nothing_to_choose_it_is_a_plain_backtest(strategy):
    costs = {"commission": 0.001, "deposits": {"2017-01-02": 500}}
    walk = fs.walk_forward(strategy, BARS, **WINDOWS, **costs)
    assert walk.stats == fs.backtest(strategy, BARS, start=BARS.time[300], **costs).stats


@pytest.mark.parametrize("strategy", [Cross, CrossByBar])
def test_positions_follow_each_windows_choice(strategy):
    walk = fs.walk_forward(strategy, BARS, GRID, **WINDOWS)
    picks = walk.windows.select("fast", "slow").rows()
    assert len(set(picks)) > 1
    held = np.zeros(len(BARS))
    for span, pick, before in zip(walk.spans, picks, [None, *picks], strict=False):
        alone = fs.backtest(strategy(fast=pick[0], slow=pick[1]), BARS).position()
        held[span.test_start + 1 :] = alone[span.test_start + 1 :]
        if strategy is CrossByBar and pick != before:
            held[span.test_start] = 0
    assert walk.result.position().tolist() == held[300:].tolist()


def test_a_new_strategy_hears_only_of_its_own_fills():
    class Holding(fs.Strategy):
        side: int = 1

        def on_bar(self, ctx):
            if not ctx.position:
                self.order = (ctx.buy if self.side > 0 else ctx.sell)(qty=1)

        def on_fill(self, ctx, fill):
            assert fill.order == self.order.id

    wave = bars_of(100 + 10 * np.sin(np.arange(400) / 30))
    walk = fs.walk_forward(Holding, wave, {"side": [1, -1]}, train=20, test=20)
    assert (
        (walk.result.fills["tag"] == "handover").sum()
        == walk.windows["side"].diff().abs().sum() / 2
        > 2
    )


def test_a_strategy_may_tag_its_own_orders_handover():
    heard = []

    class Tagging(fs.Strategy):
        def on_bar(self, ctx):
            (ctx.sell if ctx.position else ctx.buy)(qty=1, tag="handover")

        def on_fill(self, ctx, fill):
            heard.append(ctx.index)

    walk = fs.walk_forward(Tagging, BARS[:60], train=20, test=40, workers=1, guard=False)
    assert len([index for index in heard if index > 20]) == len(walk.result.fills) == 39


def test_later_bars_change_no_earlier_choice_or_equity():
    close = BARS.close.copy()
    real = fs.walk_forward(Cross, bars_of(close), GRID, **WINDOWS)
    close[700:] = close[700:][::-1]
    other = fs.walk_forward(Cross, bars_of(close), GRID, **WINDOWS)
    assert_frame_equal(
        *(walk.windows.select("fast", "slow", "train_sharpe")[:3] for walk in (real, other))
    )
    assert np.array_equal(real.result.equity[:400], other.result.equity[:400])


def test_warmup_bounds_the_bars_that_a_training_run_sees():
    lengths = set()

    class Counting(Cross):
        def rules(self, bars):
            lengths.add(len(bars))
            return super().rules(bars)

    short = fs.walk_forward(Counting, BARS, GRID, warmup=60, guard=False, workers=1, **WINDOWS)
    assert lengths == {300, 360, 1_000}
    assert_frame_equal(short.windows, fs.walk_forward(Cross, BARS, GRID, **WINDOWS).windows)


def test_a_planted_edge_survives_and_a_leak_is_stopped():
    assert fs.walk_forward("sma-cross", trending(), GRID | {"short": True}).overfitting.significant
    assert not fs.walk_forward("sma-cross", fs.sample_bars(3_000), GRID).overfitting.significant
    with pytest.raises(fs.LookAheadError):
        fs.walk_forward(Peeking, BARS, {"ahead": [0, 1]})


class Drift(Learner):
    """Learns the sign of the training bars' change, and trades it or its opposite."""

    follow: int = 1

    def fit(self, task):
        close = task.bars.close
        side = self.follow * np.sign(close[task.train_end - 1] - close[0])
        score = side * (close[-1] - close[task.train_end - 1])
        return Fit(Checkpoint("drift", {"side": np.array([side])}), score)

    def on_bar(self, ctx):
        ctx.target(qty=self.checkpoint.tensors["side"][0])


def test_a_learner_is_retrained_in_each_window_also_in_processes():
    on_bar = Drift.on_bar
    here, spawned = (
        fs.walk_forward(Drift, BARS, {"follow": [1, -1]}, train=200, test=100, workers=n)
        for n in (1, 2)
    )
    for span, chosen in zip(here.spans, here.chosen, strict=True):
        assert chosen.model.info["seen_until"] == str(BARS.time[span.train_end - 1])
        validated = np.sign(BARS.close[span.train_end - 1] - BARS.close[span.train_end - 51])
        assert here.result.position()[span.test_start - 200 + 1] == validated
    assert_frame_equal(here.windows, spawned.windows)
    assert np.array_equal(here.result.equity, spawned.result.equity)
    assert Drift.on_bar is on_bar


class Regression(Learner):
    """Holds a model of scikit-learn, which learns the next return from a column."""

    def fit(self, task):
        from sklearn.linear_model import LinearRegression

        score, close = task.bars.matrix(lambda one: one["score"])[:-1], task.bars.matrix()
        label, rows = close[1:] / close[:-1] - 1, task.training
        model = LinearRegression().fit(score[rows].reshape(-1, 1), label[rows].ravel())
        model.seen = task.bars.time[-1], rows.stop, task.validation.start
        return Fit(model, 0.0)

    def weights(self, bars):
        score = bars.matrix(lambda one: one["score"])
        return np.sign(self.fitted.predict(score.reshape(-1, 1))).reshape(score.shape) / 4


def with_a_score(seed, **columns):
    random = np.random.default_rng(seed)
    score = random.normal(size=600)
    returns = np.append(0, 0.003 * score[:-1]) + random.normal(0, 0.01, 600)
    return bars_of(100 * np.exp(np.cumsum(returns))).with_columns(score=score, **columns)


def test_a_learner_holds_any_model_on_a_portfolio_with_a_purge_gap(tmp_path):
    pytest.importorskip("sklearn")
    bars = {name: with_a_score(seed) for seed, name in enumerate("ABC")}
    walk = fs.walk_forward(Regression, bars, train=200, test=200, gap=5, workers=1)
    assert (walk.guard, walk.overfitting.significant) == ("sampled", True)
    for span, chosen in zip(walk.spans, walk.chosen, strict=True):
        assert chosen.model.held.seen == (bars["A"].time[span.test_start - 6], 145, 150)
    with pytest.raises(fs.ForestepError, match="LinearRegression cannot be saved"):
        walk.chosen[0].model.save(tmp_path / "model")


def test_a_label_column_that_reaches_past_the_gap_is_purged():
    pytest.importorskip("sklearn")
    bars = with_a_score(0)
    bars = bars.with_columns(label=np.append(bars.close[10:] / bars.close[:-10], [np.nan] * 10))
    walk = fs.walk_forward(Regression, bars, train=300, test=300, workers=1)
    assert walk.chosen[0].model.held.seen[0] <= bars.time[300 - 10]
    assert any("'label' looks about 10 bars ahead" in note for note in walk.result.notes)


@pytest.mark.parametrize("kind", [Cross, CrossByBar])
def test_proven_signals_are_worked_out_once_and_choose_as_each_window_would(kind):
    calls = []

    class Counting(kind):
        def setup(self, bars):
            calls.append(self.fast)
            super().setup(bars)

    def walk(**options):
        calls.clear()
        return fs.walk_forward(Counting, BARS, GRID, train=200, guard=False, workers=1, **options)

    reused, count = walk(test=20), len(calls)
    assert count < 40 * 6 / 4
    assert_frame_equal(reused.windows, walk(test=20, warmup=1_000).windows, check_exact=True)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"train": 1_000}, "leave none to test"),
        ({"train": "99999y"}, "leave none to test|longer than any"),
        ({"train": 1}, "under two bars"),
        ({"test": 0}, "test must be"),
        ({"test": "3M"}, "test must be"),
        ({"test": "1s"}, "over 10,000 windows"),
        ({"gap": -1}, "gap must be"),
        ({"gap": 2.5}, "gap must be"),
        ({"start": "2015-02-01"}, "it can be 2016-07-14 or later"),
        ({"grid": {"fast": 0}}, "(?s)Nothing could be chosen.*whole number"),
        ({"objective": "sharp"}, "Did you mean"),
    ],
)
def test_mistakes_are_named(options, message):
    with pytest.raises(fs.ForestepError, match=message):
        fs.walk_forward(Cross, BARS, **options)


def test_the_command(cli, browse):
    flags = (
        "walk-forward",
        "sma-cross",
        "-p",
        "fast=5:15:5",
        "--train",
        "2y",
        "--test",
        "500",
        "--anchored",
    )
    answer = cli(
        *flags, "--json", "--report", "r.html", "--out", "w.csv", "--export", "tables"
    ).json
    walk = fs.walk_forward(
        "sma-cross", fs.sample_bars(), {"fast": [5, 10, 15]}, train="2y", test=500, anchored=True
    )
    assert answer["final_equity"] == walk.stats["final_equity"]
    assert [row["fast"] for row in answer["windows"]] == walk.windows["fast"].to_list()
    assert len(pl.read_csv("w.csv")) == 3
    assert len(pl.read_csv("tables/fills.csv")) == len(walk.result.fills)
    assert "Sharpe ratio by window" in browse("r.html")
    assert "of 3 test window(s) made money" in " ".join(cli(*flags).out.split())


def test_a_period_is_spelt_as_in_resampling():
    short, long = (
        fs.walk_forward(Cross, BARS, train=t, test=u)
        for t, u in (("2y", "6mo"), ("2 years", "6 Months"))
    )
    assert short.spans == long.spans
