"""Signals that do not come from the prices: outside tables, memos, labels and the calendar."""

import numpy as np
import pandas as pd
import pytest

import forestep as fs
from benchmarks.trading.guard import first_set, styles
from forestep import indicators as ta
from tests.research.strategies import bars_of

BARS = fs.sample_bars(700, seed=2)
RETURNS = np.append(0, np.diff(np.log(BARS.close)))
NOISE = np.random.default_rng(0).normal(size=len(BARS))


def run(make, bars=BARS, **settings):
    return fs.backtest(make(bars), bars, **settings)


@pytest.mark.parametrize("name", first_set.OUTSIDE)
def test_an_outside_signal_is_stopped_if_it_foretells_and_else_unchecked(name):
    make = first_set.OUTSIDE[name].strategy
    if "next return" in name:
        with pytest.raises(fs.LookAheadError, match="beyond all chance"):
            run(make)
    else:
        result = run(make)
        assert result.guard == "unchecked"
        assert "cannot vouch" in result.notes[0]
        with pytest.raises(fs.ForestepError, match="cannot vouch"):
            fs.check_lookahead(make(BARS), BARS, cuts=2)


def test_a_table_that_only_the_dates_give_away_is_noticed_in_every_kind_of_test():
    up = pd.Series(styles.ahead(RETURNS) > 0, BARS.time)

    class Hidden(fs.Strategy):
        def rules(self, bars):
            table = getattr(pd, "hidden_table")  # noqa: B009
            own = table.reindex(bars.time, fill_value=False).to_numpy()
            return fs.Rules(enter=own, exit=~own)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(pd, "hidden_table", up, raising=False)
        for test in (fs.backtest, fs.walk_forward, lambda *given: fs.sweep(*given, {})):
            with pytest.raises(fs.LookAheadError, match="particular dates"):
                test(Hidden, BARS)


def test_a_memo_hides_no_leak():
    def centred(bars):
        return (styles.frame(bars).close.rolling(21, center=True).mean() > bars.close).to_numpy()

    class InTheClass(fs.Strategy):
        memo = {}  # noqa: RUF012

        def rules(self, bars):
            up = self.memo.setdefault("up", centred(bars))[: len(bars)]
            return fs.Rules(enter=up, exit=~up)

    class InTheInstance(InTheClass):
        def __init__(self):
            self.memo = {}

    for strategy in (InTheClass(), InTheInstance()):
        fs.backtest(strategy, BARS, guard=False)
        with pytest.raises(fs.LookAheadError):
            fs.backtest(strategy, BARS)


def test_a_log_is_no_outside_data():
    log = []
    make = styles.by_bar(lambda s, b: s.track(b.close), lambda _, ctx: log.append(ctx.close))
    assert [run(make).guard for _ in range(2)] == ["proven"] * 2


STEPS = np.arange(1_500)
PLANTED = {
    "Mondays": (0.01 * (STEPS % 5 == 0), styles.in_pandas(lambda f: f.index.day_of_week == 4)),
    "cycle, by count": (
        0.01 * np.sin(STEPS * np.pi / 10),
        styles.in_numpy(lambda b: (np.arange(len(b)) + 1) % 20 < 10),
    ),
    "cycle, by price": (
        0.01 * np.sin(STEPS * np.pi / 10),
        styles.in_pandas(lambda f: f.close.diff(2) > 0),
    ),
    "cycle, by an array": (
        0.01 * np.sin(STEPS * np.pi / 10),
        first_set.by_constructor(lambda f: (np.arange(len(f)) + 1) % 20 < 10),
    ),
}


@pytest.mark.parametrize("name", PLANTED)
def test_an_honest_strategy_may_find_a_planted_pattern(name):
    drift, make = PLANTED[name]
    noise = np.random.default_rng(0).normal(0, 0.004, len(STEPS))
    result = run(make, bars_of(100 * np.exp(np.cumsum(drift - drift.mean() + noise))))
    assert result.stats["sharpe"] > 4
    assert result.guard == ("unchecked" if "array" in name else "sampled")


LABELS = {
    "next return": styles.ahead(RETURNS),
    "its sign": np.sign(styles.ahead(RETURNS)),
    "next week's": np.log(styles.ahead(BARS.close, 5) / BARS.close),
    "next close": styles.ahead(BARS.close),
}


@pytest.mark.parametrize("name", LABELS)
def test_a_signal_that_rests_on_a_label_is_stopped(name):
    bars = BARS.with_columns(y=LABELS[name], past=RETURNS, noise=NOISE)

    def by(column):
        return styles.in_numpy(lambda b: b[column] > (b.close if name == "next close" else 0))

    by_bar = styles.by_bar(lambda *_: None, lambda _, ctx: ctx.history(1)["y"][0] % 2 > 0.5)
    for make in (by("y"), by_bar):
        with pytest.raises(fs.LookAheadError, match="the column 'y'"):
            run(make, bars)
    assert {run(by(column), bars).guard for column in ("past", "noise")} == {"proven"}


def test_a_column_with_a_real_edge_is_no_label():
    score = 0.3 * np.nan_to_num(styles.ahead(RETURNS)) / RETURNS.std() + NOISE
    assert run(styles.in_numpy(lambda b: b["x"] > 0), BARS.with_columns(x=score)).guard == "proven"


def test_columns_are_cut_and_traced_as_prices_are():
    bars = BARS.with_columns(x=NOISE)
    assert run(styles.in_numpy(lambda b: ta.sma(b["x"], 5) > 0), bars).guard == "proven"
    for leak in (lambda b: styles.ahead(b["x"]) > 0, lambda b: b["x"] > b["x"].mean()):
        with pytest.raises(fs.LookAheadError):
            run(styles.in_numpy(leak), bars)
    kept = styles.by_bar(lambda _, b: styles.ahead(b["x"]), lambda x, ctx: x[ctx.index] > 0)
    with pytest.raises(fs.LookAheadError, match="what it orders"):
        run(kept, bars)
