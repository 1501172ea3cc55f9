import json
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest
from polars.testing import assert_frame_equal

import forestep as fs

distributed = pytest.importorskip("distributed")

STRATEGY = """
import time
import forestep as fs
from cluster_helpers import rising

class Slow(fs.Strategy):
    period: int = 5

    def rules(self, bars):
        time.sleep(0.01 * (len(bars) == 2_000))
        up = rising(bars, self.period)
        return fs.Rules(enter=up, exit=~up)
"""
HELPERS = """
from forestep import indicators as ta

def rising(bars, period):
    return bars.close > ta.sma(bars.close, period)
"""


@pytest.fixture
def cluster(tmp_path):
    """A scheduler and two workers on loopback, in a folder from which no strategy can be imported."""
    home = tmp_path / "cluster"
    home.mkdir()
    contact, started = home / "scheduler.json", []

    def start(*arguments):
        local = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")
        command = [sys.executable, "-m", "dask", *arguments, *local, "--scheduler-file", contact]
        started.append(subprocess.Popen(command, cwd=home, stderr=subprocess.DEVNULL))

    try:
        start("scheduler", "--port", "0")
        for _ in range(2):
            start("worker", "--nthreads", "1", "--no-nanny", "--local-directory", home)
        deadline = time.monotonic() + 240
        while not contact.exists() or not contact.read_text().rstrip().endswith("}"):
            assert time.monotonic() < deadline
            time.sleep(0.1)
        address = json.loads(contact.read_text())["address"]
        with distributed.Client(address, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=240)
            yield client, address, started[1:]
    finally:
        for process in started:
            process.kill()
            process.wait()


def test_a_cluster_that_loses_a_worker_gives_the_local_table(cluster, cli):
    client, address, workers = cluster
    Path("remote.py").write_text(STRATEGY)
    Path("cluster_helpers.py").write_text(HELPERS)
    bars, grid, killed_at = fs.sample_bars(), {"period": range(2, 122)}, []

    def kill_one(done, total):
        if done >= 10 and not killed_at:
            workers[0].kill()
            killed_at.append(done)

    remote = fs.sweep(
        "remote.py:Slow", bars, grid, executor=client.get_executor(), progress=kill_one
    )
    assert killed_at[0] < 80
    assert workers[0].wait() != 0
    assert_frame_equal(remote, fs.sweep("remote.py:Slow", bars, grid, workers=1), check_exact=True)
    assert remote["error"].count() == 0

    for command in ("sweep", "walk-forward"):
        flags = (command, "remote.py:Slow", "-p", "period=5,9,20", "--json")
        assert cli(*flags, "--cluster", address).json == cli(*flags).json


def test_a_cluster_that_does_not_answer_is_named(cli, monkeypatch):
    monkeypatch.setattr("forestep.workers._CONNECT_SECONDS", 0.2)
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        outcome = cli("sweep", "sma-cross", "--cluster", f"127.0.0.1:{silent.getsockname()[1]}")
    assert outcome.status == 2
    assert "No Dask scheduler answers" in outcome.err
