"""Blicket problems are built in a workspace, released and scored."""

import json
import shutil

import datasets
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy.optimize import check_grad
from scipy.stats import chi2_contingency, ttest_rel

import causalmint
from blickets import create, made
from causalmint.errors import CausalmintError
from causalmint.methods.blickets.baselines import _g_test, pc
from causalmint.methods.blickets.ns_opt import Networks, ns_opt
from causalmint.methods.blickets.problems import LABELS
from causalmint.tasks.scoring import evaluator_for
from workspaces import Workspace, command, seal


@pytest.fixture(scope="module")
def riddles(tmp_path_factory):
    workspace = create(tmp_path_factory.mktemp("riddles"), "iid", count=100)
    workspace.build()
    return workspace


@pytest.fixture
def data(riddles):
    return causalmint.load(riddles.candidate, "riddles", "test")


@pytest.fixture
def guesses(data):
    """The first query of every other problem is wrong."""
    labels = data["label"].values.copy()
    labels[::2, 0] = (labels[::2, 0] + 1) % 3
    return labels


def test_a_release_is_loaded_audited_and_warns_of_its_shortcut(riddles, data, tmp_path):
    row = datasets.load_dataset(str(riddles.candidate), "riddles", cache_dir=tmp_path)["test"][3]
    for name in ("present", "lit", "label", "query_type", "source_panel"):
        assert row[name] == data[name][3].values.tolist()
    assert (row["task"], row["colour"]) == (83, data["colour"].values.tolist())
    result = command("audit", seal(shutil.copytree(riddles.candidate, tmp_path / "r")), "--replay")
    assert result.exit_code == 0, result.output
    assert "All 400 labels and types" in result.output
    for page in ("DATASHEET.md", "report.html"):
        assert "without the lights" in (riddles.candidate / "riddles" / page).read_text()
    assert "ACRE" in command("score", riddles.candidate, "riddles", "--help").output


def test_diff_counts_changed_labels(riddles, tmp_path):
    other = Workspace(shutil.copytree(riddles.root, tmp_path / "other"))
    other.set("datasets.riddles.sample", {"count": 20, "seed": 1})
    other.build(["generate", "assess"])
    assert " of 80 values differ" in command("diff", riddles.candidate, other.candidate).output


def test_scores_by_query_problem_and_type(data, guesses):
    scores = causalmint.score(data, guesses)
    right = guesses == data["label"].values
    assert (scores["query_accuracy"].value, scores["problem_accuracy"].value) == (7 / 8, 0.5)
    assert scores["problem_accuracy"].low < 0.5 < scores["problem_accuracy"].high
    for kind in set(data["query_type"].values.flat):
        expected = right[data["query_type"] == kind].mean()
        assert scores[f"{kind}_accuracy"].value == round(expected, 4)
    evaluator = evaluator_for(data)
    one = evaluator.measure([evaluator.read_all(guesses, [])])
    other = evaluator.measure([evaluator.read_all(np.zeros_like(guesses), [])])
    expected = ttest_rel(one.evidence, other.evidence).pvalue
    assert evaluator.p_value(one, other) == pytest.approx(expected)
    assert evaluator.measure([[None] * 20]).scores["query_accuracy"].value == 0


def test_predictions_score_alike_in_each_form(riddles, data, guesses, tmp_path):
    wide = pd.DataFrame(guesses, data["task"].to_index())
    long = wide.rename_axis(columns="query").stack().rename("label").reset_index()[::-1]
    names = np.array(LABELS)[guesses]
    spaced_with_header = wide.add_prefix("q").to_csv().replace(",", ", ")
    writers = {
        "array.npy": lambda path: np.save(path, guesses),
        "bare.csv": lambda path: np.savetxt(path, guesses, "%d", ","),
        "words.csv": lambda path: np.savetxt(path, names, "%s", ","),
        "numbered.csv": lambda path: wide.to_csv(path, index=False),
        "default.csv": pd.DataFrame(guesses).to_csv,
        "wide.csv": wide.add_prefix("query_").iloc[::-1, ::-1].to_csv,
        "reversed.csv": pd.DataFrame(guesses).add_prefix("q").iloc[:, ::-1].to_csv,
        "reversed_numbers.csv": wide.rename_axis(None).iloc[::-1, ::-1].to_csv,
        "reversed_bare.csv": lambda path: wide.iloc[:, ::-1].to_csv(path, index=False),
        "panels.csv": wide.set_axis(["p7", "p8", "p9", "p10"], axis=1).iloc[:, ::-1].to_csv,
        "unalike.csv": wide.set_axis(["single1", "single2", "group1", "group2"], axis=1).to_csv,
        "spaced.csv": lambda path: np.savetxt(path, np.char.title(names), "%s", ", "),
        "headed.csv": lambda path: path.write_text(spaced_with_header),
        "long.csv": lambda path: long.to_csv(path, index=False),
    }
    for name, write in writers.items():
        write(tmp_path / name)
    labelled = data["label"].copy(data=guesses).T[:, ::-1]
    forms = [
        names.tolist(),
        wide[::-1],
        long,
        labelled,
        labelled.to_dataset(name="label"),
        {"label": guesses},
        xr.DataArray(guesses[:, ::-1], {"query": [3, 2, 1, 0]}, ("problem", "query")),
        wide.stack()[::-1],
        long.assign(confidence=0.5).set_index(["query", "task"]),
        [[*row] for row in np.char.upper(names)],
        dict(zip(wide.index, guesses, strict=True)),
    ]
    for form in [*forms, *tmp_path.iterdir()]:
        assert causalmint.score(data, form)["query_accuracy"].value == 7 / 8, form
    np.save(tmp_path / "all.npy", np.vstack([np.zeros((80, 4)), guesses]))
    rows = json.loads(
        command("score", riddles.candidate, "riddles", tmp_path / "all.npy", "--json").stdout
    )
    assert (rows[0]["metric"], rows[0]["value"]) == ("query_accuracy", 7 / 8)


