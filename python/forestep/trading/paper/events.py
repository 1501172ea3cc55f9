"""What happens in a paper run, and the base class of the plugins that pass it on."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum, auto
from typing import Any

import polars as pl

from forestep.params import Configurable
from forestep.time import stamp_text
from forestep.trading.results.next_orders import order_text
from forestep.trading.strategy.context import Fill


class EventKind(StrEnum):
    """docs/paper-trading.md gives the rule behind each."""

    STARTED = auto()
    FILL = auto()
    ORDERS = auto()
    """The orders for the next bar have changed."""
    REVISED_BAR = auto()
    READJUSTED = auto()
    LATE_SYMBOL = auto()
    LATE_BAR = auto()
    LATE_VALUE = auto()
    NEW_SYMBOL = auto()
    DELISTED = auto()
    GAP = auto()
    SILENT_FEED = auto()
    FEED_ERROR = auto()
    LOOK_AHEAD = auto()


ROUTINE = frozenset((EventKind.STARTED, EventKind.FILL, EventKind.ORDERS))


@dataclass(frozen=True)
class Event:
    """One thing that happened. It is in the journal before any notifier sees it."""

    kind: EventKind
    time: str
    """The bar that it concerns, on the data's own clock."""
    text: str
    """The event in a sentence."""
    symbol: str | None = None
    details: Mapping[str, Any] = field(default_factory=dict)
    """Its numbers: for a fill `qty`, `price`, `fee`, `reason` and `tag`."""
    number: int = 0
    """It counts from 1 in each journal."""
    run: str = ""
    """The same for all events of one journal, and different for each journal."""


def fill_event(fill: Fill) -> Event:
    verb, reason = "Bought" if fill.qty > 0 else "Sold", fill.reason.replace("_", " ")
    text = f"{verb} {abs(fill.qty):,.8g} {fill.symbol} at {fill.price:,.8g} ({reason})."
    details = {name: getattr(fill, name) for name in ("qty", "price", "fee", "reason", "tag")}
    return Event(EventKind.FILL, stamp_text(fill.time), text, fill.symbol, details)


def orders_event(orders: pl.DataFrame, time: str) -> Event:
    rows = orders.drop("new").to_dicts()
    listed = "; ".join(map(order_text, rows[:6])) + f"; and {len(rows) - 6:,} more" * (
        len(rows) > 6
    )
    text = f"For the next bar: {listed}." if rows else "No order is waiting."
    return Event(EventKind.ORDERS, time, text, details={"orders": rows})


class Notifier(Configurable):
    """Base of plugins that are told of each event of a paper run, in order.

    A failure stops no trading: the event is offered again later. If the process is killed just
    after `notify`, that event comes a second time, with the same `run` and `number`.
    """

    def notify(self, event: Event) -> None:
        """Pass one event on."""
        raise NotImplementedError
