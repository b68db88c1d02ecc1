"""Codes and outliers become gaps, and real bounds and heavy tails stay."""

import re
import runpy
import shlex

import numpy as np
import pandas as pd
import pytest

from causalmint.io.documents import read_yaml
from causalmint.io.stores import open_store
from causalmint.schema.stores import SourceAttributes
from causalmint.tables.codes import Readings
from causalmint.tables.screening import describe_kept, screen
from workspaces import REPOSITORY, command, contents, toy_table

INPUTS = REPOSITORY / "tests/inputs"
BENCHMARK = runpy.run_path(str(REPOSITORY / "benchmarks/screening.py"))
STEPS = np.arange(2000)
NOISE = BENCHMARK["autoregressive"](np.random.default_rng(0), len(STEPS))
PLAIN = (50 + 5 * NOISE).round(1)
RAIN = BENCHMARK["SHAPES"]["rain"](np.random.default_rng(0), len(STEPS)).round(1)
RANDOM = np.random.default_rng(1)
SCALE = RANDOM.integers(1, 6, len(STEPS))
PATIENTS = STEPS // 50
WEIGHTS = PLAIN[::50].repeat(50) + 30 + (STEPS % 50 > 30)


def screened(values, episodes=STEPS * 0):
    """Return which values become gaps, and the screening. Each episode is one subject."""
    readings = Readings(np.asarray(values, dtype=float), episodes, np.unique(episodes))
    return screen("x", readings, [], [])


def with_code(values, code):
    """Return the values with a code at every 50th step, which makes 40 in all."""
    return np.where(STEPS % 50 == 7, code, values)


def add(workspace, *arguments, passes=True):
    result = command("add", "mine", *arguments, folder=workspace.root)
    assert (result.exit_code == 0) == passes, result.output
    return result.output


def ingested(workspace, name="mine"):
    workspace.run("ingest", name)
    return open_store(workspace.root / f"data/{name}/source.zarr", SourceAttributes).load()


@pytest.mark.parametrize(
    ("values", "code"),
    [
        *((PLAIN, code) for code in (-9999, -200, -99.99, -1, 99, 999.9, 65535, -32768, 1e20)),
        (PLAIN.astype("f4"), np.float32(-999.9)),
        (PLAIN.astype("f4"), np.float32(9.96921e36)),
        (RAIN, -1),
        (RAIN * 1000, -999),
        (NOISE > 0, -9),
        (NOISE.round().clip(-2, 2) + 3, 99),
    ],
)
def test_a_usual_code_that_stands_apart_is_a_gap(values, code):
    gaps, screening = screened(with_code(values, code))
    assert list(screening.found_codes.values()) == [40]
    assert screening.ambiguous == {}
    np.testing.assert_array_equal(gaps, STEPS % 50 == 7)


@pytest.mark.parametrize(
    ("values", "code"),
    [
        *((PLAIN, code) for code in (0, -7777, 888, 255, -273.15, 1234.5)),
        (np.exp(6 + NOISE).round(), 999),
        ((80 + 15 * NOISE).round(1), 99),
        ((5 + 2 * NOISE).round().clip(0), -1),
        (NOISE.round().clip(-2, 2) + 3, 9),
        *((SCALE, code) for code in (8, 88, 98, -8, -1000)),
        (SCALE.clip(1, 3), -7),
        (SCALE > 3, -1),
        (SCALE - 1, -1),
        (SCALE**2, 500),
    ],
)
def test_another_value_that_looks_like_a_code_is_ambiguous(values, code):
    _, screening = screened(with_code(values, code))
    assert list(screening.ambiguous) == [code]
    assert screening.found_codes == {}


@pytest.mark.parametrize("codes", [(97, 98), (-8, -7), (-1000, 1000), (-8, 77, 88)])
def test_codes_do_not_hide_each_other(codes):
    _, screening = screened(with_code(SCALE, np.resize(codes, 40).repeat(50)))
    assert sorted(screening.ambiguous) == list(codes)


@pytest.mark.parametrize(
    "levels",
    [
        (21, 25, 28, 30, 35, 40, 50, 100),
        (21, 30, 35, 40, 100),
        (4.99, 5.49, 5.99, 6.49, 6.99, 9.99),
        (21.99, 19.99, 18.99, 17.99, 9.99),
        (0, 250, 500, 1000),
    ],
)
def test_settings_and_prices_are_real(levels):
    *common, seldom = levels
    gaps, _ = screened(with_code(np.resize(common, len(STEPS)), seldom))
    assert not gaps.any()


@pytest.mark.parametrize("values", [SCALE % 3 - 1, np.digitize(NOISE, [-1.8, 0.3]) - 1])
def test_a_real_level_of_minus_one_stays(values):
    gaps, _ = screened(values)
    assert not gaps.any()


@pytest.mark.parametrize("patients", [7, 12])
@pytest.mark.parametrize("code", [998, 1000, 32766])
def test_a_value_that_fills_the_episodes_of_several_subjects_is_ambiguous(code, patients):
    _, screening = screened(np.where(patients > PATIENTS, code, WEIGHTS), PATIENTS)
    assert list(screening.ambiguous) == [code]


