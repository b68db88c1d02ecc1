"""Excel, Parquet, NetCDF and .npy files as tables, indexed by row from 1."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, time, timedelta
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import xarray as xr

from causalmint.errors import CausalmintError
from causalmint.metadata.sources import SeriesSource
from causalmint.sources import limits
from causalmint.sources.cells import Note, as_text, setting
from causalmint.sources.header import column_names, find_header
from causalmint.sources.text import LINES_SAMPLED, note_titles

EPISODE = "episode"  # the column that the first of three axes becomes


def read_excel(path: Path, source: SeriesSource, note: Note) -> pd.DataFrame:
    """As text, since a cell can hold anything whatever its column does."""
    with _reading(path, "a spreadsheet"):
        options = {"header": None, "dtype": object, "na_filter": False, "engine": "calamine"}
        sheets = pd.read_excel(path, sheet_name=None, **options)
    used = {name: sheet for name, sheet in sheets.items() if sheet.size}
    name = source.sheet or (next(iter(used)) if len(used) == 1 else None)
    if name not in used:
        listed = ", ".join(f'"{name}"' for name in used) or "none"
        raise CausalmintError(
            f"{path.name}: the sheets with data are {listed}.\nChoose one with {setting('sheet')}."
        )
    limits.require_table(path.name, *used[name].shape)
    cells = used[name].map(_cell_text).astype("str").set_axis(used[name].index + 1)
    cells = cells.drop(index=source.skip, errors="ignore")
    rows = {n: list(row) for n, *row in cells.head(LINES_SAMPLED).itertuples() if any(row)}
    if not rows:
        raise CausalmintError(f"{path.name} is empty.")
    header = find_header(rows, path.name, source)
    note_titles(rows, header, path.name, note)
    names = column_names(rows.get(header, []), cells.shape[1], path.name)
    return cells.loc[header + 1 :].set_axis(names, axis=1)


def read_parquet(path: Path, source: SeriesSource, note: Note) -> pd.DataFrame:
    with _reading(path, "Parquet"):
        file = pq.ParquetFile(path)
        names, wanted = file.schema_arrow.names, [*source.key_columns, *(source.columns or [])]
        columns = wanted if source.columns and set(wanted) <= set(names) else None
        limits.require_table(path.name, file.metadata.num_rows, len(columns or names))
        table = pd.read_parquet(path, columns=columns)
    has_labels = any(table.index.names) or table.index.dtype.kind not in "iu"
    return _typed(table.reset_index(drop=not has_labels), path.name)


def read_netcdf(path: Path, source: SeriesSource, note: Note) -> pd.DataFrame:
    """Each place along any axis but time and episode is a column of its own."""
    with _reading(path, "NetCDF"), xr.open_dataset(path, decode_coords="all") as data:
        along = _time_axis(data, source, path.name)
        rows = [axis for axis in (source.episode, along) if axis in data.dims]
        arrays = {str(n): a for n, a in data.data_vars.items() if along in a.dims}
        for name in sorted(map(str, data.data_vars.keys() - arrays.keys())):
            note(f'{path.name}: left out "{name}", which does not vary along {along}.')
        for name in (source.columns and arrays.keys() - set(source.columns)) or ():
            if not any(column.startswith(f"{name}_") for column in source.columns or []):
                del arrays[name]
        length = math.prod(data.sizes[axis] for axis in rows)
        limits.require_table(path.name, length, sum(a.size for a in arrays.values()) // length)
        index = pd.MultiIndex.from_product([data[axis].values for axis in rows], names=rows)
        parts = [
            index.to_frame(index=False)[
                [axis for axis in rows if axis in data.coords or axis != along]
            ]
        ]
        for name, array in arrays.items():
            array = array.expand_dims({a: data.sizes[a] for a in rows if a not in array.dims})
            array = array.transpose(*rows, ...)
            places = [as_text(pd.Series(array[axis].values)) for axis in array.dims[len(rows) :]]
            labels = pd.MultiIndex.from_product([[name], *places])
            parts.append(
                pd.DataFrame(array.values.reshape(length, -1), columns=labels.map("_".join))
            )
    return _typed(pd.concat(parts, axis=1), path.name)


def read_npy(path: Path, source: SeriesSource, note: Note) -> pd.DataFrame:
    """(time, variable), (episode, time, variable), or records. Never a pickle."""
    with _reading(path, "an array of numbers"):
        array = np.load(path, mmap_mode="r", allow_pickle=False)
        if array.dtype.names:
            return _typed(pd.DataFrame(array), path.name)
    if array.ndim not in (1, 2, 3) or array.dtype.kind not in "biuf" or not array.size:
        raise CausalmintError(
            f"{path.name} holds {array.dtype} in the shape {array.shape}.\n"
            "Save numbers as (time, variable) or (episode, time, variable)."
        )
    width = array.shape[-1] if array.ndim > 1 else 1
    limits.require_table(path.name, array.size // width, width)
    table = pd.DataFrame(np.array(array, dtype=np.float64).reshape(-1, width))
    table.columns = column_names([], width, path.name)
    if array.ndim == 3:
        table.insert(0, EPISODE, np.arange(len(array)).repeat(array.shape[1]))
    return _typed(table, path.name)


@contextmanager
def _reading(path: Path, kind: str) -> Iterator[None]:
    try:
        yield
    except CausalmintError:
        raise
    except Exception as error:  # these libraries have no base class in common
        reason = (str(error).splitlines() or [type(error).__name__])[0]
        raise CausalmintError(f"{path.name} cannot be read as {kind}: {reason}") from None


def _time_axis(data: xr.Dataset, source: SeriesSource, file: str) -> str:
    axes = [str(axis) for axis in data.dims]
    named = [data[name].dims for name in source.time_columns if name in data.variables]
    for found in (
        [str(dims[0]) for dims in named[:1] if dims],
        [axis for axis in axes if data[axis].dtype.kind == "M"],
        [axis for axis in axes if axis.lower() == "time"],
        axes,
    ):
        if len(found) == 1:
            return found[0]
    raise CausalmintError(
        f"{file} has the axes {', '.join(axes)}. Say which is time with {setting('time')}."
    )


def _cell_text(cell: object) -> str:
    if isinstance(cell, datetime):  # a spreadsheet keeps times as fractions of a day
        rounded = pd.Timestamp(cell).round("10ms")
        return str(rounded.date() if rounded.time() == time() else rounded)
    if isinstance(cell, timedelta):
        hours, seconds = divmod(round(cell.total_seconds()), 3600)
        return f"{hours}:{seconds // 60:02}:{seconds % 60:02}"
    return str(cell).strip()


def _typed(table: pd.DataFrame, file: str) -> pd.DataFrame:
    """Numbers and times keep their types, and everything else becomes text."""
    names = column_names([str(name) for name in table.columns], table.shape[1], file)
    columns = (table.iloc[:, i] for i in range(table.shape[1]))
    kept = [c if c.dtype.kind in "biufMm" else c.astype("str").fillna("") for c in columns]
    return pd.DataFrame(dict(zip(names, kept, strict=True))).set_axis(range(1, len(table) + 1))
