"""Currencies, futures and funding: worked cases, real markets, and random streams of orders."""

import datetime
import pickle

import numpy as np
import polars as pl
import pytest
from pytest import approx

import forestep as fs
from forestep_plugins.strategies.signals import SmaCross
from tests.trading.plain_ledger import plain_equity
from tests.trading.scripted import FLAT, bars_of, play, rows, stamps

YEN = {"currency": "USD", "instruments": {"USDJPY": {"currency": "JPY"}}}
FUTURE = {"multiplier": 50, "contract_margin": 5_000}


@pytest.mark.parametrize("settings", [YEN, {"currency": "usd"}])
def test_a_traded_pair_is_its_own_rate(side, settings):
    script = {0: side.buying(qty=1_000), 1: side.selling(qty=1_000)}
    result = play(script, bars_of(100, 100, 110, symbol="USDJPY"), **settings)
    assert result.equity[-1] - 100_000 == approx(side.sign * 90.91, abs=0.005)
    assert result.trades["return"][0] == approx(side.sign * 0.090909, abs=1e-6)


def test_a_pair_converts_at_the_price_of_its_fill():
    bars = bars_of(100, (100, 120, 100, 120), symbol="USDJPY")
    result = play({0: lambda ctx: ctx.buy(weight=1, take_profit=110)}, bars, **YEN)
    assert result.fills["qty"][0] == approx(100_000)
    assert result.equity[-1] == approx(100_000 * (1 + 10 / 110))
    crash = bars_of(100, (100, 100, 80, 100), symbol="USDJPY")
    ruined = play({0: lambda ctx: ctx.buy(weight=10)}, crash, leverage=10, **YEN)
    assert ruined.equity[-1] == approx(50_000)


def test_foreign_shares_carry_their_currency(side):
    bars = bars_of(1_000, 1_000, 1_000, symbol="TOYOTA", currency="JPY")
    result = play(
        {0: side.buying(qty=100)}, bars, currency="USD", fx={"USDJPY": bars_of(100, 100, 125)}
    )
    assert result.equity[-1] - 100_000 == approx(side.sign * -200)


def test_rates_are_crossed_and_pence_are_hundredths():
    bars = bars_of(200, 200, 300, symbol="BP", currency="GBp")
    fx = {"EUR/GBP": bars_of(0.8, 0.8, 0.8), "EURUSD": 1.2}
    result = play({0: lambda ctx: ctx.buy(qty=100)}, bars, currency="USD", fx=fx)
    assert result.equity[-1] - 100_000 == approx(100 * 1.5)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({}, "cannot be summed"),
        ({"currency": "USD"}, "no rate between them"),
        (
            {
                "currency": "USD",
                "fx": {"USDJPY": bars_of(100, 100, time=stamps("2024-01-02", 2, 1440))},
            },
            "needs the rate USDJPY on 2024-01-01",
        ),
    ],
)
def test_different_currencies_without_a_rate_are_refused(settings, message, tmp_path):
    lines = [
        f"2024-01-0{day},{name},1,1,1,1,{unit}"
        for day in (1, 2, 3)
        for name, unit in (("A", "JPY"), ("B", "USD"))
    ]
    (tmp_path / "bars.csv").write_text(
        "\n".join(["Date,Symbol,Open,High,Low,Close,Currency", *lines])
    )
    with pytest.raises(fs.ForestepError, match=message):
        fs.backtest("buy-and-hold", fs.read_bars(tmp_path / "bars.csv"), **settings)


@pytest.mark.parametrize("due", ["2024-01-03", "2024-01-02T08:00", "2024-01-03T00:00:00.007"])
def test_a_long_pays_funding(side, due):
    funding = {"2024-01-02T00:00:00.009": 0.01, due: 0.0001}
    result = play({0: side.buying(qty=2)}, side.bars(100, 100, 100), funding=funding)
    assert result.equity[-1] - 100_000 == approx(-0.02 * side.sign)


def test_a_future_ties_up_its_margin_and_pays_no_interest(side):
    script = {0: side.buying(qty=2), 1: side.buying(qty=1)}
    result = play(script, bars_of(4_000, 4_000, 4_000), cash=14_999, margin_rate=0.5, **FUTURE)
    assert (side.sign * result.position()).tolist() == [0, 2, 2]
    assert result.refusals["reason"].to_list() == ["not enough cash"]
    assert (result.equity[-1], result.stats["final_cash"]) == (14_999, 14_999)


def test_a_future_is_liquidated_below_its_maintenance(side):
    bars = side.bars(FLAT, (100, 100, 60, 100))
    result = play({0: side.buying(qty=1)}, bars, cash=5_000, contract_maintenance=4_000, **FUTURE)
    assert side.fills(result)[1] == (-1, 80, "liquidation")


