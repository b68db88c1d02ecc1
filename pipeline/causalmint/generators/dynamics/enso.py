"""The family `enso`, in tier 3 of the paper: the extended recharge oscillator.

The model is that of Zhao et al. (2024), and is fitted by their package XRO:

    dX/dt = L(month) X + quadratic terms + sigma(month) xi,    xi(t) = a xi(t - 1) + white noise

A step is a month, during which the coefficients and the red noise xi are fixed.
"""

import math
import warnings
from itertools import chain, product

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

MONTHS = 12
SUBSTEPS = 10
ROUNDING = 1e-9  # A Fourier coefficient under this share of the largest is taken for 0.
NINO34, WWV = 0, 1
QUADRATIC_FORMS = {"T2": NINO34, "TH": WWV}
"""XRO's quadratic terms in the equation of Nino34 multiply it by these indices."""


def enso_tasks(params: Enso, real: xr.Dataset) -> Tasks:
    """Fit the oscillator to the source, and return a task for each list of decoupled indices."""
    names = real["variable"].values.tolist()
    for name in chain.from_iterable(params.decoupled):
        if name not in names:
            raise CausalmintError(
                f'model.decoupled: the source has no index "{name}". '
                f'Did you mean "{nearest(name, names)}"?'
            )
    fitted = fit_xro(real, params.quadratic)
    deviations = real["x"].isel(episode=0).values.std(axis=0)
    groups = np.random.default_rng(0).permutation(len(params.decoupled)).tolist()
    tasks = []
    for decoupled, title, group in zip(params.decoupled, params.experiments(), groups, strict=True):
        system = _system(fitted, deviations, [names.index(name) for name in decoupled])
        tasks.append(Task(system, {"system": "XRO", "decoupled": title}, group))
    return Tasks({name: name for name in names}, tasks)


def fit_xro(real: xr.Dataset, quadratic: bool) -> xr.Dataset:
    """Return XRO's coefficients for the source, with annual and semi-annual cycles."""
    indices = real["x"].isel(episode=0).to_dataset("variable")
    terms = {}
    if quadratic:
        terms = {"maskb": ["IOD"] if "IOD" in indices else [], "maskNT": list(QUADRATIC_FORMS)}
    with warnings.catch_warnings(action="ignore"):  # XRO uses deprecated parts of xarray.
        fitted: xr.Dataset = XRO(ncycle=MONTHS, ac_order=2).fit_matrix(indices, **terms)
    return fitted


class _Seasons:
    """This writes monthly coefficients as Fourier series in the variable that counts the months."""

    def __init__(self, month: int) -> None:
        self.basis: list[Operand] = [ONE]
        columns = [np.ones(MONTHS)]
        frequencies = 2 * math.pi * np.arange(1, MONTHS // 2 + 1) / MONTHS
        # The last sine is 0 in every month.
        for frequency, function in list(product(frequencies, ["cos", "sin"]))[:-1]:
            self.basis.append(Sum([Term(frequency, Read(month, 0))], function))
            columns.append(getattr(np, function)(frequency * np.arange(MONTHS)))
        self.design = np.transpose(columns)

    def times(self, by_month: Floats, factor: Operand) -> list[Term]:
        """Return the term by_month[month] * factor, or none if it is always 0."""
        if not by_month.any():
            return []
        weights = np.linalg.solve(self.design, by_month)
        weights[np.abs(weights) <= ROUNDING * np.abs(weights).max()] = 0
        return [Term(1.0, Sum(list(map(Term, weights, self.basis))), factor)]


def _system(fitted: xr.Dataset, deviations: Floats, decoupled: list[int]) -> System:
    """Return one task's system. The indices come first, then their noises, and then the month."""
    count = len(deviations)
    month = 2 * count
    seasons = _Seasons(month)
    operator = fitted["Lac"].transpose("ranky", "rankx", "cycle").values  # Effects are in rows.
    squares = fitted["NLb_Lac"].transpose("ranky", "cycle").values
    sigma = fitted["xi_stdac"].transpose("ranky", "cycle").values
    memory = fitted["xi_a1"].values

    indices = {}
    noises = {}
    for effect in range(count):
        causes = [cause for cause in range(count) if cause == effect or cause not in decoupled]
        terms = []
        for cause in causes:
            terms += seasons.times(operator[effect, cause], State(cause))
        terms += seasons.times(squares[effect], _product(effect, effect))
        noise = count + effect
        terms += seasons.times(sigma[effect], Read(noise, 0))
        for form, cause in QUADRATIC_FORMS.items():
            if effect == NINO34 and cause in causes:
                coefficients = fitted["NROT_Lac"].sel(nro_form=form).values
                terms += seasons.times(coefficients, _product(NINO34, cause))
        indices[effect] = Sum(terms)
        noises[noise] = Sum([Term(memory[effect], Read(noise, 1))])

    calendar = Block({month: Sum([Term(1.0)])}, interval=1.0, substeps=1)
    variables = [
        *(Variable(scale=float(deviation)) for deviation in deviations),
        *(Variable(noise=math.sqrt(1 - a**2)) for a in memory),
        Variable(starts=np.full(STARTS, MONTHS - 1.0), period=MONTHS, jitter=0, drift=1),
    ]
    return pack([calendar, Block(noises), Block(indices, 1 / MONTHS, SUBSTEPS)], variables)


def _product(first: int, second: int) -> Sum:
    return Sum([Term(1.0, State(first), State(second))])
