"""What a dataset says about itself, in its store, datasheet and report."""

from causalmint.generators.causaltime.params import (
    CausalTimeModel,
    DeepShapGraph,
    DistanceGraph,
    DistanceTableGraph,
    ModelParams,
)


def method(model: CausalTimeModel, edges: int, burn_in: int) -> str:
    params, n = model.params, len(model.variables)
    match params.graph:
        case DeepShapGraph():
            graph = f"keeps the {edges} of {n * (n - 1)} possible edges that DeepSHAP ranked first"
        case DistanceGraph(within_km=km):
            graph = f"joins places at most {km:g} km apart"
        case DistanceTableGraph(within=limit):
            graph = f"joins places that a table of distances puts at most {limit:g} apart"
        case given:
            graph = f"was given as {'a matrix' if given.method == 'matrix' else 'a list of edges'}"
    wording = {
        "normal_scores": "mapped to normal scores, which keeps it within the source's range",
        "standard": "standardised",
    }
    used = {params.transforms.get(name, params.transform) for name in model.variables}
    transform = ", or ".join(wording[kind] for kind in sorted(used))
    return (
        f"CausalTime (Cheng et al., ICLR 2024), in {params.mode} mode with {params.noise} noise. "
        f"Each variable was {transform}. Gaps in the inputs were filled from the past, and were "
        f"never targets. An LSTM for each variable predicts its next value from the last "
        f"{params.lags} steps, and a normalizing flow gives the noise. Its error on held-out data "
        f"is {model.held_out_error:.2f} times the usual change from one step to the next. "
        f"The graph between observed variables {graph}. Each sample starts from a real window, "
        f"which is dropped, and step 0 comes after {burn_in} generated steps."
    )


def assumptions(params: ModelParams) -> list[str]:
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
        "shared": "Noise is independent over time, but correlated between observed variables "
        "within a step. That is hidden confounding, and the array named confounded marks it.",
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
        *by_mode[params.mode],
        *([clocks] if params.clocks else []),
        by_noise[params.noise],
        f"An edge between observed variables acts at every lag from 1 to {params.lags}, and at no "
        "other. It can change the noise's scale as well as the mean. Every observed variable "
        "causes itself.",
        "The mechanism is nonlinear, and the same at every step and in every sample. Samples are "
        "separate trajectories. They are not run to equilibrium, so their distribution may drift.",
    ]