@pytest.mark.parametrize("roll", ["volume", 0, ["2024-01-04"]])
def test_a_roll_is_no_profit_and_no_signal(side, roll):
    contracts = {
        "XH24": bars_of(*[100] * 4, volume=[9, 9, 1, 1]),
        "XM24": bars_of(*[102] * 5, (102, 108, 96, 102), volume=[5] * 6),
    }
    chain = fs.futures_chain(contracts, roll)
    assert (chain.symbol, chain.close.tolist()) == ("X", [100] * 6)
    result = play({0: side.buying(qty=1, stop_loss=95)}, chain, fee_per_unit=2, **FUTURE)
    assert rows(result.fills[1:], "time", "contract", "qty", "price", "fee", "reason") == [
        ("01-04", "XH24", -side.sign, 100, 2, "roll"),
        ("01-04", "XM24", side.sign, 102, 2, "roll"),
        ("01-06", "XM24", -side.sign, side.price(95) + 2, 2, "stop_loss"),
    ]
    assert result.equity[4] == 100_000 - 6
    assert rows(result.trades, "pnl") == [(-258,)]
    assert pickle.loads(pickle.dumps(result)).fills.equals(result.fills)


def test_instruments_come_from_a_table(tmp_path, cli):
    table = tmp_path / "contracts.csv"
    table.write_text(
        "Symbol;Name;Point Value;Tick size;Margin\nES;E-mini;50;0,25;5000\nNQ;Nasdaq;20;0,25;\nA;;;;\n"
    )
    bars = {"ES": bars_of(100, 100, 101), "A": bars_of(100, 100, 101)}
    result = play({0: lambda ctx: [ctx[s].buy(qty=1) for s in bars]}, bars, instruments=table)
    assert (result.equity[-1], result.stats["final_cash"]) == (100_051, 99_900)
    with pytest.raises(fs.ForestepError, match="no row for CL"):
        play({}, bars | {"CL": bars["A"]}, instruments=table)
    bars["ES"].to_polars().write_csv(tmp_path / "ES.csv")
    flags = ["--instruments", table, "--instrument", "ES:lot=1,fee-per-unit=2", "--json"]
    assert (
        cli("backtest", "buy-and-hold", tmp_path / "ES.csv", *flags).json["final_equity"]
        == 100_000 + 19 * 48
    )


def at(bars, field):
    return dict(zip(bars.time.tolist(), getattr(bars, field).tolist(), strict=True))


def naive_fills(result):
    return result.fills.with_columns(pl.col("time").dt.replace_time_zone(None)).to_dicts()


def test_e_minis_across_two_rolls_agree_with_a_plain_ledger(shared):
    contracts = fs.read_bars(shared / "bars/markets/futures")
    chain = fs.futures_chain(contracts, ["2013-12-12", "2013-12-19"])
    assert fs.futures_chain(contracts).notes == ("Rolls into ESH14 on 2013-12-16.",)
    result = fs.backtest(
        SmaCross(fast=3, slow=8, short=True), chain, cash=1e6, lot=1, fee_per_unit=2, **FUTURE
    )
    fills = naive_fills(result)
    assert chain["contract"][[0, -1]].tolist() == ["ESZ13", "ESM14"]
    assert [fill["reason"] for fill in fills].count("roll") == 4
    for fill in fills:
        fill["symbol"] = fill["contract"]
        assert fill["price"] == at(contracts[fill["contract"]], "open")[fill["time"]]
    closes = {name: at(bars, "close") for name, bars in contracts.items()}
    steps = [
        {"time": t, "close": {name: own.get(t, 0) for name, own in closes.items()}}
        for t in chain.time.tolist()
    ]
    expected = plain_equity(
        steps, fills, 1e6, dict.fromkeys(contracts, 50), fee=lambda fill: 2 * abs(fill["qty"])
    )
    assert result.equity == approx(expected, abs=0.005)


def test_eurgbp_in_dollars_agrees_with_a_plain_ledger(shared):
    pair, cable = (
        fs.read_bars(shared / f"bars/markets/fx/{name}.zip").renamed(name)
        for name in ("EURGBP", "GBPUSD")
    )
    result = fs.backtest(
        SmaCross(short=True), pair, currency="USD", fx={"GBPUSD": cable}, start="2010", spread=1e-4
    )
    opens, closes, own, steps, last = (
        at(cable, "open"),
        at(cable, "close"),
        at(pair, "close"),
        [],
        None,
    )
    for time in sorted({*closes, *own}):
        opening, last = opens.get(time, last), closes.get(time, last)
        if time in own and time.year >= 2010:
            steps.append(
                {
                    "time": time,
                    "close": {"EURGBP": own[time]},
                    "open_rate": {"EURGBP": opening},
                    "close_rate": {"EURGBP": last},
                }
            )
    rates = {step["time"]: step["open_rate"]["EURGBP"] for step in steps}
    expected = plain_equity(
        steps,
        naive_fills(result),
        100_000,
        {},
        fee=lambda fill: abs(fill["qty"]) * 5e-5 * rates[fill["time"]],
    )
    assert len(result.fills) > 100
    assert result.equity == approx(expected, abs=0.005)


