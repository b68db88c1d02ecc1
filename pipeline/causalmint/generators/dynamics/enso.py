"""Tier 3: the extended recharge oscillator of Zhao et al. (2024), fitted by their package XRO.

    dX/dt = L(month) X + quadratic terms + sigma(month) xi,    xi(t) = a xi(t - 1) + white noise

A step is a month, during which the coefficients and the red noise xi are fixed.
"""

import math
import warnings

import numpy as np
import xarray as xr
from XRO import XRO

from causalmint.errors import CausalmintError
from causalmint.generators.dynamics.params import Enso
from causalmint.generators.dynamics.system import (
    ONE,
    STARTS,
    Block,
    Floats,
    Operand,
    Read,
    State,
    Sum,
    System,
    Task,
    Tasks,
    Term,
    Variable,
    pack,
)
from causalmint.schema.base import nearest

MONTHS, SUBSTEPS = 12, 10
ROUNDING = 1e-9


def enso(params: Enso, real: xr.Dataset) -> Tasks:
    names = real["variable"].values.tolist()
    for name in (name for each in params.decoupled for name in each if name not in names):
        raise CausalmintError(
            f'model.decoupled: the source has no index "{name}". '
            f'Did you mean "{nearest(name, names)}"?'
        )
    fitted, tasks = fit_xro(real, params.quadratic), []
    groups = np.random.default_rng(0).permutation(len(params.decoupled)).tolist()
    for decoupled, group in zip(params.decoupled, groups, strict=True):
        system = _system(fitted, real["x"].values[0].std(axis=0), [*map(names.index, decoupled)])
        settings = {"system": "XRO", "decoupled": " + ".join(decoupled) or "none"}
        tasks.append(Task(system, {**settings}, group))
    return Tasks({name: name for name in names}, tasks)


def fit_xro(real: xr.Dataset, quadratic: bool) -> xr.Dataset:
    indices = real["x"].isel(episode=0).to_dataset("variable")
    terms = {"maskb": ["IOD"] * ("IOD" in indices), "maskNT": ["T2", "TH"]} if quadratic else {}
    with warnings.catch_warnings(action="ignore"):  # it uses deprecated parts of xarray
        fitted: xr.Dataset = XRO(ncycle=MONTHS, ac_order=2).fit_matrix(indices, **terms)
    return fitted


def _system(fitted: xr.Dataset, spread: Floats, decoupled: list[int]) -> System:
    """The indices come first, then their noises, and then the month."""
    n, month = len(spread), 2 * len(spread)
    turns = 2 * math.pi * np.arange(1, MONTHS // 2 + 1) / MONTHS
    waves = [(f, turn) for turn in turns for f in ("cos", "sin")][:-1]
    basis: list[Operand] = [ONE, *(Sum([Term(turn, Read(month, 0))], f) for f, turn in waves)]
    table = [np.ones(MONTHS), *(getattr(np, f)(turn * np.arange(MONTHS)) for f, turn in waves)]

    def seasonal(values: Floats, factor: Operand) -> list[Term]:
        """`factor` times the Fourier series that has these values in the twelve months."""
        weights = np.linalg.solve(np.transpose(table), values)
        weights[np.abs(weights) <= ROUNDING * np.abs(weights).max()] = 0
        return [Term(1.0, Sum([*map(Term, weights, basis)]), factor)] * bool(values.any())

    def product(i: int, j: int) -> Sum:
        return Sum([Term(1.0, State(i), State(j))])

    operator = fitted["Lac"].transpose("ranky", "rankx", "cycle").values  # effects are in rows
    squares, sigma = (fitted[k].transpose("ranky", "cycle").values for k in ("NLb_Lac", "xi_stdac"))
    indices = {}
    for i in range(n):
        causes = [j for j in range(n) if j == i or j not in decoupled]
        terms = [term for j in causes for term in seasonal(operator[i, j], State(j))]
        terms += seasonal(squares[i], product(i, i)) + seasonal(sigma[i], Read(n + i, 0))
        for j, form in enumerate(["T2", "TH"]):
            if i == 0 and j in causes:
                terms += seasonal(fitted["NROT_Lac"].sel(nro_form=form).values, product(0, j))
        indices[i] = Sum(terms)
    memory = fitted["xi_a1"].values
    blocks = [
        Block({month: Sum([Term(1.0)])}, 1.0, 1),
        Block({n + i: Sum([Term(a, Read(n + i, 1))]) for i, a in enumerate(memory)}),
        Block(indices, 1 / MONTHS, SUBSTEPS),
    ]
    variables = [
        *(Variable(scale=float(each)) for each in spread),
        *(Variable(noise=math.sqrt(1 - a**2)) for a in memory),
        Variable(starts=np.full(STARTS, MONTHS - 1.0), period=MONTHS, jitter=0, drift=1),
    ]
    return pack(blocks, variables)
