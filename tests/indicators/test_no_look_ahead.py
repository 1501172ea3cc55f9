import inspect

import numpy as np
import pytest
import talib

import forestep as fs
from forestep import indicators as ta
from forestep.indicators.talib_causality import is_causal

BARS = fs.sample_bars(700, seed=2)


def outputs(name, bars, **settings):
    function = getattr(ta, name)
    others = {"periods": np.full(len(bars), 5.0), "real1": bars.open}
    series = [
        others.get(key, getattr(bars, key, bars.close))
        for key, parameter in inspect.signature(function).parameters.items()
        if parameter.default is parameter.empty
    ]
    return np.atleast_2d(function(*series, **settings))


@pytest.mark.parametrize("name", [name.lower() for name in talib.get_functions()])
def test_the_guard_raises_no_alarm(name):
    class Tracking(fs.Strategy):
        def rules(self, bars):
            lines = outputs(name, bars)
            for line in lines:
                self.track(line)
            rising = lines[0] > np.append(np.nan, lines[0][:-1])
            return fs.Rules(enter=rising, exit=~rising, qty=1)

    coverage = fs.trading.check_lookahead(Tracking, BARS, cuts=3)
    assert coverage.cuts
    assert not coverage.failed_reruns


@pytest.mark.parametrize("name", [*filter(is_causal, map(str.lower, talib.get_functions()))])
def test_what_the_guard_traces_reads_no_later_bar(name):
    takes_period = "timeperiod" in inspect.signature(getattr(ta, name)).parameters
    for settings in ({}, *[{"timeperiod": 8}] * takes_period):
        whole = outputs(name, BARS[:260], **settings)
        for cut in range(200, 230):
            part = outputs(name, BARS[:cut], **settings)
            assert np.allclose(part, whole[:, :cut], 1e-9, 1e-9, equal_nan=True)
