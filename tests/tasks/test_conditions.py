"""What `observe` does to the series, what it refuses, and how the result is scored."""

import hashlib

import numpy as np
import pytest
import xarray as xr
from scipy import special, stats

import causalmint
from causalmint import CausalmintError, observe
from causalmint.schema.conditions import Observation
from causalmint.tasks.graph import conditions
from causalmint.tasks.graph.conditions import draws
from causalmint.tasks.scoring import evaluator_for
from graph_data import autoregressions, random_graphs, suite
from lagged_data import with_lagged_graphs
from pinned import RELEASES

PATTERNS = ["random", "runs", "value"]
EACH = [
    {"noise": 0.5},
    *({"gaps": 0.3, "gap_pattern": pattern} for pattern in PATTERNS),
    {"levels": 4},
    {"length": 70},
    {"hide": 2},
    {"subsample": 3},
    {"average": 3},
]
MIXED = {"hide": 1, "average": 2, "noise": 0.5, "levels": 16, "gaps": 0.1, "length": 44}


def walks(tasks=3, **options):
    return with_lagged_graphs(
        np.stack([random_graphs(tasks) & False, random_graphs(tasks)], 1), **options
    )


def pinned(kind, name, split=None):
    return causalmint.load(RELEASES / "2" / kind, name, split)


@pytest.mark.parametrize("given", [*EACH, MIXED, {"sensor_lag": 1}], ids=str)
def test_a_selection_gets_the_values_of_the_whole_and_the_data_stay_as_they_were(given):
    data = walks()
    whole = observe(data, **given, seed=3)
    xr.testing.assert_identical(data, walks())
    for tasks in ([2, 0], 1):
        part = observe(data.isel(task=tasks), **given, seed=3)
        xr.testing.assert_equal(part, whole.isel(task=tasks))
    backwards = observe(data.isel(variable=slice(None, None, -1)), **given, seed=3)
    xr.testing.assert_equal(backwards.sortby(["variable", "cause", "effect"]), whole)
    assert not {"warmup", "before"} & set(whole.variables)


def test_the_values_are_those_that_every_release_was_written_with():
    """An audit computes published rows again, so this digest may never change."""
    digest = hashlib.sha256()
    for given in [*EACH, MIXED]:
        observed = observe(walks(), **given, seed=3)
        digest.update(np.nan_to_num(observed["x"].values, nan=1e9).astype("<f4").tobytes())
        for name in ("graph", "lagged_graph", "confounded", "induced_graph"):
            digest.update(observed.get(name, observed["graph"]).values.tobytes())
    assert digest.hexdigest()[:16] == "9b273f230ae943ef"


def test_the_sensors_are_those_that_every_release_was_written_with():
    values = observe(walks(), sensor_lag=1.5, seed=3)["x"].values
    assert hashlib.sha256(values.astype("<f4").tobytes()).hexdigest()[:16] == "3ab422bbcd3d41d3"


def test_no_normal_quantile_is_so_near_a_tie_that_another_library_would_round_it_otherwise():
    count = 2**draws.QUANTILE_BITS
    exact = special.ndtri((np.arange(count) + 0.5) / count)
    from_a_tie = np.abs(exact / draws.QUANTILE_SPACING % 1 - 0.5) * draws.QUANTILE_SPACING
    assert (from_a_tie > 1000 * np.spacing(np.abs(exact))).all()


def test_noise_is_normal_independent_and_in_proportion_to_each_variables_changes():
    data = walks(steps=1000)
    half, whole = (observe(data, noise=level)["x"] - data["x"] for level in (0.5, 1))
    standard = whole / data["x"].diff("time").std(["sample", "time"])
    np.testing.assert_allclose(standard.std(["sample", "time"]), 1, atol=0.06)
    assert stats.kstest(standard.values.ravel(), "norm").pvalue > 0.01
    by_series = standard.transpose(..., "time").values.reshape(-1, 1000)
    assert np.abs(np.corrcoef(by_series) - np.eye(len(by_series))).max() < 0.13
    np.testing.assert_allclose(2 * half, whole, atol=2e-4)
    assert not np.allclose(observe(data, noise=1, seed=1)["x"] - data["x"], whole, atol=1)


