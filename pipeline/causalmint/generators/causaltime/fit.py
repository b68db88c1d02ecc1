"""The stage `fit`: the marginals, each task's graph H, and a generator for that graph."""

import math
from collections.abc import Iterator
from dataclasses import replace
from statistics import fmean

import numpy as np
import torch
import xarray as xr

from causalmint.errors import CausalmintError
from causalmint.generators.causaltime.choosing import choose_refinement, discriminative_score
from causalmint.generators.causaltime.core.draws import fit_gaps, fit_start
from causalmint.generators.causaltime.core.drivers import estimate_drivers
from causalmint.generators.causaltime.core.fitting import Fit, Fitter
from causalmint.generators.causaltime.core.sampling import Sampler
from causalmint.generators.causaltime.core.windows import Windows
from causalmint.generators.causaltime.fitted_source import FittedSource, refinement_of
from causalmint.generators.causaltime.harmonics import check_harmonics
from causalmint.generators.causaltime.model import pack
from causalmint.generators.causaltime.params import (
    CausalTimeModel,
    DeepShapGraph,
    ModelParams,
    RandomGraphs,
    RefinementParams,
    variable_roles,
)
from causalmint.generators.causaltime.source import (
    learnable_part,
    prior_graph,
    variable_index,
)
from causalmint.generators.causaltime.structure import (
    Edges,
    GraphChooser,
    check_graph,
    summary_graph,
)
from causalmint.io.stores import Model
from causalmint.progress import say
from causalmint.tables.episodes import minimum_group_size

Fits = list[list[Fit]]
"""These are by task, and then by regime."""


def fit(params: ModelParams, real: xr.Dataset, device: str) -> Model:
    """Fit a generator for each task to the source, whose `x` is (episode, time, variable)."""
    torch.manual_seed(params.seed)
    names = real["variable"].values.tolist()
    _check_variables(params, names)
    check_harmonics(params, real)
    observed = FittedSource.of(learnable_part(real, params.lags), params, minimum_group_size(real))
    drivers = estimate_drivers(observed.windows, params.drivers)
    source = observed.with_drivers(drivers)
    start = fit_start(source.windows, params.highest_harmonics)
    gaps = fit_gaps(observed.windows, observed.subjects, observed.min_subjects)
    regime_windows = source.regime_windows()

    chooser = GraphChooser(params, observed.windows)
    importance = explainer = None
    if isinstance(params.graph, DeepShapGraph | RandomGraphs):
        from causalmint.generators.causaltime import deepshap  # shap is slow to import.

        fitter = observed.fitter(device)
        network = fitter.fit_unmasked()
        importance = deepshap.importance(network, fitter.real)
        explainer = deepshap.explainer_of(network)
        if isinstance(params.graph, RandomGraphs):
            graphs = chooser.random(params.graph, importance)
        else:
            graphs = [chooser.strongest(params.graph, importance)]
    else:
        graphs = [chooser.given(prior_graph(params.graph, real))]
    for graph in graphs:
        check_graph(summary_graph(graph), names, params)

    by_regime = [chooser.by_regime(graph, drivers) for graph in graphs]
    common = chooser.without_edges(drivers)
    for task, regimes in enumerate(by_regime):
        for regime, graph in enumerate(regimes):
            among_observed = graph[:, : len(names), : len(names)]
            say(f"{_title(params, task, regime)}H has {_edge_count(among_observed)}")

    def fit_with(refinement: RefinementParams) -> Fits:
        refined = replace(source, params=params.model_copy(update={"refinement": refinement}))
        return _fit_tasks(refined, regime_windows, by_regime, common, device)

    def score(fits: Fits) -> float | None:
        """Judge the first task's first generator, which stands for all."""
        labels = source.part["variable"].values.tolist()
        spare_task = params.tasks  # No released sample has its random numbers.
        sampler = Sampler(fits[0][0].generator, start, labels, 0, spare_task, params.periods)
        return discriminative_score(sampler, observed.part)

    tasks, scores = choose_refinement(params.refinement.in_turn(), fit_with, score)
    description = CausalTimeModel(
        kind="causaltime",
        variables=names,
        params=params,
        held_out_error=[round(fmean(each.error for each in regimes), 4) for regimes in tasks],
        importance=None if importance is None else importance.round(6).tolist(),
        explainer=explainer,
        same_step_by_regression=isinstance(params.graph, DeepShapGraph) and params.same_step > 0,
        refinement_scores=scores,
    )
    generators = [[_ablated(each, params).generator for each in regimes] for regimes in tasks]
    return pack(generators, start, gaps, description)


