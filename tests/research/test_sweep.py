import functools
import math
import pickle
import subprocess
import sys
import threading
import time
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from pathlib import Path
from unittest import mock

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import forestep as fs
from forestep import indicators as ta
from forestep import workers
from forestep._core import indicators as core
from forestep.tables import read_table
from forestep.trading.sweeps.grid import parse_grid
from tests.research.strategies import Cross, CrossByBar, Peeking

BARS = fs.sample_bars(1_000)
GRID = {"fast": range(5, 20, 5), "slow": [30, 40]}


@pytest.mark.parametrize("strategy", [Cross, CrossByBar, "sma-cross"])
def test_each_row_equals_a_separate_backtest(strategy):
    table = fs.sweep(strategy, BARS, GRID, cash=5_000, commission=0.001)
    assert isinstance(table, pl.DataFrame)
    assert table.select("fast", "slow").rows() == [(f, s) for f in (5, 10, 15) for s in (30, 40)]
    kind = fs.trading.backtesting.strategy_class(strategy)
    for row in table.iter_rows(named=True):
        alone = kind(fast=row["fast"], slow=row["slow"])
        stats = fs.backtest(alone, BARS, cash=5_000, commission=0.001).stats
        assert {name: row[name] for name in stats} == pytest.approx(
            stats, abs=0, rel=0, nan_ok=True
        )
    top = table.sort("sharpe").row(-1, named=True)
    assert (table.best["fast"], table.best["slow"]) == (top["fast"], top["slow"])
    assert table.result.stats["sharpe"] == top["sharpe"]
    assert table.schema["trades"] == pl.Int64


def test_an_instance_gives_the_other_parameters_and_its_attributes():
    class Sized(Cross):
        def rules(self, bars):
            rules = super().rules(bars)
            rules.qty = self.size
            return rules

    base = Sized(slow=50)
    base.size = 3
    table = fs.sweep(base, BARS, {"fast": [5, 7]})
    assert table.best["slow"] == 50
    assert table.result.fills["qty"][0] == 3


def test_a_portfolio_and_an_objective():
    basket = {name: fs.sample_bars(500, seed=seed) for seed, name in enumerate("ABC")}
    table = fs.sweep(
        "momentum-rotation",
        basket,
        {"lookback": [20, 40, 9_999], "top": 1},
        objective="max_drawdown",
    )
    assert table["max_drawdown"][2] == 0
    assert table.result.stats["max_drawdown"] == table["max_drawdown"][:2].min()
    worst = fs.sweep(Cross, BARS, GRID, objective="-total_return")
    assert worst.result.stats["total_return"] == worst["total_return"].min()


def test_a_failing_trial_is_a_row_with_its_error():
    class Brittle(Cross):
        def rules(self, bars):
            return super().rules(bars) if 1 / (self.fast - 10) else None

    table = fs.sweep(Brittle, BARS, {"fast": [0, 5, 10]})
    assert table["sharpe"].is_null().to_list() == [True, False, True]
    assert "whole number" in table["error"][0]
    assert table["error"][1] is None
    assert "ZeroDivisionError" in table["error"][2]
    failed = fs.sweep(Brittle, BARS, {"fast": [10]})
    assert failed.columns == ["fast", "error"]
    with pytest.raises(fs.ForestepError, match=r"(?s)No trial traded.*ZeroDivisionError"):
        _ = failed.overfitting


@pytest.mark.parametrize(
    "where", ["fast * 3 < slow", lambda fast, slow: fast * 3 < slow], ids=["text", "function"]
)
def test_constraints(where):
    assert fs.sweep(Cross, BARS, GRID, where=where).select("fast", "slow").rows() == [
        (5, 30),
        (5, 40),
        (10, 40),
    ]
    assert fs.sweep(Cross, BARS, {"fast": [5, 10]}, where=where)["fast"].to_list() == [5]


