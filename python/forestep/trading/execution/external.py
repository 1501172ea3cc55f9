"""What an engine plugin needs to have another program match a strategy's orders."""

import math
from typing import NamedTuple

import numpy as np

from forestep._core import trading as core
from forestep.errors import ForestepError, unknown
from forestep.time import stamp_text
from forestep.trading.execution.engine import Session
from forestep.trading.execution.market import Market
from forestep.trading.results.records import Records

_NO_CALLBACKS = None, None, None


class Ticket(NamedTuple):
    """A waiting order as it stands at a step's open. One that is no longer listed is cancelled."""

    symbol: int
    """Its place in the universe."""
    order: int
    bracket: bool
    """The exits of that order: `stop` and `limit` are then two orders, and one cancels the other."""
    side: int
    qty: float | None
    """Set where it trades towards a target. Such a ticket has order 0 and lasts one step."""
    limit: float | None
    stop: float | None
    trails: bool
    on_close: bool
    ioc: bool
    has_bar: bool
    """Whether its symbol has a bar in this step, and is not halted. If not, it must wait."""


def _check_market(market: Market) -> None:
    """Refuse what only a broker that matches the orders itself can do."""
    universe, settings = market.universe, market.settings
    needs = {
        "bars that differ in length or in their hours": universe.staggered,
        "finer": settings.finer is not None,
        "symbols in other currencies than the account's": market.has_exchange_rates,
        'futures chains, or unadjusted splits without signal_prices="raw"': any(
            market.traded(symbol) is not bars for symbol, bars in universe.items()
        ),
    }
    for what in filter(needs.get, needs):
        raise ForestepError(f"Only forestep's own engine can honour {what}.")


class ExternalBroker:
    """A session's account, with the matching left to the caller.

    For each time step: `open`, then `size` and `fill` for each ticket that the other program finds
    can trade, then `close`. Quantities are signed, and `quoted` is the price before slippage.
    Without `decides` the strategy is never called, and executions come through `book`.
    """

    def __init__(self, session: Session, *, decides: bool = True) -> None:
        _check_market(session.market)
        self._session = session
        self._native = core.External(session.run)
        self._callbacks = session.callbacks() if decides else _NO_CALLBACKS
        self._equity: list[float] = []

    def open(self) -> list[Ticket]:
        """Begin the next step. Returns every waiting order, in the sequence in which to try them."""
        return [Ticket(**fields) for fields in self._native.open()]

    @property
    def cash(self) -> float:
        """The account's cash. `open` changes it by deposits, interest and delistings."""
        return self._native.cash()

    def position(self, symbol: int) -> float:
        """The signed quantity held. `open` closes it once the symbol is delisted."""
        return self._native.position(symbol)

    def can_trade(self, symbol: int) -> bool:
        """Whether the symbol has a bar in this step, and is not halted."""
        return self._native.can_trade(symbol)

    def size(self, ticket: Ticket, quoted: float) -> float:
        """What a ticket trades at this price: 0 if an earlier fill cancelled it, or it is refused."""
        if ticket.qty is not None:
            return ticket.side * ticket.qty
        return ticket.side * self._native.size(ticket.symbol, ticket.order, ticket.bracket, quoted)

    def fill(self, ticket: Ticket, qty: float, price: float, quoted: float, fee: float) -> None:
        """Book the execution of a ticket."""
        self._native.fill(ticket.symbol, ticket.order, ticket.bracket, qty, price, quoted, fee)

    def book(
        self,
        symbol: int,
        order: int,
        reason: str,
        qty: float,
        price: float,
        quoted: float,
        fee: float,
    ) -> None:
        """Book the execution of an order that was sent straight to the other program."""
        if reason not in core.REASONS:
            raise ForestepError(unknown("reason", reason, core.REASONS))
        self._native.book(symbol, order, core.REASONS.index(reason), qty, price, quoted, fee)

    def count_spread(self, symbol: int, qty: float) -> None:
        """Note that the fee of a fill included half the spread, for the figure `spread_cost`."""
        self._native.count_spread(symbol, qty)

    def refuse(
        self, symbol: int, order: int, wanted: float, filled: float, *, for_cash: bool
    ) -> None:
        """Note that the other program turned an order down, or the rest of it."""
        self._native.refuse(symbol, order, wanted, filled, for_cash)

    def close(self, equity: float | None = None) -> None:
        """End the step and let the strategy decide.

        `equity` is the other program's value of the account. It goes into the result, once the
        fills booked are seen to explain it.
        """
        booked = self._native.close(*self._callbacks)
        equity = booked if equity is None else equity
        market = self._session.market
        if not math.isclose(equity, booked, rel_tol=1e-7, abs_tol=1e-7 * market.settings.cash):
            when = stamp_text(market.universe.local_time[market.first_step + len(self._equity)])
            raise ForestepError(
                f"On {when} the engine values the account at {equity:,.2f}, but its fills give "
                f"{booked:,.2f}. If the strategy sets cash, a multiplier, margin or interest on the "
                "engine's broker, take that out and give it as a setting (--cash, --multiplier)."
            )
        self._equity.append(equity)

    def finish(self) -> Records:
        """The records of the run. Over any steps that were left out, positions are only held."""
        self._callbacks = _NO_CALLBACKS
        for _ in range(len(self._session.market.time) - len(self._equity)):
            self.open()
            self.close()
        equity = np.array(self._equity)
        equity.flags.writeable = False
        return Records.of(self._session.run)._replace(equity=equity)
