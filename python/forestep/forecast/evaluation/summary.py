"""A model's evaluation as tables and sentences, for the terminal and the report alike."""

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

from forestep.forecast.decisions import summary as deciding
from forestep.forecast.evaluation.diagnostics import warnings

if TYPE_CHECKING:
    import polars as pl

_STAGES = {"base": "base", "saved": "saved model", "warm_start": "warm start", "rl": "RL stage"}


class Grid(NamedTuple):
    """A titled table of text."""

    title: str
    header: list[str]
    rows: list[list[str]]
    caption: str = ""


def amount(value: float | None, digits: int = 4) -> str:
    """A figure to at least `digits` significant digits."""
    if value is None or not math.isfinite(value):
        return "-"
    return f"{value:,.0f}" if 10 ** (digits - 1) <= abs(value) < 1e15 else f"{value:.{digits}g}"


def share(value: float | None) -> str:
    """A fraction as a percentage."""
    return "-" if value is None or not math.isfinite(value) else f"{value:,.1%}"


def contenders(evaluation: dict[str, Any]) -> dict[str, dict[str, Any]]:
    """The test scores of the model, and then of each candidate and baseline."""
    own = evaluation["test"] | {"over_seeds": evaluation["over_seeds"]}
    name = evaluation["forecaster"]
    others = evaluation.get("candidates", {}) | evaluation["baselines"]
    if "candidates" in evaluation:
        others = dict(sorted(others.items(), key=lambda other: other[1]["mase"]))
    return {name: own} | {other: scores for other, scores in others.items() if other != name}


def worst_first(evaluation: dict[str, Any]) -> list[tuple[str | None, float, float]]:
    """Each scored series' id, its MASE and seasonal naive's, the largest error first."""
    rows = zip(*evaluation.get("by_series", {}).values(), strict=True)
    return sorted((row for row in rows if not math.isnan(row[1])), key=lambda row: -row[1])


def _spread(over_seeds: dict[str, Any]) -> str:
    rmse = over_seeds["rmse"]
    if len(over_seeds["seeds"]) == 1:
        return "-"
    return f"{amount(rmse['median'])} ({amount(rmse['min'])} to {amount(rmse['max'])})"


def _rolling(evaluation: dict[str, Any], most_series: int) -> Iterator[Grid]:
    origins, weights = evaluation["origins"], evaluation["weights"]
    span = f", {origins['from']} to {origins['to']}" if "from" in origins else ""
    if origins["count"]:
        yield Grid(
            f"Scores from {origins['count']:,} rolling origin{'s' * (origins['count'] > 1)}{span}",
            ["Forecaster", "MASE", "MAE", "RMSE", "Weight"],
            [
                [
                    name,
                    f"{own['mase']:.3f}",
                    amount(own["mae"]),
                    amount(own["rmse"]),
                    f"{weights[name]:.0%}" if name in weights else "",
                ]
                for name, own in contenders(evaluation).items()
            ],
        )
    if len(rows := worst_first(evaluation)) > 1:
        yield Grid(
            "The series with the largest errors"
            if len(rows) > most_series
            else "Each series, the largest error first",
            ["Series", "MASE", "Seasonal naive"],
            [[str(id), f"{own:.3f}", f"{naive:.3f}"] for id, own, naive in rows[:most_series]],
        )


def _held_out(evaluation: dict[str, Any]) -> Iterator[Grid]:
    scores = contenders(evaluation)
    several = any(len(own["over_seeds"]["seeds"]) > 1 for own in scores.values())
    test = evaluation["split"]["test"]
    yield Grid(
        f"Test: {test['windows']:,} windows, {test['from']} to {test['to']}",
        ["Forecaster", "RMSE", "MAE", "MASE", "MAPE", "Scaled MSE", "Direction", "In 90% interval"]
        + ["RMSE over seeds"] * several,
        [
            [
                name,
                amount(own["rmse"]),
                amount(own["mae"]),
                amount(own.get("mase"), 3),
                share(own["mape"]),
                amount(own["mse_scaled"]),
                share(own["direction_accuracy"]),
                share(own["coverage"]),
            ]
            + [_spread(own["over_seeds"])] * several
            for name, own in scores.items()
        ],
    )
    if stages := evaluation["stages"]:
        yield Grid(
            "Stages: each is kept only if it is clearly better on validation",
            ["Stage", "Validation RMSE", "Test RMSE", "Kept"],
            [
                [
                    _STAGES.get(name, name),
                    amount(stage["validation"]["rmse"]),
                    amount(stage["test"]["rmse"]),
                    "yes" if stage["kept"] else "no",
                ]
                for name, stage in stages.items()
            ],
        )


