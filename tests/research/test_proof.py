"""Tracing must vouch for plain causal code, and never for code that reads a later bar."""

import contextlib
import itertools

import numpy as np
import pytest

import forestep as fs
from forestep import indicators as ta
from forestep import registry
from forestep.trading.guard.single_run import decide_once
from forestep.trading.strategy.signals import decide
from forestep.trading.tracing.proof import is_proven
from tests.research.test_guard import BARS, LEAKS, basket, by_bar, by_rules, long_while, trend


def proven(kind, bars=BARS):
    universe = fs.Universe(bars)
    return is_proven(kind(), universe, decide(kind(), universe))


def signal(make):
    return by_rules(lambda bars: fs.Rules(enter=make(bars), max_bars=3))


def in_place(bars):
    up = trend(bars)
    up &= bars.close > bars.open
    return up


def rolled(by, mended):
    def make(bars):
        before = np.roll(bars.close, by)
        before[mended] = np.nan
        return before * 0 < bars.close

    return make


def assigned(target, source):
    def make(bars):
        before = np.zeros_like(bars.close)
        before[target] = 0 * bars.close[source]
        return before < bars.close

    return make


def masked(bars):
    rsi = ta.rsi(bars.close)
    rsi[np.isnan(rsi)] = 50
    return rsi < 30


CAUSAL = {
    "roll": rolled(1, 0),
    "longer roll": rolled(3, np.s_[:3]),
    "assignment": assigned(np.s_[2:], np.s_[:-2]),
    "mask": masked,
    "averages": trend,
    "several outputs": lambda b: ta.macd(b.close)[2] > 0,
    "several inputs": lambda b: ta.atr(b.high, b.low, b.close) / b.close < 0.01,
    "cross of a level": lambda b: ta.crossunder(ta.rsi(b.close), 30),
    "where": lambda b: np.where(b.close > b.open, np.log(b.high), 0) > 4,
    "running maximum": lambda b: b.close < 0.9 * np.maximum.accumulate(b.close),
    "shift": lambda b: b.close > np.append(np.nan, b.high[:-1]),
    "edge": lambda b: np.concatenate(([False], trend(b)[1:] & ~trend(b)[:-1])),
    "difference": lambda b: np.append(0, np.diff(b.close)) > 0,
    "calendar": lambda b: b.time > np.datetime64("2015-03-01"),
    "in place": in_place,
    "always": lambda b: True,
}


@pytest.mark.parametrize("kind", CAUSAL)
def test_plain_causal_code_is_proven(kind):
    assert proven(signal(CAUSAL[kind]))
    assert proven(signal(CAUSAL[kind]), basket(3))


@pytest.mark.parametrize("name", ["buy-and-hold", "sma-cross", "rsi-reversion", "breakout"])
def test_the_built_in_rules_are_proven(name):
    assert proven(registry.load("strategy", name))
    assert proven(registry.load("strategy", name), fs.sample_bars(120_000, step="m"))


def swallowed(bars):
    level = 0
    with contextlib.suppress(Exception):
        level = bars.close.mean()
    return trend(bars) & (bars.close > 0 * level)


def through_a_slice(bars):
    moved = bars.close * 1
    part = moved[:-1]
    part += 0 * bars.close[1:]
    return moved > bars.open


def all_but_the_last(bars):
    up = bars.close > 0
    earlier = up[:-1]
    earlier[:] = False
    return up


def by_type(bars):
    return trend(bars) if isinstance(bars.close, np.ndarray) else ~trend(bars)


# Several have the very values of causal code, so only the trace can refuse them.
def mended_after_a_write(bars):
    before = np.roll(bars.close, 1)
    before += 0 * np.roll(bars.close, 2)
    before[0] = 0
    return before < bars.close


