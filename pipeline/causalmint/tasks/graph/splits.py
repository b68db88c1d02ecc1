"""A dataset's tasks are divided here into those that are scored and those to learn from."""

from contextlib import suppress
from pathlib import Path

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from causalmint.errors import CausalmintError
from causalmint.io.stores import open_store
from causalmint.schema.stores import StoreAttributes
from causalmint.tasks.graph import conditions

FEW_VARIABLES = 3
"""So few variables have so few graphs that every test graph also occurs in training."""
MOST_TUNING_TASKS = 16
MUST_BE_AS_STORED = ("graph", "direct_graph", "known", "role", "node", "measured", "x")
"""If a selection differs from its store in one of these, the store's other tasks are unlike it."""


def scored_tasks(data: xr.Dataset) -> NDArray[np.bool_]:
    """Return which tasks are scored: the test tasks if there are any, and otherwise all.

    Named systems of very few variables are all scored, since a split hides none of their graphs.
    """
    if "system" in data.coords and data.sizes["cause"] <= FEW_VARIABLES:
        return np.ones(data.sizes["task"], dtype=bool)
    return tasks_to_test(data)


def tasks_to_test(data: xr.Dataset) -> NDArray[np.bool_]:
    """Return which tasks are in the test split or, if none is, all of them."""
    is_test = _by_task(data, "split", default="test") == "test"
    return np.asarray(is_test if is_test.any() else ~is_test)


def other_tasks(data: xr.Dataset, is_scored: NDArray[np.bool_]) -> xr.Dataset:
    """Return the tasks that are neither scored nor in the test split. There may be none.

    If `data` has none because it is a selection, such as the test split, they are read from the
    store that it was loaded from. The controls and the tuning then do not depend on the selection.
    """
    whole = data if not is_scored.all() else _whole_dataset(data)
    scored = data["task"].values[is_scored]
    is_test = _by_task(whole, "split", default="test") == "test"
    return whole.isel(task=np.flatnonzero(~is_test & ~np.isin(whole["task"].values, scored)))


def unrelated_to(others: xr.Dataset, scored: xr.Dataset) -> xr.Dataset:
    """Leave out each task that has the graph or the system of a scored one, and so shows it."""
    secret = {graph.tobytes() for graph in _direct_graphs(scored)}
    is_related = np.array([graph.tobytes() in secret for graph in _direct_graphs(others)], bool)
    if "system" in scored and "system" in others:
        is_related |= np.isin(_by_task(others, "system", ""), _by_task(scored, "system", ""))
    return others.isel(task=np.flatnonzero(~is_related))


def tuning_tasks(others: xr.Dataset, spare_half: bool) -> NDArray[np.bool_]:
    """Return which of the unscored tasks are tuned on, starting with the validation split."""
    count = others.sizes["task"]
    most = min(MOST_TUNING_TASKS, count // 2 if spare_half else count)
    is_validation = _by_task(others, "split", default="train") == "validation"
    chosen = evenly_spaced(np.flatnonzero(is_validation), most)
    chosen += evenly_spaced(np.flatnonzero(~is_validation), most - len(chosen))
    return np.isin(np.arange(count), chosen)


def evenly_spaced(positions: NDArray[np.intp], most: int) -> list[int]:
    """Return no more than `most` of these positions, from the first to the last."""
    places = np.linspace(0, len(positions) - 1, min(most, len(positions))).round().astype(int)
    return list(positions[places].tolist())


def systems_of(data: xr.Dataset) -> NDArray[np.intp]:
    """Number the system of each task from 0. Without the coordinate `system`, each is its own."""
    names = _by_task(data, "system", default="") if "system" in data else data["task"].values
    _, numbers = np.unique(names, return_inverse=True)
    return numbers


def _by_task(data: xr.Dataset, name: str, default: str) -> NDArray[np.str_]:
    """Return a coordinate's value for each task, or `default` if it runs along another axis."""
    values = data[name].values.tolist() if set(data[name].dims) <= {"task"} else default
    return np.broadcast_to(np.array(values, dtype=str), data.sizes["task"])


def _direct_graphs(data: xr.Dataset) -> NDArray[np.bool_]:
    return np.asarray(data.get("direct_graph", data["graph"]).values)


def _whole_dataset(part: xr.Dataset) -> xr.Dataset:
    """Return all tasks of the dataset that `part` was selected from, or else `part` itself.

    xarray keeps the store's path through selections, and also through changes such as added noise.
    So the store is used only if it holds the tasks of `part` as they are.
    """
    with suppress(CausalmintError, KeyError, OSError, ValueError):
        origin = _origin_with_more_tasks(part)
        if origin is None or origin.attrs != part.attrs:
            return part
        arrays = [name for name in part.data_vars if name in origin]
        axes = [axis for axis in part.indexes if axis != "task"]
        whole = origin[arrays].sel({axis: part[axis].values for axis in axes})
        same_tasks = whole.sel(task=part["task"].values)
        names = [name for name in MUST_BE_AS_STORED if name in part]
        if all(part[name].variable.broadcast_equals(same_tasks[name].variable) for name in names):
            return whole
    return part


def _origin_with_more_tasks(part: xr.Dataset) -> xr.Dataset | None:
    """Return the store that `part` came from, observed as `part` was, if it has other tasks."""
    applied = conditions.applied_to(part)
    source = part.encoding.get("source")
    if applied:
        origin = _whole_dataset(part.encoding[conditions.UNOBSERVED])
    elif source and Path(source).is_dir():
        origin = open_store(Path(source), StoreAttributes)
    else:
        return None
    if np.isin(origin["task"].values, part["task"].values).all():
        return None
    return conditions.apply(origin, applied.conditions, applied.seed) if applied else origin
