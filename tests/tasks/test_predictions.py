"""Predicted graphs are read as other programs write them, unless they are ambiguous."""

import json
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray

import causalmint
from causalmint.errors import CausalmintError
from causalmint.evaluation.predictions import read_predictions
from causalmint.tasks.graph.predictions import GraphReader

TESTS = Path(__file__).parents[1]
INPUTS = TESTS / "inputs"
READER = GraphReader(list("abcd"), [0, 1, 2, 3], lags=3)


@pytest.fixture(scope="module")
def direct():
    return causalmint.load(TESTS / "releases/1/causaltime", "direct")


def answer(path, reader=READER):
    """Return what a file says about a, b, c and d, and the notes on how it was read."""
    notes = []
    predictions = read_predictions(path, reader.variables, (), notes)
    (found,) = reader.read_all(predictions, tasks=[0], all_tasks=[0], notes=notes)
    return found, " ".join(notes)


@pytest.mark.parametrize("name", ["plain", "source_target", "nan_diagonal"])
def test_a_perfect_guess_scores_one(direct, name):
    assert causalmint.score(direct, INPUTS / f"guess_{name}.csv")["auroc"].value == 1


def test_a_diagonal_that_is_scored_needs_numbers():
    with pytest.raises(CausalmintError, match='no finite number for "a" -> "a"'):
        answer(INPUTS / "guess_nan_diagonal.csv", replace(READER, diagonal=True))


def test_the_nearest_name_is_the_one_in_another_case(direct):
    with pytest.raises(CausalmintError, match=r'(?s)"A".*The nearest is "a"'):
        causalmint.score(direct, INPUTS / "guess_upper_case.csv")


def test_axes_that_could_be_read_two_ways_must_be_named(direct):
    with pytest.raises(CausalmintError, match="could be read two ways") as caught:
        causalmint.score(direct, INPUTS / "guess_lag_last.npy")
    lags_last = np.load(INPUTS / "guess_lag_last.npy")
    lags_first = np.moveaxis(lags_last, -1, 0)
    advice = re.findall(r"xarray\..*", str(caught.value))
    for code, array in zip(advice, [lags_last, lags_first], strict=True):
        scores = causalmint.score(direct, eval(code, {"xarray": xarray, "array": array}))
        assert scores["auroc"].value == scores["lagged_auroc"].value == 1
    with pytest.warns(UserWarning, match=r"read as \(lag, cause, effect\)"):
        assert causalmint.score(direct, lags_first)["lagged_auroc"].value == 1


def test_a_cube_is_ambiguous_unless_lag_zero_is_blank_or_a_method_returns_it():
    cube = np.random.default_rng(0).random((4, 4, 4))
    np.testing.assert_array_equal(READER.read_one(cube, [])["lagged"], cube)
    with pytest.raises(CausalmintError, match="two ways"):
        READER.read_all(cube, [0], [0], [])
    np.fill_diagonal(cube[0], 0)
    np.testing.assert_array_equal(READER.read_all(cube, [0], [0], [])[0]["lagged"], cube)
    with pytest.raises(CausalmintError, match="two ways"):
        READER.read_all(np.moveaxis(cube, 0, -1), [0], [0], [])


