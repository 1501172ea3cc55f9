from pathlib import Path

BARS = """Date,Open,High,Low,Price,Volume
2024-01-04,100,101,99,100,5
2024-01-05,100,101,99,100,5
2024-01-08,50,51,49,50,5
2024-01-09,50,51,49,50,0
2024-01-10,50,51,49,50,5
2024-01-17,50,51,49,50,5
"""


def test_bars_show_their_columns_gaps_and_oddities(cli):
    Path("ACME.csv").write_text(BARS)
    facts = cli("inspect", "ACME.csv", "--json").json
    assert [column["role"] for column in facts["columns"]][::4] == ["time", "close"]
    own = facts["symbols"]["ACME"]
    assert (own["time"]["step"], own["time"]["gaps"], own["time"]["weekend_gaps"]) == ("1 d", 2, 1)
    assert [odd["first"] for odd in own["oddities"]] == ["2024-01-09", "2024-01-08"]
    text = cli("inspect", "ACME.csv").out
    assert "7 d from 2024-01-10 to 2024-01-17" in text
    assert "as after a split" in text


def test_faulty_bars_are_refused(cli):
    Path("ACME.csv").write_text(BARS.replace("51,49,50,0", "49,51,50,0"))
    outcome = cli("inspect", "ACME.csv")
    assert (outcome.status, outcome.err) == (
        2,
        "Error: ACME.csv, line 5: the high 49 is below the low 51.\n",
    )


def test_a_series_shows_its_spacing_and_its_bad_cells(cli):
    rows = [f"2024-01-01 0{hour}:00,{load}" for hour, load in zip("01125", "123x5", strict=True)]
    Path("load.csv").write_text("\n".join(["when,load", *rows]))
    facts = cli("inspect", "load.csv", "--json").json
    assert (facts["kind"], facts["time"]["repeats"], facts["time"]["gaps"]) == ("series", 1, 1)
    assert "line 5: 'x' in column 'load' is not a number" in cli("inspect", "load.csv").out


def test_an_order_table_shows_its_roles_and_its_shop(cli):
    Path("orders.csv").write_text("Nr;Step;Machine;Dauer\nA;1;Saw;2,5\nA;2;Mill;3\nB;1;Saw;4\n")
    assert "no column for order" in cli("inspect", "orders.csv").out
    facts = cli("inspect", "orders.csv", "--columns", "order=Nr", "--json").json
    assert [column["role"] for column in facts["columns"]] == [
        "order",
        "operation",
        "machine",
        "duration",
    ]
    assert (facts["orders"], facts["operations"], facts["machines"]) == (2, 3, 2)
