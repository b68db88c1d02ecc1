"""What an audit holds a store of dynamical systems to, beyond its certificate.

Checking a model's `groups`, which decide the split, without running `fit` again.

What a store says about how it was made, and what a method may assume.
"""

import math
from collections import Counter
from itertools import chain, combinations, product

import numpy as np
import xarray as xr

from causalmint.generators.dynamics.params import (
    Chaotic,
    Coupled,
    DynamicsModel,
    DynamicsParams,
    Enso,
    SampleParams,
    Setting,
)
from causalmint.generators.dynamics.system import System, system_of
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

MOST_LISTED = 40
NAMED = (
    "Named systems come from dysts, and have 100 steps in each dominant period. Noise is additive "
    "and Brownian: by itself it would move a variable by the task's noise level times its spread "
    "in one period."
)
METHODS = {
    "chaotic": f"Each task is one three-dimensional chaotic system at one level of noise. {NAMED}",
    "coupled": "Each task is a network that was grown at random, with three variables in each "
    "node. Nodes without parents are chaotic, periodic or linear drivers, and every edge is a "
    "small "
    f"network with its own weights. {NAMED}",
    "enso": "The extended recharge oscillator (XRO) was fitted to the source. In each task, the "
    "decoupled indices act on no other. A step is the state at the end of a month.",
    "maooam": "The coupled ocean-atmosphere model MAOOAM, as qgs derives it, was integrated "
    "without noise. The variables are the spectral coefficients of four fields, which are the "
    "nodes.",
}
CONFOUNDED = (
    "One variable, which hidden_driver names, drives both others and is left out. The array graph "
    "keeps the paths through it, so it is full or empty. Methods are scored on direct_graph, "
    "which does not."
)
SEASONS = (
    "The month modulates every equation. It is not a variable, so the array confounded marks "
    "every pair. Each index has its own red noise."
)


def method(description: DynamicsModel, sample: SampleParams) -> str:
    return (
        f"{METHODS[description.params.family]} Each sample starts near the attractor, "
        f"{sample.burn_in} steps or more before step 0. The graph is derived from the equations."
    )


def assumptions(description: DynamicsModel) -> list[str]:
    params, left_out = description.params, description.left_out
    found = [
        "The graph is that of the equations. A term of a differential equation is an edge at lag "
        "1. Between two steps of a flow, indirect effects act too, and every variable remembers "
        "its own value even where the diagonal has no edge.",
        "Without noise the data are deterministic, so tests of conditional independence can "
        "mislead.",
        "A run that diverged was drawn again, and the array redrawn counts those. Where there are "
        "many, the noise of the remaining runs is selected, and no longer quite independent.",
    ]
    found += [CONFOUNDED] * (params.family == "chaotic" and params.confounded)
    found += [SEASONS] * (params.family == "enso")
    found += _of_coupled(params) if isinstance(params, Coupled) else []
    more = f"; and {len(left_out) - MOST_LISTED} more" * (len(left_out) > MOST_LISTED)
    return found + [f"Left out: {'; '.join(left_out[:MOST_LISTED])}{more}."] * bool(left_out)


def _of_coupled(params: Coupled) -> list[str]:
    children = {
        "instantaneous": "A child has no dynamics or noise of its own: it is a function of its "
        "parents within the step, at lag 0, and of any delayed ones at the task's delay.",
        "forced": "A child is a chaotic system too. Its parents' last values force its "
        "derivatives, at lag 1, and any delayed ones at the task's delay plus 1.",
    }
    return [
        children[params.coupling],
        "With confounding, one more node is hidden, and drives two observed ones or more. The "
        "array graph keeps the paths through it, and confounded marks the variables that share a "
        "cause in it.",
        "Only chaotic nodes have noise. A path through hidden variables that is slower than the "
        "last lag is not in lagged_graph.",
        "Nodes are shuffled. Standardisation uses constants from a pilot run.",
    ]


GRID = ("drivers", "activations", "noise", "confounding", "standardised", "delay")
MOST_SLOTS_TRIED = 1_000_000  # over all the ways in which networks can have been left out

NOT_THE_SEEDS = f"The groups in {MODEL_JSON} are not those that the seed gives."
NOT_THE_GRID = f"The tasks in {MODEL_JSON} are not the recipe's, less those that are left out."
WHICH_LEFT_OUT = "These need `fit` to be run again, to tell which networks it left out."

Cell = dict[str, Setting]
"""One combination of the grid's values."""
Slot = tuple[int, int]
"""The number of a graph, and that of its cell."""


def check_groups(description: DynamicsModel, same_shuffle: bool) -> Verdict:
    """Check that the groups are the seed's, or list them and the split as unchecked.

    `same_shuffle` says that the numpy which ran `fit` shuffles as the installed one does.
    """
    if not _is_a_shuffle(description):
        return Verdict([NOT_THE_SEEDS])
    possible = _possible_groups(description)
    if possible is None:
        return _unchecked(WHICH_LEFT_OUT)
    if not possible:
        return Verdict([NOT_THE_GRID])
    if tuple(description.groups) in possible:
        return Verdict() if len(possible) == 1 else _unchecked(WHICH_LEFT_OUT)
    return Verdict([NOT_THE_SEEDS]) if same_shuffle else _unchecked(OTHER_LIBRARIES)


