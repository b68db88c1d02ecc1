"""Measured systems are cut into samples and subgraphs, scored, and observed under conditions."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse.csgraph import connected_components
from sklearn.metrics import roc_auc_score

import causalmint
from causalmint.errors import CausalmintError
from causalmint.tasks.graph.ragged import equal_samples, sample_length, tables_of, truth_among
from causalmint.tasks.scoring import evaluator_for
from measured import EDGES, LENGTHS, NAMES, pairs_of, plant_store, plant_table


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return plant_store(tmp_path_factory.mktemp("plant"), sizes=[3, 4], count=2)


def auroc(data, predictions):
    """Return the AUROC alone, without running the controls."""
    evaluator = evaluator_for(data)
    return evaluator.measure([evaluator.read_all(predictions, [])]).scores["auroc"].value


def test_no_sample_spans_two_episodes_and_few_rows_are_lost():
    lengths = [310, 95, 200, 5, 1000]
    episodes = [np.column_stack([[n] * length, range(length)]) for n, length in enumerate(lengths)]
    x = equal_samples(episodes)
    assert (np.ptp(x[..., 0], axis=1) == 0).all()
    assert (np.diff(x[..., 1], axis=1) == 1).all()
    rows = x.reshape(-1, 2)
    assert len(np.unique(rows, axis=0)) == len(rows) > 0.9 * sum(lengths)


@pytest.mark.parametrize(
    ("lengths", "expected"),
    [
        ([500], 500),
        ([40, 40], 40),
        ([200, 201], 200),
        ([20] * 9 + [12] * 9, 20),
        ([9] * 50 + [99], 9),
    ],
)
def test_samples_are_as_long_as_the_episodes_allow(lengths, expected):
    assert sample_length(lengths) == expected


def test_the_named_set_is_the_table_and_its_subgraphs_are_connected(data):
    whole, *subgraphs = tables_of(data)
    assert list(map(len, whole.episodes)) == LENGTHS
    assert_array_equal(np.vstack(whole.episodes), plant_table()[NAMES])
    assert pairs_of(whole, whole.graph) == set(EDGES)
    assert pairs_of(whole, ~whole.known) == {("d", "f"), ("f", "d")}
    assert [len(table.variables) for table in subgraphs] == [3, 3, 4, 4]
    assert len({tuple(table.variables) for table in subgraphs}) == 4
    for table in subgraphs:
        assert table.is_subgraph
        assert connected_components(table.graph, directed=False)[0] == 1
        assert pairs_of(table, table.graph) == {e for e in EDGES if set(e) <= set(table.variables)}
        assert_array_equal(np.vstack(table.episodes), plant_table()[table.variables])
    assert set(data["system"].values) == {"plant"}


def test_a_graph_with_few_subgraphs_gives_them_all_and_opens_paths_around_them(tmp_path):
    _, *subgraphs = tables_of(plant_store(tmp_path, sizes=[5, 6, 7], count=9))
    by_left_out = {set(NAMES).difference(table.variables).pop(): table for table in subgraphs}
    assert sorted(by_left_out) == list("abdef")  # Without c, f is joined to nothing.
    without_b = by_left_out["b"]
    assert pairs_of(without_b, ~without_b.known) == {("a", "c"), ("d", "f"), ("f", "d")}
    without_f = by_left_out["f"]  # The edge c -> f and the open f -> d may make a path.
    assert pairs_of(without_f, ~without_f.known) == {("c", "d")}
    without_a = by_left_out["a"]  # It is a common cause of b and d, and no path.
    assert pairs_of(without_a, ~without_a.known) == {("d", "f"), ("f", "d")}


def test_variables_that_a_task_never_had_open_no_pair():
    graph = np.zeros((3, 3), dtype=bool)
    had = np.array([True, True, False])
    known = np.outer(had, had) & ~np.eye(3, dtype=bool)
    assert_array_equal(truth_among(graph, known, had, had), [graph, known])


def test_a_method_gets_only_its_tasks_own_rows_with_gaps_held(data, monkeypatch):
    evaluator = evaluator_for(data)
    for position, table in enumerate(tables_of(data)):
        given = evaluator.method_input(position)
        raw = equal_samples(table.episodes)
        assert_array_equal(given.offered["missing"], np.isnan(raw))
        assert_array_equal(np.where(np.isnan(raw), np.nan, given.x), raw)
    whole = evaluator.method_input(0).x
    assert whole[0, 5, 2] == whole[0, 4, 2]
    for most in (25, 100):
        monkeypatch.setattr("causalmint.tasks.graph.observed_evaluator.MOST_ROWS", most)
        samples, steps, _ = evaluator_for(data).method_input(0).x.shape
        assert most / 2 < samples * steps <= most


def test_the_score_is_the_mean_over_each_tasks_known_pairs(data):
    tables = tables_of(data)
    rng = np.random.default_rng(1)
    guesses = [table.graph + rng.normal(size=table.graph.shape) for table in tables]
    by_task = [
        roc_auc_score(table.graph[table.known], guess[table.known])
        for table, guess in zip(tables, guesses, strict=True)
    ]
    scores = causalmint.score(data, guesses)
    assert scores["auroc"].value == pytest.approx(np.mean(by_task), abs=1e-4)
    assert scores.breakdown["set"]["plant"].value == pytest.approx(by_task[0], abs=1e-4)
    assert scores.breakdown["subgraphs of"]["4"].value == pytest.approx(np.mean(by_task[3:]), 1e-3)
    assert auroc(data.isel(task=2), guesses[2]) == pytest.approx(by_task[2], abs=1e-4)
    assert auroc(data.isel(task=[4, 1]), guesses[4:0:-3]) == pytest.approx(
        np.mean(by_task[4:0:-3]), abs=1e-4
    )


def test_every_form_of_prediction_gives_the_same_score(data, tmp_path):
    tables = tables_of(data)
    over_all = np.random.default_rng(2).random(data["graph"].shape)
    over_all[~data["in_task"].values] = np.nan  # What is outside a task is never read.
    labelled = data["graph"].copy(data=over_all)
    own = [
        labelled.sel(task=task, cause=table.variables, effect=table.variables)
        for task, table in enumerate(tables)
    ]
    edges = pd.concat(each.to_dataframe("score").reset_index() for each in own)
    edges[["task", "cause", "effect", "score"]].to_csv(tmp_path / "edges.csv", index=False)
    forms = [
        over_all,
        labelled.isel(task=slice(None, None, -1)),
        {"scores": over_all},
        {table.name: each.values for table, each in zip(tables, own, strict=True)},
        {task: each.to_pandas().iloc[::-1] for task, each in enumerate(own)},
        tmp_path / "edges.csv",
    ]
    expected = auroc(data, [each.values for each in own])
    assert expected not in (0.5, 1)
    assert [auroc(data, form) for form in forms] == [expected] * len(forms)


@pytest.mark.parametrize(
    ("predictions", "message"),
    [
        (np.eye(6), "5 tasks, each with its own variables"),
        ([np.eye(6)] * 2, "a list of 2, not 5"),
        ({"plant/3.1": np.eye(4)}, r"Task 1, plant/3.1: The predictions have the shape \(4, 4\)"),
        ({"plants": np.eye(6)}, 'no task "plants". The nearest is "plant"'),
        ({"plant": np.eye(6), 0: np.eye(6)}, "twice"),
        (pd.DataFrame({"task": 1, "cause": NAMES, "effect": NAMES[::-1]}), "Task 1, plant/3.1"),
        (xr.DataArray(np.ones((2, 6, 6)), {"task": [0, 0]}, ["task", "cause", "effect"]), "twice"),
    ],
)
def test_predictions_that_do_not_fit_their_task_are_refused(data, predictions, message):
    with pytest.raises(CausalmintError, match=message):
        auroc(data, predictions)


@pytest.mark.parametrize(
    "selection", [{"variable": [0, 1, 2]}, {"observation": slice(50)}, {"episode": [0]}]
)
def test_a_selection_that_would_change_the_truth_or_the_episodes_is_refused(data, selection):
    with pytest.raises(CausalmintError, match="Select only tasks"):
        evaluator_for(data.isel(selection))


def test_a_pair_has_its_best_lag_and_lags_are_neither_scored_nor_remarked_on(data):
    evaluator = evaluator_for(data)
    notes = []
    lagged = [np.stack([0 * table.graph] * 6 + [table.graph]) for table in tables_of(data)]
    scores = evaluator.measure([evaluator.read_all(lagged, notes)]).scores
    assert (scores["auroc"].value, notes) == (1, [])
    assert "lagged_auroc" not in scores


def test_self_edges_are_not_scored(data):
    with pytest.raises(CausalmintError, match="Nobody knows the self-edges"):
        evaluator_for(data, diagonal=True)


def test_averages_stay_within_episodes_and_length_counts_over_them(data):
    clean, *_ = tables_of(data)
    seen, *_ = tables_of(causalmint.observe(data, average=4, length=40))
    assert list(map(len, seen.episodes)) == [22, 15, 3]
    assert_allclose(seen.episodes[1][-1], clean.episodes[1][56:60].mean(axis=0))
    assert_array_equal([seen.graph, seen.known], [clean.graph, clean.known])
    with pytest.raises(CausalmintError, match="more than there is: 275 steps"):
        causalmint.observe(data, length=276)


def test_a_selected_task_gets_the_noise_and_gaps_that_it_has_in_the_whole(data):
    in_whole = tables_of(causalmint.observe(data, noise=0.5, gaps=0.2))[3]
    (alone,) = tables_of(causalmint.observe(data.isel(task=3), noise=0.5, gaps=0.2))
    assert_array_equal(np.vstack(alone.episodes), np.vstack(in_whole.episodes))
    difference = np.vstack(alone.episodes) - np.vstack(tables_of(data)[3].episodes)
    assert np.isnan(difference).mean() == pytest.approx(0.2, abs=0.04)
    assert np.nanstd(difference) > 0.3


def test_hiding_a_variable_removes_its_values_and_opens_the_path_through_it(data):
    hidden = causalmint.observe(data, hide="b")
    whole, *_ = tables_of(hidden)
    assert whole.variables == list("acdef")
    assert ("a", "c") in pairs_of(whole, ~whole.known)
    assert hidden["x"].sel(variable="b").isnull().all()
    assert hidden.attrs["observation"]["hidden"] == ["b"]
    assert data["in_task"].values[0].all()
    assert auroc(hidden, hidden["graph"]) == 1
    assert causalmint.observe(data, hide=1)["in_task"].sum("variable").values.tolist() == [
        5,
        2,
        2,
        3,
        3,
    ]
    with pytest.raises(CausalmintError, match=r"In plant/3\.1, hide=2 leaves fewer"):
        causalmint.observe(data, hide=2)


@pytest.mark.slow
def test_bench_tunes_without_truth_and_sweeps(data, tmp_path):
    results = causalmint.bench(
        data, ["var_granger"], sweep={"noise": [0, 9]}, jobs=1, output=tmp_path
    )
    rows = results.to_frame().query("method == 'var_granger' and metric == 'auroc'")
    clean, noisy = rows["value"]
    assert clean > 0.95
    assert noisy < clean - 0.15
    assert "tuning uses the data and no truth" in (tmp_path / "leaderboard.md").read_text()
