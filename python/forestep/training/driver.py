"""Runs a training's seeds: in turn, in several processes, or on a cluster."""

import contextlib
import functools
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, as_completed
from dataclasses import dataclass
from typing import TypeVar

from forestep.errors import ForestepError, require_within
from forestep.files import StrPath
from forestep.params import Configurable
from forestep.workers import pool, worker_count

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

    @contextlib.contextmanager
    def _executor(self, jobs: int) -> Iterator[Executor | None]:
        if self.executor is not None:
            yield self.executor
        else:
            with pool(min(self.workers or 1, jobs), self.cluster) as executor:
                yield executor

    def run(self, jobs: Sequence[Callable[[Progress | None], Answer]]) -> list[Answer]:
        """Each job's answer, in order. A job that runs in this process reports its own progress."""
        with self._executor(len(jobs)) as executor:
            if executor is None:
                return [
                    job(part_of(self.progress, place / len(jobs), (place + 1) / len(jobs)))
                    for place, job in enumerate(jobs)
                ]
            futures = [executor.submit(job, None) for job in jobs]
            try:
                for done, future in enumerate(as_completed(futures), start=1):
                    future.result()
                    if self.progress:
                        self.progress(done, len(jobs))
                return [future.result() for future in futures]
            finally:
                for future in futures:
                    future.cancel()

    def each_seed(self, job: Callable[[int, Progress | None], Answer]) -> dict[int, Answer]:
        """The answer of `job(seed, progress)` for each seed."""
        answers = self.run([functools.partial(job, seed) for seed in self.numbers])
        return dict(zip(self.numbers, answers, strict=True))