def test_a_sensor_shows_a_pulse_late_and_whole_and_leaves_the_truth():
    data = walks(tasks=20, steps=150)
    pulse = xr.zeros_like(data["x"]) + (data["time"] == 5)
    observed = observe(data.assign(x=pulse), sensor_lag=2)
    response = observed["x"]
    assert not response.isel(time=slice(5)).any()
    np.testing.assert_allclose(response.sum("time"), 1, atol=1e-5)
    # The centre of a response is late by its delay and its time constant together.
    lateness = (response * data["time"]).sum("time") - 5
    assert lateness.mean() == pytest.approx(4, abs=0.4)
    assert lateness.std("sample").max() < 1e-4
    assert lateness.std("variable").mean() > 1
    for truth in ("graph", "lagged_graph"):
        xr.testing.assert_equal(observed[truth], data[truth])


def test_a_gap_stays_one_value_wide_behind_a_slow_sensor():
    data = walks()
    is_gap = data["time"].isin([0, 7])
    observed = observe(data.assign(x=data["x"].where(~is_gap)), sensor_lag=3)
    assert (observed["x"].isnull() == is_gap).all()


@pytest.mark.parametrize("pattern", PATTERNS)
def test_gaps_have_their_share_and_pattern_and_are_nested(pattern):
    data = walks(steps=1000)
    few, many = (observe(data, gaps=share, gap_pattern=pattern)["x"] for share in (0.1, 0.3))
    is_gap = many.isnull()
    assert (few.isnull() <= is_gap).all()
    assert is_gap.mean() == pytest.approx(0.3, abs=0.03)
    xr.testing.assert_equal(many.fillna(data["x"]), data["x"])
    mean_run = is_gap.sum() / (is_gap.astype(int).diff("time") == 1).sum()
    if pattern == "value":
        over = ["sample", "time"]
        assert (data["x"].where(is_gap).min(over) >= many.max(over)).all()
    else:
        assert mean_run == pytest.approx((10 if pattern == "runs" else 1) / 0.7, rel=0.15)


def test_gaps_by_value_keep_their_share_where_values_are_tied():
    observed = observe(walks(), levels=2, gaps=0.25, gap_pattern="value")
    assert (observed["x"].isnull().sum(["sample", "time"]) == 30).all()


def test_levels_are_evenly_spaced_whatever_an_outlier_or_a_rare_event_does():
    data = walks(tasks=1, steps=500)
    x = data["x"].values[0]
    x[0, 0, 0] = 1e6
    x[..., 1:3] = 0
    x[0, 5, 1] = 8
    cut = observe(data, levels=4)["x"].values[0]
    spacing = np.diff(np.unique(cut[..., 0]))
    np.testing.assert_allclose(spacing, [spacing[0]] * 3, rtol=1e-5)
    assert np.mean(np.abs(cut - x)[..., 0] <= spacing[0] / 2 + 1e-4) >= 0.98
    assert np.unique(cut[..., 1]).tolist() == [1, 7]
    assert not cut[..., 2].any()


@pytest.mark.parametrize(("length", "shape"), [(40, (1, 40)), (60, (1, 60)), (91, (2, 45))])
def test_length_keeps_the_first_steps_of_the_fewest_samples(length, shape):
    samples, steps = shape
    longer = observe(walks(), noise=1)["x"].isel(sample=slice(samples), time=slice(steps))
    xr.testing.assert_equal(observe(walks(), noise=1, length=length)["x"], longer)
    assert Observation(length=length).shape(2, 60) == shape


def test_hidden_sets_are_nested_and_follow_the_seed():
    def hidden(count, seed):
        return frozenset(observe(walks(1), hide=count, seed=seed).attrs["observation"]["hidden"])

    assert hidden(1, 0) < hidden(2, 0) < hidden(3, 0)
    assert len({hidden(2, seed) for seed in range(4)}) > 1
    by_name = observe(walks(), hide=("v3", "v0"))
    xr.testing.assert_equal(by_name["x"], walks()["x"].isel(variable=[1, 2, 4]))


def test_means_are_taken_before_every_so_many_is_seen():
    data = walks(steps=62).assign_attrs(step_seconds=60.0, time_steps=[0.5, [1.0, 2, 3, 4, 5], 1.0])
    observed = observe(data, average=3, subsample=2, hide="v1")
    means = data["x"].drop_sel(variable="v1").coarsen(time=3, boundary="trim").mean()
    np.testing.assert_allclose(observed["x"], means.isel(time=slice(None, None, 2)), rtol=1e-5)
    assert observed.attrs["step_seconds"] == 360
    assert observed.attrs["time_steps"] == [3, [6, 18, 24, 30], 6]
    np.testing.assert_array_equal(observe(data, subsample=4)["x"], data["x"][:, :, ::4])


