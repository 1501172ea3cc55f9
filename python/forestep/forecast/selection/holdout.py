"""Trains a forecaster of windows on one series: scored on a held-out end, then refitted on all."""

import copy
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from forestep.errors import ForestepError, blame
from forestep.forecast.data.histories import Stack
from forestep.forecast.data.seen import Seen
from forestep.forecast.data.splits import Split
from forestep.forecast.data.windows import Span
from forestep.forecast.evaluation.diagnostics import Distribution, Monitor, diagnose
from forestep.forecast.evaluation.outlook import Outlook, Parts
from forestep.forecast.evaluation.scores import Hindcast
from forestep.forecast.evaluation.spread import Spread
from forestep.forecast.models.forecaster import Forecaster, Predict, Task, predict_span
from forestep.forecast.models.model import Model
from forestep.forecast.models.windowed import Fitted
from forestep.forecast.selection.request import Request
from forestep.training.driver import Driver, Progress, part_of
from forestep.training.fit import best_seed, over_seeds

_SUMMED_UP = ("rmse", "mae", "mase", "mape", "mse_scaled", "direction_accuracy", "coverage")
_MOST_CALIBRATED, _MOST_DECIDED = 60_000, 3_000_000


def _refitted(model: Model, stack: Stack, rows: int, task: Task) -> Model:
    """The model after it has learnt from the first `rows` of the series, which are all in use."""
    series = stack.panel.series[0][:rows]
    layout = replace(
        model.layout, never_negative=model.layout.never_negative and series.values.min() >= 0
    )
    span, forecaster = layout.span(series), copy.deepcopy(model.forecaster)
    with blame(model.name):
        forecaster.refit(replace(task, train=span, validation=span[-len(task.validation) :]))
    monitor = model.monitor and replace(model.monitor, inputs=Distribution.of(span.latest()))
    seen = model.seen if model.first_unseen(series) >= rows else {series.id: Seen.of(series)}
    return replace(model, predictor=Fitted(forecaster, layout), seen=seen, monitor=monitor)


