"""Coupled systems: their graphs, hidden nodes, delays and settings."""

from itertools import product

import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score

from causalmint.errors import CausalmintError
from causalmint.generators.dynamics import generate, wiring
from causalmint.generators.dynamics.coupled import coupled_tasks
from causalmint.generators.dynamics.kernels import right_sides
from causalmint.generators.dynamics.networks import balanced, draw_network, grow_tree
from causalmint.generators.dynamics.params import Coupled
from causalmint.methods.controls import node_order
from causalmint.tasks.graph.hidden_paths import latent_projection
from causalmint.tasks.graph.task import SystemsTask
from systems import COUPLED, made


@given(st.integers(0, 10**6))
def test_projection_finds_the_paths_whose_inner_variables_are_hidden(seed):
    lagged = np.random.default_rng(seed).random((3, 6, 6)) < 0.12
    unrolled = nx.DiGraph()
    for (lag, cause, effect), t in product(np.argwhere(lagged).tolist(), range(12)):
        if cause >= 3 or t == 0:
            unrolled.add_edge("start" * (cause < 3) + f"{cause}@{t}", f"{effect}@{t + lag}")

    def reached(source):
        found = nx.descendants(unrolled, source) if source in unrolled else ()
        return np.array([[f"{effect}@{t}" in found for effect in range(3)] for t in range(12)])

    paths, graphs = (
        np.stack([reached(f"start{i}@0") for i in range(3)], 1),
        latent_projection(lagged, 3),
    )
    np.testing.assert_array_equal(graphs["lagged_graph"], paths[:3])
    np.testing.assert_array_equal(graphs["graph"], paths.any(axis=0))
    children = [reached(f"{hidden}@0").any(axis=0) for hidden in range(3, 6)]
    shared = np.any([np.outer(each, each) for each in children], axis=0)
    np.testing.assert_array_equal(graphs["confounded"], shared & ~np.eye(3, dtype=bool))


@given(st.integers(0, 10**6), st.integers(2, 10), st.sampled_from([0, 0.3, 1]))
def test_a_hidden_node_has_two_children_and_a_delay_joins_observed_nodes(seed, nodes, redirection):
    coupling = "forced" if seed % 2 else "instantaneous"
    settings = {"redirection": redirection, "confounding": [True], "delay": [2]}
    params = Coupled(family="coupled", nodes=nodes, coupling=coupling, **settings)
    network = draw_network(params, params.grid()[0], np.random.default_rng(seed))
    edges, hidden = network.edges, network.hidden
    assert len({e.receiver for e in edges if e.sender == hidden} - {hidden}) >= 2
    assert any(e.delay == 2 and len({e.sender, e.receiver} - {hidden}) == 2 for e in edges)
    assert coupling == "forced" or hidden in network.drivers
    assert all(e.delay or e.sender > e.receiver for e in edges)
    assert (sorted(network.places), network.places[hidden]) == ([*range(nodes + 1)], nodes)


def test_redirection_makes_hubs_and_the_order_of_nodes_tells_nothing():
    rng = np.random.default_rng(0)
    into_first = [
        np.mean(
            [edge.receiver == 0 for _ in range(100) for edge in grow_tree(10, probability, rng)]
        )
        for probability in (0, 0.3, 1)
    ]
    assert into_first[0] + 0.05 < into_first[1] < into_first[2] == 1
    scores, off = [], ~np.eye(10, dtype=bool)
    params = Coupled(family="coupled", nodes=10, confounding=[False], delay=[0])
    (point, *_) = params.grid()
    for network in balanced(draw_network(params, point, rng) for _ in range(200)):
        graph = np.zeros((10, 10), dtype=bool)
        for sender, receiver, _ in network.edges:
            graph[network.places[sender], network.places[receiver]] = True
        scores.append(roc_auc_score(graph[off], node_order(np.zeros((1, 1, 10)))[off]))
    assert np.std(scores) > 0.1
    assert np.reshape(scores, (5, 40)).mean(axis=1) == pytest.approx(0.5, abs=0.015)


@pytest.fixture(
    scope="module", params=["instantaneous", pytest.param("forced", marks=pytest.mark.slow)]
)
def grid(request):
    settings = {"activations": [False, True], "noise": [0.025], "delay": [0, 2]}
    return made(Coupled(**COUPLED | settings, coupling=request.param), length=1000, count=2)


def test_the_whole_grid_is_certified_and_has_the_settings_that_it_names(grid):
    data, equations = grid
    assert SystemsTask().certify(data, equations).replay_error == 0
    assert data.sizes["task"] == 48
    assert np.isfinite(data["x"]).all()
    between = data["node"].values[:, None] != data["node"].values
    forced = int(data["coupling"][0] == "forced")
    for task in (data.isel(task=i) for i in range(48)):
        assert task["confounded"].values[between].any() == task["confounding"]
        lags = set(np.flatnonzero(task["lagged_graph"].values[:, between].any(axis=1)))
        named = {forced, forced + int(task["delay"])}
        assert named <= lags | {forced} if task["confounding"] else named == lags
    deviation = data["x"].std(["sample", "time"])
    assert 0.85 < deviation[data["standardised"]].median() < 1.15
    assert (abs(np.log(deviation[data["standardised"]])) < 0.7).mean() > 0.95
    assert (abs(np.log(deviation[~data["standardised"]])) < 0.7).mean() < 0.6
    assert (data["strength"].values[data["graph"].values] > 0).all()
    assert ((data["noise"] > 0) == [equations(i).system.noise.any() for i in range(48)]).all()
    names = " ".join(data["system"].values)
    assert all(driver in names for driver in ("periodic", "linear", "Lorenz"))


