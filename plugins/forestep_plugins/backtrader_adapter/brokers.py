"""backtrader's broker, with what it does passed on to our ledger."""

import math
from collections.abc import Callable, Iterator
from typing import Any

import backtrader as bt

import forestep as fs
from forestep_plugins.backtrader_adapter.terms import cannot_honour

_REASONS = {
    bt.Order.Limit: "limit",
    bt.Order.Stop: "stop",
    bt.Order.StopLimit: "stop_limit",
    bt.Order.Close: "on_close",
    bt.Order.StopTrail: "trailing_stop",
    bt.Order.StopTrailLimit: "trailing_stop",
}
_EXIT_REASONS = {"limit": "take_profit", "stop": "stop_loss"}


class LedgerBroker(bt.brokers.BackBroker):  # type: ignore[misc]
    """Books each execution and refusal of the orders that a backtrader strategy sends."""

    mirrors = False

    def __init__(
        self, session: fs.Session, warm_up: int, progress: Callable[[int, int], None] | None
    ) -> None:
        super().__init__()
        market = session.market
        self.session, self.progress = session, progress
        self.ledger = fs.ExternalBroker(session, decides=self.mirrors)
        self.steps_done = -warm_up
        self.places = {symbol: place for place, symbol in enumerate(market.universe.symbols)}
        self.delisted: dict[int, list[str]] = {}
        for symbol, step in market.universe.delistings.items():
            self.delisted.setdefault(step, []).append(symbol)
        self.quoted: float | None = None
        self.turned_down: list[Any] = []

    def next(self) -> None:
        if self.steps_done >= 0:
            cash = self.ledger.cash
            tickets = self.ledger.open()
            self.cash += self.ledger.cash - cash
            self.close_delisted()
            self.work(tickets)
            super().next()
            for order in self.turned_down:
                self.refuse(order)
            self.turned_down.clear()
            self.ledger.close(self.getvalue())
            if self.progress and self.steps_done % 256 == 0:
                self.progress(self.steps_done, len(self.session.market.time))
        self.steps_done += 1

    def close_delisted(self) -> None:
        """The ledger has paid for these positions, so backtrader only has to forget them."""
        market = self.session.market
        for symbol in self.delisted.get(market.first_step + self.steps_done, ()):
            if symbol in self.cerebro.datasbyname:
                position = self.getposition(self.cerebro.datasbyname[symbol])
                position.update(-position.size, position.price)

    def submit(self, order: Any, check: bool = True) -> Any:
        # Orders begin with the close of the first bar after the warm-up.
        if self.steps_done > 0:
            return super().submit(order, check)
        order.reject()
        self.notify(order)
        return order

    def notify(self, order: Any) -> None:
        if order.status in (order.Partial, order.Completed):
            bit = order.executed.exbits[-1]
            self.book(order, bit.size, bit.price, self.before_slippage(bit.price), bit.comm)
            self.ledger.count_spread(self.places[order.data._name], bit.size)
        elif order.status in (order.Margin, order.Rejected):
            self.turned_down.append(order)
        super().notify(order)

    def work(self, tickets: list[fs.Ticket]) -> None:
        """Take the orders of a forestep strategy."""
        if tickets:
            raise cannot_honour("a withdrawal that is larger than the free cash")

    def book(self, order: Any, qty: float, price: float, quoted: float, fee: float) -> None:
        reason = _REASONS.get(order.exectype, "market")
        if order.parent is not None:
            reason = _EXIT_REASONS.get(reason, reason)
        self.ledger.book(*self.identify(order), reason, qty, price, quoted, fee)

    def refuse(self, order: Any) -> None:
        filled = order.executed.size
        wanted, for_cash = filled + order.executed.remsize, order.status == order.Margin
        self.ledger.refuse(*self.identify(order), wanted, filled, for_cash=for_cash)

    def identify(self, order: Any) -> tuple[int, int]:
        """An order's symbol and number in the ledger."""
        tag = order.info.get("tag", order.info.get("name"))
        if tag is not None:
            self.session.tags[order.ref] = str(tag)
        return self.places[order.data._name], order.ref

    def before_slippage(self, price: float) -> float:
        return price if self.quoted is None else self.quoted

    def _try_exec(self, order: Any) -> None:
        self.quoted = None
        feed = order.data
        is_flat = feed.high[0] == feed.low[0] and not feed.volume[0]
        gone = self.session.market.universe.delistings.get(feed._name, math.inf)
        if self.session.market.first_step + self.steps_done >= gone:
            return
        if is_flat and not self.ledger.can_trade(self.places[feed._name]):
            return
        self.getcommissioninfo(feed).feed = feed
        super()._try_exec(order)

    def _slip_up(self, pmax: float, price: float, doslip: bool = True, lim: bool = False) -> Any:
        self.quoted = price
        return super()._slip_up(pmax, price, doslip, lim)

    def _slip_down(self, pmin: float, price: float, doslip: bool = True, lim: bool = False) -> Any:
        self.quoted = price
        return super()._slip_down(pmin, price, doslip, lim)


