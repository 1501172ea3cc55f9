"""Finding the table in a text file."""

import contextlib
import csv
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from forestep import ForestepError
from forestep.tables import read_table
from forestep.tables.containers.lines import Body

CLEAN = "order,machine,duration\nA,Saw,3.5\n007,Mill,2\nB,Saw,12\n"
SAVED = {
    "clean": CLEAN,
    "windows": CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "doubled returns": CLEAN.replace("\n", "\r\r\n"),
    "no last line end": CLEAN.rstrip(),
    "semicolons": CLEAN.replace(",", ";").replace(".", ","),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "spaces": CLEAN.replace(",", "   "),
    "padded": CLEAN.replace(",", " , "),
    "quoted": '"' + CLEAN.replace(",", '","').replace("\n", '"\n"')[:-1],
    "quoted and padded": '"' + CLEAN.replace(",", '", "').replace("\n", '"\n"')[:-1],
    "stated separator": "sep=;\n" + CLEAN.replace(",", ";"),
    "title": "Orders of week 7,,\n,,\n" + CLEAN,
    "details": "Exported,2024-01-05\nRows,3\n\n" + CLEAN,
    "comments": "# one, two\n# three\n" + CLEAN.replace("B,", "# late\nB,"),
    "groups": "Details,,Values\n" + CLEAN,
    "units": CLEAN.replace("duration\n", "duration\n,,min\n"),
    "empty rows": "\n" + CLEAN.replace("B,", "\n,,\n   \nB,") + ",,\n" * 9000,
    "total": CLEAN + "Total,,17.5\n",
    "footer": CLEAN + "\nSource: the planning office\n",
    "fence": f"```csv\n{CLEAN}```\n",
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "one trailing separator": CLEAN.replace("2\nB", "2,\nB"),
    "repeated header": CLEAN.replace("B,", "order,machine,duration\nB,"),
    "other names": CLEAN.replace("order,machine,duration", " JOB ,Machine:,Dauer (min)"),
    "utf-16": CLEAN.encode("utf-16"),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
}


@pytest.mark.parametrize("content", SAVED.values(), ids=SAVED)
@pytest.mark.parametrize("mapped_from", [1, 10**9], ids=["mapped", "read"])
def test_a_file_reads_the_same_however_it_was_saved(table, content, mapped_from, monkeypatch):
    monkeypatch.setattr("forestep.tables.containers.compression._WORTH_MAPPING", mapped_from)
    monkeypatch.setattr(
        "forestep.tables.containers.lines._PIECE_BYTES", mapped_from + len(content) // 9
    )
    orders = table(content)
    assert orders.text("order").to_list() == ["A", "007", "B"]
    assert orders.text("machine").to_list() == ["Saw", "Mill", "Saw"]
    assert orders.numbers("duration").tolist() == [3.5, 2, 12]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no rows of data"),
        ("order,duration\n", "no rows of data"),
        ("order,duration\n,\n", "no rows of data"),
        ("<!DOCTYPE html>\n<p>Too many requests", "web page"),
        (b"%PDF-1.4\n\x00\x01", "no text table"),
        ("Title\n\n" + CLEAN + "\nC,Saw,soon\n", "line 8: 'soon' in column 'duration' is not a"),
        ("order,machine,duration\nA,Saw,soon\nB,Saw,1\nC,Saw,2\n", "line 2: 'soon'"),
        (CLEAN + '"C\nD",Saw,1\nE,Saw,x\n', "line 7: 'x'"),
        (CLEAN + "C,Saw,1,200\n", "line 5: 4 cells where the table has 3"),
        (CLEAN + 'C,"Saw,1\nD,Saw,2\nE,Saw,3\n', "line 5: a quote is never closed"),
        (CLEAN + "C,Sa", "line 5: the file is cut short"),
        (CLEAN + "C,Saw,\n", "line 5: column 'duration' has no value"),
        (CLEAN + "C,Saw,inf\n", "line 5: 'inf' in column 'duration' is not a finite"),
        ("duration,Duration\n1,2\n", "columns 1 and 2 are both named"),
        ("order,durance\nA,1\n", "Unknown column 'duration'. Did you mean 'durance'"),
    ],
)
def test_faults_name_the_file_the_line_and_the_cause(table, content, message):
    with pytest.raises(ForestepError, match=f"data.csv.*{message}"):
        table(content).numbers("duration", required=True)


