import shutil
import signal
import sqlite3
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import forestep as fs
from tests.research.strategies import Cross, Peeking

BARS = fs.sample_bars(500)
GRID = {"fast": [0, 5, 10], "slow": [30, 40]}
LOGGING = """
import os, signal, time
import forestep as fs
import helpers

class Logged(fs.Strategy):
    every: int = 2
    labels = {"a", "b", "c"}

    def rules(self, bars):
        if str(self.every) == os.environ.get("DIE_AT"):
            os.kill(os.getpid(), signal.SIGKILL)
        time.sleep(0.11)
        with open("log", "a") as log:
            print(self.every, file=log)
        return fs.Rules(enter=helpers.signal(bars), max_bars=self.every)
"""
HELPERS = "LEVEL = 1.0\ndef signal(bars):\n    return bars.close > LEVEL * bars.open\n"


def test_a_killed_command_resumes_with_nothing_lost(cli, monkeypatch):
    Path("mine.py").write_text(LOGGING)
    Path("helpers.py").write_text(HELPERS)
    flags = [
        "sweep",
        "mine.py:Logged",
        "-p",
        "every=1:8",
        "--workers",
        "1",
        "--no-guard",
        "--out",
        "t.parquet",
    ]

    def run():
        return subprocess.run(
            [sys.executable, "-B", "-m", "forestep", *flags], capture_output=True, text=True
        )

    with monkeypatch.context() as patch:
        patch.setenv("DIE_AT", "5")
        assert run().returncode == -signal.SIGKILL
    assert fs.read_sweep("t.parquet.sweep")["every"].to_list() == [1, 2, 3, 4]
    Path("helpers.py").write_text(HELPERS.replace("1.0", "1.001"))
    assert "other strategy code" in run().stderr
    Path("helpers.py").write_text(f"# A comment changes nothing.\n{HELPERS}")
    assert "4 trial(s) were taken" in run().stdout
    runs = Path("log").read_text().split()[:-1]  # The last is the winner.
    assert (runs[:4], runs[-4:]) == (list("1234"), list("5678"))
    assert set(runs[4:-4]) <= set("1234")  # A few are run again, to see that they still hold.
    assert pl.read_parquet("t.parquet")["sharpe"].count() == 8
    assert not Path("t.parquet.sweep").exists()


def test_a_wider_grid_reuses_the_store_and_a_narrower_one_counts_it(tmp_path):
    store = tmp_path / "s.sweep"
    fs.sweep(Cross, BARS, {"fast": [0, 5]}, store=store, cash=1_000)
    steps = []
    table = fs.sweep(
        Cross, BARS, GRID, store=store, cash=1_000.0, progress=lambda *at: steps.append(at)
    )
    fresh = fs.sweep(Cross, BARS, GRID, cash=1_000)
    assert_frame_equal(table, fresh, check_exact=True)
    assert table.overfitting == fresh.overfitting
    assert steps[-1] == (6, 6)
    assert table.study.notes[0].startswith("2 trial(s) were taken")
    assert fs.sweep(Cross, BARS, {"fast": 5}, store=store, cash=1_000).overfitting.trials == 6
    assert_frame_equal(fs.read_sweep(store), pl.DataFrame(fresh), check_row_order=False)


def scaled(factor):
    class Scaled(fs.Strategy):
        fast: int = 1

        def rules(self, bars):
            return fs.Rules(enter=bars.close > np.max(factor) * bars.open, max_bars=self.fast)

    return Scaled


def test_other_bars_settings_or_code_are_refused(tmp_path):
    store, grid, ones = tmp_path / "s.sweep", {"fast": [1, 2]}, np.ones(3)
    fs.sweep(scaled(ones), BARS, grid, store=store)
    saved = store.read_bytes()
    fs.sweep(scaled(ones.copy()), BARS[:], grid, store=store)
    for strategy, bars, settings, message in (
        (scaled(ones), BARS[1:], {}, "other bars"),
        (scaled(ones), fs.sample_bars(500, seed=1), {}, "other bars"),
        (scaled(ones), BARS, {"commission": 0.01}, "other settings"),
        (scaled(ones * 1.01), BARS, {}, "other strategy code"),
        (Cross, BARS, {}, "other strategy code"),
    ):
        with pytest.raises(fs.ForestepError, match=f"run with {message}\\."):
            fs.sweep(strategy, bars, grid, store=store, **settings)
    assert store.read_bytes() == saved


