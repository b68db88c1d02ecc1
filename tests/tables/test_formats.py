"""Excel, Parquet, NetCDF and .npy files give the same table, within the limits on size."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import xarray as xr

from causalmint.errors import CausalmintError
from causalmint.schema.sources import File
from causalmint.tables import limits
from causalmint.tables.files import locate
from causalmint.tables.limits import BYTES
from reading import names

X = np.random.default_rng(0).normal(size=(30, 2)).round(9)
X[4, 1] = np.nan
TABLE = pd.DataFrame(X, pd.date_range("2020-01-01", periods=30, freq="h", name="t"), ["a", "温度"])


def save_with_a_title(path):
    with pd.ExcelWriter(path) as book:
        TABLE.to_excel(book, sheet_name="Data", startrow=3, startcol=1)
        book.sheets["Data"]["A1"] = "Readings"
        pd.DataFrame().to_excel(book, sheet_name="Empty")


@pytest.mark.parametrize(
    ("name", "save"),
    [
        ("plain.xlsx", TABLE.to_excel),
        ("titled.xlsx", save_with_a_title),
        ("indexed.parquet", TABLE.to_parquet),
        ("zoned.parquet", TABLE.tz_localize("Asia/Tokyo").reset_index()[::-1].to_parquet),
        ("long.parquet", TABLE.reset_index().melt("t").astype({"variable": "category"}).to_parquet),
        ("series.nc", TABLE.to_xarray().to_netcdf),
        ("records.npy", lambda path: np.save(path, TABLE.to_records())),
    ],
)
def test_one_table_in_each_format(read, name, save):
    save(read.folder / name)
    real = read.files(name)
    np.testing.assert_array_equal(real["x"][0], X)
    assert (names(real), real.attrs["step_seconds"]) == (["a", "温度"], 3600)


def test_an_index_of_periods_and_a_code_in_float32(read):
    table = TABLE.fillna(-999.9).astype("float32").to_period().rename_axis(None)
    table[::-1].to_parquet(read.folder / "x.parquet")
    real = read.files("x.parquet", missing=["-999.9"])
    np.testing.assert_array_equal(real["x"][0], X.astype("float32"))


def test_arrays_with_and_without_episodes(read):
    for array in (X, X.reshape(3, 10, 2)):
        np.save(read.folder / "x.npy", array)
        np.testing.assert_array_equal(
            read.files("x.npy")["x"], array.reshape(-1, *array.shape[-2:])
        )


def test_each_place_in_netcdf_is_a_variable(read):
    coords = {"site": ["p", "q"], "time": TABLE.index.values}
    data = xr.Dataset({"u": (("site", "time"), X.T), "height": ("site", [1, 2])}, coords)
    data.to_netcdf(read.folder / "x.nc", encoding={"u": {"_FillValue": -999.0}})
    real = read.files("x.nc")
    np.testing.assert_array_equal(real["x"][0], X)
    assert names(real) == ["u_p", "u_q"]
    assert 'left out "height"' in read.notes[0]


def test_a_new_array_in_netcdf_is_refused(read):
    TABLE.to_xarray().to_netcdf(read.folder / "x.nc")
    with pytest.raises(CausalmintError, match=r'new column\(s\) "温度"'):
        read.files("x.nc", time="t", columns=["a"], other_columns="refuse")


def test_a_workbook_with_two_sheets_needs_a_choice(read):
    with pd.ExcelWriter(read.folder / "x.xlsx") as book:
        TABLE.to_excel(book, sheet_name="One")
        (2 * TABLE).to_excel(book, sheet_name="Two")
    with pytest.raises(CausalmintError, match=r'(?s)"One", "Two".*--sheet'):
        read.files("x.xlsx")
    np.testing.assert_array_equal(read.files("x.xlsx", sheet="Two")["x"][0], 2 * X)


@pytest.mark.parametrize("suffix", ["xlsx", "parquet", "nc", "npy", "csv.gz"])
def test_a_file_that_is_not_what_it_is_called(read, suffix):
    read.write(f"x.{suffix}", "a,b\n1,2\n")
    with pytest.raises(CausalmintError, match=f"x.{suffix} cannot be read"):
        read.files(f"x.{suffix}")


@pytest.mark.parametrize("cell", ["1.013.05", "1.0135.05", "1.2x"])
@pytest.mark.parametrize("row", [0, 19])
def test_a_mistyped_number_at_either_end_is_no_note(read, row, cell):
    lines = [f"{i / 7},2.5\n" for i in range(20)]
    lines[row] = f"{cell},2.5\n"
    with pytest.raises(CausalmintError, match=f'"{cell}" in column "a" is not a number'):
        read("a,b\n" + "".join(lines))


def test_an_array_is_never_unpickled(read):
    np.save(read.folder / "x.npy", np.array([[{}, {}]]))
    with pytest.raises(CausalmintError, match="cannot be read as an array of numbers"):
        read.files("x.npy")


@pytest.mark.parametrize("suffix", ["csv", "xlsx", "parquet"])
@pytest.mark.parametrize(
    ("limit", "value", "what"),
    [
        ("ROWS", 29, "rows"),
        ("COLUMNS", 2, "columns"),
        ("CELLS", 89, "cells"),
        ("VARIABLES", 1, "variables"),
        ("VALUES", 59, "values"),
    ],
)
def test_each_limit_is_named(read, monkeypatch, suffix, limit, value, what):
    writers = {"csv": TABLE.to_csv, "xlsx": TABLE.to_excel, "parquet": TABLE.to_parquet}
    writers[suffix](read.folder / f"x.{suffix}")
    monkeypatch.setattr(limits, limit, value)
    with pytest.raises(CausalmintError, match=f"{what}.*, and the limit is {value}"):
        read.files(f"x.{suffix}")


def test_a_huge_file_is_refused_unread(tmp_path):
    with (tmp_path / "x.csv").open("wb") as file:
        file.truncate(BYTES + 1)
    with pytest.raises(CausalmintError, match=r"bytes in x\.csv, and the limit is 2,000,000,000"):
        locate(File(path="x.csv"), tmp_path)


def test_arrays_whose_axes_are_ambiguous_and_a_folder_without_tables(read):
    for name, shape in {"a.npy": (2, 3, 2), "b.npy": (2, 3, 2), "c.npy": (2, 2, 2, 2)}.items():
        np.save(read.folder / name, np.ones(shape))
    xr.Dataset({"u": (("p", "q"), X)}).to_netcdf(read.folder / "d.nc")
    for files, message in {
        ("a.npy", "b.npy"): "Several arrays hold episodes",
        ("c.npy",): "Save numbers as",
        ("d.nc",): "Say which is time",
    }.items():
        with pytest.raises(CausalmintError, match=message):
            read.files(*files)
    (read.folder / "none").mkdir()
    with pytest.raises(CausalmintError, match="holds no table"):
        locate(File(path="none"), read.folder)


READ_PREDICTIONS = """
import sys
from pathlib import Path

for library in ("h5py", "netCDF4", "cftime", "python_calamine", "pooch"):
    sys.modules[library] = None  # Importing it now fails.

import causalmint.evaluation.predictions
from causalmint.tables.graphs import GraphTable

for path in sorted(Path(sys.argv[1]).iterdir()):
    print(path.suffix, GraphTable(path, ["a", "b"], print).matrix().to_numpy().tolist())
"""


def test_predictions_are_read_without_the_libraries_of_other_formats(tmp_path):
    scores = pd.DataFrame([[0.5, 1.5], [2.5, 3.5]], columns=["a", "b"])
    scores.to_csv(tmp_path / "scores.csv", index=False)
    scores.to_parquet(tmp_path / "scores.parquet")
    np.save(tmp_path / "scores.npy", scores.to_numpy())
    printed = subprocess.check_output([sys.executable, "-c", READ_PREDICTIONS, tmp_path], text=True)
    assert printed.splitlines() == [
        f"{suffix} [[0.5, 1.5], [2.5, 3.5]]" for suffix in (".csv", ".npy", ".parquet")
    ]