def test_random_samples_are_seeded_different_and_constrained():
    huge = {"fast": range(1, 10**20), "slow": fs.Between(2, 300, log=True)}
    assert len(fs.sweep(Cross, BARS, huge, samples=3)) == 3
    grid = {"fast": range(2, 200), "slow": fs.Between(2, 300, log=True)}
    one, again, other = (
        fs.sweep(Cross, BARS, grid, samples=30, seed=seed, where="fast < slow")
        for seed in (1, 1, 2)
    )
    assert_frame_equal(one, again)
    assert one["fast"].to_list() != other["fast"].to_list()
    assert one.select("fast", "slow").n_unique() == 30
    assert (one["fast"] < one["slow"]).all()
    assert len(fs.sweep(Cross, BARS, GRID, samples=100)) == 6


def test_a_list_of_sets_and_a_parameter_named_like_a_figure():
    class Named(Cross):
        volatility: float = 0.1

    table = fs.sweep(Named, BARS, [{"fast": 3}, {"volatility": np.float32(0.5)}, {"fast": 3}])
    assert table.select("fast", "param_volatility").rows() == [(3, 0.1), (10, 0.5)]


@pytest.mark.parametrize(
    ("grid", "options", "message"),
    [
        ({"fats": [1]}, {}, "Did you mean 'fast'"),
        ({"fast": []}, {}, "no values"),
        ({"fast": [2.5]}, {}, "whole number"),
        ({"fast": range(10**6), "slow": range(10**30)}, {}, "past the limit"),
        ({"fast": fs.Between(1, 9)}, {}, "number of samples"),
        ("fast", {}, "A grid looks like"),
        (GRID, {"where": "fast > slow"}, "meets the constraint"),
        (GRID, {"where": "fast <"}, "must look like"),
        (GRID, {"where": lambda p: True}, "by name"),
        (GRID, {"where": "fast / 0"}, "ZeroDivisionError"),
        (GRID, {"samples": 0}, "samples must be"),
        (GRID, {"workers": 0}, "workers must be"),
        (GRID, {"executor": 2}, "executor must be"),
        (GRID, {"objective": "sharp"}, "Did you mean 'sharpe'"),
        (GRID, {"comission": 1}, "Did you mean 'commission'"),
    ],
    ids=range(15),
)
def test_mistakes_are_named(grid, options, message):
    with pytest.raises(fs.ForestepError, match=message):
        fs.sweep(Cross, BARS, grid, **options)


@pytest.mark.parametrize("objective", ["sharpe", "fees"])
def test_the_guard_checks_every_row(objective):
    class Numbered(Peeking):
        number: int = 0

    grid = [{"ahead": int(number == 3), "number": number} for number in range(12)]
    with pytest.raises(fs.LookAheadError, match=r"Numbered\(ahead=1, number=3\)"):
        fs.sweep(Numbered, BARS, grid, objective=objective, commission=0.001)
    unguarded = fs.sweep(Numbered, BARS, grid, guard=False)
    assert (unguarded.best["ahead"], unguarded.guard) == (1, "off")


def test_each_row_says_how_far_it_was_checked():
    class Mixed(Cross):
        def rules(self, bars):
            return super().rules(bars if self.fast < 10 else bars[: len(bars)])

    table = fs.sweep(Mixed, BARS, {"fast": [0, 5, 10]})
    assert (table["guard"].to_list(), table.guard) == ([None, "proven", "sampled"], "sampled")


def test_a_pickled_table_keeps_its_winner():
    table = fs.sweep(Cross, BARS, GRID)
    copy = pickle.loads(pickle.dumps(table))
    assert_frame_equal(copy, table)
    assert (copy.best, copy.overfitting) == (table.best, table.overfitting)


def test_an_indicator_is_computed_once_for_each_set_of_arguments(monkeypatch):
    periods, sma = [], core.sma
    monkeypatch.setattr(core, "sma", lambda *given: periods.append(given[1]) or sma(*given))
    table = fs.sweep(CrossByBar, BARS, GRID, workers=1, guard=False)
    assert sorted(periods) == sorted([5, 10, 15, 30, 40, *table.best.values()])