def test_a_foreign_file_is_refused_and_left_alone(tmp_path):
    text, database, cut, newer = (tmp_path / name for name in "abcd")
    text.write_text("time,close\n" * 50)
    sqlite3.connect(database).executescript("CREATE TABLE mine (x)").connection.close()
    fs.sweep(Cross, BARS, GRID, store=newer)
    cut.write_bytes(newer.read_bytes()[:5_000])
    sqlite3.connect(newer).executescript("PRAGMA user_version = 99").connection.close()
    for path in (text, database, cut, newer):
        before = path.read_bytes()
        with pytest.raises(fs.ForestepError, match=r"saved sweep|newer forestep"):
            fs.sweep(Cross, BARS, GRID, store=path)
        assert path.read_bytes() == before


def test_a_second_sweep_is_refused_before_the_first_has_stored_a_trial(tmp_path):
    store, refusals = tmp_path / "s.sweep", []

    class Overtaken(Cross):
        def metrics(self, result):
            if not refusals:
                refusals.append(True)
                with pytest.raises(fs.ForestepError, match="other settings"):
                    fs.sweep(Overtaken, BARS, GRID, store=store, commission=0.5)
            return {}

    table = fs.sweep(Overtaken, BARS, GRID, store=store, workers=1)
    assert_frame_equal(fs.read_sweep(store), pl.DataFrame(table), check_row_order=False)


def test_a_store_without_a_trial_is_free_again(tmp_path):
    with pytest.raises(fs.LookAheadError):
        fs.sweep(Peeking, BARS, {"ahead": [1, 2]}, store=tmp_path / "s")
    assert fs.sweep(Cross, BARS, GRID, store=tmp_path / "s").best


def test_rows_are_stale_once_a_file_that_the_strategy_reads_has_changed(tmp_path):
    (level := tmp_path / "level").write_text("1.0")

    class Reading(Cross):
        def rules(self, bars):
            up = bars.close > float(level.read_text()) * bars.open
            return fs.Rules(enter=up, max_bars=self.fast)

    fs.sweep(Reading, BARS, {"fast": [1, 2]}, store=tmp_path / "s")
    level.write_text("1.01")
    with pytest.raises(fs.ForestepError, match="now come out differently"):
        fs.sweep(Reading, BARS, {"fast": [1, 2, 3]}, store=tmp_path / "s")


def test_unguarded_rows_are_run_again_for_a_guarded_sweep(tmp_path):
    fs.sweep(Peeking, BARS, {"ahead": [0, 1]}, store=tmp_path / "s", guard=False, objective="fees")
    with pytest.raises(fs.LookAheadError):
        fs.sweep(Peeking, BARS, {"ahead": [0, 1]}, store=tmp_path / "s", objective="fees")


@pytest.mark.parametrize(
    "change", ["stats = '['", "stats = replace(stats, '1', '9')", "moments = 0", "params = rowid"]
)
def test_an_edited_row_is_refused(tmp_path, change):
    store = tmp_path / "s.sweep"
    fs.sweep(Cross, BARS, GRID, store=store)
    sqlite3.connect(store).executescript(f"UPDATE trials SET {change}").connection.close()
    for read in (fs.read_sweep, lambda path: fs.sweep(Cross, BARS, GRID, store=path)):
        with pytest.raises(fs.ForestepError, match="is damaged"):
            read(store)


def test_the_second_format_opens(tmp_path):
    saved = fs.read_sweep(shutil.copy(Path(__file__).with_name("format2.sweep"), tmp_path))
    assert set(saved.select("fast", "bars", "guard").rows()) == {
        (0, None, None),
        (5, 100, "proven"),
    }


def test_the_first_format_still_opens(tmp_path):
    saved = fs.read_sweep(shutil.copy(Path(__file__).with_name("format1.sweep"), tmp_path))
    assert saved.select("fast", "slow", "bars").rows() == [(0, 30, None), (5, 30, 100)]
    assert "whole number" in saved["error"][0]
