"""Trials that run in batches must equal their own backtests bit for bit."""

import itertools

import numpy as np
import pytest

import forestep as fs
from forestep import indicators as ta
from forestep.trading.sweeps.trials import TrialRunner

BARS = fs.sample_bars(600)
GRID = {"fast": [3, 5, 9, 14], "slow": [8, 20, 33, 50], "level": [0.5, 1.5]}


def cross(s, b):
    return ta.sma(b.close, s.fast) > ta.sma(b.close, s.slow) + s.level


def checked(s, b):
    if s.fast >= s.slow or not isinstance(s.fast, int):
        raise ValueError("fast must be below slow")
    return fs.Rules(enter=cross(s, b), max_bars=s.fast)


def written_into(s, b):
    rsi, before = ta.rsi(b.close, s.fast), np.zeros_like(b.close)
    rsi[np.isnan(rsi)] = s.slow
    before[1:] = rsi[:-1]
    up = rsi > before * s.level
    up &= ~cross(s, b)
    return fs.Rules(enter=up, exit=rsi >= 20 + s.slow)


def shifted(s, b):
    before = np.append(np.full(s.fast, np.nan), b.close[: -s.fast])
    return fs.Rules(enter=100 * (b.close / before - 1) > s.level, max_bars=s.slow)


def bands(s, b):
    upper, middle, lower = ta.bbands(b.close, s.slow, s.level, nbdevdn=s.level)
    s.track(middle, f"Middle of {s.slow}")
    short = ta.crossunder(b.close, upper) | ta.crossover(
        70 - s.fast, ta.rsi(b.close, s.slow) * s.level
    )
    stop = fs.points(s.level * ta.atr(b.high, b.low, b.close, s.fast + 1))
    return fs.Rules(enter=b.close <= lower, enter_short=short, trailing_stop=stop, qty=s.fast)


BATCHED = {
    "cross": lambda s, b: fs.Rules(enter=(up := cross(s, b)), exit=~up),
    "a check of its parameters": checked,
    "written into": written_into,
    "shifted by a parameter": shifted,
    "bands": bands,
    "a branch": lambda s, b: fs.Rules(
        enter=cross(s, b) if s.level < 1 else ~cross(s, b), max_bars=3
    ),
    "brackets": lambda s, b: fs.Rules(
        enter=cross(s, b),
        stop_loss=fs.percent(s.level),
        targets=[(fs.percent(2 * s.level), 0.5)],
        weight=np.where(b.close > b.open, 1 / s.fast, 0.5),
    ),
    "a level that fails": lambda s, b: fs.Rules(enter=cross(s, b), qty=10 - s.fast, max_bars=2),
    "a period that fails unseen": lambda s, b: (
        s.track(ta.sma(b.close, 9 - s.fast)) is None or fs.Rules(enter=cross(s, b), max_bars=2)
    ),
    "weeks": lambda s, b: fs.Rules(
        enter=b.close > b.timeframe("1w", lambda weeks: ta.sma(weeks.close, s.fast)),
        max_bars=s.slow,
    ),
}
ONE_BY_ONE = {
    "text that decides": lambda s, b: fs.Rules(
        enter=cross(s, b) ^ (f"{s.fast}" == "5"), max_bars=2
    ),
    "a length": lambda s, b: fs.Rules(enter=cross(s, b[: len(b)]), max_bars=2),
    "a type": lambda s, b: fs.Rules(enter=cross(s, b) ^ (type(s.fast) is int), max_bars=2),
}


def strategy_of(rules):
    annotations = {"fast": int, "slow": int, "level": float}
    return type("Swept", (fs.Strategy,), {"rules": rules, "__annotations__": annotations})


def assert_rows_equal_backtests(kind, bars, **settings):
    table = fs.sweep(kind, bars, GRID, **settings)
    for values, row in zip(itertools.product(*GRID.values()), table.to_dicts(), strict=True):
        strategy = kind(**dict(zip(GRID, values, strict=True)))
        if row["error"]:
            with pytest.raises(fs.ForestepError):
                fs.backtest(strategy, bars, guard=False, **settings)
        else:
            stats = fs.backtest(strategy, bars, guard=False, **settings).stats
            assert repr({name: row[name] for name in stats}) == repr(stats), strategy
    return table


@pytest.fixture
def alone(monkeypatch):
    """The trials that ran well one by one."""
    trials, run = [], TrialRunner.__call__

    def listed(self, due):
        trials.extend((batch := run(self, due)).trials)
        return batch

    monkeypatch.setattr(TrialRunner, "__call__", listed)
    return trials


@pytest.mark.parametrize("name", [*BATCHED, *ONE_BY_ONE])
def test_each_row_equals_its_backtest(name, alone):
    kind = strategy_of((BATCHED | ONE_BY_ONE)[name])
    table = assert_rows_equal_backtests(kind, BARS, commission=0.001)
    assert table["trades"].max() > 1
    assert len(alone) == (0 if name in BATCHED else len(table))


def test_code_that_keeps_a_log_runs_once_a_trial_with_the_guard_off():
    log = []
    kind = strategy_of(lambda s, b: log.append(s.fast) or fs.Rules(enter=cross(s, b), max_bars=2))
    table = fs.sweep(kind, BARS, GRID, guard=False, workers=1)
    assert log == [*table["fast"], table.best["fast"]]


@pytest.mark.parametrize(
    "settings",
    [
        {"start": "2015-06", "end": "2016-09", "risk_free": 0.03, "slippage": 0.001, "lot": 1},
        {"leverage": 5, "borrow_rate": 0.02, "margin_rate": 0.05, "spread": 0.02, "path": "better"},
        {"currency": "EUR", "instruments": {"A": {"currency": "USD"}}, "fx": {"EURUSD": 1.1}},
        {"deposits": {"2016-01-04": 5_000}},
    ],
    ids=range(4),
)
def test_so_it_does_on_a_portfolio_and_with_other_settings(settings, alone):
    bars = {"A": BARS, "B": fs.sample_bars(500, seed=1)[40:]}
    assert_rows_equal_backtests(strategy_of(bands), bars, **settings)
    assert bool(alone) == ("deposits" in settings)


@pytest.mark.parametrize("start", [None, "2015-01-02"])
def test_long_bars_give_each_row_of_its_backtest_where_lines_lie_level_for_long(start):
    # The core takes long bars in legs, and a cross may end a tie that began legs before.
    walk = fs.sample_bars(30_000, step="m")
    steps = np.repeat([3.0, 5, 6, 5, 6, 4, 5, 7], [100, 9_000, 50, 7_000, 50, 3_000, 6_000, 4_800])
    bars = walk.with_columns(line=steps)

    class Level(fs.Strategy):
        level: float = 5.0
        period: int = 10

        def rules(self, bars):
            enter = ta.crossover(bars["line"] + 0 * self.period, self.level)
            return fs.Rules(enter=enter, max_bars=self.period, qty=10, stop_loss=fs.percent(2))

    grid = {"level": [4.0, 5.0, 6.0], "period": [5, 50]}
    table = fs.sweep(Level, bars, grid, start=start, workers=1)
    assert table["trades"].to_list() == [int(not start)] * 2 + [2, 2, 1, 1]
    for row in table.iter_rows(named=True):
        stats = fs.backtest(
            Level(level=row["level"], period=row["period"]), bars, start=start
        ).stats
        assert repr({name: row[name] for name in stats}) == repr(stats)
