"""Blicket problems: the regimes, their labels and their certificate."""

import ast
import inspect
import itertools

import networkx as nx
import numpy as np
import pytest

import causalmint
from blickets import certify, made
from causalmint.errors import CausalmintError
from causalmint.generators.acre import problems
from causalmint.generators.acre.problems import Labeller, RandomStream
from causalmint.methods.blickets import enumeration
from causalmint.methods.blickets.baselines import covariation
from causalmint.methods.blickets.enumeration import oracle
from causalmint.methods.blickets.problems import QUERY_TYPES, structure
from causalmint.tasks.blickets.report import measure_shortcuts

PUBLISHED = {"iid": 0.466, "comp": 0.507, "sys": 0.422}


def split(data, name):
    return data.isel(task=data["split"].values == name)


@pytest.mark.parametrize("regime", [*PUBLISHED, "hard"])
def test_the_certificate_passes_and_fails_on_one_wrong_label(regime):
    data = made(regime, 200).copy(deep=True)
    assert certify(data).queries == 800
    data["label"][137, 2] = (data["label"][137, 2] + 1) % 3
    with pytest.raises(CausalmintError, match=r"Task 137, query 2: label is .* enumeration gives"):
        certify(data)


def repeat_a_problem(data):
    for array in data.data_vars.values():
        array.values[-1] = array.values[1]


def swap_objects(data, first, second):
    data["present"][0, :, [first, second]] = data["present"].values[0][:, [second, first]]


@pytest.mark.parametrize(
    ("regime", "plant", "message"),
    [
        ("iid", lambda d: d["query_type"].values.put(5, "other"), "query_type is other"),
        (
            "iid",
            lambda d: d["source_panel"].values.put(2, d["lit"].values[0].argmax()),
            "dark panel",
        ),
        ("iid", lambda d: d["lit"].values.put(range(3), ~d["lit"][0, :3]), "no choice of blickets"),
        (
            "iid",
            lambda d: swap_objects(d, d["present"].values[0, 0].argmax(), 47),
            "what the seed gives",
        ),
        ("iid", lambda d: d["colour"].values.put(0, "red"), "not those of the model"),
        ("iid", lambda d: d.update({"lit": d["lit"].T}), r"should hold lit\(task, context\)"),
        ("iid", lambda d: d.coords.update({"query": [1, 0, 2, 3]}), 'labels in "query"'),
        ("iid", lambda d: d.coords.update({"task": d["task"].values[::-1]}), 'labels in "task"'),
        ("iid", lambda d: d.__delitem__("colour"), 'labels in "colour"'),
        ("iid", lambda d: d["source_panel"].values.put(2, 7), "no panel of the context"),
        ("iid", lambda d: d["present"].values.put(range(48), True), "has 48 objects"),
        ("iid", lambda d: d.coords.update({"channel": [0, 1, 2]}), "should hold image"),
        ("comp", lambda d: d["split"].values.put(0, "test"), "object .* both in training"),
        ("sys", lambda d: d["split"].values.put(0, "test"), "lit panels 3 occurs both"),
        ("hard", repeat_a_problem, "structure .* both"),
    ],
)
def test_the_certificate_fails_on_a_planted_fault(regime, plant, message):
    data = made(regime, 200).copy(deep=True)
    plant(data)
    with pytest.raises(CausalmintError, match=message):
        certify(data)


def test_a_wrong_labeller_is_caught_although_its_data_replay(monkeypatch):
    """It takes a sufficient group for undetermined. The enumeration must not depend on it."""
    classify = Labeller.classify
    wrong = {(2, "indirect"): (1, "backward_blocking")}
    monkeypatch.setattr(Labeller, "classify", lambda *a: wrong.get(classify(*a), classify(*a)))
    with pytest.raises(CausalmintError, match="enumeration gives 2"):
        certify(made.__wrapped__("iid", 50))
    nodes = ast.walk(ast.parse(inspect.getsource(enumeration)))
    assert {n.module for n in nodes if isinstance(n, ast.ImportFrom)} == {"numpy.typing"}


def test_the_oracle_on_the_classic_trials():
    a, b, c, d = np.eye(4, dtype=bool)
    context, lit = [a, a | b, c, c | d], np.array([True, True, False, True])
    assert oracle(np.array([*context, a, b, c, d, b | c]), lit).tolist() == [2, 1, 0, 2, 1]
    assert oracle(np.array([a | b, a, b, a | b]), np.array([True])).tolist() == [1, 1, 2]


