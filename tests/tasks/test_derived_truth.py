"""The truth that `observe` derives is measured in two other ways.

One is the algebra of linear systems, and the other intervenes on real generators. Neither follows
a path in a graph. Each is then shown to notice a wrong derivation.
"""

from functools import cache

import numpy as np
import pytest
import xarray as xr
from scipy.linalg import solve_triangular

import causalmint
import processes
from causalmint.schema.stores import Sampling
from causalmint.tasks.graph.conditions import projection
from causalmint.tasks.graph.hidden_paths import latent_projection
from lagged_data import with_lagged_graphs

VIEWS = [
    {"hide": 1},
    {"hide": 3},
    {"subsample": 2},
    {"subsample": 3},
    {"average": 2},
    {"hide": 2, "subsample": 2},
    {"hide": 1, "average": 2, "subsample": 2},
]


def off_diagonal(pairs):
    return pairs & ~np.eye(len(pairs), dtype=bool)


def steps_read(conditions, steps):
    """Return which stored steps are in each seen one, as (step, seen step)."""
    average = conditions.get("average", 1)
    stride = average * conditions.get("subsample", 1)
    offsets = np.arange(steps)[:, None] - np.arange(0, steps - average + 1, stride)
    return (offsets >= 0) & (offsets < average)


def kept_in(observed, data):
    return np.isin(data["variable"].values, observed["variable"].values)


def disagreements(observed, measured):
    return {name for name, truth in measured.items() if not np.array_equal(observed[name], truth)}


@cache
def linear_systems(count=12, variables=6):
    """Return positive weights (task, lag, cause, effect), so that no two paths cancel."""
    rng = np.random.default_rng(0)
    shape = (count, 3, variables, variables)
    weights = rng.uniform(0.2, 0.5, shape) * (rng.random(shape) < [[[0.12]], [[0.14]], [[0.04]]])
    weights[:, 0] = np.triu(weights[:, 0], 1)
    data = with_lagged_graphs(weights > 0)
    for task in range(0, count, 2):  # These have a persistent driver of two variables.
        first, second = rng.choice(variables, 2, replace=False)
        data["confounded"].values[task, [first, second], [second, first]] = True
    return weights, data


