"""The family `oscillators`: networks of chaotic systems, in which all nodes are alike.

Each node is a chaotic system with noise of its own, and is observed through one of its variables.
The parents force that variable, x_i, and nothing else:

    dx_i/dt = f_i(x_i, hidden_i) + forcing * (s_i / T_i) * sum over parents j of w_ji tanh(v_j)

Here v_j is a parent's last change, x_j(t - 1) - x_j(t - 2), in units of its usual size. s_i is the
standard deviation of x_i without forcing, and T_i the node's period. The squares of a node's
weights add up to 1. A change has no slow part that would hold the child on one side of its
attractor, so the two are less correlated than if the parent's value were the force.

What a node is, and how hard it is forced, do not depend on its place in the graph. So its own
series does not show whether it is a cause or an effect. No edge lies inside a node either, where
it could be guessed from the order of the variables or from the look of the system.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from causalmint.errors import CausalmintError
from causalmint.generators.dynamics.chaotic import attractors, papers_systems
from causalmint.generators.dynamics.networks import draw_parents
from causalmint.generators.dynamics.params import BURN_IN, LORENZ_96, Lorenz96, Oscillators
from causalmint.generators.dynamics.runs import (
    PILOT_RUNS,
    PILOT_STEPS,
    Attractor,
    run,
)
from causalmint.generators.dynamics.system import (
    Block,
    Floats,
    Read,
    Sum,
    System,
    Task,
    Tasks,
    Term,
    Values,
    Variable,
    pack,
)
from causalmint.generators.dynamics.user_system import formula_attractors
from causalmint.progress import track

SPEEDS = (2.0, 4.0)
"""A node's speed lies between these. At 2, it has 50 steps in its dominant period."""
WEIGHTS = (0.5, 1.0)
"""A weight's size lies between these, before a node's weights are scaled together."""
NODE_RING = Lorenz96(family="lorenz96", variables=6, forcing=[10.0], interval=0.014)
"""This is Lorenz-96 as a node. It oscillates with a period of about 1.4."""

NETWORK_PILOT_RUNS = 2
ATTEMPTS_PER_NODE = 10
MOST_SHIFT = 1.0
"""Forcing may move a variable's mean by this many of its standard deviations."""
MOST_SCALING = 2.0
"""Forcing may multiply or divide a variable's standard deviation by this."""


@dataclass(frozen=True)
class Node:
    """A node is a chaotic system, of which one variable is observed and forced."""

    attractor: Attractor
    variables: list[Variable]
    """The system's variables, as they are without forcing."""
    observed: int
    """Which of them is observed."""
    speed: float
    """How many steps of the system's own pilot runs make one step of the network."""

    @cached_property
    def usual_change(self) -> float:
        """About the standard deviation of the observed variable's change in a step, unforced."""
        changes = np.diff(self.attractor.pilots[:, BURN_IN:, self.observed], axis=1)
        return self.speed * float(changes.std(dtype=np.float64))


def oscillator_tasks(params: Oscillators) -> Tasks:
    """Return `params.graphs` networks for each level of noise."""
    pools: dict[float, list[Attractor]] = {noise: [] for noise in params.noise}
    left_out = []
    formulas = {}
    for attractor in _candidates(params):
        # One node's divergence redraws the whole sample, so all of its pilot runs must survive.
        if len(attractor.pilots) == PILOT_RUNS:
            pools[attractor.noise].append(attractor)
            formulas[attractor.flow.name] = attractor.flow.text
        else:
            name = f"{attractor.flow.name} at noise {attractor.noise:g}"
            left_out.append(f"{name}: it diverges at times")
    for noise, pool in pools.items():
        if not pool:
            raise CausalmintError(
                f"model.noise: at {noise:g}, every system diverges at times. Lower that level, "
                "or choose other model.systems."
            )

    def task(number: int) -> Task:
        noise = params.levels[number]
        rng = np.random.default_rng([params.seed, number])
        system, nodes = _draw_network(params, pools[noise], rng)
        # The names are sorted, so that they do not say which node is which system.
        names = sorted(node.attractor.flow.name for node in nodes)
        return Task(system, {"system": " + ".join(names), "noise": noise}, group=number)

    tasks = [task(number) for number in track(range(len(params.levels)), "wiring")]
    return Tasks({name: name for name in params.names}, tasks, left_out, formulas)


def _candidates(params: Oscillators) -> list[Attractor]:
    """Return each system that a node can be, at each level of noise."""
    names = params.systems or papers_systems()
    of_dysts = [name for name in names if name != LORENZ_96]
    found = attractors(of_dysts, params.noise, params.seed) if of_dysts else []
    if LORENZ_96 in names:
        (forcing,) = NODE_RING.forcing
        ring = NODE_RING.as_formulas(forcing).model_copy(update={"noise": params.noise})
        found += formula_attractors(ring, np.random.default_rng(params.seed))
    return found


