"""Runs share nothing that one of them could change."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import forestep as fs
from tests.research.strategies import CrossByBar

BARS = fs.sample_bars(300)


def act(closes, ctx):
    closes.append(ctx.close)
    ctx.target(qty=float(ctx.close > sum(closes) / len(closes)))


class Remembering(fs.Strategy):
    unused: int = 0

    def on_bar(self, ctx):
        act(self.closes, ctx)


class InADefault(Remembering):
    closes: list = []  # noqa: RUF012


class InTheConstructor(Remembering):
    def __init__(self, **params):
        super().__init__(**params)
        self.closes, self.held = [], {"lock": threading.Lock()}


class InTheClass(Remembering):
    closes = []  # noqa: RUF012


class ByTheClassName(Remembering):
    closes = []  # noqa: RUF012

    def on_bar(self, ctx):
        act(ByTheClassName.closes, ctx)


@pytest.mark.parametrize("kind", [InADefault, InTheConstructor, InTheClass, ByTheClassName])
def test_a_list_starts_anew_in_every_run(kind):
    strategy = kind()
    first, second = (fs.backtest(strategy, BARS) for _ in range(2))
    assert first.stats == second.stats
    assert (strategy.closes, second.strategy.closes) == ([], BARS.close.tolist())
    table = fs.sweep(strategy, BARS, {"unused": range(3)}, workers=1)
    assert set(table["final_equity"]) == {table.result.equity[-1], first.equity[-1]}


@pytest.mark.parametrize("kind", [CrossByBar, InTheClass])
def test_threads_may_share_one_instance(kind):
    strategy, all_bars = kind(), [fs.sample_bars(2_000, seed=seed) for seed in range(8)]
    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(lambda bars: fs.backtest(strategy, bars).stats, all_bars))
    assert together == [fs.backtest(kind(), bars).stats for bars in all_bars]
