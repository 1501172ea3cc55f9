"""Managing a position: partial exits, moving exits, break-even stops and being flat by a time."""

import numpy as np
import pytest

import forestep as fs
from forestep.trading.execution.external import ExternalBroker
from tests.trading.scripted import FLAT, bars_of, play, rows, stamps

UP_AND_BACK = (FLAT, FLAT, (100, 106, 100, 105), (105, 111, 104, 110), (110, 110, 90, 90))


def ruled(side, **rules):
    """Enters on the first bar, with levels and level arrays as the long would have them."""

    class Ruled(fs.Strategy):
        def rules(self, bars):
            first = np.arange(len(bars)) == 0
            cut = {n: v[: len(bars)] if isinstance(v, np.ndarray) else v for n, v in rules.items()}
            return fs.Rules(
                **{"enter" if side.sign > 0 else "enter_short": first}, **side.levels(cut)
            )

    return Ruled()


def test_a_leftover_reduce_only_target_opens_nothing(side):
    def enter(ctx):
        side.buy(ctx, qty=10, stop_loss=95)
        side.sell(ctx, qty=5, limit=110, reduce_only=True)

    bars = side.bars(FLAT, FLAT, 94, 100, 112)
    result = play({0: enter, 2: side.buying(qty=3)}, bars)
    assert side.fills(result) == [(10, 100, "market"), (-10, 94, "stop_loss"), (3, 100, "market")]


def test_reduce_only_never_reverses(side):
    script = {
        0: side.buying(qty=3),
        1: side.selling(qty=9, reduce_only=True),
        2: side.selling(qty=9, reduce_only=True),
    }
    result = play(script, side.bars(*[100] * 4))
    assert side.fills(result) == [(3, 100, "market"), (-3, 100, "market")]
    assert result.refusals["reason"].to_list() == ["nothing to reduce"]


def test_a_fraction_is_closed_in_whole_lots(side):
    bars = side.bars(*[100] * 4)
    by_bar = play({0: side.buying(qty=5), 1: lambda ctx: ctx.close_position(0.5)}, bars, lot=1)
    by_rules = fs.backtest(ruled(side, qty=5, reduce=np.arange(4) == 1), bars, lot=1)
    assert side.fills(by_bar) == side.fills(by_rules) == [(5, 100, "market"), (-2, 100, "exit")]
    assert by_bar.refusals.is_empty()


@pytest.mark.parametrize(
    ("fractions", "exits"),
    [
        ((0.5, 0.25), [(-3, 105, "take_profit"), (-2, 110, "take_profit"), (-2, 95, "stop_loss")]),
        ((0.5, 0.5), [(-3, 105, "take_profit"), (-4, 110, "take_profit")]),
    ],
)
def test_several_targets_share_one_stop(side, fractions, exits):
    targets = list(zip([side.price(105), fs.percent(10)], fractions, strict=True))
    order, bars = {"qty": 7, "stop_loss": 95, "targets": targets}, side.bars(*UP_AND_BACK)
    for result in (
        play({0: side.buying(**order)}, bars, lot=1),
        fs.backtest(ruled(side, **order), bars, lot=1),
    ):
        assert side.fills(result)[1:] == exits


def test_a_stop_ends_the_targets_of_its_own_entry(side):
    def enter(ctx):
        side.buy(ctx, qty=4, stop_loss=95, targets=[(side.price(105), 0.5)])
        side.buy(ctx, qty=10)

    assert side.fills(play({0: enter}, side.bars(FLAT, FLAT, 94, 106)))[2:] == [
        (-4, 94, "stop_loss")
    ]


def test_moving_the_stop_keeps_every_target(side):
    def enter(ctx):
        for target in (105, 110, 120):
            side.buy(ctx, qty=1, stop_loss=80, take_profit=target)

    script = {0: enter, 2: lambda ctx: ctx.move_exits(stop_loss=side.price(101))}
    assert side.fills(play(script, side.bars(*UP_AND_BACK)))[3:] == [
        (-1, 105, "take_profit"),
        (-1, 110, "take_profit"),
        (-1, 101, "stop_loss"),
    ]


def test_rules_move_a_stop_and_a_target(side):
    bars, blank = side.bars(*UP_AND_BACK), np.nan
    stop = side.price(np.array([blank, blank, 101, blank, blank]))
    assert side.fills(fs.backtest(ruled(side, qty=1, move_stop=stop), bars))[1] == (
        -1,
        101,
        "stop_loss",
    )
    target = side.price(np.array([blank, blank, 108, blank, blank]))
    strategy = ruled(side, qty=1, take_profit=120, move_target=target)
    assert side.fills(fs.backtest(strategy, bars))[1] == (-1, 108, "take_profit")


@pytest.mark.parametrize(
    ("gain", "exit"), [(11, (-1, 100, "break_even")), (12, (-1, 95, "stop_loss"))]
)
def test_the_stop_moves_to_break_even(side, gain, exit):
    order, bars = (
        {"qty": 1, "stop_loss": 95, "break_even": fs.points(gain)},
        side.bars(*UP_AND_BACK),
    )
    for result in (play({0: side.buying(**order)}, bars), fs.backtest(ruled(side, **order), bars)):
        assert side.fills(result)[1:] == [exit]


