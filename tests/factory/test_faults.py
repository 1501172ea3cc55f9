"""Inputs that once gave a wrong plan in silence, with their right values."""

import csv
import shutil
from pathlib import Path

import polars as pl
import pytest
import xlsxwriter

QUICK = ("-p", "iterations=3000")


@pytest.fixture
def run(cli):
    """Runs a command among the inputs, and returns its figures and its plan's rows by operation."""
    shutil.copytree(Path(__file__).with_name("faults"), ".", dirs_exist_ok=True)

    def run(line, *more):
        answer = cli(*line.split(), *more, *QUICK, "--out", "out.csv", "--json").json
        with Path("out.csv").open() as file:
            rows = {f"{row['order']}/{row['operation']}": row for row in csv.DictReader(file)}
        return answer, rows

    return run


def span(row):
    return f"{row['start'][8:16]} to {row['end'][8:16]}"


def test_quantities_count(run):
    answer, _ = run("schedule qty.csv")
    assert (answer["makespan"], answer["late_orders"]) == (2650, ["W1"])


def test_a_second_visit_is_an_operation_of_its_own(run):
    answer, rows = run("schedule revisit.csv")
    assert (answer["makespan"], list(rows)) == (270, ["W1/Turn", "W1/Inspect", "W1/Turn (2)"])


def test_each_operation_has_its_setup_within_a_family_too(run):
    assert run("schedule setup_family2.csv")[0]["makespan"] == 2 * (90 + 60)


@pytest.mark.parametrize(("holidays", "first"), [("hol1.csv", "27"), ("hol2.csv", "30")])
@pytest.mark.parametrize("sheet", [None, "Holidays", "Closed"])
def test_a_date_is_its_whole_day(run, holidays, first, sheet):
    with xlsxwriter.Workbook("dst.xlsx") as book:
        pl.read_csv("dst.csv", try_parse_dates=True).write_excel(book, "Sheet1")
        pl.read_csv(holidays, try_parse_dates=True).write_excel(book, sheet or "Other")
    _, rows = run("schedule dst.xlsx" if sheet else f"schedule dst.csv --closed {holidays}")
    assert min(row["start"] for row in rows.values()) == f"2027-03-{first} 00:00:00"


def test_shifts_follow_daylight_saving(run, cli):
    line = "dst.csv --closed dst_closed.csv --timezone Europe/Berlin"
    answer, rows = run(f"schedule {line}")
    assert answer["late_orders"] == []
    assert [rows["W1/10"]["start"], rows["W2/10"]["start"], rows["W2/10"]["end"]] == [
        "2027-03-26 06:00:00+01:00",
        "2027-03-29 06:00:00+02:00",
        "2027-03-29 14:00:00+02:00",
    ]
    assert cli("schedule", *line.split(), *QUICK, "--out", "p.xlsx").status == 0
    assert [cli("check-plan", *line.split(), name).status for name in ("out.csv", "p.xlsx")] == [
        0,
        0,
    ]


def test_families_are_grouped_though_nothing_is_late(run):
    assert run("schedule zigzag.csv --changeovers zigzag_co.csv")[0]["changeovers"] == 1


def test_a_rush_order_goes_first_though_it_is_not_late(run):
    answer, rows = run("reschedule rush.csv --plan rush_plan.csv --now 2027-03-22T06:30")
    assert (span(rows["R/10"]), answer["moved"]) == ("22 07:00 to 22 07:20", [])


@pytest.mark.parametrize(
    ("shop", "plan", "now", "expected"),
    [
        ("fb_cancel", "fb_plan", "10:00", {"A/20": "22 07:00 to 22 11:00"}),
        (
            "fb_open",
            "fb_plan",
            "10:00",
            {"A/20": "22 07:00 to 22 11:00", "B/20": "22 11:00 to 22 13:00"},
        ),
        (
            "fb_rework",
            "fb_plan",
            "10:00",
            {"B/15": "22 10:00 to 22 10:30", "B/20": "22 11:00 to 22 13:00"},
        ),
        (
            "fb",
            "fb_plan2",
            "13:00",
            {"A/20": "22 07:00 to 22 15:00", "B/20": "22 15:00 to 22 17:00"},
        ),
        ("fb_cancelA", "fb_planB", "08:00", {"B/20": "22 08:00 to 22 10:00"}),
    ],
)
def test_a_changed_shop_is_replanned(run, shop, plan, now, expected):
    _, rows = run(f"reschedule {shop}.csv --plan {plan}.csv --now 2027-03-22T{now}")
    assert {name: span(rows[name]) for name in expected} == expected
    assert list(rows[min(expected)]) == ["order", "operation", "machine", "start", "end"]


def test_progress_is_the_truth(run, cli):
    flags = "--progress fb_progress.csv --now 2027-03-22T10:00"
    _, rows = run(f"reschedule fb.csv --plan fb_plan.csv {flags}")
    assert [span(row) for row in rows.values()] == [
        "22 06:05 to 22 06:50",
        "22 07:00 to 22 13:30",
        "22 07:00 to 22 08:10",
        "22 13:30 to 22 15:30",
    ]
    assert [row["status"] for row in rows.values()] == ["done", "running", "done", ""]
    assert cli("check-plan", "fb.csv", "out.csv", *flags.split()).status == 0
    assert cli("check-plan", "fb.csv", "out.csv").status == 0
    assert span(run(f"schedule fb.csv {flags}")[1]["B/20"]) == "22 13:30 to 22 15:30"


@pytest.mark.parametrize(
    ("now", "moved"), [("07:05", "22 07:05 to 22 11:00"), ("12:00", "22 12:00 to 22 15:55")]
)
def test_running_work_leaves_a_failed_machine_with_its_rest(run, now, moved):
    down = ("--down", "Mill=2027-03-22 07:05..2027-03-29 07:05")
    _, rows = run(f"reschedule fb_alt.csv --plan fb_plan.csv --now 2027-03-22T{now}", *down)
    assert (rows["A/20"]["machine"], span(rows["A/20"])) == ("Mill 2", moved)
    shutil.copy("out.csv", "second.csv")
    _, again = run("reschedule fb_alt.csv --plan second.csv --now 2027-03-22T12:00", *down)
    assert span(again["A/20"]) == moved


def test_the_cell_that_is_no_time_is_blamed(run, cli):
    assert "line 4: 'tbd'" in cli("schedule", "hhh.csv").err
