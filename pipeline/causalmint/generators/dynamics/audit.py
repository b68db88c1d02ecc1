"""What a store of dynamical systems must say, given its recipe and its model.

`generate` takes the store's description and assumptions from here, and an audit holds a release to
them. The audit also checks as much of the model as it can without running `fit` again.
"""

import math
from collections import Counter
from collections.abc import Sequence
from itertools import chain, combinations, product
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from causalmint.generators.dynamics.formulas import compile_equations
from causalmint.generators.dynamics.params import (
    LORENZ_96,
    MONTH_SECONDS,
    Chaotic,
    Coupled,
    DynamicsModel,
    DynamicsParams,
    Enso,
    Formulas,
    GridPoint,
    Lorenz96,
    Oscillators,
    SampleParams,
    Setting,
)
from causalmint.generators.dynamics.system import (
    SUBSTEPS,
    Block,
    System,
    Variable,
    dependence,
    pack,
    system_of,
)
from causalmint.generators.interface import (
    MODEL_JSON,
    MODEL_WEIGHTS,
    NEEDS_SOURCE,
    OTHER_LIBRARIES,
    Claims,
    Unchecked,
    Verdict,
    unknown_weights,
)
from causalmint.io.documents import parse
from causalmint.io.stores import DESCRIPTION, Model
from causalmint.schema.layout import HIDDEN, MODEL, STORE
from causalmint.schema.stores import Sampling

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

NEEDS_FIT = "These need `fit` to be run again, with the libraries that define the systems."
NEEDS_PILOT_RUNS = "These need `fit` to be run again, for its pilot runs."
WHICH_LEFT_OUT = "These need `fit` to be run again, to tell which networks it left out."
NOT_THE_SEEDS = f"The groups in {MODEL_JSON} are not those that the seed gives."
NOT_THE_GRID = f"The tasks in {MODEL_JSON} are not the recipe's, less those that are left out."

MOST_SLOTS_TRIED = 1_000_000  # This is over all the ways in which networks can have been left out.
FROM_PILOT_RUNS = {"mean", "scale", "reach", "jitter", "starts", "noise", "substeps"}
"""These arrays of a system do not follow from its formulas alone."""
CONSTANT_TOLERANCE = 1e-12  # Another processor can round a constant such as exp(2) otherwise.

Slot = tuple[int, int]
"""This is the number of a graph, and that of its grid point."""


def describe_method(description: DynamicsModel, sample: SampleParams) -> str:
    """Say in a few sentences how the data were made."""
    method = WITH_DIFFUSION if _has_diffusion(description) else METHODS[description.params.family]
    return (
        f"{method} Each sample starts near the attractor, "
        f"{sample.burn_in} steps or more before step 0. The graph is derived from the equations."
    )


def _has_diffusion(description: DynamicsModel) -> bool:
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
    if _has_diffusion(description):
        found.append(OF_DIFFUSION)
    listed = description.left_out[:MOST_LISTED]
    if len(description.left_out) > MOST_LISTED:
        listed.append(f"and {len(description.left_out) - MOST_LISTED} more")
    if listed:
        found.append(f"Left out: {'; '.join(listed)}.")
    return found


