"""NumPy, MATLAB and HDF5 files as named arrays, and those as a table. No pickle is loaded."""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import h5py
import numpy as np
import pandas as pd
import scipy.io

from causalmint.errors import CausalmintError
from causalmint.metadata.sources import SeriesSource
from causalmint.sources import limits
from causalmint.sources.cells import Note, reading
from causalmint.sources.doubts import Doubts, Options, Question
from causalmint.sources.files import kind_of

EPISODE = "episode"
"""The column that the first of three axes becomes."""
MATLAB_NUMBERS = ("double", "single", "logical", "int", "uint")
ADVICE = (
    "Save numbers as (time, variable) or (episode, time, variable). Save a table with MATLAB's "
    "writetable or pandas' to_parquet."
)


class Array(NamedTuple):
    """An array that could be a series, and is not yet loaded. A table has rows and columns."""

    shape: tuple[int, ...]
    load: Callable[[], Any]
    is_table: bool = False


Contents = Iterator[tuple[str, Array | str]]
"""The name of each thing in a file, with its array or else a few words on what it is."""


def read_arrays(path: Path, source: SeriesSource, note: Note) -> pd.DataFrame:
    """Read a file's only series, or the arrays that `source.array` names, side by side."""
    kinds = {".npy": "an array of numbers", ".npz": "NumPy arrays", ".mat": "a MATLAB file"}
    with reading(path, kinds.get(kind_of(path), "HDF5")), ExitStack() as stack:
        contents = dict(_contents(path, stack))
        arrays = {name: each for name, each in contents.items() if isinstance(each, Array)}
        if not arrays:
            found = "; ".join(f'"{name}" is {what}' for name, what in contents.items())
            raise CausalmintError(
                f"{path.name} holds no series: {found or 'it is empty'}.\n{ADVICE}"
            )
        chosen = _choose(arrays, source.array, path)
        for name, each in contents.items():
            if name not in chosen:
                what = each if isinstance(each, str) else f"an array of the shape {each.shape}"
                note(f'{path.name}: left out "{name}", which is {what}.')
        wide = next(filter(_is_wide, chosen.values()), None)
        if wide and not (source.transpose or source.order or source.key_columns):
            _check_orientation(wide, source, path, note)
        return _table(chosen, source.transpose, path)


def _choose(arrays: dict[str, Array], wanted: str | None, path: Path) -> dict[str, Array]:
    """Return the arrays that are wanted, or the only ones that make a table."""
    names = [wanted] if wanted in arrays else (wanted or "").split(",")
    if wanted and set(names) <= set(arrays):
        return {name: arrays[name] for name in names}
    alike: dict[tuple[str, int], dict[str, Array]] = defaultdict(dict)
    for name, array in arrays.items():
        if len(array.shape) < 3 and not array.is_table:
            alike[name.rpartition("/")[0], max(array.shape)][name] = array
    choices = [each for each in alike.values() if any(len(a.shape) == 1 for a in each.values())]
    choices += [{name: array} for name, array in arrays.items() if len(array.shape) > 1]
    if len(choices) == 1 and not wanted:
        return choices[0]
    choices.sort(key=lambda each: -sum(math.prod(array.shape) for array in each.values()))
    answers: dict[str, Options] = {}
    for each in choices:
        listed = " beside ".join(f'"{name}" {array.shape}' for name, array in each.items())
        is_transposed = any(len(array.shape) == 2 and _is_wide(array) for array in each.values())
        options = {"transpose": True} if is_transposed else {}
        answers[f"the series is {listed}"] = {"array": ",".join(each), **options}
    finding = f'has no series "{wanted}"' if wanted else "holds several arrays"
    raise Doubts(Question(f"{path.name} {finding}.", answers))


def _is_wide(array: Array) -> bool:
    """Return whether an array has more variables than steps."""
    return len(array.shape) > 1 and not array.is_table and array.shape[-1] > array.shape[-2]


def _check_orientation(array: Array, source: SeriesSource, path: Path, note: Note) -> None:
    """Doubt a lone series with more variables than steps. Episodes are often that short."""
    *episodes, steps, variables = array.shape
    finding = f"{path.name} has {variables:,} variables, and only {steps:,} steps."
    is_in_folder = kind_of(Path(source.files[0].path or path.name)) != kind_of(path)
    if episodes or is_in_folder or len(source.files) > 1:
        note(f"Warning: {finding} If its last axis is time, use --transpose.")
        return
    answers: dict[str, Options] = {
        "its columns are steps": {"transpose": True},
        "its rows are steps": {"order": "oldest-first"},
    }
    raise Doubts(Question(finding, answers))


