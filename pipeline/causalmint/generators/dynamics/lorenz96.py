"""The family `lorenz96`: Lorenz's (1996) ring of variables, stored in another order in each task.

`Lorenz96.as_formulas` gives the equations, which are then explored as a user's own would be.
"""

import numpy as np

from causalmint.errors import CausalmintError
from causalmint.generators.dynamics.params import Lorenz96
from causalmint.generators.dynamics.runs import Attractor
from causalmint.generators.dynamics.system import System, Task, Tasks, pack
from causalmint.generators.dynamics.user_system import formula_attractors


def lorenz96_tasks(params: Lorenz96) -> Tasks:
    """Return `params.graphs` shuffled rings for each forcing and level of noise."""
    attractors = {}
    for forcing in params.forcing:
        ring = params.as_formulas(forcing)
        for attractor in formula_attractors(ring, np.random.default_rng(params.seed)):
            if attractor.failure:
                raise CausalmintError(f"model.noise: {attractor.failure}. Lower that level.")
            attractors[forcing, attractor.noise] = attractor

    tasks = []
    for number, settings in enumerate(params.settings()):
        attractor = attractors[float(settings["forcing"]), float(settings["noise"])]
        system = _shuffled(attractor, np.random.default_rng([params.seed, number]))
        tasks.append(Task(system, settings, group=number))
    return Tasks({name: name for name in params.names}, tasks, formulas=params.as_text())


def _shuffled(attractor: Attractor, rng: np.random.Generator) -> System:
    """Return a flow as a system whose variables are at random places.

    The equations keep their order, so `target` of the system lists the places around the ring.
    """
    variables = attractor.variables(rng)
    places = rng.permutation(len(variables))
    by_place = [variables[i] for i in places.argsort()]
    return pack([attractor.block(places.tolist())], by_place)
