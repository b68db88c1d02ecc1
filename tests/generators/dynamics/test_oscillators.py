"""Networks of oscillators and shuffled rings: their equations, their guards and their audit."""

from dataclasses import replace

import numpy as np
import pytest
import xarray as xr
from scipy.integrate import solve_ivp

from causalmint.errors import CausalmintError
from causalmint.generators.dynamics import oscillators
from causalmint.generators.dynamics.audit import claims
from causalmint.generators.dynamics.fit import fit
from causalmint.generators.dynamics.networks import draw_parents
from causalmint.generators.dynamics.params import DynamicsParams, Lorenz96, Oscillators, footprint
from causalmint.generators.dynamics.system import (
    Block,
    Sum,
    Variable,
    as_weights,
    pack,
    system_of,
)
from causalmint.generators.interface import STORED_BYTES
from causalmint.tasks.graph.task import SystemsTask
from systems import SAMPLE, made

NETWORK = {"family": "oscillators", "nodes": 4, "parents": [1, 2], "graphs": 3}
NETWORK |= {"systems": ["Lorenz", "Duffing", "Lorenz96"], "noise": [0.05]}
RING = {"family": "lorenz96", "variables": 6, "forcing": [8.0, 10.0], "interval": 0.02, "graphs": 2}


@pytest.fixture(scope="module")
def networks():
    return made(Oscillators(**NETWORK), length=500)


@pytest.fixture(scope="module")
def rings():
    return made(Lorenz96(**RING))


def entry(model):
    return DynamicsParams(kind="dynamics", source={}, model=model, sample=SAMPLE)


def audit_faults(dataset, change_system=None, params=None, **description):
    """Return what an audit finds once the first task, the recipe or model.json is changed."""
    data, equations = dataset
    model = equations(0).model
    systems = [system_of(model, task) for task in range(data.sizes["task"])]
    if change_system:
        systems[0] = change_system(systems[0])
    recipe = model.description["params"] | (params or {})
    description = model.description | description | {"params": recipe}
    forged = replace(model, description=description, weights=as_weights(systems), hidden=None)
    return "\n".join(claims(entry(recipe), forged, data, same_numpy=True).verdict.faults)


@pytest.mark.parametrize("name", ["networks", "rings"])
def test_it_is_certified_and_audited_and_a_transposed_graph_is_not(request, name):
    data, equations = dataset = request.getfixturevalue(name)
    assert SystemsTask().certify(data, equations).replay_error == 0
    assert not audit_faults(dataset)
    estimate = footprint(entry(equations(0).model.description["params"]), 0)
    assert estimate.store == data["x"][:, :, : SAMPLE["length"]].size * STORED_BYTES
    transposed = data["graph"].copy(data=data["graph"].values.swapaxes(1, 2))
    with pytest.raises(CausalmintError, match="graph"):
        SystemsTask().certify(data.assign(graph=transposed), equations)


def test_every_place_is_as_likely_a_cause_as_an_effect():
    rng = np.random.default_rng(0)
    graphs = np.zeros((1000, 5, 5))
    for graph in graphs:
        for child, parents in enumerate(draw_parents(5, [1, 3], rng)):
            graph[parents, child] = 1
    assert set(graphs.sum(axis=1).flat) == {1, 3}
    assert graphs.mean(axis=0) == pytest.approx((1 - np.eye(5)) / 2, abs=0.06)


def test_nodes_have_one_standardised_variable_and_noise_of_their_own(networks):
    data, equations = networks
    between = ~np.eye(4, dtype=bool)
    assert data["node"].values.tolist() == data["variable"].values.tolist()
    assert not data["confounded"].any()
    for lag, has_forces in enumerate([False, True, True]):
        forces = data["lagged_graph"].values[:, lag] & between
        np.testing.assert_array_equal(forces, data["graph"].values & between & has_forces)
    assert abs(data["x"].mean(["sample", "time"])).max() < 0.5
    assert abs(np.log(data["x"].std(["sample", "time"]))).max() < 0.3
    assert all(equations(task).system.noise.all() for task in range(3))
    assert not any(equations(task).system.period[:4].any() for task in range(3))
    assert set(" + ".join(data["system"].values).split(" + ")) == set(NETWORK["systems"])


