"""How much of the best trial's result is the luck of having tried many.

The deflated Sharpe ratio is Bailey and López de Prado's (2014). The probability of backtest
overfitting is that of Bailey, Borwein, López de Prado and Zhu (2017).
"""

import functools
import itertools
import math
from dataclasses import dataclass
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from forestep._core import trading as core
from forestep.trading.data.bars import Floats
from forestep.trading.results.result import Result

CONFIDENCE = 0.95
BLOCKS = core.BLOCKS
_RETURNS_PER_BLOCK = 32
_LEAST_RETURNS = 30
_RESAMPLES = 1_000
_MOST_CELLS = 20_000_000
_NORMAL = NormalDist()


def expected_best_sharpe(trials: int, variance: float) -> float:
    """The Sharpe ratio that the best of so many trials without skill is expected to show."""
    if trials < 2:
        return 0.0
    near, far = (_NORMAL.inv_cdf(1 - 1 / (trials * factor)) for factor in (1, math.e))
    return math.sqrt(variance) * ((1 - np.euler_gamma) * near + np.euler_gamma * far)


def deflated_sharpe(
    sharpe: float, trials: int, variance: float, periods: int, skew: float = 0, kurtosis: float = 3
) -> float:
    """The confidence that a Sharpe ratio, the best of `trials`, is above zero in truth.

    `sharpe` and its `variance` across the trials are per period, not annualised.
    """
    spread = 1 - skew * sharpe + (kurtosis - 1) / 4 * sharpe**2
    if periods < 2 or not spread > 0:
        return math.nan
    excess = sharpe - expected_best_sharpe(trials, variance)
    return _NORMAL.cdf(excess * math.sqrt((periods - 1) / spread))


def excess_returns(result: Result) -> Floats:
    """The returns that the run's Sharpe ratio is made of: each step's, until the account is ruined."""
    curve, market = result.growth, result.market
    if (ruined := curve <= 0).any():
        curve = curve[: ruined.argmax() + 1]
    return np.diff(curve) / curve[:-1] - market.settings.risk_free / market.periods_per_year


def _sharpes(sums: Floats, squares: Floats, count: int) -> Floats:
    """Ratios per period, from sums of returns and of their squares. A flat curve has zero."""
    spread = squares - sums * sums / count
    spread[spread <= 1e-12 * squares] = np.inf
    return sums / np.sqrt(spread * (count * count / (count - 1)))