@pytest.mark.parametrize(("value", "is_ambiguous"), [(-1000, True), (1000, True), (0, False)])
def test_long_outages_are_a_state_only_if_their_value_could_mean_off(value, is_ambiguous):
    _, screening = screened(np.where(STEPS % 700 < 180, value, PLAIN))
    assert list(screening.ambiguous if is_ambiguous else screening.states) == [value]


@pytest.mark.parametrize("shape", BENCHMARK["SHAPES"])
def test_real_shapes_keep_every_value_and_lose_a_planted_one(shape):
    for seed in range(5):
        errors = BENCHMARK["find_errors"](BENCHMARK["SHAPES"][shape], 2000, seed)
        assert {kind for kind, is_made in errors.items() if is_made} <= {"10x kept"}


@pytest.mark.parametrize(
    "planted",
    [{7: 7350}, {7: 0}, {0: -500}, {1999: 500}, {7: 735, 8: 734}, {7: 1e9, 500: 480, 900: -3000}],
)
def test_isolated_outliers_are_gaps(planted):
    values = PLAIN.copy()
    values[list(planted)] = list(planted.values())
    gaps, screening = screened(values)
    assert np.flatnonzero(gaps).tolist() == list(planted)
    assert screening.far == []


@pytest.mark.parametrize("seed", range(3))
def test_a_spike_is_an_outlier_in_a_river_whose_real_peaks_last(seed):
    river = BENCHMARK["floods"](np.random.default_rng(seed), len(STEPS))
    river[1000] = 5 * river.max()
    gaps, _ = screened(river)
    assert np.flatnonzero(gaps).tolist() == [1000]


def test_a_single_flood_that_recedes_is_kept_and_warned_of():
    values = PLAIN.copy()
    values[100:110] += 5000 * 0.3 ** np.arange(10)
    gaps, screening = screened(values)
    assert not gaps.any()
    assert screening.far