def claims(params: DynamicsParams, model: Model, store: xr.Dataset, same_numpy: bool) -> Claims:
    """Return what the store must say, and check that the model is one of this recipe."""
    description = parse(DynamicsModel, model.description, DESCRIPTION)
    observed = len(description.variables)
    tasks = list(range(len(description.groups)))
    systems = [system_of(model, task) for task in tasks]
    is_fitted = isinstance(params.model, Enso)

    of_groups = check_groups(description, same_numpy)
    faults = _weight_faults(model, len(tasks))
    faults += _hidden_faults(model, systems, observed)
    faults += _setting_faults(description, systems)
    if isinstance(description.params, Formulas):
        faults += _formula_faults(description.params, description, systems)
        fitted = (
            "starts, scales" if _has_diffusion(description) else "starts, scales, sizes of noise"
        )
        aspect = f"the {fitted} and any step that `fit` chose"
        unchecked = [Unchecked(MODEL_WEIGHTS, "", NEEDS_PILOT_RUNS, aspect)]
    elif isinstance(description.params, Lorenz96):
        faults += _ring_faults(description.params, description, systems)
        aspect = "the starts, scales, sizes of noise and orders of the variables that `fit` chose"
        unchecked = [Unchecked(MODEL_WEIGHTS, "", NEEDS_PILOT_RUNS, aspect)]
    else:
        if isinstance(description.params, Oscillators):
            faults += _oscillator_faults(description.params, description, systems)
        aspect = "that they are the equations of the named systems, variables and settings"
        unchecked = [
            Unchecked(MODEL_WEIGHTS, "", NEEDS_SOURCE if is_fitted else NEEDS_FIT, aspect),
            Unchecked(MODEL_JSON, "formulas", NEEDS_FIT),
            Unchecked(MODEL_JSON, "left_out", NEEDS_FIT, "that these settings cannot work"),
        ]
    return Claims(
        assumptions=assumptions(description),
        method=describe_method(description, params.sample),
        sampling=Sampling(seed=params.sample.seed, burn_in=params.sample.burn_in),
        coordinates={
            "task": ("task", tasks),
            "split": description.split(params.sample),
            "node": ("variable", description.nodes),
            **{name: ("task", values) for name, values in description.settings.items()},
        },
        step_seconds=MONTH_SECONDS if is_fitted else None,
        time_steps=[system.time_step(observed) for system in systems],
        verdict=Verdict(faults + of_groups.faults, unchecked + of_groups.unchecked),
    )


def redraw(params: DynamicsParams, model: Model, store: xr.Dataset) -> Verdict:
    """Repeat each sample's burn-in, and the runs that are said to have diverged before it."""
    from causalmint.generators.dynamics.replay import check_runs  # numba is slow to import.

    return check_runs(params.sample, model, store)


def _weight_faults(model: Model, tasks: int) -> list[str]:
    """Find what the weights hold besides the arrays of the tasks' systems."""
    known = {f"{name}{suffix}" for name in System._fields for suffix in ("", ".first")}
    faults = unknown_weights(set(model.weights) - known)
    for name in System._fields:
        first = model.weights[f"{name}.first"]
        if len(first) != tasks + 1 or first[0] != 0 or first[-1] != len(model.weights[name]):
            faults.append(f'"{name}" in {MODEL_WEIGHTS} holds more than its {tasks} tasks.')
    return faults


def _hidden_faults(model: Model, systems: list[System], observed: int) -> list[str]:
    """Find what is stored besides each task's own hidden variables, which replay reads."""
    if model.hidden is None:
        return []  # The certificate says so if any are needed.
    counts = [len(system.unit) - observed for system in systems]
    hidden = model.hidden.get("hidden")
    if (
        hidden is None
        or list(model.hidden.variables) != ["hidden"]
        or hidden.dims != ("task", "sample", "step", "hidden_variable")
        or hidden.dtype != np.float32
        or hidden.sizes["task"] != len(counts)
        or hidden.sizes["hidden_variable"] != max(counts)
        or any(hidden[task, ..., count:].values.any() for task, count in enumerate(counts))
    ):
        return [f"{MODEL}/{HIDDEN} should hold the tasks' hidden variables, and nothing else."]
    return []