def bootstrap_sharpes(returns: Floats) -> Floats:
    """Sharpe ratios per period of series put together from random blocks of this one, in a circle."""
    count = len(returns)
    length = max(round(count ** (1 / 3)), count // 2_000)
    blocks = count // length
    ring = np.concatenate([[0], returns, returns[:length]])
    starts = np.random.default_rng(0).integers(count, size=(_RESAMPLES, blocks))
    sums, squares = (
        (total[length:] - total[:-length])[starts].sum(axis=1)
        for total in (ring.cumsum(), (ring * ring).cumsum())
    )
    return _sharpes(sums, squares, blocks * length)


@functools.lru_cache(maxsize=256)
def sampled_steps(steps: int) -> NDArray[np.intp]:
    """The steps at which a trial's equity is kept: the same number in each of the `BLOCKS`."""
    returns = BLOCKS * min((steps - 1) // BLOCKS, _RETURNS_PER_BLOCK)
    return np.linspace(0, steps - 1, returns + 1).round().astype(np.intp)


def block_moments(curve: Floats, floor: float) -> Floats:
    """By block of time, the sums of a curve's sampled excess returns and of their squares."""
    return core.sum_blocks(curve, sampled_steps(len(curve)), floor)


class Halves(NamedTuple):
    """For each way to halve the blocks: the trial that is best in one half, scored in both."""

    inside: Floats
    outside: Floats
    rank: Floats
    """Its place among all trials in the other half, from 0 for the worst to 1 for the best."""


@functools.cache
def _halvings() -> Floats:
    """Rows that mark half the blocks, without their complements, in a random order."""
    picks = [(0, *rest) for rest in itertools.combinations(range(1, BLOCKS), BLOCKS // 2 - 1)]
    marks = np.zeros((len(picks), BLOCKS))
    np.put_along_axis(marks, np.array(picks), 1, axis=1)
    return np.random.default_rng(0).permutation(marks)


def cross_validate(moments: Floats, returns: int) -> Halves:
    """Combinatorially symmetric cross-validation of trials with so many sampled `returns`."""
    sums, squares = np.ascontiguousarray(moments.transpose(1, 2, 0))
    trials, found = len(moments), []
    marks = _halvings()[: max(_MOST_CELLS // (2 * trials), 100)]
    for part in np.array_split(marks, min(len(marks), len(marks) * trials // 50_000 + 1)):
        one, other = (
            _sharpes(half @ sums, half @ squares, returns // 2) for half in (part, 1 - part)
        )
        for inside, outside in ((one, other), (other, one)):
            best = inside.argmax(axis=1)[:, None]
            score = np.take_along_axis(outside, best, axis=1)
            place = np.count_nonzero(outside < score, axis=1) + np.count_nonzero(
                outside <= score, axis=1
            )
            found.append((inside.max(axis=1), score[:, 0], (place + 1) / 2 / (trials + 1)))
    return Halves(*map(np.concatenate, zip(*found, strict=True)))


def half_sharpes(moments: Floats, returns: int) -> tuple[Floats, Floats]:
    """Each trial's Sharpe ratio per sampled return, in the first and the second half of the time."""
    first, second = (
        _sharpes(half[:, 0].sum(axis=1), half[:, 1].sum(axis=1), returns // 2)
        for half in np.split(moments, 2, axis=2)
    )
    return first, second


def share_text(share: float) -> str:
    """A probability, rounded down so that it never seems to reach a threshold that it misses."""
    return f"{math.floor(share * 1_000) / 1_000:.1%}" if math.isfinite(share) else "n/a"


@dataclass(frozen=True)
class Overfitting:
    """The figures that judge a chosen run. Sharpe ratios are annualised; what is unknown is NaN."""

    trials: int
    sharpe: float
    buy_and_hold_sharpe: float
    luck_sharpe: float
    """What the best of so many trials would show without any skill."""
    deflated_sharpe: float
    """The confidence, from 0 to 1, that the true Sharpe ratio is above zero."""
    sharpe_low: float
    sharpe_high: float
    """A 95% block-bootstrap interval, which makes no allowance for the number of trials."""
    pbo: float
    """How often the best trial of half the bars is in the worse half of trials on the other bars."""

    @property
    def significant(self) -> bool:
        return self.deflated_sharpe >= CONFIDENCE and self.sharpe_low > 0

    @property
    def verdict(self) -> str:
        """The figures in plain words."""
        if math.isnan(self.deflated_sharpe):
            return "Not significant: there are too few bars or trades to judge by."
        heading = "Significant" if self.significant else "Not significant"
        sentences = [
            f"{heading}: the Sharpe ratio is {self.sharpe:.2f} "
            f"(95% interval {self.sharpe_low:.2f} to {self.sharpe_high:.2f})."
        ]
        if self.trials > 1:
            sentences.append(
                f"Luck alone would give the best of {self.trials:,} trials about {self.luck_sharpe:.2f}."
            )
        sentences.append(
            f"The confidence that it is truly above zero is {share_text(self.deflated_sharpe)}, "
            f"where {CONFIDENCE:.0%} is needed."
        )
        if self.deflated_sharpe >= CONFIDENCE and not self.significant:
            sentences.append("But the interval reaches down to zero.")
        if self.buy_and_hold_sharpe > max(self.sharpe_low, 0):
            sentences.append(
                f"It is not clearly better than buy and hold, at {self.buy_and_hold_sharpe:.2f}, "
                "so any profit may be the market's own rise."
            )
        if not math.isnan(self.pbo):
            reading = "tends to hold" if self.pbo < 0.25 else "says little about the future"
            sentences.append(
                "The best trial on half the bars falls into the worse half of the trials on the "
                f"other bars {self.pbo:.0%} of the time, so the ranking of parameters {reading}."
            )
        return " ".join(sentences)

    def as_dict(self) -> dict[str, object]:
        return {**vars(self), "significant": self.significant, "verdict": self.verdict}


def judge(
    result: Result, trials: int = 1, sharpes: Floats | None = None, halves: Halves | None = None
) -> Overfitting:
    """Judge a run that was chosen among `trials`, whose annualised ratios were `sharpes`."""
    returns, sharpe = excess_returns(result), result.stats["sharpe"]
    held = result.stats["buy_and_hold_sharpe"]
    pbo = math.nan if halves is None else float(np.mean(0.5 - np.sign(halves.rank - 0.5) / 2))
    if len(returns) < _LEAST_RETURNS or not math.isfinite(sharpe):
        return Overfitting(trials, sharpe, held, math.nan, math.nan, math.nan, math.nan, pbo)
    scale = math.sqrt(result.market.periods_per_year)
    resampled = bootstrap_sharpes(returns)
    # Luck spreads trials no further than sampling does. What is beyond, such as ruin by fees, is real.
    variance = max(1 / (len(returns) - 1), float(resampled.var()))
    if sharpes is not None and len(known := sharpes[np.isfinite(sharpes)]) > 1:
        variance = min(variance, float(np.var(known / scale, ddof=1)))
    standard = (returns - returns.mean()) / returns.std()
    squared = standard * standard
    skew, kurtosis = float(np.mean(squared * standard)), float(np.mean(squared * squared))
    low, high = np.quantile(resampled, [(1 - CONFIDENCE) / 2, (1 + CONFIDENCE) / 2]) * scale
    return Overfitting(
        trials,
        sharpe,
        held,
        expected_best_sharpe(trials, variance) * scale,
        deflated_sharpe(sharpe / scale, trials, variance, len(returns), skew, kurtosis),
        float(low),
        float(high),
        pbo,
    )