def test_the_xrp_perpetual_agrees_with_a_plain_ledger(shared):
    folder = shared / "bars/markets/perpetual"
    bars, source = (
        fs.read_bars(folder / "XRP-5m-futures.feather").renamed("X"),
        folder / "XRP-8h-funding_rate.feather",
    )
    result = fs.backtest(SmaCross(short=True), bars, funding=source, commission=4e-4)
    due = {
        time.replace(microsecond=0, tzinfo=None): rate
        for time, rate in pl.read_ipc(source).select("date", "open").rows()
    }
    opens, closes = at(bars, "open"), at(bars, "close")
    steps = [
        {
            "time": t,
            "open": {"X": opens[t]},
            "close": {"X": closes[t]},
            "funding": {"X": due.get(t, 0)},
        }
        for t in opens
    ]
    expected = plain_equity(
        steps,
        naive_fills(result),
        100_000,
        {},
        fee=lambda fill: 4e-4 * abs(fill["qty"]) * fill["price"],
    )
    assert abs(result.records.totals.funding) > 1
    assert result.equity == approx(expected, abs=0.005)


class Stream(fs.Strategy):
    """Random orders. With `at_opens`, only those that fill at an open."""

    seed: int = 0
    at_opens: bool = True

    def on_bar(self, ctx):
        random = np.random.default_rng([self.seed, ctx.index])
        for own in map(ctx.__getitem__, ctx.symbols):
            roll, send = random.random(), own.buy if random.random() < 0.5 else own.sell
            if roll < 0.1:
                own.close_position(random.choice([0.5, 1]))
            elif roll < 0.2:
                own.target(weight=random.uniform(-0.5, 0.5))
            elif roll < 0.3:
                send(weight=random.random() / 2, reduce_only=roll < 0.23)
            elif roll < 0.5 and not self.at_opens:
                targets = [(fs.percent(1), 0.5), (fs.percent(2), 0.2)]
                send(
                    risk=0.005,
                    limit=fs.percent(0.3),
                    stop_loss=fs.percent(2),
                    targets=targets,
                    break_even=fs.percent(1),
                )


@pytest.mark.parametrize("seed", range(12))
def test_the_account_identity_holds_with_currencies_funding_and_rolls(seed):
    def sample(number, count=90):
        return fs.sample_bars(count, seed=10 * seed + number)

    chain = fs.futures_chain({"FH1": sample(0, 30), "FM1": sample(1, 60), "FU1": sample(2)}, 3)
    bars = {"F": chain, "USDJPY": sample(3), "SONY": sample(4), "PERP": sample(5)}
    euro, times = sample(6), chain.time.tolist()
    funding = dict(zip(times, np.random.default_rng(seed).normal(0, 1e-3, 90), strict=True))
    instruments = {
        "F": {"currency": "EUR", "multiplier": 0.05, "contract_margin": 1},
        "SONY": {"currency": "JPY"},
        "PERP": {"funding": {time.isoformat(): rate for time, rate in funding.items()}},
    }
    settings = {
        "currency": "USD",
        "fx": {"EURUSD": euro},
        "instruments": instruments,
        "commission": 1e-3,
        "leverage": 5,
    }

    result = fs.backtest(Stream(seed=seed), bars, **settings)
    real = bars | {"F": result.market.traded("F")}
    steps = [{"time": time, "funding": {"PERP": funding[time]}} for time in times]
    for bar, step in enumerate(steps):
        for field in ("open", "close"):
            step[field] = {name: getattr(one, field)[bar] for name, one in real.items()}
            yen = 1 / step[field]["USDJPY"]
            step[f"{field}_rate"] = {"F": getattr(euro, field)[bar], "USDJPY": yen, "SONY": yen}
    assert result.equity == approx(
        plain_equity(steps, naive_fills(result), 100_000, {"F": 0.05}, ["SONY"]), abs=1e-6
    )

    more = {"risk_free": 0.05, "deposits": {times[50] - datetime.timedelta(hours=1): -60_000}}
    result = fs.backtest(Stream(seed=seed, at_opens=False), bars, **settings, **more)
    totals = result.records.totals
    assert result.trades["pnl"].sum() + totals.interest == approx(
        result.equity[-1] - 40_000, abs=1e-6
    )
    assert result.trades["fees"].sum() == approx(result.fills["fee"].sum())
    assert result.trades["carry"].sum() == approx(totals.funding)
