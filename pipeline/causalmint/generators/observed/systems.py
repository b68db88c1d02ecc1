"""A measured system is released row for row, with the graph that people know for it."""

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from causalmint.generators.interface import (
    NEEDS_SOURCE,
    SAID_BY_PEOPLE,
    Claims,
    Generated,
    Unchecked,
    Verdict,
    unknown_weights,
)
from causalmint.generators.observed.subgraphs import with_subgraphs
from causalmint.generators.observed.system_params import (
    Columns,
    DailyMeans,
    ObservedParams,
    PublishedSource,
    Runs,
    Subgraphs,
)
from causalmint.generators.observed.system_source import stated_truth
from causalmint.io.stores import Model
from causalmint.schema.layout import STORE
from causalmint.tasks.graph.ragged import checked

COPIED = ("x", "length", "start", "step", "step_seconds", "variable")
"""An audit cannot check these without the source."""
METHOD = "The rows are the source's own measurements on a regular grid, and nothing is generated."
ASSUMPTIONS = [
    "The graph is a judgement, of people or of a model, and may be wrong. It has no certificate: "
    "no generator made these rows, so nothing can be replayed.",
    "No lag is known. An edge may act within a step or over many, and the graph may have cycles.",
    "Variables may have hidden common causes, and the series need not be stationary.",
    "Only the pairs that are marked as known are scored. The others are open, as are self-edges.",
    "Episodes are separate recordings, so no lag reaches from one into the next.",
    "All tasks measure one system and may share rows, so they are not independent.",
]
OF_SUBGRAPHS = (
    "A subgraph leaves variables out. A pair that a path through those may join is open in it. A "
    "pair with a common cause among them stays a non-edge."
)


def generate(params: Subgraphs, model: Model, real: xr.Dataset, device: str) -> Generated:
    """Pass the named sets on unchanged, and add the subgraphs. All are in the test split."""
    tasks = with_subgraphs(real, params)
    split = np.full(tasks.sizes["task"], "test", dtype=object)
    return Generated(
        tasks.assign_coords(split=("task", split)),
        sampling=None,
        method=_method(params),
        assumptions=_assumptions(params),
    )


def claims(params: ObservedParams, model: Model, store: xr.Dataset, same_numpy: bool) -> Claims:
    """Return what the store must say. Its subgraphs are drawn again from its named sets."""
    source = params.source
    names = source.set_names if isinstance(source, PublishedSource) else [source.system]
    tables = checked(store)
    named = tables.isel(task=slice(len(names)))
    named = named.assign_coords(
        name=("task", np.array(names, dtype=object)), is_subgraph=("task", [False] * len(names))
    )
    faults = _layout_faults(store) or _named_set_faults(named, params)
    expected = with_subgraphs(named, params.sample)
    for array in ("recording", "step", "in_task", "graph", "known"):
        if not expected[array].variable.equals(tables[array].variable):
            faults.append(f'"{array}" in {STORE} is not that of the subgraphs that the seed gives.')
    count = expected.sizes["task"]
    by_task = {
        "task": list(range(count)),
        "split": ["test"] * count,
        "system": [source.system] * count,
        "name": expected["name"].values.tolist(),
        "is_subgraph": expected["is_subgraph"].values.tolist(),
    }
    unchecked = [Unchecked(STORE, name, NEEDS_SOURCE) for name in COPIED]
    unchecked += [Unchecked(STORE, name, SAID_BY_PEOPLE) for name in ("graph", "known")]
    return Claims(
        assumptions=_assumptions(params.sample),
        method=_method(params.sample),
        sampling=None,
        coordinates={name: ("task", list(labels)) for name, labels in by_task.items()},
        verdict=Verdict(faults + unknown_weights(set(model.weights)), unchecked),
    )


def _method(params: Subgraphs) -> str:
    if not params.sizes:
        return METHOD
    sizes = " and ".join(map(str, params.sizes))
    return (
        f"{METHOD} Connected subgraphs of {sizes} variables are further tasks. Each grew from a "
        "random variable, by one random neighbour at a time."
    )


def _assumptions(params: Subgraphs) -> list[str]:
    return [*ASSUMPTIONS, OF_SUBGRAPHS] if params.sizes else ASSUMPTIONS


def _layout_faults(store: xr.Dataset) -> list[str]:
    """Check the rules that hold in any store that `ingest` and `generate` write."""
    graph, known, in_task = (store[name].values for name in ("graph", "known", "in_task"))
    may_be_known = in_task[:, :, None] & in_task[:, None] & ~np.eye(in_task.shape[1], dtype=bool)
    recordings = store["recording"].values
    of_episodes = store["episode_recording"].values
    is_used = np.array([in_task[recordings == each].any(axis=0) for each in of_episodes])
    x = store["x"].values
    lengths = store["length"].values
    names = store["variable"].values.tolist()
    rules = {
        "cause and effect list the variables": all(
            store[axis].values.tolist() == names for axis in ("cause", "effect")
        ),
        "x holds no infinity": not np.isinf(x).any(),
        "every episode has rows": lengths.min() > 0,
        "x holds only what some task has": np.isnan(x[~is_used.repeat(lengths, axis=0)]).all(),
        "every edge is known": not (graph & ~known).any(),
        "only pairs of a task's own variables are known": not (known & ~may_be_known).any(),
    }
    return [f"In a measured system {rule}, and here not." for rule, met in rules.items() if not met]


def _named_set_faults(named: xr.Dataset, params: ObservedParams) -> list[str]:
    """Compare the named sets with the variables, edges and open pairs that the recipe states."""
    if not isinstance(params.source, PublishedSource):
        return []
    variables = named["variable"].values
    task_of = {name: named.isel(task=place) for place, name in enumerate(params.source.set_names)}
    faults = []
    for number, recording in enumerate(params.source.recordings):
        whole = task_of[recording.name]
        edges = variables[np.argwhere(whole["graph"].values)].tolist()
        if isinstance(recording, Columns | DailyMeans | Runs):
            edges = recording.edges
        graph, known = stated_truth(recording, edges, variables.tolist())
        sets = {recording.name: variables[whole["in_task"].values].tolist(), **recording.parts}
        for name, members in sets.items():
            in_task = np.isin(variables, members)
            pairs = np.outer(in_task, in_task)
            expected: dict[str, ArrayLike] = {
                "recording": number,
                "in_task": in_task,
                "graph": graph & pairs,
                "known": known & pairs,
            }
            faults += [
                f'"{array}" of {name} in {STORE} is not what the recipe gives.'
                for array, values in expected.items()
                if not np.array_equal(task_of[name][array].values, values)
            ]
    return faults
