"""Sweeps and walk-forward tests in words, for the terminal and the report."""

from collections import Counter
from typing import Any

import numpy as np

from forestep.time import stamp_text
from forestep.trading.guard.status import EXPLANATIONS
from forestep.trading.results import summary
from forestep.trading.results.summary import figure_name, figure_text
from forestep.trading.sweeps.table import Study
from forestep.trading.sweeps.tally import STATUSES
from forestep.trading.walkforward.walk_forward import WalkForward

Rows = tuple[list[str], list[list[str]]]
_SHOWN = ("sharpe", "total_return", "max_drawdown", "trades", "win_rate")
_MOST_ERRORS = 3
_FEW_TRADES = 30


def sweep_title(study: Study) -> str:
    return f"Sweep of {study.result.name}: {len(study.choices):,} trial(s), ranked by {study.objective.text}"


def best_trials(study: Study, count: int) -> Rows:
    """A header, and the parameters and main figures of the best trials."""
    stats, choices, places = study.tally.stats, study.choices, study.choices.varied
    shown = list(dict.fromkeys((study.objective.name, *_SHOWN)))
    scores = study.objective.scores(stats)[study.contenders]
    return [*(choices.names[place] for place in places), *map(figure_name, shown)], [
        [
            *(str(choices.rows[trial][place]) for place in places),
            *(figure_text(name, stats[name][trial]) for name in shown),
        ]
        for trial in study.contenders[np.argsort(-scores, kind="stable")[:count]]
    ]


def sweep_remarks(study: Study) -> list[str]:
    """What a reader must know beside the figures."""
    lines, errors, count = list(study.notes), study.tally.errors, len(study.choices)
    if study.trials > count:
        lines.append(f"{study.trials - count:,} earlier trial(s) in the store count as tried too.")
    if errors:
        lines.append(f"{len(errors):,} of {count:,} trial(s) failed:")
        common = Counter(errors[trial] for trial in sorted(errors)).most_common(_MOST_ERRORS)
        lines += [f"  {times:,} with: {error}" for error, times in common]
    if study.winner is None:
        return lines + [f"No trial traded and has a {study.objective.name}."] * (
            len(errors) < count
        )
    stats = study.result.stats
    counts = Counter(study.tally.guards[study.tally.ran].tolist())
    statuses = ", ".join(f"{count:,} {STATUSES[code]}" for code, count in sorted(counts.items()))
    lines.append(f"Look-ahead guard, by trial: {statuses}. {EXPLANATIONS[study.guard]}")
    if stats["trades"] < _FEW_TRADES:
        lines.append(f"The best trial made only {stats['trades']} trade(s).")
    return [
        *lines,
        summary.assumptions(study.market.settings),
        *(n for n in study.result.notes if n not in lines),
    ]


def window_rows(walk: WalkForward) -> Rows:
    """A header, and each window's dates, choice and figures."""
    frame, choices = walk.windows, walk.choices
    places = choices.varied
    figures = {
        "validation_score": "Validation score",
        "train_sharpe": "Training Sharpe",
        "test_sharpe": "Test Sharpe",
        "test_total_return": "Test return",
    }
    shown = [name for name in figures if name in frame.columns]

    def dates(row: dict[str, Any], part: str) -> str:
        return " to ".join(
            stamp_text(np.datetime64(row[f"{part}_{end}"])) for end in ("start", "end")
        )

    header = [
        "Training",
        "Test",
        *(choices.names[p] for p in places),
        *map(figures.__getitem__, shown),
    ]
    return header, [
        [
            dates(row, "train"),
            dates(row, "test"),
            *(str(choices.rows[one.trial][place]) for place in places),
            *(figure_text(name.partition("_")[2], row[name]) for name in shown),
        ]
        for row, one in zip(frame.iter_rows(named=True), walk.chosen, strict=True)
    ]


def walk_verdict(walk: WalkForward) -> str:
    """The stitched result's significance, and how much of the training windows' promise it kept."""
    frame = walk.windows.fill_nan(None)
    words = f"{walk.overfitting.verdict} {(frame['test_total_return'] > 0).sum()} of {len(frame):,} test window(s) made money."
    if "train_sharpe" in frame.columns and frame["train_sharpe"].count():
        promised = frame["train_sharpe"].drop_nulls().to_numpy().mean()
        words += f" The training windows had promised a Sharpe ratio of {promised:.2f}."
    return words
