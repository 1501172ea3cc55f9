import os
import signal
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

import forestep as fs

BARS = "Date,Open,High,Low,Close\n" + "".join(
    f"2024-01-{day:02},10,11,9,10\n" for day in range(1, 9)
)


def test_json_holds_the_statistics_and_the_sample_is_called_synthetic(cli):
    outcome = cli("backtest", "sma-cross", "-p", "fast=5", "--commission", "0.001", "--json")
    from forestep_plugins.strategies.signals import SmaCross

    result = fs.backtest(SmaCross(fast=5), fs.sample_bars(), commission=0.001)
    assert outcome.json == result.stats | {"guard": "proven"}
    assert "synthetic" in outcome.err


def test_the_summary_states_the_costs(cli):
    assert "Costs assumed: none" in cli("backtest", "buy-and-hold").out
    flags = (
        "--commission",
        "0.001",
        "--instrument",
        "SYNTH:fee-flat=2",
        "--deposit",
        "2016-01-04=5",
    )
    out = cli("backtest", "buy-and-hold", *flags).out
    assert "Costs assumed: commission 0.1%; SYNTH: fee flat 2." in out
    assert "Deposits" in out


@pytest.mark.parametrize(
    ("tokens", "message"),
    [
        (["sma-cros"], "Did you mean 'sma-cross'"),
        (["sma-cross", "-p", "fsat=3"], "Did you mean 'fast'"),
        (["sma-cross", "-p", "fast"], "name=value"),
        (["sma-cross", "-p", "fast=0"], "period"),
        (["sma-cross", "--cash", "lots"], "--cash"),
        (["sma-cross", "--cahs", "5"], "Did you mean --cash"),
        (["sma-cross", "--fast", "5"], "write -p fast=VALUE"),
        (["sma-cross", "-p", "fast=5", "slow=9"], "-p fast=5 -p slow=9"),
        (["search"], "of kind scheduler"),
        ([], "Usage: forestep backtest NAME [BARS...]"),
        (["sma-cross", "--export", "bars.csv"], "takes a folder"),
        (["sma-cross", "missing.csv"], "missing.csv"),
        (["sma-cross", "--deposit", "5"], "--deposit"),
        (["missing.py:X"], "no such file"),
        (["sma-cross", "bars.csv", "--report", "bars.csv"], "also an input"),
        (["sma-cross", "bars.csv", "--report", "no/such/page.html"], "does not exist"),
    ],
)
def test_a_mistake_exits_with_2_and_a_short_message(cli, tokens, message):
    Path("bars.csv").write_text(BARS)
    outcome = cli("backtest", *tokens, "--json")
    assert (outcome.status, outcome.out) == (2, "")
    assert message in outcome.err
    assert Path("bars.csv").read_text() == BARS


def test_a_plain_backtest_imports_nothing_heavy(tmp_path):
    (tmp_path / "bars.csv").write_text(BARS)
    code = (
        "import sys; from forestep.cli.main import main; main(['backtest', 'sma-cross', 'bars.csv'])\n"
        "print({'torch', 'backtrader', 'plotly', 'talib', 'pandas', 'gymnasium'} & set(sys.modules))"
    )
    done = subprocess.run(
        [sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True, check=True
    )
    assert "Final equity" in done.stdout
    assert done.stdout.endswith("set()\n")


@pytest.mark.skipif(os.name == "nt", reason="sends a POSIX signal")
def test_a_long_run_shows_progress_and_stops_on_ctrl_c(tmp_path):
    (tmp_path / "slow.py").write_text(
        "import time, forestep as fs\n"
        "class Slow(fs.Strategy):\n"
        "    def on_bar(self, ctx): time.sleep(0.03)\n"
    )
    with subprocess.Popen(
        [sys.executable, "-m", "forestep", "backtest", "slow.py:Slow"],
        cwd=tmp_path,
        stderr=subprocess.PIPE,
        text=True,
    ) as process:
        assert any(line.startswith("Backtesting") for line in process.stderr)
        process.send_signal(signal.SIGINT)
        assert process.stderr.read().strip() == "Interrupted."
    assert process.returncode == 130


def test_a_new_project_passes_its_own_test_and_overwrites_nothing(cli):
    assert cli("new", "my-strategy").status == 0
    project = tomllib.loads(Path("my-strategy/pyproject.toml").read_text())["project"]
    assert project["entry-points"] == {"forestep": {"my-strategy": "my_strategy"}}
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:hypothesispytest"]
    done = subprocess.run(command, cwd="my-strategy", capture_output=True, text=True, check=False)
    assert "1 passed" in done.stdout
    for name in ("my-strategy", "9lives", "numpy", "sma-cross"):
        assert cli("new", name).status == 2


def test_a_name_that_the_terminal_cannot_show_is_escaped(tmp_path):
    (tmp_path / "茅台.csv").write_text(BARS)
    command = [sys.executable, "-m", "forestep", "backtest", "buy-and-hold", "茅台.csv"]
    ascii_only = os.environ | {"PYTHONIOENCODING": "ascii"}
    done = subprocess.run(command, cwd=tmp_path, env=ascii_only, capture_output=True, check=True)
    assert rb"\u8305\u53f0" in done.stdout


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (("--start", "2016-01-04T09:30-05:00"), "without its time zone"),
        (("--commission", "0.1%"), "0.001 for 0.1%"),
        (("--fx", "GBPUSD=1.2", "--fx", "GBPUSD=1.3"), "GBPUSD twice"),
        (("--instrument", "SYNTH:lot=1", "--instrument", "SYNTH:lot=2"), "lot twice"),
    ],
)
def test_no_part_of_a_flag_is_passed_over(cli, flags, message):
    outcome = cli("backtest", "sma-cross", *flags)
    assert (outcome.status, message in outcome.err) == (2, True), outcome.err