@pytest.mark.parametrize(
    ("text", "mentioned"),
    [
        ("a\tb\t0.5\nd\tc\t0.25", '"column 3" as score'),
        ("# from,to,weight\na,b,0.5\nd,c,0.25", ""),
        ("a b {'weight': 0.5}\nd c {'weight': 0.25}", ""),
        ("a,b,{'weight': np.float64(-0.5)}\nd,c,{'weight': 0.25}", "by their size"),
        ("from,to,Coefficient\na,b,-0.5\nd,c,0.25", "by their size"),
        ("from,to,weight,score\na,b,-3,0.5\nd,c,7,0.25", 'such as "weight"'),
        ("Source,Target,Type,Id,Weight\na,b,Directed,0,0.5\nd,c,Directed,1,0.25", '"Type", "Id"'),
        ("TF,target,importance\na,b,0.5\nd,c,0.25", '"importance" as score'),
        ("effect,cause,p_value,score\nb,a,0.1,0.5\nc,d,0.2,0.25", 'such as "p_value"'),
        ("cause,effect,delay,score\na,b,0,0.5\nd,c,2,0.25\na,a,1,NA", ""),
        (",a,b,c,d,Sum\na,0,.5,0,0,.5\nb,0,0,0,0,0\nc,0,0,0,0,0\nd,0,0,.25,0,.25", '"Sum"'),
        ("effect,a,b,c,d\na,0,0,0,0\nb,.5,0,0,0\nc,0,0,0,.25\nd,0,0,0,0", "read from columns"),
    ],
)
def test_files_of_other_programs_are_read_with_a_note_on_how(tmp_path, text, mentioned):
    path = tmp_path / "guess.txt"
    path.write_text(text)
    found, notes = answer(path)
    expected = np.zeros((4, 4))
    expected[0, 1] = 0.5
    expected[3, 2] = 0.25
    np.testing.assert_array_equal(found["scores"], expected)
    assert mentioned in notes
    assert bool(notes) == bool(mentioned)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("cause,effect,pvalue\na,b,0.001\nb,a,0.8", "is a p-value"),
        ("a,b,1\nb,c,2", '"2".* could be a score, a delay'),
        ("cause,effect,score\na,b,\nb,c,1", 'no finite number for "a" -> "b"'),
        (pd.DataFrame(np.eye(4), columns=list("wxyz")).to_csv(), 'variable "w"'),
        ("task,score", "no numbers"),
        ("a b {}\nb to c {}", "line 2: this is not an edge"),
        ("a b {'weight': 1}\nb c {}", 'no finite number for "b" -> "c"'),
        ("Graph Nodes:\na;b;c;d\n\nGraph Edges:\n1. a --> e", "line 5: this is no edge"),
        ("0,-1,0,0\n1,0,1,0\n0,-1,0,0\n0,0,0,0", "causal-learn's matrix"),
    ],
)
def test_an_ambiguous_or_incomplete_file_is_refused(tmp_path, text, message):
    path = tmp_path / "guess.csv"
    path.write_text(text)
    with pytest.raises(CausalmintError, match=message):
        answer(path)


def noise(*shape):
    return np.random.default_rng(0).random(shape)


def read(output, tasks=1, reader=READER):
    """Return the answers for so many tasks, all of which are scored, and the notes."""
    notes = []
    numbers = list(range(tasks))
    return reader.read_all(output, numbers, numbers, notes), " ".join(notes)


def table(*rows, columns="cause effect score lag"):
    return pd.DataFrame(rows, columns=columns.split())


@pytest.mark.parametrize(
    ("tasks", "dims", "lags"),
    [
        (1, "lag cause effect", 4),
        (1, "cause effect lag", 4),
        (1, "cause effect lag", 2),
        (1, "cause effect lag", 9),
        (4, "task cause effect", 0),
        (4, "cause effect task", 0),
        (3, "cause effect task", 0),
        (3, "task lag cause effect", 3),
        (3, "lag task cause effect", 3),
        (3, "lag task cause effect", 2),
        (3, "task lag cause effect", 4),
        (3, "task cause effect lag", 4),
        (3, "task cause effect lag", 6),
        (3, "cause effect lag task", 2),
        (4, "task lag cause effect", 4),
    ],
)
def test_an_array_in_doubt_is_refused_with_the_code_that_names_its_axes(tasks, dims, lags):
    dims = dims.split()
    lengths = {"task": tasks, "lag": lags, "cause": 4, "effect": 4}
    array = noise(*(lengths[axis] for axis in dims))
    with pytest.raises(CausalmintError) as caught:
        read(array, tasks)
    assert f"xarray.DataArray(array, dims={dims})" in str(caught.value)
    named = xarray.DataArray(array, dims=dims)
    answers, _ = read(named, tasks)
    best = named.max("lag") if lags else named
    expected = best.transpose(..., "cause", "effect").values.reshape(tasks, 4, 4)
    np.testing.assert_array_equal([found["scores"] for found in answers], expected)


