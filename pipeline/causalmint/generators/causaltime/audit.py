"""What a CausalTime store says about itself, which an audit holds it to. This needs no torch."""

from statistics import fmean
from typing import Any

import numpy as np
import xarray as xr

from causalmint.generators.causaltime.params import (
    CausalTimeModel,
    CausalTimeParams,
    DeepShapGraph,
    DistanceGraph,
    DistanceTableGraph,
    ModelParams,
    RandomGraphs,
    SampleParams,
    weights_prefix,
)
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
from causalmint.schema.layout import HIDDEN, MODEL, STORE
from causalmint.schema.stores import Sampling

BACKBONES = {"mlp": "An MLP", "lstm": "An LSTM", "transformer": "A Transformer"}
NOISES = {
    "flow": "and sets the shape of a normalizing flow that gives the noise",
    "gaussian": "and sets the scale of Gaussian noise",
    "none": "and no noise is added",
}
TRANSFORMS = {
    "normal_scores": "mapped to normal scores, which keeps it within about the source's range",
    "standard": "standardised",
}
NOISE_ASSUMPTIONS = {
    "independent": "Noise is independent between variables and over time.",
    "shared": "Noise is independent over time, but within a step the observed variables share its "
    "direction and size. That is hidden confounding, and the array named confounded marks it.",
}
MEASURED = (
    "The graph is that of x. The array named measured adds an instrument's effects, which feed "
    "nothing back. Its noise and rounding can make a non-parent seem to help prediction."
)
COUNTERFACTUAL = (
    "In a counterfactual twin, the target has no causes from its step on. Every other equation, "
    "and all the noise, is as in the original."
)


def claims(params: CausalTimeParams, model: Model, store: xr.Dataset, same_numpy: bool) -> Claims:
    """Return what the store must say, given its recipe and its model."""
    description = parse(CausalTimeModel, model.description, DESCRIPTION)
    sampling = params.sample.sampling(params.model.lags)
    tasks = range(params.model.tasks)
    regimes = range(params.model.regime_count)

    prefixes = {weights_prefix(task, regime) for task in tasks for regime in regimes}
    if description.format_version > 1:
        prefixes |= {"start", "gaps"}
    unknown = {name for name in model.weights if name.partition(".")[0] not in prefixes}
    faults = unknown_weights(unknown) + _hidden_faults(params, model)

    edges = [edge_count(model, description, task) for task in tasks]
    if len(set(edges)) > 1:
        faults.append("The tasks' graphs should all have the same number of edges.")
    may_regress = isinstance(params.model.graph, DeepShapGraph) and params.model.same_step > 0
    if description.same_step_by_regression and not may_regress:
        faults.append("Only DeepSHAP's graph with same_step has edges chosen by regression.")
    return Claims(
        assumptions=assumptions(params.model, params.sample),
        method=describe_method(description, edges[0], sampling.burn_in),
        sampling=sampling,
        coordinates={"split": params.sample.labels(params.model.tasks)}
        | task_coordinates(params.model),
        verdict=Verdict(faults, _unchecked(description, sampling)),
    )


def edge_count(model: Model, description: CausalTimeModel, task: int) -> int:
    """Count the edges between different observed variables that a task has in any regime."""
    observed = len(description.variables)
    regimes = range(description.params.regime_count)
    graphs = [model.weights[f"{weights_prefix(task, regime)}.parents"] for regime in regimes]
    return int(np.any(graphs, axis=0)[:observed, :observed].sum()) - observed


def task_coordinates(params: ModelParams) -> dict[str, tuple[str, list[Any]]]:
    """Return the axis and the labels of each coordinate that only some models give a store."""
    coordinates: dict[str, tuple[str, list[Any]]] = {}
    if params.regimes:
        coordinates["regime"] = ("regime", list(range(params.regime_count)))
    if isinstance(params.graph, RandomGraphs) and params.graph.diversity:
        coordinates["diversity"] = ("task", params.graph.diversities())
    return coordinates


