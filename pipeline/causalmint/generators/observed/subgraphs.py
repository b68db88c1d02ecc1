"""Connected subgraphs of a measured system are drawn here, as further tasks.

An audit draws them again, so the draws are part of the format. They rest on SHA-256 alone, and on
no library's random numbers.
"""

from itertools import product

import numpy as np
import xarray as xr

from causalmint.evaluation.statistics import Flags
from causalmint.generators.observed.system_params import Subgraphs
from causalmint.tasks.graph.conditions.draws import digest
from causalmint.tasks.graph.ragged import truth_among

ATTEMPTS = 25
"""So many draws are made for each subgraph that is asked for, since some repeat an earlier one."""


def with_subgraphs(named: xr.Dataset, params: Subgraphs) -> xr.Dataset:
    """Return a store of named sets with subgraphs of each recording's first set after them.

    No two tasks of a recording have the same variables, and each has a known non-edge.
    """
    by_task = named.drop_dims(["observation", "episode"]).compute()
    tasks = [by_task]
    recordings = by_task["recording"].values
    for recording, size in product(np.unique(recordings), params.sizes):
        tasks += _subgraphs(by_task.isel(task=recordings == recording), size, params)
    joined = xr.concat(tasks, "task").assign_coords(task=lambda each: range(each.sizes["task"]))
    return named.drop_dims("task").assign(joined.data_vars)


def _subgraphs(sets: xr.Dataset, size: int, params: Subgraphs) -> list[xr.Dataset]:
    """Return tasks of `size` variables from the first of one recording's named sets."""
    whole = sets.isel(task=0)
    name = whole["name"].item()
    graph, known, in_whole = (whole[part].values for part in ("graph", "known", "in_task"))
    taken = {in_task.tobytes() for in_task in sets["in_task"].values}
    tasks: list[xr.Dataset] = []
    for attempt in range(ATTEMPTS * params.count):
        in_task = _grow(graph | graph.T, size, labels=(params.seed, name, size, attempt))
        if in_task is None or in_task.tobytes() in taken:
            continue
        taken.add(in_task.tobytes())
        own_graph, own_known = truth_among(graph, known, in_whole, in_task)
        if own_graph[own_known].all():
            continue
        task = sets.isel(task=[0]).copy(deep=True)
        task["in_task"].values[0] = in_task
        task["graph"].values[0] = own_graph
        task["known"].values[0] = own_known
        own_name = np.array([f"{name}/{size}.{len(tasks) + 1}"], dtype=object)
        tasks.append(task.assign_coords(name=("task", own_name), is_subgraph=("task", [True])))
        if len(tasks) == params.count:
            break
    return tasks


def _grow(adjacent: Flags, size: int, labels: tuple[object, ...]) -> Flags | None:
    """Start at a random variable, and add random neighbours. Return None if they run out."""
    chosen = np.zeros(len(adjacent), dtype=bool)
    candidates = np.flatnonzero(adjacent.any(axis=0))
    for step in range(size):
        if not len(candidates):
            return None
        chosen[candidates[digest(*labels, step) % len(candidates)]] = True
        candidates = np.flatnonzero(adjacent[chosen].any(axis=0) & ~chosen)
    return chosen
