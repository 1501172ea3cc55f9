import numpy as np
import pandas as pd
import pytest

import forestep as fs
from benchmarks.trading.guard import first_set, styles
from forestep import indicators as ta
from forestep import registry
from tests.research import strategies

BARS = fs.sample_bars(6_000, seed=3, step="h")


def basket(count, bars=1_500):
    return {f"S{n}": fs.sample_bars(bars, seed=n)[3 * n :] for n in range(count)}


def by_rules(make):
    class Planted(fs.Strategy):
        def rules(self, bars):
            return make(bars)

    return Planted


def long_while(signal):
    return by_rules(lambda b: fs.Rules(enter=(up := np.asarray(signal(b))), exit=~up))


def series(bars):
    return pd.Series(bars.close, index=bars.time)


def ahead(values, by=1):
    return np.append(values[by:], np.full(min(by, len(values)), np.nan))


def trend(bars):
    return ta.sma(bars.close, 10) > ta.sma(bars.close, 30)


def fitted(bars):
    steps = np.arange(len(bars))
    return np.polyval(np.polyfit(steps, bars.close, 1), steps)


def day_close(bars):
    return series(bars).resample("D").last().reindex(bars.time, method="ffill").to_numpy()


def weekly_sample(bars):
    return series(bars).where(np.arange(len(bars)) % 7 == 0)


def jump(bars):
    return ahead(bars.close) / bars.close - 1


RAREST = np.sort(jump(BARS)[:-1])[-2]
LEAKS = {
    "shift": lambda b: series(b).shift(-1) > series(b),
    "far shift": lambda b: ahead(b.close, 500) > b.close,
    "roll": lambda b: np.roll(b.close, -1) > b.close,
    "roll that wraps the last bar to the first": lambda b: b.close > np.roll(b.close, 1),
    "next candle": lambda b: ahead(b.close) > ahead(b.open),
    "next volume": lambda b: ahead(b.volume) > 3 * b.volume,
    "centred window": lambda b: series(b).rolling(21, center=True).mean() > series(b),
    "centred convolution": lambda b: np.convolve(b.close, np.ones(5) / 5, "same") > b.close,
    "gradient": lambda b: np.gradient(b.close) > 0,
    "mean": lambda b: b.close < b.close.mean(),
    "std": lambda b: ta.stddev(b.close, 20) < 0.1 * b.close.std(),
    "max": lambda b: b.close < 0.7 * b.close.max(),
    "quantile": lambda b: ta.rsi(b.close) < np.nanquantile(ta.rsi(b.close), 0.3),
    "rank": lambda b: series(b).rank(pct=True) < 0.5,
    "fit": lambda b: b.close < fitted(b),
    "backward fill": lambda b: weekly_sample(b).bfill() > series(b),
    "backward fill of the warm-up": lambda b: series(b).rolling(50).mean().bfill() > series(b),
    "interpolation": lambda b: weekly_sample(b).interpolate() > weekly_sample(b).ffill(),
    "reversed cumulative": lambda b: np.minimum.accumulate(b.close[::-1])[::-1] >= b.close,
    "longer timeframe by hand": lambda b: day_close(b) > b.close,
    "rare": lambda b: jump(b) > RAREST,
    "rare beside a common signal": lambda b: trend(b) | (jump(b) > RAREST),
    "rare veto": lambda b: trend(b) & ~(jump(b) < -RAREST),
    "late": lambda b: np.where(np.arange(len(b)) > 5_000, jump(b) > 0, trend(b)),
    "length": lambda b: np.arange(len(b)) > len(b) // 2,
}


@pytest.mark.parametrize("kind", LEAKS)
def test_a_leak_in_a_signal_is_caught(kind):
    with pytest.raises(fs.LookAheadError, match=r"Planted: `(enter|exit)` at bar \d+ \(2015-"):
        fs.backtest(long_while(LEAKS[kind]), BARS)


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("qty", lambda b: np.where(jump(b) > 0, 10.0, 1.0)),
        ("qty", lambda b: np.where(jump(b) > RAREST, 10.0, 1.0)),
        ("qty", lambda b: 1_000 / b.close.mean()),
        ("stop_loss", lambda b: np.fmin(ahead(b.low), b.low) * 0.99),
        ("take_profit", lambda b: fs.points(np.full(len(b), b.close.std() + 1))),
    ],
    ids=range(5),
)
def test_a_leak_in_a_size_or_level_is_caught(name, values):
    strategy = by_rules(lambda b: fs.Rules(enter=trend(b), exit=~trend(b), **{name: values(b)}))
    with pytest.raises(fs.LookAheadError, match=f"`{name}`"):
        fs.backtest(strategy, BARS)


