"""The stage `fit`: the marginals, each task's graph H, and a generator for that graph."""

import numpy as np
import torch
import xarray as xr
from numpy.typing import NDArray

from causalmint.errors import CausalmintError
from causalmint.generators.causaltime.core.draws import fit_gaps, fit_start
from causalmint.generators.causaltime.core.fitting import Fitter
from causalmint.generators.causaltime.core.graphs import random_graphs, strongest_edges
from causalmint.generators.causaltime.core.marginals import Marginals, Transform, fit_marginals
from causalmint.generators.causaltime.core.training import Schedule
from causalmint.generators.causaltime.core.transition import CausalTime
from causalmint.generators.causaltime.core.windows import Windows
from causalmint.generators.causaltime.model import network_shape, pack, variable_roles
from causalmint.generators.causaltime.params import (
    CausalTimeModel,
    DeepShapGraph,
    ModelParams,
    RandomGraphs,
)
from causalmint.generators.causaltime.source import (
    learnable_part,
    prior_graph,
    real_windows,
    variable_index,
)
from causalmint.io.stores import Model
from causalmint.progress import say
from causalmint.tables.episodes import episode_lengths, minimum_group_size, subjects_of


def fit(params: ModelParams, real: xr.Dataset, device: str) -> Model:
    """Fit a generator for each task to the source, whose `x` is (episode, time, variable)."""
    torch.manual_seed(params.seed)
    names = real["variable"].values.tolist()
    variable_roles(names, params)  # A clash of names is refused before any work.
    part = learnable_part(real, params.lags)
    min_subjects = minimum_group_size(real)
    marginals = _fit_marginals(params, part, min_subjects)
    windows = real_windows(part, marginals, params)
    subjects = torch.tensor(np.repeat(subjects_of(part), episode_lengths(part["x"].values)))
    start = fit_start(windows)
    gaps = fit_gaps(windows, subjects, min_subjects)
    fitter = Fitter(
        windows.to(device),
        marginals,
        network_shape(params, len(names)),
        Schedule(**params.training.model_dump()),
        params.noise,
        windows.largest_step(subjects, min_subjects),
        params.periods,
        critic_updates=params.refinement.updates,
        correction_rounds=params.refinement.settling,
    )

    importance = explainer = None
    if isinstance(params.graph, DeepShapGraph | RandomGraphs):
        from causalmint.generators.causaltime import deepshap  # shap is slow to import.

        network = fitter.fit_unmasked()
        importance = deepshap.importance(network, fitter.real)
        explainer = deepshap.explainer_of(network)
        graphs = _graphs_by_importance(params.graph, params, importance, fitter.real)
    else:
        graphs = [prior_graph(params.graph, real)]
    for graph in graphs:
        _check_graph(graph, names, params)

    fits = [_fit_task(fitter, params, task, graph) for task, graph in enumerate(graphs)]
    description = CausalTimeModel(
        kind="causaltime",
        variables=names,
        params=params,
        held_out_error=[round(error, 4) for _, error in fits],
        importance=None if importance is None else importance.round(6).tolist(),
        explainer=explainer,
    )
    return pack([generator for generator, _ in fits], start, gaps, description)


def _fit_marginals(params: ModelParams, real: xr.Dataset, min_subjects: int) -> Marginals:
    names = real["variable"].values.tolist()
    for name in sorted(params.transforms):
        variable_index(names, name, "model.transforms")
    transforms: list[Transform] = [params.transforms.get(name, params.transform) for name in names]
    x = real["x"].values
    return fit_marginals(x, transforms, params.marks, subjects_of(real), min_subjects)


def _graphs_by_importance(
    rule: DeepShapGraph | RandomGraphs,
    params: ModelParams,
    importance: NDArray[np.float64],
    real: Windows,
) -> list[NDArray[np.bool_]]:
    """Return each task's graph. With a residual term, every effect keeps a non-parent."""
    spare_one = params.mode != "direct"
    if isinstance(rule, RandomGraphs):
        rng = np.random.default_rng(params.seed)
        return random_graphs(importance, rule.density, spare_one, rule.tasks, rng)
    correlation = real.filled.T.double().corrcoef().cpu().numpy()
    return [strongest_edges(importance, rule.density, spare_one, correlation, rule.diversity)]


def _check_graph(graph: NDArray[np.bool_], names: list[str], params: ModelParams) -> None:
    """Refuse a graph that leaves a residual series empty, and warn of one without edges."""
    has_all_parents = graph.all(axis=0)
    if params.mode == "residual" and has_all_parents.any():
        raise CausalmintError(
            f'Every variable is a parent of "{names[has_all_parents.argmax()]}", so its residual '
            "series would have nothing to stand for.\n"
            "Leave out one of its parents, or set model.mode to direct."
        )
    if graph.sum() == len(names):
        say("Warning: no variable causes another, so a method will have nothing to find.")


def _fit_task(
    fitter: Fitter, params: ModelParams, task: int, graph: NDArray[np.bool_]
) -> tuple[CausalTime, float]:
    """Return one task's generator, less what an ablation removes, and its held-out error."""
    size = len(graph)
    prefix = f"task {task}: " if params.tasks > 1 else ""
    say(f"{prefix}H has {graph.sum() - size} of {size * (size - 1)} off-diagonal edges")
    generator, error = fitter.fit_generator(torch.tensor(graph), residual=params.mode != "direct")
    say(f"held-out error {error:.2f}, where the last value scores about 1")
    if params.mode == "masked":
        generator.predictor.whole = None
    if params.noise_shape == "none":
        generator.noise.largest.zero_()
    return generator, error
