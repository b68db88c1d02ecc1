"""The generator's step function, as the certificate calls it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from numpy.typing import NDArray

from causalmint.generators.causaltime import saved
from causalmint.generators.causaltime.core.draws import given
from causalmint.generators.causaltime.core.generator import Generator
from causalmint.generators.causaltime.params import CausalTimeModel
from causalmint.metadata.stores import Sampling
from causalmint.store.models import Model

Values = NDArray[np.float32]


@dataclass(frozen=True)
class GeneratorMechanism:
    generator: Generator
    variables: list[str]
    roles: list[str]
    periods: Sequence[float] = ()

    @classmethod
    def of(cls, generator: Generator, description: CausalTimeModel) -> Self:
        roles = saved.variable_roles(description.variables, description.params)
        return cls(generator, list(roles), list(roles.values()), description.params.periods)

    @property
    def lags(self) -> int:
        return self.generator.network.shape.lags

    @property
    def scale(self) -> NDArray[np.float64]:
        """The source's standard deviations, then 1 for each residual series and clock."""
        spread = self.generator.marginals.spread.cpu().numpy()
        return np.pad(spread, (0, len(self.variables) - len(spread)), constant_values=1.0)

    def noise(self, sampling: Sampling, samples: Sequence[int], steps: int) -> Values:
        n = len(self.generator.parents)
        inputs = given(sampling.seed, samples, sampling.burn_in + steps, n, self.periods)
        return inputs[:, sampling.burn_in :].numpy()

    def step(self, history: Values, noise: Values, held: Values) -> Values:
        device = self.generator.parents.device
        inputs = (torch.tensor(array, device=device) for array in (history, noise, held))
        return self.generator.step(*inputs).cpu().numpy()


def mechanism(model: Model, device: str) -> GeneratorMechanism:
    return GeneratorMechanism.of(*saved.unpack(model, device))
