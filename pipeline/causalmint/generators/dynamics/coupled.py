"""The family `coupled`, tier 2 of the paper: random networks of drivers and their descendants.

For each point of a grid of settings, `networks` draws a graph, and `wiring` writes its equations.
"""

from contextlib import suppress
from functools import partial
from itertools import product

import numpy as np

from causalmint.generators.dynamics.chaotic import attractors
from causalmint.generators.dynamics.networks import Network, balanced, draw_network
from causalmint.generators.dynamics.params import (
    Coupled,
    GridPoint,
    Setting,
)
from causalmint.generators.dynamics.runs import (
    PILOT_RUNS,
    Attractor,
)
from causalmint.generators.dynamics.system import (
    System,
    Task,
    Tasks,
)
from causalmint.generators.dynamics.wiring import DivergedError, Wiring
from causalmint.progress import track

ATTEMPTS = 20
FEEDBACK = 0.5  # This scales the edges that can close a loop.
FEEDBACK_DECAY = 0.8  # Each further attempt multiplies that scale by this.


def coupled_tasks(params: Coupled) -> Tasks:
    """Return `params.graphs` networks for each point of the grid, less those that cannot work."""
    # One driver's divergence redraws the whole sample, so all of its pilot runs must survive.
    candidates = attractors(params.systems, params.noise, params.seed)
    stable = [attractor for attractor in candidates if len(attractor.pilots) == PILOT_RUNS]
    pools = {noise: [each for each in stable if each.noise == noise] for noise in params.noise}
    left_out = [
        f"noise {noise:g}: every system diverges at times" for noise in pools if not pools[noise]
    ]

    # A slot is the number of a graph and that of a grid point. Slots are in the order of the split.
    grid = params.grid()
    shuffled = np.random.default_rng(params.seed).permutation(len(grid)).tolist()
    slots = list(product(range(params.graphs), shuffled))
    points = [grid[number] for _, number in slots]
    rngs = [np.random.default_rng([params.seed, params.nodes, *slot]) for slot in slots]
    networks = balanced(map(partial(draw_network, params), points, rngs))

    tasks = {}
    for group, network in zip(track(range(len(slots)), "wiring"), networks, strict=True):
        point = points[group]
        if not pools[point.noise]:
            continue
        try:
            system, names = _wire(params, point, network, pools[point.noise], rngs[group])
        except DivergedError:
            left_out.append(f"a graph with {point}: all {ATTEMPTS} pilot runs diverged")
        else:
            tasks[slots[group]] = Task(system, _settings(params, point, names), group)
    nodes = {f"n{node}_{part}": f"n{node}" for node in range(params.nodes) for part in "xyz"}
    formulas = {attractor.flow.name: attractor.flow.text for attractor in stable}
    return Tasks(nodes, [tasks[slot] for slot in sorted(tasks)], left_out, formulas)


def _wire(
    params: Coupled,
    point: GridPoint,
    network: Network,
    pool: list[Attractor],
    rng: np.random.Generator,
) -> tuple[System, list[str]]:
    """Return a network's system, and the names of its drivers and forced children.

    The names are sorted, so that they tell nothing of where the drivers are.
    """
    offset = rng.integers(2)
    driver_types = {
        node: point.drivers if (offset + position) % 2 else "chaotic"
        for position, node in enumerate(rng.permutation(network.drivers).tolist())
    }
    for attempt in range(ATTEMPTS):
        wiring = Wiring(network, driver_types, pool, params, point.standardised, rng)
        with suppress(DivergedError):
            system = wiring.wire(point.activations, FEEDBACK * FEEDBACK_DECAY**attempt)
            return system, sorted(wiring.names.values())
    raise DivergedError


def _settings(params: Coupled, point: GridPoint, names: list[str]) -> dict[str, Setting]:
    """Return the settings as they came out. A lone driver is of its type, or chaotic and noisy."""
    settings = {"system": " + ".join(names), **point._asdict(), "coupling": params.coupling}
    if point.drivers not in names:
        settings["drivers"] = "chaotic"
    if set(names) == {point.drivers}:
        settings["noise"] = 0.0
    return settings
