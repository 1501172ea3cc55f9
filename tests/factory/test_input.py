"""Folders, workbooks and the builder: each table and column is honoured, or refused by name."""

from datetime import date, datetime, time
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import xlsxwriter

from forestep import ForestepError
from forestep.jobshop import Feature, ShopBuilder, read_shop, schedule, write_shop
from forestep.jobshop.factories import example_factory
from forestep.jobshop.generate import factory_shop
from forestep.tables import ReadOptions

TABLES = {
    "orders": """order,product,quantity,release,due,needs
B,Pump,2,2027-03-25 06:00,2027-03-30,A
A,Shaft,10,2027-03-25 06:00,2027-03-25,""",
    "routings": """product,operation,work centre,setup (min),run per piece (min),skill,wait (min),outside (min)
Shaft,10,Lathe,20,10,,30,
Shaft,20,,,,,,240
Pump,10,Bench,0,60,fitting,,""",
    "machines": "machine,work centre,calendar,efficiency\nL1,Lathe,day,0.8\nB1,Bench,long,",
    "workers": "worker,skills,calendar\nW1,fitting;welding,day",
    "shifts": "calendar,days,from,to\nday,Mon-Fri,06:00,14:00\nlong,Mon-Fri,06:00,02:00",
    "holidays": "calendar,first day,last day\nall,2027-03-26,2027-03-29",
}
# Turning takes 150 minutes, then come 30 of waiting and 240 outside. The fitter leaves at 14:00.
PLANNED = ["25 13:00 to 30 07:00", "25 06:00 to 25 08:30", "25 09:00 to 25 13:00"]


@pytest.fixture
def folder(tmp_path):
    def write(*replacements, **changed):
        for old in tmp_path.glob("*.csv"):
            old.unlink()
        for name, text in {**TABLES, **changed}.items():
            for old, new in replacements:
                text = text and text.replace(old, new)
            if text is not None:
                (tmp_path / f"{name}.csv").write_text(text, encoding="utf-8")
        return tmp_path

    return write


def planned(shop):
    plan, when = schedule(shop, "fifo"), shop.clock.text
    return [
        f"{when(start)[8:]} to {when(end)[8:]}"
        for start, end in zip(plan.start, plan.end, strict=True)
    ]


def test_a_folder_of_tables(folder):
    shop = read_shop(folder(notes="text\nhello", progress="order,operation,machine,start,end"))
    assert planned(shop) == PLANNED
    assert shop.features == [
        Feature.ASSEMBLIES,
        Feature.WAITS,
        Feature.OUTSIDE_WORK,
        Feature.WORKERS,
    ]
    assert any("Not used: the file notes.csv" in line for line in shop.notes)


def test_names_and_spellings_of_an_erp_export(folder):
    tables = {
        "Work Orders 2027-03": """Prod. Order No.;Item No.;Order Qty;Basic start date;Basic finish date;Depends on;Status;Customer
B;pump;2;25.03.2027 06:00;30.03.2027;A;Released;x
A;SHAFT;10;25.03.2027 06:00;25.03.2027;;Released;y
Z;Gone;10;22.03.2027 06:00;22.03.2027;;Completed;z""",
        "Routing lines": """Item No.;Operation No.;Work Center;Setup Time (h);Run Time (min);Base quantity;Qualification;Move time (min);Subcontract time (h)
Shaft;0010;lathe;0:20;1000;100;;30;
Shaft;0020;;;;;;;4
Pump;0010;Bench;0;60;1;Fitting;;
Other;0010;Unknown;0;60;1;;;""",
        "Resources": "Resource,Resource group,Shop calendar,Efficiency\nL1,Lathe,Day,80%\nB1,Bench,Long,100%",
        "Calendars": "Calendar,Weekdays,Start,End\nday,Mo-Fr,6,2 pm\nlong,mon;tue;wed;thu;fri,0600,02:00",
    }
    shop = read_shop(folder(orders=None, routings=None, machines=None, shifts=None, **tables))
    assert planned(shop) == PLANNED
    assert any("Not used: the column Customer" in line for line in shop.notes)


