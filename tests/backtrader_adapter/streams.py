"""Random order streams: made up inside plain backtrader, then played back to forestep.

The maker looks at the next bar, only to stay within the conditions under which backtrader is
sound: it withdraws orders that would compete, and exits that an entry bar would touch.
"""

import random
from collections import defaultdict

import backtrader as bt
import numpy as np

import forestep as fs
from tests.backtrader_adapter.oracle import plain_backtrader

BARS, TICK, CASH = 24, 0.25, 1_000_000
KINDS = ("market", "limit", "stop", "stop_limit", "trail", "on_close", "oco", "bracket")


def gappy_bars(seed, symbol):
    """Prices on a coarse grid, so that bars often open past a level or just touch it."""
    draw = np.random.default_rng([seed, ord(symbol)]).integers
    open, close = (100 + TICK * np.cumsum(draw(-6, 7, 2 * BARS))).reshape(-1, 2).T
    return fs.Bars(
        time=np.busday_offset("2024-01-01", np.arange(BARS)),
        open=open,
        high=np.maximum(open, close) + TICK * draw(0, 5, BARS),
        low=np.minimum(open, close) - TICK * draw(0, 5, BARS),
        close=close,
        symbol=symbol,
    )


def touched(data, side, limit=None, stop=None):
    """Whether the next bar reaches a market, limit or stop order."""
    level, on_rise = (limit, side < 0) if stop is None else (stop, side > 0)
    return level is None or (data.high[1] >= level if on_rise else data.low[1] <= level)


class Maker(bt.Strategy):
    params = (("seed", 0),)

    def start(self):
        self.random = random.Random(self.p.seed)
        self.script = defaultdict(list)
        self.groups = defaultdict(list)

    def note(self, data, *action):
        self.script[len(self) - 1].append((data._name, *action))

    def next(self):
        for data in self.datas if len(self) < BARS else ():
            groups = self.groups[data._name]
            for group in groups:
                self.tend(data, *group)
            groups[:] = [group for group in groups if any(order.alive() for order in group[1])]
            if not any(group[0] == "bracket" for group in groups) and self.random.random() < 0.4:
                self.send(data, self.random.choice(KINDS), groups)

    def go_flat(self, data):
        # backtrader would sell twice for two such calls.
        if (data._name, "close") not in self.script[len(self) - 1]:
            self.close(data)
            self.note(data, "close")

    def withdraw(self, data, orders):
        for order in orders:
            self.cancel(order)
            self.note(data, "cancel", order.ref)

    def tend(self, data, kind, orders, side, entry, exits):
        if not any(order.alive() for order in orders):
            return
        whim = self.random.random() < 0.08
        if kind == "bracket" and not orders[0].alive():
            if whim or all(touched(data, -side, **level) for level in exits):
                self.cancel(orders[1])
                self.go_flat(data)
        elif whim or self.unsound(data, kind, side, entry, exits):
            self.withdraw(data, orders[:1] if kind == "bracket" else orders)

    def unsound(self, data, kind, side, entry, exits):
        """Whether the next bar touches both of a pair, or an entry and one of its exits."""
        rival = side if kind == "oco" else -side
        return (
            bool(exits)
            and touched(data, side, **entry)
            and any(touched(data, rival, **x) for x in exits)
        )

    def send(self, data, kind, groups):
        draw, close = self.random.randint, data.close[0]
        side, qty = self.random.choice((1, -1)), self.random.choice((draw(1, 50), draw(1, 99) / 8))
        better, worse = close - side * TICK * draw(-2, 12), close + side * TICK * draw(-2, 12)
        choices = {"market": {}, "limit": {"limit": better}, "stop": {"stop": worse}}
        entry, exits = choices.get(kind, choices["limit"]), ()
        if kind == "oco":
            exits = (choices["stop"],)
        if kind == "bracket":
            entry = self.random.choice(list(choices.values()))
            price = next(iter(entry.values()), close)
            stop, target = price - side * TICK * draw(6, 20), price + side * TICK * draw(6, 20)
            exits = ({"stop": stop}, {"limit": target})
            for group in groups:
                self.withdraw(data, group[1])
            if self.getposition(data):
                self.go_flat(data)
                return
        if self.unsound(data, kind, side, entry, exits):
            return

        def order(ours, exectype, **theirs):
            sent = (self.buy if side > 0 else self.sell)(data, qty, exectype=exectype, **theirs)
            self.note(data, "send", sent.ref, side, {"qty": qty, **ours})
            return sent

        types = {None: bt.Order.Market, "limit": bt.Order.Limit, "stop": bt.Order.Stop}
        name, price = next(iter(entry.items()), (None, None))
        if kind == "bracket":
            orders = (self.buy_bracket if side > 0 else self.sell_bracket)(
                data, qty, price, exectype=types[name], stopprice=stop, limitprice=target
            )
            ours = {"qty": qty, "stop_loss": stop, "take_profit": target, **entry}
            self.note(data, "send", orders[0].ref, side, ours)
        elif kind == "stop_limit":
            limit = worse + side * TICK * draw(0, 4)
            ours = {"stop": worse, "limit": limit}
            orders = [order(ours, bt.Order.StopLimit, price=worse, plimit=limit)]
        elif kind == "trail":
            amount = TICK * draw(2, 16)
            ours, theirs = self.random.choice(
                [
                    (amount, {"trailamount": amount}),
                    (fs.percent(amount), {"trailpercent": amount / 100}),
                ]
            )
            orders = [order({"trail": ours}, bt.Order.StopTrail, **theirs)]
        elif kind == "on_close":
            orders = [order({"on_close": True}, bt.Order.Close)]
        else:
            orders = [order(entry, types[name], price=price)]
        if kind == "oco":
            ours = {"stop": worse, "oco": orders[0].ref}
            orders.append(order(ours, bt.Order.Stop, price=worse, oco=orders[0]))
        groups.append((kind, orders, side, entry, exits))


class Player(fs.Strategy):
    script: object = None

    def setup(self, bars):
        self.sent = {}

    def on_bar(self, ctx):
        for symbol, verb, *details in self.script.get(ctx.index, ()):
            if verb == "close":
                ctx[symbol].close_position()
            elif verb == "cancel":
                self.sent[details[0]].cancel()
            else:
                number, side, options = details
                send = ctx[symbol].buy if side > 0 else ctx[symbol].sell
                self.sent[number] = send(**options | {"oco": self.sent.get(options.get("oco"))})


def stream(seed):
    """backtrader's outcome, and a function that gives the result of one of our engines."""
    bars = {symbol: gappy_bars(seed, symbol) for symbol in ("AB" if seed % 5 == 0 else "A")}
    account = {"cash": CASH, "commission": (0, 0.001, 0.0025)[seed % 3]}
    theirs = plain_backtrader(Maker, bars, seed=seed, **account)
    player = Player(script=dict(theirs.strategy.script))
    return theirs, lambda engine: fs.backtest(player, bars, engine=engine, **account)
