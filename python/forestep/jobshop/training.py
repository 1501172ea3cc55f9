"""Schedulers that learn, and their test beside the rules on shops that they have not seen."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from forestep import registry
from forestep.errors import ForestepError, blame, require_within
from forestep.files import StrPath
from forestep.jobshop.dispatch import RULES, by_rule
from forestep.jobshop.model.plan import Plan
from forestep.jobshop.model.shop import Objective, Shop
from forestep.jobshop.solve.run import Progress, Run
from forestep.jobshop.solve.scheduler import Agent, Scheduler, require_one_objective, schedule

if TYPE_CHECKING:
    from forestep.checkpoint import Checkpoint

MAX_SEEDS = 100
# Generator seeds for learners. Smaller ones belong to users and benchmarks, and stay unseen.
TEST_SEEDS, VALIDATION_SEEDS, TRAINING_SEEDS = 2**39, 2**40, 2**41


class Trial(NamedTuple):
    """Shops with one objective, and whether they are planned online."""

    name: str
    shops: Sequence[Shop]
    online: bool


class OwnShops(NamedTuple):
    """A user's shops to learn from, and to choose the model on."""

    training: Sequence[Shop]
    validation: Sequence[Shop]
    online: bool


class Stage(NamedTuple):
    """A part of training, and its validation cost after so many updates. Lower is better."""

    name: str
    objective: Objective
    updates: list[int]
    costs: list[float]


class Fit(NamedTuple):
    """What one seed learned: the model, a scheduler that uses it, and its validation cost."""

    checkpoint: "Checkpoint"
    scheduler: Scheduler
    cost: float
    stages: Sequence[Stage] = ()


class LearningScheduler(Scheduler):
    """A scheduler that `forestep train` can train."""

    def fit(self, shops: OwnShops | None, run: Run, device: str) -> Fit:
        """Learn from `shops`, or from generated shops where there are none."""
        raise NotImplementedError(f"{type(self).__name__} must define fit(shops, run, device)")

    def trials(self) -> Sequence[Trial]:
        """The generated shops to test on, which `fit` never sees."""
        raise NotImplementedError(f"{type(self).__name__} must define trials()")


def _cost_text(cost: float) -> str:
    return f"{cost:.4f}" if cost < 10 else f"{cost:,.1f}"


@dataclass(frozen=True)
class Score:
    """The mean objective on one trial: of the agent, by seed, and of each rule."""

    trial: Trial
    agent: dict[int, float]
    rules: dict[str, float]

    @property
    def label(self) -> str:
        """The trial, with its size, mode and objective."""
        name, shops, online = self.trial
        return f"{len(shops)} {name}{', online' * online}: {shops[0].objective}"


@dataclass(frozen=True)
class Training:
    """Every seed's fit, and their test. The best seed is the one that validated best."""

    fits: dict[int, Fit]
    scores: list[Score]

    @property
    def seed(self) -> int:
        """The chosen seed."""
        return min(self.fits, key=lambda seed: self.fits[seed].cost)

    @property
    def best(self) -> Fit:
        """The chosen fit."""
        return self.fits[self.seed]

    def save(self, path: StrPath) -> None:
        """Write the chosen model."""
        self.best.checkpoint.save(path)

    def stage_table(self) -> tuple[list[str], list[list[str]]]:
        """The header and rows that show what each stage reached on the validation shops."""
        rows = [
            [
                stage.objective,
                stage.name,
                f"{stage.updates[-1]:,}",
                _cost_text(stage.costs[-1]),
                _cost_text(min(stage.costs)),
                f"{stage.updates[int(np.argmin(stage.costs))]:,}",
            ]
            for stage in self.best.stages
        ]
        return ["Objective", "Stage", "Updates", "Last cost", "Best cost", "At update"], rows

    def test_table(self) -> tuple[list[str], list[list[str]]]:
        """The header and rows that show the test beside the rules."""
        others = [seed for seed in self.fits if seed != self.seed]
        rows = []
        for score in self.scores:
            values = [*(score.agent[seed] for seed in (self.seed, *others)), *score.rules.values()]
            rows.append([score.label, *(f"{value:,.1f}" for value in values)])
        return ["Unseen shops", "Agent", *(f"Seed {seed}" for seed in others), *RULES], rows

    def summary(self) -> dict[str, Any]:
        """Everything, as plain values."""
        test = [
            {
                "shops": score.label,
                "agent": score.agent[self.seed],
                "by_seed": score.agent,
                "rules": score.rules,
            }
            for score in self.scores
        ]
        stages = [stage._asdict() for stage in self.best.stages]
        return {"seed": self.seed, "validation": self.best.cost, "stages": stages, "test": test}


def _split(shops: Sequence[Shop], online: bool) -> tuple[OwnShops, Trial]:
    if len(shops) < 3:
        raise ForestepError(
            "Give at least 3 shops, since some are kept for validation and the test, or give none "
            "to train on generated shops."
        )
    require_one_objective(shops)
    held = max(len(shops) // 5, 1)
    own = OwnShops(shops[: -2 * held], shops[-2 * held : -held], online)
    return own, Trial("of your shops", shops[-held:], online)


def _score(trial: Trial, fits: dict[int, Fit]) -> Score:
    def mean(planner: Callable[..., Plan], agent: Scheduler | str) -> float:
        return float(np.mean([planner(s, agent, online=trial.online).value for s in trial.shops]))

    learned = {seed: mean(schedule, fit.scheduler) for seed, fit in fits.items()}
    return Score(trial, learned, {rule: mean(by_rule, rule) for rule in RULES})


def train(
    scheduler: Agent,
    shops: Sequence[Shop] = (),
    *,
    online: bool = False,
    seed: int = 0,
    seeds: int = 1,
    workers: int = 1,
    device: str = "cpu",
    progress: Progress | None = None,
) -> Training:
    """Train with each seed, and test beside the rules.

    Of `shops`, the last fifth is the test and the fifth before it validates; `online` says how they
    are planned. Without any, all three parts are generated.
    """
    scheduler = registry.instance("scheduler", scheduler)
    name = type(scheduler).__name__
    if not isinstance(scheduler, LearningScheduler):
        raise ForestepError(f"{name} does not learn. Try dqn-scheduler or luo-dqn.")
    require_within(1, MAX_SEEDS, seeds=seeds)
    runs = [Run(seed=seed + place, workers=workers) for place in range(seeds)]
    own, trial = _split(shops, online) if shops else (None, None)
    fits: dict[int, Fit] = {}

    def report(done: float, total: float) -> None:
        if progress:
            progress(len(fits) + done / total, seeds)

    with blame(name):
        for run in runs:
            fits[run.seed] = scheduler.fit(own, replace(run, progress=report), device)
        trials = [trial] if trial else scheduler.trials()
    return Training(fits, [_score(trial, fits) for trial in trials])
