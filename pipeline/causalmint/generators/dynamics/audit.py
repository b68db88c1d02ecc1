"""What a store of dynamical systems must say, given its recipe and its model.

The audit also checks as much of the model as it can without running `fit` again.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from causalmint.generators.dynamics.audit_groups import check_groups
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
from causalmint.generators.dynamics.wording import assumptions, describe_method, has_diffusion
from causalmint.generators.interface import (
    MODEL_JSON,
    MODEL_WEIGHTS,
    NEEDS_SOURCE,
    Claims,
    Unchecked,
    Verdict,
    unknown_weights,
)
from causalmint.io.documents import parse
from causalmint.io.stores import DESCRIPTION, Model
from causalmint.schema.layout import HIDDEN, MODEL
from causalmint.schema.stores import Sampling

NEEDS_FIT = "These need `fit` to be run again, with the libraries that define the systems."
NEEDS_PILOT_RUNS = "These need `fit` to be run again, for its pilot runs."
FROM_PILOT_RUNS = {"mean", "scale", "reach", "jitter", "starts", "noise", "substeps"}
"""These arrays of a system do not follow from its formulas alone."""
CONSTANT_TOLERANCE = 1e-12  # Another processor can round a constant such as exp(2) otherwise.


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
            "starts, scales" if has_diffusion(description) else "starts, scales, sizes of noise"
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
    if has_plain_noise and not has_diffusion(description):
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
