"""The family `maooam`, in tier 3 of the paper: a coupled model of the ocean and the atmosphere.

The model is that of De Cruz et al. (2016). The package qgs derives the tensor T of its equations:

    dx_i/dt = sum over j and k of T_ijk x_j x_k,    with x_0 = 1
"""

import math
from typing import Any

import numpy as np
from qgs.functions.tendencies import create_tendencies
from qgs.params.params import QgParams

from causalmint.errors import CausalmintError
from causalmint.generators.dynamics.params import Maooam
from causalmint.generators.dynamics.runs import run_once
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
    variables_from,
)
from causalmint.progress import say

SUBSTEP = 0.1  # This is in the model's time units.
STATES_KEPT = 512  # The starts, means and standard deviations come from these.


def maooam_tasks(params: Maooam) -> Tasks:
    """Spin the model up from near rest, and return it as one task with its fields as nodes."""
    model = configuration()
    *_, tensor = create_tendencies(model, return_qgtensor=True)
    derivatives = derivatives_of(tensor.tensor)

    say(f"spinning up for {params.spin_up:,} time units")
    rng = np.random.default_rng(params.seed)
    initial = 0.01 * rng.random(model.ndim)
    near_rest = [Variable(starts=np.full(STARTS, value), jitter=0) for value in initial]
    steps = 4 * STATES_KEPT
    spinning_up = pack([block_of(derivatives, params.spin_up / steps)], near_rest)
    states = run_once(spinning_up, steps, STATES_KEPT)
    if states is None:
        raise CausalmintError("MAOOAM diverged while it spun up. Try another model.seed.")

    system = pack([block_of(derivatives, params.interval)], variables_from(states, rng))
    fields = {name: name.rsplit("_", 1)[0] for name in model.var_string}
    return Tasks(fields, [Task(system, {"system": "MAOOAM"}, group=0)])


def configuration() -> Any:
    """Return the parameters of qgs's own example of the coupled model, which has 36 variables."""
    model = QgParams()
    model.set_atmospheric_channel_fourier_modes(2, 2)
    model.set_oceanic_basin_fourier_modes(2, 4)
    model.set_params({"kd": 0.029, "kdp": 0.029, "n": 1.5, "r": 1e-7, "h": 136.5, "d": 1.1e-7})
    model.atemperature_params.set_params({"eps": 0.7, "T0": 289.3, "hlambda": 15.06})
    model.atemperature_params.set_insolation(103.3333, 0)
    model.gotemperature_params.set_params({"gamma": 5.6e8, "T0": 301.46})
    model.gotemperature_params.set_insolation(310.0, 0)
    return model


def derivatives_of(tensor: Any) -> dict[int, Sum]:
    """Write the sparse tensor T as each variable's derivative. Its x_i is variable i - 1."""
    x = [ONE, *map(State, range(tensor.shape[0] - 1))]
    terms: list[list[Term]] = [[] for _ in x]
    for (i, j, k), weight in zip(tensor.coords.T, tensor.data.tolist(), strict=True):
        terms[i].append(Term(weight, x[j], x[k]))
    return dict(enumerate(map(Sum, terms[1:])))


def block_of(derivatives: dict[int, Sum], interval: float) -> Block:
    """Return the equations as a flow, whose integrator takes steps of at most `SUBSTEP`."""
    return Block(derivatives, interval, math.ceil(round(interval / SUBSTEP, 6)))
