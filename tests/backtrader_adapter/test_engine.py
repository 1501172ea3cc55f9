"""Our strategies with `engine="backtrader"`."""

import subprocess
import sys

import numpy as np
import pytest
from pytest import approx

import forestep as fs
from forestep_plugins.backtrader_adapter.terms import Costs
from tests.backtrader_adapter.oracle import Outcome
from tests.trading.scripted import FLAT, bars_of, play

BARS = fs.sample_bars(300, seed=3)
UNALIGNED = {
    "A": fs.sample_bars(200, seed=1),
    "B": fs.sample_bars(200, seed=2)[40:],
    "C": fs.sample_bars(200, seed=4)[:150],
}


def agree(run):
    ours, theirs = run(engine="forestep"), run(engine="backtrader")
    assert len(ours.fills)
    assert Outcome.of(theirs).agrees_with(Outcome.of(ours))
    assert sorted(theirs.fills["reason"]) == sorted(ours.fills["reason"])
    assert theirs.refusals["reason"].to_list() == ours.refusals["reason"].to_list()
    assert theirs.stats == approx(ours.stats, rel=1e-7, abs=1e-6, nan_ok=True)
    return theirs


@pytest.mark.parametrize("bars", [BARS, UNALIGNED], ids=["one", "unaligned"])
@pytest.mark.parametrize("name", ["buy-and-hold", "sma-cross", "rsi-reversion", "breakout"])
def test_built_in_strategies_agree_with_our_engine(name, bars):
    agree(lambda **engine: fs.backtest(name, bars, commission=0.001, **engine))


def test_target_weights_agree_with_our_engine():
    rotation = fs.registry.create("strategy", "momentum-rotation", lookback=10, top=2, every=5)
    agree(lambda **engine: fs.backtest(rotation, UNALIGNED, commission=0.001, lot=1, **engine))
    agree(lambda **engine: fs.backtest(rotation, UNALIGNED, fee_flat=2, **engine))


@pytest.mark.parametrize(
    "settings",
    [
        {"slippage": 0.001},
        {"slippage_points": 0.2},
        {"fee_per_unit": 0.01, "fee_flat": 1, "fee_minimum": 11},
        {"multiplier": 50, "lot": 1, "commission": 0.0005},
        {"instruments": {"SYNTH": {"commission": 0.002}}},
        {"deposits": {"2015-06-01": 5_000, "2015-09-01": -2_000}},
        {"start": "2015-04-01", "end": "2015-12-01"},
        {"leverage": 2, "maintenance_margin": 0},
        {"spread": 0.05},
        {"risk_free": 0.03},
    ],
    ids=lambda settings: next(iter(settings)),
)
def test_settings_are_honoured(settings):
    both_ways = fs.registry.create("strategy", "sma-cross", short=True)
    agree(lambda **engine: fs.backtest(both_ways, BARS, **settings, **engine))


@pytest.mark.parametrize(
    ("settings", "name"),
    [
        *[({name: 0.1}, name) for name in ("volume_cap", "borrow_rate", "swap_long")],
        ({"instruments": {"A": {"swap_short": 0.1}}}, "swap_short"),
        ({"leverage": 2}, "maintenance_margin"),
        ({"path": "better"}, "path"),
        ({"slippage": 0.01, "slippage_points": 1}, "slippage_points"),
        ({"instruments": {"A": {"slippage": 0.01}}}, "differs by symbol"),
    ],
)
def test_other_settings_are_refused_by_name(settings, name):
    with pytest.raises(fs.ForestepError, match=f"cannot honour .*{name}"):
        fs.backtest("sma-cross", UNALIGNED, engine="backtrader", **settings)


def test_unadjusted_dividends_are_refused():
    with pytest.raises(fs.ForestepError, match="dividends and splits of asset"):
        play({}, bars_of(100, 100, dividend=[0, 1]), engine="backtrader")


@pytest.mark.parametrize(
    ("order", "name"),
    [({"tif": "ioc"}, "ioc"), ({"on_close": True}, "on_close"), ({"trail": 2}, "trail")],
)
def test_orders_that_it_lacks_are_refused_by_name(order, name):
    script = {0: lambda ctx: ctx.buy(qty=1, limit=99, **order)}
    with pytest.raises(fs.ForestepError, match=f"cannot honour .*{name}"):
        play(script, bars_of(100, 100), engine="backtrader")