def _draw_network(
    params: Oscillators, pool: list[Attractor], rng: np.random.Generator
) -> tuple[System, list[Node]]:
    """Draw a graph and its nodes, and draw a node again while it does not bear its forcing.

    The graph is never drawn again, so the systems that survive do not select it.
    """
    weights = _draw_weights(draw_parents(params.nodes, params.parents, rng), rng)
    forces = params.forcing * weights
    nodes = [_draw_node(pool, rng) for _ in range(params.nodes)]
    attempts = ATTEMPTS_PER_NODE * params.nodes
    for _ in range(attempts):
        places = _places(nodes)
        unforced = _unforced_variables(nodes, places)
        system = _equations(nodes, places, forces, unforced)
        keys = rng.integers(2**64, size=NETWORK_PILOT_RUNS, dtype=np.uint64)
        series, _ = run(system, keys, range(NETWORK_PILOT_RUNS), BURN_IN, PILOT_STEPS)
        failed = failed_nodes(system, series, places)
        if not failed:
            measured = _measured_variables(system, series, unforced)
            return _equations(nodes, places, forces, measured), nodes
        for number in failed:
            nodes[number] = _draw_node(pool, rng)
    raise CausalmintError(
        f"model.forcing: at {params.forcing:g}, some node of a network diverged or left its "
        f"attractor in each of {attempts} attempts. Lower it, or choose other model.systems."
    )


def _draw_weights(parents: list[list[int]], rng: np.random.Generator) -> Floats:
    """Return the weights (cause, effect). The squares of each child's add up to 1."""
    weights = np.zeros((len(parents), len(parents)))
    for child, causes in enumerate(parents):
        drawn = rng.uniform(*WEIGHTS, len(causes)) * rng.choice([-1, 1], len(causes))
        weights[causes, child] = drawn / np.linalg.norm(drawn)
    return weights


def _draw_node(pool: list[Attractor], rng: np.random.Generator) -> Node:
    """Draw a system, its observed variable and its speed. An angle is never observed."""
    attractor = pool[rng.integers(len(pool))]
    variables = attractor.variables(rng)
    observable = [i for i in range(len(variables)) if i not in attractor.flow.angles]
    speed = np.exp(rng.uniform(*np.log(SPEEDS)))
    return Node(attractor, variables, int(rng.choice(observable)), float(speed))


def _places(nodes: Sequence[Node]) -> list[list[int]]:
    """Return where each node's variables are in the system. The observed one has its number."""
    places = []
    next_hidden = len(nodes)
    for number, node in enumerate(nodes):
        own = list(range(next_hidden, next_hidden + len(node.variables) - 1))
        next_hidden += len(own)
        own.insert(node.observed, number)
        places.append(own)
    return places


def _unforced_variables(nodes: Sequence[Node], places: list[list[int]]) -> list[Variable]:
    """Return all variables by place, each standardised as it would be without forcing."""
    by_place: dict[int, Variable] = {}
    for node, own in zip(nodes, places, strict=True):
        by_place |= dict(zip(own, node.variables, strict=True))
    return [replace(by_place[place], standardised=True) for place in sorted(by_place)]


def _measured_variables(system: System, series: Values, unforced: list[Variable]) -> list[Variable]:
    """Return the variables with the moments that they have in pilot runs (run, step, variable)."""
    states = series[:, BURN_IN:] * system.unit + system.centre
    moments = zip(unforced, states.mean(axis=(0, 1)), states.std(axis=(0, 1)), strict=True)
    return [replace(variable, mean=mean, scale=scale) for variable, mean, scale in moments]


def _equations(
    nodes: Sequence[Node], places: list[list[int]], forces: Floats, stored: list[Variable]
) -> System:
    """Return the network with the weights `forces` (cause, effect), as a block for each node.

    `stored` says how each variable is standardised in the store. The forces do not depend on that.
    """
    blocks = []
    for child, node in enumerate(nodes):
        block = node.attractor.block(places[child])
        gain = node.variables[node.observed].scale / node.attractor.flow.period
        terms = list(block.equations[child].terms)
        for parent in np.flatnonzero(forces[:, child]).tolist():
            message = _message(parent, nodes[parent], stored[parent])
            terms.append(Term(gain * forces[parent, child], message))
        equations = block.equations | {child: Sum(terms)}
        blocks.append(Block(equations, block.interval * node.speed, block.substeps))
    return pack(blocks, stored, lags=2)


def _message(number: int, parent: Node, stored: Variable) -> Sum:
    """Return tanh(v), where v is the parent's last change, in units of its usual size."""
    slope = stored.scale / parent.usual_change
    return Sum([Term(slope, Read(number, 1)), Term(-slope, Read(number, 2))], "tanh")


def failed_nodes(system: System, series: Values, places: list[list[int]]) -> list[int]:
    """Return the nodes that diverged in pilot runs (run, step, variable), or left their attractor.

    A node that forcing has brought to rest, or that only follows its parents, has no dynamics of
    its own. `places` are those of each node's variables, in the order in which the nodes step.
    """
    is_within_reach = np.abs(series - system.mean) <= system.reach
    if not is_within_reach.all():
        # A run stops at the first node that diverges, and leaves all later values missing.
        by_node = np.stack([is_within_reach[..., own].all(axis=-1) for own in places], axis=-1)
        diverged = [lasts for lasts in by_node if not lasts.all()]
        return sorted({int(lasts.argmin()) % len(places) for lasts in diverged})
    values = series[:, BURN_IN:]
    shift = np.abs(values.mean(axis=(0, 1)) - system.mean) / system.scale
    scaling = values.std(axis=(0, 1)) / system.scale
    stays = (shift <= MOST_SHIFT) & (scaling <= MOST_SCALING) & (scaling >= 1 / MOST_SCALING)
    return [node for node, own in enumerate(places) if not stays[own].all()]
