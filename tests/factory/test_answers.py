"""Promises, delays, load and differences, and the workbook and page that show them."""

import re
from datetime import date, datetime
from pathlib import Path

import fastexcel
import polars as pl
import pytest
import xlsxwriter

from forestep import ForestepError
from forestep.jobshop import (
    Cause,
    Explainer,
    Plan,
    ShopBuilder,
    bottlenecks,
    plan_differences,
    promise,
    reschedule,
    schedule,
    why_late,
    write_plan,
)
from forestep.jobshop.factories import random_factory
from forestep.report import write_report
from forestep_plugins.schedulers.optimisers import Search

QUICK = Search(iterations=3_000)
HOSTILE = "</script><img src=x onerror=console.log(1)>"


@pytest.fixture
def crowded():
    """B waits for order A on the mill, for a changeover, for the worker, and then for the night."""
    factory = ShopBuilder(start="2027-03-29 06:00").add_shift("day", "Mon-Fri", "06:00", "14:00")
    factory.add_machine("Mill", calendar="day").add_machine("=Saw[1]", calendar="day").add_worker(
        "Post 1", "any"
    )
    factory.add_order("A").add_operation(1, "Mill", 120, order="A", family="x")
    factory.add_order("B", due="2027-03-29").add_operation(
        1, "Mill", order="B", setup=60, run_per_piece=300, family="y", skill="any"
    )
    factory.add_order(HOSTILE).add_operation(
        1, "=Saw[1]", 180, order=HOSTILE, family="x", skill="any"
    )
    shop = factory.add_changeover("x", "y", 30).build()
    return Plan(shop, [0, 0, 1], [0, 180, 0], [120, 1500, 180], [-1, 0, 0])


def test_each_wait_has_its_cause(crowded):
    found = why_late(crowded, "b")
    assert [(own.cause, own.resource, own.behind, own.length) for own in found.delays] == [
        (Cause.MACHINE, "Mill", "A", 120),
        (Cause.WORKER, "Post 1", HOSTILE, 30),
        (Cause.CHANGEOVER, "Mill", "", 30),
        (Cause.WORK, "Mill", "", 360),
        (Cause.CLOSED, "Mill", "", 960),
    ]
    assert (found.lateness, found.soonest) == (420, 360)
    assert str(found).startswith(
        "B is 7 h late: it ends at 2027-03-30 07:00, and is due 2027-03-29."
    )
    with pytest.raises(ForestepError, match="Unknown order"):
        why_late(crowded, "C")


def test_the_soonest_end_keeps_unbroken_work_whole():
    factory = ShopBuilder(start="2027-03-29 13:00").add_shift("day", "Mon-Fri", "06:00", "14:00")
    factory.add_order("A").add_operation(1, "Mill", 120, order="A", may_pause=False)
    found = why_late(schedule(factory.build(), "fifo"), "A")
    assert found.soonest == found.ends == 19 * 60


def test_the_load_of_machines_and_workers(crowded):
    assert [
        (own.name, own.work, own.changeover, own.open, own.waiting) for own in bottlenecks(crowded)
    ] == [
        ("Mill", 480, 30, 540, 0),
        ("Post 1", 540, 0, 1500, 180),
        ("=Saw[1]", 180, 0, 540, 0),
    ]


@pytest.mark.parametrize("seed", range(3))
def test_delays_add_up_and_a_promise_harms_no_other_order(seed):
    factory = random_factory(seed, orders=45, machines=4, load=3)
    plan = schedule(factory.build(), QUICK, workers=1)
    explainer = Explainer(plan)
    for name in plan.shop.order_names:
        found = why_late(plan, name)
        assert found.order == name
        assert explainer.why_late(name.swapcase()) == found
        assert sum(own.length for own in found.delays) == pytest.approx(
            found.ends - found.begins, abs=1e-3
        )
        assert found.soonest <= found.ends + 1e-6
    shop = factory.add_order("New", "Part 1", 40).build()
    for agent in (QUICK, "spt"):
        new = promise(shop, plan, "2027-03-02 09:00", agent, workers=1).replan.plan
        assert (new.lateness[:-1] <= plan.lateness + 1e-6).all()
    assert plan.tardiness > 0


def test_a_promise_uses_the_slack_of_others_and_no_more():
    factory = ShopBuilder()
    for name, due in (("A", 60), ("B", 150), ("C", 600)):
        factory.add_order(name, due=due).add_operation(1, "M", 60, order=name)
    plan = schedule(factory.build(), "edd")
    for length, end in ((30, 90), (31, 151)):
        shop = factory.copy().add_order("N").add_operation(1, "M", length, order="N").build()
        assert promise(shop, plan, 0, QUICK).ends == {"N": end}
    with pytest.raises(ForestepError, match="Add the new order"):
        promise(plan.shop, plan, 0)


def test_what_overtime_changes():
    factory = (
        ShopBuilder(start="2027-03-05 06:00")
        .add_shift("day", "Mon-Fri", "06:00", "14:00")
        .add_machine("M", calendar="day")
    )
    for name, due in (("A", "2027-03-05"), ("B", "2027-03-07")):
        factory.add_order(name, due=due).add_operation(1, "M", "6 h", order=name)
    plan = schedule(factory.build(), "edd")
    factory.add_overtime("day", "2027-03-06 06:00", "2027-03-06 12:00")
    found = plan_differences(plan, reschedule(factory.build(), plan, 0, QUICK).plan)
    assert (found.rescued, found.turned_late, found.moves) == (["B"], [], [])
    assert found.figures()[0] == ("Weighted tardiness", "10 h", "0 min", "-10 h")


