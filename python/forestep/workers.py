"""Spreading work over threads, spawned processes, a Dask cluster or any other executor."""

import collections
import contextlib
import functools
import itertools
import numbers
import os
import queue
import signal
import sys
import threading
import time
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent import futures
from concurrent.futures import Executor, Future
from typing import Any, TypeVar

from forestep.errors import ForestepError, require_extra
from forestep.pickling import UnshippableError, pack, unpack

Item = TypeVar("Item")
Answer = TypeVar("Answer")
Job = Callable[[Iterable[Item]], Answer]
"""Works through one chunk of items."""
MOST_WORKERS = 1_024
_CHUNKS_PER_WORKER, _LONGEST_CHUNK = 32, 2_000
_CHUNK_SECONDS, _SECONDS_WORTH_SPAWNING, _CONNECT_SECONDS = 0.1, 1.5, 10
_ONE_THREAD_EACH = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "POLARS_MAX_THREADS"), "1"
)
# By key: the jobs that this process is spreading, and the one that it was last sent as a worker.
_OWN_JOBS: dict[str, Job[Any, Any]] = {}
_SENT_JOB: dict[str, bytes] = {}
_unpack_once = functools.lru_cache(maxsize=1)(unpack)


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


@contextlib.contextmanager
def _uninterrupted() -> Iterator[None]:
    """Hold Ctrl-C back. Inside an executor it could leave a lock held that shutting down needs."""
    handler = signal.getsignal(signal.SIGINT)
    if threading.current_thread() is not threading.main_thread() or not callable(handler):
        yield
        return
    pressed: list[tuple[Any, ...]] = []
    signal.signal(signal.SIGINT, lambda *arguments: pressed.append(arguments))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)
        if pressed:
            handler(*pressed[0])


@contextlib.contextmanager
def _children_deaf_to_ctrl_c() -> Iterator[None]:
    """A process inherits the blocked signal, and so prints no traceback while it is starting."""
    import multiprocessing

    if not hasattr(signal, "pthread_sigmask"):
        yield
        return
    # The first lock starts a helper of multiprocessing's, which would unblock the signal.
    multiprocessing.get_context("spawn").Lock()
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _leave_with(parent_id: int) -> None:
    import multiprocessing

    # Windows keeps giving the id of a parent that has died, so there loky hands over its handle.
    if os.name == "nt" and (parent := multiprocessing.parent_process()):
        parent.join()
    else:
        while os.getppid() == parent_id:
            time.sleep(0.5)
    os._exit(1)


def _start_process(parent_id: int) -> None:
    """The parent names itself, since it may be killed before this process has got so far."""
    # Ctrl-C is the parent's to handle. It would wait for ever on an answer that was half sent.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_leave_with, args=(parent_id,), daemon=True).start()
    sys.stdout = sys.stderr  # Standard output is the parent's, which may be writing JSON there.


@contextlib.contextmanager
def _processes(count: int) -> Iterator[Executor]:
    """Spawned processes that need no `__main__` guard, and that leave if this one is killed."""
    import loky

    # The job is no argument of theirs: loky would wait for ever to hand much to one that had died.
    # loky would take the import of a large library for a leak, and start the worker again.
    settings = _ONE_THREAD_EACH | {"LOKY_MAX_MEMORY_LEAK_SIZE": "1e15"}
    processes = loky.ProcessPoolExecutor(
        count, initializer=_start_process, initargs=(os.getpid(),), env=settings
    )
    try:
        with _uninterrupted(), _children_deaf_to_ctrl_c():
            processes.submit(int)  # The first call starts them.
        yield processes
    except futures.BrokenExecutor as error:
        raise ForestepError(
            "A worker process died, as it does when its code crashes or memory runs out."
        ) from error
    except BaseException:
        with _uninterrupted():
            processes.shutdown(kill_workers=True)
        raise
    finally:
        with _uninterrupted():
            processes.shutdown()


@contextlib.contextmanager
def cluster(address: str | None) -> Iterator[Executor | None]:
    """An executor on the Dask scheduler at `address`, such as tcp://10.0.0.5:8786, if one is given."""
    if address is None:
        yield None
        return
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


