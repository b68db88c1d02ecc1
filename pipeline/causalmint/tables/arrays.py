"""Files of named arrays are read here as tables: NumPy, MATLAB and HDF5.

`read_arrays` lists what a file holds, and loads only the arrays that make up the series. It never
loads a pickle.

The light install lacks h5py, so it is imported where it is needed.
"""

from __future__ import annotations

import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd
import scipy

from causalmint.errors import CausalmintError
from causalmint.schema.sources import SeriesSource
from causalmint.tables import limits
from causalmint.tables.cells import Note, reading_as
from causalmint.tables.files import format_of
from causalmint.tables.questions import AmbiguousInput, Options, Question

if TYPE_CHECKING:
    import h5py

EPISODE = "episode"
"""The first of three axes becomes a column with this name."""
FORMAT_NAMES = {".npy": "an array of numbers", ".npz": "NumPy arrays", ".mat": "a MATLAB file"}
MATLAB_NUMBERS = ("double", "single", "logical", "int", "uint")
"""The names of MATLAB's classes of numbers start with these."""
ADVICE = (
    "Save numbers as (time, variable) or (episode, time, variable). Save a table with MATLAB's "
    "writetable or pandas' to_parquet."
)
PANDAS_TIME = re.compile(r"(?P<type>datetime64|timedelta64)(?:\[(?P<unit>\w+))?")
"""This matches how pandas names a type of time in HDF5, such as "datetime64[us, UTC]"."""


class LazyArray(NamedTuple):
    """This is an array that could be a series, and is not yet loaded."""

    shape: tuple[int, ...]
    """Its sizes along (time), (time, variable) or (episode, time, variable), unless transposed."""
    load: Callable[[], Any]
    is_table: bool = False
    """Whether it has named columns, so that its orientation is certain."""

    @property
    def ndim(self) -> int:
        """This is the number of axes."""
        return len(self.shape)

    @property
    def is_wide(self) -> bool:
        """This says whether it has more variables than steps, and so may be transposed."""
        if self.ndim == 1 or self.is_table:
            return False
        *_, steps, variables = self.shape
        return variables > steps


Arrays = dict[str, LazyArray]
Contents = Iterator[tuple[str, LazyArray | str]]
"""This yields the name of each thing in a file, with its array or a few words on what it is."""


def read_arrays(path: Path, source: SeriesSource, note: Note) -> pd.DataFrame:
    """Read a file's only series, or the arrays that `source.array` names, side by side."""
    with reading_as(path, FORMAT_NAMES.get(format_of(path), "HDF5")), ExitStack() as stack:
        contents = dict(_list_contents(path, stack))
        arrays = {name: item for name, item in contents.items() if isinstance(item, LazyArray)}
        if not arrays:
            found = "; ".join(f'"{name}" is {what}' for name, what in contents.items())
            raise CausalmintError(
                f"{path.name} holds no series: {found or 'it is empty'}.\n{ADVICE}"
            )
        chosen = _choose_arrays(arrays, source.array, path)
        for name, item in contents.items():
            if name not in chosen:
                what = item if isinstance(item, str) else f"an array of the shape {item.shape}"
                note(f'{path.name}: left out "{name}", which is {what}.')
        wide = next((array for array in chosen.values() if array.is_wide), None)
        if wide and not (source.transpose or source.order or source.key_columns):
            _question_orientation(wide, source, path, note)
        return _load_side_by_side(chosen, source.transpose, path)


