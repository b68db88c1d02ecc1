"""A draft has the clocks and the same-step edges that its source has, and a suite has its shape."""

import numpy as np
import pandas as pd
import pytest
import torch
import xarray as xr
from scipy.signal import lfilter

from causalmint.generators.causaltime import draft_clocks
from causalmint.generators.causaltime.core.graphs import edges_at
from causalmint.generators.causaltime.core.windows import Windows
from causalmint.generators.causaltime.draft import draft_model
from causalmint.generators.causaltime.draft_suite import as_suite
from causalmint.generators.causaltime.params import ModelParams
from causalmint.generators.causaltime.structure import GraphChooser
from causalmint.io.documents import read_yaml, write_yaml
from causalmint.tables.episodes import held_out_episodes
from workspaces import STAGES, command

STEPS = 1200
TIME = np.arange(STEPS)


def noise(*shape, seed=0, weights=(0.7,)):
    """Return independent autoregressions as (..., time, variable)."""
    white = np.random.default_rng(seed).normal(size=shape)
    return lfilter([1], [1, *(-weight for weight in weights)], white, axis=-2)


def source(x, step=None):
    x = x.reshape(-1, *x.shape[-2:])
    names = [f"v{number}" for number in range(x.shape[2])]
    coords = {"variable": names, "origin": ("episode", np.zeros(len(x)))}
    return xr.Dataset({"x": (("episode", "time", "variable"), x)}, coords, {"step_seconds": step})


def sine(period, time=TIME):
    return np.sin(2 * np.pi * time / period)


def clocks_of(cycle, step=None):
    """Return the clocks of a source whose last variable has this cycle(..., time)."""
    x = noise(*np.shape(cycle), 3)
    x[..., -1] += cycle
    return cycles_of(source(x, step))


def cycles_of(real):
    return {name: n for name, n in draft_model(real, None)["clocks"].items() if name != "drift"}


@pytest.mark.parametrize(
    ("cycle", "step", "clocks"),
    [
        (3 * sine(37), None, {"cycle": 37}),
        (3 * sine(17.3), None, {"cycle": 17.3}),
        (8 * (TIME % 20 < 6), None, {"cycle": 20}),
        (20 * (TIME % 40 == 0), None, {"cycle": 40}),
        (3 * sine(50) + 6 * sine(25), None, {"cycle_1": 25, "cycle_2": 50}),
        (6 * sine(12.42) + 3 * sine(24), 3600, {"day": 24, "cycle": 12.42}),
        (3 * sine(30) + TIME / 10, None, {"cycle": 30}),
        (np.where(TIME % 7 > 4, np.nan, 5 * sine(30)), None, {"cycle": 30}),
        (5 * sine(288)[:600], 300, {"day": 288}),
    ],
)
def test_a_cycle_gets_its_clock(cycle, step, clocks):
    assert clocks_of(cycle, step) == clocks


@pytest.mark.parametrize("weights", [(0.9,), (1,), (1.9, -0.96)])
def test_slow_series_and_oscillators_that_keep_no_time_get_no_clock(weights):
    assert cycles_of(source(noise(STEPS, 10, weights=weights), 3600)) == {}


def test_a_cycle_is_found_though_it_is_longer_than_what_is_searched_step_by_step(monkeypatch):
    monkeypatch.setattr(draft_clocks, "MOST_ROWS", 300)
    assert clocks_of(3 * sine(168) + 3 * sine(5), 3600) == {"week": 168, "cycle": 5}


@pytest.mark.parametrize(("episodes", "step"), [(4, None), (40, None), (40, 3600)])
def test_episodes_share_a_clock_only_if_they_share_its_phase(episodes, step):
    shifts = np.random.default_rng(1).uniform(0, 24, (episodes, 1))
    assert list(clocks_of(4 * sine(24, TIME[:150] + 0 * shifts), step).values()) == [24]
    assert clocks_of(4 * sine(24, TIME[:150] + shifts), step) == {}


