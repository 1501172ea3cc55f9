"""The engine's records as polars frames."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from forestep._core import trading as core
from forestep.trading.execution.market import Market
from forestep.trading.results.records import Records


def _named(names: Sequence[str | None], codes: NDArray[Any]) -> pl.Series:
    """A code of -1 takes the last name."""
    return pl.Series(names, dtype=pl.String).gather(codes.astype(np.int64))


def _tags(tags: Mapping[int, str], orders: NDArray[Any]) -> pl.Series:
    if not tags:
        return pl.Series(dtype=pl.String).clear(len(orders))
    return pl.Series(orders).replace_strict(tags, default=None, return_dtype=pl.String)


def _when_and_what(market: Market, rows: NDArray[np.void]) -> dict[str, Any]:
    universe = market.universe
    return {"time": universe.time[rows["step"]], "symbol": _named(universe.symbols, rows["symbol"])}


def fills(market: Market, records: Records, tags: Mapping[int, str]) -> pl.DataFrame:
    rows = records.fills
    return pl.DataFrame(
        {
            **_when_and_what(market, rows),
            **{name: rows[name] for name in ("qty", "price", "fee")},
            "reason": _named(core.REASONS, rows["reason"]),
            "tag": _tags(tags, rows["order"]),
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
    multipliers = np.array([market.settings.terms(symbol)["multiplier"] for symbol in universe])
    stake = rows["entry_value"] * np.sign(qty) * multipliers[rows["symbol"]]
    return pl.DataFrame(
        {
            "symbol": _named(universe.symbols, rows["symbol"]),
            "side": _named(("long", "short"), qty < 0),
            "qty": np.abs(qty),
            "entry_time": universe.time[rows["entry_step"]],
            "entry_price": rows["entry_value"] / qty,
            "exit_time": np.where(
                is_open, np.datetime64("NaT", "us"), universe.time[rows["exit_step"]]
            ),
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
