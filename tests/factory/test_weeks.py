"""Weeks of running a shop, as a planner would."""

from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest

from forestep.jobshop import check_plan, plan_frame, read_shop, reschedule, schedule, write_plan
from forestep.jobshop.factories import random_factory
from forestep_plugins.schedulers.optimisers import Search
from tests.factory.floor import work_until

MONDAY = datetime(2027, 3, 1, 6)
QUICK = Search(iterations=1_500)
KEYS = ["order", "operation"]


def assert_the_past_is_kept(old, new, report, now):
    """From the tables alone: reports stand, done work is as it was, and nothing new starts early."""
    rows, instant = plan_frame(new), timedelta(milliseconds=2)
    told = report.drop_nulls("end").join(rows, KEYS)
    assert (told["machine"].fill_null("") == told["machine_right"].fill_null("")).all()
    assert ((told["start"] - told["start_right"]).abs() < instant).all()
    assert ((told["end"] - told["end_right"]).abs() < instant).all()
    if old.history:
        done = plan_frame(old).filter(old.history.done).join(rows, KEYS)
        assert (done["machine"].fill_null("") == done["machine_right"].fill_null("")).all()
        assert ((done["start"] - done["start_right"]).abs() < instant).all()
        assert ((done["end"] - done["end_right"]).abs() < instant).all()
    waiting = report.filter(pl.col("start").is_null()).join(rows, KEYS)
    assert (waiting["start_right"] > now - instant).all()
    assert (rows.join(plan_frame(old), KEYS, "anti")["start"] > now - instant).all()
    going = report.drop_nulls("start").filter(pl.col("end").is_null()).join(rows, KEYS)
    assert (going["end_right"] > now).all()


def twenty_days(folder, seed, suffix):
    random = np.random.default_rng(seed)
    random_factory(seed, orders=70, machines=6, load=0.7).write(folder / "shop")
    plan = schedule(read_shop(folder / "shop"), QUICK, workers=1)
    down, cancel, added, then, moves = [], [], [], 0.0, 0
    for day in range(1, 21):
        now = MONDAY + timedelta(days=day, minutes=int(random.integers(480)))
        if random.random() < 0.5:
            failure = now - timedelta(minutes=int(random.integers(300)))
            repair = failure + timedelta(hours=int(random.integers(1, 60)))
            down.append(
                f"{random.choice(['Machine', 'Worker'])} {random.integers(3) + 1}={failure}..{repair}"
            )
        report = work_until(plan, then, then := plan.shop.clock.time(now), random)
        if random.random() < 0.4:
            cancel.append(str(random.choice(plan.shop.order_names)))
        if random.random() < 0.5:
            order = {"order": f"Rush {day}", "product": "Part 1", "quantity": 20, "rush": "yes"}
            added.append(order | {"release": now, "due": now + timedelta(days=2)})
        more = [pl.DataFrame(added)] if added else []
        shop = read_shop(
            folder / "shop",
            progress=report,
            add=more,
            cancel=cancel,
            down=down,
            running=True,
            start=MONDAY,
        )
        if suffix:
            write_plan(plan, folder / f"plan{suffix}")
        result = reschedule(
            shop,
            folder / f"plan{suffix}" if suffix else plan,
            now,
            QUICK,
            freeze=240 * (day % 2),
            workers=1,
        )
        assert check_plan(result.plan) == []
        assert_the_past_is_kept(plan, result.plan, report, now)
        plan, moves = result.plan, moves + len(result.moved)
    return plan, moves


@pytest.mark.parametrize(("seed", "suffix"), [(0, ".csv"), (1, None)])
def test_twenty_days_of_noise_breakdowns_cancellations_and_rush_orders(tmp_path, seed, suffix):
    plan, moves = twenty_days(tmp_path, seed, suffix)
    assert plan.history.done.sum() > 150
    assert moves > 0