def test_predictions_that_are_refused_or_warned_of(data, guesses):
    long = pd.DataFrame({"task": 80, "query": [0, 1, 2, 2], "label": 0})
    for wrong, message in [
        (guesses[1:], r"shape \(19, 4\), and should have \(20, 4\)"),
        (pd.DataFrame(guesses).assign(id=range(80, 100)), "column named task"),
        (guesses > 0, "no label"),
        ({"answers": guesses}, "from each task's number"),
        (long.rename(columns={"label": "correct"}), 'answers "label"'),
        (pd.concat([long[:3], long[:1].assign(task=81, query=3)]), "lack query 3 of task 80"),
        (guesses + 1, "hold 3, which is no label"),
        (guesses / 3, "no label"),
        (np.full((20, 4), "maybe"), "'maybe', which is no label"),
        (long, "query 2 of task 80 twice"),
        (long[:3], 'lack the query "3"'),
        ({"scores": guesses, "graph": guesses}, "have no graph"),
    ]:
        with pytest.raises(CausalmintError, match=message):
            causalmint.score(data, wrong)
    with pytest.raises(CausalmintError, match="Give it whole"):
        causalmint.score(data.isel(query=[1, 0, 2, 3]), guesses)
    with pytest.raises(CausalmintError, match="axes in another order"):
        causalmint.score(data.assign(label=data["label"].T), guesses)
    with pytest.raises(CausalmintError, match="no diagonal"):
        causalmint.score(data, guesses, diagonal=True)
    with pytest.raises(CausalmintError, match="should be 4 labels"):
        evaluator_for(data).method_input(0).read([1, 2], [])
    with pytest.warns(UserWarning, match="renumbered"):
        causalmint.score(data, 2 - guesses)


@pytest.mark.parametrize("method", [pc, ns_opt])
def test_a_method_beats_covariation_and_needs_the_lights(method):
    present, lit, labels = (made("iid", 200)[n].values[:40] for n in ("present", "lit", "label"))
    assert ([*map(method, present, lit)] == labels).mean() > 0.6
    assert ([*map(method, present, ~lit)] == labels).mean() < 0.4


def test_the_g_test_is_scipys_and_the_gradient_is_right():
    one, other = np.array([[1, 1, 1, 0, 0, 0], [1, 1, 0, 0, 0, 0]], bool)
    expected = chi2_contingency([[3, 0], [1, 2]], correction=False, lambda_=0).pvalue
    assert _g_test(one, other, np.zeros((6, 0), bool)) == pytest.approx(expected)
    assert _g_test(one, other, one[:, None]) == 1
    rng, networks = np.random.default_rng(0), Networks(4, 3, 0.1)
    given = rng.integers(2, size=(6, 4)).astype(float), 2.0, 0.5
    value, slope = (lambda w, i=i: networks.loss(w, *given)[i] for i in range(2))
    assert check_grad(value, slope, rng.normal(0, 0.3, 76)) < 1e-4


@pytest.mark.slow
def test_bench_runs_the_four_methods(riddles, tmp_path):
    result = command("bench", riddles.candidate, "riddles", "--json", folder=tmp_path)
    rows = json.loads(result.stdout)
    found = {row["method"]: row["value"] for row in rows if row["metric"] == "query_accuracy"}
    assert set(found) == {"covariation", "pc", "ns_opt", "oracle", "majority", "lookup"}
    assert found["oracle"] == 1
    assert all(row["runs"] == {"answered": 20} for row in rows)
