"""Finding, loading and blaming plugins."""

import inspect
import sys
from pathlib import Path
from typing import Literal

import numpy as np
import pytest

import forestep as fs
from forestep import registry
from forestep.params import Configurable

OWN = """\
import forestep as fs

class Mine(fs.Strategy):
    size: int = 2

    def on_bar(self, ctx):
        print("chatter")
        if ctx.index == 3:
            ctx.buy(qty=10 / self.size)
"""


@pytest.fixture
def package(distribute, tmp_path, monkeypatch):
    """Installs a package of one module."""

    def add(name, source):
        (tmp_path / f"{name}.py").write_text(source)
        monkeypatch.delitem(sys.modules, name, raising=False)
        monkeypatch.syspath_prepend(tmp_path)
        distribute(name, {name: name})

    return add


def offering(record):
    return f"from forestep import Plugin, hookimpl\n@hookimpl\ndef forestep_plugins():\n    return [Plugin({record})]"


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("import no_such_module", "no_such_module"),
        ("raise SystemExit(1)", "SystemExit"),
        ("def broken(:", "SyntaxError"),
        (offering("'stratgy', 'x', 'y:z'"), "Did you mean 'strategy'"),
        (offering("'strategy', 'x', 'y:z', extra='gpu'"), "Unknown extra of forestep 'gpu'"),
        (offering("").replace("forestep_plugins", "forestep_plugin"), "unknown hook"),
        (offering("'strategy', 'faulty', 'nowhere:Class'"), "nowhere"),
    ],
)
def test_a_broken_plugin_is_named_and_stops_nothing_else(cli, package, source, cause):
    package("faulty", source)
    listed = cli("plugins", "strategy")
    assert listed.status == 0
    assert "faulty" in listed.out + listed.err
    assert cause in listed.out + listed.err
    assert cli("backtest", "sma-cross", "--json").json["trades"] > 0


def test_a_duplicate_name_is_an_error_until_one_is_disabled(cli, package, monkeypatch):
    package("twin", offering("'strategy', 'sma-cross', 'twin:X'"))
    outcome = cli("backtest", "sma-cross")
    assert outcome.status == 2
    assert "duplicate" in outcome.err
    assert "twin" in outcome.err
    assert cli("backtest", "breakout").status == 0
    monkeypatch.setenv("FORESTEP_DISABLE_PLUGINS", "twin")
    registry.installed.cache_clear()
    assert cli("backtest", "sma-cross").status == 0


def test_plugins_are_listed_with_their_parameters(cli):
    listed = {row["name"]: row for row in cli("plugins", "--json").json["plugins"]}
    assert listed["sma-cross"]["parameters"] == {"fast": 10, "slow": 30, "short": False}
    assert [name for name, row in listed.items() if row["problem"] or not row["summary"]] == []


def test_a_missing_extra_gets_its_install_line(cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    outcome = cli("train", "dqn-trader", "--out", "model.safetensors")
    assert outcome.status == 2
    assert 'pip install "forestep[rl]"' in outcome.err


def test_a_file_is_a_plugin_and_its_prints_stay_out_of_the_json(cli):
    Path("own.py").write_text(OWN)
    outcome = cli("backtest", "own.py:Mine", "-p", "size=5", "--json")
    assert outcome.json["trades"] == 1
    assert "chatter" in outcome.err


@pytest.mark.parametrize(
    ("size", "cause"), [(0, "ZeroDivisionError"), (-1, "qty must be a number of 0 or more")]
)
def test_an_error_shows_the_users_own_line(cli, size, cause):
    Path("own.py").write_text(OWN)
    outcome = cli("backtest", "own.py:Mine", "-p", f"size={size}")
    assert outcome.status == 2
    assert cause in outcome.err
    assert "own.py, line 9: ctx.buy(qty=10 / self.size)" in outcome.err
    assert "Traceback" not in outcome.err


def test_metric_plugins_join_the_statistics_and_a_broken_one_is_only_named(install):
    install(
        fs.Plugin("metric", "double-trades", lambda result: 2 * result.stats["trades"]),
        fs.Plugin("metric", "faulty", lambda result: 1 / 0),
    )
    result = fs.backtest("sma-cross", fs.sample_bars(300))
    assert result.stats["double_trades"] == 2 * result.stats["trades"]
    assert np.isnan(result.stats["faulty"])
    assert "The metric faulty raised ZeroDivisionError" in str(result)


class Typed(Configurable):
    count: int = 1
    share: float = 0.5
    flag: bool = False
    mode: Literal["a", "b"] = "a"
    limit: int | None = 3
    sizes: tuple[int, ...] = ()
    working_state: fs.Track


def test_parameters_are_converted_from_text():
    typed = Typed(count="1e3", share="2", flag="Yes", mode="b", limit="none", sizes="1,2")
    assert typed.params == {
        "count": 1000,
        "share": 2.0,
        "flag": True,
        "mode": "b",
        "limit": None,
        "sizes": (1, 2),
    }


@pytest.mark.parametrize(
    "params", [{"count": 2.9}, {"count": "inf"}, {"flag": "maybe"}, {"mode": "c"}, {"share": None}]
)
def test_a_parameter_of_the_wrong_type_is_refused(params):
    with pytest.raises(fs.ForestepError, match=f"Parameter {next(iter(params))} must be"):
        Typed(**params)


def test_a_tuple_with_a_type_for_each_place_keeps_them():
    class Band(Configurable):
        band: tuple[int, float] = (20, 2.0)

    assert Band(band="10,2.5").band == (10, 2.5)
    with pytest.raises(fs.ForestepError, match="2 comma-separated values"):
        Band(band="10")


def test_an_attribute_without_an_annotation_is_explained():
    class Bare(Configurable):
        period = 20

    with pytest.raises(fs.ForestepError, match="Write it as period: int = 20"):
        Bare(period=5)


def test_a_name_a_class_and_an_instance_all_give_an_instance():
    rule = registry.instance("scheduler", "atc")
    assert registry.instance("scheduler", rule) is rule
    assert registry.instance("scheduler", type(rule)).params == rule.params
    for wrong in (5, Typed, Typed()):
        with pytest.raises(fs.PluginError, match="is no scheduler"):
            registry.instance("scheduler", wrong)
    with pytest.raises(fs.PluginError, match="atc is a plugin of kind scheduler"):
        registry.instance("strategy", "atc")


def test_help_shows_a_plugins_parameters():
    assert "fast: int = 10" in str(inspect.signature(registry.load("strategy", "sma-cross")))
