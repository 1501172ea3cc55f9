"""Each kind of order, busy strategies, many symbols and resampling: against peers, and at ten times."""

import numpy as np
import pandas as pd
import polars as pl
import raptorbt
from raptorbt.strategy import orders

import forestep as fs
from benchmarks.harness import best_seconds, report
from benchmarks.trading.bench_backtest import CONFIG, peer_bar_by_bar, peer_columns
from benchmarks.trading.strategies import Cross

COUNT = 50_000
# Each exit as forestep's keywords, and as raptorbt's setters where it has them.
EXITS = {
    "a trade every fourth bar": ({}, {}),
    "stop and target": (
        {"stop_loss": fs.percent(0.1), "take_profit": fs.percent(0.1)},
        {"set_fixed_stop": 0.001, "set_fixed_target": 0.001},
    ),
    "trailing stop": ({"trailing_stop": fs.percent(0.1)}, {"set_trailing_stop": 0.001}),
    "time exit": ({"max_bars": 5}, None),
}
# Each entry from a close and a step, in both libraries.
ENTRIES = {
    "market": (lambda at, step: {}, lambda at, step, **o: orders.Market(**o)),
    "limit": (
        lambda at, step: {"limit": at - step},
        lambda at, step, **o: orders.Limit(price=at - step, **o),
    ),
    "stop": (
        lambda at, step: {"stop": at + step},
        lambda at, step, **o: orders.StopMarket(trigger=at + step, **o),
    ),
    "stop-limit": (
        lambda at, step: {"stop": at + step, "limit": at + 2 * step},
        lambda at, step, **o: orders.StopLimit(trigger=at + step, price=at + 2 * step, **o),
    ),
    "trailing": (
        lambda at, step: {"trail": step},
        lambda at, step, **o: orders.TrailingStopMarket(offset=step, **o),
    ),
    "on-close": (lambda at, step: {"on_close": True}, None),
}


def compare(label, strategy, peer, small, large):
    """`peer` runs on the small bars and returns its metrics."""

    def ours(bars=small, guard=True):
        return fs.backtest(strategy(), bars, cash=1e7, commission=0.001, guard=guard).stats

    jobs = [ours, lambda: ours(large), lambda: ours(guard=False), *[peer] * bool(peer)]
    one, ten, unguarded, *theirs = best_seconds(*jobs, rounds=3)
    detail = f"{one * 1e3:.3g} ms, {ours()['trades']:,} trades; x{ten / one:.1f} at ten times"
    if peer:
        detail += f"; peer {peer().total_trades:,} trades; {theirs[0] / unguarded:.1f}x unguarded"
        report(f"{label}, against raptorbt", theirs[0] / one, at_least=1, detail=detail)
    else:
        report(f"{label} (raptorbt has none)", one * 1e3, "ms", detail=detail)


def by_rules(name, exits, setters, sizes):
    def signals(bars):
        """raptorbt enters again only after an exit signal, so each trade gets one."""
        if not exits:
            return bars.close > bars.open, bars.close < bars.open
        enter, leave = np.zeros((2, len(bars)), dtype=bool)
        enter[::10] = leave[9::10] = True
        return enter, leave

    class Ruled(fs.Strategy):
        def rules(self, bars):
            enter, leave = signals(bars)
            return fs.Rules(enter=enter, exit=leave, weight=0.01, **exits)

    config = raptorbt.BacktestConfig(
        initial_capital=100_000.0, fees=0.001, fill_timing="next_bar_open"
    )
    for setter, value in (setters or {}).items():
        getattr(config, setter)(value)
    columns = peer_columns(sizes[0])

    def peer():
        sized = np.full(COUNT, 0.01)
        return raptorbt.run_single_backtest(
            *columns, *signals(sizes[0]), config=config, position_sizes=sized
        ).metrics

    compare(f"rules, {name}", Ruled, peer if setters is not None else None, *sizes)


def by_bar(name, options, peer_order, sizes):
    class Busy(fs.Strategy):
        def on_bar(self, ctx):
            if ctx.position:
                ctx.close_position()
            elif ctx.index % 4 == 0:
                ctx.cancel()
                ctx.buy(qty=1, **options(ctx.close, 0.1))

    class PeerBusy(raptorbt.Strategy):
        def on_bar(self, ctx):
            if not ctx.is_flat:
                self.close_position()
            elif ctx.idx % 4 == 0:
                self.cancel_all_orders()
                self.submit_order(peer_order(ctx.bar.close, 0.1, side="buy", quantity=1))

    columns = peer_columns(sizes[0])

    def peer():
        return peer_bar_by_bar(PeerBusy, columns)

    compare(f"on_bar, {name} orders", Busy, peer if peer_order else None, *sizes)


def many_symbols():
    large = {f"S{seed}": fs.sample_bars(5_000, seed=seed) for seed in range(500)}
    small = dict(list(large.items())[:50])
    columns = {symbol: peer_columns(bars) for symbol, bars in small.items()}

    def peer():
        legs = []
        for symbol, own in columns.items():
            up = raptorbt.sma(own[4], 10) > raptorbt.sma(own[4], 30)
            legs.append((*own, up, ~up, 1, 1.0, symbol))
        return raptorbt.run_portfolio_backtest(legs, config=CONFIG).metrics

    compare("rules, 50 symbols x 5,000 bars", Cross, peer, small, large)


def resampling():
    how = {"open": "first", "high": "max", "low": "min", "close": "last", "volume": "sum"}
    for count in (10_000, 1_000_000):
        bars = fs.sample_bars(count, step="m")
        frame = pd.DataFrame({name: getattr(bars, name) for name in how}, index=bars.time)
        table = pl.DataFrame({name: getattr(bars, name) for name in ("time", *how)})
        table = table.set_sorted("time")
        columns = [getattr(pl.col(name), way)() for name, way in how.items()]
        mine, *peers = best_seconds(
            lambda bars=bars: bars.resample("1h"),
            lambda frame=frame: frame.resample("1h").agg(how),
            lambda table=table, columns=columns: table.group_by_dynamic("time", every="1h").agg(
                columns
            ),
        )
        detail = "{:.3g} ms; pandas {:.3g}, polars {:.3g}".format(
            *(1e3 * s for s in (mine, *peers))
        )
        report(
            f"{count:,} minutes to hours, against the faster peer", min(peers) / mine, detail=detail
        )


if __name__ == "__main__":
    large = fs.sample_bars(10 * COUNT, step="m")
    sizes = (large[:COUNT], large)
    for name, exits in EXITS.items():
        by_rules(name, *exits, sizes)
    for name, entry in ENTRIES.items():
        by_bar(name, *entry, sizes)
    many_symbols()
    resampling()
