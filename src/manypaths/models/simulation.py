"""Draw all of a model's paths into one array."""

import math
import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from manypaths.core.errors import InputError
from manypaths.core.execution import Runner
from manypaths.core.paths import PathModel, PathSource, steps_for

_NEIGHBOURS = 16  # most batches in one thread's turn
_REMOTE_BATCHES = 256  # results that wait to be copied, beside the array itself


def simulate(
    model: PathModel,
    *,
    paths: int = 1000,
    steps: int | None = None,
    seed: int = 0,
    workers: int | None = None,
    executor: Any = None,
) -> np.ndarray:
    """Paths of any model, yours included: (paths, steps) or (paths, steps, assets), with the start at step 0.

    `steps` defaults to the length of the model's history. The numbers depend on the seed and the steps alone: more
    paths leave the first ones unchanged, and so does any `workers` or `executor`.

    >>> from manypaths.models import GBM
    >>> simulate(GBM(mu=0.0003, sigma=0.01), paths=50, steps=20).shape
    (50, 20)
    """
    return draw_all(PathSource(model, paths, steps_for(model, steps), seed), Runner(executor, workers))


def draw_all(source: PathSource, runner: Runner, dtype: Any = np.float64) -> np.ndarray:
    out = _allocate((source.paths, *source.path_shape), np.dtype(dtype))
    if runner.executor is None or isinstance(runner.executor, ThreadPoolExecutor):
        # Threads that write neighbouring batches wait for the same fresh page of memory.
        size = min(max(len(source.batches) // 16, 1), _NEIGHBOURS)
        runs = [source.batches[first : first + size] for first in source.batches[::size]]
        runner.map(lambda run: [source.draw(batch, out[source.rows(batch)]) for batch in run], runs)
        return out
    for first in source.batches[::_REMOTE_BATCHES]:
        wave = source.batches[first : first + _REMOTE_BATCHES]
        for batch, drawn in zip(wave, runner.map(source.draw, wave), strict=True):
            out[source.rows(batch)] = drawn
    return out


def _allocate(shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
    size = math.prod(map(int, shape)) * dtype.itemsize
    # The system grants more than it has, and kills the process once the pages are written.
    if size < 2**28 or size < _free_memory():
        with suppress(MemoryError):
            return np.empty(shape, dtype)
    raise InputError(
        f"{' x '.join(f'{side:,}' for side in shape)} values need {size / 1e9:,.1f} GB, more than this machine has "
        "free. Ask for fewer paths or steps, or use mp.synthetic_backtest or `manypaths simulate`, which work in "
        "batches."
    )


def _free_memory() -> float:
    limits = [math.inf]
    with suppress(AttributeError, OSError, ValueError):
        limits.append(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))
    with suppress(OSError, ValueError, IndexError):
        limits.append(1024 * int(Path("/proc/meminfo").read_text().split("MemAvailable:")[1].split()[0]))
    with suppress(OSError, ValueError):
        limits.append(int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return min(limit for limit in limits if limit > 0)
