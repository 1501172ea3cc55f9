"""What `on_bar` and `on_fill` see and do."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, TypedDict, Unpack

import numpy as np

from forestep._core import trading as core
from forestep.errors import ForestepError, unknown
from forestep.time import When, moment
from forestep.trading.data.arrays import decoded
from forestep.trading.data.bars import Bars
from forestep.trading.data.universe import Universe, UnknownSymbol
from forestep.trading.strategy.rules import Distance, flat_by_code, target_pairs

Level = float | Distance | None


class Exits(TypedDict, total=False):
    """How a position ends by itself. The first of them to trade cancels the others."""

    stop_loss: Level
    take_profit: Level
    trailing_stop: Level
    """A distance. The stop follows the closes, and only ever tightens."""
    max_bars: int | None
    """Leave at the open after this many bars held."""
    targets: Sequence[tuple[Level, float]] | None
    """Levels that each take profit on a fraction of the entry: `[(110, 0.5), (120, 0.25)]`."""
    break_even: Level
    """Once the price has reached this level, the stop moves to the entry price."""
    flat_by: str | None
    """Leave by this time of day, such as "15:55", or with "close" at the session's close."""


class OrderOptions(Exits, total=False):
    """The keywords of `buy` and `sell`: exactly one size, and any of the rest."""

    qty: float | None
    value: float | None
    weight: float | None
    """A fraction of equity."""
    risk: float | None
    """The fraction of equity that is lost at the stop."""
    limit: Level
    stop: Level
    trail: Level
    """Makes the order a stop that follows the closes at this distance."""
    on_close: bool
    reduce_only: bool
    """Never opens or reverses a position, and is cancelled when the position closes."""
    tif: Literal["gtc", "day", "ioc"]
    until: When | None
    oco: "Order | None"
    """A waiting order of the same symbol: when one of the two fills, the other is cancelled."""
    tag: str | None


_OPTIONS = OrderOptions.__optional_keys__


_PLAIN = _OPTIONS - {"tif", "until", "oco", "targets", "flat_by"}


def _known(options: Any, allowed: frozenset[str] = Exits.__optional_keys__) -> Any:
    if not allowed.issuperset(options):
        raise ForestepError(unknown("order keyword", min(options.keys() - allowed), allowed))
    if options.get("targets") is not None:
        options["targets"] = target_pairs(options["targets"])
    if options.get("flat_by") is not None:
        options["flat_by"] = flat_by_code(options["flat_by"])
    return options


class Fill(NamedTuple):
    """One execution, as `on_fill` receives it. `qty` is signed and `order` is an `Order.id`."""

    time: np.datetime64
    symbol: str
    qty: float
    price: float
    fee: float
    reason: str
    order: int
    tag: str | None


@dataclass(slots=True)
class Order:
    """A handle on an order that was sent."""

    id: int
    _context: "Context"

    @property
    def waiting(self) -> bool:
        """Whether some of it may still fill."""
        return self._context._run.is_waiting(self._context._symbol, self.id)

    def cancel(self) -> None:
        """Withdraw what has not filled. The exits of what has filled stay."""
        self._context._run.cancel(self._context._symbol, self.id)

    def modify(
        self,
        *,
        qty: float | None = None,
        limit: Level = None,
        stop: Level = None,
        **exits: Unpack[Exits],
    ) -> bool:
        """Change a waiting order, or the exits of a filled one. False if it is too late."""
        context = self._context
        changes = {"qty": qty, "limit": limit, "stop": stop, **_known(exits)}
        return context._run.modify(context._symbol, self.id, changes)


