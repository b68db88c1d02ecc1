"""Tables are read as statistics offices, climate archives, loggers and R write them."""

import numpy as np
import pandas as pd
import pytest

from adding import DAY, HOUR, MONTH, PLAIN, WORKING_DAY, YEAR, Series, named
from causalmint.tables.questions import AmbiguousInput

ABC = PLAIN[:48]
MONTHS = pd.date_range("2016", periods=48, freq="MS")
QUARTERS = pd.date_range("2008", periods=48, freq="QS")
HOURS = pd.date_range("2021-03-13", periods=48, freq="h")
AUTUMN = pd.date_range("2021-11-06", periods=48, freq="h", tz="America/New_York")
CALENDAR = ["year", "day_of_year", "month", "day", "hour", "minute"]
GERMAN = "Januar Februar März April Mai Juni Juli August September Oktober November Dezember"
SEASONS = "DJF JFM FMA MAM AMJ MJJ JJA JAS ASO SON OND NDJ"
ROMAN = np.array(["I", "II", "III", "IV"])[QUARTERS.quarter - 1]
MONTHLY = Series(ABC, MONTH, "2016-01-01")
QUARTERLY = Series(ABC, 3 * MONTH, "2008-01-01")
HOURLY = Series(ABC, HOUR, "2021-03-13")


def rows(separator=",", **times):
    """Return the text of a table that has these columns of times, and then those of ABC."""
    return pd.DataFrame(times).join(ABC).to_csv(index=False, sep=separator, lineterminator="\n")


def newest_first(text):
    header, *lines = text.splitlines()
    return "\n".join([header, *lines[::-1]])


TIMES = {
    "2016Jan": (rows(Date=MONTHS.strftime("%Y%b")), MONTHLY),
    "2016M01": (rows(Date=MONTHS.strftime("%YM%m")), MONTHLY),
    "a year and a German month": (rows(";", Jahr=MONTHS.year, M=GERMAN.split() * 4), MONTHLY),
    "a season and a year": (rows(" ", SEAS=SEASONS.split() * 4, YR=MONTHS.year), MONTHLY),
    "a decimal year": (rows(year=(MONTHS.year + (MONTHS.month - 1) / 12).round(3)), MONTHLY),
    "the start and the end": (
        rows(start=MONTHS.strftime("%Y%m%d"), end=MONTHS.shift(1, "ME").strftime("%Y%m%d")),
        MONTHLY,
    ),
    "I/2008": (rows(Date=ROMAN + QUARTERS.strftime("/%Y")), QUARTERLY),
    "Q1 08": (rows(Date=QUARTERS.to_period().strftime("Q%q %y")), QUARTERLY),
    "a year and Q1": (rows(Year=QUARTERS.year, P=QUARTERS.to_period().strftime("Q%q")), QUARTERLY),
    "a year and a quarter": (rows(Jahr=QUARTERS.year, Quartal=QUARTERS.quarter), QUARTERLY),
    "years since 2000": (rows(Year=range(2000, 2048)), Series(ABC, YEAR, "2000-01-01")),
    "a short year in parts": (
        rows(" ", YY=HOURS.year % 100, MM=HOURS.month, DD=HOURS.day, hh=HOURS.hour),
        HOURLY,
    ),
    "a date and the hour that ends": (
        rows(Date=HOURS.strftime("%Y%m%d"), HH=HOURS.hour + 1),
        Series(ABC, HOUR, "2021-03-13 01:00"),
    ),
    "dots in the clock": (
        rows(";", D=HOURS.strftime("%d/%m/%Y"), T=HOURS.strftime("%H.%M.%S")),
        HOURLY,
    ),
    "AM between spaces": (
        rows(" ", Date=HOURS.strftime("%m/%d/%Y"), Time=HOURS.strftime("%I:%M %p")).replace(
            '"', ""
        ),
        HOURLY,
    ),
    "spans": (rows(Time=HOURS.strftime("%d.%m.%Y %H:%M - %d.%m.%Y %H:59")), HOURLY),
    "a spreadsheet's days": (rows(Date=(44268 + np.arange(48) / 24).round(6)), HOURLY),
    "an age before the present": (rows(**{"Age [ka BP]": range(48, 0, -1)}), Series(ABC)),
    "Jan-1-2016": (rows(Date=MONTHS.strftime("%b-%-d-%Y")), MONTHLY),
    "ISO intervals": (rows(Period=HOURS.strftime("%FT%T/%FT%H:59:59")), HOURLY),
    "seconds by name": (rows(**{"Time (s)": np.arange(48) / 2}), Series(ABC, 0.5)),
    "a zone in its own column": (
        rows(time=AUTUMN.strftime("%F %R"), tz=AUTUMN.strftime("%Z")),
        Series(ABC, HOUR, "2021-11-06 04:00"),
    ),
    "working days east of Greenwich": (
        rows(Date=pd.bdate_range("2021-01-04", periods=48, tz="Asia/Tokyo")),
        Series(ABC, WORKING_DAY, "2021-01-04"),
    ),
}


