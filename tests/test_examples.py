"""The package in examples/: found through its entry point, and each plugin used by a command."""

import json
import sqlite3
import threading
import tomllib
from contextlib import closing
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from pytest import approx

import forestep as fs
from forestep import registry
from forestep.hooks import KINDS

EXAMPLES = Path(__file__).parents[1] / "examples"


@pytest.fixture(autouse=True)
def _installed(distribute, monkeypatch):
    project = tomllib.loads((EXAMPLES / "pyproject.toml").read_text())["project"]
    monkeypatch.syspath_prepend(EXAMPLES / "src")
    distribute("forestep_examples", project["entry-points"]["forestep"])


def test_there_is_one_plugin_of_each_kind(cli):
    rows = [row for row in cli("plugins", "--json").json["plugins"] if row["source"] == "examples"]
    assert [row["kind"] for row in rows] == list(KINDS)
    assert all(row["summary"] and not row["problem"] for row in rows)


def test_the_reader_strategy_indicator_engine_and_metric_make_one_backtest(cli):
    closes = [10, 11, 10, 7, 8, 12, 12]
    with closing(sqlite3.connect("ACME.sqlite")) as database, database:
        database.execute("CREATE TABLE bars (date, open, high, low, close)")
        rows = [(f"2024-01-0{day}", 9, 15, 6, close) for day, close in enumerate(closes, start=1)]
        database.executemany("INSERT INTO bars VALUES (?, ?, ?, ?, ?)", rows)
    run = ("backtest", "zscore-reversion", "ACME.sqlite", "-p", "period=3", "-p", "depth=1")
    run += ("--engine", "typical-price", "--commission", "0.01")
    stats = cli(*run, "--export", "out", "--json").json

    fills, equity = (pl.read_csv(f"out/{table}.csv") for table in ("fills", "equity"))
    assert fills["price"].to_list() == approx([(15 + 6 + 8) / 3, (15 + 6 + 12) / 3])
    assert stats["final_equity"] == approx(100_000 / 1.01 * 33 / 29 * 0.99)
    fall = 1 - equity["equity"] / equity["equity"].cum_max()
    assert stats["ulcer_index"] == approx((fall**2).mean() ** 0.5)
    assert "no other term" in cli(*run, "--slippage", "0.01").err
    assert "market orders" in cli("backtest", "breakout", "--engine", "typical-price").err


def test_the_engine_agrees_with_ours_where_a_bar_has_one_price():
    def flat(seed):
        bars = fs.sample_bars(300, seed=seed)[seed:]
        return fs.Bars(
            time=bars.time, **dict.fromkeys(("open", "high", "low", "close"), bars.close)
        )

    bars, terms = {"A": flat(0), "B": flat(9)}, {"commission": 0.001, "start": "2015-06"}
    for name in ("sma-cross", "momentum-rotation"):
        theirs = fs.backtest(name, bars, engine="typical-price", **terms)
        assert theirs.stats["trades"]
        assert theirs.equity == approx(fs.backtest(name, bars, **terms).equity)


def test_a_high_penalty_keeps_the_trader_flat(cli):
    params = ("reward=patient", "reward_settings=penalty=1e6", "updates=5", "hidden=8", "history=2")
    answer = cli("train", "dqn-trader", *(f"--param={one}" for one in params), "--json").json
    assert answer["test"]["total_return"] == 0


def test_the_scheduler_puts_the_tight_order_first(cli):
    Path("shop.csv").write_text("order,operation,machine,duration,due\nA,1,M,2,9\nB,1,M,5,5\n")
    assert cli("schedule", "shop.csv", "--agent", "least-slack", "--json").json["value"] == 0
    assert cli("schedule", "--agent", "least-slack", "--online").status == 0


def test_the_forecaster_learns_under_the_reward_and_decides_under_the_cost(cli):
    plugins = ("smoothing", "--reward", "pinball", "--cost", "newsvendor", "--horizon", "2")
    assert cli("train", *plugins, "--baselines", "none", "--out", "m.safetensors").status == 0
    answer = cli("forecast", "--model", "m.safetensors", "--json").json
    first, second = (row["forecast"] for row in answer["forecast"])
    assert first == second
    assert 50 * answer["decision"] > first  # A shortage costs more than waste.

    misses = np.array([[-1.0], [1.0]])
    pinball = registry.create("forecast-reward", "pinball")
    assert pinball.score(misses, np.zeros((2, 1))) == approx([-0.8, -0.2])


def test_the_agent_learns_the_problem(cli):
    plugins = ("ridge", "--problem", "backlog", "--agent", "random-search", "--horizon", "2")
    policies = cli("train", *plugins, "--json").json["decisions"]["policies"]
    assert policies["agent"]["test"] < 0.9 * policies["untrained"]["test"]


def test_the_feed_and_the_notifier_make_a_paper_run(cli):
    class Chat(BaseHTTPRequestHandler):
        def do_POST(self):
            posted.append(json.loads(self.rfile.read(int(self.headers["Content-Length"])))["text"])
            self.send_response(200)
            self.end_headers()

    posted = []
    with (
        HTTPServer(("127.0.0.1", 0), Chat) as chat,
        closing(sqlite3.connect("bars.sqlite")) as table,
    ):
        threading.Thread(target=chat.serve_forever, args=(0.01,), daemon=True).start()
        table.execute("CREATE TABLE bars (symbol, time, open, high, low, close)")
        plugins = (
            "--feed",
            "database",
            "--notify",
            f"webhook,url=http://127.0.0.1:{chat.server_port}",
        )
        for days in ((1, 2, 3), (4,), (5,)):
            with table:
                rows = [(f"2024-01-0{day}", day * 10) for day in days]
                table.executemany("INSERT INTO bars VALUES ('ACME', ?, ?, 60, 5, 50)", rows)
            outcome = cli("paper", "buy-and-hold", "ACME", *plugins, "--journal", "j", "--once")
            assert outcome.status == 0, outcome.err
        chat.shutdown()
    assert "2024-01-05: Bought 2,000 ACME at 50 (market)." in posted
