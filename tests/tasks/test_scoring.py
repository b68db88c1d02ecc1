"""Predicted graphs are scored alike in every form, and a mistake in one is named."""

import json
import re

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import average_precision_score, roc_auc_score

import causalmint
from causalmint.errors import CausalmintError
from causalmint.evaluation import tables
from causalmint.evaluation.evaluator import Run
from causalmint.evaluation.results import Entry, make_leaderboard
from causalmint.evaluation.shortcuts import shortcut_warning
from causalmint.evaluation.statistics import ranking_metrics
from causalmint.tasks.scoring import evaluator_for
from manual import blocks
from workspaces import command

NAMES = ["007", "010", "2", "30", "41", "5"]
OFF_DIAGONAL = ~np.eye(6, dtype=bool)
GRAPH = np.eye(6, dtype=bool)
GRAPH[[0, 0, 3, 4, 5, 2], [1, 2, 1, 0, 3, 4]] = True
GUESS = (GRAPH + np.random.default_rng(0).normal(size=(6, 6)) + 3).round(2)
FRAME = pd.DataFrame(GUESS, NAMES, NAMES)
EDGES = FRAME.stack().rename_axis(["cause", "effect"]).rename("score").reset_index()


def dataset(graphs=GRAPH[None], split=None):
    """Return a dataset whose edges act at lag 2, with a clock as the seventh variable."""
    graphs = np.pad(graphs, [(0, 0), (0, 1), (0, 1)])
    x = np.random.default_rng(0).normal(size=(len(graphs), 4, 9, 7))
    return xr.Dataset(
        {
            "x": (("task", "sample", "time", "variable"), x),
            "graph": (("task", "cause", "effect"), graphs),
            "lagged_graph": (
                ("task", "lag", "cause", "effect"),
                graphs[:, None] & (np.arange(4) == 2)[:, None, None],
            ),
        },
        dict.fromkeys(["variable", "cause", "effect"], np.array([*NAMES, "clock"]))
        | {"task": range(len(graphs)), "lag": range(4)}
        | {"role": ("variable", ["observed"] * 6 + ["clock"])}
        | {"split": ("task", split) if split else ("sample", ["test"] * 4)},
        {"kind": "causaltime", "name": "made_up"},
    )


def auroc(predictions, data=None, **options):
    return causalmint.score(dataset() if data is None else data, predictions, **options)["auroc"]


@given(st.integers(0, 10**6), st.integers(1, 40))
def test_the_metrics_are_scikit_learns_with_ties_and_weights(seed, levels):
    rng = np.random.default_rng(seed)
    scores = rng.integers(levels, size=(6, 6)) - 3.0
    weights = rng.integers(1, 4, (2, 30))
    found = np.array(ranking_metrics(scores[OFF_DIAGONAL], GRAPH[OFF_DIAGONAL], weights))
    for row, by_pair in zip(found.T, weights, strict=True):
        expected = [
            metric(GRAPH[OFF_DIAGONAL], scores[OFF_DIAGONAL], sample_weight=by_pair)
            for metric in (roc_auc_score, average_precision_score)
        ]
        assert row == pytest.approx(expected)


def reference_auroc(graph, scores):
    return roc_auc_score(graph[OFF_DIAGONAL], scores[OFF_DIAGONAL])


def test_scores_come_with_intervals_and_controls():
    scores = causalmint.score(dataset(), GUESS)
    assert set(scores) == {
        "auroc",
        "average_precision",
        "adjacency_auroc",
        "adjacency_average_precision",
    }
    found = scores["auroc"]
    assert found.value == pytest.approx(reference_auroc(GRAPH, GUESS), abs=1e-4)
    assert found.low < found.value < found.high
    assert len(scores.controls) == 6
    assert len(set(scores.controls["random"]["auroc"].by_seed)) == 5
    constant = {metric: score.value for metric, score in scores.controls["constant"].items()}
    expected = {"auroc": 0.5, "average_precision": 0.2, "shd": 6, "shd_per_edge": 0.2, "recall": 0}
    assert expected.items() <= constant.items()
    assert "precision" not in constant
    assert "correlation (control)" in str(scores)
    with_diagonal = roc_auc_score(GRAPH.ravel(), GUESS.ravel())
    assert auroc(GUESS, diagonal=True).value == pytest.approx(with_diagonal, abs=1e-4)


