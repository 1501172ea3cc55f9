"""The stages that train `dqn`: find a teacher, learn its choices, then improve by Q-learning."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from forestep.checkpoint import Arrays, Checkpoint, nest, unnest
from forestep.errors import ForestepError
from forestep.jobshop import Objective, schedule
from forestep.jobshop.dispatch import FEATURES
from forestep.jobshop.training import ShopTask
from forestep.rl.loop import train
from forestep.rl.networks import Mlp, load_weights, weights_of
from forestep.rl.runtime import choose_device, seeded, threads
from forestep.training.driver import Progress, part_of
from forestep.training.fit import Fit, StageCurve
from forestep_plugins.dqn_scheduler.curriculum import Each, exercises_of
from forestep_plugins.dqn_scheduler.evolution import Evolution
from forestep_plugins.dqn_scheduler.learner import Learner
from forestep_plugins.dqn_scheduler.models import KIND, included, layer_sizes, policy_of
from forestep_plugins.dqn_scheduler.settings import DispatcherSettings
from forestep_plugins.dqn_scheduler.warm_start import (
    NetworkTeacher,
    PlanTeacher,
    Teacher,
    WarmStart,
)

_VALIDATIONS = 5
_TEACHER_SECONDS = 0.05  # For a scheduler that would otherwise search each shop for a second.
# The shares of the time after which the teacher and the warm start are done, for the progress bar.
_TEACHER_DONE, _WARM_START_DONE = 0.25, 0.35


def stage_of(name: str, objective: Objective, curve: Sequence[dict[str, float]]) -> StageCurve:
    """A stage from the curve of a training loop, whose scores are negated costs."""
    updates = [int(point["update"]) for point in curve]
    return StageCurve(name, objective, updates, [-point["score"] for point in curve])


class _Course:
    """The training of one objective's network."""

    def __init__(
        self,
        settings: DispatcherSettings,
        objective: Objective,
        task: ShopTask,
        each: Each,
        progress: Progress | None,
    ) -> None:
        self.stages: list[StageCurve] = []
        self._settings = settings
        self._objective = objective
        self._task = task
        self._each = each
        self._progress = progress
        self._exercises, self._validation = exercises_of(settings, objective, task.shops)

    def run(self, saved: Arrays) -> Arrays:
        """The trained weights. `saved` are those to go on from, if there are any."""
        settings, seed = self._settings, self._task.seed
        network = Mlp([len(FEATURES), *settings.hidden, 1]).to(choose_device(self._task.device))
        if saved and layer_sizes(saved) == layer_sizes(weights_of(network)):
            load_weights(network, saved)
        else:
            warm = WarmStart(
                network,
                self._teacher(saved),
                self._exercises,
                updates=settings.warm_updates,
                width=settings.shortlist,
                seed=seed,
            )
            share = (_TEACHER_DONE, _WARM_START_DONE)
            self._stage("warm start", network, warm.update, settings.warm_updates, share)
        learner = Learner(network, settings, self._exercises, seed, self._each)
        self._stage("DQN", network, learner.update, settings.updates, (_WARM_START_DONE, 1))
        return weights_of(network)

    def _teacher(self, saved: Arrays) -> Teacher:
        settings, seed = self._settings, self._task.seed
        if saved:
            earlier = Mlp(layer_sizes(saved))
            load_weights(earlier, saved)
            return NetworkTeacher(earlier)
        if (name := settings.start) not in ("auto", "evolved"):
            return PlanTeacher(
                lambda exercise: schedule(
                    exercise.shop,
                    name,
                    seconds=_TEACHER_SECONDS,
                    online=exercise.online,
                    seed=seed,
                    workers=1,
                )
            )
        rule = Evolution(self._exercises, settings.generations, seed, self._each)
        self._stage("rule", rule.network, rule.improve, settings.generations, (0, _TEACHER_DONE))
        return NetworkTeacher(rule.network)

    def _stage(
        self,
        name: str,
        network: Mlp,
        update: Callable[[int], float],
        updates: int,
        share: tuple[float, float],
    ) -> None:
        def validate() -> float:
            policy = policy_of(weights_of(network), self._settings.shortlist)
            return -float(np.mean(list(self._each(lambda one: one.cost(policy), self._validation))))

        history = train(
            network,
            update,
            updates,
            validate=validate,
            every=max(-(-updates // _VALIDATIONS), 1),
            score_start=name != "warm start",
            progress=part_of(self._progress, *share),
        )
        self.stages.append(stage_of(name, self._objective, history.curve))


def fit(settings: DispatcherSettings, objectives: Sequence[Objective], task: ShopTask) -> Fit:
    """A network for each objective. The score is minus their mean validation cost."""
    device = choose_device(task.device)
    if settings.rush_penalty and "tardiness" not in objectives:
        raise ForestepError("rush_penalty needs shops with due times: the makespan ignores rush.")
    saved: Arrays = {}
    if settings.model:
        if settings.start != "auto":
            raise ForestepError("Start from a saved model or from `start`, not from both.")
        earlier = Checkpoint.load(settings.model, KIND)
        saved = earlier.tensors
        kept: dict[str, object] = {"model": None}
        if earlier.schema == list(FEATURES) and settings.hidden == DispatcherSettings.hidden:
            kept["hidden"] = earlier.settings.get("hidden", settings.hidden)
        kept["width"] = settings.width or earlier.settings.get("width")
        settings = DispatcherSettings(**settings.params | kept)
    from_included = settings.start == "included" or (settings.start == "auto" and task.shops)

    networks, stages, costs = {}, [], []
    with ThreadPoolExecutor(task.threads) as pool, threads(1):
        each: Each = map if task.threads == 1 else pool.map
        for place, objective in enumerate(objectives):
            start = unnest(saved, objective)
            if from_included and not start:
                start = unnest(included(objective).tensors, objective)
            progress = part_of(
                task.progress, place / len(objectives), (place + 1) / len(objectives)
            )
            with seeded(task.seed, device):
                course = _Course(settings, objective, task, each, progress)
                networks[objective] = course.run(start)
            stages += course.stages
            costs.append(min(stages[-1].costs))
    info = {"seed": task.seed, "stages": [stage._asdict() for stage in stages]}
    others = {name: array for name, array in saved.items() if name.split(".")[0] not in networks}
    checkpoint = Checkpoint(
        KIND, others | nest(**networks), settings.params, list(FEATURES), info=info
    )
    return Fit(checkpoint, -float(np.mean(costs)), stages=stages)