def _run_chunk(key: str, packed: bytes | None, chunk: Sequence[Any]) -> tuple[Any] | None:
    """In a worker: the job's answer to a chunk, or None if this worker has yet to be sent the job."""
    if job := _OWN_JOBS.get(key):
        # A thread cannot be killed, so it stops by itself once the work has been called off.
        return (job(itertools.takewhile(lambda _: key in _OWN_JOBS, chunk)),)
    if packed is not None:
        _SENT_JOB.clear()
        _SENT_JOB[key] = packed
    packed = packed or _SENT_JOB.get(key)
    return None if packed is None else (_unpack_once(packed)(chunk),)


def _run_on(
    executor: Executor,
    key: str,
    packed: Callable[[], bytes],
    items: Sequence[Item],
    deliver: Callable[[Any], None],
    workers: int,
    *,
    cancel: bool,
) -> None:
    """Submit the items in equal chunks. The job itself goes only to a worker that asks for it.

    With `cancel`, a failure calls off the chunks that wait.
    """
    size = min(len(items) // (_CHUNKS_PER_WORKER * workers) + 1, _LONGEST_CHUNK)
    waiting = collections.deque(items[at : at + size] for at in range(0, len(items), size))
    running: dict[Future[Any], Sequence[Item]] = {}
    finished: queue.SimpleQueue[Future[Any]] = queue.SimpleQueue()

    def submit(chunk: Sequence[Item], job: bytes | None = None) -> None:
        with _uninterrupted():
            running[future := executor.submit(_run_chunk, key, job, chunk)] = chunk
            future.add_done_callback(finished.put)

    try:
        while waiting or running:
            while waiting and len(running) < 2 * workers:
                submit(waiting.popleft())
            try:
                future = finished.get(timeout=0.5)  # Windows notices Ctrl-C only between waits.
            except queue.Empty:
                continue
            chunk = running.pop(future)
            if answer := future.result():
                deliver(answer[0])
            else:
                submit(chunk, packed())
                workers += 1  # No executor says how many it has, so they are counted as they ask.
    finally:
        with _uninterrupted():
            for future in running if cancel else ():
                future.cancel()


def _run_here(
    job: Job[Item, Answer], items: Sequence[Item], deliver: Callable[[Answer], None], stop: bool
) -> Sequence[Item]:
    """Work in this thread. With `stop`, return the items left once they would repay processes."""
    done, size, began = 0, 1, time.monotonic()
    while done < len(items):
        start = time.monotonic()
        deliver(job(items[done : done + size]))
        done, seconds = done + size, time.monotonic() - start
        # The first items also pay for imports, so they alone do not decide.
        settled = done > 1 and start - began > 2 * _CHUNK_SECONDS
        if stop and settled and (len(items) - done) * seconds / size > _SECONDS_WORTH_SPAWNING:
            break
        size = min(2 * size, _LONGEST_CHUNK) if seconds < _CHUNK_SECONDS else (size + 1) // 2
    return items[done:]


def spread(
    job: Job[Item, Answer],
    items: Sequence[Item],
    deliver: Callable[[Answer], None],
    *,
    threads: bool = False,
    workers: int | None = None,
    executor: Executor | None = None,
) -> None:
    """Call `job` on chunks of `items`, and `deliver` each answer in this thread, in any order.

    The job may hold data and the user's own code. The items should be small and plain.
    Without an `executor` it uses `threads`, which suit work that releases the GIL, or else
    processes: at once if `workers` is given, and otherwise when the work proves long enough.
    """
    if executor is not None and not hasattr(executor, "submit"):
        raise ForestepError(f"executor must be a concurrent.futures.Executor, not {executor!r}.")
    count, key = min(worker_count(workers), max(len(items), 1)), uuid.uuid4().hex
    packed = functools.cache(lambda: pack(job))
    # Our own processes are killed instead, and loky would then trip over a cancelled future.
    cancel = executor is not None or threads
    with contextlib.ExitStack() as stack:
        if executor is None and count > 1 and threads:
            executor = stack.enter_context(futures.ThreadPoolExecutor(count))
        elif executor is None and count > 1:
            items = items if workers else _run_here(job, items, deliver, stop=True)
            with contextlib.suppress(*(() if workers else (UnshippableError,))):
                if len(items) > 1 and packed():
                    executor = stack.enter_context(_processes(count))
        if executor is None:
            _run_here(job, items, deliver, stop=False)
            return
        _OWN_JOBS[key] = job
        stack.callback(_OWN_JOBS.pop, key)
        _run_on(executor, key, packed, items, deliver, count, cancel=cancel)
