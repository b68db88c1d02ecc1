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
from causalmint.evaluation.leaderboard import CURVES_FILE, write_leaderboard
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
from causalmint.release.sweeps import Case, Plan, Request
from causalmint.schema.layout import MANIFEST
from causalmint.schema.params import Runtime
from causalmint.schema.scores import LeaderboardFile, Level, ObservedLeaderboard
from causalmint.tasks.graph.conditions import applied_to

LIBRARIES = (
    "causal-learn",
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

    datasets: dict[str, list[tuple[xr.Dataset, str]]]
    """Each is given once, or in several observed versions. Each version has its digest."""
    version: str | None = None
    manifest: str | None = None


def bench(
    release: str | PathLike[str] | Datasets,
    names: str | Sequence[Any] | None = None,
    methods: AnyMethod | Sequence[AnyMethod] | None = None,
    *,
    sweep: Mapping[str, Iterable[float | None]] | None = None,
    observe: Mapping[str, Any] | None = None,
    conditions: str | Sequence[str] | None = None,
    time_limit: float = 600,
    jobs: int | None = None,
    output: str | PathLike[str] | None = "leaderboard",
    afresh: bool = False,
    hindsight: bool = True,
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
        curves = causalmint.bench("release/candidate", ["weather_direct"], sweep={"noise": [0, 1]})
        ```

    Args:
        release: A folder, or `owner/name@version` on the Hub. In place of a release and names, it
            may be a dataset from `causalmint.load`, a list of them, or a dict of them by name.
        names: The datasets of the release.
        methods: Each is a `Method`, a function, or a name as the command takes it, such as `pcmci`,
            `pcmci(lags=5)` or `module:function`. `all` is every baseline that can run. By default,
            a quick panel of them runs.
        sweep: For each condition of `causalmint.observe`, the levels at which to tune and run the
            methods, as in `{"noise": [0, 0.5, 1]}`. Each condition is swept alone.
        observe: Arguments of `causalmint.observe` that hold throughout, as in `{"average": 3}`.
            They may include `gap_pattern` and `seed`.
        conditions: Which of a suite's published conditions to run, such as `clean`, `mixed`,
            `noise` or `noise=0.5`. Without this, `sweep` and `observe`, all of them are run.
        time_limit: How many seconds each run is allowed, and each training of a learnt method.
        jobs: How many runs go on at once. By default, as many as there are cores.
        output: The folder for the leaderboard and the finished runs. With None, nothing is written.
        afresh: Whether to repeat the runs that are finished.
        hindsight: Whether to report what the scored tasks' own best setting would gain. Without
            that, a dataset with tasks to tune on takes about a third fewer runs.
        diagonal: Whether to score self-edges too.
        by: `variable` or, for dynamical systems, `node`.
        cluster: A Dask cluster to run on: `local`, `local:WORKERS` or a scheduler's address. By
            default it is `CAUSALMINT_CLUSTER`, or `runtime.cluster` of the current workspace.

    Raises:
        CausalmintError: If a dataset or a method cannot be found or loaded, or a dataset cannot
            be observed as asked. No method has run by then. A method that fails while it runs is
            no error: the results count its failures.
    """
    _check_limits(time_limit, jobs)
    request = Request.of(sweep, observe, _as_list(conditions))
    if isinstance(release, str | PathLike):
        source = _from_release(release, _as_list(names))
    elif names is None or methods is None:
        source = _from_datasets(release)
        methods = names if methods is None else methods
    else:
        raise CausalmintError("Loaded datasets need no names. Give them, and then the methods.")
    plan = Plan.of(source.datasets, request, diagonal, by)
    chosen = {}
    for name, evaluator in {case.dataset: case.evaluator_type for case in plan.cases}.items():
        chosen[name] = find_methods(_as_list(methods), evaluator.methods, evaluator.shortcuts, name)
    all_methods = {name: method for each in chosen.values() for name, method in each.items()}
    folder = None if output is None else Path(output)

    boards: list[ObservedLeaderboard] = []
    with _scheduler(_cluster(cluster), jobs, time_limit, folder, afresh) as scheduler:
        loaded = [scheduler.load(name, method) for name, method in all_methods.items()]
        for batch in plan.batches():
            if len(batch) < len(plan.cases):
                last = len(boards) + len(batch)
                say(f"Leaderboards {len(boards) + 1} to {last} of {len(plan.cases)} are next.")
            boards += _run_batch(scheduler, loaded, chosen, batch, [diagonal, by], hindsight)
    if scheduler.cache_hits:
        count = len(scheduler.cache_hits)
        say(f"{count} run(s) are taken from {folder}. --afresh, or afresh=True, repeats them.")

    board_of = dict(zip(plan.cases, boards, strict=True))
    warnings = {
        board.title: shortcut_warning(board, case.evaluator_type.shortcuts)
        for case, board in board_of.items()
    }
    document = LeaderboardFile(
        version=source.version,
        manifest=source.manifest,
        content_digests={board.title: case.digest for case, board in board_of.items()},
        time_limit=time_limit,
        code={method.name: hash_json(method.digests) for method in loaded},
        libraries=dict(scheduler.libraries),
        boards=boards,
        curves=plan.curves,
        mean_ranks=mean_ranks(_by_independent_dataset(board_of)),
        shortcuts={title: warning for title, warning in warnings.items() if warning},
    )
    if folder:
        write_leaderboard(document, folder)
        say(f"The leaderboard is in {folder}, as JSON, Markdown and a page.")
        if (folder / CURVES_FILE).exists():
            say(f"The curves are drawn in {folder / CURVES_FILE}.")
    return Results(document)


def _run_batch(
    scheduler: Scheduler,
    loaded: Sequence[Loaded],
    chosen: Mapping[str, Mapping[str, Method]],
    batch: Mapping[Case, Evaluator],
    options: object,
    hindsight: bool,
) -> list[ObservedLeaderboard]:
    """Return the leaderboard of each case. `chosen` holds the methods of each dataset."""
    entries: dict[Case, list[Entry]] = {case: [] for case in batch}
    for method in loaded:
        having = {case: batch[case] for case in batch if method.name in chosen[case.dataset]}
        if all(_is_baseline(method.name, chosen[case.dataset][method.name]) for case in having):
            by_case = _run(scheduler, method, having, hindsight, context=None)
        else:
            # It may answer by node, so its runs are kept only for the same options.
            by_case = _run(scheduler, method, having, hindsight, context=options)
            by_case = {case: _warned(by_case[case], having[case]) for case in having}
        for case, entry in by_case.items():
            entries[case].append(entry)
    return [
        ObservedLeaderboard(
            **dict(make_leaderboard(case.dataset, evaluator, entries[case])),
            condition=case.observation.name,
            level=case.observation.level,
            observation=case.text,
        )
        for case, evaluator in batch.items()
    ]


def _by_independent_dataset(
    board_of: Mapping[Case, ObservedLeaderboard],
) -> dict[str, list[ObservedLeaderboard]]:
    """Group the leaderboards by dataset. Observed versions of one count as one, under any names."""
    observed = {case.given.attrs["name"] for case in board_of if applied_to(case.given)}
    groups: dict[str, list[ObservedLeaderboard]] = {}
    for case, board in board_of.items():
        origin = case.given.attrs["name"]
        groups.setdefault(origin if origin in observed else case.dataset, []).append(board)
    return groups


def _is_baseline(name: str, method: Method) -> bool:
    """Say whether a method is a baseline under its own name. A user's may be called the same."""
    return name in BASELINES and method.function == BASELINES[name].function


def _run(
    scheduler: Scheduler,
    method: Loaded,
    evaluators: Mapping[Case, Evaluator],
    hindsight: bool,
    context: object,
) -> dict[Case, Entry]:
    """Tune and run one method, and return its entry by case.

    `context` is whatever else changes how its output is read, and so is part of the cache's key.
    """
    experiments = [
        Experiment(method.name, method.description, evaluator, hindsight=hindsight)
        for evaluator in evaluators.values()
    ]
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
    datasets = {
        name: [(release.store(name), release.manifest.datasets[name].content_digest)]
        for name in names
    }
    manifest = hash_file(release.folder / MANIFEST)
    return _Source(datasets, release.manifest.version, manifest)


def _from_datasets(given: Datasets) -> _Source:
    is_named = isinstance(given, Mapping) and not isinstance(given, xr.Dataset)
    listed = _as_list(given.values() if is_named else given)  # type: ignore[union-attr]
    if not listed or not all(isinstance(each, xr.Dataset) and each.attrs for each in listed):
        raise CausalmintError("Give a release, or datasets that causalmint.load returned.")
    names = [str(key) for key in given] if is_named else [data.attrs["name"] for data in listed]
    datasets: dict[str, list[tuple[xr.Dataset, str]]] = {}
    for name, data in zip(names, listed, strict=True):
        datasets.setdefault(name, []).append((data, content_digest(data)))
    return _Source(datasets)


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