UNPROVEN = {
    "roll mended in part": rolled(3, np.s_[:2]),
    "roll mended elsewhere": rolled(1, np.s_[1:3]),
    "roll backwards": rolled(-1, np.s_[:3]),
    "roll mended at the end": rolled(1, -1),
    "mended after a write": mended_after_a_write,
    "assignment from later bars": assigned(np.s_[:-1], np.s_[1:]),
    "filled at the end": lambda b: np.append(b.close[1:] > b.close[:-1], False),
    "reversed twice": lambda b: trend(b)[::-1][::-1],
    "last value": lambda b: b.close > 0 * b.close[-1],
    "last value as an array": lambda b: b.close > 0 * b.close[len(BARS) - 1 :],
    "last value by a fixed slice": lambda b: b.close > 0 * b.close[5_999:],
    "reduction": lambda b: b.close > 0 * np.add.reduce(b.close),
    "product of vectors": lambda b: b.close > 0 * (b.close @ b.close),
    "Python for each value": lambda b: np.frompyfunc(abs, 1, 1)(b.close).astype(float) > 0,
    "places": lambda b: np.where(b.close > 0)[0] > 5,
    "length": lambda b: trend(b) & (len(b) > 0),
    "outside array": lambda b: trend(b) & (BARS.close > 0),
    "TA-Lib's displaced average": lambda b: ta.dpo(b.close) > 0,
    "swallowed": swallowed,
    "through a slice": through_a_slice,
    "all but the last": all_but_the_last,
    "by type": by_type,
}


def test_ta_lib_is_traced():
    assert proven(signal(lambda b: ta.kama(real=b.close, timeperiod=5) > ta.sar(b.high, b.low)))
    assert not proven(signal(lambda b: ta.kama(np.roll(b.close, -1)) > b.close))


@pytest.mark.parametrize("kind", UNPROVEN)
def test_code_of_unknown_reach_is_left_to_the_reruns(kind):
    assert not proven(signal(UNPROVEN[kind]))


@pytest.mark.parametrize("kind", LEAKS)
def test_no_planted_leak_is_proven(kind):
    assert not proven(long_while(LEAKS[kind]))
    assert not proven(signal(LEAKS[kind]))


def test_random_expressions_that_are_proven_ignore_later_bars():
    def expression(bars, random, depth):
        def inner():
            return expression(bars, random, depth - 1)

        step = int(random.integers(1, 4))
        gap = np.zeros(step)
        forms = [
            lambda: getattr(bars, random.choice(["open", "close", "volume"])),
            lambda: np.append(gap, inner()[:-step]),
            lambda: np.append(gap, inner()[step:]),
            lambda: np.append(inner()[step:], gap),
            lambda: np.append(gap, inner()[step:] - inner()[:-step]),
            lambda: np.maximum(inner(), inner()),
            lambda: np.cumsum(inner()),
            lambda: np.nan_to_num(ta.ema(inner(), 3)),
            lambda: np.where(inner() > inner(), inner(), 1.0),
        ]
        return forms[random.integers(len(forms)) if depth else 0]()

    count = 0
    for seed in range(400):

        def values(bars, seed=seed):
            return expression(bars, np.random.default_rng(seed), 3)

        if proven(by_rules(lambda b: fs.Rules(enter=True, qty=values(b))), BARS[:80]):
            count += 1
            assert values(BARS[:40]) == pytest.approx(values(BARS[:80])[:40]), seed
    assert 100 < count < 350


def test_one_symbols_array_is_not_proven_for_another():
    class Follows(fs.Strategy):
        def rules(self, bars):
            self.first = getattr(self, "first", bars.close)
            return fs.Rules(enter=self.first > bars.open)

    assert not proven(Follows, {"late": BARS[100:600], "early": BARS[:500]})


def weighted(make):
    return type("Weighted", (fs.Strategy,), {"weights": lambda _, bars: make(bars, bars.matrix())})


def delayed(bars, close):
    before = np.full_like(close, np.nan)
    before[20:] = close[:-20]
    return (close > before) / len(bars)


@pytest.mark.parametrize(
    ("make", "causal"),
    [
        (delayed, True),
        (lambda b, c: (c > b.matrix(lambda one: ta.sma(one.close, 9))) / len(b), True),
        (lambda b, c: c / np.nansum(c, axis=1, keepdims=True), True),
        (lambda b, c: (c.argsort(axis=1).argsort(axis=1) == 0) * (c[:, 0] > 0)[:, None], True),
        (lambda b, c: (c > np.vstack([np.zeros((2, len(b))), c[:-2]])) / 9, True),
        (lambda b, c: (c >= np.maximum.accumulate(c)) / 9, True),
        (lambda b, c: (c > np.nanmean(c, axis=0)) / 9, False),
        (lambda b, c: (c > np.nanmean(c)) / 9, False),
        (lambda b, c: (c.argsort(axis=0) > 9) / 9, False),
        (lambda b, c: (c < np.vstack([c[2:], np.zeros((2, len(b)))])) / 9, False),
        (lambda b, c: (c < np.roll(c, 1)) / 9, False),
        (lambda b, c: (c < c[-1]) / 9, False),
        (lambda b, c: (c > 0) / 9 + 0 * len(b.time), False),
        (lambda b, c: (b.matrix(lambda one: np.append(one.close[1:], 0)) > c) / 9, False),
    ],
    ids=range(14),
)
def test_matrices_are_traced_along_their_rows(make, causal):
    assert proven(weighted(make), basket(3, 400)) == causal