@dataclass(frozen=True)
class _Job:
    """One forecaster with one seed. It may run in another process."""

    name: str
    forecaster: Forecaster
    stack: Stack
    split: Split
    task: Task
    request: Request | None = None
    """None for a baseline, which is only scored."""

    @property
    def depends_on_seed(self) -> bool:
        has_agent = self.request and self.request.has_agent(self.forecaster)
        return bool(has_agent) or not self.forecaster.deterministic

    def _hindcast(self, predict: Predict, span: Span) -> Hindcast:
        naive = self.stack.at(np.zeros(1, int), self.split.train.origins[-1:] + span.layout.horizon)
        return Hindcast.run(predict, span, self.name, naive.movement(2**62)[0] or np.nan)

    def _outlook(self, spread: Spread, predict: Predict, span: Span) -> Outlook:
        histories = self.stack.at(0 * span.origins, span.origins)
        return spread.outlook(histories, predict_span(predict, span, self.name))

    def _calibrated(self, predict: Predict, *spans: Span) -> Spread:
        samples = [span.sample(max(_MOST_CALIBRATED // span.layout.horizon, 300)) for span in spans]
        origins = np.concatenate([span.origins for span in samples])
        forecast = np.concatenate([predict_span(predict, span, self.name) for span in samples])
        return Spread.fit(self.stack.at(0 * origins, origins), forecast)

    def _reward(self, forecaster: Forecaster) -> float:
        with blame(self.name):
            return float(self.task.rewards(forecaster.predict).mean())

    def run(self, progress: Progress | None = None) -> tuple[float, Model]:
        """The model, and the validation score by which seeds compete: higher is better."""
        split, request, forecaster = self.split, self.request, copy.deepcopy(self.forecaster)
        earlier, share = request and request.earlier, 0.5 if request and request.problem else 1.0
        task = replace(self.task, progress=part_of(progress, 0, share))
        with blame(self.name):
            (forecaster.resume if earlier else forecaster.fit)(task)
            stages = forecaster.stages()
        improved = not earlier or self._reward(forecaster) > self._reward(self.forecaster)
        if not improved:
            forecaster = copy.deepcopy(self.forecaster)
        predict = forecaster.predict
        validation, test = (
            self._hindcast(predict, span) for span in (split.validation, split.test)
        )
        spread = self._calibrated(predict, split.validation)
        sample = split.test.sample(max(_MOST_CALIBRATED // task.layout.horizon, 500))
        seen = {self.stack.panel.ids[0]: split.seen}
        model = Model(self.name, self.stack.schema, Fitted(forecaster, task.layout), spread, seen)
        model.evaluation = {
            "seed": task.seed,
            "test": test.scores() | {"coverage": self._outlook(spread, predict, sample).coverage()},
        }
        if request is None:
            return self._reward(forecaster), model
        errors = (
            np.concatenate([validation.errors, test.errors]) if request.refit else validation.errors
        )
        model.monitor = Monitor(Distribution.of(task.train.latest()), Distribution.of(errors))
        model.evaluation |= {
            "validation": validation.scores(),
            "stages": {
                stage.name: {
                    "kept": stage.kept and (improved or stage is stages[0]),
                    "validation": self._hindcast(stage.predict, split.validation).scores(),
                    "test": self._hindcast(stage.predict, split.test).scores(),
                }
                for stage in stages
            },
            "diagnostics": diagnose(test),
        }
        if earlier:
            before = self._hindcast(self.forecaster.predict, split.test).scores()
            model.evaluation["resumed"] = {"improved": improved, "test_before": before}
        if request.refit:
            model.spread = self._calibrated(predict, split.validation, split.test)
        if not request.problem:
            return self._reward(forecaster), model
        most = min(_MOST_DECIDED // task.layout.horizon, 100_000)
        spans = split.train[-most:], split.validation[-most:], split.test[:most]
        parts = Parts(*(self._outlook(spread, predict, span) for span in spans))
        model.decisions = request.decide(
            [parts], forecaster, task.seed, part_of(progress, share, 1)
        )
        model.evaluation["decisions"] = model.decisions.evaluation
        return model.decisions.score, model


def _over_seeds(models: Sequence[Model]) -> dict[str, Any]:
    runs = [model.evaluation for model in models]
    figures = {name: [run["test"][name] for run in runs] for name in _SUMMED_UP}
    if "decisions" in runs[0]:
        chosen = [run["decisions"]["policies"][run["decisions"]["chosen"]] for run in runs]
        figures["saving"] = [policy["saving"] for policy in chosen]
    return {"seeds": [run["seed"] for run in runs]} | {
        name: over_seeds(values) | {"all": values} for name, values in figures.items()
    }


def train_on(earlier: Model, stack: Stack, request: Request) -> Model:
    """A model that has too few new rows for a test learns from them, and keeps its old scores."""
    series = stack.panel.series[0]
    span = earlier.layout.span(series)
    if earlier.first_unseen(series) < len(series) // 2 or len(span) < 10:
        raise ForestepError(f"{series.name} has too few rows to train this model on.")
    task = Task(span, span[-len(span) // 10 :], request.reward, request.driver.seed, request.device)
    note = "Too few rows are new to the model for another test, so its scores are the earlier ones."
    evaluation = earlier.evaluation | {"notes": [*series.notes, note]}
    return replace(_refitted(earlier, stack, len(series), task), evaluation=evaluation)


def train(
    name: str,
    forecaster: Forecaster,
    rivals: Mapping[str, Forecaster],
    stack: Stack,
    split: Split,
    request: Request,
) -> Model:
    """Score each seed and each baseline, and refit the seed that validated best."""
    driver = request.driver
    task = Task(split.train, split.validation, request.reward, driver.seed, request.device)
    # A job may be sent to another process, where the driver's executor and progress cannot go.
    own = _Job(name, forecaster, stack, split, task, replace(request, driver=Driver()))
    jobs = [own, *(_Job(*rival, stack, split, task) for rival in rivals.items())]
    groups = [
        [replace(job, task=replace(task, seed=seed)) for seed in driver.numbers]
        if job.depends_on_seed
        else [job]
        for job in jobs
    ]
    weights = [0.02 if job.forecaster.deterministic else 1 for group in groups for job in group]
    results = iter(driver.run([job.run for group in groups for job in group], weights))
    best = []
    for group in groups:
        runs = {job.task.seed: next(results) for job in group}
        chosen = runs[best_seed({seed: score for seed, (score, _) in runs.items()})][1]
        chosen.evaluation["over_seeds"] = _over_seeds([model for _, model in runs.values()])
        best.append(chosen)
    model = best[0]
    model.evaluation = {
        "forecaster": model.name,
        "seasons": list(stack.schema.seasons),
        "refitted": request.refit,
        **split.summary,
        **model.evaluation,
        "baselines": {
            rival.name: rival.evaluation["test"] | {"over_seeds": rival.evaluation["over_seeds"]}
            for rival in best[1:]
        },
    }
    if not request.refit:
        return model
    return _refitted(model, stack, split.rows, replace(task, seed=model.evaluation["seed"]))