def test_shd_needs_a_yes_or_no_graph():
    graph = GRAPH.copy()
    graph[0, 1], graph[1, 0] = False, True  # A reversed edge counts twice.
    graph[2, 2] = False  # The diagonal does not count.
    for predictions in (graph, graph.astype(int), {"scores": GUESS, "graph": graph}):
        assert causalmint.score(dataset(), predictions)["shd"].value == 2


@pytest.mark.parametrize(("lag", "expected"), [(2, 1.0), (1, 0.46)])
def test_lags_are_scored_where_they_are_given(lag, expected):
    lagged = np.zeros((4, 6, 6))
    lagged[lag] = GRAPH
    listed = EDGES[GRAPH.ravel()].assign(lag=lag, score=1)
    labelled = xr.DataArray(lagged[1:3], {"lag": [1, 2]}, ["lag", "cause", "effect"])
    for predictions in (lagged, lagged[None], listed, labelled.transpose()):
        scores = causalmint.score(dataset(), predictions)
        assert scores["auroc"].value == 1
        assert scores["lagged_auroc"].value == pytest.approx(expected, abs=0.005)
    with pytest.warns(UserWarning, match="read as 0 to 2"):
        causalmint.score(dataset(), lagged[1:])


SHUFFLED = FRAME.iloc[[3, 1, 0, 5, 2, 4], ::-1]
FILES = {
    "names": lambda path: SHUFFLED.to_csv(path),
    "header": lambda path: FRAME.iloc[::-1, ::-1].to_csv(path, index=False),
    "bare": lambda path: np.savetxt(path, GUESS, delimiter=","),
    "spaces": lambda path: np.savetxt(path, GUESS),
    "counted": lambda path: pd.DataFrame(GUESS).to_csv(path),
    "counted columns": lambda path: pd.DataFrame(GUESS).to_csv(path, index=False),
    "counted rows": lambda path: pd.DataFrame(GUESS, columns=NAMES).to_csv(path),
    "R": lambda path: pd.DataFrame(GUESS, range(1, 7), [f"V{i}" for i in range(6)]).to_csv(path),
    "numpy's header": lambda path: np.savetxt(path, GUESS, delimiter=",", header=",".join(NAMES)),
    "spreadsheet": lambda path: SHUFFLED.to_csv(path, sep=";", decimal=",", encoding="utf-8-sig"),
    "edges": lambda path: EDGES.iloc[::-1, ::-1].rename(columns=str.title).to_csv(path),
}


@pytest.mark.parametrize("form", FILES)
def test_a_file_scores_as_its_array(tmp_path, form):
    path = tmp_path / "guess.csv"
    FILES[form](path)
    assert auroc(path) == auroc(GUESS)


def test_other_forms_score_as_the_array(tmp_path):
    path = tmp_path / "guess.npy"
    np.save(path, np.pad(GUESS, (0, 1), constant_values=9))
    labelled = xr.DataArray(SHUFFLED, dims=["cause", "effect"])
    for predictions in (str(path), GUESS.tolist(), SHUFFLED, EDGES, labelled.T, GUESS[None]):
        assert auroc(predictions) == auroc(GUESS)
    assert auroc(EDGES.set_index(["cause", "effect"])) == auroc(GUESS)
    assert auroc(GUESS, dataset().isel(task=0)) == auroc(GUESS)


def test_a_sorted_or_partial_dataset_keeps_its_truth():
    truth = dataset()["graph"]
    assert auroc(truth, dataset().isel(variable=slice(None, None, -1))).value == 1
    assert auroc(truth[:, 2:, 2:], dataset().isel(variable=slice(2, None))).value == 1
    for partial in (dataset().isel(lag=slice(1, None)), dataset()[["x"]], dataset().isel(sample=0)):
        with pytest.raises(CausalmintError, match="Give it whole"):
            auroc(GUESS, partial)


