import csv
import subprocess
import sys
from pathlib import Path

import pytest

from tests.jobshop.test_sheets import DATED

QUICK = ("-p", "iterations=2000")


def rows(path):
    with Path(path).open() as file:
        return list(csv.DictReader(file))


def test_fjsplib_in_and_a_checked_plan_out(cli):
    Path("s.fjs").write_text("2 2\n2 1 1 3 1 2 2\n1 2 1 9 2 4\n")
    answer = cli("schedule", "s.fjs", *QUICK, "--out", "p.csv", "--json").json
    assert (answer["makespan"], answer["optimal"]) == (6, True)
    assert (
        Path("p.csv").read_text()
        == "order,operation,machine,start,end\n1,1,1,0,3\n1,2,2,4,6\n2,1,2,0,4\n"
    )
    assert cli("check-plan", "s.fjs", "p.csv", "--json").json["valid"]
    Path("p.csv").write_text(Path("p.csv").read_text().replace("4,6", "3,5"))
    outcome = cli("check-plan", "s.fjs", "p.csv")
    assert outcome.status == 2
    assert "p.csv, line 3: operation 2 of order 1 starts on machine 2 at 3" in outcome.err


def test_a_rush_order_and_a_breakdown_in_date_times(cli, browse):
    hostile = "</script><img src=x onerror=console.log(1)>"
    Path("s.csv").write_text(DATED)
    assert cli("schedule", "s.csv", "--agent", "fifo", "--out", "p.csv").status == 0
    Path("s.csv").write_text(DATED + f"{hostile},10,Saw,30,,2025-03-07 21:00,yes,oak\n")
    Path("c.csv").write_text("from,to,minutes\n*,*,0\npine,oak,10")
    shop = ("s.csv", "--changeovers", "c.csv", "--down", "Saw=2025-03-07 20:30..2025-03-07 21:00")
    replan = ("reschedule", *shop, "--plan", "p.csv", "--now", "2025-03-07 20:30", *QUICK)
    answer = cli(*replan, "--out", "n.csv", "--report", "r.html", "--json").json
    assert (answer["started"], answer["new_orders"], answer["turned_late"]) == (
        1,
        [hostile],
        [hostile],
    )
    assert [row["end"][11:16] for row in rows("n.csv") if row["machine"] == "Saw"] == [
        "22:00",
        "00:30",
        "22:30",
    ]
    assert {move["order"] for move in answer["moved"]} == set()
    assert answer["retimed"] == 2
    assert "Turned late" in cli(*replan).out
    assert cli("check-plan", *shop, "n.csv").status == 0
    page = browse("r.html")
    assert "<img" not in page
    assert all(f">{name}<" in page for name in ("Rush", "Closed", "Now"))


def test_plain_numbers_are_not_counted_from_a_guessed_start(cli):
    Path("s.csv").write_text("order,operation,machine,hours,release\nA,1,M,2,5\n")
    start = ("--start", "2025-03-03 06:00")
    assert cli("schedule", "s.csv", *start, "--out", "p.csv").status == 0
    assert rows("p.csv")[0]["start"] == "2025-03-03 11:00:00"
    assert "--start" in cli("check-plan", "s.csv", "p.csv").err
    assert cli("check-plan", "s.csv", "p.csv", *start).status == 0


def test_generated_shops_are_compared(cli):
    files = cli(
        "generate-shop", "--out", "g.csv", "-p", "families=3", "-p", "due_factor=1.5", "--json"
    ).json["files"]
    agents = ("--agents", "spt,search,random", "-p", "search.iterations=2000")
    answer = cli(
        "compare",
        "g.csv",
        "--changeovers",
        files["changeovers"],
        *agents,
        "--seeds",
        2,
        "--out",
        "c.csv",
        "--json",
    ).json
    assert [(row["agent"], row["best_in"]) for row in answer["agents"]] == [
        ("search", 2),
        ("spt", 0),
        ("random", 0),
    ]
    assert len(rows("c.csv")) == 6
    assert "synthetic" in cli("compare", *agents).err
    cli("generate-shop", "--out", "plain.fjs")
    mixed = ("compare", "g.csv", "plain.fjs", *agents)
    assert "one objective" in cli(*mixed).err
    assert cli(*mixed, "--objective", "makespan").status == 0


@pytest.mark.parametrize(
    ("tokens", "message"),
    [
        ("schedule s.csv --out s.csv", "also an input"),
        ("schedule s.csv --out p.pdf", ".xlsx"),
        ("schedule s.csv --agent serch", "Did you mean 'search'"),
        ("schedule none.fjs", "no such file"),
        ("schedule s.csv --seconds=-1", "seconds must be"),
        ("reschedule s.csv --plan p.csv --now 1 --out p.csv", "also an input"),
        ("reschedule s.csv --plan p.csv --now soon", "--now"),
        ("reschedule s.csv --plan p.csv --now=-1", "negative"),
        ("check-plan s.csv cut.json", "not a whole JSON plan"),
        ("generate-shop --out g.fjs -p order=3", "Did you mean 'orders'"),
        ("compare s.csv --agents spt -p iterations=3", "AGENT.iterations"),
    ],
)
def test_mistakes_exit_with_a_message_and_change_nothing(cli, tokens, message):
    Path("s.csv").write_text("order,operation,machine,duration\nA,1,M,2\n")
    Path("p.csv").write_text("order,operation,machine,start,end\nA,1,M,0,2\n")
    Path("cut.json").write_text('{"format": "forestep-plan", "ver')
    before = {path: path.read_bytes() for path in Path().iterdir()}
    outcome = cli(*tokens.split())
    assert (outcome.status, outcome.out) == (2, "")
    assert message in outcome.err
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_a_default_schedule_loads_no_extra():
    code = (
        "import sys; from forestep.cli.main import main; assert main(['schedule', '--seconds', '0']) == 0;"
        "assert not {'torch', 'gymnasium', 'plotly', 'talib'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True, capture_output=True)