@pytest.mark.parametrize("shape", [(4, 4, 4), (3, 3, 4, 4), (3, 4, 4, 4)])
def test_blank_self_edges_show_the_order_of_axes_and_a_note_says_so(shape):
    array = noise(*shape)
    same_step = array if array.ndim == 3 else array[:, 0]
    same_step *= 1 - np.eye(4)
    answers, notes = read(array, tasks=len(array))
    np.testing.assert_array_equal(answers[1]["scores"], array[1].reshape(-1, 4, 4).max(axis=0))
    assert "by where they are blank" in notes


def test_lags_in_the_place_of_as_many_tasks_are_noted():
    reader = replace(READER, lags=2)
    array = noise(3, 4, 4)
    assert not read(array, 3, reader)[1]
    array[0] = 0
    assert "looks like lags" in read(array, 3, reader)[1]


@pytest.mark.parametrize("lags", [2, 4, 7])
def test_a_method_may_give_any_number_of_lags(lags):
    lagged = noise(lags, 4, 4) * (np.arange(lags) > 0)[:, None, None]
    notes = []
    found = READER.read_one({"lagged": lagged, "graph": lagged > 0.9}, notes)
    assert len(found["lagged"]) == max(lags, 4)
    np.testing.assert_array_equal(found["lagged"][:lags], lagged)
    assert not found["lagged"][lags:].any()
    np.testing.assert_array_equal(found["scores"], lagged.max(axis=0))
    np.testing.assert_array_equal(found["graph"], (lagged > 0.9).any(axis=0))
    assert not notes


def test_a_shift_is_suspected_from_self_edges_at_lag_zero_but_not_from_a_correlation():
    notes = []
    READER.read_one(np.stack([np.corrcoef(noise(4, 9)), noise(4, 4)]), notes)
    assert not notes
    READER.read_one(noise(2, 4, 4), notes)
    assert "lag 0 has self-edges" in notes[0]


def test_a_listed_lag_beyond_the_datasets_counts():
    (found,), _ = read(table(("a", "b", 1, 9)))
    assert np.argwhere(found["lagged"]).tolist() == [[9, 0, 1]]
    assert found["scores"][0, 1] == found["graph"][0, 1] == 1


@pytest.mark.parametrize("lag", [-1, 0.5, 10_001, 10**30, np.nan, "1h"])
def test_an_absurd_lag_is_refused(lag):
    labelled = xarray.DataArray(noise(1, 4, 4), {"lag": [lag]}, ["lag", "cause", "effect"])
    for predictions in (labelled, table(("a", "b", 1, lag))):
        with pytest.raises(CausalmintError, match="from 0 to 10,000"):
            read(predictions)


def test_long_lags_are_refused_before_they_fill_the_memory():
    reader = GraphReader([f"v{number}" for number in range(200)], list(range(200)), lags=1)
    with pytest.raises(CausalmintError, match="shorter lags"):
        read(table(("v0", "v1", 1, 9_000)), reader=reader)


def test_each_task_may_have_its_own_form_or_abstain(tmp_path):
    graph = np.eye(4, k=1)
    np.save(tmp_path / "guess.npy", graph)
    edges = table(*zip("abc", "bcd", strict=True), columns="source target")
    forms = [graph.tolist(), None, edges, {"graph": graph}, tmp_path / "guess.npy"]
    tasks, all_tasks = [1, 2, 3, 5, 7], [0, 1, 2, 3, 5, 7]
    by_number = dict(reversed(list(zip(tasks, forms, strict=True))))
    by_text = {str(task): form for task, form in by_number.items()}
    for predictions in (forms, ["not read", *forms], by_number, by_text, {"graph": forms}):
        answers = READER.read_all(predictions, tasks, all_tasks, [])
        assert answers.pop(1) is None
        for found in answers:
            np.testing.assert_array_equal(found["graph"], graph)
    notes = []
    answers = READER.read_all(json.loads(json.dumps({3: graph.tolist()})), tasks, all_tasks, notes)
    assert [found is not None for found in answers] == [False, False, True, False, False]
    assert notes == ["No prediction is given for 4 of 5 scored tasks."]


