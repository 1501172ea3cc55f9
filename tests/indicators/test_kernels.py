import hashlib
import math
from fractions import Fraction

import numpy as np
import pytest
import talib
from hypothesis import given
from hypothesis import strategies as st
from numpy.lib.stride_tricks import sliding_window_view

from forestep import indicators as ta
from tests.indicators.cases import (
    CLOSE,
    INPUTS,
    NEVER_FORGET,
    VOLUME,
    assert_close,
    assert_same_bits,
    cci_rounding,
    ours,
    theirs,
    walk,
)

each_kernel = pytest.mark.parametrize("name", INPUTS)
PERIODS = (None, 2, 3, 4, 5, 6, 7, 8, 9, 31, 200, 701)
AVERAGES = (ta.sma, ta.wma, ta.ema)


@each_kernel
@pytest.mark.parametrize("scale", [100, 1e-8, 1e8])
def test_equals_talib(name, scale):
    bars = walk(9000, scale=scale)
    for period in PERIODS:
        # Both sides round, and the next test judges ours by exact arithmetic.
        rounding = 2 * cci_rounding(bars, period or 14) if name == "cci" else 0
        assert_close(name, ours(name, bars, period), theirs(name, bars, period), bars, rounding)


@pytest.mark.parametrize("scale", [100, 1e-8, 1e8])
@pytest.mark.parametrize("period", [2, 3, 14])
def test_cci_equals_exact_arithmetic_where_it_is_hardest(scale, period):
    bars = walk(9000, scale=scale)
    found, rounding = ours("cci", bars, period)[0], cci_rounding(bars, period)
    for bar in np.argsort(rounding)[-50:]:
        window = bars[:VOLUME, bar + 1 - period : bar + 1].T
        typical = [sum(map(Fraction, prices)) / 3 for prices in window]
        mean = sum(typical) / period
        deviation = sum(abs(price - mean) for price in typical) / period
        exact = (typical[-1] - mean) / (Fraction(15, 1000) * deviation)
        assert abs(found[bar] - exact) <= rounding[bar]


@each_kernel
def test_equals_talib_on_ticks_flat_stretches_and_negative_prices(name):
    bars = np.round(walk(3000, seed=1, scale=5), 1)
    bars[:3, :80] = bars[CLOSE, 80]
    bars[:3, 1000:1500] = bars[CLOSE, 1000]
    bars[VOLUME, 2000:2100] = 0
    for shift in (0, 5.25, 20):
        shifted = bars - [[shift], [shift], [shift], [0]]
        for period in (None, 4, 50):
            assert_close(name, ours(name, shifted, period), theirs(name, shifted, period), bars)


@each_kernel
def test_equals_talib_at_every_short_length(name):
    bars = walk(70)
    for count in range(71):
        part = bars[:, :count]
        assert_close(name, ours(name, part), theirs(name, part), part)


def test_equals_talib_with_the_other_settings():
    high, low, close, _ = walk(300)
    for name, args in [
        *((name, (close, 1)) for name in ("sma", "ema", "wma", "roc", "dema", "tema", "var")),
        *((name, (high, low, close, 1)) for name in ("atr", "natr", "plus_di", "minus_di")),
        ("var", (close, 9, 3)),
        ("macd", (close, 26, 12, 1)),
        ("macd", (close, 7, 7, 3)),
        ("stddev", (close, 9, -2.5)),
        ("bbands", (close, 9, 1.5, 3)),
        ("bbands", (close, 9, 1.5, 3, talib.MA_Type.EMA)),
        ("stoch", (high, low, close, 1, 1, 0, 1, 0)),
        ("stoch", (high, low, close, 9, 4, 0, 2, 2)),
    ]:
        expected = getattr(talib, name.upper())(*args)
        np.testing.assert_allclose(getattr(ta, name)(*args), expected, rtol=1e-9, atol=1e-10)


@each_kernel
def test_a_long_series_does_not_drift(name):
    bars = walk(300_000)
    recent = bars[:, -3000:]
    found = ours(name, bars)[:, -1000:]
    expected = theirs(name, bars if name == "obv" else recent)[:, -1000:]
    assert_close(name, found, expected, recent[:, -1000:])


