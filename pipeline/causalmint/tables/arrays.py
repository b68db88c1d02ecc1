"""NetCDF files as tables, with the gaps and the calendars of the CF conventions.

NumPy, MATLAB and HDF5 files as named arrays, and those as a table. No pickle is loaded.
"""

from __future__ import annotations

import math
import re
import warnings
from calendar import monthrange
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd
import scipy.io
import xarray as xr
from numpy.typing import NDArray

from causalmint.durations import MONTH
from causalmint.errors import CausalmintError
from causalmint.schema.sources import SeriesSource
from causalmint.tables import limits
from causalmint.tables.cells import Note, as_text, reading, setting
from causalmint.tables.doubts import Doubts, Options, Question
from causalmint.tables.files import kind_of

if TYPE_CHECKING:
    import cftime
    import h5py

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
    else:
        import h5py

        if kind_of(path) == ".mat" and not h5py.is_hdf5(path):
            yield from _matlab_file(path)
            return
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


def _hdf5_contents(group: h5py.Group) -> Contents:
    import h5py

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


SINCE = re.compile(r"\s*(?P<unit>\w+) +since +(?P<year>-?\d+)(?:-(?P<month>\d+))?", re.IGNORECASE)
MONTHS_IN = {"month": 1, "year": 12}
STALE_RANGE = 0.1
"""A valid range that leaves out a larger share of the values was written for other units."""


def read_netcdf(path: Path, source: SeriesSource, note: Note) -> pd.DataFrame:
    """Read each array that varies in time. Each place along its other axes is a column."""
    with reading(path, "NetCDF"), xr.open_dataset(path, decode_cf=False) as stored:
        durations = xr.coders.CFTimedeltaCoder(decode_via_units=False)
        data = xr.decode_cf(
            stored, decode_coords="all", decode_times=False, decode_timedelta=durations
        )

        def tell(message: str) -> None:
            note(f"{path.name}: {message}")

        def values(name: Any) -> xr.DataArray:
            array: xr.DataArray = data[name]
            if name in data.data_vars and array.dtype.kind in "iuf":
                array = _with_gaps(array, stored[name], tell)
            if not _is_time(array):
                return array
            dates = _dates(array, source.each_file == "part", tell)
            return xr.DataArray(dates.reshape(array.shape), dims=array.dims)

        along = _time_axis(data, source, path.name)
        rows = {axis: data.sizes[axis] for axis in (source.episode, along) if axis in data.dims}
        names = _used_names(data, along, source, tell)
        length = math.prod(rows.values())
        width = sum(data[name].size for name in names) // max(length, 1)
        limits.require_table(path.name, length, width)
        index = pd.MultiIndex.from_product([values(axis).values for axis in rows], names=[*rows])
        keys = [axis for axis in rows if axis in data.coords or axis != along]
        parts = [index.to_frame(index=False)[keys]]
        for name in names:
            array = values(name).variable.set_dims(rows | dict(data[name].sizes))
            places = [as_text(pd.Series(values(axis).values)) for axis in array.dims[len(rows) :]]
            labels = pd.MultiIndex.from_product([[name], *places]).map("_".join)
            parts.append(pd.DataFrame(array.values.reshape(length, len(labels)), columns=labels))
    return pd.concat(parts, axis=1)


def _is_time(array: xr.DataArray) -> bool:
    return bool(SINCE.match(str(array.attrs.get("units"))))


def _time_axis(data: xr.Dataset, source: SeriesSource, file: str) -> str:
    axes = [str(axis) for axis in data.dims]
    named = [data[name].dims for name in source.time_columns if name in data.variables]
    for found in (
        [str(dims[0]) for dims in named[:1] if dims],
        [axis for axis in axes if _is_time(data[axis])],
        [axis for axis in axes if axis.lower() == "time"],
        axes,
    ):
        if len(found) == 1:
            return found[0]
    raise CausalmintError(
        f"{file} has the axes {', '.join(axes)}. Say which is time with {setting('time')}."
    )


def _used_names(data: xr.Dataset, along: str, source: SeriesSource, note: Note) -> list[str]:
    """Return the arrays to read, and name the others."""
    wanted = [*source.key_columns, *(source.columns or [])]
    coordinates = [name for name in data.coords if name != along and data[name].dims == (along,)]
    used = []
    for name in map(str, [*data.data_vars, *coordinates]):
        if along not in data[name].dims:
            note(f'left out "{name}", which does not vary along {along}.')
        elif name in wanted:
            used.append(name)
        elif name in coordinates or name in (f"{along}_bnds", f"{along}_bounds"):
            note(f'left out "{name}", which describes the steps of {along}.')
        elif not source.columns or any(column.startswith(f"{name}_") for column in source.columns):
            used.append(name)
        else:
            note(f'left out "{name}", which is not under {setting("columns")}.')
    return used


