"""Where the profit came from: each entry's share of its trade, and how far each trade ran."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from forestep._core import trading as core
from forestep.trading.analysis.curves import Steps
from forestep.trading.data.bars import Floats
from forestep.trading.execution.market import Market
from forestep.trading.results.records import Records


def _codes(*reasons: str) -> list[int]:
    return [core.REASONS.index(reason) for reason in reasons]


_ROLL = core.REASONS.index("roll")
_AT_THE_OPEN = _codes("market", "rebalance")
_AFTER_THE_RANGE = _codes("on_close", "session_close")


@dataclass(slots=True)
class _Lot:
    """What is left of one entry."""

    fill: int
    order: int
    qty: float
    price: float


class Attribution:
    """Ties each fill to the trade that it opens or closes. `trades` is in the order of the table."""

    def __init__(self, market: Market, records: Records) -> None:
        self._market, self._records, self.fills = market, records, records.fills
        trades = np.concatenate([records.closed_trades, records.open_trades])
        self.trades = trades[np.argsort(trades["entry_step"], kind="stable")]
        qty, after = self.fills["qty"], self.fills["position"]
        real = self.fills["reason"] != _ROLL
        adds = real & (after * qty > 0)
        self._begins = adds & ((after - qty) * after <= 0)
        self.opened = np.where(self._begins, after, np.where(adds, qty, 0))
        """The signed quantity that each fill opens."""
        self.closed = np.where(real, qty - self.opened, 0)
        by_symbol = np.argsort(self.fills["symbol"], kind="stable")
        count = np.cumsum(self._begins[by_symbol]) - 1
        numbers = np.argsort(self.trades["symbol"], kind="stable")
        self.trade_entered, self.trade_left = np.empty((2, len(qty)), np.intp)
        self.trade_entered[by_symbol] = numbers[count]
        self.trade_left[by_symbol] = numbers[count - self._begins[by_symbol]]

    @cached_property
    def first_fills(self) -> Steps:
        """The fill that begins each trade."""
        begins = np.flatnonzero(self._begins)
        return begins[np.argsort(self.trade_entered[begins])]

    def entries(self) -> tuple[Steps, Floats, NDArray[np.bool_]]:
        """The fills that open or add, the profit of each, and whether some of it is still held."""
        entries = np.flatnonzero(self.opened)
        trade = self.trade_entered[entries]
        pnl, held = np.zeros(len(self.fills)), np.zeros(len(self.fills), bool)
        pnl[entries], held[entries] = (
            self.trades["pnl"][trade],
            self.trades["exit_reason"][trade] < 0,
        )
        shared = np.bincount(trade, minlength=len(self.trades)) > 1
        # A reversal belongs to two trades.
        fills = np.append(
            np.arange(len(self.fills)), np.flatnonzero(self._begins & (self.closed != 0))
        )
        owner = np.append(self.trade_entered, self.trade_left[fills[len(self.fills) :]])
        order = np.lexsort((fills, owner))
        fills, edges = fills[order], owner[order].searchsorted(np.arange(len(self.trades) + 1))
        for number in np.flatnonzero(shared).tolist():
            shares, lots = self._share_out(number, fills[edges[number] : edges[number + 1]])
            pnl[list(shares)], held[list(shares)] = list(shares.values()), False
            held[[lot.fill for lot in lots]] = True
        return entries, pnl[entries], held[entries]

    def _share_out(self, number: int, fills: Steps) -> tuple[dict[int, float], list[_Lot]]:
        """Split one trade's profit. An exit closes the entry that it was sent with, then the oldest."""
        trade, lots = self.trades[number], list[_Lot]()
        pnl: dict[int, float] = {}
        exposure: dict[int, float] = {}
        held, point_value = 0.0, 1.0

        def follow_split(now_held: float) -> None:
            if held and abs(now_held / held - 1) > 1e-9:
                for lot in lots:
                    lot.qty, lot.price = lot.qty * now_held / held, lot.price * held / now_held

        def realise(lot: _Lot, qty: float, price: float, step: int) -> None:
            pnl[lot.fill] += qty * (price - lot.price) * point_value
            exposure[lot.fill] += abs(qty * lot.price) * (
                step - self.fills["step"][lot.fill] + 1e-6
            )

        names = ["step", "qty", "price", "fee", "order", "reason", "value", "position"]
        for fill, row in zip(fills.tolist(), self.fills[names][fills].tolist(), strict=True):
            step, qty, price, fee, order, reason, value, position = row
            point_value = value / (qty * price) if price else point_value
            if reason == _ROLL:
                for lot in lots:
                    pnl[lot.fill] += lot.qty * (price - lot.price) * point_value * (not position)
                    lot.price = price
                continue
            follow_split(position - qty)
            held = position
            if self.opened[fill] and self.trade_entered[fill] == number:
                lots.append(_Lot(fill, order, float(self.opened[fill]), price))
                pnl[fill], exposure[fill] = -fee * self.opened[fill] / qty, 0.0
                continue
            left = -float(self.closed[fill])
            for lot in sorted(lots, key=lambda lot, own=order: lot.order != own):  # type: ignore[misc]
                part = min(lot.qty, left, key=abs)
                realise(lot, part, price, step)
                pnl[lot.fill] -= fee * abs(part / qty)
                lot.qty, left = lot.qty - part, left - part
                if not left:
                    break
            lots[:] = [lot for lot in lots if abs(lot.qty) > 1e-9 * abs(qty)]
        if trade["exit_reason"] < 0:
            symbol = self._market.universe.symbols[trade["symbol"]]
            follow_split(float(self._market.position(self._records, symbol)[-1]))
            for lot in lots:
                realise(lot, lot.qty, self._market.traded(symbol).close[-1], trade["exit_step"])
        # Dividends, borrow fees and funding go by how much each entry held, and for how long.
        rest, whole = trade["pnl"] - sum(pnl.values()), sum(exposure.values())
        share = {fill: one / whole if whole else 1 / len(pnl) for fill, one in exposure.items()}
        return {fill: own + rest * share[fill] for fill, own in pnl.items()}, lots

    def excursions(self) -> tuple[Floats, Floats]:
        """Each trade's best and worst price move from its first fill, as fractions of that price.

        Only prices that the position surely saw count: of a bar that it entered or left midway,
        the high and the low may have come before or after.
        """
        best, worst = np.full((2, len(self.trades)), np.nan)
        last_fills = np.zeros(len(self.trades), np.intp)
        closing = np.flatnonzero(self.closed)
        np.maximum.at(last_fills, self.trade_left[closing], closing)
        by_symbol = np.argsort(self.trades["symbol"], kind="stable")
        for own in np.split(
            by_symbol, np.flatnonzero(np.diff(self.trades["symbol"][by_symbol])) + 1
        ):
            if len(own):
                best[own], worst[own] = self._excursions_of(own, last_fills[own])
        return best, worst

    def _excursions_of(self, numbers: Steps, last_fills: Steps) -> tuple[Floats, Floats]:
        trades, universe = self.trades[numbers], self._market.universe
        symbol = universe.symbols[trades["symbol"][0]]
        bars, steps = universe[symbol], universe.steps_of(symbol)
        entry, last = self.fills[self.first_fills[numbers]], self.fills[last_fills]
        first_bar, last_bar = (
            steps.searchsorted(trades[name], "right") - 1 for name in ("entry_step", "exit_step")
        )
        is_open = trades["exit_reason"] < 0
        whole_last = is_open | np.isin(trades["exit_reason"], _AFTER_THE_RANGE)
        # A delisted symbol is settled a step after its last bar.
        whole_last |= steps[last_bar] < trades["exit_step"]
        base = as_seen(self._market, symbol, entry["price"], first_bar)
        leaving = np.where(
            is_open, bars.close[last_bar], as_seen(self._market, symbol, last["price"], last_bar)
        )
        spans = last_bar > first_bar
        seen = [
            base,
            leaving,
            np.where(spans, bars.close[first_bar], base),
            np.where(spans, bars.open[last_bar], base),
        ]
        start, stop = first_bar + ~np.isin(entry["reason"], _AT_THE_OPEN), last_bar + whole_last
        for extreme, prices in zip((np.minimum, np.maximum), bars.traded_range(), strict=True):
            edges = np.column_stack([start, np.maximum(start, stop)]).ravel()
            inside = extreme.reduceat(np.append(prices, np.nan), edges)[::2]
            seen.append(np.where(start < stop, inside, base))
        moves = (np.array(seen) - base) * np.sign(trades["qty"]) / np.where(base > 0, base, np.nan)
        return moves.max(axis=0) + 0.0, moves.min(axis=0) + 0.0


def as_seen(market: Market, symbol: str, prices: Floats, bars: Steps) -> Floats:
    """Prices as traded in these bars, on the scale that the signals see: no split, no roll."""
    seen, traded = market.universe[symbol].close, market.traded(symbol).close
    if seen is traded:
        return prices
    if not market.universe[symbol].split_in_prices:
        return np.asarray(prices + (seen[bars] - traded[bars]))
    ratio = np.divide(seen[bars], traded[bars], out=np.ones(len(bars)), where=traded[bars] != 0)
    return np.asarray(prices * ratio)
