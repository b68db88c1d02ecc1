"""Parquet splits: a row for each sample, with enough to score it using `datasets` alone."""

from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import xarray as xr
from numpy.typing import NDArray

from causalmint.metadata.params import SPLITS

ROW_GROUP_BYTES = 16 * 2**20
ROW_GROUPS_PER_FILE = 24


def select_split(data: xr.Dataset, split: str) -> xr.Dataset:
    """`split` lies along `sample`, or along `task` where there are many graphs."""
    return data.isel({data["split"].dims[0]: np.flatnonzero(data["split"].values == split)})


def write_splits(data: xr.Dataset, folder: Path) -> None:
    """Write SPLIT-00000.parquet and on, for each split that is not empty."""
    row_bytes = data["x"].isel(task=0, sample=0).nbytes + data["graph"].isel(task=0).nbytes
    rows = max(ROW_GROUP_BYTES // row_bytes, 1)
    schema = _table(data.isel(task=0, sample=slice(1))).schema
    for split in SPLITS:
        part = select_split(data, split)
        groups = [
            {"task": task, "sample": slice(first, first + rows)}
            for task in range(part.sizes["task"])
            for first in range(0, part.sizes["sample"], rows)
        ]
        for number, first in enumerate(range(0, len(groups), ROW_GROUPS_PER_FILE)):
            path = folder / f"{split}-{number:05}.parquet"
            with pq.ParquetWriter(path, schema, compression="zstd") as writer:
                for group in groups[first : first + ROW_GROUPS_PER_FILE]:
                    writer.write_table(_table(part.isel(group)))


def _table(task: xr.Dataset) -> pa.Table:
    count = task.sizes["sample"]

    def in_each_row(name: str) -> NDArray[Any]:
        return np.broadcast_to(task[name].values, (count, *task[name].shape))

    return pa.table(
        {
            "task": _nested(in_each_row("task")),
            "sample": _nested(task["sample"].values),
            "x": _nested(task["x"].values),
            "graph": _nested(in_each_row("graph")),
            "variable": pa.array(in_each_row("variable").tolist()),
            "role": pa.array(in_each_row("role").tolist()),
        }
    )


def _nested(values: NDArray[Any]) -> pa.Array:
    """Fixed-size lists for every axis but the first."""
    array = pa.array(values.ravel())
    for size in reversed(values.shape[1:]):
        array = pa.FixedSizeListArray.from_arrays(array, size)
    return array
