"""`causalmint add` drafts an entry for each sample file, and that entry reads the right values.

The samples of priors are in test_priors.py, and those of predictions in test_predictions.py.
"""

import shutil
import sys

import numpy as np
import pandas as pd
import pytest
import xarray as xr

from adding import (
    DAY,
    HOUR,
    INPUTS,
    MINUTE,
    MONTH,
    PLAIN,
    WORKING_DAY,
    YEAR,
    Series,
    named,
    nameless,
)
from causalmint.tables.layout import HeaderFinder


def table(name, **options):
    return pd.read_csv(INPUTS / name, **options)


def values(name):
    """Return the columns that follow the time."""
    return table(name).iloc[:, 1:]


def default_fill():
    """Return the values of default_fill.nc, with gaps where nothing was written."""
    with xr.open_dataset(INPUTS / "default_fill.nc", decode_cf=False) as raw:
        return PLAIN.mask(raw.to_dataframe()[list(PLAIN)].to_numpy() > 1e36)


DAILY = Series(PLAIN, DAY, "2021-01-01")
HOURLY = Series(PLAIN, HOUR, "2021-03-13")
MONTHLY = Series(PLAIN, MONTH, "1990-01-01")
QUARTERLY = Series(PLAIN, 3 * MONTH, "1945-01-01")
WITH_A_DAILY_CYCLE = Series(values("unix_seconds_twin.csv"), HOUR, "2021-03-13")
FOUR_INDICES = table("same_names.txt", sep=" ").iloc[:, 2:]

READ_WITHOUT_OPTIONS = {
    "plain.csv": DAILY,
    "newest_first.csv": Series(PLAIN, WORKING_DAY, "2021-01-04"),
    "newest_first_quarters.csv": QUARTERLY,
    "quarters.csv": QUARTERLY,
    "newest_first_years.csv": Series(PLAIN, YEAR, "1720-01-01"),
    "code_99_99.csv": Series(values("code_99_99.csv").replace(-99.99, np.nan), MONTH, "1990-01-01"),
    "export_dec_1.csv": Series(table("export_dec_1.csv", sep=";", decimal=",")),
    "export_cols_1.csv": Series(table("export_cols_1.csv")),
    "long_by_step.csv": Series(PLAIN),
    "year_dot_month.csv": MONTHLY,
    "hhmm.csv": Series(PLAIN, MINUTE),
    "unix_seconds.csv": WITH_A_DAILY_CYCLE,
    "unix_seconds_twin.csv": WITH_A_DAILY_CYCLE,
    "summary_row.csv": Series(PLAIN),
    "stuck.csv": Series(values("stuck.csv"), DAY, "2021-01-01"),
    "ampm.csv": HOURLY,
    "booleans.csv": Series(values("booleans.csv"), DAY, "2021-01-01"),
    "units_rows.dat": HOURLY,
    "comment_block.txt": Series(nameless(np.loadtxt(INPUTS / "comment_block.txt"))),
    "footer.csv": DAILY,
    "logger_commas.csv": Series(named(PLAIN, "Temp, C", "RH, %", "Light, lux"), HOUR, "2021-03-13"),
    "rare_words.csv": Series(table("rare_words.csv")[["a", "b"]]),
    "same_names.txt": Series(
        named(FOUR_INDICES, "EAST", "ANOM", "WEST", "ANOM_2"), MONTH, "1990-01-01"
    ),
    "month_starts_us.csv": MONTHLY,
    "hour_24.csv": Series(PLAIN, HOUR, "2021-03-13 01:00"),
    "cest.csv": Series(PLAIN, HOUR, "2021-05-11 22:00"),
    "decimal_hours.csv": Series(PLAIN, HOUR / 2, "2021-01-01"),
    "write_table.tsv": Series(PLAIN),
    "utf16.txt": DAILY,
}
BINARY = {
    "default_fill.nc": Series(default_fill(), DAY, "2021-01-01"),
    "noleap.nc": Series(PLAIN, DAY, "2000-01-01"),
    "calendar_360.nc": Series(PLAIN, DAY, "2000-01-01"),
    "months_since.nc": MONTHLY,
    "origin_1582.nc": Series(PLAIN, DAY, "1996-01-01"),
    "arrays.npz": Series(nameless(PLAIN)),
    "matlab.mat": Series(nameless(PLAIN)),
    "table.h5": Series(nameless(PLAIN)),
}
EXPECTED_NOTES = {
    "stuck.csv": '"c" is frozen at 20 from step 151 to 300',
    "rare_words.csv": 'left out "stopped"',
    "summary_row.csv": 'left out 1 line(s) below the data, from "Average',
    "logger_commas.csv": 'Left out "#"',
    "unix_seconds.csv": "clocks: day",
    "unix_seconds_twin.csv": "clocks: day",
}
SUBJECTS = [rows[list(PLAIN)] for _, rows in table("subjects.csv").groupby("subject")]
ASKED_ABOUT = {
    "mmss.csv": (["minutes and seconds", "hours and minutes"], Series(values("mmss.csv"), 1)),
    "subjects.csv": (["--episode subject"], Series(SUBJECTS)),
    "transposed.csv": (["steps are columns"], Series(PLAIN)),
    "years_across.csv": (["steps are columns"], Series(PLAIN[:60], YEAR, "1960-01-01")),
    "zero_as_code.csv": (
        ["--missing a_qc=0"],
        Series(values("zero_as_code.csv").replace({"a_qc": {0: np.nan}}), DAY, "2021-01-01"),
    ),
}
NEWEST_FIRST = {
    "newest_first.csv": "date",
    "newest_first_quarters.csv": "period",
    "newest_first_years.csv": "Year",
}
GUESSERS = ["find_separator", "count_footer", "find_decimal", "find_format"]


