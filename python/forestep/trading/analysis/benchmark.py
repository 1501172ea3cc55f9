"""A run against a benchmark of the user's choice: alpha, beta and the information ratio."""

import math

import numpy as np
from numpy.typing import NDArray

from forestep.errors import ForestepError
from forestep.time import DAY, HOUR, Times, stamp_text, ticks
from forestep.trading.analysis.curves import Steps, step_returns
from forestep.trading.data.bars import Bars, Floats
from forestep.trading.execution.market import Market
from forestep.trading.instruments.currencies import HUNDREDTHS, code
from forestep.trading.instruments.splits import as_traded
from forestep.trading.results.statistics import curve_statistics

_TICKS_A_YEAR = 365.25 * DAY


def total_return_index(bars: Bars) -> Floats:
    """What one unit of money grows to in the symbol, with its dividends reinvested."""
    if not (bars.close > 0).all():
        raise ForestepError(f"The benchmark {bars.symbol} has prices that are not above zero.")
    if bars.adjusted:
        return np.asarray(bars.close / bars.close[0])
    shares = np.ones(len(bars)) if bars.split is None else bars.split
    if bars.dividend is not None:
        shares = shares * (1 + bars.dividend / bars.close)
    index = np.cumprod(shares) * (as_traded(bars) if bars.split_in_prices else bars).close
    return np.asarray(index / index[0])


def _main_unit(currency: str) -> str:
    return HUNDREDTHS.get(code(currency), code(currency))


def _is_daily(time: Times) -> bool:
    return len(time) > 1 and bool(np.median(np.diff(ticks(time[-1_000:]))) > 20 * HOUR)


def _last_day(local: Times, length: NDArray[np.timedelta64]) -> Times:
    """The last local date that each bar covers. A daily stamp off midnight counts by its date."""
    tick = np.timedelta64(1, "us")
    one_day = (length > np.timedelta64(20, "h")) & (length < np.timedelta64(26, "h"))
    middle = local + length // 2
    return np.where(one_day, middle, np.maximum(local + length - tick, local)).astype("M8[D]")


def _closing_times(market: Market, bars: Bars) -> tuple[Times, Times]:
    """When each step and each of the benchmark's bars closes, on one clock.

    Daily bars are paired by date, since two vendors may stamp the same day hours apart.
    """
    universe, traded = market.universe, slice(market.first_step, None)
    if _is_daily(universe.time) or _is_daily(bars.time):
        days = (_last_day(one.local_time, one.end - one.time) for one in (universe, bars))
        own, other = map(np.maximum.accumulate, days)
        return own[traded], other
    if bars.zoned != any(one.zoned for one in universe.values()):
        raise ForestepError(
            f"Of the traded bars and the benchmark {bars.symbol} only one has a time zone, so "
            "their returns cannot be paired. Read both with a time zone (--timezone)."
        )
    return universe.end[traded], bars.end


