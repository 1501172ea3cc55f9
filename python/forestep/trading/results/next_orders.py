"""The orders that wait after a run's last close, as a table and in words."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from forestep._core import trading as core
from forestep.trading.execution.market import Market

EXITS = ("stop_loss", "take_profit", "trailing_stop")
SCHEMA = pl.Schema(
    {
        "symbol": pl.String,
        **dict.fromkeys(("qty", "limit", "stop"), pl.Float64),
        "type": pl.String,
        "reason": pl.String,
        "new": pl.Boolean,
        "reduce_only": pl.Boolean,
        "oco": pl.Int64,
        **dict.fromkeys(EXITS, pl.Float64),
        "tag": pl.String,
    }
)
_BRACKET, _CLOSER = core.ROLES.index("bracket"), core.ROLES.index("closer")


def _type(limit: float, stop: float, on_close: bool) -> str:
    levels = [name for name, level in (("stop", stop), ("limit", limit)) if not np.isnan(level)]
    return "_".join(levels or ["market"]) + "_on_close" * on_close


def next_orders(
    market: Market, pending: NDArray[np.void], tags: Mapping[int, str], *, rounded: bool = True
) -> pl.DataFrame:
    """`rounded` drops the fraction of a share that reinvested dividends leave in adjusted prices."""
    rows: list[dict[str, Any]] = []
    last_step = len(market.universe.time) - 1
    groups: dict[object, int] = {}
    for place, values in enumerate(pending.tolist()):
        order = dict(zip(pending.dtype.names or (), values, strict=True))
        symbol = market.universe.symbols[order["symbol"]]
        if rounded and market.traded(symbol).raw_close is not None:
            order["qty"] = whole_lots(order["qty"], market.settings.terms(symbol)["lot"])
        reason, limit, stop = core.REASONS[order["reason"]], order["limit"], order["stop"]
        legs, group = [(limit, stop, reason)], order["group"] or None
        if order["role"] == _BRACKET:
            # A stop and a target are two orders, of which one cancels the other.
            stopped = reason if reason in ("trailing_stop", "break_even") else "stop_loss"
            legs = [(np.nan, stop, stopped), (limit, np.nan, "take_profit")]
            legs = [leg for leg in legs if not np.isnan(leg[:2]).all()]
            group = ("bracket", place) if len(legs) > 1 else None
        rows += [
            {name: order[name] for name in ("qty", *EXITS)}
            | {
                "symbol": symbol,
                "limit": limit,
                "stop": stop,
                "type": _type(limit, stop, bool(order["on_close"])),
                "reason": reason,
                "new": order["sent_step"] == last_step,
                "reduce_only": bool(order["reduce_only"]) or order["role"] in (_BRACKET, _CLOSER),
                "oco": group and groups.setdefault(group, len(groups) + 1),
                "tag": tags.get(order["order"]),
            }
            for limit, stop, reason in legs
            if order["qty"]
        ]
    return pl.DataFrame(rows, SCHEMA).fill_nan(None)


def real_shares(market: Market, symbol: str) -> float:
    """How many shares, as they trade now, stand for one at the run's adjusted prices."""
    bars = market.traded(symbol)
    if bars.raw_close is None or not len(bars) or bars.close[-1] * bars.raw_close[-1] <= 0:
        return 1.0
    return float(bars.close[-1] / bars.raw_close[-1])


def whole_lots(qty: float, lot: float) -> float:
    """A signed quantity rounded towards zero."""
    return math.copysign(math.floor(abs(qty) / lot + 1e-6) * lot, qty) + 0.0 if lot else qty


def for_a_broker(market: Market, orders: pl.DataFrame) -> pl.DataFrame:
    """That table in real shares and prices, which it has already where a term counts in those."""
    if not any(market.traded(symbol).raw_close is not None for symbol in orders["symbol"]):
        return orders
    rows = orders.to_dicts()
    for row in rows:
        terms = market.settings.terms(row["symbol"])
        if not (terms["lot"] or terms["tick"] or terms["fee_per_unit"]):
            shares = real_shares(market, row["symbol"])
            row |= {name: row[name] and row[name] / shares for name in ("limit", "stop", *EXITS)}
            row["qty"] *= shares
    return pl.DataFrame(rows, SCHEMA)


def order_text(order: Mapping[str, Any]) -> str:
    """A row of that table, as in "sell 40 SPY, stop 95.2"."""
    words = [f"{'buy' if order['qty'] > 0 else 'sell'} {abs(order['qty']):,.8g} {order['symbol']}"]
    for name in ("stop", "limit", *EXITS):
        if order[name] is not None:
            words.append(f"{name.replace('_', ' ')} {order[name]:,.8g}")
    return ", ".join(words) + " at the close" * str(order["type"]).endswith("on_close")