def by_algebra(weights, shared, kept, conditions, steps=30):
    """Return the truth of x = x B + e, unrolled over time, once what is unseen is solved for.

    With S the seen nodes and U the others, x_S = x_S (B_SS + B_SU (I - B_UU)^-1 B_US) + errors. The
    errors e_S + e_U (I - B_UU)^-1 B_US covary where variables are confounded.
    """
    lags, variables, _ = weights.shape
    nodes = steps * variables
    unrolled = sum(np.kron(np.eye(steps, k=lag), weights[lag]) for lag in range(lags))
    reading = np.kron(steps_read(conditions, steps), np.eye(variables)[:, kept])
    is_read = reading.any(axis=1)
    is_unseen = np.ones(nodes, bool) if "average" in conditions else ~is_read
    of_errors = solve_triangular(np.eye(nodes) - is_unseen[:, None] * unrolled, reading)
    effects = reading.T @ unrolled @ of_errors
    noise = np.eye(nodes) + np.kron(np.ones((steps, steps)), shared)
    covariance = of_errors.T @ noise @ of_errors

    def by_step(matrix):
        return matrix.reshape(-1, kept.sum(), len(matrix) // kept.sum(), kept.sum()) > 0

    direct = weights.any(axis=0)[kept][:, kept]
    joined = by_step(effects).any(axis=(0, 2))
    truth = {"confounded": off_diagonal(by_step(covariance).any(axis=(0, 2)))}
    if set(conditions) == {"hide"}:
        longest = (lags - 1) * (1 + (~kept).sum())
        return truth | {
            "graph": joined,
            "lagged_graph": by_step(effects)[0].swapaxes(0, 1)[: longest + 1],
        }
    if "hide" in conditions:
        direct = by_algebra(weights, shared, kept, {"hide": True})["graph"]
    return truth | {"graph": direct, "induced_graph": joined | direct}


def faults_by_algebra(conditions):
    weights, data = linear_systems()
    observed = causalmint.observe(data, **conditions)
    kept = kept_in(observed, data)
    faults = set()
    for task, shared in enumerate(data["confounded"].values):
        measured = by_algebra(weights[task], shared, kept, conditions)
        faults |= disagreements(observed.isel(task=task), measured)
    return faults


@pytest.mark.parametrize("conditions", VIEWS, ids=str)
def test_the_algebra_of_linear_systems_gives_the_same_truth(conditions):
    assert not faults_by_algebra(conditions)


@pytest.mark.parametrize("conditions", VIEWS, ids=str)
def test_every_edge_has_a_lag_and_nothing_causes_itself_at_once(conditions):
    observed = causalmint.observe(linear_systems()[1], **conditions)
    np.testing.assert_array_equal(observed["lagged_graph"].any("lag"), observed["graph"])
    assert not observed["lagged_graph"].values[:, 0].diagonal(axis1=1, axis2=2).any()


@pytest.mark.parametrize(("average", "subsample"), [(1, 2), (1, 3), (3, 1), (2, 2)])
def test_an_edges_seen_lags_are_those_at_which_a_lasting_effect_first_shows(average, subsample):
    """One task for each lag. The effect sums an impulse, which is at any step of the first mean."""
    lags = np.arange(6)
    lagged = np.zeros((len(lags), len(lags), 2, 2), bool)
    lagged[lags, lags, 0, 1] = True
    data = with_lagged_graphs(lagged, samples=average)
    arrival = lags[:, None, None] + np.arange(average)[:, None]
    data["x"].values[..., 1] = np.arange(data.sizes["time"]) >= arrival
    observed = causalmint.observe(data, average=average, subsample=subsample)
    first_seen = (observed["x"].values[..., 1] > 0).argmax(axis=2)
    for task, edges in enumerate(observed["lagged_graph"].values[..., 0, 1]):
        assert set(np.flatnonzero(edges)) == set(first_seen[task])


def test_hiding_agrees_with_the_projection_that_dynamical_systems_are_stored_with():
    _, data = linear_systems()
    data = data.assign(confounded=data["confounded"] & False)
    observed = causalmint.observe(data, hide=["v4", "v5"])
    for task, lagged in enumerate(data["lagged_graph"].values):
        expected = latent_projection(np.pad(lagged, [(0, 4), (0, 0), (0, 0)]), observed=4)
        del expected["direct_graph"]
        assert not disagreements(observed.isel(task=task), expected)


class Experiment:
    """This pushes one variable of a generator at one step, while what is seen is held fixed.

    `step(x, t)` computes step t of x (run, time, variable) from the values in x, with the noise of
    that step. `start` (sample, lag, variable) are the steps before the first.
    """

    def __init__(self, step, start, pushes, steps, passes=1):
        self.step, self.start, self.pushes, self.steps = step, start, pushes, steps
        self.passes = passes  # Each passes a change along one more edge within a step.
        self.free = np.zeros((steps, len(pushes)), bool)
        self.factual = self.run(self.free, self.free, held_at=0)

    def run(self, is_pushed, is_held, held_at):
        """Return what the equations give (sample, step, variable), before it is held or pushed."""
        samples, lags, variables = self.start.shape
        given = np.zeros((samples, self.steps, variables), np.float32)
        x = np.concatenate([self.start, given], axis=1)
        held_at = given + held_at
        for t in np.repeat(range(self.steps), self.passes):
            given[:, t] = self.step(x, lags + t)
            x[:, lags + t] = np.where(is_held[t], held_at[:, t], given[:, t])
            x[:, lags + t] += is_pushed[t] * self.pushes
        return given

    def truth(self, kept, conditions):
        """Return the pairs that a push joins, by seen lag, and those that one unseen push moves."""
        reading = steps_read(conditions, self.steps)
        is_read = reading.any(axis=1)[:, None] & kept
        is_held = self.free if "average" in conditions else is_read
        stride = conditions.get("average", 1) * conditions.get("subsample", 1)
        joined = np.zeros((reading.shape[1], len(kept), kept.sum()), bool)
        confounded = np.zeros((kept.sum(), kept.sum()), bool)
        for t, variable in np.ndindex(stride, len(kept)):
            is_pushed = self.free.copy()
            is_pushed[t, variable] = True
            moved = (self.run(is_pushed, is_held, self.factual) != self.factual).any(axis=0)
            if is_read[t, variable]:
                joined[:, variable] |= reading.T @ moved[:, kept]
            if not is_held[t, variable]:
                effects = (reading.T @ (moved | is_pushed)[:, kept]).any(axis=0)
                confounded |= np.outer(effects, effects)
        return joined[:, kept], off_diagonal(confounded)


@cache
def fitted_generator():
    """Return a task of a small CausalTime, and an experiment on its transition function."""
    import fitting
    from causalmint.generators.causaltime.mechanism import mechanism

    graph = {"method": "random", "tasks": 1, "density": 0.25}
    model = {"mode": "direct", "noise": "independent", "graph": graph, "network": {"hidden": 8}}
    data, fitted = fitting.build(processes.simulate(400), count=16, lags=1, **model)
    data.attrs = {"kind": "causaltime", "name": "fitted"}
    function = mechanism(fitted, "cpu", 0)
    noise = function.noise(Sampling(seed=0, burn_in=2), range(16), steps=10)

    def step(x, t):
        return function.step(x[:, t - 1 : t].copy(), noise[:, t], x[:, t].copy())

    return data, Experiment(step, data["warmup"].values, 2 * function.scale, steps=9)


@cache
def network(coupling):
    """Return a task of coupled systems, and an experiment on its integrator."""
    import systems
    from causalmint.generators.dynamics.kernels import advance
    from causalmint.generators.dynamics.params import Coupled

    only = {"noise": [0.0], "activations": [False], "confounding": [False], "delay": [1]}
    choices = {"systems": ["Rossler", "Thomas"], "drivers": ["chaotic"], "dropout": 0.7}
    params = Coupled(family="coupled", nodes=3, coupling=coupling, **only, **choices)
    data, equations = systems.made(params)
    data = data.isel(task=0)
    system = equations(0).system
    lags = data.sizes["before"]

    def step(x, t):
        window = x[:, t - lags : t + 1].copy()
        out = window.copy()
        assert advance(system, window, out, np.zeros(len(x), np.uint64), lags, t).all()
        return out[:, -1]

    pushes = data["x"].values.std(axis=(0, 1))
    return data, Experiment(step, data["warmup"].values, pushes, steps=12, passes=3)


@cache
def measured(made, *arguments, **conditions):
    """Return the truth that interventions find, which no planted fault can change."""
    data, experiment = made(*arguments)
    kept = kept_in(causalmint.observe(data, **conditions), data)
    joined, confounded = experiment.truth(kept, conditions)
    if set(conditions) == {"hide"}:
        lagged = joined[: conditions["hide"] + 2]
        return {"graph": joined.any(axis=0), "lagged_graph": lagged, "confounded": confounded}
    graph = (
        measured(made, hide=conditions["hide"])["graph"]
        if "hide" in conditions
        else data["graph"].values
    )
    return {"graph": graph, "induced_graph": joined.any(axis=0) | graph, "confounded": confounded}


def faults_by_intervention(conditions, made=fitted_generator, *arguments):
    data, _ = made(*arguments)
    truth = measured(made, *arguments, **conditions)
    return disagreements(causalmint.observe(data, **conditions), truth)


@pytest.mark.slow
@pytest.mark.parametrize("conditions", VIEWS, ids=str)
def test_interventions_on_a_fitted_generator_give_the_same_truth(conditions):
    assert not faults_by_intervention(conditions)


@pytest.mark.slow
@pytest.mark.parametrize(
    "conditions", [{"subsample": 2}, {"subsample": 3}, {"average": 2}], ids=str
)
def test_interventions_on_a_dynamical_system_give_the_same_truth(conditions):
    assert not faults_by_intervention(conditions, network, "instantaneous")


@pytest.mark.slow
def test_a_forced_network_has_no_effect_that_the_truth_lacks():
    observed = causalmint.observe(network("forced")[0], subsample=2)
    for name, found in measured(network, "forced", subsample=2).items():
        assert found.any()
        assert (observed[name].values >= found).all()


def through_seen_steps_too(lagged, is_unseen, itself, right=projection.paths_through):
    return right(lagged, np.ones_like(is_unseen), itself)


def through_nothing(lagged, is_unseen, itself, right=projection.paths_through):
    return right(lagged, np.zeros_like(is_unseen), itself)


def one_lag_late(lagged, kept, right=projection.lags_of_paths):
    return np.roll(right(lagged, kept), 1, axis=0)


PLANTED = [
    ("through_hidden", lambda edges, observed: edges, {"hide": 3}, "graph"),
    ("lags_of_paths", one_lag_late, {"hide": 3}, "lagged_graph"),
    ("paths_through", through_nothing, {"hide": 3}, "confounded"),
    ("paths_through", through_nothing, {"average": 2}, "induced_graph"),
    ("paths_through", through_seen_steps_too, {"subsample": 2}, "induced_graph"),
    ("paths_through", through_seen_steps_too, {"subsample": 2}, "confounded"),
]


@pytest.mark.parametrize(
    "check", [faults_by_algebra, pytest.param(faults_by_intervention, marks=pytest.mark.slow)]
)
@pytest.mark.parametrize(("function", "wrong", "conditions", "array"), PLANTED)
def test_a_wrong_derivation_is_noticed(monkeypatch, check, function, wrong, conditions, array):
    monkeypatch.setattr(projection, function, wrong)
    assert array in check(conditions)


@pytest.mark.slow
def test_to_read_a_derivative_as_one_step_is_noticed(monkeypatch):
    monkeypatch.setattr(projection, "step_of_flow", lambda lagged: lagged)
    assert faults_by_intervention({"subsample": 2}, network, "instantaneous")


def test_a_path_is_only_as_known_and_as_strong_as_its_edges():
    lagged = np.zeros((1, 2, 5, 5), bool)
    lagged[0, 1, [0, 4], [4, 1]] = True
    data = with_lagged_graphs(lagged)
    data["strength"] = data["graph"] * xr.DataArray([0.3, 0, 0, 0, 0.7], dims="cause")
    data["known"] = xr.ones_like(data["graph"])
    data["known"].values[0, [4, 0], [2, 1]] = False
    observed = causalmint.observe(data, hide="v4").isel(task=0)
    assert np.argwhere(observed["graph"].values).tolist() == [[0, 1]]
    assert observed["strength"].values[0, 1] == observed["strength"].sum() == 0.3
    assert np.argwhere(~observed["known"].values).tolist() == [[0, 2]]


def test_a_clock_is_a_common_cause_only_once_it_is_hidden():
    lagged = np.zeros((1, 2, 3, 3), bool)
    lagged[0, 1, 2, :2] = True
    data = with_lagged_graphs(lagged, roles=["observed", "observed", "clock"])
    assert not causalmint.observe(data, subsample=2)["confounded"].any()
    assert causalmint.observe(data, hide="v2")["confounded"].values[0, 0, 1]


def in_two_regimes():
    """v0 -> v3 -> v1 holds in the first. The second, from step 30, has v3 -> v2 and v1 -> v2."""
    lagged = np.zeros((1, 2, 2, 4, 4), bool)
    lagged[0, 0, 1, [0, 3], [3, 1]] = True
    lagged[0, 1, 1, [3, 1], [2, 2]] = True
    return with_lagged_graphs(lagged.any(axis=1), regimes=lagged, change=30)


def test_no_path_joins_edges_of_different_regimes():
    observed = causalmint.observe(in_two_regimes(), hide="v3").isel(task=0)
    assert np.argwhere(observed["regime_graph"].values).tolist() == [[0, 0, 1], [1, 1, 2]]
    assert np.argwhere(observed["regime_lagged_graph"].values)[:, 1].tolist() == [2, 1]
    np.testing.assert_array_equal(observed["graph"], observed["regime_graph"].any("regime"))
    assert not observed["confounded"].any()
    averaged = causalmint.observe(in_two_regimes(), average=4).isel(task=0)
    assert averaged["induced_graph"].values[0].tolist() == [False, True, False, True]
    assert averaged["active_regime"].values.tolist() == [0] * 7 + [1] * 8


@pytest.mark.parametrize(
    ("conditions", "occurs"),
    [
        ({"length": 30}, False),
        ({"length": 31}, True),
        ({"length": 15, "subsample": 2}, False),
        ({"length": 16, "subsample": 2}, True),
    ],
)
def test_a_regime_that_is_cut_off_is_no_part_of_the_truth(conditions, occurs):
    observed = causalmint.observe(in_two_regimes(), **conditions).isel(task=0)
    assert observed["active_regime"].any() == occurs
    assert observed["graph"].values[1, 2] == observed["regime_graph"][1].any() == occurs