def _setting_faults(description: DynamicsModel, systems: list[System]) -> list[str]:
    """Check that each task's settings are among the recipe's, and it has noise if they say so."""
    choices = _choices(description)
    settings = description.settings
    if settings.keys() != choices.keys():
        return [f"The settings in {MODEL_JSON} should be {', '.join(choices)}."]
    faults = []
    for name, offered in choices.items():
        for task, value in enumerate(settings[name]):
            if offered is not None and value not in offered:
                faults.append(f'Task {task}: the recipe does not offer {value!r} as its "{name}".')
    has_plain_noise = isinstance(description.params, Chaotic | Oscillators | Lorenz96 | Formulas)
    if has_plain_noise and not _has_diffusion(description):
        faults += [
            f"Task {task}: its noise is given as {level}, and its equations say otherwise."
            for task, (level, system) in enumerate(zip(settings["noise"], systems, strict=True))
            if (level != 0) != system.noise.any()
        ]
    return faults


def _choices(description: DynamicsModel) -> dict[str, Sequence[Setting] | None]:
    """Return the values that each setting can have, or None where the recipe does not list them."""
    params = description.params
    if isinstance(params, Chaotic):
        hidden = {"hidden_driver": ["x", "y", "z"]} if params.confounded else {}
        copies = {"independent": [False, True]} if params.independent_copies else {}
        return {"system": params.systems, "noise": params.noise, **hidden, **copies}
    if isinstance(params, Coupled):
        return {
            "system": None,
            **{name: getattr(params, name) for name in GridPoint._fields},
            # A lone driver is either of its type and without noise, or chaotic.
            "drivers": [*params.drivers, "chaotic"],
            "noise": [*params.noise, 0.0],
            "coupling": [params.coupling],
        }
    if isinstance(params, Oscillators):
        return {"system": None, "noise": params.noise}
    if isinstance(params, Lorenz96):
        return {"system": [LORENZ_96], "forcing": params.forcing, "noise": params.noise}
    if isinstance(params, Enso):
        return {"system": ["XRO"], "decoupled": params.experiments()}
    if isinstance(params, Formulas):
        return {"system": [params.name], "noise": params.noise}
    return {"system": ["MAOOAM"]}


def _formula_faults(
    params: Formulas, description: DynamicsModel, systems: list[System]
) -> list[str]:
    """Compile a user's formulas again, and compare the result with each task's system."""
    follows = {
        "variables": description.variables == params.observed,
        "nodes": description.nodes == params.observed,
        "settings": description.settings.get("noise") == params.noise,
        "formulas": description.formulas == {params.name: params.as_text()},
        "left_out": not description.left_out,
    }
    faults = _not_as_given(follows, "the recipe's formulas give")
    interval = params.interval or systems[0].interval.max()
    expected = _compiled(params, range(len(params.variables)), interval)
    for task, system in enumerate(systems):
        faults += _equation_faults(task, system, expected, params)
    return faults


def _ring_faults(params: Lorenz96, description: DynamicsModel, systems: list[System]) -> list[str]:
    """Write Lorenz-96 again, in each task's order of the variables, and compare the result."""
    settings = params.settings()
    by_name = {name: [task[name] for task in settings] for name in settings[0]}
    follows = {
        "variables": description.variables == params.names,
        "nodes": description.nodes == params.names,
        "settings": description.settings == by_name,
        "formulas": description.formulas == params.as_text(),
        "left_out": not description.left_out,
        "groups": len(systems) == len(settings),
    }
    faults = _not_as_given(follows, "the recipe gives")
    if faults:
        return faults
    for task, system in enumerate(systems):
        ring = params.as_formulas(float(settings[task]["forcing"]))
        is_whole = len(system.target) == params.variables
        places = system.target.tolist() if is_whole else range(params.variables)
        faults += _equation_faults(task, system, _compiled(ring, places, params.interval), ring)
    return faults