def test_one_parent_or_two_push_a_node_equally_hard(networks):
    """A saturated message is its weight, so the right-hand side shows the force."""
    data, equations = networks
    sizes = []
    for task in range(3):
        system = equations(task).system
        windows = np.zeros((5, data.sizes["lag"], len(system.unit)))
        windows[range(1, 5), -3, range(4)] = -1e3
        baseline, *pushed = equations(task).right_sides(windows)[:, :4]
        force = np.linalg.norm(pushed - baseline, axis=0)
        # The noise is the level times scale / sqrt(period), and the gain is scale / period.
        # The stored unit stands for the scale, which forcing changes a little.
        sizes += list(force * system.unit[:4] / (system.noise[:4] / 0.05) ** 2)
    assert sizes == pytest.approx([Oscillators(**NETWORK).forcing] * 12, rel=0.3)


@pytest.mark.parametrize(
    ("change", "failed"),
    [
        (lambda x: x, []),
        (lambda x: x + 1.5, [1]),
        (lambda x: x * 3, [1]),
        (lambda x: x / 3, [1]),
    ],
)
def test_a_node_that_leaves_its_attractor_fails_by_a_hidden_variable_too(change, failed):
    system = pack([Block({place: Sum([]) for place in range(4)})], [Variable()] * 4)
    series = np.random.default_rng(0).normal(size=(2, 500, 4))
    series[..., 3] = change(series[..., 3])
    assert oscillators.failed_nodes(system, series, [[0, 2], [1, 3]]) == failed


def test_only_the_node_at_which_a_run_stops_has_diverged():
    system = pack([Block({place: Sum([]) for place in range(3)})], [Variable()] * 3)
    series = np.zeros((2, 500, 3))
    series[1, 200] = [0, 99, np.nan]
    series[1, 201:] = np.nan
    assert oscillators.failed_nodes(system, series, [[0], [1], [2]]) == [1]


def test_a_node_that_fails_is_drawn_again_and_the_graph_is_not(networks, monkeypatch):
    verdicts = iter([[0, 1, 2, 3]])
    judge = oscillators.failed_nodes
    monkeypatch.setattr(oscillators, "failed_nodes", lambda *run: next(verdicts, judge(*run)))
    first = networks[0].isel(task=0)
    again = made(Oscillators(**NETWORK | {"graphs": 1}))[0].isel(task=0)
    assert again["system"] != first["system"]
    between = ~np.eye(4, dtype=bool)
    np.testing.assert_array_equal(again["graph"].values[between], first["graph"].values[between])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"parents": [4]}, "among 4 nodes each can have 3 at most"),
        ({"systems": ["Rossler"], "noise": [9.0]}, "model.noise: at 9, every system diverges"),
        ({"systems": ["Rossler"], "forcing": 100}, "model.forcing: at 100, .* 40 attempts"),
    ],
)
def test_networks_that_cannot_work_are_refused(change, message):
    with pytest.raises((CausalmintError, ValueError), match=message):
        fit(Oscillators(**NETWORK | change), xr.Dataset(), "cpu")


def test_a_system_that_noise_drives_away_is_left_out_and_listed():
    change = {"systems": ["Lorenz", "SprottJerk"], "graphs": 1}
    description = fit(Oscillators(**NETWORK | change), xr.Dataset(), "cpu").description
    assert description["left_out"] == ["SprottJerk at noise 0.05: it diverges at times"]
    assert "SprottJerk" not in description["settings"]["system"][0]