def test_the_floors_workbook(crowded, tmp_path):
    write_plan(crowded, tmp_path / "plan.xlsx")
    book = fastexcel.read_excel(tmp_path / "plan.xlsx")
    assert book.sheet_names == ["Plan", "Late orders", "Orders", "Load", "Mill", "=Saw 1", "Post 1"]
    mill, late, worker = (
        pl.DataFrame(book.load_sheet(name)) for name in ("Mill", "Late orders", "Post 1")
    )
    assert mill.select(
        "order", "setup (minutes)", "changeover (minutes)", "changeover from"
    ).rows() == [
        ("A", None, None, None),
        ("B", 60, 30, datetime(2027, 3, 29, 8, 30)),
    ]
    assert (late["due"].dt.date()[0], late["late by (minutes)"][0]) == (date(2027, 3, 29), 420)
    assert "2 h machine busy (Mill)" in late["why"][0]
    assert worker["machine"].to_list() == ["=Saw[1]", "Mill"]


def test_the_page_marks_a_chain_and_prints_everything(crowded, tmp_path, browse):
    path = tmp_path / "plan.html"
    write_report(crowded, path)
    act = "<script>f = document.querySelector('[type=search]'); f.value = 'b'; f.oninput(); dispatchEvent(new Event('beforeprint'))</script>"
    path.write_text(
        path.read_text(encoding="utf-8").replace("</body>", f"{act}</body>"), encoding="utf-8"
    )
    page = re.sub(r"(?s)<(script|style).*?</\1>", "", browse(path))
    assert "<img" not in page.replace(f'"{HOSTILE}', "")
    assert "B ends at 2027-03-30 07:00 and is due 2027-03-29: 7 h late." in page
    assert (page.count('class="bar late marked"'), page.count('class="fold"') > 3) == (3, True)
    assert page.partition('class="lists"')[2].partition("</section>")[0].count("<tr>") == 2 + 3


def walk(cli, shop, day, machine, product, saturday):
    """The tutorial's week, each step from the plan of the one before."""
    quick = ("-p", "iterations=4000", "--json")
    first = cli("schedule", shop, *quick, "--out", "plan.xlsx", "--report", "plan.html").json
    assert 0 <= first["most_to_gain"] <= first["value"]
    assert cli("check-plan", shop, "plan.xlsx").status == 0
    assert cli("bottlenecks", shop, "--plan", "plan.xlsx", "--json").json["loads"][0]["load"] > 0.4
    now = ("--now", f"{day} 10:00")
    rows = pl.DataFrame(fastexcel.read_excel("plan.xlsx").load_sheet("Plan"))
    moment = datetime.fromisoformat(now[1])
    running = rows.filter(pl.col("start") < moment, pl.col("end") > moment).drop_nulls("machine")
    running.select("order", "operation", "machine", "start", remaining=pl.lit("5 h")).write_csv(
        "progress.csv"
    )
    fed = cli(
        "reschedule",
        shop,
        "--plan",
        "plan.xlsx",
        *now,
        "--progress",
        "progress.csv",
        *quick,
        "--out",
        "fed.xlsx",
    ).json
    assert fed["retimed"] > 0
    down = (*now, "--down", f"{machine}={day} 10:00..22:00")
    assert (
        cli("reschedule", shop, "--plan", "fed.xlsx", *down, *quick, "--out", "down.csv").json[
            "started"
        ]
        > 0
    )
    Path("rush.csv").write_text(f"order,product,quantity,rush\nRUSH,{product},20,yes\n")
    rush = (*down, "--add", "rush.csv")
    rushed = cli("reschedule", shop, "--plan", "down.csv", *rush, *quick, "--out", "rush.json").json
    assert (rushed["new_orders"], len(rushed["moved"]) < 0.15 * rushed["waiting"]) == (
        ["RUSH"],
        True,
    )
    asked = cli(
        "promise",
        shop,
        "--plan",
        "rush.json",
        *rush,
        "--product",
        product,
        "--quantity",
        50,
        *quick,
    ).json
    assert (list(asked["promised"]), asked["turned_late"]) == (["enquiry"], [])
    assert asked["weighted_tardiness"] <= rushed["weighted_tardiness"] + 1e-6
    late = cli("why-late", shop, "--plan", "rush.json", *rush, "--json").json["orders"]
    assert [own["order"] for own in late] == rushed["late_orders"]
    more = cli(
        "reschedule",
        shop,
        "--plan",
        "rush.json",
        *rush,
        "--overtime",
        f"all={saturday} 06:00..14:00",
        *quick,
        "--out",
        "more.csv",
    )
    found = cli("diff-plans", shop, "rush.json", "more.csv", "--add", "rush.csv", "--json").json
    assert found["new"]["weighted_tardiness"] == pytest.approx(more.json["weighted_tardiness"])
    assert found["new"]["weighted_tardiness"] < found["old"]["weighted_tardiness"]


def test_the_example_week(cli):
    assert cli("example-shop").status == 0
    assert cli("inspect", "shop.xlsx", "--json").json["operations"] == 77
    assert "it exists" in cli("example-shop").err
    walk(cli, "shop.xlsx", "2027-03-02", "Mill 1", "Flange", "2027-03-06")


def test_the_shared_week_as_a_folder_and_as_a_workbook(cli, shared):
    week = shared / "factories/week"
    walk(cli, week, "2027-03-23", "Mill 1", "P6", "2027-03-27")
    with xlsxwriter.Workbook("week.xlsx") as book:
        for path in week.iterdir():
            pl.read_csv(path, try_parse_dates=True).write_excel(book, path.stem)
    assert cli("check-plan", "week.xlsx", "plan.xlsx").status == 0
