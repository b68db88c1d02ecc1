"""A store is also released as Parquet files, one set for each split.

Each row holds enough to be scored with the library `datasets` alone.
"""

from collections.abc import Iterable, Iterator
from itertools import chain, zip_longest
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import xarray as xr

from causalmint.io.parquet import RowGroup, decoded, without_sizes
from causalmint.io.stores import SAMPLES_PER_SHARD
from causalmint.schema.params import SPLITS
from causalmint.tasks.graph.rows import groups_under_conditions, has_conditions
from causalmint.tasks.registry import task_type_of

ROW_GROUP_BYTES = 4 * 2**20
ROW_GROUPS_PER_FILE = 96

Row = dict[str, object]


def write_splits(data: xr.Dataset, folder: Path) -> None:
    """Write SPLIT-00000.parquet and on, for each split that is not empty."""
    for split in SPLITS:
        groups = _row_groups(data, split)
        for number, first in enumerate(range(0, len(groups), ROW_GROUPS_PER_FILE)):
            path = folder / f"{split}-{number:05}.parquet"
            schema = without_sizes(groups[first]().schema)
            with pq.ParquetWriter(path, schema, compression="zstd") as writer:
                for read_group in groups[first : first + ROW_GROUPS_PER_FILE]:
                    writer.write_table(read_group().cast(schema))


def split_faults(data: xr.Dataset, folder: Path) -> list[str]:
    """Name the first row of each split in which the Parquet files differ from the store."""
    faults = []
    for split in SPLITS:
        tables = (read_group() for read_group in _row_groups(data, split))
        stored = _rows(table.to_batches() for table in tables)
        files = map(pq.ParquetFile, sorted(folder.glob(f"{split}-*.parquet")))
        written = _rows(file.iter_batches(SAMPLES_PER_SHARD) for file in files)
        for number, (expected, found) in enumerate(zip_longest(stored, written)):
            problem = _row_problem(expected, found)
            if problem:
                faults.append(f"Row {number} of the split {split} {problem}.")
                break
    return faults


def split_files(folder: Path) -> list[Path]:
    """Return a dataset's Parquet files, without the `._NAME` that macOS leaves on some disks."""
    return sorted(folder.glob("[!.]*.parquet"))


def row_schema(data: xr.Dataset) -> pa.Schema:
    """Return the columns of the rows. An axis that is as long in every row has a fixed size.

    Under conditions, which can change any axis, none has.
    """
    read_first_row, *_ = task_type_of(data).row_groups(data, size=1)
    return read_first_row().schema


def _row_groups(data: xr.Dataset, split: str) -> list[RowGroup]:
    """Return the rows of a split in order, in groups that are read when they are called."""
    if has_conditions(data):
        return groups_under_conditions(data, ROW_GROUP_BYTES, split)
    task_type = task_type_of(data)
    part = task_type.select_split(data, split)
    return task_type.row_groups(part, ROW_GROUP_BYTES) if part["split"].size else []


def _row_problem(expected: Row | None, found: Row | None) -> str | None:
    if found is None:
        return "is only in the store"
    if expected is None:
        return "is only in the Parquet files"
    wrong = [column for column in expected | found if expected.get(column) != found.get(column)]
    return f"differs from the store in {', '.join(wrong)}" if wrong else None


def _rows(parts: Iterable[Iterable[pa.RecordBatch]]) -> Iterator[Row]:
    """Yield rows that compare equal whether or not their lists have fixed sizes, as in format 1."""
    for batch in chain.from_iterable(parts):
        columns = batch.cast(without_sizes(batch.schema)).columns
        for values in zip(*columns, strict=True):
            yield dict(zip(batch.column_names, map(decoded, values), strict=True))
