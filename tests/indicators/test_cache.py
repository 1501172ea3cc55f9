import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.lib.stride_tricks import as_strided

from forestep import ForestepError
from forestep import indicators as ta
from forestep.hooks import Plugin
from forestep.trading import sample_bars

bars = sample_bars(20_000)


def test_each_set_of_arguments_is_computed_once():
    calls = [
        lambda: ta.sma(bars.close, 10),
        lambda: ta.sma(bars.close, 11),
        lambda: ta.ema(bars.close, 10),
        lambda: ta.sma(bars.open, 10),
        lambda: ta.sma(bars[:500].close, 10),
        lambda: ta.sma(bars[1:501].close, 10),
        lambda: ta.sma(bars.close[:1000:2], 10),
        lambda: ta.macd(bars.close),
        lambda: ta.kama(bars.close, 10),
        lambda: ta.maxindex(bars.close, 10),
        lambda: ta.apo(bars.close, fastperiod=10),
        lambda: ta.apo(bars.close, slowperiod=10),
    ]
    expected = [call() for call in calls]
    cache = ta.IndicatorCache()
    with cache.active():
        for call, result in zip(calls * 3, expected * 3, strict=True):
            np.testing.assert_array_equal(call(), result, strict=True)
    assert (cache.misses, cache.hits) == (len(calls), 2 * len(calls))


def test_writing_into_a_result_reaches_no_other_caller():
    expected = ta.bbands(bars.close)
    with ta.IndicatorCache().active():
        for _ in range(3):
            bands = ta.bbands(bars.close)
            np.testing.assert_array_equal(bands, expected)
            bands[1][:] = 0


def test_arrays_that_can_change_are_not_remembered():
    values = np.ones(50)
    view = values[:]
    view.flags.writeable = False
    views = [view, as_strided(values, writeable=False), np.frombuffer(values.data.toreadonly())]
    with ta.IndicatorCache().active():
        for level in (1, 2):
            values[:] = level
            assert [ta.sma(series)[-1] for series in (values, *views)] == [level] * 4


def test_new_data_at_an_old_address_is_not_taken_for_the_old():
    with ta.IndicatorCache().active():
        for level in range(20):
            values = np.full(50, float(level))
            values.flags.writeable = False
            assert ta.sma(values)[-1] == level
            del values


def test_the_least_recently_used_results_go_first():
    cache = ta.IndicatorCache(max_bytes=500_000)
    with cache.active():
        for period in range(2, 12):
            ta.sma(bars.close, 100)
            ta.sma(bars.close, period)
            assert cache.bytes <= 500_000
    assert cache.hits == 9
    too_small = ta.IndicatorCache(max_bytes=0)
    with too_small.active():
        assert ta.sma(bars.close, 1)[-1] == bars.close[-1]
    assert too_small.bytes == 0


def test_it_is_active_only_in_its_own_block_and_thread():
    cache = ta.IndicatorCache()
    with cache.active(), ThreadPoolExecutor(1) as pool:
        pool.submit(ta.sma, bars.close).result()
    ta.sma(bars.close)
    assert cache.misses == 0


def test_threads_share_it():
    cache = ta.IndicatorCache()

    def trial(period):
        with cache.active():
            return ta.sma(bars.close, period).tobytes()

    periods = sorted([*range(5, 15)] * 8)
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(trial, periods)) == [ta.sma(bars.close, p).tobytes() for p in periods]
    assert cache.misses == 10


def test_plugins_are_remembered_and_their_errors_are_not(install):
    calls = []

    def scaled(values, factor):
        calls.append(factor)
        return values * (1 / factor)

    install(Plugin("indicator", "scaled", scaled))
    with ta.IndicatorCache().active():
        for _ in range(2):
            assert ta.scaled(bars.close, 2)[0] == bars.close[0] / 2
            with pytest.raises(ForestepError, match="ZeroDivisionError"):
                ta.scaled(bars.close, 0)
    assert calls == [2, 0, 0]


def test_it_travels_to_another_process_empty():
    cache = ta.IndicatorCache(1_000_000)
    with cache.active():
        ta.sma(bars.close)
    copy = pickle.loads(pickle.dumps(cache))
    assert (copy.max_bytes, copy.bytes) == (1_000_000, 0)
