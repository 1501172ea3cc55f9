"""forestep's own engine against plain backtrader."""

from collections import Counter

import pytest

import forestep as fs
from tests.backtrader_adapter import oracle
from tests.backtrader_adapter.oracle import Outcome
from tests.backtrader_adapter.streams import stream


def test_a_thousand_random_order_streams_agree_to_the_cent():
    reasons = Counter()
    for seed in range(1_000):
        theirs, run = stream(seed)
        ours = run("forestep")
        assert Outcome.of(ours).agrees_with(theirs), seed
        assert not len(ours.records.refusals), seed
        reasons.update(ours.fills["reason"])
        if seed < 100:
            assert Outcome.of(run("backtrader")).agrees_with(theirs), seed
    kinds = "market limit stop stop_limit trailing_stop on_close stop_loss take_profit exit"
    assert min(reasons[kind] for kind in kinds.split()) >= 30, reasons


def test_both_styles_of_cross_agree_on_a_real_history(shared):
    bars = fs.read_bars(shared / "bars/history/SPY_daily_2000_2024.csv")
    theirs, by_rules, by_bar = oracle.crosses(bars)
    assert len(theirs.fills) > 100
    assert by_rules.fills == by_bar.fills
    assert by_rules.agrees_with(theirs)
    assert by_bar.agrees_with(theirs)


def test_a_monthly_rebalance_of_thirty_stocks_agrees(shared):
    stocks = oracle.on_common_days(fs.read_bars(shared / "bars/history/stocks"))
    assert len(stocks) == 30
    theirs, ours = oracle.monthly_rebalances(stocks)
    assert len(theirs.fills) > 1_000
    assert ours.agrees_with(theirs)


@pytest.mark.parametrize("change", [{"cash": 100_000.01}, {"commission": 0.00101}])
def test_the_comparison_notices_a_small_difference(change):
    bars = fs.sample_bars(100)
    theirs, ours, _ = oracle.crosses(bars)
    assert ours.agrees_with(theirs)
    changed = fs.backtest(oracle.Cross, bars, **{"cash": 100_000, "commission": 0.001} | change)
    assert not Outcome.of(changed).agrees_with(theirs)
