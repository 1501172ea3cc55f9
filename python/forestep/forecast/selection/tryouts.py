"""Runs candidates on the rolling origins and then on all rows, here or on other cores."""

import copy
import itertools
import time
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from forestep.errors import blame
from forestep.forecast.arrays import Floats
from forestep.forecast.models.panel_forecaster import PanelForecaster, PanelTask, forecast_of
from forestep.forecast.selection.origins import Origins
from forestep.training.driver import Driver
from forestep.workers import cluster, spread, worker_count

_PIECE_SECONDS, _WORTH_THREADS, _WORTH_PROCESSES = 1.0, 0.5, 25.0


class Tryout(NamedTuple):
    """A candidate after its refit, with its forecasts from the origins and from the series' ends."""

    member: PanelForecaster
    rolled: Floats
    latest: Floats


class _Piece(NamedTuple):
    """A candidate's work on the series from `first` up to `end`."""

    name: str
    first: int
    end: int
    seconds: float


@dataclass(frozen=True)
class _Work:
    members: Mapping[str, PanelForecaster]
    trial: PanelTask
    task: PanelTask
    origins: Origins
    needed: Sequence[str]
    deadline: float

    def __call__(self, pieces: Iterable[_Piece]) -> list[tuple[_Piece, Tryout | None]]:
        return [(piece, self._run(piece)) for piece in pieces]

    def _run(self, piece: _Piece) -> Tryout | None:
        name, origins = piece.name, self.origins.histories
        if name not in self.needed and time.time() + piece.seconds / 2 > self.deadline:
            return None
        rows = slice(*np.searchsorted(origins.series, [piece.first, piece.end]))
        forecasts = []
        for task, histories in (
            (self.trial, origins[rows]),
            (self.task, self.task.latest[piece.first : piece.end]),
        ):
            member = copy.deepcopy(self.members[name])
            with blame(name), np.errstate(all="ignore"):
                member.learn(task)
            forecasts.append(forecast_of(member, histories, name))
        return Tryout(member, *forecasts)


def try_out(
    members: Mapping[str, PanelForecaster],
    seconds: Mapping[str, float],
    trial: PanelTask,
    task: PanelTask,
    origins: Origins,
    driver: Driver,
    needed: Sequence[str],
    deadline: float,
) -> dict[str, Tryout]:
    """Each candidate's tryout: it learns the `trial` for the origins, and the `task` for the end.

    Past the `deadline`, only those that are `needed` are begun.
    """
    count, pieces = len(task.lengths), []
    for name, member in members.items():
        parts = min(int(seconds[name] / _PIECE_SECONDS) + 1, count) if member.local else 1
        edges = np.linspace(0, count, parts + 1).astype(int).tolist()
        pieces += [_Piece(name, *ends, seconds[name] / parts) for ends in itertools.pairwise(edges)]
    if deadline == np.inf:
        pieces.sort(key=lambda piece: -piece.seconds)  # No long piece is then left for last.
    done: dict[_Piece, Tryout | None] = {}
    total = sum(seconds.values()) + 1e-9

    def deliver(answers: list[tuple[_Piece, Tryout | None]]) -> None:
        done.update(answers)
        if driver.progress:
            driver.progress(round(1_000 * sum(piece.seconds for piece in done) / total), 1_000)

    locked = [piece for piece in pieces if members[piece.name].holds_lock]
    workers = driver.workers or (worker_count() if total > _WORTH_THREADS else 1)
    work = _Work(members, trial, task, origins, needed, deadline)
    trial._stack.prepare()
    task._stack.prepare()
    # The linear algebra's own threads would fight with the workers, and take three times as long.
    with threadpool_limits(1, "blas"):
        if driver.cluster or driver.executor:
            with cluster(driver.cluster) as remote:
                spread(work, pieces, deliver, workers=workers, executor=remote or driver.executor)
        elif workers == 1 or sum(piece.seconds for piece in locked) < _WORTH_PROCESSES:
            spread(work, pieces, deliver, threads=True, workers=workers)
        else:
            # Threads do the array work here, while processes start up and do the Python work.
            with ThreadPoolExecutor(max(workers // 2, 1)) as threads:
                beside = [threads.submit(work, [piece]) for piece in pieces if piece not in locked]
                try:
                    spread(work, locked, deliver, workers=workers)
                    for future in beside:
                        deliver(future.result())
                finally:
                    threads.shutdown(cancel_futures=True)
    tryouts = {}
    for name in members:
        own = [done[piece] for piece in sorted(done) if piece.name == name]
        if len(finished := [part for part in own if part]) == len(own):
            rolled, latest = (np.concatenate([part[side] for part in finished]) for side in (1, 2))
            tryouts[name] = Tryout(finished[0].member, rolled, latest)
    return tryouts
