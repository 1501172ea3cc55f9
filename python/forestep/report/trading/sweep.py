"""The HTML report of a sweep."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from forestep.report.common import page
from forestep.report.trading.bar_notes import reading_notes, synthetic_notes
from forestep.trading.results import summary
from forestep.trading.results.summary import figure_text
from forestep.trading.sweeps import summary as sweep_summary
from forestep.trading.sweeps.overfitting import share_text
from forestep.trading.sweeps.table import Study, SweepTable

_MOST_CELLS_A_SIDE = 60
_MOST_DOTS = 3_000
_BEST_LISTED = 50
_STAR = {
    "symbol": "star",
    "size": 15,
    "color": page.ORANGE,
    "line": {"color": "#1b2230", "width": 1},
}


def _cells(study: Study, place: int, most_cells: int) -> tuple[NDArray[np.intp], list[str]]:
    """Each trial's cell along one parameter, and the cells' labels. Many values share cells."""
    values = [row[place] for row in study.choices.rows]
    if not all(type(value) in (int, float) for value in values):
        cells = {text: cell for cell, text in enumerate(dict.fromkeys(map(str, values)))}
        return np.array([cells[str(value)] for value in values]), list(map(page.label, cells))
    levels, order = np.unique(values, return_inverse=True)
    width = math.ceil(len(levels) / most_cells)
    groups = (levels[start : start + width] for start in range(0, len(levels), width))
    return order // width, [
        f"{g[0]:.4g} to {g[-1]:.4g}" if len(g) > 1 else str(g[0]) for g in groups
    ]


def _cell_means(
    cells: NDArray[np.intp], values: NDArray[np.float64], size: int
) -> NDArray[np.float64]:
    known = np.isfinite(values)
    sums, counts = (
        np.bincount(cells[known], values[known], size),
        np.bincount(cells[known], minlength=size),
    )
    return np.asarray(sums / np.where(counts, counts, np.nan))


def _heat_map(report: page.Page, study: Study) -> None:
    """The objective over the two parameters that move it most."""
    goal, names = study.objective, study.choices.names
    values = np.where(
        np.isnan(goal.scores(study.tally.stats)), np.nan, study.tally.stats[goal.name]
    )
    axes = {place: _cells(study, place, _MOST_CELLS_A_SIDE) for place in study.choices.varied}
    if not axes:
        return

    def influence(place: int) -> float:
        cells, labels = axes[place]
        return float(np.nanstd(_cell_means(cells, values, len(labels))))

    across, *down = sorted(sorted(axes, key=influence)[-2:])
    if down and len(axes[across][1]) * len(axes[down[0]][1]) > 3 * len(values):
        # Random samples hardly ever repeat a value, so they need wider cells to fill them.
        side = max(math.isqrt(len(values) // 2), 3)
        axes = {place: _cells(study, place, side) for place in (across, *down)}
    columns, x = axes[across]
    rows, y = axes[down[0]] if down else (np.zeros_like(columns), [" "])
    cells = rows * len(x) + columns
    figure = summary.figure_name(goal.name)
    signed = not goal.lower_is_better and np.nanmin(values) < 0 < np.nanmax(values)
    colours = (
        [[0, page.RED], [0.5, "#f7f7f7"], [1, page.BLUE]]
        if signed
        else [[0, "#f1f5fd"], [1, page.BLUE]]
    )
    heat = {
        "type": "heatmap",
        "x": x,
        "y": y,
        "z": _cell_means(cells, values, len(x) * len(y)).reshape(len(y), len(x)).tolist(),
        "colorscale": colours,
        "reversescale": goal.lower_is_better,
        "colorbar": {"len": 0.7, "y": 0, "yanchor": "bottom", "thickness": 14, "outlinewidth": 0},
        "hoverongaps": False,
        "hovertemplate": "%{x}, %{y}: %{z:.4g}<extra></extra>",
        **({"zmid": 0} if signed else {}),
    }
    best = {
        "x": [x[columns[study.winner]]],
        "y": [y[rows[study.winner]]],
        "name": "Best trial",
        "mode": "markers",
        "marker": _STAR,
        "hoverinfo": "skip",
    }
    tiled = {"type": "category", "showgrid": False, "fixedrange": True, "ticks": ""}
    layout = {
        "xaxis": page.axis(names[across], **tiled),
        "yaxis": page.axis(names[down[0]] if down else "", **tiled),
        "showlegend": True,
    }
    caption = "A broad area of good results is easier to believe than a lone peak."
    if np.bincount(cells).max() > 1:
        caption += " A cell is the mean of the trials that fall in it."
    report.chart(
        f"{figure} by parameter", [heat, best], layout, caption=caption, height=440 if down else 220
    )


def _halves_chart(report: page.Page, study: Study) -> None:
    first, second = study.half_sharpes()
    drawn = np.random.default_rng(0).permutation(len(first))[:_MOST_DOTS]
    leader = [int(first.argmax())]

    def dots(places: Any) -> dict[str, Any]:
        trials = (study.choices[trial] for trial in study.contenders[places])
        texts = [page.label(", ".join(f"{k}={v}" for k, v in one.items())) for one in trials]
        hover = "%{text}<br>%{x:.2f}, then %{y:.2f}<extra></extra>"
        return {
            "x": first[places],
            "y": second[places],
            "text": texts,
            "mode": "markers",
            "hovertemplate": hover,
        }

    traces = [
        dots(drawn)
        | {"name": "Trials", "marker": {"size": 6, "opacity": 0.45, "color": page.BLUE}},
        dots(leader) | {"name": "Best of the first half", "marker": _STAR},
    ]
    zero = {"zeroline": True, "zerolinecolor": page.GREY}
    layout = {
        "xaxis": page.axis("Sharpe ratio in the first half (in sample)", **zero),
        "yaxis": page.axis("In the second half (out of sample)", **zero),
    }
    caption = (
        f"Choosing on the first half of the bars would have promised {first[leader[0]]:.2f} and then "
        f"delivered {second[leader[0]]:.2f}. Where parameters matter, the cloud rises to the right."
    )
    report.chart("In sample against out of sample", traces, layout, caption=caption, height=400)


def _ranks_chart(report: page.Page, ranks: NDArray[np.float64], trials: int) -> None:
    # An even number keeps an edge at a half; more bins than trials would leave holes.
    counts, edges = np.histogram(ranks, bins=2 * min(10, -(-trials // 2)), range=(0, 1))
    middles = (edges[:-1] + edges[1:]) / 2
    bars = {
        "type": "bar",
        "x": middles,
        "y": counts / len(ranks),
        "marker": {"color": [page.RED if middle < 0.5 else page.BLUE for middle in middles]},
        "hovertemplate": "%{y:.1%}<extra></extra>",
    }
    layout = {
        "xaxis": page.axis("Share of the trials that it beats out of sample", tickformat=".0%"),
        "yaxis": {"tickformat": ".0%"},
    }
    caption = (
        f"The bars were split into two halves in {len(ranks):,} ways, and each time the trial with "
        "the best Sharpe ratio on one was ranked on the other. The red share is the probability of overfitting."
    )
    report.chart("Where the in-sample winner lands", [bars], layout, caption=caption, height=280)


def sweep_page(table: SweepTable) -> page.Page:
    """The verdict, the heat map, in sample against out of sample, and the best trials."""
    study, figures, result = table.study, table.overfitting, table.result
    report = page.Page(
        sweep_summary.sweep_title(study),
        summary.scope(result),
        synthetic_notes(study.market.universe) + sweep_summary.sweep_remarks(study),
    )
    low, high, luck = (
        figure_text("sharpe", v)
        for v in (figures.sharpe_low, figures.sharpe_high, figures.luck_sharpe)
    )
    report.figures(
        [
            (
                "Best trial's Sharpe ratio",
                figure_text("sharpe", figures.sharpe),
                f"95% interval {low} to {high}",
            ),
            ("Luck alone", luck, f"expected best of {figures.trials:,}"),
            (
                "Deflated Sharpe ratio",
                share_text(figures.deflated_sharpe),
                "95% or more is significant",
            ),
            ("Probability of overfitting", share_text(figures.pbo), "50% is a coin toss"),
        ]
    )
    report.text("Verdict", f"The best trial is {summary.title(result)}.", figures.verdict)
    _heat_map(report, study)
    if study.halves is not None:
        _halves_chart(report, study)
        _ranks_chart(report, study.halves.rank, len(study.contenders))
    report.table("Best trials", *sweep_summary.best_trials(study, _BEST_LISTED), left=0)
    report.text("How the data was read", *reading_notes(study.market.universe))
    return report
