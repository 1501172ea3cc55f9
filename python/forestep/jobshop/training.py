"""Schedulers that learn, and their test beside the rules on shops that they have not seen."""

import functools
from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from forestep import registry
from forestep.checkpoint import Checkpoint
from forestep.errors import ForestepError, blame
from forestep.files import StrPath
from forestep.jobshop.dispatch import RULES, by_rule
from forestep.jobshop.model.plan import Plan
from forestep.jobshop.model.shop import Shop
from forestep.jobshop.solve.scheduler import Agent, Scheduler, require_one_objective, schedule
from forestep.training.driver import Driver, Progress, resumed
from forestep.training.fit import Fit, Training

# Generator seeds for learners. Smaller ones belong to users and benchmarks, and stay unseen.
TEST_SEEDS, VALIDATION_SEEDS, TRAINING_SEEDS = 2**39, 2**40, 2**41


class ShopSet(NamedTuple):
    """Shops with one objective, and whether they are planned online."""

    name: str
    shops: Sequence[Shop]
    online: bool


class OwnShops(NamedTuple):
    """A user's shops to learn from, and to choose the model on."""

    training: Sequence[Shop]
    validation: Sequence[Shop]
    online: bool


@dataclass(frozen=True)
class ShopTask:
    """What to learn from. The test shops are never part of it."""

    shops: OwnShops | None
    """None leaves it to the scheduler to generate some."""
    seed: int = 0
    device: str = "cpu"
    threads: int = 1
    progress: Progress | None = None


class LearningScheduler(Scheduler):
    """A scheduler that `forestep train` can train."""

    def fit(self, task: ShopTask) -> Fit:
        """Learn: from scratch, or on from the file that the parameter `model` names."""
        raise NotImplementedError(f"{type(self).__name__} must define fit(task)")

    def with_model(self, checkpoint: Checkpoint) -> Scheduler:
        """A scheduler that plans with what `fit` made, perhaps in another process."""
        raise NotImplementedError(f"{type(self).__name__} must define with_model(checkpoint)")

    def trials(self) -> Sequence[ShopSet]:
        """The generated shops to test on, which `fit` never sees."""
        raise NotImplementedError(f"{type(self).__name__} must define trials()")


def _cost_text(cost: float) -> str:
    return f"{cost:.4f}" if cost < 10 else f"{cost:,.1f}"


@dataclass(frozen=True)
class Score:
    """The mean objective on one set of test shops: of the agent, by seed, and of each rule."""

    test: ShopSet
    agent: dict[int, float]
    rules: dict[str, float]

    @property
    def label(self) -> str:
        """The test shops, with their number, mode and objective."""
        name, shops, online = self.test
        return f"{len(shops)} {name}{', online' * online}: {shops[0].objective}"


@dataclass(frozen=True)
class SchedulerTraining(Training):
    """Every seed's fit, and their test beside the rules."""

    scheduler: Scheduler
    """The scheduler of the seed that validated best."""
    scores: list[Score]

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
            for stage in self.fit.stages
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
        stages = [stage._asdict() for stage in self.fit.stages]
        return {"seed": self.seed, "validation": -self.fit.score, "stages": stages, "test": test}


def _split(shops: Sequence[Shop], online: bool) -> tuple[OwnShops, ShopSet]:
    if len(shops) < 3:
        raise ForestepError(
            "Give at least 3 shops, since some are kept for validation and the test, or give none "
            "to train on generated shops."
        )
    require_one_objective(shops)
    held = max(len(shops) // 5, 1)
    own = OwnShops(shops[: -2 * held], shops[-2 * held : -held], online)
    return own, ShopSet("of your shops", shops[-held:], online)


def _score(test: ShopSet, agents: dict[int, Scheduler]) -> Score:
    def mean(planner: Callable[..., Plan], agent: Scheduler | str) -> float:
        return float(np.mean([planner(s, agent, online=test.online).value for s in test.shops]))

    learned = {seed: mean(schedule, agent) for seed, agent in agents.items()}
    return Score(test, learned, {rule: mean(by_rule, rule) for rule in RULES})


def _fit(scheduler: LearningScheduler, task: ShopTask, seed: int, progress: Progress | None) -> Fit:
    with blame(type(scheduler).__name__):
        return scheduler.fit(replace(task, seed=seed, progress=progress))


def train(
    scheduler: Agent,
    shops: Sequence[Shop] = (),
    *,
    online: bool = False,
    seed: int = 0,
    seeds: int = 1,
    resume: StrPath | None = None,
    device: str = "cpu",
    workers: int | None = None,
    cluster: str | None = None,
    executor: Executor | None = None,
    progress: Progress | None = None,
) -> SchedulerTraining:
    """Train with each seed, and test beside the rules.

    Of `shops`, the last fifth is the test and the fifth before it validates; `online` says how they
    are planned. Without any, all three parts are generated. The seeds run side by side on
    `workers` processes, a Dask `cluster` or any `executor`; a single seed uses the workers as
    threads. `resume` names a saved model to train on from.
    """
    driver = Driver(seed, seeds, workers, cluster, executor, progress)
    scheduler = registry.instance("scheduler", scheduler)
    name = type(scheduler).__name__
    if not isinstance(scheduler, LearningScheduler):
        raise ForestepError(f"{name} does not learn. Try dqn-scheduler or luo-dqn.")
    own, test = _split(shops, online) if shops else (None, None)
    task = ShopTask(own, device=device, threads=driver.threads)
    fits = driver.each_seed(functools.partial(_fit, resumed(scheduler, resume), task))
    with blame(name):
        agents = {seed: scheduler.with_model(fit.checkpoint) for seed, fit in fits.items()}
        tests = [test] if test else scheduler.trials()
    scores = [_score(test, agents) for test in tests]
    return SchedulerTraining(fits, agents[Training(fits).seed], scores)
