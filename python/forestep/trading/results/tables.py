"""The engine's records as polars frames."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from forestep._core import trading as core
from forestep.trading.execution.market import Market, rows_by_place
from forestep.trading.instruments.futures import is_chain
from forestep.trading.results.records import Records

Texts = tuple[NDArray[np.int32], tuple[str | None, ...]]
"""A column of text, as codes and what they stand for. A code of -1 takes the last text."""

_EXIT_REASONS = (*core.REASONS, "open")
_NO_TIME = np.datetime64("NaT", "us")


class _Table:
    """Columns that reach polars in one call, through Arrow. NaN and NaT become nulls."""

    def __init__(self, columns: dict[str, Any]) -> None:
        self._columns = columns

    def __arrow_c_array__(self, requested_schema: object = None) -> tuple[object, object]:
        return core.arrow_table(self._columns)


def _tags(tags: Mapping[int, str], orders: NDArray[Any]) -> Texts:
    if not tags:
        return np.zeros(len(orders), np.int32), (None,)
    return np.arange(len(orders), dtype=np.int32), tuple(map(tags.get, orders.tolist()))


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
    stamps = universe.time.take(steps)
    for place, rows in rows_by_place(places).items() if universe.staggered else ():
        bars, ends = universe[universe.symbols[place]], universe.end[steps[rows]]
        at = bars.end[:-1].searchsorted(ends)
        stamps[rows] = np.where(bars.end[at] == ends, bars.time[at], stamps[rows])
    return stamps


def _when_and_what(market: Market, rows: NDArray[np.void]) -> dict[str, Any]:
    universe, places = market.universe, rows["symbol"]
    time = _bar_times(market, rows["step"], places)
    return {"time": (time, universe.timezone), "symbol": (places, universe.symbols)}


def _contracts(market: Market, rows: NDArray[np.void]) -> dict[str, Texts]:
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
    return {"contract": (np.arange(len(rows), dtype=np.int32), tuple(names))}


def fills(market: Market, records: Records, tags: Mapping[int, str]) -> pl.DataFrame:
    rows = records.fills
    columns = {
        **_when_and_what(market, rows),
        **{name: rows[name] for name in ("qty", "price", "fee")},
        "reason": (rows["reason"], core.REASONS),
        "tag": _tags(tags, rows["order"]),
        **_contracts(market, rows),
    }
    return pl.DataFrame(_Table(columns))


def refusals(market: Market, records: Records, tags: Mapping[int, str]) -> pl.DataFrame:
    rows = records.refusals
    columns = {
        **_when_and_what(market, rows),
        "wanted": rows["wanted"],
        "filled": rows["filled"],
        "reason": (rows["obstacle"], core.OBSTACLES),
        "tag": _tags(tags, rows["order"]),
    }
    return pl.DataFrame(_Table(columns))


def _all_trades(records: Records, one_symbol: bool) -> NDArray[np.void]:
    """In the order of their entries."""
    rows = records.closed_trades
    if len(records.open_trades):
        # Joining their bytes is ten times as quick as having numpy compare the fields.
        rows = np.frombuffer(rows.tobytes() + records.open_trades.tobytes(), rows.dtype)
    return rows if one_symbol else rows.take(rows["entry_step"].argsort(kind="stable"))


def trades(market: Market, records: Records, tags: Mapping[int, str]) -> pl.DataFrame:
    universe = market.universe
    rows, zone = _all_trades(records, len(universe) == 1), universe.timezone
    places, qty, pnl, stake = rows["symbol"], rows["qty"], rows["pnl"], rows["stake"]
    entered, left, reasons = rows["entry_step"], rows["exit_step"], rows["exit_reason"]
    exit_time, is_open = _bar_times(market, left, places), reasons < 0
    exit_time[is_open] = _NO_TIME
    columns = {
        "symbol": (places, universe.symbols),
        "side": ((qty < 0).astype(np.int32), ("long", "short")),
        "qty": np.abs(qty),
        "entry_time": (_bar_times(market, entered, places), zone),
        "entry_price": rows["entry_value"] / qty,
        "exit_time": (exit_time, zone),
        "exit_price": rows["exit_value"] / qty,
        "pnl": pnl,
        "return": pnl / np.where(stake > 0, stake, np.nan),
        "fees": rows["fees"],
        "carry": rows["carry"],
        "dividends": rows["dividends"],
        "bars": left - entered,
        "open": is_open,
        "exit_reason": (reasons, _EXIT_REASONS),
        "tag": _tags(tags, rows["order"]),
        "exit_tag": _tags(tags, rows["exit_order"]),
    }
    return pl.DataFrame(_Table(columns))