def forbid_guessing(patch):
    """Make each guesser fail, in every module that has it."""

    def guess(*_):
        pytest.fail("Something was guessed.")

    modules = [module for name, module in sys.modules.items() if "causalmint.tables." in name]
    patch.setattr(HeaderFinder, "find_header", guess)
    for name in GUESSERS:
        holders = [module for module in modules if hasattr(module, name)]
        assert holders, name
        for module in holders:
            patch.setattr(module, name, guess)
    # This looks for a time among the columns that are left out. It can refuse, but sets no value.
    patch.setattr("causalmint.tables.series.require_oldest_first", lambda *_: None)


def check_entry(desk, expected):
    """Check what the entry reads, and that it holds all that is needed to do so."""
    with pytest.MonkeyPatch.context() as patch:
        forbid_guessing(patch)
        expected.check(desk.ingest())
    if "time" not in desk.entry["source"]:  # Then the check of the rows' direction must pass too.
        expected.check(desk.ingest())


@pytest.mark.parametrize("name", READ_WITHOUT_OPTIONS)
def test_a_sample_is_read_without_options(desk, name):
    output = desk.add(INPUTS / name)
    check_entry(desk, READ_WITHOUT_OPTIONS[name])
    if name in EXPECTED_NOTES:
        assert EXPECTED_NOTES[name] in output


@pytest.mark.parametrize("name", BINARY)
def test_a_binary_sample_is_read_without_options(desk, name):
    desk.add(INPUTS / name)
    BINARY[name].check(desk.ingest())


@pytest.mark.parametrize("name", ASKED_ABOUT)
def test_an_ambiguous_sample_is_read_by_the_printed_command(desk, name):
    phrases, expected = ASKED_ABOUT[name]
    message = desk.refusal(INPUTS / name)
    assert all(phrase in message for phrase in phrases), message
    desk.follow(message)
    check_entry(desk, expected)


