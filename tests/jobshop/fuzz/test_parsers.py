"""Damaged input is either planned or refused with a forestep error.

Each case takes a seeded `random`, so that a loop over more seeds makes a longer run.
"""

import functools
import tempfile
from contextlib import suppress
from pathlib import Path
from random import Random

import polars as pl
import pytest

from forestep import ForestepError, jobshop
from forestep.cli.main import main
from forestep.jobshop.io.workbook import write_sheets
from forestep.report.jobshop.plan import plan_page
from forestep.tables import ReadOptions
from tests.jobshop.fuzz.mutations import (
    CELLS,
    FACTORY,
    ONE_TABLE,
    TEXTS,
    damaged_json,
    damaged_rows,
)

NOW = "2027-03-25 09:00"
pytestmark = pytest.mark.filterwarnings("error")


def save(tables, folder):
    for name, text in tables.items():
        (folder / f"{name}.csv").write_text(text, encoding="utf-8")
    return folder


def with_damage(tables, random):
    name = random.choice(["orders", *tables])
    return tables | {name: damaged_rows(tables[name], random)}


def plan_and_show(shop):
    try:
        plan = jobshop.schedule(shop, seconds=0)
    except ForestepError as error:
        if "is not valid" in str(error):
            pytest.fail(str(error))
        raise
    jobshop.plan_frame(plan)
    plan_page(plan)


def text_file(random, folder):
    name, text = random.choice(list(TEXTS.items()))
    (folder / name).write_text(damaged_rows(text, random, " "), encoding="utf-8")
    plan_and_show(jobshop.read_shop(folder / name))


def one_table(random, folder):
    plan_and_show(jobshop.read_shop(save(with_damage(ONE_TABLE, random), folder)))


def factory(random, folder):
    options = ReadOptions(timezone=random.choice([None, "Europe/Berlin"]))
    plan_and_show(jobshop.read_shop(save(with_damage(FACTORY, random), folder), options=options))


def workbook(random, folder):
    sheets = {}
    for name, text in with_damage(FACTORY, random).items():
        with suppress(pl.exceptions.PolarsError):
            sheets[name] = pl.read_csv(text.encode(), try_parse_dates=True).fill_nan(None)
    write_sheets(sheets, folder / "shop.xlsx")
    plan_and_show(jobshop.read_shop(folder / "shop.xlsx"))


@functools.cache
def planned():
    """The factory, and the text of its plan by suffix."""
    with tempfile.TemporaryDirectory() as name:
        shop = jobshop.read_shop(save(FACTORY, Path(name)))
        plan, paths = jobshop.schedule(shop, "atc"), (Path(name, "p.csv"), Path(name, "p.json"))
        for path in paths:
            jobshop.write_plan(plan, path)
        return shop, {path.suffix: path.read_text(encoding="utf-8").strip() for path in paths}


def saved_plan(random, folder):
    shop, texts = planned()
    suffix, damage = random.choice([(".csv", damaged_rows), (".json", damaged_json)])
    (path := folder / f"plan{suffix}").write_text(damage(texts[suffix], random), encoding="utf-8")
    with suppress(ForestepError):
        jobshop.check_plan(jobshop.read_plan(path, shop))
    plan_page(jobshop.reschedule(shop, path, NOW, seconds=0))


def flags(random, folder):
    (plan := folder / "plan.csv").write_text(planned()[1][".csv"], encoding="utf-8")
    odd, span = random.choice(CELLS), [NOW, "2027-03-25 11:00"]
    span[random.randrange(2)] = odd
    period = "..".join(span)
    choices = [("--down", f"L1={period}"), ("--overtime", f"day={period}")]
    choices += [(flag, odd) for flag in ("--now", "--start", "--freeze", "--cancel")]
    given = dict([("--plan", plan), ("--now", NOW), ("--seconds", 0), random.choice(choices)])
    tokens = [f"{flag}={value}" for flag, value in given.items()]
    assert main(["reschedule", str(save(FACTORY, folder)), *tokens]) in (0, 2)


CASES = {text_file: 60, one_table: 15, factory: 12, workbook: 3, saved_plan: 20, flags: 4}


@pytest.mark.parametrize("case", CASES)
def test_damaged_input_is_planned_or_refused(case, tmp_path):
    for seed in range(CASES[case]):
        (folder := tmp_path / str(seed)).mkdir()
        with suppress(ForestepError):
            case(Random(seed), folder)


@pytest.mark.parametrize("tables", [FACTORY, ONE_TABLE], ids=["factory", "one table"])
def test_the_undamaged_tables_are_planned(tables, tmp_path):
    plan_and_show(jobshop.read_shop(save(tables, tmp_path)))