def test_a_linear_child_is_a_function_of_its_parents_past_as_the_lagged_graph_says():
    """From the stored values alone, without the equations."""
    linear = {"activations": [False], "confounding": [False], "drivers": ["chaotic"], "delay": [2]}
    data, _ = made(Coupled(**COUPLED | linear | {"noise": [0.05], "graphs": 3}), length=300)
    checked = 0
    for task in (data.isel(task=i) for i in range(data.sizes["task"])):
        x, lagged = task["x"].values.astype(float), task["lagged_graph"].values
        past = np.stack([np.concatenate(x[:, 2 - lag : 300 - lag]) for lag in range(3)], axis=1)

        def unexplained(parents, effect, past=past):
            design, y = np.c_[past[:, parents], np.ones(len(past))], past[:, 0, effect]
            return (y - design @ np.linalg.lstsq(design, y)[0]).std() / y.std()

        for effect in np.flatnonzero(lagged[2].any(axis=0)):
            parents = lagged[..., effect]
            assert unexplained(parents, effect) < 1e-5
            checked += unexplained(parents & [[True], [True], [False]], effect) > 1e-3
    assert checked >= 12


def test_dropout_thins_the_edges_between_variables_and_keeps_those_between_nodes():
    def blocks(dropout):
        plain = {"confounding": [False], "delay": [0], "noise": [0.0], "dropout": dropout}
        graphs = made(Coupled(**COUPLED | plain))[0]["graph"].values
        return graphs.reshape(-1, 3, 3, 3, 3).sum(axis=(2, 4))[:, ~np.eye(3, dtype=bool)]

    assert set(blocks(0.0).flat) == {0, 9}
    np.testing.assert_array_equal(blocks(1.0), blocks(0.0) // 3)


def test_a_long_burn_in_moves_no_ramp_and_samples_that_share_a_start_differ():
    cell = {"drivers": ["linear", "periodic"], "noise": [0.0], "confounding": [False], "delay": [0]}
    params = Coupled(**COUPLED | cell | {"nodes": 5, "systems": ["Rossler"]})
    data, equations = made(params, length=1000, burn_in=6000)
    SystemsTask().certify(data, equations)
    assert (data["strength"].values[data["graph"].values] > 0).all()
    x = made(params, count=64, length=200)[0]["x"].sel(task=data["drivers"] == "periodic").values
    assert np.median((x[:, :32] - x[:, 32:]).std(axis=(1, 2)) / x.std(axis=(1, 2))) > 1


RAMPS = {"drivers": ["linear"], "noise": [0.05], "standardised": [False], "coupling": "forced"}


@pytest.mark.parametrize(
    ("systems", "length"),
    [
        (["RikitakeDynamo", "SanUmSrisuchinwong"], 100),  # forcing brings some almost to rest
        # A growing or steady force drives these away.
        pytest.param(["Laser", "PehlivanWei", "Sakarya"], 6000, marks=pytest.mark.slow),
    ],
)
def test_forced_children_of_ramps_last_as_long_as_a_sample(systems, length):
    cell = {"activations": [False, True], "confounding": [False], "delay": [0], "graphs": 3}
    params = Coupled(**COUPLED | RAMPS | cell | {"nodes": 5, "systems": systems})
    data, equations = made(params, count=2, length=length)
    assert data.sizes["task"] == 6
    assert data["redrawn"].max() < 5
    assert SystemsTask().certify(data, equations).replay_error == 0


ONE_CELL = {"activations": [True], "confounding": [False], "delay": [0], "systems": ["Lorenz"]}


@pytest.mark.parametrize("activation", wiring.ACTIVATIONS)
def test_the_force_of_ramps_settles_whatever_its_activation(monkeypatch, activation):
    """Otherwise a long sample meets forces that `fit` never tried."""
    monkeypatch.setattr(wiring, "ACTIVATIONS", (activation,))
    tasks = coupled_tasks(Coupled(**COUPLED | RAMPS | ONE_CELL | {"nodes": 3, "graphs": 4})).tasks
    systems = [task.system for task in tasks if task.system.drift.any()]
    assert systems
    for system in systems:
        steps = np.array([-500, 500, 10_000, 30_000, 1_000_000])
        states = system.mean + system.drift * steps[:, None]
        sides = right_sides(system, np.stack([states, states], axis=1))
        early, late = np.ptp(sides[:2], axis=0).max(), np.ptp(sides[2:], axis=0).max()
        assert late < 0.05 * early


def test_a_forced_network_that_diverges_late_is_soon_given_up(monkeypatch):
    true_run, runs = generate.run, []

    def within_reach_for_a_while(system, *arguments):
        runs.append(system)
        reach = np.where(system.drift != 0, 5 * system.scale, system.reach)
        return true_run(system._replace(reach=reach), *arguments)

    monkeypatch.setattr(generate, "run", within_reach_for_a_while)
    monkeypatch.setattr(generate, "on_all_cores", lambda function, items: [*map(function, items)])
    params = Coupled(**COUPLED | RAMPS | ONE_CELL | {"nodes": 3, "graphs": 4})
    said = r"all 50 runs. The longest lasted \d,\d+ of 5,000 steps.\nShorten .* model.forcing"
    with pytest.raises(CausalmintError, match=said):
        made(params, count=1, length=5000)
    assert len(runs) < 60
