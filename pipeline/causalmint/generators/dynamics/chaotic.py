"""The family `chaotic`, tier 1 of the paper: each named system of dysts by itself.

dysts gives a system as Python code. Calling that code on symbols gives its formulas, which are then
written as `Sum`s.
"""

from collections.abc import Sequence
from functools import cache, partial, reduce
from itertools import product
from types import FunctionType, SimpleNamespace
from typing import Any

import numpy as np
import sympy
from dysts import flows
from dysts.base import DynSys

from causalmint.errors import CausalmintError
from causalmint.generators.dynamics.params import Chaotic, Setting
from causalmint.generators.dynamics.runs import STEPS_PER_PERIOD, Attractor, Flow, on_all_cores
from causalmint.generators.dynamics.system import (
    Floats,
    Operand,
    State,
    Sum,
    Task,
    Tasks,
    Term,
    pack,
)
from causalmint.schema.base import nearest

PAPERS_NAMES = """
    Arneodo BurkeShaw Chen ChenLee Chua Coullet DequanLi Duffing Finance GenesioTesi Hadley
    Halvorsen JerkCircuit KawczynskiStrizhak Laser LiuChen Lorenz Lorenz84 LuChen LuChenCheng
    MooreSpiegel PanXuZhou PehlivanWei QiChen RayleighBenard RikitakeDynamo Rossler Rucklidge
    Sakarya SanUmSrisuchinwong ShimizuMorioka SprottA SprottB SprottC SprottD SprottE SprottF
    SprottG SprottH SprottI SprottJ SprottJerk SprottK SprottL SprottM SprottN SprottO SprottP
    SprottQ SprottR SprottS SprottTorus Thomas ThomasLabyrinth Tsucs2 WangSun YuWang YuWang2
    ZhouChen
"""
SYMBOLS = sympy.symbols("x y z", real=True)
FUNCTIONS = {
    getattr(sympy, name): name.lower()
    for name in ("sin", "cos", "tanh", "exp", "log", "Abs", "sign")
}
"""These are the functions of sympy that a `Sum` can apply, with its names for them."""
SYMBOLIC_NUMPY = SimpleNamespace(
    pi=sympy.pi,
    sqrt=sympy.sqrt,
    cosh=lambda x: (sympy.exp(x) + sympy.exp(-x)) / 2,
    **{name: function for function, name in FUNCTIONS.items()},
)
AT_REST = 0.3
"""A system is at rest once each standard deviation is under this share of what it was at first."""


def chaotic_tasks(params: Chaotic) -> Tasks:
    """Return a task for each system at each level of noise that it bears."""
    kept = []
    left_out = []
    for attractor in attractors(params.systems, params.noise, params.seed):
        if params.confounded and _common_driver(attractor.flow.name) is None:
            left_out.append(f"{attractor.flow.name}: no variable drives both others")
        elif attractor.failure:
            left_out.append(attractor.failure)
        else:
            kept.append(attractor)

    rng = np.random.default_rng(params.seed)
    formulas = {attractor.flow.name: attractor.flow.text for attractor in kept}
    groups = dict(zip(formulas, rng.permutation(len(formulas)).tolist(), strict=True))
    tasks = []
    for attractor in kept:
        name = attractor.flow.name
        settings: dict[str, Setting] = {"system": name, "noise": attractor.noise}
        hidden = _common_driver(name) if params.confounded else None
        if hidden is not None:
            settings["hidden_driver"] = "xyz"[hidden]
        if params.independent_copies:
            settings["independent"] = False
        tasks.append(Task(attractor.system(rng, last=hidden), settings, groups[name]))
    if params.independent_copies:
        pairs = list(zip(kept, tasks, strict=True))
        tasks += [_with_independent_copy(attractor, task, rng) for attractor, task in pairs]
    observed = ["first", "second"] if params.confounded else ["x", "y", "z"]
    return Tasks({name: name for name in observed}, tasks, list(dict.fromkeys(left_out)), formulas)


def _with_independent_copy(attractor: Attractor, task: Task, rng: np.random.Generator) -> Task:
    """Return a task like a confounded one, but whose second variable is from a copy of the system.

    In a chaotic system every variable reaches every other, so only such a task has non-edges.
    """
    hidden = _common_driver(attractor.flow.name)
    first, second = (variable for variable in range(3) if variable != hidden)
    # Each pair is a copy and one of its variables. The two that are observed come first.
    observed = [(0, first), (1, second)]
    order = observed + [pair for pair in product(range(2), range(3)) if pair not in observed]
    copies = [attractor.variables(rng) for _ in range(2)]
    places = [[order.index((copy, variable)) for variable in range(3)] for copy in range(2)]
    variables = [copies[copy][variable] for copy, variable in order]
    system = pack([attractor.block(each) for each in places], variables)
    return Task(system, task.settings | {"independent": True}, task.group)


def papers_systems() -> list[str]:
    """Return the paper's 59 systems, the three-dimensional ones whose Jacobian dysts gives."""
    return PAPERS_NAMES.split()


def attractors(names: Sequence[str] | None, noises: Sequence[float], seed: int) -> list[Attractor]:
    """Return each named system, or each of the paper's, at each level of noise."""

    def at_each_level(flow: Flow) -> list[Attractor]:
        return [_attractor(flow.name, noise, seed) for noise in noises]

    named = [named_flow(name) for name in names or papers_systems()]
    return [attractor for levels in on_all_cores(at_each_level, named) for attractor in levels]


