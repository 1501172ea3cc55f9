"""The HTML report of a walk-forward test: the usual report, and what each window promised."""

from forestep.report.common import page
from forestep.report.trading import backtest, equity
from forestep.trading.sweeps import summary as sweep_summary
from forestep.trading.walkforward.walk_forward import WalkForward

_MOST_WINDOWS_LISTED = 1_000


def _add_windows(report: page.Page, walk: WalkForward) -> None:
    frame = walk.windows
    header, rows = sweep_summary.window_rows(walk)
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
        "xaxis": page.axis("Test window from", type="category"),
        "showlegend": True,
    }
    report.chart("Sharpe ratio by window", traces, layout, height=300)
    caption = page.first_of(_MOST_WINDOWS_LISTED, len(rows))
    report.table("Windows", header, rows[:_MOST_WINDOWS_LISTED], caption=caption, left=2)


def walk_forward_page(walk: WalkForward) -> page.Page:
    """The stitched result's report, with the verdict and the windows ahead of its details."""
    report = backtest.opening(walk.result)
    report.text("Verdict", sweep_summary.walk_verdict(walk))
    equity.add_curves(report, walk.result)
    _add_windows(report, walk)
    backtest.add_details(report, walk.result)
    return report