def _legs(ticket: fs.Ticket) -> Iterator[tuple[int, float | None, float | None]]:
    """A ticket as backtrader's orders: each one's type, `price` and `plimit`."""
    limit, stop = ticket.limit, ticket.stop
    if ticket.on_close and limit is not None:
        raise cannot_honour("on_close together with a limit")
    if ticket.ioc and (limit is not None or stop is not None):
        raise cannot_honour('tif="ioc" on a limit or stop order')
    if limit is not None and stop is not None and not ticket.bracket:
        if ticket.trails:
            raise cannot_honour("trail together with a limit")
        yield bt.Order.StopLimit, stop, limit
        return
    if stop is not None:
        yield bt.Order.Stop, stop, None
    if limit is not None:
        yield bt.Order.Limit, limit, None
    if stop is None and limit is None and not ticket.bracket:
        yield bt.Order.Close if ticket.on_close else bt.Order.Market, None, None


class MirrorBroker(LedgerBroker):
    """Keeps a backtrader order for each waiting order of a forestep strategy."""

    mirrors = True

    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        self.waiting: dict[tuple[Any, ...], Any] = {}

    def work(self, tickets: list[fs.Ticket]) -> None:
        before, self.waiting = self.waiting, {}
        for ticket in tickets:
            for kind, price, plimit in _legs(ticket):
                # The sale and the purchase that turn a target around are two tickets.
                key = (*ticket[:4], kind, 0 if ticket.order else len(self.waiting))
                order = before.pop(key, None) if ticket.order else None
                if order is None and ticket.has_bar:
                    order = self._send(ticket, kind)
                if order is not None:
                    if price is not None and price != order.created.price:
                        order.created.price, order.triggered = price, False
                    order.created.pricelimit, order.ticket = plimit, ticket
                    self.waiting[key] = order
        for order in before.values():
            if order.alive():
                order.cancel()
        # backtrader would try an order against the old bar of a symbol that has no new one.
        self.pending.clear()
        self.pending.extend(order for order in self.waiting.values() if order.ticket.has_bar)

    def _send(self, ticket: fs.Ticket, kind: int) -> Any:
        feed = self.cerebro.datasbyname[self.session.market.universe.symbols[ticket.symbol]]
        send = self.buy if ticket.side > 0 else self.sell
        order = send(None, feed, 1, exectype=kind, _checksubmit=False)
        # The strategy sent it before this bar. Its close is that of the bar, not of the session.
        order.created.dt = order.dteos = 0.0
        return order

    def _execute(self, order: Any, ago: int, price: float, dtcoc: None = None) -> None:
        # A weight, a value or a risk becomes a quantity only at the price of the fill.
        qty = self.ledger.size(order.ticket, self.before_slippage(price))
        if qty:
            order.size = order.created.size = order.executed.remsize = qty
            # Spending the last cent can round to a debt of 1e-11, which backtrader would refuse.
            dust = 1e-9 * abs(self.getcommissioninfo(order.data).getvaluesize(qty, price))
            self.cash += dust
            super()._execute(order, ago, price)
            self.cash -= dust

    def book(self, order: Any, qty: float, price: float, quoted: float, fee: float) -> None:
        self.ledger.fill(order.ticket, qty, price, quoted, fee)

    def identify(self, order: Any) -> tuple[int, int]:
        return order.ticket.symbol, order.ticket.order