def test_a_workbook_with_typed_dates_and_times(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "shop.xlsx") as book:
        for name, text in TABLES.items():
            pl.read_csv(text.encode(), try_parse_dates=True).write_excel(book, name.title())
        book.add_worksheet("Overtime").write_row(0, 0, ["calendar", "start", "end"])
        book.add_worksheet("Pins")
    assert pl.read_csv(TABLES["shifts"].encode(), try_parse_dates=True)["from"][0] == time(6)
    assert planned(read_shop(tmp_path / "shop.xlsx")) == PLANNED


def test_a_spreadsheets_hours_may_pass_a_day_and_waits_add_up(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "shop.xlsx") as book:
        sheet, hours = book.add_worksheet(), book.add_format({"num_format": "[h]:mm"})
        sheet.write_row(
            0, 0, ["order", "operation", "machine", "duration", "wait (h)", "cooling time (min)"]
        )
        for row, length in enumerate([1.5, 30], 1):
            sheet.write_row(row, 0, ["A", row, "M", None, 1, 5])
            sheet.write_number(row, 3, length / 24, hours)
    shop = read_shop(tmp_path / "shop.xlsx")
    assert (shop.option_duration.tolist(), shop.wait.tolist()) == ([90, 1800], [65, 65])


def test_the_builder_makes_the_same_shop():
    factory = (
        ShopBuilder()
        .add_shift("day", "Mon-Fri", "06:00", "14:00")
        .add_shift("long", "Mon-Fri", "06:00", "02:00")
    )
    factory.add_holiday(date(2027, 3, 26), "2027-03-29").add_worker(
        "W1", ["fitting"], calendar="day"
    )
    factory.add_machine("L1", "Lathe", calendar="day", efficiency=0.8).add_machine(
        "B1", calendar="long"
    )
    factory.add_operation(10, "Lathe", product="Shaft", setup=20, run_per_piece=10, wait="0:30")
    factory.add_operation(20, product="Shaft", outside="4 h")
    factory.add_order("B", release=datetime(2027, 3, 25, 6), due="2027-03-30", needs="A")
    factory.add_operation(10, {"B1": "2 h"}, order="B", skill="fitting")
    factory.add_order("A", "Shaft", 10, release="2027-03-25 06:00", due="2027-03-25 18:00")
    shop = factory.build()
    assert (planned(shop), shop.due.tolist()) == (PLANNED, [5 * 1440 + 18 * 60, 12 * 60])
    saturday = factory.copy().add_overtime("all", "2027-03-27 06:00", "2027-03-27 12:00")
    assert (planned(saturday.build())[0], planned(factory.build())) == (
        "25 13:00 to 27 07:00",
        PLANNED,
    )


def test_a_builder_changes_a_shop_that_was_read(folder):
    factory = ShopBuilder(folder(), unit="hours").cancel_order("B").add_order("C", "Pump", 1)
    factory.add_operation(5, "B1", 0.5, product="Pump")
    shop = factory.build()
    assert (shop.order_names, planned(shop)[2:]) == (
        ("A", "C"),
        ["25 06:00 to 25 06:30", "25 06:30 to 25 07:30"],
    )


@pytest.mark.parametrize(
    ("changed", "first"),
    [
        (
            {"overtime": "calendar,start,end\nW1,2027-03-25 14:00,2027-03-25 16:00"},
            "25 13:00 to 25 15:00",
        ),
        ({"closed": "machine,start,end\nW1,2027-03-25,2027-03-30"}, "31 06:00 to 31 08:00"),
        (
            {"closed": "work centre,start,end\nBench,2027-03-25 13:30,2027-03-25 14:00"},
            "25 13:00 to 30 07:30",
        ),
        ({"holidays": "date\n2027-03-26"}, "25 13:00 to 29 07:00"),
        ({"holidays": "calendar,first day\nlong,2027-03-25"}, "26 06:00 to 26 08:00"),
        ({"pins": "order,operation,start\nB,10,2027-04-01 09:00"}, "01 09:00 to 01 11:00"),
        (
            {"routings": TABLES["routings"].replace("(min)\n", "(min),may pause\n") + ",no"},
            "30 06:00 to 30 08:00",
        ),
    ],
)
def test_each_table_changes_the_plan(folder, changed, first):
    assert planned(read_shop(folder(**changed)))[0] == first


