"""Each warning comes for its planted fault and not without it, and drafts follow the data."""

import re
import shlex

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy.signal import lfilter

from causalmint.generators.causaltime.draft import draft_model
from causalmint.io.stores import open_store
from causalmint.schema.stores import SourceAttributes
from causalmint.tables.advice import find_concerns, find_unusable
from workspaces import command

STEPS = 2000
HOURS = np.arange(STEPS)


def autoregressive(seed, memory=0.9):
    return lfilter([1], [1, -memory], np.random.default_rng(seed).normal(size=STEPS))


A, B, C = map(autoregressive, range(3))
RANDOM = np.random.default_rng(0)


def series(third, episodes=1, step=3600):
    """Return a series whose variables a and b are sound, and whose variable c is `third`."""
    x = np.stack([A, B, third], axis=1).reshape(episodes, -1, 3)
    coords = {"variable": list("abc"), "origin": ("episode", np.zeros(episodes))}
    return xr.Dataset({"x": (("episode", "time", "variable"), x)}, coords, {"step_seconds": step})


def warnings_about(real):
    return (concern.for_owner for concern in find_concerns(real))


@pytest.mark.parametrize(
    ("third", "message"),
    [
        (A, '"c" duplicates "a"'),
        ((1.8 * A**3 + 32).round(1), '"c" is a function of "a"'),
        (A * B, '"c" is a function of "a", "b"'),
        (C + HOURS / 50, '"c" has a strong trend'),
    ],
)
def test_a_planted_fault_gives_its_one_warning(third, message):
    (warning,) = warnings_about(series(third))
    assert message in warning


@pytest.mark.parametrize("third", [C, A + C / 2, (C > 0) * 1.0, C.clip(0), C.round()])
def test_sound_data_give_no_warning(third):
    assert list(warnings_about(series(third))) == []
    assert find_unusable(series(third)) == {}


def test_an_outlier_in_other_rows_does_not_make_a_variable_a_function():
    real = series(np.where(HOURS == 7, 1e5, C))
    real["x"][0, 7, :2] = np.nan
    assert list(warnings_about(real)) == []


def test_a_part_of_the_time_among_the_variables_is_warned_of():
    (warning,) = warnings_about(series(HOURS % 24.0).assign_coords(variable=["a", "b", "Hour"]))
    assert "parts of the time, not variables: Hour" in warning


def frozen(values, *stretches):
    """Return the values with the first of each stretch held until its end."""
    values = values.copy()
    for start, end in stretches:
        values[start:end] = values[start]
    return values


@pytest.mark.parametrize(
    ("third", "episodes", "stretches"),
    [
        (frozen(C, (100, 130)), 1, ["101 to 130"]),
        (frozen(C.round(), (1500, 2000)), 1, ["1,501 to 2,000"]),
        (frozen(C, (0, 200), (900, 1100)), 1, ["1 to 200", "901 to 1,100"]),
        (frozen(C, (1100, 1400)), 4, ["101 to 400 of episode 3"]),
        (frozen(C, (400, 600)), 4, ["401 to 500 of episode 1", "1 to 100 of episode 2"]),
        (np.where(HOURS % 7 == 3, np.nan, frozen(C, (100, 300))), 1, ["101 to 300"]),
        (frozen(np.where(HOURS % 24 < 12, np.exp(C), 0), (100, 150)), 1, ["101 to 150"]),
    ],
)
def test_a_frozen_variable_is_named_with_its_stretches(third, episodes, stretches):
    (concern,) = find_concerns(series(third, episodes))
    assert concern.for_owner.startswith('"c" is frozen')
    assert re.findall(r"from step (.*?), [at]", concern.for_owner) == stretches
    assert not re.search(r"\d|episode", concern.for_datasheet)


