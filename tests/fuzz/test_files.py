"""Damaged files are read or refused clearly."""

import bz2
import gzip
import io
import lzma
import shutil
import sqlite3
import uuid
import zipfile
from contextlib import closing
from pathlib import Path

import polars as pl
import pytest

import forestep as fs
from forestep.checkpoint import Checkpoint
from forestep.cli.common.file_facts import file_facts
from forestep.cli.trading.bar_flags import BarFlags
from tests.fuzz.mutations import binary_mutant, survives, text_mutant

pytestmark = [pytest.mark.usefixtures("cli"), pytest.mark.filterwarnings("error::RuntimeWarning")]

TESTS = Path(__file__).parents[1]
BARS = fs.sample_bars(12, symbol="A")
FRAME = BARS.to_polars().with_columns(pl.exclude("time").round(2))
CSV = FRAME.write_csv(datetime_format="%Y-%m-%d").encode()


def written(write, **options):
    write(buffer := io.BytesIO(), **options)
    return buffer.getvalue()


def zipped(members):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
    return buffer.getvalue()


def saved(content, name="data"):
    Path(name).write_bytes(content)
    return Path(name)


def read_and_inspect(content):
    path = saved(content)
    file_facts(path, BarFlags())
    fs.backtest("buy-and-hold", fs.read_bars(path, resample="1w"))


def dated(stamp, **options):
    hourly = fs.sample_bars(12, step="h").to_polars().with_columns(pl.exclude("time").round(2))
    return (hourly if "%H" in stamp else FRAME).write_csv(datetime_format=stamp, **options).encode()


EVENTS = {"Adj Close": pl.col("close") / 2, "Dividends": 0.1, "Stock Splits": pl.lit("1:1")}
TEXTS = {
    "plain": CSV,
    "titled": b"Prices of A\n\n" + CSV + b"Total,1,2,3,4,5\n",
    "german": dated("%d.%m.%Y %H:%M", separator=";", decimal_comma=True),
    "month first": dated("%m/%d/%y"),
    "month names": dated("%a, %d %b %Y", quote_style="always"),
    "offsets": dated("%Y-%m-%dT%H:%M:%S+05:30"),
    "zone names": dated("%Y%m%d %H:%M:%S US/Eastern"),
    "no header": dated("%Y.%m.%d,%H:%M", include_header=False, quote_style="never"),
    "epochs": dated("%s000"),
    "parts": dated("%Y,%m,%d,%H", quote_style="never").replace(b"time", b"year,month,day,hour"),
    "events": FRAME.with_columns(**EVENTS).write_csv().encode(),
    "long": pl.concat(FRAME.with_columns(symbol=pl.lit(s), ccy=pl.lit("USD")) for s in "AB")
    .write_csv()
    .encode(),
    "wide": FRAME.select("time", AAA="close", BBB="volume").write_csv().encode(),
    "two headers": b"Price,Close,Close\nTicker,A,B\nDate,,\n2024-01-02,1,2\n2024-01-03,2,3\n",
    "json": FRAME.write_json().encode(),
    "json lines": FRAME.write_ndjson().encode(),
    "json by date": b'{"data": {"2024-01-02": {"close": 1}, "2024-01-03": {"close": 2}}}',
    "json columns": b'{"t": [1704153600, 1704240000], "c": [1, 2], "v": [5, 6]}',
} | {
    path.name: path.read_bytes()[:1_500].rpartition(b"\n")[0] + b"\n"
    if path.stat().st_size > 1_500
    else path.read_bytes()
    for path in sorted((TESTS / "bars/vendor_files").iterdir())
    if path.suffix in (".csv", ".txt", ".json")
}
CONTAINERS = {
    "gzip": gzip.compress(CSV, mtime=0),
    "bzip2": bz2.compress(CSV),
    "xz": lzma.compress(CSV),
    "zip": zipped({"A.csv": CSV, "B.csv": CSV}),
    "parquet": written(FRAME.write_parquet),
    "zoned parquet": (TESTS / "bars/vendor_files/half_hour_offset.parquet").read_bytes(),
    "arrow": written(FRAME.write_ipc),
    "excel": (TESTS / "bars/vendor_files/excel_1904.xlsx").read_bytes(),
    "utf-16": CSV.decode().encode("utf-16"),
}


@pytest.mark.parametrize("name", TEXTS)
def test_bars_as_text(name):
    survives(read_and_inspect, TEXTS[name], 4)


@pytest.mark.parametrize("name", CONTAINERS)
def test_containers(name):
    survives(lambda content: fs.read_bars(saved(content)), CONTAINERS[name], 10, binary_mutant)


@pytest.mark.parametrize("part", ["xl/worksheets/sheet1.xml", "xl/workbook.xml", "xl/styles.xml"])
def test_the_inside_of_a_workbook(part):
    with zipfile.ZipFile(io.BytesIO(CONTAINERS["excel"])) as book:
        parts = {name: book.read(name) for name in book.namelist()}
    survives(lambda xml: fs.read_bars(saved(zipped(parts | {part: xml}))), parts[part], 10)