def test_the_error_names_the_first_bar_and_can_be_switched_off():
    strategy = long_while(LEAKS["rare"])
    with pytest.raises(fs.LookAheadError, match=f"at bar {np.argmax(jump(BARS) > RAREST)} "):
        fs.backtest(strategy, BARS)
    assert fs.backtest(strategy, BARS, guard=False).stats["trades"] == 1


@pytest.mark.parametrize("symbols", [3, 40])
def test_a_leak_in_a_portfolio_is_caught(symbols):
    class Winner(fs.Strategy):
        def weights(self, bars):
            rise = np.nan_to_num(bars.matrix(jump))
            return (rise == rise.max(axis=1, keepdims=True)) / len(bars)

    class Calmest(fs.Strategy):
        def weights(self, bars):
            risk = np.nanstd(bars.matrix(), axis=0)
            return np.ones((len(bars.time), 1)) / risk / np.nansum(1 / risk)

    for strategy in (Winner, Calmest):
        with pytest.raises(fs.LookAheadError, match="`weights`"):
            fs.backtest(strategy, basket(symbols))
    with pytest.raises(fs.LookAheadError, match=r"of S\d"):
        fs.backtest(long_while(LEAKS["shift"]), basket(symbols))


def leaving_early(bars):
    weights = np.where(np.isnan(bars.matrix()), 0, 1 / len(bars))
    for place, own in enumerate(bars.values()):
        if len(own) and own.time[-1] < bars.time[-1]:
            weights[max(bars.time.searchsorted(own.time[-1]) - 3, 0) :, place] = 0
    return weights


def filled_backwards(bars):
    price = pd.DataFrame(bars.matrix()).bfill().to_numpy()
    return np.nan_to_num(price / np.nansum(price, axis=1, keepdims=True) * ~np.isnan(bars.matrix()))


@pytest.mark.parametrize("symbols", [3, 30])
@pytest.mark.parametrize("weights", [leaving_early, filled_backwards])
def test_knowing_of_a_listing_or_delisting_is_caught(weights, symbols):
    bars = {f"S{n}": fs.sample_bars(900, seed=n) for n in range(symbols)}
    bars["S1"] = bars["S1"][:700] if weights is leaving_early else bars["S1"][500:]
    with pytest.raises(fs.LookAheadError, match="`weights`"):
        fs.backtest(type("Planted", (fs.Strategy,), {"weights": staticmethod(weights)}), bars)


@pytest.mark.parametrize(
    "name",
    [
        "weights, zero at first",
        "on_bar: late",
        "among many trades: vetoed on Fridays",
        "among many trades: vetoed by the week",
        "on_bar: when overbought",
        "pandas: in turbulence",
        "pandas: when oversold",
        "pandas: vetoed at the month's end",
        "kept: vetoed at the month's end",
    ],
)
def test_a_leak_that_acts_only_at_times_is_caught_where_it_pays(name):
    bars = fs.sample_bars(2_500, seed=1)
    moves = np.diff(np.log(bars.close), prepend=0)[1:] * (1 + 2 * (np.arange(2_499) % 300 < 20))
    bars = strategies.bars_of(100 * np.exp(np.cumsum(moves)))
    with pytest.raises(fs.LookAheadError):
        fs.backtest(first_set.LEAKY[name].strategy(bars), bars)


@pytest.mark.parametrize("style", [styles.in_pandas, styles.kept])
def test_a_late_leak_in_a_long_history_is_caught(style):
    bars = fs.sample_bars(120_000, step="m")
    late = style(lambda f: np.where(f.index > bars.time[-999], styles.coming(f) > 0, False))
    with pytest.raises(fs.LookAheadError, match=r"Look-ahead in .* at bar 119"):
        fs.backtest(late(bars), bars)


def test_a_better_result_is_probed_harder():
    def reruns(bars):
        calls = []
        fs.backtest(long_while(lambda b: calls.append(len(b)) or trend(b)), bars)
        return len(calls)

    wave = strategies.bars_of(100 + 10 * np.sin(np.arange(2_000) / 50))
    assert reruns(BARS[:2_000]) == reruns(BARS[:2_000]) < reruns(wave) / 2


