import csv
import gzip

import pytest
from hypothesis import given
from hypothesis import strategies as st

from forestep import ForestepError
from forestep.jobshop import Shop, parse_fjsplib, read_shop
from forestep.jobshop.io.fjsplib import format_fjsplib

TEXT = "2 3 1.5\n2 1 1 4 2 1 6 3 7.5\n1 2 2 0 3 9\n"
OPTIONS = [{0: 4}, {0: 6, 2: 7.5}, {1: 0, 2: 9}]
durations = st.integers(0, 99) | st.floats(0, 1e9)
operations = st.dictionaries(st.integers(0, 4), durations, min_size=1)
shops = st.lists(st.lists(operations, min_size=1, max_size=4), min_size=1, max_size=4).map(
    Shop.from_orders
)


def contents(shop):
    return shop.first_operation.tolist(), [shop.options(op) for op in range(shop.operations)]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.fjs", TEXT.encode()),
        ("a.txt", TEXT.replace(" ", "\t").replace("\n", "\r\n\r\n").encode("utf-8-sig")),
        ("a", ("# by hand\n" + TEXT.replace("1.5", "1,5").strip()).encode("utf-16")),
        ("a.fjs.gz", gzip.compress(TEXT.encode(), mtime=0)),
        ("from0.txt", b"2 3\n2 1 0 4 2 0 6 2 7.5\n1 2 1 0 2 9\n"),
        ("wrapped.fjs", b"2 3\n2 1 1 4\n  2 1 6 3 7.5\n1\n2 2 0 3 9\n"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_layouts_give_the_same_shop(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    shop = read_shop(tmp_path / name)
    assert (contents(shop), shop.machine_names) == (([0, 2, 3], OPTIONS), ("1", "2", "3"))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "line 1: the file is empty"),
        ("2 3\n1 1 1 4\n", "line 2: the file is truncated: it ends after 1 of 2"),
        ("2 3\n2 1 1 4\n1 1 1 4\n", "line 2: job 1 stops where"),
        ("1 3\n1 0\n", "line 2: operation 1 of job 1 has no eligible machine"),
        ("1 3\n\n1 1 4 5\n", "line 3: unknown machine 4"),
        ("1 3\n1 2 0 5 3 5\n", "both 0 and 3"),
        ("1 3\n1 1 1 -5\n", "line 2: the duration -5 is negative"),
        ("1 3\n1 1 1 nan\n", "must be a number, not 'nan'"),
        ("1 3\n1 2 1 5 1 6\n", "lists machine 1 twice"),
        ("1 3\n1 1 1 5 7\n", "numbers are left"),
        ("1 3\n1 1 1 5\n1 1 1 5\n", "line 3: more follows"),
        ("3\n2\n1 1 1\n", "another format"),
        ("2 2\n0 5 1 3\n1 4 0 2\n", "in FJSPLIB it is"),
        ("99999999999 3\n", "from 1 to 1000000"),
    ],
)
def test_faults_name_their_line_and_cause(text, message):
    with pytest.raises(ForestepError, match=message):
        parse_fjsplib(text)


@given(shops)
def test_what_is_written_is_read_back(shop):
    assert contents(parse_fjsplib(format_fjsplib(shop))) == contents(shop)


@given(shops, st.data())
def test_a_lost_or_a_stray_number_is_never_read(shop, data):
    header, *jobs = (line.split() for line in format_fjsplib(shop).splitlines())
    job = data.draw(st.sampled_from(jobs))
    job[:] = data.draw(st.sampled_from([job[:-1], job[:-2], [*job, "1"]]))
    with pytest.raises(ForestepError, match=r"line \d"):
        parse_fjsplib("\n".join(map(" ".join, [header, *jobs])))


@given(st.integers(0, len(TEXT)), st.integers(0, 3), st.text("0123 \n-.e#") | st.text(max_size=3))
def test_damaged_text_is_a_whole_shop_or_a_message(place, length, stray):
    try:
        shop = parse_fjsplib(TEXT[:place] + stray + TEXT[place + length :])
    except ForestepError as error:
        message = str(error)
    else:
        message = "shop, line "
        assert contents(parse_fjsplib(format_fjsplib(shop))) == contents(shop)
    assert message.startswith("shop, line ")


def test_public_instances_have_their_listed_sizes(shared):
    with (shared / "jobshop" / "bounds.csv").open() as file:
        for row in csv.DictReader(file):
            shop = parse_fjsplib((shared / "jobshop" / row["file"]).read_text())
            assert (shop.orders, shop.operations) == (int(row["jobs"]), int(row["operations"]))


def test_other_collections_are_read_or_refused_by_format(shared):
    for path in (shared / "jobshop" / "formats").iterdir():
        if path.name.startswith(("matrix_layout", "precedence_list")):
            with pytest.raises(ForestepError, match="FJSPLIB"):
                read_shop(path)
        else:
            assert read_shop(path).orders == int(path.read_text().split()[0])
