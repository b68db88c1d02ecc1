"""A user's own system, from formulas in params.yaml to an audited release."""

import json
import math
import sys

import numpy as np
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from safetensors.numpy import load_file, save_file
from scipy.integrate import solve_ivp
from scipy.linalg import solve_continuous_lyapunov

import causalmint
import forging
import systems
from causalmint.errors import CausalmintError
from causalmint.generators.dynamics import user_system
from causalmint.generators.dynamics.fit import fit
from causalmint.generators.dynamics.formulas import FUNCTIONS, compile_equations
from causalmint.generators.dynamics.kernels import right_sides
from causalmint.generators.dynamics.params import Formulas
from causalmint.generators.dynamics.system import Block, Variable, check_system, dependence, pack
from causalmint.io.documents import parse
from causalmint.release.audit.run import audit
from causalmint.tasks.graph.task import SystemsTask
from pinned import RELEASES
from workspaces import command, program

LORENZ = {
    "equations": {"x": "sigma * (y - x)", "y": "x * (rho - z) - y", "z": "x*y - beta*z"},
    "parameters": {"sigma": 10, "rho": 28, "beta": "8/3"},
}
PREDATION = {
    "equations": {
        "N": "N * (1 - N/K) - N*P / (1 + N)",
        "P": "gamma * N*P / (1 + N) - lambda * P",
        "E": "sqrt(1 + N^2) * cos(P) - E + log(1 + exp(-E))",
    },
    "parameters": {"K": 3.5, "gamma": 1, "lambda": 0.5},
}
OSCILLATOR = {"x": "y", "y": "(1 - x^2) * y - x"}
DAMPED = {"x": "y", "y": "-x - y"}


def lorenz(t, state):
    x, y, z = state
    return 10 * (y - x), x * (28 - z) - y, x * y - 8 / 3 * z


def predation(t, state):
    prey, predators, response = state
    eaten = prey * predators / (1 + prey)
    forcing = math.hypot(1, prey) * math.cos(predators)
    return (
        prey * (1 - prey / 3.5) - eaten,
        eaten - 0.5 * predators,
        forcing - response + math.log1p(math.exp(-response)),
    )


def formulas(**model):
    return parse(Formulas, {"family": "formulas", **model}, "params.yaml")


def compiled(formula, **parameters):
    """Return a system in x, y and z whose first equation is this formula."""
    params = formulas(equations={"x": formula, "y": 0, "z": 0}, parameters=parameters)
    system = pack([Block(compile_equations(params, range(3)), 1.0)], [Variable()] * 3)
    check_system(system)
    return system


def value_of(system, *state):
    return right_sides(system, np.array([[state, state]], dtype=float))[0, 0]


def causes_in(system):
    return "".join(np.array(list("xyz"))[dependence(system, 1)[1, :, 0]])


@pytest.mark.parametrize(
    ("model", "slope", "graph"),
    [
        (LORENZ, lorenz, [[1, 1, 1], [1, 1, 1], [0, 1, 1]]),
        (PREDATION, predation, [[1, 1, 1], [1, 1, 1], [0, 0, 1]]),
    ],
)
def test_the_samples_are_scipys_solutions_and_the_graph_is_certified(model, slope, graph):
    data, equations = systems.made(formulas(**model, interval=0.02, noise=[0.0, 0.02]))
    assert SystemsTask().certify(data, equations).replay_error == 0
    assert (data["graph"] == graph).all()
    times = 0.02 * np.arange(30)
    for exact, noisy in zip(*data["x"].values[:, :, :30].astype(float), strict=True):
        for sample, is_exact in [(exact, True), (noisy, False)]:
            solution = solve_ivp(
                slope, (0, 0.6), sample[0], "DOP853", times, rtol=1e-12, atol=1e-12
            )
            error = np.abs(solution.y.T - sample) / equations(0).scale
            assert (error.max() < 1e-4) == is_exact


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("-x^2", -4),
        ("2 * x^3 + y", 19),
        ("x^y^2", 512),
        ("x ** -2 / y / z", 1 / 6),
        ("x - y - z - (x - y)", -0.5),
        ("2^x + y^z + 8^(1/3) + 10^-70 * 1e70", 7 + 3**0.5),
        ("(x + y)^-3 * (x - z)^7", 1.5**7 / 125),
        ("(x - 2)^0.5 + +1.e1 * cos(pi)", -10),
        ("x +\n  y", 5),
        ("+".join(["x"] * 1000), 2000),
        ("(x + 1e6 - 1000001.5)^8", 0.5**8),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_formula_has_its_value(formula, expected):
    assert value_of(compiled(formula), 2, 3, 0.5) == pytest.approx(expected, rel=1e-13)


