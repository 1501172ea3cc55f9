import inspect
import itertools
import os
import pickle
import signal
import subprocess
import sys
import threading
import time

import numpy as np
import pandas as pd
import polars as pl
import pytest
import talib
from talib import abstract

from forestep import ForestepError, read_bars, sample_bars
from forestep import indicators as ta
from forestep._core import indicators as core
from forestep.hooks import Plugin
from tests.indicators.cases import INPUTS, assert_close, ours, theirs, walk

high, low, close, volume = walk(400)
COLUMNS = {
    "open": (high + low) / 2,
    "high": high,
    "low": low,
    "close": close,
    "volume": volume,
    "periods": np.full(400, 5.0),
}


@pytest.mark.parametrize("name", INPUTS)
def test_names_and_defaults_are_talibs(name):
    parameters = inspect.signature(getattr(ta, name)).parameters
    assert list(parameters) == list(inspect.signature(getattr(talib, name.upper())).parameters)
    defaults = {key: p.default for key, p in parameters.items() if p.default is not p.empty}
    assert defaults == dict(abstract.Function(name).parameters)


@pytest.mark.parametrize("function", [ta.sma, ta.trima])
def test_every_kind_of_series_goes_in(function):
    values = np.arange(40) ** 2 % 17
    expected = function(values.astype(float), 4)
    unaligned = np.frombuffer(b"." + values.astype(float).tobytes(), offset=1)
    for series in [
        values,
        values.tolist(),
        values.astype(np.float32),
        values.astype(">f8"),
        values.astype(np.longdouble),
        np.repeat(values.astype(float), 2)[::2],
        values[::-1].astype(float)[::-1],
        unaligned,
        pd.Series(values, index=range(40, 0, -1)),
        pl.concat([pl.Series(values[:7]), pl.Series(values[7:])], rechunk=False),
    ]:
        found = function(series, np.int32(4))
        assert type(found) is np.ndarray
        np.testing.assert_array_equal(found, expected)


def test_nulls_and_masks_are_gaps():
    for series in [
        [None, 1, 0, None, 1, 1],
        pl.Series([None, 1, 0, None, 1, 1]),
        pl.Series([None, True, False, None, True, True]),
        pd.Series([None, 1, 0, None, 1, 1], dtype="Int64"),
        pd.Series([None, 1, 0, None, 1, 1], dtype="boolean"),
        np.ma.masked_equal([9.0, 1, 0, 9, 1, 1], 9),
    ]:
        np.testing.assert_array_equal(ta.sma(series, 2.0), [np.nan, np.nan, 0.5, np.nan, np.nan, 1])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ta.sma(close, 0), "timeperiod must be a whole number from 1 to 10,000,000, not 0"),
        (lambda: ta.rsi(close, 1), "from 2 to"),
        (lambda: ta.sma(close, 2.5), "not 2.5"),
        (lambda: ta.sma(close, 10**30), "whole number"),
        (lambda: ta.sma(close, np.nan), "not nan"),
        (lambda: ta.sma(close, "10"), "not '10'"),
        (lambda: ta.sma(close, True), "not True"),
        (lambda: ta.macd(close, 12, -1), "slowperiod"),
        (lambda: ta.bbands(close, 20, 10**400), "nbdevup must be a finite number"),
        (lambda: ta.bbands(close, matype=99), "TA-Lib refused bbands"),
        (lambda: ta.sma(10, close), "real must be a series"),
        (lambda: ta.sma(sample_bars(9), 3), "such as bars.close, not all the bars"),
        (lambda: ta.sma(None), "not None"),
        (lambda: ta.sma(np.ones((9, 2, 2))), r"not of shape \(9, 2, 2\)"),
        (lambda: ta.sma([[1, 2], [3]]), "series of numbers"),
        (lambda: ta.sma(["a", "b"]), "series of numbers"),
        (lambda: ta.sma(close + 1j), "complex"),
        (lambda: ta.sma(np.arange(9).astype("datetime64[D]")), "datetime64"),
        (
            lambda: ta.sma(pd.Series(pd.date_range("2020", periods=9, tz="UTC"))),
            "series of numbers",
        ),
        (lambda: ta.atr(high, low[1:], close), "high has 400, low has 399, close has 400"),
        (lambda: ta.crossover(close, close[1:]), "same length"),
        (lambda: ta.crossover(1, 2), "a series"),
        (lambda: ta.adxr(high, low[1:], close), "same length"),
        (lambda: ta.kama(close, 5, timeperiod=6), "The call must be"),
        (lambda: ta.adxr(high, low), r"adxr\(high, low, close, timeperiod=14\)"),
        (lambda: ta.kama(close, 5, 6), "The call must be"),
        (lambda: ta.kama(close, timeperoid=5), "Did you mean 'timeperiod'"),
        (lambda: ta.kama(close, 5.5), "whole number"),
        (lambda: ta.kama(close, 0), r"TA-Lib refused kama\(timeperiod=0\)"),
        (lambda: core.sma((close,), 0), "period must be"),
        (lambda: core.sma((close,), 2**62), "period must be"),
        (lambda: core.sma((), 3), "takes 1 series"),
        (lambda: core.sma(("text",), 3), "array of floats"),
        (lambda: core.obv((close, volume[1:])), "differ in length"),
    ],
    ids=(f"case{number}" for number in itertools.count()),
)
def test_a_mistake_is_named(call, message):
    with pytest.raises(ForestepError, match=message):
        call()