def _with_gaps(array: xr.DataArray, stored: xr.DataArray, note: Note) -> xr.DataArray:
    """Mask what xarray leaves: the default fill, which bytes lack, and values out of range."""
    import netCDF4

    gaps = np.zeros(array.shape, dtype=bool)
    if "_FillValue" not in stored.attrs and stored.dtype.itemsize > 1:
        gaps = stored.values == stored.dtype.type(netCDF4.default_fillvals[stored.dtype.str[1:]])
    ends = [stored.attrs.get("valid_min", -np.inf), stored.attrs.get("valid_max", np.inf)]
    ends = list(np.ravel(stored.attrs["valid_range"])) if "valid_range" in stored.attrs else ends
    if len(ends) == 2 and not any(isinstance(end, str) for end in ends):
        # A range is of packed values, though some archives give it unpacked, as floats.
        is_packed = any(isinstance(end, np.integer) for end in ends)
        values = (stored if is_packed else array).values
        present = ~gaps & array.notnull().values
        outside = present & ((values < min(ends)) | (values > max(ends)))
        if outside.sum() > STALE_RANGE * present.sum():
            note(f'"{array.name}" is often outside its valid range, so that range is ignored.')
        elif outside.any():
            note(f'{outside.sum():,} value(s) outside the valid range of "{array.name}" are gaps.')
            gaps |= outside
    return array.copy(data=np.where(gaps, np.nan, array.values)) if gaps.any() else array


def _dates(array: xr.DataArray, is_part: bool, note: Note) -> NDArray[np.datetime64]:
    """Return times in any calendar as real dates, whose steps are as regular as theirs."""
    numbers = array.values.ravel()
    known = np.isfinite(numbers)
    units = array.attrs["units"]
    calendar = array.attrs.get("calendar", "standard").lower()
    since = SINCE.match(units)
    assert since
    unit = since["unit"].lower().removesuffix("s")
    if unit in MONTHS_IN:
        origin = np.datetime64(since["year"], "M") + int(since["month"] or 1) - 1
        found = _after_months(origin, numbers[known].astype(float) * MONTHS_IN[unit])
    else:
        found = _decoded(numbers[known], units, calendar)
    if found.dtype == object:
        found = _real_dates(found, is_part, note)
    dates = np.full(len(numbers), "NaT", found.dtype)
    dates[known] = found
    return dates


def _after_months(origin: np.datetime64, months: NDArray[np.float64]) -> NDArray[Any]:
    """Return the start of each month, or the very time where a month has several."""
    whole = np.floor(months + 0.05).astype(int)  # a twelfth of a year may be written as 0.08
    if len(set(whole)) == len(set(months)):
        return np.asarray(origin + whole, "datetime64[us]")
    return np.asarray(origin + (months * MONTH * 1e6).astype("timedelta64[us]"))


def _decoded(numbers: NDArray[Any], units: str, calendar: str) -> NDArray[Any]:
    """Return NumPy's dates where they can hold the times, and otherwise those of cftime."""
    import cftime

    if calendar in ("standard", "gregorian") and re.search(r"1582-10-(0?[5-9]|1[0-4])\b", units):
        # The reform of the calendar skipped these days, so such an origin is a Julian date.
        origin = cftime.num2date(0, units, "julian").change_calendar("standard")
        units = f"{units.split()[0]} since {origin}"
    variable = xr.Variable("time", numbers, {"units": units, "calendar": calendar})
    with warnings.catch_warnings(action="ignore"):  # of short years, and of the use of cftime
        return np.asarray(xr.coders.CFDatetimeCoder().decode(variable).values)


def _real_dates(times: NDArray[Any], is_part: bool, note: Note) -> NDArray[Any]:
    """Keep the months of monthly or yearly times, and the intervals between any others."""
    days = [time.day for time in times]
    months = {(time.year, time.month) for time in times}
    if len(months) == len(set(times)) and max(days) - min(days) <= 3:
        return np.array([_same_date(time) for time in times])
    first = times.min()
    if is_part:  # the files of one series must count from one time, or they would not meet
        first = first.replace(year=1970, month=1, day=1, hour=0, minute=0, second=0, microsecond=0)
    note(
        f"times are in the calendar {first.calendar}. To keep the steps regular, each is taken as "
        f"the real date {first} plus the time since then in that calendar."
    )
    return np.asarray(_same_date(first) + (times - first).astype("timedelta64[us]"))


def _same_date(time: cftime.datetime) -> np.datetime64:
    """Return the real date of the same name, or the month's last day for one like 30 February."""
    _, last_day = monthrange(time.year, time.month)
    day = f"{time.year}-{time.month:02}-{min(time.day, last_day):02}"
    return np.datetime64(f"{day}T{time:%H:%M:%S}", "us")
