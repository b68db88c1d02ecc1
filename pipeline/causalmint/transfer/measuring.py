"""The same methods are run here on a release's real systems, on their twins and on its suites."""

import zlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import xarray as xr

from causalmint.errors import CausalmintError
from causalmint.evaluation.statistics import DIGITS, Flags, Floats
from causalmint.methods.preparing import filled
from causalmint.methods.series.ensemble import ensemble, shipped_weights
from causalmint.progress import track
from causalmint.schema.conditions import CLEAN, MIXED
from causalmint.tasks.graph.conditions import as_published, published
from causalmint.tasks.graph.ragged import equal_samples, holds_tables, tables_of
from causalmint.tasks.graph.splits import evenly_spaced, scored_tasks
from causalmint.tasks.graph.truth import GraphTasks
from causalmint.transfer.answers import Answer, Function, ask, auroc
from causalmint.transfer.learning import Examples, examples_of, learn_weights
from causalmint.transfer.panel import panel
from causalmint.transfer.parts import spread_part
from causalmint.transfer.record import ENSEMBLE, ByMethod, Record
from causalmint.transfer.twins import MOST_STEPS, Twin, make_twins

TWINS_SCORED = 24
USUAL_VARIABLES = 10
FEWEST_SCORED = 4
TWINS_LEARNT_FROM = 24
"""At least so many twins are made of each table."""

TwinMaker = Callable[[Floats, int, int], list[Twin]]
"""It takes a table, a count and a seed, and so never sees the table's graph."""


@dataclass(frozen=True, eq=False)
class Task:
    """A task is series without gaps, and the truth between some of their variables."""

    x: Floats
    graph: Flags
    known: Flags | None = None
    observed: list[int] | None = None
    """The variables that `graph` is between, if methods also get others, such as clocks."""


@dataclass(frozen=True, eq=False)
class TwinnedTable:
    """This is a real table with its twins."""

    real: Task
    twins: list[Twin]
    examples: list[Examples]


def measure_transfer(
    datasets: Mapping[str, xr.Dataset],
    version: str,
    count: int = TWINS_SCORED,
    seed: int = 0,
    make: TwinMaker = make_twins,
) -> tuple[Record, dict[str, float]]:
    """Return the record of a release, and the ensemble's weights as learnt from all twins.

    Args:
        datasets: The release's datasets by name: measured systems, and perhaps suites.
        version: The release's version.
        count: How many twins of each real table, and how many graphs of each suite, are scored.
            Those with over 10 variables get fewer.
        seed: The seed of the twins.
        make: What makes the twins.
    """
    tables = _real_tables(datasets)
    if not tables:
        raise CausalmintError(
            "The release has no measured system with a known edge and a known non-edge.\n"
            "Add datasets such as real_danube to release.datasets, and run dvc repro."
        )
    systems: dict[str, list[TwinnedTable]] = {}
    for system, x, real in track(tables, "making twins of the real tables"):
        # With one seed for all, tables of one width would share their twins' graphs.
        own_seed = seed + zlib.crc32(x.tobytes())
        twins = make(x, max(count, TWINS_LEARNT_FROM), own_seed)
        twinned = TwinnedTable(real, twins[: _how_many(count, len(real.graph))], examples_of(twins))
        systems.setdefault(system, []).append(twinned)

    on_real = {}
    on_twins = {}
    for system in track(systems, "running the methods on real systems and their twins"):
        others = {name: each for name, each in systems.items() if name != system}
        methods = panel() | {ENSEMBLE: partial(ensemble, weights=_weights_from(others))}
        on_real[system] = mean_aurocs(methods, [table.real for table in systems[system]])
        by_table = [
            mean_aurocs(methods, [Task(twin.x, twin.graph) for twin in table.twins])
            for table in systems[system]
        ]
        on_twins[system] = _mean_of(by_table)

    weights = _weights_from(systems)
    methods = panel() | {ENSEMBLE: partial(ensemble, weights=weights)}
    suites = _suites(datasets)
    on_suites = {}
    for name in track(suites, "running the methods on the suites") if suites else []:
        on_suites[name] = mean_aurocs(methods, _suite_tasks(suites[name](), count))

    record = Record(
        release=version,
        steps=MOST_STEPS,
        twins_each=count,
        seed=seed,
        real=on_real,
        twins=on_twins,
        suites=on_suites,
    )
    return record, weights


def _weights_from(systems: Mapping[str, Sequence[TwinnedTable]]) -> dict[str, float]:
    """Learn the ensemble's weights from some systems' twins. With none, they are those shipped."""
    groups = [[each for table in tables for each in table.examples] for tables in systems.values()]
    groups = list(filter(None, groups))
    return learn_weights(groups) if groups else shipped_weights()


def mean_aurocs(methods: Mapping[str, Function], tasks: Iterable[Task]) -> ByMethod:
    """Return each method's mean AUROC over some tasks."""
    return _mean_of(
        [{name: _auroc(method, task) for name, method in methods.items()} for task in tasks]
    )


def _suite_tasks(data: xr.Dataset, count: int) -> Iterable[Task]:
    """Yield up to `count` of a suite's test graphs, evenly spaced, each with all its steps."""
    count = _how_many(count, data.sizes["variable"])
    chosen = evenly_spaced(np.flatnonzero(scored_tasks(data)), count)
    tasks = GraphTasks(data.isel(task=chosen), diagonal=False, by="variable")
    for position in range(len(tasks)):
        x, _ = tasks.series(position)
        yield Task(x, tasks.graph[position], tasks.scored[position], tasks.observed.tolist())


def _how_many(count: int, variables: int) -> int:
    """Return how many graphs to score. A wide one takes longer, and has more pairs to go by."""
    in_proportion = count * (USUAL_VARIABLES / variables) ** 2
    return min(count, max(round(in_proportion), FEWEST_SCORED))


def _mean_of(rows: Sequence[ByMethod]) -> ByMethod:
    """Return each method's mean. A graph that has no AUROC is passed over."""
    first, *_ = rows
    return {name: round(float(np.nanmean([row[name] for row in rows])), DIGITS) for name in first}


def _auroc(method: Function, task: Task) -> float:
    answer = ask(method, task.x)
    if isinstance(answer, Answer) and task.observed is not None:
        answer = replace(answer, scores=answer.scores[np.ix_(task.observed, task.observed)])
    return auroc(answer, task.graph, task.known)


def _real_tables(datasets: Mapping[str, xr.Dataset]) -> list[tuple[str, Floats, Task]]:
    """Return each named set that has an AUROC: its system, its series with gaps, and its task."""
    found = []
    for data in filter(holds_tables, datasets.values()):
        for system, table in zip(data["system"].values.tolist(), tables_of(data), strict=True):
            edges = table.graph[table.known]
            if edges.any() and not edges.all() and not table.is_subgraph:
                x = spread_part(equal_samples(table.episodes), MOST_STEPS)
                found.append((system, x, Task(filled(x), table.graph, table.known)))
    return found


def _suites(datasets: Mapping[str, xr.Dataset]) -> dict[str, Callable[[], xr.Dataset]]:
    """Return what loads each dataset that is published under conditions, clean and mixed."""
    suites: dict[str, Callable[[], xr.Dataset]] = {}
    for name, data in datasets.items():
        observations = published(data)
        if len(observations) > 1:
            for each in observations:
                if each.name in (CLEAN, MIXED):
                    suites[f"{name}, {each.name}"] = partial(as_published, data, each)
    return suites
