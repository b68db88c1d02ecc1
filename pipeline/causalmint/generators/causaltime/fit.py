"""Fitting: the marginals, the graph H, the network and then the noise."""

from collections.abc import Callable

import numpy as np
import torch
import xarray as xr
from numpy.typing import NDArray

from causalmint.errors import CausalmintError
from causalmint.generators.causaltime import saved
from causalmint.generators.causaltime.core import graphs
from causalmint.generators.causaltime.core.generator import Generator
from causalmint.generators.causaltime.core.marginals import Transform, fit_marginals
from causalmint.generators.causaltime.core.network import Network
from causalmint.generators.causaltime.core.noise import fit_noise
from causalmint.generators.causaltime.core.training import Predictor, Schedule, train
from causalmint.generators.causaltime.core.windows import Windows, at_most
from causalmint.generators.causaltime.params import (
    CausalTimeModel,
    DeepShapGraph,
    ModelParams,
)
from causalmint.generators.causaltime.prior_graph import prior_graph
from causalmint.generators.causaltime.real import check_learnable, real_windows
from causalmint.metadata.base import nearest
from causalmint.progress import say
from causalmint.store.models import Model

MOST_ERRORS = 60_000  # steps from which the noise is fitted


def fit(params: ModelParams, real: xr.Dataset, device: str) -> Model:
    torch.manual_seed(params.seed)
    names, x = real["variable"].values.tolist(), real["x"].values
    saved.variable_roles(names, params)
    check_learnable(real, params.lags)
    marginals = fit_marginals(x, _transforms(params, names))
    windows = real_windows(real, marginals, params).to(device)

    def trained(label: str, parents: torch.Tensor | None = None) -> Predictor:
        network = Network(saved.network_shape(params, len(names))).to(device)
        network.usual_step = windows.usual_step()
        predictor = Predictor(network, parents, "direct" if parents is None else params.mode)
        train(predictor, windows, Schedule(**params.training.model_dump()), label)
        return predictor

    graph, importance = _choose_graph(params, real, windows, trained)
    if params.mode == "residual" and graph.all(axis=0).any():
        raise CausalmintError(
            f'Every variable is a parent of "{names[graph.all(axis=0).argmax()]}", so its residual '
            "series would be zero and have no causes.\n"
            "Leave out one of its parents, or set model.mode to direct."
        )
    say(f"H has {graph.sum() - len(names)} of {len(names) * (len(names) - 1)} off-diagonal edges")
    if graph.sum() == len(names):
        say("Warning: no variable causes another, so a method will have nothing to find.")

    parents = torch.tensor(graph, device=device)
    predictor = trained("fitting the generator", parents)
    errors, scales = predictor.errors(windows, at_most(windows.rows(), MOST_ERRORS))
    noise = fit_noise((errors / scales).cpu(), shared=params.noise == "shared")
    validation = at_most(windows.split()[1], MOST_ERRORS)
    held_out = predictor.errors(windows, validation)[0] / windows.usual_step()
    description = CausalTimeModel(
        kind="causaltime",
        variables=names,
        params=params,
        held_out_error=round(float(held_out.square().nanmean().sqrt()), 4),
        importance=None if importance is None else importance.round(6).tolist(),
    )
    say(f"held-out error {description.held_out_error:.2f}, where the last value scores about 1")
    generator = Generator(marginals, predictor.network, noise, parents, params.mode)
    return saved.pack(generator, description)


def _choose_graph(
    params: ModelParams, real: xr.Dataset, windows: Windows, trained: Callable[[str], Predictor]
) -> tuple[NDArray[np.bool_], NDArray[np.float64] | None]:
    """H, and the importances that chose it, if any did."""
    if not isinstance(params.graph, DeepShapGraph):
        return prior_graph(params.graph, real), None
    from causalmint.generators.causaltime import deepshap  # shap is slow to import

    importance = deepshap.importance(trained("fitting with all inputs").network, windows)
    return graphs.strongest(importance, params.graph.density, params.mode == "residual"), importance


def _transforms(params: ModelParams, names: list[str]) -> list[Transform]:
    for name in sorted(params.transforms.keys() - set(names)):
        raise CausalmintError(
            f'model.transforms: there is no variable "{name}". Correct it or remove it. '
            f'The nearest is "{nearest(name, names)}".'
        )
    return [params.transforms.get(name, params.transform) for name in names]
