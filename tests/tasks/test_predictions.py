"""Predicted graphs are read as other programs write them, unless they are ambiguous."""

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
        ("a b {'weight': 0.5}\nd c {'weight': 0.25}", '"column 4" as score'),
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
    ],
)
def test_an_ambiguous_or_incomplete_file_is_refused(tmp_path, text, message):
    path = tmp_path / "guess.csv"
    path.write_text(text)
    with pytest.raises(CausalmintError, match=message):
        answer(path)