@pytest.mark.parametrize("order", [str, newest_first])
@pytest.mark.parametrize("name", TIMES)
def test_a_time_is_read_whichever_way_the_rows_run(read, name, order):
    text, expected = TIMES[name]
    expected.check(read(order(text)))


@pytest.mark.parametrize(
    "labels",
    [
        [f"{year}/{year % 100 + 1}" for year in range(1950, 1998)],
        pd.date_range("2021", periods=48).strftime("%b %d"),
        MONTHS.strftime("around %B %Y"),
        [f"t{step}" for step in range(48)],
    ],
)
def test_labels_that_cannot_be_read_still_tell_the_direction(read, labels):
    Series(ABC).check(read(rows(when=labels)))
    with pytest.raises(AmbiguousInput) as raised:
        read(newest_first(rows(when=labels)))
    options = raised.value.first_question.likeliest
    Series(ABC).check(read(newest_first(rows(when=labels)), **options))


def test_a_remark_about_one_subject_is_not_put_in_the_recipe(desk):
    table = PLAIN.astype(object).assign(subject=np.arange(300) // 15)
    table.loc[20, "a"] = "Jo Smith refused"
    desk.write({"t.csv": table})
    message = desk.refusal("t.csv", "--episode", "subject")
    assert "would publish it" in message
    assert "causalmint add" not in message


def test_an_age_that_is_left_out_tells_the_direction(read):
    with pytest.raises(AmbiguousInput, match="time may run backwards"):
        read(rows(**{"Time (ka)": range(48)}), drop=["Time (ka)"])


def test_a_count_down_is_not_taken_for_the_time(read):
    with pytest.raises(AmbiguousInput) as raised:
        read(rows(life=range(48, 0, -1)), drop=["life"])
    assert raised.value.first_question.likeliest == {"order": "oldest-first"}


def test_rows_of_mostly_words_at_either_end_are_data(read):
    table = ABC.astype(object).assign(Year=range(1960, 2008))[["Year", *ABC]]
    table.loc[[0, 1, 47], ["b", "c"]] = "nd"
    with pytest.raises(AmbiguousInput, match='line 2: "nd"'):
        read(table.to_csv(index=False))


def test_years_across_beside_several_labels(read):
    table = named(ABC.T, *map(str, range(1960, 2008))).assign(end="")
    table.insert(0, "Code", ["AUT", "BEL", "CHE"])
    table.insert(0, "Country", list(ABC))
    text = '"Data Source","Made up",\n\n' + table.to_csv(index=False).replace(",end", ",")
    Series(ABC, YEAR, "1960-01-01").check(read(text, transpose=True))


def test_labels_across_tell_the_direction_too(desk):
    table = named(ABC[::-1].T, *(f"FY{year}" for year in range(2019, 1971, -1)))
    desk.write({"t.csv": table.assign(name=list(ABC))[["name", *table]]})
    desk.follow(desk.refusal("t.csv"))
    Series(ABC).check(desk.ingest())


def test_a_logger_that_starts_again_has_one_table(read):
    header, *lines = rows(time=HOURS).splitlines()
    HOURLY.check(read("\n".join([header, *lines[:20], "", header, *lines[20:]])))
    with pytest.raises(AmbiguousInput, match="another table starts on line 51"):
        read("\n".join([header, *lines, "", "Weighted", header, *lines]))


def test_names_of_several_lines_are_joined(read):
    names = pd.MultiIndex.from_tuples(
        [("x", "min"), ("x", "max"), ("y", "min")], names=["at", "of"]
    )
    table = ABC.set_axis(names, axis=1).set_axis(
        pd.Index(HOURS.as_unit("s").asi8, name="unix_time")
    )
    Series(named(ABC, "x min", "x max", "y min"), HOUR, "2021-03-13").check(read(table.to_csv()))


def test_r_prints_row_names_and_times_between_spaces(read):
    lines = rows(" ", row=range(1, 49), date=HOURS).replace('"', "").removeprefix("row ")
    HOURLY.check(read(lines))
    MONTHLY.check(read(ABC.set_axis(MONTHS.strftime("%b %Y")).to_string()))


def test_a_nameless_day_of_the_year_is_not_taken_for_the_month(read):
    minutes = pd.date_range("2016-01-01 00:30", periods=48, freq="min")
    parts = dict(enumerate(getattr(minutes, part) for part in CALENDAR))
    text = pd.DataFrame(parts).join(ABC).to_csv(index=False, header=False, sep=" ")
    real = read(text)
    assert (real.attrs["step_seconds"], real.sizes["time"]) == (60, 48)


def test_a_minus_sign_separates_columns_that_touch(read):
    real = read(" SST SSTA\n25.1-0.3\n24.9 0.2\n26.0-1.5\n")
    np.testing.assert_array_equal(real["x"][0], [[25.1, -0.3], [24.9, 0.2], [26, -1.5]])


def test_words_after_the_last_column_are_named_and_left_out(read):
    text = rows(" ", date=pd.date_range("2021", periods=48)).rstrip() + " Provisional"
    Series(ABC, DAY, "2021-01-01").check(read(text))
    assert 'such as "Provisional"' in read.notes[0]
