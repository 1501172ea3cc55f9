"""`orders_for`: the orders that take a real account to what a strategy holds."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import polars as pl

from forestep.errors import ForestepError, require_within, unknown
from forestep.notes import printable
from forestep.tables import NoRowsError, Source, read_table
from forestep.time import stamp_text
from forestep.trading.feeds.timetable import bars_overdue, closed_count, utc_now
from forestep.trading.results import next_orders, summary
from forestep.trading.results.next_orders import for_a_broker, real_shares, whole_lots
from forestep.trading.results.result import Result

Sizes = Literal["auto", "scaled", "same"]
_WORDS = {
    "symbol": ("symbol", "ticker", "instrument", "security", "asset", "code"),
    "qty": ("qty", "quantity", "shares", "position", "units", "contracts", "size"),
    "side": ("side", "direction", "long/short"),
}
_SIDES = {"long": 1, "buy": 1, "short": -1, "sell": -1}
_DRIFT = pl.Schema(
    {"symbol": pl.String} | dict.fromkeys(("strategy", "held", "difference"), pl.Float64)
)


@dataclass(frozen=True, repr=False)
class AccountOrders:
    """What to send now, and what a reader must know before sending it."""

    orders: pl.DataFrame
    """The columns of `result.next_orders`, in real shares and prices if the bars are adjusted."""
    drift: pl.DataFrame
    """`symbol, strategy, held, difference`, wherever the account holds other than it should."""
    scale: float
    """The account's quantities over the backtest's."""
    time: np.datetime64
    """The last bar, on the data's own clock."""
    stale: bool
    """Whether a later bar should have closed by now."""
    notes: list[str]

    def __repr__(self) -> str:
        lines = [f"After the bar of {stamp_text(self.time)}:", ""]
        lines += (
            summary.aligned(order_rows(self.orders), left=3)
            if len(self.orders)
            else ["Nothing to send."]
        )
        if len(self.drift):
            rows = [[name, *(f"{qty:z,.8g}" for qty in rest)] for name, *rest in self.drift.rows()]
            header = ["Symbol", "Should hold", "Holds", "Difference"]
            lines += ["", "The account has drifted from the strategy:", ""]
            lines += summary.aligned([header, *rows])
        return printable("\n".join([*lines, "", *self.notes]).rstrip())


def next_order_rows(result: Result) -> list[list[str]]:
    """`order_rows` of a result's own next orders."""
    return order_rows(for_a_broker(result.market, result.next_orders))


def order_rows(orders: pl.DataFrame) -> list[list[str]]:
    """A header and a row of text for each order, without the columns that are empty."""
    shown = orders.select(
        Symbol="symbol",
        Order=pl.when(pl.col("qty") > 0).then(pl.lit("buy ")).otherwise(pl.lit("sell "))
        + pl.col("type").str.replace_all("_", " "),
        Why=pl.when(pl.col("reason").is_in(["market", "limit", "stop", "stop_limit", "on_close"]))
        .then(pl.lit("signal"))
        .otherwise(pl.col("reason").str.replace_all("_", " "))
        + pl.when("new").then(pl.lit("")).otherwise(pl.lit(", waiting")),
        Quantity=pl.col("qty").abs(),
        **{
            name.replace("_", " ").capitalize(): name
            for name in ("limit", "stop", *next_orders.EXITS)
        },
        OCO="oco",
        Tag="tag",
    )
    shown = shown.select(one.name for one in shown if one.null_count() < len(one))

    def text(cell: Any) -> str:
        return "" if cell is None else f"{cell:,.7g}" if isinstance(cell, float) else str(cell)

    return [shown.columns, *([*map(text, row)] for row in shown.rows())]


def read_positions(source: Source | Mapping[str, float]) -> dict[str, float]:
    """Signed quantities by symbol, from a table with `symbol` and `qty`. Rows of one symbol add up."""
    rows = source.items() if isinstance(source, Mapping) else _position_rows(source)
    held: dict[str, float] = {}
    for symbol, qty in rows:
        if not isinstance(qty, int | float | np.number) or not math.isfinite(qty):
            raise ForestepError(f"The quantity held of {symbol} must be a number, not {qty!r}.")
        held[symbol] = held.get(symbol, 0.0) + float(qty)
    return held


def _position_rows(source: Source) -> list[tuple[str, float]]:
    try:
        table = read_table(source, _WORDS)
    except NoRowsError:
        return []  # Nothing is held.
    table.require("symbol", "qty")
    quantities = table.numbers("qty", required=True).tolist()
    for row, side in enumerate(table.text("side", required=True) if "side" in table else ()):
        if (sign := _SIDES.get(side.lower())) is None or (sign > 0 > quantities[row]):
            raise table.error(row, f"the side {side!r} does not fit. Write long or short")
        quantities[row] = sign * abs(quantities[row])
    return list(zip(table.text("symbol", required=True), quantities, strict=True))


