"""Tables and priors: the right values, or a message that names the place."""

import numpy as np
import pytest

from causalmint.errors import CausalmintError
from causalmint.generators.causaltime.ingest import ingest
from causalmint.metadata.sources import SeriesSource

NAN = np.nan
CLEAN = """t,a,b
2020-01-01 00:00,1,10
2020-01-01 01:00,2,
2020-01-01 02:00,3,30
2020-01-01 04:00,5,50
"""
VALUES = [[[1, 10], [2, NAN], [3, 30], [NAN, NAN], [5, 50]]]
HEADER, *ROWS = CLEAN.splitlines()


@pytest.fixture
def read(tmp_path):
    def read(*texts, prior=None, **options):
        files = {f"{i}.csv": text for i, text in enumerate(texts)}
        source = {"files": [{"path": name} for name in files], "time": "t"} | options
        for name, text in (files | {"prior.csv": prior or ""}).items():
            (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return ingest(SeriesSource.model_validate(source), lambda file: tmp_path / file.path)

    return read


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace(",", " , "),
        CLEAN.replace("\n", "\n\n"),
        "\n\n" + CLEAN,
        CLEAN.replace("\n", ",,\n"),
        CLEAN + ",,\n",
        CLEAN.replace("\n", "\n,,\n"),
        CLEAN.replace("2,\n", "2,N/A\n"),
        CLEAN.replace("2020-01-01 04:00", "2020-01-01T06:00+02:00")
        .replace(":00,1,", ":00Z,1,")
        .replace(":00,2,", ":00Z,2,")
        .replace(":00,3,", ":00Z,3,"),
        "\n".join([HEADER, *reversed(ROWS)]),
    ],
)
def test_forms_of_one_table(read, text):
    real = read(text)
    np.testing.assert_array_equal(real["x"], VALUES)
    assert real["variable"].values.tolist() == ["a", "b"]
    assert real.attrs["step_seconds"] == 3600


def test_several_files_are_one_table_matched_by_column_name(read):
    real = read(
        "\n".join([HEADER, *ROWS[:2]]), "b,a,t\n30,3,2020-01-01 02:00\n50,5,2020-01-01 04:00"
    )
    np.testing.assert_array_equal(real["x"], VALUES)


def test_long_form_with_episodes_and_a_valid_range(read):
    text = """t,who,site,u,v,note
        2020-01-02,p,007,1,2,x
        2020-01-01,p,007,3,4,x
        2020-01-01,p,NA,5,999,x
        2021-06-01,q,NA,7,8,x"""
    real = read(text, episode="who", entity="site", columns=["u", "v"], valid={"v": {"max": 99}})
    assert real["variable"].values.tolist() == ["u_007", "u_NA", "v_007", "v_NA"]
    expected = [[[3, 5, 4, NAN], [1, NAN, 2, NAN]], [[NAN, 7, NAN, 8], [NAN] * 4]]
    np.testing.assert_array_equal(real["x"], expected)


def test_without_times_rows_are_steps_and_a_row_of_empty_cells_is_a_gap(read):
    real = read("a,b\n1,2\n,\n\n3,4\n,\n", time=None)
    np.testing.assert_array_equal(real["x"], [[[1, 2], [NAN, NAN], [3, 4]]])


