"""Fitting: the marginals, each task's graph H, and a generator for it."""

import numpy as np
import torch
import xarray as xr
from numpy.typing import NDArray

from causalmint.errors import CausalmintError
from causalmint.generators.causaltime.core.draws import fit_gaps, fit_start
from causalmint.generators.causaltime.core.fitting import Fitter
from causalmint.generators.causaltime.core.graphs import drawn, strongest
from causalmint.generators.causaltime.core.marginals import Marginals, Transform, fit_marginals
from causalmint.generators.causaltime.core.training import Schedule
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
from causalmint.tables.episodes import crowd_of, episode_lengths, subjects_of


def fit(params: ModelParams, real: xr.Dataset, device: str) -> Model:
    torch.manual_seed(params.seed)
    names = real["variable"].values.tolist()
    variable_roles(names, params)
    part, crowd = learnable_part(real, params.lags), crowd_of(real)
    marginals = _marginals(params, part, crowd)
    windows = real_windows(part, marginals, params)
    subjects = torch.tensor(np.repeat(subjects_of(part), episode_lengths(part["x"].values)))
    start, gaps = fit_start(windows), fit_gaps(windows, subjects, crowd)
    fitter = Fitter(
        windows.to(device),
        marginals,
        network_shape(params, len(names)),
        Schedule(**params.training.model_dump()),
        params.noise,
        windows.largest_step(subjects, crowd),
        params.periods,
        **params.refinement.model_dump(),
    )
    importance, explainer = None, None
    if isinstance(params.graph, DeepShapGraph | RandomGraphs):
        from causalmint.generators.causaltime import deepshap  # shap is slow to import

        network = fitter.explainable()
        importance = deepshap.importance(network, fitter.real)
        explainer = deepshap.explainer_of(network)
        chosen = _important_graphs(params.graph, params, importance, fitter.real)
    else:
        chosen = [prior_graph(params.graph, real)]
    for graph in chosen:
        _check_graph(graph, names, params)

    generators, errors = [], []
    for task, graph in enumerate(chosen):
        edges = f"{graph.sum() - len(names)} of {len(names) * (len(names) - 1)} off-diagonal edges"
        say(f"{f'task {task}: ' * (len(chosen) > 1)}H has {edges}")
        generator, error = fitter.generator(torch.tensor(graph), params.mode != "direct")
        say(f"held-out error {error:.2f}, where the last value scores about 1")
        if params.mode == "masked":
            generator.predictor.whole = None
        if params.noise_shape == "none":
            generator.noise.largest.zero_()
        generators.append(generator)
        errors.append(round(error, 4))
    description = CausalTimeModel(
        kind="causaltime",
        variables=names,
        params=params,
        held_out_error=errors,
        importance=None if importance is None else importance.round(6).tolist(),
        explainer=explainer,
    )
    return pack(generators, start, gaps, description)


def _marginals(params: ModelParams, real: xr.Dataset, crowd: int) -> Marginals:
    names = real["variable"].values.tolist()
    for name in sorted(params.transforms):
        variable_index(names, name, "model.transforms")
    transforms: list[Transform] = [params.transforms.get(name, params.transform) for name in names]
    return fit_marginals(real["x"].values, transforms, params.marks, subjects_of(real), crowd)


def _important_graphs(
    rule: DeepShapGraph | RandomGraphs,
    params: ModelParams,
    importance: NDArray[np.float64],
    real: Windows,
) -> list[NDArray[np.bool_]]:
    spare_one = params.mode != "direct"
    if isinstance(rule, RandomGraphs):
        rng = np.random.default_rng(params.seed)
        return drawn(importance, rule.density, spare_one, rule.tasks, rng)
    correlation = real.filled.T.double().corrcoef().cpu().numpy()
    return [strongest(importance, rule.density, spare_one, correlation, rule.diversity)]


def _check_graph(graph: NDArray[np.bool_], names: list[str], params: ModelParams) -> None:
    if params.mode == "residual" and graph.all(axis=0).any():
        raise CausalmintError(
            f'Every variable is a parent of "{names[graph.all(axis=0).argmax()]}", so its residual '
            "series would have nothing to stand for.\n"
            "Leave out one of its parents, or set model.mode to direct."
        )
    if graph.sum() == len(names):
        say("Warning: no variable causes another, so a method will have nothing to find.")
