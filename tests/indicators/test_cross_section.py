"""Indicators down the columns of a matrix, and across its rows, against pandas."""

import numpy as np
import pandas as pd
import pytest

import forestep as fs
from forestep import indicators as ta
from forestep.indicators import cross_section as cs

RANDOM = np.random.default_rng(0)
VALUES = np.where(RANDOM.random((40, 12)) < 0.2, np.nan, RANDOM.integers(0, 9, (40, 12)) / 10)
VALUES[3] = np.nan
GROUPS = np.where(
    RANDOM.random(VALUES.shape) < 0.1, np.nan, RANDOM.integers(0, 3, VALUES.shape) * 1e12
)


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("name", ["sma", "bbands", "rocp", "kama", "atr", "cdldoji", "crossover"])
def test_a_matrix_gives_what_each_of_its_columns_does(name, order):
    close = np.array([fs.sample_bars(120, seed=seed).close for seed in range(4)]).T.copy(order)
    close[:30, 1] = close[90:, 2] = close[:, 3] = np.nan
    inputs = {
        "atr": (close + 1, close - 1, close),
        "cdldoji": (close, close + 1, close - 1, close),
        "crossover": (close, np.full(120, 100.0)),
    }.get(name, (close,))
    function = getattr(ta, name)
    whole = np.array(function(*inputs))
    for place in range(4):
        alone = function(*(one[:, place] if one.ndim == 2 else one for one in inputs))
        np.testing.assert_array_equal(whole[..., place], alone)


def by_pandas(how, groups):
    keys = {"row": np.repeat(np.arange(40), 12), "group": 0 if groups is None else groups.ravel()}
    frame = pd.DataFrame({"value": VALUES.ravel(), **keys}).dropna()
    found = how(frame.groupby(["row", "group"])["value"], frame["value"])
    return found.astype(float).reindex(range(VALUES.size)).to_numpy().reshape(VALUES.shape)


CASES = {
    "rank": (cs.rank, lambda g, v: g.rank(pct=True)),
    "neutralize": (cs.neutralize, lambda g, v: v - g.transform("mean")),
    "zscore": (cs.zscore, lambda g, v: ((v - g.transform("mean")) / g.transform("std")).where(g.transform("nunique") > 1, 0)),
    "top": (lambda v, g, **k: cs.top_n(v, 2, g, **k), lambda g, v: g.rank("first", ascending=False) <= 2),
    "bottom": (lambda v, g, **k: cs.bottom_n(v, 20, g, **k), lambda g, v: g.rank("first") <= 20),
}  # fmt: skip


@pytest.mark.parametrize("groups", [None, GROUPS], ids=["all", "groups"])
@pytest.mark.parametrize(("ours", "theirs"), CASES.values(), ids=CASES)
def test_a_cross_section_equals_pandas(ours, theirs, groups, monkeypatch):
    found, expected = ours(VALUES, groups), by_pandas(theirs, groups)
    np.testing.assert_allclose(
        found, expected == 1 if found.dtype == bool else expected, atol=1e-12
    )
    # A row is the same, bit for bit, whichever other rows are worked out.
    monkeypatch.setattr(cs, "_BLOCK", 30)
    at = np.arange(40) % 7 == 0
    some = ours(np.nan_to_num(VALUES), groups, where=~np.isnan(VALUES), at=at)
    np.testing.assert_array_equal(some[at], found[at])
    assert not (some[~at] > 0).any()


def test_groups_may_be_a_label_for_each_symbol():
    found = cs.neutralize([[1, 3, 10, 7]], ["Tech", "Tech", "Oil", None])
    np.testing.assert_array_equal(found, [[-1, 1, 0, np.nan]])
    with pytest.raises(fs.ForestepError, match="each of the 4 symbols"):
        cs.rank([[1, 3, 10, 7]], ["Tech"])
    with pytest.raises(fs.ForestepError, match="must be a matrix"):
        cs.rank([1, 2])


def test_a_scheduled_rotation_is_proven_and_one_that_reads_ahead_is_stopped():
    class Rotation(fs.Strategy):
        ahead: int = 0

        def weights(self, bars):
            close = bars.matrix("close")
            score = ta.rocp(np.roll(close, -self.ahead, axis=0) if self.ahead else close, 5)
            return bars.rebalance("weekly", cs.top_n(score, 1, at=bars.schedule("weekly")))

    stocks = {name: fs.sample_bars(400, seed=seed) for seed, name in enumerate("ABC")}
    assert fs.backtest(Rotation(), stocks).guard == "proven"
    with pytest.raises(fs.LookAheadError):
        fs.backtest(Rotation(ahead=5), stocks)