def test_an_edge_that_is_not_listed_ranks_below_a_score_of_zero():
    assert auroc(EDGES[GRAPH.ravel()].assign(score=0)).value == 1


def test_a_list_must_number_its_tasks_as_the_dataset_does():
    data = dataset(np.stack([GRAPH] * 3), ["train", "test", "test"])
    with pytest.raises(CausalmintError, match="none of the scored tasks"):
        auroc(EDGES.assign(task=0), data)
    with pytest.warns(UserWarning, match="1 of the 2 scored tasks"):
        auroc(EDGES.assign(task=2.0), data)


@pytest.mark.parametrize(
    ("predictions", "words"),
    [
        (np.stack([0 * GUESS] * 3 + [GRAPH * [1, -1, -1, 1, -1, 1]]), "signs, the lags"),
        (np.stack([1 + 0 * GUESS] * 3 + [1.0 - 0.9 * GRAPH]), "Negated, the lags"),
        ({"scores": 0.9 * GRAPH, "graph": GRAPH.T}, "Transposed, the yes-or-no edges"),
    ],
)
def test_another_convention_is_noticed_in_lags_and_graphs(predictions, words):
    with pytest.warns(UserWarning, match="scored as given") as caught:
        auroc(predictions)
    assert any(words in str(each.message) for each in caught)


@pytest.mark.parametrize(
    ("predictions", "message"),
    [
        (GUESS[:5, :5], r"shape \(5, 5\).\nGive \(6, 6\)"),
        (GUESS.ravel(), r"shape \(36,\)"),
        (np.zeros((2, 4, 6, 6)), r"2 task\(s\), not 1"),
        (np.where(GUESS[1, 4] == GUESS, np.nan, GUESS), 'no finite number for "010" -> "41"'),
        (FRAME.rename(columns={"007": "7"}), 'variable "7", which the dataset does not have'),
        (FRAME.iloc[1:, 1:], 'lack the variable "007"'),
        (FRAME.rename(index={"2": "5"}), '"5" twice'),
        (pd.concat([EDGES, EDGES[3:4]]), '"007" -> "30" twice'),
        (EDGES.assign(lag=-1), "lag"),
        (EDGES.rename(columns={"score": "p"}), 'the column "p"'),
        (xr.DataArray(GUESS), "axes dim_0, dim_1"),
        ({"scores": GUESS, "graph": GUESS}, "only true and false"),
        ({"score": GUESS}, "a dict with any of"),
        ((GUESS, GRAPH), "one array"),
        ([["a"] * 6] * 6, "not an array of numbers"),
        ("absent.csv", "absent.csv is not a"),
    ],
)
def test_malformed_predictions_are_refused_with_the_cause(predictions, message):
    with pytest.raises(CausalmintError, match=message):
        auroc(predictions)


def test_a_mistake_in_a_file_names_its_place(tmp_path):
    path = tmp_path / "guess.csv"
    FRAME.mask(GUESS[1, 4] == FRAME).to_csv(path)
    with pytest.raises(CausalmintError, match='no finite number for "010" -> "41"'):
        auroc(path)
    FRAME.astype(object).mask(GUESS[1, 4] == FRAME, "high").to_csv(path)
    with pytest.raises(CausalmintError, match='line 3: "high" in column "41" is not a number'):
        auroc(path)
    path = tmp_path / "guess.npy"
    np.save(path, np.array([{}]))
    with pytest.raises(CausalmintError, match="not an array of numbers"):
        auroc(path)


