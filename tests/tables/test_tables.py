"""Text as people save it gives the right values, or a message that names the bad line."""

import gzip
import io
import re
import zipfile

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from causalmint.errors import CausalmintError
from causalmint.schema.sources import SeriesSource
from causalmint.tables import limits
from causalmint.tables.ingest import ingest
from causalmint.tables.text import find_separator
from reading import names

NAN = np.nan
CLEAN = """t,a,b
2020-01-01 00:00,1.5,10
2020-01-01 01:00,2.25,
2020-01-01 02:00,-3.5,1030
2020-01-01 04:00,5,50
"""
VALUES = [[[1.5, 10], [2.25, NAN], [-3.5, 1030], [NAN, NAN], [5, 50]]]
HEADER, *ROWS = CLEAN.splitlines()
GERMAN = CLEAN.replace(",", ";").replace(".", ",")
ALIGNED = """t                     a     b
2020-01-01 00:00   1.5     10
2020-01-01 01:00   2.25
2020-01-01 02:00  -3.5   1030
2020-01-01 04:00   5       50
"""
FORMS = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "semicolons": CLEAN.replace(",", ";"),
    "bars": CLEAN.replace(",", "|"),
    "aligned": ALIGNED,
    "aligned and whole": ALIGNED.replace("2.25", "2.25    NA"),
    "decimal commas": GERMAN,
    "decimal commas and thousands": GERMAN.replace("1030", "1.030"),
    "decimal commas in quotes": re.sub(r"(-?\d)\.(\d+)", r'"\1,\2"', CLEAN),
    "thousands": CLEAN.replace("1030", '"1,030"'),
    "a typeset minus": CLEAN.replace(",-", ",\u2212"),
    "byte-order mark": "\ufeff" + CLEAN,
    "Windows": CLEAN.replace("\n", "\r\n"),
    "old Mac": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "all quoted": re.sub(r"[^,\n]+", r'"\g<0>"', CLEAN),
    "quotes after spaces": re.sub(r"[^,\n]+", r'"\g<0>"', CLEAN).replace(",", ", "),
    "a rule under the header": ALIGNED.replace("b\n", "b\n---------- -----  ----  -----\n"),
    "a title": "Readings of 2020\n" + CLEAN,
    "a title with commas": "Site 4, north, by day\n\n" + CLEAN,
    "a spreadsheet's title": "Readings,,\n,,\n" + CLEAN,
    "comments": "# exported\n# by a logger\n" + CLEAN,
    "units": CLEAN.replace("b\n", "b\ntime,m,kg\n"),
    "units in brackets": CLEAN.replace("b\n", "b\n,[m/s],[m/s]\n"),
    "groups above the names": ",inside,\n" + CLEAN,
    "details above": "Exported,2024-01-31\nRows,4\n\n" + CLEAN,
    "a total": CLEAN + "Total,5.25,1090\n",
    "a total and notes": CLEAN + "\nMean,1.3,363\nSource: ours, 2020, all, of it\n2020 is final\n",
    "a comment among the rows": CLEAN.replace(ROWS[2], f"# restarted\n{ROWS[2]}"),
    "the header again": CLEAN.replace(ROWS[2], f"{HEADER}\n{ROWS[2]}"),
    "a spreadsheet's error": CLEAN.replace("25,\n", "25,#DIV/0!\n"),
    "dots for a gap": CLEAN.replace("25,\n", "25,..\n"),
    "percent signs": re.sub(r"(?<=\d0)\n", "%\n", CLEAN),
    "UTF-16": CLEAN.encode("utf-16"),
    "a date and a time of day": CLEAN.replace("t,", "day,hour,").replace(" ", ","),
    "R's row names": "\n".join([HEADER, *(f"{i},{row}" for i, row in enumerate(ROWS, 1))]),
    "Excel's hint": "sep=;\n" + GERMAN,
    "empty lines": "\n\n" + CLEAN.replace("\n", "\n\n"),
    "empty rows": CLEAN.replace("\n", "\n,,\n"),
    "empty last columns": CLEAN.replace("\n", ",,\n"),
    "an empty first column": re.sub(r"^(?=.)", ",", CLEAN, flags=re.M),
    "an empty inner column": re.sub(r"^([^,]+),", r"\1,,", CLEAN, flags=re.M),
    "padding": CLEAN.replace(",", " , "),
    "another gap": CLEAN.replace("25,\n", "25,N/A\n"),
    "unsorted": "\n".join([HEADER, ROWS[2], ROWS[0], ROWS[3], ROWS[1]]),
    "a repeated row": CLEAN + ROWS[0],
    "pandas' row numbers": "\n".join([f",{HEADER}", *(f"{i},{r}" for i, r in enumerate(ROWS))]),
    "everything": "\ufeffMessung;;\r\n\r\n" + GERMAN.replace("\n", "\r\n"),
}


