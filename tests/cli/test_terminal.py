"""Names from users' files reach the terminal as text."""

from pathlib import Path

import pytest

import forestep as fs

ESCAPE = "\x1b]0;x\x07\x1b[2J\x9b\u202e"
SHOWN = r"\x1b]0;x\x07\x1b[2J\x9b\u202e"


@pytest.fixture
def files(cli):
    days = [f"2024-01-{day:02}" for day in range(1, 29)]
    rows = "".join(f"{day},A{ESCAPE},9,12,8,{9 + n % 3}\n" for n, day in enumerate(days))
    Path("bars.csv").write_text(f"date,symbol,open,high,low,close\n{rows}", encoding="utf-8")
    shop = f"order,operation,machine,duration,due\nA{ESCAPE},1,M{ESCAPE},2,1\n"
    Path("shop.csv").write_text(shop, encoding="utf-8")
    Path("loud.py").write_text(
        "import forestep as fs\n"
        "class Loud(fs.Strategy):\n"
        "    def on_bar(self, ctx):\n"
        "        print(ctx.symbol)\n"
    )


@pytest.mark.parametrize(
    "command",
    [
        "backtest sma-cross bars.csv",
        "backtest loud.py:Loud bars.csv --no-guard",
        "sweep sma-cross bars.csv -p fast=2,3 -p slow=5 --workers 1",
        "inspect bars.csv",
        "schedule shop.csv --agent spt",
        f"backtest sma-cross no{ESCAPE}.csv",
    ],
    ids=["result", "plugin", "sweep", "inspect", "plan", "error"],
)
@pytest.mark.usefixtures("files")
def test_escape_sequences_are_spelled_out(cli, command):
    outcome = cli(*command.split(" "))
    assert SHOWN in outcome.out + outcome.err
    assert not set(outcome.out + outcome.err) & set("\x1b\x07\x9b\u202e")


def test_a_printed_result_spells_them_out_too():
    assert SHOWN in str(fs.backtest("sma-cross", fs.sample_bars(50, symbol=ESCAPE)))
