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
from causalmint.generators.causaltime.core.marginals import fit_marginals
from causalmint.generators.causaltime.core.network import Network
from causalmint.generators.causaltime.core.noise import fit_noise
from causalmint.generators.causaltime.core.training import Predictor, Schedule, train
from causalmint.generators.causaltime.core.windows import FEWEST_TARGETS, Windows
from causalmint.generators.causaltime.params import (
    CausalTimeModel,
    DeepShapGraph,
    DistanceGraph,
    ModelParams,
)
from causalmint.progress import say
from causalmint.store.models import Model


def fit(params: ModelParams, real: xr.Dataset, device: str) -> Model:
    torch.manual_seed(params.seed)
    names, x = real["variable"].values.tolist(), real["x"].values
    saved.variable_roles(names, params)
    _check_learnable(x, names, params.lags)
    marginals = fit_marginals(x, params.transform)
    windows = Windows.of(marginals.encode(torch.tensor(x)), params.lags).to(device)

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
    errors, scales = predictor.errors(windows, windows.rows())
    noise = fit_noise((errors / scales).cpu(), shared=params.noise == "shared")
    held_out = predictor.errors(windows, windows.split()[1])[0] / windows.usual_step()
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
    match params.graph:
        case DeepShapGraph(density=density):
            from causalmint.generators.causaltime import deepshap  # shap is slow to import

            importance = deepshap.importance(trained("fitting with all inputs").network, windows)
            return graphs.strongest(importance, density, params.mode == "residual"), importance
        case DistanceGraph(within_km=km):
            return graphs.within(real["latitude"].values, real["longitude"].values, km), None
        case _:
            return real["matrix"].values | np.eye(real.sizes["variable"], dtype=bool), None


def _check_learnable(x: NDArray[np.float64], names: list[str], lags: int) -> None:
    """Refuse a series that is too short, and then any variable with too little in it."""
    windows = Windows.of(torch.tensor(x), lags)
    targets = windows.targets()[windows.split()[0]].sum(0).tolist()
    for name, count, column in zip(names, targets, x.reshape(-1, len(names)).T, strict=True):
        if count < FEWEST_TARGETS:
            problem = f"has {count} values to learn from, and needs {FEWEST_TARGETS}"
        elif np.float32(np.nanmin(column)) == np.float32(np.nanmax(column)):
            problem = "is constant in float32, so it can be neither a cause nor an effect"
        else:
            continue
        raise CausalmintError(f'The variable "{name}" {problem}.\nLeave it out of source.columns.')