def test_clocks_and_residual_series_stay_exact_and_are_not_hidden_by_count():
    data = walks(roles=["observed"] * 3 + ["residual", "clock"])
    observed = observe(data, noise=1, levels=3, gaps=0.5, hide=1)
    assert observed["role"].values.tolist() == ["observed", "observed", "residual", "clock"]
    np.testing.assert_array_equal(observed["x"][..., 2:], data["x"][..., 3:])


def test_methods_get_what_was_measured_under_the_condition_with_its_gaps_filled():
    data = pinned("causaltime", "direct")
    data["measured"].values[0, 0, [0, 2, 3], 0] = np.nan
    averaged = observe(data, average=2)["measured"].values
    np.testing.assert_array_equal(averaged[0, 0, :2, 0], [data["measured"][0, 0, 1, 0], np.nan])
    observed = observe(data, noise=1, gaps=0.2)
    assert (observed["measured"].isnull() >= data["measured"].isnull()).all()
    is_unchanged = (observed["measured"] == data["measured"]).any(["task", "sample", "time"])
    np.testing.assert_array_equal(is_unchanged, data["role"] == "clock")
    given = evaluator_for(observed).method_input(0)
    missing = given.offered["missing"]
    np.testing.assert_array_equal(np.where(missing, np.nan, given.x), observed["measured"][0])
    assert np.isfinite(given.x).all()


@pytest.mark.parametrize(
    ("given", "name", "level"),
    [
        ({}, "clean", 0),
        ({"gap_pattern": "runs", "hide": []}, "clean", 0),
        ({"noise": 0.5, "gap_pattern": "runs"}, "noise", 0.5),
        ({"gaps": 0.1}, "gaps", 0.1),
        ({"sensor_lag": 1}, "sensor_lag", 1),
        ({"gaps": 0.1, "gap_pattern": "value"}, "gaps_value", 0.1),
        ({"hide": ["v0", "v1"]}, "hide", 2),
        ({"length": np.int64(9)}, "length", 9),
        ({"average": 2, "subsample": 2}, "mixed", 1),
    ],
)
def test_a_dataset_knows_its_condition(given, name, level):
    observed = observe(walks(1), **given)
    assert conditions.condition_of(observed) == (name, level)
    (own,) = conditions.published(observed)
    xr.testing.assert_identical(conditions.apply(observed, own, seed=0), observed)


@pytest.mark.parametrize(
    ("change", "given", "message"),
    [
        (None, {"noise": -1}, "observe: noise"),
        (None, {"gaps": 1}, "observe: gaps"),
        (None, {"gaps": 0.1, "gap_pattern": "blocks"}, "gap_pattern"),
        (None, {"subsample": 1.5}, "subsample"),
        (None, {"hide": None}, "hide"),
        (None, {"noise": 1, "seed": -1}, "The seed is -1"),
        (None, {"hide": 4}, "fewer than 2 of the 5 observed"),
        (None, {"hide": ["V1"]}, 'no variable "V1" to hide. Did you mean "v1"'),
        (None, {"hide": ["v1", "v1"]}, "more than once"),
        (None, {"average": 31}, "a sample of 60 steps has 1"),
        (None, {"length": 61, "subsample": 2}, "more than there is"),
        (None, {"length": 3, "average": 30}, "one step"),
        (lambda data: observe(data, noise=1), {"hide": 1}, "already observed with noise=1"),
        (lambda data: data.isel(sample=0), {"noise": 1}, "lacks an axis"),
        (lambda data: data.isel(cause=[0, 1]), {"hide": 1}, "some of its graph"),
        (lambda data: data.isel(task=[]), {"hide": 1}, "is empty"),
        (lambda data: data["x"], {}, "one that causalmint.load returned"),
        (lambda data: pinned("pairs", "couples"), {"noise": 1}, "couples has no graph"),
        (lambda data: walks(roles=["observed"] * 4 + ["residual"]), {"average": 2}, "mode: direct"),
        (lambda data: walks(roles=["observed"] * 4 + ["residual"]), {"hide": "v4"}, "residual"),
    ],
)
def test_what_cannot_be_observed_is_refused(change, given, message):
    data = change(walks()) if change else walks()
    with pytest.raises(CausalmintError, match=message):
        observe(data, **given)


