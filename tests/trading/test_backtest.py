"""The strategy styles, the statistics and the result."""

import gc
import math
import pickle

import numpy as np
import polars as pl
import pytest
from pytest import approx

import forestep as fs
from benchmarks.trading.strategies import Cross, CrossByBar
from forestep import indicators as ta
from forestep._core import trading as core
from tests.trading.scripted import bars_of, play

BARS = fs.sample_bars(600)


def ruled(bars, settings=(), **rules):
    class Ruled(fs.Strategy):
        def rules(self, bars):
            cut = {k: v[: len(bars)] if isinstance(v, list) else v for k, v in rules.items()}
            return fs.Rules(**cut)

    return fs.backtest(Ruled(), bars, **dict(settings))


def assert_styles_agree(bars):
    by_rules, by_bar = (
        fs.backtest(s(), bars, commission=0.001, cash=1e7) for s in (Cross, CrossByBar)
    )
    assert len(by_rules.fills) > 10
    assert by_rules.fills.equals(by_bar.fills)
    assert np.array_equal(by_rules.equity, by_bar.equity)


def test_both_styles_give_identical_fills():
    assert_styles_agree(BARS)


def test_both_styles_give_identical_fills_on_the_real_histories(shared):
    history = shared / "bars" / "history"
    for path in [*history.glob("*.csv"), history / "EURUSD_M1"]:
        assert_styles_agree(fs.read_bars(path))


def test_statistics_equal_their_definitions():
    result = fs.backtest("sma-cross", BARS, commission=0.001, risk_free=0.02)
    equity, stats = result.equity, result.stats
    years = (BARS.time[-1] - BARS.time[0]) / np.timedelta64(1, "D") / 365.25
    periods = (len(BARS) - 1) / years
    excess = np.diff(equity) / equity[:-1] - 0.02 / periods
    peaks = np.maximum.accumulate(equity)
    closed = result.trades.filter(~pl.col("open"))["pnl"].to_numpy()
    at_peak = np.flatnonzero(np.append(equity >= peaks, True))
    held = fs.backtest("buy-and-hold", BARS, commission=0.001, risk_free=0.02).stats
    first_night = (BARS.time[1] - BARS.time[0]) / np.timedelta64(365, "D")
    expected = {
        "total_return": equity[-1] / 100_000 - 1,
        "annual_return": (equity[-1] / 100_000) ** (1 / years) - 1,
        "volatility": excess.std(ddof=1) * math.sqrt(periods),
        "sharpe": excess.mean() / excess.std(ddof=1) * math.sqrt(periods),
        "sortino": excess.mean() / np.sqrt(np.mean(excess.clip(max=0) ** 2)) * math.sqrt(periods),
        "max_drawdown": (1 - equity / peaks).max(),
        "longest_drawdown_bars": np.diff(at_peak).max() - 1,
        "exposure": np.mean(result.position() != 0),
        "trades": len(result.trades),
        "win_rate": np.mean(closed > 0),
        "profit_factor": closed[closed > 0].sum() / -closed[closed < 0].sum(),
        "fees": 0.001 * (result.fills["qty"].abs() * result.fills["price"]).sum(),
        "buy_and_hold_return": (1 + 0.02 * first_night) * BARS.close[-1] / (BARS.open[1] * 1.001)
        - 1,
        "buy_and_hold_sharpe": held["sharpe"],
    }
    assert {name: stats[name] for name in expected} == approx(expected, rel=1e-9)


def test_returns_around_a_deposit_are_time_weighted():
    script = {0: lambda ctx: ctx.buy(qty=10), 2: lambda ctx: ctx.target(weight=1)}
    bars = bars_of(100, 100, 110, 110, 121)
    result = play(script, bars, cash=1_000, deposits={"2024-01-04": 5_000})
    assert result.stats["total_return"] == approx(0.21)


def test_rules_reverse_and_an_exit_wins_over_an_entry():
    result = ruled(
        bars_of(*[100] * 6),
        enter=[1, 1, 0, 0, 1, 0],
        exit=[1, 0, 0, 0, 0, 0],
        enter_short=[0, 0, 1, 1, 0, 0],
        qty=[9, 2, 3, 9, 4, 9],
    )
    assert list(result.position()) == [0, 0, 2, -3, -3, 4]


@pytest.mark.parametrize(
    ("rules", "fills"),
    [({}, 1), ({"entry_bars": 2}, 0), ({"entry_bars": 3}, 1), ({"exit": [0, 0, 1, 0]}, 0)],
)
def test_a_limit_entry_of_rules_waits_until_withdrawn(rules, fills):
    result = ruled(bars_of(100, 100, 100, 90), enter=[1, 0, 0, 0], limit=95, **rules)
    assert len(result.fills) == fills


def test_signals_may_be_polars_series_with_nulls():
    class Shifted(fs.Strategy):
        def rules(self, bars):
            close = pl.Series(bars.close)
            return fs.Rules(enter=close > close.shift(1), exit=close < close.shift(1), qty=1)

    assert list(fs.backtest(Shifted(), bars_of(5, 6, 4, 4)).position()) == [0, 0, 1, 0]