def backtest(**settings):
    return fs.backtest("buy-and-hold", {"A": BARS, "B": BARS}, **settings)


RATES = b"date,rate\n2014-12-31,0.01\n2015-01-05,0.02\n2015-01-12,0.01\n"
SIDE_TABLES = {
    "data": (
        b"symbol,period,filed,eps\nA,2014Q3,2015-01-02,1\nA,2014Q4,2015-01-07,2\nB,2014Q4,2015-01-08,3\n",
        lambda path: backtest(data={"eps": fs.Data(path, lag="1d", max_age="2mo")}),
    ),
    "spells": (
        b"symbol,start,end\nA,2015-01-01,2015-01-09\nB,2015-01-05,\n",
        lambda path: backtest(members=path),
    ),
    "lists": (
        b'date,tickers\n2015-01-01,"A,B"\n2015-01-07,B\n',
        lambda path: backtest(members=path),
    ),
    "changes": (
        b"date,symbol,action\n2015-01-02,A,add\n2015-01-07,B,remove\n",
        lambda path: backtest(members=path),
    ),
    "instruments": (
        b"symbol,multiplier,tick,currency\nA,50,0.25,USD\nB,1,0.01,USD\n",
        lambda path: backtest(instruments=path),
    ),
    "interest": (RATES, lambda path: backtest(cash_rate=path)),
    "funding": (RATES, lambda path: backtest(funding=path)),
    "positions": (
        b"symbol,qty,side\nA,10,long\nB,5,short\n",
        lambda path: fs.orders_for(backtest(lot=1), path, cash=1_000),
    ),
}


@pytest.mark.parametrize("name", SIDE_TABLES)
def test_tables_beside_the_bars(name):
    valid, use = SIDE_TABLES[name]
    survives(lambda content: use(saved(content)), valid, 10)


@pytest.mark.parametrize("name", ["format2.safetensors", "forecast/format1.safetensors"])
def test_model_files(name):
    def mutant(content, chance):
        size = int.from_bytes(content[:8], "little")
        header = text_mutant(content[8 : 8 + size], chance)
        whole = len(header).to_bytes(8, "little") + header + content[8 + size :]
        return whole if chance.random() < 0.8 else binary_mutant(content, chance)

    survives(lambda model: Checkpoint.load(saved(model)), (TESTS / name).read_bytes(), 50, mutant)


def go_on(journal):
    feed = fs.FileFeed(sources=["A.csv"])
    with fs.PaperTrader("buy-and-hold", feed, journal, start="2015", funding="R.csv") as trader:
        trader.poll()
        return trader.events(), trader.result.stats


@pytest.fixture
def journal(monkeypatch):
    monkeypatch.setattr(uuid, "uuid4", lambda: uuid.UUID(int=1))  # The same bytes in every run.
    saved(RATES, "R.csv")
    FRAME[:8].write_csv("A.csv")
    go_on("valid")
    FRAME.write_csv("A.csv")
    return Path("valid")


def test_the_bytes_of_a_journal(journal):
    def mutant(content, chance):  # Most of a page is empty.
        damaged = bytearray(content)
        place = chance.choice([place for place, byte in enumerate(content) if byte])
        damaged[place] = chance.randrange(256)
        return bytes(damaged)

    survives(lambda content: go_on(saved(content)), journal.read_bytes(), 15, mutant)


@pytest.mark.parametrize(
    "cells", ["state value", "layouts layout", "series layout", "events details"]
)
def test_the_cells_of_a_journal(journal, cells):
    table, column = cells.split()
    with closing(sqlite3.connect(journal)) as database:
        rows = dict(database.execute(f"SELECT rowid, {column} FROM {table}"))

    def read(lines):
        texts = lines.decode(errors="replace").split("\n")
        with closing(sqlite3.connect(shutil.copy(journal, "changed"))) as database, database:
            change = f"UPDATE OR IGNORE {table} SET {column} = ? WHERE rowid = ?"
            database.executemany(change, zip(texts, rows, strict=False))
        go_on("changed")

    survives(read, "\n".join(rows.values()).encode(), 8)


def test_the_metadata_of_fetched_bars():
    saved(CSV, "A.csv")
    feed, key = fs.FileFeed(sources=["A.csv"]), "forestep.fetched"
    fs.fetch(feed, "valid.parquet", end="2015-01-09")
    frame, metadata = pl.read_parquet("valid.parquet"), pl.read_parquet_metadata("valid.parquet")

    def read(text):
        frame.write_parquet("A.parquet", metadata={key: text.decode(errors="replace")})
        fs.fetch(feed, "A.parquet")

    survives(read, metadata[key].encode(), 15)


def test_the_bytes_of_fetched_bars():
    saved(CSV, "A.csv")
    feed = fs.FileFeed(sources=["A.csv"])
    fs.fetch(feed, "valid.parquet", end="2015-01-09")
    valid = Path("valid.parquet").read_bytes()
    survives(lambda content: fs.fetch(feed, saved(content, "A.parquet")), valid, 10, binary_mutant)
