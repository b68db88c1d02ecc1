"""The compiled step, against SciPy, theory and the packages that the equations come from."""

import numpy as np
import pytest
import sympy
import xarray as xr
from dysts import flows
from dysts.base import DynSys
from scipy.integrate import solve_ivp
from scipy.stats import kstest
from XRO import XRO

from causalmint.errors import CausalmintError
from causalmint.generators.dynamics import enso
from causalmint.generators.dynamics.chaotic import SYMBOLS, named_flow, papers_systems, trace
from causalmint.generators.dynamics.kernels import normals, right_sides
from causalmint.generators.dynamics.params import Enso, Maooam
from causalmint.generators.dynamics.system import (
    FUNCTIONS,
    Block,
    Read,
    State,
    Sum,
    Term,
    Variable,
    check_system,
    dependence,
    pack,
)
from causalmint.tasks.graph.task import SystemsTask
from systems import in_float64, indices

FREE = Variable(reach=1e9)


def slope_in_dysts(name):
    system = getattr(flows, name)()
    return lambda t, y: system._rhs.py_func(*y, t, *system.param_list)


def test_the_papers_59_systems_are_the_three_dimensional_ones_with_a_jacobian():
    kinds = [kind for kind in vars(flows).values() if isinstance(kind, type)]
    kinds = [kind for kind in kinds if issubclass(kind, DynSys)]
    with_jacobian = [kind() for kind in kinds if kind._jac is not DynSys._jac]
    names = sorted(system.name for system in with_jacobian if system.ic.shape == (3,))
    assert papers_systems() == names
    assert len(names) == 59


@pytest.mark.parametrize("name", [*papers_systems(), "Aizawa", "HastingsPowell", "SprottMore"])
def test_a_system_has_the_values_the_graph_and_the_paths_of_its_equations(name):
    flow = named_flow(name)
    slope = slope_in_dysts(name)
    system = pack([Block(flow.derivatives(range(3)), flow.interval)], [FREE] * 3)
    points = flow.initial + 0.3 * np.random.default_rng(0).normal(size=(8, 3))
    ours = right_sides(system, np.repeat(points[:, None], 2, axis=1))
    np.testing.assert_allclose(ours, [slope(0, y) for y in points], rtol=1e-10, atol=1e-12)

    symbolic = [[sympy.diff(f, x) != 0 for f in trace(name)] for x in SYMBOLS]
    moved = [
        np.any([~np.isclose(slope(0, y + 3 * push), slope(0, y), 1e-13, 1e-13) for y in points], 0)
        for push in np.eye(3)
    ]
    assert dependence(system, 1)[1].tolist() == symbolic == np.array(moved).tolist()

    times = np.arange(21) * flow.period / 100
    exact = solve_ivp(
        slope, times[[0, -1]], flow.initial, "DOP853", times, rtol=3e-14, atol=1e-14
    ).y
    found = in_float64(system, [flow.initial], 20)[0]
    np.testing.assert_allclose(found, exact.T, atol=1e-9 * np.abs(exact).max())


@pytest.mark.parametrize(
    ("name", "message"),
    [("Lorentz", 'Did you mean "Lorenz"'), ("Torus", "traced"), ("BeerRNN", "traced")],
)
def test_a_system_that_cannot_be_used(name, message):
    with pytest.raises(CausalmintError, match=message):
        trace(name)


@pytest.mark.parametrize("substeps", [4, 20])
def test_an_ornstein_uhlenbeck_process_has_its_variance_and_autocorrelation(substeps):
    rate, sigma, interval = np.array([1.0, 2.5]), np.array([0.7, 3.0]), 0.2
    drifts = {i: Sum([Term(-rate[i], State(i))]) for i in range(2)}
    system = pack([Block(drifts, interval, substeps)], [Variable(noise=s) for s in sigma])
    x = in_float64(system, np.zeros((100, 2)), 4050)[:, 50:]
    np.testing.assert_allclose(x.var(axis=(0, 1)), sigma**2 / (2 * rate), rtol=0.015)
    for lag in (1, 5):
        found = (x[:, lag:] * x[:, :-lag]).mean(axis=(0, 1)) / x.var(axis=(0, 1))
        np.testing.assert_allclose(found, np.exp(-rate * lag * interval), atol=0.01)
    assert abs(np.corrcoef(x[..., 0].flat, x[..., 1].flat)[0, 1]) < 0.01


def test_noise_is_normal_and_independent_across_blocks_variables_steps_and_samples():
    assert kstest(normals(np.arange(50, dtype=np.uint64), 2001).ravel(), "norm").pvalue > 0.01
    blocks = [Block({0: Sum([]), 1: Sum([])}), Block({2: Sum([])})]
    x = in_float64(pack(blocks, [Variable(noise=1.0)] * 3), np.zeros((2, 3)), 20_001)[:, 1:]
    columns = np.hstack([*x[:, 1:], *x[:, :-1]])
    np.testing.assert_allclose(np.cov(columns.T), np.eye(12), atol=0.04)


