"""NumPy, MATLAB, HDF5 and NetCDF files are read as tables."""

import struct
from pathlib import Path

import h5py
import netCDF4
import numpy as np
import pandas as pd
import pytest
import scipy.io
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal

from causalmint.errors import CausalmintError
from causalmint.schema.sources import SeriesSource
from causalmint.tables import limits
from causalmint.tables.arrays import EPISODE, read_arrays
from causalmint.tables.netcdf import read_netcdf
from causalmint.tables.questions import AmbiguousInput

INPUTS = Path(__file__).parents[1] / "inputs"
X = np.arange(12.0).reshape(6, 2)
"""These values are also in matlab_v73.mat and pandas_*.h5, which hdf5storage and PyTables wrote."""
FORMATS = ["npz", "mat", "h5"]


def read(path, notes=None, **options):
    """Read a file with the reader of its format, and add what that notes to `notes`."""
    notes = [] if notes is None else notes
    source = SeriesSource.model_validate({"files": [{"path": path.name}]} | options)
    reader = read_netcdf if path.suffix == ".nc" else read_arrays
    table = reader(path, source, notes.append)
    assert isinstance(table.index, pd.RangeIndex)
    assert all(isinstance(name, str) for name in table)
    return table


def save(folder, suffix, **arrays):
    path = folder / f"x.{suffix}"
    if suffix == "npy":
        np.save(path, *arrays.values())
    elif suffix == "npz":
        np.savez_compressed(path, **arrays)
    elif suffix == "mat":
        scipy.io.savemat(path, arrays)
    else:
        with h5py.File(path, "w") as file:
            file.update(arrays)
    return path


def names_in(notes):
    """Return the first name that each note quotes."""
    return [note.split('"')[1] for note in notes]


def answers(path, **options):
    """Return the options of each answer to the one question that a file raises."""
    with pytest.raises(AmbiguousInput) as caught:
        read(path, **options)
    (question,) = caught.value.questions
    return list(question.answers.values())


def netcdf(path, times, units, calendar="standard"):
    time = ("time", times, {"units": units, "calendar": calendar})
    xr.Dataset({"a": ("time", np.arange(len(times)))}, {"time": time}).to_netcdf(path)
    return path


@pytest.mark.parametrize("name", ["matlab.mat", "table.h5"])
def test_the_samples_hold_one_table(name):
    expected = np.load(INPUTS / "arrays.npz")["x"]
    assert_array_equal(read(INPUTS / "arrays.npz"), expected)
    table = read(INPUTS / name)
    assert list(table) == ["column_1", "column_2", "column_3"]
    assert_allclose(table, expected, rtol=1e-6)


@pytest.mark.parametrize("suffix", FORMATS)
def test_scalars_and_text_are_passed_over_and_named(tmp_path, suffix):
    notes = []
    assert_array_equal(read(save(tmp_path, suffix, rate=2.0, x=X, by="me"), notes), X)
    assert sorted(names_in(notes)) == ["by", "rate"]


@pytest.mark.parametrize("suffix", FORMATS)
def test_vectors_of_one_length_are_columns(tmp_path, suffix):
    table = read(save(tmp_path, suffix, t=np.arange(6), u=X[:, 0], y=X[:, 1:].astype(">f4")))
    assert table.dtypes.to_dict() == {"t": "int64", "u": "float64", "y": "float32"}
    assert_array_equal(table[["u", "y"]], X)


@pytest.mark.parametrize("suffix", FORMATS)
def test_each_answer_about_several_arrays_gives_its_values(tmp_path, suffix):
    path = save(tmp_path, suffix, gains=[1.0, 2.0], t=np.arange(6), x=X, z=X[:5].T)
    joined, alone, transposed, short = answers(path)
    assert list(read(path, **joined)) == ["t", "x_1", "x_2"]
    assert_array_equal(read(path, **joined), np.column_stack([range(6), X]))
    assert_array_equal(read(path, **transposed), X[:5])
    assert_array_equal(read(path, **short), [[1], [2]])
    notes = []
    assert_array_equal(read(path, notes, **alone), X)
    assert names_in(notes) == ["gains", "t", "z"]
    assert answers(path, array="y")[0] == joined
    with pytest.raises(CausalmintError, match='"gains" does not fit beside'):
        read(path, array="t,gains")


@pytest.mark.parametrize("suffix", ["npy", *FORMATS])
def test_more_variables_than_steps_is_asked_about(tmp_path, suffix):
    path = save(tmp_path, suffix, x=X.T)
    transposed, kept = answers(path)
    assert_array_equal(read(path, **transposed), X)
    assert_array_equal(read(path, **kept), X.T)


