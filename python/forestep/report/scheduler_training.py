"""The HTML report of a learned scheduler's training."""

from forestep.files import StrPath
from forestep.jobshop.training import Score, Stage, Training
from forestep.report import page


def _tile(score: Score, seed: int) -> tuple[str, str, str]:
    rule = min(score.rules, key=score.rules.__getitem__)
    return score.label, f"{score.agent[seed]:,.1f}", f"best rule: {rule}, {score.rules[rule]:,.1f}"


def _curves(report: page.Page, objective: str, stages: list[Stage]) -> None:
    """The stages side by side, each as wide as the others, since their updates differ in kind."""
    traces = [
        {
            "name": page.label(stage.name),
            "x": [place + update / (stage.updates[-1] or 1) for update in stage.updates],
            "y": stage.costs,
            "customdata": stage.updates,
            "hovertemplate": "%{y:.4f} at update %{customdata:,}",
            "mode": "lines+markers",
        }
        for place, stage in enumerate(stages)
    ]
    axis = {
        "tickvals": [place + 0.5 for place in range(len(stages))],
        "ticktext": [page.label(f"{one.name}: {one.updates[-1]:,} updates") for one in stages],
        "showgrid": False,
    }
    report.chart(
        f"Validation cost: {objective}",
        traces,
        {"xaxis": axis, "showlegend": False},
        caption="Lower is better. Each stage hands on the weights at its lowest point.",
        height=280,
    )


def write_report(training: Training, path: StrPath) -> None:
    """Write the test beside the rules, and the learning curves."""
    best = training.best
    report = page.Page(f"{type(best.scheduler).__name__} training", f"Seed {training.seed}")
    report.figures(_tile(score, training.seed) for score in training.scores)
    report.table("Test", *training.test_table(), caption="The mean objective; lower is better.")
    for objective in dict.fromkeys(stage.objective for stage in best.stages):
        _curves(report, objective, [one for one in best.stages if one.objective == objective])
    if best.stages:
        report.table("Stages, on the validation shops", *training.stage_table(), left=2)
    report.write(path)