@pytest.mark.parametrize(
    ("predictions", "word"),
    [
        (GRAPH.T, "Transposed"),
        (1.0 - 0.9 * GRAPH, "Negated"),
        (GRAPH * [1, -1, -1, 1, -1, 1], "signs"),
    ],
)
def test_another_convention_is_named_and_not_corrected(predictions, word):
    with pytest.warns(UserWarning, match="scored as given") as caught:
        found = auroc(predictions)
    assert any(re.search(f"{word}, .* AUROC 1.00", str(each.message)) for each in caught)
    assert found.value == pytest.approx(reference_auroc(GRAPH, predictions), abs=1e-4)


def test_only_test_tasks_are_scored_and_an_empty_graph_is_left_out():
    graphs = np.stack([GRAPH.T, GRAPH, np.eye(6, dtype=bool), GRAPH[::-1]])
    data = dataset(graphs, ["train", "test", "test", "test"])
    guesses = np.stack([GUESS] * 4)
    expected = np.mean([reference_auroc(graphs[task], GUESS) for task in (1, 3)])
    for predictions in (guesses, guesses[1:]):
        scores = causalmint.score(data, predictions)
        assert scores["auroc"].value == pytest.approx(expected, abs=1e-4)
    assert "1 graph(s) are empty or full" in str(scores)
    assert "other_graphs" in scores.controls
    with pytest.raises(CausalmintError, match=r"Give \(task, 6, 6\)"):
        auroc(GUESS, data)


def test_an_unanswered_task_counts_as_no_edges_and_no_answer_is_not_ranked():
    evaluator = evaluator_for(dataset(np.stack([GRAPH] * 2), ["test"] * 2))
    right = Run("answered", evaluator.method_input(0).read(GRAPH, []))
    failed = Run("crashed")
    entries = [Entry("never", [[failed, failed]]), Entry("once", [[right, failed]])]
    leaderboard = make_leaderboard("made_up", evaluator, entries)
    assert (leaderboard.value("once"), leaderboard.value("never")) == (0.75, None)
    rows = {row[0]: row[-1] for row in tables.score_table(leaderboard)}
    assert (rows["once"], rows["never"]) == ("1 crashed of 2", "answered no task: 2 crashed")


@pytest.mark.parametrize("graph", [GRAPH, np.tri(6, dtype=bool)])
def test_a_control_that_comes_close_is_warned_of_even_in_reverse(graph):
    evaluator = evaluator_for(dataset(graph[None]))
    entry = Entry("perfect", [[Run("answered", evaluator.method_input(0).read(graph, []))]])
    warning = shortcut_warning(make_leaderboard("made_up", evaluator, [entry]), evaluator.shortcuts)
    if graph is GRAPH:
        assert "The gap may be chance" in warning  # Six variables are too few to tell.
    else:
        assert "node_order, reversed, scores 1.00" in warning
        assert "model.graph.method: random" in warning


def test_the_command_scores_a_file_and_reports_its_mistakes(built, tmp_path):
    graph = causalmint.load(built.candidate, "toy")["graph"][0].to_pandas()
    path = tmp_path / "graph.csv"
    graph.to_csv(path)
    rows = json.loads(command("score", built.candidate, "toy", path, "--json").stdout)
    found = {row["metric"]: row["value"] for row in rows if row["method"] == "predictions"}
    assert {"auroc": 1, "average_precision": 1, "shd": 0, "recall": 1}.items() <= found.items()
    path = tmp_path / "graph.npy"
    np.save(path, graph.to_numpy().T)
    assert "Transposed" in command("score", built.candidate, "toy", path).stdout
    np.save(path, GUESS[:3])
    assert "shape (3, 6)" in command("score", built.candidate, "toy", path).stderr


def test_the_readmes_example_prints_a_score(built, capsys):
    (example,) = (code for _, code in blocks("README.md", "python") if "causalmint.score" in code)
    example = example.replace("release/candidate", str(built.candidate))
    exec(example.replace("weather", "toy"), {})
    assert re.search(r"predictions +0\.\d{3} \[", capsys.readouterr().out)


def test_a_list_without_edges_is_warned_of():
    with pytest.warns(UserWarning, match="The list has no edges"):
        auroc(EDGES[:0])
