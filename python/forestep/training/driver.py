"""Runs a training's seeds: in turn, in several processes, or on a cluster."""

import functools
import itertools
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from typing import TypeVar

from forestep.errors import ForestepError, require_within
from forestep.files import StrPath
from forestep.params import Configurable
from forestep.workers import cluster, spread, worker_count

MAX_SEEDS = 1_000
Progress = Callable[[int, int], None]
Answer = TypeVar("Answer")
Plugin = TypeVar("Plugin", bound=Configurable)
_PROGRESS_STEPS = 1_000


def part_of(progress: Progress | None, start: float, end: float) -> Progress | None:
    """Progress of a piece of work that runs from the share `start` of the whole to `end`."""
    if progress is None:
        return None
    return lambda done, total: progress(
        round(_PROGRESS_STEPS * (start + (end - start) * done / total)), _PROGRESS_STEPS
    )


def resumed(plugin: Plugin, path: StrPath | None) -> Plugin:
    """A plugin whose parameter `model` names the file to train on from, where one is given."""
    if path is None:
        return plugin
    if plugin.params.get("model") is not None:
        raise ForestepError("Name the model to train on from once: as resume, or as model.")
    return type(plugin)(**plugin.params | {"model": path})


def _answers(
    jobs: Sequence[Callable[[Progress | None], Answer]], places: Iterable[int]
) -> dict[int, Answer]:
    return {place: jobs[place](None) for place in places}


@dataclass(frozen=True)
class Driver:
    """Which seeds to train, and where. Every `train` takes these settings."""

    seed: int = 0
    seeds: int = 1
    workers: int | None = None
    """Processes on this machine; by default, all runs in this one."""
    cluster: str | None = None
    executor: Executor | None = None
    progress: Progress | None = None

    def __post_init__(self) -> None:
        require_within(0, 2**62, seed=self.seed)
        require_within(1, MAX_SEEDS, seeds=self.seeds)
        worker_count(self.workers)
        if self.cluster is not None and self.executor is not None:
            raise ForestepError("Give a cluster or an executor, not both.")

    @property
    def numbers(self) -> range:
        """The seeds."""
        return range(self.seed, self.seed + self.seeds)

    @property
    def threads(self) -> int:
        """The workers that are left for each seed's own use."""
        return max((self.workers or 1) // self.seeds, 1)

    def run(
        self, jobs: Sequence[Callable[[Progress | None], Answer]], sizes: Sequence[float] = ()
    ) -> list[Answer]:
        """Each job's answer, in order. `sizes` are their shares of the progress, by default equal."""
        count = len(jobs)
        if min(self.workers or 1, count) == 1 and not (self.cluster or self.executor):
            ends = list(itertools.accumulate(sizes or [1.0] * count, initial=0.0))
            return [
                job(part_of(self.progress, ends[place] / ends[-1], ends[place + 1] / ends[-1]))
                for place, job in enumerate(jobs)
            ]
        answers: dict[int, Answer] = {}

        def deliver(some: dict[int, Answer]) -> None:
            answers.update(some)
            if self.progress:
                self.progress(len(answers), count)

        with cluster(self.cluster) as remote:
            work, executor = functools.partial(_answers, jobs), remote or self.executor
            spread(work, range(count), deliver, workers=self.workers, executor=executor)
        return [answers[place] for place in range(count)]

    def each_seed(self, job: Callable[[int, Progress | None], Answer]) -> dict[int, Answer]:
        """The answer of `job(seed, progress)` for each seed."""
        answers = self.run([functools.partial(job, seed) for seed in self.numbers])
        return dict(zip(self.numbers, answers, strict=True))