def two_sessions():
    time = np.concatenate([stamps(f"2024-01-0{day}T09:30", 13, 30) for day in (2, 3)])
    return bars_of(*[(100, 101, 100, 101)] * 26, time=time)


@pytest.mark.parametrize(
    ("flat_by", "last_bar"),
    [("close", "15:30"), ("15:00", "14:30"), ("15:55", "15:00"), ("17:00", "15:30")],
)
def test_a_position_is_flat_by_its_time_and_stays_so(side, flat_by, last_bar):
    class Always(fs.Strategy):
        def rules(self, bars):
            return fs.Rules(enter=side.sign > 0, enter_short=side.sign < 0, qty=1, flat_by=flat_by)

    result = fs.backtest(Always(), two_sessions().with_session("09:30-16:00"))
    assert rows(result.fills, "time", "price", "reason") == [
        (f"01-0{day} {time}", price, reason)
        for day in (2, 3)
        for time, price, reason in (("10:00", 100, "market"), (last_bar, 101, "session_close"))
    ]


def test_flat_by_the_close_needs_a_session_unless_bars_are_daily(side):
    script = {0: side.buying(qty=1, flat_by="close")}
    with pytest.raises(fs.ForestepError, match="needs the session"):
        play(script, two_sessions())
    assert side.fills(play(script, side.bars(FLAT, (100, 103, 100, 102), FLAT)))[1:] == [
        (-1, 102, "session_close")
    ]


@pytest.mark.parametrize(
    ("order", "message"),
    [
        ({"targets": [110, 120]}, "with their fractions"),
        ({"targets": [(110, 0.7), (120, 0.7)]}, "sum to 1 at most"),
        ({"flat_by": "soon"}, "time of day"),
        ({"reduce_only": True, "stop_loss": 90}, "takes no exits"),
    ],
)
def test_bad_exits_are_refused(order, message):
    with pytest.raises(fs.ForestepError, match=message):
        play({0: lambda ctx: ctx.buy(qty=1, **order)}, bars_of(100, 100))


def test_what_waits_after_the_last_bar_is_sized_at_its_close():
    def decide(ctx):
        ctx["A"].target(weight=0.5)
        ctx["B"].buy(value=1_000, limit=40, stop_loss=fs.percent(10))

    pending = play({1: decide}, {"A": bars_of(30, 30), "B": bars_of(50, 50)}, lot=1).records.pending
    assert pending[["symbol", "qty"]].tolist() == [(1, 25), (0, 1_666)]
    assert (pending["limit"][0], pending["stop_loss"][0]) == (40, 36)


class Crowded(fs.Strategy):
    """Keeps hundreds of orders waiting, and notes what it is told of them."""

    seed: int = 0

    def setup(self, bars):
        self.random, self.sent, self.told = np.random.default_rng(self.seed), [], []

    def on_bar(self, ctx):
        random = self.random
        send, roll = ctx.buy if random.random() < 0.6 else ctx.sell, random.random()
        level = {str(random.choice(["limit", "stop"])): fs.percent(random.exponential(6))}
        exits = {"stop_loss": fs.percent(8), "take_profit": fs.percent(9), "max_bars": 60}
        partner = (
            next((order for order in self.sent[-30:] if order.waiting), None)
            if roll < 0.2
            else None
        )
        until = ctx.time + np.timedelta64(40, "D") if roll > 0.8 else None
        self.sent.append(send(qty=1, oco=partner, until=until, **level, **exits))
        chosen = self.sent[random.integers(len(self.sent))]
        if roll < 0.05:
            chosen.cancel()
        elif roll < 0.1:
            self.told.append(chosen.modify(stop_loss=fs.percent(3)))
        elif roll < 0.11:
            ctx.close_position()
        elif roll < 0.115:
            ctx.cancel()
        elif roll < 0.13 and ctx.position:
            (ctx.move_exits if roll < 0.125 else ctx.set_exits)(stop_loss=fs.percent(5))
        self.told.append((chosen.waiting, [order.id for order in ctx.orders]))


@pytest.mark.parametrize("seed", range(8))
def test_setting_far_orders_aside_changes_nothing(seed):
    class KeepsAllAtHand(fs.Engine):
        def trade(self, session, progress):
            ExternalBroker(
                session
            )  # Other engines need every order, so this turns the shelves off.
            return super().trade(session, progress)

    market = fs.Market(fs.sample_bars(500, seed=seed))
    usual, plain = (
        engine.run(Crowded(seed=seed), market) for engine in (fs.Engine(), KeepsAllAtHand())
    )
    assert max(len(told[1]) for told in usual.strategy.told if isinstance(told, tuple)) > 15
    assert usual.fills.equals(plain.fills)
    assert usual.strategy.told == plain.strategy.told