def test_short_episodes_are_read_with_a_warning(tmp_path):
    notes = []
    path = save(tmp_path, "npy", x=X.reshape(2, 2, 3))
    table = read(path, notes)
    assert table.pop(EPISODE).tolist() == [0, 0, 1, 1]
    assert_array_equal(table, X.reshape(4, 3))
    table = read(path, transpose=True)
    assert table.pop(EPISODE).tolist() == [0, 0, 0, 1, 1, 1]
    assert table["column_1"].tolist() == [0, 1, 2, 6, 7, 8]
    assert_array_equal(read(save(tmp_path, "npy", x=X.T), notes, files=[{"path": "stays"}]), X.T)
    assert ["--transpose" in note for note in notes] == [True, True]


@pytest.mark.parametrize("suffix", ["npy", "npz", "h5"])
def test_records_are_a_table(tmp_path, suffix):
    records = np.array([(1, 0.5, 7), (2, 1.5, 8)], [("t", "i4"), ("a", ">f8"), ("b", "u1")])
    table = read(save(tmp_path, suffix, x=records))
    assert table.to_dict("list") == {"t": [1, 2], "a": [0.5, 1.5], "b": [7, 8]}


def test_a_matlab_struct_of_vectors(tmp_path):
    table = read(save(tmp_path, "mat", run={"u": X[:, 0], "y": X[:, 1], "name": "first"}))
    assert list(table) == ["u", "y"]
    assert_array_equal(table, X)


def test_matlab_in_hdf5_has_its_axes_reversed():
    notes = []
    assert_array_equal(read(INPUTS / "matlab_v73.mat", notes), X)
    assert names_in(notes) == ["c", "e", "fs", "s"]


def test_the_bytes_of_a_matlab_table_are_no_series(tmp_path):
    def element(kind, content):
        return struct.pack("<II", kind, len(content)) + content + bytes(-len(content) % 8)

    def matrix(matlab_class, *parts):
        return element(14, element(6, struct.pack("<II", matlab_class, 0)) + b"".join(parts))

    nameless = matrix(
        9, element(5, struct.pack("<ii", 1, 8)), element(1, b""), element(2, bytes(8))
    )
    table = matrix(17, *(element(1, text) for text in (b"T", b"MCOS", b"table")), nameless)
    path = save(tmp_path, "mat", rate=2.0)
    path.write_bytes(path.read_bytes() + table + nameless)
    with pytest.raises(CausalmintError, match=r"(?s)is a MATLAB table.*writetable"):
        read(path)


def test_a_table_of_pandas_keeps_its_names_and_times():
    table = read(INPUTS / "pandas_fixed.h5")
    assert list(table) == ["time", "773869", "n", "767541"]
    assert list(table["time"]) == list(pd.date_range("2012-03-01", periods=6, freq="5min"))
    assert_array_equal(table[["773869", "767541"]], X)
    with pytest.raises(CausalmintError, match=r"(?s)a pandas object.*to_parquet"):
        read(INPUTS / "pandas_periods.h5")


@pytest.mark.parametrize(
    ("suffix", "array", "message"),
    [
        ("npy", np.array([{}, {}]), "cannot be read as an array of numbers"),
        ("npz", np.array([{}, {}]), "of the type object"),
        ("mat", np.array([X, "a"], object), "MATLAB table, cell array"),
        ("mat", X * 1j, "complex"),
        ("h5", np.ones((2, 2, 2, 2)), "Save numbers as"),
    ],
)
def test_what_cannot_be_read_is_named(tmp_path, suffix, array, message):
    with pytest.raises(CausalmintError, match=message):
        read(save(tmp_path, suffix, x=array))


@pytest.mark.parametrize("suffix", ["npy", "nc", *FORMATS])
def test_a_file_that_is_not_what_it_is_called(tmp_path, suffix):
    path = tmp_path / f"x.{suffix}"
    path.write_text("a,b\n1,2\n")
    with pytest.raises(CausalmintError, match=f"x.{suffix} cannot be read as"):
        read(path)


@pytest.mark.parametrize("way", ["link", "storage", "virtual"])
def test_hdf5_that_leads_to_another_file_is_refused(tmp_path, way):
    other = str(save(tmp_path, "hdf5", x=X))
    with h5py.File(tmp_path / "x.h5", "w") as file:
        if way == "link":
            file["group/x"] = h5py.ExternalLink(other, "x")
        elif way == "storage":
            file.create_dataset("group/x", X.shape, "f8", external=[(other, 0, X.nbytes)])
        else:
            layout = h5py.VirtualLayout(X.shape, "f8")
            layout[:] = h5py.VirtualSource(other, "x", X.shape)
            file.create_virtual_dataset("group/x", layout)
    with pytest.raises(CausalmintError, match='"group/x" links to data elsewhere'):
        read(tmp_path / "x.h5")


def test_a_huge_array_is_refused_unread(tmp_path):
    with h5py.File(tmp_path / "x.h5", "w") as file:
        file.create_dataset("x", (10**12, 3), "f8", chunks=(10, 3))
    with pytest.raises(CausalmintError, match=r"rows in x\.h5, and the limit is"):
        read(tmp_path / "x.h5")