def _oscillator_faults(
    params: Oscillators, description: DynamicsModel, systems: list[System]
) -> list[str]:
    """Check that each node has one observed variable, and the parents that the recipe allows."""
    follows = {
        "variables": description.variables == params.names,
        "nodes": description.nodes == params.names,
        "settings": description.settings.get("noise") == params.levels,
    }
    faults = _not_as_given(follows, "the recipe gives")
    if faults:
        return faults
    for task, system in enumerate(systems):
        node_of = system.blocks
        graph = dependence(system, system.longest_lag).any(axis=0)
        between_nodes = graph & (node_of[:, None] != node_of)
        forces = between_nodes[: params.nodes, : params.nodes]
        if node_of[: params.nodes].tolist() != list(range(len(system.interval))):
            faults.append(f"Task {task}: its nodes should have one observed variable each.")
        elif forces.sum() != between_nodes.sum():
            faults.append(f"Task {task}: only observed variables should join its nodes.")
        elif not np.isin(forces.sum(axis=0), params.parents).all():
            faults.append(f"Task {task}: a node has a number of parents that the recipe lacks.")
    return faults


def _not_as_given(follows: dict[str, bool], source: str) -> list[str]:
    """Return a fault for each key of model.json that does not follow from the recipe."""
    return [f'"{key}" in {MODEL_JSON} is not what {source}.' for key in follows if not follows[key]]


def _compiled(params: Formulas, places: Sequence[int], interval: float) -> System:
    """Return the system of some formulas, without what `fit` takes from pilot runs."""
    by_place = sorted(zip(places, params.variables, strict=True))
    periods = [2 * math.pi if name in params.angles else 0 for _, name in by_place]
    block = Block(compile_equations(params, places), interval)
    return pack([block], [Variable(period=period) for period in periods])


def _equation_faults(task: int, system: System, expected: System, params: Formulas) -> list[str]:
    """Compare a task's system with the one that its formulas compile to."""
    wrong = [
        name
        for name, array in system._asdict().items()
        if name not in FROM_PILOT_RUNS and not _nearly_equal(array, getattr(expected, name))
    ]
    if any(params.diffusions) and system.noise.tolist() != params.diffusions:
        wrong.append("diffusion")
    substeps = system.substeps.min()
    is_accurate = substeps >= SUBSTEPS if system.noise.any() else substeps == 0
    if not is_accurate:
        wrong.append("substeps")
    if not wrong:
        return []
    return [
        f"Task {task}: the equations in {MODEL_WEIGHTS} are not those of the recipe's "
        f"formulas. They differ in {', '.join(wrong)}."
    ]


def _nearly_equal(found: NDArray[Any], expected: NDArray[Any]) -> bool:
    if found.shape != expected.shape:
        return False
    return np.allclose(found, expected, rtol=CONSTANT_TOLERANCE, atol=0)


def check_groups(description: DynamicsModel, same_shuffle: bool) -> Verdict:
    """Check that the groups, which decide the split, are the seed's, or list both as unchecked.

    `same_shuffle` says that the numpy which ran `fit` shuffles as the installed one does.
    """
    if not _is_a_shuffle(description):
        return Verdict([NOT_THE_SEEDS])
    possible = _possible_groups(description)
    if possible is None:
        return _groups_unchecked(WHICH_LEFT_OUT)
    if not possible:
        return Verdict([NOT_THE_GRID])
    if tuple(description.groups) in possible:
        return Verdict() if len(possible) == 1 else _groups_unchecked(WHICH_LEFT_OUT)
    return Verdict([NOT_THE_SEEDS]) if same_shuffle else _groups_unchecked(OTHER_LIBRARIES)


def _groups_unchecked(reason: str) -> Verdict:
    listed = [Unchecked(MODEL_JSON, "groups", reason), Unchecked(STORE, "split", reason)]
    return Verdict(unchecked=listed)


def _is_a_shuffle(description: DynamicsModel) -> bool:
    """Say whether any random stream at all can give these groups."""
    params = description.params
    groups = description.groups
    if isinstance(params, Chaotic | Formulas):
        # Each system is one group, at every level of noise.
        names = description.settings["system"]
        by_name = dict(zip(names, groups, strict=True))
        return groups == [by_name[name] for name in names] and _is_permutation([*by_name.values()])
    if not _is_permutation(groups):
        return False
    if not isinstance(params, Coupled):
        return True
    # Groups are shuffled only among the grid points of one graph, and alike for every graph.
    points = len(params.grid())
    if description.left_out:
        return all(abs(group - task) < points for task, group in enumerate(groups))
    return all(
        group == groups[task % points] + task // points * points
        for task, group in enumerate(groups)
    )


