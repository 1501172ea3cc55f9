"""Splits a series, trains a forecaster and its baselines, and scores them on the test span."""

import copy
import math
from collections.abc import Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from typing import Any

from forestep import registry
from forestep.errors import ForestepError, blame
from forestep.files import StrPath
from forestep.forecast.data.series import Series
from forestep.forecast.data.splits import Split
from forestep.forecast.data.windows import Span
from forestep.forecast.decisions.costs import Cost, Decider, Stretch
from forestep.forecast.decisions.deciding import DecidingForecaster
from forestep.forecast.evaluation.diagnostics import Distribution, diagnose
from forestep.forecast.evaluation.intervals import Calibration
from forestep.forecast.evaluation.scores import MOST_SCORED, Hindcast
from forestep.forecast.models.forecaster import Forecaster, Task
from forestep.forecast.models.model import Model, plugin_name
from forestep.forecast.models.rewards import ForecastReward, NegativeRmse
from forestep.training.driver import Driver, Progress, part_of
from forestep.training.fit import best_seed, over_seeds

ForecasterLike = Forecaster | type[Forecaster] | str
BASELINES = ("last-value", "seasonal-naive", "ridge")
_MOST_DECISIONS = 100_000
_MOST_TUNED = 10_000
_SUMMED_UP = ("rmse", "mae", "mape", "mse_scaled", "direction_accuracy", "coverage")


@dataclass(frozen=True)
class _Job:
    """One forecaster with one seed. It may run in another process."""

    name: str
    forecaster: Forecaster
    split: Split
    task: Task
    cost: Cost | None = None
    resumed: bool = False
    decider: Decider | None = None

    def run(self, progress: Progress | None = None) -> tuple[float, Model]:
        """The model, and the validation score by which seeds compete: higher is better."""
        split, forecaster = self.split, copy.deepcopy(self.forecaster)
        share = 0.5 if self.cost else 1.0
        task = replace(self.task, progress=part_of(progress, 0, share))
        with blame(self.name):
            (forecaster.resume if self.resumed else forecaster.fit)(task)
            stages = forecaster.stages()
        improved = not self.resumed or self._loss(forecaster) < self._loss(self.forecaster)
        if not improved:
            forecaster = copy.deepcopy(self.forecaster)
        validation = Hindcast.run(forecaster.predict, task.validation, self.name)
        model = Model(
            self.name,
            forecaster,
            task.layout,
            Calibration.fit(validation),
            Distribution.of(task.train.latest()),
            Distribution.of(validation.errors),
            split.seen,
            self.decider,
        )
        test = Hindcast.run(forecaster.predict, split.test, self.name)
        model.evaluation = {
            "seed": task.seed,
            "validation": validation.scores(),
            "test": test.scores() | {"coverage": model.calibration.coverage(test)},
            "stages": {
                stage.name: {
                    "kept": stage.kept and (improved or stage is stages[0]),
                    "validation": Hindcast.run(stage.predict, task.validation, self.name).scores(),
                    "test": Hindcast.run(stage.predict, split.test, self.name).scores(),
                }
                for stage in stages
            },
            "diagnostics": diagnose(test, model.inputs, model.errors),
        }
        if self.resumed:
            before = Hindcast.run(self.forecaster.predict, split.test, self.name).scores()
            model.evaluation["resumed"] = {"improved": improved, "test_before": before}
        if self.cost:
            task = replace(task, progress=part_of(progress, share, 1))
            return -_learn_decisions(model, task, split.test, self.cost), model
        return -self._loss(forecaster), model

    def _loss(self, forecaster: Forecaster) -> float:
        with blame(self.name):
            return -float(self.task.rewards(forecaster.predict).mean())


