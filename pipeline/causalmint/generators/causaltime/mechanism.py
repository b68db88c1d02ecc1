"""A task's fitted generators, in the terms of numpy that the certificate's `Mechanism` asks for."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch
import xarray as xr
from numpy.typing import NDArray

from causalmint.errors import CausalmintError
from causalmint.generators.causaltime.core.draws import Draws, Gaps, measured_values
from causalmint.generators.causaltime.core.marginals import Marginals
from causalmint.generators.causaltime.core.transition import CausalTime
from causalmint.generators.causaltime.model import unpack, unpack_gaps
from causalmint.generators.causaltime.params import variable_roles
from causalmint.io.stores import Model
from causalmint.schema.stores import Sampling
from causalmint.tasks.graph.hidden_paths import Edges, latent_projection
from causalmint.tasks.graph.mechanisms import Values

HIDDEN_AXES = ("sample", "step", "hidden_variable")


@dataclass(frozen=True)
class GeneratorMechanism:
    """This is one task's generator. Where there are regimes, it acts as the first.

    A generator's state has any hidden drivers before the clocks. Here they come last.
    """

    generators: Sequence[CausalTime]
    """There is one for each regime."""
    marginals: Marginals
    """A copy of the generators', on the CPU."""
    variables: list[str]
    """The names of all released variables."""
    roles: list[str]
    periods: Sequence[float]
    task: int
    gap_model: Gaps | None
    """Format 1 has none, since it copied the gaps of the source."""
    model: Model

    @property
    def generator(self) -> CausalTime:
        """The generator of the first regime."""
        return self.generators[0]

    @property
    def regimes(self) -> list["GeneratorMechanism"]:
        """The mechanism of each regime."""
        return [replace(self, generators=[generator]) for generator in self.generators]

    @property
    def observed(self) -> list[str]:
        """The names of the variables with the role `observed`."""
        return self.variables[: self.roles.count("observed")]

    @property
    def drivers(self) -> int:
        """The number of hidden drivers."""
        return self.generator.shape.variables - len(self.observed)

    @property
    def driver_columns(self) -> slice:
        """Where the generator's state holds the drivers."""
        return slice(len(self.observed), self.generator.shape.variables)

    @cached_property
    def released_columns(self) -> NDArray[np.intp]:
        """Where the generator's state holds the released variables."""
        return np.delete(np.arange(len(self.variables) + self.drivers), self.driver_columns)

    @cached_property
    def order(self) -> NDArray[np.intp]:
        """The columns of the generator's state in the order that they have here."""
        return np.asarray(np.r_[self.released_columns, self.driver_columns])

    @property
    def lags(self) -> int:
        """The number of steps that each equation reads."""
        return self.generator.shape.lags

    @property
    def scale(self) -> NDArray[np.float64]:
        """The source's standard deviations, and 1 for each residual series and clock."""
        spread = self.marginals.spread.numpy()
        return np.pad(spread, (0, len(self.order) - len(spread)), constant_values=1.0)[self.order]

    def noise(self, sampling: Sampling, samples: Sequence[int], steps: int) -> Values:
        """Return the exogenous inputs from step 0 on, as (sample, step, draw then clock)."""
        draws = Draws(sampling.seed, self.task, samples)
        inputs = draws.exogenous(sampling.burn_in + steps, self.generator.noise.draws, self.periods)
        return inputs[:, sampling.burn_in :].numpy()

    def hidden(self, samples: Sequence[int]) -> Values:
        """Return the drivers that were kept for replay, as (sample, warmup and time, driver)."""
        stored = xr.Dataset() if self.model.hidden is None else self.model.hidden
        try:
            array = stored["hidden"].sel(task=self.task, sample=list(samples))
            return np.asarray(array.transpose(*HIDDEN_AXES).values)
        except (KeyError, ValueError):
            raise CausalmintError("The model lacks the hidden drivers that replay needs.") from None

    def step(self, history: Values, noise: Values, current: Values) -> Values:
        """Evaluate each variable's equation on the generator's device, by `CausalTime.step`."""
        device = self.generator.parents.device
        as_state = np.argsort(self.order)
        arrays = (history.take(as_state, axis=-1), noise, current.take(as_state, axis=-1))
        inputs = (torch.tensor(array, device=device) for array in arrays)
        return self.generator.step(*inputs).cpu().numpy()[:, self.order]

    def claimed_graphs(self) -> tuple[Edges, Edges]:
        """Return the graph (lag, cause, effect) and the confounded pairs, as the model has them.

        Both are between the released variables. The drivers and the draws are hidden causes.
        """
        lagged = self.generator.lagged_graph().numpy()[:, self.order][:, :, self.order]
        released = len(self.variables)
        reads_draw = self.generator.noise_graph().numpy()[:, self.order]
        children = np.asarray(lagged[:, released:, :released].any(axis=0))
        by_draws = reads_draw[:, :released] | reads_draw[:, released:] @ children
        reached = np.vstack([by_draws, children])
        confounded = (reached.T @ reached) & ~np.eye(released, dtype=bool)
        if self.drivers:  # A clock also acts through them.
            lagged = latent_projection(lagged, released)["lagged_graph"]
        return lagged, confounded

    def measure(self, sampling: Sampling, samples: Sequence[int], x: Values) -> Values:
        """Return `x` (sample, time, variable) with measurement noise and rounding, but no gaps."""
        assert sampling.measured
        observed = slice(len(self.observed))
        with_drivers = np.pad(x[..., observed], [(0, 0), (0, 0), (0, self.drivers)])
        measured = x.copy()
        measured[..., observed] = measured_values(
            torch.tensor(with_drivers),
            self.marginals,
            sampling.measured.noise,
            sampling.measured.rounding,
            Draws(sampling.seed, self.task, samples),
        ).numpy()[..., observed]
        return measured

    def gaps(
        self, sampling: Sampling, samples: Sequence[int], steps: int
    ) -> NDArray[np.bool_] | None:
        """Return where `measured` has gaps, (sample, step, variable), if the model can say."""
        if self.gap_model is None:
            return None
        missing = self.gap_model.draw(Draws(sampling.seed, self.task, samples), steps).numpy()
        never_missing = len(self.variables) - len(self.observed)
        return np.pad(missing, [(0, 0), (0, 0), (0, never_missing)])


def mechanism(model: Model, device: str, task: int) -> GeneratorMechanism:
    """Load one task's generators onto `device`, for generating and for the certificate."""
    first, description = unpack(model, task)
    params = description.params
    later = [unpack(model, task, regime)[0] for regime in range(1, params.regime_count)]
    marginals = copy.deepcopy(first.marginals)
    roles = variable_roles(description.variables, params)
    return GeneratorMechanism(
        [generator.to(device) for generator in (first, *later)],
        marginals,
        list(roles),
        list(roles.values()),
        params.periods,
        task,
        unpack_gaps(model),
        model,
    )
