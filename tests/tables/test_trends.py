"""Running totals become increments, trends are named with a remedy, and the rest is left alone."""

import re
import shlex

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_allclose
from scipy.signal import lfilter

from causalmint.io.documents import read_yaml
from causalmint.io.stores import open_store
from causalmint.schema.stores import SourceAttributes
from causalmint.tables.advice import find_concerns, find_running_totals
from causalmint.tables.trends import treat_trends
from workspaces import command

STEPS = 600
TIME = np.arange(STEPS)
RANDOM = np.random.default_rng(0)
A, B, C = lfilter([0.6], [1, -0.8], RANDOM.normal(size=(3, STEPS)))
USE = np.exp(A / 2).round(3)
TOTAL = 5000 + USE.cumsum()
WALKS = RANDOM.normal(size=(STEPS, 100)).cumsum(axis=0)


def series(values, episodes=1):
    x = np.array(values, dtype=float).reshape(episodes, -1, 1)
    return xr.Dataset({"x": (("episode", "time", "variable"), x)}, {"variable": ["v"]})


def increments(values, is_averaged=False):
    return treat_trends(series(values), {"v": "increments"}, is_averaged)["x"].values.ravel()


def alarms(values):
    return [concern for concern in find_concerns(series(values)) if concern.may_diverge]


TOTALS = {
    "a meter": TOTAL,
    "one that counts down": 9000 - TOTAL,
    "one that rolls over": TOTAL % 100,
    "one that is reset each day": USE.reshape(-1, 24).cumsum(axis=1).ravel(),
    "one that is replaced": np.where(TIME < 300, TOTAL, TOTAL - 1000),
    "one with gaps": np.where(TIME % 7 == 3, np.nan, TOTAL % 100),
    "one that drops out": np.where(TIME // 3 == 50, 0, TOTAL),
}


@pytest.mark.parametrize("name", TOTALS)
def test_a_running_total_is_found_and_gives_its_true_increments_or_gaps(name):
    assert find_running_totals(series(TOTALS[name])) == ["v"]
    found = np.abs(increments(TOTALS[name]))
    is_true = np.isclose(found, USE)
    assert is_true.mean() > 0.7
    assert not (np.nan_to_num(found[~is_true]) > 0).any()


@pytest.mark.parametrize(
    ("values", "episodes"),
    [
        (WALKS[:, 0], 1),
        (lfilter([1], [1, -0.9], (RANDOM.random(STEPS) < 0.05) * USE), 1),  # a river
        (np.sin(TIME * np.pi / 48).clip(0), 1),  # sunshine
        (RANDOM.poisson(0.3, STEPS), 1),
        (TIME % 20 > 9, 30),  # a flag that is set once in each episode
        (TIME * 0.1, 1),
        (TIME % 24, 1),
    ],
)
def test_what_only_resembles_a_total_is_none(values, episodes):
    assert find_running_totals(series(values, episodes)) == []


def test_equal_increments_are_equal_to_the_last_bit():
    tenths = np.random.default_rng(1).integers(1, 4, STEPS)
    assert set(increments(5000 + tenths.cumsum() / 10)[1:]) == {0.1, 0.2, 0.3}


def test_a_meter_that_is_seldom_read_gives_its_mean_increments():
    found = increments(np.where(TIME % 4 == 3, TOTAL, np.nan))
    assert_allclose(found[7::4], USE.reshape(-1, 4).mean(axis=1)[1:])


def test_a_reset_within_an_average_spoils_no_increment():
    means = (TOTAL % 100).reshape(-1, 5).mean(axis=1)
    found = increments(means, is_averaged=True)[1:]
    is_known = np.isfinite(found)
    assert is_known.mean() > 0.7
    assert_allclose(found[is_known], np.diff(TOTAL.reshape(-1, 5).mean(axis=1))[is_known])


def test_no_change_crosses_from_one_episode_to_the_next():
    treated = treat_trends(series(TOTAL, episodes=3), {"v": "differences"}, is_averaged=False)
    assert np.isnan(treated["x"].values[:, 0]).all()


def test_random_walks_are_seldom_warned_of_though_a_line_often_fits_them():
    fits = [np.corrcoef(walk, TIME)[0, 1] ** 2 > 0.7 for walk in WALKS.T]
    assert sum(fits) > 15
    assert sum(len(alarms(walk)) for walk in WALKS.T) <= 3


def table(**more):
    return pd.DataFrame({"t": TIME, "b": B, "c": C, **more})


def test_add_models_increments_under_a_name_of_their_own(desk):
    desk.write({"t.csv": table(kwh=TOTAL), "edges.csv": "cause,effect\nkwh,b\n"})
    output = desk.add("t.csv", "--time", "t", "--edges", "edges.csv")
    assert desk.entry["source"]["trend"] == {"kwh": "increments"}
    assert '"kwh_increment" -> "b"' in output
    real = desk.ingest()
    assert_allclose(real["x"].sel(variable="kwh_increment")[0, 1:], USE[1:])
    assert any('"kwh_increment" is what the running total "kwh"' in w for w in real.warnings)

    (option,) = re.findall(r"as it is, use (.*)\.", output)
    assert "may diverge" in desk.add("--replace", *shlex.split(option))
    assert_allclose(desk.ingest()["x"].sel(variable="kwh")[0], TOTAL)


def test_a_column_of_a_long_table_is_treated_for_each_entity(desk):
    parts = [table(kwh=TOTAL + number, site=site) for number, site in enumerate("xy")]
    desk.write({"t.csv": pd.concat(parts).drop(columns="c")})
    options = "--time t --entity site --trend kwh=differences --trend kwh_y=keep"
    desk.add("t.csv", *options.split())
    assert desk.ingest()["variable"].values.tolist() == ["b_x", "b_y", "kwh_x_change", "kwh_y"]


@pytest.mark.parametrize(
    ("values", "name", "expected"),
    [
        (A + TIME / 50, "it's_detrended", A),
        ((A + 1).cumsum(), "it's_change", A),
    ],
)
def test_the_remedy_for_a_trend_runs_as_printed_and_removes_it(desk, values, name, expected):
    desk.write({"t.csv": table(**{"it's": values})})
    (option,) = re.findall(r"with (--trend .*?) \(source", desk.add("t.csv", "--time", "t"))
    assert "strong trend" not in desk.add("--replace", *shlex.split(option))
    treated = desk.ingest()["x"].sel(variable=name).values[0]
    assert np.corrcoef(treated[1:], expected[1:])[0, 1] > 0.98


def test_advice_about_a_treated_variable_names_it_as_options_do(desk):
    desk.write({"t.csv": table(use=USE, kwh=TOTAL)})
    output = desk.add("t.csv", "--time", "t")
    (option,) = re.findall(r'"kwh_increment" .*"use".* with (--drop .*?)\.', output)
    desk.add("--replace", *shlex.split(option))
    assert desk.ingest()["variable"].values.tolist() == ["b", "c", "use"]


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("kwh=smooth", "one of increments, differences, detrend, keep"),
        ("kw=increments", 'Did you mean "kwh"'),
        ("kwh=differences", 'needs the name "kwh_change", which is taken'),
    ],
)
def test_a_wrong_treatment_is_refused(desk, option, message):
    desk.write({"t.csv": table(kwh=TOTAL, kwh_change=A)})
    assert message in desk.refusal("t.csv", "--time", "t", "--trend", option)