@pytest.mark.parametrize("form", FORMS)
def test_forms_of_one_table(read, form):
    real = read(FORMS[form])
    np.testing.assert_array_equal(real["x"], VALUES)
    assert (names(real), real.attrs["step_seconds"]) == (["a", "b"], 3600)
    # An entry that is written by hand need not say how its file is laid out.
    layout = dict.fromkeys(["separator", "decimal", "header", "first_row", "footer", "time_format"])
    assert ingest(read.source.model_copy(update=layout), read.locate).identical(real)


@pytest.mark.parametrize(
    ("content", "options"),
    [
        (CLEAN.replace("25,\n", "25,-999.0\n"), {"missing": ["-999"]}),
        (CLEAN.replace("25,\n", "25,?\n"), {"missing": ["-999", "?"]}),
        (CLEAN.replace("25,\n", "25,1e9\n"), {"valid": {"b": {"max": 2000}}}),
        (CLEAN.replace("b\n", "b\ntime,m,kg\n"), {"skip": [2]}),
        (CLEAN + "Total,5.25,1090\n", {"skip": [6]}),
        (CLEAN.encode("utf-16"), {"encoding": "utf-16"}),
        (CLEAN.replace("\n", ",7\n").replace("b,7", "b,c"), {"drop": ["c"]}),
    ],
)
def test_forms_that_an_option_settles(read, content, options):
    np.testing.assert_array_equal(read(content, **options)["x"], VALUES)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"header": 2, "first_row": 2}, "first_row must be below the header"),
        ({"time": "t", "order": "newest-first"}, "give only one of the two"),
    ],
)
def test_keys_that_contradict_each_other_are_refused(read, options, message):
    with pytest.raises(ValueError, match=message):
        read(CLEAN, **options)


def test_an_archive_must_hold_one_file(read):
    for count in (1, 2):
        with zipfile.ZipFile(read.folder / f"{count}.csv.zip", "w") as archive:
            for number in range(count):
                archive.writestr(f"{number}.csv", CLEAN)
    np.testing.assert_array_equal(read.files("1.csv.zip")["x"], VALUES)
    with pytest.raises(CausalmintError, match="holds 2 files, not one"):
        read.files("2.csv.zip")


def test_a_compressed_file_with_too_many_rows_is_refused_unparsed(read, monkeypatch):
    read.write("a.csv.gz", gzip.compress(CLEAN.encode()))
    monkeypatch.setattr(limits, "ROWS", 3)
    monkeypatch.setattr("pyarrow.csv.read_csv", lambda *_: pytest.fail("It was parsed."))
    with pytest.raises(CausalmintError, match=r"rows in a\.csv\.gz, and the limit is 3"):
        read.files("a.csv.gz")


def test_a_compressed_file(read):
    read.write("a.csv.gz", gzip.compress(GERMAN.encode()))
    np.testing.assert_array_equal(read.files("a.csv.gz")["x"], VALUES)


@pytest.mark.parametrize("pair", [["Température", "温度"], ["µg/m³", "Ταχύτητα"], ["007", "b c"]])
def test_names_are_kept_as_written(read, pair):
    real = read(CLEAN.replace("a,b", "\u00a0" + " , ".join(pair)))
    np.testing.assert_array_equal(real["x"], VALUES)
    assert names(real) == pair


def test_whatever_is_left_out_is_noted(read):
    read("Readings\n" + CLEAN.replace("\n", ",fine\n").replace("b,fine\n", "b,remark\n"))
    assert 'above the data, from "Readings"' in read.notes[0]
    assert 'left out "remark", which holds words' in read.notes[1]
    read('a,b,remark\n1,2,"5 inch\n3,4,x\n5,6,pipe"\n7,8,y\n9,0,z\n', header=1)
    assert "line 2 has a cell of several lines" in read.notes[2]