def test_a_longer_timeframe_is_traced_within():
    assert proven(signal(lambda b: b.close > b.timeframe("1d", lambda d: ta.sma(d.close, 3))))
    assert not proven(signal(lambda b: b.close > b.timeframe("1d", lambda d: d.close[::-1])))


def test_a_random_number_is_still_unrepeatable():
    counter = itertools.count(20)
    with pytest.raises(fs.UnrepeatableError):
        fs.backtest(signal(lambda b: ta.rsi(b.close) < next(counter)), BARS)


def test_callbacks_are_proven_only_with_all_their_data_in_tracks():
    assert proven(by_bar(lambda s, b: s.track(trend(b)), None))
    assert not proven(by_bar(lambda s, b: trend(b), None))
    assert not proven(by_bar(lambda s, b: b, None))


@pytest.mark.parametrize(
    "prepare", [trend, lambda b: np.asarray(trend(b))], ids=["traced", "rerun"]
)
def test_what_setup_stores_in_its_class_is_from_the_real_bars(prepare):
    class Shared(fs.Strategy):
        store = {}  # noqa: RUF012

        def setup(self, bars):
            self.store["up"] = prepare(bars)

        def on_bar(self, ctx):
            ctx.target(qty=float(self.store["up"][ctx.index]))

    guarded = fs.backtest(Shared, BARS)
    assert type(guarded.strategy.store["up"]) is np.ndarray
    assert Shared.store == {}
    assert guarded.fills.equals(fs.backtest(Shared, BARS, guard=False).fills)


def test_a_stand_in_that_the_code_keeps_acts_as_its_array():
    kept = []
    fs.backtest(signal(lambda b: kept.append(b) or trend(b)), BARS)
    bars = kept[-1]
    assert len(bars) == len(BARS)
    assert bars.close.mean() == np.mean(bars.close) == BARS.close.mean()
    assert np.array_equal(ta.sma(bars.close, 5), ta.sma(BARS.close, 5), equal_nan=True)


class Tunable(fs.Strategy):
    period: int = 10
    ahead: int = 0

    def rules(self, bars):
        line = ta.sma(bars.close, self.period)
        self.line = self.track(line)
        up = np.roll(bars.close, -self.ahead) > line if self.ahead else bars.close > line
        return fs.Rules(enter=up, exit=~up, stop_loss=fs.points(line / 50))


def test_a_single_traced_run_gives_what_a_real_one_does_and_still_stops_a_leak():
    universe = fs.Universe(BARS)
    assert decide_once(Tunable(), universe) is None
    fs.backtest(Tunable(), BARS)
    assert decide_once(Tunable(period=20), universe)
    once, real = (fs.backtest(Tunable(period=20), BARS, guard=on) for on in (True, False))
    assert once.guard == "proven"
    assert once.fills.equals(real.fills)
    assert vars(once.strategy).keys() == vars(real.strategy).keys()
    assert once.tracks[0].name == "line"
    assert np.array_equal(once.tracks[0].values, real.tracks[0].values, equal_nan=True)
    with pytest.raises(fs.LookAheadError):
        fs.backtest(Tunable(ahead=1), BARS)
    with pytest.raises(fs.ForestepError, match="timeperiod must be"):
        fs.backtest(Tunable(period=0), BARS)


def test_code_that_keeps_an_array_or_prints_always_gets_a_real_run(capsys):
    class Keeping(fs.Strategy):
        def rules(self, bars):
            self.up = trend(bars)
            return fs.Rules(enter=self.up)

    class Printing(fs.Strategy):
        def rules(self, bars):
            print(type(bars.close).__name__)
            return fs.Rules(enter=trend(bars))

    for _ in range(3):
        assert type(fs.backtest(Keeping, BARS).strategy.up) is np.ndarray
        fs.backtest(Printing, BARS)
    assert capsys.readouterr().out.split() == ["ndarray"] * 3