def _unchecked(reason: str) -> Verdict:
    listed = [Unchecked(MODEL_JSON, "groups", reason), Unchecked(STORE, "split", reason)]
    return Verdict(unchecked=listed)


def _is_a_shuffle(description: DynamicsModel) -> bool:
    """Say whether any random stream at all can give these groups."""
    params, groups = description.params, description.groups
    if isinstance(params, Chaotic):
        # Each system is one group, at every level of noise.
        names = description.settings["system"]
        by_name = dict(zip(names, groups, strict=True))
        return groups == [by_name[name] for name in names] and _is_permutation([*by_name.values()])
    if not _is_permutation(groups):
        return False
    if not isinstance(params, Coupled):
        return True
    # Groups are shuffled only among the cells of one graph, and alike for every graph.
    cells = len(_cells(params))
    if description.left_out:
        return all(abs(group - task) < cells for task, group in enumerate(groups))
    return all(
        group == groups[task % cells] + task // cells * cells for task, group in enumerate(groups)
    )


def _is_permutation(values: list[int]) -> bool:
    return sorted(values) == list(range(len(values)))


def _possible_groups(description: DynamicsModel) -> set[tuple[int, ...]] | None:
    """Return all that `fit` can have drawn here, or None if they are too many to try."""
    params = description.params
    if isinstance(params, Chaotic):
        names = list(dict.fromkeys(description.settings["system"]))
        places = _shuffled(len(names), params.seed)
        return {tuple(places[names.index(name)] for name in description.settings["system"])}
    if isinstance(params, Coupled):
        return _possible_for_networks(description, params)
    if isinstance(params, Enso):
        return {tuple(_shuffled(len(params.decoupled), 0))}
    return {(0,)}


def _possible_for_networks(
    description: DynamicsModel, params: Coupled
) -> set[tuple[int, ...]] | None:
    """`left_out` names the cell of each missing network, but not which of its graphs it was."""
    cells, graphs = _cells(params), range(params.graphs)
    missing = _missing_by_cell(description.left_out, cells, params.graphs)
    slots = list(product(graphs, range(len(cells))))
    if missing is None or len(description.groups) != len(slots) - sum(missing):
        return set()
    ways = math.prod(math.comb(params.graphs, count) for count in missing)
    if ways > 1 and ways * len(slots) > MOST_SLOTS_TRIED:
        return None
    choices = [
        combinations([(graph, cell) for graph in graphs], count)
        for cell, count in enumerate(missing)
    ]
    possible = set()
    for choice in product(*choices):
        dropped = set(chain.from_iterable(choice))
        kept = [slot for slot in slots if slot not in dropped]
        if all(_can_be(description, task, cells[cell]) for task, (_, cell) in enumerate(kept)):
            possible.add(_groups_of(kept, _shuffled(len(cells), params.seed)))
    return possible


def _cells(params: Coupled) -> list[Cell]:
    lists = [getattr(params, name) for name in GRID]
    return [dict(zip(GRID, values, strict=True)) for values in product(*lists)]


def _missing_by_cell(left_out: list[str], cells: list[Cell], graphs: int) -> list[int] | None:
    """Count the networks that each cell lacks. Return None if `fit` cannot have said so."""
    named = Counter(line.partition(":")[0] for line in left_out)
    known, missing = set(), []
    for cell in cells:
        whole_level = f"noise {cell['noise']:g}"
        one_graph = "a graph with " + ", ".join(f"{key} {value}" for key, value in cell.items())
        known |= {whole_level, one_graph}
        missing.append(graphs if whole_level in named else named[one_graph])
    if named.keys() - known or max(missing) > graphs:
        return None
    return missing


def _can_be(description: DynamicsModel, task: int, cell: Cell) -> bool:
    """A lone driver comes out either as of its sort and without noise, or as chaotic."""
    otherwise: Cell = cell | {"drivers": "chaotic", "noise": 0.0}
    return all(description.settings[name][task] in (cell[name], otherwise[name]) for name in GRID)


def _groups_of(kept: list[Slot], order: list[int]) -> tuple[int, ...]:
    """Number the slots by graph, and within a graph by their cells' places in `order`."""
    place = {cell: index for index, cell in enumerate(order)}
    as_split = sorted(kept, key=lambda slot: (slot[0], place[slot[1]]))
    group = {slot: index for index, slot in enumerate(as_split)}
    return tuple(group[slot] for slot in kept)


def _shuffled(count: int, seed: int) -> list[int]:
    return list(np.random.default_rng(seed).permutation(count).tolist())


NEEDS_FIT = "These need `fit` to be run again, with the libraries that define the systems."
MONTH = 365.25 * 86400 / 12


