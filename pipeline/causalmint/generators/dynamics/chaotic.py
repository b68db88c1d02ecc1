"""Tier 1: each named system by itself.

Named chaotic systems, with what pilot runs show of them.

From the flows of dysts to formulas, and from formulas to sums.
"""

import math
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, reduce
from types import FunctionType, SimpleNamespace
from typing import Any

import numpy as np
import sympy
from dysts import flows
from dysts.base import DynSys

from causalmint.errors import CausalmintError
from causalmint.generators.dynamics.params import BURN_IN, Chaotic, Setting
from causalmint.generators.dynamics.runs import Values, on_all_cores, pilot, run
from causalmint.generators.dynamics.system import (
    STARTS,
    Block,
    Floats,
    Operand,
    State,
    Sum,
    Task,
    Tasks,
    Term,
    Variable,
    pack,
    seen_in,
)
from causalmint.schema.base import nearest

SYMBOLS = sympy.symbols("x y z", real=True)
FUNCTIONS = {getattr(sympy, f): f.lower() for f in "sin cos tanh exp log Abs sign".split()}  # noqa: SIM905
NUMPY = SimpleNamespace(
    pi=sympy.pi,
    sqrt=sympy.sqrt,
    cosh=lambda x: (sympy.exp(x) + sympy.exp(-x)) / 2,
    **{name: function for function, name in FUNCTIONS.items()},
)


@dataclass(frozen=True)
class Flow:
    name: str
    formulas: tuple[sympy.Expr, ...]
    """The derivatives of x, y and z, with the parameters' values in place."""
    start: list[float]
    period: float
    """The dominant one."""
    angles: list[int]

    def derivatives(self, variables: Sequence[int]) -> dict[int, Sum]:
        """With x, y and z as these variables of a system."""
        states = dict(zip(SYMBOLS, map(State, variables), strict=True))
        return {v: _sum(f, states) for v, f in zip(variables, self.formulas, strict=True)}

    def drives(self, cause: int, effect: int) -> bool:
        return bool(self.formulas[effect].has(SYMBOLS[cause]))

    def text(self) -> list[str]:
        return [f"d{x}/dt = {f.evalf(6)}" for x, f in zip(SYMBOLS, self.formulas, strict=True)]


def papers_systems() -> list[str]:
    """The 59 three-dimensional ones whose Jacobian dysts spells out."""
    return [name for name, flow in _catalogue().items() if type(flow)._jac is not DynSys._jac]


@cache
def trace(name: str) -> Flow:
    if name not in (known := _catalogue()):
        raise CausalmintError(
            f'model.systems: dysts has no three-dimensional flow "{name}". '
            f'Did you mean "{nearest(name, list(known))}"?'
        )
    system, angles = known[name], known[name].unbounded_indices
    try:
        function = FunctionType(system._rhs.py_func.__code__, {"np": NUMPY})
        values = map(float, system.param_list)
        formulas = tuple(map(sympy.sympify, function(*SYMBOLS, sympy.Symbol("t"), *values)))
        flow = Flow(name, formulas, system.ic.tolist(), system.period, angles)
        flow.derivatives(range(3))
    except (AttributeError, KeyError, NameError, TypeError):
        flow = None
    turned = {SYMBOLS[i]: SYMBOLS[i] + 2 * sympy.pi for i in angles}
    if not flow or any(f.subs(turned) != f for f in flow.formulas):
        raise CausalmintError(
            f"model.systems: the equations of {name} cannot be traced. They branch, call helpers, "
            "depend on time or have an unbounded variable that is no angle."
        )
    return flow


@cache
def _catalogue() -> dict[str, Any]:
    kinds = [k for k in vars(flows).values() if isinstance(k, type) and DynSys in k.__mro__[1:]]
    systems = [kind() for kind in kinds if kind.__module__ == flows.__name__]
    return {s.name: s for s in sorted(systems, key=lambda s: s.name) if s.ic.shape == (3,)}


def _sum(formula: sympy.Expr, states: dict[Any, State], function: str = "identity") -> Sum:
    terms = []
    for term in sympy.Add.make_args(formula):
        weight, rest = term.as_coeff_Mul() if not term.is_number else (term, 1)
        factors = [f for power in sympy.Mul.make_args(rest) for f in _factors(power, states)]
        if len(factors) > 2:
            factors = [reduce(lambda a, b: Sum([Term(1.0, a, b)]), factors[1:]), factors[0]]
        terms.append(Term(float(weight), *factors))
    return Sum(terms, function)


def _factors(power: sympy.Expr, states: dict[Any, State]) -> list[Operand]:
    if power.is_number or power.is_Add:
        return [] if power == 1 else [_sum(power, states)]
    if power.is_Symbol:
        return [states[power]]
    if not power.is_Pow:
        return [_sum(power.args[0], states, FUNCTIONS[power.func])]
    base, exponent = power.args
    if not exponent.is_number or float(exponent) % 1:
        return [_sum(exponent * sympy.log(base), states, "exp")]
    if exponent < 0:
        return [_sum(base, states, "inverse")] * -int(exponent)
    return _factors(base, states) * int(exponent)


