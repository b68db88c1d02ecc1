"""`Scheduler` takes each run of a method from the cache, or else gives it to a worker."""

import threading
import time
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import cloudpickle

from causalmint.errors import CausalmintError
from causalmint.evaluation import in_worker
from causalmint.evaluation.cache import cache_run, cached_run, input_digest
from causalmint.evaluation.evaluator import (
    Evaluator,
    Run,
)
from causalmint.evaluation.method import Method
from causalmint.evaluation.settings import Description
from causalmint.evaluation.tuning import Job
from causalmint.evaluation.workers import (
    SECONDS_TO_IMPORT,
    Call,
    DiedError,
    TimedOutError,
    Workers,
)
from causalmint.io.hashing import hash_json
from causalmint.io.stores import content_digest
from causalmint.progress import track

NO_TRAINING = Run(
    "crashed", problem="It learns, and the dataset has no unscored task to learn from."
)


@dataclass(frozen=True)
class Loaded:
    """This is a method that a worker has been able to import."""

    name: str
    pickled: bytes
    description: Description
    digests: list[str]
    """The digest of its code at each point of its grid."""


@dataclass
class Scheduler:
    """The scheduler has as many runs going at once as `threads` has threads."""

    threads: ThreadPoolExecutor
    workers: Workers
    limit: float
    """How many seconds each run is allowed, and each training."""
    folder: Path | None
    """Where finished runs are kept, if anywhere."""
    afresh: bool
    """Whether to repeat the runs that are kept."""
    libraries: Mapping[str, str]
    """The versions of libraries. A run is repeated when one changes."""
    cache_hits: list[Path] = field(default_factory=list)

    def load(self, name: str, method: Method) -> Loaded:
        """Import a method in a worker, so that one that cannot run fails before any other does."""
        try:
            pickled = cloudpickle.dumps(method)
        except Exception as error:
            raise CausalmintError(
                f"The method {name} cannot be sent to another process: {error}.\n"
                "Open any file, lock or connection inside the function, or define it in a module."
            ) from None
        call = Call(
            "loading", in_worker.warm_up, partial(in_worker.load, pickled), SECONDS_TO_IMPORT
        )
        try:
            reply = self.threads.submit(self.workers.do, call).result()
        except (DiedError, TimedOutError) as error:
            reply = str(error)
        if isinstance(reply, str):
            raise CausalmintError(f"The method {name} cannot be loaded. {reply}")
        return Loaded(name, pickled, *reply)

    def run(self, method: Loaded, context: object, jobs: Sequence[Job]) -> list[Run]:
        """Do a method's jobs. `context` is whatever else changes how their output is read."""
        learner = _Learner(self, method)
        futures = [self.threads.submit(self._run, method, context, learner, job) for job in jobs]
        return [future.result() for future in track(futures, f"running {method.name}")]

    def attempt(self, method: Loaded, read: object, work: partial[Any]) -> Any:
        """Do some work in the method's process, and return a failed run if that does not end."""
        warm_up = partial(in_worker.warm_up, method.pickled, read)
        start = time.perf_counter()
        try:
            return self.workers.do(Call(hash_json(method.digests), warm_up, work, self.limit))
        except TimedOutError as error:
            return Run("timed out", problem=str(error), seconds=self.limit)
        except DiedError as error:
            return Run("crashed", problem=str(error), seconds=time.perf_counter() - start)

    def _run(self, method: Loaded, context: object, learner: "_Learner", job: Job) -> Run:
        given = job.evaluator.method_input(job.position)
        path = None
        if self.folder:
            key = [method.digests[job.point], job.seed, input_digest(given), context]
            key += [learner.digest(job.evaluator), dict(self.libraries)]
            path = self.folder / f"{hash_json(key)}.safetensors"
            cached = None if self.afresh else cached_run(path, self.limit)
            if cached:
                self.cache_hits.append(path)
                return cached
        if method.description.is_learnt:
            predictor = learner.predictor(job, given.read)
            if isinstance(predictor, Run):
                return predictor
            work = partial(in_worker.run_predictor, predictor, given, job.seed)
        else:
            work = partial(in_worker.run_setting, method.pickled, job.point, given, job.seed)
        run: Run = self.attempt(method, given.read, work)
        if path:
            cache_run(path, run)
        return run


class _Learner:
    """This trains a learnt method once for each dataset, setting and seed, when a run needs it."""

    def __init__(self, scheduler: Scheduler, method: Loaded) -> None:
        self.scheduler = scheduler
        self.method = method
        self._lock = threading.Lock()
        self._digest = cache(self._digest_of_training)
        self._trained: dict[tuple[Evaluator, int, int], bytes | Run] = {}

    def digest(self, evaluator: Evaluator) -> str | None:
        """Return the digest of what the method learns from, if it learns."""
        if not self.method.description.is_learnt:
            return None
        with self._lock:
            return self._digest(evaluator)

    def predictor(self, job: Job, read: object) -> bytes | Run:
        """Return the trained function as bytes, or else the run that says why there is none."""
        key = (job.evaluator, job.point, job.seed)
        with self._lock:
            if key not in self._trained:
                self._trained[key] = self._train(job, read)
            return self._trained[key]

    def _digest_of_training(self, evaluator: Evaluator) -> str | None:
        training = evaluator.training()
        return None if training is None else content_digest(training)

    def _train(self, job: Job, read: object) -> bytes | Run:
        training = job.evaluator.training()
        if training is None:
            return NO_TRAINING
        work = partial(in_worker.train, self.method.pickled, job.point, training, job.seed)
        trained: bytes | Run = self.scheduler.attempt(self.method, read, work)
        if isinstance(trained, Run):
            return replace(trained, problem=f"In training: {trained.problem}", seconds=None)
        return trained
