"""A clock's harmonics give sharp cycles and slow drift, which the graph still accounts for."""

import numpy as np
import pytest
import xarray as xr
from scipy.signal import lfilter

from causalmint.errors import CausalmintError
from causalmint.generators.causaltime.audit import assumptions
from causalmint.generators.causaltime.draft import draft_model
from causalmint.generators.causaltime.draft_drift import with_harmonics_and_drift
from causalmint.generators.causaltime.draft_suite import as_suite
from causalmint.generators.causaltime.fit import fit
from causalmint.generators.causaltime.harmonics import check_harmonics
from causalmint.generators.causaltime.params import ModelParams, SampleParams
from fitting import UNREFINED, build, source

STEPS = 1500
TIME = np.arange(STEPS)
PLATEAU = (TIME > 600) & (TIME < 900)


def noise(*shape, memory=0.5):
    return lfilter([1], [1, -memory], np.random.default_rng(0).normal(size=shape), axis=-2)


def undated(x):
    """Return `x` (episode, time, variable) as a source whose episodes follow each other."""
    episodes, steps, variables = x.shape
    coordinates = {
        "variable": [f"v{number}" for number in range(variables)],
        "origin": ("episode", steps * np.arange(episodes, dtype=float)),
    }
    return xr.Dataset({"x": (("episode", "time", "variable"), x)}, coordinates, {"step_seconds": 0})


@pytest.mark.parametrize("model", [{}, {"edge_lags": 1}])
def test_harmonics_put_a_plateau_where_the_source_has_it(model):
    x = noise(STEPS, 3)
    x[:, 0] += 4 * PLATEAU

    def error(highest):
        clock = {"clocks": {"drift": STEPS}, "harmonics": {"drift": highest}}
        data, _ = build(x, transform="standard", **clock, **model)
        assert data["variable"].values[3:].tolist() == ["drift_sin", "drift_cos"]
        level, *_, sine, cosine = data["x"].values.reshape(-1, 5).T
        time = np.arctan2(sine, cosine) / (2 * np.pi) * STEPS
        return np.square(level - 4 * PLATEAU[time.astype(int)]).mean()

    assert error(8) < 0.85 * error(1)


def drafted(x):
    model = draft_model(undated(x.reshape(-1, *x.shape[-2:])), None)
    return model["clocks"], model["harmonics"]


@pytest.mark.parametrize("course", [PLATEAU, TIME / 1000, np.where(TIME % 3, PLATEAU, np.nan)])
def test_a_source_that_drifts_gets_a_clock_of_its_length(course):
    x = noise(STEPS, 3)
    x[:, 1] += 2 * course
    assert drafted(x) == ({"drift": STEPS}, {"drift": 6})


def test_a_random_walk_gets_one_though_its_past_predicts_it():
    assert "drift" in drafted(noise(STEPS, 2, memory=1))[0]


@pytest.mark.parametrize("memory", [0, 0.5, 0.9])
def test_a_stationary_source_gets_none(memory):
    assert drafted(noise(STEPS, 10, memory=memory)) == ({}, {})


def test_a_short_source_and_several_episodes_get_none():
    x = noise(2, STEPS, 3) + 3 * PLATEAU[:, None]
    assert drafted(x) == drafted(x[0, 400:899]) == ({}, {})


@pytest.mark.parametrize(("period", "harmonics"), [(5, {}), (10, {"cycle": 3}), (40, {"cycle": 6})])
def test_a_cycle_gets_the_harmonics_that_its_period_bears(period, harmonics):
    x = noise(STEPS, 3) + 3 * np.sin(2 * np.pi * TIME / period)[:, None]
    assert drafted(x) == ({"cycle": period}, harmonics)


@pytest.mark.parametrize(
    ("period", "harmonics"), [(400, {"cycle": 6, "drift": 5}), (1000, {"drift": 16})]
)
def test_drift_stays_slower_than_a_cycle_or_replaces_one_that_seldom_repeats(period, harmonics):
    time = np.arange(4000)
    course = 3 * np.sin(2 * np.pi * time / period) + 3 * ((time > 1500) & (time < 2700))
    real = undated(noise(1, 4000, 3) + course[:, None])
    assert with_harmonics_and_drift(real, 4, {"cycle": period})["harmonics"] == harmonics


def test_a_cycle_stays_if_another_keeps_the_drift_too_slow_to_replace_it():
    real = undated(noise(1, 4000, 3) + np.arange(4000)[:, None] / 500)
    drafted = with_harmonics_and_drift(real, 4, {"a": 690, "b": 1000})
    assert (list(drafted["clocks"]), drafted["harmonics"]["drift"]) == (["a", "b", "drift"], 2)


def test_no_wave_of_the_drift_fits_into_a_gap_of_most_variables():
    x = noise(4000, 3) + np.arange(4000)[:, None] / 500
    x[1500:2100, 0] = np.nan
    assert drafted(x)[1] == {"drift": 16}
    x[1500:2100] = np.nan
    assert drafted(x)[1] == {"drift": 3}


def test_the_harmonics_of_a_cycle_stay_slower_than_the_next_cycle():
    cycles = {"a": 23.2, "b": 46.3, "c": 200}
    drafted = with_harmonics_and_drift(undated(noise(1, STEPS, 2)), 4, cycles)
    assert drafted["harmonics"] == {"a": 6, "c": 3}


def test_a_store_says_that_harmonics_confound_a_linear_method():
    said = [
        "through their harmonics" in " ".join(assumptions(model, SampleParams()))
        for model in (brief(clocks={"day": 24}), brief(clocks={"day": 24}, harmonics={"day": 2}))
    ]
    assert said == [False, True]


def test_a_suite_is_drafted_without_drift():
    real = undated(noise(1, STEPS, 4) + 3 * PLATEAU[:, None])
    entry = {"model": draft_model(real, None)}
    assert "drift" in entry["model"]["clocks"]
    assert as_suite(entry, real)["model"]["clocks"] == {}


def brief(**model):
    return ModelParams(lags=2, training={"epochs": 1}, refinement=UNREFINED, **model)


def test_harmonics_that_could_follow_one_of_many_episodes_are_refused():
    real = undated(noise(30, 50, 2))
    with pytest.raises(CausalmintError, match=r'"year" is longer than most episodes'):
        fit(brief(clocks={"year": 51}, harmonics={"year": 2}), real, "cpu")
    allowed = brief(clocks={"year": 1500, "day": 24}, harmonics={"year": 1, "day": 4})
    assert fit(allowed, real, "cpu").weights["start.first.weights"].shape == (11, 2)


def test_a_harmonic_that_the_source_cannot_tell_from_another_clock_is_refused():
    real = undated(noise(1, STEPS, 2))
    with pytest.raises(CausalmintError, match=r'Harmonic 4 of the clock "drift".* of "year"'):
        fit(brief(clocks={"year": 365, "drift": STEPS}, harmonics={"drift": 6}), real, "cpu")
    check_harmonics(brief(clocks={"year": 365, "drift": STEPS}, harmonics={"drift": 3}), real)
    check_harmonics(brief(clocks={"year": 375, "drift": STEPS}, harmonics={"drift": 6}), real)


def test_harmonics_without_a_clock_or_faster_than_the_steps_are_not_used(capsys):
    params = brief(clocks={"week": 7}, harmonics={"week": 6, "dya": 4})
    assert params.highest_harmonics == (3,)
    fit(params, source(noise(200, 2)), "cpu")
    assert 'names "dya", which is no clock' in capsys.readouterr().err