STILL_BY_NATURE = {
    "rain with a dry season": np.where(HOURS // 600 == 1, 0, (C - 1).clip(0)),
    "solar power": np.sin(HOURS * np.pi / 144).clip(0) * np.exp(C / 10),
    "a set point": RANDOM.integers(15, 30, 40).repeat([20] * 39 + [1220]),
    "a ramp and a hold": np.interp(HOURS, [0, 300, 500, 1700, 2000], [20, 90, 60, 60, 20]),
    "a switch": frozen(C > 0, (500, 1500)),
    "three speeds": np.where(HOURS // 1000, 1, np.digitize(C, [-1, 1])),
    "a coarse slow sensor": (autoregressive(4, memory=0.999) / 5).round(),
    "a sensor at its cap": np.where(HOURS // 600 == 1, 3, C.clip(max=3)),
    "a machine that idles often": np.where(HOURS % 200 < 100, 0.5, C),
}


@pytest.mark.parametrize("name", STILL_BY_NATURE)
def test_what_keeps_still_by_nature_is_not_frozen(name):
    warnings = warnings_about(series(STILL_BY_NATURE[name]))
    assert [warning for warning in warnings if "frozen" in warning] == []


def follow_advice(workspace, columns, advice, *options):
    """Add a table, add it again with the options that the pattern `advice` finds, and read it."""
    pd.DataFrame(columns).to_csv(workspace.root / "t.csv", index=False)
    first = command("add", "mine", "t.csv", *options, folder=workspace.root)
    (printed,) = re.findall(advice, first.output)
    second = command("add", "mine", "--replace", *shlex.split(printed), folder=workspace.root)
    assert second.exit_code == 0, second.output
    workspace.run("ingest", "mine")
    return open_store(workspace.root / "data/mine/source.zarr", SourceAttributes)["x"].values[0]


@pytest.mark.parametrize(
    ("more", "advice"),
    [
        ({"it's c": C + HOURS / 50}, r"trend.* with (--drop .*?)\."),
        ({"it's c": frozen(C, (500, 900))}, r"frozen.* with (--drop .*?)\."),
        ({"it's c": A * B}, r"function.* with (--drop .*?)\."),
        ({"Hour": RANDOM.integers(24, size=STEPS)}, r"parts of the time.* use (--drop .*?)\."),
    ],
)
def test_advice_to_drop_a_variable_runs_as_printed(fresh, more, advice):
    x = follow_advice(fresh, {"t": HOURS, "a": A, "b": B, **more}, advice, "--time", "t")
    np.testing.assert_allclose(x, np.c_[A, B], rtol=1e-6)


def test_advice_to_take_a_trend_as_the_time_runs_as_printed(fresh):
    columns = {"t": HOURS, "my clock": 5 * HOURS, "a": A, "b": B}
    x = follow_advice(fresh, columns, r"If it is the time, use (.*)\.", "--time", "t")
    np.testing.assert_allclose(x[:, -2:], np.c_[A, B], rtol=1e-6)


def test_a_variable_of_a_long_table_is_not_offered_as_the_time():
    real = series(C + HOURS / 50).assign_coords(entity=("variable", list("abc")))
    (warning,) = warnings_about(real)
    assert warning.endswith("leave it out with --drop c.")


def test_a_series_that_pauses_is_advised_to_keep_its_time():
    real = series(C)
    real["x"][0, HOURS % 7 > 4] = np.nan
    (warning,) = warnings_about(real)
    assert re.findall(r"--\w+ \w+", warning) == ["--step row"]


def test_too_little_data_is_warned_of():
    assert "too little data: 300 steps" in next(warnings_about(series(C).isel(time=slice(300))))


@pytest.mark.parametrize(
    ("third", "reason"),
    [
        (C * 0, "constant"),
        (C * np.nan, "no values"),
        (HOURS // 100 * 1.0, "constant within each episode"),
        (np.where(HOURS % 25, np.nan, C), "too seldom measured at this step"),
    ],
)
def test_an_unusable_variable_is_named_with_the_reason(third, reason):
    assert find_unusable(series(third, episodes=20)) == {"c": reason}


@pytest.mark.parametrize(
    ("episodes", "reasons"), [(4, {"c": "measured in fewer than 5 episodes"}), (5, {})]
)
def test_a_variable_of_too_few_episodes_is_unusable(episodes, reasons):
    assert (
        find_unusable(series(np.where(100 * episodes > HOURS, C, np.nan), episodes=20)) == reasons
    )


@pytest.mark.parametrize(
    ("third", "step", "clocks"),
    [
        (C, 3600, {}),
        (autoregressive(3, memory=0.999), 3600, {"drift": 2000}),
        (C + 2 * np.sin(HOURS * np.pi / 12), 3600, {"day": 24}),
        (C + 5 * (HOURS // 24 % 7 > 4), 3600, {"week": 168}),
        (C + 2 * np.sin(HOURS * np.pi / 12), None, {"cycle": 24}),
        (C + 3 * np.sin(HOURS * 2 * np.pi / 365.2425), 86400, {"year": 365.2425}),
    ],
)
def test_clocks_are_those_that_the_data_follow(third, step, clocks):
    assert draft_model(series(third, step=step), None)["clocks"] == clocks


@pytest.mark.parametrize("third", [C + 50, np.exp(C), np.tanh(C), C.round(), C.clip(-5)])
def test_only_a_variable_with_no_sign_of_a_bound_is_left_unbounded(third):
    real = series(third)
    real["x"][0, :, 0] = autoregressive(5, memory=0)
    transforms = draft_model(real, None)["transforms"]
    assert transforms["a"] == "standard"
    assert "c" not in transforms