STEPS_PER_PERIOD, SUBSTEPS = 100, 20
PERIODS_EXPLORED, PERIODS_SKIPPED = 200, 10
PILOTS = 24
AT_REST = 0.3


@dataclass(frozen=True)
class Attractor:
    flow: Flow
    states: Floats
    """(step, variable): a long run without noise."""
    noise: float
    """The share of its spread by which noise alone would move a variable in one period."""
    pilots: Values
    """Those of the runs with this noise that did not diverge."""

    def block(self, variables: Sequence[int]) -> Block:
        interval = self.flow.period / STEPS_PER_PERIOD
        return Block(self.flow.derivatives(variables), interval, SUBSTEPS * (self.noise > 0))

    def variables(self, rng: np.random.Generator) -> list[Variable]:
        found = [
            replace(
                variable,
                noise=self.noise * variable.scale / math.sqrt(self.flow.period),
                period=2 * math.pi * (i in self.flow.angles),
            )
            for i, variable in enumerate(seen_in(self.states, rng))
        ]
        if not len(self.pilots):
            return found
        seen = self.pilots[:, BURN_IN:].T
        return [
            replace(variable, mean=float(values.mean()), scale=float(values.std()))
            for variable, values in zip(found, seen, strict=True)
        ]


def attractors(names: Sequence[str] | None, noises: Sequence[float], seed: int) -> list[Attractor]:
    """Each system at each level. Its pilot runs do not depend on which others are asked for."""

    def explored(flow: Flow) -> list[Attractor]:
        states, found = _explore(flow), []
        for noise in noises:
            rng = np.random.default_rng([seed, zlib.crc32(f"{flow.name} {noise}".encode())])
            blank = Attractor(flow, states, noise, np.empty(0, dtype=np.float32))
            system = pack([blank.block(range(3))], blank.variables(rng))
            found.append(replace(blank, pilots=pilot(system, PILOTS, rng)))
        return found

    flows = [trace(name) for name in names or papers_systems()]
    return [attractor for each in on_all_cores(explored, flows) for attractor in each]


def _explore(flow: Flow) -> Floats:
    variables = [
        Variable(
            starts=np.full(STARTS, start),
            period=2 * math.pi * (i in flow.angles),
            reach=1e9,
            jitter=0,
        )
        for i, start in enumerate(flow.start)
    ]
    system = pack([Block(flow.derivatives(range(3)), flow.period / STEPS_PER_PERIOD)], variables)
    series, sound = run(system, np.zeros(1, np.uint64), [0], 0, PERIODS_EXPLORED * STEPS_PER_PERIOD)
    states = series[0, PERIODS_SKIPPED * STEPS_PER_PERIOD :].astype(np.float64)
    if not sound.all() or not states.std(axis=0).all():
        raise CausalmintError(f"model.systems: {flow.name} diverges or stops without any noise.")
    # Chaos can be transient. No sample should start from the rest that follows it.
    spreads = states.reshape(-1, PERIODS_SKIPPED * STEPS_PER_PERIOD, 3).std(axis=1)
    lively = np.cumprod((spreads > AT_REST * spreads[0]).any(axis=1)).sum()
    return states[: lively * PERIODS_SKIPPED * STEPS_PER_PERIOD]


FEWEST_SOUND = 2


def chaotic(params: Chaotic) -> Tasks:
    rng, kept, left_out = np.random.default_rng(params.seed), [], []
    for each in attractors(params.systems, params.noise, params.seed):
        if params.confounded and _common_driver(each.flow) is None:
            left_out.append(f"{each.flow.name}: no variable drives both others")
        elif len(each.pilots) < FEWEST_SOUND:
            diverged = f"{PILOTS - len(each.pilots)} of {PILOTS} pilot runs diverged"
            left_out.append(f"{each.flow.name} at noise {each.noise:g}: {diverged}")
        else:
            kept.append(each)
    formulas = {each.flow.name: each.flow.text() for each in kept}
    groups = dict(zip(formulas, rng.permutation(len(formulas)).tolist(), strict=True))
    tasks = []
    for each in kept:
        settings: dict[str, Setting] = {"system": each.flow.name, "noise": each.noise}
        hidden = _common_driver(each.flow) if params.confounded else None
        order = np.argsort([i == hidden for i in range(3)], kind="stable")
        if hidden is not None:
            settings["hidden_driver"] = "xyz"[hidden]
        variables = each.variables(rng)
        system = pack([each.block(order.argsort().tolist())], [variables[i] for i in order])
        tasks.append(Task(system, settings, groups[each.flow.name]))
    names = ["first", "second"] if params.confounded else ["x", "y", "z"]
    return Tasks({name: name for name in names}, tasks, [*dict.fromkeys(left_out)], formulas)


def _common_driver(flow: Flow) -> int | None:
    return next((i for i in range(3) if all(flow.drives(i, j) for j in range(3) if j != i)), None)
