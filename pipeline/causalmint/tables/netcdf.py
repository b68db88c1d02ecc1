"""A NetCDF file is read here as a table, by the CF conventions for gaps and calendars.

The light install lacks netCDF4 and cftime, so each is imported where it is needed.
"""

from __future__ import annotations

import math
import re
import warnings
from calendar import monthrange
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from causalmint.durations import MONTH
from causalmint.errors import CausalmintError
from causalmint.schema.sources import SeriesSource
from causalmint.tables import limits
from causalmint.tables.cells import Note, as_text, reading_as, setting_name

if TYPE_CHECKING:
    import cftime

CF_TIME_UNITS = re.compile(
    r"\s*(?P<unit>\w+) +since +(?P<year>-?\d+)(?:-(?P<month>\d+))?", re.IGNORECASE
)
"""This matches the start of the units of a time in NetCDF, such as "days since 1950-01-01"."""
SKIPPED_DAY = re.compile(r"1582-10-(0?[5-9]|1[0-4])\b")
"""This finds a day that the Gregorian reform of the calendar skipped, such as "1582-10-05"."""
MONTHS_IN = {"month": 1, "year": 12}
MOST_OUTSIDE_RANGE = 0.1
"""A valid range that leaves out a larger share of the values was written for other units."""


def read_netcdf(path: Path, source: SeriesSource, note: Note) -> pd.DataFrame:
    """Read each array that varies in time, with a column for each place along its other axes.

    For example, u(site, time) at the sites p and q gives the columns "u_p" and "u_q".
    """

    def note_of_file(message: str) -> None:
        note(f"{path.name}: {message}")

    with reading_as(path, "NetCDF"), xr.open_dataset(path, decode_cf=False) as stored:
        durations = xr.coders.CFTimedeltaCoder(decode_via_units=False)
        data = xr.decode_cf(
            stored, decode_coords="all", decode_times=False, decode_timedelta=durations
        )

        def load(name: Any) -> xr.DataArray:
            array: xr.DataArray = data[name]
            if name in data.data_vars and array.dtype.kind in "iuf":
                array = _mask_gaps(array, stored[name], note_of_file)
            if not _is_time(array):
                return array
            dates = _to_dates(array, source.each_file == "part", note_of_file)
            return xr.DataArray(dates.reshape(array.shape), dims=array.dims)

        time = _time_axis(data, source, path.name)
        row_axes = [axis for axis in (source.episode, time) if axis in data.dims]
        row_sizes = {axis: data.sizes[axis] for axis in row_axes}
        names = _names_to_read(data, time, source, note_of_file)
        rows = math.prod(row_sizes.values())
        width = sum(data[name].size for name in names) // max(rows, 1)
        limits.require_table(path.name, rows, width)

        row_labels = [load(axis).values for axis in row_sizes]
        keys = pd.MultiIndex.from_product(row_labels, names=list(row_sizes)).to_frame(index=False)
        if time not in data.coords:  # Its labels would only count the steps.
            keys = keys.drop(columns=time)
        parts = [keys]
        for name in names:
            array = load(name).variable.set_dims(row_sizes | dict(data[name].sizes))
            column_axes = array.dims[len(row_sizes) :]
            places = [as_text(pd.Series(load(axis).values)) for axis in column_axes]
            columns = pd.MultiIndex.from_product([[name], *places]).map("_".join)
            parts.append(pd.DataFrame(array.values.reshape(rows, len(columns)), columns=columns))
    return pd.concat(parts, axis=1)


def _is_time(array: xr.DataArray) -> bool:
    return bool(CF_TIME_UNITS.match(str(array.attrs.get("units"))))


def _time_axis(data: xr.Dataset, source: SeriesSource, file: str) -> str:
    """Return the axis of the source's time, or else the only one that could be time."""
    given = next((name for name in source.time_columns if name in data.variables), None)
    if given and data[given].dims:
        first_axis, *_ = data[given].dims
        return str(first_axis)
    axes = [str(axis) for axis in data.dims]
    by_units = [axis for axis in axes if _is_time(data[axis])]
    by_name = [axis for axis in axes if axis.lower() == "time"]
    for found in (by_units, by_name, axes):
        if len(found) == 1:
            return found.pop()
    raise CausalmintError(
        f"{file} has the axes {', '.join(axes)}. Say which is time with {setting_name('time')}."
    )


def _names_to_read(data: xr.Dataset, time: str, source: SeriesSource, note: Note) -> list[str]:
    """Return the arrays to read, given the axis of `time`, and note the others."""
    wanted = [*source.key_columns, *(source.columns or [])]
    coordinates = [name for name in data.coords if name != time and data[name].dims == (time,)]
    used = []
    for name in map(str, [*data.data_vars, *coordinates]):
        if time not in data[name].dims:
            note(f'left out "{name}", which does not vary along {time}.')
        elif name in wanted:
            used.append(name)
        elif name in coordinates or name in (f"{time}_bnds", f"{time}_bounds"):
            note(f'left out "{name}", which describes the steps of {time}.')
        elif not source.columns or any(column.startswith(f"{name}_") for column in source.columns):
            used.append(name)
        else:
            note(f'left out "{name}", which is not under {setting_name("columns")}.')
    return used


