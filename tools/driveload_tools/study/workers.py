"""Where a study's work is done: in this process, on its machine's cores, or on a Dask cluster."""

import gc
import math
import os
import signal
import threading
import time
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from multiprocessing import resource_tracker
from pathlib import Path
from typing import Any

from joblib import Parallel, cpu_count, parallel_config
from joblib.externals.loky import process_executor

from driveload.core.errors import UserError, how_to_install
from driveload.core.stopping import signals_wait

CONNECT_SECONDS = 5
# Unless the user says how many. A worker takes seconds to start, and a few hundred megabytes.
DRIVING_SECONDS_A_WORKER, MOST_WORKERS = 1800, 8


def jobs_for(driving_seconds: float) -> int:
    return max(min(int(driving_seconds // DRIVING_SECONDS_A_WORKER), cpu_count(), MOST_WORKERS), 1)


@contextmanager
def parallel(jobs: int, cluster: str | None, shared: Path) -> Iterator[Any]:
    """Runs joblib's tasks, with the results in order. A cluster's workers must all see the file `shared`."""
    if cluster is None:
        with on_cores(jobs) as run:
            yield run
        return
    with _connected(cluster, shared) as client:
        with parallel_config("dask", client=client):
            run = Parallel(-1, return_as="generator", batch_size=1)
        yield run


@contextmanager
def on_cores(jobs: int) -> Iterator[Callable[[Iterable[Any]], Iterator[Any]]]:
    """Its workers leave the terminal's signals to this process, and do not outlive it."""
    with _without_races_shown(), ExitStack() as stack:

        def run(tasks: Iterable[Any]) -> Iterator[Any]:
            if jobs == 1:
                results: Iterator[Any] = Parallel(jobs, return_as="generator")(tasks)
                return results
            with _starting_processes():
                resource_tracker.ensure_running()  # by itself, since it unblocks SIGINT
            with _starting_processes():
                pool = Parallel(jobs, return_as="generator", initializer=_start_worker, initargs=(os.getpid(),))
                results = pool(tasks)
                stack.callback(_cancel, results)
            return results

        yield run


@contextmanager
def _without_races_shown() -> Iterator[None]:
    """When its workers are ended, joblib's threads may still look for a dropped task, or be freeing semaphores."""
    before = threading.excepthook

    def show(failure: threading.ExceptHookArgs) -> None:
        if not (failure.exc_type is KeyError and failure.thread and failure.thread.name == "ExecutorManagerThread"):
            before(failure)

    threading.excepthook = show
    try:
        yield
    except BaseException:
        for thread in threading.enumerate():
            if thread.name == "QueueFeederThread":  # cut short by the exit, it would leave a warning of a leak
                thread.join(1)
        raise
    finally:
        threading.excepthook = before


@contextmanager
def _starting_processes() -> Iterator[None]:
    """They inherit the blocked signals, and so print no traceback at Ctrl-C even while they start."""
    with signals_wait():
        before = signal.pthread_sigmask(signal.SIG_BLOCK, (signal.SIGINT, signal.SIGHUP))
        try:
            yield
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _start_worker(parent: int) -> None:
    """It ends with a parent that SIGKILL has left no time to end it."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
    gc.set_threshold(50_000)  # its imports and its states make many objects, but few cycles
    # Or loky would look for a leak each second, and replace a worker that has trained, with a warning.
    process_executor._MEMORY_LEAK_CHECK_DELAY = math.inf


def _cancel(results: Any) -> None:
    """Ends the workers if tasks remain, without joblib's advice about that."""
    with warnings.catch_warnings(action="ignore"):
        results.close()


@contextmanager
def _connected(address: str, shared: Path) -> Iterator[Any]:
    try:
        from distributed import Client
    except ModuleNotFoundError:
        raise UserError(f"--cluster needs Dask; {how_to_install('cluster')}") from None
    with ExitStack() as stack:
        try:
            client = stack.enter_context(Client(address, timeout=CONNECT_SECONDS))
        except (OSError, ValueError):
            raise UserError(
                f"--cluster {address}: no Dask scheduler answers there; give the address that `dask scheduler` "
                "prints, such as tcp://HOST:8786"
            ) from None
        _check_workers(client, address, shared)
        yield client


def _check_workers(client: Any, address: str, shared: Path) -> None:
    try:
        client.wait_for_workers(1, CONNECT_SECONDS)
    except TimeoutError:
        raise UserError(f"--cluster {address}: it has no workers; start one with: dask worker {address}") from None

    def lack(path: str) -> str | None:  # a local function travels whole, so it runs where driveload is absent
        from importlib.util import find_spec

        if not (find_spec("driveload_tools") and find_spec("sklearn")):
            return "lacks driveload[cluster]; install the same version on each"
        return None if Path(path).exists() else f"cannot see {path}; each needs the study at that same path"

    for worker, problem in client.run(lack, str(shared)).items():
        if problem:
            raise UserError(f"--cluster {address}: the worker {worker} {problem}")
