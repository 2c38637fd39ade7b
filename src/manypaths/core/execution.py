"""Run short chunks of work on threads, processes or a Dask cluster, and return their results in order."""

import math
import os
import site
import sys
import threading
import time
import uuid
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cache, lru_cache, partial
from itertools import islice
from types import ModuleType
from typing import Any, TypeVar

from manypaths.core.errors import InputError, whole_number

Chunk = TypeVar("Chunk")
Out = TypeVar("Out")
Progress = Callable[[str, int, int], None]

MAX_WORKERS = 1024
_PROCESS_START_SECONDS = 3.0  # Python work that would finish sooner is not worth new processes
_IN_FLIGHT = 2048
_TASKS_PER_WORKER, _LARGEST_TASK = 8, 64  # a remote task costs milliseconds, so each carries several chunks

_progress: ContextVar[Progress | None] = ContextVar("progress", default=None)
_processes_started = threading.Event()
_packing = threading.Lock()


@contextmanager
def progress_to(listener: Progress) -> Iterator[None]:
    """Send (label, chunks done, chunks in all) of labelled work to `listener`."""
    token = _progress.set(listener)
    try:
        yield
    finally:
        _progress.reset(token)


@dataclass(frozen=True)
class Runner:
    """Where chunks run. Work must derive its random numbers from the chunk alone."""

    executor: Any = None
    workers: int | None = None

    def __post_init__(self) -> None:
        if self.workers is not None:
            whole_number("workers", self.workers, most=MAX_WORKERS)
        if not (self.executor is None or isinstance(self.executor, Executor) or _is_dask(self.executor)):
            raise InputError(f"executor must be a concurrent.futures executor or a Dask client, not {self.executor!r}.")

    def map(
        self, work: Callable[[Chunk], Out], chunks: Sequence[Chunk], *, label: str = "", holds_gil: bool = False
    ) -> list[Out]:
        """`work` of each chunk. With an executor or `holds_gil`, it may run in another process on a copy."""
        listener = _progress.get() if label else None

        def report(done: int) -> None:
            if listener:
                listener(label, done, len(chunks))

        if self.executor is not None:
            return _on_executor(self.executor, work, chunks, report)
        workers = self.workers or _cores()
        if holds_gil and workers > 1:
            return _on_processes_if_slow(work, chunks, workers, report)
        return _on_threads(work, chunks, workers, report)


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _is_dask(executor: Any) -> bool:
    return hasattr(executor, "scheduler_info") and hasattr(executor, "submit")


@cache
def _thread_pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(MAX_WORKERS, thread_name_prefix="manypaths")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_thread_pool.cache_clear)  # threads do not survive a fork


def _on_threads(
    work: Callable[[Chunk], Out], chunks: Sequence[Chunk], workers: int, report: Callable[[int], None]
) -> list[Out]:
    results: list[Any] = [None] * len(chunks)
    waiting = deque(range(len(chunks)))

    def drain(on_caller: bool) -> None:
        try:
            while True:
                try:
                    index = waiting.popleft()
                except IndexError:
                    return
                results[index] = work(chunks[index])
                if on_caller:
                    report(index)
        finally:
            waiting.clear()  # an error or Ctrl-C drops whatever has not started

    # The caller works too, so nested and concurrent calls cannot starve each other.
    helpers = [_thread_pool().submit(drain, False) for _ in range(min(workers, len(chunks)) - 1)]
    drain(True)
    for helper in helpers:
        if not helper.cancel():
            helper.result()
    report(len(chunks))
    return results


def _on_processes_if_slow(
    work: Callable[[Chunk], Out], chunks: Sequence[Chunk], workers: int, report: Callable[[int], None]
) -> list[Out]:
    results: list[Out] = []
    portable, fastest = True, math.inf
    for chunk in chunks:
        began = time.perf_counter()
        results.append(work(chunk))
        done, fastest = len(results), min(fastest, time.perf_counter() - began)
        report(done)
        worth_it = _PROCESS_START_SECONDS / (10 if _processes_started.is_set() else 1)
        # The first chunk may have paid for imports and compiling, so it cannot decide alone.
        if portable and done > 1 and fastest * (len(chunks) - done) > worth_it:
            try:
                return results + _on_processes(work, chunks[done:], workers, report, done)
            except _NotPortable:
                portable = False
    return results


