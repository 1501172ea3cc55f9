"""The HTML report of a learned strategy's training."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from forestep.report.common import page
from forestep.report.trading import equity
from forestep.report.trading.bar_notes import reading_notes, synthetic_notes
from forestep.time import stamp_texts
from forestep.trading.learning import summary as words
from forestep.trading.learning.training import Agent, StrategyTraining
from forestep.trading.results.summary import figure_text

_BASELINE_LINES = {
    "buy_and_hold": {"color": page.GREY},
    "flat": {"color": page.ORANGE, "dash": "dot"},
    "random": {"color": page.RED, "dash": "dot"},
    "shifted": {"color": page.PURPLE, "dash": "dot"},
}
_MOST_SEEDS_DRAWN, _MOST_SYMBOLS_DRAWN, _MOST_STEPS_DRAWN = 20, 25, 1_000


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


def _positions_chart(report: page.Page, training: StrategyTraining) -> None:
    """The exposure over time and, for a portfolio, a strip of colour for each symbol."""
    time, weights = equity.local_time(training.market), training.best.test.weights
    if not weights.any():
        return
    symbols = training.market.universe.symbols
    sides = {"Long": (weights.clip(min=0), page.GREEN), "Short": (weights.clip(max=0), page.RED)}
    traces = [
        {
            "name": name,
            "mode": "lines",
            "fill": "tozeroy",
            "line": {"color": colour, "width": 0, "shape": "hv"},
        }
        | equity.points(time, held.sum(1))
        for name, (held, colour) in sides.items()
    ]
    layout = {"yaxis": page.axis("Share of equity", tickformat=".0%")}
    report.chart("Positions on the test bars", traces, layout, height=230)
    if len(symbols) == 1:
        return
    shown = np.sort(np.abs(weights).mean(0).argsort()[::-1][:_MOST_SYMBOLS_DRAWN])
    firsts = np.arange(0, len(time), -(-len(time) // _MOST_STEPS_DRAWN))
    means = np.add.reduceat(weights[:, shown], firsts) / np.diff(firsts, append=len(time))[:, None]
    strips = {
        "type": "heatmap",
        "x": stamp_texts(time[firsts]),
        "y": [page.label(symbols[place]) for place in shown],
        "z": means.T.round(4),
        "zmid": 0,
        "colorscale": [[0, page.RED], [0.5, "#ffffff"], [1, page.GREEN]],
        "colorbar": {"tickformat": ".0%", "thickness": 10},
        "hovertemplate": "%{y}, %{x}: %{z:.1%}<extra></extra>",
    }
    report.chart(
        "Each symbol's share of equity",
        [strips],
        {"yaxis": {"type": "category", "autorange": "reversed"}},
        caption=f"The {len(shown)} largest of {len(symbols):,}." * (len(shown) < len(symbols)),
        height=110 + 22 * len(shown),
    )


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
    traded = ", ".join(universe.symbols) if len(universe) <= 4 else f"{len(universe):,} symbols"
    title = f"{type(training.strategy).__name__} trained on {traded}"
    notes = [training.verdict, *synthetic_notes(universe)]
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
            ("In the market", words.share_text(test["in_market"]), f"{test['trades']:,.0f} trades"),
        ]
    )
    _equity_chart(report, training)
    _positions_chart(report, training)
    report.table("The test bars", words.header(training), words.test_rows(training))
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
        report.table(
            "Each seed on the test bars", words.header(training), words.seed_rows(training)
        )
    report.text("How to read this", *words.remarks(training))
    report.text("How the data was read", *reading_notes(universe))
    return report
