"""A method's code runs in a process of its own, here or beside a worker of a Dask cluster.

So it can be stopped at its time limit, and can crash without harm to the others. The processes are
loky's, which start afresh on every platform, and take functions that a notebook defined.
"""

import os
import re
import signal
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from multiprocessing import Pipe, current_process
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import loky
import psutil

from causalmint.io.cluster import result_of

SECONDS_TO_IMPORT = 300
THREAD_VARIABLES = [f"{library}_NUM_THREADS" for library in ("OMP", "OPENBLAS", "MKL", "NUMBA")]
NO_LEAK_CHECK = {"LOKY_MAX_MEMORY_LEAK_SIZE": "1e15"}
"""loky would otherwise take an import of torch for a leak, and replace the process."""
STDOUT = 1
STDERR = 2
RESUME = "Run this again. The runs that are finished are kept."


class Call(NamedTuple):
    """A call is work for a method's process."""

    owner: str
    """What the process is for. A process that had another owner is not used again."""
    warm_up: Callable[[], object]
    """What a new process does first, such as importing, which the limit does not count."""
    work: Callable[[], Any]
    limit: float
    """How many seconds the work is allowed."""


class TimedOutError(Exception):
    """A call was stopped at its limit."""


class DiedError(Exception):
    """A call's process ended before it answered. The message says how."""


class Workers(Protocol):
    """Workers do calls, each of which blocks the thread that asks for it."""

    def do(self, call: Call) -> Any:
        """Return the result of a call, or raise what it raised, `TimedOutError` or `DiedError`."""

    def close(self) -> None:
        """Stop whatever is running, and start no more."""


class LocalWorkers:
    """These keep a process on this machine for each thread that asks."""

    def __init__(self) -> None:
        self._by_thread: dict[int, _Process] = {}
        self._lock = threading.Lock()
        self._is_closed = False

    def do(self, call: Call) -> Any:
        """Do a call in the calling thread's process, which is started first if need be."""
        thread = threading.get_ident()
        with self._lock:
            if self._is_closed:
                raise InterruptedError
            process = self._by_thread.get(thread)
            if process is None or process.owner != call.owner or process.is_stopped:
                if process:
                    process.stop()
                process = self._by_thread[thread] = _Process(call.owner)
        return process.do(call)

    def close(self) -> None:
        """Stop all processes, and start no more."""
        with self._lock:
            self._is_closed = True
            for process in self._by_thread.values():
                process.stop()


class ClusterWorkers:
    """These send each call to a Dask cluster, whose workers do it as `LocalWorkers` would."""

    def __init__(self, client: Any) -> None:
        self._client = client
        self._name = f"causalmint-{client.id}"
        self._running: set[Any] = set()
        self._lock = threading.Lock()
        self._is_closed = False

    def do(self, call: Call) -> Any:
        """Do a call on any worker of the cluster."""
        with self._lock:
            if self._is_closed:
                raise InterruptedError
            future = self._client.submit(_do_on_dask_worker, self._name, call, pure=False)
            self._running.add(future)
        try:
            return result_of(future, RESUME)
        finally:
            self._running.discard(future)

    def close(self) -> None:
        """Stop the processes that the cluster started for this client, and start no more."""
        with self._lock:
            self._is_closed = True
        with suppress(OSError):
            self._client.cancel(list(self._running))
            self._client.run(_close_on_dask_worker, self._name)


_ON_DASK_WORKER: dict[str, LocalWorkers] = {}
"""In a Dask worker, these are the processes of each client."""


def _do_on_dask_worker(client: str, call: Call) -> Any:
    current_process().daemon = False  # Dask's workers are daemons, which may not have children.
    return _ON_DASK_WORKER.setdefault(client, LocalWorkers()).do(call)


def _close_on_dask_worker(client: str) -> None:
    _ON_DASK_WORKER.setdefault(client, LocalWorkers()).close()


class _Process:
    """This is one process. It has one thread unless the environment says otherwise."""

    def __init__(self, owner: str) -> None:
        self.owner = owner
        self.is_stopped = False
        self._is_warm = False
        # Nothing is ever sent through this pipe. It closes when this process ends, in any way.
        self._child_end, self._own_end = Pipe(duplex=False)
        threads = os.getenv("OMP_NUM_THREADS", "1")
        self._executor = loky.ProcessPoolExecutor(
            max_workers=1,
            initializer=_start,
            initargs=(self._child_end,),
            env={name: os.getenv(name, threads) for name in THREAD_VARIABLES} | NO_LEAK_CHECK,
        )

    def do(self, call: Call) -> Any:
        if not self._is_warm:
            self._wait_for(call.warm_up, SECONDS_TO_IMPORT)
            self._is_warm = True
        return self._wait_for(call.work, call.limit)

    def stop(self) -> None:
        """End the process, and any that it started."""
        self.is_stopped = True
        self._executor.shutdown(kill_workers=True)
        self._own_end.close()
        self._child_end.close()

    def _wait_for(self, work: Callable[[], Any], limit: float) -> Any:
        future = self._executor.submit(work)
        done, _ = loky.wait([future], limit)
        if not done:
            self.stop()
            raise TimedOutError(f"It was stopped after {limit:g} s.")
        try:
            return future.result()
        except loky.BrokenProcessPool as error:
            self.stop()
            found = re.search(r"\{(.+)\}", str(error))  # loky names the signal or status in braces.
            how = f" with {found[1]}" if found else ""
            raise DiedError(f"Its process ended{how}.") from None


def ignore_interrupts() -> None:
    """Ignore Ctrl-C, which a terminal sends to workers too. Their parent stops them in order."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)


def _start(lifeline: Connection) -> None:
    """Prepare a new process, in which what a method prints must not mix with --json."""
    os.dup2(STDERR, STDOUT)
    sys.stdout = sys.stderr
    ignore_interrupts()
    sys.path.append(str(Path.cwd()))
    threading.Thread(target=_end_with_parent, args=(lifeline,), daemon=True).start()


def _end_with_parent(lifeline: Connection) -> None:
    with suppress(EOFError, OSError):
        lifeline.recv()
    this = psutil.Process()
    for process in [*this.children(recursive=True), this]:
        with suppress(psutil.NoSuchProcess):
            process.kill()
