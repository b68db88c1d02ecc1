"""Methods run in worker processes, and their finished runs are cached on disk.

A process of its own lets a method be stopped at its time limit, and crash without harm to the
others. The cache lets an interrupted benchmark resume.
"""

import contextlib
import hashlib
import inspect
import json
import os
import pkgutil
import signal
import subprocess
import sys
import threading
import time
import traceback
from dataclasses import dataclass
from functools import cache
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from pathlib import Path

import numpy as np
from pydantic import JsonValue
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from causalmint.errors import CausalmintError
from causalmint.evaluation.evaluator import (
    Answer,
    Function,
    MethodInput,
    Run,
    run_method,
    seeds_of,
    settings_of,
)
from causalmint.io.documents import replacing
from causalmint.io.hashing import hash_file, hash_json

SECONDS_TO_IMPORT = 300
SECONDS_TO_EXIT = 5
WORKER_SCRIPT = f"import sys; from {__name__} import serve; serve(int(sys.argv[1]), sys.argv[2])"
THREAD_VARIABLES = [f"{library}_NUM_THREADS" for library in ("OMP", "OPENBLAS", "MKL", "NUMBA")]
STDIN = 0
STDERR = 2


@dataclass(frozen=True)
class Description:
    """This is what a worker reports about its method, once it has imported it."""

    settings: dict[str, JsonValue]
    seeds: range
    code_digest: str


class Worker:
    """A worker is one method's process. It has one thread unless the environment says otherwise."""

    def __init__(self, address: str) -> None:
        self.address = address
        self.pipe, child_end = Pipe()
        threads = dict.fromkeys(THREAD_VARIABLES, os.getenv("OMP_NUM_THREADS", "1"))
        with child_end:
            self.process = subprocess.Popen(
                [sys.executable, "-P", "-u", "-c", WORKER_SCRIPT, str(child_end.fileno()), address],
                stdin=subprocess.PIPE,
                stdout=STDERR,  # What a method prints must not mix with --json.
                env=threads | dict(os.environ),
                pass_fds=[child_end.fileno()],
                start_new_session=True,
            )
        self._description: Description | None = None

    def describe(self) -> Description:
        """Wait until the method has been imported, and return its description."""
        if self._description is None:
            reply: object = f"importing it took over {SECONDS_TO_IMPORT} s"
            try:
                if self.pipe.poll(SECONDS_TO_IMPORT):
                    reply = self.pipe.recv()
            except (EOFError, OSError):
                reply = "importing it ended the process"
            if not isinstance(reply, Description):
                self.stop()
                raise CausalmintError(f"The method {self.address} cannot be loaded: {reply}")
            self._description = reply
        return self._description

    def run(self, given: MethodInput, seed: int, limit: float) -> Run:
        """Run the method on one task, and stop it after `limit` seconds, not counting imports."""
        start = time.perf_counter()
        try:
            self.describe()
            self.pipe.send((given, seed))
            self.pipe.recv()  # It now has its input, and all that unpickling that imports.
            if self.pipe.poll(limit):
                run: Run = self.pipe.recv()
                return run
            self.stop()
            return Run("timed out", problem=f"It was stopped after {limit:g} s.", seconds=limit)
        except (EOFError, OSError, CausalmintError):
            with contextlib.suppress(subprocess.TimeoutExpired):
                self.process.wait(SECONDS_TO_EXIT)
            code = self.stop()
            cause = f"status {code}" if code >= 0 else f"the signal {signal.strsignal(-code)}"
            seconds = time.perf_counter() - start
            return Run("crashed", problem=f"Its process ended with {cause}.", seconds=seconds)

    def stop(self) -> int:
        """End the process and any that it started, and return its exit code."""
        assert self.process.stdin
        if not self.process.stdin.closed:
            self.process.stdin.close()
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(self.process.pid, signal.SIGKILL)
        return self.process.wait()


class WorkerPool:
    """The pool keeps a worker for each thread, for as long as it asks for the same method."""

    def __init__(self) -> None:
        self._by_thread: dict[int, Worker] = {}
        self._lock = threading.Lock()
        self._is_closed = False

    def worker_for(self, address: str) -> Worker:
        """Return the calling thread's worker for a method, and start one if need be."""
        thread = threading.get_ident()
        with self._lock:
            if self._is_closed:
                raise InterruptedError
            worker = self._by_thread.get(thread)
            if worker and worker.address == address and worker.process.poll() is None:
                return worker
            if worker:
                worker.stop()
            self._by_thread[thread] = Worker(address)
            return self._by_thread[thread]

    def close(self) -> None:
        """Stop all workers, and start no more."""
        with self._lock:
            self._is_closed = True
            for worker in self._by_thread.values():
                worker.stop()


def serve(descriptor: int, address: str) -> None:
    """Be a worker's process, which talks to its parent through the pipe `descriptor`.

    It first sends the method's description, or why there is none. It then acknowledges each input,
    and answers it with a run.
    """
    parent = Connection(descriptor)
    os.set_inheritable(descriptor, False)
    threading.Thread(target=_end_with_parent, daemon=True).start()
    sys.path.append(str(Path.cwd()))
    try:
        function = pkgutil.resolve_name(address)
        digest = _code_digest(address, function)
        parent.send(Description(settings_of(function), seeds_of(function), digest))
    except Exception as error:
        parent.send(f"{type(error).__name__}: {error}")
        return
    print_first_traceback = cache(traceback.print_exc)  # Later calls do nothing.
    while True:
        try:
            given, seed = parent.recv()
        except EOFError:
            return
        parent.send(None)
        parent.send(run_method(function, given, seed, on_crash=print_first_traceback))


def _code_digest(address: str, function: Function) -> str:
    """Hash the module that the address names, and the one that defines the function."""
    named, _, _ = address.partition(":")
    defining = inspect.getmodule(getattr(function, "func", function))
    files = [getattr(module, "__file__", None) for module in (sys.modules[named], defining)]
    paths = dict.fromkeys(Path(file) for file in files if file)
    return hash_json([hash_file(path) for path in paths if path.is_file()])


def _end_with_parent() -> None:
    """Wait on standard input, which the parent never writes to, and which closes when it ends."""
    os.read(STDIN, 1)
    os.killpg(0, signal.SIGKILL)


def cache_run(path: Path, run: Run) -> None:
    """Write a run to the cache, unless it crashed: the cause may lie outside the method."""
    if run.outcome == "crashed":
        return
    arrays = {name: np.array(array, order="C") for name, array in (run.answer or {}).items()}
    fields = json.dumps({name: value for name, value in vars(run).items() if name != "answer"})
    with replacing(path) as partial:
        partial.write_bytes(save(arrays, {"run": fields, "sha256": _run_digest(arrays, fields)}))


def cached_run(path: Path, limit: float) -> Run | None:
    """Read a run from the cache, if it is undamaged and would end the same way under `limit`."""
    try:
        with safe_open(path, "numpy") as file:
            answer = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
            fields = file.metadata()["run"]
            digest = file.metadata()["sha256"]
    except (FileNotFoundError, KeyError, SafetensorError):
        return None
    if digest != _run_digest(answer, fields):
        return None
    run = Run(answer=answer or None, **json.loads(fields))
    assert run.seconds is not None
    would_repeat = run.seconds >= limit if run.outcome == "timed out" else run.seconds <= limit
    return run if would_repeat else None


def _run_digest(arrays: Answer, fields: str) -> str:
    return hashlib.sha256(save(dict(arrays), {"run": fields})).hexdigest()