def test_without_times_rows_are_steps(read):
    real = read("a,b\n1,2\nNA,NA\n\n3,4\n,\n")
    np.testing.assert_array_equal(real["x"], [[[1, 2], [NAN, NAN], [3, 4]]])
    assert "Left out lines without data in 1 place" in read.notes[0]
    real = read(" 1.5e0  2\n 3.5    4\n")
    np.testing.assert_array_equal(real["x"], [[[1.5, 2], [3.5, 4]]])
    assert names(real) == ["column_1", "column_2"]
    assert names(read("773869,767541\n64.3,67.6\n62.6,68.5\n")) == ["773869", "767541"]


def test_several_files_as_episodes_parts_or_entities(read):
    halves = (
        "\n".join([HEADER, *ROWS[:2]]),
        "b,a,t\n50,5,2020-01-01 04:00\n1030,-3.5,2020-01-01 02:00",
    )
    np.testing.assert_array_equal(read(*halves, each_file="part")["x"], VALUES)
    episodes = [[*VALUES[0][:2], [NAN, NAN]], VALUES[0][2:]]
    np.testing.assert_array_equal(read(*halves)["x"], episodes)
    real = read(*halves, each_file="entity", name_after_files=True, drop=["b"])
    assert names(real) == ["0", "1"]
    np.testing.assert_array_equal(
        real["x"][0].T, [[1.5, 2.25, *[NAN] * 3], [NAN, NAN, -3.5, NAN, 5]]
    )
    with pytest.raises(CausalmintError, match=r'Only one of 0\.csv and 1\.csv has the column "b"'):
        read(CLEAN, CLEAN.replace("a,b", "a,c"))


def test_long_form_is_recognised(read):
    long = pd.read_csv(io.StringIO(CLEAN)).melt("t")
    real = read(long.sample(frac=1, random_state=0).to_csv(index=False))
    np.testing.assert_array_equal(real["x"], VALUES)
    assert (names(real), read.source.entity) == (["a", "b"], "variable")


def test_long_form_with_episodes_and_a_valid_range(read):
    text = """t,who,site,u,v,note
        2020-01-02,p,007,1,2,x
        2020-01-01,p,007,3,4,x
        2020-01-01,p,NA,5,999,x
        2021-06-01,q,NA,7,8,x"""
    real = read(text, episode="who", entity="site", columns=["u", "v"], valid={"v": {"max": 99}})
    assert names(real) == ["u_007", "u_NA", "v_007", "v_NA"]
    expected = [[[3, 5, 4, NAN], [1, NAN, 2, NAN]], [[NAN, 7, NAN, 8], [NAN] * 4]]
    np.testing.assert_array_equal(real["x"], expected)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=20)