def _hidden_faults(params: CausalTimeParams, model: Model) -> list[str]:
    """Check that the store of hidden values holds the drivers, and nothing else."""
    sample = params.sample
    expected = found = None
    if params.model.drivers:
        steps = params.model.lags + sample.length
        shape = (params.model.tasks, sample.count, steps, params.model.drivers)
        expected = {"hidden": (shape, "float32")}
    if model.hidden is not None:
        arrays = model.hidden.variables
        found = {name: (array.shape, array.dtype.name) for name, array in arrays.items()}
    if found == expected:
        return []
    return [f"{MODEL}/{HIDDEN} should hold the model's hidden drivers, and nothing else."]


def _unchecked(description: CausalTimeModel, sampling: Sampling) -> list[Unchecked]:
    """List what an audit cannot check without the source."""
    of_the_fit = ["held_out_error", "importance", "explainer"]
    of_the_fit += ["same_step_by_regression", "refinement_scores"]
    unchecked = [
        Unchecked(MODEL_WEIGHTS, "", NEEDS_SOURCE, "that they were fitted as the recipe says"),
        *(Unchecked(MODEL_JSON, name, NEEDS_SOURCE) for name in of_the_fit),
        Unchecked(MODEL_JSON, "variables", NEEDS_SOURCE, "that they are the source's names"),
        Unchecked(STORE, "step_seconds", NEEDS_SOURCE),
    ]
    if description.format_version == 1:
        unchecked.append(Unchecked(STORE, "warmup", NEEDS_SOURCE))
        if sampling.measured and sampling.measured.gaps:
            unchecked.append(Unchecked(STORE, "measured", NEEDS_SOURCE, "where its gaps lie"))
    return unchecked


def describe_method(model: CausalTimeModel, edges: int, burn_in: int) -> str:
    """Return the paragraph on how a dataset was made. `edges` does not count self-edges."""
    params = model.params
    used = {params.transforms.get(name, params.transform) for name in model.variables}
    transform = ", or ".join(TRANSFORMS[kind] for kind in sorted(used))
    sharing = params.network.sharing
    shared = "" if sharing == "none" else f", with a shared {sharing},"
    refined = "It was then refined against a critic. " if model.refinement.updates else ""
    if len(model.refinement_scores) > 1:
        tried = len(model.refinement_scores)
        refined += f"A classifier of real and generated windows chose it from {tried} fits. "
    if params.adaptation:
        refined += "It was fitted once without edges, and then adapted to each graph. "
    return (
        f"CausalTime (Cheng et al., ICLR 2024), in {params.mode} mode with {params.noise} noise. "
        f"Each variable was {transform}. Gaps in the inputs were filled from the past, and were "
        f"never targets. {BACKBONES[params.network.backbone]} for each variable{shared} predicts "
        f"its next value from the last {params.lags} steps, {NOISES[params.noise_shape]}. Its "
        f"error on held-out data was {fmean(model.held_out_error):.2f} times the usual change from "
        f"one step to the next. {refined}The graph between observed variables "
        f"{_describe_graph(model, edges)}. Each sample starts from a window that is "
        "drawn from a Gaussian fitted to the source. That window is dropped, "
        f"and step 0 comes after {burn_in} generated steps."
    )


def _describe_graph(model: CausalTimeModel, edges: int) -> str:
    """Say how the graph was chosen, in words that follow "The graph"."""
    size = len(model.variables)
    chosen = f"{edges} of {size * (size - 1)} possible edges"
    match model.params.graph:
        case DeepShapGraph(diversity=diversity):
            discount = ", less a discount for causes that resemble each other" if diversity else ""
            rule = f"by their importance to shap's {model.explainer}{discount}"
            if model.same_step_by_regression:
                rule = f"those within a step by what they add to a regression, and the rest {rule}"
            return f"keeps {chosen}, {rule}"
        case RandomGraphs(tasks=tasks, diversity=diversity):
            discount = ", and in some less a discount for resembling causes" if diversity else ""
            return (
                f"is drawn afresh for each of {tasks} tasks: {chosen}, each weighted by its "
                f"importance to shap's {model.explainer}{discount}"
            )
        case DistanceGraph(within_km=km):
            return f"joins places at most {km:g} km apart"
        case DistanceTableGraph(within=limit):
            return f"joins places that a table of distances puts at most {limit:g} apart"
        case given:
            return f"was given as {'a matrix' if given.method == 'matrix' else 'a list of edges'}"


