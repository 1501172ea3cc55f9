"""The HTML report of a walk-forward test: the usual report, and what each window promised."""

import dataclasses

from forestep.files import StrPath
from forestep.report import page
from forestep.report.backtest import backtest_page
from forestep.trading.research import wording
from forestep.trading.research.walking import WalkForward

_MOST_WINDOWS_LISTED = 1_000


def _add_windows(report: page.Page, walk: WalkForward) -> None:
    frame = walk.windows
    header, rows = wording.window_rows(walk)
    series = {
        "train_sharpe": ("Training window (in sample)", page.GREY),
        "test_sharpe": ("Test window (out of sample)", page.BLUE),
    }
    traces = [
        {
            "type": "bar",
            "name": name,
            "x": [row[1].partition(" to ")[0] for row in rows],
            "y": frame[column].to_numpy(),
            "marker": {"color": colour},
            "hovertemplate": "%{y:.2f}",
        }
        for column, (name, colour) in series.items()
        if column in frame.columns
    ]
    layout = {
        "xaxis": {"type": "category", "title": {"text": "Test window from"}},
        "showlegend": True,
    }
    report.chart("Sharpe ratio by window", traces, layout, height=300)
    report.table("Windows", header, rows[:_MOST_WINDOWS_LISTED], left=2)


def write_report(walk: WalkForward, path: StrPath) -> None:
    """Save the stitched result's report, with the verdict at its top and the windows at its end."""
    notes = [*walk.result.notes, wording.walk_verdict(walk)]
    report = backtest_page(dataclasses.replace(walk.result, notes=notes))
    _add_windows(report, walk)
    report.write(path)