@pytest.mark.parametrize("from_fast", [5, 7])
def test_a_strategy_may_write_into_an_indicators_result(from_fast):
    class Scaling(Cross):
        def rules(self, bars):
            slow = ta.sma(bars.close, self.slow)
            if self.fast == from_fast:
                slow *= 1.01
            up = ta.sma(bars.close, self.fast) > slow
            return fs.Rules(enter=up, exit=~up)

    table = fs.sweep(Scaling, BARS, {"fast": range(5, 12)}, workers=1)
    alone = [fs.backtest(Scaling(fast=fast), BARS).stats["final_equity"] for fast in range(5, 12)]
    assert table["final_equity"].to_list() == alone


def test_the_table_is_the_same_on_threads():
    bars = fs.sample_bars(30_000, step="m")
    alone = fs.sweep(Cross, bars, GRID, workers=1)
    with ThreadPoolExecutor(2) as threads:
        for table in (
            fs.sweep(Cross, bars, GRID, workers=3),
            fs.sweep(Cross, bars, GRID, executor=threads),
        ):
            assert_frame_equal(table, alone, check_exact=True)
            assert table.overfitting == alone.overfitting


def test_a_script_needs_no_main_guard_for_processes(tmp_path):
    (tmp_path / "helpers.py").write_text("def size():\n    return 3\n")
    (tmp_path / "script.py").write_text(
        """
import os
import forestep as fs
import helpers
print("once")
PARENT = os.getpid()

def make():
    class Local(fs.Strategy):
        every: int = 5
        def on_bar(self, ctx):
            if ctx.index % self.every == 0:
                ctx.target(qty=helpers.size() * (ctx.index % 3))
        def metrics(self, result):
            if os.getpid() != PARENT:
                print(end="x")
            return {"pid": os.getpid()}
    return Local

one, two = (fs.sweep(make(), fs.sample_bars(300), {"every": range(8)}, workers=n) for n in (1, 2))
assert os.getpid() not in two["pid"]
assert two["error"].count() == 1
assert one.drop("pid").equals(two.drop("pid"))
"""
    )
    done = subprocess.run(
        [sys.executable, "script.py"], cwd=tmp_path, capture_output=True, text=True
    )
    assert (done.stdout, done.stderr) == ("once\n", "x" * 7)


def test_a_backtrader_class_in_a_file_runs_in_processes(tmp_path):
    pytest.importorskip("backtrader")
    (tmp_path / "theirs.py").write_text(
        """
import backtrader as bt

class Late(bt.Strategy):
    params = (("wait", 10),)

    def next(self):
        if len(self) == self.p.wait:
            self.buy()
"""
    )
    name, grid = f"{tmp_path}/theirs.py:Late", {"wait": [5, 50]}
    one, two = (fs.sweep(name, BARS[:100], grid, workers=count) for count in (1, 2))
    assert_frame_equal(one, two)
    assert two["total_return"].n_unique() == 2


def test_what_cannot_be_sent_to_a_process_runs_here_or_is_named(monkeypatch):
    strategy = CrossByBar()
    strategy.lock = threading.Lock()
    with pytest.raises(fs.ForestepError, match="cannot be sent to another process"):
        fs.sweep(strategy, BARS, GRID, workers=2)
    monkeypatch.setattr(workers, "_SECONDS_WORTH_SPAWNING", 0)
    monkeypatch.setattr(workers, "_CHUNK_SECONDS", 0)
    assert fs.sweep(strategy, BARS, GRID, progress=lambda *_: time.sleep(0.1))["error"].count() == 0


class Forgetful(Executor):
    """One worker in another process, as it were, that is replaced after its ninth call."""

    def __init__(self):
        self.sizes = []

    def submit(self, *call):
        self.sizes.append(len(packed := pickle.dumps(call)))
        if len(self.sizes) == 10:
            workers._SENT_JOB.clear()
        function, *arguments = pickle.loads(packed)
        future = Future()
        with mock.patch.object(workers, "_OWN_JOBS", {}):
            future.set_result(function(*arguments))
        return future


