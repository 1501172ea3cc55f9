"""What holds for every command: its help, its shared flags and its output files."""

import importlib
from collections import defaultdict
from pathlib import Path

import pytest

from forestep.cli.common.parsing import command_app
from forestep.cli.main import FOLDERS, NAMES

TRAINERS = {"dqn-trader": "trading", "dqn-scheduler": "jobshop", "ridge": "forecast"}
MODULES = {
    name: f"{FOLDERS[name]}.{name.replace('-', '_')}" for name in NAMES if name != "train"
} | {f"train {name}": f"{folder}.train" for name, folder in TRAINERS.items()}
# One idea, in the words of each domain: what is written, set, optimised or begun.
OWN_WORDING = {
    "--agent",
    "--problem",
    "--cash",
    "--end",
    "--out",
    "--param",
    "--objective",
    "--start",
}


@pytest.fixture(scope="module")
def options():
    """Each option's arguments, by the commands that have it."""
    found = defaultdict(dict)
    for name, module in MODULES.items():
        app = command_app(name, importlib.import_module(f"forestep.cli.{module}").command)
        for argument in app.assemble_argument_collection(parse_docstring=True):
            if argument.name.startswith("--") and not argument.children:
                found[argument.name][name] = argument
    return found


def test_a_flag_has_one_spelling_and_one_meaning(options):
    for flag, arguments in options.items():
        assert len({argument.names for argument in arguments.values()}) == 1, flag
        helps = {argument.parameter.help for argument in arguments.values()}
        assert all(helps), flag
        if flag not in OWN_WORDING:
            assert len(helps) == 1, flag
            defaults = {argument.field_info.default for argument in arguments.values()}
            assert len(defaults) == 1 or flag in ("--split", "--now"), flag


def test_commands_of_one_sort_have_the_same_flags(options):
    trainers = {f"train {name}" for name in TRAINERS}
    assert set(options["--json"]) == set(MODULES)
    for flag in ("--out", "--param", "--seed", "--seeds", "--workers", "--device", "--report"):
        assert trainers <= set(options[flag]), flag
    assert set(options["--export"]) == set(options["--export-format"])
    assert set(options["--encoding"]) == set(MODULES) - {
        "fetch",
        "generate-shop",
        "example-shop",
        "plugins",
        "new",
    }


@pytest.mark.parametrize("name", MODULES)
def test_help_gives_the_usage_and_no_other_commands(cli, name):
    outcome = cli(*name.split(), "--help")
    assert outcome.status == 0
    assert outcome.out.startswith(f"Usage: forestep {name.split()[0]} ")
    assert "Commands" not in outcome.out


def test_the_overview_lists_every_command_and_a_wrong_one_is_a_mistake(cli):
    assert all(name in cli().out for name in NAMES)
    assert cli("help", "new") == cli("new", "--help")
    assert "Did you mean 'backtest'" in cli("backtset").err
    assert cli("train", "--help").status == 0
    assert [cli("train").status, cli("train", "--seed", "1", "ridge").status] == [2, 2]


@pytest.mark.parametrize(
    "line",
    [
        "backtest sma-cross --report out.html",
        "sweep sma-cross -p fast=5,6 --out out.csv --report out.html",
        "walk-forward sma-cross --test 0.5 --out out.csv --report out.html --engine forestep",
        "schedule --agent atc --out out.csv --report out.html",
        "compare --agents atc,edd --out out.csv",
        "train last-value --baselines none --out out.safetensors --report out.html",
    ],
)
def test_a_quick_run_is_called_synthetic_and_names_what_it_wrote(cli, line):
    outcome = cli(*line.split(), "--json")
    written = [word for word in line.split() if word.startswith("out.")]
    assert outcome.json
    assert "synthetic" in outcome.err.lower()
    assert outcome.err.splitlines()[-len(written) :] == [f"Wrote {name}" for name in written]
    assert sorted(path.name for path in Path().iterdir()) == sorted(written)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("backtest sma-cross --report mine.csv", "saved as .html"),
        ("schedule --report mine.csv", "saved as .html"),
        ("train ridge --out mine.csv", "is no model"),
        ("train dqn-trader -p reward=mine.py:Mine --out mine.py", "also an input"),
        ("backtest sma-cross --engine mine.py:Mine --report mine.py", "also an input"),
        ("sweep sma-cross m*.csv -p fast=5,6 --out mine.csv", "also an input"),
        ("schedule --closed mine.csv", "name its file too"),
        ("train dqn-scheduler --down 1=2..3", "name its file too"),
        ("walk-forward sma-cross --engine backtrader", "own engine"),
    ],
)
def test_a_slip_is_refused_before_the_work_and_loses_nothing(cli, line, cause):
    for name in ("mine.csv", "mine.py"):
        Path(name).write_text("kept")
    outcome = cli(*line.split())
    assert (outcome.status, outcome.out) == (2, "")
    assert cause in outcome.err
    assert [path.read_text() for path in Path().iterdir()] == ["kept", "kept"]


def test_a_file_deep_in_an_input_folder_is_an_input(cli):
    Path("data/2024").mkdir(parents=True)
    Path("data/2024/A.csv").write_text("kept")
    assert "also an input" in cli("sweep", "sma-cross", "data", "--out", "data/2024/A.csv").err


def test_walk_forward_exports_in_either_format(cli):
    flags = ("--test", "0.5", "--export", "tables", "--export-format", "parquet")
    assert cli("walk-forward", "sma-cross", *flags).status == 0
    assert {path.suffix for path in Path("tables").iterdir()} == {".parquet"}