def test_the_original_regimes_have_the_papers_figures():
    regimes = [made(regime, 10_000) for regime in PUBLISHED]
    labels, types = (np.concatenate([d[n] for d in regimes]) for n in ("label", "query_type"))
    shares = [(labels == n).mean() for n in range(3)] + [(types == t).mean() for t in QUERY_TYPES]
    assert shares == pytest.approx([0.359, 0.268, 0.373, 0.395, 0.12, 0.217, 0.268], abs=0.015)
    for data, published in zip(regimes, PUBLISHED.values(), strict=True):
        test = split(data, "test")
        guesses = [*map(covariation, test["present"].values, test["lit"].values)]
        assert len(guesses) == 2000
        assert (guesses == test["label"].values).mean() == pytest.approx(published, abs=0.02)
        assert set(data["present"].values.any(axis=1).sum(axis=1)) == {5, 6, 7, 8}


def test_training_and_test_differ_in_the_compositional_and_systematic_regimes():
    train, test = (
        split(made("comp", 10_000), s)["present"].any(["task", "panel"]) for s in ("train", "test")
    )
    assert (int(train.sum()), bool((train ^ test).all())) == (24, True)
    assert set(train["colour"][train & (train["shape"] == "cube")].values) == {
        "gray",
        "blue",
        "brown",
        "yellow",
    }
    lit = [set(split(made("sys", 10_000), s)["lit"].values.sum(axis=1)) for s in ("train", "test")]
    assert lit == [{3}, {4}]


def test_hard_problems_are_balanced_within_each_arrangement(monkeypatch):
    """Each pattern of lights is answered by the oracle, and weighed as the generator weighs it."""
    balancing_weights = problems._balancing_weights
    weights = []

    def recorded(outcomes):
        weights.append(balancing_weights(outcomes))
        return weights[-1]

    monkeypatch.setattr(problems, "_balancing_weights", recorded)
    for seed in range(20):
        problem = problems.draw_hard("train", RandomStream(seed))
        panels = np.array(problem.context + [query.objects for query in problem.queries])
        present = panels[:, None] >> np.arange(48) & 1 == 1
        answers = [oracle(present, lit) for lit in problems.LIGHT_PATTERNS]
        labels = np.array([answer for answer in answers if answer is not None])
        for label in range(3):
            assert weights[-1] @ (labels == label) == pytest.approx([1 / 3] * 4, abs=1e-5)


@pytest.mark.slow
def test_the_shortcuts_work_on_the_original_and_not_on_the_hard_regime():
    original = measure_shortcuts(made("iid", 2000))
    assert min(original.within_training[name] for name in ("lookup", "trees")) > 0.65
    assert original.test_structures_in_training > 0.9
    data = made("hard", 2000)
    found = measure_shortcuts(data)
    assert max(found.within_training.values()) < found.within_training["majority"] + 0.03
    assert found.test_structures_in_training == 0
    assert np.bincount(data["label"].values.ravel()).min() > 0.3 * data["label"].size
    assert set(data["query_type"].values.flat) == set(QUERY_TYPES)


def test_structures_are_equal_exactly_where_graphs_are_isomorphic():
    def graph(context):
        found = nx.Graph((int(p), f"object {o}") for p, o in np.argwhere(context))
        nx.set_node_attributes(found, {node: isinstance(node, str) for node in found}, "object")
        return found

    contexts = made("iid", 200)["present"].values[:60, :6]
    answers = [
        (structure(a) == structure(b), nx.vf2pp_is_isomorphic(graph(a), graph(b), "object"))
        for a, b in itertools.combinations(contexts, 2)
    ]
    assert set(answers) == {(True, True), (False, False)}


def test_the_controls_learn_from_training_or_else_from_other_folds():
    data = made("iid", 2000)
    truth = split(data, "test")["label"]
    for given, source in [(data, "1,200 training"), (split(data, "test"), "cross-validation")]:
        scores = causalmint.score(given, truth)
        assert source in str(scores)
        assert 0.5 < scores.controls["lookup"]["query_accuracy"].value < 0.8
        assert scores.controls["majority"]["backward_blocking_accuracy"].value == 0
    assert causalmint.score(data.isel(task=3), data["label"][3])["query_accuracy"].value == 1
