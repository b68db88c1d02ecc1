"""Every baseline is found by name and documented. The controls and pairs' methods are here too."""

import inspect
import subprocess
import sys

import numpy as np
import pytest

from causalmint import CausalmintError, methods
from causalmint.evaluation.method import Method
from causalmint.methods import controls
from causalmint.methods.registry import BASELINES, PAIR_METHODS, SERIES_METHODS
from causalmint.tasks.blickets.evaluator import BlicketEvaluator
from causalmint.tasks.pairs.evaluator import PairEvaluator


def test_the_orderings_point_from_less_to_more():
    noise = np.random.default_rng(0).normal(size=(1, 2000, 3))
    x = noise + noise @ [[0, 0, 0], [1, 0, 0], [1, 0, 0]]
    for control in (controls.variance_order, controls.r2_order):
        assert (control(x)[1:, 0] > 0).all()
    assert controls.node_order(x)[0, 2] > 0


@pytest.mark.parametrize("name", PAIR_METHODS)
def test_a_method_for_pairs_decides_by_the_data_and_not_by_the_order(name):
    method = getattr(methods, name)
    rng = np.random.default_rng(0)
    for _ in range(3):
        x = rng.uniform(size=3000 if name == "compression" else 300)
        y = np.cos(9 * x) if name in ("compression", "anm") else x**3
        pair = np.c_[x, y + 0.02 * rng.uniform(size=len(x))]
        assert method(pair) > 0
        assert method(pair[:, ::-1]) == pytest.approx(-method(pair))


def test_sloper_follows_a_curve_that_no_single_function_of_slope_does():
    rng = np.random.default_rng(0)
    x = rng.uniform(-1, 1, 500)
    pair = np.c_[x, 4 * x**3 - 3 * x + 0.05 * rng.normal(size=500)]
    assert methods.sloper(pair) > 0.05 > methods.slope(pair)


def test_two_variables_explain_each_other_equally_whatever_the_rounding():
    rng = np.random.default_rng(0)
    for _ in range(50):
        assert not controls.r2_order(rng.normal(size=(2, 50, 2)) @ rng.normal(size=(2, 2))).any()


@pytest.mark.parametrize("name", methods.__all__)
def test_a_baseline_documents_each_parameter_and_its_source(name):
    if BASELINES[name].missing(name):
        pytest.skip("its extra is not installed")
    method = getattr(methods, name)
    assert method.__name__ == name
    docstring = inspect.getdoc(method)
    for parameter in inspect.signature(method).parameters:
        assert f"\n    {parameter}: " in docstring
    assert "Returns:" in docstring
    assert "Source:" in docstring or name == "oracle"


def test_the_package_offers_the_baselines_of_every_type_of_task():
    assert {**SERIES_METHODS, **PairEvaluator.methods, **BlicketEvaluator.methods} == BASELINES
    assert dir(methods) == sorted(BASELINES)
    with pytest.raises(AttributeError, match="no attribute 'pcmcii'"):
        methods.pcmcii  # noqa: B018


def test_a_missing_extra_is_named_when_the_method_is_called(monkeypatch):
    absent = Method("absent:pcmci", package="not_a_package", extra="pcmci")
    monkeypatch.setitem(BASELINES, "pcmci", absent)
    method = methods.pcmci
    with pytest.raises(CausalmintError, match=r"pip install '\.\[pcmci\]'"):
        method(np.zeros((50, 2)), lags=3)


def test_a_baseline_imports_nothing_that_only_others_need():
    code = "import sys, causalmint.methods as m; m.neural_granger; m.oracle; print(*sys.modules)"
    imported = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"torch", "tigramite", "lingam"} & set(imported)
