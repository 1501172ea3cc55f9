"""Exchange rates, funding, interest and finer bars in a paper run and its journal."""

import polars as pl
import pytest
from pytest import approx

import forestep as fs
from tests.paper.test_paper import ROWS, save

RATES = ROWS.select("time", rate=pl.int_range(pl.len()) / 1_000)
SETTINGS = {
    "fx": {"currency": "USD", "instruments": {"A": {"currency": "GBP"}}, "fx": {"GBPUSD": "R.csv"}},
    "funding": {"funding": "R.csv"},
    "funding of one symbol": {"instruments": {"A": {"funding": "R.csv"}}},
    "interest": {"cash_rate": "R.csv"},
}


class HoldTen(fs.Strategy):
    def rules(self, bars):
        return fs.Rules(enter=True, qty=10)


def rates(name):
    return RATES.with_columns(pl.col("rate") + 1 if name == "fx" else pl.col("rate") / 100)


def run(strategy=HoldTen, **settings):
    """One evening's job. Returns the result, and the kinds of its events."""
    with fs.PaperTrader(strategy, fs.FileFeed(sources=["A.csv"]), "j", **settings) as paper:
        kinds = [event.kind for event in paper.poll()]
        return paper.result, kinds


@pytest.mark.parametrize("name", SETTINGS)
def test_series_that_keep_up_give_the_backtest_though_their_past_is_lost(cli, name):
    for first, count in ((0, 50), (45, 60), (59, 61), (55, 90), (90, 90)):
        save(ROWS[:count])
        save(rates(name)[first:count], "R")
        result, kinds = run(**SETTINGS[name])
        assert "late_value" not in kinds
    save(rates(name), "R")
    expected = fs.backtest(HoldTen, fs.read_bars("A.csv"), start=ROWS["time"][50], **SETTINGS[name])
    assert result.equity == approx(expected.equity, rel=1e-12)


@pytest.mark.parametrize("name", SETTINGS)
def test_late_and_revised_values_change_no_equity_that_was_shown(cli, name):
    shown = []
    for count, revision in ((50, 1), (55, 1), (60, 1.01), (61, 1.02), (70, 1), (70, 1.01)):
        save(ROWS[:count])
        save(rates(name)[: count - 3].with_columns(pl.col("rate") * revision), "R")
        result, kinds = run(**SETTINGS[name])
        assert result.equity[: len(shown)].tolist() == shown
        before, shown = len(shown), result.equity.tolist() if count > 50 else []
        assert ("late_value" in kinds) == (len(shown) > before and name != "interest")


def test_late_funding_is_paid_with_the_next_bar(cli):
    flat = ROWS.select("time", **dict.fromkeys(("open", "high", "low", "close"), pl.lit(100.0)))
    for count, known in ((50, 50), (60, 54), (61, 61)):
        save(flat[:count])
        save(RATES[:known].with_columns(rate=0.001), "R")
        result, _ = run(funding="R.csv")
    # Ten shares at 100, bought at the open of bar 51, pay at the start of each later bar.
    assert result.equity[-1] == approx(100_000 - 9)


def test_finer_bars_stay_in_the_journal_when_the_vendor_drops_them(cli):
    class Bracket(fs.Strategy):
        def rules(self, bars):
            return fs.Rules(enter=True, stop_loss=fs.percent(0.5), take_profit=fs.percent(0.5))

    hours = fs.sample_bars(24 * 60, step="h", symbol="A")
    days = hours.resample("1d")
    for first, count in ((0, 20), (15, 40), (38, 60), (59, 60)):
        save(days[:count].to_polars())
        result, _ = run(Bracket, finer=hours[24 * first : 24 * count])
    settled, guessed = (
        fs.backtest(Bracket, days, start=days.time[20], finer=finer) for finer in (hours, None)
    )
    assert result.equity[-1] == approx(settled.equity[-1]) != guessed.equity[-1]


def test_a_rate_as_bars_is_refused(cli):
    with pytest.raises(fs.ForestepError, match=r"fs\.Data\(bars\)"):
        run(currency="USD", fx={"GBPUSD": fs.sample_bars(9)})