def _check_variables(params: ModelParams, names: list[str]) -> None:
    """Refuse, before any work, settings that these variables do not bear."""
    variable_roles(names, params)
    for name in sorted(params.transforms):
        variable_index(names, name, "model.transforms")
    for name in sorted(params.harmonics.keys() - params.clocks.keys()):
        say(f'Warning: model.harmonics names "{name}", which is no clock, and so is not used.')
    if 2 * params.drivers > len(names):
        raise CausalmintError(
            f"model.drivers is {params.drivers}, and {len(names)} variables bear at most "
            f"{len(names) // 2}, since each driver is estimated from two or more. Lower it."
        )


def _fit_tasks(
    source: FittedSource,
    regime_windows: list[Windows],
    graphs: list[list[Edges]],
    common: Edges,
    device: str,
) -> Fits:
    """Fit a generator to each task's graphs (lag, cause, effect), one for each regime.

    With adaptation, each starts from one generator for the edges that are `common` to all.
    """
    params = source.params
    whole = source.fitter(device)
    fitters = [replace(whole, real=windows.to(device)) for windows in regime_windows]
    if params.adaptation:
        say("fitting what all graphs share")
        shared = whole.fit_lagged_generator(torch.tensor(common))
        refinement = refinement_of(params.adaptation.refinement)
        brief = [fitter.briefly(params.adaptation.updates, refinement) for fitter in fitters]
        fitting = _adapted_in_stacks(shared, brief, graphs)
    else:
        fitting = _fitted_in_turn(params, fitters, graphs)

    fits = []
    for task, regimes in enumerate(fitting):  # Each task is fitted as the loop reaches it.
        for regime, result in enumerate(regimes):
            title = _title(params, task, regime)
            say(f"{title}held-out error {result.error:.2f}, where the last value scores about 1")
        fits.append(regimes)
    return fits


def _adapted_in_stacks(
    shared: Fit, fitters: list[Fitter], graphs: list[list[Edges]]
) -> Iterator[list[Fit]]:
    """Yield each task's fits. Each regime's fitter adapts `shared` to several tasks at once."""
    stacks = math.ceil(len(graphs) / fitters[0].graphs_at_once)
    for tasks in np.array_split(range(len(graphs)), stacks):
        by_regime = [
            fitter.adapt(shared, [torch.tensor(graphs[task][regime]) for task in tasks])
            for regime, fitter in enumerate(fitters)
        ]
        for of_one_task in zip(*by_regime, strict=True):
            yield list(of_one_task)


def _fitted_in_turn(
    params: ModelParams, fitters: list[Fitter], graphs: list[list[Edges]]
) -> Iterator[list[Fit]]:
    """Yield each task's fits, which share nothing with another task's."""
    for regimes in graphs:
        pairs = zip(fitters, regimes, strict=True)
        yield [_fit_alone(fitter, params, graph) for fitter, graph in pairs]


def _fit_alone(fitter: Fitter, params: ModelParams, graph: Edges) -> Fit:
    if params.by_lag:
        return fitter.fit_lagged_generator(torch.tensor(graph))
    parents = torch.tensor(summary_graph(graph))
    return fitter.fit_generator(parents, residual=params.mode != "direct")


def _title(params: ModelParams, task: int, regime: int) -> str:
    """Return the start of a message about one generator, where there are several."""
    parts = []
    if params.tasks > 1:
        parts.append(f"task {task}")
    if params.regimes:
        parts.append(f"regime {regime}")
    return f"{', '.join(parts)}: " if parts else ""


def _edge_count(graph: Edges) -> str:
    _, size, _ = graph.shape
    count = f"{summary_graph(graph).sum() - size} of {size * (size - 1)} off-diagonal edges"
    within_step = graph[0].sum()
    return f"{count}, {within_step} of them within a step" if within_step else count


def _ablated(result: Fit, params: ModelParams) -> Fit:
    """Remove from a fitted generator what an ablation leaves out."""
    if params.mode == "masked":
        result.generator.predictor.whole = None
    if params.noise_shape == "none":
        result.generator.noise.largest.zero_()
    return result