@each_kernel
def test_a_value_is_the_same_bits_whatever_follows(name):
    bars = walk(7000)
    bars[:3, 100:2500] = bars[CLOSE, 100]
    for period in (None, 2, 7, 64):
        whole = ours(name, bars, period)
        for cut in (*range(30, 300, 13), *range(2040, 2200, 11), 4231, 6999):
            assert_same_bits(ours(name, bars[:, :cut], period), whole[:, :cut])
        for future in (np.nan, np.inf, -1e300):
            other = bars.copy()
            other[:, 3001:] = future
            assert_same_bits(ours(name, other, period)[:, :3001], whole[:, :3001])


def test_values_are_the_same_bits_on_every_processor_and_compiler():
    # Whole-number arithmetic and one division make these inputs the same everywhere too.
    steps = np.arange(5000, dtype=np.int64)
    ticks = 100_000 + np.cumsum(steps**3 % 1009 % 41 - 20)
    bars = np.array([ticks + steps % 7, ticks - steps % 5, ticks, steps**2 % 997]) / 1000
    digest = hashlib.sha256()
    for name in INPUTS:
        for period in (None, 3, 8, 101):
            digest.update(np.nan_to_num(ours(name, bars, period)).astype("<f8").tobytes())
    assert digest.hexdigest()[:16] == "18dc73e4624d7f44"


@pytest.mark.parametrize("level", [0.0, 0.1, 1.1, 100.0, -37.63, 1e-8 / 3, 1e8 / 3, 1e300])
def test_averages_of_a_constant_are_that_constant(level):
    flat = np.full(1000, level)
    for period in (1, 2, 3, 7, 10, 30, 49, 200):
        for average in AVERAGES:
            assert (average(flat, period)[period - 1 :] == level).all()
    assert (np.array(ta.bbands(flat))[:, 19:] == level).all()
    assert not np.array(ta.macd(flat))[:, 33:].any()


@pytest.mark.parametrize("size", [0.1, 1, 3, 7.3, 1e8 / 3])
def test_atr_of_a_constant_range_is_that_range(size):
    high, low = np.full(500, size), np.zeros(500)
    for period in (*range(1, 31), 200):
        assert (ta.atr(high, low, low, period)[period:] == size).all()


@pytest.mark.parametrize("level", [0.0, 101.1, 1e-8])
def test_windows_forget_the_moves_before_a_flat_stretch(level):
    close = np.concatenate([walk(333)[CLOSE], np.full(900, level)])
    for period in (2, 3, 7, 10, 30, 49, 200):
        flat = slice(333 + period - 1, None)
        assert (ta.sma(close, period)[flat] == level).all()
        assert (ta.wma(close, period)[flat] == level).all()
        assert not ta.stddev(close, period)[flat].any()
        assert not ta.cci(close, close, close, period)[flat].any()


def test_a_very_long_flat_stretch_gives_no_false_signal():
    bars = walk(40_000)
    bars[:3, 500:] = bars[CLOSE, 500]
    high, low, close, volume = bars
    fast, slow = ta.ema(close, 10), ta.ema(close, 30)
    line, signal, _ = ta.macd(close)
    for first, second in ((fast, slow), (line, signal), (line, 0)):
        assert not (ta.crossover(first, second) | ta.crossunder(first, second))[700:].any()
    assert fast[-1] == slow[-1] == close[-1]
    for held in (ta.rsi(close, 2), ta.rsi(close), ta.adx(high, low, close)):
        np.testing.assert_allclose(held[1500:], held[1500], rtol=1e-11)
    assert ta.atr(high, low, close)[-1] == 0
    assert len(set(ta.obv(close, volume)[500:])) == 1


def test_a_wild_value_leaves_no_trace_after_its_window():
    close = walk(2000)[CLOSE]
    spiked = close.copy()
    spiked[500] = 1e30
    for function in (ta.sma, ta.wma, ta.stddev):
        assert_same_bits(function(spiked, 20)[520:], function(close, 20)[520:])


@pytest.mark.parametrize("period", [3, 20, 201])
def test_stddev_of_tiny_moves_at_a_high_price(period):
    close = 1e8 + np.random.default_rng(0).normal(0, 1e-4, 3000)
    exact = sliding_window_view(close - 1e8, period).std(axis=1)
    np.testing.assert_allclose(ta.stddev(close, period)[period - 1 :], exact, rtol=1e-12)