def _mask_gaps(array: xr.DataArray, stored: xr.DataArray, note: Note) -> xr.DataArray:
    """Mask the gaps that xarray leaves: the default fill value, and values out of range.

    `stored` is the same array before it was decoded.
    """
    import netCDF4

    gaps = np.zeros(array.shape, dtype=bool)
    if "_FillValue" not in stored.attrs and stored.dtype.itemsize > 1:  # Bytes have no default.
        default_fill = netCDF4.default_fillvals[f"{stored.dtype.kind}{stored.dtype.itemsize}"]
        gaps = stored.values == stored.dtype.type(default_fill)
    if "valid_range" in stored.attrs:
        ends = list(np.ravel(stored.attrs["valid_range"]))
    else:
        ends = [stored.attrs.get("valid_min", -np.inf), stored.attrs.get("valid_max", np.inf)]
    if len(ends) == 2 and not any(isinstance(end, str) for end in ends):
        # A range is of packed values, though some archives give it unpacked, as floats.
        is_packed = any(isinstance(end, np.integer) for end in ends)
        values = stored.values if is_packed else array.values
        present = ~gaps & array.notnull().values
        outside = present & ((values < min(ends)) | (values > max(ends)))
        if outside.sum() > MOST_OUTSIDE_RANGE * present.sum():
            note(f'"{array.name}" is often outside its valid range, so that range is ignored.')
        elif outside.any():
            note(f'{outside.sum():,} value(s) outside the valid range of "{array.name}" are gaps.')
            gaps |= outside
    if not gaps.any():
        return array
    return array.copy(data=np.where(gaps, np.nan, array.values))


def _to_dates(array: xr.DataArray, is_part: bool, note: Note) -> NDArray[np.datetime64]:
    """Return times in any calendar as a vector of real dates, with steps as regular as theirs.

    `is_part` says that the file holds one of several parts of a series.
    """
    numbers = array.values.ravel()
    known = np.isfinite(numbers)
    units = array.attrs["units"]
    since = CF_TIME_UNITS.match(units)
    assert since
    unit = since["unit"].lower().removesuffix("s")
    if unit in MONTHS_IN:
        origin = np.datetime64(since["year"], "M") + int(since["month"] or 1) - 1
        found = _add_months(origin, numbers[known].astype(float) * MONTHS_IN[unit])
    else:
        calendar = array.attrs.get("calendar", "standard").lower()
        found = _decode_times(numbers[known], units, calendar)
    if found.dtype == object:
        found = _to_real_calendar(found, is_part, note)
    dates = np.full(len(numbers), "NaT", found.dtype)
    dates[known] = found
    return dates


def _add_months(origin: np.datetime64, months: NDArray[np.float64]) -> NDArray[Any]:
    """Return the start of each month after `origin`, or the very time if a month has several."""
    whole = np.floor(months + 0.05).astype(int)  # A twelfth of a year may be written as 0.08.
    if len(set(whole)) == len(set(months)):
        return np.asarray(origin + whole, "datetime64[us]")
    microseconds = (months * MONTH * 1e6).astype("timedelta64[us]")
    return np.asarray(origin + microseconds)


def _decode_times(numbers: NDArray[Any], units: str, calendar: str) -> NDArray[Any]:
    """Return NumPy's dates where they can hold the times, and otherwise those of cftime."""
    import cftime

    if calendar in ("standard", "gregorian") and SKIPPED_DAY.search(units):
        # Such an origin can only be a Julian date.
        origin = cftime.num2date(0, units, "julian").change_calendar("standard")
        unit, *_ = units.split()
        units = f"{unit} since {origin}"
    variable = xr.Variable("time", numbers, {"units": units, "calendar": calendar})
    with warnings.catch_warnings(action="ignore"):  # xarray warns of short years, and of cftime.
        return np.asarray(xr.coders.CFDatetimeCoder().decode(variable).values)


def _to_real_calendar(times: NDArray[Any], is_part: bool, note: Note) -> NDArray[Any]:
    """Convert cftime's dates. Monthly or yearly ones keep their months, and others intervals."""
    days = [time.day for time in times]
    months = {(time.year, time.month) for time in times}
    has_one_a_month = len(months) == len(set(times))
    if has_one_a_month and max(days) - min(days) <= 3:
        return np.array([_real_date(time) for time in times])
    first = times.min()
    if is_part:  # The files of one series must count from one time, or they would not meet.
        first = first.replace(year=1970, month=1, day=1, hour=0, minute=0, second=0, microsecond=0)
    note(
        f"times are in the calendar {first.calendar}. To keep the steps regular, each is taken as "
        f"the real date {first} plus the time since then in that calendar."
    )
    return np.asarray(_real_date(first) + (times - first).astype("timedelta64[us]"))


def _real_date(time: cftime.datetime) -> np.datetime64:
    """Return the real date of the same name, or the month's last day for one like 30 February."""
    _, last_day = monthrange(time.year, time.month)
    day = f"{time.year}-{time.month:02}-{min(time.day, last_day):02}"
    return np.datetime64(f"{day}T{time:%H:%M:%S}", "us")