@pytest.mark.parametrize("weight", [251.37, 250, 222.2, 255])
def test_one_heavy_patient_is_neither_an_outlier_nor_ambiguous(weight):
    weights = np.r_[PLAIN[::50][:39], weight].repeat(50)
    gaps, _ = screened(weights, STEPS // 50)
    assert not gaps.any()


@pytest.mark.parametrize(
    ("file", "codes", "said"),
    [
        ("codes.csv", {"temp": [-9999], "co": [-200]}, '"ph", 1 lone wild reading'),
        ("two_codes.csv", {"a": [-9999, -999]}, '"b" has'),
        ("code_99_99.csv", {name: [-99.99] for name in "abc"}, "too little data"),
    ],
)
def test_add_records_codes_and_the_datasheet_is_told(fresh, file, codes, said):
    output = add(fresh, INPUTS / file)
    assert read_yaml(fresh.root / "params.yaml")["datasets"]["mine"]["source"]["codes"] == codes
    real = ingested(fresh)
    warnings = " ".join(real.attrs["warnings"])
    for text in (output, warnings):
        assert said in text
        assert all(f"code {code} was" in text for found in codes.values() for code in found)
    assert not [word for word in ("7350", "63200", "--", file) if word in warnings]
    possible = real["x"].drop_sel(variable=["b"], errors="ignore")
    assert 10 < possible.min() < possible.max() < 100


def test_an_entry_written_by_hand_is_guarded_before_values_are_averaged(fresh):
    source = {"files": [{"path": str(INPUTS / "codes.csv")}], "time": "time", "step": "6h"}
    fresh.set("datasets.toy.source", source)
    x = ingested(fresh, "toy")["x"]
    assert 25 < x.min() < x.max() < 75


def test_each_variable_of_a_long_table_is_judged_alone(read):
    wide = pd.DataFrame({"t": STEPS, "a": with_code(PLAIN, -1), "b": NOISE.round().clip(-1, 1)})
    long = wide.melt("t").sample(frac=1, random_state=0)
    real = read(long.to_csv(index=False), time="t", entity="variable")
    assert real["x"].isnull().sum(["episode", "time"]).values.tolist() == [40, 0]


def test_a_code_can_be_given_for_one_column(fresh):
    assert "--missing a_qc=0" in add(fresh, INPUTS / "zero_as_code.csv", passes=False)
    add(fresh, INPUTS / "zero_as_code.csv", "--missing", "a_qc=0")
    gaps = ingested(fresh)["x"].isnull().sum(["episode", "time"])
    assert gaps.to_series().to_dict() == {"a": 0, "b": 0, "rain": 0, "a_qc": 10}


def write_ambiguous(workspace):
    """Write a table with an ambiguous value in two columns, and return their awkward names."""
    names = {"a": "it's $a=1", "b": "-b"}
    table = toy_table()
    table.loc[::100, ["a", "b"]] = [0, -7777]
    table.rename(columns=names).to_csv(workspace.root / "toy.csv", index=False)
    return list(names.values())


@pytest.mark.parametrize(("case", "gaps"), [("it is a gap", 18), ("it is real", 0)])
def test_both_answers_to_all_questions_run_as_printed(fresh, case, gaps):
    names = write_ambiguous(fresh)
    before = contents(fresh.root)
    error = add(fresh, "toy.csv", passes=False)
    assert contents(fresh.root) == before
    add(fresh, "toy.csv", *shlex.split(" ".join(re.findall(f"If {case}: (.*)", error))))
    assert ingested(fresh)["x"].sel(variable=names).isnull().sum() == gaps


def test_the_command_for_the_questions_about_an_entry_written_by_hand_runs_as_printed(fresh):
    names = write_ambiguous(fresh)
    (printed,) = re.findall("causalmint (add .*)", fresh.error("ingest", "toy"))
    assert command(*shlex.split(printed), folder=fresh.root).exit_code == 0
    assert ingested(fresh, "toy")["x"].sel(variable=names).isnull().sum() == 18


@pytest.mark.parametrize(("factor", "advised"), [(1000, "'it is=:400'"), (-1000, "'it is=-300:'")])
def test_the_range_for_far_readings_runs_as_printed(fresh, factor, advised):
    is_far = STEPS // 30 == 20
    values = np.where(is_far, factor * PLAIN, PLAIN)
    pd.DataFrame({"it is": values, "b": PLAIN[::-1]}).to_csv(fresh.root / "t.csv", index=False)
    (printed,) = re.findall(r"such as of units, use (.*)\.", add(fresh, "t.csv"))
    assert printed == f"--valid {advised}"
    add(fresh, "--replace", *shlex.split(printed))
    x = ingested(fresh)["x"].sel(variable="it is").values[0]
    np.testing.assert_allclose(x, np.where(is_far, np.nan, PLAIN), rtol=1e-6)


def test_an_advised_bound_is_nobodys_reading():
    values = np.exp(3 + 2 * NOISE).round()
    _, screening = screened(values)
    first = screening.valid["max"]
    values[np.where(values < first, values, 0).argmax()] = first
    _, screening = screened(values)
    (warning,) = describe_kept(screening)
    assert screening.valid["max"] not in values
    assert np.quantile(values, 0.99) < screening.valid["max"] < min(screening.far)
    assert f"--valid x=:{screening.valid['max']:g}." in warning.for_owner


def write_patients(workspace, **more):
    columns = {"patient": PATIENTS, "a": PLAIN, "b": PLAIN[::-1], **more}
    pd.DataFrame(columns).to_csv(workspace.root / "t.csv", index=False)


def test_no_value_or_count_of_a_few_patients_is_in_the_entry_or_the_datasheet(fresh):
    weight = np.where(PATIENTS == 3, 222.2, WEIGHTS)
    write_patients(fresh, weight=weight, c=np.where(STEPS < 13, 99, np.roll(PLAIN, 500)))
    for option in ("--real=weight=222.2", "--missing=weight=222.2", "--missing=222.2"):
        error = add(fresh, "t.csv", "--episode", "patient", option, passes=False)
        assert "fewer than 5 subjects" in error
    assert "code 99 was read as a gap 13 times" in add(fresh, "t.csv", "--episode", "patient")
    source = read_yaml(fresh.root / "params.yaml")["datasets"]["mine"]["source"]
    assert not {"codes", "real"} & set(source)
    real = ingested(fresh)
    assert real["x"].isnull().sum() == 13
    warnings = " ".join(real.attrs["warnings"])
    assert 'In "c", a few readings' in warnings
    assert not [number for number in ("222", "99", "13") if number in warnings]


def test_the_ways_round_a_value_of_few_patients_run_as_printed(fresh):
    write_patients(fresh, weight=np.where(PATIENTS == 3, 222.2, WEIGHTS))
    add(fresh, "t.csv", "--episode", "patient")
    fresh.set("datasets.mine.source.real", {"weight": [222.2]})
    printed = re.findall(r"--\w+ \w+", fresh.error("ingest", "mine"))
    assert printed == ["--real weight", "--unset real"]
    for options in reversed(printed):
        add(fresh, "--replace", *options.split())
        assert ingested(fresh)["x"].max() == pytest.approx(222.2)


def test_all_variables_of_too_few_patients_are_left_out_at_once(fresh):
    flag = np.where(PATIENTS < 3, SCALE % 2, 0)
    other = np.where(PATIENTS > 36, SCALE // 4, 0)
    write_patients(fresh, flag=flag, other=other)
    assert 'Warning: left out "flag", "other"' in add(fresh, "t.csv", "--episode", "patient")


def test_a_column_that_is_called_real_keeps_its_outlier(fresh):
    add(fresh, INPUTS / "codes.csv", "--real", "ph")
    assert ingested(fresh)["x"].max() == 7350


def test_a_stuck_sensor_is_named_and_the_datasheet_gets_no_stretch(fresh):
    assert '"c" is frozen at 20 from step 151 to 300,' in add(fresh, INPUTS / "stuck.csv")
    (warning,) = [each for each in ingested(fresh).attrs["warnings"] if "frozen" in each]
    assert warning.startswith('"c" is frozen')
    assert not re.search(r"\d", warning)
