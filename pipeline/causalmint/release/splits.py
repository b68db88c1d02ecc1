"""Parquet splits: writing them, and checking them against their store.

A store as rows, with enough in each to score it using `datasets` alone.
"""

from collections.abc import Iterable, Iterator
from itertools import zip_longest
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import xarray as xr

from causalmint.io.parquet import RowGroup, decoded
from causalmint.io.stores import SAMPLES_PER_SHARD
from causalmint.release.loading import select_split
from causalmint.schema.params import SPLITS
from causalmint.tasks.registry import task_type_of


def row_groups(data: xr.Dataset, size: int) -> list[RowGroup]:
    """All rows in order, in groups of about `size` bytes that are read when they are called."""
    return task_type_of(data).row_groups(data, size) if data["split"].size else []


def row_schema(data: xr.Dataset) -> pa.Schema:
    """Return the columns of the rows. An axis that is as long in every row has a fixed size."""
    first_row = row_groups(data, size=1)[0]
    return first_row().schema


ROW_GROUP_BYTES = 4 * 2**20
ROW_GROUPS_PER_FILE = 96


def write_splits(data: xr.Dataset, folder: Path) -> None:
    """Write SPLIT-00000.parquet and on, for each split that is not empty."""
    for split in SPLITS:
        groups = row_groups(select_split(data, split), ROW_GROUP_BYTES)
        for number, first in enumerate(range(0, len(groups), ROW_GROUPS_PER_FILE)):
            path = folder / f"{split}-{number:05}.parquet"
            schema = _without_sizes(groups[first]().schema)
            with pq.ParquetWriter(path, schema, compression="zstd") as writer:
                for group in groups[first : first + ROW_GROUPS_PER_FILE]:
                    writer.write_table(group().cast(schema))


def split_faults(data: xr.Dataset, folder: Path) -> list[str]:
    """How the Parquet files in `folder` differ from the store."""
    faults = []
    for split in SPLITS:
        groups = row_groups(select_split(data, split), ROW_GROUP_BYTES)
        stored = _rows(batch for group in groups for batch in group().to_batches())
        written = _rows(
            batch
            for path in sorted(folder.glob(f"{split}-*.parquet"))
            for batch in pq.ParquetFile(path).iter_batches(SAMPLES_PER_SHARD)
        )
        for number, (expected, found) in enumerate(zip_longest(stored, written)):
            if expected is None or found is None:
                problem = f"is only in the {'store' if found is None else 'Parquet files'}"
            elif wrong := [c for c in expected | found if expected.get(c) != found.get(c)]:
                problem = f"differs from the store in {', '.join(wrong)}"
            else:
                continue
            faults.append(f"Row {number} of the split {split} {problem}.")
            break
    return faults


def _rows(batches: Iterable[pa.RecordBatch]) -> Iterator[dict[str, object]]:
    """Yield rows that compare equal whether or not their lists have fixed sizes, as in format 1."""
    for batch in batches:
        columns = batch.cast(_without_sizes(batch.schema)).columns
        for values in zip(*columns, strict=True):
            yield dict(zip(batch.column_names, map(decoded, values), strict=True))


def _without_sizes(schema: pa.Schema) -> pa.Schema:
    """Replace each fixed-size list by a variable-length one.

    The Hub's viewer describes a fixed-size list with a type that `datasets` 2 and 3 do not know,
    and they then fail to load any dataset of the repository.
    """

    def convert(column: pa.DataType) -> pa.DataType:
        if pa.types.is_fixed_size_list(column) or pa.types.is_list(column):
            return pa.list_(convert(column.value_type))
        return column

    return pa.schema([field.with_type(convert(field.type)) for field in schema], schema.metadata)