def test_values_keep_every_digit(read):
    values = np.random.default_rng(0).normal(size=(200, 2))
    text = "a,b\n" + "\n".join(f"{a!r},{b!r}" for a, b in values.tolist())
    np.testing.assert_array_equal(read(text, time=None)["x"][0], values)


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (
            CLEAN.replace(",30", ",30 mg"),
            {},
            '0.csv, line 4: "30 mg" in column "b" is not a number',
        ),
        (CLEAN.replace(",30", ",inf"), {}, 'line 4: "inf" in column "b" is not a number'),
        ("\n" + CLEAN.replace(",30", ',"3,0"'), {}, 'line 5: "3,0" in column "b" is not a number'),
        (CLEAN.replace(",30", ",1e39"), {}, "too large for float32"),
        (CLEAN.replace(",30", ""), {}, "line 4: this row has fewer cells"),
        (CLEAN.replace(",30", ",30,31"), {}, "line 4"),
        (CLEAN.replace(",10", ",10,11"), {}, "line 2"),
        ("\n" + CLEAN.replace(",10", ",10,11"), {}, "line 3"),
        (CLEAN.replace(",", ";"), {}, "separated by commas"),
        (CLEAN.replace("a", "é").encode("cp1252"), {}, "UTF-8"),
        ("", {}, "0.csv"),
        (HEADER, {}, "no rows below its header"),
        (CLEAN.replace("a,b", "a,a"), {}, 'two columns named "a"'),
        (CLEAN.replace("a,b", ",b"), {}, "a column without a name"),
        (CLEAN, {"columns": ["a", "bb"]}, 'no column "bb". The nearest is "b"'),
        (CLEAN, {"columns": ["a"]}, "two variables or more"),
        (CLEAN, {"valid": {"aa": {"min": 0}}}, 'Did you mean "a"'),
        (CLEAN, {"entity": "b"}, 'line 3: "" in column "b" is empty'),
        (CLEAN, {"time_format": "%Q"}, "time_format cannot be used"),
        (CLEAN.replace("2020-01-01", "01/02/2020"), {}, "line 2: .* source.time_format"),
        (CLEAN.replace("2020-01-01 04:00", "now"), {}, 'line 5: "now" .* is not a time'),
        (CLEAN.replace("04:00", "04:00+02:00"), {}, "line 5: .* has a UTC offset, unlike"),
        (CLEAN.replace("04:00", "02:00"), {}, "line 5: an earlier row has the same time"),
        (CLEAN.replace("04:00", "04:20"), {}, "line 5: .* whole number of steps of 1:00:00"),
        (CLEAN.replace("2020-01-01 04", "2220-01-01 04"), {}, "line 5: .* stretches 4 rows"),
        ("t,e,a,a_b\n2020-01-01,b_c,1,2\n2020-01-01,c,1,2", {"entity": "e"}, 'named "a_b_c"'),
    ],
)
def test_a_bad_table_is_refused_with_its_cause(read, text, options, message):
    with pytest.raises(CausalmintError, match=f"(?s){message}"):
        read(text, **options)


COORDINATES = {"coordinates": {"file": {"path": "prior.csv"}}}
MATRIX = {"matrix": {"path": "prior.csv"}}


def test_priors_are_matched_by_name_and_causes_are_rows(read):
    real = read(CLEAN, prior="name,longitude,latitude\nz,0,0\nb,3,4\na,1,2", **COORDINATES)
    assert [real["latitude"].values.tolist(), real["longitude"].values.tolist()] == [[2, 4], [1, 3]]
    real = read(CLEAN, prior=",b,a\nb,0,0\na,1,0", **MATRIX)
    assert real["matrix"].values.tolist() == [[False, True], [False, False]]


@pytest.mark.parametrize(
    ("prior", "options", "message"),
    [
        ("name,latitude,longitude\na,1,2", COORDINATES, 'no row for the variable "b"'),
        ("name,latitude,longitude\na,1,2\nb,116,39", COORDINATES, 'line 3: "116".*not a latitude'),
        ("name,latitude,longitude\na,1,2\nb,,39", COORDINATES, "line 3: .* is not a number"),
        ("name,latitude,longitude\na,1,2\na,1,2\nb,1,2", COORDINATES, "line 3: .* earlier row"),
        (",a,b\na,1,0.5\nb,0,1", MATRIX, 'line 2: "0.5" in column "b" is neither 0 nor 1'),
        (",a,c\na,1,0\nb,0,1", MATRIX, 'no column "b"'),
    ],
)
def test_a_bad_prior_is_refused_with_its_cause(read, prior, options, message):
    with pytest.raises(CausalmintError, match=message):
        read(CLEAN, prior=prior, **options)
