"""`causalmint.bench` tunes methods, runs them on datasets, and ranks them beside the controls.

It works in the light install, so it imports neither the pipeline nor the generators.
"""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from importlib.metadata import PackageNotFoundError, version
from os import PathLike
from pathlib import Path
from typing import Any

import loky
import xarray as xr

from causalmint.errors import CausalmintError
from causalmint.evaluation.evaluator import Evaluator
from causalmint.evaluation.leaderboard import write_leaderboard
from causalmint.evaluation.method import Function, Method, find_methods
from causalmint.evaluation.publication import Results
from causalmint.evaluation.results import Entry, make_leaderboard, mean_ranks
from causalmint.evaluation.running import Loaded, Scheduler
from causalmint.evaluation.shortcuts import shortcut_warning
from causalmint.evaluation.tuning import Experiment, run_experiments
from causalmint.evaluation.workers import (
    RESUME,
    ClusterWorkers,
    LocalWorkers,
    Workers,
    ignore_interrupts,
)
from causalmint.io.cluster import connected
from causalmint.io.documents import parse, read_yaml
from causalmint.io.hashing import hash_file, hash_json
from causalmint.io.stores import content_digest
from causalmint.methods.registry import BASELINES
from causalmint.progress import say
from causalmint.release.loading import open_release
from causalmint.schema.layout import MANIFEST
from causalmint.schema.params import Runtime
from causalmint.schema.scores import LeaderboardFile, Level
from causalmint.tasks.scoring import evaluator_for

LIBRARIES = (
    "causalmint",
    "causalmint-skinny",
    "lingam",
    "numpy",
    "scikit-learn",
    "scipy",
    "tigramite",
    "torch",
    "xarray",
)
"""A leaderboard records their versions, and a cached run is repeated when one changes."""
CACHE = "runs"
LONGEST_LIMIT = 1e6

Datasets = xr.Dataset | Sequence[xr.Dataset] | Mapping[str, xr.Dataset]
AnyMethod = Method | Function | str


@dataclass(frozen=True)
class _Source:
    """These are the datasets to run on, by name, and the release that they came from."""

    datasets: dict[str, xr.Dataset]
    digests: dict[str, str]
    version: str | None = None
    manifest: str | None = None


def bench(
    release: str | PathLike[str] | Datasets,
    names: str | Sequence[Any] | None = None,
    methods: AnyMethod | Sequence[AnyMethod] | None = None,
    *,
    time_limit: float = 600,
    jobs: int | None = None,
    output: str | PathLike[str] | None = "leaderboard",
    afresh: bool = False,
    diagonal: bool = False,
    by: Level = "variable",
    cluster: str | None = None,
) -> Results:
    """Tune methods and score them on datasets, all under one protocol and beside the controls.

    Every run has a process of its own and a time limit. If this is interrupted, call it again.

    Example:
        ```python
        ours = causalmint.Method(mine, grid={"ridge": [0.1, 1]})
        results = causalmint.bench("release/candidate", ["weather_direct"], ["pcmci", ours])
        ```

    Args:
        release: A folder, or `owner/name@version` on the Hub. In place of a release and names, it
            may be a dataset from `causalmint.load`, a list of them, or a dict of them by name.
        names: The datasets of the release.
        methods: Each is a `Method`, a function, or a name as the command takes it, such as `pcmci`,
            `pcmci(lags=5)` or `module:function`. By default, all baselines that can run.
        time_limit: How many seconds each run is allowed, and each training of a learnt method.
        jobs: How many runs go on at once. By default, as many as there are cores.
        output: The folder for the leaderboard and the finished runs. With None, nothing is written.
        afresh: Whether to repeat the runs that are finished.
        diagonal: Whether to score self-edges too.
        by: `variable` or, for dynamical systems, `node`.
        cluster: A Dask cluster to run on: `local`, `local:WORKERS` or a scheduler's address. By
            default it is `CAUSALMINT_CLUSTER`, or `runtime.cluster` of the current workspace.

    Raises:
        CausalmintError: If a dataset or a method cannot be found or loaded. A method that fails
            while it runs is no error: the results count its failures.
    """
    _check_limits(time_limit, jobs)
    if isinstance(release, str | PathLike):
        source = _from_release(release, _as_list(names))
    elif names is None or methods is None:
        source = _from_datasets(release)
        methods = names if methods is None else methods
    else:
        raise CausalmintError("Loaded datasets need no names. Give them, and then the methods.")
    evaluators = {name: evaluator_for(data, diagonal, by) for name, data in source.datasets.items()}
    chosen = {
        name: find_methods(_as_list(methods), evaluator.methods, evaluator.shortcuts, name)
        for name, evaluator in evaluators.items()
    }
    all_methods = {name: method for each in chosen.values() for name, method in each.items()}
    folder = None if output is None else Path(output)

    entries: dict[str, list[Entry]] = {name: [] for name in evaluators}
    with _scheduler(_cluster(cluster), jobs, time_limit, folder, afresh) as scheduler:
        loaded = [scheduler.load(name, method) for name, method in all_methods.items()]
        for method in loaded:
            having = {name: evaluators[name] for name in chosen if method.name in chosen[name]}
            if _is_baseline(method.name, all_methods[method.name]):
                by_dataset = _run(scheduler, method, having, context=None)
            else:
                # It may answer by node, so its runs are kept only for the same options.
                by_dataset = _run(scheduler, method, having, context=[diagonal, by])
                by_dataset = {name: _warned(by_dataset[name], having[name]) for name in having}
            for name, entry in by_dataset.items():
                entries[name].append(entry)
    if scheduler.cache_hits:
        count = len(scheduler.cache_hits)
        say(f"{count} run(s) are taken from {folder}. --afresh, or afresh=True, repeats them.")

    boards = [make_leaderboard(name, evaluators[name], entries[name]) for name in evaluators]
    warnings = {
        board.dataset: shortcut_warning(board, evaluators[board.dataset].shortcuts)
        for board in boards
    }
    document = LeaderboardFile(
        version=source.version,
        manifest=source.manifest,
        content_digests=source.digests,
        time_limit=time_limit,
        code={method.name: hash_json(method.digests) for method in loaded},
        libraries=dict(scheduler.libraries),
        boards=boards,
        mean_ranks=mean_ranks(boards),
        shortcuts={name: warning for name, warning in warnings.items() if warning},
    )
    if folder:
        write_leaderboard(document, folder)
        say(f"The leaderboard is in {folder}, as JSON, Markdown and a page.")
    return Results(document)


