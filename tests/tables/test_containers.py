"""Archives, workbooks, Parquet and frames, the limits on them, and writing."""

import bz2
import datetime as dt
import gzip
import io
import lzma
import zipfile

import numpy as np
import pandas as pd
import polars as pl
import pytest
import xlsxwriter
from hypothesis import given
from hypothesis import strategies as st

from forestep import ForestepError
from forestep.tables import limits, read_table, read_text, sheet_names, write_table
from forestep.tables.containers import compression as unpacking

TEXT = b"time,order,duration\n2024-01-05 09:30,007,1.2345678901e-08\n2024-01-05 10:00,B,2\n"
TIMES = [dt.datetime(2024, 1, 5, 9, 30), dt.datetime(2024, 1, 5, 10)]
FRAME = pl.DataFrame({"time": TIMES, "order": ["007", "B"], "duration": [1.2345678901e-8, 2]})


def saved(write):
    buffer = io.BytesIO()
    write(buffer)
    return buffer.getvalue()


def zipped(**files):
    def write(buffer):
        with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
            for name, content in files.items():
                archive.writestr(name.replace("_", "."), content)

    return saved(write)


def workbook(**sheets):
    def write(buffer):
        with xlsxwriter.Workbook(buffer, {"default_date_format": "yyyy-mm-dd hh:mm"}) as book:
            for name, rows in sheets.items():
                sheet = book.add_worksheet(name)
                for number, row in enumerate(rows):
                    sheet.write_row(number, 1, row)

    return saved(write)


ROWS = [[], ["Week 7"], FRAME.columns, *FRAME.rows()]
CONTAINERS = {
    "gzip": gzip.compress(TEXT),
    "bzip2": bz2.compress(TEXT),
    "bzip2, fastest": bz2.compress(TEXT, 1),
    "xz": lzma.compress(TEXT),
    "zip": zipped(a_csv=TEXT, a_txt="A report", readme_txt="Hello"),
    "parquet": saved(FRAME.write_parquet),
    "arrow": saved(FRAME.write_ipc),
    "excel": workbook(Notes=[["Hello"]], Empty=[], Orders=[*ROWS, [], ["Total", None, 2]]),
}


@pytest.mark.parametrize("content", CONTAINERS.values(), ids=CONTAINERS)
def test_a_container_is_known_by_its_bytes_and_refused_if_cut(table, content, monkeypatch):
    monkeypatch.setattr(unpacking, "_WORTH_MAPPING", 1)
    found = table(content)
    assert found.timeline().time.tolist() == TIMES
    assert found.text("order").to_list() == ["007", "B"]
    assert found.numbers("duration").tolist() == [1.2345678901e-8, 2]
    with pytest.raises(ForestepError, match=r"data.csv: .*(damaged|cut short)"):
        table(content[:-30])


def test_sheets(table, tmp_path):
    book = workbook(One=ROWS, Two=[*ROWS, [TIMES[0], "C", "soon"]])
    with pytest.raises(ForestepError, match=r"'One', 'Two' fit equally.*--sheet"):
        table(book)
    assert sheet_names(tmp_path / "data.csv") == ["One", "Two"]
    with pytest.raises(ForestepError, match="row 6: 'soon'"):
        table(book, sheet="two").numbers("duration")
    with pytest.raises(ForestepError, match="Did you mean 'Two'"):
        table(book, sheet="Twoo")


def test_a_stray_cell_far_out_is_refused(table):
    def write(buffer):
        with xlsxwriter.Workbook(buffer) as book:
            sheet = book.add_worksheet()
            sheet.write("A1", "order")
            sheet.write("XFD1048576", "stray")

    with pytest.raises(ForestepError, match="past the limit of 50,000,000 cells"):
        table(saved(write))


def test_a_sheet_with_a_clock_column_and_numbers_as_text(table):
    rows = [
        [dt.date(2024, 1, 5), t.time(), text, 1.234]
        for t, text in zip(TIMES, ("1.200", "0,5"), strict=True)
    ]
    sheet = table(workbook(One=[["Date", "Time", "a", "b"], *rows]))
    assert sheet.timeline().time.tolist() == TIMES
    assert sheet.numbers("a").tolist() == [1200, 0.5]
    assert sheet.numbers("b").tolist() == [1.234, 1.234]


@pytest.mark.parametrize("zone", ["Asia/Tokyo", dt.timezone(dt.timedelta(hours=9))])
def test_a_pandas_index_is_a_column(zone):
    frame = pd.DataFrame(
        {"x": pd.array([1, None], "Int64"), "y": ["a", None]}, pd.DatetimeIndex(TIMES, tz=zone)
    )
    found = read_table(frame)
    stamps = found.timeline()
    assert stamps.local.tolist() == TIMES
    assert stamps.time.tolist() == [time - dt.timedelta(hours=9) for time in TIMES]
    np.testing.assert_array_equal(found.numbers("x"), [1, np.nan])
    assert found.text("y").to_list() == ["a", None]
    assert read_table(frame.reset_index(drop=True)).names == ["x", "y"]


def test_legacy_encodings(table):
    text = "订单,机器,工时\n" + "甲号订单,数控铣床,1\n乙号订单,普通车床,2\n" * 5
    assert table(text.encode("gbk")).text(1)[0] == "数控铣床"
    assert (
        table("Datum;Eröffnung;Stück\n10.01.2024;10,5;1\n".encode("cp1252")).names[1] == "Eröffnung"
    )
    assert table("order,machine\n+AGEAYg-,M2\n").text("order")[0] == "+AGEAYg-"
    assert table("a,b\nŁódź,1\n".encode("cp1250"), encoding="cp1250").text(0)[0] == "Łódź"
    with pytest.raises(ForestepError, match=r"data.csv: .*--encoding"):
        table(b"a,b\n" + b"x,1\n" * 200 + b"\xe9,1\nx,1\n", encoding="utf-8")