@pytest.mark.parametrize("function", FUNCTIONS)
def test_each_function_is_numpys_of_a_variable_and_of_a_number(function):
    own = {"relu": lambda x: max(x, 0), "sigmoid": lambda x: 1 / (1 + np.exp(-x))}
    for x in [0.3, 1e-9 if function in ("log", "sqrt") else -1e-9]:
        expected = pytest.approx((own.get(function) or getattr(np, function))(x), rel=1e-13, abs=0)
        assert value_of(compiled(f"{function}(x)"), x, 0, 0) == expected
        assert value_of(compiled(f"{function}({x})"), 0, 0, 0) == expected


def combined(parts):
    pairs = st.tuples(parts, st.sampled_from(["+", "-", "*"]), parts).map(" ".join)
    templates = st.sampled_from(["({})", "-({})", "sin({})", "({})**2", "x / (3 + cos({}))"])
    return pairs | st.builds(str.format, templates, parts)


@given(st.recursive(st.sampled_from(["x", "y", "z", "0", "1", "0.3"]), combined, max_leaves=10))
def test_a_random_formula_has_the_value_that_python_gives_it(formula):
    names = {"x": 0.7, "y": -1.3, "z": 0.4, "sin": math.sin, "cos": math.cos}
    expected = eval(formula, names)
    assert value_of(compiled(formula), 0.7, -1.3, 0.4) == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize(
    ("formula", "causes"),
    [
        ("x + y - y", "x"),
        ("x + off * y * z", "x"),
        ("x * y^off + sin(off * z)", "x"),
        ("x * y / y + (z + 1) / (1 + z)", "x"),
        ("x * (y + 1) - x * y", "x"),
        ("(y + z)^2 - y^2 - 2*y*z", "z"),
        ("exp(y + z) - exp(z + y) + x", "x"),
        ("0.1*y + 0.2*y - 0.3*y + y/3*3 - y", ""),
        ("x + 1e-30 * y", "xy"),
    ],
)
def test_terms_that_cancel_give_no_edge(formula, causes):
    assert causes_in(compiled(formula, off=0)) == causes


@pytest.mark.parametrize("name", [*"EISNte", "beta", "gamma", "lambda", "None", "pi", "exp", "µ"])
def test_any_name_can_be_a_variable_or_a_parameter(name):
    assert value_of(compiled(f"2e0 * {name} + exp(0)", **{name: 3}), 0, 0, 0) == 7
    params = formulas(equations={name: f"-{name}", "other": name})
    system = pack([Block(compile_equations(params, range(2)), 1.0)], [Variable()] * 2)
    assert value_of(system, 3, 0) == -3


