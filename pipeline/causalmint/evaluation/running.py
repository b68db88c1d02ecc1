"""Finished runs on disk, so that a benchmark resumes.

Running methods in other processes, several at once and each within a time limit.

The process in which one method runs, so that it can be stopped and can take nothing with it.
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
from collections.abc import Iterator
from dataclasses import dataclass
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
    attempt,
    seeds_of,
    settings_of,
)
from causalmint.io.documents import replacing
from causalmint.io.hashing import hash_file, hash_json


@dataclass(frozen=True)
class Description:
    settings: dict[str, JsonValue]
    seeds: range
    code: str


def serve(descriptor: int, address: str) -> None:
    """Send a description, or why there is none. Then answer each question with a run."""
    parent = Connection(descriptor)
    os.set_inheritable(descriptor, False)
    threading.Thread(target=_end_with_parent, daemon=True).start()
    sys.path.append(str(Path.cwd()))
    try:
        function = pkgutil.resolve_name(address)
        parent.send(
            Description(settings_of(function), seeds_of(function), _code(address, function))
        )
    except Exception as error:
        parent.send(f"{type(error).__name__}: {error}")
        return
    tracebacks = iter([traceback.print_exc])  # one is enough
    while True:
        try:
            question, seed = parent.recv()
        except EOFError:
            return
        parent.send(None)
        parent.send(attempt(function, question, seed, lambda: next(tracebacks, lambda: None)()))


def _code(address: str, function: Function) -> str:
    """The module that was named, and the one that defines the function."""
    defining = inspect.getmodule(getattr(function, "func", function))
    modules = (sys.modules[address.partition(":")[0]], defining)
    files = dict.fromkeys(getattr(module, "__file__", None) for module in modules)
    return hash_json([hash_file(Path(file)) for file in files if file and Path(file).is_file()])


def _end_with_parent() -> None:
    """The parent never writes to this pipe, and it closes however the parent ends."""
    os.read(0, 1)
    os.killpg(0, signal.SIGKILL)


SECONDS_TO_IMPORT = 300
SERVE = f"import sys; from {__name__} import serve; serve(int(sys.argv[1]), sys.argv[2])"
THREADS = [f"{library}_NUM_THREADS" for library in ("OMP", "OPENBLAS", "MKL", "NUMBA")]


class Worker:
    """One method's process, with one thread unless the environment says otherwise."""

    def __init__(self, address: str) -> None:
        self.address, (self.pipe, other) = address, Pipe()
        threads = dict.fromkeys(THREADS, os.getenv("OMP_NUM_THREADS", "1"))
        with other:
            self.process = subprocess.Popen(
                [sys.executable, "-P", "-u", "-c", SERVE, str(other.fileno()), address],
                stdin=subprocess.PIPE,
                stdout=2,  # what a method prints must not mix with --json
                env=threads | dict(os.environ),
                pass_fds=[other.fileno()],
                start_new_session=True,
            )
        self._description: Description | None = None

    def describe(self) -> Description:
        if self._description is None:
            reply: object = f"importing it took over {SECONDS_TO_IMPORT} s"
            try:
                reply = self.pipe.recv() if self.pipe.poll(SECONDS_TO_IMPORT) else reply
            except (EOFError, OSError):
                reply = "importing it ended the process"
            if not isinstance(reply, Description):
                self.stop()
                raise CausalmintError(f"The method {self.address} cannot be loaded: {reply}")
            self._description = reply
        return self._description

    def run(self, question: MethodInput, seed: int, limit: float) -> Run:
        """The limit leaves out the import. A process that does not reply is stopped."""
        start = time.perf_counter()
        try:
            self.describe()
            self.pipe.send((question, seed))
            self.pipe.recv()  # it has the question, and all that unpickling it imports
            if self.pipe.poll(limit):
                run: Run = self.pipe.recv()
                return run
            self.stop()
            return Run("timed out", None, f"It was stopped after {limit:g} s.", limit)
        except (EOFError, OSError, CausalmintError):
            with contextlib.suppress(subprocess.TimeoutExpired):
                self.process.wait(5)
            code = self.stop()
            end = f"status {code}" if code >= 0 else f"the signal {signal.strsignal(-code)}"
            return Run(
                "crashed", None, f"Its process ended with {end}.", time.perf_counter() - start
            )

    def stop(self) -> int:
        """With any processes that it started."""
        assert self.process.stdin
        if not self.process.stdin.closed:
            self.process.stdin.close()
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(self.process.pid, signal.SIGKILL)
        return self.process.wait()


class Workers:
    """A worker for each thread that asks, kept for as long as it asks for the same method."""

    def __init__(self) -> None:
        self._by_thread: dict[int, Worker] = {}
        self._lock, self._open = threading.Lock(), True

    def of(self, address: str) -> Worker:
        with self._lock:
            if not self._open:
                raise InterruptedError
            worker = self._by_thread.get(threading.get_ident())
            if worker and worker.address == address and worker.process.poll() is None:
                return worker
            if worker:
                worker.stop()
            worker = self._by_thread[threading.get_ident()] = Worker(address)
            return worker

    @contextlib.contextmanager
    def closing(self) -> Iterator["Workers"]:
        try:
            yield self
        finally:
            with self._lock:
                self._open = False
                for worker in self._by_thread.values():
                    worker.stop()


def keep(path: Path, run: Run) -> None:
    """A crash is tried again next time, since its cause may lie outside the method."""
    if run.outcome == "crashed":
        return
    arrays = {name: np.array(array, order="C") for name, array in (run.answer or {}).items()}
    facts = json.dumps({name: value for name, value in vars(run).items() if name != "answer"})
    with replacing(path) as partial:
        partial.write_bytes(save(arrays, {"run": facts, "sha256": _digest(arrays, facts)}))


def kept(path: Path, limit: float) -> Run | None:
    """Only a run that is undamaged, and would have ended the same way under `limit`."""
    try:
        with safe_open(path, "numpy") as file:
            answer = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
            facts, digest = file.metadata()["run"], file.metadata()["sha256"]
    except (FileNotFoundError, KeyError, SafetensorError):
        return None
    if digest != _digest(answer, facts):
        return None
    run = Run(answer=answer or None, **json.loads(facts))
    assert run.seconds is not None
    same = run.seconds >= limit if run.outcome == "timed out" else run.seconds <= limit
    return run if same else None


def _digest(arrays: Answer, facts: str) -> str:
    return hashlib.sha256(save(dict(arrays), {"run": facts})).hexdigest()