def _by_own_names(held: Mapping[str, float], symbols: tuple[str, ...]) -> dict[str, float]:
    """A name that is nearly one of the strategy's is refused, lest the position be bought twice."""
    folded = {symbol.casefold(): symbol for symbol in symbols}
    named: dict[str, float] = {}
    for name, qty in held.items():
        symbol = name if name in symbols else folded.get(name.casefold(), name)
        free = [one for one in symbols if one not in held]
        if symbol not in symbols and (near := _resembled(name, free)):
            raise ForestepError(
                f"{name} is held, and the bars have {near}. If they are the same, write {near} "
                "among the positions; if not, add it with a qty of 0."
            )
        named[symbol] = named.get(symbol, 0.0) + qty
    if len(symbols) == 1 and any(named.values()) and symbols[0] not in named:
        raise ForestepError(
            f"The bars are named {symbols[0]}, and no position is. Use that name for what you hold "
            f"of it, or add it with a qty of 0."
        )
    return named


def _resembled(name: str, symbols: list[str]) -> str | None:
    def words(text: str) -> list[str]:
        return "".join(letter if letter.isalnum() else " " for letter in text.upper()).split()

    own = words(name)
    for symbol in symbols:
        other = words(symbol)
        if (
            "".join(own) == "".join(other)
            or own in (other[:1], other[-1:])
            or other in (own[:1], own[-1:])
        ):
            return symbol
    return None


def _age_notes(result: Result) -> tuple[bool, list[str]]:
    universe, now = result.market.universe, utc_now()
    newest = max((bars for bars in universe.values() if len(bars)), key=lambda bars: bars.end[-1])
    stamp = stamp_text(newest.local_time[-1])
    if missing := bars_overdue(newest, now):
        return True, [
            f"The bars are stale: they end with {stamp}, and {missing:,} more should have closed "
            "since, unless the market was shut. Bring them up to date before you trade."
        ]
    if closed_count(newest, now) < len(newest):
        return False, [
            f"The bar of {stamp} may still be forming. These orders hold only if it has closed."
        ]
    return False, []


def _rounding_notes(result: Result, orders: pl.DataFrame) -> list[str]:
    settings, notes = result.market.settings, []
    if not settings.instruments:
        if not settings.lot and (orders["qty"] % 1 != 0).any():
            notes.append(
                "Quantities have fractions, as in the backtest. For whole shares, give --lot 1."
            )
        prices = pl.concat([orders[name] for name in ("limit", "stop", *next_orders.EXITS)])
        if not settings.tick and ((prices - prices.round(5)).abs() > 1e-9).any():
            notes.append(
                "Prices are not rounded, as in the backtest. Give the market's tick size, as --tick 0.01 for whole cents."
            )
    return notes


def _scale(
    result: Result, held: Mapping[str, float], cash: float | None, sizes: Sizes
) -> tuple[float, str]:
    if sizes == "same" or (sizes == "auto" and not result.records.totals.sized_by_equity):
        return 1.0, "Quantities are the strategy's own. --sizes scaled fits them to your equity."
    if cash is None:
        if sizes == "scaled":
            raise ForestepError("Scaling to the account needs its cash: give cash (--cash).")
        return 1.0, "Quantities are the backtest's own. Give --cash to fit them to your equity."
    market, own = result.market, float(result.equity[-1])
    equity = cash + sum(
        qty * market.worth_of_one(name) / real_shares(market, name)
        for name, qty in held.items()
        if qty and name in market.universe
    )
    if equity <= 0 or own <= 0:
        whose = "Your account" if equity <= 0 else "The backtest"
        raise ForestepError(f"{whose} has no equity left, so there is nothing to scale by.")
    return (
        equity / own,
        f"Quantities are scaled from the backtest's equity of {own:,.2f} to yours of {equity:,.2f}.",
    )