def test_the_arrays_of_a_formula_stay_as_releases_have_them():
    """An audit compiles a release's formulas again, and fails it if they come out otherwise."""
    system = compiled("3 * x^3 / (y + 1) - sin(2 * z) + 4")
    assert system.weight.tolist() == [1, 1, 1, 1, 1, 2, 4, 3, -1]
    assert system.left.tolist() == [1, 0, 2, 13, 1, 3, 0, 12, 16]
    assert system.right.tolist() == [1, 0, 0, 0, 14, 0, 0, 15, 0]


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("sigam * x", '"sigam" is neither a variable nor a parameter. The nearest is "sigma"'),
        ("cos(t)", "For time, add an equation"),
        ("e^x", "write exp"),
        ("erf(x)", '"erf" is not a supported function. The functions are abs, cos,'),
        ("np.sin(x)", '"np.sin" is not a supported function'),
        ("sigma(y - x)", "write * before the bracket"),
        ("(x + 1)(y + 1)", "write * before the bracket"),
        ("log(x, 2)", '"log(x, 2)" should have one argument'),
        ("sin(*x)", '"*x" is not supported'),
        ("2x", "write every product with *"),
        ("(x + y", "Check its brackets"),
        ("x if y else z", "is not a formula"),
        ("x // 2", '"x // 2" is not supported'),
        ("x.real", '"x.real" is not supported'),
        ("2j * x", '"2j" is not supported'),
        ("x # + y", '"#" has no meaning'),
        ("open('file')", "has no meaning"),
        ("x / (y - y)", "divides by zero"),
        ("log(-1) * x", "for which there is none"),
        ("x^1000000", "the exponent 1e+06 is too large"),
        ("(x^60)^60", "is too large"),
        ("9^9^9^9", "too large to compute with"),
        ("1e999 * x", "too large to compute with"),
        ("x + " * 600 + "x", "2,401 characters"),
        ("sin(" * 50 + "x" + ")" * 50, "nested too deeply"),
        ("(" * 500 + "x" + ")" * 500, "nested too deeply"),
        ("-" * 1990 + "x", "nested too deeply"),
    ],
    ids=lambda value: value[:20],
)
def test_a_mistake_names_the_equation_and_the_cause(formula, message):
    with pytest.raises(CausalmintError, match=r"^model\.equations\.x: ") as error:
        compiled(formula, sigma=10)
    assert message in str(error.value)


def test_the_deepest_formula_compiles_to_few_lines():
    assert len(compiled("tan(sinh(" * 19 + "x" + "))" * 19).function) < 1000


@pytest.mark.parametrize(
    ("model", "message"),
    [
        ({"hidden": ["Y"]}, 'hidden: "Y" has no equation. The nearest is "y"'),
        ({"hidden": ["y"]}, "should leave two variables"),
        ({"parameters": {"x": 1}}, "both a variable and a parameter"),
        ({"parameters": {"k 1": 1}}, "cannot stand in a formula"),
        ({"parameters": {"a": 1, "b": "2 * a"}}, "model.parameters.b: a parameter is made of"),
        ({"equations": {"x": "x^2", "y": "x"}}, "diverges without any noise, after a time of"),
        ({"equations": {"x": "y", "y": "-x - y"}}, "settles to a fixed point"),
        ({"equations": {"x": "y", "y": "-x - y"}, "interval": 0.01}, "settles to a fixed point"),
        ({"equations": OSCILLATOR | {"z": "1 - z"}}, "z settles near 1"),
        ({"equations": OSCILLATOR | {"z": 1}}, "z still drifts"),
        ({"equations": OSCILLATOR | {"z": "log(x)"}, "initial": {"x": -1}}, "z: it is nan at"),
        ({"equations": OSCILLATOR | {"z": "x - z + sin(y)^2 + cos(y)^2"}}, "z: y is in the"),
        ({"equations": {"x": "cos(y / 2) - x", "y": 1}, "angles": ["y"]}, "y cannot wrap"),
        (
            {
                "equations": {"x": "y", "y": "-x", "z": "sqrt(1.1 - x^2 - y^2) + x - z"},
                "initial": {"x": 1, "y": 0},
            },
            "z: it is not finite when x takes",
        ),
        (PREDATION | {"noise": [10]}, "model.noise: custom at noise 10: 24 of 24 pilot runs"),
        ({"equations": DAMPED}, r"set or raise model\.diffusion"),
        ({"equations": DAMPED, "noise": [0.1]}, r"model\.diffusion.* leave out model\.noise"),
        ({"diffusion": 1, "noise": [0.1]}, "leave one out"),
        ({"diffusion": {"Y": 1}}, 'diffusion: "Y" has no equation'),
        ({"diffusion": -1}, "diffusion"),
        ({"equations": {"x": "x^2", "y": "x"}, "diffusion": 1}, "diverges with its diffusion"),
        ({"equations": DAMPED | {"z": "1 - z"}, "diffusion": {"y": 1}}, "z settles near 1"),
        ({"equations": DAMPED | {"z": "x"}, "diffusion": 1}, "z reaches no stationary"),
        ({"equations": {"x": 0, "y": "x - y"}, "diffusion": 1}, "x .* If it is a random walk"),
    ],
)
def test_a_system_that_cannot_be_used(model, message):
    with pytest.raises(CausalmintError, match=message):
        fit(formulas(**{"equations": OSCILLATOR} | model), xr.Dataset(), "cpu")


