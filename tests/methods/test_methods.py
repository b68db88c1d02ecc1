"""Each method finds a one-way graph where its assumptions hold, so a transposed result fails."""

import inspect
import pkgutil

import numpy as np
import pytest
from scipy.stats import f
from sklearn.metrics import roc_auc_score

from causalmint.evaluation.evaluator import MethodInput, run_method
from causalmint.methods import controls
from causalmint.methods.preparing import past_and_present
from causalmint.methods.series.granger import var_granger
from causalmint.tasks.blickets.evaluator import BlicketEvaluator
from causalmint.tasks.graph.evaluator import GraphEvaluator
from causalmint.tasks.graph.predictions import GraphReader
from causalmint.tasks.pairs.evaluator import PairEvaluator

# (lag, cause, effect), with no edge both ways and no order among the variables.
EDGES = [(1, 3, 0), (2, 0, 4), (1, 1, 2), (2, 5, 1)]
LAGGED = np.zeros((3, 6, 6), dtype=bool)
LAGGED[tuple(zip(*EDGES, strict=True))] = True
GRAPH = LAGGED.any(axis=0)
OFF_DIAGONAL = ~np.eye(6, dtype=bool)
PAIRED = np.zeros((6, 6), dtype=bool)
PAIRED[[3, 1, 5], [0, 4, 2]] = True


def linear(rng, link=np.positive):
    x = rng.uniform(-1, 1, (60, 60, 6))
    for t in range(2, 60):
        x[:, t] += 0.3 * x[:, t - 1] + sum(0.7 * link(x[:, t - k]) @ LAGGED[k] for k in (1, 2))
    return x[:, 20:], GRAPH


def nonlinear(rng):
    return linear(rng, lambda x: 2 * np.abs(x) - 1)


def logistic_maps(rng):
    x = rng.uniform(0.2, 0.8, (20, 140, 6))
    for t in range(1, 140):
        last = x[:, t - 1]
        x[:, t] = last * (np.linspace(3.7, 3.8, 6) * (1 - last) - 0.15 * last @ PAIRED)
    return x[:, 40:], PAIRED


def within_a_step(rng):
    noise = rng.uniform(-1, 1, (100, 10, 6))
    return noise + noise @ PAIRED, PAIRED


def baseline(evaluator, name):
    method = evaluator.methods[name]
    if method.package:
        pytest.importorskip(method.package)
    return pkgutil.resolve_name(method.function)


def answer(name, x):
    read = GraphReader(list("abcdef"), list(range(6)), 2).read_one
    run = run_method(baseline(GraphEvaluator, name), MethodInput(x, {"lags": 2}, read), 0)
    assert run.outcome == "answered", run.problem
    return run.answer


PROCESSES = {"neural_granger": nonlinear, "cuts_plus": nonlinear, "ccm": logistic_maps}


@pytest.mark.parametrize("name", GraphEvaluator.methods)
def test_it_finds_the_graph_and_not_its_transpose(name):
    process = within_a_step if name == "rcd" else PROCESSES.get(name, linear)
    x, graph = process(np.random.default_rng(0))
    found = answer(name, 50 + x * [1, 100, 0.01, 3, 1, 7])
    assert roc_auc_score(graph[OFF_DIAGONAL], found["scores"][OFF_DIAGONAL]) >= 0.9
    assert roc_auc_score(graph[OFF_DIAGONAL], found["scores"].T[OFF_DIAGONAL]) < 0.75
    if "graph" in found:
        assert found["graph"][graph].mean() > found["graph"].T[graph].mean() + 0.5
    if "lagged" in found:
        for lag, cause, effect in EDGES:
            assert found["lagged"][:, cause, effect].argmax() == lag


def test_var_lingam_orients_edges_within_a_step():
    noise = np.random.default_rng(0).uniform(-1, 1, (60, 40, 6))
    for t in range(1, 40):
        noise[:, t] += 0.6 * noise[:, t - 1]
        noise[:, t] += 0.6 * noise[:, t] @ PAIRED
    within = answer("var_lingam", noise)["lagged"][0]
    assert (within[PAIRED] > within.T[PAIRED]).all()


def test_var_lingam_answers_where_nothing_is_random():
    x = np.sin(np.arange(400).reshape(10, 40, 1) * np.linspace(0.1, 1, 6))
    assert not answer("var_lingam", x)["lagged"][0].any()


