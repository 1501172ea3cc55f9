import datetime

import numpy as np
import pytest
import talib
import torch

import forestep as fs
from forestep._core import learning as kernel
from forestep._core.windows import draw
from forestep.trading.learning.state import FEATURES, SETTLING, Experience, Scaler, States, features


def changed(bars, **arrays):
    return fs.Bars(**bars.arrays() | arrays)


def plain_features(bars):
    stamps = bars.local_time.astype(datetime.datetime)
    high, low, close = bars.high, bars.low, bars.close
    macd, signal, _ = talib.MACDEXT(
        close, 12, talib.MA_Type.EMA, 26, talib.MA_Type.EMA, 9, talib.MA_Type.SMA
    )
    return np.column_stack(
        [
            *(price - bars.open for price in (close, high, low)),
            bars.volume / 1000,
            [(stamp.hour, stamp.isoweekday() % 7, stamp.month) for stamp in stamps],
            talib.RSI(close, 14),
            talib.CCI(high, low, close, 14),
            talib.SMA(talib.TRANGE(high, low, close), 14),
            macd,
            signal,
        ]
    )


def test_features_equal_talib_and_numpy_on_the_files_own_clock():
    bars = fs.sample_bars(3_000, step="h")
    clock = np.datetime64("1969-10-01T05:30") + np.arange(3_000) * np.timedelta64(7, "h")
    bars = changed(bars, local_time=clock)
    names, values = features(bars)
    assert names == list(FEATURES)
    np.testing.assert_allclose(values, plain_features(bars), rtol=1e-6, atol=1e-9)


def test_features_equal_talib_on_real_bars(shared):
    bars = fs.read_bars(shared / "bars/history/EURUSD_H1_2024_2025_mt5.csv")
    np.testing.assert_allclose(features(bars)[1], plain_features(bars), rtol=1e-6, atol=1e-9)


@pytest.mark.parametrize("count", [1, 14, 15, 33, 34, 100])
def test_a_prefix_has_the_same_features(count):
    bars = fs.sample_bars(200)
    np.testing.assert_allclose(features(bars[:count])[1], features(bars)[1][:count], rtol=1e-6)


def test_where_the_bars_begin_is_soon_forgotten():
    bars = fs.sample_bars(3_000)
    assert np.array_equal(features(bars[-SETTLING:])[1][-1], features(bars)[1][-1])


def test_the_scaler_sees_the_training_bars_alone_on_any_number_of_threads():
    bars = fs.sample_bars(300_000, step="m")
    raw = features(bars)[1].astype(float)
    states = States(bars, 200_000)
    mean, deviation = raw[33:200_000].mean(0), raw[33:200_000].std(0)
    np.testing.assert_allclose(states.scaler.mean, mean, rtol=1e-9, atol=1e-12)
    np.testing.assert_allclose(states.scaler.deviation, deviation, rtol=1e-9)
    np.testing.assert_allclose(
        states.values[::97], ((raw[::97] - mean) / deviation).clip(-10, 10), atol=1e-4
    )


def test_a_feature_that_never_varied_in_training_stays_zero():
    bars = changed(fs.sample_bars(300), volume=np.repeat([7.0, 9e9], 150))
    assert not States(bars, 150).values[:, FEATURES.index("volume/1000")].any()


@pytest.mark.parametrize("history", [1, 20, 200])
def test_a_batch_holds_the_state_the_next_and_the_rewards_without_a_copy(history):
    states = States(fs.sample_bars(400), 400, history)
    rows = states.rows(with_next=True)
    assert (rows[0], rows[-1]) == (33 + history - 1, 398)
    state, next_state, reward = Experience(states, rows, rows[:, None] * [1, 2, 3]).draw(50, 0, 0)
    for row, own, following in zip(reward[:, 0].astype(int), state, next_state, strict=True):
        assert np.array_equal(own, states.values[row - history + 1 : row + 1].ravel())
        assert np.array_equal(following, states.values[row - history + 2 : row + 2].ravel())
    assert torch.from_numpy(state).data_ptr() == state.ctypes.data


