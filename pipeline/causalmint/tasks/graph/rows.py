"""A dataset that asks for a graph is published as Parquet, with a row for each sample.

If its store lists conditions, it has such rows under each of them too. They are computed here from
the clean runs, both when they are written and when an audit compares them.
"""

from collections.abc import Callable
from functools import lru_cache, partial
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import xarray as xr
from numpy.typing import NDArray

from causalmint.io.parquet import RowGroup, nested_lists, without_sizes
from causalmint.schema.stores import COUNTERFACTUAL_ARRAYS
from causalmint.tasks.graph.conditions import as_published, condition_of, published

BY_SAMPLE = ("task", "sample")


class _Row(NamedTuple):
    """This says what a row holds, by the positions of its task, its condition and its sample."""

    task: int
    condition: int
    sample: int


def has_conditions(data: xr.Dataset) -> bool:
    """Say whether a dataset is published under conditions, as well as clean."""
    return len(published(data)) > 1


def row_groups(data: xr.Dataset, size: int) -> list[RowGroup]:
    """Return the rows in order, in groups of about `size` bytes."""
    if has_conditions(data):
        return groups_under_conditions(data, size)
    row_bytes = _sample_rows(data, position=0, samples=slice(1)).nbytes
    rows = max(size // row_bytes, 1)
    return [
        partial(_sample_rows, data, task, slice(first, first + rows))
        for task in range(data.sizes["task"])
        for first in range(0, data.sizes["sample"], rows)
    ]


def groups_under_conditions(
    data: xr.Dataset, size: int, split: str | None = None
) -> list[RowGroup]:
    """Return the rows of one split or of all, by task, then by condition and then by sample.

    `data` is the whole dataset. A condition depends on all samples of a task, so a split along the
    samples must be taken after it.
    """
    labels = data["split"].variable.set_dims({axis: data.sizes[axis] for axis in BY_SAMPLE})
    is_wanted = (labels.values == split) | (split is None)
    observations = published(data)
    rows = []
    for task in range(data.sizes["task"]):
        for condition, observation in enumerate(observations):
            samples, _ = observation.shape(data.sizes["sample"], data.sizes["time"])
            wanted = np.flatnonzero(is_wanted[task, :samples]).tolist()
            rows += [_Row(task, condition, sample) for sample in wanted]

    @lru_cache(maxsize=1)
    def clean(task: int) -> xr.Dataset:
        return data.isel(task=[task]).compute()

    @lru_cache(maxsize=1)
    def observed(task: int, condition: int) -> xr.Dataset:
        return as_published(clean(task), observations[condition])

    first_row = _condition_rows(data, samples=[0])
    count = max(size // first_row.nbytes, 1)
    return [
        partial(_joined, observed, rows[first : first + count], without_sizes(first_row.schema))
        for first in range(0, len(rows), count)
    ]


def _joined(
    observed: Callable[[int, int], xr.Dataset], rows: list[_Row], schema: pa.Schema
) -> pa.Table:
    """Return rows of several shapes. What only the clean runs have is null in the others."""
    tables = []
    for (task, condition), run in groupby(rows, lambda row: (row.task, row.condition)):
        table = _condition_rows(observed(task, condition), [row.sample for row in run])
        columns = dict(zip(table.column_names, table.columns, strict=True))
        filled = {name: columns.get(name, pa.nulls(len(table))) for name in schema.names}
        tables.append(pa.table(filled).cast(schema))
    return pa.concat_tables(tables)


def _condition_rows(data: xr.Dataset, samples: list[int]) -> pa.Table:
    """Return rows of the first task, with the condition that it is under and all of its truth."""
    task = data.isel(task=0, sample=samples)
    name, level = condition_of(data)
    columns = _columns(task) | {
        "condition": pa.array([name] * len(samples)),
        "level": pa.array([level] * len(samples)),
        "induced_graph": _repeated(task, "induced_graph" if "induced_graph" in task else "graph"),
        "lagged_graph": _repeated(task, "lagged_graph"),
        "confounded": _repeated(task, "confounded"),
    }
    return pa.table(columns)


def _sample_rows(data: xr.Dataset, position: int, samples: slice) -> pa.Table:
    """Return the rows of some samples of the task at `position`."""
    return pa.table(_columns(data.isel(task=position, sample=samples)))


def _columns(task: xr.Dataset) -> dict[str, pa.Array]:
    """Return the columns of one task's samples. Each row repeats the task's truth."""
    columns = {
        "task": _repeated(task, "task"),
        "sample": nested_lists(task["sample"].values),
        "x": nested_lists(task["x"].values),
        "graph": _repeated(task, "graph"),
        "variable": pa.array(_for_each_sample(task, "variable").tolist()),
        "role": pa.array(_for_each_sample(task, "role").tolist()),
    }
    of_the_task = {str(name) for name in task.coords if not task[name].dims}
    settings = sorted(of_the_task - {"task", "split"})
    for name in ("direct_graph", "known", "node", *settings, "active_regime", "regime_graph"):
        if name in task:
            columns[name] = _repeated(task, name)
    for name in ("measured", *COUNTERFACTUAL_ARRAYS):
        if name in task:
            columns[name] = nested_lists(task[name].values)
    return columns


def _repeated(task: xr.Dataset, name: str) -> pa.Array:
    return nested_lists(_for_each_sample(task, name))


def _for_each_sample(task: xr.Dataset, name: str) -> NDArray[Any]:
    return np.broadcast_to(task[name].values, (task.sizes["sample"], *task[name].shape))
