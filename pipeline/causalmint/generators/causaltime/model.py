"""Fitted generators as the model files of a release."""

from typing import TypeVar

import torch

from causalmint.errors import CausalmintError
from causalmint.generators.causaltime.core.backbones import Shape
from causalmint.generators.causaltime.core.draws import Gaps, Start
from causalmint.generators.causaltime.core.lagged_network import LaggedNetwork
from causalmint.generators.causaltime.core.marginals import Marginals
from causalmint.generators.causaltime.core.network import Network, Predictor
from causalmint.generators.causaltime.core.transition import CausalTime, Noise
from causalmint.generators.causaltime.params import CausalTimeModel, ModelParams, weights_prefix
from causalmint.io.documents import parse
from causalmint.io.stores import DESCRIPTION, WEIGHTS, Model

Part = TypeVar("Part", bound=torch.nn.Module)

MISMATCH = f"{WEIGHTS} is not the network in {DESCRIPTION}."


def network_shape(params: ModelParams, variables: int) -> Shape:
    """Return the shape of the networks for a source with this many variables."""
    return Shape(
        variables,
        params.lags,
        clocks=2 * len(params.clocks),
        harmonics=params.highest_harmonics,
        gaussian=params.noise_shape == "gaussian",
        **params.network.model_dump(),
    )


def pack(
    generators: list[list[CausalTime]], start: Start, gaps: Gaps, description: CausalTimeModel
) -> Model:
    """Return the model to save, from each task's generator for each regime.

    Each name begins with a `weights_prefix`, `start` or `gaps`.
    """
    tasks = {
        weights_prefix(task, regime): generator
        for task, regimes in enumerate(generators)
        for regime, generator in enumerate(regimes)
    }
    state = torch.nn.ModuleDict({**tasks, "start": start, "gaps": gaps}).state_dict()
    weights = {name: tensor.cpu().numpy() for name, tensor in state.items()}
    return Model(description.model_dump(mode="json"), weights)


def read_description(model: Model) -> CausalTimeModel:
    """Validate and return what model.json holds."""
    return parse(CausalTimeModel, model.description, DESCRIPTION)


def unpack(model: Model, task: int = 0, regime: int = 0) -> tuple[CausalTime, CausalTimeModel]:
    """Load one generator onto the CPU, and return it with the model's description."""
    description = read_description(model)
    params = description.params
    prefix = f"{weights_prefix(task, regime)}."
    variables = len(description.variables) + params.drivers
    shape = network_shape(params, variables)
    if params.by_lag:
        graph = model.weights.get(f"{prefix}predictor.causal.graph")
        if graph is None or graph.shape != (params.lags + 1, variables, variables):
            raise CausalmintError(MISMATCH)
        predictor = Predictor(LaggedNetwork(shape, torch.tensor(graph).bool()))
    else:
        predictor = Predictor(Network(shape), Network(shape) if params.mode == "residual" else None)
    noise = Noise(variables, params.noise)
    generator = CausalTime(Marginals(variables), predictor, noise, torch.eye(variables).bool())
    return _load(generator, model, prefix), description


def unpack_gaps(model: Model) -> Gaps | None:
    """Load the model of the source's gaps, which all tasks share. Format 1 has none."""
    description = read_description(model)
    if description.format_version == 1:
        return None
    return _load(Gaps(len(description.variables)), model, "gaps.")


def unpack_start(model: Model) -> Start:
    """Load the distribution of starting windows, which all tasks share."""
    description = read_description(model)
    if description.format_version == 1:
        raise CausalmintError(
            "This model is of format 1, whose samples began at real windows.\n"
            "Fit it again with `dvc repro`."
        )
    params = description.params
    shape = network_shape(params, len(description.variables) + params.drivers)
    return _load(Start(shape.variables, shape.clocks, shape.harmonics), model, "start.")


def _load(part: Part, model: Model, prefix: str) -> Part:
    """Fill `part` with the weights whose names begin with `prefix`, and freeze it."""
    state = {
        name.removeprefix(prefix): torch.tensor(weight)
        for name, weight in model.weights.items()
        if name.startswith(prefix)
    }
    try:
        part.load_state_dict(state)
    except RuntimeError:
        raise CausalmintError(MISMATCH) from None
    return part.requires_grad_(False)
