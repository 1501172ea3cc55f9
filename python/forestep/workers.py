"""Spreading work over threads, spawned processes, a Dask cluster or any other executor."""

import contextlib
import functools
import math
import numbers
import os
import sys
import threading
import time
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent import futures
from concurrent.futures import Executor, Future
from itertools import islice
from typing import Any, Generic, TypeVar

from forestep.errors import ForestepError, require_extra
from forestep.pickling import UnshippableError, pack, unpack

Item = TypeVar("Item")
Answer = TypeVar("Answer")
Job = Callable[[Iterable[Item]], Answer]
"""Takes its items one at a time, as it is ready for each."""
MOST_WORKERS = 1_024
_TURN_SECONDS, _REMOTE_TURN_SECONDS, _LONGEST_TURN_SECONDS = 0.1, 0.25, 0.5
_SECONDS_WORTH_SPAWNING = 1.5
_CONNECT_SECONDS = 10
_ONE_THREAD_EACH = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "POLARS_MAX_THREADS"), "1"
)


def worker_count(workers: int | None = None) -> int:
    """`workers`, checked, or else the number of cores that this process may use."""
    if workers is None:
        family = sys.modules.get("multiprocessing")
        if family and family.current_process().daemon:
            return 1  # It is itself some pool's worker, and may start no process.
        affinity = getattr(os, "sched_getaffinity", None)
        return len(affinity(0)) if affinity else os.cpu_count() or 1
    if not isinstance(workers, numbers.Integral) or not 1 <= workers <= MOST_WORKERS:
        raise ForestepError(f"workers must be from 1 to {MOST_WORKERS:,}, not {workers!r}.")
    return int(workers)


def _leave_with(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(0.5)
    os._exit(1)


def _start_process(jobs: Mapping[str, bytes]) -> None:
    threading.Thread(target=_leave_with, args=(os.getppid(),), daemon=True).start()
    sys.stdout = sys.stderr  # Standard output is the parent's, which may be writing JSON there.
    _JOBS.update(jobs)


@contextlib.contextmanager
def _processes(count: int, **jobs: bytes) -> Iterator[Executor]:
    """Spawned processes that need no `__main__` guard, and that leave if this one is killed."""
    import loky

    processes = loky.ProcessPoolExecutor(
        count, timeout=20, initializer=_start_process, initargs=(jobs,), env=_ONE_THREAD_EACH
    )
    try:
        yield processes
    except futures.BrokenExecutor as error:
        raise ForestepError(
            "A worker process died, as it does when its code crashes or memory runs out."
        ) from error
    except BaseException:
        processes.shutdown(kill_workers=True)
        raise
    finally:
        processes.shutdown()


@contextlib.contextmanager
def cluster(address: str) -> Iterator[Executor]:
    """An executor on the Dask scheduler at `address`, such as tcp://10.0.0.5:8786."""
    require_extra("dask", "A cluster")
    import distributed

    try:
        client = distributed.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)  # type: ignore[no-untyped-call]
    except (OSError, ValueError) as error:
        raise ForestepError(f"No Dask scheduler answers at {address}: {error}") from error
    with client:
        try:
            client.wait_for_workers(1, timeout=30)
        except TimeoutError:
            raise ForestepError(
                f"The cluster has no workers. Start one with: dask worker {address}"
            ) from None
        try:
            yield client.get_executor(pure=False)  # type: ignore[no-untyped-call]
        except (
            distributed.KilledWorker,
            futures.CancelledError,
            distributed.CancelledError,
        ) as error:
            raise ForestepError(f"The cluster at {address} lost the work: {error}") from error


def _unpack_and_call(packed: bytes) -> Any:
    return unpack(packed)()


class _Shipping(Executor):
    """Sends each call together with the user's code that it needs."""

    def __init__(self, inner: Executor) -> None:
        self.inner = inner

    def submit(self, fn: Callable[..., Answer], /, *args: Any, **kwargs: Any) -> Future[Answer]:
        return self.inner.submit(_unpack_and_call, pack(functools.partial(fn, *args, **kwargs)))


@contextlib.contextmanager
def pool(workers: int = 1, address: str | None = None) -> Iterator[Executor | None]:
    """An executor for calls that may hold the user's code; None for one worker and no cluster."""
    if address is None and worker_count(workers) == 1:
        yield None
        return
    with _processes(workers) if address is None else cluster(address) as executor:
        yield _Shipping(executor)


# In a worker: the latest jobs by key, packed until they are first used.
_JOBS: dict[str, Any] = {}
_JOBS_LOCK = threading.Lock()
_KEPT_JOBS = 4


def _keep(key: str, job: object) -> None:
    with _JOBS_LOCK:
        _JOBS.setdefault(key, job)
        for old in list(_JOBS)[:-_KEPT_JOBS]:
            del _JOBS[old]


def _forget(key: str) -> None:
    _JOBS.pop(key, None)


def _timed(
    job: Job[Item, Answer], source: Iterator[Item], seconds: float
) -> tuple[Answer, int, float]:
    """Feed the job items for about so long: its answer, their number, and the time it took."""
    start, taken = time.perf_counter(), 0

    def items() -> Iterator[Item]:
        nonlocal taken
        for item in source:
            taken += 1
            yield item
            if time.perf_counter() - start > seconds:
                return

    return job(items()), taken, time.perf_counter() - start


def _run_kept(
    key: str, packed: bytes | None, chunk: Sequence[Any]
) -> tuple[Any, int, float] | None:
    """Run a chunk in a worker, or answer None where that worker does not have the job."""
    if packed is not None:
        _keep(key, packed)
    with _JOBS_LOCK:
        if isinstance(job := _JOBS.get(key), bytes):
            job = _JOBS[key] = unpack(job)
    return None if job is None else _timed(job, iter(chunk), _LONGEST_TURN_SECONDS)


