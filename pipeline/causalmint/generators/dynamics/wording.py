"""These are the sentences in which a store of dynamical systems states its method and assumptions.

`generate` takes them from here, and an audit holds a release to the assumptions.
"""

from causalmint.generators.dynamics.params import (
    Chaotic,
    Coupled,
    DynamicsModel,
    Enso,
    Formulas,
    Lorenz96,
    Oscillators,
    SampleParams,
)

NAMED = (
    "Named systems come from dysts, and have 100 steps in each dominant period. Noise is additive "
    "and Brownian: by itself it would move a variable by the task's noise level times its spread "
    "in one period."
)
METHODS = {
    "chaotic": f"Each task is one three-dimensional chaotic system at one level of noise. {NAMED}",
    "coupled": "Each task is a network that was grown at random, with three variables in each "
    "node. Nodes without parents are chaotic, periodic or linear drivers, and every edge is a "
    f"small network with its own weights. {NAMED}",
    "oscillators": "Each task is a random network of chaotic systems, each of which is observed "
    "through one variable and forced there by its parents. A node has 25 to 50 steps in its "
    "dominant period. Noise is additive and Brownian: by itself it would move a variable by the "
    "task's noise level times its standard deviation in one period.",
    "lorenz96": "Each task is the Lorenz-96 ring, dx[i]/dt = (x[i + 1] - x[i - 2]) x[i - 1] - x[i] "
    "+ forcing, with its variables in another random order. Any noise is additive and Brownian: by "
    "itself it would move a variable by the task's noise level times its standard deviation in 100 "
    "steps.",
    "enso": "The extended recharge oscillator (XRO) was fitted to the source. In each task, the "
    "decoupled indices act on no other. A step is the state at the end of a month.",
    "maooam": "The coupled ocean-atmosphere model MAOOAM, as qgs derives it, was integrated "
    "without noise. The variables are the spectral coefficients of four fields, which are the "
    "nodes.",
    "formulas": "Each task is the system of differential equations that the recipe gives as "
    "formulas, at one level of noise. Noise is additive and Brownian: by itself it would move a "
    "variable by the task's noise level times its standard deviation in 100 steps.",
}
WITH_DIFFUSION = (
    "The task is the system of stochastic differential equations dx = f(x) dt + diffusion dW that "
    "the recipe gives as formulas. Its stationary distribution stands for the attractor."
)

# The wording of these assumptions is part of the format.
OF_EVERY_FAMILY = [
    "The graph is that of the equations. A term of a differential equation is an edge at lag "
    "1. Between two steps of a flow, indirect effects act too, and every variable remembers "
    "its own value even where the diagonal has no edge.",
    "Without noise the data are deterministic, so tests of conditional independence can mislead.",
    "A run that diverged was drawn again, and the array redrawn counts those. Where there are "
    "many, the noise of the remaining runs is selected, and no longer quite independent.",
]
OF_A_HIDDEN_DRIVER = (
    "One variable, which hidden_driver names, drives both others and is left out. The array graph "
    "keeps the paths through it, so it is full or empty. Methods are scored on direct_graph, "
    "which does not."
)
OF_INDEPENDENT_COPIES = (
    "Where the coordinate independent is true, the two variables come from separate copies of the "
    "system, so the graph has no edge between them. Only those tasks have non-edges."
)
OF_HIDDEN_VARIABLES = (
    "Some variables of the equations are hidden. The array graph keeps the paths through them, and "
    "confounded marks the variables that share a cause among them. A path through hidden variables "
    "that is slower than the last lag is not in lagged_graph."
)
OF_DIFFUSION = (
    "The equations have additive Brownian noise of their own, which is independent between "
    "variables. The recipe gives its size as diffusion. So the data are stochastic, although the "
    "coordinate noise is 0."
)
OF_SEASONS = (
    "The month modulates every equation. It is not a variable, so the array confounded marks "
    "every pair. Each index has its own red noise."
)
OF_CHILDREN = {
    "instantaneous": "A child has no dynamics or noise of its own: it is a function of its "
    "parents within the step, at lag 0, and of any delayed ones at the task's delay.",
    "forced": "A child is a chaotic system too. Its parents' last values force its "
    "derivatives, at lag 1, and any delayed ones at the task's delay plus 1.",
}
OF_NETWORKS = [
    "With confounding, one more node is hidden, and drives two observed ones or more. The "
    "array graph keeps the paths through it, and confounded marks the variables that share a "
    "cause in it.",
    "Only chaotic nodes have noise. A path through hidden variables that is slower than the "
    "last lag is not in lagged_graph.",
    "Nodes are shuffled. Standardisation uses constants from a pilot run.",
]
OF_OSCILLATORS = [
    "Every node is a chaotic system with its own speed and its own noise. One of its variables is "
    "observed, and its parents' last changes force that variable's derivative, at lags 1 and 2. "
    "The graph can have cycles, and two nodes can force each other.",
    "A node's other variables are hidden. They act on that node alone, so no pair is confounded, "
    "but the last observed values are not the whole state.",
    "All nodes draw their systems, speeds and parents alike, and all that have parents are forced "
    "about as hard. Standardisation uses constants from a pilot run.",
]
OF_SHUFFLED_RINGS = (
    "Every task has the same graph, a ring, with its variables in another order. The names give "
    "the order in the store, and not that on the ring. A method can still learn from one task that "
    "the others are rings, so all count as one system."
)
MOST_LISTED = 40


def describe_method(description: DynamicsModel, sample: SampleParams) -> str:
    """Say in a few sentences how the data were made."""
    method = WITH_DIFFUSION if has_diffusion(description) else METHODS[description.params.family]
    return (
        f"{method} Each sample starts near the attractor, "
        f"{sample.burn_in} steps or more before step 0. The graph is derived from the equations."
    )


def has_diffusion(description: DynamicsModel) -> bool:
    """Say whether a user's equations give noise of their own."""
    return isinstance(description.params, Formulas) and any(description.params.diffusions)


def assumptions(description: DynamicsModel) -> list[str]:
    """Say what a discovery method may and may not assume, and which settings were left out."""
    found = list(OF_EVERY_FAMILY)
    match description.params:
        case Chaotic(confounded=True, independent_copies=has_copies):
            found.append(OF_A_HIDDEN_DRIVER)
            if has_copies:
                found.append(OF_INDEPENDENT_COPIES)
        case Coupled(coupling=coupling):
            found += [OF_CHILDREN[coupling], *OF_NETWORKS]
        case Oscillators():
            found += OF_OSCILLATORS
        case Lorenz96():
            found.append(OF_SHUFFLED_RINGS)
        case Enso():
            found.append(OF_SEASONS)
        case Formulas(hidden=hidden) if hidden:
            found.append(OF_HIDDEN_VARIABLES)
    if has_diffusion(description):
        found.append(OF_DIFFUSION)
    listed = description.left_out[:MOST_LISTED]
    if len(description.left_out) > MOST_LISTED:
        listed.append(f"and {len(description.left_out) - MOST_LISTED} more")
    if listed:
        found.append(f"Left out: {'; '.join(listed)}.")
    return found