def test_an_entry_by_hand_is_read_as_written_and_warned_of_before_the_fit(desk):
    desk.write({"t.csv": table(kwh=TOTAL)})
    desk.write_entry({"files": [{"path": "t.csv"}], "time": "t"})
    assert "--trend kwh=increments (source.trend)" in desk.run("stage", "ingest", "mine")
    real = open_store(desk.root / "data/mine/source.zarr", SourceAttributes)
    assert_allclose(real["x"].sel(variable="kwh")[0], TOTAL)
    (released,) = [warning for warning in real.warnings if "running total" in warning]
    assert not re.search(r"\d", released)


@pytest.mark.slow
def test_a_drafted_total_builds_where_its_levels_diverge(fresh):
    table(kwh=TOTAL).to_csv(fresh.root / "t.csv", index=False)
    (fresh.root / "edges.csv").write_text("cause,effect\nb,c\n")

    def fit(*options):
        result = command("add", "mine", "t.csv", "--time", "t", *options, folder=fresh.root)
        assert result.exit_code == 0, result.output
        fresh.set("datasets.mine.model.refinement", {"updates": 0, "settling": 0})
        fresh.set("datasets.mine.model.lags", 2)
        fresh.set("datasets.mine.model.training.epochs", 20)
        fresh.set("datasets.mine.sample", {"count": 5, "length": 1000})
        fresh.run("ingest", "mine")
        fresh.run("fit", "mine")

    fit("--edges", "edges.csv", "--trend", "kwh=keep")
    assert re.match('The generator diverged: .*"kwh"', fresh.error("generate", "mine"))
    fit("--replace", "--unset", "trend")
    assert read_yaml(fresh.root / "params.yaml")["datasets"]["mine"]["source"]["trend"]
    fresh.run("generate", "mine")
    generated = xr.open_zarr(fresh.root / "data/mine/store.zarr", consolidated=False)["x"]
    assert generated.sel(variable="kwh_increment").values.mean() == pytest.approx(USE.mean(), 0.2)