@given(st.integers(0, 2**32), st.sampled_from([",.", ";,", ";.", "\t,", "\t.", " ."]))
def test_values_keep_every_digit(read, seed, marks):
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(20, 3)) * 10.0 ** rng.integers(-8, 8, size=3)
    separator, decimal = marks
    table = pd.DataFrame(values, columns=list("abc"))
    text = table.to_csv(index=False, sep=separator, decimal=decimal)
    np.testing.assert_array_equal(read(text)["x"][0], values)


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (CLEAN.replace("1030", "30 mg"), {}, '0.csv, line 4: "30 mg" in column "b" is not a num'),
        (CLEAN.replace("1030", "inf"), {}, 'line 4: "inf" in column "b" is not a number'),
        (CLEAN.replace("1030", "-"), {}, 'line 4: "-" .*--missing'),
        ("\n" + CLEAN.replace("1030", '"3,0"'), {}, 'line 5: "3,0" .* has a decimal comma'),
        ('a,b\n"1,234",5\n"2,345",6\n', {}, "decimal mark or a mark of thousands.*--decimal"),
        ("a;b\n1,316;5\n999;6\n", {}, "decimal mark or a mark of thousands"),
        ("a\tb\n1.316\t5\n999\t6\n", {}, "decimal mark or a mark of thousands"),
        ("t,v,sky\n2020-01-01,1,sun\n2020-01-02,2,rain\n", {}, "no time comes twice.*--entity sky"),
        ("a b c\n1.5 20 3\n10.25 2\n7 8 9.125\n", {}, "line 3: this row has fewer cells"),
        (CLEAN.replace("1030", "1e39"), {}, "too large for float32"),
        (CLEAN.replace(",1030", ""), {}, "line 4: this row has fewer cells"),
        (CLEAN.replace("1030", "30,31"), {}, "line 4: this row has more cells"),
        ("when,left,right\n" + CLEAN.replace("a,b", "near,away"), {}, "--header 1.*--header 2"),
        (CLEAN + "Later,5.25,1090\n", {}, 'line 6: "Later" .*--skip 6'),
        ("1,2\n3.5,4.5\n2.5,1.5\n", {}, "line 1 could hold column names or values.*--header"),
        (CLEAN.replace("a", "é").encode("cp1252"), {}, "UTF-8.*--encoding"),
        ("", {}, "0.csv"),
        (CLEAN, {"header": 9}, "has nothing on line 9"),
        (CLEAN, {"drop": ["a", "b"]}, "no column of values left"),
        ("t,e,v\n2020-01-01,p,1\n2020-01-02,p,2", {"entity": "e", "drop": ["p"]}, "leaves no rows"),
        ("a,b\n1,2\n3,4", {"time_format": "%Y"}, "No column is known to hold times"),
        ("a b c d e\n1 2 3\n4 5 6\n", {}, "names do not fit the 3 columns"),
        ("t,a,b,\nTotal,1,2,\n", {}, "no rows below its header|two variables"),
        ("1\n2\n3\n", {"footer": 3}, "no rows below its header"),
        ("time,1960,1961\np,1.5,2\nq,3,4.5\n", {"transpose": True}, 'no column "time"'),
        (HEADER, {}, "no rows below its header"),
        (CLEAN, {"columns": ["a", "bb"]}, 'no column "bb". The nearest is "b"'),
        (CLEAN, {"drop": ["b"]}, "two variables or more"),
        (CLEAN, {"drop": ["bb"]}, '--drop .*Did you mean "b"'),
        (CLEAN, {"valid": {"aa": {"min": 0}}}, 'Did you mean "a"'),
        (CLEAN, {"time": "t", "entity": "b"}, 'line 3: "" in column "b" is empty'),
        (CLEAN.replace("04:00", "02:00"), {}, "line 5: an earlier row has the same time"),
        (
            "t,site,u,v\n2020-01-01,p,1,2\n2020-01-01,q,3,4\n2020-01-02,p,5,6\n2020-01-02,q,7,8",
            {},
            "--entity site\n.*--episode site",
        ),
        (
            "t,e,a,a_b\n2020-01-01,b_c,1,2\n2020-01-01,c,1,2",
            {"time": "t", "entity": "e"},
            'named "a_b_c"',
        ),
    ],
)
def test_a_bad_table_is_refused_with_its_cause(read, text, options, message):
    with pytest.raises(CausalmintError, match=f"(?s){message}"):
        read(text, **options)


def test_a_header_that_repeats_a_name_is_still_the_header(read):
    rows = "".join(f"{row},7{i}\n" for i, row in enumerate(ROWS))
    assert names(read("time,T,T,RH\nUTC,degC,K,%\n" + rows)) == ["T", "T_2", "RH"]
    details = "Name:,Jo Smith,Born:,1961-03-04\n"
    assert names(read(f"{details}time,EMG,EMG,force\n{rows}")) == ["EMG", "EMG_2", "force"]


def test_a_first_row_of_codes_is_asked_about(read):
    rows = "".join(f"{i % 3}\t12\t-2{i}.5\t12\n" for i in range(9))
    with pytest.raises(CausalmintError, match=r"line 1 could hold column names.*\n.*--header 1"):
        read("1000\t0\t7008\t0\n" + rows)


@pytest.mark.parametrize(
    "first", ["0,0,0,0", "1,12,-20,12", "5000,12,20,12", "999,9999,999,99999", "500,500,500,500"]
)
def test_a_first_row_of_whole_values_is_a_step(read, first):
    rows = "".join(f"{i % 3},1{i},-2{i}.5,{i % 4}\n" for i in range(9))
    source = SeriesSource(files=[read.write("t.csv", f"{first}\n{rows}")])
    first_step = ingest(source, read.locate)["x"].isel(episode=0, time=0)
    np.testing.assert_array_equal(first_step, list(map(int, first.split(","))))