@pytest.mark.parametrize("key", ["separator", "header", "footer", "decimal", "time_format"])
def test_a_key_that_is_not_recorded_is_guessed(desk, monkeypatch, key):
    source = {
        "files": [{"path": str(INPUTS / "export_dec_1.csv")}],
        **{"separator": ";", "decimal": ",", "header": 1, "first_row": 2, "footer": 0},
        **{"time": "a", "time_format": "number"},
    }
    del source[key]
    desk.write_entry(source)
    forbid_guessing(monkeypatch)
    with pytest.raises(pytest.fail.Exception, match="guessed"):
        desk.ingest()


def test_years_of_this_century_are_not_times_of_day(desk):
    desk.write({"years.csv": PLAIN[:28].assign(year=range(2000, 2028))})
    desk.add("years.csv")
    check_entry(desk, Series(PLAIN[:28], YEAR, "2000-01-01"))


def test_day_numbers_of_a_spreadsheet_are_dates(desk):
    dated = table("unix_seconds_twin.csv", parse_dates=["timestamp"])
    days = (dated["timestamp"] - pd.Timestamp("1899-12-30")) / pd.Timedelta("1D")
    desk.write({"days.csv": dated.assign(timestamp=days.round(6))})
    assert "clocks: day" in desk.add("days.csv")
    check_entry(desk, WITH_A_DAILY_CYCLE)


@pytest.mark.parametrize(("name", "time"), NEWEST_FIRST.items())
def test_add_refuses_to_drop_a_time_that_falls(desk, name, time):
    message = desk.refusal(INPUTS / name, "--drop", time)
    assert "time may run backwards" in message
    desk.follow(message)
    READ_WITHOUT_OPTIONS[name].check(desk.ingest())


@pytest.mark.parametrize(("name", "time"), NEWEST_FIRST.items())
def test_ingest_refuses_to_drop_a_time_that_falls(desk, name, time):
    desk.write_entry({"files": [{"path": str(INPUTS / name)}], "drop": [time]})
    message = desk.error("stage", "ingest", "mine")
    assert "time may run backwards" in message
    desk.follow(message)
    READ_WITHOUT_OPTIONS[name].check(desk.ingest())


def export_again(desk, kind):
    """Add the first export of a kind, and put the second in its place."""
    shutil.copy(INPUTS / f"export_{kind}_1.csv", desk.root / "export.csv")
    desk.add("export.csv")
    shutil.copy(INPUTS / f"export_{kind}_2.csv", desk.root / "export.csv")


CHANGES = [("dec", '"50.0" in column "c"'), ("cols", 'new column(s) "row_id"')]


@pytest.mark.parametrize(("kind", "cause"), CHANGES)
def test_a_changed_export_is_refused_with_its_pin_and_without(desk, kind, cause):
    export_again(desk, kind)
    assert "export.csv has the wrong hash" in desk.error("stage", "ingest", "mine")
    desk.write_entry(desk.entry["source"] | {"files": [{"path": "export.csv"}]})
    assert cause in desk.error("stage", "ingest", "mine")


@pytest.mark.parametrize(("kind", "cause"), CHANGES)
def test_replacing_does_not_read_a_changed_export_in_another_way(desk, kind, cause):
    export_again(desk, kind)
    assert cause in desk.refusal("--replace")


def test_a_new_column_is_left_out_by_the_printed_command(desk):
    export_again(desk, "cols")
    desk.follow(desk.refusal("--replace"))
    check_entry(desk, Series(table("export_cols_2.csv")[["a", "b", "c"]]))


def test_a_year_in_each_row_is_one_monthly_series(desk):
    message = desk.refusal(INPUTS / "year_by_month.txt")
    assert 'found only "value", with 720 steps of 1 month' in message


def test_two_files_with_a_year_in_each_row_are_two_variables(desk):
    north = table("year_by_month.txt", sep=r"\s+", index_col="YEAR")
    south = pd.DataFrame(north.to_numpy()[::-1], north.index, north.columns)
    shutil.copy(INPUTS / "year_by_month.txt", desk.root / "north.txt")
    desk.write({"south.txt": south.reset_index().to_string(index=False)})
    desk.add("north.txt", "south.txt", "--each-file", "entity", "--name-after-files")
    months = pd.DataFrame({"north": north.to_numpy().ravel(), "south": south.to_numpy().ravel()})
    check_entry(desk, Series(months, MONTH, "1950-01-01"))