def _choose_arrays(arrays: Arrays, wanted: str | None, path: Path) -> Arrays:
    """Return the arrays that are `wanted`, or the only ones that make a table, or else ask."""
    if wanted:
        names = [wanted] if wanted in arrays else wanted.split(",")
        if set(names) <= set(arrays):
            return {name: arrays[name] for name in names}
    choices = _possible_series(arrays)
    if len(choices) == 1 and not wanted:
        return choices.pop()

    def count_values(choice: Arrays) -> int:
        return sum(math.prod(array.shape) for array in choice.values())

    answers: dict[str, Options] = {}
    for choice in sorted(choices, key=count_values, reverse=True):
        options: dict[str, Any] = {"array": ",".join(choice)}
        if any(array.ndim == 2 and array.is_wide for array in choice.values()):
            options["transpose"] = True
        shown = " beside ".join(f'"{name}" {array.shape}' for name, array in choice.items())
        answers[f"the series is {shown}"] = options
    finding = f'has no series "{wanted}"' if wanted else "holds several arrays"
    raise AmbiguousInput(Question(f"{path.name} {finding}.", answers))


def _possible_series(arrays: Arrays) -> list[Arrays]:
    """Return each vector with the equally long arrays of its group, and each other array alone."""
    alike: dict[tuple[str, int], Arrays] = defaultdict(dict)
    alone = []
    for name, array in arrays.items():
        group, _, _ = name.rpartition("/")
        if array.ndim < 3 and not array.is_table:
            alike[group, max(array.shape)][name] = array
        if array.ndim > 1:
            alone.append({name: array})
    with_vectors = []
    for choice in alike.values():
        if any(array.ndim == 1 for array in choice.values()):
            with_vectors.append(choice)
    return with_vectors + alone


def _question_orientation(array: LazyArray, source: SeriesSource, path: Path, note: Note) -> None:
    """Ask about a lone series with more variables than steps. Of episodes, only warn."""
    *episodes, steps, variables = array.shape
    finding = f"{path.name} has {variables:,} variables, and only {steps:,} steps."
    entry, *other_entries = source.files
    is_in_folder = format_of(Path(entry.path or path.name)) != format_of(path)
    if episodes or is_in_folder or other_entries:  # Episodes are often that short.
        note(f"Warning: {finding} If its last axis is time, use --transpose.")
        return
    answers: dict[str, Options] = {
        "its columns are steps": {"transpose": True},
        "its rows are steps": {"order": "oldest-first"},
    }
    raise AmbiguousInput(Question(finding, answers))


def _load_side_by_side(arrays: Arrays, transpose: bool, path: Path) -> pd.DataFrame:
    """Load arrays as the columns of one table, with any episodes one below the other."""
    parts: list[pd.DataFrame] = []
    for name, array in arrays.items():
        is_swapped = transpose and array.ndim > 1 and not array.is_table
        variable_axis = -2 if is_swapped else -1
        width = array.shape[variable_axis] if array.ndim > 1 else 1
        rows = math.prod(array.shape) // width
        if any(len(part) != rows or array.ndim == 3 for part in parts):
            raise CausalmintError(f'{path.name}: "{name}" does not fit beside the other arrays.')
        earlier_width = sum(len(part.columns) for part in parts)
        limits.require_table(path.name, rows, earlier_width + width)

        values = array.load()
        if isinstance(values, np.ndarray):
            values = values.astype(values.dtype.newbyteorder("="))
        if array.is_table:
            parts.append(pd.DataFrame(values).rename(columns=str))
            continue
        if values.dtype.kind == "c":  # MATLAB's list of variables does not tell.
            raise CausalmintError(f'{path.name}: "{name}" holds complex numbers.\n{ADVICE}')
        if is_swapped:
            values = values.swapaxes(-1, -2)

        _, _, own_name = name.rpartition("/")
        if array.ndim == 1 and format_of(path) != ".npy":
            columns = [own_name]
        else:
            stem = own_name if len(arrays) > 1 else "column"
            columns = [f"{stem}_{number}" for number in range(1, width + 1)]
        part = pd.DataFrame(values.reshape(rows, width), columns=columns)
        if array.ndim == 3:
            episodes, steps, _ = values.shape
            part.insert(0, EPISODE, np.arange(episodes).repeat(steps))
        parts.append(part)
    return pd.concat(parts, axis=1)


# What a NumPy, MATLAB or HDF5 file holds


