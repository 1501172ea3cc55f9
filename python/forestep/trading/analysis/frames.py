"""The tables that analyse a result. `Result` makes each when it is first read."""

from collections.abc import Mapping

import numpy as np
import polars as pl

from forestep.trading.analysis import curves
from forestep.trading.analysis.attribution import Attribution
from forestep.trading.analysis.time_table import TimeSeries, TimeTable, columns_by_time
from forestep.trading.data.bars import Floats
from forestep.trading.execution.market import Market
from forestep.trading.results import tables
from forestep.trading.results.records import Records


def _by_step(market: Market, columns: Mapping[str, Floats]) -> list[pl.Series]:
    return columns_by_time(tables.zoned(market, market.time), columns)


def by_symbol(market: Market, values: Floats) -> TimeTable:
    """A matrix with a row for each step traded and a column for each symbol."""
    return TimeTable(_by_step(market, dict(zip(market.universe, values.T, strict=True))))


def after_each_step(market: Market, name: str, values: Floats) -> TimeSeries:
    """A series with a value for each step but the first, as returns have."""
    return TimeSeries(columns_by_time(tables.zoned(market, market.time[1:]), {name: values}))


def shares_of_equity(values: Floats, records: Records) -> Floats:
    """Money with a row for each step, as shares of that step's equity."""
    return np.asarray(values.T / np.where(records.equity > 0, records.equity, np.nan)).T


def exposure(market: Market, records: Records) -> TimeTable:
    weights = shares_of_equity(market.holdings(records), records)
    net = weights.sum(axis=1)
    long = np.maximum(weights, 0, out=weights).sum(axis=1)
    short = net - long
    shares = {"long": long, "short": short, "net": net, "gross": long - short}
    return TimeTable(_by_step(market, shares))


def turnover(market: Market, records: Records) -> TimeSeries:
    fills = records.fills
    traded = np.bincount(
        fills["step"] - market.first_step, np.abs(fills["value"]), len(market.time)
    )
    return TimeSeries(
        _by_step(market, {"turnover": shares_of_equity(traded.astype(float), records)})
    )


def drawdowns(market: Market, growth: Floats) -> pl.DataFrame:
    found, last = curves.drawdowns(growth), len(growth) - 1
    recovery = np.minimum(found.recovery, last)
    times = {
        name: tables.times(market, market.first_step + steps)
        for name, steps in (("peak", found.peak), ("trough", found.trough), ("recovery", recovery))
    }
    times["recovery"] = times["recovery"].scatter(np.flatnonzero(found.recovery > last), None)
    return pl.DataFrame(
        {
            "depth": found.depth,
            **times,
            "bars_to_trough": found.trough - found.peak,
            "bars": found.recovery - found.peak - 1,
        }
    )


def entries(fills: pl.DataFrame, attribution: Attribution) -> pl.DataFrame:
    rows, pnl, held = attribution.entries()
    qty = pl.Series(attribution.opened[rows])
    return fills[rows].select(
        "time",
        "symbol",
        side=pl.when(qty > 0).then(pl.lit("long")).otherwise(pl.lit("short")),
        qty=qty.abs(),
        price="price",
        tag="tag",
        pnl=pnl,
        open=held,
        trade=attribution.trade_entered[rows],
    )


def excursions(trades: pl.DataFrame, attribution: Attribution) -> pl.DataFrame:
    moves = zip(("best", "worst"), attribution.excursions(), strict=True)
    return trades.with_columns(pl.Series(name, values, nan_to_null=True) for name, values in moves)


def profit_by(rows: pl.DataFrame, key: str, counted: str) -> pl.DataFrame:
    """Trades or entries in groups, the most profitable first. Rates count the closed ones."""
    pnl = pl.col("pnl")
    closed = pnl.filter(~pl.col("open"))
    lost = -closed.clip(upper_bound=0).sum()
    return (
        rows.group_by(key, maintain_order=True)
        .agg(
            pl.len().alias(counted),
            pnl.sum(),
            win_rate=(closed > 0).mean(),
            average=closed.mean(),
            profit_factor=pl.when(lost > 0).then(closed.clip(lower_bound=0).sum() / lost),
        )
        .sort("pnl", descending=True, maintain_order=True)
    )
