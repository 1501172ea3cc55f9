"""The manual's recipes for outside data, on real stocks."""

import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import forestep as fs
from tests.test_docs import BLOCK, ROOT


def run_recipe(name):
    code = BLOCK.findall((ROOT / "docs" / "how-to" / name).read_text(encoding="utf-8"))[-1][2]
    assert len(code.splitlines()) < 40
    exec(code, scope := {"__name__": __name__})
    return scope["result"]


@pytest.fixture
def history(shared, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return shared / "bars" / "history"


def test_a_filter_symbol_is_read_and_never_traded(history):
    shutil.copy(history / "SPY_daily_2000_2024.csv", "SPY.csv")
    shutil.copy(history / "stocks" / "AAPL.csv", "AAPL.csv")
    result = run_recipe("filter-by-another-symbol.md")
    spy, aapl = (fs.read_bars(name).to_pandas() for name in ("SPY.csv", "AAPL.csv"))
    held = (spy.close > spy.close.rolling(200).mean())[aapl.index].shift(fill_value=False)
    overnight = (aapl.open / aapl.close.shift())[held.shift(fill_value=False)].prod()
    growth = overnight * (aapl.close / aapl.open)[held].prod()
    assert result.stats["total_return"] == pytest.approx(growth - 1)
    assert (len(result.time), set(result.fills["symbol"])) == (len(aapl), {"AAPL"})


def test_a_factor_book_holds_members_only_and_settles_a_delisting(history):
    shutil.copytree(history / "stocks", "stocks", copy_function=shutil.copyfile)
    Path("stocks/GE.csv").write_text(
        "".join(Path("stocks/GE.csv").read_text().splitlines(True)[:700])
    )
    stocks = fs.read_bars("stocks")
    rows = []
    for symbol, bars in stocks.items():
        quarters = bars.resample("1q")
        scores = (
            np.full(len(quarters), 9) if symbol in ("GE", "T") else quarters.close / quarters.open
        )
        dates = quarters.end.astype("M8[D]") - 1
        rows.append(pl.DataFrame({"date": dates, "symbol": symbol, "score": scores * 1.0}))
    pl.concat(rows).write_csv("scores.csv")
    symbols = pl.DataFrame({"symbol": list(stocks)})
    symbols.with_columns(sector=pl.Series(["X", "Y", "Z"] * 10)).write_csv("sectors.csv")
    ends = pl.when(pl.col("symbol") == "T").then(pl.lit("2014-06-17"))
    symbols.with_columns(start=pl.lit("2012-01-01"), end=ends).write_csv("members.csv")

    result = run_recipe("factor-book.md")
    assert result.guard == "proven"
    assert str(result.fills["time"][0].date()) == "2012-12-03"  # After 30 September and 45 days.
    assert result.fills.filter(symbol="GE")["reason"][-1] == "delisted"
    assert str(result.time[np.flatnonzero(result.position("T"))[-1]])[:10] == "2014-06-17"
    held = np.array([result.position(symbol)[-1] for symbol in stocks])
    assert ((held > 0).sum(), (held < 0).sum()) == (5, 5)