def claims(params: DynamicsParams, model: Model, store: xr.Dataset, same_numpy: bool) -> Claims:
    """Return what the store must say, and check that the model is one of this recipe."""
    description, sample = parse(DynamicsModel, model.description, DESCRIPTION), params.sample
    groups, fitted = description.groups, isinstance(params.model, Enso)
    systems = [system_of(model, task) for task in range(len(groups))]
    of_groups = check_groups(description, same_numpy)
    verdict = Verdict(
        [
            *_weight_faults(model, len(groups)),
            *_hidden_faults(model, systems, len(description.variables)),
            *_setting_faults(description, systems),
            *of_groups.faults,
        ],
        [
            Unchecked(
                MODEL_WEIGHTS,
                "",
                NEEDS_SOURCE if fitted else NEEDS_FIT,
                "that they are the equations of the named systems, variables and settings",
            ),
            Unchecked(MODEL_JSON, "formulas", NEEDS_FIT),
            Unchecked(MODEL_JSON, "left_out", NEEDS_FIT, "that these settings cannot work"),
            *of_groups.unchecked,
        ],
    )
    split = "sample", sample.split.labels(sample.count)
    if max(groups):
        by_group = sample.split.labels(max(groups) + 1)
        split = "task", [by_group[group] for group in groups]
    return Claims(
        assumptions=assumptions(description),
        method=method(description, sample),
        sampling=Sampling(seed=sample.seed, burn_in=sample.burn_in),
        coordinates={
            "task": ("task", list(range(len(groups)))),
            "split": split,
            "node": ("variable", description.nodes),
            **{name: ("task", values) for name, values in description.settings.items()},
        },
        step_seconds=MONTH if fitted else None,
        verdict=verdict,
    )


def redraw(params: DynamicsParams, model: Model, store: xr.Dataset) -> Verdict:
    """Repeat each sample's burn-in, and the runs that are said to have diverged before it."""
    from causalmint.generators.dynamics.replay import check_runs  # numba is slow to import

    return check_runs(params.sample, model, store)


def _weight_faults(model: Model, tasks: int) -> list[str]:
    known = {f"{name}{suffix}" for name in System._fields for suffix in ("", ".first")}
    faults = unknown_weights(set(model.weights) - known)
    for name in System._fields:
        first = model.weights[f"{name}.first"]
        if (len(first), first[0], first[-1]) != (tasks + 1, 0, len(model.weights[name])):
            faults.append(f'"{name}" in {MODEL_WEIGHTS} holds more than its {tasks} tasks.')
    return faults


def _hidden_faults(model: Model, systems: list[System], observed: int) -> list[str]:
    """Replay reads each task's own hidden variables. There must be nothing beside them."""
    counts = [len(system.unit) - observed for system in systems]
    if model.hidden is None:
        return []  # the certificate says so if any are needed
    hidden = model.hidden.get("hidden")
    if (
        hidden is None
        or list(model.hidden.variables) != ["hidden"]
        or hidden.dims != ("task", "sample", "step", "hidden_variable")
        or hidden.dtype != np.float32
        or (hidden.shape[0], hidden.shape[-1]) != (len(counts), max(counts))
        or any(hidden[task, ..., count:].values.any() for task, count in enumerate(counts))
    ):
        return [f"{MODEL}/{HIDDEN} should hold the tasks' hidden variables, and nothing else."]
    return []


def _setting_faults(description: DynamicsModel, systems: list[System]) -> list[str]:
    """Each task's settings are among the recipe's, and it has noise if they say so."""
    choices, settings = _choices(description), description.settings
    if settings.keys() != choices.keys():
        return [f"The settings in {MODEL_JSON} should be {', '.join(choices)}."]
    faults = [
        f'Task {task}: the recipe does not offer {value!r} as its "{name}".'
        for name, offered in choices.items()
        for task, value in enumerate(settings[name])
        if offered is not None and value not in offered
    ]
    if isinstance(description.params, Chaotic):
        faults += [
            f"Task {task}: its noise is given as {level}, and its equations say otherwise."
            for task, (level, system) in enumerate(zip(settings["noise"], systems, strict=True))
            if (level != 0) != system.noise.any()
        ]
    return faults


def _choices(description: DynamicsModel) -> dict[str, list[Setting] | None]:
    """By setting, the values that a task can have, or None where the recipe does not list them."""
    params = description.params
    if isinstance(params, Chaotic):
        named: list[Setting] | None = [*params.systems] if params.systems else None
        choices: dict[str, list[Setting] | None] = {"system": named, "noise": [*params.noise]}
        if params.confounded:
            choices["hidden_driver"] = ["x", "y", "z"]
        return choices
    if isinstance(params, Coupled):
        return {
            "system": None,
            **{name: getattr(params, name) for name in GRID},
            # A lone driver is either of its sort and without noise, or chaotic.
            "drivers": [*params.drivers, "chaotic"],
            "noise": [*params.noise, 0.0],
            "coupling": [params.coupling],
        }
    if isinstance(params, Enso):
        experiments: list[Setting] = [" + ".join(each) or "none" for each in params.decoupled]
        return {"system": ["XRO"], "decoupled": experiments}
    return {"system": ["MAOOAM"]}