def test_what_is_skipped_is_noted(table):
    assert table("Week 7\n" + CLEAN.replace("B,", "\nB,") + "Total,,17.5\n").notes == [
        "Skipped 1 line(s) above the data: 'Week 7'.",
        "Skipped 1 line(s) below the data: 'Total 17.5'.",
        "Skipped 1 line(s) with no data.",
    ]


def test_columns_can_be_chosen_by_name_or_number_or_left_out(table):
    content = "Nr,Job,Zeitbedarf\nA,x,1\n"
    assert table(content).roles == {"order": "Job"}
    assert table(content, columns={"order": "nr", "duration": 3}).roles == {
        "order": "Nr",
        "duration": "Zeitbedarf",
    }
    assert "order" not in table(content, columns={"order": "none"})
    with pytest.raises(ForestepError, match=r"no column for duration.*--columns duration=NAME"):
        table(content).require("order", "duration")
    with pytest.raises(ForestepError, match="Did you mean 'order'"):
        table(content, columns={"ordre": "Nr"})


@pytest.mark.parametrize(
    ("content", "name"),
    [
        ("1.5\n2\n3\n", "column 1"),
        ("load\n1.5\n2\n3\n", "load"),
        ("load\n1,5\n2\n3,0\n", "load"),
        ("Plant 4 report\n\nload\n1.5\n2\n3\n", "load"),
        ("2024-01-01,1.5\n2024-01-02,2\n2024-01-03,3\n", "column 2"),
        ("Site,North\nwhen,load\n2024-01-01,1.5\n2024-01-02,2\n2024-01-03,3\n", "load"),
        ("when,load\n,kW\n2024-01-01,1.5\n2024-01-02,2\n2024-01-03,3\n", "load"),
        ("when,1,2\n2024-01-01,0,1.5\n2024-01-02,0,2\n2024-01-03,0,3\n", "2"),
        ("step,load\n1,1.5\n2,2\n3,3\n", "load"),
    ],
)
def test_a_series_needs_no_known_name_or_header(table, content, name):
    series = table(content)
    assert series.names[-1] == name
    assert series.numbers(name).tolist() == [1.5, 2, 3]


def test_codes_keep_their_spelling_and_text_is_normalised(table):
    codes = table("order,machine\n1.10,Fra\u0308se\n1.1,Fr\u00e4se \n2,NA\n")
    assert codes.text("order").to_list() == ["1.10", "1.1", "2"]
    assert codes.text("machine").to_list() == ["Fräse", "Fräse", "NA"]


def test_flags(table):
    assert table("n,rush\n1,Ja\n2,\n3,FALSE\n4,x\n").flags("rush").tolist() == [1, 0, 0, 1]
    with pytest.raises(ForestepError, match=r"line 3: 'maybe'.*neither yes nor no"):
        table("n,rush\n1,no\n2,maybe\n").flags("rush")


PIECES = ["2024-01-05", "1/2/24", "9:30", "1.5", "1,5", "7", "date", "time", "Total", "é", "#", "-"]


@given(st.lists(st.sampled_from([*PIECES, *',,,;\t"\n\n\n\r ']), max_size=40))
def test_any_text_is_read_or_refused_cleanly(tmp_path_factory, pieces):
    path = tmp_path_factory.getbasetemp() / "any.csv"
    path.write_bytes("".join(pieces).encode())
    with contextlib.suppress(ForestepError):
        found = read_table(path)
        assert all(len(found.text(place)) == len(found) for place in range(len(found.names)))
        stamps = found.timeline()
        assert stamps is None or len(stamps.time) == len(found)


@given(st.text('a1.,," \n', max_size=30))
def test_cells_are_those_of_the_csv_module(text):
    content = f"x,y,z\n{text}\n".encode()
    with contextlib.suppress(ForestepError):
        columns, _ = Body("f", content, 6, len(content), 2, ",", 3).read((), {})
        rows = csv.reader(io.StringIO(f"{text}\n"), skipinitialspace=True)
        expected = [[cell.strip() for cell in [*row, "", "", ""][:3]] for row in rows]
        assert [
            [(cell or "").strip() for cell in row] for row in zip(*columns, strict=True)
        ] == expected
