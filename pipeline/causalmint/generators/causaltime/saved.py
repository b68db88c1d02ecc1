"""A fitted generator to and from the model files of a release."""

import torch

from causalmint.errors import CausalmintError
from causalmint.generators.causaltime.core.generator import Generator
from causalmint.generators.causaltime.core.network import Shape
from causalmint.generators.causaltime.params import CausalTimeModel, ModelParams
from causalmint.metadata.documents import parse
from causalmint.store.models import DESCRIPTION, WEIGHTS, Model


def network_shape(params: ModelParams, variables: int) -> Shape:
    size = params.network
    return Shape(variables, params.lags, size.hidden, size.layers, 2 * len(params.clocks))


def variable_roles(observed: list[str], params: ModelParams) -> dict[str, str]:
    """The role of every released variable, by name and in order."""
    roles = dict.fromkeys(observed, "observed")
    if params.mode == "residual":
        for name in observed:
            if (residual := f"{name}_residual") in observed:
                raise CausalmintError(
                    f'The residual series of "{name}" needs the name "{residual}". '
                    "Rename the column that has it."
                )
            roles[residual] = "residual"
    for name in (f"{clock}_{part}" for clock in params.clocks for part in ("sin", "cos")):
        if name in roles:
            raise CausalmintError(f'A clock needs the name "{name}". Rename it in model.clocks.')
        roles[name] = "clock"
    return roles


def pack(generator: Generator, description: CausalTimeModel) -> Model:
    weights = {name: tensor.cpu().numpy() for name, tensor in generator.state_dict().items()}
    return Model(description.model_dump(mode="json"), weights)


def unpack(model: Model, device: str) -> tuple[Generator, CausalTimeModel]:
    description = parse(CausalTimeModel, model.description, DESCRIPTION)
    params = description.params
    generator = Generator.blank(network_shape(params, len(description.variables)), params.mode)
    try:
        generator.load_state_dict({name: torch.tensor(w) for name, w in model.weights.items()})
    except RuntimeError:
        raise CausalmintError(f"{WEIGHTS} is not the network in {DESCRIPTION}.") from None
    return generator.to(device), description