def assumptions(params: ModelParams, sample: SampleParams) -> list[str]:
    """Return what a method may assume of the data. The wording is part of the format."""
    statements = [
        "The graph is the generator's, not nature's. It is true of these data, and says nothing "
        "about what causes what in the real system.",
        *_on_parents(params),
    ]
    if params.clocks:
        periods = ", ".join(f"{period:g}" for period in params.periods)
        statements.append(
            f"The clocks are a sine and a cosine with each of these periods, in steps: {periods}. "
            "Nothing causes them, and they cause every other variable, so a method that is not "
            "given them faces a hidden common cause."
        )
    if max(params.highest_harmonics, default=1) > 1:
        statements.append(
            "The clocks also act through their harmonics, which are far from linear in them. A "
            "method that takes the clocks as linear inputs is still confounded by the rest."
        )
    statements += _on_confounding(params)
    statements += [
        f"{_on_lags(params)} It can change the noise's scale and shape as well as the mean. Every "
        "observed variable causes itself.",
        f"The mechanism is nonlinear, {_on_regimes(params)} Samples are separate trajectories. "
        "They are not run to equilibrium, so their distribution may drift.",
    ]
    if sample.measured:
        statements.append(MEASURED)
    if sample.counterfactual:
        statements.append(COUNTERFACTUAL)
    return statements


def _on_parents(params: ModelParams) -> list[str]:
    if params.mode == "residual":
        return [
            "The graph between observed variables holds only given the residual series. The "
            "observed columns alone do not follow it, so a method must be given every variable.",
            "Each residual series is a function, without noise, of all observed variables "
            f"{'and clocks ' if params.clocks else ''}at lags 0 to {params.lags - 1}. It acts on "
            "its own observed variable at lag 1. These are the only edges within a step.",
        ]
    given = []
    if params.clocks:
        given.append("the clocks")
    if params.drivers:
        given.append("the hidden drivers")
    condition = f"given {' and '.join(given)}" if given else "by themselves"
    within_step = "No edge acts within a step."
    if params.same_step:
        within_step = (
            "Edges act within a step too, and form no cycle there. The aim was "
            f"{params.same_step:.0%} of all, and lagged_graph says which."
        )
    return [
        "Each variable depends on its parents alone, so the graph holds for the observed "
        f"variables {condition}. {within_step}"
    ]


def _on_confounding(params: ModelParams) -> list[str]:
    noise = NOISE_ASSUMPTIONS[params.noise]
    if params.noise_shape == "none":
        noise = "There is no noise: a sample follows from its start."
    elif params.noise == "independent" and not params.drivers:
        noise += " There is no hidden confounder."
    if not params.drivers:
        return [noise]
    return [
        noise,
        f"The number of hidden drivers is {params.drivers}. Each is persistent, has no observed "
        "cause, and acts on several observed variables at lags 1 and 2. The array named "
        "confounded marks those pairs. The drivers' values are released for replay only.",
    ]


def _on_lags(params: ModelParams) -> str:
    if params.edge_lags is None and not params.same_step:
        return (
            f"An edge between observed variables acts at every lag from 1 to {params.lags}, and at "
            "no other."
        )
    return (
        "An edge between observed variables acts at the neighbouring lags that lagged_graph gives, "
        f"none beyond {params.lags}, and at no other."
    )


def _on_regimes(params: ModelParams) -> str:
    if params.regimes is None:
        return "and the same at every step and in every sample."
    difference = {
        "graph": "each with its own part of the graph, which is their union",
        "mechanisms": "with one graph, each fitted to its own part of the source",
    }
    return (
        f"and has {params.regimes.count} regimes, {difference[params.regimes.change]}. They change "
        "at the same steps in every sample of a task, which the array named active_regime gives."
    )
