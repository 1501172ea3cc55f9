"""The HTML report of a learned scheduler's training."""

from forestep.jobshop.training import SchedulerTraining, Score
from forestep.report.common import page
from forestep.training.fit import StageCurve


def _tile(score: Score, seed: int) -> tuple[str, str, str]:
    rule = min(score.rules, key=score.rules.__getitem__)
    return score.label, f"{score.agent[seed]:,.1f}", f"best rule: {rule}, {score.rules[rule]:,.1f}"


def _curves(report: page.Page, objective: str, stages: list[StageCurve]) -> None:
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
        "ticktext": [f"{page.label(one.name)}<br>{one.updates[-1]:,} updates" for one in stages],
        "tickangle": 0,
        "showgrid": False,
    }
    report.chart(
        f"Validation cost: {objective}",
        traces,
        {"xaxis": axis, "showlegend": False},
        caption="Lower is better. Each stage hands on the weights at its lowest point.",
        height=280,
        half=True,
    )


def scheduler_training_page(training: SchedulerTraining) -> page.Page:
    """The test beside the rules, and the learning curves."""
    best = training.fit
    seeds = len(training.fits)
    chosen = f"which validated best of {seeds:,}" if seeds > 1 else "the only one trained"
    title = f"{type(training.scheduler).__name__} training"
    report = page.Page(title, f"Seed {training.seed}, {chosen}")
    report.figures(_tile(score, training.seed) for score in training.scores)
    report.table("Test", *training.test_table(), caption="The mean objective; lower is better.")
    for objective in dict.fromkeys(stage.objective for stage in best.stages):
        _curves(report, objective, [one for one in best.stages if one.objective == objective])
    if best.stages:
        report.table("Stages, on the validation shops", *training.stage_table(), left=2)
    return report