def test_no_period_comes_from_a_few_people_or_from_those_held_out():
    cycle = 30 * sine(9, TIME[:150])
    is_held_out = held_out_episodes(source(noise(100, 150, 1)), lags=8)
    is_among_four = np.isin(np.arange(100), np.flatnonzero(~is_held_out)[:4])
    assert clocks_of(is_among_four[:, None] * cycle) == {}
    assert clocks_of(is_held_out[:, None] * cycle) == {}
    assert clocks_of(~is_held_out[:, None] * cycle) == {"cycle": 9}


def chain(within_step, lag=1):
    """Return variables each of which acts on the next, after a lag and within the step."""
    x = noise(STEPS, 4)
    for column in range(1, 4):
        x[:, column] += 0.5 * np.roll(x[:, column - 1], lag) + within_step * x[:, column - 1]
    return x


def same_step(x):
    return draft_model(source(x), None).get("same_step", 0)


def test_the_share_of_same_step_edges_grows_with_the_dependence_within_a_step():
    assert 0 < same_step(chain(0.2)) < same_step(chain(1)) <= 0.5


@pytest.mark.parametrize(
    "x",
    [
        chain(0),
        chain(0, lag=5),
        noise(STEPS, 4, weights=(1,)),
        noise(STEPS, 4) + 2 * sine(10)[:, None],  # The clock is their common cause.
        noise(STEPS, 4, weights=()) * np.exp(noise(STEPS, 1, seed=1, weights=())),
    ],
)
def test_independent_innovations_give_no_same_step_edges(x):
    assert same_step(x) == 0


def test_a_wide_source_gets_no_same_step_edges():
    x = noise(200, 65) + noise(200, 1, seed=1)
    assert (same_step(x[:, :64]) > 0, same_step(x)) == (True, 0)


def suite(x):
    return as_suite({"model": {"lags": 4}}, source(x))


@pytest.mark.parametrize(
    ("shape", "drafted"),
    [((1, 900), (1, 900)), ((12, 60), (12, 60)), ((1, 200), (3, 200)), ((1, 9000), (1, 2500))],
)
def test_a_suite_has_the_shape_of_its_source_within_limits(shape, drafted):
    sample = suite(noise(*shape, 5))["sample"]
    assert (sample["count"], sample["length"]) == drafted


def test_a_suite_shows_neither_the_length_nor_the_gaps_of_one_person():
    x = noise(21, 400, 5)
    lengths = [*range(40, 80, 2), 400]
    x[np.arange(400) >= np.array(lengths)[:, None]] = np.nan
    x[-1, :, :4] = np.nan
    sample = suite(x)["sample"]
    assert sample["length"] == round(np.mean(lengths))
    assert {"gaps": 0.1} in sample["conditions"]


@pytest.mark.parametrize(
    ("is_gap", "condition"),
    [
        (np.random.default_rng(0).random(STEPS) < 0.3, {"gaps": 0.3}),
        (TIME % 100 < 20, {"gaps": 0.2, "gap_pattern": "runs"}),
    ],
)
def test_a_suite_has_gaps_like_its_source(is_gap, condition):
    conditions = suite(np.where(is_gap[:, None], np.nan, noise(STEPS, 5)))["sample"]["conditions"]
    assert condition in conditions


def test_a_suite_has_no_condition_that_its_source_cannot_bear():
    def keywords(x):
        return {keyword for each in suite(x)["sample"]["conditions"] for keyword in each}

    assert keywords(noise(10, 30, 3)) == {"noise", "gaps", "sensor_lag"}
    others = {"hide", "average", "subsample", "length"}
    assert keywords(noise(STEPS, 5)) == {"noise", "gaps", "sensor_lag", *others}