def _is_permutation(values: list[int]) -> bool:
    return sorted(values) == list(range(len(values)))


def _possible_groups(description: DynamicsModel) -> set[tuple[int, ...]] | None:
    """Return all groups that `fit` can have drawn here, or None if they are too many to try."""
    params = description.params
    if isinstance(params, Chaotic | Formulas):
        names = list(dict.fromkeys(description.settings["system"]))
        group_of = dict(zip(names, _shuffled(len(names), params.seed), strict=True))
        return {tuple(group_of[name] for name in description.settings["system"])}
    if isinstance(params, Coupled):
        return _possible_for_networks(description, params)
    if isinstance(params, Oscillators):
        return {tuple(range(len(params.levels)))}
    if isinstance(params, Lorenz96):
        return {tuple(range(len(params.settings())))}
    if isinstance(params, Enso):
        return {tuple(_shuffled(len(params.decoupled), 0))}
    return {(0,)}


def _possible_for_networks(
    description: DynamicsModel, params: Coupled
) -> set[tuple[int, ...]] | None:
    """Try each way to leave networks out, since `left_out` names only their grid points."""
    grid = params.grid()
    graphs = range(params.graphs)
    missing = _missing_by_point(description.left_out, grid, params.graphs)
    slots = list(product(graphs, range(len(grid))))
    if missing is None or len(description.groups) != len(slots) - sum(missing):
        return set()
    ways = math.prod(math.comb(params.graphs, count) for count in missing)
    if ways > 1 and ways * len(slots) > MOST_SLOTS_TRIED:
        return None
    choices = [combinations(product(graphs, [point]), count) for point, count in enumerate(missing)]
    possible = set()
    for choice in product(*choices):
        dropped = set(chain.from_iterable(choice))
        kept = [slot for slot in slots if slot not in dropped]
        if all(_can_be(description, task, grid[point]) for task, (_, point) in enumerate(kept)):
            possible.add(_groups_of(kept, _shuffled(len(grid), params.seed)))
    return possible


def _missing_by_point(left_out: list[str], grid: list[GridPoint], graphs: int) -> list[int] | None:
    """Count the networks that each grid point lacks. Return None if `fit` cannot have said so."""
    subjects = Counter(line.split(":")[0] for line in left_out)
    known = set()
    missing = []
    for point in grid:
        whole_level = f"noise {point.noise:g}"
        one_graph = f"a graph with {point}"
        known |= {whole_level, one_graph}
        missing.append(graphs if whole_level in subjects else subjects[one_graph])
    if subjects.keys() - known or max(missing) > graphs:
        return None
    return missing


def _can_be(description: DynamicsModel, task: int, point: GridPoint) -> bool:
    """Say whether a task's settings can have come from a grid point.

    A lone driver comes out either as of its type and without noise, or as chaotic.
    """
    otherwise = point._replace(drivers="chaotic", noise=0.0)
    return all(
        description.settings[name][task] in (getattr(point, name), getattr(otherwise, name))
        for name in GridPoint._fields
    )


def _groups_of(kept: list[Slot], order: list[int]) -> tuple[int, ...]:
    """Number the slots by graph, and within a graph by the places of their points in `order`."""
    place_of = {point: place for place, point in enumerate(order)}
    keys = [(graph, place_of[point]) for graph, point in kept]
    group_of = {key: group for group, key in enumerate(sorted(keys))}
    return tuple(group_of[key] for key in keys)


def _shuffled(count: int, seed: int) -> list[int]:
    return list(np.random.default_rng(seed).permutation(count).tolist())