@cache
def named_flow(name: str) -> Flow:
    """Return a three-dimensional system of dysts, with 100 steps in its dominant period."""
    formulas = trace(name)
    system = _catalogue()[name]
    pairs = zip(SYMBOLS, formulas, strict=True)
    return Flow(
        name=name,
        derivatives=partial(derivatives_of, formulas),
        initial=system.ic.tolist(),
        interval=system.period / STEPS_PER_PERIOD,
        period=system.period,
        angles=system.unbounded_indices,
        text=[f"d{symbol}/dt = {formula.evalf(6)}" for symbol, formula in pairs],
    )


@cache
def trace(name: str) -> tuple[sympy.Expr, ...]:
    """Return a named system's derivatives of x, y and z, with the parameters' values in place.

    This reads the private `_rhs`, in which every system of dysts is written. The public `rhs` runs
    it as compiled code, which takes no symbols. The version of dysts is pinned for that reason.
    """
    known = _catalogue()
    if name not in known:
        raise CausalmintError(
            f'model.systems: dysts has no three-dimensional flow "{name}". '
            f'Did you mean "{nearest(name, list(known))}"?'
        )
    system = known[name]
    untraceable = CausalmintError(
        f"model.systems: the equations of {name} cannot be traced. They branch, call helpers, "
        "depend on time or have an unbounded variable that is no angle."
    )
    try:
        function = FunctionType(system._rhs.py_func.__code__, {"np": SYMBOLIC_NUMPY})
        derivatives = function(*SYMBOLS, sympy.Symbol("t"), *map(float, system.param_list))
        formulas = tuple(map(sympy.sympify, derivatives))
        derivatives_of(formulas, range(3))
    except (AttributeError, KeyError, NameError, TypeError):
        raise untraceable from None
    full_turn = {SYMBOLS[i]: SYMBOLS[i] + 2 * sympy.pi for i in system.unbounded_indices}
    if any(formula.subs(full_turn) != formula for formula in formulas):
        raise untraceable
    return formulas


def derivatives_of(formulas: Sequence[sympy.Expr], places: Sequence[int]) -> dict[int, Sum]:
    """Write three formulas as sums, with x, y and z at these places of a system."""
    states = dict(zip(SYMBOLS, map(State, places), strict=True))
    return {place: _sum(formula, states) for place, formula in zip(places, formulas, strict=True)}


@cache
def _catalogue() -> dict[str, Any]:
    """Return the three-dimensional flows of dysts by name."""
    systems = [
        kind()
        for kind in vars(flows).values()
        if isinstance(kind, type) and issubclass(kind, DynSys) and kind.__module__ == flows.__name__
    ]
    return {system.name: system for system in systems if system.ic.shape == (3,)}


def _sum(formula: sympy.Expr, states: dict[Any, State], function: str = "identity") -> Sum:
    """Write function(formula) as a sum, in which no term has more than two factors."""
    terms = []
    for term in sympy.Add.make_args(formula):
        weight, rest = (term, 1) if term.is_number else term.as_coeff_Mul()
        factors = []
        for power in sympy.Mul.make_args(rest):
            factors += _factors(power, states)
        if len(factors) > 2:
            first, *others = factors
            factors = [reduce(lambda left, right: Sum([Term(1.0, left, right)]), others), first]
        terms.append(Term(float(weight), *factors))
    return Sum(terms, function)


def _factors(power: sympy.Expr, states: dict[Any, State]) -> list[Operand]:
    """Return operands whose product is one factor of a term."""
    if power.is_number or power.is_Add:
        return [] if power == 1 else [_sum(power, states)]
    if power.is_Symbol:
        return [states[power]]
    if not power.is_Pow:
        argument, *_ = power.args
        return [_sum(argument, states, FUNCTIONS[power.func])]
    base, exponent = power.args
    if not exponent.is_number or float(exponent) % 1:
        return [_sum(exponent * sympy.log(base), states, "exp")]
    if exponent < 0:
        return [_sum(base, states, "inverse")] * -int(exponent)
    return _factors(base, states) * int(exponent)


@cache
def _attractor(name: str, noise: float, seed: int) -> Attractor:
    """Return a named system at one level of noise, with its pilot runs."""
    return Attractor(named_flow(name), _long_run(name), noise).with_pilots(seed)


@cache
def _long_run(name: str) -> Floats:
    """Return the states of a named system, which all its levels of noise share."""
    return _chaotic_states(named_flow(name))


def _chaotic_states(flow: Flow) -> Floats:
    """Return a long run (step, variable), cut where it comes to rest if its chaos is transient."""
    states = flow.explore()
    if states is None or not states.std(axis=0).all():
        raise CausalmintError(f"model.systems: {flow.name} diverges or stops without any noise.")
    stretch = 10 * STEPS_PER_PERIOD
    deviations = states.reshape(-1, stretch, 3).std(axis=1)
    is_moving = (deviations > AT_REST * deviations[0]).any(axis=1)
    stretches_before_rest = np.cumprod(is_moving).sum()
    return states[: stretches_before_rest * stretch]


def _common_driver(name: str) -> int | None:
    """Return the first variable of a named system that drives both others, if there is one."""
    formulas = trace(name)
    for cause, symbol in enumerate(SYMBOLS):
        others = formulas[:cause] + formulas[cause + 1 :]
        if all(formula.has(symbol) for formula in others):
            return cause
    return None
