"""The HTML report of a learned strategy's training."""

from collections.abc import Iterator
from typing import Any

from forestep.report.common import page
from forestep.report.trading import equity
from forestep.report.trading.bar_notes import reading_notes, synthetic_notes
from forestep.trading.learning import summary as words
from forestep.trading.learning.training import Agent, StrategyTraining
from forestep.trading.results.summary import figure_text

_BASELINE_LINES = {
    "buy_and_hold": {"color": page.GREY},
    "flat": {"color": page.ORANGE, "dash": "dot"},
    "random": {"color": page.RED, "dash": "dot"},
    "shifted": {"color": page.PURPLE, "dash": "dot"},
}
_MOST_SEEDS_DRAWN = 20


def _seed_lines(training: StrategyTraining) -> Iterator[tuple[Agent, dict[str, Any]]]:
    """The other seeds, faint and under one legend entry, and then the chosen one on top."""
    others = [run for run in training.runs if run is not training.best][:_MOST_SEEDS_DRAWN]
    for run in others:
        yield (
            run,
            {
                "name": "Other seeds",
                "legendgroup": "others",
                "showlegend": run is others[0],
                "mode": "lines",
                "opacity": 0.3,
                "line": {"color": page.BLUE, "width": 1},
            },
        )
    chosen = {"name": f"Agent, seed {training.best.seed}", "mode": "lines"}
    yield training.best, chosen | {"line": {"color": page.BLUE, "width": 2}}


def _equity_chart(report: page.Page, training: StrategyTraining) -> None:
    time = equity.local_time(training.market)
    baselines = [
        {
            "name": words.BASELINES[name],
            "mode": "lines",
            "line": {"width": 1.3, **_BASELINE_LINES[name]},
            **equity.points(time, one.equity),
        }
        for name, one in training.baselines.items()
    ]
    agents = [style | equity.points(time, run.test.equity) for run, style in _seed_lines(training)]
    report.chart("Equity on the test bars, after costs", baselines + agents, height=380)


def _curve_chart(
    report: page.Page, training: StrategyTraining, key: str, title: str, caption: str
) -> None:
    traces = [
        style
        | {
            "x": [point["update"] for point in run.fit.curve],
            "y": [point[key] for point in run.fit.curve],
        }
        for run, style in _seed_lines(training)
    ]
    layout = {"xaxis": page.axis("Updates"), "yaxis": {"exponentformat": "e"}}
    report.chart(title, traces, layout, caption=caption, height=260, half=True)


def strategy_training_page(training: StrategyTraining) -> page.Page:
    """The test beside its baselines, and the learning curves."""
    universe = training.market.universe
    test, held = training.best.test.scores, training.baselines["buy_and_hold"].scores
    title = f"{type(training.strategy).__name__} trained on {universe.symbols[0]}"
    notes = synthetic_notes(universe) + words.remarks(training)
    report = page.Page(title, ". ".join(words.span_lines(training)), notes)
    tiles = {
        "total_return": "Test return",
        "sharpe": "Sharpe ratio",
        "max_drawdown": "Max drawdown",
    }
    report.figures(
        [
            *(
                (name, figure_text(key, test[key]), f"buy and hold {figure_text(key, held[key])}")
                for key, name in tiles.items()
            ),
            (
                "Hit rate",
                words.share_text(test["hit_rate"]),
                f"in the market {words.share_text(test['in_market'])}",
            ),
        ]
    )
    _equity_chart(report, training)
    report.table("The test bars", words.HEADER, words.test_rows(training))
    if training.best.fit.curve:
        _curve_chart(
            report,
            training,
            "score",
            "Validation score",
            "Higher is better.",
        )
        _curve_chart(report, training, "loss", "Training loss", "The mean since the point before.")
    if len(training.runs) > 1:
        report.table("Each seed on the test bars", words.HEADER, words.seed_rows(training))
    report.text("How the data was read", *reading_notes(universe))
    return report