@pytest.mark.parametrize(
    ("predictions", "message"),
    [
        ([np.eye(4)] * 4, "a list of 4, not 2 or 3"),
        ([np.eye(4), np.eye(3)], r"Task 2: .* shape \(3, 3\)"),
        ({0: np.eye(4)}, "none of the scored tasks"),
        ({1: np.eye(4), 9: np.eye(4)}, 'the task "9"'),
        ({1: np.eye(4), "1": np.eye(4)}, '"1" twice'),
        (pd.DataFrame(np.eye(4)), "one graph, but 2 tasks"),
    ],
)
def test_predictions_by_task_must_match_the_tasks(predictions, message):
    with pytest.raises(CausalmintError, match=message):
        READER.read_all(predictions, [1, 2], [0, 1, 2], [])


def test_a_weight_counts_by_its_size_and_a_score_as_it_is():
    rows = [("a", "b", -0.9), ("b", "c", 0.2), ("c", "d", 0)]
    (weighed,), notes = read(table(*rows, columns="source target weight"))
    assert weighed["scores"][[0, 1, 2, 3], [1, 2, 3, 0]].tolist() == [0.9, 0.2, 0, 0]
    assert np.argwhere(weighed["graph"]).tolist() == [[0, 1], [1, 2]]
    assert "by their size" in notes
    (scored,), _ = read(table(*rows, columns="source target score"))
    assert scored["scores"][[0, 1, 2, 3], [1, 2, 3, 0]].tolist() == [-0.9, 0.2, 0, -1.9]
    assert "graph" not in scored


def test_weights_for_every_pair_are_a_ranking_and_no_graph():
    weights = pd.DataFrame(noise(4, 4), list("abcd"), list("abcd")).stack()
    (found,), _ = read(weights.rename_axis(["source", "target"]).rename("weight"))
    assert set(found) == {"scores"}


def test_negative_numbers_without_a_title_keep_their_signs_with_a_note(tmp_path):
    path = tmp_path / "guess.txt"
    path.write_text("a b -0.5\nd c 0.25")
    found, notes = answer(path)
    assert found["scores"][0, 1] == -0.5
    assert 'call that column "weight"' in notes


def test_signs_of_differences_are_scores_though_they_look_like_endpoint_codes():
    ranks = np.array([0, 1, 2, 3])
    signs = np.sign(ranks - ranks[:, None])
    (found,), notes = read(signs)
    np.testing.assert_array_equal(found["scores"], signs)
    assert "not as causal-learn's codes" in notes
    signs[0, 1] = signs[1, 0] = 0
    np.testing.assert_array_equal(READER.read_one(1.0 * signs, [])["scores"], signs)
    with pytest.raises(CausalmintError, match="multiply them by 10"):
        read(signs)
    np.testing.assert_array_equal(read(10 * signs)[0][0]["scores"], 10 * signs)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Variable i,Variable j,Time lag of i,Link type i --- j,Link value\n", []),
        ("Graph Nodes:\nX1;X2;X3;X4\n\nGraph Edges:\n", []),
        ("Graph Nodes:\nd;c;b;a\n\nGraph Edges:\n1. d --> b dd nl\n2. d <-> b", [[3, 1]]),
        ("d b {}\n", [[3, 1]]),
        ("d\tb\t{'origin': 'learned'}\n", [[3, 1]]),
    ],
)
def test_a_tools_file_may_have_no_edges_or_no_weights(tmp_path, text, expected):
    (tmp_path / "guess.txt").write_text(text)
    found, _ = answer(tmp_path / "guess.txt")
    assert np.argwhere(found["graph"]).tolist() == expected


@pytest.mark.parametrize("name", ["guess.graphml", "guess.pkl"])
def test_a_file_that_needs_its_tool_says_so(tmp_path, name):
    (tmp_path / name).write_text("a,b")
    with pytest.raises(CausalmintError, match="Load it in Python"):
        answer(tmp_path / name)