def _table(arrays: dict[str, Array], transpose: bool, path: Path) -> pd.DataFrame:
    """Load arrays as the columns of one table."""
    parts: list[pd.DataFrame] = []
    for name, (shape, load, is_table) in arrays.items():
        is_swapped = transpose and len(shape) > 1 and not is_table
        width = shape[-2 if is_swapped else -1] if len(shape) > 1 else 1
        rows = math.prod(shape) // width
        if parts and (rows != len(parts[0]) or len(shape) == 3):
            raise CausalmintError(f'{path.name}: "{name}" does not fit beside the other arrays.')
        limits.require_table(path.name, rows, width + sum(part.shape[1] for part in parts))
        values = load()
        if isinstance(values, np.ndarray):
            values = values.astype(values.dtype.newbyteorder("="))
        if is_table:
            parts.append(pd.DataFrame(values).rename(columns=str))
            continue
        if values.dtype.kind == "c":  # MATLAB's list of variables does not tell
            raise CausalmintError(f'{path.name}: "{name}" holds complex numbers.\n{ADVICE}')
        values = values.swapaxes(-1, -2) if is_swapped else values
        own_name = name.rpartition("/")[-1]
        stem = own_name if len(arrays) > 1 else "column"
        names = [f"{stem}_{number}" for number in range(1, width + 1)]
        if len(shape) == 1 and kind_of(path) != ".npy":
            names = [own_name]
        parts.append(pd.DataFrame(values.reshape(rows, width), columns=names))
        if len(shape) == 3:
            parts[-1].insert(0, EPISODE, np.arange(shape[0]).repeat(rows // shape[0]))
    return pd.concat(parts, axis=1)


def _array(shape: tuple[int, ...], dtype: np.dtype[Any], load: Callable[[], Any]) -> Array | str:
    """Return an array that could be a series, or else say what it is."""
    if dtype.names and len(shape) == 1:
        return Array((*shape, len(dtype.names)), load, is_table=True)
    if dtype.kind not in "biufMm":
        return "text" if dtype.kind in "SU" else f"an array of the type {dtype}"
    if math.prod(shape) == 1:
        return "a scalar"
    if 0 in shape or len(shape) > 3:
        return f"an array of the shape {shape}"
    if len(shape) == 2 and 1 in shape:  # MATLAB has no other kind of vector
        return Array((max(shape),), load)
    return Array(shape, load)


def _contents(path: Path, stack: ExitStack) -> Contents:
    """List what a file holds. The `stack` keeps it open, so that its arrays can be loaded."""
    if kind_of(path) == ".npy":
        mapped = np.load(path, mmap_mode="r", allow_pickle=False)
        yield path.stem, _array(mapped.shape, mapped.dtype, lambda: np.asarray(mapped))
    elif kind_of(path) == ".npz":
        stream = stack.enter_context(path.open("rb"))
        archive: Any = np.lib.npyio.NpzFile(stream, allow_pickle=False)
        for name, member in zip(archive.files, archive.zip.namelist(), strict=True):
            with archive.zip.open(member) as file:
                if np.lib.format.read_magic(file) == (1, 0):
                    shape, _, dtype = np.lib.format.read_array_header_1_0(file)
                else:
                    shape, _, dtype = np.lib.format.read_array_header_2_0(file)
            yield name, _array(shape, dtype, partial(archive.get, name))
    elif kind_of(path) == ".mat" and not h5py.is_hdf5(path):
        yield from _matlab_file(path)
    else:
        file = stack.enter_context(h5py.File(path, "r"))
        _refuse_other_files(file, path)
        yield from _hdf5_contents(file)


def _matlab_file(path: Path) -> Contents:
    """List a file of up to version 7. Structs have to be read before their sizes are known."""

    def load(name: str) -> Any:
        return scipy.io.loadmat(path, variable_names=[name])[name]

    try:
        listed = scipy.io.whosmat(path)
    except TypeError:  # scipy finds no shape for an object, such as a table
        yield from _matlab_contents(scipy.io.loadmat(path))
        return
    for name, shape, matlab_class in listed:
        if matlab_class.startswith(MATLAB_NUMBERS) and not name.startswith("__"):
            yield name, _array(shape, np.dtype(float), partial(load, name))
        else:
            yield from _matlab_contents({name: load(name)})


def _matlab_contents(variables: dict[str, Any], prefix: str = "") -> Contents:
    for name, value in variables.items():
        if name.startswith("__"):  # the file's header, and the bytes of its objects
            continue
        is_plain = type(value) is np.ndarray
        if is_plain and value.dtype.names and value.size == 1:
            fields = dict(zip(value.dtype.names, value.item(), strict=True))
            yield from _matlab_contents(fields, f"{prefix}{name}/")
        elif is_plain and not value.dtype.hasobject:
            yield prefix + name, _array(value.shape, value.dtype, value.view)
        else:
            yield prefix + name, "a MATLAB table, cell array, sparse matrix or other object"


def _refuse_other_files(file: h5py.File, path: Path) -> None:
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


def _hdf5_contents(group: h5py.Group) -> Contents:
    for key in group:
        # A soft link repeats an array, and MATLAB keeps its objects' parts under names with #.
        if key.startswith("#") or isinstance(group.get(key, getlink=True), h5py.SoftLink):
            continue
        item = group[key]
        name = item.name.lstrip("/")
        matlab_class = "sparse" if "MATLAB_sparse" in item.attrs else _text(item, "MATLAB_class")
        if "pandas_type" in item.attrs:
            yield name, _pandas_table(item)
        elif matlab_class and not matlab_class.startswith(("struct", *MATLAB_NUMBERS)):
            yield name, f"a MATLAB {matlab_class}"
        elif isinstance(item, h5py.Group):
            yield from _hdf5_contents(item)
        elif not isinstance(item, h5py.Dataset) or not item.size or "MATLAB_empty" in item.attrs:
            yield name, "empty"
        elif item.is_scale:
            yield name, "a dimension scale"
        elif matlab_class:
            yield name, _array(item.shape[::-1], item.dtype, partial(np.transpose, item))
        else:
            yield name, _array(item.shape, item.dtype, partial(np.asarray, item))


def _pandas_table(group: h5py.Group) -> Array | str:
    """Return what `DataFrame.to_hdf` wrote: an index, and a block of columns for each dtype."""
    is_plain = _text(group, "pandas_type") == "frame" and {"axis0", "axis1"} <= set(group)
    if not is_plain or any(
        item.dtype.hasobject
        or _text(item, "index_class") == "period"
        or _text(item, "kind") == "date"
        for item in group.values()
    ):
        return "a pandas object that needs a pickle, or is no plain table in the fixed format"

    def load() -> pd.DataFrame:
        columns: dict[Any, Any] = {}
        for block in range(group.attrs["nblocks"]):
            names = _pandas_values(group[f"block{block}_items"])
            values = _pandas_values(group[f"block{block}_values"])
            columns |= dict(zip(names, values.reshape(-1, len(names)).T, strict=True))
        table = pd.DataFrame(columns)[_pandas_values(group["axis0"])]
        index = pd.Index(_pandas_values(group["axis1"]))
        if "tz" in group["axis1"].attrs:
            index = index.tz_localize("UTC")
        name = _text(group["axis1"], "name")
        is_named = name != "N."  # which is None, pickled
        if is_named or index.dtype.kind not in "iu":
            table.insert(0, name if is_named else "index", index)
        return table

    return Array((len(group["axis1"]), len(group["axis0"])), load, is_table=True)


def _pandas_values(dataset: h5py.Dataset) -> Any:
    """Return text as strings, and the integers that stand for times as times."""
    values = dataset[()]
    kind = _text(dataset, "kind") or _text(dataset, "value_type")
    time = re.match(r"(datetime64|timedelta64)(?:\[(\w+))?", kind)
    if time:
        return values.view(f"{time[1]}[{time[2] or 'ns'}]")
    return np.strings.decode(values, "utf-8") if values.dtype.kind == "S" else values


def _text(item: h5py.HLObject, attribute: str) -> str:
    value = item.attrs.get(attribute, "")
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)