@pytest.mark.parametrize(
    ("replacement", "changed", "message"),
    [
        (("2027-03-25,", "2027-03-25,B"), {}, "cycle: [AB] needs [AB] needs"),
        (("30,A", "30,X"), {}, "line 2: Unknown needed order 'X'"),
        (("A,Shaft", "A,Shafft"), {}, "line 3: order A has no routing.*Did you mean 'Shaft'"),
        (("Shaft,10,2027", "Shaft,,2027"), {}, "line 3: the order has no quantity"),
        (("10,Lathe", "10,Lath"), {}, "routings.csv, line 2: Unknown work centre 'Lath'"),
        (("60,fitting", "60,fiting"), {}, "line 4: Unknown skill 'fiting'"),
        (("Lathe,day", "Lathe,dya"), {}, "machines.csv, line 2: Unknown calendar 'dya'"),
        (("Mon-Fri", "Mon-Fry"), {}, "shifts.csv, line 2: Days look like"),
        (("run per piece", "duration"), {}, "for one piece or for all"),
        (
            ("needs", "priority"),
            {"orders": TABLES["orders"] + "C"},
            "'priority' would change the plan",
        ),
        (("wait (min)", "send-ahead quantity"), {}, "line 2: .* would change the plan"),
        (("efficiency", "capacity"), {"machines": TABLES["machines"] + "2"}, "a row of its own"),
        (("20,,,", "20,,5,"), {}, "line 3: outside work takes no machine"),
        (("06:00,02:00", "14:00,22:00"), {}, "order B cannot run, .* never open together"),
        (("", ""), {"workers": None}, "needs a table of workers"),
        (("", ""), {"routings": None}, "needs a table of routings"),
        (
            ("", ""),
            {"machines": None, "workers": "worker,skills\nW1,fitting"},
            "no machine or worker has the calendar",
        ),
        (
            ("", ""),
            {"pins": "order,operation,machine\nB,10,L1"},
            "line 2: .* cannot use the machine L1",
        ),
        (
            ("", ""),
            {"pins": "order,operation,machine\nB,30,B1"},
            "line 2: order B has no operation '30'",
        ),
        (("", ""), {"orders 2": TABLES["orders"]}, "could both be the orders"),
        (
            ("06:00,2027", "06:00+01:00,2027"),
            {"orders": "order,product,quantity,release,x\nA,Shaft,1,2027-03-25 06:00,2027"},
            "--timezone",
        ),
    ],
)
def test_what_cannot_be_honoured_is_refused_by_name(folder, replacement, changed, message):
    with pytest.raises(ForestepError, match=message):
        read_shop(folder(replacement, **changed))


def test_a_refused_column_can_be_left_out(folder):
    shop = read_shop(
        folder(("wait (min)", "overlap")), options=ReadOptions(columns={"overlap": "none"})
    )
    assert not shop.wait.any()


def test_unbroken_work_that_fits_no_shift_and_a_pin_that_cannot_be_kept(folder):
    unbroken = (
        TABLES["routings"].replace("(min)\n", "(min),may pause\n").replace(",60,", ",300,") + ",no"
    )
    with pytest.raises(
        ForestepError, match=r"order B may not pause and takes 10 h, .* at most 8 h"
    ):
        read_shop(folder(routings=unbroken))
    with pytest.raises(
        ForestepError, match=r"(?s)Move or remove.*order B is pinned to 2027-03-25 07:00"
    ):
        schedule(read_shop(folder(pins="order,operation,start\nB,10,2027-03-25 07:00")), seconds=0)