def _is_baseline(name: str, method: Method) -> bool:
    """Say whether a method is a baseline under its own name. A user's may be called the same."""
    return name in BASELINES and method.function == BASELINES[name].function


def _run(
    scheduler: Scheduler, method: Loaded, evaluators: Mapping[str, Evaluator], context: object
) -> dict[str, Entry]:
    """Tune and run one method, and return its entry by dataset.

    `context` is whatever else changes how its output is read, and so is part of the cache's key.
    """
    experiments = [Experiment(method.name, method.description, e) for e in evaluators.values()]
    runner = partial(scheduler.run, method, context)
    return dict(zip(evaluators, run_experiments(experiments, runner), strict=True))


def _warned(entry: Entry, evaluator: Evaluator) -> Entry:
    """Add the notes on how a user's answers were read, and any signs of another convention."""
    first_seed, *_ = entry.runs
    notes = dict.fromkeys(note for run in first_seed for note in run.notes)
    mistakes = evaluator.convention_warnings([run.answer for run in first_seed])
    return replace(entry, warnings=[*notes, *mistakes, *entry.warnings])


@contextmanager
def _scheduler(
    cluster: str | None, jobs: int | None, limit: float, output: Path | None, afresh: bool
) -> Iterator[Scheduler]:
    """Yield a scheduler. Its workers close first, so an interruption does not wait for them."""
    folder = output / CACHE if output else None
    if folder:
        folder.mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        workers: Workers = LocalWorkers()
        if cluster:
            client = stack.enter_context(connected(cluster, "running methods", RESUME))
            if cluster.startswith("local"):
                client.run(ignore_interrupts)
            workers = ClusterWorkers(client)
            jobs = jobs or sum(client.nthreads().values())
        threads = ThreadPoolExecutor(jobs or loky.cpu_count())
        stack.callback(threads.shutdown, cancel_futures=True)
        stack.callback(workers.close)
        yield Scheduler(threads, workers, limit, folder, afresh, _library_versions())


def _from_release(reference: str | PathLike[str], names: Sequence[str]) -> _Source:
    release = open_release(reference)
    if not names:
        known = ", ".join(release.manifest.datasets)
        raise CausalmintError(f"Name the datasets to run on. {release.label} has {known}.")
    datasets = {name: release.store(name) for name in names}
    digests = {name: release.manifest.datasets[name].content_digest for name in datasets}
    manifest = hash_file(release.folder / MANIFEST)
    return _Source(datasets, digests, release.manifest.version, manifest)


def _from_datasets(given: Datasets) -> _Source:
    is_named = isinstance(given, Mapping) and not isinstance(given, xr.Dataset)
    listed = list(given.values()) if is_named else _as_list(given)  # type: ignore[union-attr]
    if not listed or not all(isinstance(each, xr.Dataset) and each.attrs for each in listed):
        raise CausalmintError("Give a release, or datasets that causalmint.load returned.")
    names = [str(key) for key in given] if is_named else [data.attrs["name"] for data in listed]
    datasets = dict(zip(names, listed, strict=True))
    if len(datasets) < len(listed):
        raise CausalmintError("Two datasets have the same name. Give a dict of them, by name.")
    return _Source(datasets, {name: content_digest(data) for name, data in datasets.items()})


def _as_list(given: Any) -> list[Any]:
    """Return the items of a collection. Text, a dataset or a function is one item."""
    if given is None:
        return []
    is_one = isinstance(given, str | xr.Dataset) or not isinstance(given, Iterable)
    return [given] if is_one else list(given)


def _check_limits(time_limit: float, jobs: int | None) -> None:
    if not 0 < time_limit <= LONGEST_LIMIT:
        raise CausalmintError(
            f"time_limit is {time_limit}, and should be above 0 and up to {LONGEST_LIMIT:,.0f} s."
        )
    if jobs is not None and jobs < 1:
        raise CausalmintError(f"jobs is {jobs}, and should be 1 or more.")


def _cluster(given: str | None) -> str | None:
    """Return the cluster that is given, or else set in the environment or in the workspace."""
    cluster = given or os.getenv("CAUSALMINT_CLUSTER")
    path = Path("params.yaml")
    if not cluster and path.is_file():
        # Another project's params.yaml, which may hold anything, has no cluster of ours.
        with suppress(CausalmintError, KeyError, TypeError):
            params = read_yaml(path)
            cluster = params["release"]["datasets"] and params["runtime"]["cluster"]
    return parse(Runtime, {"cluster": cluster or None}, "The cluster").cluster


def _library_versions() -> dict[str, str]:
    """Return the version of each of `LIBRARIES` that is installed."""
    versions = {}
    for library in LIBRARIES:
        with suppress(PackageNotFoundError):
            versions[library] = version(library)
    return versions
