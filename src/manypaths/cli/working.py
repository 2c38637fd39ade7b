"""Around a command's work: where it runs, and its progress."""

import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stdout
from typing import TYPE_CHECKING, Any

from manypaths.core.errors import InputError

if TYPE_CHECKING:
    from manypaths.core.execution import Runner

_CONNECT_SECONDS = 5


@contextmanager
def working(workers: int | None = None, scheduler: str | None = None) -> Iterator["Runner"]:
    """Whatever a user's strategy prints goes to stderr, which keeps stdout for the result."""
    from manypaths.core.execution import Runner

    with ExitStack() as stack:
        client = None if scheduler is None else stack.enter_context(_connect(scheduler))
        stack.enter_context(_stdout_aside())
        if sys.stderr.isatty():
            stack.enter_context(_progress())
        yield Runner(client, workers)


def _connect(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError:
        raise InputError("--scheduler needs Dask. Install the `dask` extra of manypaths.") from None
    try:
        client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, RuntimeError, TimeoutError) as error:
        raise InputError(
            f"No Dask scheduler answers at {address!r} ({error}). Check the address, such as tcp://host:8786, or start "
            "one with `dask scheduler`."
        ) from None
    try:
        client.wait_for_workers(1, timeout=_CONNECT_SECONDS)
    except TimeoutError:
        client.close()
        raise InputError(f"The scheduler has no workers. Start some with `dask worker {address}`.") from None
    return client


@contextmanager
def _stdout_aside() -> Iterator[None]:
    sys.stdout.flush()
    kept = os.dup(1)
    os.dup2(2, 1)  # worker processes inherit this
    try:
        with redirect_stdout(sys.stderr):
            yield
    finally:
        os.dup2(kept, 1)
        os.close(kept)


@contextmanager
def _progress() -> Iterator[None]:
    from numba.core import event
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

    from manypaths.core.execution import progress_to

    columns = TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn(), TimeElapsedColumn()
    bar = Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False)
    task, told = bar.add_task("Working", total=None), False

    class Compiling(event.Listener):
        def on_start(self, happening: Any) -> None:
            nonlocal told
            if not told and happening.data["dispatcher"].py_func.__module__.startswith("manypaths"):
                told = True
                bar.console.print("First run: compiling what it needs. Later runs skip this.")

        def on_end(self, happening: Any) -> None:
            pass

    def advance(label: str, done: int, total: int) -> None:
        bar.update(task, description=label, completed=done, total=total)

    with bar, event.install_listener("numba:compile", Compiling()), progress_to(advance):
        yield