def _learn_decisions(model: Model, task: Task, test: Span, cost: Cost) -> float:
    """Give the model its decider, score it, and return its mean validation cost."""
    with blame(type(cost).__name__):
        choices = cost.choices()
    most = min(_MOST_DECISIONS, MOST_SCORED // model.layout.horizon)
    tuned = task.validation[-min(most, _MOST_TUNED) :]
    train, validation, unseen = (
        Stretch.of(span, model.predict(span), cost, choices)
        for span in (task.train[-most:], tuned, test[:most])
    )
    # A resumed policy keeps the scales that it has learnt with.
    scales = model.decider or Decider.fit(train.outlook, choices)
    quantile, hysteresis = validation.tuned_rules(replace(scales, choices=choices, by_agent=False))
    policies: dict[str, tuple[Decider, Any]] = {
        "quantile": (quantile, None),
        "hysteresis": (hysteresis, None),
    }
    if isinstance(agent := model.forecaster, DecidingForecaster):
        from forestep.forecast.env import DecisionEnv

        envs = DecisionEnv(train, hysteresis), DecisionEnv(validation, hysteresis)
        with blame(model.name):
            agent.fit_policy(*envs, task)
        policies["agent"] = (replace(hysteresis, by_agent=True), agent.act)
    costs = {
        name: {"validation": validation.mean_cost(*policy), "test": unseen.mean_cost(*policy)}
        for name, policy in policies.items()
    }
    for scores in costs.values():
        usual = costs["quantile"]["test"]
        scores["saving"] = (usual - scores["test"]) / abs(usual) if usual else math.nan
    chosen = min(costs, key=lambda name: costs[name]["validation"])
    model.decider = policies[chosen][0]
    model.evaluation["decisions"] = {
        "cost": repr(cost),
        "steps": int(unseen.scored.sum()),
        "chosen": chosen,
        "policies": costs,
    }
    return costs[chosen]["validation"]


def _named(forecaster: ForecasterLike) -> tuple[str, Forecaster]:
    """A forecaster, and the name under which a saved model finds its class again."""
    made: Forecaster = registry.instance("forecaster", forecaster)
    return plugin_name(type(made)), made


def _over_seeds(models: Sequence[Model]) -> dict[str, Any]:
    runs = [model.evaluation for model in models]
    figures = {name: [run["test"][name] for run in runs] for name in _SUMMED_UP}
    if "decisions" in runs[0]:
        chosen = [run["decisions"]["policies"][run["decisions"]["chosen"]] for run in runs]
        figures["saving"] = [policy["saving"] for policy in chosen]
    return {"seeds": [run["seed"] for run in runs]} | {
        name: over_seeds(values) | {"all": values} for name, values in figures.items()
    }


def train(
    forecaster: ForecasterLike | Model,
    series: Series,
    *,
    window: int | None = None,
    horizon: int | None = None,
    split: str | Sequence[float] | None = None,
    reward: ForecastReward | type[ForecastReward] | str | None = None,
    cost: Cost | type[Cost] | str | None = None,
    baselines: Sequence[ForecasterLike] = BASELINES,
    seed: int = 0,
    seeds: int = 1,
    resume: StrPath | None = None,
    device: str = "cpu",
    workers: int | None = None,
    cluster: str | None = None,
    executor: Executor | None = None,
    progress: Progress | None = None,
) -> Model:
    """Train a forecaster, or go on training a `Model`, and score it beside `baselines`.

    The window and the horizon default to 48 and 12, and the split to 70%, 10% and 20%; on a short
    series they adapt. Of several `seeds`, the best on validation is returned. With a `cost`, the
    model also learns decisions.
    """
    driver = Driver(seed, seeds, workers, cluster, executor, progress)
    if resume is not None:
        if isinstance(forecaster, Model):
            raise ForestepError("Name the model to train on from once: as resume, or as a Model.")
        made = registry.instance("forecaster", forecaster)
        given = made.params if isinstance(forecaster, Forecaster) else {}
        forecaster = Model.load(resume, type(made), **given)
    earlier = forecaster if isinstance(forecaster, Model) else None
    if isinstance(forecaster, Model):
        own_name, learner = forecaster.name, forecaster.forecaster
        if forecaster.decider and not cost:
            raise ForestepError("This model makes decisions: name its cost again to train it on.")
    else:
        own_name, learner = _named(forecaster)
    parts = Split.of(series, window, horizon, split, earlier)
    earned = registry.instance("forecast-reward", reward or NegativeRmse)
    task = Task(parts.train, parts.validation, earned, seed, device)
    price = registry.instance("cost", cost) if cost else None
    rivals: Mapping[str, Forecaster] = dict(map(_named, baselines))
    decider = earlier.decider if earlier else None
    groups = [
        [
            replace(job, task=replace(task, seed=seed + n))
            for n in range(1 if job.forecaster.deterministic else seeds)
        ]
        for job in (
            _Job(own_name, learner, parts, task, price, bool(earlier), decider),
            *(_Job(*rival, parts, task) for rival in rivals.items()),
        )
    ]
    results = iter(driver.run([job.run for group in groups for job in group]))
    best = []
    for group in groups:
        runs = [next(results) for _ in group]
        chosen = runs[best_seed({n: score for n, (score, _) in enumerate(runs)})][1]
        chosen.evaluation["over_seeds"] = _over_seeds([model for _, model in runs])
        best.append(chosen)
    model = best[0]
    model.evaluation = {
        "forecaster": model.name,
        **parts.summary,
        **model.evaluation,
        "baselines": {
            rival.name: rival.evaluation["test"] | {"over_seeds": rival.evaluation["over_seeds"]}
            for rival in best[1:]
        },
    }
    return model
