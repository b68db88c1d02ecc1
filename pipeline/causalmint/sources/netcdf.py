"""NetCDF files as tables, with the gaps and the calendars of the CF conventions."""

import math
import re
import warnings
from calendar import monthrange
from pathlib import Path
from typing import Any

import cftime
import netCDF4
import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from causalmint.durations import MONTH
from causalmint.errors import CausalmintError
from causalmint.metadata.sources import SeriesSource
from causalmint.sources import limits
from causalmint.sources.cells import Note, as_text, reading, setting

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