def by_bar(prepare, wants):
    class Planted(fs.Strategy):
        def setup(self, bars):
            self.kept = prepare(self, bars)

        def on_bar(self, ctx):
            if not wants(self.kept, ctx):
                ctx.close_position()
            elif not ctx.position:
                ctx.buy(qty=1)

    return Planted


def test_a_leak_in_a_track_is_caught():
    strategy = by_bar(lambda s, b: s.track(ahead(b.close)), lambda kept, ctx: kept.now > ctx.close)
    with pytest.raises(fs.LookAheadError, match="`track kept` at bar 0"):
        fs.backtest(strategy, BARS)


@pytest.mark.parametrize(
    ("prepare", "wants"),
    [
        (lambda s, b: b.close, lambda c, ctx: c[min(ctx.index + 1, len(c) - 1)] > ctx.close),
        (lambda s, b: b, lambda b, ctx: b.close[ctx.index : ctx.index + 5].max() > ctx.close),
        (lambda s, b: {"next": list(jump(b))}, lambda d, ctx: d["next"][ctx.index] > RAREST),
        (lambda s, b: float(b.close.mean()), lambda mean, ctx: ctx.close < mean),
    ],
    ids=["next index", "slice", "rare, in a list", "mean"],
)
def test_untracked_data_that_on_bar_reads_ahead_is_caught(prepare, wants):
    with pytest.raises(fs.LookAheadError, match="what it orders at bar"):
        fs.backtest(by_bar(prepare, wants), BARS)


def needs_3000(bars):
    if len(bars) < 3_000:
        raise ValueError("too short")
    return trend(bars)


def noisy_mean(bars, period):
    """A trailing mean whose rounding depends on the whole series."""
    size = len(bars) + period
    spectrum = np.fft.rfft(bars.close, size) * np.fft.rfft(np.ones(period) / period, size)
    return np.fft.irfft(spectrum, size)[: len(bars)]


def seeded(bars):
    random = np.random.default_rng(1)
    return fs.Rules(enter=random.random(len(bars)) < 0.02, exit=random.random(len(bars)) < 0.02)


def noisy_track(strategy, bars):
    return strategy.track(noisy_mean(bars, 5).astype("float32"))


STEPS = np.round(BARS.close / 4) * 4
TIED = fs.Bars(time=BARS.time, open=STEPS, high=STEPS, low=STEPS, close=STEPS)
HONEST = {
    "raises on few bars": long_while(needs_3000),
    "waits for enough bars": by_rules(
        lambda b: fs.Rules(enter=trend(b), qty=1) if len(b) > 1_000 else fs.Rules()
    ),
    "rounding decides ties": long_while(lambda b: noisy_mean(b, 3) > noisy_mean(b, 6)),
    "rounding in a track": by_bar(noisy_track, lambda mean, ctx: mean.now > ctx.close),
    "seeded draws": by_rules(seeded),
    "expanding mean": long_while(lambda b: series(b) < series(b).expanding().mean()),
    "timeframe": long_while(lambda b: b.timeframe("1d", lambda d: ta.sma(d.close, 3)) < b.close),
    "size unused in the warm-up": by_rules(
        lambda b: fs.Rules(enter=trend(b), qty=series(b).rolling(5).mean().bfill() / 100)
    ),
    "untracked, read at the bar": by_bar(lambda s, b: trend(b), lambda up, ctx: up[ctx.index]),
    "leaves before the end": by_bar(lambda s, b: len(b), lambda n, ctx: ctx.index < n - 2),
}


@pytest.mark.parametrize("bars", [BARS, TIED], ids=["walk", "ties"])
@pytest.mark.parametrize("kind", HONEST)
def test_honest_code_raises_no_alarm(kind, bars):
    result = fs.backtest(HONEST[kind], bars)
    assert result.stats["trades"]
    assert not result.notes
    assert result.guard in ("proven", "sampled")


def test_a_leak_is_caught_in_code_that_raises_on_few_bars():
    with pytest.raises(fs.LookAheadError):
        fs.backtest(long_while(lambda b: needs_3000(b) & (jump(b) > 0)), BARS)


def test_bars_before_the_start_may_be_fitted_on():
    strategy = long_while(lambda b: b.close > b.close[:1_000].mean())
    assert fs.backtest(strategy, BARS, start=BARS.time[1_000]).stats["bars"] == 5_000
    with pytest.raises(fs.LookAheadError):
        fs.backtest(strategy, BARS)