def test_the_mean_of_whole_numbers_is_rounded_once():
    wins = np.random.default_rng(0).random(500) < 0.3
    for period in (3, 10, 49):
        exact = sliding_window_view(wins, period).sum(axis=1) / period
        np.testing.assert_array_equal(ta.sma(wins, period)[period - 1 :], exact)


@each_kernel
def test_leading_gaps_are_skipped(name):
    bars = walk(500)
    late = np.concatenate([np.ones((4, 7)), bars], axis=1)
    late[INPUTS[name][0], :3] = np.inf
    late[INPUTS[name][-1], :7] = np.nan
    found = ours(name, late)
    assert np.isnan(found[:, :7]).all()
    assert_same_bits(found[:, 7:], ours(name, bars))
    assert np.isnan(ours(name, bars * np.nan)).all()


@each_kernel
@pytest.mark.parametrize("gap", [np.nan, np.inf, -np.inf])
def test_a_gap_inside_blanks_what_it_touches_and_nothing_else(name, gap):
    bars = walk(4502)
    for period in (None, 3):
        clean = ours(name, bars, period)
        lookback = np.isnan(clean[0]).sum()
        for row in INPUTS[name]:
            for bar in (1, max(lookback, 1), lookback + 1, 2075, 4501):
                holed, expected = bars.copy(), clean.copy()
                holed[row, bar] = gap
                expected[:, bar : None if name in NEVER_FORGET else bar + lookback + 1] = np.nan
                np.testing.assert_array_equal(ours(name, holed, period), expected)


@given(st.lists(st.floats(-1e6, 1e6), min_size=1, max_size=150), st.integers(1, 40))
def test_windows_equal_their_definitions(values, period):
    found = [function(values, period) for function in (ta.sma, ta.wma, ta.max, ta.min)]
    for bar in range(period - 1, len(values)):
        window = values[bar + 1 - period : bar + 1]
        weighted = math.fsum(weight * value for weight, value in enumerate(window, 1))
        means = math.fsum(window) / period, weighted / math.comb(period + 1, 2)
        slack = 1e-13 * max(*map(abs, window), 1e-300)
        assert (found[0][bar], found[1][bar]) == pytest.approx(means, rel=0, abs=slack)
        assert (found[2][bar], found[3][bar]) == (max(window), min(window))


@given(st.lists(st.tuples(*[st.floats()] * 4), max_size=60), st.integers(2, 12), st.integers(0, 60))
def test_any_floats_are_survived_and_never_read_ahead(rows, period, cut):
    bars = np.array(rows).reshape(-1, 4).T
    for name in INPUTS:
        whole = ours(name, bars, period)
        np.testing.assert_array_equal(ours(name, bars[:, :cut], period), whole[:, :cut])


def test_crosses():
    line = [np.nan, 3, 1, 3, 2, 3, 2, 2, 1, 2, 3, np.nan, 1, 3]
    assert np.flatnonzero(ta.crossover(line, 2)).tolist() == [3, 10, 13]
    assert np.flatnonzero(ta.crossunder(line, 2)).tolist() == [2, 8]
    assert ta.crossover(2, line).tolist() == ta.crossunder(line, np.full(14, 2)).tolist()
    assert ta.crossover([2, 2, 3], 2).tolist() == [False, False, True]
    assert ta.crossover([], []).dtype == bool


def test_crosses_mark_each_change_of_side():
    first, second = np.random.default_rng(0).integers(0, 3, (2, 3000))
    first[0], second[0] = 0, 1
    sides = np.sign(first - second)
    apart = np.flatnonzero(sides)
    expected = np.zeros(3000)
    expected[apart[1:]] = np.diff(sides[apart]) / 2
    np.testing.assert_array_equal(ta.crossover(first, second), expected > 0)
    np.testing.assert_array_equal(ta.crossunder(first, second), expected < 0)


@pytest.mark.parametrize("name", sorted(INPUTS.keys() - NEVER_FORGET))
def test_threads_change_no_bit(name):
    bars = walk(520_000)
    bars[CLOSE, 300_000] = np.nan
    for period in (None, 7):
        on_one_thread = ours(name, bars[:, :499_000], period)
        whole = ours(name, bars, period)
        assert_same_bits(whole[:, :499_000], on_one_thread)
        recent = bars[:, -2000:]
        assert_close(name, whole[:, -999:], theirs(name, recent, period)[:, -999:], bars[:, -999:])
