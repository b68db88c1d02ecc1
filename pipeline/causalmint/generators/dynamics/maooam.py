"""Tier 3: MAOOAM (De Cruz et al., 2016), whose equations qgs derives.

dx_i/dt = sum over j and k of T_ijk x_j x_k,    with x_0 = 1
"""

import math
from typing import Any

import numpy as np
from qgs.functions.tendencies import create_tendencies
from qgs.params.params import QgParams

from causalmint.errors import CausalmintError
from causalmint.generators.dynamics.params import Maooam
from causalmint.generators.dynamics.runs import run
from causalmint.generators.dynamics.system import (
    ONE,
    STARTS,
    Block,
    State,
    Sum,
    Task,
    Tasks,
    Term,
    Variable,
    pack,
    seen_in,
)
from causalmint.progress import say

SUBSTEP, STATES = 0.1, 512


def maooam(params: Maooam) -> Tasks:
    model, rng = configuration(), np.random.default_rng(params.seed)
    derivatives = derivatives_of(create_tendencies(model, return_qgtensor=True)[-1].tensor)
    say(f"spinning up for {params.spin_up:,} time units")
    cold = [Variable(starts=np.full(STARTS, x), jitter=0) for x in 0.01 * rng.random(model.ndim)]
    system = pack([block(derivatives, params.spin_up / (4 * STATES))], cold)
    series, sound = run(system, np.zeros(1, np.uint64), [0], 4 * STATES, STATES)
    if not sound.all():
        raise CausalmintError("MAOOAM diverged while it spun up. Try another model.seed.")
    variables = seen_in(series[0, -STATES:].astype(np.float64), rng)
    task = Task(pack([block(derivatives, params.interval)], variables), {"system": "MAOOAM"}, 0)
    return Tasks({name: name.rpartition("_")[0] for name in model.var_string}, [task])


def configuration() -> Any:
    """36 variables, with the parameters of qgs's own example of the coupled model."""
    model = QgParams()
    model.set_atmospheric_channel_fourier_modes(2, 2)
    model.set_oceanic_basin_fourier_modes(2, 4)
    model.set_params({"kd": 0.029, "kdp": 0.029, "n": 1.5, "r": 1e-7, "h": 136.5, "d": 1.1e-7})
    for layer, constants, insolation in [
        (model.atemperature_params, {"eps": 0.7, "T0": 289.3, "hlambda": 15.06}, 103.3333),
        (model.gotemperature_params, {"gamma": 5.6e8, "T0": 301.46}, 310.0),
    ]:
        layer.set_params(constants)
        layer.set_insolation(insolation, 0)
    return model


def derivatives_of(tensor: Any) -> dict[int, Sum]:
    x = [ONE, *map(State, range(tensor.shape[0] - 1))]
    terms: list[list[Term]] = [[] for _ in x]
    for (i, j, k), weight in zip(tensor.coords.T, tensor.data.tolist(), strict=True):
        terms[i].append(Term(weight, x[j], x[k]))
    return dict(enumerate(map(Sum, terms[1:])))


def block(derivatives: dict[int, Sum], interval: float) -> Block:
    return Block(derivatives, interval, math.ceil(round(interval / SUBSTEP, 6)))