def test_one_table_with_predecessors_and_workers(tmp_path):
    path, head = tmp_path / "s.csv", "order,operation,machine,worker,duration,after\n"
    path.write_text(
        head + "A,join,M,,1,cut;bend\nA,cut,M,X,2,start\nA,cut,M,Y,3,\nA,bend,N,X,4,start"
    )
    shop = read_shop(path)
    assert (shop.operation_names, shop.after.tolist()) == (
        ("cut", "bend", "join"),
        [[2, 0], [2, 1]],
    )
    plan = schedule(shop, seconds=0)
    assert plan.makespan >= 5
    assert (shop.option_worker.tolist(), plan.worker[2]) == ([0, 1, 0, -1], -1)
    path.write_text(head + "A,1,M,,1,3\nA,2,M,,1,\nA,3,M,,1,")
    with pytest.raises(ForestepError, match=r"cycle: . is after . is after . is after"):
        read_shop(path)


@pytest.mark.parametrize(
    "text",
    [
        "2 2\n0 3 1 2\n1 4 0 1 -1 -1\n",
        "# from 1\n2 2\n1 3 2 2\n2 4 1 1\n",
        " +++++++\n instance x\n +++++++\n A 2x2 instance\n 2 2\n 0 3 1 2\n 1 4 0 1\n +++++++",
    ],
)
def test_or_library_text(tmp_path, text):
    (tmp_path / "la.txt").write_text(text)
    shop = read_shop(tmp_path / "la.txt")
    assert [shop.options(at) for at in range(4)] == [{0: 3}, {1: 2}, {1: 4}, {0: 1}]
    assert shop.machine_names == ("1", "2")
    (tmp_path / "la.txt").write_text(text.replace(" 4 ", " x "))
    with pytest.raises(ForestepError, match=r"line \d: a job is pairs"):
        read_shop(tmp_path / "la.txt")


@pytest.mark.parametrize("name", ["shop.xlsx", "shop"])
def test_tables_and_shops_read_back_as_they_were_written(tmp_path, name):
    example_factory().write(tmp_path / name)
    assert planned(read_shop(tmp_path / name)) == planned(example_factory().build())
    shop, path = factory_shop(3, orders=12, machines=4), Path(tmp_path, f"other-{name}")
    write_shop(shop, path)
    again = read_shop(path)
    assert again.features == shop.features
    for field in ("option_duration", "due", "deadline", "release", "wait", "arcs", "pinned_start"):
        np.testing.assert_allclose(getattr(again, field), getattr(shop, field), err_msg=field)
    assert planned(again) == planned(shop)


def test_every_public_set_is_read(shared):
    sizes = {"week": 233, "workers/Mk01.csv": 55, "assemblies/DAFJS01.csv": 26, "setups/sds001": 60}
    sizes |= {"taillard/ta01.txt": 225, "large/dct-short-100-10000-1.txt": 10_000}
    assert {name: read_shop(shared / "factories" / name).operations for name in sizes} == sizes
    cold = read_shop(shared / "factories/setups/sds001")
    assert cold.changeover_table(0)[cold.initial_family[0], cold.family[:2]].tolist() == [43, 7]


def test_a_date_beside_date_times_in_a_lone_sheet_is_its_whole_day(tmp_path):
    due = [datetime(2027, 3, 2), datetime(2027, 3, 2, 12)]
    cells = {"operation": 1, "machine": "M", "minutes": 5, "release": datetime(2027, 3, 1)}
    pl.DataFrame({"order": ["A", "B"], "due": due, **cells}).write_excel(tmp_path / "shop.xlsx")
    assert (read_shop(tmp_path / "shop.xlsx").due / 60).tolist() == [48, 36]


def test_a_folders_name_does_not_change_what_a_time_means(tmp_path):
    (folder := tmp_path / "from shop.xlsx export").mkdir()
    (folder / "orders.csv").write_text("order,operation,machine,minutes\nA,1,M,5")
    (folder / "closed.csv").write_text("machine,start,end\nM,2027-03-01 00:00,2027-03-02 00:00")
    assert read_shop(folder, start="2027-03-01 00:00").closed.tolist() == [[0, 0, 1440]]