@pytest.mark.parametrize(
    ("listed", "message"),
    [
        ([{"noise": 1}, {"noise": 1.0}], '"noise" at the level 1 2 times'),
        ([{"hide": 1}, {"hide": ["a"]}], '"hide" at the level 1'),
        ([MIXED, {"noise": 1, "hide": 1}], '"mixed" at the level 1'),
        ([{"gap_pattern": "runs"}], "changes nothing"),
        ([{"hide": ["d"]}], r"sample.conditions has hide=\['d'\], which cannot apply"),
        ([{"noise": 1}, {"length": 201}], "length=201 is more than there is"),
    ],
)
def test_conditions_that_cannot_be_published_are_refused_early(listed, message):
    dataset = (list("abc"), ["observed"] * 3, 2, 100)
    conditions.check_conditions(
        [Observation(**each) for each in EACH if "hide" not in each], *dataset
    )
    with pytest.raises(CausalmintError, match=message):
        conditions.check_conditions([Observation(**each) for each in listed], *dataset)


def test_a_false_edge_through_unseen_steps_is_counted_apart():
    chain = np.eye(4, k=1, dtype=bool)
    data = autoregressions(chain[None], lag=1)
    found = chain.copy()
    found[0, [2, 3]] = True
    guess = {"scores": found * 1.0, "graph": found}
    scores = causalmint.score(observe(data, subsample=2), guess)
    assert scores["false_edge_share"].value == pytest.approx(2 / 5)
    assert scores["induced_edge_share"].value == pytest.approx(1 / 5)
    assert "induced_edge_share" not in causalmint.score(observe(data, noise=1), guess)


def test_a_path_through_a_hidden_variable_is_scored_and_lags_only_up_to_the_systems_own():
    graph = np.eye(5, k=1, dtype=bool)
    observed = observe(autoregressions(graph[None], lag=1), hide="v1")
    truth = observed["lagged_graph"].values[0] * 1.0
    assert truth[2, 0, 1]
    assert causalmint.score(observed, truth)["lagged_pair_auroc"].value == 1
    with pytest.warns(UserWarning, match="read as 0 to 1"):
        scores = causalmint.score(observed, truth[:2])
    assert scores["auroc"].value < 1
    assert scores["lagged_pair_auroc"].value < 1
    assert scores["lagged_auroc"].value == 1


def test_the_protocol_records_the_condition_and_the_filling():
    summary = evaluator_for(observe(suite(), gaps=0.2, seed=4)).protocol.summary
    assert "under gaps=0.2 and seed 4, with the last value held through gaps" in summary
    assert "gaps" not in evaluator_for(observe(suite(), noise=1)).protocol.summary


def test_tuning_and_training_tasks_are_under_the_same_condition_however_the_tests_were_chosen():
    given = {"noise": 1, "subsample": 2, "hide": 1, "seed": 5}
    whole = observe(pinned("dynamics", "networks"), **given)
    expected = evaluator_for(whole).training()
    assert expected.sizes["task"] > 0
    assert "induced_graph" in expected
    assert not expected.encoding
    np.testing.assert_array_equal(expected["x"], whole["x"].sel(task=expected["task"]))
    tested = observe(pinned("dynamics", "networks", "test"), **given)
    for part in (tested, whole.sel(task=tested["task"])):
        xr.testing.assert_equal(evaluator_for(part).training(), expected)
    assert evaluator_for(tested.assign(x=tested["x"] + 1)).training() is None
    assert evaluator_for(tested.drop_encoding()).training() is None


def test_regimes_reach_a_learnt_method_and_diversity_breaks_the_score_down():
    graphs = random_graphs(6)
    lagged = np.stack([graphs & False, graphs], axis=1)
    data = with_lagged_graphs(lagged, regimes=np.stack([lagged, lagged], axis=1), change=30)
    data = data.assign_coords(
        split=("task", ["train"] * 2 + ["test"] * 4), diversity=("task", [0.0, 1.0] * 3)
    )
    evaluator = evaluator_for(observe(data, average=2))
    training = evaluator.training()
    assert training["regime_lagged_graph"].dims == data["regime_lagged_graph"].dims
    assert training["active_regime"].shape == (2, 30)
    evaluation = evaluator.measure([[{"scores": graph * 1.0} for graph in graphs[2:]]])
    assert list(evaluation.breakdown["diversity"]) == ["0.0", "1.0"]