@pytest.mark.parametrize(
    ("encoding", "header"),
    [
        ("cp1252", "Data;Máxima;Mínima;Último;Variação"),
        ("cp1252", "Date;Ouverture;Clôture;Quantité;Écart"),
        ("cp1250", "Data;Otwarcie;Najwyższy;Najniższy;Zamknięcie"),
        ("cp1251", "Дата;Открытие;Максимум;Минимум;Закрытие"),
        ("cp932", "日付;始値;高値;安値;終値"),
        ("cp949", "날짜;시가;고가;저가;종가"),
        ("cp950", "日期;開盤價;最高價;最低價;收盤價"),
        ("gb18030", "日期;开盘价;最高价;最低价;收盘价©"),
        ("utf-16-le", "Datum;Eröffnung;Hoch;Tief;Schluss"),
        ("utf-32", "Datum;Eröffnung;Hoch;Tief;Schluss"),
    ],
)
def test_an_encoding_shows_in_the_header_alone(table, encoding, header):
    rows = (f"10.01.2024;{n},5;{n + 2},25;{n - 1},75;{n},1" for n in range(10, 500))
    assert table("\r\n".join([header, *rows]).encode(encoding)).names == header.split(";")


@pytest.mark.parametrize("encoding", ["utf-8", "gbk", "cp932", "utf-16"])
def test_the_sample_for_the_encoding_may_end_inside_a_letter(table, monkeypatch, encoding):
    words = "旋盤で加工する" if encoding == "cp932" else "数控铣床和普通车床"
    for size in range(1000, 1004):
        monkeypatch.setattr("forestep.tables.containers.text._SAMPLE_BYTES", size)
        assert table(("a,b\n" + f"{words},1\n" * 200).encode(encoding)).text("a")[-1] == words


def test_paths_that_are_no_files(tmp_path):
    for path, message in ((tmp_path / "absent.csv", "no such file"), (tmp_path, "directory")):
        with pytest.raises(ForestepError, match=message):
            read_text(path)


@pytest.mark.parametrize(
    ("limit", "content"),
    [
        ("MAX_BYTES", TEXT),
        ("MAX_UNPACKED_BYTES", CONTAINERS["gzip"]),
        ("MAX_UNPACKED_BYTES", CONTAINERS["zip"]),
        ("MAX_UNPACKED_BYTES", CONTAINERS["excel"]),
        ("MAX_ROWS", TEXT),
        ("MAX_ROWS", CONTAINERS["parquet"]),
        ("MAX_COLUMNS", TEXT),
        ("MAX_CELLS", CONTAINERS["parquet"]),
        ("MAX_LINE_BYTES", b"x" * 50_000),
    ],
    ids=range(9),
)
def test_limits(table, monkeypatch, limit, content):
    monkeypatch.setattr(limits, limit, 1)
    monkeypatch.setattr(unpacking, "_HELD_UNCOUNTED", 8)
    with pytest.raises(ForestepError, match="past the limit of 1 "):
        table(content)


def test_formulas_stay_text_and_numbers_stay_numbers(tmp_path):
    frame = pl.DataFrame(
        {"=name": ["=1+1", "@x", "-5", "'+a", "it's"], "gain": [-1.5, 2, 3, 4, np.nan]}
    )
    write_table(frame, tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text() == (
        "'=name,gain\n'=1+1,-1.5\n'@x,2.0\n'-5,3.0\n''+a,4.0\nit's,\n"
    )
    assert read_table(tmp_path / "out.csv").names == frame.columns


NAMES = st.text("=+-@'\",;a1é \n", min_size=1, max_size=6).filter(lambda name: name == name.strip())


@given(st.lists(NAMES, min_size=1, max_size=4), st.sampled_from([".csv", ".tsv", ".parquet"]))
def test_written_names_come_back_unchanged(tmp_path_factory, names, suffix):
    path = tmp_path_factory.getbasetemp() / f"names{suffix}"
    frame = pl.DataFrame({"order": names}).with_columns(time=TIMES[0], duration=-0.125)
    write_table(frame, path)
    found = read_table(path)
    assert found.text("order").to_list() == names
    assert found.numbers("duration").tolist() == [-0.125] * len(names)
    assert found.times("time").time.tolist() == [TIMES[0]] * len(names)


def test_a_failed_write_leaves_the_old_file(tmp_path):
    path = tmp_path / "out.csv"
    path.write_text("old")
    with pytest.raises(ForestepError, match="Cannot write"):
        write_table(pl.DataFrame({"nested": [[1]]}), path)
    with pytest.raises(ForestepError, match=r"\.csv, \.tsv or \.parquet"):
        write_table(FRAME, tmp_path / "out.xlsx")
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("out.csv", "old")]


def test_a_typed_time_that_no_calendar_has_is_refused(table):
    times = pl.Series("time", [0, 1_700_000_000_000_000]).cast(pl.Datetime("ms"))
    times.to_frame().write_parquet(content := io.BytesIO())
    with pytest.raises(ForestepError, match="row 2: 'time' lies outside the years"):
        table(content.getvalue())
