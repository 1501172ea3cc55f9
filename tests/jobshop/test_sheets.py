import re
from datetime import datetime
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import xlsxwriter

from forestep import ForestepError
from forestep.jobshop import (
    check_plan,
    plan_frame,
    read_plan,
    read_shop,
    reschedule,
    schedule,
    write_plan,
    write_shop,
)
from forestep.jobshop.generate import general_shop

HEAD = "order,operation,machine,duration"
DATED = """order,operation,machine,duration (min),release,due,rush,family
A,10,Saw,90,2025-03-07 20:00,2025-03-10 12:00,no,oak
A,20,Mill 2,60,,,,
A,20,Mill 10,45,,,,
B,10,Saw,120,2025-03-07 21:00,2025-03-08 09:30,yes,pine
"""


@pytest.fixture
def read(tmp_path):
    def read(orders, **others):
        for name in {"changeovers", "closed"} & others.keys():
            (tmp_path / f"{name}.csv").write_text(others[name])
            others[name] = tmp_path / f"{name}.csv"
        (tmp_path / "orders.csv").write_text(orders, encoding="utf-8")
        return read_shop(tmp_path / "orders.csv", **others)

    return read


def facts(shop):
    options = [
        {shop.machine_names[m]: time for m, time in shop.options(op).items()}
        for op in range(shop.operations)
    ]
    return options, shop.release.tolist(), shop.due.tolist(), shop.weight.tolist()


@pytest.mark.parametrize(
    "text",
    [
        DATED,
        "Week 10\n\n"
        + DATED.replace(",", ";")
        .replace("2025-03-07", "07.03.2025")
        .replace("2025-03-10", "10.03.2025")
        .replace("2025-03-08", "08.03.2025"),
        DATED.replace(
            "order,operation,machine,duration (min),release,due",
            "Job ID,Step,Work Center,ProcessingTime_min,Arrival,Due Date",
        ),
        DATED.replace(" (min)", "")
        .replace(",90,", ",1:30,")
        .replace(",60,", ",1h,")
        .replace(",45,", ",45 min,")
        .replace(",120,", ",1h 60m,"),
        DATED.replace("B,10,Saw", "B,10, \uff53aw.") + "A,10,Saw,90,,,,\n",
    ],
    ids=["clean", "european", "synonyms", "units in cells", "case and repeats"],
)
def test_an_order_table_as_people_write_it(read, text):
    shop = read(text)
    assert facts(shop) == (
        [{"Saw": 90}, {"Mill 2": 60, "Mill 10": 45}, {"Saw": 120}],
        [0, 60],
        [3840, 810],
        [1, 5],
    )
    assert (shop.clock.origin, shop.objective) == (datetime(2025, 3, 7, 20), "tardiness")
    assert (shop.machine_names, shop.family.tolist()) == (
        ("Mill 2", "Mill 10", "Saw"),
        [0, 0, len(shop.family_names) - 1],
    )


@pytest.mark.parametrize(
    ("written", "chain"),
    [
        ("20 100 10", "10 20 100"),
        ("op10 op2 op1", "op1 op2 op10"),
        ("saw drill paint", "saw drill paint"),
        ("1.10 1.1 1.2", "1.1 1.2 1.10"),
    ],
)
def test_operations_follow_their_numbers_or_else_their_rows(read, written, chain):
    rows = [f"{order},{name},M,{len(name)}" for name in written.split() for order in "AB"]
    shop = read("\n".join([HEAD, *rows]))
    assert shop.operation_names == tuple(chain.split() * 2)
    assert shop.option_duration.tolist() == [len(name) for name in shop.operation_names]


def test_a_due_date_without_a_time_is_the_end_of_that_day(read):
    assert (
        read(f"{HEAD},due\nA,1,M,2,2025-03-04", start="2025-03-03 06:00", unit="hours").due[0] == 42
    )


@pytest.mark.parametrize(
    ("text", "others", "message"),
    [
        (f"{HEAD}\nA,1,M,2\nA,2,,3\nB,1,M,2", {}, "line 3: the operation has no eligible machine"),
        (f"{HEAD}\nA,1,M,2\nA,2,M,-3", {}, "line 3: duration is negative"),
        (f"{HEAD}\nA,1,M,2\nA,2,M,soon\nB,1,M,2", {}, "line 3: 'soon'"),
        (f"{HEAD}\nA,1,M,2\nA,2,M", {}, "line 3"),
        (f"{HEAD}\nA,1,M,2\nA,1,M,3", {}, "line 3: row 2 gives this operation another duration"),
        (f'{HEAD}\nA,1,"M1, M2",2', {}, "line 2: 'M1, M2' looks like several machines"),
        (f"{HEAD},release\nA,1,M,2,-1", {}, "line 2: release is negative"),
        (f"{HEAD},due\nA,1,M,2,5\nA,2,M,2,6", {}, "line 3: this order's due is 6 here, but 5"),
        (f"{HEAD},weight\nA,1,M,2,-5", {}, "line 2: the weight"),
        (f"{HEAD} (min),due\nA,1,M,2,45371.667", {}, "look like dates"),
        ("order,operation,duration\nA,1,2", {}, "no column for machine"),
        (DATED.replace(" (min)", ""), {}, "--unit"),
        (f"{HEAD} (h),due\nA,1,M,2,2025-03-04", {}, "--start"),
        (f"{HEAD}\nA,1,M,2", {"objective": "tardiness"}, "no due times"),
        (
            DATED,
            {"closed": "machine,start,end\nSaw,1,2\nSw,1,2"},
            "line 3: Unknown machine 'Sw'. Did you mean 'Saw'",
        ),
        (
            DATED,
            {"closed": "machine,start,end\nSaw,5,2"},
            "line 2: the period ends before it starts",
        ),
        (DATED, {"closed": "machine,start,end,every\nSaw,0,5,10\nSaw,5,10,10"}, "never open"),
        (DATED, {"down": ["Saw=5"]}, "MACHINE=START..END"),
        (DATED, {"changeovers": "from,to,duration\noak,pine,-1"}, "line 2: duration is negative"),
        (
            DATED,
            {"changeovers": "from,to,duration\noak,pine,1\noak,pine,2"},
            "line 3: an earlier row",
        ),
        (DATED, {"changeovers": "from,to,duration\nred,blue,1"}, "no row is about"),
        (
            f"{HEAD}\nA,1,M,2",
            {"changeovers": "from,to,duration\nred,blue,1"},
            "no column for family",
        ),
    ],
)
def test_bad_input_names_the_row_and_the_cause(read, text, others, message):
    with pytest.raises(ForestepError, match=message):
        read(text, **others)