@pytest.mark.parametrize(
    ("name", "options", "expected"),
    [
        (
            "logger_commas.csv",
            ["--time", "Date Time, GMT+01:00"],
            READ_WITHOUT_OPTIONS["logger_commas.csv"],
        ),
        ("month_starts_us.csv", ["--step", "1MS"], MONTHLY),
        ("newest_first.csv", ["--step", "row"], Series(PLAIN)),
    ],
    ids=["a comma in the time's name", "months", "rows"],
)
def test_a_sample_with_options(desk, name, options, expected):
    desk.add(INPUTS / name, *options)
    check_entry(desk, expected)


def test_1MS_is_months_and_not_a_millisecond(desk):
    assert "too short" in desk.refusal(INPUTS / "plain.csv", "--step", "1MS")  # 10 months
    weeks = pd.date_range("2021-01-01", periods=300, freq="7D")
    desk.write({"weeks.csv": PLAIN.assign(date=weeks)})
    desk.add("weeks.csv", "--step", "1MS")
    check_entry(desk, Series(PLAIN.set_index(weeks).resample("MS").mean(), MONTH, "2021-01-01"))


WITH_WEEKENDS = PLAIN.set_index(pd.bdate_range("2021-01-04", periods=300)).asfreq("D")
SHORT_ENTRIES = [
    ("plain.csv", {"time": "date"}, DAILY),
    ("plain.csv", {"time": "date", "drop": ["c"]}, Series(PLAIN[["a", "b"]], DAY, "2021-01-01")),
    ("newest_first.csv", {"time": "date"}, Series(WITH_WEEKENDS, DAY, "2021-01-04")),
    ("quarters.csv", {"drop": ["date"]}, Series(PLAIN)),
    ("ampm.csv", {"drop": ["time"]}, Series(PLAIN)),
    ("booleans.csv", {"time": "date", "drop": ["c"]}, Series(PLAIN[["a", "b"]], DAY, "2021-01-01")),
    ("long_by_step.csv", {"time": "time", "entity": "variable"}, Series(PLAIN)),
    ("subjects.csv", {"episode": "subject"}, Series(SUBJECTS)),
    ("mmss.csv", {"time": "time"}, Series(values("mmss.csv"), MINUTE)),
    ("unix_seconds.csv", {"time": "timestamp"}, Series(values("unix_seconds.csv"))),
    ("unix_seconds_twin.csv", {"time": "timestamp"}, WITH_A_DAILY_CYCLE),
    ("month_starts_us.csv", {"time": "date", "time_format": "%m/%d/%Y"}, MONTHLY),
    ("export_dec_1.csv", {}, READ_WITHOUT_OPTIONS["export_dec_1.csv"]),
    ("export_cols_1.csv", {}, READ_WITHOUT_OPTIONS["export_cols_1.csv"]),
    (
        "code_99_99.csv",
        {"time": "date", "codes": {name: [-99.99] for name in PLAIN}},
        READ_WITHOUT_OPTIONS["code_99_99.csv"],
    ),
    ("default_fill.nc", {"time": "time", "codes": {"c": [9.96921e36]}}, BINARY["default_fill.nc"]),
    (
        "logger_commas.csv",
        {"time": "Date Time, GMT+01:00", "drop": ["#"]},
        READ_WITHOUT_OPTIONS["logger_commas.csv"],
    ),
]


@pytest.mark.parametrize(("name", "keys", "expected"), SHORT_ENTRIES)
def test_an_entry_that_records_no_layout_keeps_its_values(desk, name, keys, expected):
    desk.write_entry({"files": [{"path": str(INPUTS / name)}], **keys})
    expected.check(desk.ingest())