def test_any_executor_gets_the_job_only_when_a_worker_lacks_it():
    executor, ballast, answers = Forgetful(), bytes(100_000), []
    job = functools.partial(sorted, key={"ballast": ballast}.__contains__)
    workers.spread(job, range(300), answers.extend, workers=1, executor=executor)
    assert sorted(answers) == list(range(300))
    assert 2 <= sum(size > len(ballast) for size in executor.sizes) < len(executor.sizes) / 3


@pytest.mark.parametrize("threads", [True, False])
def test_an_interrupt_ends_the_work_at_once(threads):
    def interrupt(_):
        raise KeyboardInterrupt

    def job(items):  # All but the first chunk would go on for days.
        return [time.sleep(0.05 * (item >= 2_000)) for item in items]

    with pytest.raises(KeyboardInterrupt):
        workers.spread(job, range(10**7), interrupt, threads=threads, workers=2)


def test_ranges_on_the_command_line():
    class Typed(fs.Strategy):
        n: int = 1
        x: float | None = None
        at: str = ""
        lags: tuple[int, ...] = ()
        model: Path | None = None

    typed = {
        "n": "9:3:-3, 20",
        "x": "0.1:0.3:0.1,none",
        "at": "09:30,10:00",
        "lags": "1,2;3",
        "model": "../m",
    }
    assert parse_grid(Typed, typed) == {
        "n": ["9", "6", "3", "20"],
        "x": ["0.1", "0.2", "0.3", "none"],
        "at": ["09:30", "10:00"],
        "lags": ["1,2", "3"],
        "model": ["../m"],
    }
    assert parse_grid(Typed, {"n": "1:3", "x": "0.5..3"}) == {
        "n": ["1", "2", "3"],
        "x": fs.Between(0.5, 3),
    }
    for text in ("5:1", "1:5:0", "a:b", "1:2:3:4", "1:inf", "1:nan", "1:1e30", "3..1", ":"):
        with pytest.raises(fs.ForestepError):
            parse_grid(Typed, {"n": text})


def test_the_command(cli, browse):
    flags = ("sweep", "sma-cross", "-p", "fast=0:20:5", "-p", "slow=30,60", "-p", "short=true")
    answer = cli(*flags, "--json", "--out", "t.csv", "--report", "r.html").json
    table = fs.sweep(
        "sma-cross", fs.sample_bars(), {"fast": range(0, 21, 5), "slow": [30, 60], "short": True}
    )
    assert (answer["trials"], answer["failed"], answer["best"]) == (10, 2, table.best)
    assert answer["overfitting"]["deflated_sharpe"] == table.overfitting.deflated_sharpe
    assert [row["sharpe"] for row in answer["rows"]] == table["sharpe"].to_list()
    assert len(read_table("t.csv")) == 10
    assert sorted(path.name for path in Path().iterdir()) == ["r.html", "t.csv"]
    page = browse("r.html")
    assert "Not significant" in page
    assert page.count('class="main-svg"') >= 3
    text = cli(*flags).out
    assert "Not significant" in text
    assert "2 of 10 trial(s) failed" in text


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("-p fast=0", "1 of 1 trial(s) failed"),
        ("-p fast=1:5 --out t.xyz", "saved as .csv"),
        ("-p fast=1:5 --out a.csv --store a.csv", "share this path"),
        ("-p fast=1:9000 -p slow=1:9000", "past the limit"),
    ],
)
def test_the_command_refuses(cli, flags, message):
    outcome = cli("sweep", "sma-cross", *flags.split())
    assert outcome.status == 2
    assert message in outcome.err


def test_a_sweep_without_a_trade_or_with_few_bars_has_no_verdict(cli):
    assert cli("sweep", "sma-cross", "-p", "slow=9000,9001", "--json").json["best"] is None
    few = fs.sweep(Cross, BARS[:12], {"fast": [1, 2], "slow": 3}).overfitting
    assert math.isnan(few.pbo)
    assert not few.significant
    assert "too few" in few.verdict
