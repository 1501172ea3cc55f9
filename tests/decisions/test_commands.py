from pathlib import Path

import numpy as np
import polars as pl
import pytest

from forestep import ForestepError
from forestep.forecast import train

TANK = """
from forestep.forecast import Problem

class Tank(Problem):
    size: float = 10.0

    def limits(self):
        return {"level": (0, self.size)}

    def step(self, state, decision, actual):
        left = state["level"] + decision - actual
        return decision + 5 * (-left).clip(min=0), {"level": left.clip(0, self.size)}
"""


@pytest.fixture
def stocked(cli):
    days = np.datetime64("2023-01-01") + np.arange(200)
    sales = np.random.default_rng(0).poisson([[2], [20]], (2, 200)).ravel()
    table = {"date": np.tile(days, 2), "item": np.repeat(["007", "B"], 200), "sales": sales}
    pl.DataFrame(table).write_csv("sales.csv")
    problem = ("--problem", "inventory", "--problem-param", "lead_time=1", "--agent", "none")
    outcome = cli(
        "train",
        "decomposition",
        "sales.csv",
        "--id",
        "item",
        *problem,
        "--horizon",
        3,
        "--out",
        "m",
    )
    assert "base stock" in outcome.out
    return lambda *more: cli("forecast", "sales.csv", "--model", "m", *more)


def test_each_item_gets_an_order_from_its_row_of_the_stock_table(stocked):
    Path("stock.csv").write_text("Store;Item;Stock;Due 1\nx;B;10;5\nx;other;1;1\nx;007;50;\n")
    orders = {
        row["id"]: row["decision"]
        for row in stocked("--state", "stock.csv", "--json").json["totals"]
    }
    assert orders["007"] == 0
    assert 20 <= orders["B"] <= 40
    assert "give --state" in stocked().err
    for table, message in (
        ("item,stock\n007,1\n", "no state for B"),
        ("item,stock\n007,1\nB,2\nB,3\n", "line 4: B has a state already"),
        ("item,stock\n007,1\nB,-2\n", "stock must be from 0"),
        ("item,stock,due_2\n007,1,0\nB,2,5\n", "due_2 is no part"),
        ("item,due_1\n007,1\nB,2\n", "lacks: stock"),
        ("item,amount\n007,1\nB,2\n", "no column for stock"),
        ("name,stock\nx,1\ny,2\n", "names each row's series"),
    ):
        Path("stock.csv").write_text(table)
        assert message in stocked("--state", "stock.csv").err
    assert "give a table" in stocked("--state", "stock=3").err


def test_a_problem_in_a_file_is_named_again_and_a_model_never_runs_it(cli):
    Path("tank.py").write_text(TANK)
    pl.DataFrame({"y": np.random.default_rng(0).normal(4, 1, 300)}).write_csv("use.csv")
    problem = ("--problem", "tank.py:Tank")
    sizes = ("--agent", "sac", "--agent-param", "updates=10", "--problem-param", "size=12")
    policies = cli("train", "ridge", "use.csv", *problem, *sizes, "--out", "m", "--json").json[
        "decisions"
    ]["policies"]
    assert policies["planner"]["test"] < 1.1 * policies["foresight"]["test"]
    today = ("forecast", "use.csv", "--model", "m", "--state", "level=11")
    assert "--problem file.py:Class" in cli(*today).err
    assert cli(*today, *problem, "--json").json["decision"] >= 0
    assert "Did you mean 'level'" in cli(*today[:-1], "levl=1", *problem).err


def test_the_table_of_policies_states_the_problem_in_words(cli):
    outcome = cli("train", "ridge", "--cost", "servers", "--report", "page.html")
    page = Path("page.html").read_text(encoding="utf-8").partition("<body")[2]
    for text in (outcome.out, page):
        assert "The problem is servers: capacity 500, running 1, shortage 10, switching 4." in text
    assert page.index("is synthetic") < page.index("Next value")


def test_a_state_table_is_not_taken_for_another_item_or_read_in_part(demand):
    item = {"bolts": demand[:200]}
    model = train("decomposition", item, horizon=3, problem="inventory", agent="none")
    with pytest.raises(ForestepError, match="names each row's series"):
        model.forecast(item, state=pl.DataFrame({"item": ["nuts"], "stock": [3]}))
    state = pl.DataFrame({"item": ["bolts"], "stock": [3], "on order": [20]})
    with pytest.raises(ForestepError, match="due_1, due_2, and on order is no part"):
        model.forecast(item, state=state)
    assert model.forecast(item, state=state.with_columns(due_1=50, due_2=0)).decision == 0
    with pytest.raises(ForestepError, match="state once"):
        model.forecast(item, held=1, state=state)