def _list_contents(path: Path, stack: ExitStack) -> Contents:
    """List what a file holds. The `stack` keeps it open, so that its arrays can be loaded."""
    suffix = format_of(path)
    if suffix == ".npy":
        mapped = np.load(path, mmap_mode="r", allow_pickle=False)
        yield path.stem, _classify(mapped.shape, mapped.dtype, partial(np.asarray, mapped))
    elif suffix == ".npz":
        stream = stack.enter_context(path.open("rb"))
        yield from _list_npz(np.lib.npyio.NpzFile(stream, allow_pickle=False))
    else:
        import h5py

        if suffix == ".mat" and not h5py.is_hdf5(path):
            yield from _list_matlab(path)
        else:
            file = stack.enter_context(h5py.File(path, "r"))
            _refuse_external_data(file, path)
            yield from _list_hdf5(file)


def _classify(
    shape: tuple[int, ...], dtype: np.dtype[Any], load: Callable[[], Any]
) -> LazyArray | str:
    """Return an array that could be a series, or else say what it is."""
    if dtype.names and len(shape) == 1:
        return LazyArray((*shape, len(dtype.names)), load, is_table=True)
    if dtype.kind not in "biufMm":
        return "text" if dtype.kind in "SU" else f"an array of the type {dtype}"
    if math.prod(shape) == 1:
        return "a scalar"
    if 0 in shape or len(shape) > 3:
        return f"an array of the shape {shape}"
    if len(shape) == 2 and 1 in shape:  # MATLAB has no other kind of vector.
        return LazyArray((max(shape),), load)
    return LazyArray(shape, load)


def _list_npz(archive: Any) -> Contents:
    """List an .npz file from the headers of its arrays, so that none is unpacked."""
    for name, member in zip(archive.files, archive.zip.namelist(), strict=True):
        with archive.zip.open(member) as file:
            version = np.lib.format.read_magic(file)
            if version == (1, 0):
                shape, _, dtype = np.lib.format.read_array_header_1_0(file)
            else:
                shape, _, dtype = np.lib.format.read_array_header_2_0(file)
        yield name, _classify(shape, dtype, partial(archive.get, name))


def _list_matlab(path: Path) -> Contents:
    """List a file of up to version 7. Structs have to be read before their sizes are known."""

    def load(name: str) -> Any:
        return scipy.io.loadmat(path, variable_names=[name])[name]

    try:
        variables = scipy.io.whosmat(path)
    except TypeError:  # SciPy finds no shape for an object, such as a table.
        yield from _list_matlab_values(scipy.io.loadmat(path))
        return
    for name, shape, matlab_class in variables:
        if matlab_class.startswith(MATLAB_NUMBERS) and not name.startswith("__"):
            yield name, _classify(shape, np.dtype(float), partial(load, name))
        else:
            yield from _list_matlab_values({name: load(name)})


def _list_matlab_values(variables: dict[str, Any], prefix: str = "") -> Contents:
    """List variables that are already loaded. A struct's fields are named as "struct/field"."""
    for name, value in variables.items():
        if name.startswith("__"):  # These are the file's header, and the bytes of its objects.
            continue
        is_plain = type(value) is np.ndarray
        if is_plain and value.dtype.names and value.size == 1:
            fields = dict(zip(value.dtype.names, value.item(), strict=True))
            yield from _list_matlab_values(fields, f"{prefix}{name}/")
        elif is_plain and not value.dtype.hasobject:
            yield prefix + name, _classify(value.shape, value.dtype, value.view)
        else:
            yield prefix + name, "a MATLAB table, cell array, sparse matrix or other object"


