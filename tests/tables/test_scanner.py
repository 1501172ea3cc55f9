"""The core's scanner, against Python's own parsers."""

import csv
import datetime as dt
import io

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from forestep import ForestepError, _core


def scan(text, *forms, separator=",", mark="."):
    content = text.encode()
    return _core.tables.scan(content, 0, len(content), separator, mark, forms, 10**9)[1]


@pytest.mark.parametrize("mark", [".", ","])
def test_numbers_are_correctly_rounded_across_chunks(table, mark):
    random = np.random.default_rng(0)
    values = random.normal(size=60_000) * 10.0 ** random.integers(-9, 20, 60_000)
    cells = [f"{value:.{n % 19}{'fe'[n % 7 == 0]}}" for n, value in enumerate(values.tolist())]
    rows = (f"{n};{cell.replace('.', mark)};row {n}" for n, cell in enumerate(cells))
    found = table("\r\n".join(["n;x;label", *rows]), decimal=mark)
    assert found.numbers("x").tolist() == list(map(float, cells))
    assert found.text("label").to_list() == [f"row {n}" for n in range(len(cells))]


@given(st.datetimes(dt.datetime(1000, 1, 1)), st.integers(-14 * 60, 14 * 60))
def test_stamps(local, minutes):
    written = local.replace(tzinfo=dt.timezone(dt.timedelta(minutes=minutes))).isoformat()
    [((ticks, offsets), _)] = scan(written, "%Y-%m-%dT%H:%M:%S%.f%z")
    assert (ticks.view("datetime64[us]").item(), offsets.item()) == (local, minutes)


def test_every_day_is_valid_exactly_if_the_calendar_has_it():
    for year in (1900, 2000, 2023, 2024):
        real = set(np.arange(str(year), str(year + 1), dtype="datetime64[D]").astype(str))
        days = (f"{year}-{month:02}-{day:02}" for month in range(14) for day in range(33))
        assert {day for day in days if scan(day, "%Y-%m-%d")[0][0]} == real


@given(st.text('a1.,," \n', max_size=30))
def test_cells_are_those_of_the_csv_module_or_else_none(text):
    if columns := scan(text, "text", "text", "text"):
        rows = csv.reader(io.StringIO(text), skipinitialspace=True)
        expected = [[cell.strip() for cell in [*row, "", "", ""][:3]] for row in rows]
        cells = (outputs[0].split("\n")[:-1] for outputs, _ in columns)
        assert [[cell.strip() for cell in row] for row in zip(*cells, strict=True)] == expected


@pytest.mark.parametrize(
    ("start", "end", "separator", "mark", "form"),
    [
        (0, 9, ",", ".", "text"),
        (2, 1, ",", ".", "text"),
        (0, 1, "\n", ".", "text"),
        (0, 1, ",", ",", "number"),
        (0, 1, ",", "\n", "number"),
        (0, 1, ",", ".", "%"),
        (0, 1, ",", ".", "%Y\n%m"),
        (0, 1, ",", ".", "%Y,%m"),
    ],
)
def test_wrong_arguments_are_refused(start, end, separator, mark, form):
    with pytest.raises(ForestepError):
        _core.tables.scan(b"1\n", start, end, separator, mark, [form], 10)