class _Spread(Generic[Item, Answer]):
    """The items of one job, worked off in turns that take about the same time."""

    def __init__(
        self, job: Job[Item, Answer], items: Sequence[Item], deliver: Callable[[Answer], None]
    ) -> None:
        self.job, self.deliver = job, deliver
        self.source = iter(items)
        self.left = len(items)
        self.seconds_each = math.inf

    def _take(self, answer: Answer, taken: int, seconds: float) -> None:
        if taken:
            self.left -= taken
            self.seconds_each = max(seconds / taken, 1e-6)
            self.deliver(answer)

    def here(self, until: Callable[[], bool] = lambda: False) -> None:
        while self.left and not until():
            self._take(*_timed(self.job, self.source, _TURN_SECONDS))

    def on_threads(self, threads: Executor, count: int) -> None:
        """The threads draw from one source, so they finish together with no dealing."""
        running: set[Future[Any]] = set()
        try:
            while self.left:
                while len(running) < min(2 * count, self.left):
                    running.add(threads.submit(_timed, self.job, self.source, _TURN_SECONDS))
                done, running = futures.wait(running, return_when=futures.FIRST_COMPLETED)
                for future in done:
                    self._take(*future.result())
        finally:
            for future in running:
                future.cancel()

    def _deal(
        self, submit: Callable[[list[Item], bool], Future[Any]], workers: int, seconds: float
    ) -> None:
        """Send out chunks. `submit` is told whether one came back for lack of the job."""
        running: dict[Future[Any], list[Item]] = {}
        undone: list[Item] = []
        try:
            while self.left:
                while len(running) < 2 * workers and (
                    free := self.left - sum(map(len, running.values()))
                ):
                    # Chunks shrink towards the end, so that all workers finish together.
                    size = max(min(int(seconds / self.seconds_each), free // (2 * workers)), 1)
                    chunk, undone = undone[:size] or list(islice(self.source, size)), undone[size:]
                    running[submit(chunk, False)] = chunk
                for future in futures.wait(running, return_when=futures.FIRST_COMPLETED).done:
                    chunk = running.pop(future)
                    if (outcome := future.result()) is None:
                        running[submit(chunk, True)] = chunk
                    else:
                        undone += chunk[outcome[1] :]
                        self._take(*outcome)
        finally:
            for future in running:
                future.cancel()

    def on_processes(self, count: int) -> None:
        key, count = uuid.uuid4().hex, min(count, self.left)
        with _processes(count, **{key: pack(self.job)}) as processes:
            self._deal(
                lambda chunk, _: processes.submit(_run_kept, key, None, chunk), count, _TURN_SECONDS
            )

    def on_executor(self, executor: Any, count: int | None) -> None:
        """Dask can hand the job to each worker. Elsewhere it rides on the first chunks."""
        key, packed = uuid.uuid4().hex, pack(self.job)
        client = getattr(executor, "_client", executor)
        with contextlib.ExitStack() as stack:
            # A worker inside this process must not unpickle the user's classes over the real ones.
            _keep(key, self.job)
            stack.callback(_forget, key)
            if hasattr(client, "get_executor"):
                executor, carriers = client.get_executor(pure=False), 0
                count = count or max(sum(client.nthreads().values()), 1)
                client.run(_keep, key, packed, on_error="ignore")
                stack.callback(_forget_on_cluster, client, key)
            else:
                carriers = count = count or getattr(executor, "_max_workers", worker_count())

            def submit(chunk: Sequence[Item], lacking: bool) -> Future[Any]:
                nonlocal carriers
                carriers -= 1
                load = packed if lacking or carriers >= 0 else None
                future: Future[Any] = executor.submit(_run_kept, key, load, chunk)
                return future

            self._deal(submit, count, _REMOTE_TURN_SECONDS)


def _forget_on_cluster(client: Any, key: str) -> None:
    if client.status == "running":
        client.run(_forget, key, on_error="ignore")


def spread(
    job: Job[Item, Answer],
    items: Sequence[Item],
    deliver: Callable[[Answer], None],
    *,
    threads: bool,
    workers: int | None = None,
    executor: Executor | None = None,
) -> None:
    """Call `job` on chunks of `items`, and `deliver` each answer in this thread as it comes.

    Without an `executor` it uses `threads`, which suit work that releases the GIL, or else
    processes: at once if `workers` is given, and otherwise when the work proves long enough.
    """
    work, count = _Spread(job, items, deliver), worker_count(workers)
    executor = executor.inner if isinstance(executor, _Shipping) else executor
    if executor is not None and not hasattr(executor, "submit"):
        raise ForestepError(f"executor must be a concurrent.futures.Executor, not {executor!r}.")
    if isinstance(executor, futures.ThreadPoolExecutor):
        work.on_threads(executor, workers or executor._max_workers)
    elif executor is not None and items:
        work.on_executor(executor, workers)
    elif count > 1 and len(items) > 1:
        if threads:
            with futures.ThreadPoolExecutor(count) as own:
                work.on_threads(own, count)
        elif workers:
            work.on_processes(count)
        else:
            # The first items also pay for imports, so they alone do not decide.
            settled = time.monotonic() + 0.2
            work.here(
                until=lambda: (
                    time.monotonic() > settled
                    and work.left * work.seconds_each > _SECONDS_WORTH_SPAWNING
                )
            )
            if work.left > 1:
                with contextlib.suppress(UnshippableError):
                    work.on_processes(count)
    work.here()
