"""The engine's records as polars frames."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from forestep._core import trading as core
from forestep.trading.execution.market import Market, rows_by_place
from forestep.trading.instruments.futures import is_chain
from forestep.trading.results.records import Records


def _named(names: Sequence[str | None], codes: NDArray[Any]) -> pl.Series:
    """A code of -1 takes the last name."""
    return pl.Series(names, dtype=pl.String).gather(codes.astype(np.int64))


def _tags(tags: Mapping[int, str], orders: NDArray[Any]) -> pl.Series:
    if not tags:
        return pl.Series(dtype=pl.String).clear(len(orders))
    return pl.Series(orders).replace_strict(tags, default=None, return_dtype=pl.String)


def zoned(market: Market, time: NDArray[np.datetime64]) -> pl.Series:
    """Times like the market's own as a column, which carries the zone of the run's clock."""
    column, zone = pl.Series(time), market.universe.timezone
    return column.cast(pl.Datetime("us", zone)) if zone else column


def times(market: Market, steps: NDArray[Any] | slice) -> pl.Series:
    """The stamps of time steps as such a column."""
    return zoned(market, market.universe.time[steps])


def _bar_times(market: Market, steps: NDArray[Any], places: NDArray[Any]) -> NDArray[np.datetime64]:
    """The stamps of the symbols' own bars at these steps, where they have one."""
    universe = market.universe
    stamps = universe.time[steps]
    for place, rows in rows_by_place(places).items() if universe.staggered else ():
        bars, ends = universe[universe.symbols[place]], universe.end[steps[rows]]
        at = bars.end[:-1].searchsorted(ends)
        stamps[rows] = np.where(bars.end[at] == ends, bars.time[at], stamps[rows])
    return stamps


def _when_and_what(market: Market, rows: NDArray[np.void]) -> dict[str, Any]:
    return {
        "time": zoned(market, _bar_times(market, rows["step"], rows["symbol"])),
        "symbol": _named(market.universe.symbols, rows["symbol"]),
    }


def _contracts(market: Market, rows: NDArray[np.void]) -> dict[str, pl.Series]:
    """The contract of each fill, where a futures chain is traded."""
    universe = market.universe
    if not any(map(is_chain, universe.values())):
        return {}
    names = np.full(len(rows), None)
    leaves = (rows["reason"] == core.REASONS.index("roll")) & (rows["position"] == 0)
    for place, own in rows_by_place(rows["symbol"]).items():
        if is_chain(bars := universe[universe.symbols[place]]):
            at = universe.bar_indices(bars.symbol)[rows["step"][own]]
            names[own] = bars["contract"][at - leaves[own]]
    return {"contract": pl.Series(names.tolist(), dtype=pl.String)}


def fills(market: Market, records: Records, tags: Mapping[int, str]) -> pl.DataFrame:
    rows = records.fills
    return pl.DataFrame(
        {
            **_when_and_what(market, rows),
            **{name: rows[name] for name in ("qty", "price", "fee")},
            "reason": _named(core.REASONS, rows["reason"]),
            "tag": _tags(tags, rows["order"]),
            **_contracts(market, rows),
        }
    )


def refusals(market: Market, records: Records, tags: Mapping[int, str]) -> pl.DataFrame:
    rows = records.refusals
    return pl.DataFrame(
        {
            **_when_and_what(market, rows),
            "wanted": rows["wanted"],
            "filled": rows["filled"],
            "reason": _named(core.OBSTACLES, rows["obstacle"]),
            "tag": _tags(tags, rows["order"]),
        }
    )


def trades(market: Market, records: Records, tags: Mapping[int, str]) -> pl.DataFrame:
    rows = np.concatenate([records.closed_trades, records.open_trades])
    rows = rows[np.argsort(rows["entry_step"], kind="stable")]
    universe, qty, is_open = market.universe, rows["qty"], rows["exit_reason"] < 0
    stake, entry = rows["stake"], _bar_times(market, rows["entry_step"], rows["symbol"])
    exit = _bar_times(market, rows["exit_step"], rows["symbol"])
    exit[is_open] = np.datetime64("NaT", "us")
    return pl.DataFrame(
        {
            "symbol": _named(universe.symbols, rows["symbol"]),
            "side": _named(("long", "short"), qty < 0),
            "qty": np.abs(qty),
            "entry_time": zoned(market, entry),
            "entry_price": rows["entry_value"] / qty,
            "exit_time": zoned(market, exit),
            "exit_price": rows["exit_value"] / qty,
            "pnl": rows["pnl"],
            "return": pl.Series(rows["pnl"] / np.where(stake > 0, stake, np.nan), nan_to_null=True),
            **{name: rows[name] for name in ("fees", "carry", "dividends")},
            "bars": rows["exit_step"] - rows["entry_step"],
            "open": is_open,
            "exit_reason": _named((*core.REASONS, "open"), rows["exit_reason"]),
            "tag": _tags(tags, rows["order"]),
            "exit_tag": _tags(tags, rows["exit_order"]),
        }
    )
