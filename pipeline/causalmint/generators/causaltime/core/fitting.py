"""From real windows and a graph to a generator.

The hypothetical graph H, always (cause, effect) and with every self-edge.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from torch import Tensor, nan, where

from causalmint.generators.causaltime.core.backbones import Shape
from causalmint.generators.causaltime.core.marginals import Marginals
from causalmint.generators.causaltime.core.network import Network, Predictor, absorb, untrained
from causalmint.generators.causaltime.core.refinement import refine, settle
from causalmint.generators.causaltime.core.training import Schedule, fit_noise, predictions, train
from causalmint.generators.causaltime.core.transition import CausalTime, NoiseKind
from causalmint.generators.causaltime.core.windows import Windows, at_most

MOST_ERRORS = 20_000  # steps from which the noise is fitted
EXPLAINABLE_RIDGE = 0.3


@dataclass(frozen=True)
class Fitter:
    real: Windows
    marginals: Marginals
    shape: Shape
    schedule: Schedule
    noise: NoiseKind
    largest_step: Tensor  # (variable,): no error is larger
    periods: Sequence[float] = ()
    updates: int = 0
    settling: int = 0

    def explainable(self) -> Network:
        """A network that reads every variable, from which to measure importance.

        It is hardly whitened. Otherwise it would read the differences of nearly equal series
        through large weights that cancel, and each of those series would seem to matter.
        """
        network = untrained(self.shape, self.real, ridge=EXPLAINABLE_RIDGE)
        train(Predictor(network), self.real, self.schedule, "fitting with all inputs")
        return network

    def generator(self, parents: Tensor, residual: bool) -> tuple[CausalTime, float]:
        """Also its held-out error, before refinement."""
        real = self.real
        whole = untrained(self.shape, real) if residual else None
        predictor = Predictor(untrained(self.shape, real, parents), whole)
        train(predictor, real, self.schedule, "fitting the generator")
        error = self._held_out_error(predictor)

        rows = at_most(real.rows(), MOST_ERRORS)
        scores = predictions(predictor, real, rows).scores_within(real.cells[:, rows])
        scores = where(real.targets[rows], scores, nan).cpu()
        noise = fit_noise(scores, self.noise, self.shape.gaussian)
        noise.largest = self.largest_step.clone()
        generator = CausalTime(self.marginals, predictor, noise, parents).to(real.filled.device)

        if self.updates:
            refine(generator, real, self.periods, self.updates)
        for network in predictor.networks():
            absorb(network)
        settle(generator, real, self.periods, self.settling)
        return generator.requires_grad_(False), error

    def _held_out_error(self, predictor: Predictor) -> float:
        real, rows = self.real, at_most(self.real.split()[1], MOST_ERRORS)
        errors = (real.filled[rows] - predictions(predictor, real, rows).median) / real.usual_step()
        return float(errors[real.targets[rows]].square().mean().sqrt())