def orders_for(
    result: Result,
    positions: Source | Mapping[str, float] | None = None,
    cash: float | None = None,
    *,
    sizes: Sizes = "auto",
    min_trade: float = 0.0,
) -> AccountOrders:
    """The orders that take a real account to what the strategy will hold after its next orders.

    `positions` maps symbols to signed quantities, or is a file or frame with `symbol` and `qty`;
    `cash` is the cash beside them. With neither, the account is the backtest's own. `sizes` says
    whether quantities are "scaled" by the account's equity over the backtest's, or stay the "same";
    by default they are scaled if the strategy sizes by `weight` or `risk`. Drift that is worth less
    than `min_trade` is left alone.
    """
    if sizes not in ("auto", "scaled", "same"):
        raise ForestepError(unknown("sizes", sizes, ("auto", "scaled", "same")))
    if cash is not None and not math.isfinite(cash):
        raise ForestepError(f"cash must be a finite number, not {cash}.")
    require_within(0, math.inf, min_trade=min_trade)
    market, (stale, notes) = result.market, _age_notes(result)
    is_real = positions is not None or cash is not None
    orders = next_orders.next_orders(
        market, result.records.pending, result.tags, rounded=not is_real
    )
    orders, drift, scale = for_a_broker(market, orders), [], 1.0
    if is_real:
        held = _by_own_names(
            read_positions({} if positions is None else positions), market.universe.symbols
        )
        scale, how = _scale(result, held, cash, sizes)
        by_symbol = orders.rows_by_key("symbol", named=True, include_key=True)
        rows: list[dict[str, Any]] = []
        for symbol in market.universe:
            own, real = result.positions.get(symbol, 0.0), held.get(symbol, 0.0)
            if own or real or symbol in by_symbol:
                book = _Book(result, symbol, own, real, scale, min_trade)
                rows += book.orders(by_symbol.get(symbol, []))
                drift += [(symbol, book.should_hold, real, real - book.should_hold)] * book.drifted
        others = [name for name, qty in held.items() if qty and name not in market.universe]
        drift += [(name, 0.0, held[name], held[name]) for name in others]
        notes.append(how)
        if others:
            notes.append(
                f"There are no bars of {', '.join(others)}: not traded, and not counted in your equity."
            )
        # Sales come first, as they pay for the purchases.
        orders = pl.DataFrame(rows, next_orders.SCHEMA).sort(
            pl.col("type") != "market", pl.col("qty") > 0, maintain_order=True
        )
    notes += _rounding_notes(result, orders)
    last = market.universe.local_time[-1]
    return AccountOrders(
        orders, pl.DataFrame(drift, _DRIFT, orient="row"), scale, last, stale, notes
    )


class _Book:
    """One symbol in the backtest and in the real account."""

    def __init__(
        self, result: Result, symbol: str, own: float, real: float, scale: float, min_trade: float
    ) -> None:
        market = result.market
        terms, shares = market.settings.terms(symbol), real_shares(market, symbol)
        own *= shares
        self._symbol, self._own, self._real, self._scale = symbol, own, real, scale
        self._lot: float = terms["lot"]
        self.should_hold = whole_lots(own * scale, self._lot)
        gap = abs(real - own * scale)
        worth = market.worth_of_one(symbol) or terms["multiplier"] * market.traded(symbol).close[-1]
        # Less than a lot is rounding, unless the strategy holds none at all.
        rounding = max(self._lot * (1 - 1e-6) * bool(own), 1e-6 * abs(real))
        self.drifted = bool(gap > rounding and gap * abs(worth) / shares >= min_trade)

    def orders(self, own_orders: list[dict[str, Any]]) -> list[dict[str, Any]]:
        """One market order that does all that is due at the open, then those that wait."""
        at_open = [order for order in own_orders if order["type"] == "market"]
        wanted = self._own + sum(order["qty"] for order in at_open)
        wanted *= abs(wanted) > 1e-9 * abs(self._own)
        qty, rows = 0.0, []
        if at_open or self.drifted:
            target = whole_lots(wanted * self._scale, self._lot)
            qty = whole_lots(target - self._real, self._lot) if target else -self._real
        after = self._real + qty
        if abs(qty) > 1e-9 * abs(self._real):
            same_way = [order for order in at_open if order["qty"] * qty > 0]
            row = same_way[-1] if same_way else {"type": "market", "reason": "drift", "new": True}
            reduces = abs(after) < abs(self._real) and after * self._real >= 0
            rows.append(row | {"symbol": self._symbol, "qty": qty, "reduce_only": reduces})
        for order in own_orders:
            if order["type"] == "market":
                continue
            qty = whole_lots(order["qty"] * self._scale, self._lot)
            if order["reduce_only"]:
                # An exit covers the same share of what will really be held.
                share = min(abs(order["qty"] / wanted), 1) if wanted * order["qty"] < 0 else 0
                qty = -after if share > 1 - 1e-9 else whole_lots(-after * share, self._lot)
            rows += [order | {"qty": qty}] * bool(qty)
        return rows