@pytest.mark.parametrize(
    "order",
    [
        {"risk": 0.01, "stop_loss": 95},
        {"value": 5_000, "limit": 97.5, "take_profit": fs.percent(5)},
        {"weight": 0.5, "on_close": True, "max_bars": 2},
        {"weight": 1.0, "stop": 102, "trailing_stop": fs.percent(4)},
    ],
    ids=lambda order: "-".join(order),
)
def test_sizes_and_exits_agree_with_our_engine(order):
    time = np.datetime64("2024-01-01T10") + np.arange(6).astype("timedelta64[h]")
    rows = FLAT, (101, 101.5, 97, 99), (99, 104, 98.5, 103), (103, 105, 102, 104), (99, 99, 90, 91)
    bars = bars_of(*rows, 92, time=time)
    script = {0: lambda ctx: ctx.buy(tag="mine", **order)}
    result = agree(lambda **engine: play(script, bars, commission=0.001, **engine))
    assert result.trades.select("open", "tag").rows() == [(False, "mine")]


def test_changes_expiry_refusals_and_on_fill():
    class Busy(fs.Strategy):
        def on_bar(self, ctx):
            if ctx.index == 0:
                self.moved = ctx.buy(qty=1, limit=90)
                ctx.buy(qty=2, limit=97, tif="day")
                ctx.buy(qty=1e6)
            if ctx.index == 1:
                self.moved.modify(qty=3, limit=96)

        def on_fill(self, ctx, fill):
            if fill.qty > 0:
                ctx.sell(qty=fill.qty, limit=fill.price + 5)

    bars = bars_of(FLAT, FLAT, (100, 100, 95, 99), (99, 102, 99, 100))
    result = agree(lambda **engine: fs.backtest(Busy, bars, **engine))
    assert result.fills.select("qty", "price").rows() == [(3, 96), (-3, 101)]
    assert result.refusals["reason"].to_list() == ["not enough cash"]


@pytest.mark.parametrize(
    ("rows", "ours", "theirs"),
    [
        ([FLAT, (115, 116, 94, 100)], [100, 115], [100, 95]),
        ([(100, 101, 90, 99)], [100, 95], [100]),
    ],
    ids=["gap past the target", "stop on the entry bar"],
)
def test_the_fills_are_backtraders_own_where_it_differs(rows, ours, theirs):
    script = {0: lambda ctx: ctx.buy(qty=1, stop_loss=95, take_profit=110)}
    for engine, prices in (("forestep", ours), ("backtrader", theirs)):
        assert play(script, bars_of(FLAT, *rows), engine=engine).fills["price"].to_list() == prices


def test_an_account_that_the_fills_do_not_explain_is_an_error(monkeypatch):
    monkeypatch.setattr(Costs, "get_credit_interest", lambda *_: 1.0)
    with pytest.raises(fs.ForestepError, match="but its fills give"):
        fs.backtest("buy-and-hold", BARS, engine="backtrader")


def test_an_error_shows_the_strategys_own_line():
    with pytest.raises(fs.PluginError, match=r"(?s)ZeroDivisionError.*scripted.py"):
        play({1: lambda ctx: 1 / 0}, bars_of(100, 100), engine="backtrader")


def test_the_external_broker_checks_its_calls():
    class Careless(fs.Engine):
        def trade(self, session, progress):
            broker = fs.ExternalBroker(session)
            for early in (broker.close, lambda: broker.book(0, 1, "market", 1, 1, 1, 0)):
                with pytest.raises(fs.ForestepError, match="No time step is open"):
                    early()
            broker.open()
            for wrong in ((5, 1, "market", 1), (0, 1, "market", np.nan), (0, 1, "whim", 1)):
                with pytest.raises(fs.ForestepError):
                    broker.book(*wrong, 1, 1, 0)
            with pytest.raises(fs.ForestepError, match="No time step is due"):
                broker.open()
            broker.close()
            return broker.finish()

    result = Careless().run(fs.registry.create("strategy", "buy-and-hold"), fs.Market(BARS))
    assert (result.equity == 100_000).all()


def test_a_plain_backtest_does_not_import_backtrader():
    code = (
        "import sys, forestep as fs; fs.backtest('sma-cross', fs.sample_bars(50)).stats; "
        "sys.exit('backtrader' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
