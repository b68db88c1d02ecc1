"""A fitted generator as the model files of a release, and as the mechanism that is certified."""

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
Values = NDArray[np.float32]


def network_shape(params: ModelParams, variables: int) -> Shape:
    """Return the shape of the networks for a source with this many variables."""
    return Shape(
        variables,
        params.lags,
        clocks=2 * len(params.clocks),
        gaussian=params.noise_shape == "gaussian",
        **params.network.model_dump(),
    )


def variable_roles(observed: list[str], params: ModelParams) -> dict[str, str]:
    """Return the role of every released variable, by name and in order.

    Raises:
        CausalmintError: If a residual series or a clock needs a name that is taken.
    """
    roles = dict.fromkeys(observed, "observed")
    if params.mode == "residual":
        for name in observed:
            residual = f"{name}_residual"
            if residual in observed:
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
    """Return the model to save. Each name begins with a task's number, `start` or `gaps`."""
    tasks = {str(task): generator for task, generator in enumerate(generators)}
    state = torch.nn.ModuleDict({**tasks, "start": start, "gaps": gaps}).state_dict()
    weights = {name: tensor.cpu().numpy() for name, tensor in state.items()}
    return Model(description.model_dump(mode="json"), weights)


def read_description(model: Model) -> CausalTimeModel:
    """Validate and return what model.json holds."""
    return parse(CausalTimeModel, model.description, DESCRIPTION)


def unpack(model: Model, task: int = 0) -> tuple[CausalTime, CausalTimeModel]:
    """Load one task's generator onto the CPU, and return it with the model's description."""
    description = read_description(model)
    params = description.params
    variables = len(description.variables)
    shape = network_shape(params, variables)
    predictor = Predictor(Network(shape), Network(shape) if params.mode == "residual" else None)
    noise = Noise(variables, params.noise)
    generator = CausalTime(Marginals(variables), predictor, noise, torch.eye(variables).bool())
    return _load(generator, model, f"{task}."), description


def unpack_start(model: Model) -> Start:
    """Load the distribution of starting windows, which all tasks share."""
    description = read_description(model)
    if description.format_version == 1:
        raise CausalmintError(
            "This model is of format 1, whose samples began at real windows.\n"
            "Fit it again with `dvc repro`."
        )
    shape = network_shape(description.params, len(description.variables))
    return _load(Start(shape.variables, shape.clocks), model, "start.")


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
        raise CausalmintError(f"{WEIGHTS} is not the network in {DESCRIPTION}.") from None
    return part.requires_grad_(False)


@dataclass(frozen=True)
class GeneratorMechanism:
    """This is one task's generator in terms of numpy, as the certificate's `Mechanism` asks."""

    generator: CausalTime
    marginals: Marginals
    """A copy of the generator's, on the CPU."""
    variables: list[str]
    """The names of all released variables."""
    roles: list[str]
    periods: Sequence[float]
    task: int
    gap_model: Gaps | None
    """Format 1 has none, since it copied the gaps of the source."""

    @property
    def lags(self) -> int:
        """The number of steps that each equation reads."""
        return self.generator.shape.lags

    @property
    def scale(self) -> NDArray[np.float64]:
        """The source's standard deviations, and then 1 for each residual series and clock."""
        spread = self.marginals.spread.numpy()
        return np.pad(spread, (0, len(self.variables) - len(spread)), constant_values=1.0)

    def noise(self, sampling: Sampling, samples: Sequence[int], steps: int) -> Values:
        """Return the exogenous inputs from step 0 on, as (sample, step, draw then clock)."""
        draws = Draws(sampling.seed, self.task, samples)
        inputs = draws.exogenous(sampling.burn_in + steps, self.generator.noise.draws, self.periods)
        return inputs[:, sampling.burn_in :].numpy()

    def step(self, history: Values, noise: Values, held: Values) -> Values:
        """Evaluate each variable's equation on the generator's device, by `CausalTime.step`."""
        device = self.generator.parents.device
        inputs = (torch.tensor(array, device=device) for array in (history, noise, held))
        return self.generator.step(*inputs).cpu().numpy()

    def measure(self, sampling: Sampling, samples: Sequence[int], x: Values) -> Values:
        """Return `x` (sample, time, variable) with measurement noise and rounding, but no gaps."""
        assert sampling.measured
        observed = slice(self.generator.shape.variables)
        measured = x.copy()
        measured[..., observed] = measured_values(
            torch.tensor(x[..., observed]),
            self.marginals,
            sampling.measured.noise,
            sampling.measured.rounding,
            Draws(sampling.seed, self.task, samples),
        ).numpy()
        return measured

    def gaps(
        self, sampling: Sampling, samples: Sequence[int], steps: int
    ) -> NDArray[np.bool_] | None:
        """Return where `measured` has gaps, (sample, step, variable), if the model can say."""
        if self.gap_model is None:
            return None
        missing = self.gap_model.draw(Draws(sampling.seed, self.task, samples), steps).numpy()
        never_missing = len(self.variables) - self.generator.shape.variables
        return np.pad(missing, [(0, 0), (0, 0), (0, never_missing)])


def mechanism(model: Model, device: str, task: int) -> GeneratorMechanism:
    """Load one task's generator onto `device`, for generating and for the certificate."""
    generator, description = unpack(model, task)
    marginals = copy.deepcopy(generator.marginals)
    roles = variable_roles(description.variables, description.params)
    gap_model = None
    if description.format_version > 1:
        gap_model = _load(Gaps(len(description.variables)), model, "gaps.")
    return GeneratorMechanism(
        generator.to(device),
        marginals,
        list(roles),
        list(roles.values()),
        description.params.periods,
        task,
        gap_model,
    )