def test_each_function_is_numpys():
    own = {"identity": np.positive, "relu": lambda x: x.clip(0), "inverse": np.reciprocal}
    own["sigmoid"] = lambda x: 1 / (1 + np.exp(-x))
    for name in FUNCTIONS:
        x = np.array([0.3, 2.0] if name == "log" else [-1.5, 0.3])
        system = pack([Block({0: Sum([Term(1.0, Read(0, 1))], name)})], [FREE])
        found = right_sides(system, np.repeat(x[:, None, None], 2, axis=1))[:, 0]
        np.testing.assert_allclose(found, (own.get(name) or getattr(np, name))(x))


def two_flows(first, second):
    blocks = [Block({0: Sum([Term(1.0, first)])}, 1.0), Block({1: Sum([Term(1.0, second)])}, 1.0)]
    return pack(blocks, [FREE] * 2)


@pytest.mark.parametrize(
    "damaged",
    [
        lambda good: two_flows(Read(1, 0), State(1)),
        lambda good: two_flows(State(0), State(0)),
        lambda good: good._replace(left=good.left + 99),
        lambda good: good._replace(output=good.output[::-1].copy()),
        lambda good: good._replace(target=good.target * 0),
        lambda good: good._replace(first_term=good.first_term * 2),
        lambda good: good._replace(first_moving=good.first_moving + 1),
        lambda good: good._replace(function=good.function + 99),
        lambda good: good._replace(weight=good.weight[:1]),
        lambda good: good._replace(left=good.left.astype(np.int64)),
    ],
)
def test_damaged_equations_are_never_run(damaged):
    good = two_flows(State(0), Read(0, 0))
    check_system(good)
    with pytest.raises(CausalmintError, match="damaged"):
        check_system(damaged(good))


def test_enso_takes_the_step_of_xro_and_decouples_the_index_that_is_named():
    real = indices().to_dataarray().T.expand_dims("episode").to_dataset(name="x")
    whole, cut = (
        t.system for t in enso.enso_tasks(Enso(family="enso", decoupled=[[], ["IOB"]]), real).tasks
    )
    operator, _, sigma, *terms = XRO._retrieve_fit_parameters(enso.fit_xro(real, True))
    start = real["x"].values[0, 7]
    found = in_float64(whole, [[*start, *np.zeros(10), 11]], 14)[0]
    for t in range(14):
        now, noise = t % 12, found[t + 1, 10:20] * sigma[:, t % 12]
        monthly = [operator[..., now], *(term[:, now] for term in terms), noise[:, None]]
        state = XRO._integration_core(found[t, :10, None].copy(), *monthly, 1 / 12 / 400, 400)[0]
        np.testing.assert_allclose(found[t + 1, :10], state[:, 0], atol=0.01)
    expected = np.ones((10, 10), dtype=bool)
    assert dependence(whole, 1)[1, :10, :10].all()
    expected[4] = np.arange(10) == 4
    np.testing.assert_array_equal(dependence(cut, 1)[1, :10, :10], expected)


@pytest.mark.slow
def test_maooam_takes_the_steps_of_qgs_and_is_certified(monkeypatch):
    pytest.importorskip("qgs")
    from causalmint.generators.dynamics import maooam
    from systems import made

    derived = maooam.create_tendencies(maooam.configuration(), return_qgtensor=True)
    monkeypatch.setattr(maooam, "create_tendencies", lambda *_, **__: derived)
    data, equations = made(Maooam(family="maooam", spin_up=20_000, interval=10.0))
    SystemsTask().certify(data, equations)
    start = data["x"].values[0, 0, 0].astype(float)
    exact = solve_ivp(derived[0], (0, 10), start, "DOP853", rtol=1e-12, atol=1e-14).y[:, -1]
    np.testing.assert_allclose(data["x"][0, 0, 1], exact, atol=1e-7)
    fields = xr.DataArray(data["graph"][0].values, [data["node"].values] * 2, ["a", "b"])
    between = fields.groupby("a").any().groupby("b").any().to_series()
    absent = {("psi_a", "delta_T_o"), ("delta_T_o", "psi_a"), ("delta_T_o", "psi_o")}
    assert set(between.index[~between]) == absent
    monkeypatch.setattr(maooam, "SUBSTEP", 100.0)
    with pytest.raises(CausalmintError, match="diverged while it spun up"):
        maooam.maooam_tasks(Maooam(family="maooam"))