def test_warm_up_feeds_indicators_but_not_returns():
    start, end = BARS.time[[200, 400]].astype("datetime64[D]")
    result = fs.backtest("sma-cross", BARS, start=str(start), end=str(end))
    assert np.array_equal(result.time, BARS.time[200:401])
    assert result.equity[0] == 100_000
    up = ta.sma(BARS.close, 10) > ta.sma(BARS.close, 30)
    assert np.array_equal(result.position()[1:] > 0, up[200:400])


def test_unaligned_calendars_value_a_symbol_at_its_last_close():
    days = np.datetime64("2024-01-01") + np.array([0, 2, 4], dtype="timedelta64[D]")
    bars = {"A": bars_of(10, 10, 12, time=days), "B": bars_of(*[50] * 5)}
    seen = []
    script = {step: lambda ctx: seen.append((ctx["A"].has_bar, ctx["A"].index)) for step in (1, 2)}
    result = play({0: lambda ctx: ctx["A"].buy(qty=1), **script}, bars, cash=100)
    assert list(result.equity) == [100, 100, 100, 100, 102]
    assert seen == [(False, 0), (True, 1)]
    assert fs.Universe(bars).matrix("close")[:, 0].tolist() == [10, 10, 10, 10, 12]


def test_rules_per_symbol_share_one_account():
    bars = {name: fs.sample_bars(300, seed=seed) for seed, name in enumerate("AB")}
    gains = [fs.backtest(Cross(), own).equity - 100_000 for own in bars.values()]
    assert fs.backtest(Cross(), bars).equity == approx(100_000 + sum(gains))


def test_momentum_rotation_holds_the_leader_and_skips_a_delisted_symbol():
    rising = 100 * 1.01 ** np.arange(12)
    bars = {
        "slow": bars_of(*rising),
        "fast": bars_of(*(rising**4)[:5]),
        "down": bars_of(*rising[::-1]),
    }
    from forestep_plugins.strategies.rotation import MomentumRotation

    weights = MomentumRotation(lookback=3, top=1, every=3).weights(fs.Universe(bars))
    assert weights[[3, 6, 9]].tolist() == [[0, 1, 0], [1, 0, 0], [1, 0, 0]]
    assert np.isnan(np.delete(weights, [3, 6, 9], axis=0)).all()


def test_breakout_leaves_by_its_stop_and_reversion_by_its_signal():
    reasons = {
        name: set(fs.backtest(name, BARS).trades["exit_reason"]) - {"open"}
        for name in ("breakout", "rsi-reversion")
    }
    assert reasons == {"breakout": {"trailing_stop"}, "rsi-reversion": {"exit"}}


def test_bars_with_and_without_a_zone_do_not_share_an_account():
    hourly = fs.sample_bars(1_000, step="h")
    zoned = fs.Bars(**hourly.arrays())
    with pytest.raises(fs.ForestepError, match="time zone"):
        fs.backtest(Cross(), {"A": hourly, "B": zoned})


def test_one_instance_runs_twice_alike_even_if_it_overwrites_its_parameters():
    class Careless(fs.Strategy):
        fast: int = 5
        count: int = 0

        def setup(self, bars):
            self.fast = self.track(ta.sma(bars.close, self.fast))

        def on_bar(self, ctx):
            self.count += 1
            if self.count == 20:
                ctx.buy(qty=self.fast.now - self.fast.ago(3) + 50)

    strategy = Careless(fast=8)
    first, second = fs.backtest(strategy, BARS), fs.backtest(strategy, BARS)
    assert (strategy.count, second.strategy.count) == (0, len(BARS))
    assert first.fills.equals(second.fills)
    assert second.params == {"fast": 8, "count": 0}


def test_tracks_read_backwards_only():
    class Reader(fs.Strategy):
        back: int = 1

        def setup(self, bars):
            self.close, self.seen = self.track(bars.close), []

        def on_bar(self, ctx):
            self.seen.append((self.close.now, self.close.ago(self.back), len(ctx.history(2))))

    strategy = Reader()
    result = fs.backtest(strategy, bars_of(1, 2, 3))
    np.testing.assert_array_equal(result.strategy.seen, [(1, np.nan, 1), (2, 1, 2), (3, 2, 2)])
    assert [track.name for track in result.tracks] == ["close"]
    with pytest.raises(fs.ForestepError, match="nothing reads forward"):
        fs.backtest(Reader(back=-1), bars_of(1, 2, 3))


def test_a_context_kept_after_its_run_is_harmless():
    kept = []
    play({1: kept.append}, bars_of(1, 2, 3))
    gc.collect()
    assert (kept[0].index, kept[0].close) == (2, 3)
    with pytest.raises(fs.ForestepError, match="while the run lasts"):
        kept[0].buy(qty=1)
    for stray in (lambda: fs.Track().now, lambda: fs.Context().close, lambda: fs.Context().cash):
        with pytest.raises(fs.ForestepError, match="only in on_bar"):
            stray()


