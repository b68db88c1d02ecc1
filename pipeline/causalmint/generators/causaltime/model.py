"""The generator's step function, as the certificate calls it.

A fitted generator to and from the model files of a release.
"""

import copy
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
import torch
from numpy.typing import NDArray

from causalmint.errors import CausalmintError
from causalmint.generators.causaltime.core.backbones import Shape
from causalmint.generators.causaltime.core.draws import Draws, Gaps, Start, measured_values
from causalmint.generators.causaltime.core.marginals import Marginals
from causalmint.generators.causaltime.core.network import Network, Predictor
from causalmint.generators.causaltime.core.transition import CausalTime, Noise
from causalmint.generators.causaltime.params import CausalTimeModel, ModelParams
from causalmint.io.documents import parse
from causalmint.io.stores import DESCRIPTION, WEIGHTS, Model
from causalmint.schema.stores import Sampling

Part = TypeVar("Part", bound=torch.nn.Module)


def network_shape(params: ModelParams, variables: int) -> Shape:
    return Shape(
        variables,
        params.lags,
        clocks=2 * len(params.clocks),
        gaussian=params.noise_shape == "gaussian",
        **params.network.model_dump(),
    )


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


def pack(
    generators: list[CausalTime], start: Start, gaps: Gaps, description: CausalTimeModel
) -> Model:
    """Each weight's name begins with its task's number, or with `start` or `gaps`."""
    tasks = {str(task): generator for task, generator in enumerate(generators)}
    state = torch.nn.ModuleDict({**tasks, "start": start, "gaps": gaps}).state_dict()
    weights = {name: tensor.cpu().numpy() for name, tensor in state.items()}
    return Model(description.model_dump(mode="json"), weights)


def describe(model: Model) -> CausalTimeModel:
    return parse(CausalTimeModel, model.description, DESCRIPTION)


def unpack(model: Model, task: int = 0) -> tuple[CausalTime, CausalTimeModel]:
    """On the CPU."""
    description = describe(model)
    params, n = description.params, len(description.variables)
    shape = network_shape(params, n)
    predictor = Predictor(Network(shape), Network(shape) if params.mode == "residual" else None)
    generator = CausalTime(Marginals(n), predictor, Noise(n, params.noise), torch.eye(n).bool())
    return _load(generator, model, f"{task}."), description


def unpack_start(model: Model) -> Start:
    """Load the distribution of starting windows, which all tasks share."""
    description = describe(model)
    if description.format_version == 1:
        raise CausalmintError(
            "This model is of format 1, whose samples began at real windows.\n"
            "Fit it again with `dvc repro`."
        )
    clocks = 2 * len(description.params.clocks)
    return _load(Start(len(description.variables), clocks), model, "start.")


def unpack_gaps(model: Model) -> Gaps | None:
    """Load the model of gaps. Format 1 has none, since it copied the gaps of the source."""
    description = describe(model)
    if description.format_version == 1:
        return None
    return _load(Gaps(len(description.variables)), model, "gaps.")


def _load(part: Part, model: Model, prefix: str) -> Part:
    state = {
        name.removeprefix(prefix): torch.tensor(weight)
        for name, weight in model.weights.items()
        if name.startswith(prefix)
    }
    try:
        part.load_state_dict(state)
    except RuntimeError:
        raise CausalmintError(f"{WEIGHTS} is not the network in {DESCRIPTION}.") from None
    return part.requires_grad_(False)


Values = NDArray[np.float32]


@dataclass(frozen=True)
class GeneratorMechanism:
    generator: CausalTime
    marginals: Marginals  # the generator's, on the CPU
    variables: list[str]
    roles: list[str]
    periods: Sequence[float] = ()
    task: int = 0
    gap_model: Gaps | None = None

    @property
    def lags(self) -> int:
        return self.generator.shape.lags

    @property
    def scale(self) -> NDArray[np.float64]:
        """The source's standard deviations, then 1 for each residual series and clock."""
        spread = self.marginals.spread.numpy()
        return np.pad(spread, (0, len(self.variables) - len(spread)), constant_values=1.0)

    def noise(self, sampling: Sampling, samples: Sequence[int], steps: int) -> Values:
        draws, width = Draws(sampling.seed, self.task, samples), self.generator.noise.draws
        inputs = draws.given(sampling.burn_in + steps, width, self.periods)
        return inputs[:, sampling.burn_in :].numpy()

    def step(self, history: Values, noise: Values, held: Values) -> Values:
        device = self.generator.parents.device
        inputs = (torch.tensor(array, device=device) for array in (history, noise, held))
        return self.generator.step(*inputs).cpu().numpy()

    def measure(self, sampling: Sampling, samples: Sequence[int], x: Values) -> Values:
        assert sampling.measured
        n, measured = self.generator.shape.variables, x.copy()
        effects = sampling.measured.noise, sampling.measured.rounding
        draws = Draws(sampling.seed, self.task, samples)
        readings = measured_values(torch.tensor(x[..., :n]), self.marginals, *effects, draws)
        measured[..., :n] = readings.numpy()
        return measured

    def gaps(
        self, sampling: Sampling, samples: Sequence[int], steps: int
    ) -> NDArray[np.bool_] | None:
        if self.gap_model is None:
            return None
        missing = self.gap_model.draw(Draws(sampling.seed, self.task, samples), steps).numpy()
        return np.pad(missing, [(0, 0), (0, 0), (0, len(self.variables) - missing.shape[2])])


def mechanism(model: Model, device: str, task: int) -> GeneratorMechanism:
    generator, description = unpack(model, task)
    marginals = copy.deepcopy(generator.marginals)
    roles = variable_roles(description.variables, description.params)
    names, periods = list(roles), description.params.periods
    gaps = unpack_gaps(model)
    return GeneratorMechanism(
        generator.to(device), marginals, names, list(roles.values()), periods, task, gaps
    )