def grids(evaluation: dict[str, Any], most_series: int = 5) -> Iterator[Grid]:
    """The scores beside the baselines; then stages, series and decisions, where there are any."""
    yield from (
        _rolling(evaluation, most_series) if "origins" in evaluation else _held_out(evaluation)
    )
    if decisions := evaluation.get("decisions"):
        yield Grid(
            "Decisions: the mean cost a step of each policy",
            ["Policy", "Validation", "Test", "Test saving", "Kept"],
            [
                [
                    deciding.policy_name(name),
                    amount(costs["validation"]),
                    amount(costs["test"]),
                    share(costs["saving"]),
                    "yes" if name == decisions["chosen"] else "no",
                ]
                for name, costs in decisions["policies"].items()
            ],
            deciding.terms(decisions),
        )


def verdict(evaluation: dict[str, Any]) -> list[str]:
    """What was chosen, and how it did beside seasonal naive."""
    seasons, test, lines = evaluation.get("seasons"), evaluation["test"], []
    if seasons is not None:
        found = " and ".join(f"{season:,}" for season in seasons)
        lines.append(
            f"Season{'s' * (len(seasons) > 1)}: {found} steps."
            if seasons
            else "No season was found."
        )
    weights = sorted(evaluation.get("weights", {}).items(), key=lambda pair: -pair[1])
    if weights and weights[0][0] != evaluation["forecaster"]:
        parts = ", ".join(f"{name} ({weight:.0%})" for name, weight in weights)
        lines.append(f"The forecast {'blends' if weights[1:] else 'is that of'} {parts}.")
    naive = evaluation["baselines"].get("seasonal-naive", {}).get("mase", math.nan)
    if naive > 0 and math.isfinite(test["mase"]):
        change = test["mase"] / naive - 1
        lines.append(
            f"On rows that it had not seen, its MASE was {test['mase']:.3f} against {naive:.3f} for "
            f"seasonal naive: {abs(change):.0%} {'more' if change > 0 else 'less'} error."
        )
    if evaluation.get("refitted"):
        lines.append("After scoring, it was fitted again on all rows.")
    return lines


def since_training(evaluation: dict[str, Any], unseen: dict[str, Any]) -> str:
    """How a saved model has done on the rows that are new to it, beside its test."""
    return (
        f"From {unseen['windows']:,} origins since its training, the model's MAE was "
        f"{amount(unseen['mae'])} ({amount(evaluation['test']['mae'])} in its test), and "
        f"{share(unseen['coverage'])} of the values lay in their intervals."
    )


def _remarks(evaluation: dict[str, Any]) -> list[str]:
    """What a reader must know before trusting the model, apart from the diagnostics."""
    rolling, lines = "origins" in evaluation, []
    score, rivals = "mase" if rolling else "rmse", evaluation["baselines"]
    best = min(rivals, key=lambda name: rivals[name][score], default=None)
    if best and rivals[best][score] < 0.995 * evaluation["test"][score]:
        lines.append(f"The baseline {best} has a lower test {score.upper()} than this model.")
    held = evaluation["origins"] if rolling else evaluation["split"]["validation"]
    if held["rows"] < 5 * evaluation["horizon"]:
        lines.append(
            "Fewer than five horizons were held back, so the scores and the intervals are rough."
        )
    if decisions := evaluation.get("decisions"):
        lines += deciding.remarks(decisions)
    if resumed := evaluation.get("resumed"):
        lines.append(
            f"Before this training, the test RMSE was {amount(resumed['test_before']['rmse'])}."
            if resumed["improved"]
            else "Training on did not improve validation, so the saved forecast is unchanged."
        )
    return lines


def cautions(evaluation: dict[str, Any], diagnostics: dict[str, Any] | None = None) -> list[str]:
    """The remarks, and the warnings of the given diagnostics or else of the test span's."""
    return [*_remarks(evaluation), *warnings(diagnostics or evaluation["diagnostics"])]


def values(table: "pl.DataFrame", title: str = "Values", caption: str = "") -> Grid:
    """A forecast's table."""
    rows = [
        [amount(cell, 6) if isinstance(cell, float) else str(cell) for cell in row]
        for row in table.rows()
    ]
    return Grid(title, table.columns, rows, caption)


def totals(table: "pl.DataFrame") -> Grid:
    """A forecast's sums, with the decisions where it has any."""
    decided = ", and the decision for the next step" * ("decision" in table.columns)
    return values(table, f"Sum over the horizon{decided}")