class Benchmark:
    """A benchmark paired with a market's steps.

    Returns are compared from each time to the next at which both have a new close, so the longer
    of the two kinds of bar sets the pace.
    """

    def __init__(self, bars: Bars, market: Market) -> None:
        if not isinstance(bars, Bars):
            raise ForestepError(f"benchmark takes one symbol's Bars, not {type(bars).__name__}.")
        currencies = (one.currency for one in market.universe.values())
        account = market.settings.currency or next(filter(None, currencies), None)
        if bars.currency and account and _main_unit(bars.currency) != _main_unit(account):
            raise ForestepError(
                f"The benchmark {bars.symbol} is in {bars.currency} and the account in {account}. "
                f"Give its prices in {account}."
            )
        self.symbol, self._market = bars.symbol, market
        self._index = total_return_index(bars)
        own, other = _closing_times(market, bars)
        self._latest = other.searchsorted(own, "right") - 1
        self.steps, self._bars = _pairs(own, other)
        if len(self.steps) < 3:
            first, last = map(stamp_text, bars.local_time[[0, -1]])
            raise ForestepError(
                f"The benchmark {bars.symbol} runs from {first} to {last}, and shares fewer than "
                "three closes with the dates traded."
            )
        self._reach = own.searchsorted(other[-1], "right")
        time = ticks(market.time[self.steps[[0, -1]]])
        self.periods_per_year = (len(self.steps) - 1) * _TICKS_A_YEAR / float(time[1] - time[0])

    def curve(self, growth: Floats) -> Floats:
        """Its value at each step, from that of `growth` where the two first meet; else NaN."""
        first = self.steps[0]
        values: Floats = self._index[self._latest] * (growth[first] / self._index[self._bars[0]])
        values[:first] = values[self._reach :] = np.nan
        return values

    def equity(self, own: Floats) -> Floats:
        """What the account would be worth in the benchmark, with the same deposits and no costs."""
        curve, market = self.curve(own), self._market
        paid_in = np.zeros(len(own))
        for step, amount in market.deposits:
            paid_in[step - market.first_step] += amount
        paid_in[: self.steps[0] + 1] = 0
        return np.asarray(curve * (1 + np.nancumsum(paid_in / curve)))

    def own_statistics(self) -> dict[str, float]:
        """The benchmark's own return and risk, over the closes that are compared."""
        risk_free = self._market.settings.risk_free
        return curve_statistics(self._index[self._bars], self.periods_per_year, risk_free)

    def statistics(self, growth: Floats) -> dict[str, float]:
        """The figures that a benchmark adds to `result.stats`."""
        own, other = step_returns(growth[self.steps]), step_returns(self._index[self._bars])
        alive = np.isfinite(own)
        own, other, periods = own[alive], other[alive], self.periods_per_year
        alpha = beta = tracking_error = information_ratio = math.nan
        if len(own) > 1:
            floor = self._market.settings.risk_free / periods
            spread = other - other.mean()
            if variance := float(spread @ spread):
                beta = float(spread @ (own - own.mean())) / variance
                alpha = float(own.mean() - floor - beta * (other.mean() - floor)) * periods
            tracking_error = float(np.std(own - other, ddof=1)) * math.sqrt(periods)
            # Below this, the two differ by rounding alone.
            if tracking_error > 1e-12:
                information_ratio = float(np.mean(own - other)) * periods / tracking_error
        return {
            "alpha": alpha,
            "beta": beta,
            "information_ratio": information_ratio,
            "tracking_error": tracking_error,
            "benchmark_return": float(self._index[self._bars[-1]] / self._index[self._bars[0]] - 1),
        }

    def remarks(self) -> list[str]:
        """A caution, if the benchmark leaves out a part of the run."""
        steps = len(self._market.time)
        if self.steps[-1] - self.steps[0] + 1 >= 0.95 * steps:
            return []
        local = self._market.universe.local_time[self._market.first_step + self.steps[[0, -1]]]
        first, last = map(stamp_text, local)
        return [f"The benchmark {self.symbol} covers only {first} to {last}, as do its figures."]


def _pairs(own: Times, other: Times) -> tuple[Steps, Steps]:
    """The steps and the benchmark's bars that are compared."""
    first, last = max(own[0], other[0]), min(own[-1], other[-1])
    closes = [np.unique(times[(times >= first) & (times <= last)]) for times in (own, other)]
    sparse, dense = sorted(closes, key=len)
    # A holiday of either is skipped, and its return joins the next.
    shared = np.intersect1d(sparse, dense, assume_unique=True)
    moments = shared if 2 * len(shared) >= len(sparse) else sparse
    steps, bars = (times.searchsorted(moments, "right") - 1 for times in (own, other))
    fresh = (np.diff(steps, prepend=-1) > 0) & (np.diff(bars, prepend=-1) > 0)
    return steps[fresh], bars[fresh]