def reading_a_hidden_variable(system):
    """Have the messages read the last hidden variable in place of their parents."""
    count = len(system.unit)
    at_lag_2 = (system.left > 3 * count) & (system.left <= 4 * count)
    return system._replace(left=np.where(at_lag_2, np.uint32(4 * count), system.left))


def with_two_observed_in_a_node(system):
    """Swap the second node's observed variable with a hidden one of the first, as a relabelling."""
    count = len(system.unit)
    place = np.arange(count, dtype=np.uint32)
    place[[1, 4]] = 4, 1
    register = np.arange(system.first_register + len(system.function), dtype=np.uint32)
    of_variables = register[1 : system.first_register].reshape(-1, count)
    of_variables[:] = of_variables[:, place]
    operands = {"left": register[system.left], "right": register[system.right]}
    return system._replace(target=place[system.target], **operands)


@pytest.mark.parametrize(
    ("forgery", "message"),
    [
        ({"params": {"parents": [3]}}, "a number of parents that the recipe lacks"),
        ({"params": {"graphs": 4}}, '"settings" in model/model.json'),
        ({"nodes": ["n0"] * 4}, '"nodes" in model/model.json'),
        ({"groups": [2, 1, 0]}, "not those that the seed gives"),
        ({"change_system": reading_a_hidden_variable}, "only observed variables should join"),
        ({"change_system": with_two_observed_in_a_node}, "one observed variable each"),
        ({"change_system": lambda s: s._replace(noise=0 * s.noise)}, "its noise is given as 0.05"),
    ],
)
def test_an_audit_finds_a_forged_network(networks, forgery, message):
    assert message in audit_faults(networks, **forgery)


def test_a_ring_read_from_its_graph_follows_lorenz_96(rings):
    data, _ = rings
    assert len({graph.tobytes() for graph in data["graph"].values}) == 4
    assert data["forcing"].values.tolist() == [8, 10, 8, 10]
    assert data["split"].dims == ("task",)
    for task in (data.isel(task=number) for number in range(4)):
        graph = task["graph"].values
        # Neighbours cause each other. The only other effect of a variable is two places on.
        neighbours = graph & graph.T & ~np.eye(6, dtype=bool)
        ring = [0]
        while len(ring) < 6:
            (second_next,) = np.flatnonzero(graph[ring[-1]] & ~graph[:, ring[-1]])
            (between,) = np.flatnonzero(neighbours[ring[-1]] & neighbours[second_next])
            ring.append(between)
        x = task["x"].values[0][:, ring].astype(float)

        def velocity(time, x, forcing=float(task["forcing"])):
            return (np.roll(x, -1) - np.roll(x, 2)) * np.roll(x, 1) - x + forcing

        expected = solve_ivp(velocity, (0, 0.2), x[0], rtol=1e-9, atol=1e-9).y[:, -1]
        assert x[10] == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize(
    ("forgery", "message"),
    [
        ({"change_system": lambda s: s._replace(weight=1.01 * s.weight)}, "differ in weight"),
        ({"change_system": lambda s: s._replace(target=s.target[::-1])}, "differ in left"),
        ({"params": {"interval": 0.05}}, "differ in interval"),
        ({"params": {"forcing": [10.0, 8.0]}}, '"settings" in model/model.json'),
        ({"formulas": {}}, '"formulas" in model/model.json'),
        ({"groups": [1, 0, 2, 3]}, "not those that the seed gives"),
    ],
)
def test_an_audit_finds_a_forged_ring(rings, forgery, message):
    assert message in audit_faults(rings, **forgery)


def test_a_ring_that_noise_drives_away_is_refused(monkeypatch):
    monkeypatch.setattr("causalmint.generators.dynamics.runs.FEWEST_SURVIVORS", 25)
    with pytest.raises(CausalmintError, match=r"model\.noise: Lorenz96 at noise 0"):
        fit(Lorenz96(**RING), xr.Dataset(), "cpu")