def test_code_that_cannot_be_rerun_is_said_to_be_unchecked():
    strategy = long_while(lambda b: {id(BARS.close): trend(b)}[id(b.close)])
    result = fs.backtest(strategy, BARS)
    assert "could not check" in result.notes[0]
    assert result.guard == "unchecked"


def test_the_thorough_check_never_clears_what_it_could_not_run():
    def wary(bars):
        if np.abs(np.diff(np.log(bars.close))).max(initial=0) > 0.1 or np.ptp(bars.close[-9:]) == 0:
            raise ValueError("a bad tick")
        return trend(bars)

    with pytest.raises(fs.ForestepError, match="could not check"):
        fs.check_lookahead(long_while(wary), BARS[:500], cuts=10)


def test_randomness_without_a_seed_is_told_apart():
    strategy = long_while(lambda b: np.random.default_rng().random(len(b)) < 0.5)
    with pytest.raises(fs.UnrepeatableError, match="without a seed"):
        fs.backtest(strategy, BARS)


def test_reruns_print_nothing_and_call_on_bar_only_if_they_must(capsys):
    calls = []

    def prepare(strategy, bars):
        print("preparing")
        return [strategy.track(bars.close), 0, {}]

    fs.backtest(by_bar(prepare, lambda kept, ctx: calls.append(ctx.index)), BARS)
    assert calls == list(range(len(BARS)))
    assert capsys.readouterr().out == "preparing\n"


@pytest.mark.parametrize("count", [1, 2, 3, 40])
def test_very_few_bars_are_checked_too(count):
    assert len(fs.backtest("sma-cross", BARS[:count]).equity) == count


BUILT_IN = ["buy-and-hold", "sma-cross", "rsi-reversion", "breakout", "momentum-rotation"]


class EveryIndicator(fs.Strategy):
    def rules(self, bars):
        close, ranges = bars.close, (bars.high, bars.low, bars.close)
        outputs = [
            *(f(close, 14) for f in (ta.sma, ta.ema, ta.wma, ta.rsi, ta.roc, ta.stddev, ta.kama)),
            *(f(close, 14) for f in (ta.rolling_max, ta.rolling_min)),
            *(f(*ranges) for f in (ta.adx, ta.atr, ta.cci, ta.trange, ta.willr)),
            *ta.macd(close),
            *ta.bbands(close),
            *ta.stoch(*ranges),
            ta.mfi(*ranges, bars.volume),
            ta.obv(close, bars.volume),
            ta.crossunder(close, bars.open),
            bars.timeframe("1mo", lambda months: ta.ema(months.close, 2)),
        ]
        for values in outputs:
            self.track(values)
        return fs.Rules(enter=ta.crossover(outputs[1], outputs[0]), max_bars=3)


def test_nothing_built_in_raises_an_alarm_on_real_histories(shared):
    sources = [path for path in (shared / "bars" / "history").iterdir() if path.suffix != ".tsv"]
    assert len(sources) > 5
    for source in sources:
        bars = fs.read_bars(source, duplicates="first")
        for strategy in (*(registry.load("strategy", name) for name in BUILT_IN), EveryIndicator):
            assert not fs.backtest(strategy, bars).notes


def test_the_thorough_check_finds_what_a_sample_can_miss():
    once = long_while(lambda b: np.where(np.arange(len(b)) == 377, jump(b) > 0, trend(b)))
    assert fs.backtest(once, BARS[:500]).stats["trades"]
    with pytest.raises(fs.LookAheadError, match="at bar 377 "):
        fs.check_lookahead(once, BARS[:500], cuts=500)


@pytest.mark.parametrize("kind", HONEST)
def test_the_thorough_check_passes_honest_code(kind):
    assert len(fs.check_lookahead(HONEST[kind], TIED[:3_200], cuts=12).cuts) >= 6


def test_the_commands(cli):
    leaky = f"{strategies.__file__}:Peeking"
    for command in ("backtest", "check-lookahead"):
        outcome = cli(command, leaky, "-p", "ahead=1")
        assert (outcome.status, outcome.out) == (2, "")
        assert "Look-ahead in Peeking" in outcome.err
    assert cli("backtest", leaky, "-p", "ahead=1", "--no-guard", "--json").json["sharpe"] > 5
    assert cli("check-lookahead", leaky, "--cuts", "20", "--json").json["arrays"] == [
        "enter",
        "exit",
        "weight",
    ]
    assert "No look-ahead was found" in cli("check-lookahead", "breakout", "--cuts", "20").out
