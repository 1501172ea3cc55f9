"""What the past is taken to be, and what a replan may and may not move."""

from pathlib import Path

import numpy as np
import pytest

from forestep import ForestepError
from forestep.jobshop import (
    Plan,
    ShopBuilder,
    check_plan,
    plan_frame,
    read_plan,
    reschedule,
    schedule,
    write_plan,
)
from forestep.jobshop.factories import example_factory
from forestep_plugins.schedulers.optimisers import Search

QUICK = Search(iterations=3_000)


def two_orders():
    """A and B are each sawn for 60 minutes, and then milled for 20 + 10 x 10."""
    factory = (
        ShopBuilder()
        .add_machine("Saw")
        .add_machine("Mill", "Milling")
        .add_machine("Old mill", "Milling", efficiency=0.5)
    )
    factory.add_operation(10, "Saw", 60, product="P").add_operation(
        20, "Milling", product="P", setup=20, run_per_piece=10
    )
    return factory.add_order("A", "P", 10, due=500).add_order("B", "P", 10, due=500)


OLD = Plan(two_orders().build(), [0, 1, 0, 1], [0, 60, 60, 180], [60, 180, 120, 300])


def rows(result):
    plan = result.plan
    return [
        (plan.shop.machine_names[at], *times)
        for at, *times in zip(plan.machine, plan.start.tolist(), plan.end.tolist(), strict=True)
    ]


@pytest.mark.parametrize("old", [OLD, plan_frame(OLD)], ids=["plan", "frame"])
@pytest.mark.parametrize(
    ("report", "now", "expected"),
    [
        # Sawing took longer, so the unreported work behind it cannot have started on time.
        (
            ("A", 10, "Saw", 0, 90),
            100,
            [("Saw", 0, 90), ("Mill", 90, 210), ("Saw", 90, 150), ("Mill", 210, 330)],
        ),
        (
            ("A", 10, "Saw", 0, None, {"remaining": 30}),
            100,
            [("Saw", 0, 130), ("Mill", 130, 250), ("Saw", 130, 190), ("Mill", 250, 370)],
        ),
        (
            ("A", 20, "Mill", 60, None, {"quantity_done": 2}),
            150,
            [("Saw", 0, 60), ("Mill", 60, 230), ("Saw", 60, 120), ("Mill", 230, 350)],
        ),
        (
            ("A", 20, "Old mill", 70),
            100,
            [("Saw", 0, 60), ("Old mill", 70, 310), ("Saw", 60, 120), ("Mill", 120, 240)],
        ),
        # It ran on a machine that its routing does not allow.
        (
            ("A", 10, "Mill", 0, 30),
            40,
            [("Mill", 0, 30), ("Mill", 40, 160), ("Saw", 40, 100), ("Mill", 160, 280)],
        ),
        # A row with no start says that the work has not begun.
        (
            ("A", 20),
            100,
            [("Saw", 0, 60), ("Mill", 100, 220), ("Saw", 60, 120), ("Mill", 220, 340)],
        ),
        # Milling has begun, so sawing is over.
        (
            ("A", 20, "Mill", 50),
            55,
            [("Saw", 0, 50), ("Mill", 50, 170), ("Saw", 55, 115), ("Mill", 170, 290)],
        ),
    ],
)
def test_progress_overrules_the_old_plan(old, report, now, expected):
    *cells, named = report if isinstance(report[-1], dict) else (*report, {})
    shop = two_orders().add_progress(*cells, **named).build()
    assert rows(reschedule(shop, old, now, QUICK)) == expected


def test_running_work_moves_only_if_that_beats_waiting_and_is_set_up_again():
    short, long = (two_orders().add_closed("Mill", 130, end).build() for end in (150, 2000))
    assert rows(reschedule(short, OLD, 130, QUICK))[1] == ("Mill", 60, 200)
    moved = reschedule(long, OLD, 130, QUICK)
    assert rows(moved)[1] == ("Old mill", 130, 130 + 2 * (20 + 50))
    assert plan_frame(moved.plan)["remaining (minutes)"].to_list() == [None, 140, None, None]
    assert check_plan(read_plan(plan_frame(moved.plan), long, now=130)) == []


def test_work_that_ended_short_of_its_quantity_is_finished_later():
    shop = two_orders().add_progress("A", "20.0", "Mill", 60, 120, quantity_done=4).build()
    assert rows(reschedule(shop, OLD, 130, QUICK))[1] == ("Mill", 130, 190)


def test_the_checker_guards_the_past():
    new = reschedule(two_orders().add_progress("A", 10, "Saw", 0, 50).build(), OLD, 100, QUICK).plan
    for operation, shift in ((0, 1), (1, 200), (3, -100)):
        start, end = (
            np.where(np.arange(4) == operation, own + shift, own) for own in (new.start, new.end)
        )
        faults = check_plan(Plan(new.shop, new.machine, start, end, history=new.history))
        assert operation in [fault.operation for fault in faults]


def test_progress_from_the_future_is_refused():
    with pytest.raises(ForestepError, match="order A ends at 90, which is after now, 80"):
        reschedule(two_orders().add_progress("A", 10, "Saw", 0, 90).build(), OLD, 80, QUICK)


def test_a_scrapped_machine_stays_in_the_past():
    factory = (
        ShopBuilder()
        .add_operation(10, "Saw", 60, product="P")
        .add_operation(20, "New mill", 120, product="P")
    )
    shop = factory.add_order("A", "P").add_order("B", "P").build()
    for old in (OLD, plan_frame(OLD)):
        assert rows(reschedule(shop, old, 180, QUICK))[1::2] == [
            ("Mill", 60, 180),
            ("New mill", 180, 300),
        ]


def test_overtime_shortens_running_work():
    factory = (
        ShopBuilder().add_shift("day", "Mon-Fri", "06:00", "14:00").add_machine("M", calendar="day")
    )
    factory.add_order("A", release="2027-03-05 10:00").add_operation(1, "M", "6 h", order="A")
    old = plan_frame(schedule(factory.build(), "fifo"))
    saturday = factory.copy().add_overtime("day", "2027-03-06 06:00", "2027-03-06 14:00").build()
    holiday = factory.add_holiday("2027-03-08").build()
    ends = [
        shop.clock.text(reschedule(shop, old, "2027-03-05 12:00", QUICK).plan.makespan)
        for shop in (saturday, holiday)
    ]
    assert ends == ["2027-03-06 08:00", "2027-03-09 08:00"]


def test_a_frozen_horizon_keeps_a_rush_order_out():
    shop = two_orders().add_order("R", "P", 1, due=0, weight=100, rush=True).build()
    starts = [reschedule(shop, OLD, 30, QUICK, freeze=freeze).plan.start[4] for freeze in (0, 40)]
    assert starts == [60, 120]


def test_a_plan_of_the_second_json_version_opens(tmp_path):
    shop = example_factory().build()
    plan = read_plan(Path(__file__).with_name("plan_v2.json"), shop)
    assert (check_plan(plan), (plan.worker >= 0).sum(), shop.outside[plan.machine].sum()) == (
        [],
        21,
        5,
    )
    for suffix in (".json", ".xlsx", ".parquet"):
        write_plan(plan, tmp_path / f"plan{suffix}")
        again = read_plan(tmp_path / f"plan{suffix}", shop)
        assert (again.worker.tolist(), check_plan(again)) == (plan.worker.tolist(), [])