@pytest.mark.parametrize(
    "changeovers",
    [
        "from,to,duration\noak,pine,30\npine,oak,15\nelm,oak,99",
        "From,To,Setup (h)\n*,*,0.5\npine,*,0.25",
        "from/to,oak,pine\noak,,30\npine,15,",
        ",pine,oak\noak,30,0\npine,0,15",
        "machine,from,to,minutes\n,*,*,99\nSaw,oak,pine,30\nSaw,pine,oak,15",
    ],
)
def test_changeovers_as_a_list_or_a_matrix(read, changeovers):
    shop = read(DATED, changeovers=changeovers)
    ends = shop.family[[0, 2]]
    assert shop.changeover_table(2)[np.ix_(ends, ends)].tolist() == [[0, 30], [15, 0]]


def test_a_changeover_column_is_the_time_to_change_to_that_family(read):
    shop = read(f"{HEAD},family,changeover\nA,1,M,2,x,3\nB,1,M,2,y,4")
    assert shop.changeover_table(0).tolist() == [[0, 4], [3, 0]]


def test_nights_weekends_and_a_breakdown(read):
    nights = read(DATED, closed="machine,start,end\nall,22:00,06:00")
    weekend = "machine,from,until,every\n*,2025-03-01 00:00,2025-03-03 06:00,week\nSaw,2025-03-07 20:00,2025-03-07 23:00,"
    for shop, end in (
        (nights, "2025-03-08 07:30"),
        (read(DATED, closed=weekend), "2025-03-10 08:30"),
        (read(DATED, down=["saw=2025-03-07 21:00..2025-03-09 00:00"]), "2025-03-09 02:30"),
    ):
        assert shop.clock.text(schedule(shop, "fifo").end[2]) == end
    plan = schedule(nights, "fifo")
    late = reschedule(nights, plan_frame(plan)[:2], "2026-03-07 23:00", "fifo").plan
    assert nights.clock.text(late.start[2]) == "2026-03-08 06:00"


def test_a_workbook_holds_the_whole_shop(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "shop.xlsx") as book:
        pl.DataFrame({"from": ["oak"], "to": ["pine"], "minutes": [30]}).write_excel(
            book, "Changeovers"
        )
        pl.read_csv(DATED.encode(), try_parse_dates=True).write_excel(book, "Week 10")
        pl.DataFrame(
            {
                "machine": ["Saw"],
                "start": [datetime(2025, 3, 7, 21)],
                "end": [datetime(2025, 3, 7, 22)],
            }
        ).write_excel(book, "Closed")
    assert schedule(read_shop(tmp_path / "shop.xlsx"), "fifo").end[2] == 90 + 60 + 30 + 120


@pytest.mark.parametrize("suffix", [".csv", ".json", ".parquet"])
@pytest.mark.parametrize(
    "text",
    [
        DATED.replace("A,", "=A1,").replace(",45,", ",45.123456789,"),
        re.sub(r"(:\d\d)", r"\1+01:00", DATED),
        f"{HEAD}\n007,1,@M,0.1\n007,2,@M,0.2",
    ],
    ids=["dates", "zones", "numbers"],
)
def test_a_saved_plan_reads_back(read, tmp_path, text, suffix):
    shop = read(text)
    plan = schedule(shop, "spt")
    write_plan(plan, tmp_path / f"plan{suffix}")
    again = read_plan(tmp_path / f"plan{suffix}", shop)
    assert check_plan(again) == []
    assert again.end == pytest.approx(plan.end, abs=1e-7)


def test_a_plan_of_the_first_json_version_opens(read):
    plan = read_plan(Path(__file__).with_name("plan_v1.json"), read(DATED))
    assert (check_plan(plan), plan.makespan) == ([], 210)


def test_a_written_shop_is_the_same_shop(tmp_path):
    shop = general_shop(
        2, fractional=True, due_factor=2, utilisation=0.9, rush=0.3, families=3, shifts=True
    )
    files = write_shop(shop, tmp_path / "shop.csv")
    again = read_shop(files.pop("orders"), **files)
    assert facts(again) == facts(shop)
    assert schedule(again, "edd").value == pytest.approx(schedule(shop, "edd").value)
    with pytest.raises(ForestepError, match="no place for release"):
        write_shop(shop, tmp_path / "shop.fjs")