@pytest.mark.parametrize("frequency", [0.01, 1, 3000])
def test_the_default_interval_gives_about_100_steps_in_a_period(frequency):
    params = formulas(equations={"x": "w * y", "y": "-w * x"}, parameters={"w": frequency})
    _, equations = systems.made(params)
    steps = 2 * math.pi / frequency / equations(0).system.time_step(2)
    assert 90 < steps < 110


def test_the_slow_phase_of_a_relaxation_oscillator_is_no_fixed_point():
    relaxing = {"x": "y", "y": "100 * (1 - x^2) * y - x"}
    with pytest.raises(CausalmintError, match=r"still drifts .* raise model\.interval"):
        systems.made(formulas(equations=relaxing))
    data, _ = systems.made(formulas(equations=relaxing, interval=0.1))
    assert data["graph"].values[0].tolist() == [[0, 1], [1, 1]]


def test_a_hidden_phase_forces_two_variables_and_confounds_them():
    forced = {"phase": "omega", "x": "cos(phase) - x", "y": "sin(phase) - y", "z": "y - z"}
    params = formulas(equations=forced, parameters={"omega": 2}, angles=["phase"], hidden=["phase"])
    data, equations = systems.made(params, length=300)
    SystemsTask().certify(data, equations)
    assert data["variable"].values.tolist() == ["x", "y", "z"]
    assert data["graph"].values[0].tolist() == [[1, 0, 0], [0, 1, 1], [0, 0, 1]]
    assert data["confounded"].values[0].tolist() == [[0, 1, 0], [1, 0, 0], [0, 0, 0]]


def test_a_stiff_system_gets_more_substeps_with_noise(monkeypatch):
    params = formulas(equations=OSCILLATOR | {"z": "2000 * (x - z)"}, interval=0.05, noise=[0.01])
    data, equations = systems.made(params)
    assert equations(0).system.substeps.item() == 40
    assert abs(data["x"].sel(variable="z") - data["x"].sel(variable="x")).max() < 0.05
    monkeypatch.setattr(user_system, "MOST_DOUBLINGS", 0)
    with pytest.raises(CausalmintError, match="not accurate enough"):
        systems.made(params)


@pytest.mark.parametrize(
    ("diffusion", "sizes", "interval"),
    [
        (0.5, [0.5, 0.5, 0.5], None),
        ({"y": 2, "z": 0.3}, [0, 2, 0.3], None),
        pytest.param(1, [1, 1, 1], 15, marks=pytest.mark.slow),
    ],
)
@pytest.mark.slow
def test_a_linear_diffusion_has_the_lyapunov_covariance_and_a_certified_graph(
    diffusion, sizes, interval
):
    linear = {"x": "y", "y": "-x - y", "z": "x - 2 * z"}
    drift = np.array([[0, 1, 0], [-1, -1, 0], [1, 0, -2]])
    params = formulas(equations=linear, diffusion=diffusion, interval=interval)
    data, equations = systems.made(params, count=10, length=2000 if interval else 30_000)
    assert SystemsTask().certify(data, equations).replay_error == 0
    assert (data["graph"] == (drift.T != 0)).all()
    expected = solve_continuous_lyapunov(drift, -np.diag(np.square(sizes)))
    deviations = np.sqrt(np.diag(expected))
    error = np.cov(data["x"].values.reshape(-1, 3).T) - expected
    assert np.abs(error / np.outer(deviations, deviations)).max() < 0.05
    assert equations(0).scale == pytest.approx(deviations, rel=0.1)


@pytest.mark.parametrize(("rate", "diffusion"), [(0.01, 1), (1, 1e-6), (3000, 50)])
def test_the_default_interval_with_diffusion_follows_the_fastest_rate(rate, diffusion):
    relaxing = {"x": "-k * x", "y": "k * (x - y) / 3"}
    params = formulas(equations=relaxing, parameters={"k": rate}, diffusion=diffusion)
    _, equations = systems.made(params)
    assert rate * equations(0).system.time_step(2) == pytest.approx(2 * math.pi / 100, rel=0.1)


