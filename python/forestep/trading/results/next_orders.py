"""The orders that wait after a run's last close, as a table and in words."""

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


def next_orders(market: Market, pending: NDArray[np.void], tags: Mapping[int, str]) -> pl.DataFrame:
    rows: list[dict[str, Any]] = []
    last_step = len(market.universe.time) - 1
    groups: dict[object, int] = {}
    for place, values in enumerate(pending.tolist()):
        order = dict(zip(pending.dtype.names or (), values, strict=True))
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
                "symbol": market.universe.symbols[order["symbol"]],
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


def order_text(order: Mapping[str, Any]) -> str:
    """A row of that table, as in "sell 40 SPY, stop 95.2"."""
    words = [f"{'buy' if order['qty'] > 0 else 'sell'} {abs(order['qty']):,.8g} {order['symbol']}"]
    for name in ("stop", "limit", *EXITS):
        if order[name] is not None:
            words.append(f"{name.replace('_', ' ')} {order[name]:,.8g}")
    return ", ".join(words) + " at the close" * order["type"].endswith("on_close")
