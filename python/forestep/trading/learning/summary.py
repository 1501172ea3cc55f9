"""A training's outcome in words, for the terminal and the report."""

import math
from collections.abc import Mapping

from forestep.trading.learning.training import StrategyTraining
from forestep.trading.results.summary import assumptions, figure_text

BASELINES = {
    "buy_and_hold": "Buy and hold",
    "flat": "Flat",
    "random": "Random",
    "shifted": "Shifted",
}
_HEADER = ("", "Return", "Sharpe", "Drawdown", "Trades", "In market", "Hit rate", "Candle reward")


def share_text(value: float) -> str:
    return "n/a" if math.isnan(value) else f"{value:.1%}"


def _row(name: str, scores: Mapping[str, float]) -> list[str]:
    stats = [
        figure_text(key, scores[key])
        for key in ("total_return", "sharpe", "max_drawdown", "trades")
    ]
    shares = [share_text(scores[key]) for key in ("in_market", "hit_rate")]
    if math.isnan(scores["candle_reward"]):
        return [name, *stats, shares[0]]
    return [name, *stats, *shares, f"{scores['candle_reward']:,.5g}"]


def header(training: StrategyTraining) -> tuple[str, ...]:
    """The titles of the rows' columns. A portfolio has no hit rate and no candle reward."""
    return _HEADER[: len(_row("", training.best.test.scores))]


def test_rows(training: StrategyTraining) -> list[list[str]]:
    """The saved agent, the spread over seeds where there are several, and the baselines."""
    rows = [_row(f"Agent, seed {training.best.seed}", training.best.test.scores)]
    if len(training.runs) > 1:
        rows += [
            _row(f"  {label} of {len(training.runs)} seeds", scores)
            for label, scores in training.over_seeds().items()
        ]
    return rows + [_row(BASELINES[name], one.scores) for name, one in training.baselines.items()]


def seed_rows(training: StrategyTraining) -> list[list[str]]:
    """Each seed's test."""
    return [_row(f"Seed {run.seed}", run.test.scores) for run in training.runs]


def span_lines(training: StrategyTraining) -> list[str]:
    return [
        f"{part.capitalize()}: {span['bars']:,} bars, {span['first']} to {span['last']}"
        for part, span in training.spans().items()
    ]


def remarks(training: StrategyTraining) -> list[str]:
    """What a reader must know beside the figures."""
    seeds = (
        "The agent is the seed that validated best."
        if len(training.runs) > 1
        else "This is one seed, and seeds differ widely: --seeds 5 shows the spread."
    )
    return [
        *training.best.fit.notes,
        seeds,
        assumptions(training.market.settings),
        "Random takes new positions on every bar. Shifted is the agent's own positions, moved in time. "
        "Each is the median of many runs.",
        "A test on past bars promises no profit.",
    ]
