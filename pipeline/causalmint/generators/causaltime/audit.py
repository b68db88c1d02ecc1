"""What an audit holds a CausalTime store to, beyond its certificate.

What a dataset says about itself, in its store, datasheet and report.
"""

from statistics import fmean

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
from causalmint.schema.layout import STORE
from causalmint.schema.stores import Sampling

BACKBONES = {"mlp": "An MLP", "lstm": "An LSTM", "transformer": "A Transformer"}
NOISES = {
    "flow": "and sets the shape of a normalizing flow that gives the noise",
    "gaussian": "and sets the scale of Gaussian noise",
    "none": "and no noise is added",
}
MEASURED = (
    "The graph is that of x. The array named measured adds an instrument's effects, which feed "
    "nothing back. Its noise and rounding can make a non-parent seem to help prediction."
)
TWINS = (
    "In a counterfactual twin, the target has no causes from its step on. Every other equation, "
    "and all the noise, is as in the original."
)


def method(model: CausalTimeModel, edges: int, burn_in: int) -> str:
    params, n = model.params, len(model.variables)
    chosen = f"{edges} of {n * (n - 1)} possible edges"
    match params.graph:
        case DeepShapGraph(diversity=diversity):
            graph = f"keeps {chosen}, by their importance to shap's {model.explainer}"
            graph += ", less a discount for causes that resemble each other" * (diversity > 0)
        case RandomGraphs(tasks=tasks):
            graph = (
                f"is drawn afresh for each of {tasks} tasks: {chosen}, each weighted by its "
                f"importance to shap's {model.explainer}"
            )
        case DistanceGraph(within_km=km):
            graph = f"joins places at most {km:g} km apart"
        case DistanceTableGraph(within=limit):
            graph = f"joins places that a table of distances puts at most {limit:g} apart"
        case given:
            graph = f"was given as {'a matrix' if given.method == 'matrix' else 'a list of edges'}"
    wording = {
        "normal_scores": "mapped to normal scores, which keeps it within about the source's range",
        "standard": "standardised",
    }
    used = {params.transforms.get(name, params.transform) for name in model.variables}
    transform = ", or ".join(wording[kind] for kind in sorted(used))
    sharing = params.network.sharing
    shared = f", with a shared {sharing}," * (sharing != "none")
    refined = "It was then refined against a critic. " * (params.refinement.updates > 0)
    return (
        f"CausalTime (Cheng et al., ICLR 2024), in {params.mode} mode with {params.noise} noise. "
        f"Each variable was {transform}. Gaps in the inputs were filled from the past, and were "
        f"never targets. {BACKBONES[params.network.backbone]} for each variable{shared} predicts "
        f"its next value from the last {params.lags} steps, {NOISES[params.noise_shape]}. Its "
        f"error on held-out data was {fmean(model.held_out_error):.2f} times the usual change from "
        f"one step to the next. {refined}"
        f"The graph between observed variables {graph}. Each sample starts from a window that is "
        "drawn from a Gaussian fitted to the source. That window is dropped, "
        f"and step 0 comes after {burn_in} generated steps."
    )


def assumptions(params: ModelParams, sample: SampleParams) -> list[str]:
    by_mode = {
        "residual": [
            "The graph between observed variables holds only given the residual series. The "
            "observed columns alone do not follow it, so a method must be given every variable.",
            "Each residual series is a function, without noise, of all observed variables "
            f"{'and clocks ' if params.clocks else ''}at lags 0 to {params.lags - 1}. It acts on "
            "its own observed variable at lag 1. These are the only edges within a step.",
        ],
        "direct": [
            "Each variable depends on its parents alone, so the graph holds for the observed "
            f"variables {'given the clocks' if params.clocks else 'by themselves'}. No edge acts "
            "within a step."
        ],
    }
    by_noise = {
        "independent": "Noise is independent between variables and over time. There is no hidden "
        "confounder.",
        "shared": "Noise is independent over time, but within a step the observed variables "
        "share its direction and size. That is hidden confounding, and the array named confounded "
        "marks it.",
    }
    periods = ", ".join(f"{period:g}" for period in params.periods)
    clocks = (
        f"The clocks are a sine and a cosine with each of these periods, in steps: {periods}. "
        "Nothing causes them, and they cause every other variable, so a method that is not given "
        "them faces a hidden common cause."
    )
    return [
        "The graph is the generator's, not nature's. It is true of these data, and says nothing "
        "about what causes what in the real system.",
        *by_mode["residual" if params.mode == "residual" else "direct"],
        *([clocks] if params.clocks else []),
        "There is no noise: a sample follows from its start."
        if params.noise_shape == "none"
        else by_noise[params.noise],
        f"An edge between observed variables acts at every lag from 1 to {params.lags}, and at no "
        "other. It can change the noise's scale and shape as well as the mean. Every observed "
        "variable causes itself.",
        "The mechanism is nonlinear, and the same at every step and in every sample. Samples are "
        "separate trajectories. They are not run to equilibrium, so their distribution may drift.",
        *([MEASURED] if sample.measured else []),
        *([TWINS] if sample.counterfactual else []),
    ]


def claims(params: CausalTimeParams, model: Model, store: xr.Dataset, same_numpy: bool) -> Claims:
    """Return what the store must say. This needs no torch."""
    description, sample = parse(CausalTimeModel, model.description, DESCRIPTION), params.sample
    sampling = Sampling(
        seed=sample.seed,
        burn_in=sample.steps_before(params.model.lags),
        measured=sample.measured,
        twins=sample.counterfactual is not None,
    )
    parts = {str(task) for task in range(params.model.tasks)}
    if description.format_version > 1:
        parts |= {"start", "gaps"}
    unknown = {name for name in model.weights if name.partition(".")[0] not in parts}
    faults = unknown_weights(unknown)
    parents = [int(model.weights[f"{task}.parents"].sum()) for task in range(params.model.tasks)]
    if len(set(parents)) > 1:
        faults.append("The tasks' graphs should all have the same number of edges.")
    edges = parents[0] - len(description.variables)
    return Claims(
        assumptions=assumptions(params.model, sample),
        method=method(description, edges, sampling.burn_in),
        sampling=sampling,
        coordinates={"split": sample.labels(params.model.tasks)},
        verdict=Verdict(faults, _unchecked(description, sampling)),
    )


def _unchecked(description: CausalTimeModel, sampling: Sampling) -> list[Unchecked]:
    of_the_fit = ("held_out_error", "importance", "explainer")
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


def redraw(params: CausalTimeParams, model: Model, store: xr.Dataset) -> Verdict:
    """Repeat each sample's burn-in, and draw each twin's intervention again."""
    from causalmint.generators.causaltime.replay import check_draws  # torch is slow to import

    return check_draws(params.sample, model, store)