def test_large_values_above_whole_numbers_are_a_step(read):
    source = SeriesSource(files=[read.write("t.csv", "500,900,3\n1,2,3\n2,1,4\n3,5,2\n")])
    (steps,) = ingest(source, read.locate)["x"].values
    assert steps.tolist() == [[500, 900, 3], [1, 2, 3], [2, 1, 4], [3, 5, 2]]


def test_a_title_in_parts_above_an_empty_line_is_no_header(read):
    rows = [[i + 0.5, i % 3, i % 2, 2.5 * i] for i in range(9)]
    text = "".join(" ".join(map(str, row)) + "\n" for row in rows)
    source = SeriesSource(files=[read.write("t.txt", f"Site A  Run 3  Bench 2\n\n{text}")])
    (steps,) = ingest(source, read.locate)["x"].values
    assert steps.tolist() == rows


@pytest.mark.parametrize("space", ["", "\n"])
@pytest.mark.parametrize(
    ("above", "key"),
    [
        ("Station Sample Flag  CO2 concentration\n", "MLO       "),
        ("Sample Days Flag  CO2 concentration\n", "1958-03-1{}"),
        ("", "MLO       "),
    ],
)
def test_a_blank_among_aligned_names_does_not_shift_them(read, above, key, space):
    rows = "".join(f"{key.format(i)}  {i % 3}   {i % 2}   31{i}.5\n" for i in range(9))
    with pytest.raises(CausalmintError, match=r"do not fit the 4 columns.*leave none blank"):
        read(f"{above} code          flag  (ppmv)\n{space}{rows}")


@pytest.mark.parametrize("title", ["Readings from the old shed", "Table 1.  Daily readings"])
def test_aligned_row_names_need_no_name_above_them(read, title):
    rows = "".join(f"2020-01-0{i}  {i % 3}.5  {i % 2}\n" for i in range(1, 9))
    assert names(read(f"{title}\n            a    b\n{rows}")) == ["a", "b"]


def test_variables_that_are_named_as_totals_are_kept(read):
    long = "variable,step,value\n" + "".join(f"flow,{i},{i}.5\ntotal,{i},-{i}\n" for i in range(5))
    np.testing.assert_array_equal(read(long)["x"][0, -1], [4.5, -4])
    across = "Rain,1.5,2,3\nMin temperature,4,5,6\nMax,7,8,9\n"
    assert names(read(across, transpose=True)) == ["Max", "Min temperature", "Rain"]


def test_a_line_is_skipped_only_where_that_loses_no_other(read):
    with pytest.raises(CausalmintError, match=r"1\.csv, line 4") as raised:
        read(CLEAN, CLEAN.replace(",1030", ""))
    assert "--skip" not in str(raised.value)
    remarks = ["remark", '"two\nlines"', "x", "y", "z"]
    text = "".join(
        f"{row},{remark}\n" for row, remark in zip([HEADER, *ROWS], remarks, strict=True)
    )
    with pytest.raises(CausalmintError, match=r"(?s)line 5: .*--skip 5$"):
        read(text.replace("01 02:00", "41 02:00"))


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        ("t;a;b\n0,0;1;2\n0,5;3;4\n1,0;5;6\n", {"time": "t"}, [[1, 2], [3, 4], [5, 6]]),
        ("NA,NA\n1.5,2\n3,4.5\n", {}, [[NAN, NAN], [1.5, 2], [3, 4.5]]),
        ("t,a,b\nDec-39,1,2\nJan-40,3,4\nFeb-40,5,6", {"time": "t"}, [[1, 2], [3, 4], [5, 6]]),
        ("t,a,b\nDec-68,1,2\nJan-69,3,4\nFeb-69,5,6", {"time": "t"}, [[1, 2], [3, 4], [5, 6]]),
        (CLEAN + "Legend,,\n,NA,\nEnd,,\n", {"time": "t", "footer": 3}, VALUES[0]),
    ],
)
def test_an_entry_that_is_written_by_hand(read, text, options, expected):
    source = SeriesSource(files=[read.write("t.csv", text)], **options)
    np.testing.assert_array_equal(ingest(source, read.locate)["x"][0], expected)


def test_a_short_table_of_whole_numbers_with_a_space_after_each_comma():
    assert find_separator(["task, q1, q2, q3, q4", *["80, 2, 1, 1, 0"] * 6]) == ","