@pytest.mark.parametrize(
    ("recent", "newest_quarter"), [(False, 0.25), (True, 0.25 * (1 + np.log(4)))]
)
def test_the_samplers_follow_their_laws(recent, newest_quarter):
    places = np.concatenate([draw(1_000, 100, recent, 3, batch) for batch in range(500)])
    assert np.mean(places >= 750) == pytest.approx(newest_quarter, abs=0.01)
    assert places.min() >= 0
    assert places.max() == 999
    assert np.array_equal(places[100:200], draw(1_000, 100, recent, 3, 1))
    assert not np.array_equal(places[:100], draw(1_000, 100, recent, 4, 0))


def test_any_indicator_adds_features_and_its_gaps_are_never_sampled(install):
    def holed(prices):
        return np.where(np.arange(len(prices)) == 100, np.inf, prices)

    install(fs.Plugin("indicator", "holed", holed))
    bars = fs.sample_bars(200)
    names, values = features(bars, ["ADX:10", "bbands:20:1.5", "obv", "holed"])
    assert names[12:] == ["adx:10", *(f"bbands:20:1.5[{n}]" for n in range(3)), "obv", "holed"]
    np.testing.assert_allclose(values[:, 12], talib.ADX(bars.high, bars.low, bars.close, 10), 1e-6)
    np.testing.assert_allclose(values[:, 16], talib.OBV(bars.close, bars.volume), 1e-6)
    rows = States(bars, 200, 5, ["holed"]).rows(with_next=True)
    assert rows.tolist() == [*range(37, 99), *range(105, 199)]


@pytest.mark.parametrize(
    ("feature", "message"),
    [
        ("adxx", "Did you mean 'adx'"),
        ("adx:x", "such as adx:14"),
        ("adx:1:2:3", "adx"),
        ("__class__", "such as adx:14"),
        ("cache", "such as adx:14"),
        ("sma:900", "warm up"),
    ],
)
def test_a_bad_feature_is_named(feature, message):
    with pytest.raises(fs.ForestepError, match=message):
        States(fs.sample_bars(200), 200, 5, [feature])


def test_the_kernels_refuse_what_does_not_fit():
    values, rows = np.zeros((9, 2), np.float32), np.array([3, 8])
    for call in (
        lambda: kernel.assemble(np.arange(3), [np.zeros(3)] * 4),
        lambda: kernel.assemble(np.arange(3), [np.zeros(2)] * 5),
        lambda: kernel.standardise(values, np.zeros(3), np.zeros(3), 1),
        lambda: kernel.transitions(values, rows, values[:2], 2, np.array([1])),
        lambda: kernel.transitions(values, rows, values[:2], 2, np.array([2])),
        lambda: kernel.transitions(values, rows, values, 2, np.array([0])),
        lambda: draw(0, 1, False, 0, 0),
        lambda: draw(5, 2**40, False, 0, 0),
        lambda: kernel.CandleRule(1, 1, 1, 1).rewards(
            np.zeros(9), np.zeros(9), rows, np.ones(2, np.int8)
        ),
        lambda: Scaler.fit(values[:0]),
    ):
        with pytest.raises(fs.ForestepError):
            call()
    ends = np.array([np.iinfo(np.int64).min, np.iinfo(np.int64).max])
    assert np.isfinite(kernel.assemble(ends, [np.zeros(2)] * 5)).all()


def test_a_batch_is_the_same_whatever_was_drawn_before_it():
    states = States(fs.sample_bars(300), 300, 5)
    rows = states.rows(with_next=True)
    experience = Experience(states, rows, rows[:, None])
    for seed, batch in ((0, 0), (0, 1), (0, 1), (1, 2), (1, 70), (1, 3)):
        expected = experience.take(draw(len(rows), 7, False, seed, batch))
        np.testing.assert_equal(experience.draw(7, seed, batch), expected)