@pytest.mark.parametrize("name", ["arrays.npz", "matlab.mat", "noleap.nc"])
def test_the_limit_on_cells(monkeypatch, name):
    monkeypatch.setattr(limits, "CELLS", 899)
    with pytest.raises(CausalmintError, match="900 cells"):
        read(INPUTS / name)


@pytest.mark.parametrize(
    ("name", "first", "step"),
    [
        ("default_fill.nc", "2021-01-01", "D"),
        ("noleap.nc", "2000-01-01", "D"),
        ("calendar_360.nc", "2000-01-01", "D"),
        ("months_since.nc", "1990-01-01", "MS"),
        ("origin_1582.nc", "1996-01-01", "D"),
    ],
)
def test_the_netcdf_samples(name, first, step):
    notes = []
    table = read(INPUTS / name, notes)
    assert list(table.pop("time")) == list(pd.date_range(first, periods=300, freq=step))
    expected = np.load(INPUTS / "arrays.npz")["x"]
    assert table.isna().sum().sum() == (3 if name == "default_fill.nc" else 0)
    assert_allclose(table, np.where(table.isna(), np.nan, expected), rtol=1e-6)
    assert any("calendar" in note for note in notes) == (name in ("noleap.nc", "calendar_360.nc"))


@pytest.mark.parametrize(
    ("times", "units", "calendar", "expected"),
    [
        ([0.5, 1.5], "months since 1960-01-01", "360", ["1960-01", "1960-02"]),
        ([0, 0.5], "months since 1960-01-01", "standard", ["1960-01", "1960-01-16T05:14:33"]),
        ([1990, 1991], "years since 0000-01-01", "noleap", ["1990", "1991"]),
        ([0.08, 0.17], "years since 2000-1-1", "standard", ["2000-02", "2000-03"]),
        (
            [17067072, 17067078],
            "hours since 1-1-1 00:00:0.0",
            "standard",
            ["1948", "1948-01-01T06"],
        ),
        ([29, 59], "days since 2001-01-01", "360_day", ["2001-01-30", "2001-02-28"]),
        ([0, 36500], "days since 0001-01-01", "noleap", ["0001", "0101"]),
        ([0, 1], "days since 2500-01-01", "standard", ["2500-01-01", "2500-01-02"]),
        ([60, 59, 58], "days since 2001-01-01", "360_day", ["2001-03-02", "2001-03", "2001-02-28"]),
    ],
)
def test_calendars_and_origins(tmp_path, times, units, calendar, expected):
    found = read(netcdf(tmp_path / "x.nc", times, units, calendar))["time"]
    assert found.dtype.kind == "M"
    assert_array_equal(found, np.array(expected, "datetime64[us]"))


def test_parts_in_a_model_calendar_meet(tmp_path):
    paths = [
        netcdf(tmp_path / f"{year}.nc", range(360), f"days since {year}-01-01", "360_day")
        for year in (2000, 2001)
    ]
    times = pd.concat([read(path, each_file="part")["time"] for path in paths])
    assert set(times.diff().dropna()) == {pd.Timedelta(days=1)}


@pytest.mark.parametrize("dtype", ["f4", "f8", "i2", "u2", "i4", "i8"])
def test_values_never_written_or_out_of_range_are_gaps(tmp_path, dtype):
    with netCDF4.Dataset(tmp_path / "x.nc", "w") as file:
        file.createDimension("time", 21)
        for name, attributes in {
            "plain": {},
            "packed": {"scale_factor": 0.5, "add_offset": 100.0},
            "bounded": {"valid_range": np.array([0, 18], dtype)},
            "stale": {"valid_min": np.array(10, dtype)},
        }.items():
            variable = file.createVariable(name, dtype, "time")
            variable[:20] = np.arange(20)
            variable.setncatts(attributes)
    table = read(tmp_path / "x.nc")
    expected = np.append(np.arange(20), np.nan)
    assert_array_equal(table["plain"], expected)
    assert_array_equal(table["stale"], expected)
    assert_array_equal(table["packed"], 100 + expected / 2)
    assert_array_equal(table["bounded"], np.where(expected > 18, np.nan, expected))


@pytest.mark.parametrize("attributes", [{"bounds": "time_bnds"}, {}])
def test_places_are_columns_and_unused_arrays_are_named(tmp_path, attributes):
    time = ("time", range(6), {"units": "days since 2000-01-01"} | attributes)
    arrays = {
        "u": (("site", "time"), X.T),
        "v": ("time", X[:, 0]),
        "height": ("site", [1, 2]),
        "time_bnds": (("time", "ends"), X),
    }
    xr.Dataset(arrays, {"time": time, "site": ["p", "q"]}).to_netcdf(tmp_path / "x.nc")
    assert list(read(tmp_path / "x.nc")) == ["time", "u_p", "u_q", "v"]
    notes = []
    table = read(tmp_path / "x.nc", notes, columns=["u_p", "u_q"])
    assert_array_equal(table.drop(columns="time"), X)
    assert names_in(notes[:2]) == ["v", "height"]
