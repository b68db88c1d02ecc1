"""A dataset that asks for a graph is published as Parquet, with a row for each sample."""

from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import xarray as xr
from numpy.typing import NDArray

from causalmint.io.parquet import RowGroup, nested_lists
from causalmint.schema.stores import COUNTERFACTUAL_ARRAYS


def row_groups(data: xr.Dataset, size: int) -> list[RowGroup]:
    """Return the rows in order, in groups of about `size` bytes."""
    row_bytes = _sample_rows(data, position=0, samples=slice(1)).nbytes
    rows = max(size // row_bytes, 1)
    return [
        partial(_sample_rows, data, task, slice(first, first + rows))
        for task in range(data.sizes["task"])
        for first in range(0, data.sizes["sample"], rows)
    ]


def _sample_rows(data: xr.Dataset, position: int, samples: slice) -> pa.Table:
    """Return the rows of some samples of the task at `position`. Each repeats the task's truth."""
    task = data.isel(task=position, sample=samples)

    def repeated(name: str) -> NDArray[Any]:
        return np.broadcast_to(task[name].values, (task.sizes["sample"], *task[name].shape))

    columns = {
        "task": nested_lists(repeated("task")),
        "sample": nested_lists(task["sample"].values),
        "x": nested_lists(task["x"].values),
        "graph": nested_lists(repeated("graph")),
        "variable": pa.array(repeated("variable").tolist()),
        "role": pa.array(repeated("role").tolist()),
    }
    by_task = {str(name) for name in data.coords if data[name].dims == ("task",)}
    settings = sorted(by_task - {"task", "split"})
    for name in ("direct_graph", "node", *settings):
        if name in task:
            columns[name] = nested_lists(repeated(name))
    for name in ("measured", *COUNTERFACTUAL_ARRAYS):
        if name in task:
            columns[name] = nested_lists(task[name].values)
    return pa.table(columns)
