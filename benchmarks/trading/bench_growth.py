"""Each feature of the broker at one size and at ten times that size, which may take 15 times as long."""

import sys

import pandas as pd

import forestep as fs
from benchmarks.harness import best_seconds, report
from benchmarks.trading.strategies import Cross, CrossByBar


def minutes(count, seed=0):
    return fs.sample_bars(count, step="m", seed=seed)


def each_bar(act, count):
    class Acting(fs.Strategy):
        def on_bar(self, ctx):
            act(vars(self), ctx)

    bars = minutes(count)
    return lambda: fs.backtest(Acting(), bars, cash=1e12).stats


def poll(state, ctx):
    if "first" not in state:
        state["first"] = ctx.buy(qty=1, limit=fs.percent(60))
    if state["first"].waiting:
        ctx.buy(qty=1, limit=fs.percent(50))


def pending_bracket(_, ctx):
    ctx.buy(
        qty=1,
        limit=fs.percent(1 + ctx.index % 20),
        stop_loss=fs.percent(2),
        take_profit=fs.percent(2),
    )


def add_with_stop(_, ctx):
    ctx.buy(qty=1, stop_loss=fs.percent(1 + ctx.index % 20))


def run(strategy, bars, **settings):
    return lambda: fs.backtest(strategy(), bars, cash=1e7, **settings).stats


def zoned_deposits(size):
    plain = minutes(20 * size)
    prices = {name: getattr(plain, name) for name in ("open", "high", "low", "close")}
    bars = fs.Bars(
        time=pd.DatetimeIndex(plain.time, tz="UTC").tz_convert("Europe/Berlin"), **prices
    )
    return run(Cross, bars, deposits=dict.fromkeys(bars.local_time[::100], 100))


def every_position(size):
    bars = {f"S{seed}": fs.sample_bars(2_500, seed=seed) for seed in range(size // 25)}

    def positions():
        result = fs.backtest(Cross(), bars, cash=1e7)
        return [result.position(symbol) for symbol in bars]

    return positions


def mixed_lengths(size):
    bars = {"M": minutes(10 * size), "H": minutes(10 * size, 1).resample("1h")}
    return run(Cross, bars)


def with_finer(size):
    class Bracketed(fs.Strategy):
        def rules(self, bars):
            return fs.Rules(enter=True, stop_loss=fs.percent(0.1), take_profit=fs.percent(0.1))

    fine = minutes(60 * size)
    return run(Bracketed, fine.resample("1h"), finer=fine)


def financed(size):
    bars = minutes(20 * size)
    rates = pd.Series(1e-4, pd.DatetimeIndex(bars.time[::480]))
    foreign = {"currency": "USD", "instruments": {bars.symbol: {"currency": "EUR"}}}
    return run(
        Cross, bars, fx={"EURUSD": minutes(20 * size, 1)}, funding=rates, cash_rate=rates, **foreign
    )


def rolled(size):
    contracts = {
        f"X{n}": fs.sample_bars(size, seed=n)[max(60 * n - 60, 0) : 60 * n + 60]
        for n in range(size // 60)
    }
    return lambda: run(CrossByBar, fs.futures_chain(contracts, 5), contract_margin=10)()


JOBS = {
    "polling order.waiting": lambda size: each_bar(poll, size),
    "pending brackets": lambda size: each_bar(pending_bracket, size),
    "adding with a stop on every bar": lambda size: each_bar(add_with_stop, size),
    "deposits on zoned bars": zoned_deposits,
    "position() of every symbol": every_position,
    "minutes beside hours": mixed_lengths,
    "finer bars": with_finer,
    "a currency, funding and interest": financed,
    "a futures chain": rolled,
}

if __name__ == "__main__":
    for name, make in JOBS.items():
        if all(word in name for word in sys.argv[1:]):
            one, ten = best_seconds(make(900), make(9_000), rounds=3)
            report(
                f"{name}, at ten times the size",
                ten / one,
                at_most=15,
                detail=f"{one * 1e3:.3g} ms, {ten * 1e3:.3g} ms",
            )
