"""How a learned strategy did on its test bars, the baselines beside it, and a verdict."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from forestep.trading.data.bars import Floats
from forestep.trading.data.universe import Universe
from forestep.trading.execution.engine import Engine
from forestep.trading.execution.market import Market
from forestep.trading.learning.accounts import FixedSides, judge
from forestep.trading.learning.learner import Learner
from forestep.trading.results.result import Result
from forestep.trading.rewards import SIDES, Sides
from forestep.trading.strategy.base import Strategy

Scores = dict[str, float]
FIGURES = (
    "bars",
    "in_market",
    "hit_rate",
    "candle_reward",
    "total_return",
    "sharpe",
    "max_drawdown",
    "trades",
    "fees",
    "final_equity",
)
_RANDOM_RUNS = 21
_CLEAR_TIMING = 0.95


@dataclass(frozen=True)
class Outcome:
    """How one way of trading did on the test bars."""

    scores: Scores
    equity: Floats
    weights: Floats
    """[test steps, symbols]: the share of equity held at each close, negative when short."""
    traded: np.ndarray
    """The same shape: whether that step changed the position."""

    @property
    def sides(self) -> Sides:
        """The side held at each close, of the first symbol."""
        return np.sign(self.weights[:, 0]).astype(np.int8)


class FixedWeights(Strategy):
    """Asks for the given targets [time steps, symbols]. NaN leaves a symbol as it is."""

    def __init__(self, targets: Floats) -> None:
        super().__init__()
        self._targets = targets

    def weights(self, bars: Universe) -> Floats:
        return self._targets[: len(bars.time)]


def _takes_sides(learner: Learner, market: Market) -> bool:
    return len(market.universe) == 1 and bool(learner.sizing())


def outcome_of(result: Result, learner: Learner) -> Outcome:
    """A backtest's figures. Those of the candle-body rule need a trader that takes sides."""
    market, equity = result.market, result.equity
    weights = market.holdings(result.records) / np.where(equity > 0, equity, np.inf)[:, None]
    figures = result.run_stats()
    if _takes_sides(learner, market):
        figures = figures | judge(result, learner.candle())._asdict()
    else:
        in_market = float(weights[1:].any(1).mean()) if len(weights) > 1 else math.nan
        figures = figures | {
            "in_market": in_market,
            "hit_rate": math.nan,
            "candle_reward": math.nan,
        }
    fills, traded = result.records.fills, np.zeros(weights.shape, bool)
    traded[fills["step"] - market.first_step, fills["symbol"]] = True
    return Outcome({name: figures[name] for name in FIGURES}, equity, weights, traded)


def _shifted(own: Outcome, shift: int) -> Floats:
    """Targets that hold a run's weights `shift` steps later, and trade only where it did."""
    trades = np.roll(own.traded, shift, 0)
    trades[[0, shift]] = True  # Where the run begins, and where its end meets its start.
    return np.where(trades, np.roll(own.weights, shift, 0), np.nan)


def baselines(
    own: Outcome, learner: Learner, market: Market, seed: int
) -> tuple[dict[str, Outcome], float]:
    """Other ways to trade the same bars, and the share of shifted runs that `own` beats."""
    (count, symbols), random = own.weights.shape, np.random.default_rng(seed)

    def by_sides(sides: Sides, sizing: Mapping[str, float] = learner.sizing()) -> Strategy:
        return FixedSides(np.pad(sides, (market.first_step, 0)), **sizing)

    def by_weights(targets: Floats) -> Strategy:
        return FixedWeights(np.pad(targets, ((market.first_step, 0), (0, 0))))

    def ranked(strategies: Iterable[Strategy]) -> list[Outcome]:
        outcomes = (outcome_of(Engine().run(one, market), learner) for one in strategies)
        return sorted(outcomes, key=lambda one: one.scores["final_equity"])

    shifts, draws = random.integers(count, size=_RANDOM_RUNS), range(_RANDOM_RUNS)
    if _takes_sides(learner, market):
        held = by_sides(np.ones(count, np.int8), {"weight": 1.0})
        drawn = (by_sides(random.choice(SIDES, count)) for _ in draws)
        moved = (by_sides(np.roll(own.sides, shift)) for shift in shifts)
    else:
        # Each symbol's share is bought with its first test bar.
        begun = ~np.isnan(market.universe.matrix("close")[market.first_step :])
        held = by_weights(np.where(begun.cumsum(0) == 1, 1 / symbols, np.nan))
        drawn = (by_weights(random.uniform(-1, 1, begun.shape) * begun / symbols) for _ in draws)
        moved = (by_weights(np.where(begun, _shifted(own, shift), np.nan)) for shift in shifts)
    shifted = ranked(moved)
    beaten = np.mean([one.equity[-1] < own.equity[-1] for one in shifted])
    others = {
        "buy_and_hold": ranked([held])[0],
        "flat": ranked([by_weights(np.full(own.weights.shape, np.nan))])[0],
        "random": ranked(drawn)[_RANDOM_RUNS // 2],
        "shifted": shifted[_RANDOM_RUNS // 2],
    }
    return others, float(beaten)


def verdict(own: Outcome, held: Outcome, timing: float) -> str:
    """Whether the test shows an edge: a profit that is unlikely to be luck, and owed to timing."""
    gain, market = (f"{abs(one.scores['total_return']):.1%}" for one in (own, held))
    beside = f"Buy and hold {'made' if held.scores['total_return'] >= 0 else 'lost'} {market}."
    if not own.weights.any():
        return f"No edge found: the agent stayed out of the market on the test bars. {beside}"
    if own.scores["total_return"] <= 0:
        return f"No edge found: the agent lost {gain} on the test bars, after costs. {beside}"
    returns, made = np.diff(own.equity) / own.equity[:-1], f"the agent made {gain} on the test bars"
    if returns.mean() <= 2 * returns.std() / len(returns) ** 0.5:
        return f"No clear edge: {made}, which could well be luck. {beside}"
    if timing < _CLEAR_TIMING:
        return f"No clear edge: {made}, but the same positions at other times did as well. {beside}"
    return (
        f"A possible edge: {made} after costs. That is unlikely to be luck, and more than the same "
        f"positions made at other times. {beside}"
    )