@pytest.mark.parametrize(
    ("variables", "edges", "same_step"), [(10, 10, 1), (40, 45, 1), (65, 74, 0)]
)
def test_a_suite_is_sparse_and_acts_within_a_step_unless_it_is_wide(variables, edges, same_step):
    params = ModelParams(**suite(noise(100, variables))["model"])
    assert (edges_at(params.graph.density, variables), params.same_step) == (edges, same_step)


@pytest.mark.parametrize(("variables", "tasks"), [(2, 2), (3, 12), (4, 40), (5, 40), (6, 40)])
def test_the_graphs_of_a_suite_can_be_drawn_though_a_few_edges_matter_most(variables, tasks):
    x = noise(100, variables)
    params = ModelParams(**suite(x)["model"])
    chooser = GraphChooser(params, Windows.of(torch.tensor(x).view(1, 100, -1), params.lags))
    importance = np.random.default_rng(0).lognormal(0, 2, (variables, variables))
    assert len(chooser.random(params.graph, importance)) == tasks


def write(desk, x):
    desk.write({"t.csv": pd.DataFrame(x).add_prefix("v"), "edges.csv": "cause,effect\nv0,v1\n"})


def test_add_drafts_a_suite_and_keeps_it_until_it_is_unset(desk):
    write(desk, chain(1))
    output = desk.add("t.csv", "--suite")
    assert "40 graphs, of which 20 are for testing. Each has 1 sample(s) of 1,200 steps" in output
    assert "minute(s) of one core" in output
    assert "many graphs" in read_yaml(desk.root / "datacards/mine.yaml")["purpose"]
    drafted = desk.entry
    desk.add("--replace")
    assert desk.entry == drafted
    assert "--unset suite" in desk.refusal("--replace", "--edges", "edges.csv")
    assert "datacards/mine.yaml was kept" in desk.add("--replace", "--unset", "suite")
    assert desk.entry["model"]["graph"]["method"] == "deepshap"
    assert "conditions" not in desk.entry["sample"]


def test_a_suite_is_refused_with_a_prior_and_is_smaller_with_few_variables(desk):
    write(desk, noise(STEPS, 3))
    assert "a prior gives just one" in desk.refusal("t.csv", "--suite", "--edges", "edges.csv")
    assert "too few different graphs for 40 tasks, so there are 12" in desk.add("t.csv", "--suite")


def test_a_mode_that_a_person_chose_outlasts_the_same_step_edges_of_a_new_draft(desk):
    write(desk, chain(0))
    desk.add("t.csv")
    params = read_yaml(desk.root / "params.yaml")
    params["datasets"]["mine"]["model"]["mode"] = "residual"
    write_yaml(desk.root / "params.yaml", params)
    write(desk, chain(1))
    desk.add("--replace")
    assert desk.entry["model"]["mode"] == "residual"
    assert "same_step" not in desk.entry["model"]


@pytest.mark.slow
def test_a_drafted_suite_builds_with_its_clock_and_same_step_edges(fresh, undrawn):
    x = chain(1)[:500] + 3 * sine(25)[:500, None]
    pd.DataFrame(x).add_prefix("v").to_csv(fresh.root / "t.csv", index=False)
    assert command("add", "mine", "t.csv", "--suite", folder=fresh.root).exit_code == 0
    unrefined = {"updates": 0, "settling": 0}
    fresh.set("datasets.mine.model.graph.tasks", 2)
    fresh.set("datasets.mine.model.training.epochs", 5)
    fresh.set("datasets.mine.model.refinement", unrefined)
    fresh.set("datasets.mine.model.adaptation", {"updates": 30, "refinement": unrefined})
    for stage in STAGES:
        fresh.run(stage, "mine")
    store = xr.open_zarr(fresh.root / "data/mine/store.zarr", consolidated=False)
    assert store["variable"].values.tolist()[-2:] == ["cycle_sin", "cycle_cos"]
    assert store["lagged_graph"].sel(lag=0).values[:, :4, :4].any(axis=(1, 2)).all()