def test_the_core_refuses_arrays_that_do_not_fit():
    run = core.Run(fs.Market(BARS).native)
    short = np.zeros(5)
    for call in (
        lambda: run.add_rules({"enter": short > 0}),
        lambda: run.add_rules({"qty": short}),
        lambda: run.set_weights(short),
        lambda: core.attach_series(fs.Track(), run, 0, short),
        lambda: core.attach_account(fs.Context(), run, 7),
        lambda: core.attach_account(object(), run, 0),
        lambda: core.Market({"end": np.zeros(0, np.int64), "instruments": []}),
    ):
        with pytest.raises(fs.ForestepError):
            call()
    assert core.measure_curve(np.zeros(0), 0)[4:] == (0, 0)


def test_strided_and_narrow_arrays_give_the_same_run():
    wide = np.repeat(BARS.close > 100, 2)
    strided = ruled(BARS, enter=list(wide[::2]), exit=list(~wide[::2]), qty=np.float32(2))

    class Strided(fs.Strategy):
        def rules(self, bars):
            up = np.repeat(bars.close > 100, 2)
            return fs.Rules(enter=up[::2], exit=(~up)[::2], qty=np.full(2 * len(bars), 2)[::2])

    assert len(strided.fills) > 2
    assert fs.backtest(Strided(), BARS).fills.equals(strided.fills)


def test_the_other_path_bounds_the_band():
    result = ruled(BARS, enter=True, stop_loss=fs.percent(0.4), take_profit=fs.percent(0.4), qty=1)
    assert result.stats["ambiguous_bars"] > 10
    assert (result.other_path.equity >= result.equity).all()
    assert result.other_path.equity[-1] > result.equity[-1]


@pytest.mark.parametrize("format", ["csv", "parquet"])
def test_export(tmp_path, format):
    result = fs.backtest(Cross(), BARS)
    result.export(tmp_path / "out", format)
    read = pl.read_csv if format == "csv" else pl.read_parquet
    assert (
        read(tmp_path / "out" / f"fills.{format}")["qty"].to_list() == result.fills["qty"].to_list()
    )
    assert read(tmp_path / "out" / f"equity.{format}")["equity"].to_list() == list(result.equity)


def test_a_result_survives_pickling():
    result = fs.backtest(CrossByBar(), BARS)
    copy = pickle.loads(pickle.dumps(result))
    assert copy.fills.equals(result.fills)
    assert copy.stats["sharpe"] == result.stats["sharpe"]


def test_the_notebook_view_escapes_names():
    shown = fs.backtest(Cross(), BARS.renamed("<b>X"))._repr_html_()
    assert "&lt;b&gt;X" in shown
    assert "Buy and hold" in shown


def test_a_single_bar_is_a_run_with_no_figures_invented():
    stats = fs.backtest("buy-and-hold", bars_of(100)).stats
    assert (stats["total_return"], stats["trades"]) == (0, 0)
    assert math.isnan(stats["sharpe"])


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"comission": 0.1}, "Did you mean 'commission'"),
        ({"commission": 5}, "use fee_flat"),
        ({"commission": -0.1}, "0 or more"),
        ({"cash": 0}, "above 0"),
        ({"cash": math.nan}, "finite"),
        ({"spread": "file"}, "no spread column"),
        ({"start": "2099"}, "No bar lies between"),
        ({"start": "01/02/2016"}, "start must be a date"),
        ({"instruments": {"SYNT": {"lot": 1}}}, "Did you mean 'SYNTH'"),
        ({"instruments": {"SYNTH": {"lots": 1}}}, "Did you mean 'lot'"),
        ({"deposits": {"1999-01-01": 5}}, "outside the dates"),
        ({"deposits": {"2015-02-02": -1e6}}, "would empty the account"),
        ({"engine": "backtrade"}, "Unknown engine"),
    ],
)
def test_bad_settings_are_named(settings, message):
    with pytest.raises(fs.ForestepError, match=message):
        fs.backtest(Cross(), BARS, **settings)


@pytest.mark.parametrize(
    ("rules", "message"),
    [
        ({"enter": np.ones(3, bool)}, "one value for each of the 600 bars"),
        ({"enter": list(BARS.close)}, "must hold true or false"),
        ({"enter": True, "qty": 1, "weight": 1}, "one size"),
        ({"enter": True, "qty": "ten"}, "must give numbers"),
    ],
)
def test_bad_rules_are_named(rules, message):
    with pytest.raises(fs.ForestepError, match=message):
        ruled(BARS, **rules)


@pytest.mark.parametrize("wrong", [{"count": 0}, {"count": 2.5}, {"seed": -1}, {"step": "1h"}])
def test_a_sample_that_cannot_be_made_is_refused(wrong):
    with pytest.raises(fs.ForestepError, match=next(iter(wrong))):
        fs.sample_bars(**wrong)


def test_a_parameter_given_as_a_setting_is_named():
    with pytest.raises(fs.ForestepError, match=r"write SmaCross\(fast=5\)"):
        fs.backtest("sma-cross", BARS, fast=5)