def test_progress_may_name_the_work_centre(folder):
    machines = TABLES["machines"] + "\nL2,Lathe,day,"
    progress = "order,operation,work center,start,end\nA,10,Lathe,2027-03-25 06:00,2027-03-25 08:00"
    assert read_shop(folder(progress=progress)).feedback.machine[1] == 0
    assert read_shop(folder(progress=progress, machines=machines)).feedback.machine[1] == -1
    with pytest.raises(ForestepError, match="Lathe is a work centre"):
        read_shop(folder(progress=progress.replace("A,10", "B,10"), machines=machines))


def test_too_many_pairs_of_machine_and_worker_are_refused_before_they_are_listed(folder):
    machines = TABLES["machines"] + "".join(f"\nM{n},Bench,day," for n in range(9_000))
    workers = TABLES["workers"] + "".join(f"\nP{n},fitting,day" for n in range(9_000))
    with pytest.raises(ForestepError, match="20,000,000 machine options"):
        read_shop(folder(machines=machines, workers=workers))


def test_a_builders_start_is_written_with_its_tables(tmp_path):
    factory = ShopBuilder(start="2027-03-01 06:00").add_operation(1, "M", 30, product="P")
    factory.add_order("A", "P").add_order("B", "P", release="2027-03-01 08:00")
    factory.write(tmp_path / "shop")
    assert planned(read_shop(tmp_path / "shop")) == planned(factory.build())


@pytest.mark.parametrize(
    "changed",
    [
        {"progress": "order,operation,machine,start\nA,10,L1,08:00"},
        {"pins": "order,operation,start\nA,10,08:00"},
        {"overtime": "calendar,start,end\nday,08:00,16:00"},
        {"closed": "machine,start,end\nL1,2027-03-25 07:00,08:00"},
        {"closed": "machine,start,end\nL1,2027-03-25 07:00,2027-03-25 09:00\nL1,08:00,09:00"},
    ],
)
def test_a_time_of_day_is_not_taken_for_hours_from_the_start(folder, changed):
    with pytest.raises(ForestepError, match=r"'08:00' in column .* give the date too"):
        read_shop(folder(**changed))


def test_a_closed_period_whose_start_is_not_available_is_refused(folder):
    with pytest.raises(ForestepError, match="'start' has no value"):
        read_shop(folder(closed="machine,start,end\nL1,NaN,2027-03-25 08:00"))


def test_a_holiday_that_never_ends_is_blamed(folder):
    with pytest.raises(ForestepError, match="Does a holiday"):
        planned(read_shop(folder(("2027-03-29", "2227-03-29"))))


def test_dates_and_times_in_two_columns_and_a_list_of_statuses(folder):
    orders = """Order,Material,Order quantity (GMEIN),Basic start date,Due date,Due time,System Status
A,Shaft,10,2027-03-25,2027-03-25,12:00:00,REL PCNF PRC
B,Shaft,10,2027-03-25,2027-03-25,00:00:00,CRTD
C,Shaft,10,2027-03-25,2027-03-25,00:00:00,TECO CNF DLV"""
    progress = """Order,Operation/Activity,Actual start date,Actual start time,Actual finish date,Actual finish time
A,0010,25.03.2027,06:10:00,25.03.2027,08:30:00
B,0010,25.03.2027,08:30:00,,00:00:00"""
    shop = read_shop(folder(orders=orders, progress=progress))
    assert (shop.order_names, shop.due.tolist(), shop.quantity[0]) == (("A", "B"), [720, 1440], 10)
    np.testing.assert_equal(shop.feedback.start[::2], [370, 510])
    np.testing.assert_equal(shop.feedback.end[::2], [510, np.nan])
    zoned = read_shop(folder(progress=progress), options=ReadOptions(timezone="Europe/Berlin"))
    assert (zoned.clock.text(0), zoned.feedback.start[1]) == ("2027-03-25 06:00", 10)