def test_a_double_well_has_the_boltzmann_distribution_from_the_first_step():
    params = formulas(equations={"x": "x - x^3", "y": "x - y"}, diffusion=0.5)
    data, _ = systems.made(params, count=200, length=300)
    x = data["x"].sel(variable="x").values
    grid = np.linspace(-3, 3, 601)
    density = np.exp((grid**2 - grid**4 / 2) / 0.5**2)
    assert np.square(x).mean() == pytest.approx(np.average(grid**2, weights=density), rel=0.02)
    assert 0.35 < (x[..., 0] > 0).mean() < 0.65


@pytest.mark.slow
def test_formulas_need_neither_dysts_nor_sympy(tmp_path):
    code = f"""
import sys
sys.modules.update(dysts=None, sympy=None)
from causalmint.generators.dynamics import fit, generate, params, replay
fit.fit(params.Formulas(family="formulas", equations={OSCILLATOR}), None, "cpu")
"""
    assert "The time between steps is" in program(tmp_path, sys.executable, "-c", code)


@pytest.fixture(scope="module")
def example(tmp_path_factory):
    return systems.build_example(tmp_path_factory.mktemp("formulas")).candidate


def test_the_manuals_example_is_released_audited_and_scored(example):
    result = command("audit", example, "--replay")
    assert result.exit_code == 0, result.output
    assert "values follow from the model" in result.output
    data = causalmint.load(example, "driven_lorenz")
    assert data["variable"].values.tolist() == ["x", "y", "u", "v"]
    assert data["noise"].values.tolist() == [0, 0.05]
    assert data.attrs["time_steps"] == [0.02, 0.02]
    assert (data["graph"] == [[1, 1, 1, 0], [1, 1, 0, 0], [0, 0, 1, 1], [0, 0, 0, 1]]).all()
    assert causalmint.score(data, data["graph"])["auroc"].value == 1


def faults_in(release):
    result = audit(str(forging.redo_hashes(release)))
    assert not result.passed
    return "\n".join(result.lines(failed_only=True))


@pytest.mark.parametrize(
    ("old", "new", "arrays"),
    [
        ("5 * tanh", "6 * tanh", "weight"),
        ("5 * tanh", "5 * sin", "function"),
        ("0.02", "0.03", "interval"),
    ],
)
def test_an_audit_notices_a_recipe_that_did_not_make_the_data(example, tmp_path, old, new, arrays):
    """The forger changes every document that quotes the recipe, so only compiling can tell."""
    dataset = forging.one_dataset(example, "driven_lorenz", tmp_path)
    forging.replace(tmp_path / "recipe/params.yaml", old, new)
    forging.replace(dataset / "model/model.json", old, new)
    fitted = json.loads((dataset / "model/model.json").read_text())["params"]
    record = tmp_path / "recipe/stages/driven_lorenz/fit.json"
    forging.edit_json(record, lambda stage: stage.update(params=fitted))
    assert f"not those of the recipe's formulas. They differ in {arrays}." in faults_in(tmp_path)


@pytest.mark.parametrize("array", ["weight", "period", "substeps"])
def test_an_audit_notices_altered_equations(example, tmp_path, array):
    path = forging.one_dataset(example, "driven_lorenz", tmp_path) / "model/weights.safetensors"
    weights = load_file(path)
    weights[array][0] += 1
    save_file(weights, path)
    assert f"They differ in {array}." in faults_in(tmp_path)


@pytest.mark.parametrize(("variable", "diffusion"), [(0, 0.7001), (0, 0), (1, 0.1)])
def test_an_audit_notices_a_diffusion_that_is_not_the_recipes(tmp_path, variable, diffusion):
    dataset = forging.one_dataset(RELEASES / "2/dynamics_formulas", "stochastic", tmp_path)
    path = dataset / "model/weights.safetensors"
    weights = load_file(path)
    weights["noise"][variable] = diffusion
    save_file(weights, path)
    assert "They differ in diffusion." in faults_in(tmp_path)
