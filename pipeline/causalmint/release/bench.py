"""`causalmint bench` runs methods on the datasets of a release, and writes their leaderboard.

It works in the light install, so it imports neither the pipeline nor the generators.
"""

from collections.abc import Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, suppress
from dataclasses import dataclass, field
from functools import cache
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

from causalmint.evaluation.evaluator import Evaluator, Run
from causalmint.evaluation.leaderboard import write_leaderboard
from causalmint.evaluation.method import Method, find_methods
from causalmint.evaluation.results import Entry, make_leaderboard
from causalmint.evaluation.running import Description, WorkerPool, cache_run, cached_run
from causalmint.io.hashing import hash_file, hash_json
from causalmint.progress import say, track
from causalmint.release.loading import open_release
from causalmint.schema.layout import MANIFEST
from causalmint.schema.scores import LeaderboardFile, Level
from causalmint.tasks.scoring import evaluator_for

LIBRARIES = (
    "causalmint",
    "causalmint-skinny",
    "lingam",
    "numpy",
    "scipy",
    "tigramite",
    "torch",
    "xarray",
)
"""A leaderboard records their versions, and a cached run is repeated when one changes."""
CACHE = "runs"


@dataclass(frozen=True)
class Options:
    """These are the options of `causalmint bench`."""

    output: Path
    """The folder for the leaderboard and the cache."""
    time_limit: float
    """How many seconds each run is allowed."""
    jobs: int
    """How many runs go on at once."""
    diagonal: bool
    by: Level
    afresh: bool
    """Whether to repeat the runs that are in the cache."""


def bench(
    reference: str, names: Sequence[str], methods: Sequence[str], options: Options
) -> LeaderboardFile:
    """Run `methods`, or else all baselines, on the datasets `names` of the release `reference`."""
    release = open_release(reference)
    evaluators = {
        name: evaluator_for(release.store(name), options.diagonal, options.by) for name in names
    }
    digests = {name: release.manifest.datasets[name].content_digest for name in evaluators}
    chosen = {}
    all_methods: dict[str, Method] = {}
    for name, evaluator in evaluators.items():
        chosen[name] = find_methods(methods, evaluator.methods, evaluator.controls, name)
        all_methods |= chosen[name]
    (options.output / CACHE).mkdir(parents=True, exist_ok=True)

    runs = {}
    # The workers close first, so that an interruption does not wait for them.
    with ThreadPoolExecutor(options.jobs) as threads, closing(WorkerPool()) as workers:
        scheduler = _Scheduler(threads, workers, options)
        descriptions = scheduler.describe(all_methods)
        for name, evaluator in evaluators.items():
            for method in chosen[name]:
                runs[name, method] = scheduler.submit(
                    evaluator, digests[name], all_methods[method].function, descriptions[method]
                )
        scheduler.wait()

    leaderboards = []
    for name, evaluator in evaluators.items():
        entries = [
            _entry(evaluator, method, descriptions[method], runs[name, method])
            for method in chosen[name]
        ]
        leaderboards.append(make_leaderboard(name, evaluator, entries))
    document = LeaderboardFile(
        version=release.manifest.version,
        manifest=hash_file(release.folder / MANIFEST),
        content_digests=digests,
        time_limit=options.time_limit,
        code={method: description.code_digest for method, description in descriptions.items()},
        libraries=_library_versions(),
        boards=leaderboards,
    )
    write_leaderboard(document, options.output)
    say(f"The leaderboard is in {options.output}, as JSON, Markdown and a page.")
    return document


@dataclass
class _Scheduler:
    """The scheduler takes each run from the cache, or else gives it to a worker."""

    threads: ThreadPoolExecutor
    workers: WorkerPool
    options: Options
    started: list[Future[Run]] = field(default_factory=list)
    cache_hits: int = 0

    def describe(self, methods: Mapping[str, Method]) -> dict[str, Description]:
        """Import each method in a worker, so that one that cannot be loaded fails at once."""
        descriptions = self.threads.map(
            lambda method: self.workers.worker_for(method.function).describe(), methods.values()
        )
        return dict(zip(methods, descriptions, strict=True))

    def submit(
        self, evaluator: Evaluator, digest: str, address: str, method: Description
    ) -> list[list[Future[Run]]]:
        """Start a method's runs on the dataset with this digest, by seed and then by task."""
        limit = self.options.time_limit

        def run_and_cache(position: int, seed: int, path: Path) -> Run:
            worker = self.workers.worker_for(address)
            run = worker.run(evaluator.method_input(position), seed, limit)
            cache_run(path, run)
            return run

        def start(position: int, seed: int) -> Future[Run]:
            task = evaluator.protocol.tasks[position]
            versions = _library_versions()
            key = [digest, task, address, method.code_digest, method.settings, seed, versions]
            path = self.options.output / CACHE / f"{hash_json(key)}.safetensors"
            cached = None if self.options.afresh else cached_run(path, limit)
            if cached is None:
                future = self.threads.submit(run_and_cache, position, seed, path)
                self.started.append(future)
            else:
                future = Future()
                future.set_result(cached)
                self.cache_hits += 1
            return future

        positions = range(len(evaluator.protocol.tasks))
        return [[start(position, seed) for position in positions] for seed in method.seeds]

    def wait(self) -> None:
        """Wait for all runs, and show the progress."""
        if self.cache_hits:
            folder = self.options.output
            say(f"{self.cache_hits} run(s) are taken from {folder}. --afresh repeats them.")
        for future in track(self.started, "running methods"):
            future.result()


def _entry(
    evaluator: Evaluator, method: str, description: Description, futures: list[list[Future[Run]]]
) -> Entry:
    """Collect a method's runs. A user's method is warned if it seems to break a convention."""
    runs = [[future.result() for future in by_task] for by_task in futures]
    warnings: list[str] = []
    if method not in evaluator.methods:
        first_seed = runs[0]
        warnings += dict.fromkeys(note for run in first_seed for note in run.notes)
        warnings += evaluator.convention_warnings([run.answer for run in first_seed])
    return Entry(method, runs, description.settings, warnings)


@cache
def _library_versions() -> dict[str, str]:
    """Return the version of each of `LIBRARIES` that is installed."""
    versions = {}
    for library in LIBRARIES:
        with suppress(PackageNotFoundError):
            versions[library] = version(library)
    return versions