def test_granger_is_the_f_test_of_nested_regressions_and_holds_its_level():
    x = np.random.default_rng(0).normal(size=(30, 12, 12))
    past = np.concatenate([x[:, 1:-1], x[:, :-2]], axis=2).reshape(300, 24)
    design, target = np.c_[past, np.ones(300)], x[:, 2:, 4].ravel()
    full, without = (
        np.linalg.lstsq(np.delete(design, drop, 1), target)[1][0] for drop in ([], [1, 13])
    )
    found = var_granger(x, 2)
    assert found["scores"][1, 4] == pytest.approx((without - full) / 2 / (full / 275), rel=1e-5)
    assert 0.01 < (f.sf(found["scores"], 2, 275) < 0.05).mean() < 0.1
    assert not found["graph"].any()


@pytest.mark.parametrize("name", ["var_granger", "dynotears", "ccm", "pcmci_plus", "var_lingam"])
def test_collinear_variables_do_no_harm(name):
    x, _ = linear(np.random.default_rng(0))
    phase = np.arange(40) + np.arange(60)[:, None]
    x[..., 1], x[..., 2], x[..., 5] = np.sin(phase), np.cos(phase), 1.0
    scores = answer(name, x)["scores"]
    assert name == "ccm" or min(scores[3, 0], scores[0, 4]) > max(scores[0, 3], scores[4, 0])


def test_pcmci_finds_nothing_in_what_follows_from_one_sample_to_the_next():
    x = np.random.default_rng(0).normal(size=(200, 5, 6))
    x[1:, :2, 1] = x[:-1, 3:, 0]
    assert answer("pcmci_plus", x)["scores"][0, 1] < 0.2
    assert answer("pcmci_plus", x.reshape(1, -1, 6))["scores"][0, 1] > 0.3


def test_the_quick_partial_correlation_is_that_of_tigramite():
    frames = pytest.importorskip("tigramite.data_processing")
    from causalmint.methods.series.pcmci import ParCorr, PartialCorrelation

    x, _ = linear(np.random.default_rng(0))
    x = x[:3]
    theirs = ParCorr()
    theirs.set_dataframe(frames.DataFrame(x, analysis_mode="multiple"))
    for given in ([], [(0, -1)], [(3, -1), (2, 0), (3, -4), (3, -1)]):
        arguments = {
            "X": [(3, -2)],
            "Y": [(0, 0)],
            "Z": given,
            "tau_max": 2,
            "alpha_or_thres": 0.05,
        }
        found = PartialCorrelation(x, 2).run_test(**arguments)
        assert found == pytest.approx(theirs.run_test(**arguments), rel=1e-4)


def test_no_lag_crosses_from_one_sample_to_the_next():
    x = np.arange(5.0).repeat(8).reshape(5, 4, 2)
    past, present = past_and_present(x, 3)
    np.testing.assert_allclose(past, present[:, None].repeat(3, 1))


def test_the_orderings_point_from_less_to_more():
    noise = np.random.default_rng(0).normal(size=(1, 2000, 3))
    x = noise + noise @ [[0, 0, 0], [1, 0, 0], [1, 0, 0]]
    for control in (controls.variance_order, controls.r2_order):
        assert (control(x)[1:, 0] > 0).all()
    assert controls.node_order(x)[0, 2] > 0


@pytest.mark.parametrize("name", PairEvaluator.methods)
def test_a_method_for_pairs_decides_by_the_data_and_not_by_the_order(name):
    method = baseline(PairEvaluator, name)
    rng = np.random.default_rng(0)
    for _ in range(3):
        x = rng.uniform(size=3000 if name == "compression" else 300)
        y = np.cos(9 * x) if name in ("compression", "anm") else x**3
        pair = np.c_[x, y + 0.02 * rng.uniform(size=len(x))]
        assert method(pair) > 0
        assert method(pair[:, ::-1]) == pytest.approx(-method(pair))


def test_two_variables_explain_each_other_equally_whatever_the_rounding():
    rng = np.random.default_rng(0)
    for _ in range(50):
        assert not controls.r2_order(rng.normal(size=(2, 50, 2)) @ rng.normal(size=(2, 2))).any()


@pytest.mark.parametrize(
    ("evaluator", "name"),
    [
        (evaluator, name)
        for evaluator in (GraphEvaluator, PairEvaluator, BlicketEvaluator)
        for name in evaluator.methods
    ],
)
def test_a_baseline_documents_each_parameter_and_its_source(evaluator, name):
    method = baseline(evaluator, name)
    docstring = inspect.getdoc(method)
    for parameter in inspect.signature(method).parameters:
        assert f"\n    {parameter}: " in docstring
    assert "Returns:" in docstring
    assert "Source:" in docstring or name == "oracle"