@pytest.mark.parametrize("name", sorted(INPUTS.keys() - {"trange", "obv"}))
def test_a_period_longer_than_the_series_gives_nan(name):
    assert np.isnan(ours(name, walk(50), 4_000_000)).all()


def test_every_other_talib_function_is_there():
    for name in sorted(set(talib.get_functions()) - {name.upper() for name in INPUTS}):
        function, original = getattr(ta, name.lower()), abstract.Function(name)
        series = [
            COLUMNS[column]
            for entry in original.input_names.values()
            for column in ([entry] if isinstance(entry, str) else entry)
        ]
        expected = getattr(talib, name)(*series)
        np.testing.assert_array_equal(function(*series), expected, err_msg=name)
        for count in (0, 3):
            assert np.shape(function(*(one[:count] for one in series)))[-1] == count
        holed = [one.copy() for one in series]
        holed[-1][300] = np.nan
        found = np.array(function(*holed))
        np.testing.assert_array_equal(found[..., :300], np.array(expected)[..., :300], name)
        assert np.isnan(found[..., 300:]).all(), name


def test_talib_functions_skip_leading_gaps():
    late = np.concatenate([[np.inf, np.nan], close])
    np.testing.assert_array_equal(ta.kama(late)[2:], talib.KAMA(close))
    np.testing.assert_array_equal(ta.maxindex(late)[31:], talib.MAXINDEX(close)[29:] + 2)
    assert np.isnan(ta.kama(close * np.nan)).all()


def test_a_gap_is_found_in_a_series_that_had_none():
    values = np.tile(close, 10)
    view = values[:]
    view.flags.writeable = False
    assert np.isfinite([ta.kama(values)[-1], ta.kama(real=view, timeperiod=5)[-1]]).all()
    values[100] = np.nan
    assert np.isnan([ta.trima(values)[-1], ta.trima(view)[-1]]).all()
    for bar in range(len(close) - 40, len(close)):
        holed = close.copy()
        holed[bar] = np.inf
        holed.flags.writeable = False
        assert np.isnan(ta.maxindex(holed)[bar:]).all()


def test_talib_functions_can_be_sent_to_a_worker():
    assert pickle.loads(pickle.dumps(ta.kama)) is ta.kama


def test_indicators_chain():
    expected = talib.EMA(talib.KAMA(talib.RSI(close)), 5)
    np.testing.assert_allclose(ta.ema(ta.kama(ta.rsi(close)), 5), expected, rtol=1e-9)


def test_a_mistyped_name_gets_a_suggestion():
    with pytest.raises(ForestepError, match="Did you mean 'bbands'"):
        ta.bband(close)
    with pytest.raises(AttributeError, match="Did you mean 'sma'"):
        ta.SMA(close)
    assert not hasattr(ta, "nothing_like_it")


def test_plugins_are_in_the_namespace(install):
    def mid_range(high, low, lift=0):
        return (high + low) / 2 + lift

    install(Plugin("indicator", "mid-range", mid_range))
    assert ta.mid_range(np.array([3]), np.array([1]), lift=1) == [3]
    assert {"mid_range", "sma", "kama"} <= set(dir(ta))
    with pytest.raises(ForestepError, match="Did you mean 'mid_range'"):
        ta.midrange(high, low)
    with pytest.raises(ForestepError, match=r"(?s)mid_range raised ValueError.*\(high \+ low\)"):
        ta.mid_range(high, low[1:])


def test_a_plugin_comes_before_a_stand_in(install, monkeypatch):
    monkeypatch.delitem(vars(ta), "dema", raising=False)
    install(Plugin("indicator", "dema", lambda real: "mine"))
    assert ta.dema(close) == "mine"


def test_kernels_do_not_import_talib():
    code = "from forestep import indicators as ta; import sys; ta.bbands([1, 2]); ta.mom([1])"
    subprocess.run([sys.executable, "-c", f"{code}; sys.exit('talib' in sys.modules)"], check=True)


def test_a_result_keeps_its_memory_while_any_view_of_it_lives():
    prices = np.arange(50_000.0)
    part = ta.sma(prices, 1)[10:20]
    buffer = memoryview(ta.sma(prices, 1))
    series = pl.Series(ta.sma(prices, 1))
    for _ in range(8):
        ta.sma(prices * 0, 1)
    assert part[0] == buffer[10] == series[10] == 10


@pytest.mark.skipif(os.name == "nt", reason="sends itself a POSIX signal")
def test_ctrl_c_stops_a_long_kernel():
    prices = np.arange(3_000_000.0)
    threading.Timer(0.05, os.kill, (os.getpid(), signal.SIGINT)).start()
    start = time.process_time()
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            ta.cci(prices, prices, prices, 300_000)
    finally:
        signal.signal(signal.SIGINT, previous)
    assert time.process_time() - start < 20  # The whole job takes minutes.


def test_equals_talib_on_real_histories(shared):
    for path in sorted((shared / "bars" / "history").glob("*.csv")):
        found = read_bars(path)
        for one in found.values() if isinstance(found, dict) else [found]:
            bars = np.array([one.high, one.low, one.close, one.volume])
            for name in INPUTS:
                assert_close(name, ours(name, bars), theirs(name, bars), bars)
