"""A model's evaluation as tables and sentences, for the terminal and the report alike."""

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

from forestep.forecast.evaluation.diagnostics import warnings

if TYPE_CHECKING:
    import polars as pl

_STAGES = {"base": "base", "saved": "saved model", "warm_start": "warm start", "rl": "RL stage"}
_POLICIES = {"quantile": "quantile rule", "hysteresis": "rule with hysteresis"}


class Grid(NamedTuple):
    """A titled table of text."""

    title: str
    header: list[str]
    rows: list[list[str]]


def amount(value: float | None, digits: int = 4) -> str:
    """A figure to at least `digits` significant digits."""
    if value is None or not math.isfinite(value):
        return "-"
    return f"{value:,.0f}" if 10 ** (digits - 1) <= abs(value) < 1e15 else f"{value:.{digits}g}"


def share(value: float | None) -> str:
    """A fraction as a percentage."""
    return "-" if value is None or not math.isfinite(value) else f"{value:,.1%}"


def contenders(evaluation: dict[str, Any]) -> dict[str, dict[str, Any]]:
    """The test scores of the model, and then of each baseline."""
    own = evaluation["test"] | {"over_seeds": evaluation["over_seeds"]}
    name = evaluation["forecaster"]
    return {name: own} | {other: s for other, s in evaluation["baselines"].items() if other != name}


def _spread(over_seeds: dict[str, Any]) -> str:
    rmse = over_seeds["rmse"]
    if len(over_seeds["seeds"]) == 1:
        return "-"
    return f"{amount(rmse['median'])} ({amount(rmse['min'])} to {amount(rmse['max'])})"


def grids(evaluation: dict[str, Any]) -> Iterator[Grid]:
    """The scores beside the baselines; then the stages and the decisions, where there are any."""
    scores = contenders(evaluation)
    several = any(len(own["over_seeds"]["seeds"]) > 1 for own in scores.values())
    test = evaluation["split"]["test"]
    yield Grid(
        f"Test: {test['windows']:,} windows, {test['from']} to {test['to']}",
        ["Forecaster", "RMSE", "MAE", "MAPE", "Scaled MSE", "Direction", "In 90% interval"]
        + ["RMSE over seeds"] * several,
        [
            [
                name,
                amount(own["rmse"]),
                amount(own["mae"]),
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
    if decisions := evaluation.get("decisions"):
        yield Grid(
            f"Mean cost a step under {decisions['cost']}",
            ["Policy", "Validation", "Test", "Test saving", "Kept"],
            [
                [
                    _POLICIES.get(name, name),
                    amount(costs["validation"]),
                    amount(costs["test"]),
                    share(costs["saving"]),
                    "yes" if name == decisions["chosen"] else "no",
                ]
                for name, costs in decisions["policies"].items()
            ],
        )


def _remarks(evaluation: dict[str, Any]) -> list[str]:
    """What a reader must know before trusting the model, apart from the diagnostics."""
    lines = []
    scores = contenders(evaluation)
    best = min(scores, key=lambda name: scores[name]["rmse"])
    if scores[best]["rmse"] < 0.995 * evaluation["test"]["rmse"]:
        lines.append(f"The baseline {best} has a lower test RMSE than this model.")
    if evaluation["split"]["validation"]["rows"] < 5 * evaluation["horizon"]:
        lines.append("Validation is shorter than five horizons, so the intervals are rough.")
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


def values(table: "pl.DataFrame") -> Grid:
    """A forecast's table."""
    rows = [
        [amount(cell, 6) if isinstance(cell, float) else str(cell) for cell in row]
        for row in table.rows()
    ]
    return Grid("Values", table.columns, rows)
