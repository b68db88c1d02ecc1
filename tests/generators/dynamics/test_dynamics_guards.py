"""The guards of dynamical systems that a sound model never meets, each on a planted fault."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import sympy
import xarray as xr

import causalmint
from causalmint.errors import CausalmintError
from causalmint.generators.dynamics import chaotic, coupled
from causalmint.generators.dynamics.chaotic import SYMBOLS, derivatives_of, named_flow
from causalmint.generators.dynamics.fit import fit
from causalmint.generators.dynamics.generate import mechanism
from causalmint.generators.dynamics.params import Chaotic, Coupled
from causalmint.generators.dynamics.system import STARTS, Block, Read, Sum, Term, Variable, pack
from causalmint.generators.dynamics.wiring import DivergedError, PilotRun, survives
from causalmint.tasks.graph.task import SystemsTask
from systems import made

ONE_CELL = {"family": "coupled", "nodes": 3, "systems": ["Rossler"], "drivers": ["chaotic"]}
ONE_CELL |= {name: [False] for name in ("activations", "confounding", "standardised")}
ONE_CELL |= {"delay": [0]}


@pytest.fixture(scope="module")
def rossler():
    return made(Chaotic(family="chaotic", systems=["Rossler"], noise=[0.0], confounded=True))


def certify(data, model):
    return SystemsTask().certify(data, lambda task: mechanism(model, "cpu", task))


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda m: replace(m, hidden=m.hidden * np.nan), "not those of x"),
        (lambda m: replace(m, hidden=m.hidden.isel(step=slice(1, None))), "not those of x"),
        (lambda m: replace(m, weights={}), "no equations for task 0"),
        (lambda m: replace(m, description=m.description | {"lags": 0}), "further back"),
    ],
)
def test_a_damaged_model(rossler, damage, message):
    data, model = rossler[0], rossler[1](0).model
    certify(data, model)
    with pytest.raises(CausalmintError, match=message):
        certify(data, damage(model))


def test_a_store_without_its_count_of_redrawn_runs(rossler):
    with pytest.raises(CausalmintError, match=r"should hold redrawn\(sample\)"):
        SystemsTask().certify(rossler[0].drop_vars("redrawn"), rossler[1])


def test_an_edge_cannot_be_dropped_by_shortening_the_lags(rossler):
    data, model = rossler[0].isel(lag=slice(2), before=slice(1, None)), rossler[1](0).model
    hidden = model.hidden.isel(step=slice(1, None))
    short = replace(model, description=model.description | {"lags": 1}, hidden=hidden)
    with pytest.raises(CausalmintError, match="lags end before an edge"):
        certify(data.assign(graph=data["direct_graph"]), short)


@pytest.mark.parametrize("formulas", [[x**2 + 1 for x in SYMBOLS], [sympy.Float(0)] * 3])
def test_a_system_that_diverges_or_stops_without_noise(formulas):
    flow = replace(named_flow("Lorenz"), derivatives=partial(derivatives_of, formulas))
    with pytest.raises(CausalmintError, match="diverges or stops"):
        chaotic._chaotic_states(flow)


def test_networks_that_cannot_work_are_named(monkeypatch):
    with pytest.raises(CausalmintError, match="noise 9: every system diverges"):
        fit(Coupled(**ONE_CELL, noise=[9.0]), xr.Dataset(), "cpu")
    monkeypatch.setattr(PilotRun, "fill_in", lambda *_: False)
    with pytest.raises(CausalmintError, match=f"all {coupled.ATTEMPTS} pilot runs diverged"):
        fit(Coupled(**ONE_CELL, noise=[0.0]), xr.Dataset(), "cpu")


def test_a_pilot_run_notices_slow_growth_and_a_constant():
    pilot = PilotRun(2, 1, False, np.random.default_rng(0))
    for gain, steady in [(0.99, True), (1.003, False)]:
        pilot.series[:, 0] = 0.5
        assert pilot.fill_in([Block({0: Sum([Term(gain, Read(0, 1))])})])
        assert pilot.is_steady([0]) == steady
    with pytest.raises(DivergedError):
        pilot.measure(range(1, 2), has_starts=False)


def test_scoring_by_node_names_its_mistakes():
    data = made(Coupled(**ONE_CELL, noise=[0.0]))[0]
    with pytest.raises(CausalmintError, match="or the same for the 3 nodes"):
        causalmint.score(data, np.zeros((4, 4)), by="node")
    with pytest.raises(CausalmintError, match="cannot be scored by node"):
        causalmint.score(data.drop_vars("node"), np.zeros((9, 9)), by="node")


@pytest.mark.parametrize(
    ("push", "start", "survived"), [(0, 0, True), (0.002, 0, False), (0, 99, False)]
)
def test_a_finished_system_may_neither_drift_nor_start_out_of_reach(push, start, survived):
    variable = Variable(starts=np.full(STARTS, start))
    system = pack([Block({0: Sum([Term(push)])}, 1.0, 1)], [variable])
    assert survives(system, [0], np.arange(4, dtype=np.uint64)) == survived


def test_independent_copies_need_a_hidden_driver_and_have_no_edge():
    lorenz = {"family": "chaotic", "systems": ["Lorenz"], "noise": [0.0]}
    with pytest.raises(ValueError, match="independent_copies needs confounded"):
        Chaotic(**lorenz, independent_copies=True)
    data = made(Chaotic(**lorenz, confounded=True, independent_copies=True))[0]
    assert data["independent"].values.tolist() == [False, True]
    assert data["graph"].values[:, [0, 1], [1, 0]].tolist() == [[True, True], [False, False]]