def _on_processes(
    work: Callable[[Chunk], Out], chunks: Sequence[Chunk], workers: int, report: Callable[[int], None], done: int
) -> list[Out]:
    # loky, unlike multiprocessing, needs no `__main__` guard in the user's script and does not fork threads.
    from loky import get_reusable_executor

    payload = _pack(work)
    pool = get_reusable_executor(max_workers=workers, timeout=60)
    _processes_started.set()
    try:
        return _gather(partial(pool.submit, _run_packed, payload), chunks, workers, report, done)
    except KeyboardInterrupt:
        pool.shutdown(wait=False, kill_workers=True)
        raise


def _on_executor(
    executor: Any, work: Callable[[Chunk], Out], chunks: Sequence[Chunk], report: Callable[[int], None]
) -> list[Out]:
    if isinstance(executor, ThreadPoolExecutor):
        return _gather(lambda bundle: executor.submit(_call, work, bundle), chunks, len(chunks), report)
    if not _is_dask(executor):
        return _gather(partial(executor.submit, _run_packed, _pack(work)), chunks, _cores(), report)
    # As a task rather than scattered data, it is sent once and the scheduler can restore it if a worker dies.
    shared = executor.submit(_unpack, _pack(work), key=f"manypaths-work-{uuid.uuid4().hex}")
    return _gather(
        partial(executor.submit, _call, shared, pure=False), chunks, sum(executor.nthreads().values()), report
    )


def _gather(
    submit: Callable[["_Bundle"], Future[list[Out]]],
    chunks: Sequence[Any],
    workers: int,
    report: Callable[[int], None],
    done: int = 0,
) -> list[Out]:
    size = max(1, min(_LARGEST_TASK, len(chunks) // (_TASKS_PER_WORKER * max(workers, 1))))
    tasks = (submit(_Bundle(chunks[first : first + size])) for first in range(0, len(chunks), size))
    results: list[Out] = []
    futures = deque(islice(tasks, _IN_FLIGHT))
    try:
        while futures:
            results += futures[0].result()
            futures.popleft()
            report(done + len(results))
            futures.extend(islice(tasks, 1))
    finally:
        for future in futures:
            future.cancel()
    return results


@dataclass(frozen=True)
class _Bundle:
    chunks: Sequence[Any]


class _NotPortable(InputError):
    """The work cannot travel to another process."""


def _pack(work: Callable[..., Any]) -> bytes:
    """The user's own modules travel as code, since a worker may not be able to import them."""
    import cloudpickle

    installed = (sys.prefix, sys.base_prefix, site.getusersitepackages(), *site.getsitepackages())
    with _packing:
        own = [
            module
            for name, module in list(sys.modules.items())
            if name.partition(".")[0] not in ("manypaths", *cloudpickle.list_registry_pickle_by_value())
            and type(module) is ModuleType
            and module.__name__ == name
            and str(path := vars(module).get("__file__")).endswith(".py")
            and not str(path).startswith(installed)
        ]
        try:
            for module in own:
                cloudpickle.register_pickle_by_value(module)
            return bytes(cloudpickle.dumps(work))
        except Exception as error:
            raise _NotPortable(
                f"The work cannot be sent to another process: {error}. "
                "Keep open files, locks and connections out of the strategy and the model."
            ) from error
        finally:
            for module in own:
                cloudpickle.unregister_pickle_by_value(module)


@lru_cache(maxsize=2)
def _unpack(payload: bytes) -> Any:
    import cloudpickle

    try:
        return cloudpickle.loads(payload)
    except (ImportError, AttributeError) as error:
        raise _NotPortable(f"A worker cannot load the work: {error}. Install the same packages on it.") from error


def _call(work: Callable[[Any], Out], bundle: _Bundle) -> list[Out]:
    return [work(chunk) for chunk in bundle.chunks]


def _run_packed(payload: bytes, bundle: _Bundle) -> list[Any]:
    return _call(_unpack(payload), bundle)