class Context(core.AccountView):
    """The account and one symbol as the bar just closed leaves them. Orders trade from the next.

    Attributes: `index`, `time`, `open`, `high`, `low`, `close`, `volume`, `position`,
    `weight`, `entry_price`, `has_bar`, `cash` and `equity`. In a portfolio, `ctx[symbol]` is that symbol's
    context, whose `index` counts its own bars.
    """

    __slots__ = ("_by_symbol", "_run", "_symbol", "_tags", "_universe")
    _by_symbol: dict[str, "Context"]
    _run: core.Run
    _symbol: int
    _tags: dict[int, str]
    _universe: Universe

    @classmethod
    def of(
        cls, run: core.Run, universe: Universe, tags: dict[int, str], desk: Any = None
    ) -> "Context":
        """The context of a whole run. `tags` collects the tag of each order, and `desk`, where
        given, takes the orders in the run's place."""
        by_symbol: dict[str, Context] = {}

        def make(symbol: int) -> "Context":
            context = cls()
            context._run, context._universe, context._tags = desk or run, universe, tags
            context._symbol, context._by_symbol = symbol, by_symbol
            core.attach_account(context, run, symbol)
            return context

        by_symbol.update({name: make(place) for place, name in enumerate(universe.symbols)})
        return make(0 if len(universe) == 1 else -1)

    def follow(self, universe: Universe) -> None:
        """Read from now on the bars of a run that has been given more of them."""
        for context in (self, *self._by_symbol.values()):
            context._universe = universe

    def release(self) -> None:
        """Let the run's memory go now; the symbols' contexts would otherwise hold it in a cycle."""
        self._by_symbol.clear()

    def __getitem__(self, symbol: str) -> "Context":
        try:
            return self._by_symbol[symbol]
        except KeyError:
            known = self._universe.symbols
            ended = "The run has ended." if symbol in known else ""
            raise UnknownSymbol(ended or unknown("symbol", symbol, known)) from None

    @property
    def symbols(self) -> tuple[str, ...]:
        return self._universe.symbols

    @property
    def symbol(self) -> str:
        return self._universe.symbols[self._chosen()]

    @property
    def time(self) -> np.datetime64:
        """The stamp of the bar just closed, on the run's clock: that of the first symbol's source."""
        universe, index = self._universe, self.index
        stamps = universe.local_time if self._symbol < 0 else universe.local_stamps(self.symbol)
        stamp: np.datetime64 = stamps[index] if index >= 0 else np.datetime64("NaT", "us")
        return stamp

    def value(self, name: str) -> Any:
        """An extra column or outside data at the bar just closed: a number, or a category's label."""
        bars, index = self._universe[self.symbol], self.index
        if bars.categories and name in bars.categories:
            codes = bars.values(name)[max(index, 0) : index + 1]
            return decoded(codes, bars.categories[name])[0] if len(codes) else None
        return bars.values(name).item(index) if index >= 0 else np.nan

    @property
    def orders(self) -> list[Order]:
        """This symbol's waiting orders, oldest first, without the exits of its position."""
        return [Order(order, self) for order in self._run.waiting(self._chosen())]

    def history(self, count: int) -> Bars:
        """The last `count` bars, or as many as there are, up to the one just closed."""
        if count < 1:
            raise ForestepError(f"history needs 1 or more bars, not {count}.")
        end = self.index + 1
        return self._universe[self.symbol][max(end - count, 0) : end]

    def buy(self, **options: Unpack[OrderOptions]) -> Order:
        """Send an order to buy: `ctx.buy(qty=10, limit=99, stop_loss=95)`."""
        return self._send(1, options)

    def sell(self, **options: Unpack[OrderOptions]) -> Order:
        """Send an order to sell, which goes short past what is held."""
        return self._send(-1, options)

    def close_position(
        self, fraction: float = 1.0, *, on_close: bool = False, tag: str | None = None
    ) -> None:
        """Close what is held, or this fraction of it, at the next open or at the next close."""
        order = self._run.close_position(self._chosen(), on_close, fraction)
        if order and tag is not None:
            self._tags[order] = str(tag)

    def target(self, *, weight: float | None = None, qty: float | None = None) -> None:
        """Trade at the next open to hold this signed share of equity, or this signed quantity."""
        if (weight is None) == (qty is None):
            raise ForestepError(f"target takes one of weight= and qty=, at bar {self.index}.")
        self._run.set_target(self._chosen(), qty if weight is None else weight, qty is None)

    def set_exits(self, **exits: Unpack[Exits]) -> None:
        """Replace the exits of the whole position; distances count from the last close."""
        self._run.set_exits(self._chosen(), _known(exits))

    def move_exits(self, **exits: Unpack[Exits]) -> None:
        """Change only these exits, for the whole position, and keep all its others."""
        self._run.move_exits(self._chosen(), _known(exits))

    def cancel(self, order: Order | None = None) -> None:
        """Cancel one order, or all that wait: this symbol's, or the whole portfolio's."""
        if order is not None:
            order.cancel()
            return
        for symbol in range(len(self._universe)) if self._symbol < 0 else (self._symbol,):
            self._run.cancel(symbol, 0)

    def _chosen(self) -> int:
        if self._symbol < 0:
            example = self.symbols[0]
            raise ForestepError(f"There are several symbols: choose one, as in ctx[{example!r}].")
        return self._symbol

    def _send(self, side: int, options: Any) -> Order:
        if not _PLAIN.issuperset(options):
            self._translate(_known(options, _OPTIONS))
        order = self._run.submit(self._chosen(), side, options)
        if (tag := options.get("tag")) is not None:
            self._tags[order] = str(tag)
        return Order(order, self)

    def _translate(self, options: dict[str, Any]) -> None:
        """Turn the keywords that are no numbers into the engine's numbers."""
        validity = str(options.get("tif", "gtc")).lower()
        if validity not in core.VALIDITIES:
            raise ForestepError(unknown("tif", validity, core.VALIDITIES))
        options["tif"] = core.VALIDITIES.index(validity)
        if (until := options.get("until")) is not None:
            stamp = moment(until, "until", last=True)
            if self.index >= 0:  # The engine reads the symbol's own clock.
                stamp += self._universe[self.symbol].local_time[self.index] - self.time
            options["until"] = int(stamp.view(np.int64))
        if (oco := options.get("oco")) is not None:
            if not isinstance(oco, Order):
                raise ForestepError("oco takes the order that buy or sell returned.")
            options["oco"] = oco.id