def _refuse_external_data(file: h5py.File, path: Path) -> None:
    """Refuse an HDF5 file that takes values from another, which its hash would not cover."""
    import h5py

    links: dict[str, Any] = {}
    file.visititems_links(links.__setitem__)
    for name, link in links.items():
        item = file[name] if isinstance(link, h5py.HardLink) else None
        is_elsewhere = isinstance(item, h5py.Dataset) and (item.external or item.is_virtual)
        if is_elsewhere or isinstance(link, h5py.ExternalLink):
            raise CausalmintError(
                f'{path.name}: "{name}" links to data elsewhere, and only this file is pinned.\n'
                "Save the values themselves in one HDF5 file."
            )


def _list_hdf5(group: h5py.Group) -> Contents:
    """List a group at any depth, with what pandas or MATLAB 7.3 wrote into it."""
    import h5py

    for key in group:
        # A soft link repeats an array, and MATLAB keeps its objects' parts under names with #.
        if key.startswith("#") or isinstance(group.get(key, getlink=True), h5py.SoftLink):
            continue
        item = group[key]
        name = item.name.lstrip("/")
        is_sparse = "MATLAB_sparse" in item.attrs
        matlab_class = "sparse" if is_sparse else _attribute(item, "MATLAB_class")
        if "pandas_type" in item.attrs:
            yield name, _pandas_table(item)
        elif matlab_class and not matlab_class.startswith(("struct", *MATLAB_NUMBERS)):
            yield name, f"a MATLAB {matlab_class}"
        elif isinstance(item, h5py.Group):
            yield from _list_hdf5(item)
        elif not isinstance(item, h5py.Dataset) or not item.size or "MATLAB_empty" in item.attrs:
            yield name, "empty"
        elif item.is_scale:
            yield name, "a dimension scale"
        elif matlab_class:  # MATLAB stores the axes in reverse.
            yield name, _classify(item.shape[::-1], item.dtype, partial(np.transpose, item))
        else:
            yield name, _classify(item.shape, item.dtype, partial(np.asarray, item))


def _pandas_table(group: h5py.Group) -> LazyArray | str:
    """Return what `DataFrame.to_hdf` wrote: an index, and a block of columns for each dtype."""
    is_frame = _attribute(group, "pandas_type") == "frame" and {"axis0", "axis1"} <= set(group)
    if not is_frame or any(map(_needs_pandas_to_decode, group.values())):
        return "a pandas object that needs a pickle, or is no plain table in the fixed format"
    column_axis = group["axis0"]
    row_axis = group["axis1"]

    def load() -> pd.DataFrame:
        columns: dict[Any, Any] = {}
        for block in range(group.attrs["nblocks"]):
            names = _pandas_values(group[f"block{block}_items"])
            values = _pandas_values(group[f"block{block}_values"]).reshape(-1, len(names))
            columns |= dict(zip(names, values.T, strict=True))
        table = pd.DataFrame(columns)[_pandas_values(column_axis)]
        index = pd.Index(_pandas_values(row_axis))
        if "tz" in row_axis.attrs:
            index = index.tz_localize("UTC")
        name = _attribute(row_axis, "name")
        is_named = name != "N."  # This is None, pickled.
        if is_named or index.dtype.kind not in "iu":
            table.insert(0, name if is_named else "index", index)
        return table

    return LazyArray((len(row_axis), len(column_axis)), load, is_table=True)


def _needs_pandas_to_decode(dataset: h5py.Dataset) -> bool:
    is_period = _attribute(dataset, "index_class") == "period"
    return bool(dataset.dtype.hasobject or is_period or _attribute(dataset, "kind") == "date")


def _pandas_values(dataset: h5py.Dataset) -> Any:
    """Return text as strings, and the integers that stand for times as times."""
    values = dataset[()]
    time = PANDAS_TIME.match(_attribute(dataset, "kind") or _attribute(dataset, "value_type"))
    if time:
        return values.view(f"{time['type']}[{time['unit'] or 'ns'}]")
    return np.strings.decode(values, "utf-8") if values.dtype.kind == "S" else values


def _attribute(item: h5py.HLObject, name: str) -> str:
    """Return an HDF5 attribute as text, which is empty if the attribute is absent."""
    value = item.attrs.get(name, "")
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)
